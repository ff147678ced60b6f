"""The sample as distinct rows, each with the number of independent copies that it stands for.

Leaving one row out tells nothing if a copy of it stays in. But in a table of a few coarse columns
equal rows are natural, and leaving them all out would be as wrong.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from deciban.counts import Counts
from deciban.families.tunable import LeftOut
from deciban.kernels.arrays import Floats, Ints
from deciban.tables import Batch, Column, Schema, label_key
from deciban.tuning.sample import lowest

Prints = NDArray[np.uint64]

#: Equal rows are copies if independent columns would give this many times fewer of them.
_SURPRISE = 100
#: Among fewer distinct rows than this, a common divisor of their numbers may be chance.
_FEWEST_FOR_DIVISOR = 30
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Rows:
    """Distinct labelled rows. The batch's weights are what each adds to the counts in all.

    That is made up of `copies` independent observations. `weights` is its part in the loss.
    """

    batch: Batch
    copies: Floats
    weights: Floats

    @property
    def size(self) -> float:
        """The number of independent observations."""
        return float(self.copies.sum())

    @property
    def totals(self) -> Floats:
        return np.ones(self.batch.n_rows) if self.batch.weights is None else self.batch.weights

    @property
    def codes(self) -> Ints:
        assert self.batch.labels is not None
        return self.batch.labels.codes

    def part(self, copies: Floats) -> "Rows":
        """So many copies of each row."""
        kept = np.flatnonzero(copies)
        share = copies[kept] / self.copies[kept]
        batch = replace(self.batch.take(kept), weights=self.totals[kept] * share)
        return Rows(batch, copies[kept], self.weights[kept] * share)

    def at_most(self, n_rows: int, seed: int) -> "Rows":
        """A random subset of about this many distinct rows, with every class in it."""
        if self.batch.n_rows <= n_rows:
            return self
        keys = np.random.default_rng(seed).random(self.batch.n_rows)
        copies = np.zeros(len(keys))
        kept = lowest(keys, self.codes, n_rows)
        copies[kept] = self.copies[kept]
        return self.part(copies)

    def folds(self, n_folds: int, seed: int) -> Iterator[tuple["Rows", "Rows"]]:
        """The rest and the fold, for folds that share each class's copies evenly."""
        order = np.lexsort((np.random.default_rng(seed).random(len(self.copies)), self.codes))
        ends = np.empty(len(order))
        ends[order] = np.cumsum(self.copies[order])
        for fold in range(n_folds):
            held = (ends + fold) // n_folds - (ends - self.copies + fold) // n_folds
            yield self.part(self.copies - held), self.part(held)

    def left_out(self, counts: Counts) -> LeftOut:
        """The rows against counts that include them, with the classes in the counts' shares."""
        assert self.batch.labels is not None
        labels = counts.positions_of(self.batch.labels)
        wanted = counts.weights * (self.size / counts.weights.sum())
        weights = self.weights * wanted[labels] / np.bincount(labels, self.weights)[labels]
        unit = float(self.totals.sum()) / self.size
        return LeftOut(self.batch, labels, self.totals / self.copies, weights, unit)


def used_columns(schema: Schema) -> list[Column]:
    return [column for column in schema.columns if column.kind != "ignore"]


def _cell_prints(batch: Batch, column: Column) -> Prints:
    """A number for each cell, equal for equal cells in any batch or process."""
    if column.kind == "category":
        levels = batch.levels(column.name)
        return _checksums([*(level.encode() for level in levels.values), b""])[levels.codes]
    if column.kind == "text":
        return _checksums(
            [t or b"" for t in batch.text(column.name).cast(pa.large_binary()).to_pylist()]
        )
    if column.kind == "vector":
        matrix = batch.vector(column.name)
        values = matrix.data.astype(np.float64).view(np.uint64)
        items = _mixed(_mixed(values) + matrix.indices.astype(np.uint64)) * (values != 0)
        return np.diff(np.append(np.uint64(0), np.cumsum(items))[matrix.indptr])
    # Adding zero makes -0 into 0, and fmin gives every NaN the same bits.
    return np.asarray(np.fmin(batch.numbers(column.name) + 0.0, np.inf)).view(np.uint64)


