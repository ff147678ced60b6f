"""A linear support vector machine for many classes, by coordinate ascent on its dual.

It minimises ‖W‖²/2 + Σ_rows cost · Σ_rivals max(0, 2 - own score + rival's score)², which is
Weston and Watkins's loss, squared. A step solves exactly for one row's multipliers.
"""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.bags import Bags
from deciban.kernels.choice import use_compiled

Singles: TypeAlias = NDArray[np.float32]

_MARGIN = 2.0
# The weight of a frequent feature swings with the last few rows, so the second half of the steps
# is averaged. Each look at the weights must be paid for by so many uses of the mean feature.
_USES_PER_LOOK, _MOST_LOOKS = 10, 256
_SECONDS_PER_STEP = 1.2e-5


def fit_svms(
    x: Bags, labels: Ints, n_classes: int, costs: Floats, schedules: Iterable[Ints]
) -> Iterator[Singles]:
    """For each schedule, the weights (features, classes) after a step for each row that it lists.

    No bag of `x` repeats or skips an id. Every cost is above 0.
    """
    starts, ids = x.starts.astype(np.int64), x.ids.astype(np.int32, copy=False)
    values = np.asarray(x.values, np.float32)
    filled, squares = np.diff(starts) > 0, np.zeros(len(labels))
    squares[filled] = np.add.reduceat(values**2, starts[:-1][filled])
    rows = starts, ids, values, squares, labels.astype(np.int32), costs, _MARGIN
    n_looks = min(len(ids) // (_USES_PER_LOOK * max(x.width, 1)), _MOST_LOOKS)
    for visits in schedules:
        weights = np.zeros((x.width, n_classes), np.float32)
        ascend = _ascend
        if use_compiled("svm._ascend", len(visits) * _SECONDS_PER_STEP):
            from deciban.kernels.compiled import svm

            ascend = svm.ascend
        visits, multipliers = visits[filled[visits]], np.zeros((len(labels), n_classes))
        if n_looks < 2:
            ascend(*rows, visits, weights, multipliers)
            yield weights
            continue
        first, *rest = np.split(
            visits, np.linspace(len(visits) / 2, len(visits), n_looks, False, dtype=int)
        )
        ascend(*rows, first, weights, multipliers)
        total = np.zeros_like(weights)
        for some in rest:
            ascend(*rows, some, weights, multipliers)
            total += weights
        yield total / np.float32(n_looks)


def _ascend(
    starts: Ints,
    ids: Ints,
    values: Singles,
    squares: Floats,
    labels: Ints,
    costs: Floats,
    margin: float,
    visits: Ints,
    weights: Singles,
    multipliers: Floats,
) -> None:
    """Sums are taken by cumsum, whose order is the kernel's, so that both give the same bits."""
    for row in visits.tolist():
        features, x = (
            ids[starts[row] : starts[row + 1]],
            values[starts[row] : starts[row + 1], None],
        )
        own, old, found = labels[row], multipliers[row], weights[features]
        scores, square = (x * found).cumsum(axis=0)[-1].astype(float), squares[row]
        curvature = square + 0.5 / costs[row]
        # How far each rival is inside the margin, were this row's own part taken out.
        gaps = margin - (scores[own] - square * old.cumsum()[-1]) + (scores + square * old)
        gaps[own], lift = 0.0, 0.0
        # Raising the row's own score by `lift` clears the rivals whose gaps are smaller.
        while (inside := gaps[gaps > lift]).size:
            higher = square * inside.cumsum()[-1] / (curvature + square * len(inside))
            if higher <= lift:
                break
            lift = higher
        new = np.maximum(gaps - lift, 0) / curvature
        changes = old - new
        changes[own] = -changes.cumsum()[-1]
        weights[features], multipliers[row] = found + x * changes.astype(np.float32), new
