"""Raw Arrow columns as text and as levels."""

import numpy as np
import pyarrow as pa

from deciban.tables import arrays
from deciban.tables.arrays import Coded
from deciban.tables.cells import level, spell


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
