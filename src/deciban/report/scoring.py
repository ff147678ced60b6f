"""A scorer as compressed JSON, for the page's form to score rows with."""

import base64
import json
import zlib
from typing import Any

import numpy as np

from deciban.counts import Axis, Bins, Levels
from deciban.forms import Curve, Form, Lookup, TokenSum
from deciban.kernels.arrays import Floats
from deciban.model import Scorer
from deciban.model.decisions import Costs, cost_matrix
from deciban.model.explanations import Strength
from deciban.model.explanations.terms import grouped
from deciban.model.explanations.value_counts import ColumnCounts
from deciban.model.explanations.wording import cell
from deciban.model.explanations.words import has_words
from deciban.tables import Column

#: With the pictures, the page then stays well under the 10 MB that mail servers commonly allow.
MOST_BYTES = 4_000_000
_MOST_SCORES = 2_500_000
_MOST_LEVELS = 20_000
# A text would need thousands of words for this rounding to reach a millionth.
_TOKEN_DECIMALS = 10
_TYPICAL_SHARE = 0.05


class NoForm(Exception):
    """Why the page has no form."""


def packed(counted: ColumnCounts, scorer: Scorer, costs: Costs, ranked: list[Strength]) -> str:
    """The model in base64, its strongest columns first. Raises `NoForm` if it cannot be had."""
    _check(scorer)
    groups, matrix = grouped(scorer), cost_matrix(costs, scorer.classes)
    names = dict.fromkeys(name for found in ranked for name in found.columns)
    tables: dict[str, list[Lookup]] = {name: [] for name in names}
    for form in scorer.forms:
        for name in form.columns if isinstance(form, Lookup) else ():
            tables[name].append(form)  # type: ignore[arg-type]
    read = {name for form in scorer.forms for name in form.columns}
    model = {
        "classes": [str(label) for label in scorer.classes],
        "prior": _numbers(scorer.log_prior),
        "offsets": _numbers(scorer.offsets),
        "costs": None if matrix is None else matrix.tolist(),
        "fields": [
            _field(counted, scorer.schema[name], tables[name]) for name in names if name in read
        ],
        "groups": [
            {"columns": key, "forms": list(map(_form, own))} for key, own in groups.items() if own
        ],
    }
    text = json.dumps(model, separators=(",", ":"), allow_nan=False)
    data = base64.b64encode(zlib.compress(text.encode()))
    if len(data) > MOST_BYTES:
        raise NoForm(f"The model is too large to embed in this page ({len(data) / 1e6:.1f} MB).")
    return data.decode()


def _check(scorer: Scorer) -> None:
    sums = [form for form in scorer.forms if isinstance(form, TokenSum)]
    if any(column.kind == "vector" for column in scorer.schema.columns):
        raise NoForm("The model reads vectors, which are not typed by hand.")
    if any(form.measure.tokeniser.pattern for form in sums):
        raise NoForm(
            "The model cuts words by its own pattern, which a browser would read otherwise."
        )
    tables = [form for form in scorer.forms if isinstance(form, Lookup)]
    size = sum(len(form.known_ids()) for form in sums) * len(scorer.classes)
    size += sum(form.table.size for form in tables)
    if size > _MOST_SCORES or any(a.size > _MOST_LEVELS for form in tables for a in form.axes):
        raise NoForm(f"The model is too large to embed in this page ({size:,} scores).")


def _numbers(values: Any) -> Any:
    """Nested lists. JSON has no infinity, so it is written as JavaScript's Number reads it."""
    array = np.asarray(values, np.float64)
    cells = array.astype(object)
    cells[array == np.inf], cells[array == -np.inf] = "Infinity", "-Infinity"
    return cells.tolist()


def _field(counted: ColumnCounts, column: Column, tables: list[Lookup]) -> dict[str, Any]:
    """An input of the form. It starts with a typical value, if there is one."""
    field: dict[str, Any] = {"name": column.name, "kind": column.kind, "start": ""}
    if column.kind == "category":
        rows: dict[str, float] = {}
        for form in tables:
            counts = counted.cells(form)
            grid = np.zeros(form.grid.shape) if counts is None else counts.reshape(form.grid.shape)
            for at, axis in enumerate(form.axes):
                if isinstance(axis, Levels) and axis.column == column.name:
                    totals = np.moveaxis(grid, at, 0).reshape(axis.size, -1).sum(axis=1)
                    rows.update(zip(axis.levels, totals.tolist(), strict=False))
        field["levels"] = sorted(rows)
        if max(rows.values(), default=0) >= _TYPICAL_SHARE * counted.model.counts.weights.sum():
            field["start"] = max(rows, key=rows.__getitem__)
    elif column.kind != "text" and (values := counted.values(column.name)):
        median = float(values.quantiles([0.5])[0])
        if column.kind == "date":
            field["start"] = f"{str(cell(median, 'date'))[:10]}T12:00"
        else:
            field["start"] = f"{_tidy(median, values.points):.15g}"
    return field


def _tidy(value: float, points: Floats) -> float:
    """The value, rounded to about a hundredth of the range."""
    reach = float(points[-1] - points[0]) or 1.0
    return round(value, 1 - int(np.floor(np.log10(min(reach, abs(value) or reach, 1e300))))) + 0.0


def _axis(axis: Axis) -> dict[str, Any]:
    if isinstance(axis, Bins):
        return {"column": axis.column, "size": axis.size, "edges": axis.edges, "part": axis.part}
    return {"column": axis.column, "size": axis.size, "levels": axis.levels}


def _form(form: Form) -> dict[str, Any]:
    if isinstance(form, Lookup):
        axes = list(map(_axis, form.axes))
        return {"type": "lookup", "axes": axes, "table": _numbers(form.table.ravel())}
    return _curve(form) if isinstance(form, Curve) else _tokens(form)


def _curve(form: Curve) -> dict[str, Any]:
    support = form.support
    return {
        "type": "curve",
        "column": form.column,
        "pieces": [{"transform": p.transform, "shape": p.shape.T.tolist()} for p in form.pieces],
        "support": _numbers([support.low, support.high]),
        "open": support.open,
        "whole": support.whole,
        "clip": None if form.clip is None else _numbers(form.clip),
        "bounds": None if form.bounds is None else _numbers(form.bounds.T),
    }


def _tokens(form: TokenSum) -> dict[str, Any]:
    measure, ids = form.measure, form.known_ids()
    scores = form.scores(ids)
    # Only differences between classes matter, and zeros and runs of equal rows compress well.
    scores = (scores - np.nan_to_num(scores.max(axis=1, keepdims=True), neginf=0.0)).round(
        _TOKEN_DECIMALS
    )
    order = np.lexsort(scores.T)
    required = None if form.required is None else form.required[ids[order]].T
    return {
        "type": "tokens",
        "column": measure.column,
        "mode": measure.tokeniser.mode,
        "stopWords": measure.tokeniser.stop_words,
        "joiner": measure.tokeniser.joiner,
        "order": measure.order,
        "byWord": has_words(measure),
        "once": measure.weighting != "counts",
        "power": form.power,
        "constant": None if form.constant is None else _numbers(form.constant),
        "required": None if required is None else [np.flatnonzero(x).tolist() for x in required],
        "tokens": measure.spell(form.counted, ids[order]),
        "table": _numbers(scores[order].ravel()),
    }
