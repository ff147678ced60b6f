"""What a tuned model has to tell its user: leaks, and when its weights are out of date."""

import numpy as np

from deciban.errors import listing
from deciban.model import Model
from deciban.tables import Notes
from deciban.tuning.rows import Rows
from deciban.views.cells import Shrunk

#: A column is suspect if it removes all but this share of the errors of guessing one class.
_LEAK_ERRORS = 0.1
_FEWEST_ERRORS = 15
_MOST_SCORES = 1 << 23
#: Weights are out of date once the rows have grown or shrunk by this factor.
_GROWTH = 2.0
#: Or once this share of the rows would have to change class to restore the old shares.
_SHIFT = 0.15
_REMEDY = "Call retune with rows that the model has learned, or train it again."


def note_leaks(model: Model, rows: Rows, notes: Notes) -> None:
    """Name the columns that alone predict the rows, each left out in turn, almost perfectly."""
    counts = model.counts
    left_out = rows.left_out(counts).at_most(_MOST_SCORES // len(counts.classes), 0)
    size = left_out.weights.sum()
    log_shares = np.log(counts.weights / counts.weights.sum())[:, None]
    guessing = left_out.weights[left_out.labels != counts.weights.argmax()].sum()
    if guessing < _FEWEST_ERRORS:
        return
    suspects: dict[str, float] = {}
    for view in model.recipe.views:
        if isinstance(view.family, Shrunk) and len(view.columns) == 1:
            column = model.schema[view.columns[0]]
            # Errors on the counted rows are cheap to find, and rule out nearly every column.
            table = view.family.table(column, counts)[1]
            fewest = (table.sum() - table.max(axis=1).sum()) / table.sum() * size
            if fewest > _LEAK_ERRORS * guessing:
                continue
            scores = log_shares + view.family.left_out(column, counts, left_out)
            errors = left_out.weights[scores.argmax(axis=0) != left_out.labels].sum()
            if errors <= _LEAK_ERRORS * guessing:
                suspects[column.name] = 1 - errors / size
    if suspects:
        which = "Column {} alone" if len(suspects) == 1 else "Each of the columns {} alone"
        notes.add(
            f"{which.format(listing(suspects))} predicts the target almost perfectly "
            f"({min(suspects.values()):.1%} right), which is often a leak. If it is not known "
            "when you predict, ignore it with --column NAME=ignore (columns= in Python)."
        )


def note_staleness(model: Model, notes: Notes) -> None:
    """Say so if the counts have moved far from those that the weights were fitted on."""
    tuning, counts = model.recipe.tuning, model.counts
    if tuning is None or not counts.weights.any():
        return
    before = dict(zip(tuning.classes, tuning.rows, strict=True))
    then = np.array([before.get(key, 0.0) for key in counts.keys])
    now, tuned = counts.weights.sum(), sum(tuning.rows)
    late = [
        c
        for c, old, new in zip(counts.classes, then, counts.weights, strict=True)
        if new > 0 == old
    ]
    if late:
        reason = f"{listing(late)} arrived after tuning, with the mean weights of the other classes"
    elif not 1 / _GROWTH < now / tuned < _GROWTH:
        reason = f"the model was tuned on {tuned:,.10g} rows and now holds {now:,.10g}"
    elif np.maximum(counts.weights / now - then / tuned, 0).sum() > _SHIFT:
        reason = "the shares of the classes have changed since tuning"
    else:
        return
    notes.add(f"Retuning is due: {reason}. {_REMEDY}")
