"""Scores as evidence between classes, for the views of a whole model."""

import numpy as np

from deciban.forms.terms import DECIBANS
from deciban.kernels.arrays import Floats, log

#: Odds of a million to one. Averages and pictures take stronger evidence as this strong.
OVERWHELMING = 60.0
_BEYOND_FLOATS = 2500.0


def bounded(scores: Floats, most: float = OVERWHELMING) -> Floats:
    """Scores (items, classes) in decibans below each item's best class, by at most `most`."""
    with np.errstate(invalid="ignore", over="ignore"):
        gaps = DECIBANS * (scores - scores.max(axis=1, keepdims=True))
    return np.asarray(np.nan_to_num(gaps.clip(-most)))


def against_the_rest(scores: Floats, shares: Floats) -> Floats:
    """Each class's decibans against all the others, mixed by their shares: (items, classes).

    >>> against_the_rest(np.log([[0.4, 0.1, 0.3]]), np.full(3, 1 / 3)).round(2).tolist()
    [[3.01, -5.44, 0.79]]
    """
    relative = bounded(scores, _BEYOND_FLOATS)
    others = (1 - np.eye(len(shares))) * np.maximum(shares / shares.sum(), 1e-12)[:, None]
    rest = DECIBANS * log(10 ** (relative / 10) @ (others / others.sum(axis=0)))
    return np.asarray((relative - rest).clip(-OVERWHELMING, OVERWHELMING))
