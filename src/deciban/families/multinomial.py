"""The multinomial distribution, and its complement."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from deciban.counts import Counts, TokensOf
from deciban.errors import DecibanError
from deciban.families.base import check_options, log_shares
from deciban.families.lexical import WIDEST_DENSE, Lexical, Lexicon, tables
from deciban.families.options import shares, whole
from deciban.families.values import Values
from deciban.forms import TokenSum
from deciban.forms.token_sum import Scores
from deciban.kernels.arrays import Floats, Ints, log
from deciban.kernels.compiled.token_scores import Gain
from deciban.tables import Column
from deciban.tables.kinds import kinds_like

# A count over a smaller alpha could overflow.
_LEAST_ALPHA = 1e-200


@dataclass(frozen=True, kw_only=True, repr=False)
class Multinomial(Lexical):
    """Tokens drawn one by one from a class's vocabulary. All n-gram orders share one.

    The likelihood is that of the sequence, and so has no multinomial coefficient, except that
    used alone on a vector it is that of the counts. A sampled row has `length` tokens, which is
    by default the mean of those learned.

    >>> round(Multinomial.fit("a rose is a rose").likelihood("a rose"), 9)
    0.16
    """

    name = "multinomial"
    kinds = kinds_like("text", "vector")
    parameter_names = ("probabilities",)

    probabilities: Mapping[str, float] | Sequence[float] | None = field(default=None, kw_only=False)
    length: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_options(self, probabilities=shares, length=whole)

    def forms(self, column: Column, counts: Counts) -> list[TokenSum]:
        lexicons = self.lexicons(column, counts)
        totals = sum(lexicon.totals + lexicon.summed_alpha for lexicon in lexicons)
        size = sum(lexicon.size for lexicon in lexicons)

        def scores(lexicon: Lexicon, ids: Ints) -> Floats:
            smoothed = lexicon.counted.take(ids) + lexicon.alphas(ids)
            return log_shares(smoothed, totals, size)  # type: ignore[arg-type]

        def form(lexicon: Lexicon) -> TokenSum:
            found: Callable[[Ints], Floats] = partial(scores, lexicon)
            if (
                isinstance(self.alpha, float | None)
                and (alpha := self.usual_alpha) > _LEAST_ALPHA
                and size
            ):
                # Most counts are 0, and score alike.
                part = np.outer([alpha, 0.0, 1.0], np.ones(len(lexicon.totals)))
                found = Scores(lexicon.counted, np.log(alpha) - log(totals), ((Gain.LOG, part),))
            return TokenSum(lexicon.measure, lexicon.counted, found, lexicon.known)

        return list(map(form, lexicons))

    def per_class(self, column: Column, counts: Counts) -> Iterator[Self]:
        forms = self.forms(column, counts)
        probabilities = [np.exp(form.scores(form.known_ids())) for form in forms]
        tokens, rows = forms[0].counted.totals, forms[0].counted.rows
        lengths = np.full(len(rows), tokens.sum() / (rows.sum() or 1))
        np.divide(tokens, rows, out=lengths, where=rows > 0)
        found = tables(self.lexicons(column, counts), probabilities)
        for table, mean in zip(found, lengths, strict=False):
            yield replace(self, probabilities=table, length=self.length or max(round(mean), 1))

    def _log_densities(self, values: Values) -> Floats:
        from scipy.special import gammaln

        bags = self._bags(values)
        bags = bags.sign() if self.binary else bags
        logs = bags @ log(np.append(self._chances, 0.0))
        if values.column.width:
            logs += gammaln(bags.sum(axis=1) + 1)
            bags.data = gammaln(bags.data + 1)
            logs -= bags.sum(axis=1)
        return values.blanked(logs)

    def _draws(self, n: int, rng: "np.random.Generator") -> Any:
        probabilities = self._chances
        if self.length is None:
            raise DecibanError(
                "A multinomial does not say how long a row is. Give it a length, such as length=10."
            )
        if isinstance(self.probabilities, tuple) and len(probabilities) <= WIDEST_DENSE:
            return rng.multinomial(self.length, probabilities, n)
        drawn = rng.choice(len(probabilities), (n, self.length), p=probabilities)
        return self._rows(list(drawn))


def _of_others(counts: Floats) -> Floats:
    return np.asarray(np.maximum(counts.sum(axis=-1, keepdims=True) - counts, 0.0))


@dataclass(frozen=True, kw_only=True, repr=False)
class Complement(Lexical):
    """Scores a token by how rare it is in all other classes, which suits unbalanced classes.

    It is the method of Rennie and others (2003), without weight normalisation.
    """

    name = "complement"
    kinds = kinds_like("text", "vector")
    is_distribution = False

    def measures(self, column: Column) -> Sequence[TokensOf]:
        own = self.alpha.values() if isinstance(self.alpha, Mapping) else self.alpha
        if self.usual_alpha == 0 or (not isinstance(own, float | None) and 0 in own):
            raise DecibanError(
                f"Column {column.name!r} is a complement, whose scores are infinite without "
                "smoothing. Give it an alpha above 0."
            )
        return super().measures(column)

    def forms(self, column: Column, counts: Counts) -> list[TokenSum]:
        lexicons = self.lexicons(column, counts)
        totals = sum(_of_others(lexicon.totals) + lexicon.summed_alpha for lexicon in lexicons)

        def scores(lexicon: Lexicon, ids: Ints) -> Floats:
            return -np.log((_of_others(lexicon.counted.take(ids)) + lexicon.alphas(ids)) / totals)

        return [TokenSum(x.measure, x.counted, partial(scores, x), x.known) for x in lexicons]
