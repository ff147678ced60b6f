"""The bytes of a file or a pipe: opened as often as needed, unpacked, and decoded."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import shutil
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from deciban.errors import DecibanError, DecibanFileNotFoundError
from deciban.tables.limits import MAX_CELL_CHARACTERS, cell_too_long
from deciban.tables.sources.spool import Spool

_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ\x00": lzma.open,
}
#: How many characters are parsed at a time.
BLOCK = 2 << 20


class EmptyFileError(DecibanError):
    """A file without even the names of its columns."""


class File:
    """A file, or with no path standard input. What can be read only once is copied first."""

    def __init__(self, path: Path | None, encoding: str = "utf-8") -> None:
        self.name, self.encoding = str(path or "standard input"), encoding
        self._spool = None if path and path.is_file() else Spool(self.name)
        if self._spool:
            with self._errors(), path.open("rb") if path else nullcontext(sys.stdin.buffer) as pipe:
                shutil.copyfileobj(pipe, self._spool)

    @property
    def size(self) -> int:
        """Its bytes, before any unpacking."""
        return self._spool.size if self._spool else Path(self.name).stat().st_size

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except DecibanError:
            raise
        except FileNotFoundError as error:
            raise absent(self.name) from error
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            if cause := getattr(error, "strerror", None):
                message = f"Cannot read {self.name}: {cause}. Check its path and permissions."
                raise DecibanError(message) from error
            raise self.damaged(error) from error

    @contextmanager
    def open(self) -> Iterator[tuple[BinaryIO, Callable[[], float]]]:
        """The unpacked bytes, and a function that tells what share of them has been read."""
        opener = self._spool or Path(self.name)
        with self._errors(), opener.open("rb") as raw:
            magic, size, _ = raw.read(8), raw.seek(0, io.SEEK_END), raw.seek(0)
            unpack = next((f for m, f in _UNPACKERS.items() if magic.startswith(m)), nullcontext)
            with unpack(raw) as stream:
                yield stream, lambda: min(1.0, raw.tell() / max(1, size))

    @contextmanager
    def text(self) -> Iterator[tuple[TextIO, Callable[[], float]]]:
        """The same as text, without a byte-order mark and with every line ending as a newline."""
        with self.open() as (stream, progress):
            try:
                with io.TextIOWrapper(stream, codec(self.encoding)) as text:
                    yield text, progress
            except UnicodeError as error:
                raise self.not_text(error) from error

    def first_bytes(self, most: int = 1 << 16) -> bytes:
        """So many of the unpacked bytes, or with -1 all."""
        with self.open() as (stream, _):
            return stream.read(most)

    def head(self, size: int) -> str:
        """The first characters."""
        with self.text() as (text, _):
            head = text.read(min(size, BLOCK))  # A read takes all the memory that it is asked for.
            head += text.read(size - BLOCK) if len(head) == BLOCK else ""
        if "\0" in head[:4]:  # UTF-16 without a mark is also valid UTF-8.
            raise self.not_text()
        return head

    def read_text(self) -> str:
        """The whole file, as one cell."""
        if len(text := self.head(MAX_CELL_CHARACTERS + 1)) > MAX_CELL_CHARACTERS:
            raise cell_too_long(self.name)
        return text

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line, with its number."""
        with self.text() as (text, _):
            for number, line in enumerate(iter(lambda: text.readline(MAX_CELL_CHARACTERS + 1), "")):
                if len(line) > MAX_CELL_CHARACTERS:
                    raise cell_too_long(self.place(number + 1))
                yield number + 1, line

    def place(self, line: int) -> str:
        return f"line {line:,} of {self.name}"

    def damaged(self, cause: object) -> DecibanError:
        return DecibanError(
            f"Cannot read {self.name}, which seems damaged or cut short "
            f"({str(cause).strip()[:200]}). Save or fetch it again."
        )

    def empty(self) -> DecibanError:
        message = f"There is nothing in {self.name}: it is empty. Give a file with rows."
        return EmptyFileError(message)

    def not_text(self, error: UnicodeError | None = None) -> DecibanError:
        found = ""
        if isinstance(error, UnicodeDecodeError):
            found = f" (at {error.object[max(0, error.start - 20) : error.end + 10]!r})"
        return DecibanError(
            f"Cannot read {self.name} as {self.encoding} text{found}. Name its encoding with "
            "--encoding (encoding= in Python): cp1252 and utf-16 are the usual ones from Windows."
        )


def suffix(name: str) -> str:
    """The ending that tells a file's format, which is before that of its compression."""
    return Path(re.sub(r"\.(gz|bz2|xz)$", "", name.lower())).suffix


def codec(encoding: str) -> str:
    """Python's codec for an encoding. That for UTF-8 drops a byte-order mark."""
    try:
        "".encode(encoding)  # This refuses the codecs that are not for text, such as hex.
        return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    except (LookupError, TypeError, ValueError) as error:
        raise DecibanError(
            f"There is no encoding called {encoding!r}. "
            "Give --encoding a name such as utf-8, cp1252, latin-1 or utf-16."
        ) from error


def absent(name: str) -> DecibanError:
    if "://" in name:
        return DecibanFileNotFoundError(f"{name} is an address, not a file. Download it first.")
    shown = name if len(name) < 300 else name[:100] + "..."
    what = "No file matches" if "*" in name else "There is no file"
    return DecibanFileNotFoundError(f"{what} {shown!r}. Check the path.")
