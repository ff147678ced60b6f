"""Fitting either estimator on a frame, by the steps that it takes on one machine."""

from typing import Any, TypeVar

from deciban.cluster.frames import Frame, header
from deciban.cluster.inference import infer
from deciban.cluster.passes import ClusterPasses
from deciban.errors import DecibanTypeError
from deciban.estimators import Estimator
from deciban.estimators.learning import update_lock, warn_of_losses
from deciban.model.decisions import check_decisions
from deciban.model.declarations import allowed_kinds
from deciban.tables import Notes
from deciban.tables.names import is_name, locate

Fitted = TypeVar("Fitted", bound=Estimator)


def check_estimator(model: Any) -> None:
    if not isinstance(model, Estimator):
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
    notes, position = Notes(), locate(header(frame), target)
    schema = infer(frame, allowed_kinds(model.columns), position, notes)
    with update_lock(model):
        learned = model.learn(ClusterPasses(frame, schema, notes), notes)
        check_decisions(model.priors, model.costs, learned.counts.classes)
        warn_of_losses(notes, stacklevel=4)
        return model.publish(learned, notes.messages())
