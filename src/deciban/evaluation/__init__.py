"""Measuring a model, and the decisions that follow: thresholds, subgroups and challengers."""

from deciban.evaluation.classes import Evaluation, Suspect
from deciban.evaluation.comparing import Comparison, compare
from deciban.evaluation.targets import AmountEvaluation, TagEvaluation
from deciban.evaluation.thresholds import Threshold
from deciban.evaluation.validation import cautious_evaluation, evaluate

__all__ = [
    "AmountEvaluation",
    "Comparison",
    "Evaluation",
    "Suspect",
    "TagEvaluation",
    "Threshold",
    "cautious_evaluation",
    "compare",
    "evaluate",
]
