"""Fixed ways to sort a column's cells into a few slots, and counts over grids of them."""

import datetime as dt
import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
from msgspec import Struct

from deciban.counts.base import Measure
from deciban.counts.saved import Saved, expect
from deciban.counts.tally import Tally
from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.codes import binned, cross
from deciban.tables import Batch

Part = Literal["weekday", "month", "hour"]

_DAY = 86_400
# The calendar repeats every 400 years.
_DAYS_PER_CYCLE = 146_097
_EPOCH = dt.date(1970, 1, 1).toordinal()


def date_part(seconds: Floats, part: Part) -> Floats:
    """The weekday (Monday is 0), month (1 to 12) or hour (0 to 23), in UTC.

    >>> [date_part(np.array([40 * 86400.0]), part).item() for part in ("weekday", "month")]
    [1.0, 2.0]
    """
    if part == "hour":
        return np.asarray(np.floor(seconds / 3600) % 24)
    days = np.floor(seconds / _DAY)
    if part == "weekday":
        return np.asarray((days + 3) % 7)
    dates = np.nan_to_num(days % _DAYS_PER_CYCLE).astype(np.int64).astype("datetime64[D]")
    return np.where(np.isnan(days), np.nan, dates.astype("datetime64[M]").astype(np.int64) % 12 + 1)


class Bins(Struct, frozen=True, dict=True, cache_hash=True, tag="bins"):
    """Ranges of a number, a boolean, a date or a part of a date, and last a slot for missing.

    Slot i holds the values above `edges[i - 1]`, up to and including `edges[i]`.
    """

    column: str
    edges: tuple[float, ...]
    part: Part | None = None
    #: Whether the bins are of one width, and the last lies beside the first.
    cyclic: bool = False
    #: Round numbers that the counted values lie between. An update adds bins beyond them.
    span: tuple[float, float] | None = None

    @classmethod
    def around(cls, column: str, period: float, n_bins: int = 96) -> "Bins":
        """Equal parts of a cycle of seconds. Each begins on its round number, as 12:00 does."""
        return cls(column, tuple(period * i / n_bins - 0.5 for i in range(1, n_bins)), cyclic=True)

    def ring_kernel(self, bandwidth: float) -> Floats:
        """How near each cyclic bin is to each, from 1 down. `bandwidth` is a share of the cycle."""
        places = np.arange(self.size - 1) / (self.size - 1)
        apart = np.abs(np.subtract.outer(places, places))
        return np.asarray(np.exp(-0.5 * (np.minimum(apart, 1 - apart) / bandwidth) ** 2))

    def __post_init__(self) -> None:
        rising = all(map(float.__lt__, map(float, self.edges), map(float, self.edges[1:])))
        expect(rising and all(map(math.isfinite, self.edges)), "the edges of bins must rise")

    @property
    def size(self) -> int:
        return len(self.edges) + 2

    def slots(self, batch: Batch) -> Ints:
        if self not in batch.cache:
            values = batch.numbers(self.column)
            values = date_part(values, self.part) if self.part else values
            # NaN sorts above infinity, and so into the last slot.
            batch.cache[self] = binned(np.array([*self.edges, np.inf]), values)
        return batch.cache[self]  # type: ignore[no-any-return]

    def slots_in(self, other: "Bins") -> Ints:
        """For each slot, that of the other axis which holds its middle, or its one end."""
        ends = np.array(self.edges or [np.mean(self.span or 0.0)])
        middles, above = ends[:-1] / 2 + ends[1:] / 2, np.nextafter(ends[-1:], np.inf)
        points = np.concatenate([ends[:1], middles, above])
        return np.append(np.searchsorted(other.edges, points[: self.size - 1]), other.size - 1)

    def slot(self, value: float | None) -> int:
        if value is None:
            return len(self.edges) + 1
        if self.part == "hour":
            value = value // 3600 % 24
        elif self.part == "weekday":
            value = (value // _DAY + 3) % 7
        elif self.part == "month":
            value = dt.date.fromordinal(_EPOCH + int(value // _DAY % _DAYS_PER_CYCLE)).month
        return bisect_left(self.edges, value)


class Levels(Struct, frozen=True, dict=True, cache_hash=True, tag="levels"):
    """A slot for each of these levels, then one for all others, and last one for missing."""

    column: str
    levels: tuple[str, ...]

    def __post_init__(self) -> None:
        expect(len(self._slots) == len(self.levels) + 1, "levels must be distinct")

    @cached_property
    def _slots(self) -> dict[str | None, int]:
        return {**{level: i for i, level in enumerate(self.levels)}, None: len(self.levels) + 1}

    @property
    def size(self) -> int:
        return len(self.levels) + 2

    def slots(self, batch: Batch) -> Ints:
        if self not in batch.cache:
            found = batch.levels(self.column)
            batch.cache[self] = self.slots_of(found.values)[found.codes]
        return batch.cache[self]  # type: ignore[no-any-return]

    def slots_of(self, levels: list[str]) -> Ints:
        """The slot of each level, and last that of a missing one, where a code of -1 finds it."""
        return np.array([self.slot(level) for level in [*levels, None]], np.int32)

    def slots_in(self, other: "Levels") -> Ints:
        """For each slot, that of the other axis which holds it."""
        return np.array([*map(other.slot, self.levels), other.size - 2, other.size - 1])

    def slot(self, value: str | None) -> int:
        return self._slots.get(value, len(self.levels))


Axis: TypeAlias = Bins | Levels


def cells(axes: tuple[Axis, ...], batch: Batch) -> Ints:
    """Each row's cell in the grid of these axes, counted with the last axis running fastest."""
    found = axes[0].slots(batch)
    for axis in axes[1:]:
        found = found * axis.size + axis.slots(batch)
    return found


@dataclass(frozen=True)
class CellsOf(Measure[Tally]):
    """The cells of a grid, flattened. Missing values have slots, so every row is counted."""

    axes: tuple[Axis, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(axis.column for axis in self.axes)

    @property
    def size(self) -> int:
        return math.prod(axis.size for axis in self.axes)

    def count(self, batch: Batch, labels: Ints, n_classes: int) -> Tally:
        return Tally.of(cross(cells(self.axes, batch), self.size, labels, n_classes, batch.weights))

    def empty(self, n_classes: int) -> Tally:
        return Tally.empty(self.size, n_classes)

    def restore(self, saved: Saved, n_classes: int) -> Tally:
        return Tally.restore(saved, self.size, n_classes)
