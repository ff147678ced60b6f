"""Exact ids for words, levels and n-grams."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from deciban.counts.saved import Arrays, Saved, expect
from deciban.kernels.arrays import Ints
from deciban.kernels.indexes import PairIndex, WordIndex


class Vocabulary:
    """Numbers the tokens of one n-gram order, in order of arrival.

    A bigram is a pair of word ids, and a trigram is a pair of a bigram's id and a word's.
    Only its maker may `grow` a vocabulary. One that is shared grows in a `fork`, which numbers the
    new words and pairs in a small `_recent` vocabulary, after those of the indexes that it shares.

    >>> bigrams = Vocabulary.of(["a", "b"], np.array([[1, 0], [0, 0]]))
    >>> bigrams.spell(np.arange(2)), bigrams.few_ids(["a", "a", "c"])
    (['b a', 'a a'], [1, -1])
    """

    def __init__(self, words: Sequence[str] | WordIndex = (), order: int = 1) -> None:
        self.index = words.copy() if isinstance(words, WordIndex) else WordIndex(words)
        self.chain = [PairIndex() for _ in range(order - 1)]
        self._recent: Vocabulary | None = None
        #: One mark for a vocabulary, its first fork, that fork's first fork and so on.
        self._line = self._heir = object()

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

    def fork(self, coming: "Vocabulary") -> "Vocabulary":
        """A vocabulary with the same ids, which may grow by the `coming` tokens."""
        twin = Vocabulary()
        recent = Vocabulary(order=self.order) if self._recent is None else self._recent
        # Each fork copies what is recent, and each fold all the rest. The root balances them.
        if recent._n_keys + coming._n_keys < 2 * math.sqrt(self._n_keys):
            twin.index, twin.chain, twin._recent = self.index, self.chain, recent._folded()
        else:
            twin = self._folded()
        twin._line = twin._heir = vars(self).pop("_heir", None) or object()
        return twin

    def extends(self, other: "Vocabulary") -> bool:
        """Whether it is known to give each of the other's tokens the same id."""
        return self._line is other._line and len(self) >= len(other)

    def _folded(self) -> "Vocabulary":
        """A copy that shares nothing."""
        twin = Vocabulary(self.index)
        twin.chain = [pairs.copy() for pairs in self.chain]
        if self._recent is not None:
            twin.index.ids(self._recent.index, grow=True)
            for pairs, recent in zip(twin.chain, self._recent.chain, strict=True):
                pairs.ids(*recent.pairs(), grow=True)
        return twin

    @property
    def _n_keys(self) -> int:
        return len(self.index) + sum(map(len, self.chain))

    @property
    def order(self) -> int:
        return len(self.chain) + 1

    def __len__(self) -> int:
        return len(self.chain[-1] if self.chain else self.index) + len(self._recent or ())

    @property
    def words(self) -> list[str]:
        return self.index.words if self._recent is None else self.index.words + self._recent.words

    def word_ids(self, words: Sequence[str] | WordIndex, *, grow: bool = False) -> Ints:
        """The id of each word, or -1."""
        words = words if isinstance(words, WordIndex) else WordIndex(words)
        ids = self.index.ids(words, grow=grow and self._recent is None)
        if self._recent is not None and len(absent := (ids < 0).nonzero()[0]):
            rest = WordIndex(map(words.words.__getitem__, absent.tolist()))
            ids[absent] = _after(self._recent.index.ids(rest, grow=grow), len(self.index))
        return ids

    def _pair_ids(self, k: int, left: Ints, right: Ints, grow: bool) -> Ints:
        ids = self.chain[k].ids(left, right, grow=grow and self._recent is None)
        if self._recent is not None and len(absent := (ids < 0).nonzero()[0]):
            found = self._recent.chain[k].ids(left[absent], right[absent], grow=grow)
            ids[absent] = _after(found, len(self.chain[k]))
        return ids

    def _pairs(self, k: int) -> PairIndex:
        return self.chain[k] if self._recent is None else self.chain[k].then(self._recent.chain[k])

    def sequence_ids(self, word_ids: Ints, starts: Ints, *, grow: bool = False) -> Ints:
        """The token that begins at each word of some texts; -1 if it is unknown or runs over."""
        ids = following = word_ids
        for k in range(len(self.chain) if len(word_ids) else 0):
            following = np.concatenate([following[1:], following[:1]])
            following[starts[1:] - 1] = -1
            ids = self._pair_ids(k, ids, following, grow)
        return ids

    def few_ids(self, words: Sequence[str]) -> list[int]:
        """`sequence_ids` for one text, without numpy."""
        recent = self._recent
        ids = word_ids = self.index.few_ids(words)
        if recent is not None and -1 in ids:
            later = recent.index.few_ids(words)
            ids = word_ids = _either(ids, later, len(self.index))
        for k, pairs in enumerate(self.chain) if self.chain else ():
            halves = ids, word_ids[k + 1 :]
            ids = pairs.few_ids(*halves)
            if recent is not None and -1 in ids:
                ids = _either(ids, recent.chain[k].few_ids(*halves), len(pairs))
        return ids

    def grams(self, ids: Ints) -> Ints:
        """The word ids of each token: (tokens, order)."""
        columns = []
        for k in reversed(range(len(self.chain))):
            ids, last = self._pairs(k).pairs(ids)
            columns.append(last)
        return np.column_stack([ids, *reversed(columns)])

    def ids_of(self, other: "Vocabulary", *, grow: bool = False) -> Ints:
        """The id here of each token of another vocabulary of the same order."""
        words = other.index if other._recent is None else other.words
        ids = word_ids = self.word_ids(words, grow=grow)
        for k in range(len(self.chain)):
            left, right = other._pairs(k).pairs()
            ids = self._pair_ids(k, ids[left], word_ids[right], grow)
        return ids

    def translated(self, other: "Vocabulary", ids: Ints) -> Ints:
        """`ids_of`, for only some of the other's tokens."""
        if other is self:
            return ids
        used, places = np.unique(other.grams(ids).ravel(), return_inverse=True)
        words = self.word_ids(list(map(other.words.__getitem__, used.tolist())))[places]
        return self.sequence_ids(words, np.arange(len(ids) + 1) * self.order)[:: self.order]

    def dump(self, ids: Ints) -> tuple[Arrays, Ints]:
        """The arrays that spell these tokens, and the order in which they list them.

        They are sorted, so that a file shows neither other words nor the order of the rows.
        """
        grams, spelling = self.grams(ids), self.words
        used = np.flatnonzero(np.bincount(grams.ravel())).tolist()
        used.sort(key=spelling.__getitem__)
        rank = np.zeros(len(spelling), np.int64)
        rank[used] = np.arange(len(used))
        grams = rank[grams]
        order = np.lexsort(grams.T[::-1])
        return {"words": [spelling[i] for i in used], "tokens": grams[order].T}, order

    @classmethod
    def restore(cls, saved: Saved, order: int) -> "Vocabulary":
        """The inverse of `dump`."""
        words, grams = saved.strings("words"), saved.integers("tokens", order, None).T
        expect(all(map(str.__lt__, words, words[1:])), "its words are not sorted and distinct")
        expect(((grams >= 0) & (grams < len(words))).all(), "a token has no word")
        ascending = np.sign(np.diff(grams, axis=0)) @ 2.0 ** -np.arange(order) > 0
        expect(ascending.all(), "its tokens are not sorted and distinct")
        return cls.of(words, grams)

    def spell(self, ids: Ints, joiner: str = " ") -> list[str]:
        """Tokens as text."""
        words = self.words
        if not self.chain:
            return [words[i] for i in ids.tolist()]
        return [joiner.join([words[i] for i in gram]) for gram in self.grams(ids).tolist()]


def _after(ids: Ints, first: int) -> Ints:
    ids[ids >= 0] += first
    return ids


def _either(ids: list[int], later: Iterable[int], first: int) -> list[int]:
    return [i if j < 0 else first + j for i, j in zip(ids, later, strict=True)]
