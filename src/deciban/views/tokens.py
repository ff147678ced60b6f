"""The tuned model's views of a text's n-grams, or of a vector's entries."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, Self

import numpy as np

from deciban.counts import Counts, Tally, Tokeniser, TokensOf
from deciban.counts.saved import expect
from deciban.families.options import LONGEST_NGRAM
from deciban.forms import TokenSum
from deciban.forms.token_sum import SparseScores
from deciban.kernels.arrays import Floats, Ints, owners
from deciban.kernels.bags import Bags
from deciban.kernels.token_scores import SHAPES, Shape, left_out_sums, shape_of
from deciban.tables import Column
from deciban.tables.kinds import kinds_like
from deciban.views.base import Evidence, LeftOut, Tunable, centred

# Tokens of one text are far from independent, so their sum grows only as the root of their number.
_POWER = 0.5
_LEAST_FOR_WORDS = 0.25
# No class counts as holding less, or more, of all tokens than this far from 0 and 1.
_LEAST_SHARE = 1e-6
# Bounds the memory of leaving rows out, which holds so many floats for each row and class.
_COUNTS_AT_ONCE, _SUMS_PER_SCORE = 1 << 22, 8


def tokeniser_of(column: Column) -> Tokeniser:
    return Tokeniser("punctuation", version=column.tokeniser)


def _shares(totals: Floats) -> Floats:
    everything = totals.sum(axis=-1, keepdims=True)
    shares = totals / (everything + (everything == 0))
    return np.asarray(np.minimum(np.maximum(shares, _LEAST_SHARE), 1 - _LEAST_SHARE))


@dataclass(frozen=True, kw_only=True, repr=False)
class TokenView(Tunable):
    """A view of the runs of `order` words, or `characters`, in a text; or of a vector's entries."""

    order: int = 1
    weighting: Literal["unit", "counts"] = "unit"
    characters: bool = False

    def __post_init__(self) -> None:
        expect(self.characters < self.order <= LONGEST_NGRAM, "a view of tokens is out of range")

    def measures(self, column: Column) -> list[TokensOf]:
        tokeniser = tokeniser_of(column)
        tokeniser = replace(tokeniser, mode="characters") if self.characters else tokeniser
        return [TokensOf(column.name, self.weighting, tokeniser, self.order, column.width)]

    def summing(self, column: Column, counts: Counts, scores: Callable[[Ints], Floats]) -> TokenSum:
        """The form that sums these scores. Those of one measure fold into one table."""
        (measure,) = self.measures(column)
        counted, words = counts[measure], tokeniser_of(column) if self.characters else None
        return TokenSum(measure, counted, scores, counted.seen, power=_POWER, within=words)

    @property
    def runs(self) -> str:
        return f"runs of {self.order} characters" if self.characters else f"{self.order}-grams"

    def bags(self, column: Column, counts: Counts, rows: LeftOut) -> tuple[Bags, Floats, Floats]:
        """The rows' tokens, what a copy of a row adds for each, and a row's summed amounts."""
        (measure,) = self.measures(column)
        if measure not in rows.cache:
            bags, lengths = _counted_bags(measure, counts[measure], rows)
            amounts = rows.amounts
            if self.weighting == "unit":
                amounts = amounts / np.sqrt(np.maximum(lengths, 1))
            rows.cache[measure] = bags, amounts, lengths
        return rows.cache[measure]  # type: ignore[no-any-return]

    def summary(self, column: Column, counts: Counts) -> str:
        n_seen = counts[self.measures(column)[0]].n_seen
        noun = "entries" if column.width else "words"
        return f"{n_seen:,} {noun}" if self.order == 1 else ""


