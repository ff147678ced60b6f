"""What the families of texts and vectors share: their options, and the tokens that they know."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from deciban.counts import Counts, Tally, Tokeniser, TokensOf
from deciban.errors import DecibanError
from deciban.families.base import settle
from deciban.families.options import amount, whole
from deciban.families.smoothing import Smoothed
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.kernels.tokens import LATEST, Mode, folded
from deciban.tables import Column

LONGEST_NGRAM = 10


def checked_ngrams(ngrams: object) -> tuple[int, int]:
    """The lowest and highest order. A number n stands for 1 to n."""
    pair = ngrams if isinstance(ngrams, tuple | list) and len(ngrams) == 2 else (1, ngrams)
    lowest = whole(pair[0], "The lowest of ngrams", 1, LONGEST_NGRAM)
    return lowest, whole(pair[1], "ngrams", lowest, LONGEST_NGRAM)


@dataclass(frozen=True, kw_only=True, repr=False)
class Lexical(Smoothed):
    """A family over the tokens of a text or the entries of a vector.

    `ngrams` is the longest run of words to count, or the shortest and the longest; with
    `characters`, runs of characters. `punctuation` makes marks tokens too, and `pattern` replaces
    the tokeniser. `binary` counts a token once per row. `stop_words` are dropped before n-grams
    are formed. Tokens counted fewer than `min_count` times are treated as unknown.
    """

    ngrams: int | tuple[int, int] | None = None
    characters: bool = False
    punctuation: bool = False
    pattern: str | None = None
    binary: bool = False
    stop_words: Sequence[str] = ()
    min_count: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.stop_words, str):
            raise DecibanError(f"stop_words is {self.stop_words!r}. Give a list of words.")
        if self.pattern is not None and (self.characters or self.punctuation):
            raise DecibanError("A pattern replaces the tokeniser. Drop characters and punctuation.")
        settle(
            self,
            ngrams=None if self.ngrams is None else checked_ngrams(self.ngrams),
            stop_words=tuple(sorted({folded(str(word), version=1) for word in self.stop_words})),
            min_count=amount(self.min_count, "min_count"),
            **{name: bool(getattr(self, name)) for name in ("characters", "punctuation", "binary")},
        )
        if self.pattern is not None:
            _ = self.tokeniser().compiled_pattern

    def tokeniser(self, version: int = LATEST) -> Tokeniser:
        mode: Mode = "punctuation" if self.punctuation else "words"
        mode = "characters" if self.characters else mode
        stop_words = tuple(folded(word, version) for word in self.stop_words)
        return Tokeniser(mode, stop_words, self.pattern, version)

    @property
    def counts_once(self) -> bool:
        return self.binary

    @property
    def orders(self) -> tuple[int, int]:
        return checked_ngrams(self.ngrams or 1)

    def check_drawable(self, table: object) -> None:
        if isinstance(table, dict) and self.orders != (1, 1):
            raise DecibanError(
                "The n-grams of a text overlap, so no text can be drawn from their probabilities. "
                "To sample, train with ngrams=1."
            )

    def token_measures(self, column: Column) -> tuple[TokensOf, ...]:
        if isinstance(self.alpha, tuple) and len(self.alpha) != column.width:
            wanted = f"{column.width} entries" if column.width else "a text"
            raise DecibanError(
                f"Column {column.name!r} has {len(self.alpha)} alphas for {wanted}. Give one "
                "number, one for each entry of a vector, or a mapping from word to alpha."
            )
        measure = TokensOf(
            column.name,
            "binary" if self.counts_once else "counts",
            self.tokeniser(column.tokeniser),
            width=column.width,
        )
        return measure.orders(*self.orders)

    def lexicons(self, column: Column, counts: Counts) -> list["Lexicon"]:
        return [Lexicon(self, column, m, counts[m]) for m in self.token_measures(column)]

    def summary(self, column: Column, counts: Counts) -> str:
        if column.traits.binary:
            return ""
        size = sum(lexicon.size for lexicon in self.lexicons(column, counts))
        plain = self.orders == (1, 1) and not self.characters
        return f"{size:,} {'entries' if column.width else 'words' if plain else 'n-grams'}"


@dataclass(frozen=True, eq=False)
class Lexicon:
    """The tokens of one order that a family knows, with their counts and alphas.

    A text's are those seen, and a vector's are all its entries. Only `min_count` makes the totals
    cost a pass over the vocabulary.
    """

    family: Lexical
    column: Column
    measure: TokensOf
    counted: Tally

    def known(self, ids: Ints) -> Flags:
        if self.family.min_count:
            return self.counted.sums(ids) >= self.family.min_count
        return np.ones(len(ids), bool) if self.column.width else self.counted.seen(ids)

    @cached_property
    def ids(self) -> Ints:
        return np.flatnonzero(self.known(np.arange(self.counted.size)))

    @property
    def size(self) -> int:
        return len(self.ids) if self.family.min_count else self.column.width or self.counted.n_seen

    @property
    def totals(self) -> Floats:
        """Each class's count of all known tokens."""
        if self.family.min_count:
            return Tally.of(self.counted.entries(self.ids), size=len(self.ids)).totals
        return self.counted.totals

    @cached_property
    def _own_alphas(self) -> Floats | None:
        alpha = self.family.alpha
        if not isinstance(alpha, Mapping):
            return np.array(alpha) if isinstance(alpha, tuple) else None
        alphas = np.full(self.counted.size, self.family.default_alpha)
        for token, value in alpha.items():
            if (found := self._find(token)) >= 0:
                alphas[found] = value
        return alphas

    def _find(self, token: str) -> int:
        if self.counted.vocabulary is None:
            names = self.column.features or [str(i) for i in range(self.counted.size)]
            return names.index(token) if token in names else -1
        words = self.measure.tokeniser.words(token)
        return self.counted.vocabulary.few_ids(words)[0] if len(words) == self.measure.order else -1

    def alphas(self, ids: Ints) -> Floats | float:
        """What is added to the counts of these tokens: a number, or (tokens, 1)."""
        own = self._own_alphas
        return self.family.usual_alpha if own is None else own[ids, None]

    @property
    def summed_alpha(self) -> float:
        own = self._own_alphas
        return self.family.usual_alpha * self.size if own is None else float(own[self.ids].sum())
