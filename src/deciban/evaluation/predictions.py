"""A model's choices among classes for labelled rows, and the measures taken over them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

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

    accuracy: float
    balanced_accuracy: float
    log_loss: float
    brier_score: float
    roc_auc: float
    calibration_error: float
    average_precision: float
    ks: float
    cost: float | None
    precision: float | None = None
    recall: float | None = None
    flagged: float | None = None


@dataclass(frozen=True, eq=False)
class Predictions(Answered):
    """The answers for the labelled rows, which stand at `rows` in the data.

    `truth`, `chosen` and `positive` are positions in `classes`. `folds` says where each row was
    held out. `explanations` are those of the most doubtful labels, by their row in the data.
    The last `n_unseen` classes are labels that the model does not know.
    """

    classes: list[Any]
    rows: Ints
    truth: Ints
    chosen: Ints
    probabilities: Floats
    weights: Floats | None = None
    folds: Ints | None = None
    groups: Ints | None = None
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
