"""Guessing the classes of rows that have no label, from a model and from each row's neighbours.

Teaching a model its own guesses only hardens its mistakes. What it did not know is which rows
lie together, so the guesses are first averaged among neighbours. Where there is no encoder,
`GuessedWords` is the view of a text that learns from them.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from deciban.counts import Counts, Saved, Tally, TokensOf, Vocabulary
from deciban.forms import TokenSum
from deciban.forms.base import summed_scores
from deciban.kernels.arrays import Floats, Ints, log
from deciban.kernels.bags import Bags, distinct
from deciban.kernels.logistic import RIDGE, Singles, fit_logistic, probabilities
from deciban.tables import Batch, Column
from deciban.tables.kinds import kinds_like
from deciban.views.base import Evidence, Fitted, LeftOut, best_factor, centred
from deciban.views.token_table import TokenTable
from deciban.views.tokens import tokeniser_of

FOLDS = 5
#: What a guessed row counts for, beside a labelled one.
GUESS_WEIGHT = 0.3

_NEIGHBOURS = 10
_SIMILARITIES_AT_ONCE = 8_000_000
#: In each round a row takes this share of its guess from its neighbours.
_FROM_NEIGHBOURS, _ROUNDS = 0.8, 10
#: Similarities, and in the end guesses, are raised to this power to favour the clearest.
_POWER = 3
_EXTRA_ROWS = (4.0, 10.0)
_TEMPERATURES = 2.0 ** np.arange(-3, 1.6, 0.5)
_MOST_WORDS = 20_000
#: The first guesses read runs of so many characters within words, which suit few labels better.
_RUNS = (3, 4, 5)
#: Logistic regression on a few texts is too unsure of new ones.
_BOLDNESS = 1.5


def neighbours(x: Any) -> Any:
    """The symmetric, normalised graph of each row's nearest. `x` has dense or sparse unit rows."""
    from scipy import sparse

    n = x.shape[0]
    k, step = min(_NEIGHBOURS, n - 1), max(_SIMILARITIES_AT_ONCE // n, 1)
    nearest, strengths = np.zeros((n, k), np.int32), np.zeros((n, k), np.float32)
    for start in range(0, n if k else 0, step):
        similar = x[start : start + step] @ x.T
        similar = similar.toarray() if sparse.issparse(similar) else similar
        np.fill_diagonal(similar[:, start:], -1)
        nearest[start : start + step] = best = np.argpartition(similar, -k)[:, -k:]
        strengths[start : start + step] = np.take_along_axis(similar, best, axis=1)
    edges = strengths.ravel().clip(0) ** _POWER, nearest.ravel(), np.arange(n + 1) * k
    graph = sparse.csr_array(edges, (n, n))
    graph += graph.T
    scale = sparse.diags_array((graph.sum(axis=1) + 1e-9) ** -0.5)
    return (scale @ graph @ scale).astype(np.float32)


def extra_rows(class_rows: Floats) -> float:
    """What to add to each class's rows, so that chance does not pass for a difference in share.

    This is the Dirichlet prior under which the rows are as uneven as expected.

    >>> [round(extra_rows(np.array(rows)), 1) for rows in ([14, 6, 6, 6], [95, 5], [5, 5])]
    [7.5, 4.0, 10.0]
    """
    n, k = class_rows.sum(), len(class_rows)
    dispersion = ((class_rows - n / k) ** 2).sum() / max(n / k * (k - 1), 1e-9)
    return float(np.clip((n - dispersion) / max(dispersion - 1, 1e-9) / k, *_EXTRA_ROWS))


def guesses(graph: Any, scores: Any, class_rows: Floats) -> Singles:
    """Each row's shares of the classes, from a model's evidence for them: (rows, classes)."""
    class_rows = class_rows + extra_rows(class_rows)
    own = spread = probabilities(np.add(scores, np.log(class_rows), dtype=np.float32))
    for _ in range(_ROUNDS):
        spread = _FROM_NEIGHBOURS * (graph @ spread) + (1 - _FROM_NEIGHBOURS) * own
    # Without this, a class that was guessed a little too often would swallow its neighbours.
    # The labelled rows count too, since a few unlabelled ones need not hold every class.
    spread *= (class_rows / (spread.sum(axis=0) + class_rows)).astype(np.float32)
    return probabilities(_POWER * np.log(spread))


def held_out_factor(
    scores: Floats, counts: Counts, rows: LeftOut, factors: Floats
) -> tuple[float, float]:
    """The best factor on some held-out evidence (rows, classes) beside the shares, and its loss."""
    targets = rows.truth(len(counts.classes)).T * rows.weights[:, None]
    return best_factor(scores, targets, factors, log(counts.weights).clip(-700))


def hurts(guessed: Floats, plain: Floats, counts: Counts, rows: LeftOut) -> bool:
    """Whether held-out labels are predicted worse when the guesses have half of the say."""
    mixed = held_out_factor((guessed + plain) / 2, counts, rows, _TEMPERATURES)[1]
    return mixed > held_out_factor(plain, counts, rows, _TEMPERATURES)[1]


class GuessedWords(Fitted):
    """Weights for the words of the unlabelled rows, summed, over the root of their number.

    They are fitted to the labelled rows and to guesses. An update brings no unlabelled rows, and
    leaves them as they are.
    """

    name = "guessed words"
    kinds = kinds_like("text")
    guesses = True

    def measures(self, column: Column) -> list[TokensOf]:
        return []

    def fitted_forms(self, column: Column, counts: Counts, table: TokenTable) -> list[TokenSum]:
        vocabulary = table.vocabulary
        measure = TokensOf(column.name, "binary", tokeniser_of(column))
        uncounted = Tally.of(np.zeros((len(vocabulary), len(counts.classes))), None, vocabulary)
        known = np.bincount(table.ids, minlength=len(vocabulary)) > 0
        scores = partial(table.weights, vocabulary)
        return [TokenSum(measure, uncounted, scores, known.take, power=0.5)]

    @staticmethod
    def fit_together(
        views: Sequence[tuple[Any, Any]], column: Column, counts: Counts, rows: LeftOut
    ) -> list[tuple[TokenTable | None, Evidence]]:
        ((family, table),), n_classes = views, len(counts.classes)
        guessed, plain = np.zeros((2, rows.batch.n_rows, n_classes))
        if table is not None:
            forms = family.fitted_forms(column, counts, table)
            guessed = summed_scores(forms, rows.batch, n_classes)
        elif pool := rows.unlabelled and _Pool.of(column, rows.unlabelled):
            x, every = pool.features(column, rows.batch), np.arange(rows.batch.n_rows)
            targets = rows.truth(n_classes).T
            weights = np.ones(len(every)) if rows.batch.weights is None else rows.batch.weights
            weights = weights / rows.unit
            for held in rows.held_out(FOLDS):
                rest = np.delete(every, held)
                first, second = pool.fitted(x[rest], targets[rest], weights[rest])
                plain[held], guessed[held] = x[held] @ first, x[held] @ second
            if hurts(guessed, plain, counts, rows):
                guessed[:] = 0.0
            else:
                found = pool.fitted(x, targets, weights)[1] * pool.idf[:, None]
                table = TokenTable.of(pool.vocabulary, np.arange(len(found)), found)
        return [(table, centred(guessed, counts).T.astype(np.float32))]

    def without(
        self, column: Column, table: TokenTable, before: Counts, removed: Counts, left: Counts
    ) -> TokenTable:
        """Every label shaped every guess, so all the weights fall with the square of the rows."""
        share = max(left.weights.sum() / before.weights.sum(), 1e-9)
        return replace(table, step=table.step * share**2)

    def merged(
        self, column: Column, sides: Sequence[tuple[TokenTable, Counts]], counts: Counts
    ) -> TokenTable:
        return sides[0][0]

    def restore(self, saved: Saved, n_classes: int) -> TokenTable:
        return TokenTable.restore(saved, 1, n_classes)


class _Pool:
    """The unlabelled rows as TF-IDF, over the words that occur in two of them or more."""

    def __init__(self, column: Column, batch: Batch, words: list[str], rows_with: Ints) -> None:
        self.vocabulary, idf = Vocabulary(words), np.log((1 + batch.n_rows) / (1 + rows_with)) + 1
        # It is scaled so that a typical occurrence counts 1.
        self.idf = (idf / np.sqrt(np.average(idf**2, weights=rows_with))).astype(np.float32)
        x = self.features(column, batch)
        self.x = x[np.diff(x.indptr) > 0]
        self.graph, self.spelling = neighbours(_unit_rows(self.x)), _spelling(words)

    @classmethod
    def of(cls, column: Column, batch: Batch) -> "_Pool | None":
        if (key := (cls, column.name)) not in batch.cache:
            split = tokeniser_of(column).split(batch, column.name)
            rows_with = np.bincount(_incidence(split.ids, split.starts, len(split.words)).indices)
            ids = np.argsort(-rows_with, kind="stable")[:_MOST_WORDS]
            ids = ids[rows_with[ids] > 1]
            words = [split.words[i] for i in ids.tolist()]
            batch.cache[key] = cls(column, batch, words, rows_with[ids]) if words else None
        return batch.cache[key]  # type: ignore[no-any-return]

    def features(self, column: Column, batch: Batch) -> Any:
        split = tokeniser_of(column).split(batch, column.name)
        ids = self.vocabulary.word_ids(split.words)[split.ids]
        x = _unit_rows(_incidence(ids, split.starts, len(self.idf)))
        x.data *= self.idf[x.indices]
        return x

    def fitted(self, x: Any, targets: Singles, weights: Floats) -> tuple[Singles, Singles]:
        """The words' weights from some labelled rows, and then from the guesses too."""
        from scipy import sparse

        def fit(x: Any, targets: Singles, weights: Floats) -> Singles:
            start = np.broadcast_to(np.log(weights @ targets + 0.5), targets.shape)
            return fit_logistic(x, targets, weights, start, RIDGE)

        spelled = x @ self.spelling
        used = np.unique(spelled.indices)
        first = self.spelling[:, used] @ fit(spelled[:, used], targets, weights)
        guessed = guesses(self.graph, _BOLDNESS * (self.x @ first), weights @ targets)
        weights = np.append(weights, np.full(len(guessed), GUESS_WEIGHT))
        return first, fit(sparse.vstack([x, self.x], "csr"), np.vstack([targets, guessed]), weights)


def _incidence(ids: Ints, starts: Ints, width: int) -> Any:
    """A 1 for each id that a row has. An id of -1 is skipped."""
    return distinct(Bags(starts, ids, width)).matrix().astype(np.float32)


def _unit_rows(matrix: Any) -> Any:
    found = matrix.copy()
    found.data /= np.repeat(np.sqrt(matrix.power(2).sum(axis=1)), np.diff(matrix.indptr))
    return found


def _spelling(words: list[str]) -> Any:
    """Each word as a unit vector of its runs of characters: (words, runs)."""
    numbers: dict[str, int] = {}
    ids, starts = [], [0]
    for word in (f" {word[:30]} " for word in words):
        runs = (word[i : i + n] for n in _RUNS for i in range(len(word) - n + 1))
        ids += [numbers.setdefault(run, len(numbers)) for run in runs]
        starts.append(len(ids))
    return _unit_rows(_incidence(np.array(ids), np.array(starts), len(numbers)))
