"""Teaching a tuned model more rows, and keeping its recipe in step with them."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from deciban.counts import Counts
from deciban.errors import DecibanError
from deciban.model import Model, View
from deciban.model.counting import Passes, SamplePasses, count_batch, count_in_turn, fading
from deciban.model.sample import Sample
from deciban.tables import Notes, Schema
from deciban.tuning import gaps
from deciban.tuning.calibration import with_strangeness
from deciban.tuning.candidates import column_views, free_columns
from deciban.tuning.evidence import smoothed
from deciban.tuning.grids import widened
from deciban.tuning.online import DISCOUNT, rows_of_change, weighed
from deciban.tuning.rows import Rows
from deciban.tuning.settings import Settings
from deciban.tuning.stacking import PENALTY, needs_biases
from deciban.tuning.training import draw_sample, recent_rows, retune, reweigh
from deciban.tuning.weighing import rows_needed, shortfall
from deciban.views.cells import Shrunk
from deciban.views.ordered import Means

#: With so many rows, an update can cut new bins.
_ROWS_FOR_BINS = 15
#: Each time that the rows have grown by this factor, smoothing is chosen again, pairs without a
#: weight go, and others come on trial. A few rows can prove none, so they need not.
_GROWTH, _PROOF_ON_TRIAL = 1.5, -0.5
#: Counts fade in steps, so many to a half-life.
_FADES = 32
#: Fewer rows than this may be honest repeats, whatever the model has learned.
_FEWEST_IN_AN_IMPORT = 10
_MOST_IMPORTS = 1000


def learned(model: Model, passes: Passes, settings: Settings, notes: Notes, again: bool) -> Model:
    """The model with more rows. The passes' schema may have columns that were empty so far."""
    before, n_rows = model, model.tuned.precision.rows
    seed = settings.seed + model.tuned.n_changes + int(model.n_rows)
    if (sample := draw_sample(passes, settings, seed)) is None:
        return model
    rows = rows_of_change(model, sample.batch, passes.schema, settings, notes)
    then, now = (int(math.log(n + 1, _GROWTH)) for n in (n_rows, n_rows + rows.size))
    if now > then:
        is_used = np.ravel(model.tuned.views.any(axis=(0, 1)))
        views = enumerate(model.recipe.views)
        model = model.with_views([at for at, view in views if is_used[at] or not view.is_joint])
    model = _with_new_views(widened(model, sample.batch), passes.schema, rows, settings, notes)
    schema, recipe = model.schema, model.recipe
    count = partial(count_in_turn, sample.batch, schema) if sample.is_whole else passes.count
    added = count(recipe)
    model = _faded(_with_import(model, added, sample, again), sample.n_seen)
    counts = model.counts.plus(added)
    model = _resmoothed(model, counts) if now > then else model

    # A row is left out of counts that hold just one of its near copies, and that at full weight.
    is_plain = sample.is_whole and not rows.are_merged and not recipe.half_life
    held = counts if is_plain else model.counts.plus(count_batch(rows.batch, schema, recipe))
    proof = _PROOF_ON_TRIAL if now > then and rows.size < n_rows else 1.0
    found = weighed(model, held, _without_repeats(before, rows), settings, seed, proof)

    if new := [m for m in found.counts.statistics if m not in counts.statistics]:
        pairs = count(replace(recipe, views=found.recipe.views[len(recipe.views) :], ledger=None))
        pairs = pairs.only(new).with_classes(counts.classes)
        counts = replace(counts, statistics=counts.statistics | pairs.statistics)
    kept = _kept(model, sample) if settings.keep_rows else None
    found = replace(found, counts=counts, sample=kept)
    share = 1 - min(before.n_rows / found.n_rows, 1) ** (1 + DISCOUNT)
    found = found.with_weights(
        ramps=gaps.accustomed(found, rows.batch),
        strangeness=with_strangeness(before, rows, share),
        n_changes=found.tuned.n_changes + sample.n_seen,
    )
    return found.with_counts(counts).respelled(before)


def _resmoothed(model: Model, counts: Counts) -> Model:
    """The model with tables as sharp as these counts allow, and weights that make up for that."""
    weights, views = model.tuned, list(model.recipe.views)
    scales = np.ones(len(views))
    for at, view in enumerate(views):
        if isinstance(view.family, Shrunk) and not isinstance(view.family, Means):
            column = model.schema[view.columns[0]]
            family, scales[at] = view.family.resmoothed(column, counts, weights.unit)
            views[at] = replace(view, family=family)
    own = np.append(1.0, scales[weights.precision.views])
    precision = weights.precision.times(np.outer(own, own))
    model = model.with_weights(views=weights.views / scales, precision=precision)
    return replace(model, recipe=replace(model.recipe, views=tuple(views)))


