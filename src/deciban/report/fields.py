"""A model's columns as the fields of a form, for `schemaForm` of fields.js."""

from collections.abc import Callable
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any

import numpy as np

from deciban.counts import Levels
from deciban.forms import Form
from deciban.kernels.arrays import Floats
from deciban.model import Model
from deciban.model.explanations import Strength, ranked_columns
from deciban.model.explanations.value_counts import ColumnCounts
from deciban.report.drivers import importances
from deciban.tables import Column
from deciban.views.trends import Slope

_TYPICAL_SHARE = 0.05

#: A name and a kind, the typical value to `start` with, and any `levels` or usual `range`.
Field = dict[str, Any]


def fields(model: Model, ranked: list[Strength] | None = None) -> list[Field]:
    """The columns that the model reads, strongest first, ready for JSON."""
    counted, ranked = ColumnCounts(model), ranked or ranked_columns(model)
    readers: dict[str, list[Form]] = {name: [] for name in importances(ranked)}
    for form in model.scorer().forms:
        for name in form.columns:
            readers[name].append(form)
    columns = [model.schema[name] for name, forms in readers.items() if forms]
    return [
        {"name": c.name, "kind": c.kind} | KINDS[c.kind](counted, c, readers[c.name])
        for c in columns
    ]


def _category(counted: ColumnCounts, column: Column, forms: list[Form]) -> Field:
    model, rows = counted.model, dict[str, float]()
    for form in forms:
        shape = [axis.size for axis in form.axes]
        items = next(form.items(model.schema, model.counts), None)
        grid = np.zeros(shape) if items is None else items.counts.sum(axis=1).reshape(shape)
        for at, axis in enumerate(form.axes):
            if isinstance(axis, Levels) and axis.column == column.name:
                totals = np.moveaxis(grid, at, 0).reshape(axis.size, -1).sum(axis=1)
                rows.update(zip(axis.levels, totals.tolist(), strict=False))
    is_typical = max(rows.values(), default=0) >= _TYPICAL_SHARE * model.counts.weights.sum()
    return {"levels": sorted(rows), "start": max(rows, key=rows.__getitem__) if is_typical else ""}


def _median(spell: Callable[[Column, float, Floats], str]) -> Callable[..., Field]:
    def field(counted: ColumnCounts, column: Column, forms: list[Form]) -> Field:
        if (values := counted.values(column.name)) is None:
            return {"start": ""}
        return {"start": spell(column, float(values.quantiles([0.5])[0]), values.points)}

    return field


def _tidy(column: Column, value: float, points: Floats) -> str:
    """The value, rounded to about a hundredth of the range."""
    reach = float(points[-1] - points[0]) or 1.0
    digits = 1 - int(np.floor(np.log10(min(reach, abs(value) or reach, 1e300))))
    return f"{round(value, digits) + 0.0:.15g}"


def _number(counted: ColumnCounts, column: Column, forms: list[Form]) -> Field:
    return _median(_tidy)(counted, column, forms) | {"range": _usual_range(counted, column.name)}


def _usual_range(counted: ColumnCounts, name: str) -> list[float] | None:
    """Where nearly all the training values lay, rounded outwards."""
    families = [view.family for view in counted.model.recipe.views if view.columns == (name,)]
    if slopes := [family for family in families if isinstance(family, Slope)]:
        low, high = slopes[0].low, slopes[0].high
    elif (values := counted.values(name)) is None:
        return None
    else:
        ends = values.quantiles([0.001, 0.999]) if values.fitted else values.edges[[0, -1]]
        low, high = ends.tolist()
    size = max(abs(low), abs(high)) / (high - low) if high > low else 1.0
    digits = 3 + int(np.log10(max(size, 1)))
    return [
        float(Context(digits, way).create_decimal(repr(end)))
        for end, way in [(low, ROUND_FLOOR), (high, ROUND_CEILING)]
    ]


#: Each that is no matrix has its input in `KINDS` of fields.js.
KINDS: dict[str, Callable[[ColumnCounts, Column, list[Form]], Field]] = {
    "number": _number,
    "boolean": _median(_tidy),
    "date": _median(lambda column, x, _: f"{str(column.traits.value(x))[:10]}T12:00"),
    "time": _median(lambda column, x, _: str(column.traits.value(x))[:5]),
    "category": _category,
    "address": lambda *_: {"start": ""},
    "text": lambda *_: {"start": ""},
    "vector": lambda *_: {"start": ""},
    "embedding": lambda *_: {"start": ""},
}
