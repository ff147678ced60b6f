"""Cutting a number into bins, from a sample in which equal rows stand as one weighted row."""

from typing import NamedTuple

import numpy as np

from deciban.kernels.arrays import Floats, Ints
from deciban.tables import Batch


class Values(NamedTuple):
    """The distinct values of a column, in order, with the rows that hold each and their weight."""

    values: Floats
    sizes: Ints
    weights: Floats

    @classmethod
    def of(cls, batch: Batch, name: str) -> "Values":
        if (cls, name) not in batch.cache:
            numbers = batch.numbers(name)
            if batch.weights is None:
                values, sizes = np.unique(numbers, return_counts=True)
                weights = sizes.astype(np.float64)
            else:
                values, places, sizes = np.unique(numbers, return_inverse=True, return_counts=True)
                weights = np.bincount(places, batch.weights).astype(np.float64)
            present = ~np.isnan(values)
            batch.cache[cls, name] = cls(values[present], sizes[present], weights[present])
        return batch.cache[cls, name]  # type: ignore[no-any-return]

    def quantile(self, share: float) -> float:
        below = np.cumsum(self.weights)
        return float(self.values[below.searchsorted(share * below[-1]).clip(max=len(below) - 1)])

    def edges(self, n_bins: int) -> tuple[float, ...]:
        """Edges between the values, for bins of about equally many distinct rows, closed above.

        A value that would fill a bin, by its rows or by their weight, gets one to itself.

        >>> Values(np.arange(6.0), np.ones(6, int), np.array([90, 1, 1, 1, 1, 1.0])).edges(2)
        (0.5, 2.5)
        """
        cuts = np.arange(len(self.values) - 1)
        if len(self.values) > n_bins:
            ends = np.cumsum(self.sizes)
            firsts = ends.searchsorted(np.arange(1, n_bins) * ends[-1] // n_bins, "right")
            heaviest = np.maximum(self.sizes / ends[-1], self.weights / self.weights.sum())
            common = np.flatnonzero(heaviest > (1 + 1e-7) / n_bins)
            cuts = np.intersect1d(cuts, np.concatenate([firsts - 1, common - 1, common]))
        below, above = self.values[cuts], self.values[cuts + 1]
        middle = below / 2 + above / 2
        return tuple(np.where((below <= middle) & (middle < above), middle, below).tolist())
