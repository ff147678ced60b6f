"""A score read from a table."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from deciban.counts.axes import Axis, Levels, cells
from deciban.kernels.arrays import Floats, times
from deciban.kernels.codes import add_rows
from deciban.tables import Batch


@dataclass(frozen=True, eq=False)
class Lookup:
    """The score is `table[cell]`, for the row's cell in the grid of `axes`: (cells, classes)."""

    axes: tuple[Axis, ...]
    table: Floats

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(axis.column for axis in self.axes))

    @property
    def key(self) -> Hashable:
        """Forms with equal keys can be added."""
        return self.axes

    @property
    def grid(self) -> Floats:
        """The table with one dimension per axis, and then the classes."""
        return self.table.reshape(*(axis.size for axis in self.axes), self.table.shape[1])

    def weighted(self, weights: Floats) -> "Lookup":
        return Lookup(self.axes, times(self.table, weights))

    def plus(self, other: "Lookup") -> "Lookup":
        return Lookup(self.axes, self.table + other.table)

    def add(self, batch: Batch, scores: Floats) -> None:
        """Add the score of each row to `scores`: (rows, classes)."""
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
