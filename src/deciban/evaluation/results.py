"""What an evaluation found, and how it prints."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from deciban.evaluation import metrics
from deciban.evaluation.lift import Band, lift_table
from deciban.evaluation.periods import Period
from deciban.evaluation.predictions import Measures, Predictions
from deciban.evaluation.suspects import Suspect, suspects
from deciban.evaluation.thresholds import Threshold, goal, threshold
from deciban.families.options import whole
from deciban.kernels.arrays import Floats
from deciban.tables import printable

#: Each measure's name for people, and its format.
MEASURES = {
    "accuracy": ("Accuracy", ".1%"),
    "balanced_accuracy": ("Balanced accuracy", ".1%"),
    "log_loss": ("Log loss", ".4f"),
    "brier_score": ("Brier score", ".4f"),
    "roc_auc": ("ROC AUC", ".4f"),
    "calibration_error": ("Calibration error", ".4f"),
    "average_precision": ("Average precision", ".4f"),
    "ks": ("KS", ".4f"),
}
_OF_THE_POSITIVE = ("average_precision", "ks")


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
    #: The measures through time, if the rows' times were given.
    periods: list[Period] = field(default_factory=list)

    @classmethod
    def of(
        cls, found: Predictions, baseline: Predictions, notes: list[str], in_sample: bool = False
    ) -> "Evaluation":
        measures, confusion = found.measures(), found.confusion()
        each = np.column_stack([*metrics.precision_recall_f1(confusion), confusion.sum(axis=1)])
        return cls(
            **vars(measures),
            accuracy_interval=metrics.wilson_interval(measures.accuracy, found.effective_rows()),
            baseline=baseline.measures(),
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
    def positive(self) -> Any:
        """The class that ranking is about: as named, or the rarer of two. Otherwise None."""
        return None if (at := self.predictions.positive) is None else self.classes[at]

    @property
    def has_positives(self) -> bool:
        """Whether there is a positive class, and a row of it."""
        return self.positive is not None and bool(self.per_class[self.positive].rows)

    @property
    def n_folds(self) -> int | None:
        return None if (folds := self.predictions.folds) is None else int(folds.max()) + 1

    @property
    def headline(self) -> str:
        (low, high), n_rows = self.accuracy_interval, len(self.predictions.rows)
        method = f" in {self.n_folds}-fold cross-validation" if self.n_folds else ""
        if self.n_folds and self.periods:
            method = ", each predicted from the periods before its own"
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
            if key not in _OF_THE_POSITIVE or self.predictions.positive is not None
        ]

    def threshold(
        self,
        *,
        accuracy: float | None = None,
        precision: float | None = None,
        recall: float | None = None,
    ) -> Threshold:
        """The cut that reaches one wanted measure on new rows, with a margin for their number.

        Precision and recall are those of the positive class. If no cut does, it is an error.
        """
        return threshold(self.predictions, *goal(accuracy, precision, recall))

    def lift(self, bands: int = 10) -> list[Band]:
        """The table of lift and gains of the positive class, likeliest rows first."""
        return lift_table(self.predictions, whole(bands, "bands", 1, 1000))

    def suspects(self, most: int = 20) -> list[Suspect]:
        """Up to `most` rows whose label is likely to be wrong, most doubtful first."""
        return suspects(self.predictions, whole(most, "most", 0))

    def confusions(self, most: int) -> list[tuple[Any, Any, float]]:
        """The commonest mistakes: the true class, the answer and the rows."""
        wrong = self.confusion * (1 - np.eye(len(self.classes)))
        cells = zip(
            *np.divmod(np.argsort(-wrong.ravel(), kind="stable")[:most], len(wrong)), strict=True
        )
        return [(self.classes[i], self.classes[j], wrong[i, j]) for i, j in cells if wrong[i, j]]

    def to_json(self) -> dict[str, Any]:
        """Everything but the rows' own predictions, with None for an undefined measure."""
        return super().to_json() | {
            "accuracy_interval": list(self.accuracy_interval),
            "baseline": self.baseline.to_json(),
            "rows": len(self.predictions.rows),
            "folds": self.n_folds,
            "classes": self.classes,
            "per_class": {str(label): asdict(found) for label, found in self.per_class.items()},
            "confusion": self.confusion.tolist(),
            "positive": self.positive,
            "lift": [asdict(band) for band in self.lift()] if self.has_positives else None,
            "periods": [period.to_json() for period in self.periods],
            "in_sample": self.in_sample,
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        rows = [("", "Model", "Prior alone"), *self.comparison()]
        lines = [f"  {name:18}{ours:>10}{theirs:>13}" for name, ours, theirs in rows]
        lines += [f"  {x.name}: {x.accuracy:.1%} right of {x.rows:,}" for x in self.periods]
        return "\n".join([self.headline, *lines, *(f"Note: {printable(x)}" for x in self.notes)])
