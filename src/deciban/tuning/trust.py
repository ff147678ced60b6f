"""How far a tuned model trusts each column, and which pairs it chose."""

import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from deciban.kernels.arrays import Floats
from deciban.model import Model, View
from deciban.tuning.stacking import is_shared
from deciban.views.ordered import Tilting, heights
from deciban.views.token_weights import TokenWeights

_DECIBANS = 10 / math.log(10)


@dataclass(frozen=True)
class Trust:
    """`weight` multiplies the evidence of the counts, as a mean over classes; the textbook's is 1.

    Weights on the same counts are summed. Of a text's n-gram orders, or a date's parts, it is the
    largest. `trend` is the most, in decibans, that a standard deviation of a number moves one
    class against another through its slope and rank. `cells` describes a pair's grid.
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
    by_counts: defaultdict[Hashable, float] = defaultdict(float)
    trends = np.zeros(1)
    for view in views:
        if isinstance(view.family, TokenWeights):
            continue
        if isinstance(view.family, Tilting):
            trends = trends + np.array(view.weights) * _tuned_heights(model)
        elif not is_shared(view):
            by_counts[tuple(view.measures(model.schema))] += _mean(view)
        elif model.schema[name].traits.continuous:
            trends = trends + np.array(view.weights)
    return Trust((name,), max(by_counts.values(), default=0.0), float(np.ptp(trends)) * _DECIBANS)


def _tuned_heights(model: Model) -> Floats:
    assert model.recipe.tuning is not None
    return heights(model.counts)[model.counts.positions(model.recipe.tuning.classes)]
