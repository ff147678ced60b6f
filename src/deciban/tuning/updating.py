"""Keeping a tuned model true as rows come and go.

An update is a fit with a prior. The new rows are counted, and then scored as if they had not been.
The weights move to suit those scores, as far as the curvature of all earlier rows lets them.
Forgetting takes the same step backwards.
"""

import math
from dataclasses import replace

import numpy as np

from deciban.counts import Counts
from deciban.counts.ledger import mixed
from deciban.errors import DecibanError
from deciban.kernels.arrays import Floats
from deciban.model import Model, View, Weights
from deciban.model.counting import (
    Passes,
    SamplePasses,
    as_counted,
    count_batch,
    count_in_turn,
    fading,
    in_steps,
)
from deciban.model.fitted import rows_in
from deciban.model.sample import Sample
from deciban.tables import Batch, Notes, Schema, label_key
from deciban.tables.amounts import Amounts
from deciban.tuning import gaps
from deciban.tuning.calibration import counted_scores, with_scores, with_strangeness
from deciban.tuning.candidates import column_views, free_columns, pairable_columns
from deciban.tuning.copies import independent_rows
from deciban.tuning.evidence import smoothed
from deciban.tuning.grids import pruned, widened
from deciban.tuning.problem import Prior, Problem, fit_weights
from deciban.tuning.replay import with_stand_ins
from deciban.tuning.rows import Rows
from deciban.tuning.settings import Settings
from deciban.tuning.stacking import FINE, PENALTY, Stack, is_joint, log_prior, needs_biases
from deciban.tuning.training import draw_sample, recent_rows, retune, reweigh
from deciban.tuning.weighing import EVIDENCE_BYTES, rows_needed, shortfall
from deciban.views.base import Fitted
from deciban.views.cells import Shrunk
from deciban.views.ordered import Means

#: Evidence grows sharper with the counts, so earlier rows' hold on the weights falls by this power
#: of their share of all the rows.
_DISCOUNT = 1.5
#: A few rows move the weights so little that one step finds the place.
_FEW_ROWS = 10
#: With so many rows, an update can cut new bins, look for pairs, and fit the weights for gaps.
_ROWS_FOR_BINS, _ROWS_FOR_PAIRS, _ROWS_FOR_GAPS = 15, 40, 100
#: Each time that the rows have grown by this factor, smoothing is chosen again, pairs without a
#: weight go, and others come on trial. A few rows can prove none, so they need not.
_GROWTH, _PROOF_ON_TRIAL = 1.5, -0.5
#: An update is novel if this share of it is in classes that it more than doubles.
_NOVEL_SHARE = 0.2
#: Counts fade in steps, so many to a half-life.
_FADES = 32
#: Fewer rows than this may be honest repeats, whatever the model has learned.
_FEWEST_IN_AN_IMPORT = 10
_MOST_IMPORTS = 1000
#: A model that keeps rows is fitted again once this share of them has come.
_REFIT_SHARE = 0.05


def learned(model: Model, passes: Passes, settings: Settings, notes: Notes, again: bool) -> Model:
    """The model with more rows. The passes' schema may have columns that were empty so far."""
    assert model.weights is not None
    before, n_rows = model, model.weights.precision.rows
    seed = settings.seed + model.weights.n_changes + int(model.n_rows)
    if (sample := draw_sample(passes, settings, seed)) is None:
        return model
    rows = _rows(model, sample.batch, passes.schema, settings, notes)
    then, now = (int(math.log(n + 1, _GROWTH)) for n in (n_rows, n_rows + rows.size))
    if now > then:
        is_used = model.weights.views.any(axis=(0, 1))
        views = enumerate(model.recipe.views)
        model = model.with_views([at for at, view in views if is_used[at] or not is_joint(view)])
    model = _with_new_views(widened(model, sample.batch), passes.schema, rows, settings, notes)
    schema, recipe = model.schema, model.recipe
    added = count_in_turn(sample.batch, schema, recipe) if sample.is_whole else passes.count(recipe)
    model = _faded(_with_import(model, added, sample, again), sample.n_seen)
    counts = model.counts.plus(added)
    model = _resmoothed(model, counts) if now > then else model

    # A row is left out of counts that hold just one of its near copies, and that at full weight.
    is_plain = sample.is_whole and not rows.are_merged and not recipe.half_life
    held = counts if is_plain else model.counts.plus(count_batch(rows.batch, schema, recipe))
    proof = _PROOF_ON_TRIAL if now > then else 1.0
    found = _weighed(model, held, _without_repeats(before, rows), settings, seed, proof)

    if new := [m for m in found.counts.statistics if m not in counts.statistics]:
        pairs = found.counts.only(new).with_classes(counts.classes)
        counts = replace(counts, statistics=counts.statistics | pairs.statistics)
    found = replace(
        found, counts=counts, sample=_kept(model, sample) if settings.keep_rows else None
    )
    assert found.weights is not None
    share = 1 - min(before.n_rows / found.n_rows, 1) ** (1 + _DISCOUNT)
    weights = replace(
        found.weights,
        ramps=gaps.accustomed(found, rows.batch),
        strangeness=with_strangeness(before, rows, share),
        n_changes=found.weights.n_changes + sample.n_seen,
    )
    return replace(found, weights=weights).with_counts(counts).respelled(before)


