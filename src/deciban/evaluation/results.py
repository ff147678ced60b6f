"""What an evaluation found, and how it prints."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from deciban.evaluation import metrics
from deciban.kernels.arrays import Floats, Ints
from deciban.tables import printable

#: Each measure's name for people, and its format.
MEASURES = {
    "accuracy": ("Accuracy", ".1%"),
    "balanced_accuracy": ("Balanced accuracy", ".1%"),
    "log_loss": ("Log loss", ".4f"),
    "brier_score": ("Brier score", ".4f"),
    "roc_auc": ("ROC AUC", ".4f"),
    "calibration_error": ("Calibration error", ".4f"),
}


@dataclass(frozen=True, eq=False)
class Predictions:
    """The answers for the labelled rows, which stand at `rows` in the data.

    `truth` and `chosen` are positions in `classes`. `folds` says where each row was held out.
    """

    classes: list[Any]
    rows: Ints
    truth: Ints
    chosen: Ints
    probabilities: Floats
    weights: Floats | None = None
    folds: Ints | None = None
    groups: Ints | None = None

    def confusion(self) -> Floats:
        return metrics.confusion_matrix(self.chosen, self.truth, len(self.classes), self.weights)

    def measured(self) -> dict[str, float]:
        given = self.probabilities, self.truth, self.weights
        return {
            "accuracy": metrics.accuracy(self.chosen, self.truth, self.weights),
            "balanced_accuracy": metrics.balanced_accuracy(self.confusion()),
            "log_loss": metrics.log_loss(*given),
            "brier_score": metrics.brier_score(*given),
            "roc_auc": metrics.roc_auc(*given),
            "calibration_error": metrics.calibration_error(*given),
        }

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


@dataclass(frozen=True)
class Measures:
    accuracy: float
    balanced_accuracy: float
    log_loss: float
    brier_score: float
    roc_auc: float
    calibration_error: float


@dataclass(frozen=True)
class ClassMeasures:
    precision: float
    recall: float
    f1: float
    rows: float


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Measures):
    """The measures, beside those of always answering the prior. `confusion` is (true, chosen)."""

    accuracy_interval: tuple[float, float]
    baseline: Measures
    per_class: dict[Any, ClassMeasures]
    confusion: Floats
    predictions: Predictions
    #: Whether the rows seem to be those that the model was trained on.
    in_sample: bool
    notes: list[str]

    @classmethod
    def of(
        cls, found: Predictions, baseline: Predictions, notes: list[str], in_sample: bool = False
    ) -> "Evaluation":
        measures, confusion = found.measured(), found.confusion()
        each = np.column_stack([*metrics.precision_recall_f1(confusion), confusion.sum(axis=1)])
        return cls(
            **measures,
            accuracy_interval=metrics.wilson_interval(measures["accuracy"], found.effective_rows()),
            baseline=Measures(**baseline.measured()),
            per_class={
                c: ClassMeasures(*x) for c, x in zip(found.classes, each.tolist(), strict=True)
            },
            confusion=confusion,
            predictions=found,
            in_sample=in_sample,
            notes=notes,
        )

    @property
    def classes(self) -> list[Any]:
        return self.predictions.classes

    @property
    def n_folds(self) -> int | None:
        return None if (folds := self.predictions.folds) is None else int(folds.max()) + 1

    @property
    def headline(self) -> str:
        (low, high), n_rows = self.accuracy_interval, len(self.predictions.rows)
        method = f" in {self.n_folds}-fold cross-validation" if self.n_folds else ""
        return (
            f"Accuracy {self.accuracy:.1%} (95% interval {low:.1%} to {high:.1%}) "
            f"on {n_rows:,} row{'s' * (n_rows != 1)}{method}."
        )

    def comparison(self) -> list[tuple[str, str, str]]:
        """Each measure's name, and its value for the model and for the prior alone, as text."""

        def spelled(value: float, style: str) -> str:
            return "undefined" if math.isnan(value) else format(value + 0.0, style)

        return [
            (name, spelled(getattr(self, key), style), spelled(getattr(self.baseline, key), style))
            for key, (name, style) in MEASURES.items()
        ]

    def confusions(self, most: int) -> list[tuple[Any, Any, float]]:
        """The commonest mistakes: the true class, the answer and the rows."""
        wrong = self.confusion * (1 - np.eye(len(self.classes)))
        cells = zip(
            *np.divmod(np.argsort(-wrong.ravel(), kind="stable")[:most], len(wrong)), strict=True
        )
        return [(self.classes[i], self.classes[j], wrong[i, j]) for i, j in cells if wrong[i, j]]

    def to_json(self) -> dict[str, Any]:
        """Everything but the rows' own predictions, with None for an undefined measure."""

        def defined(measures: Measures) -> dict[str, float | None]:
            return {k: None if math.isnan(x := getattr(measures, k)) else x for k in MEASURES}

        return defined(self) | {
            "accuracy_interval": list(self.accuracy_interval),
            "baseline": defined(self.baseline),
            "rows": len(self.predictions.rows),
            "folds": self.n_folds,
            "classes": self.classes,
            "per_class": {str(label): asdict(found) for label, found in self.per_class.items()},
            "confusion": self.confusion.tolist(),
            "in_sample": self.in_sample,
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        rows = [("", "Model", "Prior alone"), *self.comparison()]
        lines = [f"  {name:18}{ours:>10}{theirs:>13}" for name, ours, theirs in rows]
        return "\n".join([self.headline, *lines, *(f"Note: {printable(x)}" for x in self.notes)])
