"""Raw Arrow columns as text and levels, and Python values as Arrow columns."""

import datetime as dt
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from deciban.errors import DecibanError
from deciban.tables import arrays
from deciban.tables.arrays import Coded
from deciban.tables.cells import is_missing, level, spell

COMPLEX = "Complex data not supported. Pass the real and imaginary parts as separate columns."


def as_text(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Any column as one array of large strings."""
    array = arrays.decoded(array)
    kind = array.type
    if arrays.is_string(kind) or pa.types.is_integer(kind) or pa.types.is_null(kind):
        return arrays.whole(array.cast(pa.large_string()))
    if pa.types.is_float32(kind):
        return arrays.from_strings([spell(x) for x in arrays.to_floats(array).astype(np.float32)])
    if pa.types.is_timestamp(kind):
        array = array.cast(pa.timestamp("us"), safe=False)
    if arrays.is_list(kind) and arrays.is_string(kind.value_type):
        cells = array.to_pylist()
        return arrays.from_strings([" ".join(filter(None, c)) if c else None for c in cells])
    return arrays.from_strings([spell(cell) for cell in array.to_pylist()])


def distinct_text(array: pa.Array | pa.ChunkedArray) -> Coded:
    """Any column as codes and the text of each distinct cell, untrimmed."""
    if pa.types.is_nested(array.type) or pa.types.is_null(array.type):
        array = as_text(array)
    codes, distinct = arrays.encode(array)
    coded = Coded(codes, as_text(distinct).to_pylist())
    if pa.types.is_dictionary(array.type):
        return coded.take(slice(None))  # A dictionary may list values that no cell holds.
    return coded if arrays.is_string(array.type) else coded.recode(coded.values)


def as_levels(array: pa.Array | pa.ChunkedArray, gaps: tuple[str, ...]) -> Coded:
    """Any column as categories. Only its distinct values are trimmed and normalised."""
    coded = distinct_text(array)
    return coded.recode([level(value, gaps) for value in coded.values])


def from_values(values: Any) -> pa.Array | pa.ChunkedArray:
    """One column from a list, a numpy array, a pandas or Polars series or an Arrow array."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return arrays.plain(values)
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype):
        return _from_numpy(values if isinstance(values, np.ndarray) else np.asarray(values))
    if dtype is not None and not str(dtype).startswith(("period", "interval", "Object")):
        try:
            if hasattr(values, "iloc"):
                return arrays.plain(pa.array(values))
            if hasattr(values, "__arrow_c_stream__"):
                return arrays.plain(pa.chunked_array(values))
        except (pa.ArrowException, TypeError):
            pass  # A pandas category of mixed types, for one, is read cell by cell.
    return _from_objects(values if isinstance(values, list) else list(values))


def _from_numpy(values: Any) -> pa.Array:
    if isinstance(values, np.ma.MaskedArray):
        return _from_objects(values.tolist())
    if values.dtype.kind == "c":
        raise DecibanError(COMPLEX)
    if values.ndim != 1:
        return _from_objects(values.tolist())
    if values.dtype.kind == "f" and values.dtype.itemsize not in (4, 8):
        values = values.astype(np.float64)
    if values.dtype.kind in "biuf":
        return arrays.from_numpy(values)
    if values.dtype.kind in "Mm":
        return pa.array(values.astype(f"{values.dtype.kind}8[us]"))
    return _from_objects(values if values.dtype == object else values.tolist())


def _from_objects(cells: Sequence[Any]) -> pa.Array:
    """Cells of one sort keep their type. A mixture becomes text, as it would in a CSV file."""
    first = next((cell for cell in cells if not is_missing(cell)), None)
    try:
        if first is None:
            return pa.nulls(len(cells))
        if isinstance(first, str):
            return pa.array(cells, pa.large_string(), from_pandas=True)
        sorts = set(map(type, cells)) - {type(None)}
        if any(issubclass(sort, complex | np.complexfloating) for sort in sorts):
            raise DecibanError(COMPLEX)
        if not sorts <= {int, float}:
            cells = [None if is_missing(cell) else cell for cell in cells]
            sorts = set(map(type, cells)) - {type(None)}
        if all(issubclass(sort, list | tuple | np.ndarray) for sort in sorts):
            return pa.array([None if cell is None else list(cell) for cell in cells])
        if _of_one_sort(sorts):
            return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
        pass
    return arrays.from_strings([spell(cell) for cell in cells])


def _of_one_sort(sorts: set[type]) -> bool:
    if sorts <= {int, float, np.int64, np.float64}:
        return True
    times = (dt.date, dt.time, dt.timedelta)
    return len(sorts) == 1 and issubclass(next(iter(sorts)), (bool, np.bool_, np.number, *times))
