"""A score that is a sum over the tokens of a text, or the entries of a vector."""

import math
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
from deciban.kernels.arrays import Flags, Floats, Ints, from_strings, owners, times
from deciban.kernels.bags import Bags, add_product, summed
from deciban.kernels.codes import recoded
from deciban.kernels.scores import sum_lines, sum_one
from deciban.tables import Batch, Notes, Schema

# Bounds the memory that scoring single rows can come to hold.
_REMEMBERED_SCORES = 2_000_000
# Once single rows have cost about as much as the whole table, that is made, if it is small enough.
_SCORES_PER_MISS, _MOST_SCORES = 1000, 8_000_000
_BLOCK_SCORES = 30_000
_ITEMS_AT_ONCE = 1_000_000
# A batch with under one in this many of the tokens has only its own scores worked out.
_SMALL_SHARE = 20

#: The value of the term that holds what a text or a vector scores before any of its tokens.
BASELINE = "(baseline)"
Present = Callable[[Floats, Ints, Floats], Floats]


@dataclass(frozen=True, eq=False)
class _Part:
    """A token scores `absent` in each class, plus what `present` gives for each of its entries.

    `present` takes the entries' counts, their classes and their tokens' counts in all classes.
    The score, less its mean under the class shares `centre`, is multiplied by `weights`.
    """

    present: Present
    absent: Floats
    centre: Floats
    weights: Floats