def _checksums(cells: list[bytes]) -> Prints:
    sums = (zlib.crc32(cell) << 32 | zlib.adler32(cell) for cell in cells)
    return np.fromiter(sums, np.uint64, len(cells))


def _mixed(values: Prints) -> Prints:
    values = (values ^ values >> np.uint64(32)) * _MIXER
    return values ^ values >> np.uint64(29)


def fingerprints(batch: Batch, schema: Schema) -> tuple[Prints, Prints]:
    """A number for each row's cells, and one for its cells and label."""
    cells = np.zeros(batch.n_rows, np.uint64)
    for column in used_columns(schema):
        cells = _mixed(cells + _cell_prints(batch, column) + _MIXER)
    assert batch.labels is not None
    labels = _checksums([label_key(label).encode() for label in batch.labels.values])
    return cells, _mixed(cells + labels[batch.labels.codes])


def distinct_rows(batch: Batch, schema: Schema) -> Rows:
    """Group the equal rows of each class, and judge which groups are copies of one row."""
    cells, prints = fingerprints(batch, schema)
    _, first, group = np.unique(prints, return_index=True, return_inverse=True)
    group, first = np.argsort(np.argsort(first))[group], np.sort(first)
    repeats = np.bincount(group)
    totals = np.bincount(group, batch.weights).astype(np.float64)
    if len(first) < batch.n_rows:
        batch = replace(batch.take(first), weights=totals)
    pasted = _divisor(repeats)
    # Whole weights are numbers of rows. Others say how much a row matters.
    whole = bool((totals == np.floor(totals)).all() and totals.sum() < 2**53)
    copies = totals / _divisor(totals.astype(np.int64)) if whole else repeats / pasted
    rows = Rows(batch, copies, totals / pasted)
    if (copies == 1).all():
        return rows
    _, alike, n_labels = np.unique(cells[first], return_inverse=True, return_counts=True)
    # Equal cells under different labels were observed apart.
    copied = _surprising(rows, schema, np.flatnonzero((copies > 1) & (n_labels[alike] == 1)))
    copies[copied], rows.weights[copied] = 1.0, totals[copied] / repeats[copied]
    return rows


def _divisor(numbers: Ints) -> int:
    return int(np.gcd.reduce(numbers)) if len(numbers) >= _FEWEST_FOR_DIVISOR else 1


def _surprising(rows: Rows, schema: Schema, suspects: Ints) -> Ints:
    """The suspects that occur far more often than their cells would by chance."""
    labels, copies = rows.codes.astype(np.uint64), rows.copies
    in_class = np.bincount(rows.codes, copies)[rows.codes]
    expected, found = in_class[suspects].astype(np.float64), [suspects[:0]]
    for column in used_columns(schema):
        if not len(suspects):
            break
        prints = _cell_prints(rows.batch, column)
        expected *= _sums_alike(_mixed(prints) + labels, copies, suspects) / in_class[suspects]
        # Chance repeats neither a text nor a measurement, unless other rows show that it does.
        unrepeatable = np.full(len(suspects), column.kind in ("text", "vector"))
        if column.kind == "number":
            unrepeatable = rows.batch.numbers(column.name)[suspects] % 1 > 0
        if unrepeatable.any():
            alone = _sums_alike(prints, np.ones(len(prints)), suspects) == 1
            if column.kind != "number" or len(np.unique(prints)) > len(prints) / 2:
                expected[alone & unrepeatable] = 0.0
        surprising = expected < copies[suspects] / _SURPRISE
        found.append(suspects[surprising])
        suspects, expected = suspects[~surprising], expected[~surprising]
    return np.concatenate(found)


def _sums_alike(keys: Prints, amounts: Floats, chosen: Ints) -> Floats:
    """For each chosen row, the summed amounts of all the rows with its key."""
    wanted = np.unique(keys[chosen])
    places = wanted.searchsorted(keys).clip(max=len(wanted) - 1)
    return np.asarray(np.bincount(places, amounts * (wanted[places] == keys))[places[chosen]])
