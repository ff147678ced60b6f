"""Complement Naive Bayes (Rennie and others, 2003), without weight normalisation."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from deciban.counts import Counts, TokensOf
from deciban.errors import DecibanError
from deciban.families.lexical import Lexical, Lexicon
from deciban.forms import TokenSum
from deciban.kernels.arrays import Floats, Ints
from deciban.tables import Column
from deciban.tables.kinds import kinds_like


def _of_others(counts: Floats) -> Floats:
    return np.asarray(np.maximum(counts.sum(axis=-1, keepdims=True) - counts, 0.0))


@dataclass(frozen=True, kw_only=True, repr=False)
class Complement(Lexical):
    """Scores a token by how rare it is in all other classes, which suits unbalanced classes."""

    name = "complement"
    kinds = kinds_like("text", "vector")
    is_distribution = False

    def measures(self, column: Column) -> tuple[TokensOf, ...]:
        own = self.alpha.values() if isinstance(self.alpha, Mapping) else self.alpha
        if self.usual_alpha == 0 or (not isinstance(own, float | None) and 0 in own):
            raise DecibanError(
                f"Column {column.name!r} is a complement, whose scores are infinite without "
                "smoothing. Give it an alpha above 0."
            )
        return self.token_measures(column)

    def forms(self, column: Column, counts: Counts) -> list[TokenSum]:
        lexicons = self.lexicons(column, counts)
        totals = sum(_of_others(lexicon.totals) + lexicon.summed_alpha for lexicon in lexicons)

        def scores(lexicon: Lexicon, ids: Ints) -> Floats:
            return -np.log((_of_others(lexicon.counted.take(ids)) + lexicon.alphas(ids)) / totals)

        return [TokenSum(x.measure, x.counted, partial(scores, x), x.known) for x in lexicons]
