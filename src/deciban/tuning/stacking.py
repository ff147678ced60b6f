"""The views' held-out evidence, side by side, and the weights that go with it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from deciban.counts import Counts
from deciban.kernels.arrays import Flags, Floats, Ints, log
from deciban.model import Model, View
from deciban.model.counting import count_batch
from deciban.model.scorer import tag_log_odds
from deciban.model.weights import Precision
from deciban.progress import announce
from deciban.tables import Batch, Column, Schema
from deciban.tables.tags import EVERY, Tags
from deciban.tuning.binning import factors
from deciban.tuning.evidence import held_out_evidence, smoothed
from deciban.tuning.pairs import PairSearch
from deciban.tuning.problem import (
    LOWEST_SCORE,
    CommonProblem,
    Problem,
    TagProblem,
    fit_weights,
    moves_if_left_out,
    variances,
)
from deciban.views.base import Evidence, LeftOut, Table

PENALTY = 1.5
#: Sets the weight of a view that adds next to nothing to exactly zero.
LASSO = 0.5
ROUGH, FINE = 3e-3, 1e-4
_BIAS_PENALTY = 0.01
_MOST_UPDATES, _SETTLED = 3, 1.6
#: These keep an estimated penalty from running to either extreme.
_LEAST_PENALTY, _LEAST_SQUARES = 0.5, 0.1
_PAIRS_PER_ROUND = 16
#: With so much evidence, the first steps are taken on one row in so many.
_MUCH_EVIDENCE, _FIRST_ROWS = 1 << 21, 7
#: A row sways the weights by more than its own error: its label is also in the evidence of other
#: rows, and in the choice of smoothing.
_SWAY = 1.6


def is_shared(view: View) -> bool:
    return getattr(view.family, "is_shared", False)


def is_joint(view: View) -> bool:
    """Whether it is a pair or a triple."""
    return len(getattr(view.family, "axes", ())) > 1


def needs_biases(schema: Schema) -> bool:
    """Texts alone need none, and without them a text of unknown words gets the prior."""
    return isinstance(schema.target_kind, Tags) or any(c.stored != "text" for c in schema.used)


def log_prior(counts: Counts) -> Floats:
    """Each class's score before any evidence. One without rows is merely far behind."""
    found = (
        tag_log_odds(counts) if EVERY in counts.keys else log(counts.weights / counts.weights.sum())
    )
    return np.maximum(found, LOWEST_SCORE)


