"""A copy of input that can be read only once, or is slow to parse."""

import io
import tempfile
import threading
import weakref
from typing import Any, BinaryIO

from deciban.errors import DecibanError

_MOST_IN_MEMORY = 32 << 20


class Spool:
    """Bytes in memory or, if there are many, in a file that has no name and so cannot be left."""

    def __init__(self, name: str) -> None:
        self._name, self.size = name, 0
        self._file = tempfile.SpooledTemporaryFile(_MOST_IN_MEMORY, buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()

    def write(self, data: Any) -> None:
        rest = memoryview(data)
        try:
            with self._lock:
                self._file.seek(self.size)
                while rest:
                    written = self._file.write(rest)
                    self.size, rest = self.size + written, rest[written:]
        except OSError as error:
            raise DecibanError(
                f"Cannot keep a copy of {self._name}: {error.strerror}. "
                "Set TMPDIR to a folder with room for it."
            ) from error

    def read(self, offset: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)

    def open(self) -> BinaryIO:
        """A reader with a position of its own."""
        return io.BufferedReader(_Cursor(self))


class _Cursor(io.RawIOBase):
    def __init__(self, spool: Spool) -> None:
        self._spool, self._position = spool, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._spool.size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._spool.read(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
