"""The views that each column offers, with their bins cut from the sample."""

from dataclasses import dataclass, replace

import numpy as np

from deciban.counts import Axis, Bins, Levels
from deciban.kernels.token_scores import SHAPES
from deciban.model import View
from deciban.tables import Batch, Column
from deciban.tuning.binning import Values
from deciban.views.base import Tunable
from deciban.views.cells import CellTable, LevelTable
from deciban.views.ordered import ordered
from deciban.views.token_weights import TokenWeights
from deciban.views.tokens import Tokens
from deciban.views.trends import Rank, Slope

_FEWEST_BINS, _MOST_BINS, _ROWS_PER_BIN = 32, 128, 8
#: A slope stops at these quantiles, so that an outlier cannot outweigh the other columns.
_CLIP = 0.001
#: The lengths between these two add nothing to them.
_RUNS_OF_CHARACTERS = (3, 5)
_PARTS = {"weekday": range(6), "month": range(1, 12), "hour": range(23)}


def slope(found: Values) -> Slope | None:
    """The standardised number, if it has a spread that a float can hold."""
    low, high = found.quantile(_CLIP), found.quantile(1 - _CLIP)
    if not 1e-290 < high - low < 1e290:
        return None
    shares = (found.values.clip(low, high) - low) / (high - low)
    mean = float(np.average(shares, weights=found.weights))
    deviation = float(np.average((shares - mean) ** 2, weights=found.weights)) ** 0.5
    span = high - low
    return Slope(low=low, high=high, mean=min(low + mean * span, high), deviation=deviation * span)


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
            return Bins(name, Values.of(batch, name).edges(n_bins))
        found = batch.levels(name)
        sizes = np.bincount(found.codes + 1, batch.weights, len(found.values) + 1)[1:]
        commonest = sorted(zip((-sizes).tolist(), found.values, strict=True))[:n_levels]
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


def with_order(views: list[View]) -> list[View]:
    """The views for the steps of an amount. Trends tilt, and tables give their means too."""
    more = [replace(view, family=family) for view in views if (family := ordered(view.family))]
    return [view for view in views if not isinstance(view.family, Slope | Rank)] + more


def spelling_views(column: Column, ngrams: int, characters: bool, weights: bool) -> list[View]:
    """A text's further views: of its runs of `characters`, and of `weights` for all its tokens."""
    runs = _RUNS_OF_CHARACTERS if characters else ()
    families: list[Tunable] = [
        Tokens(shape=shape, order=n, characters=True) for n in runs for shape in ("sharp", "smooth")
    ]
    if weights:
        families += [TokenWeights(order=n + 1) for n in range(ngrams)]
        families += [TokenWeights(order=n, characters=True) for n in runs]
    return [View(family, (column.name,)) for family in families]


def _families(column: Column, batch: Batch, ngrams: int) -> list[Tunable]:
    shapes = ("length", *SHAPES)
    if column.stored == "text":
        return [Tokens(shape=shape, order=n + 1) for n in range(ngrams) for shape in shapes]  # type: ignore[arg-type]
    if column.kind == "embedding":
        return []  # Its views are those of meaning.
    if column.stored == "matrix":
        # Which entries occur says little where most of them do, so their amounts are read too.
        return [Tokens(shape=s, weighting=w) for w in ("unit", "counts") for s in shapes]  # type: ignore[arg-type]
    if column.stored == "levels":
        return [LevelTable()]
    if column.traits.period:
        return [CellTable(axes=(Bins.around(column.name, column.traits.period),))]
    if column.traits.binary:
        return [CellTable(axes=(Bins(column.name, (0.5,)),))]
    values, n_rows = Values.of(batch, column.name), np.isfinite(batch.numbers(column.name)).sum()
    n_bins = min(max(int(n_rows) // _ROWS_PER_BIN, _FEWEST_BINS), _MOST_BINS)
    bins = Bins(column.name, values.edges(n_bins))
    families: list[Tunable] = [CellTable(axes=(axis,)) for axis in (bins, *_date_parts(column))]
    if len(bins.edges) > 1:
        families += [Rank(axis=bins), *filter(None, [slope(values)])]
    return families
