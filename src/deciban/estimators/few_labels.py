"""Reading the arguments for few labels: `meaning`, `descriptions` and `unlabelled`."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from deciban.encoders import Encoder
from deciban.errors import DecibanError, DecibanTypeError, listing
from deciban.model import Model
from deciban.tables import label_key
from deciban.tables.labels import declared_labels
from deciban.views.meaning import Meaning, spoken


def is_on(meaning: Any) -> bool:
    return bool(meaning) if isinstance(meaning, bool | np.bool_) else meaning is not None


def holding(encoder: Encoder | None) -> AbstractContextManager[None]:
    """A block within which no text is encoded twice."""
    return encoder.holding() if encoder else nullcontext()


def encoder_of(model: Model) -> Encoder | None:
    """The encoder that a model reads its texts with."""
    found = (view.family.encoder for view in model.recipe.views if isinstance(view.family, Meaning))
    return next(filter(None, found), None)


def with_encoder(model: Model, meaning: Any) -> Model:
    """The model with its own encoder, wherever that is now."""
    if (recorded := encoder_of(model)) is None:
        raise DecibanError("The model was trained without an encoder. Leave out meaning=.")
    encoder = recorded.found_in(Encoder.of(meaning))
    views = tuple(
        replace(view, family=replace(view.family, encoder=encoder))
        if isinstance(view.family, Meaning) and view.family.encoder
        else view
        for view in model.recipe.views
    )
    recipe = replace(model.recipe, views=views)
    statistics = {m: model.counts[m] for m in recipe.measures(model.schema)}
    return replace(model, recipe=recipe, counts=replace(model.counts, statistics=statistics))


def checked_descriptions(descriptions: Any) -> dict[Any, str]:
    """Each class's text. A class that is given without one is described by its name.

    >>> checked_descriptions(["card_lost"]), checked_descriptions({"a": "Refunds", "bugs": None})
    ({'card_lost': 'card lost'}, {'a': 'Refunds', 'bugs': 'bugs'})
    """
    if descriptions is None:
        return {}
    if not hasattr(descriptions, "items") and not isinstance(descriptions, str | bytes):
        descriptions = isinstance(descriptions, Iterable) and dict.fromkeys(descriptions)
    texts = dict(descriptions.items()) if hasattr(descriptions, "items") else None
    if texts is None or not all(text is None or isinstance(text, str) for text in texts.values()):
        raise DecibanTypeError(
            "descriptions must be a mapping from each class to a text, or a list of classes whose "
            "names describe them."
        )
    labels = declared_labels(list(texts)) if texts else []
    if len({label_key(label) for label in labels}) < len(texts):
        raise DecibanError(f"descriptions names one class twice, among {listing(texts)}.")
    return {c: (text or "").strip() or spoken(label_key(c)) for c, text in texts.items()}
