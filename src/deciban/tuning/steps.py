"""The steps of tuning: `choose` the views on a sample, count all the rows, `weigh` the views."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deciban.counts import Counts
from deciban.encoders import Encoder
from deciban.errors import DecibanError, listing
from deciban.model import Model, Recipe, View
from deciban.model.counting import counter
from deciban.model.declarations import Columns, declared_families, textbook_recipe
from deciban.progress import announce
from deciban.tables import Batch, Notes, Schema
from deciban.tables.amounts import Amounts
from deciban.tuning.fingerprints import EqualRows
from deciban.tuning.fitting import Fit, fit_recipe
from deciban.tuning.growth import affordable_order, affords_characters
from deciban.tuning.leaks import note_leaks
from deciban.tuning.meaning import (
    guessing_views,
    meaning_views,
    with_descriptions,
    with_evened_prior,
    with_untested,
)
from deciban.tuning.monotone import monotone_views
from deciban.tuning.reference import with_reference
from deciban.tuning.related import grouped_rows, merged_rows
from deciban.tuning.row_weights import trimmed
from deciban.tuning.rows import Rows, with_unsampled_copies
from deciban.tuning.sample import Sample
from deciban.tuning.temperature import tempered
from deciban.tuning.untuned import cautious_views, shortfall, untuned
from deciban.tuning.views import column_views, factors, spelling_views, with_order

#: Counts all the rows for a recipe, wherever they are.
Count = Callable[[Recipe], Counts]

#: Copies outside the sample are looked for if about this share of the rows has one.
_NOTABLE_COPIES = 0.02


@dataclass(frozen=True)
class Settings:
    """What the user asked for."""

    columns: Columns = None
    pairs: int = 48
    ngrams: int = 2
    seed: int = 0
    #: The column that says which rows are related. The sample holds it as a category.
    group: str | None = None
    monotone: Mapping[Any, Any] | None = None
    encoder: Encoder | None = None
    #: A labelled row for each class that has a description, and rows that have no label.
    described: Batch | None = None
    unlabelled: Batch | None = None
    characters: bool = True
    word_weights: bool = True


def train(
    sample: Sample | None, count: Count, schema: Schema, settings: Settings, notes: Notes
) -> Model:
    """All the steps. `count` is called unless the sample holds every row.

    Without a sample, the descriptions are the only rows.
    """
    rows = _rows(sample, schema, settings, notes)
    growth = sample.n_seen / sample.batch.n_rows if sample else 1.0
    model = choose(rows, growth, schema, settings, notes)
    if sample is None or (sample.is_whole and not rows.are_merged):
        return model
    count = _describing(count, schema, settings)
    if rows.are_merged or rows.groups is not None:
        # A row's relatives cannot be left out of all the counts, so the sample's weights stand.
        return _recounted(model, count(model.recipe))
    recipe, read = model.recipe, schema.used
    del model  # The sample's counts are freed before the larger ones are made.
    if (1 - rows.copies.sum() / sample.batch.n_rows) * growth < _NOTABLE_COPIES or not read:
        return weigh(Model(schema, recipe, count(recipe)), rows, settings.seed)
    equals = EqualRows.of(rows.batch, read)
    counts = count(Recipe((*recipe.views, View(equals, equals.columns))))
    rows = with_unsampled_copies(rows, schema, *equals.totals(counts, rows.batch), growth)
    return weigh(Model(schema, recipe, counts), rows, settings.seed)


def _rows(sample: Sample | None, schema: Schema, settings: Settings, notes: Notes) -> Rows:
    rows = None
    if sample and settings.group is None:
        rows = trimmed(merged_rows(sample.batch, schema, settings.seed, notes), notes)
    elif sample and settings.group is not None:
        rows = trimmed(grouped_rows(sample.batch, schema, settings.group), notes)
    return replace(with_descriptions(rows, settings.described), unlabelled=settings.unlabelled)


def _describing(count: Count, schema: Schema, settings: Settings) -> Count:
    """`count`, for the descriptions too."""
    if (described := settings.described) is None:
        return count
    return lambda recipe: count(recipe).plus(counter(schema, recipe)(described))


def _recounted(model: Model, counts: Counts) -> Model:
    """The model with other counts of the same classes, as if it had been tuned on those."""
    tuning, at = model.recipe.tuning, counts.positions(model.counts.classes)
    assert tuning is not None
    rows = counts.weights[at]
    biases = tuning.offsets(model.counts) + np.log(rows / rows.sum())
    tuning = replace(tuning, rows=tuple(rows.tolist()), biases=tuple(biases.tolist()))
    return replace(model, recipe=replace(model.recipe, tuning=tuning), counts=counts)


def choose(rows: Rows, growth: float, schema: Schema, settings: Settings, notes: Notes) -> Model:
    """The tuned model of these rows alone, with views that suit `growth` times as many."""
    announce("Choosing views")
    textbook = textbook_recipe(schema, settings.columns, 1.0, 1)
    declared = declared_families(settings.columns, schema)
    monotone = monotone_views(settings.monotone, schema, declared, rows.batch)
    constrained = {view.columns[0] for view in monotone}
    free = [c for c in schema.used if c.name not in declared and c.name not in constrained]
    meant = [view for column in free for view in meaning_views(column, rows, settings.encoder)]
    added = meant + guessing_views(free, meant, rows)
    if reason := shortfall(rows, schema, meant):
        notes.add(
            f"The model is not tuned, because {reason}. It is Naive Bayes with fixed, cautious "
            "weights. Train or retune it when you have more rows."
            if rows.weights.any()
            else "No row has a label, so the model knows only the descriptions, and its "
            "probabilities are not calibrated. Label a few rows of each class, and train again."
        )
        views = cautious_views(textbook, schema, declared, rows)
        views = [view for view in views if view.columns[0] not in constrained] + monotone
        return _finished(with_untested(views, added, schema, rows), rows, settings.seed)
    views = [view for view in textbook.views if view.columns[0] in declared] + monotone + added
    for column in free:
        order = affordable_order(column, rows.batch, growth, settings.ngrams, notes)
        views += column_views(column, rows.batch, order)
        # Beside its meaning, a text gains too little from these to pay for them.
        if column.stored == "text" and not any(view.columns == (column.name,) for view in meant):
            characters = order == settings.ngrams and settings.characters
            characters = characters and affords_characters(column, rows.batch, growth)
            views += spelling_views(column, order, characters, settings.word_weights)
    if isinstance(schema.target_kind, Amounts):
        views = with_order(views)
    pairable = [column for column in free if factors(column)]

    def fit(rows: Rows) -> Fit:
        counts = counter(schema, Recipe(tuple(views)))(rows.batch)
        return fit_recipe(views, schema, counts, rows, settings.seed, settings.pairs, pairable)

    def refit(rest: Rows, fold: Rows) -> Fit | None:
        return fit(rest) if np.ptp(rest.codes) else None

    model = tempered(fit(rows), refit, rows, settings.seed)
    note_leaks(model, rows, notes)
    if not any(any(view.weights or ()) for view in model.recipe.views):
        notes.add("No column predicts the target better than chance, so the answer is the prior.")
    return _finished(_trimmed(schema, model.recipe, model.counts), rows, settings.seed)


def weigh(model: Model, rows: Rows, seed: int) -> Model:
    """The model with its smoothing and weights fitted again, on rows that its counts include."""
    announce("Weighing")
    schema, views, counts = model.schema, model.recipe.views, _filled(model.counts)
    if shortfall(rows, schema, views):
        return _trimmed(schema, untuned(views, schema, counts), model.counts)

    def refit(rest: Rows, fold: Rows) -> Fit | None:
        fewer = _trimmed(schema, model.recipe, counts).counts
        try:
            fewer = fewer.minus(Counts.of(fold.batch, model.recipe.measures(schema)))
        except DecibanError:
            return None  # The fold holds an outlier that cannot be taken back.
        return fit_recipe(views, schema, fewer, rest, seed) if len(fewer.classes) > 1 else None

    recipe = tempered(fit_recipe(views, schema, counts, rows, seed), refit, rows, seed).recipe
    return _finished(_trimmed(schema, recipe, model.counts), rows, seed)


def retune(model: Model, sample: Sample, count: Count, settings: Settings, notes: Notes) -> Model:
    """The model, tuned again on some rows that it has learned.

    Given all of them, it also chooses its bins and pairs again.
    """
    given = count(model.recipe)
    try:
        rest = model.counts.minus(given)
    except DecibanError as error:
        raise DecibanError(
            "Cannot retune on these rows, because the model has not learned them all. Give rows "
            "that it has learned, with the same labels and weights, or update it with them first. "
            "Nothing was changed."
        ) from error
    if settings.described is not None:
        described = counter(model.schema, model.recipe)(settings.described)
        try:
            rest, given = rest.minus(described), given.plus(described)
        except DecibanError:
            settings = replace(settings, described=None)  # It began as a blank, which has none.
    is_all, classes = not rest.weights.any(), _filled(model.counts).classes
    absent = [label for label, at in zip(classes, given.positions(classes), strict=True) if at < 0]
    del given, rest
    if is_all:
        fresh = train(sample, count, model.schema, settings, notes)
        return fresh.with_counts(fresh.counts.relabelled(model.counts.classes))
    if absent:
        raise DecibanError(
            f"Cannot retune without rows of the class {listing(absent)}. Give some rows of every "
            "class. Nothing was changed."
        )
    rows = _rows(sample, model.schema, settings, notes)
    if reason := shortfall(rows, model.schema, model.recipe.views):
        raise DecibanError(f"Cannot retune, because {reason}. Give more. Nothing was changed.")
    if not rows.are_merged and rows.groups is None:
        return weigh(model, rows, settings.seed)
    alone = model.with_counts(counter(model.schema, model.recipe)(rows.batch))
    alone = weigh(alone, rows, settings.seed)
    return _recounted(alone, _trimmed(model.schema, alone.recipe, model.counts).counts)


def _finished(model: Model, rows: Rows, seed: int) -> Model:
    return with_reference(with_evened_prior(model, rows), rows, seed)


def _trimmed(schema: Schema, recipe: Recipe, counts: Counts) -> Model:
    """The model, without the statistics that its recipe does not read."""
    kept = {measure: counts[measure] for measure in recipe.measures(schema)}
    return Model(schema, recipe, Counts(counts.classes, counts.weights, kept))


def _filled(counts: Counts) -> Counts:
    """The counts without the classes that were only declared."""
    if counts.weights.all():
        return counts
    return counts.with_classes(
        [c for c, w in zip(counts.classes, counts.weights, strict=True) if w]
    )
