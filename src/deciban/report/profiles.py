"""What there is to draw about a column or a pair: a line, bars or a heat map."""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from deciban.counts import Axis, Bins, Levels
from deciban.display.wording import spelled
from deciban.forms import Form
from deciban.forms.base import summed_scores
from deciban.forms.slots import axis_title, cell_names, is_whole, slot_names
from deciban.kernels.arrays import Floats, Ints
from deciban.model import Model
from deciban.model.explanations import strongest
from deciban.model.explanations.contrasts import against_the_rest
from deciban.model.explanations.value_counts import ColumnCounts, ValueCounts
from deciban.tables import Batch, Column

_MOST_ITEMS = 14
_MOST_LEVELS_IN_A_MAP = 12
_MOST_VALUES = 10
_LINE_POINTS = 400
_DISPLAY_BINS = 36


@dataclass(frozen=True, eq=False)
class Bars:
    """Levels, words or cells, with each class's evidence against the rest: (items, classes).

    `counts` has one more column, for rows of classes that are not told apart.
    """

    names: list[str]
    decibans: Floats
    counts: Floats
    #: How many items there are to choose from.
    n_items: int
    are_words: bool = False


@dataclass(frozen=True, eq=False)
class Line:
    """Each class's evidence against the rest, along a number or a date: (points, classes)."""

    column: Column
    x: Floats
    decibans: Floats
    values: ValueCounts
    #: Where a long tail is squeezed: x is then even in asinh(x / knee).
    knee: float | None
    #: The evidence of a missing value: (classes,).
    missing: Floats

    def densities(self) -> tuple[Floats, Floats]:
        """The corners of each class's histogram: (points,) and (points, classes)."""
        edges = self.x[
            np.unique(np.linspace(0, len(self.x) - 1, _DISPLAY_BINS).round().astype(int))
        ]
        # Bins end where the counts do, or rounding would show as a comb.
        edges = np.unique(
            self.values.edges[np.abs(self.values.edges[:, None] - edges).argmin(axis=0)]
        )
        edges = edges if len(edges) > 2 else np.unique(self.values.edges)
        widths = np.diff(np.arcsinh(edges / self.knee) if self.knee else edges)
        density = (
            self.values.rebinned(edges)
            / self.values.counts.sum(axis=0).clip(1e-300)
            / widths[:, None]
        )
        return edges.repeat(2)[1:-1], density.repeat(2, axis=0)


@dataclass(frozen=True, eq=False)
class HeatMap:
    """The evidence and the rows in the cells of two axes: (first, second, classes)."""

    titles: tuple[str, ...]
    names: list[list[str]]
    ordered: list[bool]
    decibans: Floats
    counts: Floats


Profile: TypeAlias = Bars | Line | HeatMap


def facets(forms: list[Form]) -> list[list[Form]]:
    """The forms of a column or a pair, in the sets that can share a picture."""
    apart = [f for f in forms if len(f.axes) > 1 or any(map(_part, f.axes))]
    together = [form for form in forms if form not in apart]
    return [together] * bool(together) + [[form] for form in apart]


def _part(axis: Axis) -> str | None:
    return axis.part if isinstance(axis, Bins) else None


def titles(facet: list[Form]) -> tuple[str, ...]:
    """The columns of a facet, with the part of a date that it reads."""
    return tuple(map(axis_title, facet[0].axes)) or facet[0].columns


def profile(counted: ColumnCounts, facet: list[Form]) -> Profile | None:
    """None where the counts hold nothing to show."""
    model, form = counted.model, facet[0]
    column = model.schema[form.columns[0]]
    if column.stored in ("text", "matrix"):
        return _words(model, column.name)
    for items in form.items(model.schema, model.counts):
        decibans, counts = against_the_rest(items.scores, model.counts.weights), items.counts
        if len(form.axes) == 2:
            return _heat_map(model, form, decibans, counts)
        if len(form.axes) > 2 or isinstance(form.axes[0], Levels) or _part(form.axes[0]):
            return _cells(model, form, decibans, counts)
    values = counted.values(column.name)
    return None if values is None else _numbers(model, column, facet, values)


def _with_others(counts: Floats) -> Floats:
    return np.pad(counts, [(0, 0), (0, 1)])


