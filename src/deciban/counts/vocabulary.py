"""Exact ids for words, levels and n-grams."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np

from deciban.kernels.arrays import Ints
from deciban.kernels.pairs import PairIndex
from deciban.kernels.words import WordIndex


class Vocabulary:
    """Numbers the tokens of one n-gram order, in order of arrival.

    A bigram is a pair of word ids, and a trigram is a pair of a bigram's id and a word's.

    >>> bigrams = Vocabulary.of(["a", "b"], np.array([[1, 0], [0, 0]]))
    >>> bigrams.spell(np.arange(2)), bigrams.few_ids(["a", "a", "c"])
    (['b a', 'a a'], [1, -1])
    """

    def __init__(self, words: Sequence[str] | WordIndex = (), order: int = 1) -> None:
        self.index = words.copy() if isinstance(words, WordIndex) else WordIndex(words)
        self.chain = [PairIndex() for _ in range(order - 1)]

    @classmethod
    def of(cls, words: Sequence[str], grams: Ints) -> "Vocabulary":
        """The vocabulary whose token i is the distinct row `grams[i]` of positions in `words`."""
        if grams.shape[1] == 1:
            return cls([words[i] for i in grams[:, 0].tolist()])
        vocabulary = cls(words)
        ids = grams[:, 0].astype(np.int64)
        for k in range(1, grams.shape[1]):
            keys = ids << 32 | grams[:, k]
            if k + 1 < grams.shape[1]:
                keys, ids = np.unique(keys, return_inverse=True)
            vocabulary.chain.append(PairIndex(keys))
        return vocabulary

    def copy(self) -> "Vocabulary":
        twin = Vocabulary(self.index)
        twin.chain = [pairs.copy() for pairs in self.chain]
        return twin

    @property
    def order(self) -> int:
        return len(self.chain) + 1

    def __len__(self) -> int:
        return len(self.chain[-1]) if self.chain else len(self.index)

    @property
    def words(self) -> list[str]:
        return self.index.words

    def word_ids(self, words: Sequence[str] | WordIndex) -> Ints:
        """The id of each word, or -1."""
        return self.index.ids(
            words if isinstance(words, WordIndex) else WordIndex(words), grow=False
        )

    def sequence_ids(self, word_ids: Ints, starts: Ints, *, grow: bool = False) -> Ints:
        """The token that begins at each word of some texts; -1 if it is unknown or runs over."""
        ids = following = word_ids
        for pairs in self.chain if len(word_ids) else ():
            following = np.roll(following, -1)
            following[starts[1:] - 1] = -1
            ids = pairs.ids(ids, following, grow=grow)
        return ids

    def few_ids(self, words: Sequence[str]) -> list[int]:
        """`sequence_ids` for one text, without numpy."""
        ids = word_ids = list(map(self.index.by_word.get, words, repeat(-1)))
        for k, pairs in enumerate(self.chain, 1) if self.chain else ():
            ids = pairs.few_ids(ids, word_ids[k:])
        return ids

    def grams(self, ids: Ints) -> Ints:
        """The word ids of each token: (tokens, order)."""
        columns = []
        for pairs in reversed(self.chain):
            ids, last = pairs.pairs(ids)
            columns.append(last)
        return np.column_stack([ids, *reversed(columns)])

    def ids_of(self, other: "Vocabulary", *, grow: bool = False) -> Ints:
        """The id here of each token of another vocabulary of the same order."""
        ids = word_ids = self.index.ids(other.index, grow=grow)
        for pairs, theirs in zip(self.chain, other.chain, strict=True):
            left, right = theirs.pairs()
            ids = pairs.ids(ids[left], word_ids[right], grow=grow)
        return ids

    def spell(self, ids: Ints, joiner: str = " ") -> list[str]:
        """Tokens as text."""
        words = self.words
        if not self.chain:
            return [words[i] for i in ids.tolist()]
        return [joiner.join([words[i] for i in gram]) for gram in self.grams(ids).tolist()]