@dataclass(frozen=True, eq=False)
class SparseScores:
    """The sum of some parts: a sparse table, plus a product of two thin ones.

    It is the `scores` of a `TokenSum`, and takes work only where a class has counted the token.
    With thousands of classes it is never needed whole.
    """

    counted: Tally
    parts: tuple[_Part, ...]

    @classmethod
    def of(
        cls, counted: Tally, present: Present, absent: Floats, centre: Floats | None = None
    ) -> "SparseScores":
        centre = np.zeros(len(absent)) if centre is None else centre
        return cls(counted, (_Part(present, absent, centre, np.ones(len(absent))),))

    def weighted(self, weights: Floats) -> "SparseScores":
        scaled = (_Part(p.present, p.absent, p.centre, p.weights * weights) for p in self.parts)
        return SparseScores(self.counted, tuple(scaled))

    def plus(self, other: "SparseScores") -> "SparseScores":
        return SparseScores(self.counted, self.parts + other.parts)

    def factors(self, ids: Ints) -> tuple[Entries, Floats, Floats]:
        """The sparse table, and the thin ones: (ids, few) and (few, classes)."""
        entries = self.counted.entries(ids)
        items, classes = entries.items, entries.classes
        totals: Any = np.bincount(items, entries.counts)[items]
        left: list[Any] = [np.ones(len(ids))]
        sparse, right = np.zeros(len(entries)), [np.zeros(1)]
        for part in self.parts:
            present = part.present(entries.counts, classes, totals)
            sparse += present * part.weights[classes]
            right[0] = right[0] + (part.absent - part.absent @ part.centre) * part.weights
            if part.centre.any():
                left.append(np.bincount(items, present * part.centre[classes], len(ids)))
                right.append(-part.weights)
        return Entries(entries.keys, sparse, entries.n_classes), np.array(left).T, np.array(right)

    def __call__(self, ids: Ints) -> Floats:
        """(ids, classes)"""
        sparse, left, right = self.factors(ids)
        table = left @ right if len(right) > 1 else right.repeat(len(ids), axis=0)
        table.ravel()[sparse.keys] += sparse.counts
        return table

    def add(self, rows: Any, ids: Ints, scores: Floats) -> None:
        """Add `rows @ self(ids)` to `scores`, for a sparse matrix of amounts: (rows, ids)."""
        from scipy.sparse import csr_array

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
    so that, after an update, only the tokens that are asked for are worked out again.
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
    #: What is sparse among `scores` that also have other terms. It keeps exports small.
    mixed_in: SparseScores | None = None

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
    def sparse_part(self) -> SparseScores | None:
        return self.scores if isinstance(self.scores, SparseScores) else self.mixed_in

    def weighted(self, weights: Floats) -> "TokenSum":
        own = self.scores
        return replace(
            self,
            scores=own.weighted(weights)
            if isinstance(own, SparseScores)
            else lambda ids: times(own(ids), weights),
            constant=None if self.constant is None else times(self.constant, weights),
            mixed_in=self.mixed_in and self.mixed_in.weighted(weights),
            required=None if self.required is None else self.required & (weights != 0),
        )

    def plus(self, other: "TokenSum") -> "TokenSum":
        constants = [form.constant for form in (self, other) if form.constant is not None]
        constant = np.sum(constants, axis=0) if constants else None
        ours, theirs = self.scores, other.scores
        if isinstance(ours, SparseScores) and isinstance(theirs, SparseScores):
            return replace(self, scores=ours.plus(theirs), constant=constant)
        a, b = self.sparse_part, other.sparse_part
        both = replace(self, constant=constant, mixed_in=a.plus(b) if a and b else a or b)
        return replace(both, scores=lambda ids: ours(ids) + theirs(ids))

    def known_ids(self) -> Ints:
        """The ids of all the tokens that give evidence."""
        return np.flatnonzero(self.known(np.arange(self.counted.size)))

    def rows(self, ids: Ints) -> Floats:
        """Each token's score per class, then a 1. Unknown tokens, and -1, get all zeros."""
        rows = np.zeros((len(ids), len(self.counted.rows) + 1))
        known = ids >= 0
        known[known] = self.known(ids[known])
        where = slice(None) if known.all() else known
        rows[where, :-1], rows[:, -1] = self.scores(ids[where]), known
        return rows

    def _useful(self, ids: Ints) -> Floats:
        """`rows`, a block at a time so that the steps stay in the cache."""
        table = np.empty((len(ids), len(self.counted.rows) + bool(self.power)))
        step = _BLOCK_SCORES // table.shape[1] + 1
        for start in range(0, len(ids), step):
            table[start : start + step] = self.rows(ids[start : start + step])[:, : table.shape[1]]
        return table

    @cached_property
    def _whole(self) -> Floats:
        return self._useful(np.arange(self.counted.size))

    def bags(self, batch: Batch) -> tuple[Bags, Ints | None]:
        """Each row's tokens with their amounts, and the ids in `counted` of the bags' ids.

        The second is None where the bags hold those ids themselves.
        """
        measure, vocabulary = self.measure, self.counted.vocabulary
        if vocabulary is None:
            bags = measure.entries(batch)
        else:
            split = measure.tokeniser.split(batch, measure.column)
            ids = vocabulary.word_ids(split.index)
            if measure.order == 1 and _SMALL_SHARE * len(ids) < len(vocabulary):
                return measure.weighed(Bags(split.starts, split.ids, len(ids))), ids
            ids = vocabulary.sequence_ids(recoded(ids, split.ids), split.starts)
            bags = Bags(split.starts, ids, len(vocabulary))
        if _SMALL_SHARE * len(bags.ids) >= bags.width:
            return measure.weighed(bags), None
        ids, places = np.unique(bags.ids, return_inverse=True)
        return measure.weighed(replace(bags, ids=places.astype(np.int32), width=len(ids))), ids

    def add(self, batch: Batch, scores: Floats) -> None:
        bags, ids = self.bags(batch)
        if self.counted.is_sparse:
            self._add_sparse(bags, ids, scores)
        elif self.power:
            totals = summed(bags, self._whole if ids is None else self._useful(ids))
            scores += totals[:, :-1] / np.maximum(totals[:, -1:], 1) ** self.power
        else:
            summed(bags, self._whole if ids is None else self._useful(ids), onto=scores)
        if self.constant is not None:
            scores += self.measure.present(batch)[:, None] * self.constant
        if self.required is not None:
            required = self.required if ids is None else self.required[ids] & (ids >= 0)[:, None]
            lacking = summed(bags, required.astype(np.float64)) < self.required.sum(axis=0)
            scores[lacking & self.measure.present(batch)[:, None]] = -np.inf

    def _add_sparse(self, bags: Bags, ids: Ints | None, scores: Floats) -> None:
        """Add the sums over their divisors, where a dense table of scores would not fit."""
        bags, used = bags.compacted()
        ids = used if ids is None else ids[used]
        known = ids >= 0
        known[known] = self.known(ids[known])
        rows, ids = bags.matrix()[:, known], ids[known]
        rows.data /= (np.maximum(rows.sum(axis=1), 1) ** self.power)[owners(rows.indptr)]
        if isinstance(self.scores, SparseScores):
            self.scores.add(rows, ids, scores)
        else:
            for block in self.counted.blocks(np.arange(len(ids))):
                scores += rows[:, block] @ self.scores(ids[block])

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

    @cached_property
    def _remembered(self) -> dict[int, bytes]:
        return {}

    def one(self, row: Mapping[str, Any]) -> Sequence[float] | None:
        measure, vocabulary = self.measure, self.counted.vocabulary
        cell = row[measure.column]
        if not cell:
            return None
        if vocabulary is None or self.required is not None:
            return self._one_as_batch(cell)
        ids = vocabulary.few_ids(measure.tokeniser.words(cell))
        if measure.weighting != "counts":
            ids = list(dict.fromkeys(ids))
        if self.power and self.constant is None and "_whole" in vars(self):
            return sum_lines(ids, self._whole, self.power)
        try:
            rows = list(map(self._remembered.__getitem__, ids))
        except KeyError:
            rows = [row.tobytes() for row in self.rows(np.array(ids))]
            # Only earlier rows pay for the whole table, so one row after an update never does.
            paid = min(len(self._remembered) * _SCORES_PER_MISS, _MOST_SCORES)
            if len(self._remembered) * len(self.counted.rows) < _REMEMBERED_SCORES:
                self._remembered.update(zip(ids, rows, strict=True))
            if self.power and self.counted.size * len(self.counted.rows) < paid:
                self._whole  # noqa: B018
        *scores, n_known = sum_one(rows, len(self.counted.rows) + 1)
        if self.power and n_known > 1:
            divisor = math.pow(n_known, self.power)
            scores = [score / divisor for score in scores]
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
        bags, counted_ids = self.bags(batch)
        rows, ids, values = bags.items()
        distinct, lines = np.unique(ids, return_inverse=True)
        distinct = distinct if counted_ids is None else counted_ids[distinct]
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
