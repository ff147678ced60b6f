"""The view of a text that gives each token a fitted weight, where counts give it evidence.

One support vector machine reads all of a column's words, runs of words and runs of characters.
Each sort is then a view of its own, so that tuning decides how far to trust it. An update starts
the machine from the weights so far, and a token moves less the more rows have had it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deciban.counts import Counts, Saved, Tally, Vocabulary
from deciban.forms import TokenSum
from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.bags import Bags, holders, summed
from deciban.kernels.codes import recoded
from deciban.kernels.svm import Features, Singles
from deciban.tables import Column
from deciban.tables.kinds import kinds_like
from deciban.tables.tags import EVERY
from deciban.views.base import Evidence, Fitted, LeftOut
from deciban.views.machines import machines
from deciban.views.token_table import TokenTable
from deciban.views.tokens import TokenView

#: What the machine pays for a row inside its margin.
_COST_OF_CLASSES, _COST_OF_TAGS = 0.25, 0.08
#: Puts a margin on the scale of log odds, where the penalties on the views' weights suit it.
_SCALE = 4.0
#: The sorts of token are taken in turn while these last: their occurrences, and their weights.
_MOST_OCCURRENCES, _MOST_WEIGHTS = 3_000_000, 24_000_000
#: Each earlier row that had a token adds this to the curvature that holds its weight in place.
_STIFFNESS = 0.05
#: A weight is taken to rest on its class's n rows as (n / (n + _FEW_ROWS)) ** _STEEPNESS.
_FEW_ROWS, _STEEPNESS = 5, 3


@dataclass(frozen=True, kw_only=True, repr=False)
class TokenWeights(Fitted, TokenView):
    """The weights of a row's known tokens, summed, over the root of their number.

    It folds into the table of the counts of the same tokens.
    """

    name = "token weights"
    kinds = kinds_like("text")

    @property
    def title(self) -> str:
        return f"{self.runs}, fitted"

    def _counted(self, column: Column, counts: Counts) -> tuple[Tally, Vocabulary]:
        counted = counts[self.measures(column)[0]]
        assert counted.vocabulary is not None
        return counted, counted.vocabulary

    def fitted_forms(self, column: Column, counts: Counts, table: TokenTable) -> list[TokenSum]:
        vocabulary = self._counted(column, counts)[1]
        table = table.under(vocabulary)
        return [self.summing(column, counts, lambda ids: table.weights(vocabulary, ids))]

    @staticmethod
    def fit_together(
        views: Sequence[tuple["TokenWeights", TokenTable | None]],
        column: Column,
        counts: Counts,
        rows: LeftOut,
    ) -> list[tuple[TokenTable, Evidence]]:
        if not (sorts := _affordable(views, column, counts, rows)):
            return []
        cost = (_COST_OF_CLASSES if rows.tagged is None else _COST_OF_TAGS) / len(sorts)
        parts = [sort.features for sort in sorts]
        found = machines(parts, counts, rows, cost, _effort(rows, parts, len(counts.classes)))
        return [sort.fitted(*own) for sort, own in zip(sorts, found, strict=True)]

    def without(
        self, column: Column, table: TokenTable, before: Counts, removed: Counts, left: Counts
    ) -> TokenTable:
        """A weight falls with the rows that it rests on, in many small removals as in one large."""
        (counted, vocabulary), (gone, theirs) = (
            self._counted(column, c) for c in (before, removed)
        )
        table, rest = table.under(vocabulary), self._counted(column, left)[0]
        ids = np.sort(vocabulary.ids_of(theirs)[gone.seen()])
        for some in counted.blocks(ids[ids >= 0]):
            then, now = (t.take(some) * _rows_per_count(counted) for t in (counted, rest))
            weights = table.weights(vocabulary, some)
            plus, minus = weights.clip(min=0), weights.clip(max=0)
            kept = plus * _remaining(then, now)
            if EVERY in before.keys:
                every = [before.keys.index(EVERY)]
                minus *= _remaining(then[:, every] - then, now[:, every] - now)
            else:
                minus *= ((kept.sum(axis=1) + 1e-9) / (plus.sum(axis=1) + 1e-9))[:, None]
            table = table.changed(some, (kept + minus) * now.any(axis=1, keepdims=True))
        return table

    def merged(
        self, column: Column, sides: Sequence[tuple[TokenTable, Counts]], counts: Counts
    ) -> TokenTable:
        """The sum of the weights of a rare token, and the mean of those of a frequent one."""
        counted, vocabulary = self._counted(column, counts)
        tables = [table.under(vocabulary).whole() for table, _ in sides]
        ids = np.unique(np.concatenate([table.ids for table in tables]))
        total = np.zeros((len(ids), len(counts.classes)), np.float32)
        for table, (_, own) in zip(tables, sides, strict=True):
            part, words = self._counted(column, own)
            sums = np.append(part.sums(), 0.0)[words.ids_of(vocabulary)[ids]]
            curvature = 1 + _STIFFNESS * sums * _rows_per_count(counted)
            total += table.weights(vocabulary, ids) * curvature[:, None]
        total /= (1 + _STIFFNESS * counted.sums(ids) * _rows_per_count(counted))[:, None]
        return TokenTable.of(vocabulary, ids, total)

    def restore(self, saved: Saved, n_classes: int, counted: Tally | None = None) -> TokenTable:
        return TokenTable.restore(saved, self.order, n_classes, counted)


def _rows_per_count(counted: Tally) -> float:
    """About how many rows a count of 1 stands for, since a token counts less in a long text."""
    return float(counted.totals.sum() / (counted.rows.sum() or 1.0))


def _remaining(then: Floats, now: Floats) -> Floats:
    """The share of a weight that stays when its rows go from so many to so many."""
    after, before = (n.clip(0) / (n.clip(0) + _FEW_ROWS) for n in (now, then))
    return np.asarray(
        np.divide(after, before, out=np.ones(now.shape), where=then > 1e-9) ** _STEEPNESS
    )


@dataclass(frozen=True, eq=False)
class _Sort:
    """Some rows' tokens of one sort. Feature i is token `ids[i]` of the vocabulary.

    A row's sum is divided by the root of its number of tokens or, where the row is held out, of
    those that are `known` from other rows.
    """

    features: Features
    vocabulary: Vocabulary
    ids: Ints
    known: Floats
    table: TokenTable | None

    @classmethod
    def of(
        cls, bags: Bags, counted: Tally, rows: LeftOut, table: TokenTable | None, most: int
    ) -> "_Sort":
        """From bags that hold no id twice. Only the `most` frequent tokens get a feature."""
        vocabulary = counted.vocabulary
        assert vocabulary is not None
        bags, ids = bags.compacted() if rows.n_earlier else (bags, np.arange(bags.width))
        lengths, n_new, n_old = np.diff(bags.starts), holders(bags, None), np.zeros(len(ids))
        if rows.n_earlier:
            shares = counted.sums(ids) * _rows_per_count(counted) / counted.rows.sum()
            own = holders(bags, rows.amounts / np.sqrt(lengths.clip(1)))
            is_old = counted.sums(ids) > own * (1 + 1e-6) * _classes_per_row(rows)
            n_old = (shares * (rows.n_earlier + len(lengths)) - n_new).clip(1) * is_old
        idf = np.log((1 + rows.n_earlier + len(lengths)) / (1 + n_old + n_new)).clip(0) + 1
        rates = idf**2 / (idf**2 @ n_new / max(len(bags.ids), 1) or 1.0) / (1 + _STIFFNESS * n_old)
        is_known = (n_old > 0) | ((n_new > 1) & (not rows.is_small_update))
        # Many machines cannot each afford the tokens of a single row.
        is_frugal = rows.tagged is not None and not rows.n_earlier
        kept = n_new > is_frugal
        if np.count_nonzero(kept) > most:
            kept[np.argsort(-n_new, kind="stable")[most:]] = False
        known, squares = summed(bags, np.column_stack([is_known, rates * kept])).T
        if not kept.all():
            places = np.where(kept, kept.cumsum() - 1, -1)
            ids, rates = ids[kept], rates[kept]
            bags = Bags(bags.starts, recoded(places, bags.ids), len(ids))
        scales = (known if is_frugal else lengths).clip(1) ** -0.5
        table = table and table.under(vocabulary)
        start = None if table is None else table.weights(vocabulary, ids) / _SCALE
        return cls(
            Features(bags, rates, scales, squares * scales**2, start), vocabulary, ids, known, table
        )

    def fitted(self, weights: Singles, sums: Evidence) -> tuple[TokenTable, Evidence]:
        """The table and the evidence, from what the machines found."""
        weights *= _SCALE
        sums *= _SCALE / np.sqrt(self.known.clip(1))
        if self.table is None:
            return TokenTable.rounded(self.vocabulary, self.ids, weights), sums
        return self.table.changed(self.ids, weights), sums


def _classes_per_row(rows: LeftOut) -> float:
    """At most how often a row is counted, which is once for each of its tags and once more."""
    return 1.0 if rows.tagged is None else float(np.diff(rows.tagged.indptr).max())


def _affordable(
    views: Sequence[tuple[TokenWeights, TokenTable | None]],
    column: Column,
    counts: Counts,
    rows: LeftOut,
) -> list[_Sort]:
    """The features of the first few views. Words are taken however often they occur."""
    found, n_occurrences, room = list[_Sort](), 0, _MOST_WEIGHTS // len(counts.classes)
    # An update has no choice of views, and rare tokens say little about one tag among many.
    takes_all = bool(rows.n_earlier) or rows.tagged is not None
    for family, table in views:
        bags, counted = family.bags(column, counts, rows)[0], family._counted(column, counts)[0]
        n_occurrences += len(bags.ids)
        if found and n_occurrences > _MOST_OCCURRENCES and not takes_all:
            break
        most = room // len(views) if takes_all else bags.width
        features = _Sort.of(bags, counted, rows, table, most)
        if sum(len(sort.ids) for sort in [*found, features]) > room:
            break
        found.append(features)
    return found


def _effort(rows: LeftOut, parts: Sequence[Features], n_classes: int) -> tuple[int, int]:
    """The folds, and the passes over each. Many rows need fewer, and much text fewer still."""
    if len(rows.labels) < 5000:
        return 5, 3
    is_much = rows.tagged is None and sum(len(x.bags.ids) for x in parts) > 1_750_000
    return 4 if n_classes < 8 else 3, 1 if is_much else 2
