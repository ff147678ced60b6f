"""A score read from a table."""

from collections.abc import Hashable, Mapping, Sequence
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
    def _rows(self) -> list[list[float]]:
        return self.table.tolist()  # type: ignore[no-any-return]

    def one(self, row: Mapping[str, Any]) -> Sequence[float] | None:
        """The score of one row of typed cells."""
        cell = 0
        for axis in self.axes:
            cell = cell * axis.size + axis.slot(row[axis.column])
        return self._rows[cell]
