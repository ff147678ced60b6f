"""Taking rows out of a tuned model: its counts, weights, axes and sample."""

from dataclasses import replace

import numpy as np

from deciban.counts import Counts
from deciban.counts.ledger import mixed
from deciban.errors import DecibanError
from deciban.model import Model
from deciban.model.counting import Passes, as_counted, count_batch
from deciban.model.sample import Sample
from deciban.tables import Batch, Notes
from deciban.tuning.grids import pruned
from deciban.tuning.online import rows_of_change, unweighed
from deciban.tuning.settings import Settings
from deciban.tuning.training import draw_sample
from deciban.views.base import Fitted


def forgotten(model: Model, passes: Passes, settings: Settings) -> Model:
    """The model without some rows that it has learned."""
    schema, recipe, weights = model.schema, model.recipe, model.weights
    assert weights is not None
    if (sample := draw_sample(passes, settings)) is None:
        return model
    batch = _as_faded(model, sample) if recipe.half_life else sample.batch
    removed = count_batch(batch, schema, recipe) if sample.is_whole else passes.count(recipe)
    left = model.counts.minus(removed, recipe.is_exact and not recipe.half_life)

    before = model.counts
    weights = weights.for_classes(
        [*model.counts.keys, *(k for k in weights.classes if k not in model.counts.keys)]
    )
    every = [*before.classes, *weights.classes[len(before.classes) :]]
    before, gone, rest = (counts.with_classes(every) for counts in (before, removed, left))
    tables = {
        at: family.without(schema[recipe.views[at].columns[0]], table, before, gone, rest)
        for at, table in weights.tables.items()
        if isinstance(family := recipe.views[at].family, Fitted)
    }
    weights = replace(
        weights, tables=tables, imports=(), n_changes=weights.n_changes + sample.n_seen
    )
    if left.weights.any() and len(left.classes) > 1:
        rows = rows_of_change(model, batch, schema, settings, Notes())
        weights = unweighed(
            replace(model, weights=weights), rest, rows, sample.n_seen / batch.n_rows
        )
    emptied = set(model.counts.keys) - set(left.keys) if left.weights.any() else set()
    weights = weights.for_classes([key for key in weights.classes if key not in emptied])
    kept = model.sample and _without(model, model.sample, sample, left)
    found = Model(schema, recipe, left, weights, kept).with_counts(left)
    return pruned(found, removed, batch).respelled(model)


def _as_faded(model: Model, sample: Sample) -> Batch:
    """Some rows, with the weights that they now have in the model."""
    assert model.recipe.ledger is not None
    batch, ledger = sample.batch, model.ledger
    fingerprints = model.recipe.ledger.fingerprints(batch)
    if not sample.is_whole or (fingerprints >= ledger.limit).any():
        raise DecibanError(
            "A model with a half-life forgets only rows whose weights it can look up: at most "
            f"{batch.n_rows:,} at a time, and none once it has learned too many to list. They will "
            "fade by themselves. Nothing was changed."
        )
    counted = as_counted(batch, model.schema, replace(model.recipe, views=()))
    assert counted.labels is not None
    # Rows that are repeated for their tags end with a copy of each in the class of all rows.
    classes = model.counts.positions_of(counted.labels)[-batch.n_rows :]
    _, alike, n_alike = np.unique(
        fingerprints * len(ledger.rows) + classes, return_inverse=True, return_counts=True
    )
    given = np.ones(batch.n_rows) if batch.weights is None else batch.weights
    have = ledger.weight_in(fingerprints, classes) / n_alike[alike]
    return replace(batch, weights=np.where(have > 0, np.minimum(have, given), given))


def _without(model: Model, kept: Sample, gone: Sample, left: Counts) -> Sample | None:
    """The rows that a model keeps, less one for each that it forgets."""
    assert model.recipe.ledger is not None
    ours, theirs = (_marks(model, sample.batch) for sample in (kept, gone))
    order = np.argsort(ours, kind="stable")
    # The last copies of a row go first, so that learning and forgetting it changes nothing.
    later = np.empty(len(ours), np.intp)
    later[order] = ours[order].searchsorted(ours[order], "right") - np.arange(len(ours)) - 1
    theirs.sort()
    stays = later >= theirs.searchsorted(ours, "right") - theirs.searchsorted(ours)
    if not gone.is_whole:
        fingerprints = model.recipe.ledger.fingerprints(kept.batch)
        ledger = left[model.recipe.ledger]
        stays &= ledger.weight_of(fingerprints) > 0
    return kept.take(np.flatnonzero(stays), gone.n_seen) if stays.any() else None


def _marks(model: Model, batch: Batch) -> np.ndarray:
    """A number for each row's cells and target."""
    assert model.recipe.ledger is not None and batch.labels is not None
    if isinstance(batch.truth, np.ndarray):
        target = mixed((batch.truth + 0.0).view(np.uint64))
    else:
        target = (model.counts.positions_of(batch.labels) + 1).astype(np.uint64) << np.uint64(40)
    return np.asarray(model.recipe.ledger.fingerprints(batch).astype(np.uint64) + target)
