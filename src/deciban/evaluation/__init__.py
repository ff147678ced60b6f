"""Measuring a model, and the decisions that follow: thresholds, subgroups and challengers."""

from deciban.evaluation.amounts import AmountEvaluation
from deciban.evaluation.base import Result
from deciban.evaluation.classes import Evaluation, Suspect
from deciban.evaluation.comparing import Comparison, compare
from deciban.evaluation.subgroups import weak_subgroups
from deciban.evaluation.tags import TagEvaluation
from deciban.evaluation.thresholds import Threshold
from deciban.evaluation.validation import cautious_evaluation, evaluate

__all__ = [
    "AmountEvaluation",
    "Comparison",
    "Evaluation",
    "Result",
    "Suspect",
    "TagEvaluation",
    "Threshold",
    "cautious_evaluation",
    "compare",
    "evaluate",
    "weak_subgroups",
]