def _with_import(model: Model, added: Counts, sample: Sample, again: bool) -> Model:
    """The model with a note of this import, unless the rows are plainly ones that it has."""
    if sample.n_seen < _FEWEST_IN_AN_IMPORT:
        return model
    ledger, new = model.ledger, replace(model, counts=added).ledger
    entries = new.entries
    listable = entries.items < ledger.limit
    items = entries.items[listable]
    classes = model.counts.positions(added.classes)[entries.classes[listable]]
    is_known = ledger.weight_in(items, classes) > 0
    share = is_known.sum() / max(len(is_known), 1)
    # Good and Turing's chance that a new row is a repeat, and Hoeffding's bound on so many.
    times = ledger.entries.counts / model.tuned.unit
    chance = times[times > 1.5].sum() / (times.sum() or 1.0)
    surprise = len(is_known) * max(share - chance, 0) ** 2
    is_surprising = share >= 0.5 and surprise >= _FEWEST_IN_AN_IMPORT * 0.9
    if not again and (is_surprising or (share == 1 and new.mark in model.tuned.imports)):
        raise DecibanError(
            f"The model has learned {'all' if share == 1 else f'{share:.0%}'} of these "
            f"{sample.n_seen:,} rows already. Give only the new ones or, to count them once more, "
            "add --again (again=True in Python). Nothing was changed."
        )
    return model.with_weights(imports=(*model.tuned.imports, new.mark)[-_MOST_IMPORTS:])


def _without_repeats(model: Model, rows: Rows) -> Rows:
    """The rows, where one that the model has is no test of it, unless most rows repeat."""
    ledger = model.ledger
    n_distinct = len(ledger.base) + len(ledger.recent)
    is_new = ledger.weight_of(model.fingerprints(rows.batch)) == 0
    if is_new.all() or (ledger.is_whole and n_distinct < model.n_rows / model.tuned.unit / 2):
        return rows
    return replace(rows, weights=rows.weights * is_new, efficiency=rows.efficiency * is_new.mean())


def _faded(model: Model, n_rows: int) -> Model:
    """The model, once so many more rows have come."""
    weights, half_life = model.tuned, model.recipe.half_life
    if not half_life:
        return model
    if (n_rows := n_rows + weights.n_unfaded) < half_life / _FADES:
        return model.with_weights(n_unfaded=n_rows)
    left, precision = fading(n_rows, half_life), weights.precision
    precision = replace(precision.times(left), rows=precision.rows * left)
    weights = replace(weights, precision=precision, scores=weights.scores * left, n_unfaded=0)
    sample = model.sample and model.sample.faded(left)
    return replace(model, counts=model.counts.scaled(left), weights=weights, sample=sample)


def _kept(model: Model, sample: Sample) -> Sample:
    sample = recent_rows(sample, model.recipe.half_life)
    return Sample.join([model.sample.under(model.schema), sample]) if model.sample else sample


def _with_new_views(
    model: Model, schema: Schema, rows: Rows, settings: Settings, notes: Notes
) -> Model:
    """The model with views for the columns that had none, which count only the rows from now on.

    An untuned model takes tuning's views from the first update that is large enough for them. If
    it grows by small steps, it takes those that read the counts which it has.
    """
    weights, views = model.tuned, list[View]()
    is_untuned, n_rows = weights.held_out is None and not rows.tags, weights.precision.rows
    is_large = is_untuned and rows.size > 2 * n_rows and not shortfall(rows, schema, False)
    needed = rows_needed(len(model.counts.classes), schema, has_meaning=False)
    comes_of_age = is_untuned and n_rows < needed <= n_rows + rows.size
    is_large = is_large or (comes_of_age and rows.size >= _ROWS_FOR_BINS)
    if schema is model.schema and not is_large and not comes_of_age:
        return model
    for column in free_columns(schema, settings):
        own = [type(view.family) for view in model.recipe.views if view.columns == (column.name,)]
        for view in column_views(column, rows, 1.0, schema, settings, notes):
            is_counted = {*view.measures(schema)} & {*model.counts.statistics}
            is_due = is_large or (comes_of_age and is_counted) or column not in model.schema.used
            views += [view] * bool(is_due and type(view.family) not in own)
    counts = count_batch(rows.batch, schema, replace(model.recipe, views=tuple(views), ledger=None))
    if rows.size >= needed:
        left_out = rows.left_out(counts, settings.seed)
        views = [smoothed(view, schema, counts, left_out)[0] for view in views]
    n_views = len(model.recipe.views)
    is_exact = model.recipe.is_exact and {*counts.statistics} <= {*model.counts.statistics}
    recipe = replace(model.recipe, views=(*model.recipe.views, *views), is_exact=is_exact)
    weights = weights.for_views([*range(n_views), *[-1] * len(views)])
    learning = np.append(weights.precision.views, np.arange(n_views, len(recipe.views)))
    precision = weights.precision.over(learning, PENALTY)
    weights = replace(weights, precision=replace(precision, has_biases=needs_biases(schema)))
    counts = model.counts.with_measures(counts.statistics)
    return Model(schema, recipe, counts, weights, model.sample)


def refitted(model: Model, settings: Settings, notes: Notes) -> Model:
    """The model fitted again on the rows that it keeps, or as it is if they are too few."""
    assert model.sample is not None
    sample, settings = model.sample.under(model.schema), replace(settings, unlabelled=False)
    try:
        if model.recipe.half_life:
            return reweigh(model, sample, None, settings, notes)
        found = retune(model, SamplePasses(sample, model.schema), settings, notes)
        return replace(found, sample=sample)
    except DecibanError:
        return model.with_weights(n_changes=0)
