"""Rows as bags of token ids: counting them by class, and summing a table over them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from deciban.kernels.arrays import Floats, Ints, owners
from deciban.kernels.choice import use_compiled

_SECONDS_PER_ITEM = 1e-8


@dataclass(frozen=True)
class Bags:
    """Row i holds `ids[starts[i] : starts[i + 1]]`, each below `width`, or -1 to be skipped.

    An id may repeat. Each item counts as its entry in `values`, or as one.
    """

    starts: Ints
    ids: Ints
    width: int
    values: Floats | None = None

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
        ids, places = np.unique(self.ids, return_inverse=True)
        skips = int(len(ids) and ids[0] < 0)
        places = (places - skips).astype(np.int32)
        return Bags(self.starts, places, len(ids) - skips, self.values), ids[skips:]

    def matrix(self) -> Any:
        """The bags as a sparse matrix: (rows, width)."""
        from scipy.sparse import csr_array

        rows, ids, values = self.items()
        starts = rows.searchsorted(np.arange(len(self.starts)))
        return csr_array((values.astype(np.float64), ids, starts), (len(starts) - 1, self.width))


def distinct(bags: Bags) -> Bags:
    """The bags with each id once, in order of first appearance, and no skipped items."""
    if use_compiled("bags.distinct", len(bags.ids) * 8 * _SECONDS_PER_ITEM):
        from deciban.kernels.compiled import bags as compiled

        starts, ids = np.zeros(len(bags.starts), np.int64), np.empty(len(bags.ids), np.int32)
        last_row = np.full(bags.width, -1, np.int32)
        compiled.distinct(bags.starts, bags.ids, bags.values, last_row, starts, ids)
        return Bags(starts, ids[: starts[-1]], bags.width)
    rows, every, _ = bags.items()
    first = np.sort(np.unique(rows * bags.width + every, return_index=True)[1])
    first_of_row = np.searchsorted(rows[first], np.arange(len(bags.starts)))
    return Bags(first_of_row, every[first].astype(np.int32), bags.width)


def class_sums(bags: Bags, labels: Ints, n_classes: int, weights: Floats | None) -> Floats:
    """The summed value times row weight of each id in each class: (width, classes)."""
    if use_compiled("bags.class_sums", len(bags.ids) * 2 * _SECONDS_PER_ITEM):
        from deciban.kernels.compiled import bags as compiled

        table = np.zeros((bags.width, n_classes))
        weights = np.ones(len(labels)) if weights is None else weights
        compiled.class_sums(bags.starts, bags.ids, bags.values, labels, weights, table)
        return table
    rows, ids, values = bags.items()
    amounts = values if weights is None else values * weights[rows]
    flat = np.bincount(ids * n_classes + labels[rows], amounts, bags.width * n_classes)
    return flat.astype(np.float64, copy=False).reshape(bags.width, n_classes)


def summed(bags: Bags, table: Floats, onto: Floats | None = None) -> Floats:
    """For each row, the sum of value times `table[id]`: (rows, classes), added `onto` an array."""
    n_rows, n_classes = len(bags.starts) - 1, table.shape[1]
    sums = np.zeros((n_rows, n_classes)) if onto is None else onto
    is_wide = n_classes > 8
    kernel = "bags.summed_wide" if is_wide else "bags.summed"
    if use_compiled(kernel, len(bags.ids) * (1 + n_classes) * _SECONDS_PER_ITEM):
        from deciban.kernels.compiled import bags as compiled

        arrays = bags.starts, bags.ids, bags.values, np.ascontiguousarray(table), sums
        if is_wide:
            compiled.summed_wide(*arrays, np.zeros(n_classes))
        else:
            compiled.summed(*arrays)
        return sums
    rows, ids, values = bags.items()
    for c in range(n_classes):
        sums[:, c] += np.bincount(rows, values * table[ids, c], n_rows)
    return sums


def add_product(left: Any, right: Any, onto: Floats) -> None:
    """Add the product of two CSR matrices to a dense one."""
    n_products = np.diff(right.indptr)[left.indices].sum()
    if use_compiled("bags.add_product", (n_products + onto.size) * _SECONDS_PER_ITEM):
        from deciban.kernels.compiled import bags as compiled

        compiled.add_product(*_csr(left), *_csr(right), onto, np.zeros(onto.shape[1]))
    else:
        onto += (left @ right).toarray()


def _csr(matrix: Any) -> tuple[Ints, Ints, Floats]:
    """Always of the same types, so that there is one compilation."""
    return matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32), matrix.data
