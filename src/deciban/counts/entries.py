"""A table of items by classes, as its few counts that matter."""

from dataclasses import dataclass

import numpy as np

from deciban.counts.saved import Arrays, Saved, expect
from deciban.kernels.arrays import Flags, Floats, Ints

# With fewer classes or counts than these, a dense table is small enough, and quicker.
_FEW_CLASSES, _FEW_COUNTS = 32, 1 << 18


def is_sparse(n_items: int, n_classes: int, n_entries: int) -> bool:
    """Whether a table with at most so many entries is better kept as those."""
    return n_classes > _FEW_CLASSES and n_items * n_classes > max(_FEW_COUNTS, 6 * n_entries)


@dataclass(frozen=True, eq=False)
class Entries:
    """`counts[i]` stands at `keys[i]` = item * n_classes + class. The keys rise.

    >>> entries = Entries.of(np.array([[0.0, 2.0], [0.0, 0.0], [5.0, 1.0]]))
    >>> entries.keys.tolist(), entries.take(np.array([2, 1])).dense(2).tolist()
    ([1, 4, 5], [[5.0, 1.0], [0.0, 0.0]])
    """

    keys: Ints
    counts: Floats
    n_classes: int

    @classmethod
    def of(cls, table: Floats) -> "Entries":
        """The counts of a dense table that are not zero."""
        keys = (table != 0).ravel().nonzero()[0]
        return cls(keys, table.ravel()[keys], table.shape[1])

    @classmethod
    def summing(cls, items: Ints, classes: Ints, counts: Floats, n_classes: int) -> "Entries":
        """Counts in any order. Those of the same item and class are added, in that order."""
        keys, places = np.unique(items.astype(np.int64) * n_classes + classes, return_inverse=True)
        return cls(keys, np.bincount(places, counts).astype(np.float64, copy=False), n_classes)

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def items(self) -> Ints:
        return self.keys // self.n_classes

    @property
    def classes(self) -> Ints:
        return self.keys % self.n_classes

    def starts(self, n_items: int) -> Ints:
        """Item i has the entries from `starts[i]` up to `starts[i + 1]`, as in a CSR matrix."""
        return np.concatenate([[0], np.cumsum(np.bincount(self.items, minlength=n_items))])

    def dense(self, n_items: int) -> Floats:
        table = np.zeros((n_items, self.n_classes))
        table.ravel()[self.keys] = self.counts
        return table

    def moved(self, items: Ints, classes: Ints, n_classes: int) -> "Entries":
        """The table with each entry under a new item and class, or left out if that class is -1."""
        keys = items.astype(np.int64) * n_classes + classes
        order = keys.argsort(kind="stable")
        order = order[classes[order] >= 0]
        return Entries(keys[order], self.counts[order], n_classes)

    def regrouped(self, sources: Ints) -> "Entries":
        """The table whose class j is class `sources[j]` of this one, or empty where that is -1."""
        places = np.full(self.n_classes + 1, -1)
        places[sources] = np.arange(len(sources))
        return self.moved(self.items, places[self.classes], len(sources))

    def __mul__(self, factor: float) -> "Entries":
        return Entries(self.keys, self.counts * factor, self.n_classes)

    def where(self, kept: Flags) -> "Entries":
        return self if kept.all() else Entries(self.keys[kept], self.counts[kept], self.n_classes)

    def nonzero(self) -> "Entries":
        return self.where(self.counts != 0)

    def take(self, ids: Ints) -> "Entries":
        """The table whose item i is item `ids[i]` of this one."""
        lowest = ids.astype(np.int64) * self.n_classes
        firsts = self.keys.searchsorted(lowest)
        sizes = self.keys.searchsorted(lowest + self.n_classes) - firsts
        places = (firsts + sizes - sizes.cumsum()).repeat(sizes)
        places += np.arange(len(places))
        shifts = (np.arange(len(ids)) * self.n_classes - lowest).repeat(sizes)
        return Entries(self.keys[places] + shifts, self.counts[places], self.n_classes)

    def _find(self, keys: Ints) -> tuple[Ints, Flags]:
        """Where each key is or would go, and whether it is there."""
        places = self.keys.searchsorted(keys)
        found = self.keys.take(places, mode="clip") == keys if len(self) else places < 0
        return places, found

    def at(self, keys: Ints, otherwise: Floats | float = 0.0) -> Floats:
        places, found = self._find(keys)
        return np.where(found, self.counts.take(places, mode="clip") if len(self) else 0, otherwise)

    def updated(self, newer: "Entries") -> "Entries":
        """These entries with the newer ones among them, or in their place."""
        places, found = self._find(newer.keys)
        new = ~found
        places += new.cumsum() - new
        old = np.ones(len(self) + np.count_nonzero(new), bool)
        old[places[new]] = False
        keys, counts = np.empty(len(old), np.int64), np.empty(len(old))
        keys[old], counts[old] = self.keys, self.counts
        keys[places], counts[places] = newer.keys, newer.counts
        return Entries(keys, counts, self.n_classes)

    def dump(self) -> Arrays:
        return {"gaps": np.diff(self.keys, prepend=-1), "counts": self.counts}

    @classmethod
    def restore(cls, saved: Saved, n_items: int, n_classes: int) -> "Entries":
        """The inverse of `dump`."""
        gaps = saved.integers("gaps", None)
        fitting = (gaps > 0).all() and gaps.sum(dtype=float) <= n_items * n_classes
        expect(fitting, "a count lies outside its table")
        return cls(gaps.cumsum() - 1, saved.counts("counts", len(gaps)), n_classes).nonzero()
