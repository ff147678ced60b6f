"""The multinomial distribution."""

from dataclasses import dataclass
from functools import partial

from deciban.counts import Counts, TokensOf
from deciban.families.forms import TokenSum
from deciban.families.lexical import Lexical, Lexicon
from deciban.families.smoothing import log_shares
from deciban.kernels.arrays import Floats, Ints
from deciban.tables import Column


@dataclass(frozen=True, kw_only=True, repr=False)
class Multinomial(Lexical):
    """Tokens drawn one by one from a class's vocabulary. All n-gram orders share one.

    The likelihood is that of the sequence, and so has no multinomial coefficient.
    """

    name = "multinomial"
    kinds = ("text", "vector")

    def measures(self, column: Column) -> tuple[TokensOf, ...]:
        return self.token_measures(column)

    def forms(self, column: Column, counts: Counts) -> list[TokenSum]:
        lexicons = self.lexicons(column, counts)
        totals = sum(lexicon.totals + lexicon.summed_alpha for lexicon in lexicons)
        size = sum(lexicon.size for lexicon in lexicons)

        def scores(lexicon: Lexicon, ids: Ints) -> Floats:
            return log_shares(lexicon.counted.table[ids] + lexicon.alphas(ids), totals, size)  # type: ignore[arg-type]

        return [TokenSum(x.measure, x.counted, partial(scores, x), x.known) for x in lexicons]
