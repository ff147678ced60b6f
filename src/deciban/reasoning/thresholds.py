"""The least error that any classifier can have, between known distributions of one number."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from deciban.display.html import notebook
from deciban.display.pictures import NEUTRAL, Chart, Series, colour, linear
from deciban.errors import DecibanError, DecibanTypeError
from deciban.families.options import is_list
from deciban.kernels.arrays import Floats, log
from deciban.reasoning.hypotheses import class_priors
from deciban.reasoning.posteriors import bulk
from deciban.tables.output import Table

# Classes are compared at these tail probabilities of each, and a change of winner is then traced.
_TAILS = np.concatenate([np.logspace(-14, -3, 100), np.linspace(1e-3, 0.5, 1000)])
_FAR_TAILS = np.logspace(-300, -15, 58)
# Scores this close are one density written in two ways, and the earlier class keeps the tie.
_TIE = 1e-12


class Region(NamedTuple):
    """The best answer for the values between `low` and `high`."""

    low: float
    high: float
    label: Any


@dataclass(frozen=True)
class BayesError:
    """The `error` of always giving the most probable class, which changes at the `thresholds`.

    `distributions` holds each class's, as scipy's.
    """

    error: float
    thresholds: list[float]
    regions: list[Region]
    distributions: dict[Any, Any] = field(default_factory=dict, repr=False, compare=False)
    priors: dict[Any, float] = field(default_factory=dict, repr=False, compare=False)

    def chart(self) -> Chart:
        """Each class's density times its prior, with what goes to another class shaded."""
        rivals = _Rivals(self.distributions, self.priors)
        x = np.unique(np.concatenate([bulk(distribution) for distribution in rivals.frozen]))
        cuts = [threshold for threshold in self.thresholds if x[0] < threshold < x[-1]]
        x = np.union1d(x, np.linspace(x[0], x[-1], len(x)))
        x = np.unique(np.rint(x)) if rivals.is_whole else np.union1d(x, cuts)
        heights = np.exp(rivals.scores(x))
        if rivals.is_whole:
            x, heights = np.add.outer(x, [-0.5, 0.5]).ravel(), heights.repeat(2, axis=1)
        each = enumerate(zip(self.distributions, heights, strict=True))
        series = [Series(x, y, colour(i), str(label)) for i, (label, y) in each]
        # All but the highest are errors. Stacked, their area is the Bayes error.
        errors, top = np.sort(heights, axis=0)[:-1].sum(axis=0), 1.05 * heights.max()
        series.append(Series(x, errors, NEUTRAL, "errors", "area"))
        series += [Series([cut, cut], [0, top], style="dashed") for cut in cuts]
        up = linear(f"Prior × {'probability' if rivals.is_whole else 'density'}", 0, top, ".3g")
        along = linear("Value", x[0], x[-1])
        return Chart(f"Bayes error {100 * self.error:.3g}%", along, up, series)

    def _repr_html_(self) -> str:
        rows = [[str(x.label), f"{x.low:.6g}", f"{x.high:.6g}"] for x in self.regions]
        return notebook(self.chart(), Table("", ["Best answer", "From", "To"], rows))


def bayes_error(
    distributions: Mapping[Any, Any] | Sequence[Any],
    priors: Mapping[Any, float] | Sequence[float] | None = None,
) -> BayesError:
    """The Bayes error and the optimal thresholds. Priors are equal unless they are given.

    Each class has a family with its parameters, or a frozen distribution of `scipy.stats`.
    Between distributions of counts, thresholds lie half way between whole numbers.

    >>> from deciban.families import Normal
    >>> best = bayes_error([Normal(mean=0, variance=1), Normal(mean=2, variance=1)])
    >>> round(best.error, 6), round(best.thresholds[0], 6)
    (0.158655, 1.0)
    """
    named = dict(enumerate(distributions)) if is_list(distributions) else distributions
    if not isinstance(named, Mapping) or len(named) < 2:
        raise DecibanError("There is nothing to tell apart. Give two or more distributions.")
    if is_list(priors) and len(given := list(priors)) == len(named):  # type: ignore[arg-type]
        priors = dict(zip(named, given, strict=True))
    frozen = {label: _frozen(label, distribution) for label, distribution in named.items()}
    rivals = _Rivals(frozen, priors := class_priors(priors, list(named)))
    x, winners = rivals.winners()
    changes = np.flatnonzero(np.diff(winners)).tolist()
    thresholds = [rivals.crossing(x[i], x[i + 1], winners[i], winners[i + 1]) for i in changes]
    ends, answers = [-math.inf, *thresholds, math.inf], winners[[*changes, -1]]
    error = sum(
        prior * _masses(distribution, np.array(ends))[answers != c].sum()
        for c, (distribution, prior) in enumerate(zip(rivals.frozen, rivals.priors, strict=True))
    )
    labels = [list(named)[c] for c in answers]
    regions = list(map(Region, ends, ends[1:], labels))
    return BayesError(float(error), thresholds, regions, frozen, priors)


