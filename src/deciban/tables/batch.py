"""Typed rows: what the counting and scoring code is given."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from deciban.tables import arrays
from deciban.tables.arrays import Coded, Floats, sparse
from deciban.tables.kinds import Column
from deciban.tables.labels import label_key
from deciban.tables.source import stack

#: The optional fields of a batch that have an item for each row.
_BY_ROW = ("labels", "weights", "dense", "truth")


@dataclass(frozen=True, eq=False)
class Batch:
    """Some rows, with each column in the form that its kind calls for.

    Numbers that came as one matrix stay in it: `dense` is that matrix, and `dense_names` gives
    the position of each name in it. It and the columns named in `unchecked` may hold infinities.
    `cache` is for the layers above, and is never copied.
    """

    n_rows: int
    columns: dict[str, Any]
    labels: Coded | None = None
    weights: Floats | None = None
    kept: pa.Table = field(default_factory=lambda: pa.Table.from_arrays([], names=[]))
    dense: Floats | None = None
    dense_names: dict[str, int] = field(default_factory=dict)
    unchecked: frozenset[str] = frozenset()
    #: Each row's amount, or its cell of tags, where the `labels` only stand for those.
    truth: Any = None
    cache: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def numbers(self, name: str) -> Floats:
        """A number, boolean or date column, with NaN where a cell is missing."""
        values = self.raw_numbers(name)
        if name not in self.dense_names and name not in self.unchecked:
            return values
        infinite = np.isinf(values)
        return np.where(infinite, np.nan, values) if infinite.any() else values

    def raw_numbers(self, name: str) -> Floats:
        """`numbers`, for kernels that skip infinities themselves."""
        if self.dense is None or name not in self.dense_names:
            values: Floats = self.columns[name]
            return values
        return self.dense[:, self.dense_names[name]]

    @property
    def found_finite(self) -> set[str]:
        """Work adds the columns that it found all finite, which spares a search for infinities."""
        return self.cache.setdefault("finite", set())  # type: ignore[no-any-return]

    def matrix(self, names: Sequence[str]) -> Floats | None:
        """The row-major matrix of exactly these columns, if any. It may hold infinities."""
        if self.dense is None or not self.dense.flags.c_contiguous:
            return None
        positions = [self.dense_names.get(name) for name in names]
        return self.dense if positions == list(range(self.dense.shape[1])) else None

    def levels(self, name: str) -> Coded:
        """A category column."""
        levels: Coded = self.columns[name]
        return levels

    def text(self, name: str) -> pa.LargeStringArray:
        """A text column, with null where a cell is missing."""
        return self.columns[name]

    def vector(self, name: str) -> Any:
        """A vector column, as a CSR matrix of non-negative values, or an embedding's array."""
        return self.columns[name]

    def cells(self, column: Column) -> list[Any]:
        """A column's stored values as Python ones, with None for the missing."""
        if column.stored == "numbers":
            return [x if x == x else None for x in self.numbers(column.name).tolist()]
        held = self.columns[column.name]
        if column.stored == "levels":
            return [held.values[code] if code >= 0 else None for code in held.codes.tolist()]
        if column.stored == "text":
            return list(held.to_pylist())
        dense = held if isinstance(held, np.ndarray) else held.toarray()
        return list(dense.astype(float).tolist())

    def take(self, indices: Any) -> "Batch":
        """The rows at these positions."""
        n, is_slice = self.n_rows, isinstance(indices, slice)
        rows = np.arange(*indices.indices(n)) if is_slice else np.arange(n)[indices]
        if len(rows) == n and np.array_equal(rows, np.arange(n)):
            return replace(self)
        columns = {name: _take(column, rows) for name, column in self.columns.items()}
        kept = _take(self.kept, rows) if self.kept.num_columns else self.kept
        others = {name: _take(getattr(self, name), rows) for name in _BY_ROW}
        return replace(self, n_rows=len(rows), columns=columns, kept=kept, **others)

    @staticmethod
    def concat(batches: Sequence["Batch"]) -> "Batch":
        """Batches of one reading, end to end."""
        first = batches[0]
        if len(batches) == 1:
            return replace(first)
        return replace(
            first,
            n_rows=sum(batch.n_rows for batch in batches),
            columns={name: _join([b.columns[name] for b in batches]) for name in first.columns},
            kept=stack([batch.kept for batch in batches], first.kept.column_names),
            unchecked=frozenset().union(*(batch.unchecked for batch in batches)),
            **{name: _join([getattr(batch, name) for batch in batches]) for name in _BY_ROW},
        )

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"cache": {}}


def _take(column: Any, rows: arrays.Indices) -> Any:
    if isinstance(column, pa.Array | pa.Table):
        return column.take(arrays.from_numpy(rows))
    if isinstance(column, Coded):
        return column.take(rows)
    return None if column is None else column[rows]


def _join(pieces: list[Any]) -> Any:
    first = pieces[0]
    if first is None:
        return None
    if isinstance(first, np.ndarray):
        return np.concatenate(pieces)
    if isinstance(first, pa.Array):
        return pa.concat_arrays(pieces)
    if isinstance(first, Coded):
        codes, values = [], list[Any]()
        for piece in pieces:
            codes.append(np.where(piece.codes < 0, piece.codes, piece.codes + len(values)))
            values += piece.values
        return Coded(np.concatenate(codes), values).recode(values, list(map(label_key, values)))
    return sparse.vstack(pieces, format="csr")
