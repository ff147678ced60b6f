"""Fast, calibrated, explained Naive Bayes for real tables."""

from deciban.errors import DecibanError, DecibanWarning
from deciban.estimators import NaiveBayes, TunedNaiveBayes, load
from deciban.evaluation import evaluate
from deciban.tables import read
from deciban.version import __version__

__all__ = [
    "DecibanError",
    "DecibanWarning",
    "NaiveBayes",
    "TunedNaiveBayes",
    "__version__",
    "evaluate",
    "load",
    "read",
]
