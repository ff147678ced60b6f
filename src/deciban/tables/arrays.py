"""Conversions between Python, numpy and Arrow.

`pa.array` and `pa.scalar` import pandas where it is installed, which takes longer than training
on a small file. So the code that reads files builds its arrays from buffers, here.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, AnyStr, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import types

from deciban.kernels.arrays import bitmap, string_bytes
from deciban.kernels.arrays import from_strings as from_strings
from deciban.kernels.codes import quickly_encoded

Floats = NDArray[np.float64]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
# numpy converts these in less time than it takes to call Arrow.
_DTYPES = {pa.from_numpy_dtype(dtype).id: dtype for dtype in (bool, *"bBhHiIqQfd")}


class _Lazy:
    """What a function gives, made when an attribute of it is first used."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, found := getattr(self._make(), name))
        return found


# Importing these, or compiling a pattern, takes longer than scoring a row.
pc: Any = _Lazy(lambda: import_module("pyarrow.compute"))
sparse: Any = _Lazy(lambda: import_module("scipy.sparse"))


def regex(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """`re.compile`, put off until the first use."""
    return cast(re.Pattern[AnyStr], _Lazy(lambda: re.compile(pattern, flags)))


@dataclass(frozen=True, eq=False)
class Coded:
    """A column as positions in a list of distinct values, with -1 where a cell is missing."""

    codes: NDArray[np.int32]
    values: list[Any]

    def recode(self, values: Sequence[Any], keys: Sequence[Any] | None = None) -> "Coded":
        """Replace each value. Those with equal keys merge, and None becomes missing."""
        positions: dict[Any, int] = {}
        merged, moves = list[Any](), []
        for key, value in zip(values if keys is None else keys, values, strict=True):
            moves.append(-1 if value is None else positions.setdefault(key, len(merged)))
            if moves[-1] == len(merged):
                merged.append(value)
        if len(merged) == len(values):
            return Coded(self.codes, merged)
        return Coded(np.array([*moves, -1], np.int32)[self.codes], merged)

    def __getitem__(self, rows: Indices | slice) -> "Coded":
        return Coded(self.codes[rows], self.values)

    def take(self, rows: Indices | slice) -> "Coded":
        """Some rows, with only the values that they hold."""
        part = self[rows]
        present = np.zeros(len(self.values) + 1, bool)
        present[part.codes] = True
        values = [v if here else None for v, here in zip(self.values, present, strict=False)]
        return part.recode(values, range(len(values)))

    def counts(self) -> Indices:
        """How many cells hold each value."""
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]


def from_numpy(values: NDArray[Any], valid: Mask | None = None) -> pa.Array:
    """A one-dimensional array of numbers or booleans, without a copy where that is possible."""
    values = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    data = bitmap(values) if values.dtype == bool else pa.py_buffer(values)
    buffers = [None if valid is None else bitmap(valid), data]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def raw_bytes(array: pa.Array) -> memoryview:
    """The bytes of an array of strings, end to end."""
    data, offsets = string_bytes(array)
    return data[offsets[0] :].data


def may_hold(array: pa.Array | pa.ChunkedArray, characters: bytes) -> bool:
    """Whether any of these ASCII characters may be in a column of strings. It is a quick look."""
    if not is_string(array.type):
        return True
    pieces = (bytes(raw_bytes(piece)) for piece in getattr(array, "chunks", [array]))
    return any(character in piece for piece in pieces for character in characters)


def _bits(buffer: pa.Buffer, array: pa.Array) -> Mask:
    first, skip = divmod(array.offset, 8)
    packed = np.frombuffer(buffer, np.uint8)[first:]
    return np.unpackbits(packed, count=skip + len(array), bitorder="little")[skip:].view(bool)


def to_numpy(array: pa.Array | pa.ChunkedArray, dtype: Any, missing: float) -> NDArray[Any]:
    """A view of an Arrow array of that type, or a copy if it has nulls to fill in."""
    if not len(array := whole(array)):
        return np.zeros(0, dtype)
    (validity, data), first, end = array.buffers()[:2], array.offset, array.offset + len(array)
    values = _bits(data, array) if dtype is bool else np.frombuffer(data, dtype, end)[first:]
    values.flags.writeable = dtype is bool  # Other memory may be the caller's.
    return np.where(_bits(validity, array), values, missing) if array.null_count else values


def to_mask(array: pa.Array | pa.ChunkedArray) -> Mask:
    """An Arrow array of booleans, with null as false."""
    return to_numpy(array, bool, False)


def to_numbers(array: pa.Array | pa.ChunkedArray) -> NDArray[Any]:
    """Arrow numbers or booleans in their own type if none is null, and else with NaN for null."""
    if (dtype := _DTYPES.get(array.type.id)) is None:
        array, dtype = array.cast(pa.float64(), safe=False), float
    return to_numpy(array, dtype, np.nan)


