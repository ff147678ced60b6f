"""The binomial distribution."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from deciban.counts import Counts, Measure, MomentsOf
from deciban.counts.extremes import SPARE_DEPTH, ExtremesOf
from deciban.families.base import settle, settle_given
from deciban.families.numeric import Estimate, Numeric, inner_means, only_at, rows_and_sums
from deciban.families.options import conjugate, positive, probability, whole
from deciban.forms import Curve, Piece, Support
from deciban.kernels.arrays import Floats
from deciban.tables import Column

_MOST_TRIALS = 2**53


@dataclass(frozen=True, kw_only=True, repr=False)
class Binomial(Numeric):
    """The number of successes in `n` trials, each with chance `p`.

    All classes share `n`, which is the largest value seen unless it is given. `prior` is the
    (a, b) of a beta distribution.
    """

    name = "binomial"
    parameter_names = ("p",)

    n: int | None = field(default=None, kw_only=False)
    p: float | None = field(default=None, kw_only=False)
    prior: Sequence[float] | None = None

    def __post_init__(self) -> None:
        settle(self, prior=conjugate(self.prior, "beta", a=positive, b=positive))
        settle_given(self, n=whole, p=probability)
        if self.p is not None:
            whole(self.n, "n, the number of trials,")

    @property
    def support(self) -> Support:
        return Support(0, self.n or math.inf, whole=True)

    def _largest(self, column: Column) -> ExtremesOf:
        return ExtremesOf(column.name, -1, SPARE_DEPTH, self.name)

    def measures(self, column: Column) -> list[Measure[Any]]:
        return [MomentsOf(column.name), *([] if self.n else [self._largest(column)])]

    def _with_trials(self, column: Column, counts: Counts) -> Self:
        if self.n:
            return self
        largest = counts[self._largest(column)].outermost().max()
        return replace(self, n=int(np.clip(largest, 1, _MOST_TRIALS)))

    def forms(self, column: Column, counts: Counts) -> list[Curve]:
        return Numeric.forms(self._with_trials(column, counts), column, counts)

    def per_class(self, column: Column, counts: Counts) -> Iterator[Self]:
        return Numeric.per_class(self._with_trials(column, counts), column, counts)

    def parameters(self, column: Column, counts: Counts) -> Estimate:
        family = self._with_trials(column, counts)
        estimate = family._estimate(column, counts)
        return estimate and {"n": np.full(len(counts.classes), family.support.high), **estimate}

    def estimate(self, column: Column, counts: Counts) -> Estimate:
        moments, trials = counts[MomentsOf(column.name)], self.support.high
        if self.prior is None:
            return {"p": np.minimum(inner_means(moments, self.support) / trials, 1.0)}
        (a, b), (rows, successes) = self.prior, rows_and_sums(moments)
        return {"p": (a + successes) / (a + b + rows * trials)}

    def curve(self, name: str, estimate: Estimate) -> Curve:
        n, p = self.support.high, estimate["p"]
        never, always = p == 0, p == 1
        log_p, log_q = np.log(np.where(never, 1.0, p)), np.log1p(-np.where(always, 0.0, p))
        piece = Piece.of(constant=n * log_q, slope=log_p - log_q)

        def log_orders(x: Floats) -> Floats:
            from scipy.special import betaln

            return np.asarray(-np.log(n + 1) - betaln(x + 1, n - x + 1))

        bounds = only_at(never, always, self.support)
        return Curve(name, (piece,), self.support, bounds=bounds, shared=log_orders)

    def _in_scipy(self, stats: Any) -> Any:
        return stats.binom(self.n, self.p)
