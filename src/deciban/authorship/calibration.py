"""From scores to probabilities, and to one of three answers: an author, unsure, or none of these.

All of it is learned from trials, at every length from a few lines to a whole work. They are of two
sorts: held-out works of known authors, and works of authors who were left out whole. Authors are
numbered with the candidates first, and the background after them.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax, softmax

from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.views.base import best_factor

NAMED, UNSURE, NOBODY = "named", "unsure", "none of these"

# How many standard deviations the bar lies above the outsiders who were tried, and the floor under
# the true authors. The bar has a minimum besides, and so needs less of a margin.
_BAR_DEVIATIONS, _FLOOR_DEVIATIONS = 2.0, 2.5
# A handful of works can all score alike by chance, so the floor is never higher than this.
_HIGHEST_FLOOR = 0.5
# The probability that an answer needs, against all the other authors that were learned.
_CONFIDENCE = 0.9
_MOST_GROUPS = 10
# The slopes to try, for scores with a standard deviation of 1.
_SLOPES = np.exp(np.linspace(-5, 4, 10_000))


class Trials(NamedTuple):
    """Stretches of held-out works: scores (stretches, authors), words, true authors and works.

    `attested` is the number of the true author's other works that the scorer had learned. An
    author of whom it had learned none has the score NaN. Wherever trials are weighed, works count
    equally, since a work's passages err together.
    """

    scores: Floats
    sizes: Floats
    authors: Ints
    works: Ints
    attested: Ints

    def skill(self) -> float:
        """Accuracy, from 0 for blind guessing to 1 for no miss."""
        guessing = 1 / self.scores.shape[1]
        accuracy = shared_by(self.works) @ (self.scores.argmax(axis=1) == self.authors)
        return float((accuracy - guessing) / (1 - guessing))

    def mean_scores(self) -> Floats:
        """With each author's texts counting equally."""
        return np.asarray(shared_by(self.authors, self.sizes) @ self.scores)


def shared_by(groups: Ints, weights: Floats | None = None) -> Floats:
    """Weights that sum to 1, of which each group has an equal share.

    >>> shared_by(np.array([7, 7, 2])).tolist()
    [0.25, 0.25, 0.5]
    """
    distinct, group = np.unique(groups, return_inverse=True)
    weights = np.ones(len(groups)) if weights is None else weights
    return np.asarray(weights / np.bincount(group, weights)[group] / len(distinct))


@dataclass(frozen=True)
class ErrorRates:
    """How often texts of one length got the wrong answer, or none. None where not measured.

    `false_acceptance` is the share of outsiders' texts that got a candidate's name, measured on
    `outsiders` authors. `false_rejection` is the share of true authors' texts that got no name,
    measured on `works` works.
    """

    false_acceptance: float | None = None
    false_rejection: float | None = None
    outsiders: int = 0
    works: int = 0


class Verdicts(NamedTuple):
    """One row per text. `log_odds` are of all authors, and `log_probabilities` of the candidates.

    Each of the `answers` is NAMED, UNSURE or NOBODY.
    """

    log_odds: Floats
    log_probabilities: Floats
    resemblances: Floats
    floors: Floats
    bars: Floats
    answers: NDArray[np.str_]


