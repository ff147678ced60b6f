"""The strangeness of known rows that the counts have not seen, which familiarity ranks among."""

from dataclasses import replace
from itertools import islice

import numpy as np

from deciban.counts import Counts
from deciban.errors import DecibanError
from deciban.model import Model
from deciban.model.familiarity import Familiarity, compared
from deciban.model.recipe import Reference
from deciban.tuning.rows import Rows

#: So many held-out rows give a tenth to within a point.
_HELD_OUT = 1000
_FEWEST_FOLDS, _MOST_FOLDS = 5, 100
#: With fewer, the estimate from the counts is the better one.
_FEWEST_HELD_OUT = 30
_QUANTILES = 200


def with_reference(model: Model, rows: Rows, seed: int) -> Model:
    """The tuned model, with a reference from some rows that its counts include."""
    schema, tuning = model.schema, model.recipe.tuning
    assert tuning is not None
    recipe = replace(model.recipe, tuning=replace(tuning, reference=Reference((), rows.unit)))
    measures = compared(schema, recipe)
    counts = replace(model.counts, statistics={m: model.counts[m] for m in measures})
    n_folds = int(np.clip(rows.copies.sum() // _HELD_OUT, _FEWEST_FOLDS, _MOST_FOLDS))
    wanted = int(np.ceil(n_folds * _HELD_OUT / rows.copies.sum()))
    found, weights = [np.zeros(0)], [np.zeros(0)]
    for _, fold in islice(rows.folds(n_folds, seed), wanted if measures else 0):
        try:
            rest = counts.minus(Counts.of(fold.batch, measures))
        except DecibanError:
            continue  # The fold holds an outlier that cannot be taken back.
        if fold.batch.n_rows and rest.weights.any():
            found.append(Familiarity.of(schema, recipe, rest).strangeness(fold.batch))
            weights.append(fold.weights)
    z, weight = np.concatenate(found), np.concatenate(weights)
    usable = np.flatnonzero(np.isfinite(z) & (weight > 0))
    if len(usable) < _FEWEST_HELD_OUT:
        return replace(model, recipe=recipe)
    usable = usable[z[usable].argsort()]
    shares = weight[usable].cumsum() / weight[usable].sum()
    quantiles = z[usable[shares.searchsorted((np.arange(_QUANTILES) + 0.5) / _QUANTILES)]]
    reference = Reference(tuple(quantiles.round(Reference.DIGITS).tolist()), rows.unit)
    return replace(model, recipe=replace(recipe, tuning=replace(tuning, reference=reference)))
