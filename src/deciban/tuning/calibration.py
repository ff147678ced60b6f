"""What held-out rows say about a model: how good it is, and where its cuts and intervals lie."""

from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from deciban.counts import Counts
from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.scores import softmax
from deciban.model import Model, Weights
from deciban.model.distributions import INTERVAL, Steps, shifts
from deciban.model.familiarity import DIGITS, Familiarity, compared
from deciban.model.scorer import logistic
from deciban.model.surprise import LEAVE_OUT
from deciban.model.weights import EDGES, HeldOut
from deciban.tables.amounts import Amounts
from deciban.tables.tags import Tags
from deciban.tuning.evidence import folds
from deciban.tuning.rows import Rows
from deciban.views.base import LeftOut

#: So many held-out rows give a tenth to within a point.
_ENOUGH_ROWS = 1000
#: With fewer held-out rows, what the counts say of strangeness is the better estimate.
_FEWEST_HELD_OUT = 30
_QUANTILES = 200
#: The factor on an amount's intervals starts from 1, with the weight of so many rows.
_PRIOR_ROWS = 50
#: A tag of fewer rows keeps its threshold.
FEWEST_OF_A_TAG = 5
_LEAST_THRESHOLD, _USUAL_THRESHOLD = 0.1, 0.5
#: Each row has a score for every tag, and counting one takes several arrays.
_ROWS_AT_ONCE = 5000


def _margins(scores: Any, labels: Ints) -> tuple[Floats, Floats]:
    """The log odds of each row's class against its best rival, and against all its rivals."""
    scores, rows = scores.T.copy(), np.arange(len(labels))
    own = scores[labels, rows]
    scores[labels, rows] = -np.inf
    best = scores.max(axis=0)
    scores -= best
    return own - best, own - best - np.log(np.exp(scores, out=scores).sum(axis=0))


def handicapped(scores: Any, rows: LeftOut, n_fitted: float) -> Any:
    """The scores (rows, classes), less what fitting so many weights to these rows gained.

    By Akaike's argument, each weight flatters the summed log loss by 1. So every row's own class
    is handicapped by the log odds that give as much back.
    """
    if rows.tagged is None:
        doubt = logistic(-_margins(scores, rows.labels)[1]) @ rows.weights
        scores[np.arange(len(scores)), rows.labels] -= np.log1p(n_fitted / max(float(doubt), 1.0))
    return scores


def measured(scores: Any, rows: LeftOut, counts: Counts) -> HeldOut | None:
    """The measures of some held-out scores (rows, classes), where each row has one class."""
    if rows.tagged is not None:
        return None
    (lead, odds), shares = _margins(scores, rows.labels), counts.weights / counts.weights.sum()
    losses, is_commonest = np.logaddexp(0, -odds), rows.labels == shares.argmax()
    measures = lead > 0, losses, is_commonest, -np.log(shares[rows.labels])
    means = (round(float(np.average(x, weights=rows.weights)), 4) for x in measures)
    return HeldOut(round(rows.weights.sum()), *means)


def counted_scores(model: Model, scores: Any, rows: LeftOut) -> Floats:
    """Some held-out scores (rows, classes), counted as `Weights.scores` are."""
    kind, n_classes, n_bins = model.schema.target_kind, scores.shape[1], len(EDGES) + 1
    if isinstance(kind, Tags) and len(scores) > _ROWS_AT_ONCE:
        halves = np.array_split(np.arange(len(scores)), 2)
        return np.add(*(counted_scores(model, scores[half], rows.take(half)) for half in halves))
    classes: Any = rows.labels
    is_own: Any = 1
    weights = rows.weights
    if isinstance(kind, Tags):
        classes, is_own = np.arange(n_classes), rows.tagged.toarray().astype(np.intp)
        odds, weights = scores, weights.repeat(n_classes)
    elif isinstance(kind, Amounts):
        ranks = _ranks(model, kind, softmax(np.array(scores, np.float64, order="C")), rows)
        odds = np.log(ranks / (1 - ranks))
    else:
        odds = _margins(scores, rows.labels)[1]
    bins = ((odds - EDGES[0]) / (EDGES[1] - EDGES[0]) + 1).clip(0, n_bins - 1).astype(np.intp)
    places = (2 * classes + is_own) * n_bins + bins
    found = np.bincount(places.ravel(), weights, n_classes * 2 * n_bins)
    return np.asarray(found.reshape(n_classes, 2, n_bins), np.float64)


def _ranks(model: Model, kind: Amounts, p: Floats, rows: LeftOut) -> Floats:
    """The share of each row's distribution that lies below its amount."""
    classes = model.counts.classes
    amounts = rows.batch.truth - shifts(model.recipe.trends, rows.batch)
    steps = Steps(np.array(classes, np.float64), kind.spans(classes))
    # An amount that many rows share has a range of ranks, and takes any of them.
    low = (p * steps.below(np.nextafter(amounts, -np.inf))).sum(axis=1)
    high = (p * steps.below(amounts)).sum(axis=1)
    draws = np.random.default_rng([rows.seed, int(rows.n_earlier)]).random(len(p))
    return np.asarray((low + (high - low) * draws).clip(1e-9, 1 - 1e-9))


