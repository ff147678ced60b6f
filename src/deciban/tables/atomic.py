"""Writing a file so that it is either the old one or the new one, whole."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from deciban.errors import DecibanError
from deciban.tables.paths import path_name

_REMEDIES = {
    errno.ENOENT: "Create its folder first, or choose another path.",
    errno.EISDIR: "Give the name of a file.",
    **dict.fromkeys(
        [errno.ENOSPC, errno.EDQUOT, errno.EFBIG], "Free some space, or use another disk."
    ),
}


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that replaces `path` only if the block ends without an exception."""
    target = Path(path_name(path))
    try:
        # Truncating /dev/stdout would undo a shell's >>.
        with target.open("ab") if _is_stream(target) else _replacing(target) as file:
            yield file
    except (DecibanError, BrokenPipeError):
        raise
    except OSError as error:
        remedy = _REMEDIES.get(error.errno or 0, "Choose a path that you can write to.")
        raise DecibanError(f"Cannot write {path}: {error.strerror or error}. {remedy}") from error


def _is_stream(path: Path) -> bool:
    """Whether a path is a device, a pipe or an open descriptor, which a rename would destroy."""
    if path.as_posix().startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/")):
        return True
    return path.exists() and not path.is_file()


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    target = Path(os.path.realpath(path))
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    temporary = target.with_name(f".{target.name[:50]}.{os.urandom(4).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            with suppress(OSError):  # There is no old file, or the disk has no permissions.
                temporary.chmod(stat.S_IMODE(target.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        with suppress(OSError):
            temporary.unlink()
