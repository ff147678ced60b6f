"""Counting the levels of a category."""

from dataclasses import dataclass

from deciban.counts.base import Measure, cross_table
from deciban.counts.saved import Saved
from deciban.counts.tally import Tally
from deciban.counts.vocabulary import Vocabulary
from deciban.kernels.arrays import Ints
from deciban.tables import Batch


@dataclass(frozen=True)
class LevelsOf(Measure[Tally]):
    """Every level of a category. New ones may arrive at any time."""

    column: str

    def count(self, batch: Batch, labels: Ints, n_classes: int) -> Tally:
        levels = batch.levels(self.column)
        table = cross_table(levels.codes, len(levels.values), batch, labels, n_classes)
        return Tally.of(table, None, Vocabulary(levels.values))

    def empty(self, n_classes: int) -> Tally:
        return Tally.empty(0, n_classes, Vocabulary())

    def restore(self, saved: Saved, n_classes: int) -> Tally:
        return Tally.restore_tokens(saved, 1, n_classes)
