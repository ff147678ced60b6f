"""The views' held-out evidence, side by side, and the weights that go with it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from deciban.counts import Counts
from deciban.kernels.arrays import Flags, Floats, Ints, log
from deciban.model import Model
from deciban.model.counting import count_batch
from deciban.model.scorer import tag_log_odds
from deciban.model.weights import Precision
from deciban.progress import announce
from deciban.tables import Batch, Column, Schema
from deciban.tables.tags import EVERY, Tags
from deciban.tuning.evidence import held_out_evidence, smoothed
from deciban.tuning.pairs import PairSearch
from deciban.tuning.problem import LOWEST_SCORE, CommonProblem, Problem, TagProblem, fit_weights
from deciban.views.base import Evidence, LeftOut, Table, Tunable

PENALTY = 1.5
#: Sets the weight of a view that adds next to nothing to exactly zero.
LASSO = 0.5
#: The tolerances of the fits on the way, and of the last.
_ROUGH, FINE = 3e-3, 1e-4
_BIAS_PENALTY = 0.01
#: The penalties are estimated again while one changes by more than this factor.
_MOST_UPDATES, _SETTLED = 3, 1.6
#: These keep an estimated penalty from running to either extreme.
_LEAST_PENALTY, _LEAST_SQUARES = 0.5, 0.1
_PAIRS_PER_ROUND = 16
#: A row sways the weights by more than its own error: its label is also in the evidence of other
#: rows, and in the choice of smoothing. That adds so much, spread over the classes.
_SWAY = 1.2


def needs_biases(schema: Schema) -> bool:
    """Texts alone need none, and without them a text of unknown words gets the prior."""
    return isinstance(schema.target_kind, Tags) or any(c.stored != "text" for c in schema.used)


def log_prior(counts: Counts) -> Floats:
    """Each class's score before any evidence. One without rows is merely far behind."""
    shares = counts.weights / counts.weights.sum()
    return np.maximum(tag_log_odds(counts) if EVERY in counts.keys else log(shares), LOWEST_SCORE)


