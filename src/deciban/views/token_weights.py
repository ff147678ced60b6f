"""The view of a text that gives each token a fitted weight, where counts give it evidence.

One support vector machine reads all of a column's words, runs of words and runs of characters.
Each sort is then a view of its own, so that tuning decides how far to trust it. An update starts
the machine from the weights so far, and a token moves less the more rows have had it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from deciban.counts import Counts, Saved, Tally, Vocabulary
from deciban.forms import TokenSum
from deciban.kernels.arrays import Floats, Ints, owners
from deciban.kernels.bags import Bags, summed
from deciban.kernels.svm import Singles, fit_svms
from deciban.progress import announce
from deciban.tables import Column
from deciban.tables.kinds import kinds_like
from deciban.tables.tags import EVERY
from deciban.views.base import Evidence, Fitted, LeftOut
from deciban.views.token_table import TokenTable
from deciban.views.tokens import TokenView

#: What the machine pays for a row inside its margin.
_COST_OF_CLASSES, _COST_OF_TAGS = 0.25, 0.08
#: However little an update is trusted, a new class must have some weights for its words.
_LEAST_COST = 0.03
#: Puts a margin on the scale of log odds, where the penalties on the views' weights suit it.
_SCALE = 4.0
#: The sorts of token are taken in turn while these last: their occurrences, and their weights.
_MOST_OCCURRENCES, _MOST_WEIGHTS = 3_000_000, 24_000_000
#: A tag's machine visits its own rows, and no more others than this, or than its share of this.
_MOST_OTHERS, _OTHERS_OF_ALL_TAGS = 30_000, 1_500_000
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
        x, n_classes = _side_by_side(sorts), len(counts.classes)
        ends = np.cumsum([len(sort.ids) for sort in sorts])[:-1]
        start = np.vstack([sort.start(n_classes) for sort in sorts]) if rows.n_earlier else None
        n_folds, n_passes = _effort(rows, x)
        folds = rows.held_out(n_folds)
        tested = [[sort.tested(held) for sort in sorts] for held in folds]
        evidence = np.zeros((len(sorts), n_classes, len(rows.labels)), np.float32)
        final = np.zeros((x.width, n_classes), np.float32)
        cost = (_COST_OF_CLASSES if rows.tagged is None else _COST_OF_TAGS) / len(sorts)
        for classes, fold, found in machines(x, counts, rows, cost, folds, n_passes, start):
            if fold is None:
                final[:, classes] = found
                continue
            for line, own, part in zip(evidence, tested[fold], np.split(found, ends), strict=True):
                line[classes, folds[fold]] = _SCALE * summed(own, part.astype(np.float64)).T
        tables = (
            sort.fitted(part) for sort, part in zip(sorts, np.split(final, ends), strict=True)
        )
        return list(zip(tables, evidence, strict=True))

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
class _Features:
    """Some rows' tokens of one sort. Feature i is token `ids[i]` of the vocabulary.

    It counts as its `value` over the root of the row's number of tokens or, where the row is held
    out, of those that are `known` from other rows.
    """

    bags: Bags
    vocabulary: Vocabulary
    ids: Ints
    values: Floats
    lengths: Floats
    known: Ints
    table: TokenTable | None

    @classmethod
    def of(
        cls, bags: Bags, counted: Tally, rows: LeftOut, table: TokenTable | None, most: int
    ) -> "_Features":
        """From bags that hold no id twice. Only the `most` frequent tokens get a feature."""
        assert counted.vocabulary is not None
        if rows.n_earlier:
            bags, ids = bags.compacted()
        else:
            ids = np.arange(bags.width)
        owner, lengths = owners(bags.starts), np.diff(bags.starts)
        n_new, n_old = np.bincount(bags.ids, minlength=len(ids)), np.zeros(len(ids))
        if rows.n_earlier:
            shares = counted.sums(ids) * _rows_per_count(counted) / counted.rows.sum()
            own = np.bincount(bags.ids, (rows.amounts / np.sqrt(lengths.clip(1)))[owner], len(ids))
            is_old = counted.sums(ids) > own * (1 + 1e-6) * _classes_per_row(rows)
            n_old = (shares * (rows.n_earlier + len(lengths)) - n_new).clip(1) * is_old
        idf = np.log((1 + rows.n_earlier + len(lengths)) / (1 + n_old + n_new)).clip(0) + 1
        idf /= np.sqrt(idf**2 @ n_new / max(len(bags.ids), 1)) or 1.0
        is_known = (n_old > 0) | ((n_new > 1) & (not rows.is_small_update))
        known = np.bincount(owner, is_known[bags.ids], len(lengths))
        # Many machines cannot each afford the tokens of a single row.
        kept = n_new > 0
        if rows.tagged is not None and not rows.n_earlier:
            kept, lengths = is_known, known
        if np.count_nonzero(kept) > most:
            kept[np.argsort(-n_new, kind="stable")[most:]] = False
        features = (np.cumsum(kept, dtype=np.int32) - 1)[bags.ids]
        starts, wanted = bags.starts, kept[bags.ids]
        if not wanted.all():
            starts, features = np.append(0, np.cumsum(wanted))[starts], features[wanted]
        values = (idf / np.sqrt(1 + _STIFFNESS * n_old))[kept]
        table = table and table.under(counted.vocabulary)
        found = Bags(starts, features, len(values))
        return cls(found, counted.vocabulary, ids[kept], values, lengths, known, table)

    def start(self, n_classes: int) -> Singles:
        """The weights so far, on the scale of the features."""
        if self.table is None:
            return np.zeros((len(self.ids), n_classes), np.float32)
        weights = self.table.weights(self.vocabulary, self.ids)
        return np.asarray(weights / (_SCALE * self.values[:, None]), np.float32)

    def tested(self, rows: Ints) -> Bags:
        """Some rows as they are scored where they are held out."""
        bags = self.bags.take(rows)
        roots = np.sqrt(self.known[rows].clip(1))[owners(bags.starts)]
        return replace(bags, values=self.values[bags.ids] / roots)

    def fitted(self, weights: Singles) -> TokenTable:
        """The table with these weights of the features."""
        weights *= _SCALE * self.values[:, None]
        if self.table is None:
            return TokenTable.rounded(self.vocabulary, self.ids, weights)
        return self.table.changed(self.ids, weights)


def _classes_per_row(rows: LeftOut) -> float:
    """At most how often a row is counted, which is once for each of its tags and once more."""
    return 1.0 if rows.tagged is None else float(np.diff(rows.tagged.indptr).max())


def _affordable(
    views: Sequence[tuple[TokenWeights, TokenTable | None]],
    column: Column,
    counts: Counts,
    rows: LeftOut,
) -> list[_Features]:
    """The features of the first few views. Words are taken however often they occur."""
    found, n_occurrences, room = list[_Features](), 0, _MOST_WEIGHTS // len(counts.classes)
    # An update has no choice of views, and rare tokens say little about one tag among many.
    takes_all = bool(rows.n_earlier) or rows.tagged is not None
    for family, table in views:
        bags, counted = family.bags(column, counts, rows)[0], family._counted(column, counts)[0]
        n_occurrences += len(bags.ids)
        if found and n_occurrences > _MOST_OCCURRENCES and not takes_all:
            break
        most = room // len(views) if takes_all else bags.width
        features = _Features.of(bags, counted, rows, table, most)
        if sum(len(sort.ids) for sort in [*found, features]) > room:
            break
        found.append(features)
    return found


def _side_by_side(sorts: Sequence[_Features]) -> Bags:
    """Each row's features of every sort in one bag, with their values."""
    starts, width = np.sum([sort.bags.starts for sort in sorts], axis=0), 0
    ids, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
    free = starts[:-1].copy()
    for sort in sorts:
        own, sizes = sort.bags, np.diff(sort.bags.starts)
        places = np.arange(len(own.ids)) + (free - own.starts[:-1]).repeat(sizes)
        ids[places] = own.ids + width
        values[places] = sort.values[own.ids] * (sort.lengths.clip(1) ** -0.5).repeat(sizes)
        free, width = free + sizes, width + own.width
    return Bags(starts, ids, width, values)