def _resmoothed(model: Model, counts: Counts) -> Model:
    """The model with tables as sharp as these counts allow, and weights that make up for that."""
    weights, views = model.weights, list(model.recipe.views)
    assert weights is not None
    scales = np.ones(len(views))
    for at, view in enumerate(views):
        if isinstance(view.family, Shrunk) and not isinstance(view.family, Means):
            column = model.schema[view.columns[0]]
            family, scales[at] = view.family.resmoothed(column, counts, weights.unit)
            views[at] = replace(view, family=family)
    own = np.append(1.0, scales[weights.precision.views])
    precision = weights.precision.times(np.outer(own, own))
    weights = replace(weights, views=weights.views / scales, precision=precision)
    return replace(model, recipe=replace(model.recipe, views=tuple(views)), weights=weights)


def _rows(model: Model, batch: Batch, schema: Schema, settings: Settings, notes: Notes) -> Rows:
    """The rows of a change, as the weights may learn from them."""
    if isinstance(kind := schema.target_kind, Amounts) and model.recipe.trends:
        batch = in_steps(batch, kind, model.recipe)
    group = settings.group_in(schema)
    if group is not None and len(batch.levels(group).values) < 3:
        # So few groups cannot be left out in turn, so their rows are only counted.
        rows = independent_rows(batch, schema, None, settings.seed, notes)
        return replace(rows, weights=rows.weights * (batch.n_rows == 1))
    return independent_rows(batch, schema, group, settings.seed, notes)


def _with_import(model: Model, added: Counts, sample: Sample, again: bool) -> Model:
    """The model with a note of this import, unless the rows are plainly ones that it has."""
    assert model.recipe.ledger is not None and model.weights is not None
    if sample.n_seen < _FEWEST_IN_AN_IMPORT:
        return model
    entries, ledger = added[model.recipe.ledger].entries, model.ledger
    listable = entries.items < ledger.limit
    items = entries.items[listable]
    classes = model.counts.positions(added.classes)[entries.classes[listable]]
    is_known, mark = ledger.weight_in(items, classes) > 0, added[model.recipe.ledger].mark
    share = is_known.sum() / max(len(is_known), 1)
    # Good and Turing's chance that a new row is a repeat, and Hoeffding's bound on so many.
    times = ledger.entries.counts / model.weights.unit
    chance = times[times > 1.5].sum() / (times.sum() or 1.0)
    is_surprising = (
        share >= 0.5 and len(is_known) * max(share - chance, 0) ** 2 >= _FEWEST_IN_AN_IMPORT * 0.9
    )
    if not again and (is_surprising or (share == 1 and mark in model.weights.imports)):
        raise DecibanError(
            f"The model has learned {'all' if share == 1 else f'{share:.0%}'} of these "
            f"{sample.n_seen:,} rows already. Give only the new ones or, to count them once more, "
            "add --again (again=True in Python). Nothing was changed."
        )
    imports = (*model.weights.imports, mark)[-_MOST_IMPORTS:]
    return replace(model, weights=replace(model.weights, imports=imports))


