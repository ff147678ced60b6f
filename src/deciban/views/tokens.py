"""The tuned model's views of a text's n-grams, or of a vector's entries."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from deciban.counts import Counts, Tally, Tokeniser, TokensOf
from deciban.counts.saved import expect
from deciban.families.lexical import LONGEST_NGRAM
from deciban.forms import TokenSum
from deciban.kernels.arrays import Floats, Ints, owners
from deciban.kernels.bags import Bags
from deciban.kernels.token_scores import SHAPES, Shape, left_out_sums, shape_of
from deciban.tables import Column
from deciban.tables.kinds import kinds_like
from deciban.views.base import Evidence, LeftOut, Tunable, centred

TOKENISER = Tokeniser("punctuation")

# Tokens of one text are far from independent, so their sum grows only as the root of their number.
_POWER = 0.5
_LEAST_FOR_WORDS = 0.25
# No class counts as holding less, or more, of all tokens than this far from 0 and 1.
_LEAST_SHARE = 1e-6


def _shares(totals: Floats) -> Floats:
    everything = totals.sum(axis=-1, keepdims=True)
    shares = np.divide(totals, everything, out=np.zeros(totals.shape), where=everything > 0)
    return np.asarray(shares.clip(_LEAST_SHARE, 1 - _LEAST_SHARE))


@dataclass(frozen=True, kw_only=True, repr=False)
class Tokens(Tunable):
    """One reading of the counts of a row's known tokens, summed, over the root of their number.

    "sharp" and "smooth" are multinomial evidence with a small and a large alpha, "complement" is
    rarity in the other classes, "purity" is the squared share of a token that a class holds, and
    "length" scores 1. The views of one order read the same counts, and fold into one table.
    `scale` is what one occurrence typically adds to a count, and `size` its typical amount.
    """

    name = "tokens"
    kinds = kinds_like("text", "vector")

    shape: Shape | Literal["length"]
    order: int = 1
    weighting: Literal["unit", "counts"] = "unit"
    scale: float = 1.0
    size: float = 1.0

    def __post_init__(self) -> None:
        sound = 1 <= self.order <= LONGEST_NGRAM and 0 < self.scale * self.size < math.inf
        expect(sound and self.scale > 0, "a view of tokens is out of range")

    @property
    def least_weight(self) -> float:
        # Where texts are made of stock phrases, bigrams take all the weight. A word must still
        # count when it comes in a new phrase.
        is_words = (self.shape, self.order, self.weighting) == ("smooth", 1, "unit")
        return _LEAST_FOR_WORDS if is_words else super().least_weight

    @property
    def is_shared(self) -> bool:
        return self.shape == "length"

    def measures(self, column: Column) -> list[TokensOf]:
        return [TokensOf(column.name, self.weighting, TOKENISER, self.order, column.width)]

    def forms(self, column: Column, counts: Counts) -> list[TokenSum]:
        (measure,) = self.measures(column)
        counted, shape = counts[measure], self.shape
        shares, factor = _shares(counted.totals), self.size**-_POWER
        sizes = shares * np.count_nonzero(counts.weights)

        def scores(ids: Ints) -> Floats:
            if shape == "length":
                return np.full((len(ids), len(shares)), factor)
            table = counted.take(ids)
            totals = np.einsum("ic->i", table) / self.scale
            # Most tokens occur in few classes, and score 0 in the others.
            filled = np.flatnonzero(table > 0)
            token, label = np.divmod(filled, len(shares))
            found = table.ravel()[filled] / self.scale
            table.ravel()[filled] = factor * shape_of(shape, found, totals[token], sizes[label])
            if shape == "complement":
                table += factor * np.log1p(-shares)
            return centred(table, counts)

        return [TokenSum(measure, counted, scores, counted.seen, power=_POWER)]

    def _bags(self, column: Column, counts: Counts, rows: LeftOut) -> tuple[Bags, Floats, Floats]:
        """The rows' tokens, what a copy of a row adds for each, and a row's summed amounts."""
        (measure,) = self.measures(column)
        if measure not in rows.cache:
            bags, lengths = _counted_bags(measure, counts[measure], rows)
            amounts = rows.amounts
            if self.weighting == "unit":
                amounts = amounts / np.sqrt(np.maximum(lengths, 1))
            rows.cache[measure] = bags, amounts, lengths
        return rows.cache[measure]  # type: ignore[no-any-return]

    def smoothed(self, column: Column, counts: Counts, rows: LeftOut) -> tuple[Self, None]:
        bags, amounts, lengths = self._bags(column, counts, rows)
        if not lengths.any():
            return self, None
        n_items = len(bags.ids)
        scale = rows.unit * float((amounts / rows.amounts) @ lengths) / n_items
        return replace(self, scale=scale, size=float(lengths.sum()) / n_items), None

    def left_out(self, column: Column, counts: Counts, rows: LeftOut) -> Evidence:
        (measure,) = self.measures(column)
        if (measure, self.scale) not in rows.cache:
            bags, amounts, lengths = self._bags(column, counts, rows)
            totals = np.tile(counts[measure].totals, (len(lengths), 1))
            totals[np.arange(len(lengths)), rows.labels] -= amounts * lengths
            shares = _shares(totals.clip(0))
            sizes, table = shares * shares.shape[1], counts[measure].table
            sums = left_out_sums(bags, table, self.scale, rows.labels, amounts, sizes)
            rows.cache[measure, self.scale] = *sums, shares
        sums, known, shares = rows.cache[measure, self.scale]
        divisor = (self.size * np.maximum(known, 1)) ** _POWER
        if self.shape == "length":
            return np.broadcast_to((known / divisor).astype(np.float32), shares.shape[::-1])
        scores = sums[:, SHAPES.index(self.shape)].copy()
        if self.shape == "complement":
            scores += known[:, None] * np.log1p(-shares)
        if self.shape == SHAPES[-1]:
            rows.cache.pop((measure, self.scale))  # Its last reader is done with it.
        return np.asarray(centred(scores, counts).T / divisor, np.float32)

    def summary(self, column: Column, counts: Counts) -> str:
        noun = "entries" if column.width else "words" if self.order == 1 else f"{self.order}-grams"
        return f"{counts[self.measures(column)[0]].n_seen:,} {noun}"


def _counted_bags(measure: TokensOf, counted: Tally, rows: LeftOut) -> tuple[Bags, Floats]:
    """The rows' tokens by their ids in the counts, and the summed amount of each row."""
    if counted.vocabulary is None:
        bags = measure.entries(rows.batch)
    else:
        split = measure.tokeniser.split(rows.batch, measure.column)
        ids = counted.vocabulary.word_ids(split.words)[split.ids]
        ids = counted.vocabulary.sequence_ids(ids, split.starts)
        bags = Bags(split.starts, ids, len(counted.vocabulary))
    bags = measure.weighed(bags)
    if bags.values is None:
        return bags, np.diff(bags.starts).astype(np.float64)
    return bags, np.bincount(owners(bags.starts), bags.values, rows.batch.n_rows).astype(np.float64)
