"""Moving a model's weights as rows come and go.

An update is a fit with a prior. The new rows are counted, and then scored as if they had not been.
The weights move to suit those scores, as far as the curvature of all earlier rows lets them.
Forgetting takes the same step backwards.
"""

from dataclasses import replace

import numpy as np

from deciban.counts import Counts
from deciban.kernels.arrays import Floats
from deciban.model import Model, Weights
from deciban.model.counting import in_steps
from deciban.model.fitted import rows_in
from deciban.tables import Batch, Notes, Schema, label_key
from deciban.tables.amounts import Amounts
from deciban.tuning import gaps
from deciban.tuning.calibration import counted_scores, with_scores
from deciban.tuning.candidates import pairable_columns
from deciban.tuning.copies import independent_rows
from deciban.tuning.problem import Prior, Problem, fit_weights
from deciban.tuning.replay import with_stand_ins
from deciban.tuning.rows import Rows
from deciban.tuning.settings import Settings
from deciban.tuning.stacking import FINE, Stack, log_prior
from deciban.tuning.weighing import EVIDENCE_BYTES
from deciban.views.base import LeftOut

#: Evidence grows sharper with the counts, so earlier rows' hold on the weights falls by this power
#: of their share of all the rows.
DISCOUNT = 1.5
#: A few rows move the weights so little that one step finds the place.
_FEW_ROWS = 10
#: With so many rows, an update looks for pairs, and fits the weights for gaps.
_ROWS_FOR_PAIRS, _ROWS_FOR_GAPS = 40, 100
#: Rows teach the weights half as much if a class's share of the latest is so far from the usual.
_LATEST, _LOPSIDED = 30, 0.2
#: An update is novel if this share of it is in classes that it more than doubles.
_NOVEL_SHARE = 0.2


def rows_of_change(
    model: Model, batch: Batch, schema: Schema, settings: Settings, notes: Notes
) -> Rows:
    """The rows of a change, as the weights may learn from them."""
    if isinstance(kind := schema.target_kind, Amounts) and model.recipe.trends:
        batch = in_steps(batch, kind, model.recipe)
    group = settings.group_in(schema)
    if group is not None and len(batch.levels(group).values) < 3:
        # So few groups cannot be left out in turn, so their rows are only counted.
        rows = independent_rows(batch, schema, None, settings.seed, notes)
        return replace(rows, weights=rows.weights * (batch.n_rows == 1))
    return independent_rows(batch, schema, group, settings.seed, notes)