def _without_repeats(model: Model, rows: Rows) -> Rows:
    """The rows, where one that the model has is no test of it, unless most rows repeat."""
    assert model.recipe.ledger is not None and model.weights is not None
    ledger = model.ledger
    if (
        len(ledger.base) + len(ledger.recent) < model.n_rows / model.weights.unit / 2
        and ledger.is_whole
    ):
        return rows
    is_new = ledger.weight_of(model.recipe.ledger.fingerprints(rows.batch)) == 0
    return (
        rows
        if is_new.all()
        else replace(
            rows, weights=rows.weights * is_new, efficiency=rows.efficiency * is_new.mean()
        )
    )


def _faded(model: Model, n_rows: int) -> Model:
    """The model, once so many more rows have come."""
    weights, half_life = model.weights, model.recipe.half_life
    if weights is None or not half_life:
        return model
    if (n_rows := n_rows + weights.n_unfaded) < half_life / _FADES:
        return replace(model, weights=replace(weights, n_unfaded=n_rows))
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
    weights, views = model.weights, list[View]()
    assert weights is not None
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
    n_views, empty = len(model.recipe.views), Counts.empty(counts.statistics, model.counts.classes)
    recipe = replace(
        model.recipe,
        views=(*model.recipe.views, *views),
        is_exact=model.recipe.is_exact
        and counts.statistics.keys() <= model.counts.statistics.keys(),
    )
    weights = weights.for_views([*range(n_views), *[-1] * len(views)])
    learning = np.append(weights.precision.views, np.arange(n_views, len(recipe.views)))
    precision = weights.precision.over(learning, PENALTY)
    weights = replace(weights, precision=replace(precision, has_biases=needs_biases(schema)))
    counts = replace(model.counts, statistics=empty.statistics | model.counts.statistics)
    return Model(schema, recipe, counts, weights, model.sample)


