"""An open-addressing table from 64-bit keys to ids.

`slots` has a power of two of rows, each (key, id + 1), and is at most half full.
Indices are unsigned throughout, which spares Numba a wrap-around test on each access.
"""

from typing import Any

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from deciban.kernels.compiled.jit import AHEAD, jit, part, prefetch

Slots = NDArray[np.uint64]

ONE = uint64(1)
GOLDEN = uint64(0x9E3779B97F4A7C15)


@part
def home(key: Any, mask: Any) -> Any:
    folded = key ^ (key >> uint64(29))
    return ((folded * GOLDEN) >> uint64(32)) & mask


def new_slots() -> Slots:
    return np.zeros((4096, 2), np.uint64)


def grown(slots: Slots) -> Slots:
    # Small tables quadruple, since moving keys costs more than the room does.
    larger = np.zeros((len(slots) * (4 if len(slots) < 2**18 else 2), 2), np.uint64)
    _move(slots, larger)
    return larger


@jit
def _move(old: Any, new: Any) -> None:
    mask = uint64(len(new) - 1)
    for i in range(len(old)):
        prefetch(new, 2 * np.int64(home(old[min(i + 2 * AHEAD, len(old) - 1), 0], mask)))
        if old[i, 1]:
            slot = home(old[i, 0], mask)
            while new[slot, 1]:
                slot = (slot + ONE) & mask
            new[slot, 0] = old[i, 0]
            new[slot, 1] = old[i, 1]


@jit
def look_up(slots: Any, keys: Any, ids: Any, known: Any, size: int, grow: bool) -> tuple[int, int]:
    """Fill `ids`, with -1 for a negative or unknown key; with `grow`, append new keys to `known`.

    Stops when the table is half full. Returns the keys done and the new size.
    """
    mask = uint64(len(slots) - 1)
    for i in range(len(keys)):
        prefetch(slots, 2 * np.int64(home(uint64(keys[min(i + AHEAD, len(keys) - 1)]), mask)))
        if keys[i] < 0:
            ids[i] = -1
            continue
        key = uint64(keys[i])
        slot = home(key, mask)
        while slots[slot, 0] != key and slots[slot, 1]:
            slot = (slot + ONE) & mask
        if grow and not slots[slot, 1]:
            if 2 * size >= len(slots):
                return i, size
            known[size] = keys[i]
            size += 1
            slots[slot, 0] = key
            slots[slot, 1] = size
        ids[i] = np.int64(slots[slot, 1]) - 1
    return len(keys), size