def with_scores(model: Model, weights: Weights, scores: Floats) -> Weights:
    """The weights with these counts of held-out scores, and what follows from those."""
    kind, weights = model.schema.target_kind, replace(weights, scores=scores)
    if scores.sum(axis=(1, 2)).sum() < min(_ENOUGH_ROWS, weights.precision.rows) / 4:
        return weights  # Its first rows were saved without their scores.
    if isinstance(kind, Tags):
        return replace(weights, thresholds=_thresholds(scores))
    if isinstance(kind, Amounts) and not kind.are_grades:
        return replace(weights, widening=_widening(scores[:, 1].sum(axis=0)))
    return weights


def _thresholds(scores: Floats) -> Floats:
    """Half of each tag's best F1, which for calibrated probabilities gives that F1.

    It varies less than the very threshold that did best. A tag that nothing predicts would then
    go on every row, so it keeps the usual threshold.
    """
    false, true = scores[:, :, ::-1].cumsum(axis=2).transpose(1, 0, 2)
    f1 = 2 * true / np.maximum(false + true + true[:, -1:], 1e-9)
    best = f1.max(axis=1)
    is_predicted = (true[:, -1] >= FEWEST_OF_A_TAG - 1e-9) & (best >= f1[:, -1] + 0.05)
    return np.where(is_predicted, np.maximum(best / 2, _LEAST_THRESHOLD), _USUAL_THRESHOLD)


def _widening(ranks: Floats) -> float:
    """The factor on normal scores that puts as many rows within their interval as it promises.

    Steps blur an amount that is known well, and few rows flatter one that is not.
    """
    from scipy.special import ndtri

    n_rows, middle = ranks.sum(), len(ranks) // 2
    within = np.append(0, (ranks[middle:] + ranks[:middle][::-1]).cumsum())[:-1]
    ends = ndtri(logistic(EDGES[middle - 1 :]))
    found = np.interp((INTERVAL[1] - INTERVAL[0]) * n_rows, within, ends) / ndtri(INTERVAL[1])
    return float(np.clip(found, 0.25, 4) ** (n_rows / (n_rows + _PRIOR_ROWS)))


def held_out_strangeness(model: Model, rows: Rows, seed: int) -> tuple[float, ...]:
    """Quantiles of the strangeness of some rows, each under counts that lack it."""
    schema, recipe, counts = model.schema, model.recipe, model.counts
    if rows.tags or not (measures := compared(schema, recipe, model.weights)):
        return ()
    left_out = rows.left_out(counts, seed, rows.unit)
    if rows.groups is None and all(isinstance(m, LEAVE_OUT) for m in measures):
        some = left_out.at_most(_ENOUGH_ROWS, seed)
        own = some.truth(len(counts.classes)).T * some.amounts[:, None]
        return _quantiles([(model.familiarity.strangeness(some.batch, own), some.weights)])
    n_folds, parts = int(np.clip(rows.batch.n_rows // _ENOUGH_ROWS, 5, 100)), []
    every = folds(measures, counts, left_out, n_folds, schema)
    for held, fold, rest in islice(every, n_folds * _ENOUGH_ROWS // rows.batch.n_rows + 1):
        if rest.weights.any():
            familiarity = Familiarity.of(schema, recipe, rest, model.weights)
            parts.append((familiarity.strangeness(fold), left_out.weights[held]))
    return _quantiles(parts)


def with_strangeness(before: Model, rows: Rows, share: float) -> tuple[float, ...]:
    """The model's quantiles, where rows that it has not learned yet make up this share."""
    known = before.tuned.strangeness
    if rows.batch.n_rows < _FEWEST_HELD_OUT or not known or not before.counts.weights.any():
        return known
    rows = rows.at_most(_ENOUGH_ROWS, 0)
    assert rows.batch.labels is not None
    # A row of a new class is rightly strange, and says nothing about the known ones.
    weights = rows.weights * (before.counts.positions_of(rows.batch.labels) >= 0)
    old = np.array(known), np.full(len(known), (1 - share) / len(known))
    new = before.familiarity.strangeness(rows.batch), weights * share / rows.weights.sum()
    return _quantiles([old, new])


def _quantiles(parts: list[tuple[Floats, Floats]]) -> tuple[float, ...]:
    z, weights = map(np.concatenate, zip((np.zeros(0), np.zeros(0)), *parts, strict=True))
    usable = np.flatnonzero(np.isfinite(z) & (weights > 0))
    if len(usable) < _FEWEST_HELD_OUT:
        return ()
    usable = usable[z[usable].argsort()]
    shares = weights[usable].cumsum() / weights[usable].sum()
    quantiles = z[usable[shares.searchsorted((np.arange(_QUANTILES) + 0.5) / _QUANTILES)]]
    return tuple(quantiles.round(DIGITS).tolist())
