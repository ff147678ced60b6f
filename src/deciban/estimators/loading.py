"""Opening a model file."""

import os
from dataclasses import replace
from typing import Any

from deciban.estimators.base import Estimator
from deciban.estimators.few_labels import with_encoder
from deciban.estimators.protocol import defaults
from deciban.estimators.regressor import NaiveBayesRegressor
from deciban.estimators.tagger import NaiveBayesTagger
from deciban.estimators.textbook import NaiveBayes
from deciban.estimators.tuned import TunedNaiveBayes
from deciban.store import load_model

ESTIMATORS: dict[str, type[Estimator]] = {
    "NaiveBayes": NaiveBayes,
    "TunedNaiveBayes": TunedNaiveBayes,
    "NaiveBayesRegressor": NaiveBayesRegressor,
    "NaiveBayesTagger": NaiveBayesTagger,
}


def load(path: str | os.PathLike[str], meaning: Any = None) -> Estimator:
    """The model that `save` wrote. The file is checked, and holds no code.

    `meaning` gives back an encoder that the file cannot find: an object, or a folder that moved.
    """
    stored = load_model(path, {name: list(defaults(kind)) for name, kind in ESTIMATORS.items()})
    if meaning is not None:
        parameters = stored.parameters | {"meaning": meaning}
        stored = replace(stored, model=with_encoder(stored.model, meaning), parameters=parameters)
    return ESTIMATORS[stored.estimator]._restored(stored)
