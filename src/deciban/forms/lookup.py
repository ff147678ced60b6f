"""A score read from a table."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from deciban.counts import CellsOf, Counts, LevelsOf
from deciban.counts.axes import Axis, Levels, cells
from deciban.forms.base import Form
from deciban.forms.slots import cell_names
from deciban.forms.terms import Comparison, Items, Terms, cell_terms
from deciban.kernels.arrays import Floats, times
from deciban.kernels.codes import add_rows
from deciban.tables import Batch, Schema


@dataclass(frozen=True, eq=False)
class Lookup(Form):
    """The score is `table[cell]`, for the row's cell in the grid of `axes`: (cells, classes)."""

    axes: tuple[Axis, ...] = field()
    table: Floats
    #: The training rows in each cell, where it has several axes or is a part of such a table.
    rows: Floats | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(axis.column for axis in self.axes))

    @property
    def key(self) -> Hashable:
        return self.axes

    def weighted(self, weights: Floats) -> "Lookup":
        return replace(self, table=times(self.table, weights))

    def plus(self, other: "Lookup") -> "Lookup":
        return replace(self, table=self.table + other.table)

    def without_gaps(self) -> "Lookup":
        table = self.table.reshape(*(axis.size for axis in self.axes), -1).copy()
        for at in range(len(self.axes)):
            table.swapaxes(0, at)[-1] = 0.0
        return replace(self, table=table.reshape(self.table.shape))

    def add(self, batch: Batch, scores: Floats) -> None:
        axis = self.axes[0]
        if len(self.axes) == 1 and isinstance(axis, Levels):
            # Reordering a few rows of the table is quicker than recoding every cell.
            found = batch.levels(axis.column)
            add_rows(self.table[axis.slots_of(found.values)], found.codes, scores)
        else:
            add_rows(self.table, cells(self.axes, batch), scores)

    @cached_property
    def one(self) -> Callable[[Mapping[str, Any]], Sequence[float] | None]:
        """The function that scores one row of typed cells."""
        rows, first = self.table.tolist(), self.axes[0]
        if len(self.axes) == 1 and isinstance(first, Levels):
            by_level = {level: rows[first.slot(level)] for level in (*first.levels, None)}
            column, find, other = first.column, by_level.get, rows[-2]
            return lambda row: find(row[column], other)
        steps = [(axis.size, axis.slot, axis.column) for axis in self.axes]

        def score(row: Mapping[str, Any]) -> Any:
            cell = 0
            for size, slot, name in steps:
                cell = cell * size + slot(row[name])
            return rows[cell]

        return score

    def terms(self, schema: Schema, batch: Batch, comparison: Comparison) -> Iterator[Terms]:
        found, axis = cells(self.axes, batch), self.axes[0]
        columns = (
            [column for column in schema.columns if column.name in self.columns]
            if len(self.axes) > 1
            else [schema[axis.column]]
        )
        terms = cell_terms(columns, batch, comparison.of(self.table, found))
        if len(self.axes) == 1 and isinstance(axis, Levels):
            terms = replace(terms, silent=found == len(axis.levels), why="unknown")
        yield terms

    def items(self, schema: Schema, counts: Counts) -> Iterator[Items]:
        axis = self.axes[0]
        if self.rows is not None:
            rows = self.rows
        elif CellsOf(self.axes) in counts.statistics:
            rows = counts[CellsOf(self.axes)].table
        elif isinstance(axis, Levels) and LevelsOf(axis.column) in counts.statistics:
            tally = counts[LevelsOf(axis.column)]
            assert tally.vocabulary is not None
            ids, rows = tally.vocabulary.word_ids(axis.levels), np.zeros(self.table.shape)
            rows[:-2][ids >= 0] = tally.take(ids[ids >= 0])
            rows[-1] = (counts.weights - tally.rows).clip(0)
        else:
            return
        sparse = len(self.axes) > 1 or isinstance(axis, Levels)
        named = sparse or schema[axis.column].traits.binary
        yield Items(
            self.table, rows, partial(cell_names, self.axes, schema) if named else None, sparse
        )