@dataclass(frozen=True)
class Calibration:
    """Row i is what trials of `sizes[i]` words showed. Other lengths are interpolated.

    `biases` is what their shortness alone added to each author's score. With that taken off, a
    score times `slopes` is a log odds. An author's score stood `centres` above the other authors'
    for the average text, and a further `scales` for a text by its true author. The share of that
    way which a text comes is its resemblance. A name takes `bars` of it and a probability of
    `confidence`, and under `floors` the author is none of the candidates. The error rates are zero
    where there were no `outsiders`, or no `works`, to measure them on.
    """

    sizes: Floats
    biases: Floats
    slopes: Floats
    centres: Floats
    scales: Floats
    floors: Floats
    bars: Floats
    false_acceptances: Floats
    false_rejections: Floats
    confidence: float = _CONFIDENCE
    outsiders: int = 0
    works: int = 0

    def at(self, sizes: Floats | Ints, values: Floats) -> Floats:
        """For texts of these sizes, what has a value for each of the held-out lengths."""
        if values.ndim == 2:
            return np.column_stack([self.at(sizes, column) for column in values.T])
        return np.asarray(np.interp(np.log(sizes), np.log(self.sizes), values))

    def slope(self, sizes: Floats | Ints) -> Floats:
        # Below the shortest trial, trust keeps falling towards none.
        fading = np.minimum(1, sizes / self.sizes[0])
        return np.asarray(self.at(sizes, self.slopes) * fading)

    def log_odds(self, scores: Floats, sizes: Floats | Ints) -> Floats:
        return (scores - self.at(sizes, self.biases)) * self.slope(sizes)[:, None]

    def verdicts(self, scores: Floats, sizes: Floats | Ints, candidates: int) -> Verdicts:
        """Of texts with these scores and numbers of words."""
        log_odds, rows = self.log_odds(scores, sizes), np.arange(len(sizes))
        best, probabilities = log_odds[:, :candidates].argmax(axis=1), softmax(log_odds, axis=1)
        above = _relative(scores - self.at(sizes, self.biases)) - self.at(sizes, self.centres)
        resemblances = (above / self.at(sizes, self.scales))[rows, best]
        floors, bars = self.at(sizes, self.floors), self.at(sizes, self.bars)
        leads = log_odds.argmax(axis=1) == best
        is_sure = leads & (probabilities[rows, best] >= self.confidence)
        is_other = ~leads & (probabilities[:, candidates:].sum(axis=1) >= self.confidence)
        # The floor does not hold for a text that is much shorter than any that was tried.
        is_under = (resemblances < floors) & (sizes >= self.sizes[0] / 2)
        cases = [is_sure & (resemblances >= bars), is_other | is_under]
        answers = np.select(cases, [NAMED, NOBODY], UNSURE)
        among_candidates = log_softmax(log_odds[:, :candidates], axis=1)
        return Verdicts(log_odds, among_candidates, resemblances, floors, bars, answers)

    def error_rates(self, words: int) -> ErrorRates:
        """Nothing is claimed for a text that is much shorter than any that was tried."""
        if words < self.sizes[0] / 2:
            return ErrorRates()
        size = np.array([words])
        accepted = self.at(size, self.false_acceptances).item() if self.outsiders else None
        rejected = self.at(size, self.false_rejections).item() if self.works else None
        return ErrorRates(accepted, rejected, self.outsiders, self.works)


def _relative(scores: Floats) -> Floats:
    """Some learners score a strange text low for everybody, and others do not."""
    return np.asarray(scores - np.nanmean(scores, axis=-1, keepdims=True))


def guessed(scores: Floats, size: float) -> Calibration:
    """For when nothing can be held out, from the scores of the passages that were learned.

    Their usual lead is worth odds of e to 1, and a name takes as much resemblance as they have.
    """
    ordered = np.sort(_relative(scores), axis=1).mean(axis=0)
    lead, scale = max(ordered[-1] - ordered[-2], 1e-9), max(ordered[-1], 1e-9)
    zeros, zero, one = np.zeros(scores[:1].shape), np.zeros(1), np.ones(1)
    return Calibration(size * one, zeros, one / lead, zeros, zeros + scale, zero, one, zero, zero)


def calibrated(
    own: list[Trials], outside: list[Trials], passages: int, average: Floats, attested: Ints
) -> Calibration:
    """Fit to trials by length, where `own[passages]` is of passages and those before of fragments.

    `outside` is empty where no author could be left out. `average` holds the scores of the average
    text, and `attested` each candidate's number of works.
    """
    biases = np.array([level.mean_scores() - own[passages].mean_scores() for level in own])
    biases[passages:] = 0
    own, outside = (
        [one._replace(scores=one.scores - bias) for one, bias in zip(some, biases, strict=False)]
        for some in (own, outside)
    )
    sizes = np.maximum.accumulate([np.median(level.sizes) for level in own])
    # Longer texts are no less reliable, but there are fewer of them to prove it.
    slopes = np.maximum.accumulate([_slope(level) for level in own])
    levels = [
        _limits(level, outside[i] if outside else None, slopes[i], average, attested)
        for i, level in enumerate(own)
    ]
    centres, scales, floors, bars, accepted, rejected = map(np.array, zip(*levels, strict=True))
    return Calibration(
        *(sizes, biases, slopes, centres, scales, floors, bars, accepted, rejected),
        outsiders=len(np.unique(outside[-1].authors)) if outside else 0,
        works=len(np.unique(own[-1].works)),
    )


