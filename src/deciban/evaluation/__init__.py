"""Cross-validation and metrics."""

from deciban.evaluation.results import Evaluation, Predictions
from deciban.evaluation.validation import evaluate

__all__ = ["Evaluation", "Predictions", "evaluate"]
