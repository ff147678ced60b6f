"""Compiled scoring of numbers, for a row-major matrix and for separate columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import uint64

from deciban.kernels.arrays import Floats
from deciban.kernels.compiled.jit import jit, jit_simd, part, part_simd, prefetch
from deciban.kernels.compiled.lanes import LANES, flat, lined_up, minus

# Rows are scored in blocks of this many scores, which stay in the cache.
_BLOCK = 60_000
_TILE = 256


def add_parabolas(columns: Sequence[Floats] | Floats, shapes: Floats, scores: Floats) -> bool:
    """Blocks are scored with no test for missing values, until one turns out to have some."""
    n_rows, n_classes = scores.shape
    matrix = columns.T if isinstance(columns, np.ndarray) and columns.T.flags.c_contiguous else None
    if matrix is None:
        columns = [flat(column) for column in columns]
        fours = np.concatenate([shapes, np.zeros((3, 4, n_classes))])
        spare = [*columns, *[columns[0]] * 3]
    else:
        by_row = lined_up(n_classes, 4, len(shapes))
        by_row[..., : len(shapes)] = shapes.T
    constants, finite = shapes[:, 1].sum(axis=0), True
    step = max(_BLOCK // n_classes // _TILE, 4) * _TILE
    for start in range(0, n_rows, step):
        block = scores[start : start + step]
        by_class = np.zeros(block.shape[::-1])
        is_last = matrix is not None and start + step + LANES > n_rows
        if finite and not is_last:
            if matrix is None:
                for j in range(0, len(shapes), 4):
                    _four_columns(tuple(spare[j : j + 4]), start, fours[j : j + 4], by_class)
            else:
                _four_rows(flat(matrix[start:]), len(shapes), by_row, by_class)
            if finite := bool(np.isfinite(by_class).all()):
                _add_across(by_class, constants, block)
                continue
            by_class[:] = 0.0
        if matrix is None:
            for column, shape in zip(columns, shapes, strict=True):
                _by_column(column[start : start + step], shape, by_class)
        else:
            _by_rows(flat(matrix[start:]), len(shapes), by_row, by_class)
            finite = finite and bool(np.isfinite(matrix[start : start + step]).all())
        _add_across(by_class, np.zeros(n_classes), block)
    return finite


@jit
def _add_across(by_class: Any, constants: Any, scores: Any) -> None:
    for c in range(len(by_class)):
        for i in range(len(scores)):
            scores[i, c] += by_class[c, i] + constants[c]


@part_simd
def _varying(x: float, centre: float, slope: float, scale: float) -> float:
    d = minus(x, centre)
    z = _times(scale, d)
    return slope * d - z * z


@part
def _times(a: float, b: float) -> float:
    # Compiled strictly: squaring either first could overflow.
    return a * b


@jit_simd
def _four_rows(cells: Any, n_columns: int, shapes: Any, by_class: Any) -> None:
    m = uint64(n_columns)
    for i in range(0, by_class.shape[1], 4):
        for j in range(0, 4 * n_columns, LANES):
            prefetch(cells, i * n_columns + j + 1024)
        top = uint64(i * n_columns)
        for c in range(len(shapes)):
            first = second = third = fourth = 0.0
            for k in range(uint64(shapes.shape[2])):
                centre, slope, scale = shapes[c, 0, k], shapes[c, 2, k], shapes[c, 3, k]
                first += _varying(cells[top + k], centre, slope, scale)
                second += _varying(cells[top + m + k], centre, slope, scale)
                third += _varying(cells[top + m + m + k], centre, slope, scale)
                fourth += _varying(cells[top + m + m + m + k], centre, slope, scale)
            by_class[c, i], by_class[c, i + 1] = first, second
            by_class[c, i + 2], by_class[c, i + 3] = third, fourth


@jit_simd
def _four_columns(columns: Any, start: int, shapes: Any, by_class: Any) -> None:
    w, x, y, z = columns
    for top in range(0, by_class.shape[1], _TILE):
        for c in range(len(by_class)):
            for ahead in range(
                start + top + _TILE + c * LANES, start + top + 2 * _TILE, LANES * len(by_class)
            ):
                prefetch(w, ahead), prefetch(x, ahead), prefetch(y, ahead), prefetch(z, ahead)
            for_w = shapes[0, 0, c], shapes[0, 2, c], shapes[0, 3, c]
            for_x = shapes[1, 0, c], shapes[1, 2, c], shapes[1, 3, c]
            for_y = shapes[2, 0, c], shapes[2, 2, c], shapes[2, 3, c]
            for_z = shapes[3, 0, c], shapes[3, 2, c], shapes[3, 3, c]
            for i in range(uint64(top), uint64(min(top + _TILE, by_class.shape[1]))):
                row = uint64(start) + i
                by_class[c, i] += (
                    _varying(w[row], *for_w)
                    + _varying(x[row], *for_x)
                    + _varying(y[row], *for_y)
                    + _varying(z[row], *for_z)
                )


@jit_simd
def _by_rows(cells: Any, n_columns: int, shapes: Any, by_class: Any) -> None:
    for i in range(by_class.shape[1]):
        for c in range(len(shapes)):
            total = 0.0
            for j in range(n_columns):
                x = cells[uint64(i * n_columns + j)]
                score = shapes[c, 1, j] + _varying(
                    x, shapes[c, 0, j], shapes[c, 2, j], shapes[c, 3, j]
                )
                total += score if abs(x) < np.inf else 0.0
            by_class[c, i] = total


@jit
def _by_column(column: Any, shape: Any, by_class: Any) -> None:
    for c in range(len(by_class)):
        centre, constant, slope, scale = shape[0, c], shape[1, c], shape[2, c], shape[3, c]
        for i in range(len(column)):
            score = constant + _varying(column[i], centre, slope, scale)
            by_class[c, i] += score if abs(column[i]) < np.inf else 0.0


@jit
def subtract_largest(scores: Any) -> None:
    for i in range(len(scores)):
        largest = scores[i, 0]
        for c in range(1, scores.shape[1]):
            largest = max(largest, scores[i, c])
        for c in range(scores.shape[1]):
            scores[i, c] -= largest


@jit
def divide_by_sum(values: Any) -> None:
    for i in range(len(values)):
        total = 0.0
        for c in range(values.shape[1]):
            total += values[i, c]
        for c in range(values.shape[1]):
            values[i, c] /= total
