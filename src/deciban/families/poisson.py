"""The Poisson distribution."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from deciban.counts import Counts, MomentsOf
from deciban.families.base import settle, settle_given
from deciban.families.numeric import Estimate, Numeric, inner_means, only_at, rows_and_sums
from deciban.families.options import amount, conjugate, positive
from deciban.forms import Curve, Piece, Support
from deciban.kernels.arrays import Floats
from deciban.tables import Column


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
        settle(self, prior=conjugate(self.prior, "gamma", shape=positive, rate=positive))
        settle_given(self, rate=amount)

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
