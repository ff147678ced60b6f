"""The continuous uniform distribution."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from deciban.counts import Bins, Counts, Measure, MomentsOf
from deciban.counts.extremes import SPARE_DEPTH, ExtremesOf
from deciban.errors import DecibanError
from deciban.families.base import check_options
from deciban.families.numeric import Estimate, Numeric, pooled_dispersions, rows_and_sums
from deciban.families.options import above_one, conjugate, finite
from deciban.forms import Curve, Lookup, Piece, Support
from deciban.kernels.arrays import log
from deciban.tables import Column
from deciban.tables.kinds import kinds_like


def _check_order(low: float, high: float, whose: str) -> None:
    if not 0 < high - low < np.inf:
        raise DecibanError(f"{whose} runs from {low:g} to {high:g}. Give a low below the high.")


@dataclass(frozen=True, kw_only=True, repr=False)
class Uniform(Numeric):
    """Any number from `low` to `high`, all equally likely. Outside them a class is ruled out.

    `prior` is the (low, high, shape) of a bilateral Pareto distribution.
    """

    name = "uniform"
    kinds = kinds_like("number", "date")
    parameter_names = ("low", "high")

    low: float | None = field(default=None, kw_only=False)
    high: float | None = field(default=None, kw_only=False)
    prior: Sequence[float] | None = None

    def __post_init__(self) -> None:
        prior = conjugate("bilateral Pareto", low=finite, high=finite, shape=above_one)
        check_options(self, prior=prior, low=finite, high=finite)
        if self.prior is not None:
            _check_order(self.prior[0], self.prior[1], "The prior")
        if self.low is not None and self.high is not None:
            _check_order(self.low, self.high, "The uniform")

    def ends(self, column: Column) -> list[ExtremesOf]:
        """The measures of the lowest and the highest values."""
        return [ExtremesOf(column.name, sign, 1, self.name) for sign in (1, -1)]

    def measures(self, column: Column) -> list[Measure[Any]]:
        return [*self.ends(column), MomentsOf(column.name)]

    def estimate(self, column: Column, counts: Counts) -> Estimate:
        low, high = (counts[end].outermost() for end in self.ends(column))
        moments = counts[MomentsOf(column.name)]
        if self.prior is not None:
            (least, most, shape), (n, _) = self.prior, rows_and_sums(moments)
            low = np.where(n > 0, np.minimum(low, least), least)
            high = np.where(n > 0, np.maximum(high, most), most)
            margin = (high - low) / (shape + n - 1)
            return {"low": low - margin, "high": high + margin}
        if low.min() == high.max():
            return {}
        width = pooled_dispersions(high - low, moments.rows, high.max() - low.min())
        margin = np.where(low == high, np.maximum(width / 2, np.spacing(np.abs(low))), 0.0)
        return {"low": low - margin, "high": high + margin}

    def curve(self, name: str, estimate: Estimate) -> Curve:
        low, high = estimate["low"], estimate["high"]
        piece = Piece.of(constant=-np.log(high - low))
        reached = Support(float(low.min()), float(high.max()))
        return Curve(name, (piece,), reached, bounds=np.array([low, high]))

    def _in_scipy(self, stats: Any) -> Any:
        return stats.uniform(self.low, self.given["high"] - self.given["low"])


@dataclass(frozen=True, kw_only=True, repr=False)
class SoftUniform(Uniform):
    """The uniform that `best_fit` chooses. Nobody asked for it, so it rules out no class.

    A new value falls beyond a bound of n values with chance 1 / (n + 1). That much is spread
    over the gap between each class's bound and the whole column's.
    """

    def ends(self, column: Column) -> list[ExtremesOf]:
        return [ExtremesOf(column.name, sign, SPARE_DEPTH, "best_fit") for sign in (1, -1)]

    def forms(self, column: Column, counts: Counts) -> list[Any]:
        (curve,) = super().forms(column, counts)
        assert curve.bounds is not None
        (low, high), n = curve.bounds, counts[MomentsOf(column.name)].rows
        edges = np.union1d(np.nextafter(low, -np.inf), high)
        x, scores = edges[1:, None], np.zeros((len(edges) + 2, len(n)))
        # Halved, since a gap may be too large for a float.
        below, above = low / 2 - low.min() / 2, high.max() / 2 - high / 2
        log_gap = log(np.where(x < low, below, np.where(x > high, above, 0.0)))
        scores[1:-2] = np.minimum(np.log(high - low) - log_gap - np.log(2 * (n + 1)), 0.0)
        beyond = Lookup((Bins(column.name, tuple(edges.tolist())),), scores)
        return [replace(curve, bounds=None), beyond]
