"""The distributions of one parameter, which is the rate or the chance of an event."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from deciban.counts import Counts, Measure, MomentsOf
from deciban.counts.extremes import SPARE_DEPTH, ExtremesOf
from deciban.errors import DecibanError
from deciban.families.base import check_options, settle
from deciban.families.numeric import Estimate, Numeric, inner_means, only_at, rows_and_sums
from deciban.families.options import amount, beta_prior, gamma_prior, positive, probability, whole
from deciban.forms import Curve, Piece, Support
from deciban.kernels.arrays import Floats
from deciban.tables import Column

_MOST_TRIALS = 2**53


@dataclass(frozen=True, kw_only=True, repr=False)
class Exponential(Numeric):
    """The wait for an event that comes at a steady `rate`. The mean is 1 / rate.

    `prior` is the (shape, rate) of a gamma distribution.
    """

    name = "exponential"
    parameter_names = ("rate",)
    support = Support(0)

    rate: float | None = None
    prior: Sequence[float] | None = None

    def __post_init__(self) -> None:
        check_options(self, prior=gamma_prior, rate=positive)

    def estimate(self, column: Column, counts: Counts) -> Estimate:
        moments = counts[MomentsOf(column.name)]
        if self.prior is None:
            means = inner_means(moments, self.support)
            return {"rate": 1 / means} if means.any() else {}
        (shape, rate), (n, total) = self.prior, rows_and_sums(moments)
        return {"rate": (shape + n) / (rate + total)}

    def curve(self, name: str, estimate: Estimate) -> Curve:
        rate = estimate["rate"]
        return Curve(name, (Piece.of(constant=np.log(rate), slope=-rate),), self.support)

    def _in_scipy(self, stats: Any) -> Any:
        return stats.expon(scale=1 / self.given["rate"])


@dataclass(frozen=True, kw_only=True, repr=False)
class Poisson(Numeric):
    """The number of events that come at a steady `rate`, which is also the mean.

    `prior` is the (shape, rate) of a gamma distribution.

    >>> Poisson.fit([1, 2, 2, 1]), round(Poisson(rate=4).likelihood(4), 6)
    (Poisson(rate=1.5), 0.195367)
    """

    name = "poisson"
    parameter_names = ("rate",)
    support = Support(0, whole=True)

    rate: float | None = field(default=None, kw_only=False)
    prior: Sequence[float] | None = None

    def __post_init__(self) -> None:
        check_options(self, prior=gamma_prior, rate=amount)

    def estimate(self, column: Column, counts: Counts) -> Estimate:
        moments = counts[MomentsOf(column.name)]
        if self.prior is None:
            return {"rate": inner_means(moments, self.support)}
        (shape, rate), (n, total) = self.prior, rows_and_sums(moments)
        return {"rate": (shape + total) / (rate + n)}

    def curve(self, name: str, estimate: Estimate) -> Curve:
        never = estimate["rate"] == 0
        rate = np.where(never, 1.0, estimate["rate"])
        # Scores are relative to the lowest rate, so that large counts do not cancel in rounding.
        lowest = rate.min()
        slope = np.log1p((rate - lowest) / lowest)
        constant = rate * slope - (rate - lowest)
        piece = Piece.of(centre=rate, constant=constant + never, slope=slope)

        def at_lowest(x: Floats) -> Floats:
            from scipy.special import gammaln

            return np.asarray(x * np.log(lowest) - lowest - gammaln(x + 1))

        bounds = only_at(never, np.zeros_like(never), self.support)
        return Curve(name, (piece,), self.support, bounds=bounds, shared=at_lowest)

    def _in_scipy(self, stats: Any) -> Any:
        return stats.poisson(self.rate)


@dataclass(frozen=True, kw_only=True, repr=False)
class Geometric(Numeric):
    """The number of trials up to the first success, each with chance `p`.

    With `start=0` it is the number of failures before it. `prior` is the (a, b) of a beta.
    """

    name = "geometric"
    parameter_names = ("p",)

    p: float | None = field(default=None, kw_only=False)
    start: int = 1
    prior: Sequence[float] | None = None

    def __post_init__(self) -> None:
        check_options(self, prior=beta_prior, p=probability)
        settle(self, start=whole(self.start, "start", 0, 1))
        if self.p == 0:
            raise DecibanError("p is 0, so no trial ever succeeds. Give a probability above 0.")

    @property
    def support(self) -> Support:
        return Support(self.start, whole=True)

    def _remedy(self, stray: float) -> str:
        if stray != 0:
            return super()._remedy(stray)
        return "For counts from 0, use Geometric(start=0), or best_fit, which tries both."

    def summary(self, column: Column, counts: Counts) -> str:
        return f"from {self.start}"

    def estimate(self, column: Column, counts: Counts) -> Estimate:
        moments = counts[MomentsOf(column.name)]
        if self.prior is None:
            return {"p": 1 / (inner_means(moments, self.support) + (1 - self.start))}
        (a, b), (n, total) = self.prior, rows_and_sums(moments)
        trials = total + n * (1 - self.start)
        return {"p": (a + n) / (a + b + trials)}

    def curve(self, name: str, estimate: Estimate) -> Curve:
        p = estimate["p"]
        certain = p == 1
        log_failure = np.log1p(-np.where(certain, 0.0, p))
        piece = Piece.of(centre=self.start, constant=np.log(p), slope=log_failure)
        bounds = only_at(certain, np.zeros_like(certain), self.support)
        return Curve(name, (piece,), self.support, bounds=bounds)

    def _in_scipy(self, stats: Any) -> Any:
        return stats.geom(self.p, loc=self.start - 1)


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
        check_options(self, prior=beta_prior, n=whole, p=probability)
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
