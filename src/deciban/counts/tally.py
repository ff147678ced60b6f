"""A table of counts per class: of levels, of tokens, or of the cells of a grid."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deciban.counts.base import Refusal, Statistic, regroup, remainder
from deciban.counts.entries import Entries, is_sparse
from deciban.counts.saved import Arrays, Saved
from deciban.counts.vocabulary import Vocabulary
from deciban.kernels.arrays import Flags, Floats, Ints, with_room
from deciban.kernels.bags import Bags, class_sums
from deciban.kernels.codes import add_at
from deciban.tables.notes import quote

# A smaller table is copied faster than changes to it are kept apart.
_CHEAP_TO_COPY = 1 << 10
_COUNTS_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False)
class Tally(Statistic):
    """The count of each of `size` items in each class. With a vocabulary, items are its tokens.

    The `base` table is dense or, where few of many classes have each item, sparse.
    A small change does not copy it, but lists its new counts in `recent`, which is
    folded in once it is long, so a change costs time only for the items that it touches.
    A forgotten token keeps its id, without counts, until the tally is saved.
    """

    base: Floats | Entries
    recent: Entries | None
    size: int
    rows: Floats
    vocabulary: Vocabulary | None
    #: Each class's count of all items.
    totals: Floats
    #: How many items have a count in any class.
    n_seen: int
    has_forgotten: bool = False
    #: Of tokens and levels: how many rows held each, whatever their weight, as one class under the
    #: same ids. Pages show only what several rows held. Files before format 3 have none.
    holders: "Tally | None" = None

    @classmethod
    def of(
        cls,
        table: Floats | Entries,
        rows: Floats | None = None,
        vocabulary: Vocabulary | None = None,
        size: int | None = None,
    ) -> "Tally":
        """Entries need their `size`. Without `rows`, each row was counted as one item."""
        if isinstance(table, Entries):
            assert size is not None
            if not is_sparse(size, table.n_classes, len(table)):
                return cls.of(table.dense(size), rows, vocabulary)
            totals = np.bincount(table.classes, table.counts, table.n_classes).astype(np.float64)
            n_seen = np.count_nonzero(np.diff(table.items, prepend=-1))
        else:
            size, totals = len(table), np.einsum("ic->c", table)
            n_seen = np.count_nonzero(np.einsum("ic->i", table))
        rows = totals if rows is None else rows
        return cls(table, None, size, rows, vocabulary, totals, int(n_seen))

    @classmethod
    def counting(
        cls,
        bags: Bags,
        labels: Ints,
        n_classes: int,
        weights: Floats | None,
        rows: Floats | None = None,
        vocabulary: Vocabulary | None = None,
    ) -> "Tally":
        """The items of some bags, each counted by its row's weight in its row's class."""
        if not is_sparse(bags.width, n_classes, len(bags.ids)):
            return cls.of(class_sums(bags, labels, n_classes, weights), rows, vocabulary)
        owners, ids, values = bags.items()
        amounts = values if weights is None else values * weights[owners]
        entries = Entries.summing(ids, labels[owners], amounts, n_classes).nonzero()
        return cls.of(entries, rows, vocabulary, bags.width)

    @classmethod
    def empty(cls, size: int, n_classes: int, vocabulary: Vocabulary | None = None) -> "Tally":
        found = cls.of(Entries.of(np.zeros((0, n_classes))), None, vocabulary, size)
        return found if vocabulary is None else found.held_by(np.zeros(size))

    def held_by(self, rows: Any) -> "Tally":
        """The tally with the number of rows that held each item."""
        return replace(self, holders=Tally.of(np.array(rows, np.float64)[:, None], np.ones(1)))

    @property
    def is_sparse(self) -> bool:
        return isinstance(self.base, Entries)

    @property
    def table(self) -> Floats:
        """All the counts, only to be read: (items, classes). For some items, `take` is cheaper."""
        if isinstance(self.base, Entries) or self.recent is not None:
            return self._dense(self.size)
        return self.base[: self.size]

    def take(self, ids: Ints) -> Floats:
        """The counts of some items, in a new array: (ids, classes)."""
        if isinstance(self.base, Entries):
            return self.entries(ids).dense(len(ids))
        table = self.base.take(ids, axis=0, mode="clip")
        if self.recent is not None:
            table[ids >= len(self.base)] = 0.0
            recent = self.recent.take(ids)
            table.ravel()[recent.keys] = recent.counts
        return table

    def entries(self, ids: Ints | None = None) -> Entries:
        """The counts that are not zero: of all items, or of the table that `take` would give."""
        base, recent = self.base, self.recent
        if not isinstance(base, Entries):
            return Entries.of(self.table if ids is None else self.take(ids))
        if ids is not None:
            base, recent = base.take(ids), recent and recent.take(ids)
        return base.updated(recent).nonzero() if recent else base

    def sums(self, ids: Ints | None = None) -> Floats:
        """Each item's count in all classes."""
        if not self.is_sparse:
            return np.asarray(np.einsum("ic->i", self.table if ids is None else self.take(ids)))
        entries, size = self.entries(ids), self.size if ids is None else len(ids)
        return np.asarray(np.bincount(entries.items, entries.counts, size), float)

    def seen(self, ids: Ints | None = None) -> Flags:
        """Whether each item has a count in any class."""
        if self.n_seen == self.size:
            return np.ones(self.size if ids is None else len(ids), bool)
        return self.sums(ids) > 0

    def blocks(self, ids: Ints) -> Iterator[Ints]:
        """The ids in runs, each few enough to `take` at once."""
        step = _COUNTS_AT_ONCE // max(len(self.rows), 1) + 1
        return (ids[first : first + step] for first in range(0, len(ids), step))

    def at(self, ids: Ints, classes: Ints) -> Floats:
        """The count of each item in one class, which is 0 for an id of -1."""
        return self._at(ids.astype(np.int64) * len(self.rows) + classes)

    def _at(self, keys: Ints) -> Floats:
        if isinstance(self.base, Entries):
            counts = self.base.at(keys)
        else:
            counts, inside = np.zeros(len(keys)), (keys >= 0) & (keys < self.base.size)
            counts[inside] = self.base.ravel()[keys[inside]]
        return counts if self.recent is None else self.recent.at(keys, counts)

    def regrouped(self, sources: Ints) -> "Tally":
        as_entries = self.is_sparse or is_sparse(self.size, len(sources), 0)
        table = self.entries().regrouped(sources) if as_entries else regroup(self.table, sources)
        found = Tally.of(table, regroup(self.rows, sources), self.vocabulary, self.size)
        return replace(found, has_forgotten=self.has_forgotten, holders=self.holders)

    def plus(self, other: "Tally", spent: bool = False) -> "Tally":
        ids: Ints = np.arange(other.size)
        vocabulary, size = self.vocabulary, self.size
        if vocabulary is not None and other.vocabulary is not None:
            vocabulary = vocabulary if spent else vocabulary.fork(other.vocabulary)
            ids, size = vocabulary.ids_of(other.vocabulary, grow=True), len(vocabulary)
        holders = None
        if self.holders is not None and other.holders is not None:
            holders = self.holders._added(other.holders, ids, size, spent)
        return replace(self._added(other, ids, size, spent), vocabulary=vocabulary, holders=holders)

    def _added(self, other: "Tally", ids: Ints, size: int, spent: bool) -> "Tally":
        """The sum, without a vocabulary, where the other's items have these ids."""
        base, recent, n_classes = self.base, None, len(self.rows)
        is_small = not spent and self._has_room(other.size)
        if is_small or self._sum_is_sparse(other, size):
            added = other.entries()
            added = added.moved(ids[added.items], added.classes, n_classes)
            sums = Entries(added.keys, self._at(added.keys) + added.counts, n_classes)
            if is_small:
                recent = self._recent_with(sums)
            else:
                base = self.entries().updated(sums)
            n_new = other.n_seen - int(self.seen(ids[other.seen() & (ids < self.size)]).sum())
        else:
            if not spent or isinstance(base, Entries) or self.recent is not None:
                base = self._dense(size)
            base = with_room(base, size)
            n_new = add_at(base, ids, other.table)
        rows, totals, n_seen = self.rows + other.rows, self.totals + other.totals, self.n_seen
        return Tally(base, recent, size, rows, None, totals, n_seen + n_new, self.has_forgotten)

    def scaled(self, factor: float) -> "Tally":
        found = Tally.of(self._stored() * factor, self.rows * factor, self.vocabulary, self.size)
        return replace(found, has_forgotten=True, holders=self.holders)

    def joined(self, other: "Tally") -> "Tally":
        found = self._added(other, np.arange(self.size), self.size, spent=False)
        return replace(found, vocabulary=self.vocabulary, holders=self.holders)

    def _sum_is_sparse(self, other: "Tally", size: int) -> bool:
        if not is_sparse(size, len(self.rows), 0):  # This spares a search for the entries.
            return False
        stored = self._stored(), other._stored()
        sizes = (len(x) if isinstance(x, Entries) else np.count_nonzero(x) for x in stored)
        return is_sparse(size, len(self.rows), int(sum(sizes)))

    def _has_room(self, n_changes: int) -> bool:
        """Each change copies the recent counts, and each fold the base. The root balances them."""
        n_held = len(self.base) if isinstance(self.base, Entries) else self.base.size
        n_recent = n_changes + len(self.recent or ())
        return n_held > _CHEAP_TO_COPY and n_recent < 2 * math.sqrt(n_held)

    def _recent_with(self, changes: Entries) -> Entries:
        return changes if self.recent is None else self.recent.updated(changes)

    def _dense(self, size: int) -> Floats:
        """A copy of the table, with `size` items."""
        if isinstance(self.base, Entries):
            return self.entries().dense(size)
        table, kept = np.zeros((size, len(self.rows))), self.base[:size]
        table[: len(kept)] = kept
        if self.recent is not None:
            table.ravel()[self.recent.keys] = self.recent.counts
        return table

    def minus(self, other: "Tally", rows_left: Floats | None = None) -> "Tally":
        """Given the `rows_left` in each class, it takes what there is, and refuses nothing."""
        removed, n_classes = other.entries(), len(self.rows)
        theirs, classes = removed.items, removed.classes
        ids = theirs
        if self.vocabulary is not None and other.vocabulary is not None:
            ids = self.vocabulary.ids_of(other.vocabulary)[theirs]
        before = self.at(ids, classes)
        if rows_left is not None:
            there = before > 0
            counts = np.minimum(removed.counts, before)[there]
            theirs, ids, classes, before = theirs[there], ids[there], classes[there], before[there]
            removed = Entries(removed.keys[there], counts, n_classes)
            rows = self.rows - (self.rows - other.rows).clip(0, rows_left)
            totals = np.bincount(classes, counts, n_classes).astype(np.float64)
            other = replace(other, rows=rows, totals=totals)
        try:
            after = remainder(before, removed.counts, lambda i: other._name(theirs[i : i + 1]))
        except Refusal as refusal:
            raise Refusal(int(classes[refusal.position]), refusal.reason) from None
        recent = self._recent_with(replace(removed, counts=after).moved(ids, classes, n_classes))
        rows = remainder(self.rows, other.rows)
        # Until the items that were emptied are known, `seen` must not trust its shortcut.
        left = replace(self, recent=recent, rows=rows, n_seen=-1, has_forgotten=True)
        n_seen = self.n_seen - int(np.count_nonzero(~left.seen(np.unique(ids))))
        if not self._has_room(len(ids)):
            left = replace(left, base=left._stored(), recent=None)
        totals, emptied = self.totals - other.totals, (rows == 0) & (self.rows > 0)
        if emptied.any() or (totals < 1e-3 * other.totals).any():
            # Running totals drift, so the table itself says what is left.
            totals = Tally.of(left._stored(), size=self.size).totals
            if rows_left is None and (stranded := emptied & (totals > 0)).any():
                raise Refusal(int(stranded.argmax()), "counts would be left without any row")
        holders = None
        if self.holders is not None and other.holders is not None:
            ids, first = np.unique(ids, return_index=True)
            held = (self.holders.sums(ids) - other.holders.sums(theirs[first])).clip(0)
            recent = self.holders._recent_with(Entries(ids.astype(np.int64), held, 1))
            holders = replace(self.holders, recent=recent, n_seen=-1)
            holders = holders if holders._has_room(0) else Tally.of(holders.table)
        return replace(left, totals=totals, n_seen=n_seen, holders=holders)

    def _stored(self) -> Floats | Entries:
        return self.entries() if self.is_sparse else self.table

    def _name(self, ids: Ints) -> str:
        return "a value" if self.vocabulary is None else quote(self.vocabulary.spell(ids)[0])

    def dump(self) -> Arrays:
        if self.vocabulary is None:
            return self._dumped(np.arange(self.size))
        ids = np.flatnonzero(self.seen())
        tokens, order = self.vocabulary.dump(ids)
        held = {} if self.holders is None else {"holders": self.holders.sums(ids[order])}
        return tokens | self._dumped(ids[order]) | held

    def _dumped(self, ids: Ints) -> Arrays:
        """The counts alone decide the layout, so that equal models give equal files."""
        shape = len(ids), len(self.rows)
        if is_sparse(*shape, 0) and is_sparse(*shape, len(entries := self.entries(ids))):
            return entries.dump() | {"rows": self.rows}
        return {"table": self.take(ids), "rows": self.rows}

    @classmethod
    def restore(
        cls, saved: Saved, size: int, n_classes: int, vocabulary: Vocabulary | None = None
    ) -> "Tally":
        """The inverse of `dump`, for a table of known size."""
        table: Floats | Entries
        if "table" in saved:
            table = saved.counts("table", size, n_classes)
            table = Entries.of(table) if is_sparse(size, n_classes, 0) else table
        else:
            table = Entries.restore(saved, size, n_classes)
        return cls.of(table, saved.counts("rows", n_classes), vocabulary, size)

    @classmethod
    def restore_tokens(cls, saved: Saved, order: int, n_classes: int) -> "Tally":
        """The inverse of `dump`, for a table with a vocabulary."""
        vocabulary = Vocabulary.restore(saved, order)
        found = cls.restore(saved, len(vocabulary), n_classes, vocabulary)
        return found.held_by(saved.counts("holders", found.size)) if "holders" in saved else found

    def __reduce__(self) -> tuple[Any, ...]:
        if self.vocabulary is None or not self.has_forgotten:
            given = self._stored(), self.rows, self.vocabulary, self.size
            return Tally.of, given, {"holders": self.holders}
        return Tally.restore_tokens, (Saved(self.dump()), self.vocabulary.order, len(self.rows))
