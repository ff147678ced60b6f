"""The family that chooses a family, by penalised likelihood."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deciban.counts import Counts, Measure, MomentsOf
from deciban.counts.sketch import STAND_INS, CensusOf
from deciban.families.base import Family, check_options
from deciban.families.bernoulli import Bernoulli
from deciban.families.categorical import Categorical
from deciban.families.events import Binomial, Exponential, Geometric, Poisson
from deciban.families.histogram import Histogram
from deciban.families.multinomial import Multinomial
from deciban.families.numeric import LogNormal, Normal, Numeric, OutOfRange, deviations, is_constant
from deciban.families.options import Alpha, checked_alpha, checked_ngrams
from deciban.families.shapes import Beta, Gamma
from deciban.families.uniform import SoftUniform, Uniform
from deciban.families.values import Random
from deciban.forms import Curve, Form, Piece
from deciban.kernels.arrays import Floats
from deciban.tables import Column
from deciban.tables.kinds import kinds_like

# How far the trials of a binomial may lie above the largest value seen.
_MORE_TRIALS = (0, 1, 2, 3, 4, 6, 9, 14, 20, 30, 45, 70, 100)
# A class that spreads wider than this is smooth enough to have a density of 1 over whole numbers.
_SMOOTH_DEVIATION = 20
# A later candidate must win by this much in each row, so that rounding never decides a tie.
_MARGIN = 1e-7


@dataclass(frozen=True, kw_only=True, repr=False)
class BestFit(Family):
    """The family with the best penalised likelihood, chosen again whenever the counts change.

    A column that is no number or date gets its usual family, with `alpha` and `ngrams`.

    >>> BestFit.fit([2, 3, 1, 0, 2, 4, 1, 2, 6, 3, 1, 2]).name
    'poisson'
    """

    name = "best_fit"
    kinds = kinds_like("number", "date", "boolean", "category", "text", "vector")

    alpha: Alpha | None = None
    ngrams: int | tuple[int, int] | None = None

    def __post_init__(self) -> None:
        check_options(self, alpha=checked_alpha, ngrams=checked_ngrams)

    def _usual(self, column: Column) -> Family | None:
        """The family of a column that leaves no choice."""
        if column.traits.period:
            return Histogram()
        if column.traits.continuous:
            return None
        if column.traits.bag:
            return Multinomial(alpha=self.alpha, ngrams=self.ngrams)
        return (Bernoulli if column.traits.binary else Categorical)(alpha=self.alpha)

    def measures(self, column: Column) -> Sequence[Measure[Any]]:
        if usual := self._usual(column):
            return usual.measures(column)
        moments = (Beta() if column.traits.amount else Normal()).measures(column)
        return [*moments, CensusOf(column.name), *SoftUniform().ends(column)]

    def choice(self, column: Column, counts: Counts) -> Family:
        """The family that models the column under these counts."""
        return self._usual(column) or _best_family(column, counts)

    def forms(self, column: Column, counts: Counts) -> Sequence[Form]:
        return self.choice(column, counts).forms(column, counts)

    def parameters(self, column: Column, counts: Counts) -> dict[str, Floats]:
        return self.choice(column, counts).parameters(column, counts)

    def summary(self, column: Column, counts: Counts) -> str:
        chosen = self.choice(column, counts)
        return ", ".join(filter(None, [chosen.name, chosen.summary(column, counts)]))

    def per_class(self, column: Column, counts: Counts) -> Iterator[Family]:
        for found in self.choice(column, counts).per_class(column, counts):
            yield Uniform(**found.given) if isinstance(found, Uniform) else found

    def draw(self, column: Column, counts: Counts, sizes: list[int], rng: Random) -> list[Any]:
        return self.choice(column, counts).draw(column, counts, sizes, rng)

    @property
    def _own_kinds(self) -> tuple[str, ...]:
        return ("number",)


def _best_family(column: Column, counts: Counts) -> Numeric:
    """The candidate of the highest penalised likelihood. It depends on nothing but the counts."""
    moments, best = counts[MomentsOf(column.name)], -math.inf
    chosen: Numeric = Normal()
    if is_constant(moments):
        return chosen
    for family, score in _penalised_likelihoods(column, counts):
        if score > best + _MARGIN * moments.rows.sum():
            best, chosen = score, family
    return chosen


def _penalised_likelihoods(column: Column, counts: Counts) -> Iterator[tuple[Numeric, float]]:
    """Each family that could have given a column that varies, with its score (Schwarz's).

    That is the log likelihood, less half the log of the rows for each parameter of each class.
    """
    measure, rows = CensusOf(column.name), counts[MomentsOf(column.name)].rows
    values, table = measure.census(counts[measure])
    is_whole = column.traits.amount and not (values % 1).any()
    for family in _candidates(column, values):
        if not family.support.holds(values).all():
            continue
        try:
            curves = Numeric.forms(family, column, counts)
        except OutOfRange:
            continue
        for curve in curves:
            if family.support.whole:
                seen = table > 0
                score = curve.log_densities(values)[seen] @ table[seen]
            else:
                excess = _log_total(curve, column, counts) if is_whole else 0.0
                score = (_mean_score(curve, counts) - excess) @ rows
            yield family, float(score - _penalty(family, rows))


def _penalty(family: Numeric, rows: Floats) -> float:
    per_class, shared = float(np.log1p(rows).sum()) / 2, math.log1p(rows.sum()) / 2
    if isinstance(family, Uniform):
        # A bound is pinned down as 1/n and not as 1/√n, so it costs double. Even then a third of
        # small normal samples would pass for uniform, so the family itself is charged for too.
        return 4 * per_class + 2 * shared
    return len(family.parameter_names) * per_class + isinstance(family, Binomial) * shared


def _candidates(column: Column, values: Floats) -> Iterator[Numeric]:
    """In order of preference. A date's zero means nothing, so only shapes that shift suit it."""
    yield Normal()
    if column.traits.amount:
        if not np.isin(values, STAND_INS).any():
            yield from (Poisson(), Geometric(start=0), Geometric(start=1))
            yield from (Binomial(int(values[-1]) + more) for more in _MORE_TRIALS)
        else:
            yield Exponential()
        yield from (LogNormal(), Gamma(), Beta())
    yield SoftUniform()


def _mean_score(curve: Curve, counts: Counts) -> Floats:
    """Each class's mean log density of its own values, which their moments determine."""
    mean = np.zeros(len(counts.classes))
    for piece in curve.pieces:
        moments = counts[MomentsOf(curve.column, piece.transform)]
        centre, constant, slope, scale = piece.shape
        gap, std = moments.means() - centre, moments.deviations()
        mean += constant + slope * gap - (scale * gap) ** 2 - (scale * std) ** 2
    return mean


def _log_total(curve: Curve, column: Column, counts: Counts) -> Floats:
    """The log of how far each class's density sums to more than one over the whole numbers.

    Without it, a narrow density would beat the distributions of counts unfairly.
    """
    if curve.bounds is not None:
        return np.asarray(np.log1p(1 / (curve.bounds[1] - curve.bounds[0])))
    moments = counts[MomentsOf(column.name)]
    totals, means = np.ones(len(counts.classes)), moments.means()
    offsets = np.arange(-12 * _SMOOTH_DEVIATION, 12 * _SMOOTH_DEVIATION + 1.0)
    for c in np.flatnonzero(deviations(moments) < _SMOOTH_DEVIATION).tolist():
        pieces = tuple(Piece(piece.transform, piece.shape[:, [c]]) for piece in curve.pieces)
        logs = replace(curve, pieces=pieces).log_densities(means[c].round() + offsets)
        totals[c] = np.exp(logs).sum()
    return np.log(np.maximum(totals, 1.0))
