"""Measures of predictions, as plain functions.

`probabilities` are (rows, classes). `truth` and `chosen` hold each row's position among the
classes. `scores` are one class's probabilities. `weights` are optional, one per row.
A measure that the rows do not define is NaN.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from deciban.kernels.arrays import Flags, Floats, Ints

#: One impossible answer would make the log loss infinite, so probabilities are raised to this.
LEAST_PROBABILITY = 1e-15
CALIBRATION_BINS = 10
# The normal quantile that leaves 2.5% in each tail.
_Z_95 = 1.959963984540054


def _mean(values: Any, weights: Floats | None) -> float:
    return float(np.average(values, weights=weights))


def _weights(weights: Floats | None, n_rows: int) -> Floats:
    return np.ones(n_rows) if weights is None else weights


def accuracy(chosen: Ints, truth: Ints, weights: Floats | None = None) -> float:
    return _mean(chosen == truth, weights)


def wilson_interval(share: float, n_rows: float) -> tuple[float, float]:
    """The 95% Wilson score interval of a share of independent rows.

    >>> [round(end, 4) for end in wilson_interval(0.8, 10)]
    [0.4902, 0.9433]
    """
    low, high = wilson_bounds(share, n_rows)
    return float(low), float(high)


def wilson_bounds(shares: Any, n_rows: Any, z: float = _Z_95) -> tuple[Any, Any]:
    """The ends of the Wilson intervals of one or many shares, `z` standard errors to each side."""
    pull = z**2 / n_rows
    centre = (shares + pull / 2) / (1 + pull)
    half = np.sqrt(pull * np.maximum(shares * (1 - shares), 0) + pull**2 / 4) / (1 + pull)
    return np.maximum(centre - half, 0.0), np.minimum(centre + half, 1.0)


def effective_rows(values: Any, weights: Floats | None = None, groups: Ints | None = None) -> float:
    """How many independent, equal rows would measure the mean of `values` as well as these do.

    Uneven weights make them fewer, and so do `groups` whose rows succeed or fail together.

    >>> effective_rows(np.array([1, 1, 0, 0]), groups=np.array([0, 0, 1, 1]))
    2.0
    """
    weights = _weights(weights, len(values))
    weights = weights / weights.sum()
    if groups is None:
        return float(1 / (weights @ weights))
    if (values == values[0]).all():
        sizes = np.bincount(groups, weights)
        return float(1 / (sizes @ sizes))
    deviations = values - weights @ values
    errors = np.bincount(groups, weights * deviations)
    return float(1 / max(errors @ errors / (weights @ deviations**2), weights @ weights))


def surprise(probabilities: Any) -> Floats:
    """Minus the natural log of probabilities."""
    return np.asarray(-np.log(np.maximum(probabilities, LEAST_PROBABILITY)))


def log_loss(probabilities: Floats, truth: Ints, weights: Floats | None = None) -> float:
    """The mean of minus the natural log of the true class's probability."""
    return _mean(surprise(probabilities[np.arange(len(truth)), truth]), weights)


def brier_score(probabilities: Floats, truth: Ints, weights: Floats | None = None) -> float:
    """The mean squared error, summed over the classes; halved for two, as is the custom."""
    errors = probabilities.copy()
    errors[np.arange(len(truth)), truth] -= 1
    return _mean((errors**2).sum(axis=1), weights) / (2 if errors.shape[1] == 2 else 1)


def roc_auc(probabilities: Floats, truth: Ints, weights: Floats | None = None) -> float:
    """The area under the ROC curve of each class that has rows against the rest, averaged."""
    if len(present := np.unique(truth)) < 2:
        return math.nan
    wanted = present[1:] if probabilities.shape[1] == 2 else present
    curves = (_roc(probabilities[:, c], truth == c, weights) for c in wanted)
    return float(np.mean([np.trapezoid(*curve) for curve in curves]))


def confusion_matrix(
    chosen: Ints, truth: Ints, n_classes: int, weights: Floats | None = None
) -> Floats:
    """The rows of each true class, by the class chosen for them: (true, chosen)."""
    cells = np.bincount(truth.astype(np.int64) * n_classes + chosen, weights, n_classes**2)
    return cells.astype(np.float64).reshape(n_classes, n_classes)