def _words(model: Model, name: str) -> Bars | None:
    classes = model.counts.classes
    markers = strongest(model, column=name, most=max(_MOST_ITEMS // len(classes), 1))
    if len(markers) > _MOST_ITEMS:
        markers = sorted(markers, key=lambda m: -m.decibans * math.log1p(m.count))[:_MOST_ITEMS]
    places = model.counts.positions(marker.label for marker in markers).tolist()
    sign = [-1, 1] if len(classes) == 2 else [1] * len(classes)
    order = sorted(
        zip(places, markers, strict=True),
        key=lambda x: (
            x[0] if 2 < len(classes) <= _MOST_ITEMS // 2 else 0,
            -sign[x[0]] * x[1].decibans,
        ),
    )
    decibans = np.full((len(markers), len(classes)), -np.inf)
    counts = np.zeros((len(markers), len(classes) + 1))
    for i, (c, marker) in enumerate(order):
        rest = 1 - c if len(classes) == 2 else -1
        decibans[i, c] = marker.decibans
        counts[i, c], counts[i, rest] = marker.count, marker.total - marker.count
        if len(classes) == 2:
            decibans[i, rest] = -marker.decibans
    names = [marker.value for _, marker in order]
    return Bars(names, decibans, counts, len(names), are_words=True) if names else None


def _cells(model: Model, form: Form, decibans: Floats, counts: Floats) -> Bars | None:
    rows = counts.sum(axis=1)
    filled = np.flatnonzero(rows)
    merit = (decibans.clip(0) * np.log1p(counts)).max(axis=1)
    if _part(form.axes[0]) is None or len(form.axes) > 1:
        shown = filled[np.argsort(-merit[filled], kind="stable")[:_MOST_ITEMS]]
    else:
        shown = filled
    if isinstance(form.axes[0], Levels) or len(form.axes) > 1:
        by = -decibans[shown, 1] if counts.shape[1] == 2 else -rows[shown]
        shown = shown[np.argsort(by, kind="stable")]
    names = cell_names(form.axes, model.schema, shown)
    return Bars(names, decibans[shown], _with_others(counts[shown]), len(filled)) if names else None


def _heat_map(model: Model, form: Form, decibans: Floats, counts: Floats) -> HeatMap:
    shape = [*(axis.size for axis in form.axes), -1]
    decibans, counts = decibans.reshape(shape), counts.reshape(shape)
    kept: list[Ints] = []
    for axis, rows in zip(
        form.axes, (counts.sum(axis=(1, 2)), counts.sum(axis=(0, 2))), strict=True
    ):
        commonest = np.argsort(-rows, kind="stable")[: np.count_nonzero(rows)]
        kept.append(
            np.sort(commonest[: _MOST_LEVELS_IN_A_MAP if isinstance(axis, Levels) else None])
        )
    slots = [slot_names(axis, model.schema[axis.column]) for axis in form.axes]
    names = [[own[i] for i in shown] for own, shown in zip(slots, kept, strict=True)]
    ordered = [isinstance(axis, Bins) for axis in form.axes]
    return HeatMap(titles([form]), names, ordered, decibans[np.ix_(*kept)], counts[np.ix_(*kept)])


def _numbers(model: Model, column: Column, facet: list[Form], values: ValueCounts) -> Bars | Line:
    weights = model.counts.weights

    def evidence(x: Floats) -> Floats:
        scores = summed_scores(facet, Batch(len(x), {column.name: x}), len(weights))
        return against_the_rest(scores, weights)

    missing = weights - values.counts.sum(axis=0)
    missing[missing < 1e-9 * weights] = 0.0
    if len(values.points) <= _MOST_VALUES and not values.fitted:
        names = [spelled(column.traits.value(x)) for x in values.points.tolist()] + ["missing"]
        names = slot_names(values.bins, column) if values.bins else names
        counts = np.vstack([values.counts, missing])
        shown = np.flatnonzero(counts.any(axis=1))
        decibans = evidence(np.append(values.points, np.nan))[shown]
        return Bars([names[i] for i in shown], decibans, _with_others(counts[shown]), len(shown))
    low, lower, median, high = values.quantiles([0.005, 0.25, 0.5, 0.995]).tolist()
    if low == high:
        low, high = values.points[0], values.points[-1]
    knee = None
    if column.traits.amount and median >= 0 and high - median > 12 * (median - low):
        knee = float(max(lower, values.points[values.points > 0][0], high * 1e-6))
        x = knee * np.sinh(
            np.linspace(math.asinh(low / knee), math.asinh(high / knee), _LINE_POINTS)
        )
    else:
        x = np.linspace(low, high, _LINE_POINTS)
    if any(form.is_whole for form in facet) or (values.bins and is_whole(values.bins)):
        x = np.unique(x.round())
    return Line(column, x, evidence(x), values, knee, evidence(np.array([np.nan]))[0])
