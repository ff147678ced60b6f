"""The bytes of a file or a pipe: opened as often as needed, unpacked, and decoded."""

import bz2
import codecs
import gzip
import io
import lzma
import shutil
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

from deciban.errors import DecibanError
from deciban.tables.sources.spool import Spool

_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ\x00": lzma.open,
}
#: How many characters are parsed at a time.
BLOCK = 2 << 20


class File:
    """A file, or with no path standard input. What can be read only once is copied first."""

    def __init__(self, path: Path | None) -> None:
        self.path, self.name = path, str(path or "standard input")
        self._spool: Spool | None = None
        if path is None or not path.is_file():
            self._spool = Spool(self.name)
            with self._errors(), path.open("rb") if path else nullcontext(sys.stdin.buffer) as pipe:
                shutil.copyfileobj(pipe, self._spool)
        with self._errors(), self._raw() as raw:
            magic, self.size = raw.read(8), raw.seek(0, io.SEEK_END)
        self._unpack = next((f for m, f in _UNPACKERS.items() if magic.startswith(m)), nullcontext)

    def _raw(self) -> BinaryIO:
        return self._spool.open() if self._spool else Path(self.name).open("rb")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except DecibanError:
            raise
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            if cause := getattr(error, "strerror", None):
                message = f"Cannot read {self.name}: {cause}. Check its path and permissions."
                raise DecibanError(message) from error
            raise self.damaged(error) from error

    def damaged(self, cause: object) -> DecibanError:
        return DecibanError(
            f"Cannot read {self.name}, which seems damaged or cut short "
            f"({str(cause).strip()[:200]}). Save or fetch it again."
        )

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The unpacked bytes."""
        with self._errors(), self._raw() as raw, self._unpack(raw) as file:
            yield file

    @contextmanager
    def text(self, encoding: str) -> Iterator["Text"]:
        """The file as text, without a byte-order mark and with every line ending as a newline."""
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        with self._errors(), self._raw() as raw, self._unpack(raw) as file:
            try:
                with Text(file, codec) as text:
                    text.raw, text.size = raw, self.size
                    yield text
            except UnicodeError as error:
                raise not_text(self.name, encoding, error) from error

    def empty(self) -> DecibanError:
        return EmptyFileError(
            f"There is nothing in {self.name}: it is empty. Give a file with rows."
        )


class Text(io.TextIOWrapper):
    """Text that knows how much of its file has been read."""

    raw: BinaryIO
    size: int

    @property
    def progress(self) -> float:
        return min(1.0, self.raw.tell() / max(1, self.size))


class EmptyFileError(DecibanError):
    """A file without even the names of its columns."""


def not_text(place: str, encoding: str, error: UnicodeError | None = None) -> DecibanError:
    found = ""
    if isinstance(error, UnicodeDecodeError):
        found = f" (at {error.object[max(0, error.start - 20) : error.end + 10]!r})"
    return DecibanError(
        f"Cannot read {place} as {encoding} text{found}. Name its encoding with --encoding "
        "(encoding= in deciban.read): cp1252 and utf-16 are the usual ones from Windows."
    )
