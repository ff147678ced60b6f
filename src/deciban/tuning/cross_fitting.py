"""Held-out evidence by folds, where no formula leaves one row out.

That is so for a family that the user declared, and for rows that must be left out in groups.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from deciban.counts import Counts
from deciban.errors import DecibanError
from deciban.kernels.arrays import Ints
from deciban.model import View
from deciban.tables import Batch, Schema
from deciban.views.base import Evidence, LeftOut, Tunable

_FOLDS = 10
#: A class that a family rules out counts as this far behind, so that the loss stays finite.
_RULED_OUT = -50.0
_LOWEST = -1e4


def _folds(
    view: View, schema: Schema, counts: Counts, rows: LeftOut, n_folds: int
) -> Iterator[tuple[Ints, Batch, Counts]]:
    """The positions and rows of each fold, with the view's counts less that fold."""
    measures = view.measures(schema)
    whole = Counts(counts.classes, counts.weights, {m: counts[m] for m in measures})
    columns = {name: _cells(rows.batch, name) for name in view.columns}
    batch = Batch(rows.batch.n_rows, columns, rows.batch.labels, rows.amounts)
    folds = rows.folds(n_folds)
    for number in np.unique(folds):
        fold = batch.take(held := np.flatnonzero(folds == number))
        try:
            yield held, fold, whole.minus(Counts.of(fold, measures)).with_classes(counts.classes)
        except DecibanError:
            continue  # An outlier cannot be taken back, so the fold gives no evidence.


def _cells(batch: Batch, name: str) -> object:
    return batch.columns[name] if name in batch.columns else batch.numbers(name)


def cross_fitted(view: View, schema: Schema, counts: Counts, rows: LeftOut) -> Evidence:
    """Each row's score under the counts less the row's fold."""
    scores = np.zeros((rows.batch.n_rows, len(counts.classes)))
    for held, fold, rest in _folds(view, schema, counts, rows, _FOLDS):
        found = np.zeros((len(held), len(counts.classes)))
        for form in view.forms(schema, rest):
            form.add(fold, found)
        scores[held] = found
    if not isinstance(view.family, Tunable):
        with np.errstate(invalid="ignore"):
            scores -= scores.max(axis=1, keepdims=True)
        scores = np.nan_to_num(scores, nan=0.0, neginf=_RULED_OUT).clip(_LOWEST)
    return np.asarray(scores.T, np.float32)


def held_apart(view: View, schema: Schema, counts: Counts, rows: LeftOut) -> tuple[Counts, LeftOut]:
    """A third of the groups, and counts that lack them, on which to choose a view's smoothing."""
    held, fold, rest = next(_folds(view, schema, counts, rows, 3))
    if not rest.weights.all():
        return counts, rows
    apart = replace(rows, batch=fold, labels=rows.labels[held], weights=rows.weights[held])
    return rest, replace(apart, amounts=np.zeros(len(held)), groups=None, cache={})
