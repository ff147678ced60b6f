"""How every kernel is compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, but a damaged file or a full disk only costs a compilation."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # A damaged pickle can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


def _compile(function: Function, **options: Any) -> Function:
    kernel = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
        kernel._cache = _OptionalCache(function)
    return cast(Function, kernel)


def jit(function: Function) -> Function:
    """Compile with floating-point operations in the order written."""
    return _compile(function, fastmath=False)


def jit_simd(function: Function) -> Function:
    """Compile with sums free to be reordered into vector lanes. NaN and infinity still work."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def _prefetch(typing: Any, array: Any, position: Any) -> Any:
    """prefetch(array, i) starts to load item i of a contiguous array, counted flat.

    It is only a hint to the processor, so i may lie outside the array.
    """

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        byte, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        hint = ir.FunctionType(ir.VoidType(), [byte, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, hint, "llvm.prefetch.p0")
        address = builder.bitcast(builder.gep(data, [values[1]]), byte)
        builder.call(function, [address, word(0), word(3), word(1)])
        return context.get_dummy_value()

    return numba.void(array, numba.intp), build


prefetch: Any = intrinsic(_prefetch)

#: How many items ahead a loop asks for what it will look up.
AHEAD = 16
