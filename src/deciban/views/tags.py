"""The views of a model of tags. Each scores a tag against the rows without it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from deciban.counts import Bins, Counts, Measure
from deciban.counts.axes import cells
from deciban.counts.saved import expect
from deciban.forms import Linear, Lookup, TokenSum
from deciban.kernels.arrays import Floats
from deciban.kernels.bags import Bags
from deciban.kernels.svm import Features
from deciban.tables import Column
from deciban.tables.kinds import kinds_like
from deciban.tables.tags import EVERY
from deciban.views.base import Evidence, LeftOut, Tunable
from deciban.views.cells import CellTable, LevelTable
from deciban.views.machines import machines
from deciban.views.meaning import FittedMeaning, Slopes
from deciban.views.tokens import TokenView, tokeniser_of

_LEAST_SHARE = 1e-9
#: In typical rows of the tag.
_SHRINKAGE_OF_TOKENS, _SHRINKAGE_OF_CELLS = 2.0, 1.0
_COST_OF_MEANING = 0.02
#: The machine of meaning moves half as far for a new row once it has learned so many.
_SETTLED_ROWS = 2000


def tag_shares(counts: Counts) -> Floats:
    """The share of the rows that each class has, kept away from 0 and 1."""
    every = counts.weights[counts.keys.index(EVERY)]
    return np.asarray((counts.weights / every).clip(_LEAST_SHARE, 1 - _LEAST_SHARE))


def _n_folds(rows: LeftOut) -> int:
    return 5 if len(rows.labels) < 5000 else 3


@dataclass(frozen=True, kw_only=True, repr=False)
class TagOdds(Tunable):
    """An item scores the log of how far it multiplies a tag's odds.

    `shrinkage` is added to its count on the rarer side, and in proportion to that on the other.
    """

    shrinkage: float = 1.0

    def __post_init__(self) -> None:
        expect(0 < self.shrinkage < math.inf, "a view's smoothing is out of range")

    def _scores(self, table: Any, counts: Counts) -> Any:
        """From the counts of some items in each class: (items, classes)."""
        every, shares = counts.keys.index(EVERY), tag_shares(counts).astype(table.dtype)
        shares = shares.clip(max=1 - np.finfo(table.dtype).eps)
        rows = self.shrinkage / np.minimum(shares, 1 - shares)
        others = np.maximum(table[:, [every]] - table, 0)
        scores = np.log1p(table / (rows * shares)) - np.log1p(others / (rows * (1 - shares)))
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

    def with_axes(self, moved: Mapping[Any, Any]) -> Self:
        return replace(self, bins=moved.get(self.bins, self.bins))

    def forms(self, column: Column, counts: Counts) -> list[Lookup]:
        axes, table = self._counted.table(column, counts)
        return [Lookup(axes, self._scores(table, counts))]

    def smoothed(self, column: Column, counts: Counts, rows: LeftOut) -> tuple[Self, float]:
        view = replace(self, shrinkage=_SHRINKAGE_OF_CELLS * rows.unit)
        table = self._counted.table(column, counts)[1]
        # What the column says for the tag that it suits best, since each tag has its own columns.
        gains = (table * view._scores(table, counts)).sum(axis=0) / np.sqrt(counts.weights + 1e-9)
        return view, float(gains.max())

    def left_out(self, column: Column, counts: Counts, rows: LeftOut) -> Evidence:
        axes, table = self._counted.table(column, counts)
        if self.name not in rows.cache:
            rows.cache[self.name] = rows.truth(len(counts.classes)).T * rows.amounts[:, None]
        rest = (table[cells(axes, rows.batch)] - rows.cache[self.name]).clip(0)
        return np.asarray(self._scores(rest.astype(np.float32), counts).T)

    def summary(self, column: Column, counts: Counts) -> str:
        return self._counted.summary(column, counts)


@dataclass(frozen=True, kw_only=True, repr=False)
class TagTokens(TagOdds, TokenView):
    """The counts of a row's known tokens, summed, over the root of their number."""

    name = "tag tokens"
    kinds = kinds_like("text", "vector")
    knows_groups = True

    def __post_init__(self) -> None:
        TagOdds.__post_init__(self)
        TokenView.__post_init__(self)

    @property
    def title(self) -> str:
        return self.runs

    def forms(self, column: Column, counts: Counts) -> list[TokenSum]:
        counted = counts[self.measures(column)[0]]
        return [self.summing(column, counts, lambda ids: self._scores(counted.take(ids), counts))]

    def smoothed(self, column: Column, counts: Counts, rows: LeftOut) -> tuple[Self, None]:
        length = max(float(self.bags(column, counts, rows)[2].mean()), 1.0)
        return replace(self, shrinkage=_SHRINKAGE_OF_TOKENS * rows.unit / length**0.5), None

    def left_out(self, column: Column, counts: Counts, rows: LeftOut) -> Evidence:
        """A fold's evidence is worked out from the counts of all the rows, less its own."""
        counted, every = counts[self.measures(column)[0]], counts.keys.index(EVERY)
        bags, amounts, _ = self.bags(column, counts, rows)
        found = np.zeros((len(amounts), len(counts.classes)), np.float32)
        for held in rows.held_out(_n_folds(rows)):
            some, ids = bags.take(held).compacted()
            x, n_known = some.matrix().astype(np.float32).tocsc(), np.zeros(len(held))
            own = x.T @ rows.tagged[held].multiply(amounts[held, None]).tocsr()
            # Most tokens are in no other fold, and need no more than this look.
            places = np.flatnonzero(counted.sums(ids) > own.sum(axis=1) * (1 + 1e-6))
            for block in counted.blocks(places):
                rest = (counted.take(ids[block]) - own[block].toarray()).clip(0).astype(np.float32)
                found[held] += x[:, block] @ self._scores(rest, counts)
                n_known += x[:, block] @ (rest[:, every] > 0)
            found[held] /= np.sqrt(n_known.clip(1))[:, None]
        return found.T


