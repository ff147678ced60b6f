"""Fingerprints of rows, and the ledger by which a model knows the rows that it has learned."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from deciban.counts.base import Measure, Refusal, Statistic, class_weights, regroup, remainder
from deciban.counts.entries import Entries
from deciban.counts.saved import Arrays, Saved, expect
from deciban.kernels.arrays import Floats, Ints
from deciban.tables import Batch, Column

Fingerprints: TypeAlias = NDArray[np.uint64]

#: In a full ledger, about one new row in 100,000 is mistaken for a known one.
_BITS = 36
MOST_ENTRIES = 500_000
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def mixed(values: Fingerprints) -> Fingerprints:
    """The values with their bits stirred, so that sums of them do not collide."""
    values = (values ^ values >> np.uint64(32)) * _MIXER
    return values ^ values >> np.uint64(29)


def _checksums(cells: list[bytes]) -> Fingerprints:
    halves = [np.fromiter(map(f, cells), np.uint64, len(cells)) for f in (zlib.crc32, zlib.adler32)]
    return halves[0] << np.uint64(32) | halves[1]


def entry_fingerprints(batch: Batch, column: Column) -> tuple[Fingerprints, Ints]:
    """A number for each entry of a sparse vector, and where each row's entries start."""
    matrix = batch.vector(column.name)
    values = matrix.data.astype(np.float64).view(np.uint64)
    return mixed(mixed(values) + matrix.indices.astype(np.uint64)) * (values != 0), matrix.indptr


def cell_fingerprints(batch: Batch, column: Column) -> Fingerprints:
    """A number for each cell, equal for equal cells in any batch or process."""
    if column.stored == "levels":
        levels = batch.levels(column.name)
        return _checksums([*(level.encode() for level in levels.values), b""])[levels.codes]
    if column.stored == "text":
        texts = batch.text(column.name).cast(pa.large_binary()).to_pylist()
        return _checksums([text or b"" for text in texts])
    if column.stored == "matrix":
        if isinstance(matrix := batch.vector(column.name), np.ndarray):
            return _checksums([(row + 0.0).astype("<f8").tobytes() for row in matrix])
        items, starts = entry_fingerprints(batch, column)
        sums: Fingerprints = np.append(np.uint64(0), np.cumsum(items))[starts]
        return sums[1:] - sums[:-1]
    # Adding zero makes -0 into 0, and fmin gives every NaN the same bits.
    numbers: Floats = np.fmin(batch.numbers(column.name) + 0.0, np.inf)
    return numbers.view(np.uint64)