def _frozen(label: Any, distribution: Any) -> Any:
    if hasattr(distribution, "to_scipy"):
        return distribution.to_scipy()
    if not hasattr(distribution, "ppf") or np.isnan(distribution.support()).any():
        raise DecibanTypeError(
            f"The class {label!r} has {distribution!r}, which is no distribution of one number. "
            "Give a family such as Normal(mean=0, variance=1), or one from scipy.stats."
        )
    return distribution


def _masses(distribution: Any, ends: Floats) -> Floats:
    """The probability between each two ends, from whichever tail keeps more digits."""
    with np.errstate(all="ignore"):
        below, above = distribution.cdf(ends), distribution.sf(ends)
    return np.asarray(np.where(below[:-1] < 0.5, np.diff(below), -np.diff(above)))


class _Rivals:
    def __init__(self, frozen: dict[Any, Any], priors: dict[Any, float]) -> None:
        self.frozen, self.priors = list(frozen.values()), np.array(list(priors.values()))
        sorts = {hasattr(getattr(found, "dist", found), "pmf") for found in self.frozen}
        if len(sorts) > 1:
            raise DecibanError(
                "A distribution of counts and a continuous one never give the same value, so they "
                "have no thresholds. Give distributions of one sort."
            )
        self.is_whole = sorts.pop()

    def scores(self, x: Floats) -> Floats:
        """log(prior·density): (classes, values)."""
        with np.errstate(all="ignore"):
            logs = [found.logpmf(x) if self.is_whole else found.logpdf(x) for found in self.frozen]
            scores = np.array(logs) + log(self.priors)[:, None]
        return np.where(np.isnan(scores), -np.inf, scores)

    def _landmarks(self, distribution: Any) -> Floats:
        tails = _TAILS if self.is_whole else np.concatenate([_FAR_TAILS, _TAILS])
        with np.errstate(all="ignore"), warnings.catch_warnings():
            # A quantile that scipy cannot find is one landmark less, and nothing more.
            warnings.simplefilter("ignore")
            points = np.concatenate([distribution.ppf(tails), distribution.isf(tails)])
        ends = np.array(distribution.support(), float)
        if self.is_whole:
            return np.asarray(np.concatenate([points, ends, ends - 1, ends + 1]))
        ends = ends[np.isfinite(ends)]
        # Rounding decides who wins at an end itself, so its two sides are compared.
        step = 4 * np.spacing(np.abs(ends) + distribution.isf(0.25) - distribution.ppf(0.25))
        return np.concatenate([points[~np.isin(points, ends)], ends - step, ends + step])

    def winners(self) -> tuple[Floats, Any]:
        """Values in order, at which some class is possible, and the best class at each."""
        x = np.unique(np.concatenate([self._landmarks(found) for found in self.frozen]))
        scores = self.scores(x := x[np.isfinite(x)])
        best = scores.max(axis=0)
        x, scores, best = x[usable := np.isfinite(best)], scores[:, usable], best[usable]
        return x, np.argmax(scores >= best - _TIE * (1 + np.abs(best)), axis=0)

    def crossing(self, low: float, high: float, left: int, right: int) -> float:
        """Where the left class gives way to the right one, by bisection."""
        for _ in range(200):
            middle = (low + high) // 2 if self.is_whole else low / 2 + high / 2
            if not low < middle < high:
                break
            scores = self.scores(np.array([middle]))[:, 0]
            if scores[left] == scores[right] and not self.is_whole:
                return float(middle)
            low, high = (middle, high) if scores[left] >= scores[right] else (low, middle)
        return float(low / 2 + high / 2)
