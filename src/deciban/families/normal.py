"""The normal distribution, of a number or of its log."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from deciban.counts import Counts, Moments, MomentsOf
from deciban.counts.moments import root
from deciban.errors import DecibanError
from deciban.families.base import check_options, settle
from deciban.families.numeric import Estimate, Numeric, is_constant
from deciban.families.options import above_one, conjugate, finite, positive
from deciban.forms import Curve, Piece, Support
from deciban.kernels.arrays import Floats
from deciban.tables import Column
from deciban.tables.kinds import kinds_like

_PRIOR = conjugate(
    "normal-inverse-gamma", mean=finite, rows=positive, shape=above_one, scale=positive
)


def deviations(moments: Moments) -> Floats:
    """Each class's maximum-likelihood standard deviation. All are 0 if the column is constant.

    A class without spread takes the pooled variance, and one without values the whole column's.
    If no class has any spread, the column's variance is shrunk by the number of rows, since each
    row is evidence that the classes really are that sharp.
    """
    weights, squares = moments.powers[0], moments.squares()
    if all(squares):
        return np.array([root(ss / n) for ss, n in zip(squares, weights, strict=True)])
    total = weights.sum() or Fraction(1)
    overall = moments.pooled().squares()[0] / total
    pooled = sum(squares) / total or overall / max(total, 1)
    variances = [
        ss / n if ss else pooled if n else overall for ss, n in zip(squares, weights, strict=True)
    ]
    return np.array([root(variance) for variance in variances])


def mean_and_deviation(moments: Moments, prior: Sequence[float] | None) -> tuple[Floats, ...]:
    """Each class's mean and standard deviation, or nothing if there is no spread to go by."""
    if prior is None:
        deviation = deviations(moments)
        return (moments.means(), deviation) if (deviation > np.finfo(float).tiny).all() else ()
    if is_constant(moments):
        moments = moments.pooled().regrouped(np.zeros(len(moments.rows), int))
    centre, rows, shape, scale = prior
    n, gap = moments.rows, moments.means() - centre
    squares = np.array([root(ss) for ss in moments.squares()]) ** 2
    variance = (scale + (squares + rows * n / (rows + n) * gap**2) / 2) / (shape + n / 2 - 1)
    return centre + n / (rows + n) * gap, np.sqrt(variance)


def bell(mean: Floats, deviation: Floats) -> dict[str, Floats]:
    """The fields of the Piece that is a normal log density."""
    constant = -np.log(deviation) - 0.5 * math.log(2 * math.pi)
    return {"centre": mean, "constant": constant, "scale": math.sqrt(0.5) / deviation}


@dataclass(frozen=True, kw_only=True, repr=False)
class Normal(Numeric):
    """Any real number, with a `mean`, and a `variance` or its root, `std`.

    `prior` is the (mean, rows, shape, scale) of a normal-inverse-gamma distribution.

    >>> round(Normal.fit([0, 2, 4, 10]).variance, 9)
    14.0
    """

    name = "normal"
    kinds = kinds_like("number", "date")
    parameter_names = ("mean", "std")

    mean: float | None = None
    variance: float | None = None
    std: float | None = None
    prior: Sequence[float] | None = None

    def __post_init__(self) -> None:
        check_options(self, prior=_PRIOR, mean=finite, std=positive)
        if self.std is None:
            check_options(self, variance=positive)
            settle(self, std=self.variance and math.sqrt(self.variance))
        elif self.variance is None:
            settle(self, variance=self.std * self.std)
        elif not math.isclose(positive(self.variance, "variance"), self.std * self.std):
            raise DecibanError("The variance is not the square of std. Give only one of them.")

    def estimate(self, column: Column, counts: Counts) -> Estimate:
        found = mean_and_deviation(counts[MomentsOf(column.name)], self.prior)
        return dict(zip(self.parameter_names, found, strict=False))

    def curve(self, name: str, estimate: Estimate) -> Curve:
        return Curve(name, (Piece.of("x", **bell(estimate["mean"], estimate["std"])),))

    def parameters(self, column: Column, counts: Counts) -> Estimate:
        means = counts[MomentsOf(column.name)].means()
        estimate = self._estimate(column, counts) or {"mean": means, "std": np.zeros(len(means))}
        with np.errstate(over="ignore"):
            return {"mean": estimate["mean"], "variance": estimate["std"] ** 2}

    def _in_scipy(self, stats: Any) -> Any:
        return stats.norm(self.mean, self.std)


@dataclass(frozen=True, kw_only=True, repr=False)
class LogNormal(Numeric):
    """A positive number whose log is normal, with mean `mu` and standard deviation `sigma`.

    `prior` is the normal family's, for the log.
    """

    name = "lognormal"
    parameter_names = ("mu", "sigma")
    support = Support(0, open=True)
    transforms = ("x", "log")

    mu: float | None = None
    sigma: float | None = None
    prior: Sequence[float] | None = None

    def __post_init__(self) -> None:
        check_options(self, prior=_PRIOR, mu=finite, sigma=positive)

    def estimate(self, column: Column, counts: Counts) -> Estimate:
        found = mean_and_deviation(counts[MomentsOf(column.name, "log")], self.prior)
        return dict(zip(self.parameter_names, found, strict=False))

    def curve(self, name: str, estimate: Estimate) -> Curve:
        mu, fields = estimate["mu"], bell(estimate["mu"], estimate["sigma"])
        # The density is over x, which takes away log x = mu + (log x - mu).
        fields["constant"] -= mu
        return Curve(name, (Piece.of("log", slope=-1.0, **fields),), self.support)

    def _in_scipy(self, stats: Any) -> Any:
        return stats.lognorm(self.sigma, scale=np.exp(self.given["mu"]))
