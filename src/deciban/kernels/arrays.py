"""Names for array types, and the array chores that kernels and counts share."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from deciban.kernels.compiled.tokens import joined_strings

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]


def typed(values: Any, dtype: type) -> Any:
    """The values as a kernel takes them, copied only if need be. None stays None."""
    return None if values is None else np.ascontiguousarray(values, dtype)


def with_room(array: NDArray[Any], length: int) -> NDArray[Any]:
    """The array, or a zero-padded copy of at least `length` rows.

    It grows by half again, so that appending costs a constant time per row.
    """
    if length <= len(array):
        return array
    grown = np.zeros((max(length, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown


def stacked(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """`np.concatenate`, but the list gives up each part once copied, which halves the memory."""
    if len(parts) == 1:
        return parts.pop()
    end = sum(map(len, parts))
    whole = np.empty((end, *parts[0].shape[1:]), parts[0].dtype)
    while parts:
        part = parts.pop()
        whole[end - len(part) : end], end = part, end - len(part)
    return whole


def owners(starts: Ints) -> Ints:
    """The row of each item, where row i holds items `starts[i]` to `starts[i + 1]`.

    >>> owners(np.array([0, 2, 2, 3])).tolist()
    [0, 0, 2]
    """
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def log(values: Any) -> Floats:
    """The natural logarithm, with log 0 = -inf and no warning."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(values), dtype=np.float64)


def times(values: Floats, weights: Floats) -> Floats:
    """The product, in which a weight of 0 silences even an infinite value."""
    return np.where(weights == 0, 0.0, values) * weights


def string_bytes(strings: pa.Array) -> tuple[Ints, Ints]:
    """String i is `data[offsets[i] : offsets[i + 1]]`, and the last one ends the data."""
    if not len(strings):
        return np.zeros(0, np.uint8), np.zeros(1, np.int64)
    _, offset_buffer, data_buffer = strings.buffers()
    width = "int32" if strings.type == pa.string() else "int64"
    first = strings.offset
    offsets = np.frombuffer(offset_buffer, width, first + len(strings) + 1)[first:]
    data = np.frombuffer(data_buffer or b"", np.uint8)[: offsets[-1]]
    return data, offsets


def byte_lengths(strings: pa.Array) -> Ints:
    """Each string's length, which is 0 for a null. Arrow's own function is slow to import."""
    lengths = np.diff(string_bytes(strings)[1])
    if strings.null_count:
        valid = np.unpackbits(np.frombuffer(strings.buffers()[0], np.uint8), bitorder="little")
        lengths *= valid[strings.offset :][: len(strings)]
    return lengths


def from_strings(cells: Sequence[str | None]) -> pa.Array:
    """Python strings as an Arrow array. Half of a surrogate pair becomes a question mark."""
    data, offsets = joined_strings(cells)
    valid = bitmap(np.array([cell is not None for cell in cells], bool)) if None in cells else None
    buffers = [valid, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(cells), buffers)


def bitmap(mask: Flags) -> pa.Buffer:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))
