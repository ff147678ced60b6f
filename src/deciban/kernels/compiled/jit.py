"""How every kernel is compiled.

A kernel holds only loops over the arrays that it is given. Allocating, assigning to a slice or
calling one of numpy's array functions would each add up to seconds of compiling.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

# Without allocation there are no references to count, and C never calls a kernel.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SIMD = {"reassoc", "contract", "nsz"}


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, but a damaged file or a full disk only costs a compilation."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            if found := super().load_overload(signature, context):
                return found
        except Exception:  # A damaged pickle can raise anything.
            with suppress(OSError):
                self.flush()
        _say_compiling()
        return None

    def is_filled(self) -> bool:
        try:
            return bool(self._cache_file._load_index())
        except Exception:
            return False

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


@cache
def _say_compiling() -> None:
    logging.getLogger("deciban").warning(
        "Compiling deciban's kernels for this large job. It takes a few seconds, once."
    )


def _compile(function: Function, **options: Any) -> Function:
    kernel = numba.njit(**_OPTIONS, **options)(function)
    try:
        kernel._cache = _OptionalCache(function)
        kernel.is_cached = kernel._cache.is_filled
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        kernel.is_cached = lambda: False
    return cast(Function, kernel)


def jit(function: Function) -> Function:
    """Compile with floating-point operations in the order written."""
    return _compile(function, fastmath=False)


def jit_simd(function: Function) -> Function:
    """Compile with sums free to be reordered into vector lanes. NaN and infinity still work."""
    return _compile(function, fastmath=_SIMD)


def part(function: Function, simd: bool = False) -> Function:
    """Compile a function that only kernels call. It is cached within them."""
    options = {"fastmath": _SIMD if simd else False, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**_OPTIONS, **options)(function))


def part_simd(function: Function) -> Function:
    return part(function, simd=True)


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
