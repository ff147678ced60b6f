"""Keeping the axes of a model's tables true to its rows, as those come and go."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import compress

import numpy as np
from msgspec import structs

from deciban.counts import Axis, Bins, CellsOf, Counts, Levels, Tally
from deciban.kernels.arrays import Flags, Floats
from deciban.model import Model, View
from deciban.tables import Batch, Schema
from deciban.tuning.binning import Values, rounded_out
from deciban.views.base import Tunable
from deciban.views.trends import Slope

#: An axis in a grid of one, two or three joins its bins in twos once it has more than this.
_MOST_EDGES = {1: 192, 2: 36, 3: 15}
#: One wild value must not stretch a span by more than so many times its width.
_FURTHEST = 2.0


def axes_of(view: View, schema: Schema) -> tuple[Axis, ...]:
    return next((m.axes for m in view.measures(schema) if isinstance(m, CellsOf)), ())


def regridded(model: Model, views: Iterable[View]) -> Model:
    """The model with the same views on other axes, and its counts moved to those."""
    schema, views, statistics = model.schema, tuple(views), dict(model.counts.statistics)
    for old, new in zip(model.recipe.views, views, strict=True):
        before, after = axes_of(old, schema), axes_of(new, schema)
        if before != after:
            tally = model.counts[CellsOf(before)]
            moves = np.ix_(*(a.slots_in(b) for a, b in zip(before, after, strict=True)))  # type: ignore[arg-type]
            places = np.ravel_multi_index(moves, [axis.size for axis in after]).ravel()
            table = np.zeros((CellsOf(after).size, len(tally.rows)))
            np.add.at(table, places, tally.table)
            statistics[CellsOf(after)] = Tally.of(table, tally.rows)
    recipe = replace(model.recipe, views=views, is_exact=False)
    counts = replace(model.counts, statistics=statistics).only(recipe.measures(schema))
    return replace(model, recipe=recipe, counts=counts)


def with_axes(view: View, moved: Mapping[Axis, Axis]) -> View:
    family = view.family
    return replace(view, family=family.with_axes(moved)) if isinstance(family, Tunable) else view


def _grids(model: Model) -> list[CellsOf]:
    """Those of one axis come first."""
    grids = [measure for measure in model.counts.statistics if isinstance(measure, CellsOf)]
    return sorted(grids, key=lambda grid: len(grid.axes))


def widened(model: Model, batch: Batch) -> Model:
    """The model with bins for the values that lie beyond those that it has counted."""
    moved: dict[Axis, Axis] = {}
    for axis, n_axes in {x: len(grid.axes) for grid in _grids(model) for x in grid.axes}.items():
        if isinstance(axis, Bins) and axis.span:
            x = batch.numbers(axis.column)
            if np.fmin.reduce(x) < axis.span[0] or np.fmax.reduce(x) > axis.span[1]:
                moved[axis] = _widened(axis, Values.of(batch, axis.column), _MOST_EDGES[n_axes])
    return regridded(model, (with_axes(v, moved) for v in model.recipe.views)) if moved else model


def _widened(axis: Bins, found: Values, most: int) -> Bins:
    assert axis.span is not None
    edges, span, width = set(axis.edges), list(axis.span), axis.span[1] - axis.span[0]
    for end, sign in enumerate((-1, 1)):
        distances = sign * (found.values - span[end])
        if not (beyond := distances > 0).any() or not np.isfinite(distances.max() + width):
            continue
        outside, distances = Values._make(x[beyond] for x in found), distances[beyond]
        typical = np.median(distances) if outside.sizes.sum() >= 5 or not width else 0.0
        reach = min(distances.max(), _FURTHEST * max(width, typical))
        n_bins = np.ceil((len(axis.edges) + 1) * reach / width) if width else most
        edges |= {float(span[end] + sign * min(distances.min() / 2, 0.5))}
        edges |= set(outside.edges(int(min(n_bins, most // 2))))
        # A bin's width to spare keeps a number that creeps upwards from adding a bin for each row.
        span[end] += sign * (reach + width / (len(axis.edges) + 1) * (len(axis.edges) > 8))
    kept = sorted(edges)
    while len(kept) > most:
        kept = kept[1::2]
    return structs.replace(axis, edges=tuple(kept), span=rounded_out(*span))


def pruned(model: Model, removed: Counts, batch: Batch) -> Model:
    """The model without the levels, edges and ends of ranges that only some removed rows had."""
    moved: dict[Axis, Axis] = {}
    for measure in _grids(model):
        shape = [axis.size for axis in measure.axes]
        left, gone = (counts[measure].sums().reshape(shape) for counts in (model.counts, removed))
        for at, axis in enumerate(measure.axes):
            others = tuple(np.delete(np.arange(len(shape)), at))
            is_emptied = (left.sum(axis=others) == 0) & (gone.sum(axis=others) > 0)
            if axis not in moved and (found := _pruned(axis, is_emptied, batch)) != axis:
                moved[axis] = found
    if not moved:
        return model
    spans = {x.column: x.span for x in reversed(moved.values()) if isinstance(x, Bins) and x.span}
    views = (
        replace(view, family=view.family.within(*spans[view.columns[0]]))
        if isinstance(view.family, Slope) and view.columns[0] in spans
        else with_axes(view, moved)
        for view in model.recipe.views
    )
    return regridded(model, views)


def _pruned(axis: Axis, is_emptied: Flags, batch: Batch) -> Axis:
    if isinstance(axis, Levels):
        return Levels(axis.column, tuple(compress(axis.levels, ~is_emptied)))
    if axis.span is None:
        return axis
    # An emptied bin joins the next above it that has rows, or else the last below.
    edges: Floats = np.array(axis.edges)[np.flatnonzero(~is_emptied[:-1])[:-1]]
    (low, high), x = axis.span, batch.numbers(axis.column)
    if len(edges) > 1:
        near = (high - low) / 10
        inner = rounded_out(2 * edges[0] - edges[1], 2 * edges[-1] - edges[-2])
        low = max(low, inner[0]) if (x <= low + near).any() else low
        high = min(high, inner[1]) if (x >= high - near).any() else high
    return structs.replace(axis, edges=tuple(edges.tolist()), span=(low, high))


def covering(ours: Axis, theirs: Axis) -> Axis:
    """Our axis, with the levels of theirs, or its bins beyond our span."""
    if isinstance(ours, Levels) and isinstance(theirs, Levels):
        return Levels(ours.column, tuple(sorted({*ours.levels, *theirs.levels})))
    if isinstance(ours, Bins) and isinstance(theirs, Bins) and ours.span and theirs.span:
        low, high = ours.span
        edges = {*ours.edges, *(edge for edge in theirs.edges if not low <= edge <= high)}
        span = min(low, theirs.span[0]), max(high, theirs.span[1])
        return structs.replace(ours, edges=tuple(sorted(edges)), span=span)
    return ours
