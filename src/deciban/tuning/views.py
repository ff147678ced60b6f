"""The views that each column offers, with their bins cut from the sample."""

from dataclasses import dataclass

import numpy as np

from deciban.counts import Axis, Bins, Levels
from deciban.kernels.arrays import Floats
from deciban.kernels.token_scores import SHAPES
from deciban.model import View
from deciban.tables import Batch, Column
from deciban.views.base import Tunable
from deciban.views.cells import CellTable, LevelTable
from deciban.views.tokens import Tokens
from deciban.views.trends import Rank, Slope

_FEWEST_BINS, _MOST_BINS, _ROWS_PER_BIN = 32, 128, 8
#: A slope stops at these quantiles, so that an outlier cannot outweigh the other columns.
_CLIP = 0.001
_PARTS = {"weekday": range(6), "month": range(1, 12), "hour": range(23)}


def edges(ordered: Floats, n_bins: int) -> tuple[float, ...]:
    """Edges between sorted values, for bins of about equal size. A common value gets its own bin.

    >>> edges(np.array([0, 0, 0, 0, 0, 1, 2, 3, 4.0]), 3)
    (0.5, 1.5)
    """
    n = len(ordered)
    cuts = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    if len(cuts) >= n_bins:
        quantiles = ordered[np.arange(1, n_bins) * n // n_bins]
        first, last = ordered.searchsorted(quantiles), ordered.searchsorted(quantiles, "right")
        cuts = np.union1d(first, last[last - first > n / n_bins])
        cuts = cuts[(cuts > 0) & (cuts < n)]
    below, above = ordered[cuts - 1], ordered[cuts]
    middle = below / 2 + above / 2
    return tuple(np.where((below <= middle) & (middle < above), middle, below).tolist())


def sorted_values(batch: Batch, name: str) -> Floats:
    values = np.sort(batch.numbers(name))
    return values[: values.searchsorted(np.nan)]


def slope(ordered: Floats) -> Slope | None:
    """The standardised number, if it has a spread that a float can hold."""
    margin = int(_CLIP * len(ordered))
    low, high = float(ordered[margin]), float(ordered[-1 - margin])
    if not 1e-290 < high - low < 1e290:
        return None
    shares = (ordered.clip(low, high) - low) / (high - low)
    mean = min(low + float(shares.mean()) * (high - low), high)
    return Slope(low=low, high=high, mean=mean, deviation=float(shares.std()) * (high - low))


@dataclass(frozen=True)
class Factor:
    """A column, or a part of a date, as one side of a pair."""

    column: Column
    fixed: Bins | None = None

    def axis(self, batch: Batch, n_bins: int, n_levels: int) -> Axis:
        name = self.column.name
        if self.fixed is not None:
            return self.fixed
        if self.column.stored != "levels":
            return Bins(name, edges(sorted_values(batch, name), n_bins))
        found = batch.levels(name)
        commonest = sorted(zip((-found.counts()).tolist(), found.values, strict=True))[:n_levels]
        return Levels(name, tuple(sorted(level for count, level in commonest if count)))


def factors(column: Column) -> list[Factor]:
    """The ways in which a column can take part in pairs."""
    if column.stored in ("text", "matrix"):
        return []
    if column.traits.binary:
        return [Factor(column, Bins(column.name, (0.5,)))]
    return [Factor(column), *(Factor(column, axis) for axis in _date_parts(column))]


def _date_parts(column: Column) -> list[Bins]:
    return [
        Bins(column.name, tuple(i + 0.5 for i in _PARTS[part]), part)
        for part in column.traits.parts
    ]


def column_views(column: Column, batch: Batch, ngrams: int) -> list[View]:
    """The views of one column, before any smoothing is chosen."""
    return [View(family, (column.name,)) for family in _families(column, batch, ngrams)]


def _families(column: Column, batch: Batch, ngrams: int) -> list[Tunable]:
    shapes = ("length", *SHAPES)
    if column.stored == "text":
        return [Tokens(shape=shape, order=n + 1) for n in range(ngrams) for shape in shapes]  # type: ignore[arg-type]
    if column.stored == "matrix":
        # Which entries occur says little where most of them do, so their amounts are read too.
        return [Tokens(shape=s, weighting=w) for w in ("unit", "counts") for s in shapes]  # type: ignore[arg-type]
    if column.stored == "levels":
        return [LevelTable()]
    if column.traits.binary:
        return [CellTable(axes=(Bins(column.name, (0.5,)),))]
    ordered = sorted_values(batch, column.name)
    n_bins = min(max(len(ordered) // _ROWS_PER_BIN, _FEWEST_BINS), _MOST_BINS)
    bins = Bins(column.name, edges(ordered, n_bins))
    families: list[Tunable] = [CellTable(axes=(axis,)) for axis in (bins, *_date_parts(column))]
    if len(bins.edges) > 1:
        families += [Rank(axis=bins), *filter(None, [slope(ordered)])]
    return families
