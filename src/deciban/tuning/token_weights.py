"""Fitting a weight for each token of a text, with evidence for rows that the fit has not seen.

One support vector machine reads all of a column's words, runs of words and runs of characters.
Each sort is then a view of its own, so that tuning decides how far to trust it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from deciban.counts import Counts
from deciban.counts.token_table import TokenTable
from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.bags import Bags, summed
from deciban.kernels.svm import Singles, fit_svms
from deciban.model import View
from deciban.progress import announce
from deciban.tables import Column, Schema
from deciban.views.base import LeftOut
from deciban.views.token_weights import TokenWeights

_COST = 0.25
#: The folds, and the passes over each. Many rows need fewer of both, and much text fewer still.
_QUICKEST, _MUCH_TEXT = (3, 1), 1_750_000
_THOROUGH, _QUICK, _MANY_ROWS = (5, 3), (4, 2), 5000
#: Puts a margin on the scale of log odds, where the penalties on the views' weights suit it.
_SCALE = 4.0
#: The sorts of token are taken in turn while these last: their occurrences, and their weights.
_MOST_OCCURRENCES, _MOST_WEIGHTS = 3_000_000, 24_000_000


@dataclass(frozen=True, eq=False)
class Features:
    """Some rows' tokens of one sort. Feature i is token `ids[i]` of the counts.

    It counts as its `idf` over the root of the row's number of tokens or, where the row is held
    out, of those that are `known` from other rows.
    """

    bags: Bags
    ids: Ints
    idf: Floats
    known: Ints

    @classmethod
    def of(cls, bags: Bags) -> "Features":
        """From bags that hold no id twice."""
        frequencies, sizes = np.bincount(bags.ids, minlength=bags.width), np.diff(bags.starts)
        ids = np.flatnonzero(frequencies)
        features = (np.cumsum(frequencies > 0, dtype=np.int32) - 1)[bags.ids]
        frequencies = frequencies[ids]
        idf = np.log((1 + len(sizes)) / (1 + frequencies)) + 1
        idf /= np.sqrt(idf**2 @ frequencies / max(len(features), 1)) or 1.0
        lone = bags.starts.searchsorted(np.flatnonzero((frequencies == 1)[features]), "right") - 1
        known = sizes - np.bincount(lone, minlength=len(sizes))
        return cls(Bags(bags.starts, features, len(ids)), ids, idf, known)

    def held_out(self, rows: Ints, weights: Singles) -> Floats:
        """The scores of some rows under weights for the features: (rows, classes)."""
        bags = self.bags.take(rows)
        sums = summed(replace(bags, values=self.idf[bags.ids]), weights)  # type: ignore[arg-type]
        return np.asarray(sums / np.sqrt(np.maximum(self.known[rows], 1))[:, None])


def _side_by_side(sorts: Sequence[Features]) -> Bags:
    """Each row's features of every sort in one bag, with their values."""
    starts, width = np.sum([sort.bags.starts for sort in sorts], axis=0), 0
    ids, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
    free = starts[:-1].copy()
    for sort in sorts:
        own, sizes = sort.bags, np.diff(sort.bags.starts)
        places = np.arange(len(own.ids)) + (free - own.starts[:-1]).repeat(sizes)
        ids[places] = own.ids + width
        values[places] = sort.idf[own.ids] * (np.maximum(sizes, 1) ** -0.5).repeat(sizes)
        free, width = free + sizes, width + own.width
    return Bags(starts, ids, width, values)


def with_token_weights(
    views: Sequence[View], schema: Schema, counts: Counts, rows: LeftOut, seed: int
) -> list[View]:
    """The views, with those of token weights fitted, or left out where they would cost too much."""
    fitted: dict[View, View] = {}
    families = {view: view.family for view in views if isinstance(view.family, TokenWeights)}
    for name in dict.fromkeys(view.columns[0] for view in families):
        own = {view: family for view, family in families.items() if view.columns == (name,)}
        found = _fitted(list(own.values()), schema[name], counts, rows, seed)
        fitted |= {v: replace(v, family=family) for v, family in zip(own, found, strict=False)}
    return [
        fitted[view] if isinstance(view.family, TokenWeights) else view
        for view in views
        if not isinstance(view.family, TokenWeights) or view in fitted
    ]


def _affordable(
    families: list[TokenWeights], column: Column, counts: Counts, rows: LeftOut
) -> list[Features]:
    """The features of the first few families. Words are taken however often they occur."""
    found, n_occurrences, n_weights = list[Features](), 0, 0
    for family in families:
        bags = family.bags(column, counts, rows)[0]
        n_occurrences += len(bags.ids)
        if found and n_occurrences > _MOST_OCCURRENCES:
            break
        features = Features.of(bags)
        if (n_weights := n_weights + len(features.ids) * len(counts.classes)) > _MOST_WEIGHTS:
            break
        found.append(features)
    return found


def _fitted(
    families: list[TokenWeights], column: Column, counts: Counts, rows: LeftOut, seed: int
) -> list[TokenWeights]:
    if not (sorts := _affordable(families, column, counts, rows)):
        return []
    x = _side_by_side(sorts)
    ends = np.cumsum([len(sort.ids) for sort in sorts])[:-1]
    n_classes, random = len(counts.classes), np.random.default_rng(seed)
    # A row that has no part in the loss, as a description has none, still teaches.
    costs = np.where(rows.weights > 0, rows.weights, 1.0) * (_COST / len(sorts))
    n_folds, n_epochs = _THOROUGH if len(costs) < _MANY_ROWS else _QUICK
    n_folds, n_epochs = _QUICKEST if len(x.ids) > _MUCH_TEXT else (n_folds, n_epochs)
    folds, every = rows.held_out(n_folds), np.arange(len(costs))
    taught = [*(np.delete(every, held) for held in folds), every]
    schedules = (np.concatenate([random.permutation(t) for _ in range(n_epochs)]) for t in taught)
    fits = (np.split(w, ends) for w in fit_svms(x, rows.labels, n_classes, costs, schedules))
    evidence = [np.zeros((n_classes, len(every)), np.float32) for _ in sorts]
    for fold, held in enumerate(folds):
        announce("Weighing words", fold / (n_folds + 1))
        for line, sort, part in zip(evidence, sorts, next(fits), strict=True):
            line[:, held] = _SCALE * sort.held_out(held, part).T
    found = []
    for family, sort, part, line in zip(families, sorts, next(fits), evidence, strict=False):
        vocabulary = counts[family.measures(column)[0]].vocabulary
        assert vocabulary is not None
        part *= _SCALE * sort.idf[:, None]
        table = TokenTable.of(vocabulary, sort.ids, part)
        found.append(replace(family, classes=tuple(counts.keys), table=table))
        rows.cache[found[-1], column.name] = line
    return found
