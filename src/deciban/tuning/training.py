"""The steps of tuning. Only samples and counts need to travel."""

import hashlib
from dataclasses import replace
from itertools import compress

import numpy as np

from deciban.counts import Counts
from deciban.counts.ledger import RowsOf
from deciban.errors import NO_LABELS, DecibanError, listing
from deciban.model import Model, Recipe, Weights
from deciban.model.counting import Passes, count_batch, count_in_turn, fading, in_steps
from deciban.model.sample import Sample
from deciban.progress import announce
from deciban.tables import Batch, Notes, Schema
from deciban.tables.amounts import Amounts
from deciban.tables.tags import EVERY, Tags
from deciban.tuning import candidates, few_labels
from deciban.tuning.amounts import fit_trends, tamed
from deciban.tuning.calibration import FEWEST_OF_A_TAG, held_out_strangeness
from deciban.tuning.copies import independent_rows
from deciban.tuning.leaks import note_leaks
from deciban.tuning.rows import Rows
from deciban.tuning.settings import Settings
from deciban.tuning.weighing import cautious, shortfall, weigh

#: Rows outside the sample are taken to hold copies of its rows if about this share has one.
_NOTABLE_COPIES = 0.02


def fit(passes: Passes, settings: Settings, notes: Notes) -> Model:
    """Draw a sample, choose views, weigh them on the sample, and count all the rows."""
    seed, sample = settings.seed, draw_sample(passes, settings)
    if sample is None and not settings.descriptions:
        raise DecibanError(NO_LABELS)
    schema, sample = _settled(passes.schema, sample, settings)
    described = few_labels.described_rows(settings.descriptions, schema, sample, notes)
    some = sample.batch if sample else described
    settings = few_labels.with_suited_encoder(settings, some, schema, notes)
    unlabelled = None
    if settings.unlabelled:
        unlabelled = few_labels.unlabelled_rows(passes, sample, seed, notes)
    recent = sample and recent_rows(sample, settings.half_life)
    rows = replace(_tuning_rows(recent, described, schema, settings, notes), unlabelled=unlabelled)
    growth = sample.n_seen / sample.batch.n_rows if sample else 1.0
    is_all = growth == 1 and not (rows.are_merged or settings.half_life or described)
    counted = rows.batch
    # A row's weight stands for its exact copies in every count but that of a word's holders.
    has_words = any(column.stored != "numbers" for column in schema.used)
    if sample and is_all and has_words and counted.n_rows < sample.n_seen:
        counted = sample.batch

    model = _tuned(rows, counted, growth, schema, settings, notes)

    if sample and not is_all:
        recipe, weights = model.recipe, model.weights
        del model  # The sample's counts are freed before the larger ones are made.
        if sample.is_whole:
            counts = count_in_turn(sample.batch, schema, recipe)
        else:
            counts = passes.under(schema).count(recipe)
        counts = counts.plus(count_batch(described, schema, recipe)) if described else counts
        model = Model(schema, recipe, counts, weights).with_counts(counts)
        n_copies = (1 - rows.copies.sum() / sample.batch.n_rows) * growth
        if not sample.is_whole and n_copies < _NOTABLE_COPIES and _can_leave_out(rows, recipe):
            model = _weighed_again(model, rows, seed)
    few_labels.note_unlabelled(model, unlabelled, notes)
    model = with_listed_tags(model.with_weights(imports=(model.ledger.mark,)))
    return replace(model, sample=recent if settings.keep_rows else None).respelled()


def draw_sample(passes: Passes, settings: Settings, seed: int | None = None) -> Sample | None:
    """The tuning sample, which also holds the rows' groups."""
    if (group := settings.group_in(passes.schema)) is not None:
        passes = passes.under(passes.schema.declaring(group, "category"))
    return passes.sample(settings.seed if seed is None else seed)


def recent_rows(sample: Sample, half_life: float | None) -> Sample:
    """The sample, where a row has the chance of what is left of its weight."""
    ages = np.linspace(sample.n_seen - 1, 0, sample.batch.n_rows)
    return sample.faded(fading(ages, half_life)) if half_life else sample


