"""A score that is a sum over the tokens of a text, or the entries of a vector."""

import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from deciban.counts import Counts, Entries, Tally, Tokeniser, TokensOf
from deciban.errors import DecibanWarning
from deciban.forms.base import Form, summed_scores
from deciban.forms.terms import Comparison, Findings, Items, Terms
from deciban.forms.words import Words, repeats, shared_among_words, sums
from deciban.kernels.arrays import Flags, Floats, Ints, from_strings, owners, times, typed
from deciban.kernels.bags import Bags, add_product, summed
from deciban.kernels.compiled import token_scores as compiled
from deciban.tables import Batch, Notes, Schema

# A table of more scores than this is never made for sparse counts, nor for small batches.
_MOST_SCORES = 8_000_000
# Working out any scores at all costs as much as so many more.
_SCORES_PER_CALL = 10_000
# A batch that uses the mean token so often has most of them.
_USES_OF_MOST = 8
# So many scores are worked out at a time, so that the steps stay in the cache.
_BLOCK_SCORES = 100_000
_ITEMS_AT_ONCE = 1_000_000

#: The value of the term that holds what a text or a vector scores before any of its tokens.
BASELINE = "(baseline)"


@dataclass(frozen=True, eq=False)
class Scores:
    """A token's score in each class: the `base`, plus weighted gains and weighted `others`.

    A gain is 0 where the class never had the token. It is log(1 + count / alpha), or for
    `COMPLEMENT` log(1 + count / (rest + alpha)), or for `PURITY` 3 (count / (total + alpha))².
    Its part is (alphas, centre, weights), and its mean under the shares `centre` is taken off.
    So the gains are a sparse table, plus a product of two thin ones.
    """

    counted: Tally
    base: Floats
    gains: tuple[tuple[int, Floats], ...] = ()
    others: tuple[tuple[Callable[[Ints], Floats], Floats], ...] = ()

    @classmethod
    def of(cls, counted: Tally, scores: Callable[[Ints], Floats]) -> "Scores":
        if isinstance(scores, Scores):
            return scores
        return cls(
            counted, np.zeros(len(counted.rows)), (), ((scores, np.ones(len(counted.rows))),)
        )

    def weighted(self, weights: Floats) -> "Scores":
        gains = tuple((gain, np.array([*part[:2], part[2] * weights])) for gain, part in self.gains)
        others = tuple((scores, own * weights) for scores, own in self.others)
        return Scores(self.counted, self.base * weights, gains, others)

    def plus(self, other: "Scores") -> "Scores":
        gains, others = self.gains + other.gains, self.others + other.others
        return Scores(self.counted, self.base + other.base, gains, others)

    @cached_property
    def _stacked(self) -> tuple[Ints, Floats]:
        parts = np.array([part for _, part in self.gains]).reshape(-1, 3, len(self.base))
        return np.array([gain for gain, _ in self.gains], np.int64), parts

    def __call__(self, ids: Ints) -> Floats:
        """(ids, classes)"""
        table = self.counted.take(ids)
        compiled.score_counts(table, self.base, *self._stacked)
        for scores, weights in self.others:
            compiled.add_weighted(typed(scores(ids), np.float64), weights, table)
        return table

    def factors(self, ids: Ints) -> tuple[Entries, Floats, Floats]:
        """The sparse table and the thin ones, (ids, few) and (few, classes), without `others`."""
        entries = self.counted.entries(ids)
        items, classes = entries.items, entries.classes
        totals = typed(np.bincount(items, entries.counts)[items], np.float64)
        sparse, left, right = np.zeros(len(entries)), [np.ones(len(ids))], [self.base]
        for gain, (alphas, centre, weights) in self.gains:
            gained = compiled.gains(gain, alphas[classes], entries.counts, totals)
            sparse += gained * weights[classes]
            if centre.any():
                left.append(sums(items, gained * centre[classes], len(ids)))
                right.append(-weights)
        return Entries(entries.keys, sparse, entries.n_classes), np.array(left).T, np.array(right)

    def add(self, rows: Any, ids: Ints, scores: Floats) -> None:
        """Add `rows @ self(ids)` to `scores`, for a sparse matrix of amounts: (rows, ids)."""
        from scipy.sparse import csr_array

        if self.others:
            for block in self.counted.blocks(np.arange(len(ids))):
                scores += rows[:, block] @ self(ids[block])
            return
        sparse, left, right = self.factors(ids)
        table = sparse.counts, sparse.classes, sparse.starts(len(ids))
        add_product(rows, csr_array(table, (len(ids), sparse.n_classes)), scores)
        scores += (rows @ left) @ right


