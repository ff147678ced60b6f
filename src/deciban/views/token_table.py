"""A fitted weight for some tokens in each class."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deciban.counts import Arrays, Saved, Vocabulary
from deciban.counts.saved import expect
from deciban.kernels.arrays import Floats, Ints
from deciban.views.base import Table

#: A fit needs no more levels than a byte has, which also rounds most weights to zero. The steps
#: between those levels are for updates, which move a weight by little.
_LEVELS, STEPS_PER_LEVEL = 127, 8
_MOST_STEPS = np.iinfo(np.int16).max
#: A fit to a few rows has small weights, and must leave room for them to grow.
_LEAST_STEP = 1e-3


@dataclass(frozen=True, eq=False, repr=False)
class TokenTable(Table):
    """Token `ids[i]` of the vocabulary weighs `step * steps[i, c]` in class c. The ids rise.

    As in a tally, a small change does not copy the table, but waits in `recent`.
    """

    vocabulary: Vocabulary
    ids: Ints
    steps: NDArray[np.int16]
    step: float
    recent: "TokenTable | None" = None

    @classmethod
    def of(cls, vocabulary: Vocabulary, ids: Ints, weights: NDArray[Any]) -> "TokenTable":
        """The table of these weights (ids, classes), rounded."""
        largest = float(max(weights.max(initial=0), -weights.min(initial=0)))
        step = max(largest / (_LEVELS * STEPS_PER_LEVEL), _LEAST_STEP)
        steps = np.rint(weights / (step * STEPS_PER_LEVEL)).astype(np.int16) * STEPS_PER_LEVEL
        return cls(vocabulary, ids, steps, step).whole()

    def _lines(self, ids: Ints) -> Ints:
        """The line of the table for each id, or -1."""
        if not len(self.ids):
            return np.full(len(ids), -1)
        lines = np.minimum(self.ids.searchsorted(ids), len(self.ids) - 1)
        return np.where(self.ids[lines] == ids, lines, -1)

    def weights(self, vocabulary: Vocabulary, ids: Ints) -> Floats:
        """Those of some tokens of any vocabulary: (ids, classes)."""
        ids = self.vocabulary.translated(vocabulary, ids)
        steps = np.zeros((len(ids), self.steps.shape[1]), np.int16)
        for table in filter(None, (self, self.recent)):
            lines = table._lines(ids)
            steps[lines >= 0] = table.steps[lines[lines >= 0]]
        return np.asarray(steps * self.step)

    def _overlaid(self, newer: "TokenTable") -> "TokenTable":
        kept = newer._lines(self.ids) < 0
        ids = np.concatenate([self.ids[kept], newer.ids])
        order = ids.argsort(kind="stable")
        steps = np.concatenate([self.steps[kept], newer.steps])
        return TokenTable(newer.vocabulary, ids[order], steps[order], self.step)

    def whole(self) -> "TokenTable":
        """The same weights in one piece, without the tokens that have none."""
        table = self._overlaid(self.recent) if self.recent else self
        kept = table.steps.any(axis=1)
        return TokenTable(self.vocabulary, table.ids[kept], table.steps[kept], self.step)

    def under(self, vocabulary: Vocabulary) -> "TokenTable":
        """The table by the ids of another vocabulary, without the tokens that it lacks."""
        if vocabulary.extends(self.vocabulary):
            return self if vocabulary is self.vocabulary else replace(self, vocabulary=vocabulary)
        table = self.whole()
        ids = vocabulary.ids_of(self.vocabulary)[table.ids]
        order = ids.argsort()[np.count_nonzero(ids < 0) :]
        return TokenTable(vocabulary, ids[order], table.steps[order], self.step)

    def changed(self, ids: Ints, weights: NDArray[Any]) -> "TokenTable":
        """The table with other weights for some of its vocabulary's tokens, whose ids rise."""
        steps = np.rint(weights / self.step).clip(-_MOST_STEPS, _MOST_STEPS).astype(np.int16)
        recent = TokenTable(self.vocabulary, ids, steps, self.step)
        table = replace(self, recent=self.recent._overlaid(recent) if self.recent else recent)
        # Each change copies the recent lines, and each fold all the rest. The root balances them.
        is_long = table.recent and len(table.recent.ids) > 8 * math.sqrt(len(self.ids))
        return table.whole() if is_long else table

    def regrouped(self, shares: Floats) -> "TokenTable":
        # A row is in a merged class if it is in any part, so a token weighs its most among them.
        table = self.whole()
        steps = np.zeros((len(table.ids), len(shares)), np.int16)
        for at in np.flatnonzero(shares.any(axis=1)):
            steps[:, at] = table.steps[:, shares[at] > 0].max(axis=1)
        return replace(table, steps=steps)

    def dump(self) -> Arrays:
        table = self.whole()
        tokens, order = table.vocabulary.dump(table.ids)
        steps = table.steps[order].ravel()
        filled = np.flatnonzero(steps)
        gaps = np.diff(filled, prepend=-1)
        return tokens | {"gaps": gaps, "steps": steps[filled], "step": np.array([self.step])}

    @classmethod
    def restore(cls, saved: Saved, order: int, n_classes: int) -> "TokenTable":
        """The inverse of `dump`."""
        vocabulary, gaps = Vocabulary.restore(saved, order), saved.integers("gaps", None)
        found, size = saved.integers("steps", len(gaps)), len(vocabulary) * n_classes
        expect((gaps > 0).all() and gaps.sum(dtype=float) <= size, "a weight has no token")
        expect((found.clip(-_MOST_STEPS, _MOST_STEPS) == found).all(), "a weight is out of range")
        steps, step = np.zeros((len(vocabulary), n_classes), np.int16), saved.counts("step", 1)[0]
        expect(step > 0, "the weights of its words have no size")
        steps.ravel()[gaps.cumsum() - 1] = found
        return cls(vocabulary, np.arange(len(steps)), steps, float(step))

    def __reduce__(self) -> tuple[Any, ...]:
        # The vocabulary may still spell forgotten words.
        return TokenTable.restore, (Saved(self.dump()), self.vocabulary.order, self.steps.shape[1])

    def __deepcopy__(self, memo: Any) -> "TokenTable":
        return self
