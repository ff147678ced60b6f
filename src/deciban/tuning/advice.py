"""Telling the user when the weights of a tuned model are out of date."""

import numpy as np

from deciban.errors import listing
from deciban.model import Model
from deciban.tables import Notes

#: Weights are out of date once the rows have grown or shrunk by this factor.
_GROWTH = 2.0
#: Or once this share of the rows would have to change class to restore the old shares.
_SHIFT = 0.15
_REMEDY = "Call retune with rows that the model has learned, or train it again."


def note_staleness(model: Model, notes: Notes) -> None:
    """Say so if the counts have moved far from those that the weights were fitted on."""
    tuning, counts = model.recipe.tuning, model.counts
    if tuning is None or not counts.weights.any():
        return
    before = dict(zip(tuning.classes, tuning.rows, strict=True))
    then = np.array([before.get(key, 0.0) for key in counts.keys])
    now, tuned = counts.weights.sum(), sum(tuning.rows)
    if late := tuning.late_classes(counts):
        reason = f"{listing(late)} arrived after tuning, with the mean weights of the other classes"
        if any(view.fallback for view in model.recipe.views):
            reason += ", and the weights of words are set aside until then"
    elif not 1 / _GROWTH < now / tuned < _GROWTH:
        reason = f"the model was tuned on {tuned:,.10g} rows and now holds {now:,.10g}"
    elif np.maximum(counts.weights / now - then / tuned, 0).sum() > _SHIFT:
        reason = "the shares of the classes have changed since tuning"
    else:
        return
    notes.add(f"Retuning is due: {reason}. {_REMEDY}")
