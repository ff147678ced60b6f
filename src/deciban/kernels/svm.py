"""A linear support vector machine for many classes, by coordinate ascent on its dual.

It minimises ‖W‖²/2 + Σ_rows cost · Σ_rivals max(0, 2 - own score + rival's score)², which is
Weston and Watkins's loss, squared. A step solves exactly for one row's multipliers.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.bags import Bags
from deciban.kernels.choice import use_compiled
from deciban.kernels.threads import side_by_side

Singles: TypeAlias = NDArray[np.float32]

_MARGIN = 2.0
# The weight of a frequent feature swings with the last few rows, so the second half of the steps
# is averaged. Each look at the weights must be paid for by so many uses of the mean feature.
_USES_PER_LOOK, _MOST_LOOKS = 10, 256
_MOST_WEIGHTS_SHARED = 8_000_000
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

    def fit(job: tuple[Callable[..., None], Ints]) -> Singles:
        ascend, visits = job
        state = np.zeros((x.width, n_classes), np.float32), np.zeros((len(labels), n_classes))
        if n_looks < 2:
            ascend(*rows, visits, *state)
            return state[0]
        edges = np.linspace(len(visits) / 2, len(visits), n_looks, endpoint=False, dtype=int)
        first, *rest = np.split(visits, edges)
        ascend(*rows, first, *state)
        total = np.zeros_like(state[0])
        for some in rest:
            ascend(*rows, some, *state)
            total += state[0]
        return total / np.float32(n_looks)

    # Each fit holds its own weights, so large ones take turns.
    n_cells = len(ids) * n_classes if x.width * n_classes <= _MOST_WEIGHTS_SHARED else 0
    jobs = ((_ascent(len(visits)), visits[filled[visits]]) for visits in schedules)
    return side_by_side(fit, jobs, n_cells)


def _ascent(n_steps: int) -> Callable[..., None]:
    if use_compiled("svm._ascend", n_steps * _SECONDS_PER_STEP):
        from deciban.kernels.compiled import svm

        return svm.ascend
    return _ascend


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
