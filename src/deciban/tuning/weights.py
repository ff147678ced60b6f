"""Fitting the weights of the views: penalised log loss, by a projected quasi-Newton method.

The evidence of related views is nearly collinear, which costs plain L-BFGS hundreds of passes.
Each class's own block of the Hessian undoes most of that, so ten to thirty passes are enough.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.views.base import Evidence

_MOST_STEPS = 100
_REMEMBERED_STEPS = 8
# The Hessian is worked out again this often, and after a step that gained this share of the loss.
_STEPS_PER_HESSIAN, _LARGE_GAIN = 3, 0.03
# A Hessian only steers, so a few rows for each view estimate it well enough.
_HESSIAN_ROWS_PER_VIEW, _LEAST_HESSIAN_ROWS = 8, 1000
_HESSIAN_BLOCK = 64
# Lower scores would give subnormal probabilities, which are slow to multiply.
_LOWEST_SCORE = -40.0


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise Σ row weight·log loss + Σ_v (ridge[v]·w̄² + tying[v]·‖w - w̄‖² + lasso[v]·w̄).

    w is a view's weight in each class, and w̄ their mean. `evidence` is (views, classes, rows).
    Two classes are given as one, the second's evidence less the first's. Scores start from `base`.
    No weight is below its view's `lowest`, and `tied` views have one weight for all classes.
    """

    evidence: Evidence
    base: Floats
    labels: Ints
    row_weights: Floats
    ridge: Floats
    tying: Floats
    lasso: Floats
    lowest: Floats
    tied: Flags

    @cached_property
    def _by_class(self) -> Evidence:
        return self.evidence.transpose(1, 0, 2)

    @cached_property
    def _own(self) -> Ints:
        return self.labels.astype(np.intp) * len(self.labels) + np.arange(len(self.labels))

    @cached_property
    def _row_weights(self) -> Evidence:
        return self.row_weights.astype(np.float32)

    def loss(self, weights: Floats) -> tuple[float, Evidence]:
        """The objective at `weights` (classes, views), and the probabilities of all the classes."""
        scores = np.zeros((max(len(weights), 2), len(self.labels)), np.float32)
        found = scores[-len(weights) :]
        np.matmul(weights.astype(np.float32)[:, None], self._by_class, out=found[:, None])
        found += self.base.astype(np.float32)[:, None]
        scores -= scores.max(axis=0)
        own = scores.ravel().take(self._own)
        odds = np.exp(np.maximum(scores, _LOWEST_SCORE, out=scores), out=scores)
        total = odds.sum(axis=0)
        odds /= total
        mean = weights.mean(axis=0)
        apart = ((weights - mean) ** 2).sum(axis=0)
        cost = self.ridge @ mean**2 + self.tying @ apart + self.lasso @ mean
        return float((np.log(total) - own) @ self.row_weights + cost), odds

    def errors(self, probabilities: Evidence) -> Evidence:
        """The weighted excess of each probability over the truth."""
        errors = probabilities.copy()
        errors.ravel()[self._own] -= 1
        errors *= self._row_weights
        return errors[-len(self.base) :]

    def curvatures(self, probabilities: Evidence) -> Evidence:
        """The weighted variance of each class's indicator."""
        probabilities = probabilities[-len(self.base) :]
        return np.asarray(probabilities * (1 - probabilities) * self._row_weights)

    def gradient(self, weights: Floats, probabilities: Evidence) -> Floats:
        of_loss = (self._by_class @ self.errors(probabilities)[:, :, None])[:, :, 0]
        mean = weights.mean(axis=0)
        of_mean = (2 * self.ridge * mean + self.lasso) / len(weights)
        return self.tie(of_loss + of_mean + 2 * self.tying * (weights - mean))

    def tie(self, values: Floats) -> Floats:
        return np.where(self.tied, values.mean(axis=0), values) if self.tied.any() else values

    def hessians(self, probabilities: Evidence, views: Ints) -> Floats:
        """Each class's block for some views, from rows drawn by their curvature."""
        n_views, k = len(views), len(self.base)
        flat = self.evidence.reshape(-1)
        blocks = np.empty((k, n_views, n_views))
        n_drawn = max(_HESSIAN_ROWS_PER_VIEW * n_views, _LEAST_HESSIAN_ROWS)
        for c, curvature in enumerate(self.curvatures(probabilities)):
            step = max(float(curvature.sum()) / n_drawn, 1e-20)
            marks = np.cumsum(np.minimum(curvature / step, 1), dtype=np.float64).astype(np.int32)
            drawn = np.flatnonzero(marks[1:] != marks[:-1]) + 1
            scaled = flat.take((views[:, None] * k + c) * len(curvature) + drawn)
            scaled *= np.sqrt(np.maximum(curvature[drawn], step))
            blocks[c] = scaled @ scaled.T
        diagonal = np.einsum("cvv->cv", blocks)
        diagonal *= 1.0001  # Single precision could leave a block short of positive definite.
        diagonal += 2 * (self.ridge / k**2 + self.tying * (1 - 1 / k))[views]
        return blocks