@dataclass(frozen=True, kw_only=True, repr=False)
class Tokens(TokenView):
    """One reading of the counts of a row's known tokens, summed, over the root of their number.

    "sharp" and "smooth" are multinomial evidence with a small and a large alpha, "complement" is
    rarity in the other classes, "purity" is the squared share of a token that a class holds, and
    "length" scores 1. The views of one order read the same counts, and fold into one table.
    `scale` is what one occurrence typically adds to a count, and `size` its typical amount.
    """

    name = "tokens"
    kinds = kinds_like("text", "vector")

    shape: Shape | Literal["length"]
    scale: float = 1.0
    size: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        sound = 0 < self.scale * self.size < math.inf
        expect(sound and self.scale > 0, "a view of tokens is out of range")

    @property
    def least_weight(self) -> float:
        # Where texts are made of stock phrases, bigrams take all the weight. A word must still
        # count when it comes in a new phrase.
        is_words = (self.shape, self.order, self.weighting) == ("smooth", 1, "unit")
        return _LEAST_FOR_WORDS if is_words else super().least_weight

    @property
    def title(self) -> str:
        read = "amounts" if self.weighting == "counts" else self.runs
        return f"{read}, {self.shape}"

    @property
    def is_shared(self) -> bool:
        return self.shape == "length"

    def forms(self, column: Column, counts: Counts) -> list[TokenSum]:
        (measure,) = self.measures(column)
        counted, shape = counts[measure], self.shape
        shares, factor = _shares(counted.totals), self.size**-_POWER
        sizes = shares * np.count_nonzero(counts.centre)

        def present(found: Floats, classes: Ints, totals: Floats) -> Floats:
            if shape == "length":
                return np.zeros(len(found))
            scores = shape_of(shape, found / self.scale, totals / self.scale, sizes[classes])
            return np.asarray(factor * scores)

        if shape == "length":
            scores = SparseScores.of(counted, present, np.full(len(shares), factor))
        else:
            absent = factor * np.log1p(-shares) * (shape == "complement")
            scores = SparseScores.of(counted, present, absent, counts.centre)
        return [self.summing(column, counts, scores)]

    def smoothed(self, column: Column, counts: Counts, rows: LeftOut) -> tuple[Self, None]:
        bags, amounts, lengths = self.bags(column, counts, rows)
        if not lengths.any():
            return self, None
        n_items = len(bags.ids)
        scale = rows.unit * float((amounts / rows.amounts) @ lengths) / n_items
        return replace(self, scale=scale, size=float(lengths.sum()) / n_items), None

    def left_out(self, column: Column, counts: Counts, rows: LeftOut) -> Evidence:
        # One pass gives every shape, and each is kept only until its view takes it.
        key = self.measures(column)[0], self.scale, self.size
        if self.shape not in rows.cache.get(key, ()):
            rows.cache[key] = self._every_shape(column, counts, rows)
        return rows.cache[key].pop(self.shape)  # type: ignore[no-any-return]

    def _every_shape(self, column: Column, counts: Counts, rows: LeftOut) -> dict[str, Evidence]:
        counted = counts[self.measures(column)[0]]
        bags, amounts, lengths = self.bags(column, counts, rows)
        size = len(counts.classes), len(lengths)
        found: dict[str, Evidence] = {shape: np.empty(size, np.float32) for shape in SHAPES}
        length = np.empty(len(lengths), np.float32)
        for block, some, table in _blocks(bags, counted):
            labels, totals = rows.labels[block], np.tile(counted.totals, (len(length[block]), 1))
            totals[np.arange(len(labels)), labels] -= amounts[block] * lengths[block]
            shares = _shares(totals.clip(0))
            sizes = shares * np.count_nonzero(counts.centre)
            sums, known = left_out_sums(some, table, self.scale, labels, amounts[block], sizes)
            sums[:, SHAPES.index("complement")] += known[:, None] * np.log1p(-shares)
            divisor = (self.size * np.maximum(known, 1)) ** _POWER
            for s, shape in enumerate(SHAPES):
                found[shape][:, block] = centred(sums[:, s].copy(), counts).T / divisor
            length[block] = known / divisor
        return {**found, "length": np.broadcast_to(length, size)}


def _blocks(bags: Bags, counted: Tally) -> Iterator[tuple[slice, Bags, Floats]]:
    """Runs of rows, each with its bags and a dense table for their ids, all of bounded size."""
    n_rows, n_classes = len(bags.starts) - 1, len(counted.rows)
    is_whole = not counted.is_sparse and len(bags.ids) >= counted.size
    work = np.arange(n_rows) * _SUMS_PER_SCORE + bags.starts[:-1] * (not is_whole)
    firsts = np.flatnonzero(np.diff(work // (_COUNTS_AT_ONCE // n_classes), prepend=-1)).tolist()
    whole = counted.table if is_whole else None
    for first, end in pairwise([*firsts, n_rows]):
        some = bags.part(first, end)
        if whole is None:
            some, ids = some.compacted()
        yield slice(first, end), some, counted.take(ids) if whole is None else whole


def _counted_bags(measure: TokensOf, counted: Tally, rows: LeftOut) -> tuple[Bags, Floats]:
    """The rows' tokens by their ids in the counts, and the summed amount of each row."""
    bags, vocabulary = rows.batch.cache.pop(measure, (None, None))
    if counted.vocabulary is None:
        bags = measure.weighed(measure.entries(rows.batch))
    elif counted.vocabulary is not vocabulary:
        split = measure.tokeniser.split(rows.batch, measure.column)
        ids = counted.vocabulary.word_ids(split.words)[split.ids]
        ids = counted.vocabulary.sequence_ids(ids, split.starts)
        bags = measure.weighed(Bags(split.starts, ids, len(counted.vocabulary)))
    if bags.values is None:
        return bags, np.diff(bags.starts).astype(np.float64)
    return bags, np.bincount(owners(bags.starts), bags.values, rows.batch.n_rows).astype(np.float64)
