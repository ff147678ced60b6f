"""A model's answers for labelled rows, and the measures taken over them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from deciban.errors import DecibanError, listing
from deciban.evaluation import metrics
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
    accuracy: float
    balanced_accuracy: float
    log_loss: float
    brier_score: float
    roc_auc: float
    calibration_error: float
    average_precision: float
    ks: float

    def to_json(self) -> dict[str, Any]:
        """The measures, with None for one that the rows do not define."""
        values = {one.name: getattr(self, one.name) for one in fields(Measures)}
        return {name: None if math.isnan(value) else value for name, value in values.items()}


@dataclass(frozen=True, eq=False)
class Predictions:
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

    def take(self, kept: Flags | Ints) -> "Predictions":
        """The answers for some of the rows."""
        per_row = {name: x[kept] for name, x in vars(self).items() if isinstance(x, np.ndarray)}
        return replace(self, **per_row)  # type: ignore[arg-type]

    def confusion(self) -> Floats:
        return metrics.confusion_matrix(self.chosen, self.truth, len(self.classes), self.weights)

    def measures(self) -> Measures:
        given = self.probabilities, self.truth, self.weights
        return Measures(
            accuracy=metrics.accuracy(self.chosen, self.truth, self.weights),
            balanced_accuracy=metrics.balanced_accuracy(self.confusion()),
            log_loss=metrics.log_loss(*given),
            brier_score=metrics.brier_score(*given),
            roc_auc=metrics.roc_auc(*given),
            calibration_error=metrics.calibration_error(*given),
            average_precision=self._of_ranking(metrics.average_precision),
            ks=self._of_ranking(metrics.ks),
        )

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

    def effective_rows(self) -> float:
        """How many independent, equal rows would measure accuracy as well as these do."""
        weights = np.ones(len(self.truth)) if self.weights is None else self.weights
        weights, right = weights / weights.sum(), self.chosen == self.truth
        if self.groups is None:
            return float(1 / (weights @ weights))
        share = weights @ right
        errors, sizes = (np.bincount(self.groups, weights * x) for x in (right - share, 1))
        if right.all() or not right.any():
            return float(1 / (sizes @ sizes))
        return float(1 / max(errors @ errors / (share * (1 - share)), weights @ weights))
