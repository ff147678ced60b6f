"""Numbering pairs of ids, which is how n-grams get ids of their own."""

import threading
from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np

from deciban.kernels.arrays import Ints, with_room
from deciban.kernels.choice import use_compiled

_SECONDS_PER_PAIR = 2e-7


class PairIndex:
    """Gives each distinct pair of ids the next free id, in order of arrival.

    The plain path keeps a dict and the compiled one a hash table. Each is built when first needed
    and then only catches up, so adding a few pairs to millions stays cheap.

    >>> index = PairIndex()
    >>> index.ids(np.array([7, 2, 7, -1]), np.array([1, 1, 1, 5]), grow=True).tolist()
    [0, 1, 0, -1]
    """

    def __init__(self, keys: Ints | None = None) -> None:
        self._keys = np.zeros(0, np.int64) if keys is None else keys.copy()
        self._size = len(self._keys)
        self._dict: dict[int, int] = {}
        self._slots: Any = None
        self._in_slots = 0
        self._lock = threading.RLock()

    def __len__(self) -> int:
        return self._size

    def __reduce__(self) -> tuple[Any, ...]:
        return PairIndex, (self._keys[: self._size],)

    def copy(self) -> "PairIndex":
        twin = PairIndex(self._keys[: self._size])
        twin._dict = self._dict.copy()
        return twin

    def then(self, other: "PairIndex") -> "PairIndex":
        """These pairs, followed by others."""
        return PairIndex(np.concatenate([index._keys[: index._size] for index in (self, other)]))

    def pairs(self, ids: Ints | slice = slice(None)) -> tuple[Ints, Ints]:
        """The left and right halves of the pairs with these ids."""
        keys = self._keys[: self._size][ids]
        return keys >> 32, keys & 0xFFFFFFFF

    def ids(self, left: Ints, right: Ints, *, grow: bool) -> Ints:
        """Each pair's id: -1 where either half is -1, or the pair is new and `grow` is off."""
        keys = left.astype(np.int64)
        keys <<= 32
        keys |= right
        if use_compiled("hashing.look_up", len(keys) * _SECONDS_PER_PAIR):
            return self._compiled_ids(keys, grow)
        known, wanted = self._caught_up(), keys.tolist()
        if grow:
            new = [key for key in dict.fromkeys(wanted) if key >= 0 and key not in known]
            self._keys = with_room(self._keys, self._size + len(new))
            self._keys[self._size : self._size + len(new)] = new
            self._size += len(new)
            known = self._caught_up()
        return np.fromiter(map(known.get, wanted, repeat(-1)), np.int32, len(wanted))

    def few_ids(self, left: Sequence[int], right: Sequence[int]) -> list[int]:
        """`ids` for one document, without numpy."""
        known = self._dict if len(self._dict) == self._size else self._caught_up()
        return [known.get(a << 32 | b, -1) for a, b in zip(left, right, strict=False)]

    def _caught_up(self) -> dict[int, int]:
        with self._lock:
            done = len(self._dict)
            keys = self._keys[done : self._size].tolist()
            self._dict.update(zip(keys, range(done, self._size), strict=True))
        return self._dict

    def _compiled_ids(self, keys: Ints, grow: bool) -> Ints:
        from deciban.kernels.compiled import hashing

        with self._lock:
            if self._slots is None or self._in_slots < self._size:
                # Built aside, so that an interrupt cannot spoil an index that threads share.
                aside = PairIndex()
                aside._slots = hashing.new_slots()
                aside._insert(self._keys[: self._size])
                self._slots, self._in_slots = aside._slots, self._size
        if grow:
            return self._insert(keys)
        ids = np.empty(len(keys), np.int32)
        hashing.look_up(self._slots, keys, ids, self._keys, self._size, False)
        return ids

    def _insert(self, keys: Ints) -> Ints:
        from deciban.kernels.compiled import hashing

        ids = np.empty(len(keys), np.int32)
        done = 0
        while done < len(keys):
            if 2 * self._in_slots >= len(self._slots):
                self._slots = hashing.grown(self._slots)
            self._keys = with_room(self._keys, len(self._slots) // 2)
            step, self._in_slots = hashing.look_up(
                self._slots, keys[done:], ids[done:], self._keys, self._in_slots, True
            )
            done += step
        self._size = max(self._size, self._in_slots)
        return ids
