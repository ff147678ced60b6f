"""Pictures of a column or a pair: its evidence, and where its training rows lay."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deciban.counts import Axis, Bins, Levels
from deciban.display import pictures
from deciban.display.html import notebook
from deciban.display.pictures import NEUTRAL, Bar, Bars, Cell, Chart, Grid, Picture, Scale, Series
from deciban.display.wording import amount, rounded_out, share, spelled, tally, title
from deciban.forms import Form
from deciban.forms.slots import axis_title, is_whole, slot_names
from deciban.forms.terms import Items
from deciban.kernels.arrays import Floats, Ints
from deciban.model.explanations.ranking import (
    ColumnCounts,
    Outcomes,
    ValueCounts,
    outcomes_of,
    ranked_columns,
    ranking_bars,
)
from deciban.model.fitted import Model
from deciban.model.summary import summarise
from deciban.tables import Column
from deciban.tables.output import Table

# What fits on a screen.
_MOST_BARS, _MOST_LEVELS_IN_A_GRID, _MOST_COLUMNS_IN_A_CELL, _MOST_VALUES = 14, 12, 6, 10
_LINE_POINTS, _HISTOGRAM_BINS = 400, 36
# Less evidence than this is rounding, and favours nothing.
_NOTHING = 1e-9


@dataclass(frozen=True)
class Profile:
    evidence: Picture
    distribution: Picture
    remarks: Sequence[str] = ()


def facets(forms: list[Form]) -> list[list[Form]]:
    """The forms of a column or a pair, in the sets that can share a picture."""
    apart = [f for f in forms if len(f.axes) > 1 or any(map(_part, f.axes))]
    together = [form for form in forms if form not in apart]
    return [together] * bool(together) + [[form] for form in apart]


def _part(axis: Axis) -> str | None:
    return axis.part if isinstance(axis, Bins) else None


def facet_title(model: Model, facet: list[Form]) -> str:
    """Its columns in the model's order, with the part of a date that it reads."""
    axes = sorted(facet[0].axes, key=lambda axis: model.schema.input_names.index(axis.column))
    return title(list(map(axis_title, axes)) or facet[0].columns)


def strongest_facet(counted: ColumnCounts, some: list[list[Form]]) -> Profile | None:
    return profile(counted, max(some, key=counted.strength)) if some else None


def profile(counted: ColumnCounts, facet: list[Form]) -> Profile | None:
    """None where the counts hold nothing to show."""
    model, form = counted.model, facet[0]
    column, name = model.schema[form.columns[0]], facet_title(model, facet)
    if column.stored in ("text", "matrix"):
        return _strongest(counted, name, facet)
    for items in form.items(model.schema, model.counts):
        if len(form.axes) == 2:
            return _grids(counted, name, form.axes, items)
        if items.sparse:
            return _strongest(counted, name, [form])
        if _part(form.axes[0]):
            names = slot_names(form.axes[0], column)
            return _bars(counted, name, names, items.scores, items.counts)
    if (values := counted.values(column.name)) is None:
        return None
    is_few = len(values.points) <= _MOST_VALUES and not values.fitted
    return (_few_values if is_few else _curves)(counted, column, facet, values)


def _favoured(outcomes: Outcomes, evidence: Floats) -> tuple[float, str | None, str]:
    """One item's figure, its colour, and what it speaks for, unless the sign says that."""
    best = int(evidence.argmax())
    if not evidence[best] > _NOTHING:
        return 0.0, NEUTRAL, ""
    if outcomes.are_opposed:
        return float(evidence[outcomes.positive]), outcomes.colours[best], ""
    return float(evidence[best]), outcomes.colours[best], f"for {outcomes.names[best]}"


def _heading(outcomes: Outcomes) -> str:
    about = f"the {outcomes.noun} that it favours"
    if outcomes.positive is not None and outcomes.are_opposed:
        about = outcomes.names[outcomes.positive]
    return f"{outcomes.unit.capitalize()}: plus for {about}"


