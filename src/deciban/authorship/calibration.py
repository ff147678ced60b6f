"""Turning scores into probabilities, and telling when a text is by none of the authors.

Both are learned from the scores of works that the scorer had not seen, at every length from a few
lines to the whole work.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from deciban.kernels.arrays import Floats, Ints

# The share of the known authors' texts that may be turned away.
_TURNED_AWAY = 0.05
# A handful of works can all score alike by chance, so this much resemblance is always enough.
# With authors left out of three corpora, it made fewer errors in all than 0.5 or 0.6.
_ENOUGH = 0.7


@dataclass(frozen=True)
class Trials:
    """Stretches of held-out works: scores (stretches, authors), words, true authors and works."""

    scores: Floats
    sizes: Floats
    authors: Ints
    works: Ints

    @classmethod
    def joined(cls, parts: Sequence["Trials"]) -> "Trials":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def skill(self) -> float:
        """Accuracy, from 0 for blind guessing to 1 for no miss."""
        chance = 1 / self.scores.shape[1]
        accuracy = self.weights() @ (self.scores.argmax(axis=1) == self.authors)
        return float((accuracy - chance) / (1 - chance))

    def weights(self) -> Floats:
        """Weights that sum to 1. Works count equally, since a work's passages err together."""
        _, work, counts = np.unique(self.works, return_inverse=True, return_counts=True)
        return np.asarray(1 / (counts[work] * len(counts)))


@dataclass(frozen=True)
class Calibration:
    """What held-out texts of `sizes[i]` words showed. Other lengths are interpolated.

    `leanings[i]` is what their shortness alone added to each author's score. With that taken off,
    a score times `sharpnesses[i]` is a log odds. An author's score stood `centres[i]` above the
    other authors' for the average text, and a further `usuals[i]` for their own. Nearly every text
    came `floors[i]` of that way towards its best author.
    """

    sizes: Floats
    leanings: Floats
    sharpnesses: Floats
    centres: Floats
    usuals: Floats
    floors: Floats

    def _at(self, sizes: Floats | Ints, values: Floats) -> Floats:
        if values.ndim == 2:
            return np.column_stack([self._at(sizes, column) for column in values.T])
        return np.asarray(np.interp(np.log(sizes), np.log(self.sizes), values))

    def sharpness(self, sizes: Floats | Ints) -> Floats:
        # Below the shortest trial, trust keeps falling towards none.
        fading = np.minimum(1, sizes / self.sizes[0])
        return np.asarray(self._at(sizes, self.sharpnesses) * fading)

    def log_probabilities(self, scores: Floats, sizes: Floats | Ints) -> Floats:
        log_odds = (scores - self._at(sizes, self.leanings)) * self.sharpness(sizes)[:, None]
        return np.asarray(log_softmax(log_odds, axis=1))

    def resemblance(self, scores: Floats, sizes: Floats | Ints) -> Floats:
        """To the best author: 0 for the average known text, 1 for a usual one of their own."""
        straight = scores - self._at(sizes, self.leanings)
        return _resemblance(straight, self._at(sizes, self.centres), self._at(sizes, self.usuals))

    def floor(self, sizes: Floats | Ints) -> Floats:
        """The resemblance under which a text is by none of the authors."""
        return self._at(sizes, self.floors)


def _relative(scores: Floats) -> Floats:
    """Some learners score a strange text low for everybody, and others do not."""
    return np.asarray(scores - scores.mean(axis=1, keepdims=True))


def _resemblance(scores: Floats, centres: Floats, usuals: Floats) -> Floats:
    to_each = (_relative(scores) - centres) / usuals
    return np.asarray(to_each[np.arange(len(scores)), scores.argmax(axis=1)])


def calibrate(scraps: list[Trials], longer: list[Trials]) -> Calibration:
    """Fit to held-out scraps of passages, and to passages and runs of them, in order of length."""
    leanings = [_mean_score(level) - _mean_score(longer[0]) for level in scraps]
    leanings += [np.zeros(longer[0].scores.shape[1])] * len(longer)
    levels = [
        replace(level, scores=level.scores - leaning)
        for level, leaning in zip(scraps + longer, leanings, strict=True)
    ]
    centres = [_mean_score(replace(level, scores=_relative(level.scores))) for level in levels]
    usuals = list(map(_usual, levels, centres))
    return Calibration(
        sizes=np.maximum.accumulate([np.median(level.sizes) for level in levels]),
        leanings=np.array(leanings),
        # Longer texts are no less reliable, but there are fewer of them to prove it.
        sharpnesses=np.maximum.accumulate([_sharpness(level) for level in levels]),
        centres=np.array(centres),
        usuals=np.array(usuals),
        floors=np.array(list(map(_floor, levels, usuals, centres))),
    )


def guessed(scores: Floats, size: float) -> Calibration:
    """For when nothing can be held out: a known passage's usual lead is worth odds of e to 1."""
    ordered = np.sort(_relative(scores), axis=1).mean(axis=0)
    lead, best = max(ordered[-1] - ordered[-2], 1e-9), max(ordered[-1], 1e-9)
    zeros = np.zeros(scores[:1].shape)
    return Calibration(
        np.array([size]), zeros, np.array([1 / lead]), zeros, zeros + best, np.zeros(1)
    )


def _mean_score(level: Trials) -> Floats:
    """With each author's texts counting equally."""
    words = np.bincount(level.authors, level.sizes)[level.authors]
    return np.asarray(np.average(level.scores, axis=0, weights=level.sizes / words))


def _sharpness(level: Trials) -> float:
    """The multiplier of least log loss."""
    n, n_authors = level.scores.shape
    # Laplace's rule of succession, so that a few trials without a miss do not give certainty.
    doubt = 1 / (n + 2)
    targets = np.full((n, n_authors), doubt / (n_authors - 1))
    targets[np.arange(n), level.authors] = 1 - doubt
    targets *= level.weights()[:, None]
    unit = 1 / max(float(level.scores.std(axis=1).mean()), 1e-9)

    def loss(log_multiple: float) -> float:
        log_odds = level.scores * unit * np.exp(log_multiple)
        return -float((targets * log_softmax(log_odds, axis=1)).sum())

    return float(unit * np.exp(minimize_scalar(loss, bounds=(-5, 4), method="bounded").x))


def _usual(level: Trials, centres: Floats) -> Floats:
    """Each author's mean score on their own works, plus one work that is like everybody's."""
    above = _relative(level.scores) - centres
    own = above[np.arange(len(above)), level.authors]
    weights = level.weights() * len(np.unique(level.works))
    # Where the scorer does no better than chance, there is still a scale to measure by.
    overall = max(float(np.average(own, weights=weights)), float(above.std()) / 10, 1e-9)
    sums, works = (np.bincount(level.authors, w, len(centres)) for w in (own * weights, weights))
    return np.asarray(np.maximum((sums + overall) / (works + 1), overall / 4))


def _floor(level: Trials, usual: Floats, centres: Floats) -> float:
    found = _resemblance(level.scores, centres, usual)
    low = np.quantile(found, _TURNED_AWAY, weights=level.weights(), method="inverted_cdf")
    return min(float(low), _ENOUGH)
