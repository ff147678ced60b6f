"""Centred sums by class, for a row-major matrix and for separate columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import uint64

from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.compiled.jit import jit, jit_simd, part_simd, prefetch
from deciban.kernels.compiled.lanes import LANES, flat, lined_up, minus

# Rows are visited class by class within tiles that fit the first-level cache.
_TILE = 2048
_MASKED_TILE = 512
_FEW_CLASSES = 5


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
            _by_masks(flat(column), labels, weights, sums)
        return found
    order, starts = _grouped(labels, n_classes)
    weights = None if weights is None else weights[order]
    for column, sums in zip(columns, found, strict=True):
        _by_column(flat(column), order, starts, weights, sums, *np.empty((2, _TILE)))
    return found


def _of_matrix(matrix: Floats, labels: Ints, n_classes: int, weights: Floats | None) -> Floats:
    n_rows, n_columns = matrix.shape
    sums = lined_up(n_classes, 5, n_columns)
    sums[:, 0, :n_columns] = np.nan
    cut = max(n_rows - LANES, 0)
    tail = np.append(matrix[cut:], np.zeros(LANES))
    for cells, rows in ((flat(matrix), slice(cut)), (flat(tail), slice(cut, None))):
        uncentred = np.isnan(sums[:, 0]).sum(axis=1)
        queues = (
            np.zeros(n_classes, int),
            np.zeros((n_classes, 4), np.uint64),
            np.zeros((n_classes, 4)),
        )
        own = None if weights is None else weights[rows]
        _by_rows(cells, n_columns, labels[rows], own, sums, uncentred, queues)
    return np.nan_to_num(sums.T[:n_columns], nan=0.0, posinf=np.inf, neginf=-np.inf)


@jit_simd
def _by_rows(
    cells: Any, n_columns: int, labels: Any, weights: Any, sums: Any, uncentred: Any, queues: Any
) -> None:
    """Rows wait until their class has four, so that its sums are loaded and stored less often."""
    n_rows, n_classes = len(labels), len(sums)
    waiting, starts, amounts = queues
    for i in range(n_rows + n_classes):
        if i < n_rows:
            c = uint64(labels[i])
            for j in range(0, n_columns, LANES):
                prefetch(cells, i * n_columns + j + 1024)
            for j in range(n_columns if uncentred[c] else 0):
                if np.isnan(sums[c, 0, j]) and abs(cells[i * n_columns + j]) < np.inf:
                    sums[c, 0, j] = cells[i * n_columns + j]
                    uncentred[c] -= 1
            starts[c, waiting[c]] = i * n_columns
            amounts[c, waiting[c]] = 1.0 if weights is None else weights[i]
            waiting[c] += 1
            if waiting[c] < 4:
                continue
        else:
            # The last rows of each class are made up to four with copies of no weight.
            c = uint64(i - n_rows)
            if not waiting[c]:
                continue
            for j in range(waiting[c], 4):
                starts[c, j], amounts[c, j] = starts[c, 0], 0.0
        waiting[c] = 0
        rows = (starts[c, 0], starts[c, 1], starts[c, 2], starts[c, 3])
        shares = (amounts[c, 0], amounts[c, 1], amounts[c, 2], amounts[c, 3])
        for k in range(uint64(sums.shape[2])):
            found = (sums[c, 1, k], sums[c, 2, k], sums[c, 3, k], sums[c, 4, k])
            found = _plus(found, cells[rows[0] + k], sums[c, 0, k], shares[0], True)
            found = _plus(found, cells[rows[1] + k], sums[c, 0, k], shares[1], True)
            found = _plus(found, cells[rows[2] + k], sums[c, 0, k], shares[2], True)
            found = _plus(found, cells[rows[3] + k], sums[c, 0, k], shares[3], True)
            sums[c, 1, k], sums[c, 2, k], sums[c, 3, k], sums[c, 4, k] = found


@part_simd
def _plus(sums: Any, x: float, centre: float, w: float, wanted: bool) -> Any:
    """The four sums with one more value, unless it is missing or not wanted."""
    counted = wanted & (abs(x) < np.inf)
    d = minus(x, centre)
    d = d if counted else 0.0
    total, first, second, absolute = sums
    return total + (w if counted else 0.0), first + w * d, second + w * d * d, absolute + w * abs(d)


@jit_simd
def _by_masks(column: Any, labels: Any, weights: Any, sums: Any) -> None:
    """Reads each tile once for each class, which beats sorting the rows if classes are few."""
    n_classes = sums.shape[1]
    for top in range(0, len(column), _MASKED_TILE):
        x, classes = column[top : top + _MASKED_TILE], labels[top : top + _MASKED_TILE]
        for c in range(n_classes):
            for i in range(c * LANES, _MASKED_TILE, n_classes * LANES):
                prefetch(column, top + 2 * _MASKED_TILE + i)
            if sums[1, c] == 0:
                for i in range(len(x)):
                    if classes[i] == c and abs(x[i]) < np.inf:
                        sums[0, c] = x[i]
                        break
            centre, label = sums[0, c], np.int32(c)
            found = (0.0, 0.0, 0.0, 0.0)
            for i in range(len(x)):
                w = 1.0 if weights is None else weights[uint64(top + i)]
                found = _plus(found, x[i], centre, w, classes[i] == label)
            for k in range(4):
                sums[k + 1, c] += found[k]


def _grouped(labels: Ints, n_classes: int) -> tuple[Ints, Ints]:
    """The rows sorted by tile and then class, and where each (tile, class) group starts."""
    order = np.empty(len(labels), np.uint32)
    starts = np.zeros((len(labels) // _TILE + 1) * n_classes + 2, np.int64)
    _counting_sort(labels, n_classes, order, starts)
    return order, starts[:-1]


@jit
def _counting_sort(labels: Any, n_classes: int, order: Any, starts: Any) -> None:
    for i in range(len(labels)):
        starts[i // _TILE * n_classes + labels[i] + 2] += 1
    for group in range(1, len(starts)):
        starts[group] += starts[group - 1]
    for i in range(len(labels)):
        group = i // _TILE * n_classes + labels[i] + 1
        order[starts[group]] = i
        starts[group] += 1


@jit_simd
def _by_column(
    column: Any, order: Any, starts: Any, weights: Any, sums: Any, tile: Any, values: Any
) -> None:
    n_classes = sums.shape[1]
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
        centre, found = sums[0, c], (0.0, 0.0, 0.0, 0.0)
        for i in range(size):
            w = 1.0 if weights is None else weights[uint64(start + i)]
            found = _plus(found, values[i], centre, w, True)
        for k in range(4):
            sums[k + 1, c] += found[k]
