"""Saving a model so that the exit status says whether it was saved.

Otherwise a failure to print, or a late Ctrl-C, would make a script teach the same rows again.
"""

import threading
from pathlib import Path

from deciban.estimators import Estimator

#: Set once the running command has put its model in place.
saved = threading.Event()


def save(model: Estimator, path: Path) -> None:
    """Call this under the file's lock, so that nobody else can have replaced it."""
    before = _identity(path)
    try:
        model.save(path)
        saved.set()
    except BaseException:
        if _identity(path) != before:
            saved.set()
        raise


def _identity(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.is_file() else None
