"""A source read against a schema: raw chunks in, typed batches out."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from deciban.tables import arrays, vectors
from deciban.tables.batch import Batch
from deciban.tables.casting import Caster, finite
from deciban.tables.columns import as_levels, as_text
from deciban.tables.names import locate, match, wrong_width
from deciban.tables.notes import Notes
from deciban.tables.outcomes import Outcomes
from deciban.tables.schema import Column, Schema
from deciban.tables.source import Chunk, Source
from deciban.tables.spelling import QUESTIONS, Speller

# Above this many cells, a pass in search of infinities is left to the code that reads them anyway.
_SMALL_MATRIX = 1 << 20


class Reading:
    """One pass, or several, over a source.

    With `y`, rows without a label or of weight 0 are dropped. Without it, every row comes out,
    except the blank rows of a spreadsheet.
    """

    def __init__(
        self,
        source: Source,
        schema: Schema,
        notes: Notes,
        y: Any = None,
        sample_weight: Any = None,
        keep: Sequence[str] = (),
        parts: int = 1,
    ) -> None:
        self.source, self.schema, self._notes, self._parts = source, schema, notes, parts
        self._outcomes = Outcomes(source, y, sample_weight, notes)
        self._outcomes.warn_of_column_vector()
        self._keep = [locate(source, name) for name in keep]
        self._positions: dict[str, int] = {}
        if schema.spread and not source.sample.is_table and not self._outcomes.roles:
            if len(source.names) != schema.n_inputs:
                raise wrong_width(len(source.names), schema)
        else:
            self._positions = match(source, schema, self._outcomes.roles, notes)
        columns = [Column(n, "number") if schema.spread else schema[n] for n in self._positions]
        # The numbers of a matrix stay in it, and every other column is typed by itself.
        self._dense = {
            column.name: self._positions[column.name]
            for column in columns
            if column.kind == "number" and not source.sample.is_table
        }
        self._columns = [column for column in columns if column.name not in self._dense]
        speller = Speller(source)
        self._casters = {
            c.name: Caster(
                c,
                partial(speller.answer, self._positions[c.name], c.kind, c.spelling),
                source,
                notes,
            )
            for c in self._columns
            if c.kind in QUESTIONS
        }
        # Where a file holds only inputs, an empty row may be a row of which nothing is known.
        self._skips_blanks = source.untyped and len(source.names) > len(self._positions)
        notes.absorb(source.notes)

    def chunks(self) -> Iterator[Chunk]:
        """The raw rows, in order."""
        n_rows = 0
        for chunk in self.source.chunks(self._parts):
            n_rows += chunk.n_rows
            yield chunk
        self._notes.absorb(self.source.notes)
        self._outcomes.check_length(n_rows)

    def typed(self, chunk: Chunk) -> Batch:
        """Cast one chunk. Threads may do so side by side."""
        chunk, labels, weights = self._outcomes.select(chunk)
        if labels is None and weights is None and self._skips_blanks:
            chunk = self._without_blanks(chunk)
        names = [self.source.names[position] for position in self._keep]
        kept = pa.Table.from_arrays([chunk.column(at) for at in self._keep], names=names)
        columns = {column.name: self._column(chunk, column) for column in self._columns}
        if spread := self.schema.spread:
            matrix = np.column_stack(list(columns.values())) if columns else chunk.data
            if self._dense:
                matrix = matrix[:, list(self._dense.values())]
            counts = vectors.as_counts(matrix, self.source.name, self._notes, chunk.start)
            return Batch(chunk.n_rows, {spread.name: counts}, labels, weights, kept)
        dense = self._matrix(chunk) if self._dense else None
        unchecked = frozenset(c.name for c in self._columns if self._is_left_unchecked(chunk, c))
        return Batch(chunk.n_rows, columns, labels, weights, kept, dense, self._dense, unchecked)

    def audit(self, batch: Batch, chunk: Chunk) -> None:
        """After the work on a batch, note the infinities that typing did not look for."""
        if batch.dense is not None and not batch.found_finite >= set(batch.dense_names):
            finite(batch.dense, self.source.name, self._notes, chunk.start)
        for name in sorted(batch.unchecked - batch.found_finite):
            place = f"column {name!r} of {self.source.name}"
            finite(batch.raw_numbers(name), place, self._notes, chunk.start)

    def _is_left_unchecked(self, chunk: Chunk, column: Column) -> bool:
        large = chunk.n_rows * len(self._columns) > _SMALL_MATRIX
        if not (large and column.kind == "number" and chunk.is_table) or self.schema.spread:
            return False
        return bool(chunk.column(self._positions[column.name]).type == pa.float64())

    def __iter__(self) -> Iterator[Batch]:
        for chunk in self.chunks():
            yield (batch := self.typed(chunk))
            self.audit(batch, chunk)

    def _without_blanks(self, chunk: Chunk) -> Chunk:
        rows = np.flatnonzero(~chunk.blank_rows())
        note = f"Skipped {{n}} blank row{{s}} in {self.source.name}."
        self._notes.count(
            ("blank", self.source.name), chunk.n_rows - len(rows), note, False, chunk.start
        )
        return chunk if len(rows) == chunk.n_rows else chunk.take(rows)

    def _column(self, chunk: Chunk, column: Column) -> Any:
        array = chunk.column(self._positions[column.name])
        if column.kind == "category":
            if column.spelling == "zeros" and _holds_numbers(array):
                self._notes.add(
                    f"Column {column.name!r} of {self.source.name} holds numbers, which cannot "
                    "match the codes with leading zeros that training had. Read it as text.",
                    lost=True,
                )
            return as_levels(array, column.gaps)
        if column.kind == "text":
            return as_text(array)
        if column.kind == "vector":
            place = f"column {column.name!r} of {self.source.name}"
            matrix = vectors.from_lists(array, column.width or 0, place)
            return vectors.as_counts(matrix, place, self._notes, chunk.start)
        if self._is_left_unchecked(chunk, column):
            return arrays.to_floats(array)
        return self._casters[column.name](array, chunk.start)

    def _matrix(self, chunk: Chunk) -> arrays.Floats:
        data = chunk.data.toarray() if chunk.is_sparse else chunk.data
        if data.dtype != np.float64:
            data = data.astype(np.float64, order="C")
        if data.size <= _SMALL_MATRIX or not data.flags.c_contiguous:
            return finite(data, self.source.name, self._notes, chunk.start)
        return np.asarray(data)


def _holds_numbers(array: pa.Array) -> bool:
    return arrays.is_number(array.type) and not np.isnan(arrays.to_floats(array)).all()
