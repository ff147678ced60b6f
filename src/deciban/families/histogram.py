"""A number as a categorical distribution over bins."""

from dataclasses import dataclass

import numpy as np

from deciban.counts import Bins, Counts, SketchOf
from deciban.counts.sketch import MOST_KEYS
from deciban.families.base import Family, settle
from deciban.families.forms import Lookup
from deciban.families.smoothing import amount, log_shares, whole
from deciban.kernels.arrays import Floats
from deciban.tables import Column


@dataclass(frozen=True, kw_only=True, repr=False)
class Histogram(Family):
    """Any shape at all, as bins of equal weight. The likelihood is that of a value's bin.

    `bins` defaults to twice the cube root of the rows, and `alpha` is added to each bin's count.
    """

    name = "histogram"
    kinds = ("number", "date")

    bins: int | None = None
    alpha: float | None = None

    def __post_init__(self) -> None:
        settle(
            self,
            bins=None if self.bins is None else whole(self.bins, "bins", 2, MOST_KEYS),
            alpha=None if self.alpha is None else amount(self.alpha),
        )

    def measures(self, column: Column) -> list[SketchOf]:
        return [SketchOf(column.name)]

    def edges(self, column: Column, counts: Counts) -> Floats:
        sketch = counts[SketchOf(column.name)]
        return sketch.edges(
            self.bins or int(np.clip(round(2 * np.cbrt(sketch.rows.sum())), 2, 128))
        )

    def forms(self, column: Column, counts: Counts) -> list[Lookup]:
        edges = self.edges(column, counts)
        alpha = 1.0 if self.alpha is None else self.alpha
        smoothed = counts[SketchOf(column.name)].binned(edges) + alpha
        scores = np.zeros((len(edges) + 2, len(counts.classes)))
        scores[:-1] = log_shares(smoothed, smoothed.sum(axis=0), len(smoothed))
        return [Lookup((Bins(column.name, tuple(edges.tolist())),), scores)]

    def summary(self, column: Column, counts: Counts) -> str:
        return f"{len(self.edges(column, counts)) + 1:,} bins"