def _bars(
    counted: ColumnCounts, name: str, names: Sequence[str], scores: Floats, counts: Floats
) -> Profile | None:
    """A bar for each item that has enough rows to be shown."""
    outcomes, weighed, stacked = counted.outcomes, [], []
    evidence, members = outcomes.evidence(scores), outcomes.members(counts)
    for i in np.flatnonzero(counted.is_shown(rows := outcomes.rows(counts))).tolist():
        n, (value, colour, remark) = float(rows[i]), _favoured(outcomes, evidence[i])
        seen = f"seen {n:,.0f} times" if n >= 1.5 else "seen once"
        remark = f"{remark}, {seen}" if remark else seen
        weighed.append(Bar(names[i], value, outcomes.signed(value), colour, remark=remark))
        parts = [x for x in zip(members[i].tolist(), outcomes.colours, strict=True) if x[0]]
        parts.append((max(n - members[i].sum(), 0.0), NEUTRAL))
        stacked.append(Bar(names[i], max(n, members[i].sum()), tally(n), parts=parts))
    key = [x for x in zip(outcomes.names, outcomes.colours, strict=True) if x[1]]
    above = Bars(f"The evidence of {name}", weighed, _heading(outcomes), (), (0, outcomes.notable))
    below = Bars(f"Training rows by {name}", stacked, "Times seen", key)
    return Profile(above, below) if weighed else None


def _best(counted: ColumnCounts, scores: Floats, counts: Floats) -> Ints:
    """The items that mark each outcome best, in turn, and grouped by the one that they favour."""
    outcomes = counted.outcomes
    evidence, rows = outcomes.evidence(scores), outcomes.rows(counts)
    merits = (evidence * np.log1p(outcomes.members(counts))).max(axis=1)
    favoured, shown = evidence.argmax(axis=1), np.flatnonzero(counted.is_shown(rows))
    order = shown[np.lexsort((-merits[shown], rows[shown] < 1.5, favoured[shown]))]
    turns = np.arange(len(order)) - favoured[order].searchsorted(favoured[order])
    best = order[np.lexsort((-merits[order], turns))[:_MOST_BARS]]
    if outcomes.are_opposed:
        return np.asarray(best[np.argsort(-evidence[best, outcomes.positive], kind="stable")])
    return np.asarray(best[np.lexsort((-evidence[best].max(axis=1), favoured[best]))])


def _strongest(counted: ColumnCounts, name: str, facet: list[Form]) -> Profile | None:
    """Words, levels or the cells of a triple: as many as fit."""
    model, found, n_items = counted.model, list[tuple[str, Floats, Floats]](), 0
    for items in (x for form in facet for x in form.items(model.schema, model.counts)):
        if items.spell is not None:
            best = _best(counted, items.scores, items.counts)
            found += zip(items.spell(best), items.scores[best], items.counts[best], strict=True)
            n_items += counted.is_shown(counted.outcomes.rows(items.counts)).sum()
    if not found:
        return None
    names, *figures = zip(*found, strict=True)
    scores, counts = map(np.array, figures)
    best = _best(counted, scores, counts)
    drawn = _bars(counted, name, [names[i] for i in best], scores[best], counts[best])
    remarks = [f"the {len(best)} strongest of {n_items:,}"] * int(len(best) < n_items)
    remarks += ["in a row of typical length"] * (not facet[0].axes)
    return drawn and replace(drawn, remarks=remarks)


