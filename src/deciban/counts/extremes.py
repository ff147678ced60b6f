"""The few lowest and highest values of a number in each class."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deciban.counts.base import Measure, Refusal, Statistic, class_weights, regroup, remainder
from deciban.counts.saved import Arrays, Saved, expect
from deciban.kernels.arrays import Floats, Ints
from deciban.tables import Batch

#: With this many values kept at an end, almost any rows can still be forgotten.
SPARE_DEPTH = 32


class _End(NamedTuple):
    """The weight of each of a class's lowest values, and whether it has no others."""

    weights: dict[float, float]
    is_whole: bool

    @property
    def reach(self) -> float:
        """Every value up to here is listed."""
        return math.inf if self.is_whole else max(self.weights)

    def plus(self, other: "_End", depth: int) -> "_End":
        reach = min(self.reach, other.reach)
        values = sorted(x for x in self.weights | other.weights if x <= reach)
        weights = {x: self.weights.get(x, 0.0) + other.weights.get(x, 0.0) for x in values[:depth]}
        return _End(weights, reach == math.inf and len(values) <= depth)

    def minus(self, other: "_End") -> "_End":
        reach = self.reach
        values = sorted(x for x in self.weights | other.weights if x <= reach)
        have, removed = (np.array([e.weights.get(x, 0.0) for x in values]) for e in (self, other))
        left = remainder(have, removed, lambda _: "a value").tolist()
        return _End({x: w for x, w in zip(values, left, strict=True) if w}, self.is_whole)


_NOTHING = _End({}, True)


class Extremes(Statistic):
    """`ends[c]` holds the lowest values of class c, once they are multiplied by the sign."""

    def __init__(self, measure: "ExtremesOf", ends: list[_End], rows: Floats) -> None:
        self.measure, self.ends, self.rows = measure, ends, rows

    def outermost(self) -> Floats:
        """Each class's extreme value. A class without values takes that of all the others."""
        found = np.array([min(end.weights, default=math.inf) for end in self.ends])
        return np.where(found < math.inf, found, found.min()) * self.measure.sign

    def regrouped(self, sources: Ints) -> "Extremes":
        ends = [self.ends[c] if c >= 0 else _NOTHING for c in sources.tolist()]
        return Extremes(self.measure, ends, regroup(self.rows, sources))

    def plus(self, other: "Extremes", spent: bool = False) -> "Extremes":
        pairs = zip(self.ends, other.ends, strict=True)
        ends = [ours.plus(theirs, self.measure.depth) for ours, theirs in pairs]
        return Extremes(self.measure, ends, self.rows + other.rows)

    def scaled(self, factor: float) -> "Extremes":
        ends = [_End({x: w * factor for x, w in e.weights.items()}, e.is_whole) for e in self.ends]
        return Extremes(self.measure, ends, self.rows * factor)

    def minus(self, other: "Extremes") -> "Extremes":
        rows, ends = remainder(self.rows, other.rows), list(self.ends)
        for c in np.flatnonzero(other.rows).tolist():
            try:
                left = self.ends[c].minus(other.ends[c])
            except Refusal as refusal:
                raise Refusal(c, refusal.reason) from None
            if rows[c] and not left.weights:
                raise Refusal(
                    c,
                    f"they hold the {'lowest' if self.measure.sign > 0 else 'highest'} values, "
                    f"and the bounds of the {self.measure.family} family cannot be forgotten",
                    "Train again without these rows.",
                )
            ends[c] = left if rows[c] else _NOTHING
        return Extremes(self.measure, ends, rows)

    def dump(self) -> Arrays:
        listed = np.zeros((2, self.measure.depth, len(self.ends)))
        for c, end in enumerate(self.ends):
            listed[:, : len(end.weights), c] = list(end.weights), list(end.weights.values())
        whole = np.array([end.is_whole for end in self.ends], np.int64)
        return {"values": listed[0], "weights": listed[1], "whole": whole, "rows": self.rows}


@dataclass(frozen=True)
class ExtremesOf(Measure[Extremes]):
    """The `depth` lowest distinct values of each class or, with a `sign` of -1, the highest.

    Rows can be forgotten for as long as one of these is left. `family` is named when none is.
    """

    column: str
    sign: int
    depth: int
    family: str

    def count(self, batch: Batch, labels: Ints, n_classes: int) -> Extremes:
        x = batch.numbers(self.column) * self.sign + 0.0  # Adding zero turns -0.0 into 0.0.
        present = ~np.isnan(x)
        rows = np.flatnonzero(present)
        rows = rows[np.argsort(labels[rows], kind="stable")]
        weights = np.ones(len(x)) if batch.weights is None else batch.weights
        members = np.split(rows, np.searchsorted(labels[rows], np.arange(1, n_classes)))
        ends = [self._end(x[own], weights[own]) for own in members]
        return Extremes(self, ends, class_weights(batch, labels, n_classes, present))

    def _end(self, x: Floats, weights: Floats) -> _End:
        lowest = np.unique(x)[: self.depth]
        listed = x <= lowest.max(initial=-math.inf)
        sums = np.bincount(np.searchsorted(lowest, x[listed]), weights[listed])
        return _End(dict(zip(lowest.tolist(), sums.tolist(), strict=True)), bool(listed.all()))

    def empty(self, n_classes: int) -> Extremes:
        return Extremes(self, [_NOTHING] * n_classes, np.zeros(n_classes))

    def restore(self, saved: Saved, n_classes: int) -> Extremes:
        values = saved.floats("values", self.depth, n_classes)
        weights = saved.counts("weights", self.depth, n_classes)
        whole, rows = saved.integers("whole", n_classes), saved.counts("rows", n_classes)
        ends = []
        for x, w, is_whole, n in zip(values.T, weights.T, whole, rows, strict=True):
            sound = w.any() if n else is_whole and not w.any()
            expect(sound, f"the extremes of {self.column!r} are impossible")
            listed = zip(x[w > 0].tolist(), w[w > 0].tolist(), strict=True)
            ends.append(_End(dict(listed), bool(is_whole)))
        return Extremes(self, ends, rows)
