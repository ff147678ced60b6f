"""Fitting the weights of a model's views, on rows that its counts include.

Held-out evidence is honest about each view, but choosing among many views on the same rows is not.
So each row is also taken out of the weights, and the model is cooled by as much as that shows to be
chance.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from deciban.kernels.arrays import Floats
from deciban.model import Model, View, Weights
from deciban.model.weights import Precision
from deciban.tables import Column, Schema
from deciban.tables.amounts import Amounts
from deciban.tables.tags import EVERY, Tags
from deciban.tuning.calibration import counted_scores, handicapped, measured, with_scores
from deciban.tuning.evidence import held_out_evidence, smoothed
from deciban.tuning.gaps import fit_gaps
from deciban.tuning.rows import Rows
from deciban.tuning.stacking import FINE, PENALTY, Stack, log_prior, needs_biases
from deciban.views.base import Evidence, Fitted, LeftOut, best_factor
from deciban.views.meaning import Meaning
from deciban.views.token_weights import TokenWeights
from deciban.views.trends import Rising

#: The memory for the evidence, which is four bytes for each view, class and row.
EVIDENCE_BYTES = 512 << 20
#: Solving for the weights costs the cube of this, for each class.
MOST_VIEWS = 900
#: Before the rows would be cut to fewer than this, the views are.
_ROWS_WORTH_KEEPING = 10_000
#: Where memory would leave a class fewer rows than this, all classes get the same weights.
_ROWS_PER_CLASS = 5
#: Those are so few that more rows than this would not improve them.
_ROWS_FOR_COMMON_WEIGHTS = 3000
#: Views without a weight keep learning too, while the precision has no more entries than this.
_PRECISION_ENTRIES = 1 << 15
#: A pair was chosen because it suits these rows, which flatters about as much as so many weights.
_COST_OF_A_PAIR = 5
#: The best factors on left-out scores, and what the weights are multiplied by for each. A low one
#: is mostly the mark of noise. A high one understates, as left-out evidence is weaker than real.
_FACTORS, _TEMPERATURES = np.linspace(0.25, 0.9, 21), np.linspace(0, 1, 21)
#: Noise in the weights of an amount's steps mostly cancels in their mean, so it is cooled less.
_BOLDNESS = 2.5
#: One wild row must not cool the whole model.
_LOWEST_EVIDENCE = -20
#: One factor needs no more, and each costs about 130 bytes in a model of tags.
_SCORES_FOR_TEMPERATURE = 2_000_000

#: Tuning needs this many independent rows, and on average this many in a class.
_FEWEST_ROWS, _FEWEST_PER_CLASS = 40, 3
#: A text says much more than a cell, so fewer will do: in all if there are only texts.
_FEWEST_TEXTS, _TEXTS_PER_CLASS = 10, 2
#: The textbook's sum is fair for this many columns. More are likely to repeat each other.
_TRUSTED_COLUMNS = 3
#: By that rule a text of a dozen words is a dozen columns. Its meaning holds most of what they say.
_WEIGHT_OF_TOKENS, _WEIGHT_BESIDE_MEANING = 0.5, 0.2


def rows_needed(n_classes: int, schema: Schema, has_meaning: bool) -> int:
    """The fewest independent rows that can be tuned on."""
    texts = [column.stored == "text" for column in schema.used]
    # Meaning has a scale of its own, which a dozen rows would only spoil.
    is_easy = isinstance(schema.target_kind, Tags) or (set(texts) == {True} and not has_meaning)
    per_class = _TEXTS_PER_CLASS if any(texts) else _FEWEST_PER_CLASS
    return max(_FEWEST_TEXTS if is_easy else _FEWEST_ROWS, per_class * n_classes)


def shortfall(rows: Rows, schema: Schema, has_meaning: bool) -> str:
    """Why these rows cannot be tuned on, or nothing."""
    n_classes = 2 if rows.tags else len(np.unique(rows.codes))
    rows = rows if rows.weights.all() else rows.take(np.flatnonzero(rows.weights))
    needed = rows_needed(n_classes, schema, has_meaning)
    if n_classes == 1:
        return "one class is too few to tune on"
    reason = f"there are too few rows to tune on ({rows.size:,.0f} distinct, of {needed:,} needed)"
    return reason if rows.size < needed else ""


def cautious(model: Model, rows: Rows, seed: int) -> Model:
    """The model at fixed weights, for rows that are too few to tune on."""
    schema, counts, left_out = model.schema, model.counts, rows.left_out(model.counts, seed)
    if not rows.tags and np.bincount(left_out.labels).min() < 2:
        left_out = replace(left_out, weights=0 * left_out.weights)  # A class's only row must stay.
    views = list(model.recipe.views)
    for at, view in enumerate(views):
        if rows.tags or isinstance(view.family, Meaning):
            views[at], _ = smoothed(view, schema, counts, left_out)
    fitted = {at: view for at, view in enumerate(views) if isinstance(view.family, Fitted)}
    found = list(held_out_evidence(fitted, {}, schema, counts, left_out))
    # A column's weight is shared among the fitted views that held-out rows allow.
    allowed = [at for at, evidence, _ in found if evidence.any() or not left_out.weights.any()]
    sharing = Counter(views[at].columns for at in allowed)
    meant = {view.columns for view in views if isinstance(view.family, Meaning)}
    usual = min(1.0, (_TRUSTED_COLUMNS / max(len(views), 1)) ** 0.5)

    def weight(at: int, view: View) -> float:
        if at in fitted or isinstance(view.family, Meaning | Rising) or view.is_shared:
            return 1 / sharing[view.columns] if at in allowed else 0.0
        if view.columns in meant:
            return _WEIGHT_BESIDE_MEANING
        return min(usual, _WEIGHT_OF_TOKENS) if schema[view.columns[0]].traits.bag else usual

    is_class, table = np.array(counts.keys) != EVERY, np.zeros((3, len(counts.keys), len(views)))
    table[0, is_class] = [weight(at, view) for at, view in enumerate(views)]
    precision = Precision.assumed(np.arange(len(views)), PENALTY, rows.size, has_biases=False)
    tables = {at: own for at, _, own in found if own is not None}
    weights = Weights(tuple(counts.keys), is_class, 0.0 * is_class, table, precision, tables)
    return Model(schema, replace(model.recipe, views=tuple(views)), counts, weights)


def weigh(
    model: Model, rows: Rows, seed: int, pairs: int = 0, pairable: Sequence[Column] = ()
) -> Model:
    """The model with its smoothing and weights fitted. All its classes have rows.

    Up to `pairs` groups of the `pairable` columns are added. They are counted on the rows, so the
    counts must then hold no others.
    """
    stack = _stack(model, rows, seed, pairs := min(pairs, 4 * len(pairable) ** 3))
    probabilities, n_pairs, pairs = stack.settle(), 0, pairs * (not stack.is_common)
    for n_added in stack.add_pairs(probabilities, rows.batch, pairs, pairable):
        if (n_pairs := n_pairs + n_added) < pairs:
            stack.fit()
    probabilities = stack.fit(FINE)

    held, prior = stack.rows, log_prior(stack.counts)
    scores = handicapped(stack.held_out_scores(probabilities), held, _COST_OF_A_PAIR * n_pairs)
    factor = _temperature(scores, prior, held)
    if isinstance(model.schema.target_kind, Amounts):
        factor = min(_BOLDNESS * factor, 1.0)
    scores = prior + factor * (scores - prior) if factor < 1 else scores

    fitted = stack.by_class(stack.weights, stack.taken) * factor
    table = np.zeros((3, len(prior), len(stack.views)))
    table[0][:, stack.taken] = fitted[:, 1:]
    table[1:], ramps = fit_gaps(stack, factor)
    classes, precision = tuple(stack.counts.keys), _precision(stack, probabilities)
    weights = Weights(classes, stack.is_class, fitted[:, 0], table, precision, stack.tables, ramps)
    weights = replace(weights, held_out=measured(scores, held, stack.counts))
    weights = with_scores(model, weights, counted_scores(model, scores, held))
    recipe = replace(stack.recipe, views=tuple(stack.views))
    # A column's own counts stay even at weight zero, so that they can gain one later.
    is_own = [not (v.is_joint or isinstance(v.family, TokenWeights)) for v in stack.views]
    kept = {*np.flatnonzero(is_own).tolist(), *np.nonzero(table)[2].tolist(), *stack.tables}
    kept |= set(compress(stack.taken, np.count_nonzero(stack.weights[:, 1:], axis=0)))
    return Model(model.schema, recipe, stack.counts, weights).with_views(sorted(kept))


def _stack(model: Model, rows: Rows, seed: int, pairs: int) -> Stack:
    """The evidence of as many smoothed views and rows as memory allows, with room for pairs."""
    schema, counts, views = model.schema, model.counts, model.recipe.views
    n_lines = len(counts.classes) if len(counts.classes) > 2 else 1
    room = EVIDENCE_BYTES // (4 * n_lines)
    most = room // min(rows.batch.n_rows, _ROWS_WORTH_KEEPING) - pairs
    most = min(len(views), int(MOST_VIEWS / n_lines ** (1 / 3)), max(most, 16))
    affordable = max(room // (most + pairs + 1), 100)
    is_common = not rows.tags and affordable < min(rows.batch.n_rows, _ROWS_PER_CLASS * n_lines)
    if is_common:
        n_rows = min(room // (most + 1), _ROWS_FOR_COMMON_WEIGHTS)
        pairs, left_out = 0, rows.left_out(counts, seed).at_most(n_rows, seed)
    else:
        left_out = rows.at_most(affordable, seed).left_out(counts, seed)
    found = [smoothed(view, schema, counts, left_out) for view in views]
    model = replace(model, recipe=replace(model.recipe, views=tuple(view for view, _ in found)))
    taken = _screened(views, [gain for _, gain in found], most)
    if is_common:
        taken = [at for at in taken if not views[at].is_shared]
        taken = [at for at in taken if not isinstance(views[at].family, TokenWeights)]
    stack = Stack(model, left_out, len(taken) + pairs, needs_biases(schema), is_common)
    stack.add(taken)
    left_out.cache.clear()
    return stack


def _precision(stack: Stack, probabilities: Evidence) -> Precision:
    is_needed = stack.weights[:, 1:].any(axis=0) | np.isin(stack.taken, list(stack.tables))
    room = max(math.isqrt(_PRECISION_ENTRIES // len(stack.weights)) - int(is_needed.sum()), 0)
    silent = stack.silent[: max(room // 2, 8)]
    lines = np.flatnonzero(is_needed | (np.cumsum(~is_needed) <= room - len(silent))) + 1
    found = stack.curvature(probabilities, lines)
    return found.over(np.append(found.views, silent).astype(np.intp), PENALTY)


def _screened(views: Sequence[View], gains: Sequence[float | None], most: int) -> list[int]:
    """The views of the columns that gain most. Texts and declared families always stay."""
    by_columns: dict[tuple[str, ...], float] = {}
    for view, gain in zip(views, gains, strict=True):
        if gain is not None:
            by_columns[view.columns] = max(gain, by_columns.get(view.columns, -math.inf))
    ranked = sorted(range(len(views)), key=lambda at: -by_columns.get(views[at].columns, math.inf))
    n_unranked = sum(view.columns not in by_columns for view in views)
    dropped = set(sorted(by_columns, key=lambda columns: -by_columns[columns])[MOST_VIEWS // 3 :])
    most = max(most, n_unranked + most // 2)
    return [at for at in ranked if views[at].columns not in dropped][:most]


def _temperature(scores: Floats, prior: Floats, rows: LeftOut) -> float:
    """The factor on the weights, at most 1, from how well these held-out scores predict."""
    if (step := scores.size // _SCORES_FOR_TEMPERATURE) > 1:
        scores, rows = scores[::step], rows.take(np.arange(0, len(scores), step))
    evidence, truth, weights = scores - prior, rows.truth(len(prior)).T, rows.weights
    if rows.tagged is not None:  # Each tag of each row is a choice between two classes.
        truth = np.column_stack([1 - truth.ravel(), truth.ravel()])
        evidence, weights = np.outer(evidence, [0, 1]), weights.repeat(len(prior))
        prior = np.outer(np.tile(prior, len(scores)), [0, 1])
    evidence = (evidence - evidence.max(axis=1, keepdims=True)).clip(_LOWEST_EVIDENCE)
    best, _ = best_factor(evidence, truth * weights[:, None], _FACTORS, prior)
    return float(np.interp(best, _FACTORS, _TEMPERATURES))
