"""How surprising a row's cells are in each class, from the counts alone.

Each column gives its surprise less what a new row of the class is expected to give, with the
variance of that. Every model has such counts, so the expectation follows updates.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from deciban.counts import CellsOf, LevelsOf, Measure, Sketch, SketchOf, Tally, TokensOf
from deciban.counts.moments import Moments, MomentsOf, transformed
from deciban.counts.vectors import VectorsOf, VectorSums
from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.bags import Bags, summed
from deciban.tables import Batch
from deciban.views.trends import Slope

#: The excess surprise (rows, classes) and its variance, which is 0 for a missing cell.
#: The measures in `LEAVE_OUT` first take each row's own weights out of their counts, if given.
Surprise = Callable[[Batch, Floats | None], tuple[Floats, Floats]]
LEAVE_OUT = CellsOf, LevelsOf, TokensOf

#: A class is taken to have this many rows, or tokens, more that are like those of all classes.
_BORROWED_ROWS, _BORROWED_TOKENS = 2.0, 50.0
#: The correlation between the surprises of two words of one text.
_BETWEEN_WORDS = 0.03
#: Beyond this many deviations surprise grows slowly, since real columns have long tails.
_TAIL = 3.0
_DRAWN, _LONGEST_DRAWN = 1000, 200
_MOST_BINS = 10
_FARTHEST = 1e6
_LEAST_VARIANCE = 0.01
#: The deviation of a vector's cosine distance from its class, as a share of that distance.
_SPREAD_OF_DISTANCES = 0.45
#: What is taken as usual while no class has two rows, such as from a description to a text.
_DISTANCE_FROM_ONE_ROW = 0.45


def _of_deviations(z: Floats) -> Floats:
    z = np.minimum(np.abs(z), _FARTHEST)
    return np.asarray(np.minimum(z, _TAIL) ** 2 / 2 + _TAIL**2 * np.log(np.maximum(z / _TAIL, 1)))


def _normal(values: Callable[[Batch], Floats], n: Floats, means: Floats, sds: Floats) -> Surprise:
    """`values` is NaN where a cell is missing. A class has `n` values, with these moments."""
    scale = float(sds.max()) or 1e-6 * float(np.abs(means).max()) or 1e-6
    squares = n * (sds / scale) ** 2
    pooled = max(squares.sum() / max((n - 1).clip(0).sum(), 1), 1e-6)
    variances = (squares + _BORROWED_ROWS * pooled) / ((n - 1).clip(0) + _BORROWED_ROWS)
    deviations = scale * np.sqrt(variances * (1 + 1 / np.maximum(n, 1)))

    def surprise(batch: Batch, own: Floats | None) -> tuple[Floats, Floats]:
        x = values(batch)[:, None]
        with np.errstate(over="ignore"):
            excess = _of_deviations((x - means) / deviations) - 0.5
        return np.nan_to_num(excess), 0.5 * ~np.isnan(x)

    return surprise


def _of_moments(measure: MomentsOf, moments: Moments, unit: float) -> Surprise:
    def values(batch: Batch) -> Floats:
        x = batch.numbers(measure.column)
        found = transformed(x, measure.transform)
        return np.where(np.isnan(found) & ~np.isnan(x), np.inf, found)

    return _normal(values, moments.rows / unit, moments.means(), moments.deviations())


def _of_sketch(measure: SketchOf, sketch: Sketch, unit: float) -> Surprise:
    middles = sketch.lows / 2 + sketch.highs / 2
    scale = float(np.abs(middles).max()) or 1.0
    shares = sketch.table / np.where(sketch.rows > 0, sketch.rows, 1)
    means = middles @ shares
    variances = ((middles[:, None] / scale - means / scale) ** 2 * shares).sum(axis=0)
    values = partial(Batch.numbers, name=measure.column)
    return _normal(values, sketch.rows / unit, means, scale * np.sqrt(variances))


def _of_slots(tally: Tally, unit: float, slots: Callable[[Batch], Ints], missing: int) -> Surprise:
    """Minus the log share of a slot. `slots` gives -1 for one that was never counted."""
    entries, totals = tally.entries(), tally.sums() / unit
    kept = entries.items != missing
    items, classes, counts = entries.items[kept], entries.classes[kept], entries.counts[kept] / unit
    n = np.bincount(classes, counts, len(tally.rows)).astype(np.float64)

    def of(count: Floats, total: Floats, n_class: Floats, n_all: float) -> Floats:
        overall = (np.maximum(total, 0) + 0.5) / (max(n_all, 0) + 1)
        return np.asarray(np.log((np.maximum(n_class, 0) + 1) / (np.maximum(count, 0) + overall)))

    left_out = of(counts - 1, totals[items] - 1, n[classes] - 1, n.sum() - 1)
    means = _class_means(left_out, counts, classes, len(n), _BORROWED_ROWS)
    squares = (left_out - means[classes]) ** 2
    variances = _class_means(squares, counts, classes, len(n), _BORROWED_ROWS) + _LEAST_VARIANCE

    def surprise(batch: Batch, own: Floats | None) -> tuple[Floats, Floats]:
        ids, places, taken = slots(batch), np.arange(batch.n_rows), own
        if taken is None:
            (ids, places), taken = np.unique(ids, return_inverse=True), np.zeros(len(n))
        found = (tally.take(ids.clip(0, tally.size - 1)) * (ids >= 0)[:, None] - taken) / unit
        excess = of(found, found @ np.ones((len(n), 1)), n - taken / unit, n.sum()) - means
        present = (ids != missing)[:, None]
        return (excess * present).take(places, 0), (variances * present).take(places, 0)

    return surprise


def _class_means(x: Floats, weights: Floats, classes: Ints, n_classes: int, more: float) -> Floats:
    """The mean of x in each class, drawn by a weight of `more` towards that of all."""
    sums, n = (np.bincount(classes, w, n_classes) for w in (x * weights, weights))
    return np.asarray((sums + more * sums.sum() / (n.sum() or 1)) / (n + more))


def _of_levels(measure: LevelsOf, tally: Tally, unit: float) -> Surprise:
    def slots(batch: Batch) -> Ints:
        assert tally.vocabulary is not None
        levels = batch.levels(measure.column)
        return np.append(tally.vocabulary.word_ids(levels.values), -2)[levels.codes]

    return _of_slots(tally, unit, slots, missing=-2)


def _of_cells(measure: CellsOf, tally: Tally, unit: float) -> Surprise:
    (axis,) = measure.axes
    # Fine bins hold so few rows that their counts are mostly chance, so neighbours are joined.
    joined = np.arange(axis.size) // math.ceil((axis.size - 1) / _MOST_BINS)
    joined[-1] = missing = joined[-2] + 1
    table = np.add.reduceat(tally.table, np.flatnonzero(np.diff(joined, prepend=-1)))
    return _of_slots(Tally.of(table), unit, lambda batch: joined[axis.slots(batch)], missing)


def beyond(surprise: Surprise, column: str, slope: Slope) -> Surprise:
    """The surprise of a number's bin, plus that of lying outside the range of training."""

    def total(batch: Batch, own: Floats | None) -> tuple[Floats, Floats]:
        (excess, variance), x = surprise(batch, own), batch.numbers(column)
        with np.errstate(over="ignore"):
            outside = np.fmax(np.maximum(slope.low - x, x - slope.high), 0) / slope.deviation
        return excess + _of_deviations(outside)[:, None], variance

    return total