class TagMeaning(FittedMeaning):
    """A fitted slope for each entry of a vector and each tag, with no discriminant beneath it."""

    name = "tag meaning"

    def smoothed(self, column: Column, counts: Counts, rows: LeftOut) -> tuple[Self, None]:
        return self, None

    def forms(self, column: Column, counts: Counts) -> list[Linear]:
        return []

    def fitted_forms(self, column: Column, counts: Counts, table: Slopes) -> list[Linear]:
        words = tokeniser_of(column) if self.encoder else None
        return [Linear(self.measures(column)[0], table.slopes, table.constant, words)]

    @staticmethod
    def fit_together(
        views: Sequence[tuple[Any, Slopes | None]], column: Column, counts: Counts, rows: LeftOut
    ) -> list[tuple[Slopes, Evidence]]:
        ((family, table),) = views
        (measure,) = family.measures(column)
        sums, every = counts[measure], counts.keys.index(EVERY)
        centre = sums.means()[:, every]
        spread = np.trace(sums.products) / (sums.rows.sum() or 1.0) - centre @ centre
        length = math.sqrt(max(spread, 0) * (1 + rows.n_earlier / _SETTLED_ROWS)) or 1.0
        x = (measure.vectors(rows.batch) - centre) * measure.present(rows.batch)[:, None] / length
        starts, ids = np.arange(len(x) + 1) * x.shape[1], np.tile(np.arange(x.shape[1]), len(x))
        bags, squares = Bags(starts, ids, x.shape[1], x.ravel()), (x**2).sum(axis=1)
        start = table.slopes * length / 2 if table else None
        part = Features(bags, np.ones(x.shape[1]), np.ones(len(x)), squares, start)
        ((weights, sums),) = machines([part], counts, rows, _COST_OF_MEANING, (_n_folds(rows), 2))
        slopes = 2 / length * weights.astype(np.float64)
        return [(Slopes(slopes, -centre @ slopes), 2 * sums)]
