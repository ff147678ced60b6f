"""The geometric distribution."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from deciban.counts import Counts, MomentsOf
from deciban.errors import DecibanError
from deciban.families.base import settle, settle_given
from deciban.families.numeric import Estimate, Numeric, inner_means, only_at, rows_and_sums
from deciban.families.options import conjugate, positive, probability, whole
from deciban.forms import Curve, Piece, Support
from deciban.tables import Column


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
        prior = conjugate(self.prior, "beta", a=positive, b=positive)
        settle(self, prior=prior, start=whole(self.start, "start", 0, 1))
        settle_given(self, p=probability)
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
