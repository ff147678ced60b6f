"""Numbering strings exactly. One of up to eight bytes is its own key; longer ones are compared."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy import uint64

from deciban.kernels.arrays import Ints, with_room
from deciban.kernels.compiled.hashing import GOLDEN, ONE, grown, home, new_slots
from deciban.kernels.compiled.jit import AHEAD, jit, part, prefetch

_EIGHT = uint64(8)
_ALL_BITS = uint64(2**64 - 1)


class Numbering:
    """Gives each distinct string the next free id. The strings lie end to end in an arena."""

    def __init__(self) -> None:
        self._slots, self.size = new_slots(), 0
        self._arena, self._starts = np.zeros(8, np.uint8), np.zeros(1, np.uint64)

    def copy(self) -> "Numbering":
        twin = Numbering()
        twin._slots, twin.size = self._slots.copy(), self.size
        twin._arena = self._arena[: int(self._starts[self.size]) + 8].copy()
        twin._starts = self._starts[: self.size + 1].copy()
        return twin

    def number(self, letters: Ints, bounds: Ints, ids: Ints, grow: bool = True) -> None:
        """Fill `ids` for the strings between `bounds`. Eight spare bytes must follow the last."""
        keys, done = np.empty(len(ids) + AHEAD, np.uint64), 0
        _keys(letters, bounds, keys)
        while done < len(ids):
            if grow:
                self._make_room(int(bounds[len(ids)] - bounds[done]))
            strings = letters, bounds[done:], keys[done:], ids[done:]
            table = self._slots, self._arena, self._starts, self.size
            step, self.size = _number(*strings, *table, grow)
            done += step

    def _make_room(self, n_bytes: int) -> None:
        if 2 * self.size >= len(self._slots):
            self._slots = grown(self._slots)
        self._starts = with_room(self._starts, len(self._slots) // 2 + 1)
        self._arena = with_room(self._arena, int(self._starts[self.size]) + n_bytes + 8)

    def ids_of(self, other: "Numbering", grow: bool) -> Ints:
        ids = np.empty(other.size, np.int32)
        self.number(other._arena, other._starts, ids, grow)
        return ids

    def extend(self, strings: list[str]) -> None:
        encoded = [string.encode() for string in strings]
        letters = np.frombuffer(bytearray(b"".join(encoded) + bytes(8)), np.uint8)
        bounds = np.cumsum([0, *map(len, encoded)], dtype=np.uint64)
        self.number(letters, bounds, np.empty(len(strings), np.int32))

    def strings(self) -> pa.Array:
        buffers = [None, pa.py_buffer(self._starts), pa.py_buffer(self._arena)]
        return pa.Array.from_buffers(pa.large_string(), self.size, buffers)


@part
def _packed(letters: Any, at: Any, length: Any) -> Any:
    """Up to eight bytes as one integer. The compiler makes this a single load.

    The unused bytes are 0xFF, which no UTF-8 holds, so that "a" differs from "a" and a zero byte.
    """
    value = uint64(0)
    for k in range(8):
        value |= uint64(letters[at + uint64(k)]) << uint64(8 * k)
    half = uint64(4) * min(length, _EIGHT)
    return value | (_ALL_BITS << half << half)


@jit
def _keys(letters: Any, bounds: Any, keys: Any) -> None:
    """Fill all but the last `AHEAD` keys, which are only prefetched."""
    for t in range(len(keys) - AHEAD):
        at = bounds[uint64(t)]
        length = bounds[uint64(t) + ONE] - at
        key = _packed(letters, at, length)
        if length > _EIGHT:
            k = _EIGHT
            while k < length:
                key = ((key ^ (key >> uint64(32))) * GOLDEN) ^ _packed(letters, at + k, length - k)
                k += _EIGHT
            # No UTF-8 holds 0xFE either, so a hash never equals a short string's key.
            key = (key * GOLDEN | uint64(0xFF)) ^ ONE
        keys[t] = key


@jit
def _number(
    letters: Any,
    bounds: Any,
    keys: Any,
    ids: Any,
    slots: Any,
    arena: Any,
    starts: Any,
    size: int,
    grow: bool,
) -> tuple[int, int]:
    """Give strings their ids until the table is half full. Returns those done and those known."""
    mask = uint64(len(slots) - 1)
    for t in range(len(ids)):
        prefetch(slots, 2 * np.int64(home(keys[uint64(t + AHEAD)], mask)))
        key, at = keys[uint64(t)], bounds[uint64(t)]
        length = bounds[uint64(t) + ONE] - at
        slot = home(key, mask)
        while slots[slot, 1]:
            if slots[slot, 0] == key:
                if length <= _EIGHT:
                    break
                known = starts[slots[slot, 1] - ONE]
                same = starts[slots[slot, 1]] - known == length
                k = uint64(0)
                while same and k < length:
                    left = length - k
                    same = _packed(arena, known + k, left) == _packed(letters, at + k, left)
                    k += _EIGHT
                if same:
                    break
            slot = (slot + ONE) & mask
        if grow and not slots[slot, 1]:
            if 2 * size >= len(slots):
                return t, size
            known = starts[size]
            for step in range(length):
                arena[known + step] = letters[at + step]
            size += 1
            starts[size] = known + length
            slots[slot, 0] = key
            slots[slot, 1] = size
        ids[uint64(t)] = np.int64(slots[slot, 1]) - 1
    return len(ids), size
