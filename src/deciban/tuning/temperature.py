"""Cooling a model whose weights had few rows to go on.

Leave-one-out evidence is honest about each view, but choosing among many views on the same rows
is not. Only repeating the whole fit without some rows shows how much of the result is chance.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice

import numpy as np

from deciban.kernels.arrays import Floats, Ints
from deciban.model import Model, Recipe
from deciban.model.recipe import HeldOut
from deciban.progress import announce
from deciban.tables import Notes
from deciban.tuning.fitting import Fit
from deciban.tuning.held_out import margins, measured, with_held_out
from deciban.tuning.rows import Rows

_FOLDS = 3
#: With fewer rows, a fold leaves one in a class, and a fit on those says nothing about this one.
_FEWEST_PER_CLASS = 3
#: One number is well estimated from this many held-out rows, so no more folds are run.
_ENOUGH_HELD_OUT = 600
_MOST_SCORES = 1 << 22
#: One wild row must not cool the whole model.
_LOWEST_EVIDENCE = -20
_TEMPERATURES = np.linspace(0, 1, 41)


#: Given the rest of the rows and a fold, a fit that has not seen the fold, if there can be one.
Refit = Callable[[Rows, Rows], Fit | None]


def tempered(fit: Fit, refit: Refit, rows: Rows, seed: int) -> Model:
    """The fit's model, cooled if it is in doubt."""
    model = fit.model
    if not fit.is_doubtful:
        return model
    factor, held_out = 1.0, None
    if rows.size >= _FEWEST_PER_CLASS * len(model.counts.classes):
        factor, held_out = _temperature(refit, rows, seed)
    return replace(model, recipe=with_held_out(_cooled(model.recipe, factor), held_out))


def _temperature(refit: Refit, rows: Rows, seed: int) -> tuple[float, HeldOut | None]:
    """The factor on the evidence, at most 1, that predicts held-out folds best, and how well."""
    announce("Checking")
    losses, folds = np.zeros(len(_TEMPERATURES)), []
    n_folds = int(np.ceil(_FOLDS * _ENOUGH_HELD_OUT / rows.size))
    for rest, fold in islice(rows.folds(_FOLDS, seed), n_folds):
        fit = refit(rest, fold)
        fold = fold.at_most(_MOST_SCORES // (int(rows.codes.max()) + 1), seed)
        if fit is None or fold.batch.labels is None:
            continue
        model = fit.model
        scorer, labels = model.scorer(), model.counts.positions_of(fold.batch.labels)
        evidence = scorer.scores(fold.batch, Notes()) - scorer.log_prior
        known = labels >= 0
        losses += _losses(scorer.log_prior, evidence[known], labels[known], fold.weights[known])
        folds.append((scorer.log_prior, evidence, labels, fold))
    if not losses.any():
        return 1.0, None
    factor = float(_TEMPERATURES[np.argmin(losses)])
    return factor, _held_out(folds, factor, rows)


def _held_out(folds: list[tuple[Floats, Floats, Ints, Rows]], factor: float, rows: Rows) -> HeldOut:
    """The measures of the folds together. A class that the rest lacked is always missed."""
    parts = []
    for log_prior, evidence, labels, fold in folds:
        evidence = (evidence - evidence.max(axis=1, keepdims=True)).clip(_LOWEST_EVIDENCE)
        found = margins((log_prior + factor * evidence).T, labels.clip(0))
        lead, odds = np.where(labels < 0, _LOWEST_EVIDENCE, found)
        parts.append((lead, odds, fold.codes, fold.weights))
    lead, odds, codes, weights = map(np.concatenate, zip(*parts, strict=True))
    shares = np.bincount(rows.codes, rows.totals) / rows.totals.sum()
    return measured(lead, odds, shares, codes, weights, n_fitted=0)


def _losses(log_prior: Floats, evidence: Floats, labels: Ints, weights: Floats) -> Floats:
    evidence = (evidence - evidence.max(axis=1, keepdims=True)).clip(_LOWEST_EVIDENCE).T
    losses = []
    for factor in _TEMPERATURES:
        scores = log_prior[:, None] + factor * evidence
        own = scores[labels, np.arange(len(labels))]
        losses.append((np.log(np.exp(scores).sum(axis=0)) - own) @ weights)
    return np.array(losses)


def _cooled(recipe: Recipe, factor: float) -> Recipe:
    """The recipe with all that it adds to the prior multiplied by a factor."""
    tuning = recipe.tuning
    if tuning is None or factor == 1:
        return recipe
    log_shares = np.log(np.array(tuning.rows) / sum(tuning.rows))
    biases = log_shares + factor * (np.array(tuning.biases) - log_shares)

    def scaled(weights: tuple[float, ...] | None) -> tuple[float, ...] | None:
        return weights and tuple(factor * weight for weight in weights)

    views = (
        replace(v, weights=scaled(v.weights), fallback=scaled(v.fallback)) for v in recipe.views
    )
    return Recipe(tuple(views), replace(tuning, biases=tuple(biases.tolist())))
