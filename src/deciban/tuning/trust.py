"""How far a tuned model trusts each column, and which pairs it chose."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from deciban.forms.terms import DECIBANS
from deciban.kernels.arrays import Floats
from deciban.model import Model, View
from deciban.views.ordered import Tilting, heights
from deciban.views.token_weights import TokenWeights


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
    if model.weights is None or not model.counts.weights.any():
        return []
    by_column: dict[str, list[tuple[View, Floats]]] = {}
    pairs = []
    for view, weights in zip(model.recipe.views, model.view_weights.T, strict=True):
        if view.is_joint:
            cells = view.family.summary(model.schema[view.columns[0]], model.counts)
            pairs.append(Trust(view.columns, float(weights.mean()), cells=cells))
        else:
            by_column.setdefault(view.columns[0], []).append((view, weights))
    names = (column.name for column in model.schema.used if column.name in by_column)
    columns = [_of_column(model, name, by_column[name]) for name in names]
    return [t for x in (columns, pairs) for t in sorted(x, key=lambda t: (-t.weight, -t.trend))]


def _of_column(model: Model, name: str, views: list[tuple[View, Floats]]) -> Trust:
    by_counts: defaultdict[Hashable, float] = defaultdict(float)
    trends = np.zeros(1)
    for view, weights in views:
        if isinstance(view.family, TokenWeights):
            continue
        if isinstance(view.family, Tilting):
            trends = trends + weights * heights(model.counts)
        elif not view.is_shared:
            by_counts[tuple(view.measures(model.schema))] += float(weights.mean())
        elif model.schema[name].traits.continuous:
            trends = trends + weights
    return Trust((name,), max(by_counts.values(), default=0.0), float(np.ptp(trends)) * DECIBANS)