def _stack(
    model: Model, counts: Counts, rows: Rows, seed: int, n_pairs: int = 0, frozen: bool = False
) -> tuple[Stack, Weights]:
    """The evidence of the views that keep learning, with the weights so far, for the same classes.

    The `counts` include the rows. If the tables are `frozen`, they score the rows as they are.
    """
    assert model.weights is not None
    # The weights of a blank wait for classes that it has not met.
    waiting = [key for key in model.weights.classes if key not in counts.keys]
    if waiting and not isinstance(model.schema.target_kind, Amounts):
        counts = counts.with_classes([*counts.classes, *waiting])
    elif waiting:
        counts = counts.relabelled([*counts.classes, *map(float, waiting)])
    weights = model.weights.for_classes(counts.keys)
    counts, precision = replace(counts, central=weights.central), weights.precision
    n_lines = len(precision.views) + n_pairs
    left_out = rows.left_out(counts, seed, weights.unit)
    left_out = left_out.at_most(EVIDENCE_BYTES // (4 * len(counts.classes) * (n_lines + 1)), seed)
    left_out = replace(
        left_out, n_earlier=1e12 if frozen else max(model.n_rows / weights.unit, 1e-9)
    )
    # Rows that came together resemble each other more than they will the next ones. So the earlier
    # counts alone score them, unless they change those too much.
    is_small = len(left_out.labels) > 1 and counts.weights.sum() < 1.5 * model.counts.weights.sum()
    if is_small and not frozen and not _is_novel(model.counts, counts):
        earlier = replace(model.counts.with_classes(counts.classes), central=weights.central)
        left_out = replace(left_out, earlier=earlier)
    stack = Stack(
        Model(model.schema, model.recipe, counts),
        left_out,
        n_lines,
        precision.has_biases,
        precision.is_common,
    )
    stack.tying = dict(zip(precision.views.tolist(), precision.tying.tolist(), strict=True))
    stack.add(precision.views.tolist(), weights.tables)
    table = np.column_stack([weights.offsets, weights.views[0][:, stack.taken]])
    stack.weights = stack.of_classes(table, stack.taken)
    if stack.taken != precision.views.tolist():
        weights = replace(weights, precision=precision.over(np.array(stack.taken, np.intp)))
    return stack, weights


def _is_novel(before: Counts, after: Counts) -> bool:
    earlier = np.append(before.weights, 0.0)[before.positions(after.classes)]
    added = after.weights - earlier
    return bool(added[added > earlier].sum() > _NOVEL_SHARE * added.sum())


def _problem(stack: Stack, weights: Weights, start: Floats, shift: Floats, left: float) -> Problem:
    """The stack's problem, under the prior that the weights' precision sets about `start`.

    The earlier rows are best suited by biases that undo the `shift` in the classes' shares. They
    balanced the penalties, and the share of them that is `left` still pulls against those.
    """
    problem, precision = stack.problem(), weights.precision
    if len(precision.views) < len(stack.taken):
        precision = precision.over(np.array(stack.taken, np.intp))
    start = np.pad(start, ((0, 0), (0, len(stack.taken) + 1 - start.shape[1])))
    pull = left * problem.penalty_gradient(start) * (start > problem.lowest)
    if not stack.is_common:
        start[:, 0] -= stack.contrast(shift * weights.central)
    if stack.is_binary or stack.is_common:
        is_paired = stack.is_binary and len(precision.blocks)
        prior = Prior(
            start, pull, precision.blocks.mean(axis=0) if is_paired else precision.common, None
        )
    else:
        blocks = precision.by_class(len(stack.is_class))[stack.is_class]
        if (is_late := ~weights.central[stack.is_class]).any():
            # No earlier row has pressed on a late class. If it fills this update, nothing here does
            # either, and it would claim every row. So its own rows hold it, as far as they fill it.
            own = stack.rows.truth(len(stack.is_class))[stack.is_class] * is_late[:, None]
            shares = np.average(own, axis=1, weights=stack.rows.weights + 1e-9)
            doubts = (own * shares[:, None] / 2).astype(np.float32)
            blocks = blocks + 4 * problem.row_hessians(doubts, np.arange(start.shape[1]))
        prior = Prior(start, pull, precision.common if stack.rows.tagged is None else None, blocks)
    return replace(problem, prior=prior)


def _shift(before: Counts, after: Counts, keys: list[str]) -> Floats:
    """How far the score of each class has moved with its share, where it has rows in both."""
    if not (before.weights.any() and after.weights.any()):
        return np.zeros(len(keys))
    then, now = (
        np.append(np.where(c.weights > 0, log_prior(c), np.nan), np.nan)[c.positions(keys)]
        for c in (before, after)
    )
    moves = np.nan_to_num(now - then)
    # The loss is flatter than a quadratic where a class dwindles.
    return np.asarray(np.where(moves > 0, moves, np.expm1(moves)))


def _with_stack(weights: Weights, stack: Stack) -> Weights:
    fitted = stack.by_class(stack.weights, stack.taken)
    table = np.pad(weights.views, ((0, 0), (0, 0), (0, len(stack.views) - weights.views.shape[2])))
    table[0][:, stack.taken] = fitted[:, 1:]
    return replace(
        weights, offsets=fitted[:, 0] if stack.has_biases else weights.offsets, views=table
    )


def _weighed(
    model: Model, counts: Counts, rows: Rows, settings: Settings, seed: int, proof: float
) -> Model:
    """The model under counts that include some new rows, with weights that have learned those."""
    schema, n_pairs, pairable = model.schema, 0, []
    assert model.weights is not None
    if len({*counts.keys, *model.weights.classes}) < 2:
        return model.with_counts(counts)
    real = rows
    if rows.size >= _FEW_ROWS and _is_novel(model.counts, counts):
        rows = with_stand_ins(model, rows, seed)
    if rows is real and rows.size >= _ROWS_FOR_PAIRS and not model.weights.precision.is_common:
        pairable = pairable_columns(schema, settings)
        n_joint = sum(map(is_joint, model.recipe.views))
        n_pairs = min(settings.pairs - n_joint, settings.pairs // 3 + 1) if pairable else 0
    stack, weights = _stack(model, counts, rows, seed, max(n_pairs, 0))
    weights = replace(weights, tables={**weights.tables, **stack.tables})
    n_new = stack.rows.weights.sum()
    if not n_new:
        return Model(schema, model.recipe, counts, weights)
    precision, start = weights.precision, stack.weights
    left = (precision.rows / (precision.rows + n_new)) ** _DISCOUNT
    weights = replace(weights, precision=precision.times(left))
    shift = _shift(model.counts, counts, stack.counts.keys)
    before = stack.scores(stack.problem().row_losses(start)[1])
    scores = counted_scores(Model(schema, model.recipe, stack.counts), before, stack.rows)
    if rows is not real:  # Stand-ins are no test of the model.
        scores[~np.isin(stack.counts.keys, [*map(label_key, real.batch.labels.values)])] = 0.0  # type: ignore[union-attr]
    scores += left * weights.scores

    def fit() -> np.ndarray:
        most_steps = 1 if n_new < _FEW_ROWS else 30
        stack.weights, found = fit_weights(
            _problem(stack, weights, start, shift, left), stack.weights, FINE, most_steps
        )
        return found

    probabilities = fit()
    for _ in stack.add_pairs(probabilities, rows.batch, n_pairs, pairable, proof):
        probabilities = fit()
    added = stack.curvature(probabilities, np.arange(len(stack.taken)) + 1)
    weights = replace(_with_stack(weights, stack), precision=weights.precision.plus(added))
    needed = weights.ramps.rows if weights.ramps else _ROWS_FOR_GAPS
    if rows.size >= needed and stack.counts.weights.all():
        weights.views[1:], ramps = gaps.fit_gaps(stack)
        weights = replace(weights, ramps=ramps)
    is_exact = model.recipe.is_exact and len(stack.views) == len(model.recipe.views)
    recipe = replace(model.recipe, views=tuple(stack.views), is_exact=is_exact)
    return Model(schema, recipe, stack.counts, with_scores(model, weights, scores))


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
        rows = _rows(model, batch, schema, settings, Notes())
        weights = _unweighed(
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


def _unweighed(model: Model, left: Counts, rows: Rows, growth: float) -> Weights:
    """The model's weights, less the pull of some rows that its counts still include."""
    stack, weights = _stack(model, model.counts, rows, 0, frozen=True)
    left = left.with_classes(stack.counts.classes)
    shares = np.divide(
        left.weights,
        stack.counts.weights,
        out=np.ones(len(left.weights)),
        where=stack.counts.weights > 0,
    )
    share = rows_in(left, model.schema) / model.n_rows
    precision = weights.precision
    weights = replace(
        weights,
        precision=replace(precision.times(share), rows=precision.rows * share),
        scores=weights.scores * shares[:, None, None],
    )
    problem = _problem(
        stack, weights, stack.weights, _shift(model.counts, left, stack.counts.keys), share
    )
    prior = problem.prior
    assert prior is not None
    # The rows of a class that has gone say nothing about how to tell the others apart.
    problem = replace(
        problem, row_weights=problem.row_weights * growth * (shares[stack.rows.labels] > 0)
    )
    pull = prior.pull + problem.row_gradient(problem.row_losses(stack.weights)[1])
    problem = replace(problem.without_rows(), prior=replace(prior, pull=pull))
    stack.weights, _ = fit_weights(problem, stack.weights, FINE)
    return _with_stack(weights, stack)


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


def is_refit_due(model: Model) -> bool:
    """Whether a model that keeps rows has changed enough to be fitted again."""
    weights, sample = model.weights, model.sample
    if weights is None or sample is None:
        return False
    n_rows = min(sample.n_seen, 1.5 * (model.recipe.half_life or math.inf))
    return weights.n_changes >= _REFIT_SHARE * n_rows


def refitted(model: Model, settings: Settings, notes: Notes) -> Model:
    """The model fitted again on the rows that it keeps, or as it is if they are too few."""
    assert model.sample is not None and model.weights is not None
    sample, settings = model.sample.under(model.schema), replace(settings, unlabelled=False)
    try:
        if model.recipe.half_life:
            return reweigh(model, sample, None, settings, notes)
        return replace(
            retune(model, SamplePasses(sample, model.schema), settings, notes), sample=sample
        )
    except DecibanError:
        return replace(model, weights=replace(model.weights, n_changes=0))
