"""The scores of texts that the scorer had not seen, from which probabilities and floors are set."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deciban.kernels.arrays import Flags, Floats, Ints


@dataclass(frozen=True)
class Trials:
    """Stretches of held-out works: scores (stretches, authors), words, true authors and works.

    `attested` is the number of the true author's other works that the scorer had learned. An
    author of whom it had learned none has the score NaN.
    """

    scores: Floats
    sizes: Floats
    authors: Ints
    works: Ints
    attested: Ints

    @classmethod
    def joined(cls, parts: Sequence["Trials"]) -> "Trials":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def where(self, kept: Flags) -> "Trials":
        return Trials(*(values[kept] for values in vars(self).values()))

    def skill(self) -> float:
        """Accuracy, from 0 for blind guessing to 1 for no miss."""
        guessing = 1 / self.scores.shape[1]
        accuracy = self.weights() @ (self.scores.argmax(axis=1) == self.authors)
        return float((accuracy - guessing) / (1 - guessing))

    def weights(self) -> Floats:
        """Weights that sum to 1. Works count equally, since a work's passages err together."""
        return shared_by(self.works)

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
