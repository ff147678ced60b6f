"""Fingerprints of rows, and a census of some of them among all the rows."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from deciban.counts import Counts, Measure, Saved, Tally, Vocabulary
from deciban.counts.base import cross_table
from deciban.families import Family
from deciban.forms import Form
from deciban.kernels.arrays import Floats, Ints
from deciban.tables import Batch, Column

Prints: TypeAlias = NDArray[np.uint64]

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def mixed(values: Prints) -> Prints:
    """The values with their bits stirred, so that sums of them do not collide."""
    values = (values ^ values >> np.uint64(32)) * _MIXER
    return values ^ values >> np.uint64(29)


def _checksums(cells: list[bytes]) -> Prints:
    halves = [np.fromiter(map(f, cells), np.uint64, len(cells)) for f in (zlib.crc32, zlib.adler32)]
    return halves[0] << np.uint64(32) | halves[1]


def cell_prints(batch: Batch, column: Column) -> Prints:
    """A number for each cell, equal for equal cells in any batch or process."""
    if column.kind == "category":
        levels = batch.levels(column.name)
        return _checksums([*(level.encode() for level in levels.values), b""])[levels.codes]
    if column.kind == "text":
        texts = batch.text(column.name).cast(pa.large_binary()).to_pylist()
        return _checksums([text or b"" for text in texts])
    if column.kind == "vector":
        matrix = batch.vector(column.name)
        values = matrix.data.astype(np.float64).view(np.uint64)
        items = mixed(mixed(values) + matrix.indices.astype(np.uint64)) * (values != 0)
        sums: Prints = np.append(np.uint64(0), np.cumsum(items))[matrix.indptr]
        return sums[1:] - sums[:-1]
    # Adding zero makes -0 into 0, and fmin gives every NaN the same bits.
    numbers: Floats = np.fmin(batch.numbers(column.name) + 0.0, np.inf)
    return numbers.view(np.uint64)


def row_prints(batch: Batch, columns: Sequence[Column]) -> Prints:
    """A number for each row's cells, without its label."""
    prints = np.zeros(batch.n_rows, np.uint64)
    for column in columns:
        prints = mixed(prints + cell_prints(batch, column) + _MIXER)
    return prints


@dataclass(frozen=True, kw_only=True, repr=False)
class Census(Family, Measure[Tally]):
    """Counts the rows that have one of some fingerprints. It is a view only to join a count."""

    name = "census"
    kinds = ()

    read: tuple[Column, ...]
    #: The fingerprints, sorted, as bytes so that the measure can be hashed.
    wanted: bytes

    @classmethod
    def of(cls, batch: Batch, columns: Sequence[Column]) -> "Census":
        return cls(read=tuple(columns), wanted=np.unique(row_prints(batch, columns)).tobytes())

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.read)

    def measures(self, column: Column) -> list["Census"]:
        return [self]

    def forms(self, column: Column, counts: Counts) -> list[Form]:
        return []

    def count(self, batch: Batch, labels: Ints, n_classes: int) -> Tally:
        wanted, prints = np.frombuffer(self.wanted, np.uint64), row_prints(batch, self.read)
        hit = wanted.take(wanted.searchsorted(prints), mode="clip") == prints
        codes = np.full(batch.n_rows, -1)
        found, codes[hit] = np.unique(prints[hit], return_inverse=True)
        table = cross_table(codes, len(found), batch, labels, n_classes)
        return Tally(table, table.sum(axis=0), Vocabulary(list(map(str, found.tolist()))))

    def empty(self, n_classes: int) -> Tally:
        return Tally.empty(0, n_classes, Vocabulary())

    def restore(self, saved: Saved, n_classes: int) -> Tally:
        return Tally.restore_tokens(saved, 1, n_classes)

    def totals(self, counts: Counts, batch: Batch) -> tuple[Floats, Floats]:
        """For each row of the sample, the weight of its equals: in its own class, and in all."""
        counted = counts[self]
        assert counted.vocabulary is not None and batch.labels is not None
        prints = list(map(str, row_prints(batch, self.read).tolist()))
        table = counted.table[counted.vocabulary.word_ids(prints)]
        return table[np.arange(len(table)), counts.positions_of(batch.labels)], table.sum(axis=1)