def _effort(rows: LeftOut, x: Bags) -> tuple[int, int]:
    """The folds, and the passes over each. Many rows need fewer, and much text fewer still."""
    if len(rows.labels) < 5000:
        return 5, 3
    if rows.tagged is not None:
        return 3, 2
    return (3, 1) if len(x.ids) > 1_750_000 else (4, 2)


def machines(
    x: Bags,
    counts: Counts,
    rows: LeftOut,
    cost: float,
    folds: list[Ints],
    n_passes: int,
    start: Singles | None,
) -> Iterator[tuple[slice, int | None, Singles]]:
    """Some classes, a fold, and their weights (features, classes) from the rows outside that fold.

    The fold None has the weights to keep. Classes share one machine, and each tag has its own.
    """
    every, random = np.arange(len(rows.labels)), np.random.default_rng(rows.seed)
    taught = [np.delete(every, held) for held in folds]
    # A row that has no part in the loss, as a description has none, still teaches.
    costs = np.where(rows.weights > 0, rows.weights, 1.0)
    costs = cost * (costs.clip(_LEAST_COST) if rows.n_earlier else costs)

    def passes(some: Ints) -> Ints:
        return np.concatenate([random.permutation(some) for _ in range(n_passes)])

    if rows.tagged is None:
        schedules = map(passes, [*taught, every])
        fits = fit_svms(x, rows.labels, len(counts.classes), costs, schedules, start)
        for fold, weights in enumerate(fits):
            announce("Weighing words", fold / (len(folds) + 1))
            yield slice(None), fold if fold < len(folds) else None, weights
        return
    # One feature says how rare a tag is. In an update it is too small to move from its start.
    constant = 1e-3 if rows.n_earlier else 1.0
    x, tagged, total = _with_constant(x, constant), rows.tagged.tocsc(), counts.keys.index(EVERY)
    most = min(_MOST_OTHERS, _OTHERS_OF_ALL_TAGS // len(counts.classes))
    for tag in np.flatnonzero((counts.weights > 0) & (counts.weights < counts.weights[total])):
        announce("Weighing words", tag / len(counts.classes))
        labels = np.zeros(len(every), np.int32)
        labels[tagged.indices[tagged.indptr[tag] : tagged.indptr[tag + 1]]] = 1
        # A rare tag's rows count for more, or the machine would hardly learn them.
        share = counts.weights[tag] / counts.weights[total]
        own_costs = costs * np.where(labels, share**-0.5, 1.0)
        first = np.zeros((x.width, 2), np.float32)
        first[:-1, 1] = 0.0 if start is None else start[:, tag]
        first[-1, 1] = (share**0.5 - 1 + share) / (share**0.5 + 1 - share) / constant
        first[:, 0] = -first[:, 1]
        visited = []
        for some in [*taught, every] if rows.n_earlier or not taught else taught:
            own, others = some[labels[some] > 0], some[labels[some] == 0]
            visited.append(np.append(own, random.permutation(others)[: max(most, len(own))]))
        fits = fit_svms(x, labels, 2, own_costs, map(passes, visited), first)
        found = [weights[:-1, 1:] for weights in fits]
        for fold, weights in enumerate(found[: len(folds)]):
            yield slice(tag, tag + 1), fold, weights
        # The mean of the folds spares a first fit one machine in four.
        kept = found[-1] if len(found) > len(folds) else np.mean(found, axis=0)
        yield slice(tag, tag + 1), None, kept


def _with_constant(x: Bags, value: float) -> Bags:
    assert x.values is not None
    ends, starts = x.starts[1:], x.starts + np.arange(len(x.starts))
    ids, values = np.insert(x.ids, ends, x.width), np.insert(x.values, ends, value)
    return Bags(starts, ids, x.width + 1, values)
