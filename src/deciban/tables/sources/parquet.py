"""Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from deciban.tables.names import distinct_names
from deciban.tables.source import Chunk, Options, Source, table
from deciban.tables.sources.file import File

_CHUNK_BYTES = 16 << 20
_MOST_CHUNK_CELLS = 2 << 20


class ParquetSource(Source):
    n_rows: int

    def __init__(self, file: File, options: Options) -> None:
        super().__init__(file.name, options)
        self._file = file
        with self._open() as parquet:
            meta = parquet.metadata
            self.names = distinct_names(parquet.schema_arrow.names, self.name, self.notes)
            size = sum(meta.row_group(i).total_byte_size for i in range(meta.num_row_groups))
            self.n_rows = int(meta.num_rows)
        by_size = _CHUNK_BYTES * self.n_rows // max(1, size)
        self._chunk_rows = max(1, min(by_size, _MOST_CHUNK_CELLS // max(1, len(self.names))))

    @contextmanager
    def _open(self) -> Iterator[Any]:
        with self._file.open() as (file, _):
            try:
                yield pq.ParquetFile(
                    file, buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True
                )
            except (pa.ArrowException, UnicodeError) as error:
                raise self._file.damaged(error) from error

    def chunks(self, parts: int = 1) -> Iterator[Chunk]:
        start = 0
        with self._open() as parquet:
            for batch in parquet.iter_batches(self._chunk_rows, use_threads=False):
                batch.validate(full=True)  # The kernels trust that strings are UTF-8.
                end = start + batch.num_rows
                yield Chunk(table(batch.columns, self.names), start, end / max(1, self.n_rows))
                start = end