def _grids(counted: ColumnCounts, name: str, axes: Sequence[Axis], items: Items) -> Profile | None:
    outcomes, evidence = counted.outcomes, counted.outcomes.evidence(items.scores)
    rows = outcomes.rows(items.counts).reshape([axis.size for axis in axes])
    rows = rows * counted.is_shown(rows)
    if not rows.any():
        return None
    kept = []
    for axis, totals in zip(axes, (rows.sum(axis=1), rows.sum(axis=0)), strict=True):
        commonest = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
        most = _MOST_LEVELS_IN_A_GRID if isinstance(axis, Levels) else None
        kept.append(np.sort(commonest[:most]))
    slots = [slot_names(axis, counted.model.schema[axis.column]) for axis in axes]
    names = [[own[i] for i in shown] for own, shown in zip(slots, kept, strict=True)]
    cells = np.arange(rows.size).reshape(rows.shape)[np.ix_(*kept)]
    titles = [*map(axis_title, axes)]
    if cells.shape[0] < cells.shape[1]:  # The longer side runs down, where there is room for it.
        cells, names, titles = cells.T, names[::-1], titles[::-1]
    reach = np.abs(evidence[cells][rows.flat[cells] > 0]).max(initial=_NOTHING)

    def weighed(cell: int) -> Cell:
        if not (n := rows.flat[cell]):
            return Cell("")
        value, colour, remark = _favoured(outcomes, evidence[cell])
        remark = f"{remark} ({tally(n)})" if remark else tally(n)
        return Cell(outcomes.signed(value), abs(value) / reach, colour, remark)

    def counted_in(cell: int) -> Cell:
        return Cell(tally(rows.flat[cell]), rows.flat[cell] / rows.max())

    grids = [
        Grid(about, *names, [[*map(fill, row)] for row in cells.tolist()], (titles[0], titles[1]))  # type: ignore[arg-type, call-arg]
        for about, fill in [(f"The evidence of {name}", weighed), (f"Rows by {name}", counted_in)]
    ]
    return Profile(grids[0], grids[1], [_heading(outcomes).lower(), "the small figures are rows"])


def _few_values(
    counted: ColumnCounts, column: Column, facet: list[Form], values: ValueCounts
) -> Profile | None:
    names = [spelled(column.traits.value(x)) for x in values.points.tolist()] + ["missing"]
    names = slot_names(values.bins, column) if values.bins else names
    counts = np.vstack([values.counts, counted.outcomes.weights - values.counts.sum(axis=0)])
    scores = counted.scores_at(facet, np.append(values.points, np.nan))
    return _bars(counted, column.name, names, scores, counts.clip(0))


def _curves(
    counted: ColumnCounts, column: Column, facet: list[Form], values: ValueCounts
) -> Profile:
    outcomes, along = counted.outcomes, _along(column, values)
    x = along.spread(_LINE_POINTS)
    if any(form.is_whole for form in facet) or (values.bins and is_whole(values.bins)):
        x = np.unique(x.round()).clip(along.low, along.high)
    y = outcomes.evidence(counted.scores_at(facet, np.append(x, np.nan)))
    (gap, _, favours), y = _favoured(outcomes, y[-1]), y[:-1]
    colours, drawn, remarks = outcomes.colours, list(range(y.shape[1])), []
    if not all(colours):
        drawn = np.argsort(-np.ptp(y, axis=0), kind="stable")[:3].tolist()
        paints = dict(zip(drawn, pictures.COLOURS, strict=False))
        colours = [paints.get(c) for c in range(len(colours))]
        remarks.append("the three that it moves most")
    series = [Series(x, y[:, c], colours[c], outcomes.names[c]) for c in drawn]
    if outcomes.are_opposed and (c := outcomes.positive) is not None:
        sides = {c: y[:, c].clip(0), 1 - c: y[:, c].clip(max=0)}
        series = [replace(series[at], y=side, style="area") for at, side in sides.items()]
    if abs(gap) >= 0.05:
        remarks.append(f"if missing, {outcomes.signed(gap)} {favours}".strip())
    low, high = (1.08 * end([end(one.y) for one in series] + [0]) for end in (np.min, np.max))
    height = pictures.linear(outcomes.unit.capitalize(), low, high if high > low else 1.0)
    places, density = _densities(values, along, outcomes.members(values.counts)[:, drawn])
    lying = [
        Series(places, own, colours[c], outcomes.names[c], "area")
        for c, own in zip(drawn, density.T, strict=True)
    ]
    up = Scale("Density, as fitted" if values.fitted else "Density", 0, 1.05 * density.max() or 1)
    return Profile(
        Chart(f"The evidence of {column.name}", along, height, series),
        Chart(f"Training rows by {column.name}", along, up, lying, height=6),
        remarks,
    )


