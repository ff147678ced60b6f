"""Held-out evidence for a family that the user declared, which has no leave-one-out formula."""

from dataclasses import replace

import numpy as np

from deciban.counts import Counts
from deciban.errors import DecibanError
from deciban.model import View
from deciban.tables import Batch, Schema
from deciban.views.base import Evidence, LeftOut

_FOLDS = 10
#: A class that a family rules out counts as this far behind, so that the loss stays finite.
_RULED_OUT = -50.0
_LOWEST = -1e4


def cross_fitted(view: View, schema: Schema, counts: Counts, rows: LeftOut) -> Evidence:
    """Each row's score under the counts less the row's fold, with the best class at 0."""
    measures = view.measures(schema)
    whole = Counts(counts.classes, counts.weights, {m: counts[m] for m in measures})
    batch = replace(_only(rows.batch, view.columns[0]), weights=rows.amounts)
    order = np.argsort(rows.labels, kind="stable")
    scores = np.zeros((batch.n_rows, len(counts.classes)))
    for first in range(min(_FOLDS, batch.n_rows)):
        held = order[first::_FOLDS]
        fold = batch.take(held)
        try:
            rest = whole.minus(Counts.of(fold, measures)).with_classes(counts.classes)
        except DecibanError:
            continue  # An outlier cannot be taken back, so the fold gives no evidence.
        found = np.zeros((len(held), len(counts.classes)))
        for form in view.forms(schema, rest):
            form.add(fold, found)
        scores[held] = found
    with np.errstate(invalid="ignore"):
        scores -= scores.max(axis=1, keepdims=True)
    scores = np.nan_to_num(scores, nan=0.0, neginf=_RULED_OUT).clip(_LOWEST)
    return np.asarray(scores.T, np.float32)


def _only(batch: Batch, name: str) -> Batch:
    cells = batch.columns[name] if name in batch.columns else batch.numbers(name)
    return Batch(batch.n_rows, {name: cells}, batch.labels)
