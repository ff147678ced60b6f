"""A scorer as a scorecard: points for each bin and level, which add up to a row's score."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from deciban.counts import Axis, Bins
from deciban.errors import DecibanError
from deciban.families.options import finite, positive
from deciban.forms import Curve, Form, Lookup, Support
from deciban.forms.lookup import joined
from deciban.forms.slots import axis_title, slot_names
from deciban.kernels.arrays import Floats
from deciban.model import Scorer
from deciban.model.decisions import position
from deciban.tables import Column, Schema
from deciban.tables.arrays import from_numpy, from_strings

BASE = "(base)"


class _Line(NamedTuple):
    column: str
    value: str
    points: float
    low: float = math.nan
    high: float = math.nan


@dataclass(frozen=True)
class _Card:
    """Turns scores for each class into points for `label` against `rival`."""

    schema: Schema
    label: int
    rival: int
    points_per_nat: float

    def points(self, scores: Floats) -> Any:
        with np.errstate(invalid="ignore"):
            return self.points_per_nat * (scores[..., self.label] - scores[..., self.rival])


def scorecard(
    scorer: Scorer, label: Any, against: Any, base_score: float, base_odds: float, double: float
) -> pa.Table:
    """score = base_score + double · log2(the odds of `label` against `against` / base_odds)."""
    per_nat = positive(double, "double") / math.log(2)
    card = _Card(scorer.schema, *_classes(scorer, label, against), per_nat)
    base = finite(base_score, "base_score") - per_nat * math.log(positive(base_odds, "base_odds"))
    says = "for {} against {}".format(*(scorer.classes[c] for c in (card.label, card.rival)))
    lines = [_Line(BASE, says, base + card.points(scorer.bias))]
    for forms in scorer.by_columns.values():
        lines += _lines(card, forms)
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


def _lines(card: _Card, forms: Sequence[Form]) -> Iterator[_Line]:
    """The lines of one column or pair: a table for each way of cutting it, and any slope."""
    tables: dict[Any, list[Lookup]] = {}
    slopes = []
    for form in forms:
        if isinstance(form, Lookup):
            is_bins = len(form.axes) == 1 and isinstance(form.axes[0], Bins)
            tables.setdefault(axis_title(form.axes[0]) if is_bins else form.axes, []).append(form)
        elif isinstance(form, Curve) and _is_slope(form):
            at_low, slope = _slope(card, form)
            tables.setdefault(form.column, []).append(at_low)
            slopes.append(slope)
        else:
            column = card.schema[form.columns[0]]
            remedy = "histogram" if column.stored == "numbers" else "ignore"
            raise DecibanError(
                f"The {column.kind} column {column.name!r} has no points per bin or level. Train "
                f"with --column {column.name}={remedy} (columns= in Python)."
            )
    for alike in tables.values():
        yield from _table(card, joined(alike))
    yield from slopes


def _is_slope(curve: Curve) -> bool:
    straight = all(p.transform == "x" and not p.shape[3].any() for p in curve.pieces)
    return straight and bool(curve.clip) and curve.support == Support() and curve.bounds is None


def _slope(card: _Card, curve: Curve) -> tuple[Lookup, _Line]:
    """What a straight line scores at its low end, for any value, and its points per unit."""
    assert curve.clip is not None
    column, (low, high) = card.schema[curve.column], curve.clip
    at_low, at_high, missing = curve.at(np.array([low, high, np.nan]))
    unit = "unit" if column.traits.amount else "second"
    says = f"each {unit} above {_spelled(low, column)}, up to {_spelled(high, column)}"
    line = _Line(column.name, says, card.points(at_high - at_low) / (high - low), low, high)
    return Lookup((Bins(column.name, ()),), np.array([at_low, missing])), line


def _table(card: _Card, form: Lookup) -> Iterator[_Line]:
    points, axes = card.points(form.table), form.axes
    ends: list[tuple[float, ...]] = [()] * len(points)
    title = " × ".join(map(axis_title, axes))
    if len(axes) == 1 and isinstance(axis := axes[0], Bins) and _is_scale(axis, card.schema):
        steps = np.flatnonzero(np.abs(np.diff(points[:-1])) > 1e-11)
        axes = (Bins(axis.column, tuple(axis.edges[at] for at in steps)),)
        points = points[[*steps, -2, -1]]
        ends = [*pairwise([math.nan, *axes[0].edges, math.nan]), ()]
    cells = product(*(_names(axis, card.schema) for axis in axes))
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
