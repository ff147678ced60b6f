"""Telling whether a text is by a candidate at all, and how often that answer is wrong.

The authors are numbered with the candidates first, and the background after them. Floors are set
between two sorts of trial: held-out works of known authors, and works of authors left out whole.
"""

from dataclasses import dataclass

import numpy as np

from deciban.authorship.calibration import Calibration
from deciban.authorship.trials import Trials, shared_by
from deciban.kernels.arrays import Flags, Floats, Ints

# How much further the floor lies from true authors' mean than from outsiders', each in their own
# standard deviations. Someone who gives no background expects a known author.
_LENIENCY_WITH_BACKGROUND, _LENIENCY_WITHOUT = 1.5, 3.0
# Where there is no outsider to try, this share of the true authors' texts may be turned away.
_TURNED_AWAY = 0.05
# A handful of works can all score alike by chance, so this much resemblance is always enough.
_ENOUGH = 0.7
_MOST_GROUPS = 10


@dataclass(frozen=True)
class ErrorRates:
    """How often texts of one length got the wrong answer. None where that was not measured.

    `false_acceptance` is the share of outsiders' texts that passed for a candidate's, measured on
    `outsiders` authors. `false_rejection` is the share of true authors' texts that were called
    none of these, measured on `works` works.
    """

    false_acceptance: float | None
    false_rejection: float | None
    outsiders: int
    works: int


UNMEASURED = ErrorRates(None, None, 0, 0)


@dataclass(frozen=True)
class Floors:
    """Row i is for the calibration's i-th length.

    An author's score stood `centres[i]` above the other authors' for the average text, and a
    further `scales[i]` for a text by its true author. A text must come `floors[i]` of that way.
    The rates are zero where there were no `outsiders`, or no `works`, to measure them on.
    """

    centres: Floats
    scales: Floats
    floors: Floats
    false_acceptances: Floats
    false_rejections: Floats
    outsiders: int = 0
    works: int = 0

    def judged(
        self, calibration: Calibration, scores: Floats, sizes: Floats | Ints, candidates: int
    ) -> tuple[Floats, Floats, Flags]:
        """Each text's resemblance to the best candidate, its floor, and whether it passes."""
        centres, scales, floors = (
            calibration.at(sizes, values) for values in (self.centres, self.scales, self.floors)
        )
        unbiased = calibration.unbiased(scores, sizes)
        found, leads = _resemblance(
            unbiased, centres, scales, np.arange(len(scores.T)) < candidates
        )
        return found, floors, leads & (found >= floors)

    def rates(self, calibration: Calibration, words: int) -> ErrorRates:
        """Nothing is claimed for a text that is much shorter than any that was tried."""
        if words < calibration.sizes[0] / 2:
            return UNMEASURED
        accepted, rejected = (
            float(calibration.at(np.array([words]), rates)[0]) if tried else None
            for rates, tried in [
                (self.false_acceptances, self.outsiders),
                (self.false_rejections, self.works),
            ]
        )
        return ErrorRates(accepted, rejected, self.outsiders, self.works)


def _relative(scores: Floats) -> Floats:
    """Some learners score a strange text low for everybody, and others do not."""
    return np.asarray(scores - np.nanmean(scores, axis=-1, keepdims=True))


def _resemblance(
    scores: Floats, centres: Floats, scales: Floats, is_candidate: Flags
) -> tuple[Floats, Flags]:
    """To the best candidate, and whether they lead the background too."""
    rows, present = np.arange(len(scores)), np.where(np.isnan(scores), -np.inf, scores)
    best = np.where(is_candidate, present, -np.inf).argmax(axis=1)
    to_each = (_relative(scores) - centres) / scales
    return to_each[rows, best], present[rows, best] >= present.max(axis=1)


def unmeasured(scores: Floats) -> Floors:
    """For when nothing can be held out: any text passes that is nearer than the average one."""
    zeros, best = np.zeros(scores[:1].shape), max(_relative(scores).max(axis=1).mean(), 1e-9)
    return Floors(zeros, zeros + best, np.zeros(1), np.zeros(1), np.zeros(1))


def measured(own: list[Trials], outside: list[Trials], average: Floats, attested: Ints) -> Floors:
    """The floor and its errors at each length.

    `average` holds the scores of the average text, and `attested` each candidate's works.
    """
    if not outside:
        levels = [_without_outsiders(level, len(attested)) for level in own]
    else:
        pairs = zip(own, outside, strict=True)
        levels = [_Level(*pair, _relative(average), attested).measured() for pair in pairs]
    outsiders = len(np.unique(outside[-1].authors)) if outside else 0
    centres, scales, floors, accepted, rejected = map(np.array, zip(*levels, strict=True))
    return Floors(centres, scales, floors, accepted, rejected, outsiders, len(set(own[-1].works)))


