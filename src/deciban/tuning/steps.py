"""The steps of tuning: `choose` the views on a sample, count all the rows, `weigh` the views."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from deciban.counts import Counts
from deciban.errors import DecibanError, listing
from deciban.model import Model, Recipe, Tuning, View
from deciban.model.counting import counter
from deciban.model.declarations import Columns, declared_families, textbook_recipe
from deciban.progress import announce
from deciban.tables import Notes, Schema
from deciban.tuning.advice import note_leaks
from deciban.tuning.fitting import Fit, fit_recipe
from deciban.tuning.growth import affordable_order
from deciban.tuning.rows import Rows, distinct_rows, used_columns
from deciban.tuning.sample import Sample
from deciban.tuning.temperature import tempered
from deciban.tuning.views import column_views, factors

#: Tuning needs this many independent rows, and on average this many in a class.
FEWEST_ROWS, _FEWEST_PER_CLASS = 40, 3


@dataclass(frozen=True)
class Settings:
    """What the user asked for."""

    columns: Columns = None
    pairs: int = 48
    ngrams: int = 2
    seed: int = 0


def _is_enough(rows: Rows) -> bool:
    n_classes = len(np.unique(rows.codes))
    return n_classes > 1 and rows.size >= max(FEWEST_ROWS, _FEWEST_PER_CLASS * n_classes)


def _untuned(views: Sequence[View], counts: Counts) -> Recipe:
    """The views at weight 1, and the class shares as they are."""
    ones, rows = (1.0,) * len(counts.classes), counts.weights
    biases = tuple(np.log(rows / rows.sum()).tolist())
    tuning = Tuning(tuple(counts.keys), tuple(rows.tolist()), biases)
    return Recipe(tuple(replace(view, weights=ones) for view in views), tuning)


def choose(sample: Sample, schema: Schema, settings: Settings, notes: Notes) -> Model:
    """The tuned model of the sample alone. Its recipe says what to count in all the rows."""
    announce("Choosing views")
    rows = distinct_rows(sample.batch, schema)
    textbook = textbook_recipe(schema, settings.columns, 1.0, 1)
    if not _is_enough(rows):
        notes.add(
            f"The model is not tuned, because {_shortfall(rows)}. It is textbook Naive Bayes, "
            "which tends to be over-confident. Train again when you have more."
        )
        counts = counter(schema, textbook)(sample.batch)
        return Model(schema, _untuned(textbook.views, counts), counts)
    named = declared_families(settings.columns, schema)
    declared = [view for view in textbook.views if view.columns[0] in named]
    free = [column for column in used_columns(schema) if column.name not in named]
    views = list(declared)
    for column in free:
        order = settings.ngrams
        if column.kind == "text":
            order = affordable_order(column, rows.batch, sample, order, notes)
        views += column_views(column, rows.batch, order)
    pairable = [column for column in free if factors(column)]

    def fit(rows: Rows) -> Fit:
        counts = counter(schema, Recipe(tuple(views)))(rows.batch)
        return fit_recipe(views, schema, counts, rows, settings.seed, settings.pairs, pairable)

    def refit(rest: Rows, fold: Rows) -> Fit | None:
        return fit(rest) if np.ptp(rest.codes) else None

    model = tempered(fit(rows), refit, rows, settings.seed)
    counts = model.counts
    counts.statistics = {measure: counts[measure] for measure in model.recipe.measures(schema)}
    note_leaks(model, rows, notes)
    return model


def _shortfall(rows: Rows) -> str:
    n_classes = len(np.unique(rows.codes))
    if n_classes == 1:
        return "one class is too few to tune on"
    needed = max(FEWEST_ROWS, _FEWEST_PER_CLASS * n_classes)
    return (
        f"there are too few rows to tune on: {rows.size:,.0f} distinct ones, of {needed:,} needed"
    )


def weigh(model: Model, sample: Sample, seed: int) -> Model:
    """The model with its smoothing and weights fitted again, on rows that its counts include."""
    announce("Weighing")
    schema, views = model.schema, model.recipe.views
    rows, counts = distinct_rows(sample.batch, schema), _filled(model.counts)
    if not _is_enough(rows):
        return Model(schema, _untuned(views, counts), model.counts)

    def refit(rest: Rows, fold: Rows) -> Fit | None:
        fewer = counts.copy()
        try:
            fewer.subtract(Counts.of(fold.batch, model.recipe.measures(schema)))
        except DecibanError:
            return None  # The fold holds an outlier that cannot be taken back.
        return fit_recipe(views, schema, fewer, rest, seed) if len(fewer.classes) > 1 else None

    recipe = tempered(fit_recipe(views, schema, counts, rows, seed), refit, rows, seed).recipe
    # A pair that has lost its weight is dropped, and its counts with it.
    kept = {measure: model.counts[measure] for measure in recipe.measures(schema)}
    return Model(schema, recipe, Counts(model.counts.classes, model.counts.weights, kept))


def train(
    sample: Sample,
    count: Callable[[Recipe], Counts],
    schema: Schema,
    settings: Settings,
    notes: Notes,
) -> Model:
    """All the steps. `count` counts all the rows, and is called unless the sample holds them."""
    model = choose(sample, schema, settings, notes)
    if sample.is_whole:
        return model
    recipe = model.recipe
    del model  # The sample's counts are freed before the larger ones are made.
    return weigh(Model(schema, recipe, count(recipe)), sample, settings.seed)


def retune(
    model: Model,
    sample: Sample,
    count: Callable[[Recipe], Counts],
    settings: Settings,
    notes: Notes,
) -> Model:
    """The model, tuned again on some rows that it has learned.

    Given all of them, it also chooses its bins and pairs again.
    """
    given, rest = count(model.recipe), model.counts.copy()
    try:
        rest.subtract(given)
    except DecibanError as error:
        raise DecibanError(
            "Cannot retune on these rows, because the model has not learned them all. Give rows "
            "that it has learned, with the same labels and weights, or update it with them first. "
            "Nothing was changed."
        ) from error
    if not rest.weights.any():
        fresh = train(sample, count, model.schema, settings, notes)
        fresh.counts.relabel(model.counts.classes)
        return fresh
    classes = _filled(model.counts).classes
    if absent := [c for c, at in zip(classes, given.positions(classes), strict=True) if at < 0]:
        raise DecibanError(
            f"Cannot retune without rows of the class {listing(absent)}. Give some rows of every "
            "class. Nothing was changed."
        )
    del given, rest
    if not _is_enough(rows := distinct_rows(sample.batch, model.schema)):
        raise DecibanError(f"Cannot retune, because {_shortfall(rows)}. Nothing was changed.")
    return weigh(model, sample, settings.seed)


def _filled(counts: Counts) -> Counts:
    """The counts without the classes that were only declared."""
    if counts.weights.all():
        return counts
    return counts.with_classes(
        [c for c, w in zip(counts.classes, counts.weights, strict=True) if w]
    )