class Stack:
    """The working state of one fit. Its first line of evidence is a constant, for the biases.

    The others are those of the views at the positions `taken`. Two classes are held as one, their
    difference, and the class of all rows is left out. If it `is_common`, each view has one weight
    for all classes.
    """

    def __init__(
        self, model: Model, rows: LeftOut, most_views: int, has_biases: bool, is_common: bool
    ) -> None:
        self.schema, self.recipe, self.counts = model.schema, model.recipe, model.counts
        self.rows, self.is_tagged = rows, rows.tagged is not None
        self.has_biases, self.is_common = has_biases and not is_common, is_common
        self.views, self.tables = list(model.recipe.views), dict[int, Table]()
        #: Views that gave no evidence at all are `silent`, and may yet begin to.
        self.taken, self.silent = list[int](), list[int]()
        self.tying: dict[int, float] = {}
        self.is_class = np.array(self.counts.keys) != EVERY
        self.is_binary = len(self.is_class) == 2 and not self.is_tagged
        self.base = self.contrast(log_prior(self.counts))
        self.evidence = np.empty((most_views + 1, len(self.base), rows.batch.n_rows), np.float32)
        self.evidence[0] = 1.0
        self.weights = np.zeros((1 if is_common else len(self.base), 1))
        self.truth: Any = rows.labels
        if self.is_tagged:
            self.truth = rows.truth(len(self.is_class))[self.is_class]
        self._alike: dict[bytes, int] = {}

    def contrast(self, values: Floats | Evidence) -> Floats:
        """Values for each class, as the stack holds them."""
        if self.is_binary:
            return np.asarray(values[1:] - values[:1])
        return np.asarray(values[self.is_class] if self.is_tagged else values)

    def _shared(self, positions: Iterable[int]) -> Flags:
        return np.array([True, *(self.views[at].is_shared for at in positions)])

    def by_class(self, weights: Floats, positions: Sequence[int]) -> Floats:
        """The stack's weights of the bias and these views, for each class: (classes, 1 + views)."""
        found = np.zeros((len(self.is_class), weights.shape[1]))
        found[self.is_class] = weights
        if self.is_binary:
            found *= np.where(self._shared(positions), [[-0.5], [0.5]], 1)
        return found

    def of_classes(self, weights: Floats, positions: Sequence[int]) -> Floats:
        """The inverse of `by_class`."""
        mean = weights.mean(axis=0, keepdims=True)
        if self.is_binary:
            return np.where(self._shared(positions), self.contrast(weights), mean)
        return np.asarray(mean if self.is_common else weights[self.is_class])

    def add(self, positions: Iterable[int], tables: Mapping[int, Table] | None = None) -> None:
        """Take views in. Unless they go on from `tables`, those that say nothing new stay out."""
        views = {at: self.views[at] for at in positions}
        found = held_out_evidence(views, tables or {}, self.schema, self.counts, self.rows)
        for at, evidence, table in found:
            if table is not None:
                self.tables[at] = table
            line = self.evidence[len(self.taken) + 1]
            line[:] = evidence[0] if views[at].is_shared else self.contrast(evidence)
            if tables is None and not line.any():
                self.silent.append(at)
            elif tables is not None or not self._repeats(line):
                self.taken.append(at)
        new = np.zeros((len(self.weights), len(self.taken) + 1 - self.weights.shape[1]))
        self.weights = np.hstack([self.weights, new])

    def _repeats(self, line: Evidence) -> bool:
        some = line[0, :: line.shape[1] // 500 + 1]
        twin = self._alike.setdefault(some.tobytes(), len(self.taken) + 1)
        return twin <= len(self.taken) and np.array_equal(self.evidence[twin], line)

    def problem(self, positions: Sequence[int] | None = None) -> Problem:
        """That of the views that were taken, or the penalties for others."""
        positions = self.taken if positions is None else positions
        families = [self.views[at].family for at in positions]
        lowest = np.array([-np.inf, *(getattr(f, "least_weight", 0) for f in families)])
        tying = np.array([_BIAS_PENALTY, *(self.tying.get(at, PENALTY) for at in positions)])
        sort = CommonProblem if self.is_common else TagProblem if self.is_tagged else Problem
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
            tied=np.array([False, *(not isinstance(f, Tunable) for f in families)]),
            fixed=(np.arange(len(lowest)) == 0) & (not self.has_biases),
        )

    def fit(self, tolerance: float = _ROUGH) -> Evidence:
        """Fit the weights, starting from the last ones, and give the rows' probabilities."""
        self.weights, probabilities = fit_weights(self.problem(), self.weights, tolerance)
        return probabilities

    def settle(self) -> Evidence:
        """`fit`, and estimate the penalties from how large the weights turn out to be.

        Views of one sort share a penalty. This is MacKay's update: the weights that the rows
        determine, over their summed squares. It keeps a hundred useless slopes from adding up.
        """
        probabilities, k = self.fit(), len(self.weights)
        pools = defaultdict[tuple[bool, bool], list[int]](list)
        for line, at in enumerate(self.taken, 1):
            if (view := self.views[at]).is_shared or k > 1:
                pools[view.is_shared, self.schema[view.columns[0]].traits.bag].append(line)
        for _ in range(_MOST_UPDATES if pools else 0):
            weights, problem = self.weights, self.problem()
            shares = 1 - 2 * problem.tying * problem.variances(weights, probabilities)
            determined = np.fmax(shares, 0).sum(axis=0) * (1 - 1 / k if k > 1 else 1)
            squares = ((weights - weights.mean(axis=0) if k > 1 else weights) ** 2).sum(axis=0)
            tying = problem.tying.copy()
            for lines in pools.values():
                found = (determined[lines].sum() + 2) / (2 * squares[lines].sum() + _LEAST_SQUARES)
                tying[lines] = max(found, _LEAST_PENALTY)
            self.tying = dict(zip(self.taken, tying[1:].tolist(), strict=True))
            if np.abs(np.log(tying / problem.tying)).max() < math.log(_SETTLED):
                break
            probabilities = self.fit()
        return probabilities

    def scores(self, probabilities: Evidence) -> Any:
        """The scores that give these probabilities: (rows, classes)."""
        if not self.is_tagged:
            return np.asarray(np.log(probabilities).T)
        scores = np.zeros((len(self.is_class), probabilities.shape[1]), np.float32)
        scores[self.is_class] = np.log(probabilities / (1 - probabilities).clip(1e-7))
        return scores.T

    def held_out_scores(self, probabilities: Evidence) -> Any:
        """The `scores` that each row would have, had the weights not been fitted to it either."""
        scores = self.scores(probabilities)
        if not self.is_common:  # Common weights are too few for any row to sway them.
            moves = self.problem().moves_if_left_out(self.weights, probabilities)
            sway = 1 + _SWAY / (2 if self.is_tagged else len(self.is_class))
            scores.T[np.flatnonzero(self.is_class)[-len(moves) :]] += sway * moves
        return scores

    def curvature(self, probabilities: Evidence, lines: Ints) -> Precision:
        """What these rows add to the precision of the bias and the views of some lines."""
        problem, positions = self.problem(), np.array([self.taken[at - 1] for at in lines], np.intp)
        blocks = problem.row_hessians(probabilities, lines := np.append(0, lines))
        if self.is_binary or self.is_common:
            common, blocks = blocks[0], blocks[:0]
        elif self.is_tagged:
            common, blocks = 0 * blocks[0], np.insert(blocks, self.is_class.argmin(), 0.0, axis=0)
        else:
            common = problem.common_hessian(probabilities, lines)
        tying, rows = problem.tying[lines[1:]], float(self.rows.weights.sum())
        return Precision(positions, common, blocks, tying, rows, self.has_biases, self.is_common)

    def add_pairs(
        self, p: Evidence, batch: Batch, most: int, columns: Sequence[Column], proof: float = 1.0
    ) -> Iterable[int]:
        """Add up to `most` pairs and triples in rounds, and yield their number after each.

        They are counted on `batch`. `p` is the rows' probabilities. After a round, fit the weights.
        """
        if most <= 0:
            return
        moves = (np.abs(self.weights) * self.problem().spreads()).sum(axis=0)
        strengths = defaultdict[str, float](float)
        for at, moved in zip(self.taken, moves[1:].tolist(), strict=True):
            strengths[self.views[at].columns[0]] += moved
        ranked = sorted(columns, key=lambda column: -strengths[column.name])
        search, n_views = PairSearch(ranked, self.rows.batch, proof, self.views), len(self.views)
        for _ in range(math.ceil(most / _PAIRS_PER_ROUND)):
            n_added, problem = len(self.views) - n_views, self.problem()
            announce("Pairing", n_added / most)
            p = problem.row_losses(self.weights)[1] if n_added else p
            room = min(_PAIRS_PER_ROUND, most - n_added)
            if not (views := search.best(problem.errors(p), problem.curvatures(p), room)):
                return
            recipe = replace(self.recipe, views=tuple(views), ledger=None)
            new = count_batch(batch, self.schema, recipe).with_classes(self.counts.classes)
            self.counts = replace(self.counts, statistics=self.counts.statistics | new.statistics)
            self.views += [smoothed(view, self.schema, self.counts, self.rows)[0] for view in views]
            self.add(range(len(self.views) - len(views), len(self.views)))
            yield len(views)
