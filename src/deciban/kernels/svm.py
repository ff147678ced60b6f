"""Linear support vector machines for many classes, by coordinate ascent on their duals.

Each minimises ‖W‖²/2 + Σ_rows cost · Σ_rivals max(0, 2 - own score + rival's score)², which is
Weston and Watkins's loss, squared. A step solves exactly for one row's multipliers. Machines that
differ only in their costs are fitted at once, since a vector register holds the weights of several.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from deciban.kernels.arrays import Floats, Ints, typed
from deciban.kernels.bags import Bags
from deciban.kernels.compiled.svm import Part, ascend

Singles: TypeAlias = NDArray[np.float32]

# The weight of a frequent feature swings with the last few rows, so the second half of the steps
# is averaged. Each look at the weights must be paid for by so many uses of the mean feature.
_USES_PER_LOOK, _FEWEST_LOOKS, _MOST_LOOKS = 10, 4, 256


@dataclass(frozen=True, eq=False)
class Features:
    """A row scores its `scales` times the sum of its bag's weights. No bag repeats an id.

    A weight begins at its `start`, (features, classes), or 0, and pays the square of its distance
    from there over its `rates`. A row's `squares` are Σ rate · (scale · value)².
    """

    bags: Bags
    rates: Floats
    scales: Floats
    squares: Floats
    start: Floats | None = None

    def _part(self, weights: Singles) -> Part:
        bags = self.bags
        items = typed(bags.starts, np.int64), typed(bags.ids, np.int32), typed(bags.values, float)
        return Part(*items, typed(self.scales, float), typed(self.rates, np.float32), weights)

    def sums(self, weights: Singles, rows: Ints) -> Singles:
        """For some rows, without their scales, from the weights that `fit_svms` gave."""
        return np.asarray(self._part(weights).sums(typed(rows, np.int64)))


def fit_svms(
    parts: Sequence[Features], labels: Ints | None, classes: slice, costs: Floats, visits: Ints
) -> list[Singles]:
    """Each part's weights after a step for each row of `visits`, with a line for each feature.

    A line holds the weights of the `classes` for each column of `costs`, and then zeros. A cost of
    0 leaves a row out. Without `labels`, each class has a machine and a column of its own, in which
    the rows that lack the class have negative costs.
    """
    n_classes = 1 if labels is None else classes.stop - classes.start
    n_weights = costs.shape[1] * n_classes
    width = -(-n_weights // 8) * 8
    ends = np.cumsum([len(x.rates) for x in parts])
    weights = np.split(table := _aligned_zeros(ends[-1], width), ends[:-1])
    for x, own in zip(parts, weights, strict=True):
        if x.start is not None:
            own[:, :n_weights] = np.tile(
                x.start[:, classes], n_weights // (classes.stop - classes.start)
            )
    compiled = [x._part(own) for x, own in zip(parts, weights, strict=True)]
    rows = (
        sum(x.squares for x in parts),
        typed(labels, np.int32),
        n_classes,
        typed(costs, np.float32),
    )
    multipliers = np.zeros((len(costs), width), np.float32)
    n_uses = sum(len(x.bags.ids) for x in parts) / max(len(table), 1)
    n_looks = min(int(n_uses / _USES_PER_LOOK), _MOST_LOOKS)
    if n_looks < _FEWEST_LOOKS:
        ascend(compiled, *rows, typed(visits, np.int64), multipliers)
        return weights
    first, rest = np.array_split(typed(visits, np.int64), 2)
    ascend(compiled, *rows, first, multipliers)
    total = _aligned_zeros(*table.shape)
    for some in np.array_split(rest, n_looks):
        ascend(compiled, *rows, some, multipliers)
        total += table
    np.divide(total, n_looks, out=table)
    return weights


def _aligned_zeros(n_lines: int, width: int) -> Singles:
    """No block of 16 weights straddles two of the processor's cache lines without need."""
    memory = np.empty(n_lines * width + 16, np.float32)
    memory.fill(0)  # A page that is read before it is written costs two faults.
    return memory[-memory.ctypes.data % 64 // 4 :][: n_lines * width].reshape(n_lines, width)
