"""Measuring a model, and the decisions that follow: thresholds, lift and doubtful labels."""

from deciban.evaluation.lift import Band
from deciban.evaluation.periods import Period
from deciban.evaluation.predictions import Predictions
from deciban.evaluation.results import Evaluation
from deciban.evaluation.suspects import Suspect
from deciban.evaluation.target_results import AmountEvaluation, TagEvaluation
from deciban.evaluation.thresholds import Threshold
from deciban.evaluation.validation import evaluate

__all__ = [
    "AmountEvaluation",
    "Band",
    "Evaluation",
    "Period",
    "Predictions",
    "Suspect",
    "TagEvaluation",
    "Threshold",
    "evaluate",
]
