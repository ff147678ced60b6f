"""What every form offers to scoring, explanations and exports."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from deciban.counts import Axis, Counts
from deciban.forms.terms import Comparison, Items, Terms
from deciban.kernels.arrays import Floats
from deciban.tables import Batch, Notes, Schema


class Form(ABC):
    """A score for each class, from the cells of a row in one column or a few."""

    #: The axes of a form that is a table.
    axes: tuple[Axis, ...] = ()

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]: ...

    @property
    @abstractmethod
    def key(self) -> Hashable:
        """Forms of one type with equal keys can be added."""

    @abstractmethod
    def plus(self, other: Self) -> Self: ...

    @abstractmethod
    def weighted(self, weights: Floats) -> Self:
        """The form with each class's score multiplied by its weight."""

    @abstractmethod
    def add(self, batch: Batch, scores: Floats) -> None:
        """Add the score of each row to `scores`: (rows, classes)."""

    @classmethod
    def add_all(cls, forms: Sequence[Self], batch: Batch, scores: Floats, notes: Notes) -> None:
        """Add all of a model's forms of this type, and note the cells that they could not use."""
        for form in forms:
            form.add(batch, scores)

    def add_shared(self, batch: Batch, scores: Floats) -> None:  # noqa: B027
        """Add what `add` leaves out of a log likelihood, since no class depends on it."""

    @abstractmethod
    def one(self, row: Mapping[str, Any]) -> Sequence[float] | None:
        """The score of one row of typed cells, or None if it gives no evidence."""

    @abstractmethod
    def terms(self, schema: Schema, batch: Batch, comparison: Comparison) -> Iterator[Terms]:
        """The score of each row taken apart, into the items of its explanation."""

    def items(self, schema: Schema, counts: Counts) -> Iterator[Items]:
        """Its scores beside the training rows that get them, as far as those were counted so."""
        return iter(())

    def masses(self, points: Floats) -> tuple[Floats, Floats] | None:
        """For the log density of a number: the points that it allows, and each class's shares."""
        return None

    def without_gaps(self) -> Self:
        """The form, where a missing cell scores 0 whatever it did in training."""
        return self

    @property
    def is_flat(self) -> bool:
        """Whether it is known to give every class the same score in every row."""
        return False

    @property
    def is_whole(self) -> bool:
        """Whether it scores only whole numbers."""
        return False

    @property
    def refusal(self) -> str | None:
        """Why it cannot be scored outside Python, if it cannot."""
        return None


def summed_scores(forms: Sequence[Form], batch: Batch, n_classes: int) -> Floats:
    """What some forms score together: (rows, classes)."""
    scores = np.zeros((batch.n_rows, n_classes))
    for form in forms:
        form.add(batch, scores)
    return scores
