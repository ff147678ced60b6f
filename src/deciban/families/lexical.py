"""What the families of texts and vectors share: their options, and the tokens that they know."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from deciban.counts import Counts, Tally, Tokeniser, TokensOf
from deciban.errors import DecibanError
from deciban.families.base import Smoothed, check_options, settle
from deciban.families.options import Table, amount, checked_ngrams
from deciban.families.values import Values
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.kernels.tokens import LATEST, Mode, folded
from deciban.tables import Column

# Sampled vectors that are wider than this come as a sparse matrix.
WIDEST_DENSE = 4096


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
        check_options(self, ngrams=checked_ngrams, min_count=amount)
        flags = {x: bool(getattr(self, x)) for x in ("characters", "punctuation", "binary")}
        stop_words = {folded(str(word), version=1) for word in self.stop_words}
        settle(self, stop_words=tuple(sorted(stop_words)), **flags)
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

    def measures(self, column: Column) -> Sequence[Any]:
        if isinstance(self.alpha, tuple) and len(self.alpha) != column.width:
            wanted = f"{column.width} entries" if column.width else "a text"
            raise DecibanError(
                f"Column {column.name!r} has {len(self.alpha)} alphas for {wanted}. Give one "
                "number, one for each entry of a vector, or a mapping from word to alpha."
            )
        tokeniser = self.tokeniser(column.tokeniser)
        weighting: Any = "binary" if self.counts_once else "counts"
        measure = TokensOf(column.name, weighting, tokeniser, width=column.width)
        return measure.orders(*self.orders)

    def lexicons(self, column: Column, counts: Counts) -> list["Lexicon"]:
        return [Lexicon(self, column, m, counts[m]) for m in self.measures(column)]

    def summary(self, column: Column, counts: Counts) -> str:
        if column.traits.binary:
            return ""
        size = sum(lexicon.size for lexicon in self.lexicons(column, counts))
        plain = self.orders == (1, 1) and not self.characters
        return f"{size:,} {'entries' if column.width else 'words' if plain else 'n-grams'}"

    @property
    def _table(self) -> Any:
        """The one parameter of a family that is used alone."""
        return getattr(self, self.parameter_names[0])

    @property
    def _chances(self) -> Floats:
        table = self._table
        return np.array(list(table.values() if isinstance(table, dict) else table))

    @property
    def _own_kinds(self) -> tuple[str, ...]:
        by_type: dict[type, str] = {float: "boolean", dict: "text", tuple: "vector"}
        return (by_type[type(self._table)],) if self.given else self.kinds

    def _bags(self, values: Values) -> Any:
        """How often each token of the table is in each row, and last how many others are: CSR."""
        from scipy import sparse

        cells, size, tokeniser = values.cells, len(self._table), self.tokeniser()
        if not isinstance(self._table, dict):
            values.check_width(size)
            shape = cells.shape[0], size + 1
            matrix = sparse.csr_array((cells.data, cells.indices, cells.indptr), shape, float, True)
            matrix.eliminate_zeros()
            return matrix
        places, found = _places(self._table, tokeniser), Counter[tuple[int, int]]()
        for row, text in enumerate(cells.to_pylist()):
            words = tokeniser.words(text or "")
            for order in range(self.orders[0], self.orders[1] + 1):
                runs = zip(*(words[k:] for k in range(order)), strict=False)
                found.update((row, places.get(tokeniser.joiner.join(run), size)) for run in runs)
        where = np.array(list(found), np.intp).reshape(-1, 2).T
        return sparse.csr_array((list(found.values()), where), (len(cells), size + 1), float)

    def _rows(self, drawn: Sequence[Ints]) -> Any:
        """Each row's tokens, given by position in the table, as texts or as a matrix of counts."""
        from scipy import sparse

        if isinstance(table := self._table, dict):
            if self.orders != (1, 1):
                raise DecibanError(
                    "The n-grams of a text overlap, so no text can be drawn from their "
                    "probabilities. To sample, train with ngrams=1."
                )
            tokens, joiner = list(map(str, table)), self.tokeniser().joiner
            return [joiner.join([tokens[i] for i in row]) for row in drawn]
        starts, ids = np.cumsum([0, *map(len, drawn)]), np.concatenate([np.zeros(0, int), *drawn])
        matrix = sparse.csr_array((np.ones_like(ids), ids, starts), (len(drawn), len(table)))
        matrix.sum_duplicates()
        return matrix.toarray() if len(table) <= WIDEST_DENSE else matrix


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
        ids = self.counted.vocabulary.sequence_ids(self.counted.vocabulary.word_ids(words))
        return int(ids[0]) if len(words) == self.measure.order else -1

    def alphas(self, ids: Ints) -> Floats | float:
        """What is added to the counts of these tokens: a number, or (tokens, 1)."""
        own = self._own_alphas
        return self.family.usual_alpha if own is None else own[ids, None]

    @property
    def summed_alpha(self) -> float:
        own = self._own_alphas
        return self.family.usual_alpha * self.size if own is None else float(own[self.ids].sum())


def tables(lexicons: Sequence[Lexicon], probabilities: list[Floats]) -> Iterator[Table]:
    """For each class, the probabilities of the known tokens, by spelling or by position."""
    stacked = np.concatenate(probabilities)
    if not len(stacked):
        return
    if width := lexicons[0].column.width:
        whole = np.zeros((width, stacked.shape[1]))
        whole[lexicons[0].ids] = stacked
        yield from (tuple(own.tolist()) for own in whole.T)
        return
    tokens = [token for x in lexicons for token in x.measure.spell(x.counted, x.ids)]
    # Sorted, so that samples do not depend on the order in which words were learned.
    order = sorted(range(len(tokens)), key=tokens.__getitem__)
    tokens = [tokens[i] for i in order]
    yield from (dict(zip(tokens, own[order].tolist(), strict=True)) for own in stacked.T)


def _places(table: dict[Any, float], tokeniser: Tokeniser) -> dict[str, int]:
    """The position of each token, spelled as the tokeniser would find it in a text."""
    places: dict[str, int] = {}
    for at, token in enumerate(map(str, table)):
        words = tokeniser.words(token) if tokeniser.pattern is None else [tokeniser.folded(token)]
        if places.setdefault(tokeniser.joiner.join(words), at) != at:
            raise DecibanError(f"{token!r} is the same token as an earlier one. Give it once.")
    return places
