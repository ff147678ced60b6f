"""The views of a model of tags. Each scores a tag against the rows without it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from deciban.counts import Axis, Bins, Counts, Measure
from deciban.counts.saved import expect
from deciban.families import Family
from deciban.forms import Lookup, TokenSum
from deciban.forms.linear import Linear
from deciban.kernels.arrays import Floats, Ints
from deciban.tables import Column
from deciban.tables.kinds import kinds_like
from deciban.tables.tags import EVERY
from deciban.views.cells import CellTable, LevelTable
from deciban.views.meaning import FittedMeaning
from deciban.views.token_weights import TokenWeights
from deciban.views.tokens import tokeniser_of

_LEAST_SHARE = 1e-9


def tag_shares(counts: Counts) -> Floats:
    """The share of the rows that each class has, kept away from 0 and 1."""
    every = counts.weights[counts.keys.index(EVERY)]
    return np.asarray((counts.weights / every).clip(_LEAST_SHARE, 1 - _LEAST_SHARE))


@dataclass(frozen=True, kw_only=True, repr=False)
class TagOdds(Family):
    """An item scores the log of how far it multiplies a tag's odds.

    `shrinkage` is added to its count on the rarer side, and in proportion to that on the other.
    """

    is_distribution = False

    shrinkage: float

    def __post_init__(self) -> None:
        expect(0 < self.shrinkage < math.inf, "a view's smoothing is out of range")

    def evidence(self, tagged: Any, every: Any, shares: Any) -> Any:
        """From the counts of some items with each tag, (items, tags), and in all rows, (items,)."""
        rows = self.shrinkage / np.minimum(shares, 1 - shares)
        others = np.maximum(every[:, None] - tagged, 0)
        return np.log1p(tagged / (rows * shares)) - np.log1p(others / (rows * (1 - shares)))

    def _scores(self, table: Floats, counts: Counts) -> Floats:
        every = counts.keys.index(EVERY)
        scores: Floats = self.evidence(table, table[:, every], tag_shares(counts))
        scores[:, every] = 0.0
        return scores


@dataclass(frozen=True, kw_only=True, repr=False)
class TagCells(TagOdds):
    """The counts of some bins or, without them, of a category's levels."""

    name = "tag cells"
    kinds = CellTable.kinds

    bins: Bins | None = None

    @property
    def _counted(self) -> CellTable | LevelTable:
        return LevelTable() if self.bins is None else CellTable(axes=(self.bins,))

    @property
    def title(self) -> str:
        return self._counted.title

    def measures(self, column: Column) -> list[Measure[Any]]:
        return [*self._counted.measures(column)]

    def grid(self, column: Column, counts: Counts) -> tuple[Axis, ...]:
        return self._counted.table(column, counts)[0]

    def forms(self, column: Column, counts: Counts) -> list[Lookup]:
        axes, table = self._counted.table(column, counts)
        return [Lookup(axes, self._scores(table, counts))]

    def summary(self, column: Column, counts: Counts) -> str:
        return self._counted.summary(column, counts)


@dataclass(frozen=True, kw_only=True, repr=False)
class TagTokens(TagOdds):
    """The counts of a row's known tokens, summed, over the root of their number."""

    name = "tag tokens"
    kinds = kinds_like("text", "vector")

    order: int = 1
    characters: bool = False

    @property
    def tokens(self) -> TokenWeights:
        """The view of fitted weights for the same tokens, with which this one shares a table."""
        return TokenWeights(order=self.order, characters=self.characters)

    @property
    def title(self) -> str:
        return self.tokens.runs

    def measures(self, column: Column) -> list[Measure[Any]]:
        return [*self.tokens.measures(column)]

    def forms(self, column: Column, counts: Counts) -> list[TokenSum]:
        counted = counts[self.tokens.measures(column)[0]]

        def scores(ids: Ints) -> Floats:
            return self._scores(counted.take(ids), counts)

        return [self.tokens.summing(column, counts, scores)]

    def summary(self, column: Column, counts: Counts) -> str:
        noun = "entries" if column.width else "words" if self.order == 1 else self.title
        return f"{counts[self.tokens.measures(column)[0]].n_seen:,} {noun}"


@dataclass(frozen=True, kw_only=True, repr=False)
class TagMeaning(FittedMeaning):
    """A fitted slope for each entry of a vector and each tag, with no discriminant beneath it."""

    name = "tag meaning"

    def forms(self, column: Column, counts: Counts) -> list[Linear]:
        position = {key: at for at, key in enumerate(self.classes)}
        padded = np.pad(self._table.astype(np.float64), [(0, 0), (0, 1)])
        table = padded[:, [position.get(key, -1) for key in counts.keys]]
        words = tokeniser_of(column) if self.encoder else None
        return [Linear(self.measures(column)[0], table[:-1], table[-1], words)]
