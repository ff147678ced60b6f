"""The beta distribution."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from deciban.counts import Counts, Moments, MomentsOf
from deciban.families.base import settle_given
from deciban.families.gamma import normal_where
from deciban.families.numeric import Estimate, Numeric, is_constant, pooled_dispersions
from deciban.families.options import positive
from deciban.families.shapes import NORMAL_SHAPE, concentrations
from deciban.forms import Curve, Piece, Support
from deciban.kernels.arrays import Floats
from deciban.tables import Column


def _fitted(moments: Moments, *logs: Moments) -> tuple[Floats, Floats]:
    """Each class's shares a / (a + b) and b / (a + b), and 1 / (a + b), which is 0 if no spread."""
    pairs = zip(moments.squares(), moments.powers.T, strict=True)
    # variance / (mean·(1 - mean)) is the limit of 1 / (a + b) as the values draw together.
    dispersions = np.array(
        [float(ss * n / (t * (n - t))) if ss else 0.0 for ss, (n, t, _) in pairs]
    )
    shares = np.array([moments.means(), 1 - moments.means()])
    wide = dispersions > shares.min(axis=0) / NORMAL_SHAPE
    solved = concentrations(np.array([found.means() for found in logs])[:, wide])
    shares[:, wide], dispersions[wide] = solved / solved.sum(axis=0), 1 / solved.sum(axis=0)
    return shares, dispersions


@dataclass(frozen=True, kw_only=True, repr=False)
class Beta(Numeric):
    """A proportion, strictly between 0 and 1, with shapes `a` and `b`. The mean is a / (a + b)."""

    name = "beta"
    parameter_names = ("a", "b")
    support = Support(0, 1, open=True)
    transforms = ("x", "log", "log1m")

    a: float | None = field(default=None, kw_only=False)
    b: float | None = field(default=None, kw_only=False)

    def __post_init__(self) -> None:
        settle_given(self, a=positive, b=positive)

    def estimate(self, column: Column, counts: Counts) -> Estimate:
        moments = [counts[MomentsOf(column.name, transform)] for transform in self.transforms]
        if is_constant(moments[0]):
            return {}
        rows, (shares, dispersions) = moments[0].rows, _fitted(*moments)
        if not dispersions.all():
            overall_shares, overall = _fitted(*(found.pooled() for found in moments))
            shares = np.where(rows > 0, shares, overall_shares)
            dispersions = pooled_dispersions(dispersions, rows, overall[0])
        return dict(zip(self.parameter_names, shares / dispersions, strict=True))

    def curve(self, name: str, estimate: Estimate) -> Curve:
        from scipy.special import betaln

        a, b = estimate["a"], estimate["b"]
        pieces = (
            Piece.of("log", constant=-betaln(a, b), slope=a - 1),
            Piece.of("log1m", slope=b - 1),
        )
        mean, narrow = a / (a + b), np.minimum(a, b) > NORMAL_SHAPE
        deviation = np.sqrt(mean * b / (a + b)) / np.sqrt(a + b + 1)
        return Curve(name, tuple(normal_where(narrow, mean, deviation, *pieces)), self.support)

    def _in_scipy(self, stats: Any) -> Any:
        return stats.beta(self.a, self.b)
