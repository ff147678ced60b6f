"""Counting the levels of a category."""

from dataclasses import dataclass

import numpy as np

from deciban.counts.base import Measure, cross_table, originals
from deciban.counts.entries import is_sparse
from deciban.counts.saved import Saved
from deciban.counts.tally import Tally
from deciban.counts.vocabulary import Vocabulary
from deciban.kernels.arrays import Ints
from deciban.kernels.bags import Bags
from deciban.tables import Batch


def tally_codes(codes: Ints, names: list[str], batch: Batch, labels: Ints, n_classes: int) -> Tally:
    """The weight of each name in each class, where row i has `names[codes[i]]`, or none for -1."""
    vocabulary = Vocabulary(names)
    if not is_sparse(len(names), n_classes, len(codes)):
        return Tally.of(cross_table(codes, len(names), batch, labels, n_classes), None, vocabulary)
    bags = Bags(np.arange(len(codes) + 1), codes, len(names))
    return Tally.counting(bags, labels, n_classes, batch.weights, None, vocabulary)


@dataclass(frozen=True)
class LevelsOf(Measure[Tally]):
    """Every level of a category. New ones may arrive at any time."""

    column: str

    def count(self, batch: Batch, labels: Ints, n_classes: int) -> Tally:
        levels = batch.levels(self.column)
        found = tally_codes(levels.codes, levels.values, batch, labels, n_classes)
        if (flags := originals(batch)) is None and batch.weights is None:
            return found.held_by(found.sums())
        return found.held_by(np.bincount(levels.codes + 1, flags, found.size + 1)[1:])

    def empty(self, n_classes: int) -> Tally:
        return Tally.empty(0, n_classes, Vocabulary())

    def restore(self, saved: Saved, n_classes: int) -> Tally:
        return Tally.restore_tokens(saved, 1, n_classes)
