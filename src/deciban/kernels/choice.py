"""The one place that chooses between a kernel and its plain twin."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from typing import Any

from deciban.errors import DecibanError, suggestion

# Loading Numba takes about this long, so less plain work than this is not worth it.
_LOAD_SECONDS = 0.3
# Compiling a kernel, with those that it needs, takes about this long once in an install.
_USUAL_SECONDS = 1.0
_COMPILE_SECONDS = {"tokens._cut": 2.5, "svm._ascend": 2.0, "strings._number": 1.5, "moments": 1.5}
# Small jobs may stop coming at any time, so they must add up to this many times the cost.
_PATIENCE = 2
_TRIVIAL_SECONDS = 2e-4
_SETTINGS = ("auto", "plain", "compiled")

_ALL = ""
_spent = defaultdict[str, float](float)
_repeats = ContextVar("repeats", default=1)


@contextmanager
def as_one_of(n_batches: int) -> Iterator[None]:
    """Judge the jobs in the block as if repeated, since a long pass has many small batches."""
    token = _repeats.set(n_batches)
    try:
        yield
    finally:
        _repeats.reset(token)


def use_compiled(kernel: str, seconds: float, *, same_bits: bool = True) -> bool:
    """Whether to give `kernel` a job on which the twin would spend about `seconds`.

    It is named as "module.function" in `compiled/`, or by its module if it has several layouts.
    Many small jobs add up to a large one. That applies only where both paths give the `same_bits`,
    because a result must not depend on what the process did earlier.
    """
    setting = os.environ.get("DECIBAN_KERNELS") or "auto"
    if setting not in _SETTINGS:
        raise DecibanError(f"DECIBAN_KERNELS is {setting!r}. {suggestion(setting, _SETTINGS)}")
    if setting != "auto":
        return setting == "compiled"
    if seconds < _TRIVIAL_SECONDS:
        return False
    _spent[kernel] += seconds
    _spent[_ALL] += seconds

    def pays(cost: float, spent: float) -> bool:
        return seconds * _repeats.get() >= cost or (same_bits and spent >= _PATIENCE * cost)

    if not pays(_LOAD_SECONDS, _spent[_ALL]):
        return False
    is_ready = _was_cached(kernel) or (same_bits and any(k.overloads for k in _kernels(kernel)))
    return is_ready or pays(_COMPILE_SECONDS.get(kernel, _USUAL_SECONDS), _spent[kernel])


def _kernels(name: str) -> list[Any]:
    module, _, function = name.partition(".")
    members = vars(import_module(f"deciban.kernels.compiled.{module}"))
    found = [members[function]] if function else members.values()
    return [kernel for kernel in found if hasattr(kernel, "is_cached")]


@cache
def _was_cached(name: str) -> bool:
    """Whether the kernel needed no compiling when this process first asked."""
    return any(kernel.is_cached() for kernel in _kernels(name))
