"""Cutting a number into bins, from a sample in which equal rows stand as one weighted row."""

from typing import NamedTuple

import numpy as np

from deciban.kernels.arrays import Floats
from deciban.tables import Batch


class Values(NamedTuple):
    """The distinct values of a column, in order, and the weight of each."""

    values: Floats
    weights: Floats

    @classmethod
    def of(cls, batch: Batch, name: str) -> "Values":
        if (cls, name) not in batch.cache:
            numbers = batch.numbers(name)
            if batch.weights is None:
                values, sizes = np.unique(numbers, return_counts=True)
                weights = sizes.astype(np.float64)
            else:
                values, places = np.unique(numbers, return_inverse=True)
                weights = np.bincount(places, batch.weights).astype(np.float64)
            present = ~np.isnan(values)
            batch.cache[cls, name] = cls(values[present], weights[present])
        return batch.cache[cls, name]  # type: ignore[no-any-return]

    def quantile(self, share: float) -> float:
        below = np.cumsum(self.weights)
        return float(self.values[below.searchsorted(share * below[-1]).clip(max=len(below) - 1)])

    def edges(self, n_bins: int) -> tuple[float, ...]:
        """Edges between the values, for bins of about equal weight, each closed above.

        A value that would fill a bin gets one to itself, and the others share the bins left.

        >>> Values(np.arange(5.0), np.array([90, 1, 1, 1, 1.0])).edges(3)
        (0.5, 2.5)
        """
        cuts = np.arange(len(self.values) - 1)
        if len(self.values) > n_bins:
            common = np.zeros(len(self.values), bool)
            for _ in range(3):
                share = self.weights[~common].sum() / (n_bins - common.sum())
                common = self.weights > share * (1 + 1e-7)
            rest = np.where(common, 0.0, self.weights)
            # The nudge keeps rounding in the weights from moving an edge.
            bins = np.floor((np.cumsum(rest) - rest / 2) / share + 1e-7)
            cuts = np.flatnonzero((np.diff(bins) > 0) | common[:-1] | common[1:])
        below, above = self.values[cuts], self.values[cuts + 1]
        middle = below / 2 + above / 2
        return tuple(np.where((below <= middle) & (middle < above), middle, below).tolist())
