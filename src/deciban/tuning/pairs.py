"""Finding the pairs and triples of columns that say more together than apart."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from deciban.counts import Axis
from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.codes import cell_sums
from deciban.model import View
from deciban.tables import Batch
from deciban.tuning.binning import Factor
from deciban.views.cells import CellTable

#: The factors that may pair, and those that may join a chosen pair as its third.
MOST_FACTORS, _MOST_THIRDS = 60, 20
_USES_PER_ROUND = 3
#: The bins of a number and the levels of a category: to search with, in a pair, in a triple.
_COARSE, _FINE = (6, 16), {2: (24, 64), 3: (10, 16)}
_MOST_COARSE_CELLS = 3000
#: Damps the cells that hold few rows.
_RIDGE = 3.0
#: A group's score, and what it has beyond its parts, in standard deviations of what noise gets.
_THRESHOLD, _OWN_THRESHOLD = 3.0, 1.0
_SUMS_AT_ONCE = 1 << 18

Group = tuple[int, ...]


class PairSearch:
    """Proposes groups of factors, round after round. The strongest factors come first.

    A group needs `proof` times the usual lead over noise.
    """

    def __init__(self, factors: Sequence[Factor], batch: Batch, proof: float) -> None:
        self._batch, self._proof, self._chosen = batch, proof, list[Group]()
        self._fine: dict[tuple[int, int], Axis] = {}
        found: dict[bytes, tuple[Factor, Ints]] = {}
        for factor in factors:
            slots = factor.axis(batch, *_COARSE).slots(batch)
            # Slots are renumbered without gaps, and a copy of an earlier factor is passed over.
            slots = (np.cumsum(np.bincount(slots) > 0) - 1).astype(np.uint8)[slots]
            if slots.any():
                found.setdefault(slots.tobytes(), (factor, slots))
            if len(found) == MOST_FACTORS:
                break
        self._factors = [factor for factor, _ in found.values()]
        # An axis of one slot pads every group to a triple.
        padding = np.zeros(batch.n_rows, np.uint8)
        self._slots = np.array([*(slots for _, slots in found.values()), padding], np.uint8)
        self._sizes = self._slots.max(axis=1).astype(np.int64) + 1

    def skip(self, views: Iterable[View]) -> None:
        """Take the groups of these views as chosen."""
        places = {
            (f.column.name, f.fixed and f.fixed.part): at for at, f in enumerate(self._factors)
        }
        for view in views:
            axes = getattr(view.family, "axes", ())
            group = [places.get((axis.column, getattr(axis, "part", None)), -1) for axis in axes]
            if len(group) > 1 and min(group) >= 0:
                self._chosen.append(tuple(sorted(group)))

    def best(self, errors: Floats, curvatures: Floats, most: int) -> list[View]:
        """Views of the new groups in whose cells the errors (classes, rows) clearly add up."""
        if len(self._factors) < 2:
            return []
        groups = self._candidates()
        scores, noise = self._scores(groups, np.vstack([errors, curvatures]).T)
        own, noise = _beyond_parts(groups, scores), noise * self._proof
        clear = np.flatnonzero((scores > _THRESHOLD * noise) & (own > _OWN_THRESHOLD * noise))
        uses, picked = Counter[int](), list[Group]()
        for i in clear[np.argsort(-scores[clear], kind="stable")]:
            is_new = len(groups[i]) > 1 and groups[i] not in self._chosen
            if is_new and len(picked) < most and all(uses[f] < _USES_PER_ROUND for f in groups[i]):
                uses.update(groups[i])
                picked.append(groups[i])
        self._chosen += picked
        return [self._view(group) for group in picked]

    def _candidates(self) -> list[Group]:
        every = range(len(self._factors))
        triples = {
            tuple(sorted((*pair, third)))
            for pair in self._chosen
            for third in every[:_MOST_THIRDS]
            if len(pair) == 2 and third not in pair
        }
        small = (t for t in sorted(triples) if self._sizes[list(t)].prod() <= _MOST_COARSE_CELLS)
        return [*combinations(every, 1), *combinations(every, 2), *small]

    def _scores(self, groups: list[Group], values: Floats) -> tuple[Floats, Floats]:
        """Twice the loss that a free score per cell would save, beyond chance; and its noise."""
        grids = np.array([(*group, *[len(self._factors)] * 2)[:3] for group in groups])
        values, k = np.ascontiguousarray(values, np.float64), values.shape[1] // 2
        ends = np.cumsum(self._sizes[grids].prod(axis=1)) * 2 * k // _SUMS_AT_ONCE
        scores, variances = [], []
        for some in np.split(grids, np.flatnonzero(np.diff(ends)) + 1):
            sums, firsts = cell_sums(self._slots, self._sizes, some, values)
            error, curvature = sums[:, :k], sums[:, k:]
            damping = 1 / (curvature + _RIDGE)
            gains = np.einsum("ic,ic->i", error**2 - curvature, damping)
            damping *= curvature
            scores.append(np.add.reduceat(gains, firsts))
            variances.append(np.add.reduceat(np.einsum("ic,ic->i", damping, damping), firsts))
        return np.concatenate(scores), np.sqrt(2 * np.concatenate(variances) + 1)

    def _view(self, group: Group) -> View:
        for f in group:
            if (f, len(group)) not in self._fine:
                self._fine[f, len(group)] = self._factors[f].axis(self._batch, *_FINE[len(group)])
        axes = tuple(self._fine[f, len(group)] for f in group)
        return View(CellTable(axes=axes), tuple(dict.fromkeys(axis.column for axis in axes)))


def _beyond_parts(groups: list[Group], scores: Floats) -> Floats:
    """Each group's score, less the best that splitting one factor off it would get."""
    of = dict(zip(groups, scores.clip(0).tolist(), strict=True)) | {(): 0.0}
    parts = [
        max(of[(alone,)] + of[group[:at] + group[at + 1 :]] for at, alone in enumerate(group))
        for group in groups
    ]
    return np.asarray(scores - parts)
