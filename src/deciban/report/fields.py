"""A model's columns as the fields of a form, for `schemaForm` of fields.js."""

from collections.abc import Callable
from typing import Any

import numpy as np

from deciban.display.wording import rounded_out
from deciban.forms import Curve, Form
from deciban.kernels.arrays import Floats
from deciban.model import Model
from deciban.model.explanations import Strength, ranked_columns
from deciban.model.explanations.explainer import scorer_parts
from deciban.report.drivers import importances
from deciban.report.privacy import Shareable
from deciban.tables import Column

_TYPICAL_SHARE = 0.05

#: A name and a kind, the typical value to `start` with, and any `levels` or usual `range`.
Field = dict[str, Any]


def fields(model: Model, everything: bool = False) -> list[Field]:
    """The columns that the model reads, strongest first, ready for JSON.

    Rare levels are listed only with `everything`.
    """
    return fields_of(Shareable(model, everything=everything), ranked_columns(model))


def fields_of(shown: Shareable, ranked: list[Strength]) -> list[Field]:
    readers: dict[str, list[Form]] = {name: [] for name in importances(ranked)}
    for names, forms in shown.groups.items():
        for name in names:
            readers[name] += forms
    # A column may count only in rows with gaps, by its trend, or by whether it is filled.
    scorer = shown.model.scorer()
    asked = {trend.column for trend in scorer.trends}
    for part, _ in scorer_parts(scorer):
        for form in part.forms:
            readers |= {name: [shown.form(form)] for name in form.columns if not readers[name]}
    if gaps := scorer.gaps:
        asked |= {c.name for c, costs in zip(gaps.columns, gaps.costs, strict=True) if costs.any()}
    columns = [shown.model.schema[name] for name, own in readers.items() if own or name in asked]
    return [
        {"name": c.name, "kind": c.kind} | KINDS[c.kind](shown, c, readers[c.name]) for c in columns
    ]


def _category(shown: Shareable, column: Column, forms: list[Form]) -> Field:
    model, rows = shown.model, dict[str, float]()
    for form in forms:
        items = next(form.items(model.schema, model.counts), None)
        for level, total in shown.level_rows(column.name, form.axes, items and items.counts):
            rows[level] = max(total, rows.get(level, 0.0))
    if not forms:  # Only whether it is filled counts, so any level will do to start with.
        rows = dict.fromkeys(sorted(shown.words(column.name)), model.n_rows)
    is_typical = max(rows.values(), default=0) >= _TYPICAL_SHARE * model.n_rows
    return {"levels": sorted(rows), "start": max(rows, key=rows.__getitem__) if is_typical else ""}


def _median(spell: Callable[[Column, float, Floats], str]) -> Callable[..., Field]:
    def field(shown: Shareable, column: Column, forms: list[Form]) -> Field:
        if (values := shown.values(column.name)) is None:
            return {"start": ""}
        return {"start": spell(column, float(values.quantiles([0.5])[0]), values.points)}

    return field


def _tidy(column: Column, value: float, points: Floats) -> str:
    """The value, rounded to about a hundredth of the range."""
    reach = float(points[-1] - points[0]) or abs(value) or 1.0
    digits = 1 - int(np.floor(np.log10(min(reach, abs(value) or reach, 1e300))))
    text = f"{round(value, digits) + 0.0:.15g}"
    return text.replace(".", ",") if column.spelling == "comma" else text


def _number(shown: Shareable, column: Column, forms: list[Form]) -> Field:
    """Its range is where nearly all the training values lay."""
    ends = next((form.clip for form in forms if isinstance(form, Curve) and form.clip), None)
    if ends is None and (values := shown.values(column.name)) is not None:
        low, high = values.quantiles([0.001, 0.999]) if values.fitted else values.edges[[0, -1]]
        ends = float(low), float(high)
    found = {"range": ends and rounded_out(*ends), "decimal": column.spelling}
    return _median(_tidy)(shown, column, forms) | found


#: Each that is no matrix has its input in `KINDS` of fields.js.
KINDS: dict[str, Callable[[Shareable, Column, list[Form]], Field]] = {
    "number": _number,
    "boolean": _median(lambda column, x, _: f"{x:.0f}"),
    "date": _median(lambda column, x, _: f"{str(column.traits.value(x))[:7]}-15"),
    "time": _median(lambda column, x, _: f"{str(column.traits.value(x))[:2]}:00"),
    "category": _category,
    **dict.fromkeys(["address", "text", "vector", "embedding"], lambda *_: {"start": ""}),
}
