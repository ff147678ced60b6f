"""Opening a model file."""

import os
from dataclasses import replace
from typing import Any

from deciban.encoders import Encoder
from deciban.errors import DecibanError
from deciban.estimators.base import Estimator
from deciban.estimators.protocol import defaults
from deciban.estimators.regressor import NaiveBayesRegressor
from deciban.estimators.tagger import NaiveBayesTagger
from deciban.estimators.textbook import NaiveBayes
from deciban.estimators.tuned import TunedNaiveBayes
from deciban.model import Model
from deciban.store import load_model

_SORTS = NaiveBayes, TunedNaiveBayes, NaiveBayesRegressor, NaiveBayesTagger
ESTIMATORS: dict[str, type[Estimator]] = {sort.__name__: sort for sort in _SORTS}


def load(path: str | os.PathLike[str], meaning: Any = None) -> Estimator:
    """The model that `save` wrote. The file is checked, and holds no code.

    `meaning` gives back an encoder that the file cannot find: an object, or a folder that moved.
    """
    stored = load_model(path, {name: list(defaults(kind)) for name, kind in ESTIMATORS.items()})
    if meaning is not None:
        parameters = stored.parameters | {"meaning": meaning}
        stored = replace(stored, model=_with_encoder(stored.model, meaning), parameters=parameters)
    return ESTIMATORS[stored.estimator]._restored(stored)


def _with_encoder(model: Model, meaning: Any) -> Model:
    """The model with its own encoder, wherever that is now."""
    if model.encoder is None:
        raise DecibanError("The model was trained without an encoder. Leave out meaning=.")
    encoder, views = model.encoder.found_in(Encoder.of(meaning)), list[Any](model.recipe.views)
    for at, view in enumerate(views):
        if getattr(view.family, "encoder", None):
            views[at] = replace(view, family=replace(view.family, encoder=encoder))
    recipe = replace(model.recipe, views=tuple(views))
    statistics = {m: model.counts[m] for m in recipe.measures(model.schema)}
    return replace(model, recipe=recipe, counts=replace(model.counts, statistics=statistics))
