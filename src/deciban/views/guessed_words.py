"""The view of a text that learns from unlabelled rows where there is no encoder."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from deciban.counts import Arrays, Counts, Saved, Tally, TokensOf, Vocabulary
from deciban.counts.saved import expect
from deciban.counts.token_table import TokenTable
from deciban.forms import TokenSum
from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.logistic import RIDGE, Singles, fit_logistic
from deciban.tables import Batch, Column
from deciban.tables.kinds import kinds_like
from deciban.views.base import Evidence, LeftOut, Tunable, centred
from deciban.views.guesses import FOLDS, GUESS_WEIGHT, guesses, hurts, neighbours
from deciban.views.tokens import tokeniser_of

_MOST_WORDS = 20_000
#: The first guesses read runs of so many characters within words, which suit few labels better.
_RUNS = (3, 4, 5)
#: Logistic regression on a few texts is too unsure of new ones.
_BOLDNESS = 1.5


@dataclass(frozen=True, kw_only=True, repr=False)
class GuessedWords(Tunable):
    """Weights for the words of the unlabelled rows, summed, over the root of their number.

    They are fitted to the labelled rows and to guesses, so they are no counts, and updates leave
    them as they are. The `table` has a column for each of `classes`.
    """

    name = "guessed words"
    kinds = kinds_like("text")
    guesses = deals_folds = True

    classes: tuple[str, ...] = ()
    table: Any = field(default=None, compare=False)

    def measures(self, column: Column) -> list[TokensOf]:
        return []

    def forms(self, column: Column, counts: Counts) -> list[TokenSum]:
        if self.table is None:
            return []
        vocabulary, position = self.table.vocabulary, {c: i for i, c in enumerate(self.classes)}
        places = np.array([position.get(key, -1) for key in counts.keys])

        def scores(ids: Ints) -> Floats:
            return np.asarray(self.table.weights(vocabulary, ids)[:, places] * (places >= 0))

        measure = TokensOf(column.name, "binary", tokeniser_of(column))
        uncounted = Tally.empty(len(vocabulary), len(places), vocabulary)
        known = np.bincount(self.table.ids, minlength=len(vocabulary)) > 0
        return [TokenSum(measure, uncounted, scores, known.take, power=0.5)]

    def smoothed(self, column: Column, counts: Counts, rows: LeftOut) -> tuple[Self, None]:
        pool = rows.unlabelled and _Pool.of(column, rows.unlabelled)
        guessed, plain = np.zeros((2, rows.batch.n_rows, len(counts.classes)))
        rows.cache[column.name, self.name] = guessed
        if not pool:
            return replace(self, classes=(), table=None), None
        x, every = pool.features(column, rows.batch), np.arange(rows.batch.n_rows)
        targets = (rows.labels[:, None] == np.arange(len(counts.classes))).astype(np.float32)
        weights = (1.0 if rows.batch.weights is None else rows.batch.weights) / rows.unit
        weights = np.broadcast_to(weights, every.shape)
        for held in rows.held_out(FOLDS):
            rest = np.delete(every, held)
            first, second = pool.fitted(x[rest], targets[rest], weights[rest])
            plain[held], guessed[held] = x[held] @ first, x[held] @ second
        if hurts(guessed, plain, counts, rows):
            guessed[:] = 0.0
            return replace(self, classes=(), table=None), None
        found = pool.fitted(x, targets, weights)[1] * pool.idf[:, None]
        table = TokenTable.of(pool.vocabulary, np.arange(len(found)), found)
        return replace(self, classes=tuple(counts.keys), table=table), None

    def left_out(self, column: Column, counts: Counts, rows: LeftOut) -> Evidence:
        return np.asarray(centred(rows.cache[column.name, self.name], counts).T, np.float32)

    def split(self) -> tuple[Self, Arrays]:
        return replace(self, table=None), {} if self.table is None else self.table.dump()

    def joined(self, saved: Saved) -> Self:
        expect(self.table is None, "its weights of words are not arrays")
        if not self.classes:
            return self
        return replace(self, table=TokenTable.restore(saved, 1, len(self.classes)))


class _Pool:
    """The unlabelled rows as TF-IDF, over the words that occur in two of them or more."""

    def __init__(self, column: Column, batch: Batch, words: list[str], rows_with: Ints) -> None:
        self.vocabulary, self.idf = Vocabulary(words), _idf(rows_with, batch.n_rows)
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
    from scipy import sparse

    ends = np.append(0, np.cumsum(ids >= 0))[starts]
    ones = np.ones(ends[-1], np.float32)
    matrix = sparse.csr_array((ones, ids[ids >= 0], ends), (len(starts) - 1, width))
    matrix.sum_duplicates()
    matrix.data[:] = 1.0
    return matrix


def _unit_rows(matrix: Any) -> Any:
    found = matrix.copy()
    found.data /= np.repeat(np.sqrt(matrix.power(2).sum(axis=1)), np.diff(matrix.indptr))
    return found


def _idf(rows_with: Any, n_rows: float) -> Singles:
    """Scaled so that a typical occurrence counts 1."""
    idf = np.log((1 + n_rows) / (1 + rows_with)) + 1
    return np.asarray(idf / np.sqrt(idf**2 @ rows_with / rows_with.sum()), np.float32)


def _spelling(words: list[str]) -> Any:
    """Each word as a unit vector of its runs of characters: (words, runs)."""
    numbers: dict[str, int] = {}
    ids, starts = [], [0]
    for word in (f" {word[:30]} " for word in words):
        runs = (word[i : i + n] for n in _RUNS for i in range(len(word) - n + 1))
        ids += [numbers.setdefault(run, len(numbers)) for run in runs]
        starts.append(len(ids))
    return _unit_rows(_incidence(np.array(ids), np.array(starts), len(numbers)))
