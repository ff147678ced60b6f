"""The view of a text that gives each token a fitted weight, where counts give it evidence."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from deciban.counts import Arrays, Counts, Saved
from deciban.counts.saved import expect
from deciban.counts.token_table import TokenTable
from deciban.forms import TokenSum
from deciban.kernels.arrays import Floats, Ints
from deciban.tables import Column
from deciban.tables.kinds import kinds_like
from deciban.views.base import Evidence, LeftOut
from deciban.views.tokens import TokenView


@dataclass(frozen=True, kw_only=True, repr=False)
class TokenWeights(TokenView):
    """The weights of a row's known tokens, summed, over the root of their number.

    It folds into the table of the counts of the same tokens. A token or a class that came after
    tuning weighs nothing. The `table` has a column for each of `classes`. Views that differ only
    in the tokens that they have forgotten are equal.
    """

    name = "token weights"
    kinds = kinds_like("text")
    deals_folds = True

    classes: tuple[str, ...] = ()
    table: Any = field(default=None, compare=False)

    @property
    def title(self) -> str:
        return f"{self.runs}, fitted"

    def forms(self, column: Column, counts: Counts) -> list[TokenSum]:
        if self.table is None:
            return []
        vocabulary, position = counts[self.measures(column)[0]].vocabulary, _places(self.classes)
        places = np.array([position.get(key, -1) for key in counts.keys])

        def scores(ids: Ints) -> Floats:
            weights: Floats = self.table.weights(vocabulary, ids)
            return (
                weights
                if tuple(counts.keys) == self.classes
                else weights[:, places] * (places >= 0)
            )

        return [self.summing(column, counts, scores)]

    def left_out(self, column: Column, counts: Counts, rows: LeftOut) -> Evidence:
        """Fitting the table leaves this in the cache."""
        return rows.cache.pop((self, column.name))  # type: ignore[no-any-return]

    def after_forgetting(self, column: Column, removed: Counts, left: Counts) -> Self:
        (measure,) = self.measures(column)
        return replace(
            self, table=self.table and self.table.without(removed[measure], left[measure])
        )

    def merged(self, other: Self, column: Column, counts: Counts) -> Self:
        counted = counts[self.measures(column)[0]]
        return replace(self, table=self.table and self.table.merged(other.table, counted))

    def split(self) -> tuple[Self, Arrays]:
        return replace(self, table=None), {} if self.table is None else self.table.dump()

    def joined(self, saved: Saved) -> Self:
        expect(self.table is None, "its weights of words are not arrays")
        if not self.classes:
            return self
        return replace(self, table=TokenTable.restore(saved, self.order, len(self.classes)))

    def summary(self, column: Column, counts: Counts) -> str:
        return ""


def _places(keys: tuple[str, ...]) -> dict[str, int]:
    return {key: place for place, key in enumerate(keys)}