def _settled(
    schema: Schema, sample: Sample | None, settings: Settings
) -> tuple[Schema, Sample | None]:
    """The model's schema, whose target has its steps or its tags, and the sample under it."""
    if (group := settings.group_in(schema)) is not None:
        schema = schema.declaring(group, "ignore")
    if (kind := schema.target_kind) is None or sample is None:
        return schema, sample
    batch = sample.batch
    if isinstance(kind, Tags):
        kind = kind.settled(batch.truth.values)
        if not any(map(kind.tags_in, batch.truth.values)):
            raise DecibanError("No row has a tag. Check the target.")
    else:
        kind = Amounts(names=kind.names, spelling=kind.spelling)
        kind = kind.settled(tamed(batch.truth), batch.weights, settings.steps)
        batch = in_steps(batch, kind)
    return replace(schema, target_kind=kind), replace(sample, batch=batch)


def _tuning_rows(
    sample: Sample | None, described: Batch | None, schema: Schema, settings: Settings, notes: Notes
) -> Rows:
    group = settings.group_in(schema)
    rows = independent_rows(sample.batch, schema, group, settings.seed, notes) if sample else None
    return few_labels.with_descriptions(rows, described)


def _tuned(
    rows: Rows, counted: Batch, growth: float, schema: Schema, settings: Settings, notes: Notes
) -> Model:
    """The model of these rows alone, with views that suit `growth` times as many."""
    announce("Choosing views")
    free, kind = candidates.free_columns(schema, settings), schema.target_kind
    has_meaning = bool(settings.encoder) or any(column.kind == "embedding" for column in free)
    if reason := shortfall(rows, schema, has_meaning):
        views = candidates.cautious_views(rows, schema, settings, notes)
    else:
        views = candidates.candidate_views(rows, growth, schema, settings, notes)
    recipe = Recipe(tuple(views), RowsOf.of(schema.used), half_life=settings.half_life)
    model = Model(schema, recipe, count_batch(counted, schema, recipe))
    if reason:
        notes.add(
            f"The model is not tuned, because {reason}. It is Naive Bayes with fixed, cautious "
            "weights. Train or retune it when you have more rows."
            if rows.weights.any()
            else "No row has a label, so the model knows only the descriptions, and its "
            "probabilities are not calibrated. Label a few rows of each class, and train again."
        )
        model = cautious(model, rows, settings.seed)
    else:
        pairable = candidates.pairable_columns(schema, settings)
        model = weigh(model, rows, settings.seed, settings.pairs, pairable)
        _note_findings(model, rows, notes)
    if isinstance(kind, Amounts) and not kind.are_grades:
        model = replace(model, recipe=replace(model.recipe, trends=fit_trends(rows.batch, free)))
    return _finished(model, rows, settings.seed)


def _note_findings(model: Model, rows: Rows, notes: Notes) -> None:
    sizes = zip(model.counts.keys, model.counts.weights / rows.unit, strict=True)
    if not rows.tags:
        note_leaks(model, rows, notes)
    elif rare := [tag for tag, n in sizes if n < FEWEST_OF_A_TAG and tag != EVERY]:
        notes.add(
            f"Too few rows have {listing(rare)} to tune on ({FEWEST_OF_A_TAG} are needed), so the "
            "probabilities there are rough."
        )
    if not model.view_weights.any():
        notes.add("No column predicts the target better than chance, so the answer is the prior.")


def origin_of(schema: Schema, weights: Weights) -> str:
    """What tells one tuning from another."""
    names = repr(sorted(column.name for column in schema.used)).encode()
    return hashlib.sha256(names + weights.views[0].astype("<f4").tobytes()).hexdigest()[:16]


def _finished(model: Model, rows: Rows, seed: int) -> Model:
    model = model.with_weights(unit=rows.unit, extra_rows=few_labels.evened_prior(model, rows))
    model = model.with_weights(strangeness=held_out_strangeness(model, rows, seed))
    return replace(model, recipe=replace(model.recipe, origin=origin_of(model.schema, model.tuned)))


def with_listed_tags(model: Model) -> Model:
    """A model of tags has every column of its training matrix, though no row may have that tag."""
    kind = model.schema.target_kind
    return model.with_classes([*kind.listed, EVERY]) if isinstance(kind, Tags) else model


