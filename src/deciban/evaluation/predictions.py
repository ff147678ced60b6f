"""A model's choices among classes for labelled rows, and the measures taken over them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np

from deciban.errors import DecibanError, listing
from deciban.evaluation import metrics
from deciban.evaluation.base import Answered, Share
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.model.decisions import position
from deciban.model.explanations import Explanation


def positive_class(named: Any, classes: Sequence[Any], rows: Floats) -> int | None:
    """The class that was named, or the rarer of two; the second, if they are equally common."""
    if named is not None:
        return position(named, classes, "The positive class")
    return int(rows[1] <= rows[0]) if len(rows) == 2 else None


@dataclass(frozen=True)
class Measures:
    """`precision`, `recall` and the share `flagged` are of the positive class, if there is one.

    `cost` is the mean per row, if the model has costs.
    """

    accuracy: Annotated[float, "Accuracy", ".1%"]
    balanced_accuracy: Annotated[float, "Balanced accuracy", ".1%"]
    log_loss: Annotated[float, "Log loss", ".4f"]
    brier_score: Annotated[float, "Brier score", ".4f"]
    roc_auc: Annotated[float, "ROC AUC", ".4f"]
    calibration_error: Annotated[float, "Calibration error", ".4f"]
    average_precision: Annotated[float, "Average precision", ".4f"]
    ks: Annotated[float, "KS", ".4f"]
    precision: Annotated[float | None, "Precision", ".1%"] = None
    recall: Annotated[float | None, "Recall", ".1%"] = None
    flagged: Annotated[float | None, "Rows flagged", ".1%"] = None
    cost: Annotated[float | None, "Cost per row", None] = None


@dataclass(frozen=True, eq=False)
class Predictions(Answered):
    """`truth`, `chosen` and `positive` are positions in `classes`.

    `explanations` are those of the most doubtful labels, by their row in the data.
    The last `n_unseen` classes are labels that the model does not know.
    """

    classes: list[Any]
    truth: Ints
    chosen: Ints
    probabilities: Floats
    positive: int | None = None
    explanations: Mapping[int, Explanation] = field(default_factory=dict)
    n_unseen: int = 0
    #: What each row's answer cost, if the model has costs.
    costs: Floats | None = None

    def confusion(self) -> Floats:
        return metrics.confusion_matrix(self.chosen, self.truth, len(self.classes), self.weights)

    def measures(self) -> Measures:
        given = self.probabilities, self.truth, self.weights
        return Measures(
            **{key: self.mean(hits, among) for key, (among, hits) in self.shares().items()},
            balanced_accuracy=metrics.balanced_accuracy(self.confusion()),
            log_loss=metrics.log_loss(*given),
            brier_score=metrics.brier_score(*given),
            roc_auc=metrics.roc_auc(*given),
            calibration_error=metrics.calibration_error(*given),
            average_precision=self._of_ranking(metrics.average_precision),
            ks=self._of_ranking(metrics.ks),
            cost=None if self.costs is None else self.mean(self.costs),
        )

    def losses(self) -> Floats:
        return metrics.surprise(self.probabilities[np.arange(len(self.truth)), self.truth])

    def shares(self) -> dict[str, Share]:
        shares = {"accuracy": (np.ones(len(self.truth), bool), self.chosen == self.truth)}
        if self.positive is None:
            return shares
        return shares | flag_shares(self.chosen == self.positive, self.truth == self.positive)

    def recalls(self) -> Iterator[tuple[Any, Flags, Flags]]:
        for at in np.unique(self.truth).tolist():
            yield self.classes[at], self.truth == at, self.chosen == at

    def spelled(self, at: int) -> tuple[Any, Any]:
        return self.classes[self.truth[at]], self.classes[self.chosen[at]]

    def _of_ranking(self, measure: Callable[[Floats, Flags, Floats | None], float]) -> float:
        """A measure of the positive class or, without one, its mean over the classes with rows."""
        classes = np.unique(self.truth).tolist() if self.positive is None else [self.positive]
        each = [measure(self.probabilities[:, c], self.truth == c, self.weights) for c in classes]
        return float(np.mean(each))

    def positive_rows(self) -> tuple[Floats, Flags]:
        """The probability of the positive class in each row, and whether the row is of it."""
        if self.positive is None:
            raise DecibanError(
                f"This is about one class, and there are {len(self.classes):,}. Name it with "
                f"--positive (positive= in Python): {listing(self.classes)}."
            )
        if not (is_positive := self.truth == self.positive).any():
            raise DecibanError(
                f"No row is of the positive class, {self.classes[self.positive]!r}. "
                "Give rows of it, or name another with --positive (positive= in Python)."
            )
        return self.probabilities[:, self.positive], is_positive


def flag_shares(flagged: Flags, is_positive: Flags) -> dict[str, Share]:
    """The shares that tell how well one class is found."""
    return {
        "precision": (flagged, is_positive),
        "recall": (is_positive, flagged),
        "flagged": (np.ones(len(flagged), bool), flagged),
    }
