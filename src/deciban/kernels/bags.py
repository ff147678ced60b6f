"""Rows as bags of token ids: counting them by class, and summing a table over them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import deciban.kernels.compiled.codes as compiled
from deciban.kernels.arrays import Floats, Ints, owners, typed
from deciban.kernels.codes import recoded

# The types of values that are read without a copy.
_AMOUNTS = np.float64, np.float32, np.int64


@dataclass(frozen=True)
class Bags:
    """Row i holds `ids[starts[i] : starts[i + 1]]`, each below `width`, or -1 to be skipped.

    An id may repeat. Each item counts as its entry in `values`, or as one.
    """

    starts: Ints
    ids: Ints
    width: int
    values: Floats | None = None

    @property
    def is_few(self) -> bool:
        """Whether sorting the ids costs less than a pass over all that there could be."""
        return 32 * len(self.ids) < self.width

    def items(self) -> tuple[Ints, Ints, Floats]:
        """The row, id and value of each item that counts."""
        values = np.ones(len(self.ids)) if self.values is None else self.values
        kept = (self.ids >= 0) & (values != 0)
        return owners(self.starts)[kept], self.ids[kept].astype(np.int64), values[kept]

    def part(self, first: int, end: int) -> "Bags":
        """The rows from `first` up to `end`."""
        starts = self.starts[first : end + 1]
        items = slice(starts[0], starts[-1])
        values = None if self.values is None else self.values[items]
        return Bags(starts - starts[0], self.ids[items], self.width, values)

    def take(self, rows: Ints) -> "Bags":
        """The bags of these rows."""
        sizes = np.diff(self.starts)[rows]
        starts = np.concatenate([[0], sizes.cumsum()])
        places = np.arange(starts[-1]) + (self.starts[rows] - starts[:-1]).repeat(sizes)
        values = None if self.values is None else self.values[places]
        return Bags(starts, self.ids[places], self.width, values)

    def compacted(self) -> tuple["Bags", Ints]:
        """The bags with only their own ids numbered, and the id that each number stands for."""
        places: Ints
        if self.is_few:
            ids, places = np.unique(np.append(self.ids, np.int32(-1)), return_inverse=True)
            ids, places = ids[1:], places[:-1].astype(np.int32) - 1
        else:
            is_used = holders(replace(self, values=None), None) > 0
            ids = is_used.nonzero()[0]
            places = recoded(is_used.cumsum(dtype=np.int32) - 1, self.ids)
        return Bags(self.starts, places, len(ids), self.values), ids

    def matrix(self) -> Any:
        """The bags as a sparse matrix: (rows, width)."""
        from scipy.sparse import csr_array

        rows, ids, values = self.items()
        starts = rows.searchsorted(np.arange(len(self.starts)))
        return csr_array((values.astype(np.float64), ids, starts), (len(starts) - 1, self.width))


def _arrays(bags: Bags) -> tuple[Ints, Ints, Any]:
    """The starts, ids and values, in types that the kernels take."""
    values = bags.values
    if values is not None:
        values = typed(values, values.dtype.type if values.dtype in _AMOUNTS else np.float64)
    assert bags.starts[-1] <= len(bags.ids) and (values is None or len(values) == len(bags.ids))
    return typed(bags.starts, np.int64), typed(bags.ids, np.int32), values


def distinct(bags: Bags) -> Bags:
    """The bags with each id once, in order of first appearance, and no skipped items."""
    if bags.is_few:  # The work of a small update must not grow with the vocabulary.
        few, own = bags.compacted()
        return Bags((few := distinct(few)).starts, recoded(own, few.ids), bags.width)
    starts, ids = compiled.distinct(*_arrays(bags), bags.width)
    return Bags(starts, ids, bags.width)


def holders(bags: Bags, weights: Floats | None) -> Floats:
    """For each id, the weight of the rows that have it at all. The bags have no values."""
    starts, ids, _ = _arrays(bags)
    weights = np.ones(len(starts) - 1) if weights is None else typed(weights, np.float64)
    compiled.holders(starts, ids, weights, held := np.zeros(bags.width))
    return held


def class_sums(bags: Bags, labels: Ints, n_classes: int, weights: Floats | None) -> Floats:
    """The summed value times row weight of each id in each class: (width, classes)."""
    table = np.zeros((bags.width, n_classes))
    weights = np.ones(len(labels)) if weights is None else typed(weights, np.float64)
    compiled.class_sums(*_arrays(bags), typed(labels, np.int32), weights, table)
    return table


def summed(bags: Bags, table: Floats, onto: Floats | None = None) -> Floats:
    """For each row, the sum of value times `table[id]`: (rows, classes), added `onto` an array."""
    sums = np.zeros((len(bags.starts) - 1, table.shape[1])) if onto is None else onto
    precision = np.float32 if table.dtype == np.float32 else np.float64
    compiled.summed(*_arrays(bags), typed(table, precision), sums)
    return sums


def add_product(left: Any, right: Any, onto: Floats) -> None:
    """Add the product of two CSR matrices to a dense one."""
    assert left.shape[1] == right.shape[0] and onto.shape == (left.shape[0], right.shape[1])
    compiled.add_product(*_csr(left), *_csr(right), onto)


def _csr(matrix: Any) -> tuple[Ints, Ints, Floats]:
    starts, ids = typed(matrix.indptr, np.int64), typed(matrix.indices, np.int32)
    return starts, ids, typed(matrix.data, np.float64)
