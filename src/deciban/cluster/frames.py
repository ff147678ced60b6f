"""What training needs of an engine's frame, and one partition of it as a worker reads it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, Protocol

import pyarrow as pa

from deciban.tables import Chunk, Notes, Source
from deciban.tables.names import distinct_names
from deciban.tables.source import SAMPLE_ROWS, stack

# Each chunk has a vocabulary of its own to merge, so the engine's small batches are gathered.
_CHUNK_BYTES = 32 << 20

#: From a partition's number and its rows to a payload.
Work = Callable[[int, Iterable[pa.Table]], bytes]
Merge = Callable[[Iterable[bytes]], bytes]


class Frame(Protocol):
    """What an engine has to do. All the work that it is given runs on its workers."""

    @property
    def name(self) -> str:
        """What messages call the frame."""

    @property
    def columns(self) -> Sequence[Any]:
        """The names of the columns, which may repeat."""

    @property
    def n_parts(self) -> int:
        """The number of partitions."""

    def head(self, work: Callable[[Any], bytes], target: int, most: int) -> bytes:
        """`work` on a table of the first `most` rows that have a cell in the column `target`."""

    def fold(self, work: Work, merge: Merge, positions: Sequence[int]) -> Iterable[bytes]:
        """`work` on some columns of each partition, merged in order until few payloads are left."""


def header(frame: Frame) -> Source:
    """The frame's columns without its rows, so that mistakes in names need no job."""
    names = distinct_names(map(str, frame.columns), frame.name, Notes())
    return Partition((), names, frame.name)


def gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Small batches as fewer tables, none of them empty."""
    held, size = [], 0
    for batch in batches:
        if batch.num_rows:
            held.append(batch)
            size += batch.nbytes
        if size >= _CHUNK_BYTES:
            yield pa.Table.from_batches(held)
            held, size = [], 0
    if held:
        yield pa.Table.from_batches(held)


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
