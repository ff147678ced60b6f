"""Scores of tokens that take work only where a class has counted the token."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from deciban.counts import Entries, Tally
from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.bags import add_product

Present = Callable[[Floats, Ints, Floats], Floats]


@dataclass(frozen=True, eq=False)
class Part:
    """A token scores `absent` in each class, plus what `present` gives for each of its entries.

    `present` takes the entries' counts, their classes and their tokens' counts in all classes.
    The score, less its mean under the class shares `centre`, is multiplied by `weights`.
    """

    present: Present
    absent: Floats
    centre: Floats
    weights: Floats


@dataclass(frozen=True, eq=False)
class SparseScores:
    """The sum of some parts: a sparse table, plus a product of two thin ones.

    It is the `scores` of a `TokenSum`, which with thousands of classes never needs it whole.
    """

    counted: Tally
    parts: tuple[Part, ...]

    @classmethod
    def of(
        cls, counted: Tally, present: Present, absent: Floats, centre: Floats | None = None
    ) -> "SparseScores":
        centre = np.zeros(len(absent)) if centre is None else centre
        return cls(counted, (Part(present, absent, centre, np.ones(len(absent))),))

    def weighted(self, weights: Floats) -> "SparseScores":
        scaled = (Part(p.present, p.absent, p.centre, p.weights * weights) for p in self.parts)
        return SparseScores(self.counted, tuple(scaled))

    def plus(self, other: "SparseScores") -> "SparseScores":
        return SparseScores(self.counted, self.parts + other.parts)

    def factors(self, ids: Ints) -> tuple[Entries, Floats, Floats]:
        """The sparse table, and the thin ones: (ids, few) and (few, classes)."""
        entries = self.counted.entries(ids)
        items, classes = entries.items, entries.classes
        totals: Any = np.bincount(items, entries.counts)[items]
        left: list[Any] = [np.ones(len(ids))]
        sparse, right = np.zeros(len(entries)), [np.zeros(1)]
        for part in self.parts:
            present = part.present(entries.counts, classes, totals)
            sparse += present * part.weights[classes]
            right[0] = right[0] + (part.absent - part.absent @ part.centre) * part.weights
            if part.centre.any():
                left.append(np.bincount(items, present * part.centre[classes], len(ids)))
                right.append(-part.weights)
        return Entries(entries.keys, sparse, entries.n_classes), np.array(left).T, np.array(right)

    def __call__(self, ids: Ints) -> Floats:
        """(ids, classes)"""
        sparse, left, right = self.factors(ids)
        table = left @ right if len(right) > 1 else right.repeat(len(ids), axis=0)
        table.ravel()[sparse.keys] += sparse.counts
        return table

    def add(self, rows: Any, ids: Ints, scores: Floats) -> None:
        """Add `rows @ self(ids)` to `scores`, for a sparse matrix of amounts: (rows, ids)."""
        from scipy.sparse import csr_array

        sparse, left, right = self.factors(ids)
        table = sparse.counts, sparse.classes, sparse.starts(len(ids))
        add_product(rows, csr_array(table, (len(ids), sparse.n_classes)), scores)
        scores += (rows @ left) @ right
