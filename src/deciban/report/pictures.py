"""The page's pictures of a column or a pair: bars, lines or a table of shaded cells."""

from dataclasses import dataclass, field, replace

import numpy as np

from deciban.display.wording import signed, title
from deciban.kernels.arrays import Floats
from deciban.model.explanations import Strength
from deciban.model.explanations.ranking import strength
from deciban.model.explanations.value_counts import ColumnCounts
from deciban.report.charts import Chart, Scale, Series, linear
from deciban.report.naming import NamedClass
from deciban.report.profiles import Bars, HeatMap, Line, facets, profile, titles

_MOST_PICTURES = 20
_MOST_LINES = 6
#: Less evidence than this, in decibans, is not worth a mention.
FAINT = 0.005


@dataclass(frozen=True)
class Bar:
    """A value's evidence for the class that it `favours`, if any, and its training rows."""

    name: str
    favours: NamedClass | None
    decibans: float
    rows: float


@dataclass(frozen=True)
class Picture:
    title: str
    remarks: list[str]
    bars: list[Bar] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    #: A pair's titles, the names across, and for each name down a bar per cell.
    grid: tuple[tuple[str, str], list[str], list[tuple[str, list[Bar]]]] | None = None
    counted: str = "Rows"


def pictures(
    counted: ColumnCounts, ranked: list[Strength], classes: list[NamedClass], positive: int | None
) -> list[Picture]:
    """Those of the strongest columns and pairs."""
    model, drawn = counted.model, []
    groups = model.scorer().by_columns
    keys = [found.columns for found in ranked if groups[found.columns]][:_MOST_PICTURES]
    found = [(strength(counted, own), key, own) for key in keys for own in facets(groups[key])]
    for decibans, key, facet in sorted(found, key=lambda x: -x[0])[:_MOST_PICTURES]:
        if (shown := profile(counted, facet)) is None:
            continue
        name = title(sorted(titles(facet), key=lambda name: key.index(name) if name in key else -1))
        remarks = [
            "read together" if len(key) > 1 else model.schema[key[0]].kind,
            f"{decibans:,.2f} decibans on average" if decibans >= FAINT else "",
            "it corrects other columns" if decibans <= -FAINT and model.recipe.tuning else "",
        ]
        picture = Picture(name, list(filter(None, remarks)))
        if isinstance(shown, Bars):
            drawn.append(_with_bars(picture, shown, classes))
        elif isinstance(shown, HeatMap):
            drawn.append(_with_grid(picture, shown, classes))
        else:
            drawn.append(_with_lines(picture, shown, classes, positive))
    return drawn


def _bar(name: str, decibans: Floats, counts: Floats, classes: list[NamedClass]) -> Bar:
    best = int(decibans.argmax())
    favours = classes[best] if decibans[best] > 1e-9 else None
    return Bar(name, favours, max(float(decibans[best]), 0.0), float(counts.sum()))


def _with_bars(picture: Picture, found: Bars, classes: list[NamedClass]) -> Picture:
    each = zip(found.names, found.decibans, found.counts, strict=True)
    picture = replace(picture, bars=[_bar(*item, classes) for item in each])
    if found.are_words:
        remarks = [*picture.remarks, "the strongest, in a row of typical length"]
        return replace(picture, remarks=remarks, counted="Times seen")
    if found.n_items > len(found.names):
        remark = f"the {len(found.names)} strongest of {found.n_items:,}"
        return replace(picture, remarks=[*picture.remarks, remark])
    return picture


def _with_grid(picture: Picture, found: HeatMap, classes: list[NamedClass]) -> Picture:
    # The longer side runs down, where there is room for it.
    down, across = (0, 1) if len(found.names[0]) >= len(found.names[1]) else (1, 0)
    decibans, counts = (x.swapaxes(0, down) for x in (found.decibans, found.counts))
    lines = [
        (name, [_bar("", *cell, classes) for cell in zip(decibans[i], counts[i], strict=True)])
        for i, name in enumerate(found.names[down])
    ]
    names = found.titles[down], found.titles[across]
    return replace(picture, grid=(names, found.names[across], lines))


def _with_lines(
    picture: Picture, found: Line, classes: list[NamedClass], positive: int | None
) -> Picture:
    remarks, along = list(picture.remarks), _along(found)
    largest = np.sort(np.argsort(-found.values.counts.sum(axis=0), kind="stable")[:_MOST_LINES])
    if len(largest) < len(classes):
        # Classes beyond the palette have no colours, so only one can be drawn.
        largest = np.array([np.ptp(found.decibans, axis=0).argmax()])
        remarks.append("the class that it moves most")
    if found.missing.max() >= 0.05:
        favoured = classes[int(found.missing.argmax())].name
        remarks.append(f"if missing, {signed(found.missing.max())} for {favoured}")
    if len(classes) == 2:
        c = 1 if positive is None else positive
        y, heading = found.decibans[:, c], f"Decibans for {classes[c].name}"
        series = [
            Series(found.x, y.clip(0), classes[c].colour, classes[c].name, filled=True),
            Series(found.x, y.clip(max=0), classes[1 - c].colour, classes[1 - c].name, filled=True),
        ]
    else:
        y, heading = found.decibans[:, largest], "Decibans for the class, against the rest"
        series = [
            Series(found.x, found.decibans[:, c], classes[c].colour, classes[c].name)
            for c in largest
        ]
    height = linear(heading, min(y.min(), -1) * 1.08, max(y.max(), 1) * 1.08)
    x, density = found.densities()
    density = density[:, largest] / (density[:, largest].max() or 1.0)
    lying = [
        Series(x.clip(along.low, along.high), own, classes[c].colour, filled=True)
        for c, own in zip(largest, density.T, strict=True)
    ]
    where = "Where each class's training rows lay" + ", as fitted" * found.values.fitted
    charts = [
        Chart(f"The evidence of {picture.title}", along, height, series),
        Chart(f"Training rows by {picture.title}", along, Scale(where, 0, 1.05, []), lying),
    ]
    return replace(picture, remarks=remarks, charts=charts)


def _along(found: Line) -> Scale:
    column, low, high, knee = found.column, float(found.x[0]), float(found.x[-1]), found.knee
    if not column.traits.amount:
        places = [low + (high - low) * at for at in (0.15, 0.5, 0.85)]
        return Scale(column.name, low, high, [(x, column.traits.label(round(x))) for x in places])
    if not knee:
        return linear(column.name, low, high)
    powers = 10.0 ** np.arange(np.ceil(np.log10(knee)), np.log10(high))
    marks = [0.0] * (low <= 0) + powers[:: 1 + len(powers) // 4].tolist()
    ticks = [(mark, f"{mark:,.10g}") for mark in marks if mark >= low]
    return Scale(f"{column.name} (tail squeezed)", low, high, ticks, lambda x: np.arcsinh(x / knee))