def precision_recall_f1(confusion: Floats) -> tuple[Floats, Floats, Floats]:
    """Each per class, and 0 where it would be 0/0."""
    right, chosen, true = np.diag(confusion), confusion.sum(axis=0), confusion.sum(axis=1)
    precision, recall, f1 = (right / np.where(n, n, 1) for n in (chosen, true, (chosen + true) / 2))
    return precision, recall, f1


def balanced_accuracy(confusion: Floats) -> float:
    """The mean recall of the classes that have rows."""
    return float(precision_recall_f1(confusion)[1][confusion.sum(axis=1) > 0].mean())


class Reliability(NamedTuple):
    """Per bin of confidence that has rows: their weight, mean confidence and accuracy."""

    rows: Floats
    confidence: Floats
    accuracy: Floats


def reliability(probabilities: Floats, truth: Ints, weights: Floats | None = None) -> Reliability:
    """How often the most probable class is right, in ten equal ranges of its probability."""
    return binned(probabilities.max(axis=1), probabilities.argmax(axis=1) == truth, weights)


def binned(confidence: Floats, right: Flags, weights: Floats | None = None) -> Reliability:
    """How often claims are right, in ten equal ranges of their probability."""
    weights = _weights(weights, len(right))
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    sums = np.array([np.bincount(bins, weights * x) for x in (1, confidence, right)])
    rows, claimed, achieved = sums[:, sums[0] > 0]
    return Reliability(rows, claimed / rows, achieved / rows)


def calibration_error(probabilities: Floats, truth: Ints, weights: Floats | None = None) -> float:
    """The mean gap between confidence and accuracy, over the bins of `reliability`."""
    bins = reliability(probabilities, truth, weights)
    return _mean(np.abs(bins.accuracy - bins.confidence), bins.rows)


class Coverage(NamedTuple):
    """Per minimum confidence, highest first: the share of rows answered, and their accuracy."""

    confidence: Floats
    answered: Floats
    accuracy: Floats


def coverage(
    probabilities: Floats, chosen: Ints, truth: Ints, weights: Floats | None = None
) -> Coverage:
    """What abstaining below each confidence would give."""
    curve = gains(probabilities[np.arange(len(chosen)), chosen], chosen == truth, weights)
    return Coverage(curve.scores, curve.rows / curve.rows[-1], curve.precision)


class Gains(NamedTuple):
    """Per distinct score, highest first: the weight of the rows that reach it, and of the hits."""

    scores: Floats
    rows: Floats
    hits: Floats

    @property
    def precision(self) -> Floats:
        return self.hits / self.rows

    @property
    def recall(self) -> Floats:
        return np.asarray(self.hits / self.hits[-1])


def gains(scores: Floats, is_hit: Flags, weights: Floats | None = None) -> Gains:
    """What taking the rows in order of falling score would find. Equal scores come together."""
    weights = _weights(weights, len(scores))
    negated, ranks = np.unique(-scores, return_inverse=True)
    rows, hits = (np.bincount(ranks, weights * x).cumsum(dtype=float) for x in (1, is_hit))
    return Gains(-negated, rows, hits)


def average_precision(scores: Floats, is_positive: Flags, weights: Floats | None = None) -> float:
    """The mean, over the positive rows, of the precision among the rows that score as high.

    >>> average_precision(np.array([0.9, 0.8, 0.7, 0.1]), np.array([True, False, False, True]))
    0.75
    """
    if not is_positive.any():
        return math.nan
    curve = gains(scores, is_positive, weights)
    return float(np.diff(curve.recall, prepend=0) @ curve.precision)


def ks(scores: Floats, is_positive: Flags, weights: Floats | None = None) -> float:
    """Kolmogorov and Smirnov's widest gap between the shares of positives and others at a cut."""
    if is_positive.all() or not is_positive.any():
        return math.nan
    return float(np.abs(np.subtract(*_roc(scores, is_positive, weights))).max())


def _roc(scores: Floats, is_positive: Flags, weights: Floats | None) -> tuple[Floats, Floats]:
    """At each cut, the share of the positive rows that pass it, and that of the others."""
    _, rows, hits = gains(scores, is_positive, weights)
    return np.r_[0, hits / hits[-1]], np.r_[0, (rows - hits) / (rows - hits)[-1]]
