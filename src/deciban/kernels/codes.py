"""Columns as small integer codes: making them, counting them by class, and looking them up."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

import deciban.kernels.compiled.codes as compiled
from deciban.kernels.arrays import Floats, Ints, string_bytes, typed
from deciban.kernels.indexes import WordIndex
from deciban.kernels.threads import in_parts


def quickly_encoded(array: pa.Array | pa.ChunkedArray) -> tuple[NDArray[np.int32], pa.Array] | None:
    """The codes and the distinct values that Arrow's `dictionary_encode` would give.

    None where that is the better way: unless the array holds strings or a narrow range of
    integers, without nulls.
    """
    suits = array.type in (pa.string(), pa.large_string(), pa.int64()) and not array.null_count
    if not (suits and len(array)):
        return None
    chunks = [chunk for chunk in getattr(array, "chunks", [array]) if len(chunk)]
    codes = np.empty(len(array), np.int32)
    if array.type == pa.int64():
        whole = chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
        values = np.frombuffer(whole.buffers()[1], np.int64, len(whole), whole.offset * 8)
        if (found := compiled.number_integers(values, codes)) is None:
            return None
        return codes, pa.Array.from_buffers(pa.int64(), len(found), [None, pa.py_buffer(found)])
    levels, done = WordIndex(), 0
    for chunk in chunks:
        levels.learn(*string_bytes(chunk), codes[done : done + len(chunk)])
        done += len(chunk)
    return codes, levels.strings(array.type)


def recoded(new_codes: Ints, codes: Ints) -> Ints:
    """`new_codes[codes]`, but -1 stays. numpy would first widen every code to 64 bits."""
    found = np.empty(len(codes), np.int32)
    compiled.recode(typed(new_codes, np.int32), typed(codes, np.int32), found)
    return found


def binned(edges: Floats, values: Floats) -> Ints:
    """How many of the rising `edges` lie below each value. NaN lies above all, even infinity."""
    padded, found = np.full(1 << len(edges).bit_length(), np.inf), np.zeros(len(values), np.int32)
    padded[: len(edges)] = edges
    compiled.search(padded, len(edges), typed(values, np.float64), found)
    return found


def cross(
    codes: Ints | None, size: int, labels: Ints, n_classes: int, weights: Floats | None
) -> Floats:
    """The weight of each code in each class: (size, classes). A code of -1 is skipped.

    Without codes, every row has the code 0.
    """
    table, weights = np.zeros((size + 1, n_classes)), typed(weights, np.float64)
    compiled.cross(typed(codes, np.int32), typed(labels, np.int32), weights, table)
    return table[1:]


def add_rows(table: Floats, codes: Ints, scores: Floats) -> None:
    """Add `table[codes]` to `scores`. A code of -1 is the table's last row."""
    compiled.add_rows(typed(table, np.float64), typed(codes, np.int32), scores)


def add_at(table: Floats, ids: Ints, counts: Floats) -> int:
    """Add `counts` to the distinct rows `table[ids]`. Returns how many stop being all zero."""
    return int(compiled.add_at(table, typed(ids, np.int32), counts))


def cell_sums(slots: Ints, sizes: Ints, grids: Ints, values: Floats) -> tuple[Floats, Ints]:
    """The sums of `values` (rows, m) in every cell of every grid, and each grid's first cell.

    `slots` is (axes, rows), `sizes` gives the slots of each axis, and a row of `grids` names three
    axes. The grids' cells stand end to end in the result: (cells, m).

    >>> slots, grids = np.array([[0, 1, 1], [0, 0, 0]], np.uint8), np.array([[0, 1, 1]])
    >>> cell_sums(slots, np.array([2, 1]), grids, np.array([[1.0], [2.0], [4.0]]))[0].tolist()
    [[1.0], [6.0]]
    """
    n_cells = sizes[grids].prod(axis=1)
    firsts = np.cumsum(n_cells) - n_cells
    sums = np.zeros((n_cells.sum(), values.shape[1]))
    slots, values = typed(slots, np.uint8), typed(values, np.float64)
    sizes, grids = typed(sizes, np.int64), typed(grids, np.int64)

    def add(some: slice) -> None:
        compiled.cell_sums(slots, sizes, grids[some], values, sums[n_cells[: some.start].sum() :])

    in_parts(add, len(grids), len(grids) * values.size // 8)
    return sums, firsts
