"""Multinomial logistic regression, by a few steps of conjugate gradients in single precision."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Singles: TypeAlias = NDArray[np.float32]

#: A penalty that suits rows of length 1.
RIDGE = 0.05

_MOST_STEPS = 40
#: It stops when a step would gain less than this share of what all the steps have gained.
_TOLERANCE = 1e-3
#: The curvature holds only nearby, so no step moves a score by more than this.
_LONGEST_MOVE = 4.0
#: Lower scores would give subnormal probabilities, which are slow to multiply.
_LOWEST_SCORE = -30.0


def probabilities(scores: Singles) -> Singles:
    """The softmax of each row."""
    odds = scores - scores.max(axis=1, keepdims=True)
    np.exp(np.maximum(odds, _LOWEST_SCORE, out=odds), out=odds)
    odds /= odds.sum(axis=1, keepdims=True)
    return np.asarray(odds)


def fit_logistic(x: Any, targets: Singles, weights: Any, start: Singles, ridge: float) -> Singles:
    """The W (features, classes) that minimises Σ weight·log loss(start + x·W) + ridge·‖W‖²/2.

    `x` is dense or sparse. `targets` and `start` are (rows, classes), and targets may be shares.
    """
    found = np.zeros((x.shape[1], targets.shape[1]), np.float32)
    scores, weights = start.astype(np.float32), weights.astype(np.float32)
    direction, previous, gained = found, None, 0.0
    for _ in range(_MOST_STEPS):
        p = probabilities(scores)
        gradient = x.T @ ((p - targets) * weights[:, None]) + ridge * found
        if previous is not None:
            turn = np.vdot(gradient, gradient - previous) / np.vdot(previous, previous)
            direction = max(float(turn), 0.0) * direction
        direction, previous = direction - gradient, gradient
        moves = x @ direction
        p *= moves
        variances = np.einsum("rc,rc->r", p, moves) - p.sum(axis=1) ** 2
        curvature = float(weights @ variances + ridge * np.vdot(direction, direction))
        slope, furthest = -float(np.vdot(gradient, direction)), float(np.abs(moves).max(initial=0))
        if not (curvature > 1e-20 and furthest):
            break
        longest = _LONGEST_MOVE / furthest
        length = min(max(slope / curvature, -longest), longest)
        found, gained = found + length * direction, gained + length * slope
        scores += length * moves
        if slope**2 / curvature < _TOLERANCE * gained:
            break
    return found
