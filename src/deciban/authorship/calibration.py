"""Turning scores into probabilities.

They are learned from works that the scorer had not seen, at every length from a few lines to the
whole work.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from deciban.authorship.trials import Trials
from deciban.kernels.arrays import Floats, Ints


@dataclass(frozen=True)
class Calibration:
    """What held-out texts of `sizes[i]` words showed. Other lengths are interpolated.

    `biases[i]` is what their shortness alone added to each author's score. With that taken off,
    a score times `slopes[i]` is a log odds.
    """

    sizes: Floats
    biases: Floats
    slopes: Floats

    def at(self, sizes: Floats | Ints, values: Floats) -> Floats:
        """For texts of these sizes, what has a value for each of the held-out lengths."""
        if values.ndim == 2:
            return np.column_stack([self.at(sizes, column) for column in values.T])
        return np.asarray(np.interp(np.log(sizes), np.log(self.sizes), values))

    def slope(self, sizes: Floats | Ints) -> Floats:
        # Below the shortest trial, trust keeps falling towards none.
        fading = np.minimum(1, sizes / self.sizes[0])
        return np.asarray(self.at(sizes, self.slopes) * fading)

    def unbiased(self, scores: Floats, sizes: Floats | Ints) -> Floats:
        return scores - self.at(sizes, self.biases)

    def log_odds(self, scores: Floats, sizes: Floats | Ints) -> Floats:
        return self.unbiased(scores, sizes) * self.slope(sizes)[:, None]

    def log_probabilities(self, scores: Floats, sizes: Floats | Ints, candidates: int) -> Floats:
        """Supposing that one of the first authors, the `candidates`, wrote each text."""
        return np.asarray(log_softmax(self.log_odds(scores, sizes)[:, :candidates], axis=1))


def calibrate(fragments: list[Trials], longer: list[Trials]) -> Calibration:
    """Fit to held-out fragments of passages, and to passages and runs of them, by length."""
    biases = [level.mean_scores() - longer[0].mean_scores() for level in fragments]
    biases += [np.zeros(longer[0].scores.shape[1])] * len(longer)
    levels = unbiased(fragments + longer, np.array(biases))
    return Calibration(
        sizes=np.maximum.accumulate([np.median(level.sizes) for level in levels]),
        biases=np.array(biases),
        # Longer texts are no less reliable, but there are fewer of them to prove it.
        slopes=np.maximum.accumulate([_slope(level) for level in levels]),
    )


def unbiased(levels: list[Trials], biases: Floats) -> list[Trials]:
    pairs = zip(levels, biases, strict=True)
    return [replace(level, scores=level.scores - bias) for level, bias in pairs]


def guessed(scores: Floats, size: float) -> Calibration:
    """For when nothing can be held out: a known passage's usual lead is worth odds of e to 1."""
    ordered = np.sort(scores, axis=1).mean(axis=0)
    lead = max(ordered[-1] - ordered[-2], 1e-9)
    return Calibration(np.array([size]), np.zeros(scores[:1].shape), np.array([1 / lead]))


def _slope(level: Trials) -> float:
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
