"""The family that chooses a family."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deciban.counts import Counts, Measure
from deciban.families.base import Family, settle
from deciban.families.bernoulli import Bernoulli
from deciban.families.categorical import Categorical
from deciban.families.histogram import Histogram
from deciban.families.lexical import checked_ngrams
from deciban.families.multinomial import Multinomial
from deciban.families.selection import best_family, selection_measures
from deciban.families.smoothing import Alpha, checked_alpha
from deciban.families.uniform import Uniform
from deciban.families.values import Values, refuse_infinity
from deciban.forms import Form
from deciban.kernels.arrays import Floats
from deciban.tables import Column
from deciban.tables.kinds import kinds_like


@dataclass(frozen=True, kw_only=True, repr=False)
class BestFit(Family):
    """The family with the best penalised likelihood, chosen again whenever the counts change.

    A column that is no number or date gets its usual family, with `alpha` and `ngrams`.

    >>> BestFit.fit([2, 3, 1, 0, 2, 4, 1, 2, 6, 3, 1, 2]).name
    'poisson'
    """

    name = "best_fit"
    kinds = kinds_like("number", "date", "boolean", "category", "text", "vector")

    alpha: Alpha | None = None
    ngrams: int | tuple[int, int] | None = None

    def __post_init__(self) -> None:
        settle(
            self,
            alpha=None if self.alpha is None else checked_alpha(self.alpha),
            ngrams=None if self.ngrams is None else checked_ngrams(self.ngrams),
        )

    def _usual(self, column: Column) -> Family:
        if column.traits.period:
            return Histogram()
        if column.traits.bag:
            return Multinomial(alpha=self.alpha, ngrams=self.ngrams)
        return (Bernoulli if column.traits.binary else Categorical)(alpha=self.alpha)

    def measures(self, column: Column) -> Sequence[Measure[Any]]:
        if column.traits.period or not column.traits.continuous:
            return self._usual(column).measures(column)
        return selection_measures(column)

    def choice(self, column: Column, counts: Counts) -> Family:
        """The family that models the column under these counts."""
        if column.traits.period or not column.traits.continuous:
            return self._usual(column)
        return best_family(column, counts)

    def forms(self, column: Column, counts: Counts) -> Sequence[Form]:
        return self.choice(column, counts).forms(column, counts)

    def parameters(self, column: Column, counts: Counts) -> dict[str, Floats]:
        return self.choice(column, counts).parameters(column, counts)

    def summary(self, column: Column, counts: Counts) -> str:
        chosen = self.choice(column, counts)
        return ", ".join(filter(None, [chosen.name, chosen.summary(column, counts)]))

    def per_class(self, column: Column, counts: Counts) -> Iterator[Family]:
        for found in self.choice(column, counts).per_class(column, counts):
            yield Uniform(**found.given) if isinstance(found, Uniform) else found

    def draw(
        self, column: Column, counts: Counts, sizes: Sequence[int], rng: np.random.Generator
    ) -> list[Any]:
        return self.choice(column, counts).draw(column, counts, sizes, rng)

    @property
    def _own_kinds(self) -> tuple[str, ...]:
        return ("number",)

    def _for_values(self, values: Values) -> Family:
        refuse_infinity(values)
        return self
