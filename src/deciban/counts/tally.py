"""A table of counts per class: of levels, of tokens, or of the cells of a grid."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deciban.counts.base import Measure, Refusal, Statistic, originals, regroup, remainder
from deciban.counts.entries import Entries, is_sparse
from deciban.counts.saved import Arrays, Saved
from deciban.counts.vocabulary import Vocabulary
from deciban.kernels.arrays import Flags, Floats, Ints, with_room
from deciban.kernels.bags import Bags, class_sums
from deciban.kernels.codes import add_at, cross
from deciban.tables import Batch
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
        if isinstance(self.base, Entries):
            return self.entries().dense(self.size)
        if self.recent is None:
            return self.base[: self.size]
        table = with_room(self.base[: self.size].copy(), self.size)[: self.size]
        table.ravel()[self.recent.keys] = self.recent.counts
        return table

    def of_levels(self, levels: Sequence[str]) -> Floats:
        """The counts of some levels, which need not be known: (levels, classes)."""
        assert self.vocabulary is not None
        ids, table = self.vocabulary.word_ids(levels), np.zeros((len(levels), len(self.rows)))
        table[ids >= 0] = self.take(ids[ids >= 0])
        return table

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
            if ids is not None:
                return Entries.of(self.take(ids))
            base = Entries.of(base[: self.size])
        elif ids is not None:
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

    def scaled(self, factor: float) -> "Tally":
        found = Tally.of(self._stored() * factor, self.rows * factor, self.vocabulary, self.size)
        return replace(found, has_forgotten=True, holders=self.holders)

    def joined(self, other: "Tally") -> "Tally":
        return self._added(other, np.arange(self.size), self.size, spent=False)

    def plus(self, other: "Tally", spent: bool = False) -> "Tally":
        vocabulary = self.vocabulary
        if vocabulary is None or other.vocabulary is None:
            return self._added(other, np.arange(self.size), self.size, spent)
        vocabulary = vocabulary if spent else vocabulary.fork(other.vocabulary)
        places = vocabulary.ids_of(other.vocabulary, grow=True), len(vocabulary), spent
        holders = self.holders and other.holders and self.holders._added(other.holders, *places)
        return replace(self._added(other, *places), vocabulary=vocabulary, holders=holders)

    def _added(self, other: "Tally", ids: Ints, size: int, spent: bool) -> "Tally":
        """The sum of the tables, where the other's items have these ids."""
        base: Any = self.base
        if is_sparse(size, len(self.rows), 0) or (not spent and self._has_room(other.size)):
            added = other.entries()
            added = added.moved(ids[added.items], added.classes, len(self.rows))
            base, recent = self._with(
                replace(added, counts=self._at(added.keys) + added.counts), size
            )
            n_new = other.n_seen - int(self.seen(ids[other.seen() & (ids < self.size)]).sum())
        else:
            base = with_room(base if spent and self.recent is None else self.table.copy(), size)
            recent, n_new = None, add_at(base, ids, other.table)
        rows, totals = self.rows + other.rows, self.totals + other.totals
        kept = self.has_forgotten, self.holders
        return Tally(base, recent, size, rows, self.vocabulary, totals, self.n_seen + n_new, *kept)

    def _with(self, changes: Entries, size: int) -> tuple[Floats | Entries, Entries | None]:
        """The `base` and `recent` of a table that has these counts in place of its own."""
        recent = changes if self.recent is None else self.recent.updated(changes)
        if self._has_room(len(changes)):
            return self.base, recent
        return replace(self, recent=recent, size=size)._stored(), None

    def _has_room(self, n_changes: int) -> bool:
        """Each change copies the recent counts, and each fold the base. The root balances them."""
        n_held = len(self.base) if isinstance(self.base, Entries) else self.base.size
        n_recent = n_changes + len(self.recent or ())
        return n_held > _CHEAP_TO_COPY and n_recent < 2 * math.sqrt(n_held)

    def minus(self, other: "Tally", rows_left: Floats | None = None) -> "Tally":
        """Given the `rows_left` in each class, it takes what there is, and refuses nothing."""
        ids: Ints = np.arange(other.size)
        if self.vocabulary is not None and other.vocabulary is not None:
            ids = self.vocabulary.ids_of(other.vocabulary)
        left, gone = self._without(other, ids, exact=rows_left is None), other.rows
        if rows_left is not None:
            gone = self.rows - (self.rows - gone).clip(0, rows_left)
        rows, totals = remainder(self.rows, gone), left.totals
        emptied = (rows == 0) & (self.rows > 0)
        if emptied.any() or (totals < 1e-3 * other.totals).any():
            # Running totals drift, so the table itself says what is left.
            totals = Tally.of(left._stored(), size=self.size).totals
            if rows_left is None and (stranded := emptied & (totals > 0)).any():
                raise Refusal(stranded.argmax(), "counts would be left without any row")
        holders = self.holders and other.holders and self.holders._without(other.holders, ids)
        return replace(left, rows=rows, totals=totals, holders=holders, has_forgotten=True)

    def _without(self, other: "Tally", ids: Ints, exact: bool = False) -> "Tally":
        """The difference of the tables. Unless it is to be `exact`, a count stops at zero."""
        removed, n_classes = other.entries(), len(self.rows)
        ids, classes = ids[removed.items], removed.classes
        before = self.at(ids, classes)
        counts = removed.counts if exact else np.minimum(removed.counts, before)
        after = remainder(before, counts, lambda i: other._name(removed.items[[i]]), classes)
        changes = replace(removed, counts=after).moved(
            ids, np.where(before, classes, -1), n_classes
        )
        base, recent = self._with(changes, self.size)
        totals = self.totals - np.bincount(classes, counts, n_classes)
        left = replace(self, base=base, recent=recent, totals=totals)
        n_emptied = np.count_nonzero(left.sums(np.unique(changes.items)) == 0)
        return replace(left, n_seen=self.n_seen - int(n_emptied))

    def _stored(self, ids: Ints | None = None) -> Floats | Entries:
        """The counts alone decide the layout, so that equal models give equal files."""
        shape = self.size if ids is None else len(ids), len(self.rows)
        if is_sparse(*shape, 0) and is_sparse(*shape, len(entries := self.entries(ids))):
            return entries
        return self.table if ids is None else self.take(ids)

    def _name(self, ids: Ints) -> str:
        return "a value" if self.vocabulary is None else quote(self.vocabulary.spell(ids)[0])

    def dump(self) -> Arrays:
        arrays: Arrays = {}
        ids = np.arange(self.size)
        if self.vocabulary is not None:
            arrays, order = self.vocabulary.dump(seen := np.flatnonzero(self.seen()))
            ids = seen[order]
        table = self._stored(ids)
        arrays |= table.dump() if isinstance(table, Entries) else {"table": table}
        held = {} if self.holders is None else {"holders": self.holders.sums(ids)}
        return arrays | {"rows": self.rows} | held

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


@dataclass(frozen=True)
class LevelsOf(Measure[Tally]):
    """Every level of a category. New ones may arrive at any time."""

    column: str

    def count(self, batch: Batch, labels: Ints, n_classes: int) -> Tally:
        levels = batch.levels(self.column)
        codes, size, vocabulary = levels.codes, len(levels.values), Vocabulary(levels.values)
        if is_sparse(size, n_classes, len(codes)):
            bags = Bags(np.arange(len(codes) + 1), codes, size)
            found = Tally.counting(bags, labels, n_classes, batch.weights, None, vocabulary)
        else:
            found = Tally.of(cross(codes, size, labels, n_classes, batch.weights), None, vocabulary)
        if (once := originals(batch)) is None and batch.weights is None:
            return found.held_by(found.sums())
        return found.held_by(np.bincount(codes + 1, once, size + 1)[1:])

    def empty(self, n_classes: int) -> Tally:
        return Tally.empty(0, n_classes, Vocabulary())

    def restore(self, saved: Saved, n_classes: int) -> Tally:
        return Tally.restore_tokens(saved, 1, n_classes)