def _can_leave_out(rows: Rows, recipe: Recipe) -> bool:
    """Whether a row can be taken out of the counts of all the rows, with all its relatives."""
    return not rows.are_merged and rows.groups is None and not recipe.half_life


def _weighed_again(model: Model, rows: Rows, seed: int) -> Model:
    """The model with the same views and counts, and weights from some rows that it has learned."""
    announce("Weighing")
    schema, recipe, counts = model.schema, model.recipe, model.counts
    if shortfall(rows, schema, has_meaning=False):
        return model
    if _can_leave_out(rows, recipe):
        own = counts.with_classes(list(compress(counts.classes, counts.weights)))
    else:
        own = count_batch(rows.batch, schema, recipe)
    found = _finished(weigh(Model(schema, recipe, own), rows, seed), rows, seed)
    return found.with_counts(counts.only(found.recipe.measures(schema)))


def retune(model: Model, passes: Passes, settings: Settings, notes: Notes) -> Model:
    """The model, tuned again on some rows that it has learned.

    Given all of them, it also chooses its bins and pairs again.
    """
    if (sample := draw_sample(passes, settings)) is None:
        raise DecibanError(NO_LABELS)
    schema, listed = model.schema, Recipe((), model.recipe.ledger, trends=model.recipe.trends)
    given, held = passes.count(listed), model.counts.only(listed.measures(schema))
    described = few_labels.described_rows(settings.descriptions, schema, sample, notes)
    if described and _rest(model, held, own := count_batch(described, schema, listed)):
        given = given.plus(own)
    else:
        described, settings = None, replace(settings, descriptions={})  # It began as a blank.
    if (rest := _rest(model, held, given)) is None:
        unknown = [label for label in given.classes if held.positions([label]) < 0]
        lacks = f" (it has no class {listing(unknown)})" * bool(unknown)
        raise DecibanError(
            f"Cannot retune on these rows, because the model has not learned them all{lacks}. "
            "Give rows that it has learned, with the same labels and weights, or update it with "
            "them first. Nothing was changed."
        )
    if rest.weights.sum() <= 1e-3 * held.weights.sum() * bool(model.recipe.half_life):
        fresh = fit(passes, settings, notes)
        return fresh if schema.target_kind else fresh.with_classes(model.counts.classes)
    if absent := [c for c in compress(held.classes, held.weights) if given.positions([c]) < 0]:
        raise DecibanError(
            f"Cannot retune without rows of the class {listing(absent)}. Give some rows of every "
            "class. Nothing was changed."
        )
    return reweigh(model, sample, described, settings, notes)


def _rest(model: Model, held: Counts, given: Counts) -> Counts | None:
    """What the model holds beyond some rows, or None if it has not learned them."""
    if model.recipe.half_life and (measure := model.recipe.ledger):
        # The rows are taken at the weights to which they have faded.
        ledger, entries = given[measure], given[measure].entries
        classes = model.counts.positions(given.classes)[entries.classes]
        have = model.ledger.weight_in(entries.items, classes)
        faded = np.where(have > 0, np.minimum(have, entries.counts), entries.counts)
        rows = np.bincount(entries.classes, faded, len(given.classes)).astype(np.float64)
        ledger = ledger.of(replace(entries, counts=faded), rows, 0 * rows, ledger.limit)
        given = Counts(given.classes, rows, {measure: ledger})
    try:
        return held.minus(given)
    except DecibanError:
        return None


def reweigh(
    model: Model, sample: Sample, described: Batch | None, settings: Settings, notes: Notes
) -> Model:
    """The model with new weights, from a sample of the rows that it has learned."""
    kind, batch = model.schema.target_kind, sample.batch
    if isinstance(kind, Amounts):
        sample = replace(sample, batch=in_steps(batch, kind, model.recipe))
    rows = _tuning_rows(sample, described, model.schema, settings, notes)
    if reason := shortfall(rows, model.schema, has_meaning=False):
        raise DecibanError(f"Cannot retune, because {reason}. Give more. Nothing was changed.")
    return replace(_weighed_again(model, rows, settings.seed), sample=model.sample)
