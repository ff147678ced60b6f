"""Compiled loops over codes."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy import uint64
from numpy.typing import NDArray

from deciban.kernels.arrays import with_room
from deciban.kernels.buffers import string_bytes
from deciban.kernels.compiled.jit import AHEAD, jit, prefetch
from deciban.kernels.compiled.strings import Numbering

_BLOCK_CELLS, _BLOCK_VALUES = 1 << 17, 512
_INTEGERS = 1 << 16


def of_strings(chunks: list[pa.Array]) -> tuple[NDArray[np.int32], pa.Array]:
    codes, done = np.empty(sum(map(len, chunks)), np.int32), 0
    levels, letters = Numbering(), np.zeros(0, np.uint8)
    for chunk in chunks:
        data, offsets = string_bytes(chunk)
        for first in range(0, len(chunk), _BLOCK_CELLS):
            bounds = offsets[first : first + _BLOCK_CELLS + 1]
            # A copy, because the last string needs spare bytes after it.
            letters = with_room(letters, bounds[-1] - bounds[0] + 8)
            letters[: bounds[-1] - bounds[0]] = data[bounds[0] : bounds[-1]]
            ids = codes[done : done + len(bounds) - 1]
            levels.number(letters, (bounds - bounds[0]).astype(np.uint64), ids)
            done += len(ids)
    return codes, levels.strings().cast(chunks[0].type)


def of_integers(chunks: list[pa.Array]) -> tuple[NDArray[np.int32], pa.Array] | None:
    array = chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
    values = np.frombuffer(array.buffers()[1], np.int64, len(array), array.offset * 8)
    values.flags.writeable = False  # One type, so one compilation.
    codes, distinct = np.empty(len(values), np.int32), np.empty(_INTEGERS, np.int64)
    size = _number_integers(values, np.full(_INTEGERS, -1, np.int32), codes, distinct)
    buffers = [None, pa.py_buffer(distinct)]
    return (codes, pa.Array.from_buffers(pa.int64(), size, buffers)) if size else None


@jit
def _number_integers(values: Any, known: Any, codes: Any, distinct: Any) -> int:
    """The number of distinct values, or 0 if two of them share their low bits."""
    size = 0
    for i in range(len(values)):
        slot = uint64(values[i] & (_INTEGERS - 1))
        if known[slot] < 0:
            known[slot], distinct[size] = size, values[i]
            size += 1
        if distinct[uint64(known[slot])] != values[i]:
            return 0
        codes[i] = known[slot]
    return size


@jit
def recode(new_codes: Any, codes: Any, found: Any) -> None:
    for i in range(len(codes)):
        found[i] = new_codes[codes[i]]


@jit
def search(edges: Any, most: int, values: Any, found: Any) -> None:
    """A binary search among a power of two of edges, a step for a whole block at a time.

    So no branch is mispredicted, and no step waits for the one before.
    """
    for first in range(0, len(values), _BLOCK_VALUES):
        some, places = values[first : first + _BLOCK_VALUES], found[first : first + _BLOCK_VALUES]
        for i in range(len(some)):
            places[i] = 0
        step = len(edges) // 2
        while step:
            for i in range(len(some)):
                places[i] += step * (not some[i] <= edges[uint64(places[i] + step - 1)])
            step //= 2
        for i in range(len(some)):
            places[i] = min(places[i], most)


@jit
def cross(codes: Any, labels: Any, weights: Any, table: Any) -> None:
    for i in range(len(codes)):
        table[uint64(codes[i] + 1), uint64(labels[i])] += 1.0 if weights is None else weights[i]


@jit
def add_rows(table: Any, codes: Any, scores: Any) -> None:
    n_classes = table.shape[1]
    if n_classes > 4:
        for i in range(len(codes)):
            for c in range(n_classes):
                scores[i, c] += table[codes[i], c]
        return
    # Setting up a vector loop would cost more than these few additions.
    for i in range(len(codes)):
        for c in range(4):
            if c < n_classes:
                scores[i, c] += table[codes[i], c]


@jit
def add_at(table: Any, ids: Any, counts: Any) -> int:
    started = 0
    for i in range(len(ids)):
        prefetch(table, ids[min(i + AHEAD, len(ids) - 1)] * table.shape[1])
        before = added = 0.0
        for c in range(table.shape[1]):
            before += table[uint64(ids[i]), c]
            added += counts[i, c]
            table[uint64(ids[i]), c] += counts[i, c]
        started += before == 0 and added > 0
    return started
