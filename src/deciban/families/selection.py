"""Choosing the family of a number by penalised likelihood."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from deciban.counts import Counts, Measure, MomentsOf
from deciban.counts.census import Census, CensusOf
from deciban.counts.moments import root
from deciban.families.beta import Beta
from deciban.families.binomial import Binomial
from deciban.families.exponential import Exponential
from deciban.families.gamma import Gamma
from deciban.families.geometric import Geometric
from deciban.families.lognormal import LogNormal
from deciban.families.normal import Normal, deviations
from deciban.families.numeric import Numeric, OutOfRange, is_constant, log_densities
from deciban.families.poisson import Poisson
from deciban.families.uniform import SoftUniform, Uniform
from deciban.forms import Curve, Piece
from deciban.kernels.arrays import Floats
from deciban.tables import Column

# How far the trials of a binomial may lie above the largest value seen.
_MORE_TRIALS = (0, 1, 2, 3, 4, 6, 9, 14, 20, 30, 45, 70, 100)
# A class that spreads wider than this is smooth enough to have a density of 1 over whole numbers.
_SMOOTH_DEVIATION = 20
# A later candidate must win by this much in each row, so that rounding never decides a tie.
_MARGIN = 1e-7


def selection_measures(column: Column) -> list[Measure[Any]]:
    """All that the candidates for a number or a date need counted."""
    moments = (Beta() if column.traits.amount else Normal()).measures(column)
    return [*moments, CensusOf(column.name), *SoftUniform().ends(column)]


def best_family(column: Column, counts: Counts) -> Numeric:
    """The candidate of the highest penalised likelihood. It depends on nothing but the counts."""
    moments, best = counts[MomentsOf(column.name)], -math.inf
    chosen: Numeric = Normal()
    for family, score in () if is_constant(moments) else penalised_likelihoods(column, counts):
        if score > best + _MARGIN * moments.rows.sum():
            best, chosen = score, family
    return chosen


def penalised_likelihoods(column: Column, counts: Counts) -> Iterator[tuple[Numeric, float]]:
    """Each family that could have given a column that varies, with its score (Schwarz's).

    That is the log likelihood, less half the log of the rows for each parameter of each class.
    """
    measure, rows = CensusOf(column.name), counts[MomentsOf(column.name)].rows
    census = measure.census(counts[measure])
    is_whole = column.traits.amount and not (census.values % 1).any()
    for family in _candidates(column, census):
        if not family.support.holds(census.values).all():
            continue
        try:
            curves = Numeric.forms(family, column, counts)
        except OutOfRange:
            continue
        for curve in curves:
            if family.support.whole:
                seen = census.table > 0
                score = log_densities(curve, census.values)[seen] @ census.table[seen]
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


def _candidates(column: Column, census: Census) -> Iterator[Numeric]:
    """In order of preference. A date's zero means nothing, so only shapes that shift suit it."""
    yield Normal()
    if column.traits.amount:
        if census.is_exact:
            yield from (Poisson(), Geometric(start=0), Geometric(start=1))
            yield from (Binomial(int(census.values[-1]) + more) for more in _MORE_TRIALS)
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
        pairs = zip(moments.squares(), moments.powers[0], strict=True)
        gap, std = moments.means() - centre, [root(ss / n) if ss else 0.0 for ss, n in pairs]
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
        totals[c] = np.exp(log_densities(_of_class(curve, c), means[c].round() + offsets)).sum()
    return np.log(np.maximum(totals, 1.0))


def _of_class(curve: Curve, c: int) -> Curve:
    pieces = tuple(Piece(piece.transform, piece.shape[:, [c]]) for piece in curve.pieces)
    return replace(curve, pieces=pieces)
