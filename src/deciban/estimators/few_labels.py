"""Reading the arguments for few labels: `meaning`, `descriptions` and `unlabelled`."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from deciban.encoders import Encoder
from deciban.errors import DecibanError, DecibanTypeError, listing
from deciban.estimators.learning import Passes
from deciban.model import Model
from deciban.model.declarations import declared_families
from deciban.tables import Batch, Column, Notes, Reading, Schema, as_source, label_key
from deciban.tables.labels import as_known, declared_labels
from deciban.tables.targets import UNLABELLED
from deciban.tables.values import likeness
from deciban.tuning import Sample, Settings
from deciban.views.base import Tunable
from deciban.views.meaning import Meaning, spoken

#: Finding each row's neighbours costs the square of this, and guessing costs it times the classes.
MOST_UNLABELLED, _MOST_GUESSES = 20_000, 8_000_000


def is_on(meaning: Any) -> bool:
    return bool(meaning) if isinstance(meaning, bool | np.bool_) else meaning is not None


def holding(encoder: Encoder | None) -> AbstractContextManager[None]:
    """A block within which no text is encoded twice."""
    return encoder.holding() if encoder else nullcontext()


def with_few_labels(
    settings: Settings,
    passes: Passes,
    sample: Sample | None,
    notes: Notes,
    *,
    meaning: Any,
    descriptions: Any,
    unlabelled: bool,
) -> Settings:
    """The settings, with all that tuning is to learn from beside the labelled sample."""
    schema, texts = passes.schema, checked_descriptions(descriptions)
    if texts:
        _check_texts(schema.used, "the descriptions")
        settings = replace(settings, described=_described_rows(texts, schema, sample, notes))
        if sample is None:
            notes.withdraw(UNLABELLED)
    if is_on(meaning):
        declared = declared_families(settings.columns, schema)
        _check_texts([column for column in schema.used if column.name not in declared], "meaning")
        settings = replace(settings, encoder=Encoder.of(meaning))
    if unlabelled:
        found = _unlabelled_rows(passes, sample, settings.seed, notes)
        settings = replace(settings, unlabelled=found)
    return settings


def _check_texts(columns: Iterable[Column], wanted: str) -> None:
    """Refuse an argument that needs a text, if none of these columns is one."""
    if not any(column.kind == "text" for column in columns):
        raise DecibanError(
            f"There is no text column for {wanted}. Declare one with --column NAME=text "
            "(columns= in Python). A column that is given a family is read by that family alone."
        )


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


def _described_rows(
    texts: Mapping[Any, str], schema: Schema, sample: Sample | None, notes: Notes
) -> Batch:
    """A row for each class, with its description in every text column and nothing in the others."""
    known = sample.batch.labels.values if sample and sample.batch.labels else []
    spellings = {likeness(label_key(label)): label for label in known}
    for label in set(map(label_key, texts)) - set(map(label_key, known)):
        if (alike := spellings.get(likeness(label))) is not None:
            notes.add(
                f"The description of {label!r} made a class of its own, beside {alike!r}. "
                "If they are one, spell them alike.",
                lost=True,
            )
    cells = {
        column.name: list(texts.values()) if column.kind == "text" else [None] * len(texts)
        for column in schema.used
    }
    inputs, labels = Schema(tuple(schema.used)), as_known(list(texts), known)
    weights = None if schema.unit is None else [schema.unit] * len(texts)
    return Batch.concat(list(Reading(as_source(cells), inputs, Notes(), labels, weights)))


def _unlabelled_rows(
    passes: Passes, sample: Sample | None, seed: int, notes: Notes
) -> Batch | None:
    """A random sample of the rows without a label, if there are any."""
    labels = sample.batch.labels.values if sample and sample.batch.labels else []
    if "-1" in map(label_key, labels):
        notes.add(
            "The label -1 is a class like any other. If it marks unlabelled rows, as in "
            "scikit-learn, replace it with None or an empty cell.",
            lost=True,
        )
    if (found := passes.sample(seed, "unlabelled")) is None:
        notes.add("Every row has a label, so there were no unlabelled rows to learn from.")
        return None
    most = min(MOST_UNLABELLED, _MOST_GUESSES // max(len(labels), 1))
    if found.n_seen > min(most, found.batch.n_rows):
        notes.add(f"Took a random sample of the {found.n_seen:,} rows without a label.")
    return found.batch.take(np.sort(np.argsort(found.keys)[:most]))


def note_unlabelled(model: Model, rows: Batch | None, notes: Notes) -> None:
    """Say what became of the rows without a label."""
    if rows is None:
        return
    notes.withdraw(UNLABELLED)
    n = rows.n_rows
    which = f"{n:,} row{'s' * (n != 1)} without a label"
    guessing = [v for v in model.recipe.views if isinstance(v.family, Tunable) and v.family.guesses]
    if any(any(view.weights or ()) for view in guessing):
        notes.add(f"Learned from {which}, by guessing classes from neighbours.")
    elif guessing:
        notes.add(f"Left out the {which}: held-out labels say that unlabelled rows do not help.")
    else:
        notes.add(f"Left out the {which}: only texts and embeddings learn from unlabelled rows.")