class _Level:
    """The trials of one length."""

    def __init__(self, own: Trials, outside: Trials, centres: Floats, attested: Ints) -> None:
        self.own, self.outside, self.centres = own, outside, centres
        authors, unit = np.arange(len(centres)), np.ones(1)
        is_candidate = authors < len(attested)
        self.leniency = _LENIENCY_WITHOUT if is_candidate.all() else _LENIENCY_WITH_BACKGROUND
        # A background author's held-out work is tried as if its author were a candidate.
        claimed = is_candidate | (authors == own.authors[:, None])
        self.true, self.true_leads = _resemblance(own.scores, centres, unit, claimed)
        self.false, self.false_leads = _resemblance(outside.scores, centres, unit, is_candidate)
        self.true_weights, self.false_weights = _matched(own, attested), shared_by(outside.authors)
        # With a candidate left out, an outsider has fewer people to pass for than in earnest.
        self.openings = len(attested) / np.isfinite(outside.scores[:, is_candidate]).sum(axis=1)

    def floor(self, true: Flags, false: Flags) -> float:
        """As these of the trials would set it."""
        high, high_deviation = _moments(self.true[true], self.true_weights[true])
        low, low_deviation = _moments(self.false[false], self.false_weights[false])
        way = low_deviation / (low_deviation + self.leniency * high_deviation)
        return low + min(way, _ENOUGH) * (high - low)

    def measured(self) -> tuple[Floats, Floats, float, float, float]:
        true_groups, false_groups = (t.authors % _MOST_GROUPS for t in (self.own, self.outside))
        # No author's errors are counted at a floor that they helped to set.
        floors = np.array(
            [
                self.floor(_others(true_groups, group), _others(false_groups, group))
                for group in range(_MOST_GROUPS)
            ]
        )
        passed = self.true_leads & (self.true >= floors[true_groups])
        mistaken = self.false_leads & (self.false >= floors[false_groups])
        scale = max(float(self.true_weights @ self.true), float(self.true.std()) / 10, 1e-9)
        return (
            self.centres,
            np.full(len(self.centres), scale),
            self.floor(true_groups >= 0, false_groups >= 0) / scale,
            min(float(self.false_weights @ (mistaken * self.openings)), 1),
            min(float(self.true_weights @ ~passed), 1),
        )


def _others(groups: Ints, group: int) -> Flags:
    """The trials outside a group, or all of them if it is the only one."""
    return np.asarray((groups != group) | (groups == group).all())


def _moments(values: Floats, weights: Floats) -> tuple[float, float]:
    mean = float(np.average(values, weights=weights))
    return mean, max(float(np.average((values - mean) ** 2, weights=weights)) ** 0.5, 1e-9)


def _matched(own: Trials, attested: Ints) -> Floats:
    """Weights that favour the trials of authors with as many learned works as the candidates have.

    An author who is known from one book is turned away far more often than one known from two.
    """
    weights, total = shared_by(own.authors, own.weights()), np.zeros(len(own.authors))
    for works, candidates in zip(*np.unique(attested, return_counts=True), strict=True):
        alike = weights * np.minimum(own.attested / works, works / own.attested) ** 4
        total += candidates * alike / alike.sum()
    return total / len(attested)


def _without_outsiders(own: Trials, candidates: int) -> tuple[Floats, Floats, float, float, float]:
    """With two authors, neither can be left out. Each is measured by their own held-out works."""
    groups = own.works % _MOST_GROUPS
    # An only candidate's text is also turned away where the background leads.
    rejected = (own.scores.argmax(axis=1) != own.authors) & (candidates == 1)
    for group in np.unique(groups):
        centres, scales, floor = _own_floor(own.where(_others(groups, group)))
        found = _resemblance(own.scores[groups == group], centres, scales, np.ones(1, bool))[0]
        rejected[groups == group] |= found < floor
    return *_own_floor(own), 0.0, min(float(own.weights() @ rejected), 1)


def _own_floor(own: Trials) -> tuple[Floats, Floats, float]:
    centres = _relative(own.mean_scores())
    above = _relative(own.scores) - centres
    true = above[np.arange(len(above)), own.authors]
    weights = own.weights() * len(np.unique(own.works))
    # Where the scorer does no better than chance, there is still a scale to measure by.
    overall = max(float(np.average(true, weights=weights)), float(above.std()) / 10, 1e-9)
    sums, works = (np.bincount(own.authors, w, len(centres)) for w in (true * weights, weights))
    # Each author's mean is taken with one more work, which is like everybody's.
    scales = np.maximum((sums + overall) / (works + 1), overall / 4)
    found = _resemblance(own.scores, centres, scales, np.ones(1, bool))[0]
    low = np.quantile(found, _TURNED_AWAY, weights=weights, method="inverted_cdf")
    return centres, scales, min(float(low), _ENOUGH)
