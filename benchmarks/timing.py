"""Timing calls and whole processes."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

# A child of a large process inherits its peak memory, so a small one stands in between.
_MEASURED = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def best(work: Callable[[], object], budget: float = 3.0) -> float:
    """The shortest of two to seven runs: as many as fit in `budget` seconds."""
    times = [timed(work), timed(work)]
    while len(times) < 7 and sum(times) < budget:
        times.append(timed(work))
    return min(times)


@dataclass(frozen=True, order=True)
class Process:
    seconds: float
    megabytes: float


def process(*arguments: object) -> Process:
    """Run Python with these arguments, for its wall time and peak memory."""
    command = [sys.executable, "-c", _MEASURED, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | ONE_THREAD)
    require(done.returncode == 0, done.stderr)
    return Process(*map(float, done.stdout.split()))


def require(sound: object, problem: str) -> None:
    """A time counts only if the answer was right."""
    if not sound:
        raise SystemExit(f"Unsound answer: {problem}")


def compare(work: str, ours: float, peer: str, theirs: float, remark: str = "") -> None:
    times = f"{ours:10.3g} s  {peer:34}{theirs:10.3g} s"
    print(f"{work:34}{times}{theirs / ours:9.2f}x  {remark}".rstrip(), flush=True)
