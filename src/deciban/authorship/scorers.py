"""What a learner leaves behind: a few arrays that score passages and explain their scores.

`scores` takes rates (passages, features) and gives (passages, authors). `shares` says how much each
feature adds to the lead of one author over another, in passages of `sizes` words as one text. It
is measured from a text halfway between the two, or in a tree from the root, so what is left over is
the model's own leaning.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from deciban.authorship.features import Sparse, raised, rates_of
from deciban.kernels.arrays import Floats, Ints

# Passages that are copied at a time, and that are made dense at a time.
_BLOCK, _DENSE_BLOCK = 2000, 64


def blocks(n_rows: int, size: int = _BLOCK) -> list[slice]:
    """Rows to take at a time, where scipy would work on copies of them all."""
    return [slice(start, start + size) for start in range(0, max(n_rows, 1), size)]


@dataclass(frozen=True)
class WeightedSum:
    """A weighted sum of rates raised to `power`, whose means by author are the `centroids`."""

    power: Floats
    weights: Floats
    biases: Floats
    centroids: Floats

    def scores(self, rates: Sparse) -> Floats:
        return np.asarray(raised(rates, float(self.power)) @ self.weights.T + self.biases)

    def shares(self, rates: Sparse, sizes: Ints, author: int, rival: int) -> Floats:
        mean = raised(rates, float(self.power)).T @ (sizes / sizes.sum())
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

    def _terms(self, rates: Sparse, words: Floats | Ints | None, authors: Any) -> Iterator[Floats]:
        """Each author's (texts, features). Texts are passages, unless their `words` are given."""
        deviations = self.deviations[None]
        if words is not None and self.sizes[1] > self.sizes[0]:
            noise = np.interp(1 / words, 1 / self.sizes[::-1], [0, 1])[:, None]
            deviations = np.sqrt(noise * deviations**2 + (1 - noise) * self.work_deviations**2)
        z, scales = (rates.toarray() - self.means) / deviations, self.deviations / deviations
        return (self.terms(z, centroid * scales) for centroid in self.centroids[authors])

    def scores(self, rates: Sparse, words: Floats | Ints | None = None) -> Floats:
        parts = []
        for rows in blocks(rates.shape[0], _DENSE_BLOCK):
            terms = self._terms(rates[rows], None if words is None else words[rows], slice(None))
            parts.append([own.sum(axis=1) for own in terms])
        return np.hstack(parts).T

    def shares(self, rates: Sparse, sizes: Ints, author: int, rival: int) -> Floats:
        words = sizes.sum(keepdims=True)
        own, other = self._terms(sp.csr_array(sizes[None] / words) @ rates, words, [author, rival])
        return np.asarray(own[0] - other[0])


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

    def shares(self, rates: Sparse, sizes: Ints, author: int, rival: int) -> Floats:
        lead = self.votes[:, author] - self.votes[:, rival]
        sums = np.zeros(rates.shape[1])
        for rows, left, reached in self._steps(rates):
            np.add.at(sums, self.features[left], sizes[rows] * (lead[reached] - lead[left]))
        return np.asarray(sums / sizes.sum())


StyleScorer: TypeAlias = WeightedSum | Burrows | Cosine | Tree


@dataclass(frozen=True)
class ScoredPassages:
    """Passages of `sizes` words, with their counts: (passages, features).

    A learner that was fitted to passages scores a longer text by the mean over its passages.
    Delta is a distance between whole texts, so there the counts are added up first.
    """

    scorer: StyleScorer
    counts: Sparse
    sizes: Ints

    @cached_property
    def scores(self) -> Floats:
        """(passages, authors)"""
        parts = (rates_of(self.counts[rows], self.sizes[rows]) for rows in blocks(len(self.sizes)))
        return np.vstack([self.scorer.scores(rates) for rates in parts])

    def pooled(self, summing: Sparse) -> tuple[Floats, Floats]:
        """The scores and sizes of texts, where `summing` (texts, passages) marks their passages."""
        totals = summing @ self.sizes.astype(np.float64)
        if isinstance(self.scorer, _Delta):
            return self.scorer.scores(rates_of(summing @ self.counts, totals), totals), totals
        return summing @ (self.scores * self.sizes[:, None]) / totals[:, None], totals
