"""Views for classes that are the steps of an amount.

Each gives a row one figure, and scores a step by that figure times the step's height. So all the
steps share one slope, as in a linear regression, and each is learned from the rows of all.
"""

import math
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, Self

import numpy as np

from deciban.counts import Counts
from deciban.counts.axes import cells
from deciban.families import Family
from deciban.forms import Lookup
from deciban.kernels.arrays import Floats
from deciban.tables import Column
from deciban.views.base import Evidence, LeftOut, Tunable
from deciban.views.cells import SHRINKAGES, CellTable, LevelTable, Shrunk, bandwidths_of, blurred
from deciban.views.trends import Rank, Slope

#: Puts the scores of means on the scale that the penalties on the weights suit.
_GAIN = 2.0


def heights(counts: Counts) -> Floats:
    """The steps in standard units: halfway between their places and their amounts."""
    shares = counts.weights / counts.weights.sum()

    def standard(x: Floats) -> Floats:
        x = x - shares @ x
        return np.asarray(x / (math.sqrt(shares @ x**2) or 1.0))

    amounts = np.array(counts.classes, np.float64)
    return standard(standard(amounts) + standard(np.arange(len(amounts), dtype=np.float64)))


class Tilting(Tunable):
    """A trend that tilts the whole distribution up or down."""

    is_shared = False
    least_weight = -math.inf

    def forms(self, column: Column, counts: Counts) -> list[Any]:
        return [form.weighted(heights(counts)) for form in super().forms(column, counts)]  # type: ignore[safe-super]

    def left_out(self, column: Column, counts: Counts, rows: LeftOut) -> Evidence:
        figures = super().left_out(column, counts, rows)[0]  # type: ignore[safe-super]
        return np.outer(heights(counts), figures).astype(np.float32)


class TiltingSlope(Tilting, Slope):
    name = "tilting slope"


class TiltingRank(Tilting, Rank):
    name = "tilting rank"


class Means(Shrunk):
    """A cell's figure is the mean height of its rows, shrunk towards that of all."""

    def _sums(self, column: Column, counts: Counts, bandwidths: Sequence[float]) -> Any:
        """The summed height and the rows of each cell: (2, blurs, cells)."""
        axes, table = self.table(column, counts)
        both = np.column_stack([heights(counts), np.ones(len(counts.classes))])
        return np.moveaxis(blurred(axes, table, bandwidths) @ both, 2, 0)

    def forms(self, column: Column, counts: Counts) -> list[Lookup]:
        total, n = self._sums(column, counts, [self.bandwidth])
        scores = np.outer(total / (n + self.shrinkage), _GAIN * heights(counts))
        return [Lookup(self.table(column, counts)[0], scores)]

    def _without(
        self, column: Column, counts: Counts, rows: LeftOut, blurs: Sequence[float]
    ) -> Any:
        """The sums of each row's cell, had the counts lacked the row."""
        found = cells(self.table(column, counts)[0], rows.batch)
        total, n = self._sums(column, counts, blurs).take(found, axis=2)
        return total - rows.amounts * heights(counts)[rows.labels], (n - rows.amounts).clip(0)

    def smoothed(self, column: Column, counts: Counts, rows: LeftOut) -> tuple[Self, float]:
        axes, own = self.table(column, counts)[0], heights(counts)[rows.labels]
        total, n = self._without(column, counts, rows, bandwidths_of(axes))
        guesses = (total / (n + shrinkage) for shrinkage in SHRINKAGES * rows.unit)
        gains = [(own**2 - (own - guess) ** 2) @ rows.weights for guess in guesses]
        return self._with_best(np.transpose(gains) / 2, axes, rows.unit)

    def left_out(self, column: Column, counts: Counts, rows: LeftOut) -> Evidence:
        total, n = self._without(column, counts, rows, [self.bandwidth])
        return np.outer(_GAIN * heights(counts), total / (n + self.shrinkage)).astype(np.float32)


class CellMeans(Means, CellTable):
    name = "grid means"


class LevelMeans(Means, LevelTable):
    name = "level means"


ORDERED: dict[type[Family], type[Tunable]] = {
    Slope: TiltingSlope,
    Rank: TiltingRank,
    CellTable: CellMeans,
    LevelTable: LevelMeans,
}


def ordered(family: Family) -> Tunable | None:
    """The view of the same counts that knows the order of the steps, if there is one."""
    if (sort := ORDERED.get(type(family))) is None:
        return None
    return sort(**{field.name: getattr(family, field.name) for field in fields(family)})
