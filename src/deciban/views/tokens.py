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
from deciban.forms.token_sum import Scores
from deciban.kernels.arrays import Floats, Ints, owners
from deciban.kernels.bags import Bags
from deciban.kernels.token_scores import (
    ALPHAS,
    GAINS,
    LEAST_SHARE,
    SHAPES,
    Shape,
    left_out_evidence,
)
from deciban.tables import Column
from deciban.tables.kinds import kinds_like
from deciban.views.base import Evidence, LeftOut, Tunable

# Tokens of one text are far from independent, so their sum grows only as the root of their number.
_POWER = 0.5
_LEAST_FOR_WORDS = 0.25
# Bounds the memory of leaving rows out of sparse counts.
_COUNTS_AT_ONCE = 1 << 22


def tokeniser_of(column: Column, characters: bool = False) -> Tokeniser:
    return Tokeniser("characters" if characters else "punctuation", version=column.tokeniser)


@dataclass(frozen=True, kw_only=True, repr=False)
class TokenView(Tunable):
    """A view of the runs of `order` words, or `characters`, in a text; or of a vector's entries."""

    order: int = 1
    weighting: Literal["unit", "counts"] = "unit"
    characters: bool = False

    def __post_init__(self) -> None:
        expect(self.characters < self.order <= LONGEST_NGRAM, "a view of tokens is out of range")

    def measures(self, column: Column) -> list[TokensOf]:
        tokeniser = tokeniser_of(column, self.characters)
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
        counted, shape = counts[self.measures(column)[0]], self.shape
        weights = np.full(len(counted.rows), self.size**-_POWER)
        if shape == "length":
            return [self.summing(column, counts, Scores(counted, weights))]
        shares = (counted.totals / (counted.totals.sum() or 1.0)).clip(LEAST_SHARE, 1 - LEAST_SHARE)
        base, centre = np.zeros(len(shares)), counts.centre
        part = np.array([base + self.scale * ALPHAS[shape], centre, weights])
        if shape == "complement":
            base = (np.log1p(-shares) - np.log1p(-shares) @ centre) * weights
        elif shape != "purity":  # A class's alpha is in step with its share of the tokens.
            part[0] *= shares * np.count_nonzero(centre)
        return [self.summing(column, counts, Scores(counted, base, ((GAINS[shape], part),)))]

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
        # Tuning reads runs of characters by the first two shapes, which cost least.
        shapes = SHAPES[:2] if self.characters and self.shape in SHAPES[:2] else SHAPES
        found = np.empty((len(shapes), len(counts.classes), len(lengths)), np.float32)
        length = np.empty(len(lengths), np.float32)
        for block, some, table in _blocks(bags, counted):
            given = rows.labels[block], amounts[block], (table, counted.totals, counts.centre)
            left_out_evidence(
                some, *given, self.scale, self.size, (found[..., block], length[block])
            )
        return dict(
            zip(shapes, found, strict=True), length=np.broadcast_to(length, found.shape[1:])
        )


def _blocks(bags: Bags, counted: Tally) -> Iterator[tuple[slice, Bags, Floats]]:
    """Runs of rows, each with its bags and a dense table of bounded size for their ids."""
    n_rows, most = len(bags.starts) - 1, _COUNTS_AT_ONCE // len(counted.rows)
    if len(bags.ids) >= counted.size and (not counted.is_sparse or counted.size <= most):
        yield slice(None), bags, counted.table
        return
    firsts = np.flatnonzero(np.diff(bags.starts[:-1] // most, prepend=-1)).tolist()
    for first, end in pairwise([*firsts, n_rows]):
        some, ids = bags.part(first, end).compacted()
        yield slice(first, end), some, counted.take(ids)


def _counted_bags(measure: TokensOf, counted: Tally, rows: LeftOut) -> tuple[Bags, Floats]:
    """The rows' tokens by their ids in the counts, and the summed amount of each row."""
    bags, vocabulary = rows.batch.cache.pop(measure, (None, None))
    if bags is None or counted.vocabulary is not vocabulary:
        bags = measure.bags_in(counted.vocabulary, rows.batch)
    if bags.values is None:
        return bags, np.diff(bags.starts).astype(np.float64)
    return bags, np.bincount(owners(bags.starts), bags.values, rows.batch.n_rows).astype(np.float64)