class Unseen:
    """How much of a text a class has not seen, where a token matters more the rarer it is."""

    def __init__(self, measure: TokensOf, tally: Tally, unit: float) -> None:
        self._measure, self._tally = measure, tally
        n_classes, entries, totals = len(tally.rows), tally.entries(), tally.sums()
        once = unit * (tally.rows.sum() / totals.sum() if measure.weighting == "unit" else 1.0)
        self._entries = entries = replace(entries, counts=entries.counts / once)
        classes, counts, self._n_tokens = entries.classes, entries.counts, totals.sum() / once
        # The last token stands for all that were never counted.
        self._totals = np.append(totals / once, 0.0)
        self._once, self._rows = once, tally.rows / unit
        # What is usual comes from leaving out each occurrence in turn.
        rarity, unseen = self._rarity(self._totals[entries.items] - 1), 1 - _seen(counts - 1)
        mass = counts * rarity / np.average(rarity, weights=counts)
        self._means = _class_means(unseen, mass, classes, n_classes, _BORROWED_TOKENS)
        squares = (rarity * (unseen - self._means[classes])) ** 2
        self._variances = _class_means(squares, counts, classes, n_classes, _BORROWED_TOKENS)

    def _rarity(self, totals: Floats) -> Floats:
        return np.asarray(np.log1p(self._n_tokens / (totals.clip(0) + 1)) ** 2)

    def _excess(
        self, n_rows: int, rows: Ints, ids: Ints, amounts: Floats, own: Floats | None
    ) -> Floats:
        """From each token's row, which never falls, its id and its amount: (rows, classes).

        `own` is how many times each row is in each class's counts.
        """
        taken = 0.0 if own is None else amounts * own.sum(axis=1)[rows]
        weights = amounts * self._rarity(self._totals[ids] - taken)
        ids, places = np.unique(ids, return_inverse=True)
        counts = self._tally.take(ids.clip(max=self._tally.size - 1)) / self._once
        counts[ids == self._tally.size] = 0.0
        bags = Bags(rows.searchsorted(np.arange(n_rows + 1)), places, len(ids), weights)
        excess = summed(bags, 1 - self._means - _seen(counts))
        if own is not None:
            held = counts[places, (labels := own.argmax(axis=1))[rows]]
            unseen = weights * (_seen(held) - _seen(held - taken))
            excess[np.arange(n_rows), labels] += np.bincount(rows, unseen, n_rows)
        return excess

    def _deviations(self, n: Floats | float) -> Floats:
        """Those of the excess of a text of n tokens."""
        n = np.maximum(n, 1)
        return np.sqrt((self._variances + _LEAST_VARIANCE) * n * (1 + _BETWEEN_WORDS * (n - 1)))

    def __call__(self, batch: Batch, own: Floats | None) -> tuple[Floats, Floats]:
        (bags, words), known = self._measure.bags(batch), self._tally.vocabulary
        rows, ids, amounts = bags.items()
        if words is not None and known is not None:
            ids = known.ids_of(words)[ids] % len(self._totals)
        n = np.bincount(rows, amounts, batch.n_rows).astype(np.float64)[:, None]
        if own is not None:
            own = own / self._once / n.clip(1) ** (0.5 if self._measure.weighting == "unit" else 0)
        excess = self._excess(batch.n_rows, rows, ids, amounts, own)
        return excess / self._deviations(n), (n > 0).astype(np.float64)

    def luck(self) -> float:
        """How much less strange an odd text looks for having the choice of every class.

        It is read from texts that are drawn from the counts, each token left out of its class.
        """
        entries, rows = self._entries, self._rows
        length = int(np.clip(round(self._n_tokens / rows.sum()), 1, _LONGEST_DRAWN))
        # Sorted by their counts, so that the draws do not depend on the order of the rows.
        keys = np.bincount(entries.items, entries.counts * np.sqrt(entries.classes + 2))
        keys = keys.round(6)[entries.items]
        order = np.lexsort((keys, entries.classes))
        ends = np.cumsum(np.bincount(entries.classes, entries.counts, len(rows)))
        own = np.cumsum(rows).searchsorted((np.arange(_DRAWN) + 0.5) / _DRAWN * rows.sum())
        texts, lows = np.arange(_DRAWN).repeat(length), np.append(0, ends)[own]
        points = np.random.default_rng(0).uniform(lows[texts], ends[own][texts])
        drawn = order[entries.counts[order].cumsum().searchsorted(points).clip(max=len(order) - 1)]
        times, every = 1.0 * (own[:, None] == np.arange(len(rows))), np.arange(_DRAWN)
        excess = self._excess(_DRAWN, texts, entries.items[drawn], np.ones(len(texts)), times)
        z = excess / self._deviations(length)
        return float(np.quantile(z[every, own], 0.9) - np.quantile(z.min(axis=1), 0.9))


