"""A fitted weight for some tokens in each class."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deciban.counts import Arrays, Saved, Tally, Vocabulary
from deciban.counts.saved import expect
from deciban.kernels.arrays import Floats, Ints, typed
from deciban.kernels.compiled.token_scores import take_steps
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
        """The table of those of these weights (ids, classes) that do not round to zero."""
        return cls.rounded(vocabulary, ids, weights).whole()

    @classmethod
    def rounded(cls, vocabulary: Vocabulary, ids: Ints, weights: NDArray[Any]) -> "TokenTable":
        """`of`, with every token. Where few are left out, a token's line is found at once."""
        largest = float(max(weights.max(initial=0), -weights.min(initial=0)))
        step = max(largest / (_LEVELS * STEPS_PER_LEVEL), _LEAST_STEP)
        steps = np.rint(weights / (step * STEPS_PER_LEVEL)).astype(np.int16) * STEPS_PER_LEVEL
        return cls(vocabulary, typed(ids, np.int32), steps, step)

    def weights(self, vocabulary: Vocabulary, ids: Ints) -> Floats:
        """Those of some tokens of any vocabulary: (ids, classes)."""
        table, found = self.under(vocabulary), np.zeros((len(ids), self.steps.shape[1]))
        for part in filter(None, (table, table.recent)):
            listed, steps = typed(part.ids, np.int32), typed(part.steps, np.int16)
            take_steps(listed, steps, self.step, typed(ids, np.int32), found)
        return found

    def _overlaid(self, newer: "TokenTable") -> "TokenTable":
        ids, lines = np.unique(np.concatenate([newer.ids, self.ids]), return_index=True)
        steps = np.concatenate([newer.steps, self.steps]).take(lines, axis=0)
        return TokenTable(newer.vocabulary, typed(ids, np.int32), steps, self.step)

    def whole(self) -> "TokenTable":
        """The same weights in one piece, without the tokens that have none."""
        table = self._overlaid(self.recent) if self.recent else self
        kept = table.steps.any(axis=1)
        return TokenTable(self.vocabulary, table.ids[kept], table.steps[kept], self.step)

    def under(self, vocabulary: Vocabulary) -> "TokenTable":
        """The table by the ids of another vocabulary, without the tokens that it lacks."""
        if vocabulary.extends(self.vocabulary):
            return self if vocabulary is self.vocabulary else replace(self, vocabulary=vocabulary)
        table = self.whole() if self.recent else self
        ids = vocabulary.ids_of(self.vocabulary)[table.ids]
        order = ids.argsort()[np.count_nonzero(ids < 0) :]
        return TokenTable(vocabulary, ids[order], table.steps.take(order, axis=0), self.step)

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

    def dump(self, counted: Tally | None = None) -> Arrays:
        """The table spells its tokens, unless it is saved beside their counts."""
        if counted is None or counted.vocabulary is None:
            table = self.whole()
            arrays, order = table.vocabulary.dump(listed := table.ids)
        else:
            table = self.under(counted.vocabulary).whole()
            arrays, order = {}, table.vocabulary.dump(listed := np.flatnonzero(counted.seen()))[1]
        lines = np.full(len(table.vocabulary), -1)
        lines[table.ids] = np.arange(len(table.ids))
        places = np.flatnonzero((lines := lines[listed[order]]) >= 0)
        steps, n_classes = table.steps[lines[places]], table.steps.shape[1]
        if 0 < len(listed) * n_classes < 4 * np.count_nonzero(steps):
            arrays["table"] = whole = np.zeros((len(listed), n_classes), np.int16)
            whole[places] = steps
        else:
            rows, classes = steps.nonzero()
            gaps = np.diff(places[rows] * n_classes + classes, prepend=-1)
            arrays |= {"gaps": gaps, "steps": steps[rows, classes]}
        return arrays | {"step": np.array([self.step])}

    @classmethod
    def restore(
        cls, saved: Saved, order: int, n_classes: int, counted: Tally | None = None
    ) -> "TokenTable":
        """The inverse of `dump`."""
        vocabulary = None if counted is None or "words" in saved else counted.vocabulary
        vocabulary = Vocabulary.restore(saved, order) if vocabulary is None else vocabulary
        if "table" in saved:
            found = steps = saved.narrow("table", len(vocabulary), n_classes)
            ids = np.arange(len(steps), dtype=np.int32)
        else:
            gaps, size = saved.integers("gaps", None), len(vocabulary) * n_classes
            expect((gaps > 0).all() and gaps.sum(dtype=float) <= size, "a weight has no token")
            tokens, classes = np.divmod(gaps.cumsum() - 1, n_classes)
            is_first = np.diff(tokens, prepend=-1) > 0
            ids, found = tokens[is_first].astype(np.int32), saved.narrow("steps", len(gaps))
            steps = np.zeros((len(ids), n_classes), np.int16)
            steps[is_first.cumsum() - 1, classes] = found
        lowest, highest, step = (
            found.min(initial=0),
            found.max(initial=0),
            saved.counts("step", 1)[0],
        )
        expect(max(-int(lowest), highest) <= _MOST_STEPS, "a weight is out of range")
        expect(step > 0, "the weights of its words have no size")
        return cls(vocabulary, ids, typed(steps, np.int16), float(step))

    def __reduce__(self) -> tuple[Any, ...]:
        # The vocabulary may still spell forgotten words.
        return TokenTable.restore, (Saved(self.dump()), self.vocabulary.order, self.steps.shape[1])

    def __deepcopy__(self, memo: Any) -> "TokenTable":
        return self
