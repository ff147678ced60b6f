"""The sample as distinct rows, each with the number of independent copies that it stands for.

Leaving one row out tells nothing if a copy of it stays in. But in a table of a few coarse columns
equal rows are natural, and leaving them all out would be as wrong.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from deciban.counts import Counts
from deciban.counts.ledger import Fingerprints, cell_fingerprints, mixed, row_fingerprints
from deciban.kernels.arrays import Floats, Ints
from deciban.tables import Batch, Schema
from deciban.tuning.sample import lowest
from deciban.views.base import LeftOut, dealt

#: Equal rows are copies if independent columns would give this many times fewer of them.
_SURPRISE = 100
#: Among fewer distinct rows than this, a common divisor of their numbers may be chance.
_FEWEST_FOR_DIVISOR = 30


@dataclass(frozen=True, eq=False)
class Rows:
    """Distinct labelled rows. The batch's weights are what each adds to the counts in all.

    That is made up of `copies` independent observations. `weights` is its part in the loss.
    """

    batch: Batch
    copies: Floats
    weights: Floats
    #: A number that related rows share.
    groups: Ints | None = None
    #: The share of each weight that was kept, where wild ones were capped.
    kept: Floats | None = None
    #: What an observation is worth, where groups or uneven weights make it less than 1.
    efficiency: float = 1.0
    #: Whether rows stand for their near copies, so that the counts of the data do not hold them.
    are_merged: bool = False
    #: Rows that have no label, if those are to be learned from.
    unlabelled: Batch | None = None

    @property
    def size(self) -> float:
        """The number of independent observations."""
        return float(self.copies.sum()) * self.efficiency

    @property
    def totals(self) -> Floats:
        return np.ones(self.batch.n_rows) if self.batch.weights is None else self.batch.weights

    @property
    def unit(self) -> float:
        """What a typical observation adds to the counts."""
        return float(np.median(self.totals / self.copies))

    @property
    def codes(self) -> Ints:
        assert self.batch.labels is not None
        return self.batch.labels.codes

    def part(self, copies: Floats) -> "Rows":
        """So many copies of each row."""
        at = np.flatnonzero(copies)
        share = copies[at] / self.copies[at]
        return replace(
            self,
            batch=replace(self.batch.take(at), weights=self.totals[at] * share),
            copies=copies[at],
            weights=self.weights[at] * share,
            groups=None if self.groups is None else self.groups[at],
            kept=None if self.kept is None else self.kept[at],
        )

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
        if self.groups is not None:
            folds = dealt(self.codes, self.groups, n_folds)
            for fold in np.unique(folds) if np.ptp(folds) else ():
                held = self.copies * (folds == fold)
                yield self.part(self.copies - held), self.part(held)
            return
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
        wanted = counts.weights
        if self.kept is not None:
            kept = np.bincount(labels, self.totals * self.kept, len(wanted))
            wanted = (
                wanted * kept / np.maximum(np.bincount(labels, self.totals, len(wanted)), 1e-300)
            )
        wanted = wanted * (self.size / wanted.sum())
        given = np.bincount(labels, self.weights)[labels]
        weights = self.weights * wanted[labels] / np.where(given > 0, given, 1)
        # A group takes all the copies of its rows with it.
        amounts = self.totals / self.copies if self.groups is None else self.totals
        return LeftOut(
            self.batch, labels, amounts, weights, self.unit, self.groups, self.unlabelled
        )


def labelled_fingerprints(batch: Batch, schema: Schema) -> Fingerprints:
    """A number for each row's cells and label."""
    assert batch.labels is not None
    return row_fingerprints(batch, schema.used) + batch.labels.codes.astype(np.uint64)


def distinct_rows(batch: Batch, schema: Schema) -> Rows:
    """Group the equal rows of each class, and judge which groups are copies of one row."""
    assert batch.labels is not None
    fingerprints = labelled_fingerprints(batch, schema)
    cells = fingerprints - batch.labels.codes.astype(np.uint64)
    _, first, group = np.unique(fingerprints, return_index=True, return_inverse=True)
    group, first = np.argsort(np.argsort(first))[group], np.sort(first)
    repeats = np.bincount(group)
    totals = np.bincount(group, batch.weights).astype(np.float64)
    pasted = _divisor(repeats)
    copies = repeats / pasted
    if len(first) < batch.n_rows:
        batch = replace(batch.take(first), weights=totals)
    elif (totals == np.floor(totals)).all() and totals.sum() < 2**53:
        # Whole weights on distinct rows are numbers of rows. Others say how much a row matters.
        copies = totals / _divisor(totals.astype(np.int64))
    rows = Rows(batch, copies, totals / pasted)
    if (copies == 1).all():
        return rows
    _, alike, n_labels = np.unique(cells[first], return_inverse=True, return_counts=True)
    # Equal cells under different labels were observed apart.
    suspects = np.flatnonzero((copies > 1) & (n_labels[alike] == 1))
    copied = _surprising(rows, schema, suspects, copies)
    copies[copied], rows.weights[copied] = 1.0, totals[copied] / repeats[copied]
    return rows


def with_unsampled_copies(
    rows: Rows, schema: Schema, own: Floats, every: Floats, growth: float
) -> Rows:
    """The rows of a sample, where those that were copied stand for their copies outside it too.

    `own` and `every` are the weight of a row's equals among all the rows, in its class and in any.
    Those rows weigh `growth` times as much as the sample.
    """
    suspects = np.flatnonzero((rows.copies == 1) & (own > rows.totals) & (own == every))
    copied = _surprising(rows, schema, suspects, own / (rows.unit * growth))
    totals = rows.totals.copy()
    totals[copied] = own[copied]
    return replace(rows, batch=replace(rows.batch, weights=totals))


def _divisor(numbers: Ints) -> int:
    return int(np.gcd.reduce(numbers)) if len(numbers) >= _FEWEST_FOR_DIVISOR else 1


def _surprising(rows: Rows, schema: Schema, suspects: Ints, seen: Floats) -> Ints:
    """The suspects that are `seen` far more often than their cells would by chance."""
    labels, copies = rows.codes.astype(np.uint64), rows.copies
    in_class = np.bincount(rows.codes, copies)[rows.codes]
    expected, found = in_class[suspects].astype(np.float64), [suspects[:0]]
    for column in schema.used:
        if not len(suspects):
            break
        fingerprints = cell_fingerprints(rows.batch, column)
        expected *= _sums_alike(mixed(fingerprints) + labels, copies, suspects) / in_class[suspects]
        # Chance repeats neither a text nor a measurement, unless other rows show that it does.
        unrepeatable = np.full(len(suspects), column.stored in ("text", "matrix"))
        if column.traits.amount:
            unrepeatable = rows.batch.numbers(column.name)[suspects] % 1 > 0
        if unrepeatable.any():
            alone = _sums_alike(fingerprints, np.ones(len(fingerprints)), suspects) == 1
            if not column.traits.amount or len(np.unique(fingerprints)) > len(fingerprints) / 2:
                expected[alone & unrepeatable] = 0.0
        surprising = expected < seen[suspects] / _SURPRISE
        found.append(suspects[surprising])
        suspects, expected = suspects[~surprising], expected[~surprising]
    return np.concatenate(found)


def _sums_alike(keys: Fingerprints, amounts: Floats, chosen: Ints) -> Floats:
    """For each chosen row, the summed amounts of all the rows with its key."""
    wanted = np.unique(keys[chosen])
    places = wanted.searchsorted(keys).clip(max=len(wanted) - 1)
    return np.asarray(np.bincount(places, amounts * (wanted[places] == keys))[places[chosen]])
