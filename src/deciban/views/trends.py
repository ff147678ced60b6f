"""Trends in a number. They are logistic-regression terms: all they know is in their weights."""

import math
from dataclasses import dataclass

import numpy as np

from deciban.counts import Bins, CellsOf, Counts
from deciban.counts.saved import expect
from deciban.forms import Curve, Lookup, Piece
from deciban.kernels.arrays import Floats
from deciban.tables import Column
from deciban.tables.kinds import kinds_like
from deciban.views.base import Evidence, LeftOut, Tunable
from deciban.views.cells import mid_ranks


@dataclass(frozen=True, kw_only=True, repr=False)
class Trend(Tunable):
    """A standardised score that every class shares, and that is 0 for a missing cell."""

    kinds = kinds_like("number", "date")

    @property
    def is_shared(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True, repr=False)
class Slope(Trend):
    """The number itself, limited to the range from `low` to `high`."""

    name = "slope"

    low: float
    high: float
    mean: float
    deviation: float

    def __post_init__(self) -> None:
        ordered = -math.inf < self.low <= self.mean <= self.high < math.inf
        expect(ordered and self.deviation > 0, "a slope is out of range")

    def measures(self, column: Column) -> list[CellsOf]:
        return []

    def forms(self, column: Column, counts: Counts) -> list[Curve]:
        slope = np.full(len(counts.classes), 1 / self.deviation)
        piece = Piece.of(centre=self.mean, slope=slope)
        return [Curve(column.name, (piece,), clip=(self.low, self.high))]

    def left_out(self, column: Column, counts: Counts, rows: LeftOut) -> Evidence:
        x = rows.batch.numbers(column.name)
        z = ((np.clip(x, self.low, self.high) - self.mean) / self.deviation).astype(np.float32)
        z[np.isnan(z)] = 0.0
        return np.broadcast_to(z, (len(counts.classes), len(z)))


@dataclass(frozen=True, kw_only=True, repr=False)
class Rank(Trend):
    """The rank of the number's bin, which follows a skewed column better than its value does."""

    name = "rank"

    axis: Bins

    def measures(self, column: Column) -> list[CellsOf]:
        return [CellsOf((self.axis,))]

    def _scores(self, counts: Counts) -> Floats:
        totals = counts[CellsOf((self.axis,))].table[:-1].sum(axis=1)
        ranks = mid_ranks(totals) - 0.5
        variance = ranks**2 @ totals / (totals.sum() or 1.0)
        return np.append(ranks / math.sqrt(variance) if variance > 1e-12 else 0 * ranks, 0.0)

    def forms(self, column: Column, counts: Counts) -> list[Lookup]:
        return [Lookup((self.axis,), np.outer(self._scores(counts), np.ones(len(counts.classes))))]

    def left_out(self, column: Column, counts: Counts, rows: LeftOut) -> Evidence:
        z = self._scores(counts).astype(np.float32).take(self.axis.slots(rows.batch))
        return np.broadcast_to(z, (len(counts.classes), len(z)))
