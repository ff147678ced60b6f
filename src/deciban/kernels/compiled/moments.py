"""Centred sums by class, for a row-major matrix and for separate columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import uint64

from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.compiled.jit import jit, jit_simd, prefetch

# Rows are visited class by class within tiles that fit the first-level cache.
_TILE = 2048
_MASKED_TILE = 512
_FEW_CLASSES = 5
# The float64 values in a cache line, and in the widest vector register.
_LANES = 8


def centred_sums(
    columns: Sequence[Floats] | Floats, labels: Ints, n_classes: int, weights: Floats | None
) -> Floats:
    """(columns, 5, classes): a centre, then Σw, Σw·d, Σw·d² and Σw·|d| for d = x - centre.

    The centre is the class's first value, so that a class without spread sums to exactly zero.
    """
    if isinstance(columns, np.ndarray) and columns.T.flags.c_contiguous:
        return _of_matrix(columns.T, labels, n_classes, weights)
    found = np.zeros((len(columns), 5, n_classes))
    if n_classes <= _FEW_CLASSES:
        for column, sums in zip(columns, found, strict=True):
            _by_masks(np.ascontiguousarray(column), labels, weights, sums)
        return found
    order, starts = _grouped(labels, n_classes)
    weights = None if weights is None else weights[order]
    for column, sums in zip(columns, found, strict=True):
        _by_column(np.ascontiguousarray(column), order, starts, weights, sums)
    return found


def _of_matrix(matrix: Floats, labels: Ints, n_classes: int, weights: Floats | None) -> Floats:
    """Rows are read in whole vector registers. What spills over from the next row is discarded."""
    n_rows, n_columns = matrix.shape
    size = n_classes * 5 * (n_columns + -n_columns % _LANES)
    room = np.zeros(size + _LANES)
    sums = room[-room.ctypes.data // 8 % _LANES :][:size].reshape(n_classes, 5, -1)
    sums[:, 0, :n_columns] = np.nan
    # The last rows have none after them, so they are read from a longer copy.
    cut = max(n_rows - _LANES, 0)
    tail = np.append(matrix[cut:], np.zeros(_LANES))
    for cells, rows in ((matrix.ravel(), slice(cut)), (tail, slice(cut, None))):
        cells.flags.writeable = False  # One type, so one compilation.
        _by_rows(cells, n_columns, labels[rows], None if weights is None else weights[rows], sums)
    return np.nan_to_num(sums.T[:n_columns], nan=0.0, posinf=np.inf, neginf=-np.inf)


@jit
def _minus(x: float, centre: float) -> float:
    # Compiled strictly: reordering this into the sums would lose its precision.
    return x - centre


@jit_simd
def _by_rows(cells: Any, n_columns: int, labels: Any, weights: Any, sums: Any) -> None:
    uncentred = np.isnan(sums[:, 0]).sum(axis=1)
    for i in range(len(labels)):
        c, start = uint64(labels[i]), uint64(i * n_columns)
        w = 1.0 if weights is None else weights[i]
        for j in range(0, n_columns, _LANES):
            prefetch(cells, i * n_columns + j + 1024)
        if uncentred[c]:
            for j in range(n_columns):
                if np.isnan(sums[c, 0, j]) and abs(cells[i * n_columns + j]) < np.inf:
                    sums[c, 0, j] = cells[i * n_columns + j]
                    uncentred[c] -= 1
        for k in range(uint64(sums.shape[2])):
            present = abs(cells[start + k]) < np.inf
            d = _minus(cells[start + k], sums[c, 0, k])
            d = d if present else 0.0
            sums[c, 1, k] += w if present else 0.0
            sums[c, 2, k] += w * d
            sums[c, 3, k] += w * d * d
            sums[c, 4, k] += w * abs(d)


@jit_simd
def _by_masks(column: Any, labels: Any, weights: Any, sums: Any) -> None:
    """Reads each tile once for each class, which beats sorting the rows if classes are few."""
    n_classes = sums.shape[1]
    for top in range(0, len(column), _MASKED_TILE):
        x, classes = column[top : top + _MASKED_TILE], labels[top : top + _MASKED_TILE]
        for c in range(n_classes):
            for i in range(c * _LANES, _MASKED_TILE, n_classes * _LANES):
                prefetch(column, top + 2 * _MASKED_TILE + i)
            if sums[1, c] == 0:
                for i in range(len(x)):
                    if classes[i] == c and abs(x[i]) < np.inf:
                        sums[0, c] = x[i]
                        break
            centre, label = sums[0, c], np.int32(c)
            total = first = second = absolute = 0.0
            for i in range(len(x)):
                w = 1.0 if weights is None else weights[uint64(top + i)]
                counted = (classes[i] == label) & (abs(x[i]) < np.inf)
                d = _minus(x[i], centre)
                d = d if counted else 0.0
                total += w if counted else 0.0
                first += w * d
                second += w * d * d
                absolute += w * abs(d)
            sums[1, c] += total
            sums[2, c] += first
            sums[3, c] += second
            sums[4, c] += absolute


@jit
def _grouped(labels: Any, n_classes: int) -> tuple[Any, Any]:
    """The rows sorted by tile and then class, and where each (tile, class) group starts."""
    n_groups = (len(labels) // _TILE + 1) * n_classes
    starts = np.zeros(n_groups + 2, np.int64)
    for i in range(len(labels)):
        starts[i // _TILE * n_classes + labels[i] + 2] += 1
    starts = np.cumsum(starts)
    order = np.empty(len(labels), np.uint32)
    for i in range(len(labels)):
        group = i // _TILE * n_classes + labels[i] + 1
        order[starts[group]] = i
        starts[group] += 1
    return order, starts[:-1]


@jit_simd
def _by_column(column: Any, order: Any, starts: Any, weights: Any, sums: Any) -> None:
    n_classes = sums.shape[1]
    tile, values = np.empty(_TILE), np.empty(_TILE)
    for group in range(len(starts) - 1):
        c = group % n_classes
        if c == 0:
            # Reading the tile in order lets the processor fetch ahead.
            top = group // n_classes * _TILE
            for i in range(min(_TILE, len(column) - top)):
                tile[i] = column[uint64(top + i)]
        start, size = starts[group], starts[group + 1] - starts[group]
        for i in range(size):
            values[i] = tile[order[uint64(start + i)] & uint64(_TILE - 1)]
        if sums[1, c] == 0:
            for i in range(size):
                if abs(values[i]) < np.inf:
                    sums[0, c] = values[i]
                    break
        centre = sums[0, c]
        total = first = second = absolute = 0.0
        for i in range(size):
            w = 1.0 if weights is None else weights[uint64(start + i)]
            present = abs(values[i]) < np.inf
            d = _minus(values[i], centre) if present else 0.0
            total += w if present else 0.0
            first += w * d
            second += w * d * d
            absolute += w * abs(d)
        sums[1, c] += total
        sums[2, c] += first
        sums[3, c] += second
        sums[4, c] += absolute
