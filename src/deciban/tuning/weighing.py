"""Fitting the weights of a model's views, on rows that its counts include.

Held-out evidence is honest about each view, but choosing among many views on the same rows is not.
Where that could matter, the whole fit is repeated without some rows, and the model is cooled by
as much as they show to be chance.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from deciban.errors import DecibanError
from deciban.kernels.arrays import Floats
from deciban.model import Model, View, Weights
from deciban.model.counting import count_batch
from deciban.model.weights import Precision
from deciban.progress import announce
from deciban.tables import Column, Notes, Schema
from deciban.tables.tags import EVERY, Tags
from deciban.tuning.calibration import counted_scores, handicapped, measured, with_scores
from deciban.tuning.evidence import held_out_evidence, smoothed
from deciban.tuning.gaps import fit_gaps
from deciban.tuning.rows import Rows
from deciban.tuning.stacking import (
    FINE,
    PENALTY,
    ROUGH,
    Stack,
    is_joint,
    is_shared,
    log_prior,
    needs_biases,
)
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
#: Chance does not matter if it could explain less than this loss, or this share of the loss saved.
_NEGLIGIBLE_LOSS, _NEGLIGIBLE_SHARE = 0.01, 0.1

_FOLDS, _TEMPERATURES = 3, np.linspace(0, 1, 41)
#: One number is well estimated from this many held-out rows, so no more folds are run.
_ENOUGH_HELD_OUT, _MOST_SCORES = 600, 1 << 22
#: A class's own cut needs about so many.
_HELD_OUT_PER_CLASS = 30
#: One wild row must not cool the whole model.
_LOWEST_EVIDENCE = -20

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
    is_easy = isinstance(schema.target_kind, Tags) or (
        any(texts) and all(texts) and not has_meaning
    )
    per_class = _TEXTS_PER_CLASS if any(texts) else _FEWEST_PER_CLASS
    return max(_FEWEST_TEXTS if is_easy else _FEWEST_ROWS, per_class * n_classes)


def shortfall(rows: Rows, schema: Schema, has_meaning: bool) -> str:
    """Why these rows cannot be tuned on, or nothing."""
    n_classes = 2 if rows.tags else len(np.unique(rows.codes))
    rows = rows if rows.weights.all() else rows.part(rows.copies * (rows.weights > 0))
    needed = rows_needed(n_classes, schema, has_meaning)
    if n_classes == 1:
        return "one class is too few to tune on"
    if rows.size < needed:
        return (
            f"there are too few rows to tune on ({rows.size:,.0f} distinct, of {needed:,} needed)"
        )
    return ""


def cautious(model: Model, rows: Rows, seed: int) -> Model:
    """The model at fixed weights, for rows that are too few to tune on."""
    schema, counts, left_out = model.schema, model.counts, rows.left_out(model.counts, seed)
    if not rows.tags and np.bincount(left_out.labels).min() < 2:
        left_out = replace(left_out, weights=0 * left_out.weights)  # A class's only row must stay.
    views = [
        smoothed(view, schema, counts, left_out)[0]
        if rows.tags or isinstance(view.family, Meaning)
        else view
        for view in model.recipe.views
    ]
    fitted = {at: view for at, view in enumerate(views) if isinstance(view.family, Fitted)}
    found = list(held_out_evidence(fitted, {}, schema, counts, left_out))
    # A column's weight is shared among the fitted views that held-out rows allow.
    allowed = [at for at, evidence, _ in found if evidence.any() or not left_out.weights.any()]
    sharing = Counter(views[at].columns for at in allowed)
    meant = {view.columns for view in views if isinstance(view.family, Meaning)}
    usual = min(1.0, (_TRUSTED_COLUMNS / max(len(views), 1)) ** 0.5)

    def weight(at: int, view: View) -> float:
        if at in fitted or isinstance(view.family, Meaning | Rising) or is_shared(view):
            return 1 / sharing[view.columns] if at in allowed else 0.0
        if view.columns in meant:
            return _WEIGHT_BESIDE_MEANING
        return min(usual, _WEIGHT_OF_TOKENS) if schema[view.columns[0]].traits.bag else usual

    is_class, table = np.array(counts.keys) != EVERY, np.zeros((3, len(counts.keys), len(views)))
    table[0, is_class] = [weight(at, view) for at, view in enumerate(views)]
    precision = Precision.assumed(np.arange(len(views)), PENALTY, rows.size, has_biases=False)
    tables = {at: own for at, _, own in found if own is not None}
    weights = Weights(
        tuple(counts.keys), is_class, np.zeros(len(is_class)), table, precision, tables
    )
    return Model(schema, replace(model.recipe, views=tuple(views)), counts, weights)


def weigh(
    model: Model, rows: Rows, seed: int, pairs: int = 0, pairable: Sequence[Column] = ()
) -> Model:
    """The model with its smoothing and weights fitted. All its classes have rows.

    Up to `pairs` groups of the `pairable` columns are added. They are counted on the rows, so the
    counts must then hold no others.
    """

    def refit(rest: Rows, fold: Rows) -> Model | None:
        try:
            if pairs:
                counts = count_batch(rest.batch, model.schema, model.recipe)
            else:
                counts = model.counts.minus(
                    count_batch(fold.batch, model.schema, model.recipe), model.recipe.is_exact
                )
        except DecibanError:
            return None  # The fold holds an outlier that cannot be taken back.
        if len(counts.classes) < 2:
            return None
        return _Fit.of(
            Model(model.schema, model.recipe, counts), rest, seed, pairs, pairable
        ).model()

    fit = _Fit.of(model, rows, seed, pairs, pairable)
    stack, (n_fitted, is_doubtful) = fit.stack, fit.optimism()
    found = fit.model(is_final=True)
    assert found.weights is not None
    prior, factor, held, held_out = log_prior(found.counts), 1.0, stack.rows, None
    scores, fitted_on = stack.scores(fit.probabilities), found.counts
    del fit, stack  # The evidence is freed before the folds make their own.
    if (
        is_doubtful
        and rows.size >= _FEWEST_PER_CLASS * len(prior)
        and (folds := _folds(refit, found, rows, seed))
    ):
        evidence, tested = folds
        factor = _temperature(evidence, prior, tested)
        held_out = measured(prior + factor * evidence, tested, fitted_on)
        scores = prior + factor * (scores - prior)
        if tested.weights.sum() >= min(0.99 * rows.size, _HELD_OUT_PER_CLASS * len(prior)):
            scores, held, n_fitted = prior + factor * evidence, tested, 0.0
    scores = handicapped(scores, held, n_fitted)
    weights = replace(
        found.weights,
        offsets=factor * found.weights.offsets,
        views=factor * found.weights.views,
        held_out=held_out if is_doubtful else measured(scores, held, fitted_on),
    )
    return replace(found, weights=with_scores(found, weights, counted_scores(found, scores, held)))


@dataclass(frozen=True)
class _Fit:
    """A stack whose weights are fitted, and the probabilities that they give its rows."""

    stack: Stack
    probabilities: Evidence
    n_pairs: int

    @classmethod
    def of(
        cls, model: Model, rows: Rows, seed: int, pairs: int, pairable: Sequence[Column]
    ) -> "_Fit":
        """Smooth the views, screen them, weigh them, and add pairs."""
        schema, counts, views = model.schema, model.counts, model.recipe.views
        n_lines = len(counts.classes) if len(counts.classes) > 2 else 1
        pairs = min(pairs, len(pairable) ** 3 * 4)
        room = EVIDENCE_BYTES // (4 * n_lines * min(rows.batch.n_rows, _ROWS_WORTH_KEEPING))
        most = min(len(views), int(MOST_VIEWS / n_lines ** (1 / 3)), max(room - pairs, 16))
        affordable = max(EVIDENCE_BYTES // (4 * n_lines * (most + pairs + 1)), 100)
        is_common = not rows.tags and affordable < min(rows.batch.n_rows, _ROWS_PER_CLASS * n_lines)
        if is_common:
            pairs, n_rows = 0, EVIDENCE_BYTES // (4 * n_lines * (most + 1))
            left_out = rows.left_out(counts, seed).at_most(
                min(n_rows, _ROWS_FOR_COMMON_WEIGHTS), seed
            )
        else:
            left_out = rows.at_most(affordable, seed).left_out(counts, seed)
        found = [smoothed(view, schema, counts, left_out) for view in views]
        model = replace(model, recipe=replace(model.recipe, views=tuple(view for view, _ in found)))
        taken = _screened(views, [gain for _, gain in found], most)
        if is_common:
            taken = [
                at
                for at in taken
                if not is_shared(views[at]) and not isinstance(views[at].family, TokenWeights)
            ]
        stack = Stack(model, left_out, len(taken) + pairs, needs_biases(schema), is_common)
        stack.add(taken)
        left_out.cache.clear()
        probabilities, n_pairs = stack.settle(ROUGH), 0
        for n_added in stack.add_pairs(probabilities, rows.batch, pairs, pairable):
            if (n_pairs := n_pairs + n_added) < pairs:
                stack.fit(ROUGH)
        return cls(stack, stack.fit(FINE), n_pairs)

    def optimism(self) -> tuple[float, bool]:
        """How many weights were in effect fitted, and whether chance may have flattered them."""
        stack, problem = self.stack, self.stack.problem()
        n_lines, weights = len(stack.weights), stack.rows.weights
        determined = stack.determined(self.probabilities).sum() if n_lines > 1 else 0.0
        before, after = (
            problem.row_losses(w)[0] @ weights for w in (0 * stack.weights, stack.weights)
        )
        n_weights = len(stack.views) * max(n_lines - 1, 1.0)
        n_targets = 1 if stack.rows.tagged is None else n_lines
        if all(column.stored == "text" for column in stack.schema.used):
            # Texts have no pairs to choose among, and the penalties tie most of their weights.
            n_weights = len(stack.views) + determined
        negligible = max(
            _NEGLIGIBLE_LOSS * n_targets * weights.sum(), _NEGLIGIBLE_SHARE * (before - after)
        )
        n_fitted = (
            np.count_nonzero(stack.weights.any(axis=0))
            + _COST_OF_A_PAIR * self.n_pairs
            + determined
        )
        return float(n_fitted), stack.rows.groups is not None or bool(n_weights / 2 > negligible)

    def model(self, is_final: bool = False) -> Model:
        """Only a final model can go on learning, and has weights for rows with gaps."""
        stack, keys = self.stack, tuple(self.stack.counts.keys)
        fitted = stack.by_class(stack.weights, stack.taken)
        table = np.zeros((3, len(keys), len(stack.views)))
        table[0][:, stack.taken] = fitted[:, 1:]
        precision, ramps = Precision.assumed(np.arange(0), PENALTY, 0.0, False), None
        if is_final:
            (table[1:], ramps), precision = fit_gaps(stack), self._precision()
        weights = Weights(keys, stack.is_class, fitted[:, 0], table, precision, stack.tables, ramps)
        model = Model(
            stack.schema, replace(stack.recipe, views=tuple(stack.views)), stack.counts, weights
        )
        # A column's own counts stay even at weight zero, so that they can gain one later.
        is_own = [not is_joint(v) and not isinstance(v.family, TokenWeights) for v in stack.views]
        is_kept = table.any(axis=(0, 1)) | np.isin(range(len(is_own)), list(stack.tables)) | is_own
        return model.with_views(np.flatnonzero(is_kept).tolist())

    def _precision(self) -> Precision:
        stack = self.stack
        is_needed = stack.weights[:, 1:].any(axis=0) | np.isin(stack.taken, list(stack.tables))
        room = max(math.isqrt(_PRECISION_ENTRIES // len(stack.weights)) - int(is_needed.sum()), 0)
        silent = stack.silent[: max(room // 2, 8)]
        lines = np.flatnonzero(is_needed | (np.cumsum(~is_needed) <= room - len(silent))) + 1
        found = stack.curvature(self.probabilities, lines)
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
    return [at for at in ranked if views[at].columns not in dropped][: max(most, n_unranked)]


def _folds(
    refit: Callable[[Rows, Rows], Model | None], model: Model, rows: Rows, seed: int
) -> tuple[Floats, LeftOut] | None:
    """Some rows' evidence from fits that had not seen them, (rows, classes), and those rows."""
    announce("Checking")
    counts, parts, tested = model.counts, [], []
    n_folds = int(np.ceil(_FOLDS * _ENOUGH_HELD_OUT / rows.size))
    for rest, fold in islice(rows.folds(_FOLDS, seed), n_folds):
        fold = fold.at_most(_MOST_SCORES // len(counts.classes), seed)
        if fold.weights.any() and (other := refit(rest, fold)) is not None:
            scorer = other.scorer()
            found = scorer.scores(fold.batch, Notes()) - scorer.log_prior
            if not rows.tags:
                found -= found.max(axis=1, keepdims=True)
            # A class that the rest lacked is always missed.
            evidence = np.full((len(found), len(counts.classes)), 0.0 if rows.tags else -np.inf)
            evidence[:, counts.positions(other.counts.classes)] = found
            parts.append(evidence.clip(_LOWEST_EVIDENCE))
            tested.append(fold)
    return (
        (np.vstack(parts), Rows.concat(tested).left_out(counts, seed, rows.unit)) if parts else None
    )


def _temperature(evidence: Floats, prior: Floats, rows: LeftOut) -> float:
    """The factor on the evidence, at most 1, that predicts these rows best."""
    truth: Any = rows.truth(len(prior)).T
    if rows.tagged is None:
        is_missed = evidence.max(axis=0)[rows.labels] <= _LOWEST_EVIDENCE
        return best_factor(
            evidence, truth * (rows.weights * ~is_missed)[:, None], _TEMPERATURES, prior
        )[0]
    # Each tag of each row is a choice between two classes.
    evidence, start = (np.outer(np.broadcast_to(x, truth.shape), [0, 1]) for x in (evidence, prior))
    targets = (
        np.column_stack([1 - truth.ravel(), truth.ravel()])
        * rows.weights.repeat(len(prior))[:, None]
    )
    return best_factor(evidence, targets, _TEMPERATURES, start)[0]
