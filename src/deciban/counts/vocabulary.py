"""Exact ids for words, levels and n-grams."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from deciban.counts.saved import Arrays, Saved, expect
from deciban.kernels.arrays import Ints, string_bytes, typed
from deciban.kernels.codes import recoded
from deciban.kernels.indexes import RunIndex, WordIndex, WordList

_ALL = slice(None)
# A search among sorted runs costs as much as entering so many in an index, and so does each call.
_SEARCH, _CALL = 16, 5000


class Vocabulary:
    """Numbers the tokens of one n-gram order, in order of arrival.

    Only its maker may `grow` a vocabulary. One that is shared grows in a `fork`.
    One from a file searches its sorted runs, until that has cost as much as their index would.

    >>> bigrams = Vocabulary(["a", "b"], order=2)
    >>> bigrams.sequence_ids(np.array([1, 0, 0, 0]), grow=True).tolist()
    [0, 1, 1, -1]
    >>> bigrams.spell(np.arange(2))
    ['b a', 'a a']
    """

    def __init__(self, words: Sequence[str] | WordIndex = (), order: int = 1) -> None:
        self.index = words.copy() if isinstance(words, WordIndex) else WordIndex(words)
        self.order, self._paid = order, 0
        self._keys: Ints | None = None
        #: One mark for a vocabulary, its first fork, that fork's first fork and so on.
        self._line = self._heir = object()

    @classmethod
    def of(cls, index: WordIndex, grams: Ints) -> "Vocabulary":
        """The vocabulary that takes over an index, and has these runs of it: (tokens, order)."""
        found = cls(order=grams.shape[1])
        found.index = index
        if len(grams):
            found.sequence_ids(grams.ravel(), grow=True, step=found.order)
        return found

    @cached_property
    def _runs(self) -> RunIndex:
        runs = RunIndex()
        if self._keys is not None:
            grams = np.column_stack(np.unravel_index(self._keys, [len(self.index)] * self.order))
            runs.run_ids(typed(grams.ravel(), np.int32), self.order, None, self.order, True)
        return runs

    def __reduce__(self) -> tuple[Any, ...]:
        marks = {name: mark for name, mark in vars(self).items() if name in ("_line", "_heir")}
        return Vocabulary.of, (self.index, self._runs.runs(self.order, _ALL)), marks

    def fork(self, coming: "Vocabulary") -> "Vocabulary":
        """A vocabulary with the same ids, which may grow by the `coming` tokens."""
        twin = Vocabulary(order=self.order)
        twin.index, twin._runs = self.index.fork(len(coming.index)), self._runs.fork(len(coming))
        twin._line = twin._heir = vars(self).pop("_heir", None) or object()
        return twin

    def extends(self, other: "Vocabulary") -> bool:
        """Whether it is known to give each of the other's tokens the same id."""
        return self._line is other._line and len(self) >= len(other)

    def __len__(self) -> int:
        if self._keys is not None and "_runs" not in vars(self):
            return len(self._keys)
        return len(self._runs if self.order > 1 else self.index)

    @property
    def words(self) -> list[str]:
        return self.index.words

    def word_ids(self, words: Sequence[str] | WordList) -> Ints:
        """The id of each word, or -1."""
        return self.index.ids(words if isinstance(words, WordList) else WordList(words))

    def sequence_ids(
        self, word_ids: Ints, starts: Ints | None = None, *, grow: bool = False, step: int = 1
    ) -> Ints:
        """The token that begins at each word of some texts; -1 if it is unknown or runs over."""
        if self.order == 1:
            return word_ids
        given = typed(word_ids, np.int32), self.order, typed(starts, np.int64), step
        if self._keys is not None and not grow and "_runs" not in vars(self):
            self._paid += _CALL + _SEARCH * len(word_ids)
            if self._paid < len(self._keys):
                ids = (own := RunIndex()).run_ids(*given, True)
                keys = _keys_of(own.runs(self.order, _ALL).T, len(self.index))
                places = self._keys.searchsorted(keys)
                return recoded(
                    np.where(self._keys.take(places, mode="clip") == keys, places, -1), ids
                )
        return self._runs.run_ids(*given, grow)

    def grams(self, ids: Ints) -> Ints:
        """The word ids of each token: (tokens, order)."""
        return ids[:, None] if self.order == 1 else self._runs.runs(self.order, ids)

    def ids_of(self, other: "Vocabulary", *, grow: bool = False) -> Ints:
        """The id here of each token of another vocabulary of the same order."""
        ids = self.index.ids(other.index, grow)
        if self.order > 1:
            ids = recoded(ids, other._runs.runs(self.order, _ALL).ravel())
        return self.sequence_ids(ids, grow=grow, step=self.order)

    def dump(self, ids: Ints) -> tuple[Arrays, Ints]:
        """The arrays that spell these tokens, and the order in which they list them.

        They are sorted, so that a file shows neither other words nor the order of the rows.
        """
        import pyarrow.compute as pc

        grams, words = self.grams(ids), self.index.strings(pa.large_string())
        is_used = np.zeros(len(words), bool)
        is_used[grams] = True
        used = np.from_dlpack(pc.sort_indices(words)).astype(np.int64)
        used = used[is_used[used]]
        ranks = np.zeros(len(words), np.min_scalar_type(len(used)))
        ranks[used] = np.arange(len(used))
        columns = ranks[grams.T]
        # One number sorts much faster than several.
        fits = len(used) ** self.order < 2**63
        order = _keys_of(columns, len(used)).argsort() if fits else np.lexsort(columns[::-1])
        places = pa.Array.from_buffers(pa.int64(), len(used), [None, pa.py_buffer(used)])
        return {"words": words.take(places), "tokens": columns[:, order]}, order

    @classmethod
    def restore(cls, saved: Saved, order: int) -> "Vocabulary":
        """The inverse of `dump`."""
        index, words = WordIndex(), saved.texts("words")
        columns, n = saved.narrow("tokens", order, None), len(words)
        index.learn(*string_bytes(words), np.empty(n, np.int32))
        expect(len(index) == n, "its words are not distinct")
        expect(not columns.size or 0 <= columns.min() <= columns.max() < n, "a token has no word")
        if n**order < 2**63:
            found, keys = cls.of(index, columns[:, :0].T), _keys_of(columns, n)
            expect((keys[1:] > keys[:-1]).all(), "its tokens are not sorted and distinct")
            found._keys = keys if order > 1 and len(keys) else None
        else:
            found = cls.of(index, columns.T)
        expect(len(found) == columns.shape[1], "its tokens are not sorted and distinct")
        return found

    def spell(self, ids: Ints, joiner: str = " ") -> list[str]:
        """Tokens as text."""
        words = self.words
        if self.order == 1:
            return [words[i] for i in ids.tolist()]
        return [joiner.join([words[i] for i in gram]) for gram in self.grams(ids).tolist()]


def _keys_of(columns: Ints, n_words: int) -> Ints:
    """Runs, (order, runs), as the numbers whose digits they are."""
    keys: Ints = columns[0].astype(np.int64)
    for column in columns[1:]:
        keys *= n_words
        keys += column
    return keys
