"""Sources that are read once, and replayed from a copy."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import pyarrow as pa

from deciban.tables.source import Chunk, Options, Source, table
from deciban.tables.sources.spool import Spool

#: How many cells a parser holds as Python values at a time.
CHUNK_CELLS = 250_000


class SpooledSource(Source):
    """Subclasses `_keep` every chunk as they are made. A chunk may lack some of the columns."""

    def __init__(self, name: str, options: Options) -> None:
        super().__init__()
        self.name, self.options = name, options
        self._spool = Spool(name)
        self._names: dict[str, None] = {}
        self._spans: list[tuple[int, int, int]] = []

    def _keep(self, columns: Iterable[pa.Array], names: Sequence[str], n_rows: int) -> None:
        self._names.update(dict.fromkeys(names))
        if not n_rows:
            return
        rows, sink = table(columns, names), pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, rows.schema) as writer:
            writer.write_table(rows)
        data = sink.getvalue()
        self._spans.append((self._spool.size, data.size, n_rows))
        self._spool.write(data)

    @cached_property
    def names(self) -> Sequence[str]:
        return list(self._names)

    @cached_property
    def n_rows(self) -> int:
        return sum(n_rows for _, _, n_rows in self._spans)

    def chunks(self, parts: int = 1) -> Iterator[Chunk]:
        start = 0
        for offset, size, n_rows in self._spans:
            rows = pa.ipc.open_stream(self._spool.read(offset, size)).read_all()
            if rows.column_names != self.names:
                found = dict(zip(rows.column_names, rows.columns, strict=True))
                absent = pa.nulls(n_rows)
                rows = table((found.get(name, absent) for name in self.names), self.names)
            yield Chunk(rows, start, (start + n_rows) / self.n_rows)
            start += n_rows
