"""The estimators: the only objects that hold state."""

from deciban.estimators.base import Estimator
from deciban.estimators.loading import load
from deciban.estimators.textbook import NaiveBayes

__all__ = ["Estimator", "NaiveBayes", "load"]