class CommonProblem(Problem):
    """The problem with one weight for each view, common to three or more classes: (1, views)."""

    def loss(self, weights: Floats) -> tuple[float, Evidence]:
        return super().loss(weights.repeat(len(self.base), axis=0))

    def gradient(self, weights: Floats, probabilities: Evidence) -> Floats:
        of_loss = np.einsum("vcr,cr->vc", self.evidence, self.errors(probabilities)).sum(axis=1)
        return np.asarray(of_loss + 2 * self.ridge * weights + self.lasso)

    def hessians(self, probabilities: Evidence, views: Ints) -> Floats:
        """The covariance of the evidence under each row's probabilities, summed over the rows."""
        block = np.diag(2 * self.ridge[views])
        for first in range(0, len(self.labels), _HESSIAN_BLOCK):
            rows = slice(first, first + _HESSIAN_BLOCK)
            evidence, p = self.evidence[views, :, rows], probabilities[:, rows]
            evidence -= np.einsum("vcr,cr->vr", evidence, p)[:, None]
            evidence *= np.sqrt(p * self._row_weights[rows])
            flat = evidence.reshape(len(views), -1)
            block += flat @ flat.T
        block[np.diag_indices(len(views))] *= 1.0001
        return block[None]


History = list[tuple[Floats, Floats]]


class _Blocks:
    """The Hessian's blocks for the views that are free in some class: in a wide table, few."""

    def __init__(self, problem: Problem, probabilities: Evidence, free: Flags) -> None:
        self.covered = free.any(axis=0)
        self.views = np.flatnonzero(self.covered)
        self._blocks = problem.hessians(probabilities, self.views)

    def among(self, free: Flags) -> Floats:
        """The blocks, with the identity in place of the weights that are not free."""
        free = free[:, self.views]
        return np.where(free[:, :, None] & free[:, None], self._blocks, np.eye(len(self.views)))


def variances(problem: Problem, weights: Floats, probabilities: Evidence) -> Floats:
    """Each weight's posterior variance, by Laplace's approximation; NaN for one at its bound."""
    free, found = weights > problem.lowest, np.zeros(weights.shape)
    blocks = _Blocks(problem, probabilities, free)
    found[:, blocks.views] = np.einsum("cvv->cv", np.linalg.inv(blocks.among(free)))
    return np.where(free, found, np.nan)


def _step(
    problem: Problem, gradient: Floats, blocks: _Blocks, history: History, free: Flags
) -> Floats:
    """The L-BFGS step against the gradient for the free weights, with the blocks as its start."""
    pairs = [(s * free, y * free) for s, y in history]
    usable = [(s, y, sy) for s, y in pairs if (sy := np.vdot(s, y)) > 1e-10]
    step, factors = gradient * free, []
    for s, y, sy in reversed(usable):
        factors.append(np.vdot(s, step) / sy)
        step -= factors[-1] * y
    step[:, blocks.views] = np.linalg.solve(blocks.among(free), step[:, blocks.views, None])[..., 0]
    step = problem.tie(step)
    for (s, y, sy), factor in zip(usable, reversed(factors), strict=True):
        step += s * (factor - np.vdot(y, step) / sy)
    return step


def fit_weights(problem: Problem, weights: Floats, tolerance: float) -> tuple[Floats, Evidence]:
    """The best weights, from a start, and the probabilities that they give: (classes, rows).

    It stops when two steps running each gain less than `tolerance` of the loss.
    """
    lowest = problem.lowest
    weights = np.maximum(weights, lowest)
    loss, probabilities = problem.loss(weights)
    gradient = problem.gradient(weights, probabilities)
    # Without a floor, a loss that tends to zero would never settle.
    floor, small_steps = 0.05 * problem.row_weights.sum(), 0
    history: History = []
    blocks, gain = None, 0.0
    for i in range(_MOST_STEPS):
        at_bound = weights <= lowest
        free = ~(at_bound & (gradient > 0))
        if blocks is None or i % _STEPS_PER_HESSIAN == 0 or gain > _LARGE_GAIN:
            blocks = _Blocks(problem, probabilities, free)
        free &= blocks.covered  # A view that has just come free waits for the next blocks.
        for _ in range(3):
            step = _step(problem, gradient, blocks, history, free)
            if not (blocked := free & at_bound & (step > 0)).any():
                break
            free &= ~blocked
        for length in 0.4 ** np.arange(12):
            moved = np.maximum(weights - length * step, lowest)
            new_loss, new_probabilities = problem.loss(moved)
            if new_loss < loss:
                break
        else:
            break
        gain = (loss - new_loss) / (loss + floor)
        small_steps = small_steps + 1 if gain < tolerance else 0
        if small_steps >= 2:
            return moved, new_probabilities
        new_gradient = problem.gradient(moved, new_probabilities)
        # Steps taken while the curvature was changing fast would mislead.
        kept = [] if gain > _LARGE_GAIN else history[-_REMEMBERED_STEPS:]
        history = [*kept, (moved - weights, new_gradient - gradient)]
        weights, loss, probabilities, gradient = moved, new_loss, new_probabilities, new_gradient
    return weights, probabilities
