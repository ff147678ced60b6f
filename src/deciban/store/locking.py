"""Taking turns at a model file, so that two updates cannot lose each other's rows."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(path: str | os.PathLike[str]) -> Iterator[None]:
    """Wait for the file's lock and hold it. A file that cannot be opened has nothing to lock."""
    import fcntl

    target = Path(path)
    while target.is_file() and os.access(target, os.R_OK):
        with target.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            # Saving replaces the file, so the one that we waited for may be the old one.
            if os.path.samestat(os.fstat(file.fileno()), target.stat()):
                yield
                return
    yield