def to_floats(array: pa.Array | pa.ChunkedArray) -> Floats:
    return to_numbers(array).astype(np.float64, copy=False)


def to_seconds(array: pa.Array) -> Floats:
    """Arrow durations in seconds, or dates in seconds since 1970, with NaN for null."""
    if types.is_interval(array.type):  # Databases count a month as 30 days.
        spans = [span or (np.nan, 0, 0) for span in array.to_pylist()]
        return np.array([(30 * months + days) * 86_400 + ns / 1e9 for months, days, ns in spans])
    if is_date(array.type):
        array = array.cast(pa.timestamp("us"), safe=False)
    return to_floats(array.cast(pa.int64())) / _PER_SECOND[array.type.unit]


def matching(strings: pa.Array, pattern: str) -> pa.Array:
    """The strings in which a regular expression is found."""
    return strings.filter(pc.match_substring_regex(strings, pattern))


def whole(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One unchunked array, copied only if it was in several pieces."""
    if not isinstance(array, pa.ChunkedArray):
        return array
    if array.num_chunks == 0:
        return pa.nulls(0, array.type)
    return array.chunk(0) if array.num_chunks == 1 else pa.concat_arrays(array.chunks)


def encode(array: pa.Array | pa.ChunkedArray) -> tuple[NDArray[np.int32], pa.Array]:
    """Each cell's position among the distinct values (-1 for null), and those values."""
    if not len(array):
        return np.zeros(0, np.int32), pa.nulls(0, decoded(array).type)
    if types.is_dictionary(array.type):
        pieces = [whole(array)]
    elif found := quickly_encoded(array):
        return found
    else:
        pieces = getattr(encoded := array.dictionary_encode(), "chunks", [encoded])
    indices = pa.chunked_array([piece.indices for piece in pieces]).cast(pa.int32())
    return to_numpy(indices, np.int32, -1), pieces[-1].dictionary


def encode_values(cells: Sequence[Any]) -> tuple[NDArray[np.int32], list[Any]]:
    """The same for Python values, among which None is one more."""
    positions = {cell: position for position, cell in enumerate(dict.fromkeys(cells))}
    return np.fromiter(map(positions.__getitem__, cells), np.int32, len(cells)), list(positions)


def encode_fixed(cells: NDArray[np.str_]) -> tuple[NDArray[np.int32], list[str]]:
    """The same for numpy's strings of one width, which are compared as bytes."""
    cells = np.ascontiguousarray(cells)
    buffers = [None, pa.py_buffer(cells.view(np.uint8))]
    codes, distinct = encode(pa.Array.from_buffers(pa.binary(cells.itemsize), len(cells), buffers))
    return codes, np.frombuffer(b"".join(distinct.to_pylist()), cells.dtype).tolist()


def is_string(kind: pa.DataType) -> bool:
    return bool(types.is_string(kind) or types.is_large_string(kind))


def is_number(kind: pa.DataType) -> bool:
    return bool(types.is_floating(kind) or types.is_integer(kind) or types.is_decimal(kind))


def is_date(kind: pa.DataType) -> bool:
    return bool(types.is_timestamp(kind) or types.is_date(kind))


def is_duration(kind: pa.DataType) -> bool:
    return bool(types.is_duration(kind) or types.is_interval(kind))


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def decoded(array: pa.Array) -> pa.Array:
    """The values themselves of a dictionary-encoded array."""
    return array.cast(array.type.value_type) if isinstance(array.type, pa.DictionaryType) else array


def plain(array: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Arrow's rarer layouts as the common ones, which every compute function takes."""
    if (kind := array.type).id in _DTYPES or is_string(kind) or types.is_null(kind):
        return array
    if isinstance(kind, pa.BaseExtensionType):
        return plain(whole(array).storage)
    if types.is_run_end_encoded(kind):
        return plain(pc.run_end_decode(array))
    if isinstance(kind, pa.ListViewType | pa.LargeListViewType):
        return pa.array(array.to_pylist(), pa.large_list(_plain_type(kind.value_type)))
    return array if _plain_type(kind) == kind else array.cast(_plain_type(kind))


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if types.is_dictionary(kind):
        return pa.dictionary(pa.int32(), _plain_type(kind.value_type))
    if is_list(kind) and types.is_string_view(kind.value_type):
        return pa.large_list(pa.large_string())
    if types.is_decimal(kind) and kind.bit_width < 128:
        return pa.decimal128(kind.precision, kind.scale)
    views = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return pa.float32() if types.is_float16(kind) else views.get(kind, kind)


def is_masked(values: Any) -> bool:
    """Whether this is one of numpy's masked arrays, without the time to import their module."""
    return isinstance(values, np.ndarray) and hasattr(values, "mask")
