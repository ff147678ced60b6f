"""A number as a categorical distribution over bins."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from deciban.counts import Bins, CellsOf, Counts, SketchOf
from deciban.counts.sketch import MOST_KEYS
from deciban.errors import DecibanError
from deciban.families.base import Family, check_options, log_shares
from deciban.families.options import amount, finite, is_list, shares, table, whole
from deciban.families.values import Random, Values
from deciban.forms import Lookup
from deciban.kernels.arrays import Floats, log
from deciban.tables import Column
from deciban.tables.kinds import kinds_like


@dataclass(frozen=True, kw_only=True, repr=False)
class Histogram(Family):
    """Any shape at all, as bins of equal weight. The likelihood is that of a value's bin.

    `bins` defaults to twice the cube root of the rows, and `alpha` is added to each bin's count.
    Alone it is a density, which spreads each of its `probabilities` between two of its `edges`.

    A time of day has 96 equal bins by default, and each shares its count with those near it on
    the clock. `alpha` is then a number of rows that are spread as those of all classes are.
    """

    name = "histogram"
    kinds = kinds_like("number", "date")
    parameter_names = ("edges", "probabilities")

    bins: int | None = None
    alpha: float | None = None
    edges: Sequence[float] | None = None
    probabilities: Sequence[float] | None = None

    def __post_init__(self) -> None:
        check_options(self, bins=partial(whole, lowest=2, highest=MOST_KEYS), alpha=amount)
        edges, probabilities = map(self.given.get, self.parameter_names)
        if edges is None and probabilities is None:
            return
        check_options(self, edges=partial(table, check=finite), probabilities=shares)
        fitting = is_list(edges) and is_list(probabilities) and len(edges) == len(probabilities) + 1  # type: ignore[arg-type]
        if not (fitting and (np.diff(self.given["edges"]) > 0).all()):
            raise DecibanError(
                "The edges and probabilities of a histogram do not fit together. Give a list of "
                "rising edges, and a list of the probabilities between them."
            )

    def _ring(self, column: Column) -> Bins | None:
        period = column.traits.period
        return Bins.around(column.name, period, self.bins or 96) if period else None

    def measures(self, column: Column) -> list[SketchOf | CellsOf]:
        return [CellsOf((ring,)) if (ring := self._ring(column)) else SketchOf(column.name)]

    def cuts(self, column: Column, counts: Counts) -> Floats:
        """The edges between the bins. The outer two bins have no end."""
        if ring := self._ring(column):
            return np.array(ring.edges)
        sketch = counts[SketchOf(column.name)]
        usual = int(np.clip(round(2 * np.cbrt(sketch.rows.sum())), 2, 128))
        return sketch.edges(self.bins or usual)

    def forms(self, column: Column, counts: Counts) -> list[Lookup]:
        edges = self.cuts(column, counts)
        alpha = 1.0 if self.alpha is None else self.alpha
        if ring := self._ring(column):
            smoothed = _around_the_clock(ring, counts[CellsOf((ring,))].table[:-1], alpha)
        else:
            smoothed = counts[SketchOf(column.name)].binned(edges) + alpha
        scores = np.zeros((len(edges) + 2, len(counts.classes)))
        scores[:-1] = log_shares(smoothed, smoothed.sum(axis=0), len(smoothed))
        return [Lookup((ring or Bins(column.name, tuple(edges.tolist())),), scores)]

    def summary(self, column: Column, counts: Counts) -> str:
        return f"{len(self.cuts(column, counts)) + 1:,} bins"

    def per_class(self, column: Column, counts: Counts) -> Iterator[Self]:
        if column.traits.period:
            edges = [0.0, *self.cuts(column, counts).tolist(), column.traits.period]
        elif len((sketch := counts[SketchOf(column.name)]).keys) < 2:
            return
        else:
            cuts = self.cuts(column, counts).tolist()
            lowest = min([sketch.lows[0], *np.nextafter(cuts[:1], -np.inf)])
            edges = [lowest, *cuts, sketch.highs[-1]]
        for probabilities in np.exp(self.forms(column, counts)[0].table[:-1]).T:
            yield replace(self, edges=edges, probabilities=probabilities.tolist())

    def _only_cell(self, column: Column, counts: Counts) -> Any:
        return next(iter(counts[SketchOf(column.name)].lows), None)

    def to_scipy(self) -> Any:
        """This distribution as one of `scipy.stats`, which has `cdf`, `ppf` and more."""
        from scipy import stats

        self.check_given()
        return stats.rv_histogram((self.probabilities, self.edges), density=False)

    def _log_densities(self, values: Values) -> Floats:
        x, edges = values.cells, np.array(self.edges)
        heights = np.array(self.probabilities) / np.diff(edges)
        inside = (x >= edges[0]) & (x <= edges[-1])
        found = np.where(inside, heights[np.searchsorted(edges[1:-1], x)], 0.0)
        return np.where(np.isnan(x), np.nan, log(found))

    def _draws(self, n: int, rng: Random) -> Any:
        return self.to_scipy().rvs(size=n, random_state=rng)


def _around_the_clock(ring: Bins, table: Floats, alpha: float) -> Floats:
    """The counts (bins, classes), blurred by 4 hours for one row and by 20 minutes for 500."""
    n = table.sum()
    if not n:
        return table
    # The floor keeps one time far from all others from ruling out a class.
    kernel = ring.ring_kernel(max(n, 1) ** -0.4 / 6) + 1e-4
    blurred = kernel @ table / kernel[0].sum()
    return np.asarray(blurred + alpha * blurred.sum(axis=1, keepdims=True) / n)
