"""The compiled tokeniser: it cuts a block of texts at a time, and then numbers the tokens."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import uint64

from deciban.kernels.arrays import Flags, Ints, with_room
from deciban.kernels.buffers import bitmap, string_bytes
from deciban.kernels.compiled.hashing import ONE
from deciban.kernels.compiled.jit import jit, part
from deciban.kernels.compiled.strings import Numbering
from deciban.kernels.words import WordIndex

_BLOCK_BYTES = 1 << 17


def split(
    texts: pa.LargeStringArray, lower: Ints, role: Ints, keep_gaps: bool
) -> tuple[WordIndex, Ints, Ints]:
    """The fields of a Split, from texts that are `prepared`."""
    starts = np.zeros(len(texts) + 1, np.int64)
    if not len(texts):
        return WordIndex(), np.zeros(0, np.int32), starts
    data, offsets = string_bytes(texts)
    ids = np.empty(offsets[-1] - offsets[0], np.int32)
    words = Numbering()
    letters, bounds = np.zeros(0, np.uint8), np.zeros(0, np.uint64)
    first = 0
    while first < len(texts):
        last = min(int(np.searchsorted(offsets, offsets[first] + _BLOCK_BYTES)), len(texts))
        length = int(offsets[last] - offsets[first])
        # Lower case can be longer than upper, and tokens are read eight bytes at a time.
        letters, bounds = with_room(letters, 2 * length + 16), with_room(bounds, length + 2)
        block = slice(first, last + 1)
        _cut(data, offsets[block], lower, role, keep_gaps, letters, bounds, starts[block])
        words.number(letters, bounds, ids[starts[first] : starts[last]])
        first = last
    return WordIndex(numbering=words), ids[: starts[-1]], starts


def prepared(texts: pa.Array, unusual: Flags, prepare: Callable[[str], str]) -> pa.Array:
    """The texts without nulls, and with those prepared that have an unusual code point.

    Most texts have none, and are not copied.
    """
    if texts.type != pa.large_string():
        texts = texts.cast(pa.large_string())
    if texts.null_count:
        texts = texts.fill_null("")
    data, offsets = string_bytes(texts)
    doubtful, filled = np.zeros(len(texts), bool), np.diff(offsets) > 0
    doubtful[filled] = np.maximum.reduceat(data, offsets[:-1][filled]) >= 0x80
    _confirm(data, offsets, unusual, doubtful)
    mask = pa.Array.from_buffers(pa.bool_(), len(texts), [None, bitmap(doubtful)])
    before = texts.filter(mask).to_pylist()
    after = list(map(prepare, before))
    if after == before:
        return texts
    return pc.replace_with_mask(texts, mask, pa.array(after, pa.large_string()))


@part
def _decode(data: Any, i: Any) -> tuple[Any, Any]:
    """The code point of two to four bytes that starts at i, and where the next starts."""
    lead = np.int64(data[i])
    more = 1 + (lead >= 0xE0) + (lead >= 0xF0)
    point = lead & (0x3F >> more)
    for _ in range(more):
        i += ONE
        point = (point << 6) | (data[i] & 0x3F)
    return min(point, 0x10FFFF), i + ONE


@jit
def _confirm(data: Any, offsets: Any, unusual: Any, doubtful: Any) -> None:
    """Clear the flag of each doubtful text that has no unusual code point."""
    for text in range(len(doubtful)):
        i, end, found = uint64(offsets[text]), uint64(offsets[text + 1]), False
        while doubtful[text] and i < end and not found:
            if data[i] < 0x80:
                i += ONE
            else:
                point, i = _decode(data, i)
                found = unusual[min(point, len(unusual) - 1)]
        doubtful[text] = found


@part
def _encode(point: Any, out: Any, at: Any) -> Any:
    """Write a code point as UTF-8, and return where it ends."""
    more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000)
    out[at] = ((0xFF80 >> more) & 0xFF if more else 0) | (point >> (6 * more))
    for left in range(more - 1, -1, -1):
        at += ONE
        out[at] = 0x80 | ((point >> (6 * left)) & 0x3F)
    return at + ONE


@jit
def _cut(
    data: Any,
    offsets: Any,
    lower: Any,
    role: Any,
    keep_gaps: bool,
    letters: Any,
    bounds: Any,
    starts: Any,
) -> None:
    """Write the tokens end to end into `letters`, token t from `bounds[t]` to `bounds[t + 1]`."""
    at, count = uint64(0), uint64(0)
    for text in range(len(offsets) - 1):
        i, end = uint64(offsets[text]), uint64(offsets[text + 1])
        previous = uint64(2)
        while i < end:
            byte = data[i]
            bounds[count] = at
            if byte < 0x80 and not keep_gaps:
                # No branch on the role: word ends are what a processor cannot predict.
                current = uint64(role[byte])
                letters[at] = lower[byte]
                at += uint64(current != 0)
                i += ONE
            else:
                point, i = _decode(data, i) if byte >= 0x80 else (np.int64(byte), i + ONE)
                current = uint64(role[point])
                if current:
                    at = _encode(np.int64(lower[point]), letters, at)
                elif keep_gaps and previous:
                    at = _encode(np.int64(32), letters, at)
                    count += ONE
            count += uint64(current > (previous & ONE))
            previous = current
        starts[text + 1] = starts[0] + np.int64(count)
    bounds[count] = at
