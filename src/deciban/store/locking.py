"""Taking turns at a model file, so that two updates cannot lose each other's rows."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from deciban.errors import DecibanError


@contextmanager
def locked(path: str | os.PathLike[str]) -> Iterator[None]:
    """Wait for the file's lock and hold it. Where there is no file yet, nothing can be lost."""
    target = Path(os.path.realpath(path))
    with ExitStack() as stack:
        if target.is_file():
            import filelock

            # Saving replaces the model's file, so the lock is a file of its own.
            beside = target.with_name(f".{target.name[:50]}.lock")
            # Whoever shares the folder must be able to open it, in order to wait.
            shared: dict[str, Any] = {"mode": 0o666} if filelock.has_fcntl else {}
            try:
                stack.enter_context(filelock.FileLock(beside, **shared))
            except OSError as error:
                raise DecibanError(
                    f"Cannot write {path}: its lock {beside.name} failed ({error.strerror}). "
                    "Choose a folder that you can write to."
                ) from error
            if filelock.has_fcntl:  # Only these locks leave their file behind.
                stack.callback(_remove, beside)
        yield


def _remove(lock: Path) -> None:
    """Done while it is held: whoever waits for it finds it gone, and makes a new one."""
    with suppress(OSError):
        lock.unlink()
