"""Cutting columns into bins, from a sample in which equal rows stand as one weighted row."""

from typing import Any, NamedTuple

import numpy as np

from deciban.counts import Axis, Bins, Levels
from deciban.counts.axes import Part
from deciban.display import wording
from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.codes import binned
from deciban.tables import Batch, Column
from deciban.tables.limits import FEWEST_HOLDERS

_PARTS = {"weekday": range(6), "month": range(1, 12), "hour": range(23)}


def rounded_out(low: float, high: float) -> tuple[float, float]:
    """A range a little wider than this one, whose ends give away no row's value.

    >>> rounded_out(1234.5, 98765.4), rounded_out(1, 5), rounded_out(2.5, 2.5)
    ((1000.0, 99000.0), (1.0, 5.0), (2.5, 2.5))
    """
    if not 1e-290 < high - low < 1e290:
        return float(low), float(high)
    below, above = wording.rounded_out(low, high)
    return min(below, float(low)), max(above, float(high))


class Values(NamedTuple):
    """The distinct values of a column, in order, with the rows that hold each and their weight."""

    values: Floats
    sizes: Ints
    weights: Floats

    @classmethod
    def of(cls, batch: Batch, name: str) -> "Values":
        if (cls, name) not in batch.cache:
            numbers = batch.numbers(name)
            values, sizes = np.unique(numbers, return_counts=True)
            weights: Any = 1.0 * sizes
            if batch.weights is not None:
                weights = np.bincount(binned(values[:-1], numbers), batch.weights, len(values))
            present = ~np.isnan(values)
            batch.cache[cls, name] = cls(values[present], sizes[present], weights[present])
        return batch.cache[cls, name]  # type: ignore[no-any-return]

    def span(self) -> tuple[float, float]:
        return rounded_out(float(self.values[0]), float(self.values[-1]))

    def quantile(self, share: float) -> float:
        below = np.cumsum(self.weights)
        return float(self.values[below.searchsorted(share * below[-1]).clip(max=len(below) - 1)])

    def edges(self, n_bins: int) -> tuple[float, ...]:
        """Edges between the values, for bins of about equally many distinct rows, closed above.

        A value that would fill a bin, by its rows or by their weight, gets one to itself.

        >>> Values(np.arange(6.0), np.ones(6, int), np.array([90, 1, 1, 1, 1, 1.0])).edges(2)
        (0.5, 2.5)
        """
        cuts = np.arange(len(self.values) - 1)
        if len(self.values) > n_bins:
            ends = np.cumsum(self.sizes)
            firsts = ends.searchsorted(np.arange(1, n_bins) * ends[-1] // n_bins, "right")
            heaviest = np.maximum(self.sizes / ends[-1], self.weights / self.weights.sum())
            common = np.flatnonzero(heaviest > (1 + 1e-7) / n_bins)
            is_cut = np.zeros(len(self.values), bool)
            is_cut[firsts - 1] = is_cut[common - 1] = is_cut[common] = True
            cuts = cuts[is_cut[:-1]]
        below, above = self.values[cuts], self.values[cuts + 1]
        middle = below / 2 + above / 2
        return tuple(np.where((below <= middle) & (middle < above), middle, below).tolist())

    def bins(self, name: str, n_bins: int) -> Bins:
        return Bins(name, self.edges(n_bins), span=self.span() if len(self.values) else None)


class Factor(NamedTuple):
    """A column, or a part of a date, as one side of a pair."""

    column: Column
    part: Part | None = None

    def axis(self, batch: Batch, n_bins: int, n_levels: int) -> Axis:
        name = self.column.name
        if self.part:
            return Bins(name, tuple(i + 0.5 for i in _PARTS[self.part]), self.part)
        if self.column.traits.binary:
            return Bins(name, (0.5,))
        if self.column.stored != "levels":
            return Values.of(batch, name).bins(name, n_bins)
        found = batch.levels(name)
        sizes = np.bincount(found.codes + 1, batch.weights, len(found.values) + 1)[1:]
        unit = 1.0 if batch.weights is None else min(batch.weights.min(), 1)
        commonest = sorted(zip((-sizes).tolist(), found.values, strict=True))[:n_levels]
        kept = (level for count, level in commonest if -count >= FEWEST_HOLDERS * unit)
        return Levels(name, tuple(sorted(kept)))


def factors(column: Column) -> list[Factor]:
    """The ways in which a column can take part in pairs."""
    if column.stored in ("text", "matrix"):
        return []
    return [Factor(column, part) for part in (None, *column.traits.parts)]
