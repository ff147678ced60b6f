"""The few lowest and highest values of a number in each class."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from deciban.counts.base import Measure, Refusal, Statistic, class_weights, regroup, remainder
from deciban.counts.saved import Arrays, Saved, expect
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.tables import Batch

#: With this many values kept at an end, almost any rows can still be forgotten.
SPARE_DEPTH = 32


@dataclass(frozen=True, eq=False)
class Extremes(Statistic):
    """Each class's lowest values, once multiplied by the sign, and their weights: (depth, classes).

    A weight of 0 marks an empty place. A class `is_cut` if it has more values than these.
    """

    measure: "ExtremesOf"
    values: Floats
    weights: Floats
    is_cut: Flags
    rows: Floats

    @property
    def _reach(self) -> Floats:
        """For each class, every value up to here is listed."""
        highest = self.values.max(axis=0, where=self.weights > 0, initial=-np.inf)
        return np.where(self.is_cut, highest, np.inf)

    def outermost(self) -> Floats:
        """Each class's extreme value. A class without values takes that of all the others."""
        found = self.values.min(axis=0, where=self.weights > 0, initial=np.inf)
        return np.asarray(np.where(found < np.inf, found, found.min()) * self.measure.sign)

    def regrouped(self, sources: Ints) -> "Extremes":
        arrays = self.values, self.weights, self.is_cut, self.rows
        return Extremes(self.measure, *(regroup(array, sources) for array in arrays))

    def scaled(self, factor: float) -> "Extremes":
        return replace(self, weights=self.weights * factor, rows=self.rows * factor)

    def plus(self, other: "Extremes", spent: bool = False) -> "Extremes":
        values = np.vstack([self.values, other.values])
        is_sure = values <= np.minimum(self._reach, other._reach)
        weights = np.vstack([self.weights, other.weights]) * is_sure
        by_class = zip(values.T, weights.T, strict=True)
        return self.measure.listing(by_class, self.is_cut | other.is_cut, self.rows + other.rows)

    def minus(self, other: "Extremes") -> "Extremes":
        rows = remainder(self.rows, other.rows)
        is_same = (self.values[:, None] == other.values) & (self.weights[:, None] > 0)
        unlisted = other.weights * ((other.values <= self._reach) & ~is_same.any(axis=0))
        removed = np.vstack([(is_same * other.weights).sum(axis=1), unlisted])
        left = remainder(np.vstack([self.weights, 0 * unlisted]), removed, lambda _: "a value")
        if (lost := (rows > 0) & ~left.any(axis=0)).any():
            raise Refusal(
                lost.argmax(),
                f"they hold the {'lowest' if self.measure.sign > 0 else 'highest'} values, "
                f"and the bounds of the {self.measure.family} family cannot be forgotten",
                "Train again without these rows.",
            )
        by_class = zip(self.values.T, (left[: len(self.values)] * (rows > 0)).T, strict=True)
        return self.measure.listing(by_class, self.is_cut & (rows > 0), rows)

    def dump(self) -> Arrays:
        whole = (~self.is_cut).astype(np.int64)
        return {"values": self.values, "weights": self.weights, "whole": whole, "rows": self.rows}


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
        weights = ~np.isnan(x) * (1.0 if batch.weights is None else batch.weights)
        order = np.argsort(labels, kind="stable")
        members = np.split(order, np.searchsorted(labels[order], np.arange(1, n_classes)))
        rows = class_weights(batch, labels, n_classes, ~np.isnan(x))
        return self.listing(((x[own], weights[own]) for own in members), rows < 0, rows)

    def listing(
        self, by_class: Iterable[tuple[Floats, Floats]], is_cut: Flags, rows: Floats
    ) -> Extremes:
        """The lowest among each class's values and weights."""
        (values, weights), is_cut = np.zeros((2, self.depth, len(rows))), is_cut.copy()
        for c, (x, w) in enumerate(by_class):
            distinct = np.unique(x[w > 0])
            lowest = distinct[: self.depth]
            listed = (x <= lowest.max(initial=-np.inf)) & (w > 0)
            values[: len(lowest), c] = lowest
            weights[:, c] = np.bincount(lowest.searchsorted(x[listed]), w[listed], self.depth)
            is_cut[c] |= len(distinct) > self.depth
        return Extremes(self, values, weights, is_cut, rows)

    def empty(self, n_classes: int) -> Extremes:
        return self.listing((), np.zeros(n_classes, bool), np.zeros(n_classes))

    def restore(self, saved: Saved, n_classes: int) -> Extremes:
        values = saved.floats("values", self.depth, n_classes)
        weights = saved.counts("weights", self.depth, n_classes)
        is_cut, rows = saved.integers("whole", n_classes) == 0, saved.counts("rows", n_classes)
        sound = np.where(rows > 0, weights.any(axis=0), ~is_cut & ~weights.any(axis=0))
        expect(sound.all(), f"the extremes of {self.column!r} are impossible")
        return Extremes(self, values, weights, is_cut, rows)
