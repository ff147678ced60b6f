"""A fitted weight for some tokens in each class. It is no count, but it forgets with them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deciban.counts.saved import Arrays, Saved, expect
from deciban.counts.tally import Tally
from deciban.counts.vocabulary import Vocabulary
from deciban.kernels.arrays import Flags, Floats, Ints

# A byte for each weight costs no accuracy, and rounds most of them to zero.
_MOST_STEPS = 127


@dataclass(frozen=True, eq=False, repr=False)
class TokenTable:
    """Token `ids[i]` of the vocabulary weighs `step * steps[i, c]` in class c. The ids rise."""

    vocabulary: Vocabulary
    ids: Ints
    steps: NDArray[np.int8]
    step: float

    @classmethod
    def of(cls, vocabulary: Vocabulary, ids: Ints, weights: NDArray[Any]) -> "TokenTable":
        """The table of these weights (ids, classes), rounded."""
        step = float(max(weights.max(initial=0), -weights.min(initial=0))) / _MOST_STEPS or 1.0
        steps = np.rint(weights / step).astype(np.int8)
        return cls(vocabulary, ids, steps, step)._only(steps.any(axis=1))

    def _only(self, kept: Flags) -> "TokenTable":
        return self if kept.all() else replace(self, ids=self.ids[kept], steps=self.steps[kept])

    def _lines(self, vocabulary: Vocabulary, ids: Ints) -> Ints:
        """The line of the table for each of another vocabulary's tokens, or -1."""
        if not len(self.ids):
            return np.full(len(ids), -1)
        own = self.vocabulary.translated(vocabulary, ids)
        lines = self.ids.searchsorted(own).clip(max=len(self.ids) - 1)
        return np.where(self.ids[lines] == own, lines, -1)

    def weights(self, vocabulary: Vocabulary, ids: Ints) -> Floats:
        """Those of another vocabulary's tokens: (ids, classes)."""
        lines, weights = self._lines(vocabulary, ids), np.zeros((len(ids), self.steps.shape[1]))
        weights[lines >= 0] = self.step * self.steps[lines[lines >= 0]]
        return weights

    def without(self, removed: Tally, left: Tally) -> "TokenTable":
        """The table less the tokens of `removed` that have no count `left`."""
        assert removed.vocabulary is not None
        theirs = np.flatnonzero(removed.seen())
        lines = self._lines(removed.vocabulary, theirs[~_counted(removed.vocabulary, theirs, left)])
        kept = np.ones(len(self.ids), bool)
        kept[lines[lines >= 0]] = False
        return self._only(kept)

    def merged(self, other: "TokenTable", counted: Tally) -> "TokenTable":
        """One table from two of the same fit. What either forgot stays out unless `counted`."""
        if self is other:
            return self
        vocabulary = self.vocabulary.fork(other.vocabulary)
        theirs = vocabulary.ids_of(other.vocabulary, grow=True)[other.ids]
        both = np.concatenate([self.ids, theirs])
        ids, first, holders = np.unique(both, return_index=True, return_counts=True)
        table = TokenTable(vocabulary, ids, np.vstack([self.steps, other.steps])[first], self.step)
        return table._only((holders == 2) | _counted(vocabulary, ids, counted))

    def dump(self) -> Arrays:
        tokens, order = self.vocabulary.dump(self.ids)
        steps = self.steps[order].ravel()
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
        steps = np.zeros((len(vocabulary), n_classes), np.int8)
        steps.ravel()[gaps.cumsum() - 1] = found
        return cls(vocabulary, np.arange(len(steps)), steps, float(saved.counts("step", 1)[0]))

    def __reduce__(self) -> tuple[Any, ...]:
        # The vocabulary may still spell forgotten words.
        return TokenTable.restore, (Saved(self.dump()), self.vocabulary.order, self.steps.shape[1])

    def __deepcopy__(self, memo: Any) -> "TokenTable":
        return self


def _counted(vocabulary: Vocabulary, ids: Ints, tally: Tally) -> Flags:
    assert tally.vocabulary is not None
    own = tally.vocabulary.translated(vocabulary, ids)
    found = own >= 0
    found[found] = tally.seen(own[found])
    return found
