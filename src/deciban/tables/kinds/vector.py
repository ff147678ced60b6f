"""Lists of numbers: counts, as CSR matrices, and the dense embeddings that users bring."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from deciban.errors import DecibanError
from deciban.tables import arrays
from deciban.tables.arrays import Floats, Indices, sparse
from deciban.tables.kinds.base import Column, Guess, Kind, Origin, Sample
from deciban.tables.notes import Notes, quote
from deciban.tables.values import as_text, is_gap


class Vector(Kind):
    name, stored, family = "vector", "matrix", "multinomial"
    bag = True

    def recognise(self, sample: Sample) -> Guess | None:
        cells = sample.cells
        if not _lists_numbers(cells.type) or cells.null_count == len(cells):
            return None
        entries = _entries(cells, sample.place)[1]
        if (entries[np.isfinite(entries)] < 0).any():
            return Guess(("embedding",), "its lists hold negative numbers")
        return Guess(("vector",))

    def describe(self, column: Column, sample: Sample, notes: Notes) -> Column:
        if not (width := int(_entries(sample.cells, sample.place)[0].max())):
            raise DecibanError(f"There is no list of numbers in {sample.place}. Ignore the column.")
        return replace(column, width=width)

    def cast(self, cells: pa.Array, at: Origin) -> Any:
        """A missing or empty list is a row of zeros."""
        (sizes, entries), width = _entries(cells, at.place), at.column.width or 0
        if (odd := (sizes != 0) & (sizes != width)).any():
            raise DecibanError(
                f"A list in {at.place} has {sizes[odd.argmax()]:,} entries where {width:,} are "
                "expected. Give every list the same length."
            )
        matrix = np.zeros((len(sizes), width))
        matrix[sizes != 0] = entries.reshape(-1, width)
        return self.of_matrix(matrix, at)

    def of_matrix(self, matrix: Any, at: Origin) -> Any:
        """A dense or CSR matrix, in the form that the kind is stored in."""
        return as_counts(matrix, at.place, at.notes, at.start)


def _lists_numbers(sort: pa.DataType) -> bool:
    return arrays.is_list(sort) and (
        arrays.is_number(item := sort.value_type) or item == pa.bool_()
    )


def _entries(cells: pa.Array, place: str) -> tuple[Indices, Floats]:
    """The length of each list, and their entries end to end. Text holds them as in JSON."""
    if _lists_numbers(cells.type):
        lists = arrays.whole(cells).cast(pa.large_list(pa.float64()), safe=False)
        sizes = arrays.to_numpy(lists.value_lengths(), np.int64, 0)
        return sizes, arrays.to_floats(lists.flatten())
    rows = [_parse(cell or "", place) for cell in as_text(cells).to_pylist()]
    return np.array([len(row) for row in rows], int), np.concatenate([np.zeros(0), *rows])


def _parse(cell: str, place: str) -> Floats:
    with suppress(ValueError, TypeError, OverflowError, RecursionError):
        if (row := np.array([] if is_gap(cell) else json.loads(cell), float)).ndim == 1:
            return row
    raise DecibanError(
        f"A vector is a list of numbers such as [2, 0, 1], but {place} holds {quote(cell)}. "
        "Mend the cell, or declare another kind for the column."
    )


def as_counts(matrix: Any, place: str, notes: Notes, start: int) -> Any:
    """A dense or CSR matrix as CSR, checked. A sound CSR matrix is not copied or sorted."""
    counts = matrix if sparse.issparse(matrix) else sparse.csr_array(matrix)
    data = counts.data
    if not data.size or (data.min() >= 0 and (data.dtype.kind != "f" or data.max() < np.inf)):
        return counts
    unusable = ~np.isfinite(data)
    if (negative := (data < 0) & ~unusable).any():
        raise DecibanError(
            f"Negative values in data: {place} holds {data[negative.argmax()]:g}, but a vector is "
            "counts or proportions. Declare the kind 'embedding', or pass measurements as dense "
            "columns of the kind 'number'."
        )
    message = f"Took {{n}} missing or infinite value{{s}} in {place} as 0."
    notes.count(("not counts", place), int(unusable.sum()), message, part=start)
    counts = counts.copy()
    counts.data[unusable] = 0
    counts.eliminate_zeros()
    return counts


#: The model holds the square of this many numbers, and inverting them costs the cube.
WIDEST = 4096
#: No encoder gives a larger entry, and sums of the squares of much larger ones would overflow.
LARGEST = 1e15


class Embedding(Vector):
    """A row of zeros stands for a missing cell."""

    name, family = "embedding", "discriminant"
    bag = False

    def describe(self, column: Column, sample: Sample, notes: Notes) -> Column:
        column = super().describe(column, sample, notes)
        check_embedding_width(column.width or 0, sample.place)
        return column

    def of_matrix(self, matrix: Any, at: Origin) -> Floats:
        matrix = np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, np.float64)
        broken = ~(np.abs(matrix) <= LARGEST).all(axis=1)
        note = f"Took {{n}} embedding{{s}} in {at.place} as missing, for an entry that is missing "
        partly = int((~np.isnan(matrix[broken]).all(axis=1)).sum())
        at.count("not an embedding", partly, f"{note}or beyond ±{LARGEST:g}.")
        return np.where(broken[:, None], 0.0, matrix) if broken.any() else matrix


def check_embedding_width(width: int, place: str) -> None:
    if width > WIDEST:
        raise DecibanError(
            f"The embeddings in {place} have {width:,} entries, and the limit is {WIDEST:,}. "
            "Shorten them first, for example to their principal components."
        )
