"""The log-normal distribution."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deciban.counts import Counts, MomentsOf
from deciban.families.base import settle, settle_given
from deciban.families.normal import bell, checked_prior, mean_and_deviation
from deciban.families.numeric import Estimate, Numeric
from deciban.families.options import finite, positive
from deciban.forms import Curve, Piece, Support
from deciban.tables import Column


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
        settle(self, prior=checked_prior(self.prior))
        settle_given(self, mu=finite, sigma=positive)

    def estimate(self, column: Column, counts: Counts) -> Estimate:
        found = mean_and_deviation(counts[MomentsOf(column.name, "log")], self.prior)
        return dict(zip(self.parameter_names, found, strict=False))

    def curve(self, name: str, estimate: Estimate) -> Curve:
        mu, fields = estimate["mu"], bell(estimate["mu"], estimate["sigma"])
        # The density is over x, which takes away log x = mu + (log x - mu).
        fields["constant"] = fields["constant"] - mu
        return Curve(name, (Piece.of("log", slope=-1.0, **fields),), self.support)

    def _in_scipy(self, stats: Any) -> Any:
        return stats.lognorm(self.sigma, scale=np.exp(self.given["mu"]))