@dataclass(frozen=True, eq=False)
class TokenSum(Form):
    """constant + Σ amount·score(token) / max(Σ amount, 1)^power, over the known tokens of a row.

    A token's amount follows `measure.weighting`, with "unit" read as "binary". The `constant`
    is added only where `measure.present`. A class scores -inf if the row lacks a token that is
    flagged for it in `required`, (tokens, classes), which only an unsmoothed Bernoulli has.

    `scores` and `known` map the ids of `counted` to (ids, classes) and to flags. They are functions
    so that only the tokens that texts have are ever worked out.
    """

    measure: TokensOf
    counted: Tally
    scores: Callable[[Ints], Floats]
    known: Callable[[Ints], Flags]
    constant: Floats | None = None
    power: float = 0.0
    required: Flags | None = None
    #: For runs of characters: the words on which explanations lay their evidence.
    within: Tokeniser | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.measure.column,)

    @property
    def key(self) -> Hashable:
        return self.measure, self.power, self.known, None if self.required is None else id(self)

    @property
    def has_words(self) -> bool:
        """Whether its tokens are runs of words, and not characters or a vector's entries."""
        return self.measure.width is None and self.measure.tokeniser.mode != "characters"

    @property
    def refusal(self) -> str | None:
        if self.measure.tokeniser.pattern is None or self.measure.width:
            return None
        return (
            f"Column {self.measure.column!r} is cut into tokens by its own pattern, and other "
            "engines read regular expressions differently. Train without pattern= to export it."
        )

    @property
    def _scores(self) -> Scores:
        return Scores.of(self.counted, self.scores)

    @property
    def sparse_part(self) -> Scores | None:
        """The scores, if some of them have `factors`. Those keep exports small."""
        return self._scores if self._scores.gains else None

    def weighted(self, weights: Floats) -> "TokenSum":
        return replace(
            self,
            scores=self._scores.weighted(weights),
            constant=None if self.constant is None else times(self.constant, weights),
            required=None if self.required is None else self.required & (weights != 0),
        )

    def plus(self, other: "TokenSum") -> "TokenSum":
        constants = [form.constant for form in (self, other) if form.constant is not None]
        constant = np.sum(constants, axis=0) if constants else None
        return replace(self, scores=self._scores.plus(other._scores), constant=constant)

    def known_ids(self) -> Ints:
        """The ids of all the tokens that give evidence."""
        return np.flatnonzero(self.known(np.arange(self.counted.size)))

    def rows(self, ids: Ints) -> Floats:
        """Each token's score per class, then a 1. Unknown tokens, and -1, get all zeros."""
        return self._table(ids, len(self.counted.rows) + 1)

    def _table(self, ids: Ints, width: int | None = None) -> Floats:
        """`rows`, without the last column unless a power needs it."""
        n_classes, known = len(self.counted.rows), ids >= 0
        known[known] = self.known(ids[known])
        table = np.zeros((len(ids), width or n_classes + bool(self.power)))
        lines, step = known.nonzero()[0], _BLOCK_SCORES // n_classes + 1
        for some in (lines[first : first + step] for first in range(0, len(lines), step)):
            compiled.put_lines(typed(self.scores(ids[some]), np.float64), some, table)
        return table

    @cached_property
    def _whole(self) -> Floats:
        return self._table(np.arange(self.counted.size))

    def _repays_whole(self, n_items: int) -> bool:
        """Whether the table of all tokens costs less than doing without it has, or now would.

        So one row after an update has only its own tokens worked out.
        """
        n_classes, state = len(self.counted.rows), vars(self)
        paid = state.get("_paid", 0)
        state["_paid"] = min(paid + _SCORES_PER_CALL + n_items * n_classes, _MOST_SCORES)
        has_most = n_items > self.counted.size * min(n_classes, _USES_OF_MOST)
        return "_whole" in state or has_most or paid > self.counted.size * n_classes

    def add(self, batch: Batch, scores: Floats) -> None:
        measure, counted = self.measure, self.counted
        bags = measure.bags_in(counted.vocabulary, batch)
        if counted.is_sparse and counted.size * len(counted.rows) > _MOST_SCORES:
            self._add_sparse(bags, scores)
        elif self._repays_whole(len(bags.ids)):
            self._add_dense(bags, self._whole, scores)
        else:
            own, ids = bags.compacted()
            self._add_dense(own, self._table(ids), scores)
        if self.constant is not None:
            scores += measure.present(batch)[:, None] * self.constant
        if self.required is not None:
            held = summed(bags, self.required.astype(np.float64))
            scores[(held < self.required.sum(axis=0)) & measure.present(batch)[:, None]] = -np.inf

    def _add_dense(self, bags: Bags, table: Floats, scores: Floats) -> None:
        if self.power:
            totals = summed(bags, table)
            scores += totals[:, :-1] / np.maximum(totals[:, -1:], 1) ** self.power
        else:
            summed(bags, table, onto=scores)

    def _add_sparse(self, bags: Bags, scores: Floats) -> None:
        bags, ids = bags.compacted()
        known = self.known(ids)
        rows = bags.matrix()[:, known]
        rows.data /= (np.maximum(rows.sum(axis=1), 1) ** self.power)[owners(rows.indptr)]
        self._scores.add(rows, ids[known], scores)

    @classmethod
    def add_all(cls, forms: Sequence[Self], batch: Batch, scores: Floats, notes: Notes) -> None:
        for form in forms:
            form.add(batch, scores)
            column = form.measure.column
            message = (
                f"Column {column!r} takes only proportions above 0 that sum to 1, so {{n}} other "
                "vector{s} gave no evidence."
            )
            notes.count(("support", column), len(form.measure.strays(batch)), message)

    def one(self, row: Mapping[str, Any]) -> Sequence[float] | None:
        measure, vocabulary = self.measure, self.counted.vocabulary
        cell = row[measure.column]
        if not cell:
            return None
        if vocabulary is None or self.required is not None:
            return self._one_as_batch(cell)
        ids = vocabulary.sequence_ids(vocabulary.word_ids(measure.tokeniser.listed(cell)))
        if measure.weighting != "counts":
            ids = ids[: compiled.drop_repeats(ids)]
        if "_whole" in vars(self) or self._repays_whole(len(ids)):
            scores: list[float] = compiled.sum_lines(self._whole, ids, self.power)
        else:
            ids = ids[ids >= 0]
            scores = compiled.sum_lines(
                typed(self.scores(ids[self.known(ids)]), np.float64), None, self.power
            )
        return scores if self.constant is None else (self.constant + scores).tolist()

    def _one_as_batch(self, cell: Any) -> list[float]:
        from scipy import sparse

        column = from_strings([cell]) if isinstance(cell, str) else sparse.csr_array([cell])
        scores = np.zeros((1, len(self.counted.rows)))
        batch, notes = Batch(1, {self.measure.column: column}), Notes()
        self.add_all([self], batch, scores, notes)
        for message in notes.losses():
            warnings.warn(message, DecibanWarning, stacklevel=5)
        return scores[0].tolist()  # type: ignore[no-any-return]

    def terms(self, schema: Schema, batch: Batch, comparison: Comparison) -> Iterator[Terms]:
        measure, vocabulary = self.measure, self.counted.vocabulary
        rows, ids, amounts, decibans = self._shares(batch, comparison)

        def describe(items: Ints) -> Findings:
            tokens = measure.spell(self.counted, ids[items], schema[measure.column].features)
            shown = np.ones(len(items)) if measure.weighting == "log" else amounts[items]
            return list(zip(tokens, map(repeats, shown.tolist()), strict=True))

        if vocabulary is not None and self.has_words:
            found = Words.of(measure.tokeniser, batch, measure.column)
            # The last place takes the words that the vocabulary lacks.
            in_split = np.zeros(len(vocabulary.words) + 1, np.int64)
            in_split[vocabulary.word_ids(found.split.index)] = np.arange(len(found.split.index))
            # A run of words shares its evidence among them.
            grams, n = in_split[vocabulary.grams(ids)], measure.order
            yield found.terms(rows.repeat(n), grams.ravel(), decibans.repeat(n) / n)
        elif vocabulary is not None and self.within is not None:
            found = Words.of(self.within, batch, measure.column)
            shares = rows, ids, decibans
            yield found.terms(*shared_among_words(measure, vocabulary, batch, found, shares))
        else:
            runs = None if measure.width else (measure.tokeniser, measure.order)
            yield Terms(self, rows, decibans, describe, runs=runs)
        if self.constant is not None:
            width, present = len(self.constant), measure.present(batch)
            bare = replace(self, scores=lambda ids: np.zeros((len(ids), width)))
            baseline = comparison.of(summed_scores([bare], batch, width))
            yield Terms.alike(np.flatnonzero(present), baseline[present], BASELINE, "")
            yield Terms.alike(np.flatnonzero(~present), np.zeros((~present).sum()), None, "missing")

    def _shares(self, batch: Batch, comparison: Comparison) -> tuple[Ints, Ints, Floats, Floats]:
        """The row, id, amount and decibans of each distinct known token of each row."""
        rows, ids, values = self.measure.bags_in(self.counted.vocabulary, batch).items()
        distinct, lines = np.unique(ids, return_inverse=True)
        scores, width = self.rows(distinct), max(len(distinct), 1)
        known = scores[lines, -1] > 0
        keys, merged = np.unique((rows * width + lines)[known], return_inverse=True)
        rows, lines = np.divmod(keys, width)
        amounts = sums(merged, values[known], len(keys))
        divisors = np.maximum(sums(rows, amounts, batch.n_rows), 1) ** self.power
        decibans = amounts / divisors[rows] * comparison.of(scores, lines, rows)
        return rows, distinct[lines], amounts, decibans

    def items(self, schema: Schema, counts: Counts) -> Iterator[Items]:
        """Scores are those in a row of typical length. Counts by length are estimates."""
        measure, counted, ids = self.measure, self.counted, self.known_ids()
        mean_total = float(counted.totals.sum() / (counted.rows.sum() or 1.0))
        occurrence = mean_total if measure.weighting == "unit" else 1.0
        divisor = max(mean_total * occurrence, 1.0) ** self.power

        def spell(block: Ints, places: Ints) -> list[str]:
            return measure.spell(counted, block[places], schema[measure.column].features)

        size = max(_ITEMS_AT_ONCE // len(counted.rows), 1)
        for block in (ids[first : first + size] for first in range(0, len(ids), size)):
            # Proportions are counted as sums of logs, which do not say how common they are.
            nameless = measure.weighting == "log" or self.within is not None
            names = None if nameless else partial(spell, block)
            yield Items(self.scores(block) / divisor, counted.take(block) * occurrence, names, True)
