"""Each view's evidence for rows that it has not seen."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from deciban.counts import Counts, Measure
from deciban.errors import DecibanError
from deciban.forms.base import summed_scores
from deciban.kernels.arrays import Ints
from deciban.model import View
from deciban.model.counting import by_tag
from deciban.tables import Batch, Schema
from deciban.tables.tags import Tags
from deciban.views.base import Evidence, Fitted, LeftOut, Table, Tunable
from deciban.views.cells import Shrunk

_FOLDS = 10
#: A class that a family rules out counts as this far behind, so that the loss stays finite.
_RULED_OUT = -50.0
_LOWEST = -1e4


def smoothed(
    view: View, schema: Schema, counts: Counts, rows: LeftOut
) -> tuple[View, float | None]:
    """The view with its best smoothing, and the log likelihood that it gains alone if known."""
    if not isinstance(view.family, Tunable):
        return view, None
    if rows.groups is not None and isinstance(view.family, Shrunk):
        # A third of the groups are scored by counts that lack them.
        held, _, rest = next(folds(view.measures(schema), counts, rows, 3, schema))
        if rest.weights.all():
            counts, rows = rest, replace(rows.take(held), amounts=np.zeros(len(held)), groups=None)
    family, gain = view.family.smoothed(schema[view.columns[0]], counts, rows)
    return replace(view, family=family), gain


def held_out_evidence(
    views: Mapping[int, View],
    tables: Mapping[int, Table],
    schema: Schema,
    counts: Counts,
    rows: LeftOut,
) -> Iterator[tuple[int, Evidence, Table | None]]:
    """Each view's position, its evidence, and any table of its own once that has the rows.

    Fitted views come last, without those that would cost too much.
    """
    together, is_apart = dict[tuple[str, Any], list[int]](), rows.groups is None
    # Next to nothing is left out of the earlier counts, which lack the rows already.
    earlier = rows.earlier and (rows.earlier, replace(rows, amounts=1e-9 * rows.amounts))
    for at, view in views.items():
        family, column = view.family, schema[view.columns[0]]
        if isinstance(family, Fitted):
            together.setdefault((column.name, family.fit_together), []).append(at)
        elif earlier and isinstance(family, Shrunk) and _is_counted(view, schema, earlier[0]):
            yield at, family.left_out(column, *earlier), None
        elif isinstance(family, Tunable) and (is_apart or family.is_shared or family.knows_groups):
            yield at, family.left_out(column, counts, rows), None
        else:
            yield at, _cross_fitted(view, schema, counts, rows), None
    for (name, fit), positions in together.items():
        given: Sequence[Any] = [(views[at].family, tables.get(at)) for at in positions]
        found = fit(given, schema[name], counts, rows)
        for at, (table, evidence) in zip(positions, found, strict=False):
            yield at, evidence, table


def _is_counted(view: View, schema: Schema, counts: Counts) -> bool:
    return all(m in counts.statistics and counts[m].rows.any() for m in view.measures(schema))


def folds(
    measures: Sequence[Measure[Any]], counts: Counts, rows: LeftOut, n_folds: int, schema: Schema
) -> Iterator[tuple[Ints, Batch, Counts]]:
    """The positions and rows of each fold, with the counts of some measures less that fold."""
    whole, every, kind = counts.only(measures), rows.batch, schema.target_kind
    names = {name for measure in measures for name in measure.columns}
    columns = {n: every.columns[n] if n in every.columns else every.numbers(n) for n in names}
    batch = Batch(every.n_rows, columns, every.labels, rows.amounts, truth=every.truth)
    for held in rows.held_out(n_folds):
        fold = batch.take(held)
        counted = by_tag(fold, kind, measures) if isinstance(kind, Tags) else fold
        try:
            yield held, fold, whole.less(Counts.of(counted, measures), exact=False)
        except DecibanError:
            continue  # An outlier cannot be taken back, so the fold gives no evidence.


def _cross_fitted(view: View, schema: Schema, counts: Counts, rows: LeftOut) -> Evidence:
    """Each row's score under the counts less its fold, where no formula leaves one row out."""
    scores = np.zeros((rows.batch.n_rows, len(counts.classes)))
    for held, fold, rest in folds(view.measures(schema), counts, rows, _FOLDS, schema):
        if rest.weights.any():
            scores[held] = summed_scores(view.forms(schema, rest), fold, len(counts.classes))
    if not isinstance(view.family, Tunable):
        with np.errstate(invalid="ignore"):
            scores -= scores.max(axis=1, keepdims=True)
        scores = np.nan_to_num(scores, nan=0.0, neginf=_RULED_OUT).clip(_LOWEST)
    return np.asarray(scores.T, np.float32)