def row_fingerprints(batch: Batch, columns: Sequence[Column]) -> Fingerprints:
    """A number for each row's cells, whatever its label and the order of the columns."""
    key = row_fingerprints, *sorted(column.name for column in columns)
    if key not in batch.cache:
        total = np.zeros(batch.n_rows, np.uint64)
        for column in sorted(columns, key=lambda column: column.name):
            total = mixed(total + cell_fingerprints(batch, column) + _MIXER)
        batch.cache[key] = mixed(total)
    return batch.cache[key]  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class Ledger(Statistic):
    """The weight that each class holds of each fingerprint below `limit`.

    The limit falls as the ledger fills, so it lists an ever smaller random share of the rows. As
    in a tally, small changes wait in `recent`. Rows that were learned before there was a ledger
    are `unlisted`.
    """

    base: Entries
    recent: Entries
    rows: Floats
    unlisted: Floats
    limit: int = 1 << _BITS

    @classmethod
    def of(cls, entries: Entries, rows: Floats, unlisted: Floats, limit: int) -> "Ledger":
        if len(entries) > MOST_ENTRIES:
            limit = min(limit, int(entries.keys[MOST_ENTRIES]) // entries.n_classes)
        kept = (entries.keys < limit * entries.n_classes) & (entries.counts > 0)
        return cls(entries.where(kept), Entries.of(np.zeros((0, len(rows)))), rows, unlisted, limit)

    @cached_property
    def entries(self) -> Entries:
        return self.base.updated(self.recent).nonzero() if len(self.recent) else self.base

    @property
    def is_whole(self) -> bool:
        """Whether a row that it does not list was surely never learned."""
        return self.limit == 1 << _BITS and not self.unlisted.any()

    @property
    def mark(self) -> int:
        """One number for all the rows that it lists, in whatever order they came."""
        keys, counts = self.entries.keys.astype(np.uint64), self.entries.counts.astype(np.float32)
        return int(mixed(mixed(keys) + counts.view(np.uint32)).sum() >> np.uint64(16))

    def weight_in(self, fingerprints: Ints, classes: Ints) -> Floats:
        """The weight of each fingerprint in one class, which is 0 for a class of -1."""
        return self._at(fingerprints * len(self.rows) + classes) * (classes >= 0)

    def weight_of(self, fingerprints: Ints) -> Floats:
        """The weight of each fingerprint in all the classes."""
        found = self.base.take(fingerprints).updated(self.recent.take(fingerprints))
        return np.bincount(found.items, found.counts, len(fingerprints)).astype(np.float64)

    def _at(self, keys: Ints) -> Floats:
        return self.recent.at(keys, self.base.at(keys))

    def _with(self, changes: Entries, rows: Floats, unlisted: Floats, limit: int) -> "Ledger":
        recent = self.recent.updated(changes)
        if limit == self.limit and len(recent) < 2 * math.sqrt(len(self.base)):
            return Ledger(self.base, recent, rows, unlisted, limit)
        return Ledger.of(self.base.updated(recent), rows, unlisted, limit)

    def regrouped(self, sources: Ints) -> "Ledger":
        rows, unlisted = regroup(self.rows, sources), regroup(self.unlisted, sources)
        return Ledger.of(self.entries.regrouped(sources), rows, unlisted, self.limit)

    def plus(self, other: "Ledger", spent: bool = False) -> "Ledger":
        added = other.entries.where(other.entries.items < self.limit)
        sums = replace(added, counts=self._at(added.keys) + added.counts)
        limit = min(self.limit, other.limit)
        return self._with(sums, self.rows + other.rows, self.unlisted + other.unlisted, limit)

    def scaled(self, factor: float) -> "Ledger":
        entries = self.entries * factor
        return Ledger.of(entries, self.rows * factor, self.unlisted * factor, self.limit)

    def minus(self, other: "Ledger") -> "Ledger":
        removed = other.entries.where(other.entries.items < self.limit)
        have = self._at(removed.keys)
        is_short = have < removed.counts * (1 - 1e-9)
        short = np.bincount(removed.classes, (removed.counts - have) * is_short, len(self.rows))
        if (strangers := short > self.unlisted * (1 + 1e-9)).any():
            reason = f"there are rows ({is_short.sum():,} in all classes) that it never learned"
            raise Refusal(strangers.argmax(), f"{reason}, or has forgotten already")
        left = replace(removed, counts=remainder(have, np.minimum(removed.counts, have)))
        rows = remainder(self.rows, other.rows)
        return self._with(left, rows, (self.unlisted - short).clip(0, rows), self.limit)

    def dump(self) -> Arrays:
        sizes = {"rows": self.rows, "unlisted": self.unlisted, "limit": np.array(self.limit)}
        return self.entries.dump() | sizes

    def __reduce__(self) -> tuple[object, ...]:
        # The recent changes may name rows that were forgotten.
        return Ledger.of, (self.entries, self.rows, self.unlisted, self.limit)


@dataclass(frozen=True)
class RowsOf(Measure[Ledger]):
    """Whole rows, known by their cells in the columns that the model first had."""

    #: The name and the kind of each.
    read: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, columns: Sequence[Column]) -> "RowsOf":
        return cls(tuple(sorted((column.name, column.kind) for column in columns)))

    @property
    def columns(self) -> tuple[str, ...]:
        return ()

    def fingerprints(self, batch: Batch) -> Ints:
        columns = [Column(name, kind) for name, kind in self.read]
        return (row_fingerprints(batch, columns) >> np.uint64(64 - _BITS)).astype(np.int64)

    def count(self, batch: Batch, labels: Ints, n_classes: int) -> Ledger:
        weights = np.ones(batch.n_rows) if batch.weights is None else batch.weights
        entries = Entries.summing(self.fingerprints(batch), labels, weights, n_classes)
        rows = class_weights(batch, labels, n_classes)
        return Ledger.of(entries, rows, np.zeros(n_classes), Ledger.limit)

    def empty(self, n_classes: int) -> Ledger:
        return self.unlisting(np.zeros(n_classes))

    def unlisting(self, rows: Floats) -> Ledger:
        """The ledger of a model that holds so many rows, and does not know which."""
        return Ledger.of(Entries.of(np.zeros((0, len(rows)))), rows, rows, Ledger.limit)

    def restore(self, saved: Saved, n_classes: int) -> Ledger:
        limit = int(saved.integers("limit"))
        expect(0 < limit <= Ledger.limit, "the limit of its ledger is out of range")
        rows, unlisted = (saved.counts(name, n_classes) for name in ("rows", "unlisted"))
        return Ledger.of(Entries.restore(saved, limit, n_classes), rows, unlisted, limit)
