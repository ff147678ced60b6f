"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, **options: Any) -> Function:
    options.update(nogil=True, error_model="numpy")
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:
        # No folder is writable, so each process compiles for itself.
        return cast(Function, numba.njit(**options)(function))


def jit(function: Function) -> Function:
    """Compile with floating-point operations in the order written."""
    return _compile(function)


def jit_simd(function: Function) -> Function:
    """Compile with sums free to be reordered into vector lanes. NaN and infinity still work."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})
