"""Replacing a file: whole or not at all, and for a command only where nothing would be lost.

The rule for outputs: unless it is forced, a command replaces an empty file, a model with a model,
and its own output that nobody has changed. It knows the last by a seal, which is the command's name
and a checksum. The seal is an extended attribute or, where there are none, a hidden file.
"""

import errno
import glob
import os
import re
import stat
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import BinaryIO

from deciban.errors import DecibanError
from deciban.tables.source import path_name

_REMEDIES = {
    errno.ENOENT: "Create its folder first, or choose another path.",
    errno.EISDIR: "Give the name of a file.",
} | dict.fromkeys(
    [errno.ENOSPC, errno.EDQUOT, errno.EFBIG], "Free some space, or use another disk."
)
_ATTRIBUTE, _LIBRARY = "user.deciban", "python"
_OVERRIDE = "Give another path, or add --force to replace it."


#: The running command. It is for the whole process, since one may write from several threads.
_rule = SimpleNamespace(command=None, is_forced=False)


@contextmanager
def guarding(command: str, force: bool = False) -> Iterator[None]:
    """Hold every file that is written within the block to the rule for outputs."""
    _rule.command, _rule.is_forced = command, force
    try:
        yield
    finally:
        _rule.command, _rule.is_forced = None, False


def is_forced() -> bool:
    """Whether the running command was told to replace its output, whatever that holds."""
    return bool(_rule.is_forced)


def check_output(output: Path | None, *inputs: str | Path | None) -> None:
    """Before any long work, refuse an output that cannot be written or would destroy something.

    An input may be a file, a folder or a pattern.
    """
    if output is None or str(output) == "-":
        return
    if output.is_dir() or not output.parent.is_dir():
        problem = "is a folder" if output.is_dir() else "is in a folder that does not exist"
        raise DecibanError(f"The output {str(output)!r} {problem}. Give another path with -o.")
    if _rule.is_forced or _is_stream(output) or not output.exists():
        return
    if any(_is_read_from(output, given) for given in inputs if given):
        raise DecibanError(f"The output {str(output)!r} is also an input. {_OVERRIDE}")
    # Whether the new file is of the same sort shows only when it is there.
    _refuse_loss(output, output)


def _is_read_from(path: Path, given: str | Path) -> bool:
    """Whether a file is, or is among, what a name, a folder or a pattern stands for."""
    name = path_name(given)
    found = [name] if os.path.exists(name) else glob.glob(name, recursive=True)  # noqa: PTH110, PTH207
    if any(Path(one).is_file() and path.samefile(one) for one in found):
        return True
    folders = (Path(one).resolve() for one in found)
    return any(map(path.resolve().is_relative_to, folders)) and not _saved_content(path)


def is_untouched(path: Path) -> bool:
    """Whether the running command wrote this file, and nobody has changed it since."""
    return _seal_of(path) == f"{_rule.command} {_checksum(path)}"


def adopt(path: Path) -> None:
    """Let the running command replace a file as it now is, having taken in what it holds."""
    _put_seal(path, path)


def _refuse_loss(path: Path, new: Path) -> None:
    """Refuse to replace a file with a new one."""
    if _rule.command is None or _rule.is_forced or not path.exists() or not path.stat().st_size:
        return
    content, (author, _, checksum) = _saved_content(path), _seal_of(path).partition(" ")
    if author == _LIBRARY:  # Its sort shows by how it begins.
        with path.open("rb") as old, new.open("rb") as file:
            author = _rule.command if old.read(4) == file.read(4) else author
    is_own = author == _rule.command
    if content == _saved_content(new) and (content or (is_own and checksum == _checksum(path))):
        return
    if content:
        problem = f"holds a deciban {content}, which is not what this command writes"
    elif is_own:
        problem = f"was changed after deciban {author} wrote it, and the changes would be lost"
    else:
        problem = f"exists, and is not as deciban {_rule.command} left it"
    raise DecibanError(f"The output {str(path)!r} {problem}. {_OVERRIDE}")


def _saved_content(path: Path) -> str | None:
    """What the manifest of a file that deciban saved says that it holds."""
    with (
        suppress(OSError, KeyError, RuntimeError, zipfile.BadZipFile),
        zipfile.ZipFile(path) as archive,
        archive.open("manifest.json") as manifest,
    ):
        if found := re.match(rb'\{"format": ?\d+, ?"content": ?"([\w ]+)"', manifest.read(200)):
            return found[1].decode()
    return None


def _checksum(path: Path) -> str:
    import hashlib

    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _seal_file(path: Path) -> Path:
    real = path.resolve()
    return real.with_name(f".{real.name[:200]}.seal")


def _seal_of(path: Path) -> str:
    if sys.platform == "linux":
        with suppress(OSError):
            return os.getxattr(path, _ATTRIBUTE).decode(errors="replace")
    with suppress(OSError):
        return _seal_file(path).read_text("ascii", errors="replace")
    return ""


def _put_seal(file: Path, path: Path) -> None:
    """Seal a file that is at `path`, or is about to be."""
    seal = f"{_rule.command or _LIBRARY} {_checksum(file)}"
    if sys.platform == "linux":
        with suppress(OSError):
            return os.setxattr(file, _ATTRIBUTE, seal.encode())
    if _rule.command is not None:  # The library leaves no file that it was not asked for.
        _seal_file(path).write_text(seal)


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
        _refuse_loss(path, temporary)
        if not _saved_content(temporary):
            _put_seal(temporary, target)
        temporary.replace(target)
    finally:
        with suppress(OSError):
            temporary.unlink()
