"""A table of counts per class: of levels, of tokens, or of the cells of a grid."""

from collections.abc import Callable
from typing import Any

import numpy as np

from deciban.counts.base import Refusal, Statistic, regroup, remainder
from deciban.counts.saved import Arrays, Saved, expect
from deciban.counts.vocabulary import Vocabulary
from deciban.kernels.arrays import Flags, Floats, Ints, with_room
from deciban.kernels.codes import add_at
from deciban.tables.notes import quote


class Tally(Statistic):
    """`table[i, c]` is the count of item i in class c.

    With a vocabulary, items are its tokens and the table grows; a change then costs time only
    for the tokens that it touches. A forgotten token keeps a row of zeros until it is saved.
    """

    def __init__(self, table: Floats, rows: Floats, vocabulary: Vocabulary | None = None) -> None:
        self._table, self.rows, self.vocabulary = table, rows, vocabulary
        self.totals: Floats = np.einsum("ic->c", table)
        self.n_seen = int(np.count_nonzero(_nonzero(table)))

    @classmethod
    def empty(cls, size: int, n_classes: int, vocabulary: Vocabulary | None = None) -> "Tally":
        return cls(np.zeros((size, n_classes)), np.zeros(n_classes), vocabulary)

    @property
    def table(self) -> Floats:
        return self._table if self.vocabulary is None else self._table[: len(self.vocabulary)]

    def seen(self, ids: Ints | slice = slice(None)) -> Flags:
        """Whether each item has a count in any class."""
        if self.n_seen == len(self.table) and not isinstance(ids, slice):
            return np.ones(len(ids), bool)
        return _nonzero(self.table[ids])

    def regrouped(self, sources: Ints) -> "Tally":
        vocabulary = None if self.vocabulary is None else self.vocabulary.copy()
        return Tally(regroup(self.table, sources), regroup(self.rows, sources), vocabulary)

    def add(self, other: "Tally") -> None:
        ids: Ints = np.arange(len(other.table))
        if self.vocabulary is not None and other.vocabulary is not None:
            ids = self.vocabulary.ids_of(other.vocabulary, grow=True)
            self._table = with_room(self._table, len(self.vocabulary))
        self.n_seen += add_at(self._table, ids, other.table)
        self.totals, self.rows = self.totals + other.totals, self.rows + other.rows

    def removal(self, other: "Tally") -> Callable[[], None]:
        theirs = np.flatnonzero(other.seen())
        ids: Ints = theirs
        if self.vocabulary is not None and other.vocabulary is not None:
            ids = self.vocabulary.ids_of(other.vocabulary)[theirs]
        before = np.zeros((len(ids), len(self.rows)))
        before[ids >= 0] = self._table[ids[ids >= 0]]
        after = remainder(before, other.table[theirs], lambda i: other._name(theirs[i : i + 1]))
        rows = remainder(self.rows, other.rows)
        totals = self.totals - other.totals
        emptied = (rows == 0) & (self.rows > 0)
        if emptied.any():
            # Running totals drift, so the table itself says whether anything is left.
            left = self.table[:, emptied].copy()
            left[ids] = after[:, emptied]
            if left.any():
                position = np.flatnonzero(emptied)[left.any(axis=0).argmax()]
                raise Refusal(int(position), "counts would be left without any row")
            totals[emptied] = 0.0

        def remove() -> None:
            self._table[ids] = after
            self.n_seen -= int(np.count_nonzero(~_nonzero(after)))
            drifted = (totals < 1e-3 * other.totals).any()
            self.totals = np.einsum("ic->c", self.table) if drifted else totals
            self.rows = rows

        return remove

    def _name(self, ids: Ints) -> str:
        return "a value" if self.vocabulary is None else quote(self.vocabulary.spell(ids)[0])

    def dump(self) -> Arrays:
        if self.vocabulary is None:
            return {"table": self.table, "rows": self.rows}
        # Sorted, so that the file shows neither forgotten words nor the order of the rows.
        ids = np.flatnonzero(self.seen())
        grams, spelling = self.vocabulary.grams(ids), self.vocabulary.words
        used = np.flatnonzero(np.bincount(grams.ravel())).tolist()
        used.sort(key=spelling.__getitem__)
        rank = np.zeros(len(spelling), np.int64)
        rank[used] = np.arange(len(used))
        grams = rank[grams]
        order = np.lexsort(grams.T[::-1])
        return {
            "words": [spelling[i] for i in used],
            "tokens": grams[order].T,
            "table": self.table[ids[order]],
            "rows": self.rows,
        }

    @classmethod
    def restore(cls, saved: Saved, size: int, n_classes: int) -> "Tally":
        """The inverse of `dump`, for a table of fixed size."""
        return cls(saved.counts("table", size, n_classes), saved.counts("rows", n_classes))

    @classmethod
    def restore_tokens(cls, saved: Saved, order: int, n_classes: int) -> "Tally":
        """The inverse of `dump`, for a table with a vocabulary."""
        words, grams = saved.strings("words"), saved.integers("tokens", order, None).T
        expect(all(map(str.__lt__, words, words[1:])), "its words are not sorted and distinct")
        expect(((grams >= 0) & (grams < len(words))).all(), "a token has no word")
        ascending = np.sign(np.diff(grams, axis=0)) @ 2.0 ** -np.arange(order) > 0
        expect(ascending.all(), "its tokens are not sorted and distinct")
        table, rows = saved.counts("table", len(grams), n_classes), saved.counts("rows", n_classes)
        return cls(table, rows, Vocabulary.of(words, grams))

    def __reduce__(self) -> tuple[Any, ...]:
        if self.vocabulary is None or self.n_seen == len(self.vocabulary):
            return Tally, (self.table, self.rows, self.vocabulary)
        return Tally.restore_tokens, (Saved(self.dump()), self.vocabulary.order, len(self.rows))


def _nonzero(table: Floats) -> Flags:
    # Counts are never negative, and einsum is far quicker than any() over a few classes.
    return np.asarray(np.einsum("ic->i", table) > 0)