def _slope(level: Trials) -> float:
    """The multiplier of least log loss."""
    n, n_authors = level.scores.shape
    # Laplace's rule of succession, so that a few trials without a miss do not give certainty.
    doubt = 1 / (n + 2)
    targets = np.full((n, n_authors), doubt / (n_authors - 1))
    targets[np.arange(n), level.authors] = 1 - doubt
    targets *= shared_by(level.works)[:, None]
    unit = 1 / max(float(level.scores.std(axis=1).mean()), 1e-9)
    return best_factor(level.scores, targets, unit * _SLOPES)[0]


def _limits(
    own: Trials, outside: Trials | None, slope: float, average: Floats, attested: Ints
) -> tuple[Floats, Floats, float, float, float, float]:
    """The centres, scales, floor, bar, false acceptance and false rejection at one length."""
    centres = _relative(own.mean_scores() if outside is None else average)
    authors = np.arange(len(centres))
    is_candidate = authors < len(attested)
    # A background author's held-out work is tried as if its author were a candidate.
    true, true_sure = _best(own, is_candidate | (authors == own.authors[:, None]), centres, slope)
    true_weights = _matched(own, attested)
    scale = max(float(true_weights @ true), float(true.std()) / 10, 1e-9)
    mean, deviation = _moments(true, true_weights)
    floor = min(mean - _FLOOR_DEVIATIONS * deviation, _HIGHEST_FLOOR * scale)
    least = scale * _least_bar(len(authors))
    # With no outsider to try, suppose one like the average text, who varies as true authors do.
    bar = max(_BAR_DEVIATIONS * deviation, least)
    bars, accepted = np.full(_MOST_GROUPS, bar), 0.0
    if outside is not None:
        false, false_sure = _best(outside, is_candidate, centres, slope)
        weights, groups = shared_by(outside.authors), outside.authors % _MOST_GROUPS

        def bar_without(group: int) -> float:
            kept = (groups != group) | (groups == group).all()
            mean, deviation = _moments(false[kept], weights[kept])
            return max(mean + _BAR_DEVIATIONS * deviation, least)

        # No author's errors are counted at a bar that they helped to set.
        bar, bars = bar_without(-1), np.array(list(map(bar_without, range(_MOST_GROUPS))))
        # With a candidate left out, an outsider has fewer people to pass for than in earnest.
        openings = len(attested) / np.isfinite(outside.scores[:, is_candidate]).sum(axis=1)
        accepted = float(weights @ (false_sure * (false >= bars[groups]) * openings))
    rejected = float(true_weights @ ~(true_sure & (true >= bars[own.authors % _MOST_GROUPS])))
    scales = np.full(len(centres), scale)
    return centres, scales, floor / scale, bar / scale, min(accepted, 1.0), min(rejected, 1.0)


def _least_bar(n_authors: int) -> float:
    """The resemblance that a name takes, however unlike the candidates the tried outsiders were.

    A few authors seldom include one as near as a relative or a colleague, who can come over half
    of the way. And the fewer they are, the fewer are the respects in which an outsider can differ.

    >>> _least_bar(2), _least_bar(10)
    (0.9, 0.7)
    """
    return round(0.65 + 0.5 / n_authors, 2)


def _best(
    trials: Trials, is_candidate: Flags, centres: Floats, slope: float
) -> tuple[Floats, Flags]:
    """How far each trial's best candidate stands above their centre, and whether they are sure."""
    rows, scores = np.arange(len(trials.sizes)), np.nan_to_num(trials.scores, nan=-np.inf)
    best = np.where(is_candidate, scores, -np.inf).argmax(axis=1)
    probabilities = softmax(slope * scores, axis=1)[rows, best]
    return (_relative(trials.scores) - centres)[rows, best], probabilities >= _CONFIDENCE


def _moments(values: Floats, weights: Floats) -> tuple[float, float]:
    mean = float(np.average(values, weights=weights))
    return mean, max(float(np.average((values - mean) ** 2, weights=weights)) ** 0.5, 1e-9)


def _matched(own: Trials, attested: Ints) -> Floats:
    """Weights that favour the trials of authors with as many learned works as the candidates have.

    An author who is known from one book is turned away far more often than one known from two.
    """
    weights, total = shared_by(own.authors, shared_by(own.works)), np.zeros(len(own.authors))
    for works, candidates in zip(*np.unique(attested, return_counts=True), strict=True):
        alike = weights * np.minimum(own.attested / works, works / own.attested) ** 4
        total += candidates * alike / alike.sum()
    return total / len(attested)
