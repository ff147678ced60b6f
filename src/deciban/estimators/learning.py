"""Fitting, updating, merging, forgetting and saving."""

import copy
import os
import warnings
from abc import ABC, abstractmethod
from typing import Any, Self

from deciban.counts import Counts
from deciban.errors import DecibanError, DecibanTypeError, DecibanWarning
from deciban.estimators.protocol import Classifier, not_fitted
from deciban.kernels.threads import thread_count
from deciban.model import Model
from deciban.model.counting import count_rows
from deciban.model.decisions import Costs, Priors, check_decisions
from deciban.model.declarations import Columns, allowed_kinds
from deciban.store import Stored, save_model
from deciban.tables import Notes, Reading, Schema, Source, as_source, infer_schema, settle_labels
from deciban.tables.labels import as_known, declared_labels
from deciban.tables.names import is_name

# Fewer rows than this are not worth splitting between threads.
_ROWS_PER_THREAD = 25_000


def warn_of_losses(notes: Notes, stacklevel: int = 3) -> None:
    """One warning for a call in which data was dropped or could not be read."""
    if losses := notes.losses():
        warnings.warn(" ".join(losses), DecibanWarning, stacklevel=stacklevel)


class Learner(Classifier, ABC):
    """The part of an estimator that changes its counts."""

    columns: Columns
    priors: Priors
    costs: Costs
    n_jobs: int | None

    #: The schema, recipe and counts.
    model_: Model
    #: What training, or the latest update, guessed, skipped or repaired.
    notes_: list[str]

    @abstractmethod
    def _learn(self, reading: Reading, notes: Notes) -> Model:
        """Choose a recipe and count the rows."""

    def _after_change(self, notes: Notes) -> None:
        """Note whatever the counts now call for."""

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    @property
    def _model(self) -> Model:
        try:
            return self.model_
        except AttributeError:
            name = type(self).__name__
            raise not_fitted(f"This {name} is not fitted yet. Call fit first.") from None

    def _reading(self, source: Source, schema: Schema, notes: Notes, **options: Any) -> Reading:
        parts = min(thread_count(self.n_jobs), max((source.n_rows or 0) // _ROWS_PER_THREAD, 1))
        return Reading(source, schema, notes, parts=parts, **options)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from a table. `y` and `sample_weight` are values, or the names of columns of X."""
        return self._fit(X, y, sample_weight, classes=[], complete=True)

    def _fit(self, X: Any, y: Any, weights: Any, classes: list[Any], complete: bool) -> Self:
        if y is None:
            raise DecibanError(
                f"{type(self).__name__} requires y to be passed, but the target y is None. "
                "Give the labels, or the name of their column."
            )
        source, notes = as_source(X), Notes()
        schema = infer_schema(source, allowed_kinds(self.columns), notes, y, weights, complete)
        model = self._learn(self._reading(source, schema, notes, y=y, sample_weight=weights), notes)
        if is_name(y):
            model.counts.relabel(settle_labels(model.counts.classes, source))
        _declare(model, classes)
        # Mistakes show at once, except in a first update, which may not have met every class.
        if complete:
            check_decisions(self.priors, self.costs, model.counts.classes)
        self.model_, self.notes_ = model, notes.messages()
        warn_of_losses(notes, stacklevel=4)
        return self

    def _counted(self, X: Any, y: Any, weights: Any, notes: Notes) -> Counts:
        model, source = self._model, as_source(X)
        y = model.schema.target if y is None else y
        if y is None:
            raise DecibanError("The rows need labels. Give y, or the name of their column.")
        if weights is None and (column := model.schema.weight) and column in source.names:
            notes.add(
                f"Each row was given a weight of 1, though training took weights from {column!r}. "
                f"To use them, pass sample_weight={column!r}.",
                lost=True,
            )
        reading = self._reading(source, model.schema, notes, y=y, sample_weight=weights)
        counts = count_rows(reading, model.recipe, thread_count(self.n_jobs))
        if is_name(y) and not any(isinstance(label, str) for label in model.counts.classes):
            counts.relabel(settle_labels(counts.classes, source))
        counts.classes = as_known(counts.classes, model.counts.classes)
        return counts

    def partial_fit(
        self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Learn more rows, which may bring new words, levels and classes.

        On an unfitted model this is `fit`. `classes` names classes that have no rows yet.
        If it fails, the model is as it was.
        """
        classes = [] if classes is None else declared_labels(classes)
        if not self.__sklearn_is_fitted__():
            return self._fit(X, y, sample_weight, classes, complete=False)
        notes = Notes()
        counts = self._counted(X, y, sample_weight, notes)
        _declare(Model(self.model_.schema, self.model_.recipe, counts), classes)
        warn_of_losses(notes)
        self.model_.add(counts)
        return self._changed(notes)

    def forget(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Unlearn rows, given as they were learned. If it fails, the model is as it was."""
        notes = Notes()
        counts = self._counted(X, y, sample_weight, notes)
        warn_of_losses(notes)
        self.model_.subtract(counts)
        return self._changed(notes)

    def _changed(self, notes: Notes) -> Self:
        self._after_change(notes)
        if (self.priors is not None or self.costs is not None) and self.model_.counts.classes:
            try:
                check_decisions(self.priors, self.costs, self.model_.counts.classes)
            except DecibanError as error:
                notes.add(f"To predict, the model needs new priors or costs. {error}")
        self.notes_ = notes.messages()
        return self

    def merge(self, other: "Learner") -> Self:
        """A new model that has learned the rows of both. It takes this one's priors and costs."""
        if not isinstance(other, Learner):
            raise DecibanTypeError(f"Cannot merge a {type(other).__name__}. Give a fitted model.")
        if type(other) is not type(self):
            raise DecibanError(
                f"A {type(self).__name__} and a {type(other).__name__} cannot be merged. "
                "Train both as textbook models, or start both from one tuned model's blank()."
            )
        return self._holding(self._model.merged(other._model))._changed(Notes())

    def blank(self) -> Self:
        """A new model with the same schema and recipe, and no rows."""
        return self._holding(self._model.blank())

    def _holding(self, model: Model) -> Self:
        twin = type(self)(**copy.deepcopy(self.get_params()))
        twin.model_, twin.notes_ = model, []
        return twin

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. An existing file is replaced only once the new one is whole."""
        model = self._model
        save_model(path, Stored(type(self).__name__, self.get_params(), self.notes_, model))


def _declare(model: Model, classes: list[Any]) -> None:
    if classes:
        model.add(Counts.empty(model.recipe.measures(model.schema), classes))
