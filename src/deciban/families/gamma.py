"""The gamma distribution."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from deciban.counts import Counts, Moments, MomentsOf
from deciban.families.base import settle_given
from deciban.families.normal import bell
from deciban.families.numeric import Estimate, Numeric, is_constant, pooled_dispersions
from deciban.families.options import positive
from deciban.families.shapes import NORMAL_SHAPE, gamma_shapes
from deciban.forms import Curve, Piece, Support
from deciban.kernels.arrays import Flags, Floats
from deciban.tables import Column


def _dispersions(moments: Moments, logs: Moments) -> Floats:
    """Each class's 1 / shape, which is 0 where it has no spread."""
    pairs = zip(moments.squares(), moments.powers.T, strict=True)
    found = np.array([float(ss * n / total**2) if ss else 0.0 for ss, (n, total, _) in pairs])
    # That is variance / mean², the limit of 1 / shape as the values draw together.
    wide = found > 1 / NORMAL_SHAPE
    found[wide] = 1 / gamma_shapes((np.log(moments.means()) - logs.means())[wide])
    return found


def normal_where(narrow: Flags, mean: Floats, deviation: Floats, *pieces: Piece) -> list[Piece]:
    """The pieces, but a normal log density for the classes flagged as too `narrow` for them."""
    if not narrow.any():
        return list(pieces)
    normal = Piece.of("x", **bell(mean, deviation))
    kept = [Piece(piece.transform, np.where(narrow, 0.0, piece.shape)) for piece in pieces]
    return [*kept, Piece("x", np.where(narrow, normal.shape, 0.0))]


@dataclass(frozen=True, kw_only=True, repr=False)
class Gamma(Numeric):
    """A positive number with a `shape` and a `rate`. The mean is shape / rate."""

    name = "gamma"
    parameter_names = ("shape", "rate")
    support = Support(0, open=True)
    transforms = ("x", "log")

    shape: float | None = None
    rate: float | None = None

    def __post_init__(self) -> None:
        settle_given(self, shape=positive, rate=positive)

    def estimate(self, column: Column, counts: Counts) -> Estimate:
        moments, logs = (counts[MomentsOf(column.name, t)] for t in self.transforms)
        if is_constant(moments):
            return {}
        overall = _dispersions(moments.pooled(), logs.pooled())[0]
        shape = 1 / pooled_dispersions(_dispersions(moments, logs), moments.rows, overall)
        return {"shape": shape, "rate": shape / moments.means()}

    def curve(self, name: str, estimate: Estimate) -> Curve:
        from scipy.special import gammaln

        shape, rate = estimate["shape"], estimate["rate"]
        # Measured from log(1 / rate), so that the units of x cancel before they are multiplied.
        constant = np.log(rate) - gammaln(shape)
        power = Piece.of("log", centre=-np.log(rate), constant=constant, slope=shape - 1)
        decay = Piece.of("x", slope=-rate)
        narrow = shape > NORMAL_SHAPE
        pieces = normal_where(narrow, shape / rate, np.sqrt(shape) / rate, power, decay)
        return Curve(name, tuple(pieces), self.support)

    def _in_scipy(self, stats: Any) -> Any:
        return stats.gamma(self.shape, scale=1 / self.given["rate"])
