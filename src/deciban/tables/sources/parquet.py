"""Parquet files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from deciban.tables import arrays
from deciban.tables.limits import check_unpacked
from deciban.tables.names import distinct_names
from deciban.tables.source import Chunk, Options, Source, table
from deciban.tables.sources.file import File
from deciban.tables.sources.spool import groups
from deciban.tables.values import from_values, relabelled

_CHUNK_BYTES = 16 << 20
_MOST_CHUNK_CELLS = 2 << 20
#: Long columns of a few short values are usual, and so are not held against a small file.
_FREE_BYTES_PER_CELL = 200


class ParquetSource(Source):
    """Hugging Face's class numbers come as their names, and its -1 as no label."""

    n_rows: int

    def __init__(self, file: File, options: Options) -> None:
        super().__init__(file.name, options)
        self._file = file
        with self._open() as parquet:
            meta, schema = parquet.metadata, parquet.schema_arrow
            self.names = distinct_names(schema.names, self.name, self.notes)
            size = sum(meta.row_group(i).total_byte_size for i in range(meta.num_row_groups))
            self.n_rows = int(meta.num_rows)
            self._check(size, self.n_rows)
        by_size = _CHUNK_BYTES * self.n_rows // max(1, size)
        self._chunk_rows = max(1, min(by_size, _MOST_CHUNK_CELLS // max(1, len(self.names))))
        self._labels = dict(_class_names((schema.metadata or {}).get(b"huggingface", b"{}")))
        self.codes = {n: {x: at for at, x in enumerate(own)} for n, own in self._labels.items()}

    @contextmanager
    def _open(self, encoded: list[str] | None = None) -> Iterator[Any]:
        with self._file.open() as (file, _):
            try:
                yield pq.ParquetFile(
                    file,
                    read_dictionary=encoded,
                    buffer_size=1 << 16,
                    pre_buffer=False,
                    page_checksum_verification=True,
                )
            except (pa.ArrowException, UnicodeError) as error:
                raise self._file.damaged(error) from error

    def _check(self, size: float, n_rows: int) -> None:
        free = _FREE_BYTES_PER_CELL * n_rows * len(self.names)
        check_unpacked(size - free, self._file.size, 1000, self.name)

    @cached_property
    def _safe_rows(self) -> int:
        """How many rows fit in memory even if each cell is the longest in its dictionary."""
        with self._open() as parquet:
            row_groups = [parquet.metadata.row_group(i) for i in range(parquet.num_row_groups)]
        most = self._chunk_rows
        for number, group in enumerate(row_groups):
            strings = {
                column.path_in_schema: column
                for column in map(group.column, range(group.num_columns))
                if column.physical_type == "BYTE_ARRAY"
                and column.total_uncompressed_size * column.num_values > _CHUNK_BYTES
            }
            encoded = [path for path, column in strings.items() if column.has_dictionary_page]
            if not strings:
                continue
            with self._open(encoded) as parquet:
                for path, column in strings.items():
                    first = next(parquet.iter_batches(1, [number], [path], use_threads=False))
                    longest = max(map(_longest, first.columns)) * column.num_values / group.num_rows
                    most = min(most, int(8 * _CHUNK_BYTES / len(strings) / max(longest, 1)))
        return max(most, 1)

    def _batches(self, parquet: Any) -> Iterator[tuple[pa.RecordBatch, int]]:
        """The rows, a few at a time, with the bytes that their cells stand for."""
        total = n_rows = 0
        for batch in parquet.iter_batches(self._safe_rows, use_threads=False):
            batch.validate(full=True)  # The kernels trust that strings are UTF-8.
            size = batch.nbytes + sum(map(_decoded_bytes, batch.columns))
            self._check(total := total + size, n_rows := n_rows + batch.num_rows)
            yield batch, size

    def chunks(self, parts: int = 1) -> Iterator[Chunk]:
        start = 0
        with self._open() as parquet:
            for group in groups(self._batches(parquet), lambda pair: pair[1]):
                rows = pa.Table.from_batches([batch for batch, _ in group])
                columns = map(self._named, self.names, rows.columns)
                end = start + rows.num_rows
                yield Chunk(table(columns, self.names), start, end / max(1, self.n_rows))
                start = end

    def _named(self, name: str, cells: pa.ChunkedArray) -> pa.Array:
        if name not in self._labels:
            return cells
        labels = {-1: None} | dict(enumerate(self._labels[name]))
        if arrays.is_list(cells.type):
            rows = cells.to_pylist()
            return from_values([row and [labels.get(x, x) for x in row] for row in rows])
        return relabelled(cells, labels)


def _longest(cells: pa.Array) -> int:
    """The bytes of the longest string that a column holds, or that its dictionary does."""
    if pa.types.is_dictionary(cells.type):
        return int(pc.max(pc.binary_length(cells.dictionary)).as_py() or 0)
    if pa.types.is_struct(cells.type):
        return max(map(_longest, cells.flatten()))
    return _longest(cells.values) if hasattr(cells, "values") else int(cells.nbytes)


def _decoded_bytes(cells: pa.Array) -> int:
    """What a column that stays dictionary-encoded will grow by."""
    if not (pa.types.is_dictionary(cells.type) and arrays.is_string(cells.type.value_type)):
        return 0
    return int(pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0)


def _class_names(metadata: bytes) -> Iterator[tuple[str, list[str]]]:
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        for name, feature in json.loads(metadata)["info"]["features"].items():
            feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel":
                yield name, list(map(str, feature["names"]))
