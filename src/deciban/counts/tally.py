"""A table of counts per class: of levels, of tokens, or of the cells of a grid."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deciban.counts.base import Refusal, Statistic, regroup, remainder
from deciban.counts.entries import Entries
from deciban.counts.saved import Arrays, Saved, expect
from deciban.counts.vocabulary import Vocabulary
from deciban.kernels.arrays import Flags, Floats, Ints, with_room
from deciban.kernels.codes import add_at
from deciban.tables.notes import quote

# A smaller table is copied faster than changes to it are kept apart.
_CHEAP_TO_COPY = 1 << 16


@dataclass(frozen=True, eq=False)
class Tally(Statistic):
    """The count of each of `size` items in each class. With a vocabulary, items are its tokens.

    A small change does not copy the `base` table. It lists its new counts in `recent`, which is
    folded in once it is long, so a change costs time only for the items that it touches.
    A forgotten token keeps its id, without counts, until the tally is saved.
    """

    base: Floats
    recent: Entries | None
    size: int
    rows: Floats
    vocabulary: Vocabulary | None
    #: Each class's count of all items.
    totals: Floats
    #: How many items have a count in any class.
    n_seen: int
    has_forgotten: bool = False

    @classmethod
    def of(
        cls, table: Floats, rows: Floats | None = None, vocabulary: Vocabulary | None = None
    ) -> "Tally":
        """Without `rows`, each row was counted as one item."""
        totals, n_seen = np.einsum("ic->c", table), int(np.count_nonzero(_nonzero(table)))
        rows = totals if rows is None else rows
        return cls(table, None, len(table), rows, vocabulary, totals, n_seen)

    @classmethod
    def empty(cls, size: int, n_classes: int, vocabulary: Vocabulary | None = None) -> "Tally":
        return cls.of(np.zeros((size, n_classes)), None, vocabulary)

    @property
    def table(self) -> Floats:
        """All the counts, only to be read: (items, classes). For some items, `take` is cheaper."""
        return self.base[: self.size] if self.recent is None else self.take(np.arange(self.size))

    def take(self, ids: Ints) -> Floats:
        """The counts of some items, in a new array: (ids, classes)."""
        table = self.base.take(ids, axis=0, mode="clip")
        if self.recent is not None:
            table[ids >= len(self.base)] = 0.0
            recent = self.recent.take(ids)
            table.ravel()[recent.keys] = recent.counts
        return table

    def entries(self, ids: Ints | None = None) -> Entries:
        """The counts that are not zero: of all items, or of the table that `take` would give."""
        return Entries.of(self.table if ids is None else self.take(ids))

    def seen(self, ids: Ints | None = None) -> Flags:
        """Whether each item has a count in any class."""
        if self.n_seen == self.size:
            return np.ones(self.size if ids is None else len(ids), bool)
        return _nonzero(self.table if ids is None else self.take(ids))

    def _at(self, keys: Ints) -> Floats:
        counts, inside = np.zeros(len(keys)), (keys >= 0) & (keys < self.base.size)
        counts[inside] = self.base.ravel()[keys[inside]]
        return counts if self.recent is None else self.recent.at(keys, counts)

    def regrouped(self, sources: Ints) -> "Tally":
        found = Tally.of(regroup(self.table, sources), regroup(self.rows, sources), self.vocabulary)
        return replace(found, has_forgotten=self.has_forgotten)

    def plus(self, other: "Tally", spent: bool = False) -> "Tally":
        ids: Ints = np.arange(other.size)
        vocabulary, size = self.vocabulary, self.size
        if vocabulary is not None and other.vocabulary is not None:
            vocabulary = vocabulary if spent else vocabulary.fork(other.vocabulary)
            ids, size = vocabulary.ids_of(other.vocabulary, grow=True), len(vocabulary)
        recent = None
        if spent or not self._has_room(other.size):
            base = with_room(self.base if spent and self.recent is None else self._copy(size), size)
            n_new = add_at(base, ids, other.table)
        else:
            added, base = other.entries(), self.base
            added = Entries.summing(ids[added.items], added.classes, added.counts, len(self.rows))
            recent = self._recent_with(replace(added, counts=self._at(added.keys) + added.counts))
            n_new = other.n_seen - int(self.seen(ids[other.seen() & (ids < self.size)]).sum())
        rows, totals, n_seen = self.rows + other.rows, self.totals + other.totals, self.n_seen
        return Tally(
            base, recent, size, rows, vocabulary, totals, n_seen + n_new, self.has_forgotten
        )

    def _has_room(self, n_changes: int) -> bool:
        """Each change copies the recent counts, and each fold the base. The root balances them."""
        n_recent = n_changes + len(self.recent or ())
        return self.base.size > _CHEAP_TO_COPY and n_recent < 2 * math.sqrt(self.base.size)

    def _recent_with(self, changes: Entries) -> Entries:
        return changes if self.recent is None else self.recent.updated(changes)

    def _copy(self, size: int) -> Floats:
        table, kept = np.zeros((size, len(self.rows))), self.base[:size]
        table[: len(kept)] = kept
        if self.recent is not None:
            table.ravel()[self.recent.keys] = self.recent.counts
        return table

    def minus(self, other: "Tally") -> "Tally":
        removed, n_classes = other.entries(), len(self.rows)
        theirs, classes = removed.items, removed.classes
        ids = theirs
        if self.vocabulary is not None and other.vocabulary is not None:
            ids = self.vocabulary.ids_of(other.vocabulary)[theirs].astype(np.int64)
        before = self._at(ids * n_classes + classes)
        try:
            after = remainder(before, removed.counts, lambda i: other._name(theirs[i : i + 1]))
        except Refusal as refusal:
            raise Refusal(int(classes[refusal.position]), refusal.reason) from None
        recent = self._recent_with(Entries.summing(ids, classes, after, n_classes))
        rows = remainder(self.rows, other.rows)
        # Until the items that were emptied are known, `seen` must not trust its shortcut.
        left = replace(self, recent=recent, rows=rows, n_seen=-1, has_forgotten=True)
        n_seen = self.n_seen - int(np.count_nonzero(~left.seen(np.unique(ids))))
        if not self._has_room(len(ids)):
            left = replace(left, base=left._copy(self.size), recent=None)
        totals, emptied = self.totals - other.totals, (rows == 0) & (self.rows > 0)
        if emptied.any() or (totals < 1e-3 * other.totals).any():
            # Running totals drift, so the table itself says what is left.
            totals = np.einsum("ic->c", left.table)
            if (stranded := emptied & (totals > 0)).any():
                raise Refusal(int(stranded.argmax()), "counts would be left without any row")
        return replace(left, totals=totals, n_seen=n_seen)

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
            "table": self.take(ids[order]),
            "rows": self.rows,
        }

    @classmethod
    def restore(
        cls, saved: Saved, size: int, n_classes: int, vocabulary: Vocabulary | None = None
    ) -> "Tally":
        """The inverse of `dump`, for a table of known size."""
        table = saved.counts("table", size, n_classes)
        return cls.of(table, saved.counts("rows", n_classes), vocabulary)

    @classmethod
    def restore_tokens(cls, saved: Saved, order: int, n_classes: int) -> "Tally":
        """The inverse of `dump`, for a table with a vocabulary."""
        words, grams = saved.strings("words"), saved.integers("tokens", order, None).T
        expect(all(map(str.__lt__, words, words[1:])), "its words are not sorted and distinct")
        expect(((grams >= 0) & (grams < len(words))).all(), "a token has no word")
        ascending = np.sign(np.diff(grams, axis=0)) @ 2.0 ** -np.arange(order) > 0
        expect(ascending.all(), "its tokens are not sorted and distinct")
        return cls.restore(saved, len(grams), n_classes, Vocabulary.of(words, grams))

    def __reduce__(self) -> tuple[Any, ...]:
        if self.vocabulary is None or not self.has_forgotten:
            return Tally.of, (self.table, self.rows, self.vocabulary)
        return Tally.restore_tokens, (Saved(self.dump()), self.vocabulary.order, len(self.rows))


def _nonzero(table: Floats) -> Flags:
    # Counts are never negative, and einsum is far quicker than any() over a few classes.
    return np.asarray(np.einsum("ic->i", table) > 0)
