"""Which views a model has, and how far it trusts each."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from deciban.counts import Counts, Measure
from deciban.counts.saved import expect
from deciban.families import Family
from deciban.forms import Form
from deciban.kernels.arrays import Floats, log
from deciban.tables import Schema


@dataclass(frozen=True)
class View:
    """One family's reading of a column, or of a pair. It has a weight per class once tuned."""

    family: Family
    columns: tuple[str, ...]
    weights: tuple[float, ...] | None = None

    def measures(self, schema: Schema) -> Sequence[Measure[Any]]:
        return self.family.measures(schema[self.columns[0]])

    def forms(self, schema: Schema, counts: Counts) -> Sequence[Form]:
        """The score before any weight."""
        return self.family.forms(schema[self.columns[0]], counts)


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
class Tuning:
    """The classes, by key, for which the weights were fitted, with their rows and biases then."""

    classes: tuple[str, ...]
    rows: tuple[float, ...]
    biases: tuple[float, ...]
    reference: Reference | None = None

    def aligned(self, values: Sequence[float], counts: Counts) -> Floats:
        """One value for each present class. A class that came after tuning gets the mean."""
        known, mean = dict(zip(self.classes, values, strict=True)), float(np.mean(values))
        return np.array([known.get(key, mean) for key in counts.keys])

    def offsets(self, counts: Counts) -> Floats:
        """What each class's bias adds to the log of its share."""
        shares = np.array(self.rows) / sum(self.rows)
        return self.aligned(np.array(self.biases) - log(shares), counts)


@dataclass(frozen=True)
class Recipe:
    """Textbook recipes have one view per column, no weights and no tuning."""

    views: tuple[View, ...]
    tuning: Tuning | None = None

    def measures(self, schema: Schema) -> list[Measure[Any]]:
        """What the views need counted, each once."""
        return list(dict.fromkeys(m for view in self.views for m in view.measures(schema)))

    def weighted_forms(self, view: View, schema: Schema, counts: Counts) -> Sequence[Form]:
        forms = view.forms(schema, counts)
        if view.weights is None or self.tuning is None:
            return forms
        weights = self.tuning.aligned(view.weights, counts)
        return [form.weighted(weights) for form in forms] if weights.any() else []
