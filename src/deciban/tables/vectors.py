"""Vectors of counts or proportions, as CSR matrices."""

import json
from typing import Any

import numpy as np
import pyarrow as pa

from deciban.errors import DecibanError
from deciban.tables import arrays
from deciban.tables.cells import is_gap
from deciban.tables.columns import as_text
from deciban.tables.notes import Notes, quote
from deciban.tables.values import from_values


def as_lists(array: pa.Array, place: str) -> pa.Array:
    """A column of lists of numbers. In text, they are written as in JSON."""
    if not arrays.is_list(array.type) or arrays.is_string(array.type.value_type):
        array = from_values([_parse(cell, place) for cell in as_text(array).to_pylist()])
    try:
        return arrays.whole(array).cast(pa.large_list(pa.float64()), safe=False)
    except pa.ArrowException as error:
        raise DecibanError(
            f"The lists in {place} hold more than numbers. Mend them, or ignore the column."
        ) from error


def _parse(cell: str | None, place: str) -> list[Any] | None:
    if cell is None or is_gap(cell):
        return None
    try:
        if isinstance(value := json.loads(cell), list):
            return value
    except (ValueError, RecursionError):
        pass
    raise DecibanError(
        f"A vector is a list of numbers such as [2, 0, 1], but {place} holds {quote(cell)}. "
        "Mend the cell, or declare another kind for the column."
    )


def lengths(lists: pa.Array) -> Any:
    return arrays.to_numpy(lists.value_lengths(), np.int64, 0)


def from_lists(array: pa.Array, width: int, place: str) -> Any:
    """A list column as a dense matrix. A missing or empty list is a row of zeros."""
    lists = as_lists(array, place)
    sizes = lengths(lists)
    if (odd := (sizes != 0) & (sizes != width)).any():
        raise DecibanError(
            f"A list in {place} has {sizes[odd.argmax()]:,} entries where {width:,} are "
            "expected. Give every list the same length."
        )
    matrix = np.zeros((len(lists), width))
    matrix[sizes != 0] = arrays.to_floats(lists.flatten()).reshape(-1, width)
    return matrix


def as_counts(matrix: Any, place: str, notes: Notes, start: int) -> Any:
    """A dense or CSR matrix as CSR, checked. A sound CSR matrix is not copied or sorted."""
    from scipy import sparse

    counts = matrix if sparse.issparse(matrix) else sparse.csr_array(matrix)
    data = counts.data
    if not data.size or (data.min() >= 0 and (data.dtype.kind != "f" or data.max() < np.inf)):
        return counts
    unusable = ~np.isfinite(data)
    if (negative := (data < 0) & ~unusable).any():
        raise DecibanError(
            f"Negative values in data: {place} holds {data[negative.argmax()]:g}, but a vector is "
            "counts or proportions. Pass measurements as dense columns of the kind 'number'."
        )
    message = f"Took {{n}} missing or infinite value{{s}} in {place} as 0."
    notes.count(("not counts", place), int(unusable.sum()), message, part=start)
    counts = counts.copy()
    counts.data[unusable] = 0
    counts.eliminate_zeros()
    return counts
