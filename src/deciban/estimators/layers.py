"""What the tagger and the regressor share: a tuned model whose classes stand for something else."""

from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from deciban.errors import DecibanError
from deciban.estimators import protocol
from deciban.estimators.tuned import NO_LABELS, TunedNaiveBayes
from deciban.kernels.arrays import Floats
from deciban.tables import Batch, Notes


class NotForTarget(DecibanError, AttributeError):
    """A question that only a model of classes can answer. To `hasattr`, the method is absent."""


def withheld(what: str, remedy: str = "") -> Any:
    """What stands in place of a method that makes no sense for a target."""

    def refuse(self: "Layer") -> NoReturn:
        raise NotForTarget(
            f"{what} is for a model of classes, and this one predicts {self.predicts}. "
            + (remedy or "Train with --target-kind classes (TunedNaiveBayes in Python) to use it.")
        )

    return property(refuse)


class Layer(TunedNaiveBayes):
    """It takes fewer arguments than the tuned model, and has no class to choose."""

    monotone = descriptions = priors = costs = None
    choose = withheld("Choosing one class")
    decide = withheld("Abstaining")
    next_to_label = withheld("next-to-label")
    scorecard = withheld("A scorecard", "Export to SQL or ONNX.")

    def _saved_params(self) -> dict[str, Any]:
        known = protocol.defaults(type(self))
        return {name: value for name, value in super()._saved_params().items() if name in known}

    def _answered(self, answer: Any, X: Any) -> NDArray[Any]:
        """A function of the probabilities, for all the rows. Call it on a snapshot."""
        scorer = self.scorer_
        found = self._for_all(lambda batch, notes: answer(scorer.probabilities(batch, notes)), X)
        return found if len(found) else np.asarray(answer(np.zeros((0, len(scorer.classes)))))

    def labelled(self, X: Any, y: Any, weights: Any, notes: Notes) -> tuple[Any, Floats, Any]:
        """The target, probabilities and weights of the rows that training would keep."""
        scorer = self.scorer_

        def scored(batch: Batch) -> Batch:
            found = {"p": scorer.probabilities(batch, notes)}
            return Batch(batch.n_rows, found, None, batch.weights, truth=batch.truth)

        parts = list(self.over_batches(scored, X, notes, y=y, sample_weight=weights))
        if not (parts := [part for part in parts if part.n_rows]):
            raise DecibanError(NO_LABELS)
        every = Batch.concat(parts)
        return every.truth, every.columns["p"], every.weights
