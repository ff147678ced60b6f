"""What tuning adds for few labels: views of meaning, descriptions, and unlabelled rows."""

from collections import Counter
from dataclasses import replace
from itertools import islice

import numpy as np

from deciban.counts import Counts
from deciban.encoders import Encoder
from deciban.families import Discriminant, Multinomial
from deciban.model import Model, Recipe, View
from deciban.model.counting import counter
from deciban.tables import Batch, Column, Schema
from deciban.tuning.fitting import smoothed
from deciban.tuning.rows import Rows
from deciban.tuning.untuned import untuned
from deciban.views.base import Tunable
from deciban.views.guessed_words import GuessedWords
from deciban.views.guesses import extra_rows
from deciban.views.meaning import FittedMeaning, GuessedMeaning, Meaning


def guessing_views(columns: list[Column], meant: list[View], rows: Rows) -> list[View]:
    """For each text without a view of meaning, the view that learns from unlabelled rows."""
    taken = {view.columns[0] for view in meant}
    texts = [c.name for c in columns if c.stored == "text" and c.name not in taken]
    return [View(GuessedWords(), (name,)) for name in texts if rows.unlabelled]


def meaning_views(column: Column, rows: Rows, encoder: Encoder | None) -> list[View]:
    """The views of an embedding or, given an encoder, of what a text means."""
    width = column.width
    if column.kind == "embedding":
        encoder = None
    elif column.kind != "text" or encoder is None:
        return []
    else:
        texts = (text.as_py() for text in rows.batch.text(column.name).drop_null())
        first = list(islice(filter(str.strip, texts), 1))
        width = encoder.vectors(first).shape[1] if first else None
    sorts = [Meaning, FittedMeaning, *([GuessedMeaning] if rows.unlabelled else [])]
    return [View(sort(width=width, encoder=encoder), (column.name,)) for sort in sorts if width]


def with_descriptions(rows: Rows | None, described: Batch | None) -> Rows:
    """The rows and then the descriptions, which are learned from but judge no model."""
    if described is None:
        assert rows is not None
        return rows
    ones = np.ones(described.n_rows)
    if rows is None:
        return Rows(described, ones, 0 * ones)
    amounts = ones if described.weights is None else described.weights
    batch = Batch.concat(
        [replace(rows.batch, weights=rows.totals), replace(described, weights=amounts)]
    )
    alone = batch.n_rows + np.arange(len(ones))
    return replace(
        rows,
        batch=batch,
        copies=np.append(rows.copies, ones),
        weights=np.append(rows.weights, 0 * ones),
        groups=None if rows.groups is None else np.append(rows.groups, alone),
        kept=None if rows.kept is None else np.append(rows.kept, ones),
    )


def with_untested(views: list[View], added: list[View], schema: Schema, rows: Rows) -> Model:
    """The untuned model, from the textbook's views and the best of each column's `added` ones."""
    columns = {view.columns for view in added}
    # Explanations list a word once only if all of a column's views cut it alike.
    views = [
        replace(view, family=replace(view.family, punctuation=True))
        if isinstance(view.family, Multinomial) and view.columns in columns
        else view
        for view in views
        if not (isinstance(view.family, Discriminant) and view.columns in columns)
    ]
    counts = counter(schema, Recipe((*views, *added)))(rows.batch)
    views += _chosen(added, schema, counts, rows) if added else []
    return Model(schema, untuned(views, schema, counts), counts)


def _chosen(views: list[View], schema: Schema, counts: Counts, rows: Rows) -> list[View]:
    """The views, with a column's weight shared among the fitted ones that held-out rows allow."""
    left_out = rows.left_out(counts)
    if np.bincount(left_out.labels).min() < 2:
        # A class's only row cannot be held out.
        left_out = replace(left_out, weights=0 * left_out.weights)

    def is_allowed(view: View) -> bool:
        family, column = view.family, schema[view.columns[0]]
        if isinstance(family, Tunable) and family.guesses and left_out.weights.any():
            return bool(family.left_out(column, counts, left_out).any())
        return True

    fitted = [smoothed(view, schema, counts, left_out)[0] for view in views]
    used = [view for view in fitted if type(view.family) is not Meaning and is_allowed(view)]
    sharing = Counter(view.columns for view in used)
    return [replace(v, weights=(1 / sharing[v.columns] if v in used else 0.0,)) for v in fitted]


def with_evened_prior(model: Model, rows: Rows) -> Model:
    """With meaning or descriptions, a few labels say less about the shares than about the rest."""
    recipe, weights = model.recipe, model.counts.weights
    if rows.weights.all() and not any(isinstance(view.family, Meaning) for view in recipe.views):
        return model
    assert recipe.tuning is not None
    extra = rows.unit * extra_rows(weights[weights > 0] / rows.unit)
    return replace(model, recipe=replace(recipe, tuning=replace(recipe.tuning, extra_rows=extra)))
