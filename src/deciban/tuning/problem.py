"""Fitting the weights of the views: penalised log loss, by a projected quasi-Newton method.

The evidence of related views is nearly collinear, which costs plain L-BFGS hundreds of passes.
Each class's own block of the Hessian undoes most of that, so ten to thirty passes are enough.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

import deciban.kernels.compiled.tuning as compiled
from deciban.kernels.arrays import Flags, Floats, Ints, typed
from deciban.views.base import Evidence

_MOST_STEPS = 100
_REMEMBERED_STEPS = 8
# The Hessian is worked out again this often, and after a step that gained this share of the loss.
_STEPS_PER_HESSIAN, _LARGE_GAIN = 4, 0.1
# A Hessian only steers, so a few rows for each view estimate it well enough.
_HESSIAN_ROWS_PER_VIEW, _LEAST_HESSIAN_ROWS = 8, 500
# A rare class or level has next to no curvature. This share of its slope keeps its step short.
_DAMPING = 0.7
# Lower scores would give subnormal probabilities, which are slow to multiply.
LOWEST_SCORE = -40.0
# A row with a smaller error hardly pulls on a weight. Nor is one taken to hold a weight all alone.
_LEAST_ERROR, _LEAST_HOLD = 0.003, 0.2


@dataclass(frozen=True, eq=False)
class Prior:
    """What earlier rows add to the loss: a quadratic in the weights' moves from an `anchor`.

    A move is taken apart into what the classes share, whose curvature is `common`, and what each
    has beyond that, whose curvature is its block. `pull` is the slope at the anchor, negated.
    """

    anchor: Floats
    pull: Floats
    common: Floats | None
    blocks: Floats | None

    @cached_property
    def _shares(self) -> Floats:
        """Each class's say in the shared move."""
        sizes = np.ones(1) if self.blocks is None else self.blocks[:, 0, 0] + 1e-9
        return np.asarray(sizes / sizes.sum())

    def curved(self, moves: Floats) -> Floats:
        """The curvature times some moves."""
        shared = self._shares @ moves * (self.common is not None)
        if self.blocks is None:
            assert self.common is not None
            return np.asarray((self.common @ shared)[None])
        own = (self.blocks @ (moves - shared)[:, :, None])[:, :, 0]
        if self.common is None:
            return np.asarray(own)
        return np.asarray(own + np.outer(self._shares, self.common @ shared - own.sum(axis=0)))


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise Σ row weight·log loss + Σ_v (ridge[v]·w̄² + tying[v]·‖w - w̄‖² + lasso[v]·w̄).

    w is a view's weight in each class, and w̄ their mean. `evidence` is (views, classes, rows).
    Two classes are given as one, the second's evidence less the first's. Scores start from `base`.
    No weight is below its view's `lowest`. `tied` views have one weight for all classes, and those
    that are `fixed` keep theirs.
    """

    evidence: Evidence
    base: Floats
    #: Each row's class or, for tags, a flag for each tag and row.
    truth: Any
    row_weights: Floats
    ridge: Floats
    tying: Floats
    lasso: Floats
    lowest: Floats
    tied: Flags
    fixed: Flags
    prior: Prior | None = None

    @cached_property
    def _own(self) -> Ints:
        return np.asarray(self.truth.astype(np.intp) * len(self.truth) + np.arange(len(self.truth)))

    @cached_property
    def _row_weights(self) -> Evidence:
        return self.row_weights.astype(np.float32)

    def _scores(self, weights: Floats, n_lines: int) -> Evidence:
        scores = np.zeros((n_lines, len(self.row_weights)), np.float32)
        found, by_class = scores[-len(self.base) :], self.evidence.swapaxes(0, 1)
        np.matmul(weights.astype(np.float32)[:, None], by_class, out=found[:, None])
        found += self.base.astype(np.float32)[:, None]
        return scores

    def row_losses(self, weights: Floats) -> tuple[Evidence, Evidence]:
        """Each row's log loss, and the probabilities of all the classes."""
        scores = self._scores(weights, max(len(self.base), 2))
        scores -= scores.max(axis=0)
        own = scores.ravel().take(self._own)
        odds = np.exp(np.maximum(scores, LOWEST_SCORE, out=scores), out=scores)
        total = odds.sum(axis=0)
        odds /= total
        return np.log(total) - own, odds

    def loss(self, weights: Floats) -> tuple[float, Evidence]:
        """The objective at `weights` (classes, views), and the probabilities."""
        (losses, probabilities), mean = self.row_losses(weights), weights.mean(axis=0)
        apart = ((weights - mean) ** 2).sum(axis=0)
        cost = self.ridge @ mean**2 + self.tying @ apart + self.lasso @ mean
        if self.prior is not None:
            moves = weights - self.prior.anchor
            cost += np.vdot(moves, self.prior.curved(moves) / 2 - self.prior.pull)
        return float(losses @ self.row_weights + cost), probabilities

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

    def row_gradient(self, probabilities: Evidence) -> Floats:
        sums = self.evidence.swapaxes(0, 1) @ self.errors(probabilities)[:, :, None]
        return np.asarray(sums[:, :, 0])

    def penalty_gradient(self, weights: Floats) -> Floats:
        mean = weights.mean(axis=0)
        of_mean = (2 * self.ridge * mean + self.lasso) / len(weights)
        return np.asarray(of_mean + 2 * self.tying * (weights - mean))

    def gradient(self, weights: Floats, probabilities: Evidence) -> Floats:
        gradient = self.row_gradient(probabilities) + self.penalty_gradient(weights)
        if self.prior is not None:
            gradient += self.prior.curved(weights - self.prior.anchor) - self.prior.pull
        return self.tie(gradient)

    def tie(self, values: Floats) -> Floats:
        return np.where(self.tied, values.mean(axis=0), values) if self.tied.any() else values

    def row_hessians(self, probabilities: Evidence, views: Ints) -> Floats:
        """Each class's block for some views, or for its own, from rows drawn by their curvature."""
        views = np.broadcast_to(views.astype(np.int64), (len(self.base), views.shape[-1]))
        arrays = (typed(x, np.float32) for x in (self.evidence, self.curvatures(probabilities)))
        return np.asarray(compiled.hessians(*arrays, views, _n_drawn(views)))

    def common_hessian(self, probabilities: Evidence, views: Ints) -> Floats:
        """For moving a weight in every class: the evidence's covariance under each row's answer."""
        doubts = self.curvatures(probabilities).sum(axis=0)
        drawn, roots = np.empty(_n_drawn(views), np.int64), np.empty(_n_drawn(views), np.float32)
        drawn = drawn[: compiled.draw(doubts, drawn, roots)]
        weights = roots[: len(drawn)] ** 2 / doubts[drawn].clip(1e-30) * self._row_weights[drawn]
        block = np.zeros((len(views), len(views)))
        step = (1 << 20) // self.evidence[:, :, 0].size + 1
        for first in range(0, len(drawn), step):
            rows = drawn[first : first + step]
            evidence, p = self.evidence[:, :, rows][views], probabilities[:, rows]
            evidence -= np.einsum("vcr,cr->vr", evidence, p)[:, None]
            evidence *= np.sqrt(p * weights[first : first + step])
            flat = evidence.reshape(len(views), -1)
            block += flat @ flat.T
        return block

    def hessians(self, probabilities: Evidence, views: Ints) -> Floats:
        """The blocks of the whole objective, for each class's own views."""
        blocks = self.row_hessians(probabilities, views)
        if self.prior is not None:
            held: Any = [self.prior.common] if self.prior.blocks is None else self.prior.blocks
            classes = np.arange(len(views))[:, None, None]
            blocks += np.asarray(held)[classes, views[:, :, None], views[:, None]]
        diagonal, k = np.einsum("cvv->cv", blocks), len(blocks)
        diagonal *= 1.0001  # Single precision could leave a block short of positive definite.
        diagonal += 2 * (self.ridge / k**2 + self.tying * (1 - 1 / k))[views]
        return blocks

    def _inverses(self, weights: Floats, probabilities: Evidence) -> tuple[Ints, Any]:
        """Each class's views, and the inverse of its block: 0 for a weight that is not free."""
        free = (weights > self.lowest) & ~self.fixed
        views = _free_views(free)
        own = np.take_along_axis(free, views, axis=1)
        both, blocks = own[:, :, None] & own[:, None], self.hessians(probabilities, views)
        return views, np.linalg.inv(np.where(both, blocks, np.eye(both.shape[1]))) * both

    def variances(self, weights: Floats, probabilities: Evidence) -> Floats:
        """Each weight's posterior variance, by Laplace's approximation; NaN at its bound."""
        (views, inverses), found = self._inverses(weights, probabilities), np.zeros(weights.shape)
        np.put_along_axis(found, views, np.einsum("cvv->cv", inverses), axis=1)
        return np.where(found > 0, found, np.nan)

    def moves_if_left_out(self, weights: Floats, probabilities: Evidence) -> Evidence:
        """How each row's scores would move had the weights been fitted without it: (classes, rows).

        This is approximate leave-one-out: one Newton step for the row, from its leverage.
        """
        views, inverses = self._inverses(weights, probabilities)
        moves: Evidence = self.errors(probabilities) / self._row_weights.clip(1e-9)
        for c, inverse in enumerate(inverses.astype(np.float32)):
            rows = np.flatnonzero(np.abs(moves[c]) > _LEAST_ERROR)
            x, error = self.evidence[views[c], c].take(rows, axis=1), np.abs(moves[c, rows])
            leverage = np.einsum("vr,vr->r", inverse @ x, x).clip(0)
            moves[c, rows] *= leverage / np.maximum(1 - error * (1 - error) * leverage, _LEAST_HOLD)
        return moves

    def spreads(self) -> Floats:
        """The standard deviation of each view's evidence: (classes, views)."""
        return np.asarray(self.evidence[:, :, :: len(self.row_weights) // 500 + 1].std(axis=2).T)

    def take(self, rows: Any) -> "Problem":
        """The problem of some rows alone."""
        evidence, truth = self.evidence.take(rows, axis=2), self.truth[..., rows]
        return replace(self, evidence=evidence, truth=truth, row_weights=self.row_weights[rows])

    def without_rows(self) -> "Problem":
        return replace(self, row_weights=0 * self.row_weights)


def _free_views(free: Flags) -> Ints:
    """Each class's free views, which in a wide table are few. Others fill up the shorter lists."""
    return np.argsort(~free, kind="stable")[:, : max(free.sum(axis=1).max(), 1)]


def _n_drawn(views: Ints) -> int:
    return max(_HESSIAN_ROWS_PER_VIEW * views.shape[-1], _LEAST_HESSIAN_ROWS)


class CommonProblem(Problem):
    """The problem with one weight for each view, common to three or more classes: (1, views)."""

    def row_gradient(self, probabilities: Evidence) -> Floats:
        return np.asarray(super().row_gradient(probabilities).sum(axis=0, keepdims=True))

    def row_hessians(self, probabilities: Evidence, views: Ints) -> Floats:
        return self.common_hessian(probabilities, views.ravel())[None]


class TagProblem(Problem):
    """The problem in which each class is a tag, whose score is its log odds."""

    def row_losses(self, weights: Floats) -> tuple[Evidence, Evidence]:
        scores = self._scores(weights, len(self.base))
        np.clip(scores, LOWEST_SCORE, -LOWEST_SCORE, out=scores)
        own = np.einsum("cr,cr->r", scores, self.truth)
        odds = np.exp(scores, out=scores)
        total = odds + 1
        odds /= total
        return np.log(total, out=total).sum(axis=0) - own, odds

    def errors(self, probabilities: Evidence) -> Evidence:
        return np.asarray((probabilities - self.truth) * self._row_weights)


History = list[tuple[Floats, Floats]]


class _Blocks:
    """Each class's block of the Hessian, for the views that are free in it."""

    def __init__(self, problem: Problem, p: Evidence, free: Flags, damping: Floats) -> None:
        self.views, self.covered = _free_views(free), np.zeros(free.shape, bool)
        self.covered[own := (np.arange(len(free))[:, None], self.views)] = True
        self._blocks, self._tie = problem.hessians(p, self.views), problem.tie
        np.einsum("cvv->cv", self._blocks)[:] += damping[own]
        self._factors = np.zeros(self.views.shape, np.uint8), np.empty_like(self._blocks)

    def step(self, gradient: Floats, history: History, free: Flags) -> Floats:
        """The L-BFGS step against the gradient for the free weights, with these as its start."""
        pairs = [(s * free, y * free) for s, y in history]
        usable = [(s, y, sy) for s, y in pairs if (sy := np.vdot(s, y)) > 1e-10]
        step, factors = np.multiply(gradient, free, order="C"), []
        for s, y, sy in reversed(usable):
            factors.append(np.vdot(s, step) / sy)
            step -= factors[-1] * y
        compiled.solve(self._blocks, self.views, typed(free, np.uint8), *self._factors, step)
        step = self._tie(step)
        for (s, y, sy), factor in zip(usable, reversed(factors), strict=True):
            step += s * (factor - np.vdot(y, step) / sy)
        return step


def fit_weights(
    problem: Problem, weights: Floats, tolerance: float, most_steps: int = _MOST_STEPS
) -> tuple[Floats, Evidence]:
    """The best weights, from a start, and the probabilities that they give: (classes, rows).

    It stops when a full step, or two short ones running, gain less than `tolerance` of the loss.
    """
    lowest = problem.lowest
    weights = np.maximum(weights, lowest)
    loss, probabilities = problem.loss(weights)
    gradient = problem.gradient(weights, probabilities)
    # Without a floor, a loss that tends to zero would never settle.
    floor, small_steps = 0.05 * max(problem.row_weights.sum(), 1), 0
    history: History = []
    blocks, gain = None, 0.0
    for i in range(most_steps):
        at_bound = weights <= lowest
        free = ~(at_bound & (gradient > 0)) & ~problem.fixed
        if blocks is None or i % _STEPS_PER_HESSIAN == 0 or gain > _LARGE_GAIN:
            blocks = _Blocks(problem, probabilities, free, _DAMPING * np.abs(gradient))
        free &= blocks.covered  # A view that has just come free waits for the next blocks.
        for _ in range(3):
            step = blocks.step(gradient, history, free)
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
        gain = (loss - new_loss) / (abs(loss) + floor)
        small_steps = small_steps + 1 if gain < tolerance else 0
        if small_steps >= (1 if length == 1 else 2) or i + 1 == most_steps:
            return moved, new_probabilities
        new_gradient = problem.gradient(moved, new_probabilities)
        # Steps taken while the curvature was changing fast would mislead.
        kept = [] if gain > _LARGE_GAIN else history[-_REMEMBERED_STEPS:]
        history = [*kept, (moved - weights, new_gradient - gradient)]
        weights, loss, probabilities, gradient = moved, new_loss, new_probabilities, new_gradient
    return weights, probabilities
