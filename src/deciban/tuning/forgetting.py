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
    schema, recipe, weights = model.schema, model.recipe, model.tuned
    if (sample := draw_sample(passes, settings)) is None:
        return model
    batch = _as_faded(model, sample) if recipe.half_life else sample.batch
    removed = count_batch(batch, schema, recipe) if sample.is_whole else passes.count(recipe)
    left = model.counts.minus(removed, recipe.is_exact and not recipe.half_life)

    # The weights of a blank may wait for classes that the counts have not met.
    waiting = [key for key in weights.classes if key not in model.counts.keys]
    weights = weights.for_classes([*model.counts.keys, *waiting])
    every = [*model.counts.classes, *waiting]
    before, gone, rest = (counts.with_classes(every) for counts in (model.counts, removed, left))
    tables = {
        at: family.without(schema[recipe.views[at].columns[0]], table, before, gone, rest)
        for at, table in weights.tables.items()
        if isinstance(family := recipe.views[at].family, Fitted)
    }
    n_changes = weights.n_changes + sample.n_seen
    weights = replace(weights, tables=tables, imports=(), n_changes=n_changes)
    if left.weights.any() and len(left.classes) > 1:
        rows = rows_of_change(model, batch, schema, settings, Notes())
        growth = sample.n_seen / batch.n_rows
        weights = unweighed(replace(model, weights=weights), rest, rows, growth)
    emptied = set(model.counts.keys) - set(left.keys) if left.weights.any() else set()
    weights = weights.for_classes([key for key in weights.classes if key not in emptied])
    kept = model.sample and _without(model, model.sample, sample, left)
    found = Model(schema, recipe, left, weights, kept).with_counts(left)
    return pruned(found, removed, batch).respelled(model)


def _as_faded(model: Model, sample: Sample) -> Batch:
    """Some rows, with the weights that they now have in the model."""
    batch, ledger = sample.batch, model.ledger
    fingerprints = model.fingerprints(batch)
    if not sample.is_whole or (fingerprints >= ledger.limit).any():
        raise DecibanError(
            "A model with a half-life forgets only rows whose weights it can look up: at most "
            f"{batch.n_rows:,} at a time, and none once it has learned too many to list. They will "
            "fade by themselves. Nothing was changed."
        )
    weights = np.ones(batch.n_rows) if batch.weights is None else batch.weights.copy()
    numbered = replace(batch, weights=np.arange(1.0, batch.n_rows + 1))
    counted = as_counted(numbered, model.schema, replace(model.recipe, views=()))
    assert counted.labels is not None and counted.weights is not None
    positions = model.counts.positions_of(counted.labels)
    # Rows that are repeated for their tags end with a copy of each in the class of all rows.
    for part in np.s_[: -batch.n_rows, -batch.n_rows :]:
        rows, classes = counted.weights[part].astype(int) - 1, positions[part]
        alike = np.unique(fingerprints[rows] * len(ledger.rows) + classes, return_inverse=True)[1]
        asked = np.bincount(alike, weights[rows])[alike]
        shares = ledger.weight_in(fingerprints[rows], classes) / asked
        np.minimum.at(weights, rows, weights[rows] * np.where(shares > 0, shares, 1.0))
    return replace(batch, weights=weights)


def _without(model: Model, kept: Sample, gone: Sample, left: Counts) -> Sample | None:
    """The rows that a model keeps, less one for each that it forgets."""
    ours, theirs = (_marks(model, sample.batch) for sample in (kept, gone))
    order = np.argsort(ours, kind="stable")
    # The last copies of a row go first, so that learning and forgetting it changes nothing.
    later = np.empty(len(ours), np.intp)
    later[order] = ours[order].searchsorted(ours[order], "right") - np.arange(len(ours)) - 1
    theirs.sort()
    stays = later >= theirs.searchsorted(ours, "right") - theirs.searchsorted(ours)
    if not gone.is_whole:
        stays &= replace(model, counts=left).ledger.weight_of(model.fingerprints(kept.batch)) > 0
    return kept.take(np.flatnonzero(stays), gone.n_seen) if stays.any() else None


def _marks(model: Model, batch: Batch) -> np.ndarray:
    """A number for each row's cells and target."""
    assert batch.labels is not None
    if isinstance(batch.truth, np.ndarray):
        target = mixed((batch.truth + 0.0).view(np.uint64))
    else:
        target = (model.counts.positions_of(batch.labels) + 1).astype(np.uint64) << np.uint64(40)
    return np.asarray(model.fingerprints(batch).astype(np.uint64) + target)
