"""Fitting either estimator on a frame, by the steps that it takes on one machine."""

from typing import Any, TypeVar

from deciban.cluster.frames import Frame, outline
from deciban.cluster.inference import infer
from deciban.cluster.passes import Passes
from deciban.errors import DecibanTypeError
from deciban.estimators import NaiveBayes, TunedNaiveBayes
from deciban.estimators.learning import warn_of_losses
from deciban.model import Model
from deciban.model.decisions import check_decisions
from deciban.model.declarations import allowed_kinds
from deciban.tables import Notes
from deciban.tables.names import is_name, locate
from deciban.tuning import train

Fitted = TypeVar("Fitted", bound=NaiveBayes | TunedNaiveBayes)


def check_estimator(model: Any) -> None:
    if not isinstance(model, NaiveBayes | TunedNaiveBayes):
        raise DecibanTypeError(
            f"The model cannot be of type {type(model).__name__}. "
            "Pass NaiveBayes() or TunedNaiveBayes() first, and then the frame."
        )


def fit(model: Fitted, frame: Frame, target: Any) -> Fitted:
    check_estimator(model)
    if not is_name(target):
        raise DecibanTypeError(
            f"The target cannot be of type {type(target).__name__}. "
            f"Give the name of the column of {frame.name} that holds the labels."
        )
    notes, position = Notes(), locate(outline(frame), target)
    schema = infer(frame, allowed_kinds(model.columns), position, notes)
    learned = _learn(model, Passes(frame, schema, notes), notes)
    check_decisions(model.priors, model.costs, learned.counts.classes)
    warn_of_losses(notes, stacklevel=4)
    model.model_, model.notes_ = learned, notes.messages()
    return model


def _learn(model: NaiveBayes | TunedNaiveBayes, passes: Passes, notes: Notes) -> Model:
    if isinstance(model, NaiveBayes):
        recipe = model.recipe_for(passes.schema)
        return Model(passes.schema, recipe, passes.count(recipe))
    settings = model.settings()
    return train(passes.sample(settings.seed), passes.count, passes.schema, settings, notes)
