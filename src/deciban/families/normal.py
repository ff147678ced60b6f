"""The normal distribution."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from deciban.counts import Counts, Moments, MomentsOf
from deciban.counts.moments import root
from deciban.errors import DecibanError
from deciban.families.base import settle, settle_given
from deciban.families.numeric import Estimate, Numeric, is_constant
from deciban.families.options import above_one, conjugate, finite, positive
from deciban.forms import Curve, Piece
from deciban.kernels.arrays import Floats
from deciban.tables import Column
from deciban.tables.kinds import kinds_like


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


def checked_prior(prior: Any) -> tuple[float, ...] | None:
    checks = {"mean": finite, "rows": positive, "shape": above_one, "scale": positive}
    return conjugate(prior, "normal-inverse-gamma", **checks)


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
        settle(self, prior=checked_prior(self.prior))
        settle_given(self, mean=finite, std=positive)
        if self.std is None:
            settle_given(self, variance=positive)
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
