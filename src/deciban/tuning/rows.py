"""The sample as distinct rows, each with the number of independent copies that it stands for.

Leaving one row out tells nothing if a copy of it stays in. But in a table of a few coarse columns
equal rows are natural, and leaving them all out would be as wrong.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deciban.counts import Counts
from deciban.counts.ledger import Fingerprints, cell_fingerprints, mixed, row_fingerprints
from deciban.kernels.arrays import Floats, Ints
from deciban.model.sample import lowest
from deciban.tables import Batch, Notes, Schema
from deciban.tables.tags import EVERY, Tags
from deciban.tuning.folds import stratified_folds
from deciban.views.base import LeftOut

#: Weights are trimmed if they leave under this share of the rows, and under this many.
_LEAST_SHARE, _ENOUGH_ROWS = 0.2, 2000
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
    #: The kind of a target of tags. Each set of tags is then a label.
    tags: Tags | None = None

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

    def take(self, rows: Ints) -> "Rows":
        arrays: dict[str, Any] = {name: x[rows] for name, x in self._arrays().items()}
        return replace(self, batch=self.batch.take(rows), **arrays)

    def _arrays(self) -> dict[str, Any]:
        """The fields that have a value for each row."""
        return {name: x for name, x in vars(self).items() if isinstance(x, np.ndarray)}

    @staticmethod
    def concat(parts: Sequence["Rows"]) -> "Rows":
        """Rows of one sort, end to end."""
        batch = Batch.concat([replace(part.batch, weights=part.totals) for part in parts])
        names = parts[0]._arrays()
        arrays: Any = {name: np.concatenate([getattr(x, name) for x in parts]) for name in names}
        return replace(parts[0], batch=batch, **arrays)

    def at_most(self, n_rows: int, seed: int) -> "Rows":
        """A random subset of about this many distinct rows, with every class in it."""
        if self.batch.n_rows <= n_rows:
            return self
        keys = np.random.default_rng(seed).random(self.batch.n_rows)
        return self.take(lowest(keys, self.codes * (self.tags is None), n_rows))

    def left_out(self, counts: Counts, seed: int = 0, unit: float | None = None) -> LeftOut:
        """The rows against counts that include them.

        They stand for all those rows, and so take the classes' shares, unless they are a change to
        a model whose typical row has the weight `unit`.
        """
        assert self.batch.labels is not None
        labels, tagged = counts.positions_of(self.batch.labels), None
        weights = self.weights * (self.size / (self.weights.sum() or 1.0))
        if self.tags is not None:
            from scipy import sparse

            matrix, tags = self.tags.matrix(self.batch.truth)
            matrix = sparse.hstack([matrix, sparse.csr_array(np.ones((len(labels), 1)))], "csr")
            layout = matrix.data, counts.positions([*tags, EVERY])[matrix.indices], matrix.indptr
            tagged = sparse.csr_array(layout, (len(labels), len(counts.classes)))
            labels = np.full(len(labels), counts.keys.index(EVERY))
        if unit is not None:
            weights = weights * min(self.unit / unit, 1.0)
        elif tagged is None:
            wanted = counts.weights.copy()
            if self.kept is not None:
                whole = np.bincount(labels, self.totals)[labels]
                wanted *= np.bincount(labels, self.totals * self.kept / whole, len(wanted))
            given = np.bincount(labels, self.weights)[labels].clip(1e-300)
            weights = self.weights / given * wanted[labels] * (self.size / wanted.sum())
        # A group takes all the copies of its rows with it.
        amounts = self.totals / self.copies if self.groups is None else self.totals
        found = LeftOut(self.batch, labels, amounts, weights, unit or self.unit, _deal, self.groups)
        return replace(found, unlabelled=self.unlabelled, tagged=tagged, seed=seed)


def _deal(rows: LeftOut, n_folds: int) -> Ints:
    assert rows.batch.labels is not None
    strata = rows.labels if rows.tagged is None else rows.batch.labels.codes
    return stratified_folds(strata, n_folds, groups=rows.groups)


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


def _divisor(numbers: Ints) -> int:
    return int(np.gcd.reduce(numbers)) if len(numbers) >= _FEWEST_FOR_DIVISOR else 1


def _surprising(rows: Rows, schema: Schema, suspects: Ints, seen: Floats) -> Ints:
    """The suspects that are `seen` far more often than their cells would by chance."""
    labels, copies = rows.codes.astype(np.uint64), rows.copies
    in_class = np.bincount(rows.codes, copies)[rows.codes]
    expected, found = in_class[suspects].astype(np.float64), [suspects[:0]]
    for column in sorted(schema.used, key=lambda column: column.name):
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


def effective_rows(rows: Rows, weights: Floats) -> float:
    """Kish's number of equal rows that would tell as much, summed over the classes."""
    each = weights / weights.max()
    sums, squares = (np.bincount(rows.codes, x) for x in (each, each**2 / rows.copies))
    return float((sums[squares > 0] ** 2 / squares[squares > 0]).sum())


def trimmed(rows: Rows, notes: Notes) -> Rows:
    """The rows, worth only their effective number, and with wild weights capped for the loss.

    A weight is judged against the median of its class, since weighing a whole class is deliberate.
    """
    if np.ptp(each := rows.weights / rows.copies) == 0:
        return rows
    n_rows, n_effective = float(rows.copies.sum()), effective_rows(rows, rows.weights)
    if n_effective < min(_LEAST_SHARE * n_rows, _ENOUGH_ROWS):
        notes.add(
            f"The weights are so uneven that the {n_rows:,.0f} rows tell only as much as about "
            f"{n_effective:,.0f} equal ones. The counts keep them, but tuning capped the largest. "
            "Check the weights, or cap them yourself."
        )
        order, sizes = np.lexsort((each, rows.codes)), np.bincount(rows.codes)
        medians = each[order[np.cumsum(sizes) - sizes // 2 - 1]]
        relative = each / medians[rows.codes]
        kept = np.minimum(np.average(relative, weights=rows.copies) / relative, 1)
        rows = replace(rows, weights=rows.weights * kept, kept=kept)
    return replace(rows, efficiency=rows.efficiency * effective_rows(rows, rows.weights) / n_rows)
