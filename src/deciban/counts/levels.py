"""Counting the levels of a category, and the sorts of number in a column as if they were levels."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deciban.counts.base import Measure, originals
from deciban.counts.entries import is_sparse
from deciban.counts.saved import Saved
from deciban.counts.tally import Tally
from deciban.counts.vocabulary import Vocabulary
from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.bags import Bags
from deciban.kernels.codes import cross
from deciban.tables import Batch

LARGEST = 4095

#: Every other number is counted as the one of these that is of its sort: a negative whole number,
#: a negative fraction, a proportion, a fraction above one, or a large whole number.
_STAND_INS = (-1.0, -0.5, 0.5, 1.5, LARGEST + 1.0)
_VALUES = [*map(float, range(LARGEST + 1)), *_STAND_INS]


@dataclass(frozen=True)
class LevelsOf(Measure[Tally]):
    """Every level of a category. New ones may arrive at any time."""

    column: str

    def count(self, batch: Batch, labels: Ints, n_classes: int) -> Tally:
        levels = batch.levels(self.column)
        codes, size, vocabulary = levels.codes, len(levels.values), Vocabulary(levels.values)
        if is_sparse(size, n_classes, len(codes)):
            bags = Bags(np.arange(len(codes) + 1), codes, size)
            found = Tally.counting(bags, labels, n_classes, batch.weights, None, vocabulary)
        else:
            found = Tally.of(cross(codes, size, labels, n_classes, batch.weights), None, vocabulary)
        if (once := originals(batch)) is None and batch.weights is None:
            return found.held_by(found.sums())
        return found.held_by(np.bincount(codes + 1, once, size + 1)[1:])

    def empty(self, n_classes: int) -> Tally:
        return Tally.empty(0, n_classes, Vocabulary())

    def restore(self, saved: Saved, n_classes: int) -> Tally:
        return Tally.restore_tokens(saved, 1, n_classes)


class Census(NamedTuple):
    """A value of each sort that was seen, in order, and its weight in each class."""

    values: Floats
    table: Floats

    @property
    def is_exact(self) -> bool:
        """Whether these are the column's very values, and none stands in for others."""
        return not np.isin(self.values, _STAND_INS).any()


@dataclass(frozen=True)
class CensusOf(LevelsOf):
    """Enough to tell which supports hold a column, and to score small counts exactly."""

    def count(self, batch: Batch, labels: Ints, n_classes: int) -> Tally:
        x = batch.numbers(self.column)
        whole = x == np.floor(x)
        sorts = [np.isnan(x), whole & (x < 0), x < 0, ~whole & (x < 1), ~whole, x > LARGEST]
        codes = np.select(sorts, [-1, *range(LARGEST + 1, len(_VALUES))], x).astype(np.intp)
        seen = np.flatnonzero(np.bincount(codes + 1)[1:])
        codes = np.where(codes < 0, -1, np.searchsorted(seen, codes))
        table = cross(codes, len(seen), labels, n_classes, batch.weights)
        return Tally.of(table, None, Vocabulary([_spelled(i) for i in seen.tolist()]))

    def census(self, tally: Tally) -> Census:
        assert tally.vocabulary is not None
        ids = np.flatnonzero(tally.seen())
        values = np.array([float(word.split()[-1]) for word in tally.vocabulary.spell(ids)])
        order = np.argsort(values)
        return Census(values[order], tally.take(ids[order]))


def _spelled(code: int) -> str:
    return str(code) if code <= LARGEST else f"numbers like {_VALUES[code]:g}"
