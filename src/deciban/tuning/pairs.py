"""Finding the pairs and triples of columns that say more together than apart."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.codes import cell_sums
from deciban.model import View
from deciban.tables import Batch, Column
from deciban.tuning.binning import Factor, factors
from deciban.views.base import Evidence
from deciban.views.cells import CellTable

#: The factors that may pair, and those that may join a chosen pair as its third.
_MOST_FACTORS, _MOST_THIRDS = 60, 20
_USES_PER_ROUND = 3
#: The bins of a number and the levels of a category: to search with, in a pair, in a triple.
_COARSE, _FINE = (6, 16), {2: (24, 64), 3: (10, 16)}
_MOST_COARSE_CELLS = 3000
#: Damps the cells that hold few rows.
_RIDGE = 3.0
#: A group's score, and what it has beyond its parts, in standard deviations of what noise gets.
_THRESHOLD, _OWN_THRESHOLD = 3.0, 1.0
#: A group that falls under this score is not tried again in later rounds.
_PROMISING = 1.0
_LEAST_ERROR = 5e-3
_SUMS_AT_ONCE = 1 << 18

Group = tuple[int, ...]


class PairSearch:
    """Proposes groups of the columns' factors, round after round. The strongest come first.

    A group needs `proof` times the usual lead over noise, and must not be among the `views`.
    """

    def __init__(
        self, columns: Sequence[Column], batch: Batch, proof: float, views: Sequence[View]
    ) -> None:
        self._batch, self._proof = batch, proof
        found: dict[bytes, tuple[Factor, Ints]] = {}
        for factor in (factor for column in columns for factor in factors(column)):
            slots = factor.axis(batch, *_COARSE).slots(batch)
            # Slots are renumbered without gaps, and a copy of an earlier factor is passed over.
            slots = (np.cumsum(np.bincount(slots) > 0) - 1).astype(np.uint8).take(slots)
            if slots.any():
                found.setdefault(slots.tobytes(), (factor, slots))
            if len(found) == _MOST_FACTORS:
                break
        self._factors = [factor for factor, _ in found.values()]
        # An axis of one slot pads every group to a triple.
        padding = np.zeros(batch.n_rows, np.uint8)
        self._slots = np.array([*(slots for _, slots in found.values()), padding], np.uint8)
        self._sizes = self._slots.max(axis=1).astype(np.int64) + 1
        a, b = np.triu_indices(len(self._slots), 1)
        self._promising = np.column_stack([a, b, np.full(len(a), len(found))])
        self._pair_scores, self._tried = np.zeros((len(self._slots),) * 2), set[Group]()
        places = {(f.column.name, f.part): at for at, f in enumerate(self._factors)}
        joint = (getattr(view.family, "axes", ()) for view in views if view.is_joint)
        groups = ([places.get((x.column, getattr(x, "part", None)), -1) for x in a] for a in joint)
        self._chosen = [tuple(sorted(group)) for group in groups if min(group) >= 0]

    def best(self, errors: Evidence, curvatures: Evidence, most: int) -> list[View]:
        """Views of the new groups in whose cells the errors (classes, rows) clearly add up."""
        if len(self._factors) < 2:
            return []
        # A row that is predicted all but surely adds nothing to any cell.
        rows = np.flatnonzero(np.abs(errors).sum(axis=0) > _LEAST_ERROR)
        values, slots = np.vstack([errors, curvatures]).T[rows], self._slots.take(rows, axis=1)
        groups, none = self._candidates(), len(self._factors)
        scores, noise = self._scores(groups, slots, values.astype(np.float64))
        noise, (a, b, c), of = noise * self._proof, groups.T, self._pair_scores
        of[a[c == none], b[c == none]] = scores[c == none].clip(0)
        # The best that splitting one factor off the group would get.
        splits = of[a, none] + of[b, c], of[b, none] + of[a, c], of[c, none] + of[a, b] * (c < none)
        own = scores - np.max(splits, 0)
        is_clear = (scores > _THRESHOLD * noise) & (own > _OWN_THRESHOLD * noise) & (b < none)
        self._promising = groups[(scores > _PROMISING * noise) | (b == none)]
        uses, picked, order = Counter[int](), list[Group](), np.argsort(-scores, kind="stable")
        for padded in groups[order[is_clear[order]]].tolist():
            group = tuple(f for f in padded if f < none)
            is_new = group not in self._chosen
            if is_new and len(picked) < most and all(uses[f] < _USES_PER_ROUND for f in group):
                uses.update(group)
                picked.append(group)
        self._chosen += picked
        return [self._view(group) for group in picked]

    def _candidates(self) -> Ints:
        """The groups that may yet be chosen, each padded to three factors."""
        thirds = range(min(len(self._factors), _MOST_THIRDS))
        pairs = (group for group in self._chosen if len(group) == 2)
        new = {tuple(sorted((*p, x))) for p in pairs for x in thirds if x not in p} - self._tried
        self._tried |= new
        triples = np.array(sorted(new), np.intp).reshape(-1, 3)
        is_small = self._sizes[triples].prod(axis=1) <= _MOST_COARSE_CELLS
        return np.vstack([self._promising, triples[is_small]])

    def _scores(self, grids: Ints, slots: Ints, values: Floats) -> tuple[Floats, Floats]:
        """Twice the loss that a free score per cell would save, beyond chance; and its noise."""
        k = values.shape[1] // 2
        ends = np.cumsum(self._sizes[grids].prod(axis=1)) * 2 * k // _SUMS_AT_ONCE
        scores, variances = [], []
        for some in np.split(grids, np.flatnonzero(np.diff(ends)) + 1):
            sums, firsts = cell_sums(slots, self._sizes, some, values)
            error, curvature = sums[:, :k], sums[:, k:]
            damping = 1 / (curvature + _RIDGE)
            gains = np.einsum("ic,ic->i", error**2 - curvature, damping)
            damping *= curvature
            scores.append(np.add.reduceat(gains, firsts))
            variances.append(np.add.reduceat(np.einsum("ic,ic->i", damping, damping), firsts))
        return np.concatenate(scores), np.sqrt(2 * np.concatenate(variances) + 1)

    def _view(self, group: Group) -> View:
        axes = tuple(self._factors[f].axis(self._batch, *_FINE[len(group)]) for f in group)
        return View(CellTable(axes=axes), tuple(dict.fromkeys(axis.column for axis in axes)))