class Stack:
    """The working state of one fit. Its first line of evidence is a constant, for the biases.

    The others are those of the views at the positions `taken`. Two classes are held as one, their
    difference, and the class of all rows is left out. If it `is_common`, each view has one weight
    for all classes.
    """

    def __init__(
        self,
        model: Model,
        rows: LeftOut,
        most_views: int,
        has_biases: bool,
        is_common: bool = False,
    ) -> None:
        self.schema = model.schema
        self.recipe = model.recipe
        self.counts = model.counts
        self.rows = rows
        self.has_biases, self.is_common = has_biases and not is_common, is_common
        self.views, self.tables = list(model.recipe.views), dict[int, Table]()
        #: Views that gave no evidence at all are `silent`, and may yet begin to.
        self.taken, self.silent = list[int](), list[int]()
        self.tying: dict[int, float] = {}
        self.is_class = np.array(self.counts.keys) != EVERY
        self.is_binary = len(self.is_class) == 2 and rows.tagged is None
        self.base = self.contrast(log_prior(self.counts))
        self.evidence = np.empty((most_views + 1, len(self.base), rows.batch.n_rows), np.float32)
        self.evidence[0] = 1.0
        self.weights = np.zeros((1 if is_common else len(self.base), 1))
        self.truth = (
            rows.labels if rows.tagged is None else rows.truth(len(self.is_class))[self.is_class]
        )
        self._alike: dict[bytes, int] = {}

    def contrast(self, values: Floats | Evidence) -> Floats:
        """Values for each class, as the stack holds them."""
        if self.is_binary:
            return np.asarray(values[1:] - values[:1])
        return np.asarray(values if self.rows.tagged is None else values[self.is_class])

    def _shared(self, positions: Iterable[int]) -> Flags:
        return np.array([True, *(self.views[at].is_shared for at in positions)])

    def by_class(self, weights: Floats, positions: Sequence[int]) -> Floats:
        """The stack's weights of the bias and these views, for each class: (classes, 1 + views)."""
        found = np.zeros((len(self.is_class), weights.shape[1]))
        found[self.is_class] = weights
        return (
            found * np.where(self._shared(positions), [[-0.5], [0.5]], 1)
            if self.is_binary
            else found
        )

    def of_classes(self, weights: Floats, positions: Sequence[int]) -> Floats:
        """The inverse of `by_class`."""
        mean = weights.mean(axis=0, keepdims=True)
        if self.is_binary:
            return np.where(self._shared(positions), self.contrast(weights), mean)
        return np.asarray(mean if self.is_common else weights[self.is_class])

    def add(self, positions: Iterable[int], tables: Mapping[int, Table] | None = None) -> None:
        """Take views in. Unless they go on from `tables`, those that say nothing new stay out."""
        views = {at: self.views[at] for at in positions}
        for at, evidence, table in held_out_evidence(
            views, tables or {}, self.schema, self.counts, self.rows
        ):
            if table is not None:
                self.tables[at] = table
            line = self.evidence[len(self.taken) + 1]
            line[:] = evidence[0] if views[at].is_shared else self.contrast(evidence)
            if tables is None and not line.any():
                self.silent.append(at)
            elif tables is not None or not self._repeats(line):
                self.taken.append(at)
        self.weights = np.pad(
            self.weights, ((0, 0), (0, len(self.taken) + 1 - self.weights.shape[1]))
        )

    def _repeats(self, line: Evidence) -> bool:
        twin = self._alike.setdefault(
            line[0, :: line.shape[1] // 500 + 1].tobytes(), len(self.taken) + 1
        )
        return twin <= len(self.taken) and np.array_equal(self.evidence[twin], line)

    def problem(self, positions: Sequence[int] | None = None) -> Problem:
        """That of the views that were taken, or the penalties for others."""
        positions = self.taken if positions is None else positions
        families = [self.views[at].family for at in positions]
        lowest = np.array([-np.inf, *(getattr(f, "least_weight", 0) for f in families)])
        tying = np.array([_BIAS_PENALTY, *(self.tying.get(at, PENALTY) for at in positions)])
        sort = (
            CommonProblem if self.is_common else Problem if self.rows.tagged is None else TagProblem
        )
        return sort(
            self.evidence[: len(lowest)],
            self.base,
            self.truth,
            self.rows.weights,
            ridge=np.where(self._shared(positions), tying, PENALTY),
            tying=tying,
            lasso=LASSO * np.isfinite(lowest),
            lowest=lowest,
            # A declared family's score is a log density, whose level depends on the units.
            tied=np.array([False, *(not hasattr(f, "least_weight") for f in families)]),
            fixed=(np.arange(len(lowest)) == 0) & (not self.has_biases),
        )

    def fit(self, tolerance: float) -> Evidence:
        """Fit the weights, starting from the last ones, and give the rows' probabilities."""
        self.weights, probabilities = fit_weights(self.problem(), self.weights, tolerance)
        return probabilities

    def settle(self, tolerance: float) -> Evidence:
        """`fit`, and estimate the penalties from how large the weights turn out to be.

        Views of one sort share a penalty. This is MacKay's update: the weights that the rows
        determine, over their summed squares. It keeps a hundred useless slopes from adding up.
        """
        if self.evidence[: len(self.taken)].size > _MUCH_EVIDENCE:
            some = self.problem().take(np.arange(0, len(self.rows.labels), _FIRST_ROWS))
            self.weights, _ = fit_weights(some, self.weights, 10 * tolerance)
        probabilities, k = self.fit(tolerance), len(self.weights)
        pools: dict[tuple[bool, bool], list[int]] = {}
        for line, view in enumerate(map(self.views.__getitem__, self.taken), 1):
            if view.is_shared or k > 1:
                pools.setdefault(
                    (view.is_shared, self.schema[view.columns[0]].traits.bag), []
                ).append(line)
        for _ in range(_MOST_UPDATES if pools else 0):
            weights, problem, change = self.weights, self.problem(), 1.0
            shares = 1 - 2 * problem.tying * variances(problem, weights, probabilities)
            determined = np.nan_to_num(shares).clip(0, 1).sum(axis=0) * (1 - 1 / k if k > 1 else 1)
            squares = ((weights - weights.mean(axis=0) if k > 1 else weights) ** 2).sum(axis=0)
            for lines in pools.values():
                found = (determined[lines].sum() + 2) / (2 * squares[lines].sum() + _LEAST_SQUARES)
                found = max(float(found), _LEAST_PENALTY)
                ratio = found / self.tying.get(self.taken[lines[0] - 1], PENALTY)
                self.tying |= {self.taken[line - 1]: found for line in lines}
                change = max(change, ratio, 1 / ratio)
            if change < _SETTLED:
                break
            probabilities = self.fit(tolerance)
        return probabilities

    def scores(self, probabilities: Evidence) -> Any:
        """The scores that give these probabilities: (rows, classes)."""
        if self.rows.tagged is None:
            return np.asarray(np.log(probabilities).T)
        scores = np.zeros((len(self.is_class), probabilities.shape[1]), np.float32)
        scores[self.is_class] = np.log(probabilities / (1 - probabilities).clip(1e-7))
        return scores.T

    def held_out_scores(self, probabilities: Evidence) -> Any:
        """The `scores` that each row would have, had the weights not been fitted to it either."""
        scores = self.scores(probabilities)
        if not self.is_common:  # Common weights are too few for any row to sway them.
            moves = moves_if_left_out(self.problem(), self.weights, probabilities)
            scores.T[np.flatnonzero(self.is_class)[-len(moves) :]] += _SWAY * moves
        return scores

    def importance(self) -> Floats:
        """How far each view that was taken moves the scores."""
        some = self.evidence[1 : len(self.taken) + 1, :, :: self.evidence.shape[2] // 2000 + 1]
        return np.asarray((np.abs(self.weights[:, 1:]).T * some.std(axis=2)).sum(axis=1))

    def curvature(self, probabilities: Evidence, lines: Ints) -> Precision:
        """What these rows add to the precision of the bias and the views of some lines."""
        problem, positions = self.problem(), np.array([self.taken[at - 1] for at in lines], np.intp)
        blocks = problem.row_hessians(probabilities, lines := np.append(0, lines))
        if self.is_binary or self.is_common:
            common, blocks = blocks[0], blocks[:0]
        elif self.rows.tagged is None:
            common = problem.common_hessian(probabilities, lines)
        else:
            common, blocks = 0 * blocks[0], np.insert(blocks, self.is_class.argmin(), 0.0, axis=0)
        rows = float(self.rows.weights.sum())
        return Precision(
            positions,
            common,
            blocks,
            problem.tying[lines[1:]],
            rows,
            self.has_biases,
            self.is_common,
        )

    def add_pairs(
        self,
        probabilities: Evidence,
        batch: Batch,
        most: int,
        columns: Sequence[Column],
        proof: float = 1.0,
    ) -> Iterable[int]:
        """Add up to `most` pairs and triples in rounds, and yield their number after each.

        They are counted on `batch`. After a round, fit the weights and set `probabilities`.
        """
        if most <= 0:
            return
        strengths: dict[str, float] = {}
        for at, moved in zip(self.taken, self.importance().tolist(), strict=True):
            name = self.views[at].columns[0]
            strengths[name] = strengths.get(name, 0.0) + moved
        ranked = sorted(columns, key=lambda column: -strengths.get(column.name, 0.0))
        search = PairSearch(
            [f for column in ranked for f in factors(column)], self.rows.batch, proof
        )
        search.skip(self.views)
        n_views = len(self.views)
        for _ in range(math.ceil(most / _PAIRS_PER_ROUND)):
            n_added, problem = len(self.views) - n_views, self.problem()
            announce("Pairing", n_added / most)
            probabilities = problem.row_losses(self.weights)[1] if n_added else probabilities
            errors, curvatures = problem.errors(probabilities), problem.curvatures(probabilities)
            room = min(_PAIRS_PER_ROUND, most - n_added)
            if not (views := search.best(errors, curvatures, room)):
                return
            recipe = replace(self.recipe, views=tuple(views), ledger=None)
            counted = count_batch(batch, self.schema, recipe).with_classes(self.counts.classes)
            self.counts = replace(
                self.counts, statistics=self.counts.statistics | counted.statistics
            )
            self.views += [smoothed(view, self.schema, self.counts, self.rows)[0] for view in views]
            self.add(range(len(self.views) - len(views), len(self.views)))
            yield len(views)
