"""How good a tuned model is, from the scores that tuning has worked out anyway."""

from dataclasses import replace

import numpy as np

from deciban.kernels.arrays import Floats, Ints
from deciban.model import Recipe
from deciban.model.recipe import HeldOut


def margins(scores: Floats, labels: Ints) -> tuple[Floats, Floats]:
    """The log odds of each row's class against its best rival, and against all its rivals.

    `scores` is (classes, rows), and is spoiled.
    """
    rows = np.arange(len(labels))
    own = scores[labels, rows]
    scores[labels, rows] = -np.inf
    best = scores.max(axis=0)
    scores -= best
    return own - best, own - best - np.log(np.exp(scores, out=scores).sum(axis=0))


def measured(
    lead: Floats, odds: Floats, shares: Floats, labels: Ints, weights: Floats, n_fitted: float
) -> HeldOut:
    """The measures of rows with these `margins`, less what fitting `n_fitted` weights gained.

    By Akaike's argument, each weight flatters the summed log loss by 1. So every row's own class
    is handicapped by the log odds that give as much back.
    """
    doubt = np.exp(-np.logaddexp(0, odds)) @ weights
    handicap = np.log1p(n_fitted / max(float(doubt), 1.0))

    def mean(values: Floats) -> float:
        return round(float(np.average(values, weights=weights)), 4)

    return HeldOut(
        int(np.count_nonzero(weights)),
        mean(1.0 * (lead > handicap)),
        mean(np.logaddexp(0, handicap - odds)),
        mean(1.0 * (labels == shares.argmax())),
        mean(-np.log(shares[labels])),
    )


def with_held_out(recipe: Recipe, found: HeldOut | None) -> Recipe:
    assert recipe.tuning is not None
    return replace(recipe, tuning=replace(recipe.tuning, held_out=found))