def _along(column: Column, values: ValueCounts) -> Scale:
    """A scale over nearly all the values, on which a long tail is squeezed."""
    low, lower, median, high = values.quantiles([0.005, 0.25, 0.5, 0.995]).tolist()
    is_skewed = median >= 0 and high - median > 12 * (median - low)
    low, high = rounded_out(*((low, high) if low < high else values.points[[0, -1]].tolist()))
    if not column.traits.amount:
        places = [low + (high - low) * at for at in (0.15, 0.5, 0.85)]
        return Scale(column.name, low, high, [(x, column.traits.label(round(x))) for x in places])
    if not is_skewed:
        return pictures.linear(column.name, low, high)
    knee = float(f"{max(lower, values.points[values.points > 0][0], high * 1e-6):.1g}")
    powers = 10.0 ** np.arange(np.ceil(np.log10(knee)), np.log10(high))
    marks = [0.0, *powers[:: 1 + len(powers) // 4].tolist()]
    ticks = [(mark, f"{mark:,.10g}") for mark in marks if mark >= low]
    return Scale(f"{column.name} (tail squeezed)", low, high, ticks, knee=knee)


def _densities(values: ValueCounts, along: Scale, members: Floats) -> tuple[Floats, Floats]:
    """A fitted curve, or else the corners of a histogram: (points,) and (points, outcomes)."""
    shares = members / members.sum(axis=0).clip(1e-300)
    if values.fitted:
        x, stretch = values.points, np.hypot(values.points, along.knee) if along.knee else 1.0
        inside = (x >= along.low) & (x <= along.high)
        return x[inside], (shares * (stretch / np.gradient(x))[:, None])[inside]
    # Bins end where the counts do, or rounding would show as a comb.
    nearest = np.abs(values.edges[:, None] - along.spread(_HISTOGRAM_BINS)).argmin(axis=0)
    edges = np.unique(values.edges[nearest])
    edges = edges if len(edges) > 2 else np.unique(values.edges)
    below = np.vstack([np.zeros(shares.shape[1]), np.cumsum(shares, axis=0)])
    masses = np.diff([np.interp(edges, values.edges, own) for own in below.T]).T
    density = masses / np.diff(along.even(edges))[:, None]
    return edges.repeat(2)[1:-1].clip(along.low, along.high), density.repeat(2, axis=0)


def model_cell(model: Model, name: str) -> str:
    """A model for a notebook: its outcomes, and what it learned of its strongest columns."""
    if not model.n_rows:
        return notebook(f"{name} holds no rows.")
    counted, ranked = ColumnCounts(model), ranked_columns(model)
    outcomes, total = outcomes_of(model, in_steps=True), model.n_rows
    (members,) = outcomes.members(outcomes.weights[None])
    each = zip(outcomes.labels, members.tolist(), strict=True)
    rows = [[str(label), tally(n), share(n / total)] for label, n in each]
    parts: list[Any] = [f"{name} has learned {tally(total)} rows."]
    parts.append(Table("", [model.schema.target or outcomes.noun, "Rows", "Share"], rows))
    parts += [ranking_bars(ranked[:_MOST_BARS])] * (len(ranked) > 1)
    parameters = {column.name: column.parameters for column in summarise(model)}
    for one in ranked[:_MOST_COLUMNS_IN_A_CELL]:
        found = strongest_facet(counted, facets(counted.groups[one.columns]))
        own = {} if model.scorer().is_tuned else parameters.get(one.column, {})
        if 0 < len(own) <= _MOST_BARS:
            lines = [[key, *map(amount, by.values())] for key, by in own.items()]
            headings = [one.column, *map(str, model.counts.classes)]
            parts.append(Table(f"The distribution of {one.column} in each class", headings, lines))
            parts += [found.distribution] if found and isinstance(found.evidence, Chart) else []
        elif found:
            parts.append(found.evidence)
    return notebook(*parts)
