"""Passages with their scores, and the scores of longer texts that are made of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from deciban.authorship.features import Sparse, membership
from deciban.authorship.learners import blocks, rates_of
from deciban.authorship.scorers import Burrows, Cosine, Scorer
from deciban.kernels.arrays import Floats, Ints


@dataclass(frozen=True)
class Scored:
    """Passages of `sizes` words, with their counts: (passages, features).

    A learner that was fitted to passages scores a longer text by the mean over its passages.
    Delta is a distance between whole texts, so there the counts are added up first.
    """

    scorer: Scorer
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
        if isinstance(self.scorer, Burrows | Cosine):
            return self.scorer.scores(rates_of(summing @ self.counts, totals), totals), totals
        return summing @ (self.scores * self.sizes[:, None]) / totals[:, None], totals

    def shares(self, author: int, rival: int) -> Floats:
        """What each feature adds to one author's lead over another, in all the passages as one."""
        counts, sizes = self.counts, self.sizes
        if isinstance(self.scorer, Burrows | Cosine):
            whole = rates_of(membership(0 * sizes) @ counts, words := sizes.sum(keepdims=True))
            return self.scorer.shares(whole, np.ones(1), author, rival, words)
        return self.scorer.shares(rates_of(counts, sizes), sizes / sizes.sum(), author, rival)
