"""The one place that chooses between a kernel and its plain twin."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from deciban.errors import DecibanError, suggestion

# Loading Numba takes about this long, so less plain work than this is not worth compiling.
_LOAD_SECONDS = 0.3
# Small jobs each need another kernel loaded too, so they must add up to more.
_SUMMED_SECONDS = 0.6
_TRIVIAL_SECONDS = 2e-4
_SETTINGS = ("auto", "plain", "compiled")

_plain_seconds = 0.0
_repeats = ContextVar("repeats", default=1)


@contextmanager
def as_one_of(n_batches: int) -> Iterator[None]:
    """Judge the jobs in the block as if repeated, since a long pass has many small batches."""
    token = _repeats.set(n_batches)
    try:
        yield
    finally:
        _repeats.reset(token)


def use_compiled(seconds: float, *, same_bits: bool = True) -> bool:
    """Whether to compile a job on which the twin would spend about `seconds`.

    Many small jobs add up to a large one. That applies only where both paths give the `same_bits`,
    because a result must not depend on what the process did earlier.
    """
    global _plain_seconds
    setting = os.environ.get("DECIBAN_KERNELS") or "auto"
    if setting not in _SETTINGS:
        raise DecibanError(f"DECIBAN_KERNELS is {setting!r}. {suggestion(setting, _SETTINGS)}")
    if setting != "auto":
        return setting == "compiled"
    if seconds < _TRIVIAL_SECONDS:
        return False
    _plain_seconds += seconds
    is_large = seconds * _repeats.get() >= _LOAD_SECONDS
    return is_large or (same_bits and _plain_seconds >= _SUMMED_SECONDS)
