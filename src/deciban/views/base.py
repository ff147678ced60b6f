"""What the families that only tuning chooses have in common."""

import math
from abc import abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from deciban.counts import Arrays, Counts, Saved
from deciban.families.base import Family
from deciban.kernels.arrays import Floats, Ints
from deciban.tables import Batch, Column

#: (classes, rows), in single precision because tuning holds it for every view at once.
Evidence: TypeAlias = NDArray[np.float32]


def dealt(labels: Ints, groups: Ints | None, n_folds: int) -> Ints:
    """Each row's fold, when rows or whole groups are dealt round in the order of their labels.

    >>> dealt(np.array([0, 0, 1, 0, 1]), np.array([5, 5, 6, 7, 8]), 2).tolist()
    [0, 0, 0, 1, 1]
    """
    groups = np.arange(len(labels)) if groups is None else groups
    _, first, places = np.unique(groups, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(labels[first], kind="stable"))[places] % n_folds)


@dataclass(frozen=True, eq=False)
class LeftOut:
    """Rows that the counts include, each to be scored as if one copy of it had not been seen.

    `amounts` is the weight of that copy in the counts, and `unit` that of a typical one.
    `weights` is how much each row matters in the loss, and is 0 for a description. Rows with one
    number in `groups` are related, and must be left out together.
    """

    batch: Batch
    labels: Ints
    amounts: Floats
    weights: Floats
    unit: float
    groups: Ints | None = None
    #: Rows that have no label, for the views that make `guesses`.
    unlabelled: Batch | None = None
    cache: dict[Any, Any] = field(default_factory=dict, repr=False)

    def folds(self, n_folds: int) -> Ints:
        """Each row's fold. The classes are dealt evenly, and no group is parted."""
        return dealt(self.labels, self.groups, n_folds)

    def held_out(self, n_folds: int) -> list[Ints]:
        """The rows of each fold that has any. A row with no part in the loss is in none."""
        folds = np.where(self.weights > 0, self.folds(n_folds), -1)
        return [np.flatnonzero(folds == fold) for fold in np.unique(folds[folds >= 0])]

    def at_most(self, n_rows: int, seed: int) -> "LeftOut":
        """So many of the rows, drawn at random whatever their classes, a group at a time."""
        if len(self.labels) <= n_rows:
            return self
        groups = np.arange(len(self.labels)) if self.groups is None else self.groups
        keys = np.random.default_rng(seed).random(groups.max() + 1)[groups]
        kept = np.sort(keys.argsort(kind="stable")[:n_rows])
        parts = self.batch.take(kept), self.labels[kept], self.amounts[kept], self.weights[kept]
        return LeftOut(
            *parts, self.unit, None if self.groups is None else groups[kept], self.unlabelled
        )

    @cached_property
    def own(self) -> Ints:
        """Where each row's own class stands in flattened evidence."""
        return self.labels.astype(np.intp) * len(self.labels) + np.arange(len(self.labels))

    @cached_property
    def is_even(self) -> bool:
        """Whether the same amount is left out of every row."""
        return bool((self.amounts == self.amounts[0]).all())


@dataclass(frozen=True, kw_only=True, repr=False)
class Tunable(Family):
    """A family whose leave-one-out evidence has a closed form."""

    is_distribution = False
    #: Whether it learns from unlabelled rows.
    guesses: ClassVar[bool] = False
    #: Whether it is fitted on the rows, so that only its own `left_out` can hold a group out.
    deals_folds: ClassVar[bool] = False

    @property
    def least_weight(self) -> float:
        """Evidence is never turned round. Only a shared score may have a negative weight."""
        return -math.inf if self.is_shared else 0.0

    @property
    def is_shared(self) -> bool:
        """Whether its score is the same in every class, so that only weights tell them apart."""
        return False

    def smoothed(self, column: Column, counts: Counts, rows: LeftOut) -> tuple[Self, float | None]:
        """This family with the smoothing that suits the counts.

        With it comes the leave-one-out log likelihood that it gains alone, if that is known.
        """
        return self, None

    def after_forgetting(self, column: Column, removed: Counts, left: Counts) -> Self:
        """This family, without what it holds of the things that are now wholly forgotten."""
        return self

    def merged(self, other: Self, column: Column, counts: Counts) -> Self:
        """The family for the summed counts of two models, which may have forgotten apart."""
        return self

    def split(self) -> tuple[Self, Arrays]:
        """This family as it is saved: its options, and the arrays that are too large for those."""
        return self, {}

    def joined(self, saved: Saved) -> Self:
        """The inverse of `split`."""
        return self

    @abstractmethod
    def left_out(self, column: Column, counts: Counts, rows: LeftOut) -> Evidence:
        """What `forms` would score for each row, had the counts lacked it."""


def centred(scores: Floats, counts: Counts) -> Floats:
    """Scores (items, classes) less their mean over the classes that have rows, in place."""
    present = counts.weights > 0
    scores -= (scores @ (present / max(present.sum(), 1)))[:, None]
    return scores
