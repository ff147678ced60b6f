"""Python values, numpy arrays and series as Arrow columns."""

import datetime as dt
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import chain, filterfalse
from typing import Any

import numpy as np
import pyarrow as pa

from deciban.errors import DecibanError
from deciban.tables import arrays
from deciban.tables.strings import is_missing, spell

COMPLEX = "Complex data not supported. Pass the real and imaginary parts as separate columns."
_LONG = 20_000
_THREE_DECIMALS = re.compile(r"-?\d{1,3}\.\d{3}")


def from_values(values: Any, decimal: str | None = None) -> pa.Array | pa.ChunkedArray:
    """One column from a list, a numpy array, a pandas or Polars series or an Arrow array.

    Numbers among text are written with the `decimal` mark, so that they do not contradict it.
    """
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return arrays.plain(values)
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype):
        return _from_numpy(np.asanyarray(getattr(values, "values", values)))
    inner = getattr(getattr(dtype, "categories", None), "dtype", dtype)
    if dtype is not None and not str(inner).startswith(("period", "interval", "Object")):
        # What Arrow refuses, such as a pandas category of mixed types, is read cell by cell.
        with suppress(pa.ArrowException, TypeError):
            if hasattr(values, "iloc"):
                return arrays.plain(pa.array(values.array))
            if hasattr(values, "__arrow_c_stream__"):
                return arrays.plain(pa.chunked_array(values))
    return _from_objects(values if isinstance(values, list) else list(values), decimal)


def shared_strings(values: Any) -> pa.Array | None:
    """A long column of a few string objects, dictionary-encoded by their addresses.

    Parsers such as pandas' make one object for each level, and comparing addresses takes an
    eighth of the time of reading the strings.
    """
    if getattr(values, "dtype", None) is not np.dtype(object) or len(values) < _LONG:
        return None
    cells = np.asanyarray(values)
    if type(cells) is not np.ndarray or len(set(map(id, cells[:1000]))) > 500:
        return None
    codes, addresses = arrays.encode(arrays.from_numpy(np.frombuffer(cells.tobytes(), np.intp)))
    rows = np.empty(len(addresses), np.int32)
    rows[codes] = np.arange(len(cells), dtype=np.int32)
    distinct = _from_objects(cells[rows].tolist())
    if not arrays.is_string(distinct.type):
        return None
    levels = distinct.dictionary_encode()  # Equal strings may still be two objects.
    if len(levels.dictionary) < len(distinct):
        return levels.take(arrays.from_numpy(codes))
    return pa.DictionaryArray.from_arrays(arrays.from_numpy(codes), distinct, safe=False)


def _from_numpy(values: Any) -> pa.Array:
    kind = values.dtype.kind
    if kind == "c":
        raise DecibanError(COMPLEX)
    if isinstance(values, np.ma.MaskedArray) or values.ndim != 1:
        return _from_objects(values.tolist())
    if kind == "f" and values.dtype.itemsize not in (4, 8):
        values = values.astype(np.float64)
    if kind in "biuf":
        return arrays.from_numpy(values)
    if kind in "Mm":
        ticks = arrays.from_numpy(values.astype(f"{kind}8[us]").view(np.int64), ~np.isnat(values))
        return ticks.view(pa.timestamp("us") if kind == "M" else pa.duration("us"))
    if kind == "U":
        codes, distinct = arrays.encode_fixed(values)
        return arrays.from_strings(distinct).take(arrays.from_numpy(codes))
    return _from_objects(values if kind == "O" else values.tolist())


def _from_objects(cells: Sequence[Any], decimal: str | None = None) -> pa.Array:
    """Cells of one sort keep their type. A mixture becomes text, as it would in a CSV file."""
    if "pandas" in sys.modules and isinstance(next(filterfalse(is_missing, cells), None), str):
        with suppress(pa.ArrowException, UnicodeError):
            return pa.array(cells, pa.large_string(), from_pandas=True)
    sorts = set(map(type, cells)) - {type(None)}
    if not (sorts <= {int, float} or sorts == {str} or sorts == {bool}):
        cells = [None if is_missing(cell) else cell for cell in cells]
        sorts = set(map(type, cells)) - {type(None)}

    def all_are(*kinds: type) -> bool:
        return all(issubclass(sort, kinds) for sort in sorts)

    if not sorts:
        return pa.nulls(len(cells))
    if sorts == {str}:
        return arrays.from_strings(cells)
    if any(issubclass(sort, complex | np.complexfloating) for sort in sorts):
        raise DecibanError(COMPLEX)
    with suppress(OverflowError):
        if all_are(bool, np.bool_):
            return _numbers(cells, np.bool_)
        if sorts == {np.float32}:
            return _numbers(cells, np.float32)
        if all_are(int, float, np.integer, np.floating) and not sorts & {bool, np.timedelta64}:
            return _numbers(cells, np.int64 if all_are(int, np.integer) else np.float64)
    if all_are(dt.timedelta):
        return _numbers([None if c is None else c.total_seconds() for c in cells], np.float64)
    if all_are(bytes) or all_are(Decimal):
        with suppress(pa.ArrowException, TypeError):  # Such as for an infinite decimal.
            return arrays.plain(pa.array(cells))
    if all_are(list, tuple, np.ndarray):
        return _lists(cells)
    return _mixture(cells, decimal)


def _numbers(cells: Sequence[Any], dtype: type) -> pa.Array:
    valid = np.array([cell is not None for cell in cells], bool)
    values: Any = np.array(cells if valid.all() else [cell or 0 for cell in cells], dtype)
    return arrays.from_numpy(values, valid & (values == values))


def _lists(cells: Sequence[Any]) -> pa.Array:
    lists = [
        () if c is None else np.atleast_1d(c).tolist() if hasattr(c, "ndim") else c for c in cells
    ]
    items = _from_objects(list(chain.from_iterable(lists)))
    if arrays.is_number(items.type):
        items = items.cast(pa.float64(), safe=False)
    offsets = arrays.from_numpy(np.cumsum([0, *map(len, lists)], dtype=np.int64))
    missing = arrays.from_numpy(np.array([cell is None for cell in cells]))
    return pa.LargeListArray.from_arrays(offsets, items, mask=missing)


def _mixture(cells: Sequence[Any], decimal: str | None) -> pa.Array:
    texts = [spell(cell) for cell in cells]
    commas = any(isinstance(cell, str) and "," in cell for cell in cells)
    for i, text in enumerate(texts if commas or decimal == "," else ()):
        if text and isinstance(cells[i], float):
            # Beside text such as "2,5", the number 1.234 must not come to mean 1234.
            padded = f"{text}0" if _THREE_DECIMALS.fullmatch(text) else text
            texts[i] = text.replace(".", ",") if decimal == "," else padded
    return arrays.from_strings(texts)
