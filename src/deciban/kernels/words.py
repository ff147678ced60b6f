"""Numbering distinct words."""

import threading
from collections.abc import Iterable
from itertools import repeat
from typing import Any

import numpy as np

from deciban.kernels.arrays import Ints
from deciban.kernels.choice import use_compiled

_SECONDS_PER_WORD = 3e-7


class WordIndex:
    """Gives each distinct word the next free id, in order of arrival.

    The plain path keeps a list and a dict, and the compiled one a `Numbering`, in which words never
    become Python strings. Each is built when first needed and then only catches up. Threads may
    share an index that no longer grows, and an interrupt leaves no catching up half done.

    >>> index = WordIndex(["a", "b"])
    >>> index.ids(WordIndex(["c", "b"]), grow=True).tolist(), index.words
    ([2, 1], ['a', 'b', 'c'])
    """

    def __init__(self, words: Iterable[str] = (), numbering: Any = None) -> None:
        self._words, self._numbering = list(words), numbering
        self._dict: dict[str, int] = {}
        self._stale = True
        self._lock = threading.RLock()

    def __len__(self) -> int:
        return max(len(self._words), self._numbering.size if self._numbering else 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return WordIndex, (self.words,)

    def copy(self) -> "WordIndex":
        twin = WordIndex(self._words, self._numbering and self._numbering.copy())
        twin._dict = self._dict.copy()
        return twin

    @property
    def words(self) -> list[str]:
        if len(self._words) < len(self):
            with self._lock:
                self._words += self._numbering.strings()[len(self._words) :].to_pylist()
        return self._words

    @property
    def by_word(self) -> dict[str, int]:
        if self._stale:
            with self._lock:
                done = len(self._dict)
                self._dict.update(zip(self.words[done:], range(done, len(self)), strict=True))
                self._stale = False
        return self._dict

    def ids(self, other: "WordIndex", *, grow: bool) -> Ints:
        """The id here of each word of `other`: -1 for a new one, unless `grow` adds it."""
        if other._numbering and use_compiled("strings._number", len(other) * _SECONDS_PER_WORD):
            self._stale |= grow
            return self._caught_up().ids_of(other._caught_up(), grow)  # type: ignore[no-any-return]
        words = other.words
        ids = np.fromiter(map(self.by_word.get, words, repeat(-1)), np.int32, len(words))
        if grow and len(new := np.flatnonzero(ids < 0)):
            ids[new] = np.arange(len(self), len(self) + len(new))
            self.words.extend([words[i] for i in new.tolist()])
            self._stale = True
        return ids

    def _caught_up(self) -> Any:
        from deciban.kernels.compiled.strings import Numbering

        with self._lock:
            if self._numbering is None or self._numbering.size < len(self._words):
                numbering = self._numbering.copy() if self._numbering else Numbering()
                numbering.extend(self._words[numbering.size :])
                self._numbering = numbering
        return self._numbering
