"""The views' leave-one-out evidence, side by side, and the weights that go with it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from deciban.counts import Counts
from deciban.kernels.arrays import Floats
from deciban.model import Recipe, Tuning, View
from deciban.model.recipe import HeldOut
from deciban.tables import Schema
from deciban.tuning.cross_fitting import cross_fitted
from deciban.tuning.held_out import margins, measured
from deciban.tuning.weights import CommonProblem, Problem, fit_weights, variances
from deciban.views.base import Evidence, LeftOut, Tunable

PENALTY = 1.5
#: Sets the weight of a view that adds next to nothing to exactly zero.
LASSO = 0.5
_BIAS_PENALTY = 0.01
#: A pair was chosen because it suits these rows, which flatters about as much as so many weights.
_COST_OF_A_PAIR = 5
_MOST_UPDATES, _SETTLED = 3, 1.6
#: These keep an estimated penalty from running to either extreme.
_LEAST_PENALTY, _LEAST_SQUARES = 0.5, 0.1


class _Pool(NamedTuple):
    """Views that share a penalty: on a shared score's weights, or else on how classes differ."""

    is_shared: bool
    of_tokens: bool


def is_shared(view: View) -> bool:
    return isinstance(view.family, Tunable) and view.family.is_shared


class Stacker:
    """Working state of one fit. Its first line of evidence is a constant, for the biases.

    With `common`, each view has one weight for all classes, and the biases are the log shares.
    """

    def __init__(
        self, schema: Schema, counts: Counts, rows: LeftOut, most_views: int, common: bool = False
    ) -> None:
        self.schema, self.counts, self.rows, self._common = schema, counts, rows, common
        self.views: list[View] = []
        self._log_shares = np.log(counts.weights / counts.weights.sum())
        self._base = self._contrast(self._log_shares)
        self._evidence = np.empty((most_views + 1, len(self._base), rows.batch.n_rows), np.float32)
        # Texts alone need no biases, and without them a text of unknown words gets the prior.
        self._is_text = all(column.stored == "text" for column in schema.used)
        self._evidence[0] = not self._is_text
        self._weights = np.zeros((1 if common else len(self._base), 1))
        self._probe = np.random.default_rng(0).random(rows.batch.n_rows, np.float32)
        self._pools: list[_Pool] = []
        self._penalties: dict[_Pool, float] = {}
        self._alike: dict[bytes, int] = {}

    @staticmethod
    def _contrast(values: Floats | Evidence) -> Floats:
        return np.asarray(values[1:] - values[:1] if len(values) == 2 else values)

    def add(self, view: View) -> None:
        """Take a view in, unless it says nothing or just what another says."""
        family, column = view.family, self.schema[view.columns[0]]
        line = self._evidence[len(self.views) + 1]
        is_alone = self.rows.groups is None
        if isinstance(family, Tunable) and (is_alone or family.is_shared or family.deals_folds):
            evidence = family.left_out(column, self.counts, self.rows)
            line[:] = evidence[0] if family.is_shared else self._contrast(evidence)
        else:
            line[:] = self._contrast(cross_fitted(view, self.schema, self.counts, self.rows))
        twin = self._alike.setdefault(np.sum(line[0] * self._probe).tobytes(), len(self.views) + 1)
        repeats = twin <= len(self.views) and np.array_equal(self._evidence[twin], line)
        if not repeats and line.any():
            self.views.append(view)
            self._pools.append(_Pool(is_shared(view), column.traits.bag))

    def problem(self) -> Problem:
        tunable = [v.family if isinstance(v.family, Tunable) else None for v in self.views]
        lowest = np.array([-np.inf] + [family.least_weight if family else 0 for family in tunable])
        penalties = [(pool.is_shared, self._penalties.get(pool, PENALTY)) for pool in self._pools]
        return (CommonProblem if self._common else Problem)(
            self._evidence[: len(lowest)],
            self._base,
            self.rows.labels,
            self.rows.weights,
            np.array([_BIAS_PENALTY] + [p if shared else PENALTY for shared, p in penalties]),
            np.array([_BIAS_PENALTY] + [p for _, p in penalties]),
            LASSO * np.isfinite(lowest),
            lowest,
            # A declared family's score is a log density, whose level depends on the units.
            np.array([False] + [family is None for family in tunable]),
        )

    def fit(self, tolerance: float) -> Evidence:
        """Fit the weights, starting from the last ones, and give the rows' probabilities."""
        start = np.pad(self._weights, ((0, 0), (0, len(self.views) + 1 - self._weights.shape[1])))
        self._weights, probabilities = fit_weights(self.problem(), start, tolerance)
        return probabilities

    def settle(self, tolerance: float) -> Evidence:
        """`fit`, and estimate each pool's penalty from how large its weights turn out to be.

        This is MacKay's update: the weights that the rows determine, over their summed squares.
        It is what keeps a hundred useless slopes from adding up to noise.
        """
        probabilities, k = self.fit(tolerance), len(self._weights)
        pools = [pool for pool in dict.fromkeys(self._pools) if pool.is_shared or k > 1]
        for _ in range(_MOST_UPDATES if pools else 0):
            weights, change, determined = self._weights, 1.0, self._determined(probabilities)
            squares = ((weights - weights.mean(axis=0) if k > 1 else weights) ** 2).sum(axis=0)
            for pool in pools:
                views = 1 + np.flatnonzero([other == pool for other in self._pools])
                found = (determined[views].sum() + 2) / (2 * squares[views].sum() + _LEAST_SQUARES)
                found = max(float(found), _LEAST_PENALTY)
                ratio = found / self._penalties.get(pool, PENALTY)
                self._penalties[pool], change = found, max(change, ratio, 1 / ratio)
            if change < _SETTLED:
                break
            probabilities = self.fit(tolerance)
        return probabilities

    def _determined(self, probabilities: Evidence) -> Floats:
        """For each view, how many of its weights the rows determine, rather than the penalty."""
        problem, k = self.problem(), len(self._weights)
        shares = 1 - 2 * problem.tying * variances(problem, self._weights, probabilities)
        return np.asarray(
            np.nan_to_num(shares).clip(0, 1).sum(axis=0) * (1 - 1 / k if k > 1 else 1)
        )

    def set_aside(self, sort: type[Tunable]) -> None:
        """From now on, fit the other views' weights without those of this sort, and no biases."""
        self._base = self._base + self._weights[:, 0] * self._evidence[0, 0, 0]
        lines = [0, *(v for v, view in enumerate(self.views, 1) if isinstance(view.family, sort))]
        self._evidence[lines], self._weights[:, lines] = 0.0, 0.0

    def optimism(self, probabilities: Evidence, n_views: int) -> tuple[float, float]:
        """Per row: the most loss that fitting this many views could hide, and the loss saved."""
        weights, labels = self.rows.weights, self.rows.labels
        saved = (np.log(probabilities.ravel()[self.rows.own]) - self._log_shares[labels]) @ weights
        n_weights = n_views * max(len(self._weights) - 1, 1.0)
        if self._is_text:
            # Texts have no pairs to choose among, and the penalties tie most of their weights.
            n_weights = n_views + self._determined(probabilities).sum() * (len(self._weights) > 1)
        return n_weights / (2 * weights.sum()), float(saved / weights.sum())

    def held_out(self, probabilities: Evidence, n_pairs: int) -> HeldOut:
        """The measures of the left-out rows, allowing for the weights and pairs that saw them."""
        n_fitted = np.count_nonzero(self._weights.any(axis=0)) + _COST_OF_A_PAIR * n_pairs
        if len(self._weights) > 1:
            n_fitted += self._determined(probabilities).sum()
        labels, shares = self.rows.labels, np.exp(self._log_shares)
        lead, odds = margins(np.log(probabilities), labels)
        return measured(lead, odds, shares, labels, self.rows.weights, float(n_fitted))

    def importance(self) -> dict[str, float]:
        """How far the views of each column move the scores."""
        importance: dict[str, float] = {}
        for v, view in enumerate(self.views[: self._weights.shape[1] - 1], 1):
            moved = float(np.abs(self._weights[:, v]) @ self._evidence[v].std(axis=1))
            importance[view.columns[0]] = importance.get(view.columns[0], 0.0) + moved
        return importance

    def recipe(self, views: Sequence[View]) -> Recipe:
        """These views with their weights, which are zero for those that were not taken in."""
        n_classes = len(self.counts.classes)
        fitted = {id(view): w for view, w in zip(self.views, self._weights.T[1:], strict=True)}

        def per_class(weights: Floats, shared: bool) -> Floats:
            return weights * ([-0.5, 0.5] if shared and n_classes == 2 else np.ones(n_classes))

        weighted = []
        for view in views:
            weights = per_class(fitted[id(view)], is_shared(view)) if id(view) in fitted else None
            found = (0.0,) * n_classes if weights is None else tuple(weights.tolist())
            weighted.append(replace(view, weights=found, fallback=None))
        biases = self._log_shares + per_class(self._weights[:, 0], shared=True)
        rows = tuple(self.counts.weights.tolist())
        return Recipe(
            tuple(weighted), Tuning(tuple(self.counts.keys), rows, tuple(biases.tolist()))
        )
