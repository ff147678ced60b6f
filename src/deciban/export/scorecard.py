"""A scorer as a scorecard: points for each bin and level, which add up to a row's score."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from deciban.counts import Axis, Bins
from deciban.errors import DecibanError
from deciban.families.options import finite, positive
from deciban.forms import Curve, Form, Lookup
from deciban.forms.lookup import joined
from deciban.forms.slots import axis_title, slot_names
from deciban.kernels.arrays import Floats
from deciban.model import Scorer
from deciban.model.decisions import position
from deciban.tables import Column, Schema
from deciban.tables.arrays import from_numpy, from_strings

BASE = "(base)"
#: From scores for each class to the points of one class against another.
_Points = Callable[[Floats], Any]


class _Line(NamedTuple):
    column: str
    value: str
    points: float
    low: float = math.nan
    high: float = math.nan


def scorecard(
    scorer: Scorer, label: Any, against: Any, base_score: float, base_odds: float, double: float
) -> pa.Table:
    """score = base_score + double · log2(the odds of `label` against `against` / base_odds)."""
    per_nat = positive(double, "double") / math.log(2)
    ours, theirs = _classes(scorer, label, against)
    base = finite(base_score, "base_score") - per_nat * math.log(positive(base_odds, "base_odds"))

    def points(scores: Floats) -> Any:
        with np.errstate(invalid="ignore"):
            return per_nat * (scores[..., ours] - scores[..., theirs])

    says = f"for {scorer.classes[ours]} against {scorer.classes[theirs]}"
    lines = [_Line(BASE, says, base + points(scorer.bias))]
    for forms in scorer.by_columns.values():
        lines += _lines(forms, scorer.schema, points)
    if odd := next((line for line in lines if not math.isfinite(line.points)), None):
        raise DecibanError(
            f"The points of {odd.column!r} at {odd.value!r} are infinite, since a class never has "
            "it. Train with smoothing (alpha above 0), and give no class a prior of 0."
        )
    column, value, *numbers = zip(*lines, strict=True)
    arrays = [from_numpy(x := np.array(own, float) + 0.0, np.isfinite(x)) for own in numbers]
    return pa.Table.from_arrays([from_strings(column), from_strings(value), *arrays], _Line._fields)


def _classes(scorer: Scorer, label: Any, against: Any) -> tuple[int, int]:
    """By default, high scores speak for the commoner of two classes, as they do in lending."""
    classes = scorer.classes
    named = [None if c is None else position(c, classes, "The scorecard") for c in (label, against)]
    rest = [c for c in np.argsort(-scorer.log_prior, kind="stable").tolist() if c not in named]
    if len(classes) < 2 or (len(classes) > 2 and None in named) or named[0] == named[1] is not None:
        raise DecibanError(
            f"A scorecard sets one class against another, and the model has {len(classes):,}. "
            "Name two of them, with --label and --against (label= and against= in Python)."
        )
    first, second = (rest.pop(0) if c is None else c for c in named)
    return first, second


def _lines(forms: Sequence[Form], schema: Schema, points: _Points) -> Iterator[_Line]:
    """The lines of one column or pair: a table for each way of cutting it, and any slope."""
    tables, slopes = dict[Any, list[Lookup]](), []
    for form in forms:
        column = schema[form.columns[0]]
        if isinstance(form, Lookup):
            is_bins = len(form.axes) == 1 and isinstance(form.axes[0], Bins)
            tables.setdefault(axis_title(form.axes[0]) if is_bins else form.axes, []).append(form)
        elif isinstance(form, Curve) and form.clip:
            # A trend is straight: any value gets the points of its low end, and then its slope.
            (low, high), unit = form.clip, "unit" if column.traits.amount else "second"
            at_low, at_high, missing = form.at(np.array([low, high, np.nan]))
            start = Lookup((Bins(column.name, ()),), np.array([at_low, missing]))
            tables.setdefault(column.name, []).append(start)
            says = f"each {unit} above {_spelled(low, column)}, up to {_spelled(high, column)}"
            slope = points(at_high - at_low) / (high - low)
            slopes.append(_Line(column.name, says, slope, low, high))
        else:
            remedy = "histogram" if column.stored == "numbers" else "ignore"
            raise DecibanError(
                f"The {column.kind} column {column.name!r} has no points per bin or level. Train "
                f"with --column {column.name}={remedy} (columns= in Python)."
            )
    for table in map(joined, tables.values()):
        yield from _table(table.axes, points(table.table), schema)
    yield from slopes


def _table(axes: Sequence[Axis], points: Floats, schema: Schema) -> Iterator[_Line]:
    ends: list[tuple[float, ...]] = [()] * len(points)
    title = " × ".join(map(axis_title, axes))
    if len(axes) == 1 and isinstance(axis := axes[0], Bins) and _is_scale(axis, schema):
        steps = np.flatnonzero(np.abs(np.diff(points[:-1])) > 1e-11)
        edges = tuple(axis.edges[at] for at in steps)
        axes, points = [Bins(axis.column, edges)], points[[*steps, -2, -1]]
        ends = [*pairwise([math.nan, *edges, math.nan]), ()]
    cells = product(*(_names(axis, schema) for axis in axes))
    for names, own, limits in zip(cells, points.tolist(), ends, strict=True):
        yield _Line(title, " × ".join(names), own, *limits)


def _is_scale(axis: Bins, schema: Schema) -> bool:
    return not axis.part and schema[axis.column].traits.continuous


def _names(axis: Axis, schema: Schema) -> list[str]:
    """The slots of an axis, with edges in full so that a row's line is never in doubt."""
    column = schema[axis.column]
    if not (isinstance(axis, Bins) and axis.edges and _is_scale(axis, schema)):
        return slot_names(axis, column)
    ends = [_spelled(edge, column) for edge in axis.edges]
    inner = (f"> {low} and ≤ {high}" for low, high in pairwise(ends))
    return [f"≤ {ends[0]}", *inner, f"> {ends[-1]}", "missing"]


def _spelled(number: float, column: Column) -> str:
    return f"{number:.14g}" if column.traits.amount else str(column.traits.value(number))
