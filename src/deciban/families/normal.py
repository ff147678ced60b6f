"""The normal distribution."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from deciban.counts import Counts, Moments, MomentsOf
from deciban.counts.moments import root
from deciban.families.base import Family
from deciban.families.forms import Curve, Piece
from deciban.kernels.arrays import Floats
from deciban.tables import Column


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


def bell(mean: Floats, deviation: Floats) -> dict[str, Floats]:
    """The fields of the Piece that is a normal log density."""
    constant = -np.log(deviation) - 0.5 * math.log(2 * math.pi)
    return {"centre": mean, "constant": constant, "scale": math.sqrt(0.5) / deviation}


@dataclass(frozen=True, kw_only=True, repr=False)
class Normal(Family):
    """Any real number, with a mean and a variance per class."""

    name = "normal"
    kinds = ("number", "date")

    def measures(self, column: Column) -> list[MomentsOf]:
        return [MomentsOf(column.name)]

    def forms(self, column: Column, counts: Counts) -> list[Curve]:
        moments = counts[MomentsOf(column.name)]
        deviation = deviations(moments)
        if not (deviation > np.finfo(float).tiny).all():
            return []
        return [Curve(column.name, (Piece.of("x", **bell(moments.means(), deviation)),))]

    def parameters(self, column: Column, counts: Counts) -> dict[str, Floats]:
        moments = counts[MomentsOf(column.name)]
        with np.errstate(over="ignore"):
            return {"mean": moments.means(), "variance": deviations(moments) ** 2}
