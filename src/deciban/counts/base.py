"""What all statistics share. Classes run along the last axis of every array."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Self, SupportsIndex, TypeVar

import numpy as np
from numpy.typing import NDArray

from deciban.counts.saved import Arrays, Saved
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.kernels.codes import cross
from deciban.tables import Batch
from deciban.tables.tags import EVERY


class Statistic(ABC):
    """Raw sums over rows, per class, with no smoothing. Once made, it never changes."""

    #: The weight of the rows that were counted, which leaves out those with a missing cell.
    rows: Floats

    @abstractmethod
    def regrouped(self, sources: Ints) -> Self:
        """A copy whose class j is class `sources[j]` of this one, or empty where that is -1."""

    @abstractmethod
    def plus(self, other: Self, spent: bool = False) -> Self:
        """The sum with a statistic of the same classes.

        This one is `spent` if nothing else holds it or any part of it, so that it may be reused.
        """

    @abstractmethod
    def minus(self, other: Self) -> Self:
        """What is left without `other`. Raises `Refusal` if that was never counted."""

    @abstractmethod
    def scaled(self, factor: float) -> Self:
        """The statistic of the same rows, had each weighed so many times as much."""

    def joined(self, other: Self) -> Self:
        """The sum with another regrouping of the same statistic, so that their classes merge."""
        return self.plus(other)

    @abstractmethod
    def dump(self) -> Arrays:
        """The arrays to save."""


Kept = TypeVar("Kept", bound=Statistic, covariant=True)


class Measure(ABC, Generic[Kept]):
    """What to count. Measures are hashable values, so views that need the same one share it."""

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)  # type: ignore[attr-defined]

    @abstractmethod
    def count(self, batch: Batch, labels: Ints, n_classes: int) -> Kept:
        """The statistic of a batch, whose row i is of class `labels[i]`."""

    @classmethod
    def count_many(
        cls, measures: Sequence[Self], batch: Batch, labels: Ints, n_classes: int
    ) -> Sequence[Kept]:
        """`count` for several measures of this type, which may be quicker together."""
        return [measure.count(batch, labels, n_classes) for measure in measures]

    @abstractmethod
    def empty(self, n_classes: int) -> Kept:
        """The statistic of no rows."""

    @abstractmethod
    def restore(self, saved: Saved, n_classes: int) -> Kept:
        """The inverse of `dump`."""


@dataclass
class Refusal(Exception):
    """Why rows cannot be subtracted from the class at `position`."""

    position: SupportsIndex
    reason: str
    remedy: str = "Forget only rows that the model learned, with the same labels and weights."


def regroup(array: NDArray[Any], sources: Ints) -> NDArray[Any]:
    """The classes at `sources`, with zeros where that is -1."""
    if not array.shape[-1]:
        return np.zeros((*array.shape[:-1], len(sources)), array.dtype)
    found = array.take(sources, axis=-1)
    found[..., sources < 0] = 0
    return found


def slack(amounts: Floats) -> Floats:
    """How far rounding may have moved sums of this size. It never hides a whole row."""
    return np.minimum(1e-9 * amounts, 0.01)


def remainder(
    have: Floats, removed: Floats, name: Callable[[int], str] | None = None, classes: Any = None
) -> Floats:
    """`have - removed`, exactly zero where only rounding is left. Refuses to go below zero.

    `name` says what a position on the first axis counts. Without an axis of classes, `classes`
    gives that of each count.
    """
    left = have - removed
    left[np.abs(left) <= slack(removed)] = 0.0
    if (left < 0).any():
        where = np.argwhere(left < 0)[0].tolist()
        position = where[-1] if classes is None else classes[where[0]]
        what = name(where[0]) if name else "rows"
        raise Refusal(position, f"the count of {what} would fall below zero")
    return left


def class_weights(batch: Batch, labels: Ints, n_classes: int, rows: Flags | None = None) -> Floats:
    """The weight in each class of all the batch's rows, or of those flagged."""
    codes = None if rows is None or rows.all() else rows.astype(np.int32) - 1
    return cross(codes, 1, labels, n_classes, batch.weights)[0]  # type: ignore[no-any-return]


def originals(batch: Batch) -> Floats | None:
    """A 1 on one copy of each row, where rows were repeated for each of their tags."""
    labels = batch.labels
    if labels is None or EVERY not in labels.values:
        return None
    return np.asarray(labels.codes == labels.values.index(EVERY), np.float64)
