"""The estimators: the only objects that hold state."""

from deciban.estimators.base import Estimator
from deciban.estimators.loading import load
from deciban.estimators.regressor import NaiveBayesRegressor
from deciban.estimators.tagger import NaiveBayesTagger
from deciban.estimators.textbook import NaiveBayes
from deciban.estimators.tuned import TunedNaiveBayes

__all__ = [
    "Estimator",
    "NaiveBayes",
    "NaiveBayesRegressor",
    "NaiveBayesTagger",
    "TunedNaiveBayes",
    "load",
]
