"""What training needs of an engine, a partition as a worker reads it, and what it sends back.

A payload is a value with its notes, or the error that prevented it. Payloads are pickles, like the
tasks of Spark and Dask themselves. They are never saved.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, Protocol

import pyarrow as pa

from deciban.errors import DecibanError
from deciban.tables import Chunk, Notes, Source
from deciban.tables.names import distinct_names
from deciban.tables.source import SAMPLE_ROWS, stack

#: The most payloads that one task, or the driver, merges.
FAN_IN = 16

#: Makes one value of two, and may change the first to do so.
Join = Callable[[Any, Any], Any]
#: From a partition's number and its rows to a payload.
Work = Callable[[int, Iterable[pa.Table]], bytes]
Merge = Callable[[Iterable[bytes]], bytes]


class Frame(Protocol):
    """What an engine has to do. All the work that it is given runs on its workers."""

    #: What messages call the frame, and the names of its columns, which may repeat.
    name: str
    columns: list[Any]

    @property
    def n_parts(self) -> int:
        """The number of partitions."""

    def survey(self, work: Callable[[Any, float], bytes], target: int, most: int) -> bytes:
        """`work` on about `most` random rows with a cell in `target`, in order, and their share."""

    def fold(self, work: Work, merge: Merge, positions: Sequence[int]) -> Iterable[bytes]:
        """`work` on some columns of each partition, merged in order until few payloads are left."""


def header(frame: Frame) -> Source:
    """The frame's columns without its rows, so that mistakes in names need no job."""
    names = distinct_names(map(str, frame.columns), frame.name, Notes())
    return Partition((), names, frame.name)


class Partition(Source):
    """Tables that stream past once, and are never all held."""

    is_part = True

    def __init__(self, tables: Iterable[pa.Table], names: Sequence[str], name: str) -> None:
        super().__init__(name)
        self.names = names
        rest = (table.rename_columns(list(names)) for table in tables)
        first = next(rest, None)
        self.sample = Chunk(stack([], names) if first is None else first).slice(0, SAMPLE_ROWS)
        self._tables = rest if first is None else chain([first], rest)

    def chunks(self, parts: int = 1) -> Iterator[Chunk]:
        start = 0
        for table in self._tables:
            yield Chunk(table, start)
            start += table.num_rows


def wrap(work: Callable[[Notes], Any]) -> bytes:
    """The outcome of `work`. An error is sent too, since Spark would retry it and then bury it."""
    notes = Notes()
    try:
        value = work(notes)
    except DecibanError as error:
        value = error
    sink = pa.BufferOutputStream()
    with pa.CompressedOutputStream(sink, "zstd") as stream:
        pickle.dump((value, notes), stream, protocol=5)
    return bytes(sink.getvalue())


def unwrap(payloads: Iterable[bytes], join: Join | None, notes: Notes) -> Any:
    """The payloads' values as one, or None if they hold none. Their notes are added up."""
    total = None
    for payload in payloads:
        with pa.CompressedInputStream(pa.BufferReader(payload), "zstd") as stream:
            value, theirs = pickle.load(stream)
        if isinstance(value, DecibanError):
            raise value
        notes.add_up(theirs)
        if value is not None:
            total = value if total is None or join is None else join(total, value)
    return total


def merge(join: Join, payloads: Iterable[bytes]) -> bytes:
    """Several payloads as one."""
    return wrap(lambda notes: unwrap(payloads, join, notes))
