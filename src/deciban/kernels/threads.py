"""Running kernels, which release the interpreter lock, on several threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from numbers import Integral
from typing import TypeVar

from deciban.errors import DecibanError

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each thread holds a batch, so an unasked-for number of threads must not exhaust memory.
_MOST_BY_DEFAULT = 8


def thread_count(n_jobs: int | None) -> int:
    """None is every core up to eight; -1 is every core, -2 all but one, and so on."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if n_jobs is None:
        return min(cores or 1, _MOST_BY_DEFAULT)
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise DecibanError(f"n_jobs is {n_jobs!r}. Give a number of threads, or -1 for all cores.")
    return int(n_jobs if n_jobs > 0 else max(1, (cores or 1) + 1 + n_jobs))


def in_order(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """`map` on threads. It reads only a little ahead, so memory stays bounded."""
    if threads == 1:
        yield from map(work, items)
        return
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) >= threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
