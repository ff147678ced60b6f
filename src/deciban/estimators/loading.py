"""Opening a model file."""

import os

from deciban.estimators.base import Estimator
from deciban.estimators.protocol import defaults
from deciban.estimators.textbook import NaiveBayes
from deciban.estimators.tuned import TunedNaiveBayes
from deciban.store import load_model

ESTIMATORS: dict[str, type[Estimator]] = {
    "NaiveBayes": NaiveBayes,
    "TunedNaiveBayes": TunedNaiveBayes,
}


def load(path: str | os.PathLike[str]) -> Estimator:
    """The model that `save` wrote. The file is checked, and holds no code."""
    stored = load_model(path, {name: list(defaults(kind)) for name, kind in ESTIMATORS.items()})
    return ESTIMATORS[stored.estimator].restored(stored)
