"""Trends in a number. They are logistic-regression terms: all they know is in their weights."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from deciban.counts import Bins, CellsOf, Counts
from deciban.counts.saved import expect
from deciban.forms import Curve, Lookup, Piece
from deciban.kernels.arrays import Floats
from deciban.tables import Column
from deciban.tables.kinds import kinds_like
from deciban.views.base import Evidence, LeftOut, Tunable
from deciban.views.cells import mid_ranks


class Shared(Tunable):
    """A standardised score that every class shares, and that is 0 for a missing cell."""

    kinds = kinds_like("number", "date")
    is_shared = True

    def measures(self, column: Column) -> list[CellsOf]:
        return []


@dataclass(frozen=True, kw_only=True, repr=False)
class Slope(Shared):
    """The number itself, limited to the range from `low` to `high`."""

    name = "slope"

    low: float
    high: float
    mean: float
    deviation: float

    def __post_init__(self) -> None:
        ordered = -math.inf < self.low <= self.mean <= self.high < math.inf
        expect(ordered and self.deviation > 0, "a slope is out of range")

    def within(self, low: float, high: float) -> Self:
        """The slope, limited to this range too as far as its mean allows."""
        low, high = min(max(low, self.low), self.mean), max(min(high, self.high), self.mean)
        return replace(self, low=low, high=high)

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
class Rank(Shared):
    """The rank of the number's bin, which follows a skewed column better than its value does."""

    name = "rank"

    axis: Bins

    def measures(self, column: Column) -> list[CellsOf]:
        return [CellsOf((self.axis,))]

    def with_axes(self, moved: Mapping[Any, Any]) -> Self:
        return replace(self, axis=moved.get(self.axis, self.axis))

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


@dataclass(frozen=True, kw_only=True, repr=False)
class Rising(Tunable):
    """Fixed `heights`, one for each bin, which count against every class but `label`.

    The heights never fall and the weights are never negative. So the odds of `label` against each
    other class never fall either, whatever the counts become.
    """

    name = "rising"
    kinds = kinds_like("number", "date", "boolean")

    axis: Bins
    heights: tuple[float, ...]
    #: The key of the class.
    label: str

    def __post_init__(self) -> None:
        ends = (-math.inf, *self.heights, math.inf)
        sound = len(self.heights) == self.axis.size - 1 and all(map(math.isfinite, self.heights))
        expect(sound and all(a <= b for a, b in pairwise(ends)), "a rising view falls")

    def measures(self, column: Column) -> list[CellsOf]:
        # The score does not read them, but pictures and drift do.
        return [CellsOf((self.axis,))]

    def with_axes(self, moved: Mapping[Any, Any]) -> Self:
        axis = moved.get(self.axis, self.axis)
        heights = np.take(self.heights, axis.slots_in(self.axis)[:-1])
        return replace(self, axis=axis, heights=tuple(heights.tolist()))

    def _table(self, counts: Counts) -> Floats:
        others = np.array([key != self.label for key in counts.keys])
        return np.outer([*self.heights, 0.0], -1.0 * others)

    def forms(self, column: Column, counts: Counts) -> list[Lookup]:
        return [Lookup((self.axis,), self._table(counts))]

    def left_out(self, column: Column, counts: Counts, rows: LeftOut) -> Evidence:
        return self._table(counts).T.astype(np.float32).take(self.axis.slots(rows.batch), axis=1)

    def summary(self, column: Column, counts: Counts) -> str:
        return f"more never counts against {self.label}"


@dataclass(frozen=True, kw_only=True, repr=False)
class Code(Shared):
    """A code in a monotone column, such as -7 for never, which has a score of its own."""

    name = "code"

    value: float

    @property
    def title(self) -> str:
        return f"the code {self.value:g}"

    def forms(self, column: Column, counts: Counts) -> list[Lookup]:
        below = self.value - 1e-6 * max(abs(self.value), 1)
        axis = Bins(column.name, (below, 2 * self.value - below))
        return [Lookup((axis,), np.outer([0.0, 1.0, 0.0, 0.0], np.ones(len(counts.classes))))]

    def left_out(self, column: Column, counts: Counts, rows: LeftOut) -> Evidence:
        is_code = np.asarray(rows.batch.numbers(column.name) == self.value, np.float32)
        return np.broadcast_to(is_code, (len(counts.classes), len(is_code)))
