"""Columns as small integer codes: making them, counting them by class, and looking them up."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.choice import use_compiled

_SECONDS_PER_CELL = 5e-9


def quickly_encoded(array: pa.Array | pa.ChunkedArray) -> tuple[NDArray[np.int32], pa.Array] | None:
    """The codes and the distinct values that Arrow's `dictionary_encode`, the twin, would give.

    None where that is the better way: for small arrays, and unless they hold strings or a
    narrow range of integers, without nulls.
    """
    suits = array.type in (pa.string(), pa.large_string(), pa.int64()) and not array.null_count
    kernel = "codes._number_integers" if array.type == pa.int64() else "strings._number"
    if not (suits and len(array) and use_compiled(kernel, len(array) * _SECONDS_PER_CELL)):
        return None
    from deciban.kernels.compiled import codes as compiled

    chunks = [chunk for chunk in getattr(array, "chunks", [array]) if len(chunk)]
    return compiled.of_integers(chunks) if array.type == pa.int64() else compiled.of_strings(chunks)


def recoded(new_codes: Ints, codes: Ints) -> Ints:
    """`new_codes[codes]`. numpy would first widen every code to 64 bits."""
    if use_compiled("codes.recode", len(codes) * _SECONDS_PER_CELL):
        from deciban.kernels.compiled import codes as compiled

        compiled.recode(new_codes, codes, found := np.empty(len(codes), new_codes.dtype))
        return found
    return new_codes[codes]


def binned(edges: Floats, values: Floats) -> Ints:
    """How many of the rising `edges` lie below each value. NaN lies above all, even infinity."""
    if use_compiled("codes.search", len(values) * 10 * _SECONDS_PER_CELL):
        from deciban.kernels.compiled import codes as compiled

        padded = np.full(1 << len(edges).bit_length(), np.inf)
        padded[: len(edges)] = edges
        values, found = np.ascontiguousarray(values, float).view(), np.empty(len(values), np.int32)
        values.flags.writeable = False  # One type, so one compilation.
        compiled.search(padded, len(edges), values, found)
        return found
    return np.searchsorted(edges, values).astype(np.int32)


def cross(codes: Ints, size: int, labels: Ints, n_classes: int, weights: Floats | None) -> Floats:
    """The weight of each code in each class: (size, classes). A code of -1 is skipped."""
    if use_compiled("codes.cross", len(codes) * _SECONDS_PER_CELL / 2):
        from deciban.kernels.compiled import codes as compiled

        table = np.zeros((size + 1, n_classes))
        compiled.cross(codes, labels, weights, table)
        return table[1:]
    cells = np.multiply(codes, n_classes, dtype=np.intp)
    cells += labels
    cells += n_classes
    flat = np.bincount(cells, weights, (size + 1) * n_classes)
    return flat[n_classes:].astype(np.float64).reshape(size, n_classes)


def add_rows(table: Floats, codes: Ints, scores: Floats) -> None:
    """Add `table[codes]` to `scores`. A code of -1 is the table's last row."""
    if use_compiled("codes.add_rows", len(codes) * _SECONDS_PER_CELL):
        from deciban.kernels.compiled import codes as compiled

        compiled.add_rows(np.ascontiguousarray(table), codes, scores)
    else:
        scores += np.take(table, codes, axis=0)


def add_at(table: Floats, ids: Ints, counts: Floats) -> int:
    """Add `counts` to the distinct rows `table[ids]`. Returns how many stop being all zero."""
    if use_compiled("codes.add_at", len(ids) * 10 * _SECONDS_PER_CELL):
        from deciban.kernels.compiled import codes as compiled

        return compiled.add_at(table, ids, counts)
    before = table[ids]
    table[ids] = before + counts
    return int(np.count_nonzero(counts.any(axis=1) & ~before.any(axis=1)))
