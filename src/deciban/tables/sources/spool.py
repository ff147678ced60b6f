"""A copy of input that can be read only once, or is slow to parse."""

import io
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain
from typing import Any, BinaryIO, TypeVar

import pyarrow as pa

from deciban.errors import DecibanError
from deciban.tables.arrays import from_strings
from deciban.tables.names import check_width, distinct_names
from deciban.tables.source import Chunk, Options, Source, table
from deciban.tables.values import from_values

_MOST_IN_MEMORY = 32 << 20
_FETCHED_ROWS = 2000
#: About how many characters a parser holds as Python values at a time.
GROUP_SIZE = 8 << 20

Row = TypeVar("Row")


class Spool:
    """Bytes in memory or, if there are many, in a file that has no name and so cannot be left."""

    def __init__(self, name: str) -> None:
        import tempfile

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

    def open(self, mode: str = "rb") -> BinaryIO:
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


class SpooledSource(Source):
    """Tables that are made once, and replayed from a copy. Each may lack some of the columns."""

    def _keep(self, tables: Iterable[pa.Table]) -> None:
        self._spool, self._spans = Spool(self.name), list[tuple[int, int]]()
        self.names, self.n_rows = [], 0
        for rows in tables:
            self.names = list(dict.fromkeys([*self.names, *rows.column_names]))
            check_width(len(self.names), self.name)
            if rows.num_rows:
                with pa.ipc.new_stream(sink := pa.BufferOutputStream(), rows.schema) as writer:
                    writer.write_table(rows)
                self._spans.append((self._spool.size, sink.tell()))
                self._spool.write(sink.getvalue())
                self.n_rows += rows.num_rows

    def chunks(self, parts: int = 1) -> Iterator[Chunk]:
        start = 0
        for done, span in enumerate(self._spans, 1):
            rows = pa.ipc.open_stream(self._spool.read(*span)).read_all()
            found, absent = dict(zip(rows.column_names, rows, strict=True)), pa.nulls(len(rows))
            columns = (found.get(name, absent) for name in self.names)
            yield Chunk(table(columns, self.names), start, done / len(self._spans))
            start += len(rows)


def groups(rows: Iterable[Row], size: Callable[[Row], int], most: int = 0) -> Iterator[list[Row]]:
    """Rows in lists small enough to hold. Each list is emptied once the next is asked for."""
    group, total = [], 0
    for row in rows:
        group.append(row)
        if (total := total + size(row)) >= (most or GROUP_SIZE):
            yield group
            group.clear()
            total = 0
    if group:
        yield group


def string_tables(rows: Iterable[Sequence[str | None]], names: Sequence[str]) -> Iterator[pa.Table]:
    """Rows of strings as tables, a group at a time."""
    for group in groups(rows, lambda row: sum(64 + len(cell or "") for cell in row)):
        yield table(map(from_strings, zip(*group, strict=True)), names)


class FetchedSource(SpooledSource):
    """Rows that are fetched once, so that every pass sees one state of the data."""

    def __init__(
        self, parts: Iterator[pa.Table], name: str = Source.name, options: Options | None = None
    ) -> None:
        """The first of the `parts` is there even if it has no rows."""
        super().__init__(name, options)
        with closing(parts):  # type: ignore[type-var]
            first = next(parts)
            names = distinct_names(first.column_names, name, self.notes)
            self._keep(table(part.columns, names) for part in chain([first], parts))


def gathered(batches: Iterable[pa.RecordBatch], most: int = 0) -> Iterator[pa.Table]:
    """Small batches as fewer tables, none of them empty."""
    return map(pa.Table.from_batches, groups(filter(len, batches), lambda x: x.nbytes, most))


def streamed(stream: Any) -> Iterator[pa.Table]:
    """The rows of an Arrow stream."""
    yield pa.Table.from_batches([], (reader := pa.RecordBatchReader.from_stream(stream)).schema)
    yield from map(pa.Table.combine_chunks, gathered(reader))


def fetched(cursor: Any) -> Iterator[pa.Table]:
    """The rows of a DB-API cursor."""
    if not cursor.description:
        raise DecibanError("The statement gives no rows. Give a query, such as a SELECT.")
    names = [str(column[0]) for column in cursor.description]
    yield table([pa.nulls(0)] * len(names), names)
    found = chain.from_iterable(iter(lambda: cursor.fetchmany(_FETCHED_ROWS) or None, None))
    rows = (tuple(row.values()) if isinstance(row, Mapping) else row for row in found)
    for group in groups(rows, lambda row: sum(len(c) if type(c) is str else 16 for c in row) + 16):
        yield table((from_values(list(cells)) for cells in zip(*group, strict=True)), names)