def weighed(
    model: Model, counts: Counts, rows: Rows, settings: Settings, seed: int, proof: float
) -> Model:
    """The model under counts that include some new rows, with weights that have learned those."""
    schema, n_pairs, pairable = model.schema, 0, []
    if len({*counts.keys, *model.tuned.classes}) < 2:
        return model.with_counts(counts)
    real = rows
    if rows.size >= _FEW_ROWS and _is_novel(model.counts, counts):
        rows = with_stand_ins(model, rows, seed)
    if rows is real and rows.size >= _ROWS_FOR_PAIRS and not model.tuned.precision.is_common:
        pairable = pairable_columns(schema, settings)
        n_joint = sum(view.is_joint for view in model.recipe.views)
        n_pairs = min(settings.pairs - n_joint, settings.pairs // 3 + 1) if pairable else 0
    stack, weights = _stack(model, counts, rows, seed, max(n_pairs, 0))
    weights = replace(weights, tables={**weights.tables, **stack.tables})
    n_new = stack.rows.weights.sum()
    if not n_new:
        return Model(schema, model.recipe, counts, weights)
    precision, start = weights.precision, stack.weights
    left = (precision.rows / (precision.rows + n_new)) ** DISCOUNT
    weights = replace(weights, precision=precision.times(left))
    shift = _shift(model.counts, counts, stack.counts.keys)
    before = stack.scores(stack.problem().row_losses(start)[1])
    scores = counted_scores(Model(schema, model.recipe, stack.counts), before, stack.rows)
    if rows is not real:  # Stand-ins are no test of the model.
        assert real.batch.labels is not None
        scores[~np.isin(stack.counts.keys, [*map(label_key, real.batch.labels.values)])] = 0.0
    scores += left * weights.scores

    def fit() -> np.ndarray:
        most_steps = 1 if rows.size < _FEW_ROWS else 30
        problem = _problem(stack, weights, start, shift, left)
        stack.weights, found = fit_weights(problem, stack.weights, FINE, most_steps)
        return found

    probabilities = fit()
    for _ in stack.add_pairs(probabilities, rows.batch, n_pairs, pairable, proof):
        # A pair on trial was chosen for suiting these rows, so only later ones may weigh it.
        probabilities = fit() if proof > 0 else probabilities
    added = stack.curvature(probabilities, np.arange(len(stack.taken)) + 1)
    weights = replace(_with_stack(weights, stack), precision=weights.precision.plus(added))
    needed = weights.ramps.rows if weights.ramps else _ROWS_FOR_GAPS
    if rows.size >= needed and stack.counts.weights.all():
        weights.views[1:], ramps = gaps.fit_gaps(stack)
        weights = replace(weights, ramps=ramps)
    is_exact = model.recipe.is_exact and len(stack.views) == len(model.recipe.views)
    recipe = replace(model.recipe, views=tuple(stack.views), is_exact=is_exact)
    return Model(schema, recipe, stack.counts, with_scores(model, weights, scores))


def unweighed(model: Model, left: Counts, rows: Rows, growth: float) -> Weights:
    """The model's weights, less the pull of some rows that its counts still include."""
    stack, weights = _stack(model, model.counts, rows, 0, frozen=True)
    left = left.with_classes(stack.counts.classes)
    shares = left.weights / np.where(stack.counts.weights > 0, stack.counts.weights, 1.0)
    share = rows_in(left, model.schema) / model.n_rows
    precision = replace(weights.precision.times(share), rows=weights.precision.rows * share)
    weights = replace(weights, precision=precision, scores=weights.scores * shares[:, None, None])
    shift = _shift(model.counts, left, stack.counts.keys)
    problem = _problem(stack, weights, stack.weights, shift, share)
    prior = problem.prior
    assert prior is not None
    # The rows of a class that has gone say nothing about how to tell the others apart.
    remains = shares[stack.rows.labels] > 0
    problem = replace(problem, row_weights=problem.row_weights * growth * remains)
    gradient = problem.row_gradient(problem.row_losses(stack.weights)[1])
    problem = replace(problem.without_rows(), prior=replace(prior, pull=prior.pull + gradient))
    # A fitted table still favours its own rows, which so cannot say how far to trust it. Its
    # weight only follows the scale of them all.
    is_fitted = np.array([False, *(at in weights.tables for at in stack.taken)])
    moves = stack.weights * (np.arange(len(is_fitted)) > 0)
    scale = np.vdot(moves, gradient) / (np.vdot(moves, prior.curved(moves)) + 1.0)
    start = stack.weights + np.clip(scale, -0.5, 1) * moves * is_fitted
    stack.weights, _ = fit_weights(replace(problem, fixed=problem.fixed | is_fitted), start, FINE)
    return _with_stack(weights, stack)


def _stack(
    model: Model, counts: Counts, rows: Rows, seed: int, n_pairs: int = 0, frozen: bool = False
) -> tuple[Stack, Weights]:
    """The evidence of the views that keep learning, with the weights so far, for the same classes.

    The `counts` include the rows. If the tables are `frozen`, they score the rows as they are.
    """
    # The weights of a blank wait for classes that it has not met.
    waiting = [key for key in model.tuned.classes if key not in counts.keys]
    if waiting and not isinstance(model.schema.target_kind, Amounts):
        counts = counts.with_classes([*counts.classes, *waiting])
    elif waiting:
        counts = counts.relabelled([*counts.classes, *map(float, waiting)])
    weights = model.tuned.for_classes(counts.keys)
    counts, precision = replace(counts, central=weights.central), weights.precision
    n_lines = len(precision.views) + n_pairs
    left_out = rows.left_out(counts, seed, weights.unit)
    left_out = left_out.at_most(EVIDENCE_BYTES // (4 * len(counts.classes) * (n_lines + 1)), seed)
    n_earlier = 1e12 if frozen else max(model.n_rows / weights.unit, 1e-9)
    # Rows of mostly one class, as of a folder of spam, would teach that every row is of that class.
    skew = _skew(left_out, counts, weights)
    trust = 1 / (1 + (np.abs(skew).max() / _LOPSIDED) ** 6)
    left_out = replace(left_out, weights=left_out.weights * trust, n_earlier=n_earlier)
    weights = weights if frozen else replace(weights, skew=skew)
    # Rows that came together resemble each other more than they will the next ones. So the earlier
    # counts alone score them, unless they change those too much.
    is_small = len(left_out.labels) > 1 and counts.weights.sum() < 1.5 * model.counts.weights.sum()
    if is_small and not frozen and not _is_novel(model.counts, counts):
        earlier = replace(model.counts.with_classes(counts.classes), central=weights.central)
        left_out = replace(left_out, earlier=earlier)
    model = Model(model.schema, model.recipe, counts)
    stack = Stack(model, left_out, n_lines, precision.has_biases, precision.is_common)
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
        common = precision.blocks.mean(axis=0) if is_paired else precision.common
        return replace(problem, prior=Prior(start, pull, common, None))
    blocks = precision.by_class(len(stack.is_class))[stack.is_class]
    shared = precision.common if stack.rows.tagged is None else None
    return replace(problem, prior=Prior(start, pull, shared, blocks))


def _skew(rows: LeftOut, counts: Counts, weights: Weights) -> Floats:
    """How far each class's share of the latest rows, these among them, is from its share of all."""
    # A blank has only its held-out rows to say what is usual.
    held = weights.scores.sum(axis=2)
    usual = counts.weights / weights.unit + held[:, 1]
    usual /= usual.sum() if rows.tagged is None else usual[rows.labels[0]] + held.sum(axis=1).max()
    excess = rows.truth(len(usual)) @ rows.weights - usual * rows.weights.sum()
    if rows.tagged is not None:
        excess[rows.labels[0]] = 0.0
    return np.asarray((_LATEST * weights.skew + excess) / (_LATEST + rows.weights.sum()))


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
    offsets = fitted[:, 0] if stack.has_biases else weights.offsets
    return replace(weights, offsets=offsets, views=table)
