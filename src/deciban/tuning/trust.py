"""How far a tuned model trusts each column, and which pairs it chose."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deciban.families.forms import TokenSum
from deciban.families.tunable import Tunable
from deciban.model import Model, View

_DECIBANS = 10 / math.log(10)
_COMMONEST_TOKENS = 5000


@dataclass(frozen=True)
class Trust:
    """`weight` multiplies the evidence of the counts, as a mean over classes; the textbook's is 1.

    `trend` is the most, in decibans, that a standard deviation of a number moves one class against
    another through its slope and rank. `cells` describes the grid of a pair or a triple.
    """

    columns: tuple[str, ...]
    weight: float
    trend: float = 0.0
    cells: str = ""


def trust(model: Model) -> list[Trust]:
    """The columns by falling weight, then the pairs likewise. A textbook model gives none."""
    if model.recipe.tuning is None or not model.counts.weights.any():
        return []
    by_column: dict[str, list[View]] = {}
    pairs = []
    for view in model.recipe.views:
        if len(getattr(view.family, "axes", ())) > 1:
            cells = view.family.summary(model.schema[view.columns[0]], model.counts)
            pairs.append(Trust(view.columns, _mean(view), cells=cells))
        else:
            by_column.setdefault(view.columns[0], []).append(view)
    columns = [_of_column(model, name, views) for name, views in by_column.items()]
    return [
        t for part in (columns, pairs) for t in sorted(part, key=lambda t: (-t.weight, -t.trend))
    ]


def _mean(view: View) -> float:
    return float(np.mean(view.weights or 0.0))


def _of_column(model: Model, name: str, views: list[View]) -> Trust:
    shared = [v for v in views if isinstance(v.family, Tunable) and v.family.is_shared]
    counted = [view for view in views if view not in shared]
    if model.schema[name].kind in ("text", "vector") and len(counted) > 1:
        return Trust((name,), _of_tokens(model, counted))
    trend = np.ptp(np.sum([view.weights or 0.0 for view in shared], axis=0)) * _DECIBANS
    return Trust((name,), max(map(_mean, counted), default=0.0), float(trend))


def _of_tokens(model: Model, views: Sequence[View]) -> float:
    """The one weight on the first view that comes nearest to all the views of the same tokens."""
    first = views[0].forms(model.schema, model.counts)[0]
    assert isinstance(first, TokenSum)
    totals = first.counted.table.sum(axis=1)
    ids = np.argsort(-totals)[:_COMMONEST_TOKENS]
    plain = first.scores(ids)
    tuned = sum(
        form.scores(ids)
        for view in views
        for form in model.recipe.weighted_forms(view, model.schema, model.counts)
        if isinstance(form, TokenSum) and form.measure == first.measure
    )
    size = totals[ids] @ (plain**2).sum(axis=1)
    return float(totals[ids] @ (plain * tuned).sum(axis=1) / size) if size else 0.0
