"""Bounded summaries of a number's values that are the same however the rows are split."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from deciban.counts.base import Measure, Refusal, Statistic, regroup, remainder
from deciban.counts.saved import Arrays, Saved, expect
from deciban.counts.tally import LevelsOf, Tally
from deciban.counts.vocabulary import Vocabulary
from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.codes import binned, cross
from deciban.tables import Batch

MOST_KEYS = 1024

#: A census counts whole numbers up to this, and every other as the stand-in of its sort: a negative
#: whole number, a negative fraction, a proportion, a fraction above one, or a large whole number.
_LARGEST = 4095
STAND_INS = (-1.0, -0.5, 0.5, 1.5, _LARGEST + 1.0)

Keys = NDArray[np.int64]
_MAGNITUDE = np.int64(2**63 - 1)


def _mirrored(bits: Keys) -> Keys:
    """A float's bits as an integer that sorts as the float does, and back again."""
    return bits ^ ((bits >> 63) & _MAGNITUDE)


def _coarsened(keys: Keys) -> tuple[Keys, int]:
    """Sorted keys without the fewest low bits that leave few enough, and how many bits that is."""
    changes = (keys[1:] ^ keys[:-1]).view(np.uint64)
    shift = 0
    if len(changes) >= MOST_KEYS:
        shift = int(np.partition(changes, -MOST_KEYS)[-MOST_KEYS]).bit_length()
    return np.concatenate([keys[:1], keys[1:][changes >> np.uint64(shift) != 0]]) >> shift, shift


class Sketch(Statistic):
    """`table[i, c]` is the weight in class c of the values from `lows[i]` to `highs[i]`.

    A key is a float's order-preserving bits without the lowest `shift`. With few distinct values
    nothing is dropped, and the sketch is exact. Subtracting cannot restore dropped bits.
    """

    def __init__(self, keys: Keys, shift: int, table: Floats) -> None:
        self.keys, self.shift, self.table = keys, shift, table

    @property
    def rows(self) -> Floats:  # type: ignore[override]
        return np.asarray(self.table.sum(axis=0))

    @property
    def lows(self) -> Floats:
        return _mirrored(self.keys << self.shift).view(np.float64)

    @property
    def highs(self) -> Floats:
        return _mirrored(self.keys << self.shift | (1 << self.shift) - 1).view(np.float64)

    def edges(self, n_bins: int) -> Floats:
        """Edges of about `n_bins` bins of equal weight, each closed above.

        A value that holds more than one bin's share of the weight gets a bin to itself.
        """
        weights = self.table.sum(axis=1)
        if len(weights) < 2:
            return np.zeros(0)
        share = weights.sum() / n_bins
        # The nudge keeps rounding in the weights from moving an edge.
        place = np.floor((np.cumsum(weights) - weights / 2) / share + 1e-7)
        heavy = weights > share * (1 + 1e-7)
        cuts = np.flatnonzero((np.diff(place) > 0) | heavy[:-1] | heavy[1:])
        below, above = self.highs[cuts], self.lows[cuts + 1]
        return np.clip(below / 2 + above / 2, below, np.nextafter(above, -np.inf))

    def binned(self, edges: Floats) -> Floats:
        """The weight in each bin of edges that this sketch gave: (bins, classes)."""
        table = np.zeros((len(edges) + 1, self.table.shape[1]))
        np.add.at(table, np.searchsorted(edges, self.lows), self.table)
        return table

    def regrouped(self, sources: Ints) -> "Sketch":
        return Sketch(self.keys, self.shift, regroup(self.table, sources))

    def scaled(self, factor: float) -> "Sketch":
        return Sketch(self.keys, self.shift, self.table * factor)

    def _on(self, keys: Keys, shift: int) -> Floats:
        table = np.zeros((len(keys), self.table.shape[1]))
        np.add.at(table, np.searchsorted(keys, self.keys >> shift - self.shift), self.table)
        return table

    def _keys_with(self, other: "Sketch", shift: int) -> Keys:
        return np.union1d(self.keys >> shift - self.shift, other.keys >> shift - other.shift)

    def plus(self, other: "Sketch", spent: bool = False) -> "Sketch":
        shift = max(self.shift, other.shift)
        keys, more = _coarsened(self._keys_with(other, shift))
        shift += more
        return Sketch(keys, shift, self._on(keys, shift) + other._on(keys, shift))

    def minus(self, other: "Sketch") -> "Sketch":
        if other.shift > self.shift:
            raise Refusal(other.rows.argmax(), "it never learned so many different values")
        keys = self._keys_with(other, self.shift)
        before, removed = self._on(keys, self.shift), other._on(keys, self.shift)
        after = remainder(before, removed, lambda _: "a value")
        kept = after.any(axis=1)
        return Sketch(keys[kept], self.shift if kept.any() else 0, after[kept])

    def dump(self) -> Arrays:
        return {"keys": self.keys, "shift": np.array(self.shift), "table": self.table}


@dataclass(frozen=True)
class SketchOf(Measure[Sketch]):
    """The value sketch of a number or a date."""

    column: str

    def count(self, batch: Batch, labels: Ints, n_classes: int) -> Sketch:
        values = batch.numbers(self.column) + 0.0  # Adding zero turns -0.0 into 0.0.
        present = ~np.isnan(values)
        exact = _mirrored(values.view(np.int64))
        keys, shift = _coarsened(np.sort(exact[present]))
        codes = np.where(present, np.searchsorted(keys, exact >> shift), -1)
        return Sketch(keys, shift, cross(codes, len(keys), labels, n_classes, batch.weights))

    def empty(self, n_classes: int) -> Sketch:
        return Sketch(np.zeros(0, np.int64), 0, np.zeros((0, n_classes)))

    def restore(self, saved: Saved, n_classes: int) -> Sketch:
        keys, shift = saved.integers("keys", None).astype(np.int64), int(saved.integers("shift"))
        sketch = Sketch(keys, shift, saved.counts("table", len(keys), n_classes))
        expect(
            0 <= shift < 63
            and len(keys) <= MOST_KEYS
            and (keys[1:] > keys[:-1]).all()
            and (keys << shift >> shift == keys).all()
            and not np.isnan(sketch.lows[1:]).any(),
            f"the value sketch of {self.column!r} is impossible",
        )
        return sketch


@dataclass(frozen=True)
class CensusOf(LevelsOf):
    """Enough to tell which supports hold a column, and to score small counts exactly."""

    def count(self, batch: Batch, labels: Ints, n_classes: int) -> Tally:
        x = batch.numbers(self.column)
        whole = x == np.floor(x)
        sorts = [whole & (x < 0), x < 0, ~whole & (x < 1), ~whole & (x > 1), x > _LARGEST]
        x = np.select(sorts, STAND_INS, x) + 0.0
        seen = np.unique(x[~np.isnan(x)])
        names = [f"numbers like {n:g}" if n in STAND_INS else f"{n:g}" for n in seen.tolist()]
        codes = np.where(np.isnan(x), -1, binned(seen, x))
        table = cross(codes, len(seen), labels, n_classes, batch.weights)
        return Tally.of(table, None, Vocabulary(names))

    def census(self, tally: Tally) -> tuple[Floats, Floats]:
        """A value of each sort that was seen, in order, and its weight in each class."""
        assert tally.vocabulary is not None
        ids = np.flatnonzero(tally.seen())
        values = np.array([float(word.split()[-1]) for word in tally.vocabulary.spell(ids)])
        return np.sort(values), tally.take(ids[np.argsort(values)])
