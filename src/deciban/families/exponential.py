"""The exponential distribution."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deciban.counts import Counts, MomentsOf
from deciban.families.base import settle, settle_given
from deciban.families.numeric import Estimate, Numeric, inner_means, rows_and_sums
from deciban.families.options import conjugate, positive
from deciban.forms import Curve, Piece, Support
from deciban.tables import Column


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
        settle(self, prior=conjugate(self.prior, "gamma", shape=positive, rate=positive))
        settle_given(self, rate=positive)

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
