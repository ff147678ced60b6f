"""A score that is a sum over the tokens of a text, or the entries of a vector."""

import math
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from deciban.counts import Tally, TokensOf
from deciban.errors import DecibanWarning
from deciban.kernels.arrays import Flags, Floats, Ints, times
from deciban.kernels.bags import Bags, summed
from deciban.kernels.codes import recoded
from deciban.tables import Batch, Notes

# Bounds the memory that scoring single rows can come to hold.
_REMEMBERED_SCORES = 2_000_000
_BLOCK_SCORES = 30_000
# A batch with under one in this many of the tokens has only its own scores worked out.
_SMALL_SHARE = 20


@dataclass(frozen=True, eq=False)
class TokenSum:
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

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.measure.column,)

    @property
    def key(self) -> Hashable:
        """Forms with equal keys can be added."""
        return self.measure, self.power, self.known, None if self.required is None else id(self)

    def weighted(self, weights: Floats) -> "TokenSum":
        return replace(
            self,
            scores=lambda ids: times(self.scores(ids), weights),
            constant=None if self.constant is None else times(self.constant, weights),
            required=None if self.required is None else self.required & (weights != 0),
        )

    def plus(self, other: "TokenSum") -> "TokenSum":
        constants = [form.constant for form in (self, other) if form.constant is not None]
        constant = np.sum(constants, axis=0) if constants else None
        return replace(
            self, scores=lambda ids: self.scores(ids) + other.scores(ids), constant=constant
        )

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
        """Add the score of each row to `scores`: (rows, classes)."""
        bags, ids = self.bags(batch)
        table = self._whole if ids is None else self._useful(ids)
        if self.power:
            sums = summed(bags, table)
            scores += sums[:, :-1] / np.maximum(sums[:, -1:], 1) ** self.power
        else:
            summed(bags, table, onto=scores)
        if self.constant is not None:
            scores += self.measure.present(batch)[:, None] * self.constant
        if self.required is not None:
            required = self.required if ids is None else self.required[ids] & (ids >= 0)[:, None]
            lacking = summed(bags, required.astype(np.float64)) < self.required.sum(axis=0)
            scores[lacking & self.measure.present(batch)[:, None]] = -np.inf

    def note_strays(self, batch: Batch, notes: Notes) -> None:
        """Note the vectors that gave no evidence because they are not proportions."""
        column = self.measure.column
        message = (
            f"Column {column!r} takes only proportions above 0 that sum to 1, so {{n}} other "
            "vector{s} gave no evidence."
        )
        notes.count(("support", column), len(self.measure.strays(batch)), message)

    @cached_property
    def _remembered(self) -> dict[int, list[float]]:
        return {}

    def one(self, row: Mapping[str, Any]) -> Sequence[float] | None:
        """The score of one row of typed cells."""
        measure, vocabulary = self.measure, self.counted.vocabulary
        cell = row[measure.column]
        if not cell:
            return None
        if vocabulary is None or self.required is not None:
            return self._one_as_batch(cell)
        ids = vocabulary.few_ids(measure.tokeniser.words(cell))
        if measure.weighting != "counts":
            ids = list(dict.fromkeys(ids))
        try:
            rows = list(map(self._remembered.__getitem__, ids))
        except KeyError:
            rows = self.rows(np.array(ids)).tolist()
            if len(self._remembered) * len(rows[0]) < _REMEMBERED_SCORES:
                self._remembered.update(zip(ids, rows, strict=True))
        *scores, n_known = map(sum, zip(*rows)) if rows else self._nothing  # noqa: B905
        if self.power and n_known > 1:
            divisor = math.pow(n_known, self.power)
            scores = [score / divisor for score in scores]
        return scores if self.constant is None else (self.constant + scores).tolist()

    @cached_property
    def _nothing(self) -> list[float]:
        return [0.0] * (len(self.counted.rows) + 1)

    def _one_as_batch(self, cell: Any) -> list[float]:
        from scipy import sparse

        from deciban.tables.arrays import from_strings

        column = from_strings([cell]) if isinstance(cell, str) else sparse.csr_array([cell])
        scores = np.zeros((1, len(self.counted.rows)))
        batch, notes = Batch(1, {self.measure.column: column}), Notes()
        self.add(batch, scores)
        self.note_strays(batch, notes)
        for message in notes.losses():
            warnings.warn(message, DecibanWarning, stacklevel=5)
        return scores[0].tolist()  # type: ignore[no-any-return]
