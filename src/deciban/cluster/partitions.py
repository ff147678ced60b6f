"""One partition of a frame, as a worker reads it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import pyarrow as pa

from deciban.tables import Chunk, Source
from deciban.tables.source import SAMPLE_ROWS, stack

# Each chunk has a vocabulary of its own to merge, so the engine's small batches are gathered.
_CHUNK_BYTES = 32 << 20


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