def _seen(counts: Floats) -> Floats:
    return np.asarray(counts.clip(0) / (counts.clip(0) + 1))


def _of_vectors(measure: VectorsOf, sums: VectorSums, unit: float) -> Surprise:
    """The cosine distance from the mean of a class."""
    n, means = sums.rows / unit, sums.means()
    lengths = np.maximum(np.linalg.norm(means, axis=0), 1e-150)
    scatter = max(float(np.trace(sums.within())), 0.0) / unit / max((n - 1).clip(0).sum(), 1)
    # A mean of few rows is longer than the true one, and a new row shares only the true one.
    true = (lengths**2 - scatter / np.maximum(n, 1)).clip(0)
    cosines = true / lengths / np.sqrt(true + scatter + 1e-300)
    usual = max(1 - float(np.average(cosines, weights=n)), 1e-6)
    usual = usual if (n - 1).clip(0).sum() >= 1 else _DISTANCE_FROM_ONE_ROW

    def surprise(batch: Batch, own: Floats | None) -> tuple[Floats, Floats]:
        x = measure.vectors(batch).astype(np.float64)
        norms = np.linalg.norm(x, axis=1, keepdims=True)
        distances = 1 - x @ (means / lengths) / np.where(norms > 0, norms, 1)
        return (distances / usual - 1) / _SPREAD_OF_DISTANCES * (norms > 0), 1.0 * (norms > 0)

    return surprise


#: How to read the statistic of each measure, given the weight of a typical row.
SURPRISES: dict[type[Measure[Any]], Callable[[Any, Any, float], Surprise]] = {
    CellsOf: _of_cells,
    LevelsOf: _of_levels,
    MomentsOf: _of_moments,
    SketchOf: _of_sketch,
    TokensOf: Unseen,
    VectorsOf: _of_vectors,
}
