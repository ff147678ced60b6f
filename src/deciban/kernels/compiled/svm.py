"""The compiled steps of the support vector machine."""

from typing import Any

import numpy as np
from numpy import uint64

from deciban.kernels.compiled.jit import jit, part, prefetch

#: From this many classes on, a loop over them fills the vector registers.
_MANY = 32
_AHEAD = 6


@part
def _score(ids: Any, x: Any, weights: Any, scores: Any) -> None:
    n_classes = weights.shape[1]
    if n_classes >= _MANY:
        for k in range(n_classes):
            scores[k] = 0
        for i in range(len(ids)):
            coming = ids[min(i + _AHEAD, len(ids) - 1)] * n_classes
            for k in range(0, n_classes, 16):
                prefetch(weights, coming + k)
            value, feature = x[i], uint64(ids[i])
            for k in range(n_classes):
                scores[k] += value * weights[feature, k]
        return
    # Four classes at a time, so that their running sums stay in registers.
    last = n_classes - 1
    for first in range(0, n_classes, 4):
        a, b = uint64(first), uint64(min(first + 1, last))
        c, d = uint64(min(first + 2, last)), uint64(min(first + 3, last))
        sum_a = sum_b = sum_c = sum_d = np.float32(0)
        for i in range(len(ids)):
            value, feature = x[i], uint64(ids[i])
            sum_a += value * weights[feature, a]
            sum_b += value * weights[feature, b]
            sum_c += value * weights[feature, c]
            sum_d += value * weights[feature, d]
        scores[a], scores[b], scores[c], scores[d] = sum_a, sum_b, sum_c, sum_d


@part
def _move(ids: Any, x: Any, weights: Any, changes: Any) -> None:
    n_classes, n_changed = weights.shape[1], 0
    for c in range(n_classes):
        n_changed += changes[c] != 0
    if n_classes >= _MANY and 8 * n_changed > n_classes:
        for i in range(len(ids)):
            value, feature = x[i], uint64(ids[i])
            for c in range(n_classes):
                weights[feature, c] += value * changes[c]
        return
    for c in range(n_classes):
        change = changes[c]
        if change:
            for i in range(len(ids)):
                weights[uint64(ids[i]), c] += x[i] * change


def ascend(*arrays: Any) -> None:
    n_classes = arrays[-1].shape[1]
    scratch = *np.zeros((2, n_classes), np.float32), np.zeros(n_classes)
    _ascend(*arrays, *scratch)


@jit
def _ascend(
    starts: Any,
    ids: Any,
    values: Any,
    squares: Any,
    labels: Any,
    costs: Any,
    margin: float,
    visits: Any,
    weights: Any,
    multipliers: Any,
    scores: Any,
    changes: Any,
    gaps: Any,
) -> None:
    n_classes = weights.shape[1]
    for row in visits:
        features, x = ids[starts[row] : starts[row + 1]], values[starts[row] : starts[row + 1]]
        own, old, square = labels[row], multipliers[row], squares[row]
        _score(features, x, weights, scores)
        curvature, total = square + 0.5 / costs[row], 0.0
        for c in range(n_classes):
            total += old[c]
        for c in range(n_classes):
            gaps[c] = margin - (scores[own] - square * total) + (scores[c] + square * old[c])
        gaps[own], lift = 0.0, 0.0
        while True:
            n_inside, total = 0, 0.0
            for c in range(n_classes):
                if gaps[c] > lift:
                    n_inside, total = n_inside + 1, total + gaps[c]
            higher = square * total / (curvature + square * n_inside)
            if higher <= lift:
                break
            lift = higher
        total = 0.0
        for c in range(n_classes):
            new = max(gaps[c] - lift, 0.0) / curvature
            changes[c], total, old[c] = old[c] - new, total + (old[c] - new), new
        changes[own] = -total
        _move(features, x, weights, changes)
