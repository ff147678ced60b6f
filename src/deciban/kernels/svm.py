"""A linear support vector machine for many classes, by coordinate ascent on its dual.

It minimises ‖W‖²/2 + Σ_rows cost · Σ_rivals max(0, 2 - own score + rival's score)², which is
Weston and Watkins's loss, squared. A step solves exactly for one row's multipliers.
"""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from deciban.kernels.arrays import Floats, Ints, typed
from deciban.kernels.bags import Bags
from deciban.kernels.compiled.tuning import ascend
from deciban.kernels.threads import side_by_side

Singles: TypeAlias = NDArray[np.float32]

_MARGIN = 2.0
# The weight of a frequent feature swings with the last few rows, so the second half of the steps
# is averaged. Each look at the weights must be paid for by so many uses of the mean feature.
_USES_PER_LOOK, _MOST_LOOKS = 10, 256
_MOST_WEIGHTS_SHARED = 8_000_000


def fit_svms(
    x: Bags,
    labels: Ints,
    n_classes: int,
    costs: Floats,
    schedules: Iterable[Ints],
    start: Singles | None = None,
) -> Iterator[Singles]:
    """For each schedule, the weights (features, classes) after a step for each row that it lists.

    No bag of `x` repeats or skips an id. Every cost is above 0. Each fit begins at the weights
    `start`, and is drawn to them as otherwise to zero.
    """
    starts, ids = typed(x.starts, np.int64), typed(x.ids, np.int32)
    values, costs = typed(x.values, np.float32), typed(costs, np.float64)
    filled, squares = np.diff(starts) > 0, np.zeros(len(labels))
    squares[filled] = np.add.reduceat(values**2, starts[:-1][filled])
    rows = starts, ids, values, squares, labels.astype(np.int32), costs, _MARGIN
    n_looks = min(len(ids) // (_USES_PER_LOOK * max(x.width, 1)), _MOST_LOOKS)

    def fit(schedule: Ints) -> Singles:
        visits = typed(schedule[filled[schedule]], np.int64)
        weights = np.zeros((x.width, n_classes), np.float32)
        if start is not None:
            weights[:] = start
        state = weights, np.zeros((len(labels), n_classes))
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
    return side_by_side(fit, schedules, n_cells)
