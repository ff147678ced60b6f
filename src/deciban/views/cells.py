"""The tuned model's tables of counts: over bins, over levels, and over two or three columns."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from deciban.counts import Axis, Bins, CellsOf, Counts, Levels, LevelsOf
from deciban.counts.axes import cells
from deciban.counts.base import slack
from deciban.counts.saved import expect
from deciban.display.wording import counted
from deciban.forms import Lookup
from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.codes import cross
from deciban.tables import Column
from deciban.tables.kinds import kinds_like
from deciban.views.base import Evidence, LeftOut, Tunable, centred

#: In typical rows.
SHRINKAGES = np.array([0.25, 1, 4, 16, 64, 256])
#: In ranks from 0 to 1: none, then from wide to narrow. A pair has coarser bins than a column.
BANDWIDTHS = (0.0, 0.16, 0.06, 0.02)
JOINT_BANDWIDTHS = (0.0, 0.18, 0.06)


def mid_ranks(totals: Floats) -> Floats:
    """The share of the rows that lie below the middle of each bin.

    >>> mid_ranks(np.array([1.0, 0.0, 3.0])).tolist()
    [0.125, 0.25, 0.625]
    """
    return np.asarray((np.cumsum(totals) - totals / 2) / (totals.sum() or 1.0))


def is_ordered(axis: Axis) -> bool:
    """Whether there are enough bins for neighbours to resemble each other."""
    return isinstance(axis, Bins) and len(axis.edges) > 1


def blurred(axes: tuple[Axis, ...], table: Floats, bandwidths: Sequence[float]) -> Floats:
    """Counts in which each bin also has some of those near it in rank: (blurs, cells, classes)."""
    if isinstance(ring := axes[0], Bins) and ring.cyclic:
        # Equal bins may be empty, so they go by distance and are always blurred a little.
        kernels = [ring.ring_kernel(bandwidth or 0.005) for bandwidth in bandwidths]
        return np.array([np.vstack([kernel @ table[:-1], table[-1:]]) for kernel in kernels])
    result, before = table[None].repeat(len(bandwidths), axis=0), 1
    first = int(not bandwidths[0])  # Only the first can be no blur at all.
    steepness = -0.5 / np.square(bandwidths[first:])
    for axis in axes if bandwidths[-1] else ():
        if is_ordered(axis):
            ranks = mid_ranks(np.einsum("abc->b", table.reshape(before, axis.size, -1))[:-1])
            near = (ranks - ranks[:, None]) ** 2 * steepness[:, None, None]
            np.exp(np.maximum(near, -72, out=near), out=near)
            bins = result[first:].reshape(len(near), before, axis.size, -1)[:, :, :-1]
            bins[:] = near[:, None] @ bins
        before *= axis.size
    return result


def bandwidths_of(axes: tuple[Axis, ...]) -> tuple[float, ...]:
    """Those that are worth trying."""
    if not any(map(is_ordered, axes)):
        return (0.0,)
    return BANDWIDTHS if len(axes) == 1 else JOINT_BANDWIDTHS


@dataclass(frozen=True, kw_only=True, repr=False)
class Shrunk(Tunable):
    """A cell scores log(count / the class's share of the rows + shrinkage), centred over classes.

    So an empty cell gives no evidence, and a thin one little.
    """

    shrinkage: float = 1.0
    bandwidth: float = 0.0

    def __post_init__(self) -> None:
        sound = 0 < self.shrinkage < math.inf and 0 <= self.bandwidth <= 1
        expect(sound, "a view's smoothing is out of range")

    @abstractmethod
    def table(self, column: Column, counts: Counts) -> tuple[tuple[Axis, ...], Floats]:
        """The axes, and the raw counts: (cells, classes)."""

    def _scores(self, table: Floats, rows: Floats, counts: Counts) -> Floats:
        per_share = np.divide(rows.sum(), rows, out=np.zeros(len(rows)), where=rows > 0)
        scores = np.log1p(table * (per_share / self.shrinkage))
        # A table that was added by an update knows nothing of a class that has not come since.
        if not rows.all() and (unmet := (rows == 0) & (counts.weights > 0)).any():
            scores[:, unmet] = np.log1p(table.sum(axis=1, keepdims=True) / self.shrinkage)
        return np.asarray(scores)

    def forms(self, column: Column, counts: Counts) -> list[Lookup]:
        axes, table = self.table(column, counts)
        scores = self._scores(blurred(axes, table, [self.bandwidth])[0], table.sum(axis=0), counts)
        return [Lookup(axes, centred(scores, counts), table if len(axes) > 1 else None)]

    def smoothed(self, column: Column, counts: Counts, rows: LeftOut) -> tuple[Self, float]:
        axes, table = self.table(column, counts)
        places = cells(axes, rows.batch), len(table), rows.labels, table.shape[1]
        weights = cross(*places, rows.weights).ravel()
        amounts = cross(*places, rows.weights * rows.amounts).ravel() / weights.clip(1e-300)
        return self._best(axes, table, weights, amounts[weights > 0], rows.unit)

    def resmoothed(self, column: Column, counts: Counts, unit: float) -> tuple[Self, float]:
        """The smoothing that suits all the counted rows, and how it scales the evidence."""
        axes, table = self.table(column, counts)
        if not table.any():
            return self, 1.0
        best = self._best(axes, table, table.ravel() / unit, unit, unit)[0]
        old, new = (table.sum(axis=1) @ f.forms(column, counts)[0].table ** 2 for f in (self, best))
        return best, math.sqrt(new.sum() / old.sum()) if old.any() and new.any() else 1.0

    def _best(
        self, axes: tuple[Axis, ...], table: Floats, weights: Floats, amounts: Any, unit: float
    ) -> tuple[Self, float]:
        """From the weights of rows that are left out, by their place in the flattened table."""
        filled = np.flatnonzero(weights)
        (cell, label), sizes = np.divmod(filled, table.shape[1]), table.sum(axis=0)
        smooth = blurred(axes, table, bandwidths_of(axes))
        found = smooth.reshape(len(smooth), -1).take(filled, axis=1)
        own = _without(found, amounts, label, sizes)
        others = np.einsum("bic->bi", smooth).take(cell, axis=1) - found
        total = others + own * (sizes / sizes.sum())[label]
        shrinkages = SHRINKAGES[:, None] * unit
        odds = (own[:, None] + shrinkages) / (total[:, None] + shrinkages)
        return self._with_best(np.log(odds, out=odds) @ weights[filled], axes, unit)

    def _with_best(self, gains: Floats, axes: tuple[Axis, ...], unit: float) -> tuple[Self, float]:
        """From the gain of each bandwidth with each shrinkage."""
        i, j = divmod(int(gains.argmax()), len(SHRINKAGES))
        bandwidth, shrinkage = bandwidths_of(axes)[i], float(SHRINKAGES[j] * unit)
        return replace(self, bandwidth=bandwidth, shrinkage=shrinkage), float(gains[i, j])

    def left_out(self, column: Column, counts: Counts, rows: LeftOut) -> Evidence:
        axes, table = self.table(column, counts)
        sizes, found = table.sum(axis=0), cells(axes, rows.batch)
        table = blurred(axes, table, [self.bandwidth])[0]
        if len(found) < len(table):
            table, found = table[found], np.arange(len(found))
        scores = self._scores(table, sizes, counts)
        evidence = scores.T.astype(np.float32, order="C").take(found, axis=1)
        own = table.ravel().take(found.astype(np.intp) * table.shape[1] + rows.labels)
        own = _without(own, rows.amounts, rows.labels, sizes)
        evidence.ravel()[rows.own] = np.log1p(own / self.shrinkage)
        evidence -= counts.centre.astype(np.float32) @ evidence
        return evidence

    def summary(self, column: Column, counts: Counts) -> str:
        return " × ".join(map(_described, self.table(column, counts)[0]))


def _without(found: Floats, amounts: Floats, labels: Ints, sizes: Floats) -> Floats:
    """A count over its class's share, once an amount has left both. A class may be left empty."""
    rest = np.maximum(sizes.take(labels) - amounts, amounts / 2)
    return np.asarray(np.maximum(found - amounts, 0) * (sizes.sum() / rest))


def _described(axis: Axis) -> str:
    if isinstance(axis, Bins):
        return axis.part or counted(axis.size - 1, "bin")
    return counted(axis.size - 2, "level")


@dataclass(frozen=True, kw_only=True, repr=False)
class CellTable(Shrunk):
    """Counts over fixed axes: the bins of one number, or the cells of two or three columns."""

    name = "grid"
    kinds = kinds_like("number", "date", "boolean", "category")

    axes: tuple[Axis, ...]

    @property
    def title(self) -> str:
        names = (axis.part or "bins" if isinstance(axis, Bins) else "levels" for axis in self.axes)
        return " × ".join(names)

    def measures(self, column: Column) -> list[CellsOf]:
        expect(self.axes, "a grid has no axis")
        return [CellsOf(self.axes)]

    def with_axes(self, moved: Mapping[Axis, Axis]) -> Self:
        return replace(self, axes=tuple(moved.get(axis, axis) for axis in self.axes))

    def table(self, column: Column, counts: Counts) -> tuple[tuple[Axis, ...], Floats]:
        return self.axes, counts[CellsOf(self.axes)].table


@dataclass(frozen=True, kw_only=True, repr=False)
class LevelTable(Shrunk):
    """Counts of every level of a category and of its missing cells. New levels may arrive."""

    name = "levels"
    kinds = kinds_like("category")

    def measures(self, column: Column) -> list[LevelsOf]:
        return [LevelsOf(column.name)]

    def table(self, column: Column, counts: Counts) -> tuple[tuple[Axis, ...], Floats]:
        tally = counts[LevelsOf(column.name)]
        assert tally.vocabulary is not None
        seen = np.flatnonzero(tally.seen()).tolist()
        seen.sort(key=tally.vocabulary.words.__getitem__)
        ids = np.array(seen, np.intp)
        missing = counts.weights - tally.rows
        missing[missing <= slack(counts.weights)] = 0.0
        table = np.vstack([tally.take(ids), np.zeros(len(missing)), missing])
        return (Levels(column.name, tuple(tally.vocabulary.spell(ids))),), table
