"""Running kernels, which release the interpreter lock, on several threads."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ContextDecorator, ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from numbers import Integral
from typing import Any, TypeVar

from deciban.errors import DecibanError

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each thread holds a batch, so an unasked-for number of threads must not exhaust memory.
_MOST_BY_DEFAULT = 8
# Less work than this does not repay starting threads.
_FEWEST_CELLS = 1 << 20

# The threads of the whole job, and those that this part of it may still start.
_of_job = ContextVar("job", default=0)
_lent = ContextVar("threads", default=1)


def thread_count(n_jobs: int | None) -> int:
    """None is every core up to eight; -1 is every core, -2 all but one, and so on."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if n_jobs is None:
        return min(cores or 1, _MOST_BY_DEFAULT)
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise DecibanError(f"n_jobs is {n_jobs!r}. Give a number of threads, or -1 for all cores.")
    return int(n_jobs if n_jobs > 0 else max(1, (cores or 1) + 1 + n_jobs))


def job_threads() -> int:
    """The most threads for a library's own pool: the `n_jobs` of the work that is under way."""
    return _of_job.get() or thread_count(None)


def in_order(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """`map` on threads. It reads only a little ahead, so memory stays bounded."""
    if threads == 1:
        yield from map(work, items)
        return
    from concurrent.futures import ThreadPoolExecutor

    pending: deque[Any] = deque()
    with ThreadPoolExecutor(threads, initializer=_of_job.set, initargs=(threads,)) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) >= threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@contextmanager
def lending(threads: int) -> Iterator[None]:
    """Let `side_by_side` use so many threads in the block. Those threads lend none in turn."""
    of_job, lent = _of_job.set(threads), _lent.set(threads)
    try:
        yield
    finally:
        _of_job.reset(of_job)
        _lent.reset(lent)


@cache
def _blas(has_scipy: bool) -> Any:
    """The libraries that are loaded. scipy brings a second."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _Algebra(ContextDecorator):
    """Keeps BLAS to one thread while any caller is within it.

    Our matrices are small and our own threads share the work. Those of BLAS would only spin.
    """

    def __init__(self) -> None:
        self._lock, self._callers, self._limits = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._limits.enter_context(_blas("scipy.linalg" in sys.modules).limit(limits=1))
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limits.close()


ONE_BLAS_THREAD = _Algebra()


def side_by_side(
    work: Callable[[Item], Result], items: Iterable[Item], n_cells: int
) -> Iterator[Result]:
    """`map` on the threads that were lent, for work that touches about `n_cells` in all."""
    return in_order(work, items, _lent.get() if n_cells >= _FEWEST_CELLS else 1)


def in_parts(work: Callable[[slice], None], length: int, n_cells: int) -> None:
    """Cover a range with slices, a few for each thread so that uneven ones even out."""
    n_parts = 4 * _lent.get() if _lent.get() > 1 and n_cells >= _FEWEST_CELLS else 1
    edges = (length * part // n_parts for part in range(n_parts + 1))
    list(side_by_side(work, (slice(*ends) for ends in pairwise(edges)), n_cells))
