"""What the families that only tuning chooses have in common."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from deciban.counts import Arrays, Axis, Counts, Saved
from deciban.families.base import Family
from deciban.forms import Form
from deciban.kernels.arrays import Floats, Ints
from deciban.tables import Batch, Column

#: (classes, rows), in single precision because tuning holds it for every view at once.
Evidence: TypeAlias = NDArray[np.float32]

#: An update with under this share of the rows is scored by what was fitted before it, not in folds.
_SMALL_UPDATE = 0.1


@dataclass(frozen=True, eq=False)
class LeftOut:
    """Rows that the counts include, each to be scored as if one copy of it had not been seen.

    `amounts` is the weight of that copy in the counts, and `unit` that of a typical one.
    `weights` is how much each row matters in the loss, and is 0 for a description. Rows with one
    number in `groups` are related, and must be left out together. `deal` gives each row's fold.
    """

    batch: Batch
    labels: Ints
    amounts: Floats
    weights: Floats
    unit: float
    deal: Callable[["LeftOut", int], Ints]
    groups: Ints | None = None
    #: Rows that have no label, for the views that make `guesses`.
    unlabelled: Batch | None = None
    #: In a model of tags: a sparse 1 for each of a row's classes, (rows, classes).
    tagged: Any = None
    #: In an update: how many rows the weights had learned before these.
    n_earlier: float = 0.0
    #: The counts before the update, if those are to score its rows.
    earlier: Counts | None = None
    seed: int = 0
    cache: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def is_small_update(self) -> bool:
        return len(self.labels) < max(_SMALL_UPDATE * self.n_earlier, 10 * bool(self.n_earlier))

    def held_out(self, n_folds: int) -> list[Ints]:
        """The rows of each fold that has any. A row with no part in the loss is in none."""
        folds = 0 if self.is_small_update else self.deal(self, n_folds)
        folds = np.where(self.weights > 0, folds, -1)
        return [np.flatnonzero(folds == fold) for fold in np.unique(folds[folds >= 0])]

    def take(self, rows: Ints) -> "LeftOut":
        return replace(
            self,
            batch=self.batch.take(rows),
            labels=self.labels[rows],
            amounts=self.amounts[rows],
            weights=self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
            tagged=None if self.tagged is None else self.tagged[rows],
        )

    def at_most(self, n_rows: int, seed: int) -> "LeftOut":
        """So many of the rows, drawn at random whatever their classes, a group at a time."""
        if len(self.labels) <= n_rows:
            return self
        groups = np.arange(len(self.labels)) if self.groups is None else self.groups
        keys = np.random.default_rng(seed).random(groups.max() + 1)[groups]
        return self.take(np.sort(keys.argsort(kind="stable")[:n_rows]))

    def truth(self, n_classes: int) -> Evidence:
        """1 for each of a row's classes, and 0 for the others: (classes, rows)."""
        if self.tagged is not None:
            return np.asarray(self.tagged.T.toarray(), np.float32)
        return np.asarray(self.labels == np.arange(n_classes)[:, None], np.float32)

    @cached_property
    def own(self) -> Ints:
        """Where each row's own class stands in flattened evidence."""
        return self.labels.astype(np.intp) * len(self.labels) + np.arange(len(self.labels))


class Tunable(Family):
    """A family that gives its own evidence for rows that are left out."""

    is_distribution = False
    #: Whether it learns from unlabelled rows.
    guesses: ClassVar[bool] = False
    #: Whether its `left_out` keeps the rows' groups whole.
    knows_groups: ClassVar[bool] = False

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

    def with_axes(self, moved: Mapping[Axis, Axis]) -> Self:
        """This family, with other axes in the place of these."""
        return self

    @abstractmethod
    def left_out(self, column: Column, counts: Counts, rows: LeftOut) -> Evidence:
        """What `forms` would score for each row, had the counts lacked it."""


class Table(ABC):
    """What was fitted for one view, in each class. The model's weights hold it."""

    @abstractmethod
    def regrouped(self, shares: Floats) -> Self:
        """The table for other classes, each made of these shares of the old: (new, old)."""

    @abstractmethod
    def dump(self) -> Arrays:
        """The arrays to save."""


class Fitted(Tunable):
    """A family whose score needs a table that was fitted to predict, and so is no count.

    Its methods give a new table and leave the old one as it is. None is a table of zeros.
    """

    knows_groups = True

    @staticmethod
    @abstractmethod
    def fit_together(
        views: Sequence[tuple[Any, Any]], column: Column, counts: Counts, rows: LeftOut
    ) -> Sequence[tuple[Table | None, Evidence]]:
        """For each family and its table so far, the table after these rows, and their evidence.

        A column's families that share this method are fitted at once. The evidence is from fits
        that had not seen the row. Families that would cost too much are left off the end.
        """

    @abstractmethod
    def fitted_forms(self, column: Column, counts: Counts, table: Any) -> Sequence[Form]: ...

    @abstractmethod
    def without(
        self, column: Column, table: Any, before: Counts, removed: Counts, left: Counts
    ) -> Table:
        """The table less what the `removed` rows shaped."""

    @abstractmethod
    def merged(self, column: Column, sides: Sequence[tuple[Any, Counts]], counts: Counts) -> Table:
        """One table for the summed `counts`, from each side's table and counts."""

    @abstractmethod
    def restore(self, saved: Saved, n_classes: int) -> Table:
        """The inverse of the table's `dump`."""

    def forms(self, column: Column, counts: Counts) -> Sequence[Any]:
        return []

    def left_out(self, column: Column, counts: Counts, rows: LeftOut) -> Evidence:
        return self.fit_together([(self, None)], column, counts, rows)[0][1]


def centred(scores: Floats, counts: Counts) -> Floats:
    """Scores (items, classes) less their mean over the classes of `counts.centre`, in place."""
    scores -= (scores @ counts.centre.astype(scores.dtype))[:, None]
    return scores


def best_factor(
    scores: Any, targets: Any, factors: Floats, prior: Any = 0.0
) -> tuple[float, float]:
    """The factor for which softmax(prior + factor·scores) has the least log loss, and that loss.

    Both are (rows, classes), and the `targets` carry the rows' weights. The `factors` rise.

    >>> best_factor(np.log([[1.0, 3.0]]), np.array([[1.0, 9.0]]), np.arange(4.0))[0]
    2.0
    """
    scores, weights = np.ascontiguousarray(np.transpose(scores)), targets.sum(axis=1)
    prior = np.broadcast_to(prior, targets.shape).T
    own, base = np.vdot(scores, targets.T), np.vdot(prior, targets.T)

    @cache
    def loss(at: int) -> float:
        found = prior + factors[at] * scores
        top = found.max(axis=0)
        normalisers = top + np.log(np.exp(found - top).sum(axis=0))
        return float(normalisers @ weights - base - factors[at] * own)

    # The loss is convex in the factor, so it is enough to find where it stops falling.
    best = len(factors) - 1
    if loss(best) >= loss(best - 1):
        best = bisect_left(range(best), True, key=lambda at: loss(at + 1) >= loss(at))
    return float(factors[best]), loss(best)
