"""The model for rows that are too few to tune on."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from deciban.counts import Counts
from deciban.families import Histogram
from deciban.model import Recipe, Tuning, View
from deciban.tables import Schema
from deciban.tuning.rows import Rows
from deciban.views.base import Tunable
from deciban.views.meaning import Meaning
from deciban.views.rising import Rising

#: Tuning needs this many independent rows, and on average this many in a class.
_FEWEST_ROWS, _FEWEST_PER_CLASS = 40, 3
#: A text says much more than a cell, so fewer will do: in all if there are only texts.
_FEWEST_TEXTS, _TEXTS_PER_CLASS = 10, 2
#: The textbook's sum is fair for this many columns. More are likely to repeat each other.
_TRUSTED_COLUMNS = 3
#: By that rule a text of a dozen words is a dozen columns.
_WEIGHT_OF_TOKENS = 0.5
#: A text's meaning already holds most of what its words say.
_WEIGHT_BESIDE_MEANING = 0.2
#: With fewer rows, one bin of three could hold the neighbours of two classes and tell nothing.
_FEWEST_FOR_BINS = 10


def shortfall(rows: Rows, schema: Schema, views: Collection[View]) -> str:
    """Why these rows cannot be tuned on, or nothing."""
    n_classes = len(np.unique(rows.codes))
    rows = rows if rows.weights.all() else rows.part(rows.copies * (rows.weights > 0))
    texts = [column.stored == "text" for column in schema.used]
    # Meaning has a scale of its own, which a dozen rows would only spoil.
    has_meaning = any(isinstance(view.family, Meaning) for view in views)
    fewest = _FEWEST_TEXTS if any(texts) and all(texts) and not has_meaning else _FEWEST_ROWS
    needed = max(fewest, (_TEXTS_PER_CLASS if any(texts) else _FEWEST_PER_CLASS) * n_classes)
    if n_classes == 1:
        return "one class is too few to tune on"
    if rows.size < needed:
        return (
            f"there are too few rows to tune on ({rows.size:,.0f} distinct, of {needed:,} needed)"
        )
    return ""


def cautious_views(
    textbook: Recipe, schema: Schema, declared: Collection[str], rows: Rows
) -> list[View]:
    """The textbook's views, with histograms for numbers: a variance from a few rows is wild."""
    if rows.size < _FEWEST_FOR_BINS:
        return list(textbook.views)
    return [
        replace(view, family=Histogram())
        if schema[view.columns[0]].kind in Histogram.kinds and view.columns[0] not in declared
        else view
        for view in textbook.views
    ]


def untuned(views: Collection[View], schema: Schema, counts: Counts) -> Recipe:
    """The views at fixed weights, and the class shares as they are."""
    weight = min(1.0, (_TRUSTED_COLUMNS / max(len(views), 1)) ** 0.5)
    meant = {view.columns for view in views if isinstance(view.family, Meaning)}

    def weighted(view: View) -> View:
        many = schema[view.columns[0]].traits.bag
        found = min(weight, _WEIGHT_OF_TOKENS) if many else weight
        if isinstance(view.family, Rising):
            found = 0.0  # It has no evidence of its own: all is in the weight.
        if isinstance(view.family, Tunable) and view.family.deals_folds:
            found = float(np.mean(view.weights or 0.0))  # Held-out rows have chosen among these.
        elif view.columns in meant:
            found = _WEIGHT_BESIDE_MEANING
        return replace(view, weights=(found,) * len(counts.classes))

    biases = np.log(counts.weights / counts.weights.sum())
    tuning = Tuning(tuple(counts.keys), tuple(counts.weights.tolist()), tuple(biases.tolist()))
    return Recipe(tuple(map(weighted, views)), tuning)
