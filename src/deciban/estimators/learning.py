"""The steps that fitting and updating share."""

import threading
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from deciban.counts import Counts
from deciban.errors import DecibanError, warn
from deciban.model import Model
from deciban.model.counting import LocalPasses
from deciban.tables import Notes, as_source, settle_labels
from deciban.tables.labels import as_known
from deciban.tables.names import is_name

# Kept outside the estimators, which must stay easy to copy and pickle.
_LOCKS: WeakKeyDictionary[Any, threading.RLock] = WeakKeyDictionary()


def update_lock(estimator: Any) -> threading.RLock:
    """Held from reading an estimator's model to publishing the next. Readers never take it."""
    return _LOCKS.setdefault(estimator, threading.RLock())


def warn_of_losses(notes: Notes, stacklevel: int = 3) -> None:
    """One warning for a call in which data was dropped or could not be read."""
    if losses := notes.losses():
        warn(" ".join(losses))


def labels_of(model: Model, y: Any) -> Any:
    """`y`, or else the column that held the labels in training."""
    if y is None and model.schema.target is None:
        raise DecibanError("The rows need labels. Give y, or the name of their column.")
    return model.schema.target if y is None else y


def passes_over(
    model: Model, X: Any, y: Any, weights: Any, n_jobs: int | None, notes: Notes
) -> LocalPasses:
    """Passes over more labelled rows, which are read as the model's own were."""
    source, y, known = as_source(X), labels_of(model, y), model.counts.classes
    if weights is None and (column := model.schema.weight) and column in source.names:
        notes.add(
            f"Each row was given a weight of 1, though training took weights from {column!r}. "
            f"To use them, pass sample_weight={column!r}.",
            lost=True,
        )
    elif weights is None and not 1 / 2 <= (unit := model.schema.unit or 1.0) <= 2:
        notes.add(f"Each row was given a weight of 1, where a training row had about {unit:.3g}.")
    passes = LocalPasses.over(source, model.schema, notes, n_jobs, y=y, sample_weight=weights)
    is_untyped = is_name(y) and not any(isinstance(label, str) for label in known)

    def spelled(labels: list[Any]) -> list[Any]:
        return as_known(settle_labels(labels, source) if is_untyped else labels, known)

    return passes if model.schema.target_kind else replace(passes, spelled=spelled)


def counted(model: Model, X: Any, y: Any, weights: Any, n_jobs: int | None, notes: Notes) -> Counts:
    """The counts of some rows, as the model would have made them."""
    return passes_over(model, X, y, weights, n_jobs, notes).count(model.recipe)
