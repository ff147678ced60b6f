"""Which views a model has, and how far it trusts each."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from deciban.counts import Counts, Measure
from deciban.counts.ledger import RowsOf
from deciban.counts.saved import expect
from deciban.families import Family
from deciban.forms import Form
from deciban.kernels.arrays import Floats, log
from deciban.tables import Schema
from deciban.views.base import Tunable


@dataclass(frozen=True)
class View:
    """One family's reading of a column, or of a pair. It has a weight per class once tuned.

    Weights of words know nothing of a class that came after tuning, and would turn it down. So
    once there is one, every view takes its `fallback` weights, which were fitted without them.
    """

    family: Family
    columns: tuple[str, ...]
    weights: tuple[float, ...] | None = None
    fallback: tuple[float, ...] | None = None

    def measures(self, schema: Schema) -> Sequence[Measure[Any]]:
        return self.family.measures(schema[self.columns[0]])

    def forms(self, schema: Schema, counts: Counts) -> Sequence[Form]:
        """The score before any weight."""
        return self.family.forms(schema[self.columns[0]], counts)

    def after_forgetting(self, schema: Schema, removed: Counts, left: Counts) -> "View":
        if not isinstance(self.family, Tunable):
            return self
        family = self.family.after_forgetting(schema[self.columns[0]], removed, left)
        return self if family is self.family else replace(self, family=family)

    def merged(self, other: "View", schema: Schema, counts: Counts) -> "View":
        """This view for the summed counts of its model and of one with an equal view."""
        if not (isinstance(self.family, Tunable) and isinstance(other.family, Tunable)):
            return self
        return replace(
            self, family=self.family.merged(other.family, schema[self.columns[0]], counts)
        )


@dataclass(frozen=True)
class Reference:
    """Quantiles of the strangeness of held-out rows, and the weight of a typical row."""

    DIGITS: ClassVar[int] = 4

    strangeness: tuple[float, ...]
    unit: float

    def __post_init__(self) -> None:
        rising = all(a <= b for a, b in pairwise(self.strangeness))
        expect(rising and 0 < self.unit < np.inf, "its reference for familiarity is out of range")


@dataclass(frozen=True)
class HeldOut:
    """How well tuning predicted rows that it held out, and how well the prior alone does."""

    rows: int
    accuracy: float
    log_loss: float
    prior_accuracy: float
    prior_log_loss: float


@dataclass(frozen=True)
class Tuning:
    """The classes, by key, for which the weights were fitted, with their rows and biases then."""

    classes: tuple[str, ...]
    rows: tuple[float, ...]
    biases: tuple[float, ...]
    reference: Reference | None = None
    held_out: HeldOut | None = field(default=None, compare=False)
    #: What the prior adds to the rows of each class that has any.
    extra_rows: float = 0.0

    def aligned(self, values: Sequence[float], counts: Counts) -> Floats:
        """One value for each present class. A class that came after tuning gets the mean."""
        known, mean = dict(zip(self.classes, values, strict=True)), float(np.mean(values))
        return np.array([known.get(key, mean) for key in counts.keys])

    def late_classes(self, counts: Counts) -> list[Any]:
        """The classes that have rows now, and had none at tuning."""
        known, now = (
            set(self.classes),
            zip(counts.classes, counts.keys, counts.weights, strict=True),
        )
        return [label for label, key, rows in now if rows and key not in known]

    def offsets(self, counts: Counts) -> Floats:
        """What each class's bias adds to the log of its share."""
        shares = np.array(self.rows) / sum(self.rows)
        offsets = np.array(self.biases) - log(shares)
        # Biases that are the log shares leave only rounding, which is no adjustment.
        return self.aligned(offsets * (np.abs(offsets).max() > 1e-12), counts)


@dataclass(frozen=True)
class Recipe:
    """Textbook recipes have one view per column, no weights and no tuning."""

    views: tuple[View, ...]
    tuning: Tuning | None = None
    ledger: RowsOf | None = None

    def measures(self, schema: Schema) -> list[Measure[Any]]:
        """What the views need counted, each once."""
        measures = dict.fromkeys(m for view in self.views for m in view.measures(schema))
        return [*filter(None, [self.ledger]), *measures]

    def weighted_forms(self, view: View, schema: Schema, counts: Counts) -> Sequence[Form]:
        forms = view.forms(schema, counts)
        if view.weights is None or self.tuning is None:
            return forms
        weights = self.tuning.aligned(view.weights, counts)
        if view.fallback is not None and self.tuning.late_classes(counts):
            weights = self.tuning.aligned(view.fallback, counts)
        return [form.weighted(weights) for form in forms] if weights.any() else []
