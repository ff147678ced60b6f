"""Centred sums by class, for a row-major matrix and for separate columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import uint64

from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.compiled.jit import jit, jit_simd, prefetch

# Rows are visited class by class within tiles that fit the first-level cache.
_TILE = 2048


def centred_sums(
    columns: Sequence[Floats] | Floats, labels: Ints, n_classes: int, weights: Floats | None
) -> Floats:
    """(columns, 5, classes): a centre, then Σw, Σw·d, Σw·d² and Σw·|d| for d = x - centre.

    The centre is the class's first value, so that a class without spread sums to exactly zero.
    """
    if isinstance(columns, np.ndarray) and columns.T.flags.c_contiguous:
        by_class = np.zeros((n_classes, 5, len(columns)))
        by_class[:, 0] = np.nan
        _by_rows(columns.T, labels, weights, by_class)
        return np.nan_to_num(by_class.T, nan=0.0, posinf=np.inf, neginf=-np.inf)
    order, starts = _grouped(labels, n_classes)
    weights = None if weights is None else weights[order]
    found = np.zeros((len(columns), 5, n_classes))
    for column, sums in zip(columns, found, strict=True):
        _by_column(np.ascontiguousarray(column), order, starts, weights, sums)
    return found


@jit_simd
def _by_rows(matrix: Any, labels: Any, weights: Any, sums: Any) -> None:
    n_columns = matrix.shape[1]
    uncentred = np.full(len(sums), n_columns)
    for i in range(len(matrix)):
        c = uint64(labels[i])
        w = 1.0 if weights is None else weights[i]
        for j in range(0, n_columns, 8):
            prefetch(matrix, i * n_columns + j + 512)
        if uncentred[c]:
            for j in range(n_columns):
                if np.isnan(sums[c, 0, j]) and abs(matrix[i, j]) < np.inf:
                    sums[c, 0, j] = matrix[i, j]
                    uncentred[c] -= 1
        for j in range(n_columns):
            present = abs(matrix[i, j]) < np.inf
            d = matrix[i, j] - sums[c, 0, j]
            d = d if present else 0.0
            sums[c, 1, j] += w if present else 0.0
            sums[c, 2, j] += w * d
            sums[c, 3, j] += w * d * d
            sums[c, 4, j] += w * abs(d)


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
            d = values[i] - centre if present else 0.0
            total += w if present else 0.0
            first += w * d
            second += w * d * d
            absolute += w * abs(d)
        sums[1, c] += total
        sums[2, c] += first
        sums[3, c] += second
        sums[4, c] += absolute
