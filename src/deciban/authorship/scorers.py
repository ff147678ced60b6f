"""What a learner leaves behind: a few arrays that score passages and explain their scores.

`scores` takes rates (passages, features) and gives (passages, authors). `shares` says how much each
feature adds to the lead of one author over another, averaged over the passages with `weights`. It
is measured from a text halfway between the two, or in a tree from the root, so what is left over is
the model's own leaning.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from deciban.authorship.features import Sparse, raised
from deciban.kernels.arrays import Floats, Ints

# Passages that are made dense at a time.
_BLOCK = 64


@dataclass(frozen=True)
class Linear:
    """A weighted sum of rates raised to `power`, whose means by author are the `centroids`."""

    power: Floats
    weights: Floats
    biases: Floats
    centroids: Floats

    def scores(self, rates: Sparse) -> Floats:
        return np.asarray(raised(rates, float(self.power)) @ self.weights.T + self.biases)

    def shares(self, rates: Sparse, weights: Floats, author: int, rival: int) -> Floats:
        mean = raised(rates, float(self.power)).T @ weights
        halfway = (self.centroids[author] + self.centroids[rival]) / 2
        return np.asarray((self.weights[author] - self.weights[rival]) * (mean - halfway))


@dataclass(frozen=True)
class _Delta:
    """Compares a text's z-scores with each author's mean z-scores, the `centroids`.

    Those are in the `deviations` of passages, which are mostly sampling noise. In a whole book that
    noise is gone, and they would weigh its words wrongly.
    So from `sizes[0]` words to `sizes[1]`, deviations go over into the `work_deviations`.
    """

    means: Floats
    deviations: Floats
    centroids: Floats
    work_deviations: Floats
    sizes: Floats

    def terms(self, z: Floats, centroid: Floats) -> Floats:
        raise NotImplementedError

    def _blocks(
        self, rates: Sparse, words: Floats | Ints | None
    ) -> Iterator[tuple[Floats, Floats]]:
        """Z-scores, and what brings a centroid to their scale. Texts are passages by default."""
        for start in range(0, max(1, rates.shape[0]), _BLOCK):
            rows, deviations = slice(start, start + _BLOCK), self.deviations[None]
            if words is not None and self.sizes[1] > self.sizes[0]:
                noise = np.interp(1 / words[rows], 1 / self.sizes[::-1], [0, 1])[:, None]
                deviations = np.sqrt(noise * deviations**2 + (1 - noise) * self.work_deviations**2)
            yield (rates[rows].toarray() - self.means) / deviations, self.deviations / deviations

    def scores(self, rates: Sparse, words: Floats | Ints | None = None) -> Floats:
        blocks = [
            [self.terms(z, centroid * scales).sum(axis=1) for centroid in self.centroids]
            for z, scales in self._blocks(rates, words)
        ]
        return np.hstack(blocks).T

    def shares(
        self,
        rates: Sparse,
        weights: Floats,
        author: int,
        rival: int,
        words: Floats | Ints | None = None,
    ) -> Floats:
        leads = (
            self.terms(z, self.centroids[author] * scales)
            - self.terms(z, self.centroids[rival] * scales)
            for z, scales in self._blocks(rates, words)
        )
        parts = np.split(weights, range(_BLOCK, len(weights), _BLOCK))
        return np.asarray(sum(part @ lead for part, lead in zip(parts, leads, strict=True)))


class Burrows(_Delta):
    """Minus the mean absolute difference."""

    def terms(self, z: Floats, centroid: Floats) -> Floats:
        return np.asarray(np.abs(z - centroid) / -z.shape[1])


class Cosine(_Delta):
    """The cosine of the angle."""

    def terms(self, z: Floats, centroid: Floats) -> Floats:
        lengths = (np.linalg.norm(z, axis=1) * np.linalg.norm(centroid, axis=1))[:, None]
        return np.asarray(z * (centroid / np.where(lengths > 0, lengths, 1)))


@dataclass(frozen=True)
class Tree:
    """Node i sends a passage to `children[i, rate of features[i] > thresholds[i]]`.

    A leaf's children are -1. `votes` holds each author's share of a node's training passages.
    """

    features: Ints
    thresholds: Floats
    children: Ints
    votes: Floats

    def _steps(self, rates: Sparse) -> Iterator[tuple[Ints, Ints, Ints]]:
        """Level by level: the passages that move, and the nodes that they leave and reach."""
        rows = np.arange(rates.shape[0])
        nodes = np.zeros(len(rows), np.int64)
        while (inner := self.children[nodes, 0] >= 0).any():
            rows, nodes = rows[inner], nodes[inner]
            above = rates[rows, self.features[nodes]] > self.thresholds[nodes]
            reached = self.children[nodes, above.astype(np.int64)]
            yield rows, nodes, reached
            nodes = reached

    def scores(self, rates: Sparse) -> Floats:
        leaves = np.zeros(rates.shape[0], np.int64)
        for rows, _, reached in self._steps(rates):
            leaves[rows] = reached
        return self.votes[leaves]

    def shares(self, rates: Sparse, weights: Floats, author: int, rival: int) -> Floats:
        lead = self.votes[:, author] - self.votes[:, rival]
        sums = np.zeros(rates.shape[1])
        for rows, left, reached in self._steps(rates):
            np.add.at(sums, self.features[left], weights[rows] * (lead[reached] - lead[left]))
        return sums


Scorer: TypeAlias = Linear | Burrows | Cosine | Tree
