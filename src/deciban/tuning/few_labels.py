"""What tuning learns from beside labelled rows: descriptions of classes, and unlabelled rows."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from deciban.errors import DecibanError
from deciban.model import Model
from deciban.model.counting import Passes
from deciban.model.sample import Sample
from deciban.tables import Batch, Column, Notes, Reading, Schema, as_source, label_key
from deciban.tables.labels import as_known
from deciban.tables.targets import UNLABELLED
from deciban.tables.values import likeness
from deciban.tuning.candidates import free_columns
from deciban.tuning.rows import Rows
from deciban.tuning.settings import Settings
from deciban.views.base import Tunable
from deciban.views.guesses import extra_rows
from deciban.views.meaning import Meaning

#: Finding each row's neighbours costs the square of this, and guessing costs it times the classes.
MOST_UNLABELLED, _MOST_GUESSES = 20_000, 8_000_000


def with_suited_encoder(
    settings: Settings, rows: Batch | None, schema: Schema, notes: Notes
) -> Settings:
    """The settings, without an encoder that cannot read these texts."""
    if settings.encoder is None or rows is None:
        return settings
    _check_texts(free := free_columns(schema, settings), "meaning")
    texts = (rows.text(c.name)[:: rows.n_rows // 1000 + 1] for c in free if c.kind == "text")
    if reason := settings.encoder.unsuited(
        cell for some in texts for cell in some.to_pylist() if cell
    ):
        notes.add(f"The texts were read without their meaning, because {reason}.", lost=True)
        return replace(settings, encoder=None)
    return settings


def _check_texts(columns: Iterable[Column], wanted: str) -> None:
    """Refuse an argument that needs a text, if none of these columns is one."""
    if not any(column.kind == "text" for column in columns):
        raise DecibanError(
            f"There is no text column for {wanted}. Declare one with --column NAME=text "
            "(columns= in Python). A column that is given a family is read by that family alone."
        )


def described_rows(
    texts: Mapping[Any, str], schema: Schema, sample: Sample | None, notes: Notes
) -> Batch | None:
    """A row for each class, with its description in every text column and nothing in the others."""
    if not texts:
        return None
    _check_texts(schema.used, "the descriptions")
    if sample is None:
        notes.withdraw(UNLABELLED)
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


def unlabelled_rows(passes: Passes, sample: Sample | None, seed: int, notes: Notes) -> Batch | None:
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
    families = enumerate(view.family for view in model.recipe.views)
    guessing = [at for at, family in families if isinstance(family, Tunable) and family.guesses]
    if model.view_weights[:, guessing].any():
        notes.add(f"Learned from {which}, by guessing classes from neighbours.")
    elif guessing:
        notes.add(f"Left out the {which}: held-out labels say that unlabelled rows do not help.")
    else:
        notes.add(f"Left out the {which}: only texts and embeddings learn from unlabelled rows.")


def with_descriptions(rows: Rows | None, described: Batch | None) -> Rows:
    """The rows and then the descriptions, which are learned from but judge no model."""
    if described is None:
        assert rows is not None
        return rows
    ones = np.ones(described.n_rows)
    if rows is None:
        return Rows(described, ones, 0 * ones)
    # A group's column is no part of a description.
    rows = replace(
        rows,
        batch=replace(rows.batch, columns={n: rows.batch.columns[n] for n in described.columns}),
    )
    groups = None if rows.groups is None else rows.groups.max() + 1 + np.arange(len(ones))
    return Rows.concat(
        [rows, Rows(described, ones, 0 * ones, groups, None if rows.kept is None else ones)]
    )


def evened_prior(model: Model, rows: Rows) -> float:
    """What the prior adds to each class: beside meaning or descriptions, few labels say little."""
    weights = model.counts.weights
    has_meaning = any(isinstance(view.family, Meaning) for view in model.recipe.views)
    if rows.tags or (rows.weights.all() and not has_meaning):
        return 0.0
    return rows.unit * extra_rows(weights[weights > 0] / rows.unit)
