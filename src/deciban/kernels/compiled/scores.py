"""Compiled scoring of numbers, for a row-major matrix and for separate columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from deciban.kernels.arrays import Floats
from deciban.kernels.compiled.jit import jit, jit_simd, prefetch

# Separate columns are scored into a block of this many scores, which stays in the cache.
_BLOCK = 40_000


def add_parabolas(columns: Sequence[Floats] | Floats, shapes: Floats, scores: Floats) -> bool:
    if isinstance(columns, np.ndarray) and columns.T.flags.c_contiguous:
        return _by_rows(columns.T, np.ascontiguousarray(shapes.T), scores)
    contiguous = [np.ascontiguousarray(column) for column in columns]
    step = max(_BLOCK // scores.shape[1], 1024)
    for start in range(0, len(scores), step):
        rows = slice(start, start + step)
        by_class = np.zeros(scores[rows].shape[::-1])
        for column, shape in zip(contiguous, shapes, strict=True):
            _by_column(column[rows], shape, by_class)
        scores[rows] += by_class.T
    return False


@jit
def _parabola(x: float, centre: float, constant: float, slope: float, scale: float) -> float:
    # Compiled strictly: reordering x - centre into the products would lose its precision.
    d = x - centre
    z = scale * d
    score = constant + slope * d - z * z
    return score if abs(x) < np.inf else 0.0


@jit_simd
def _by_rows(matrix: Any, shapes: Any, scores: Any) -> bool:
    n_columns, zero = matrix.shape[1], 0.0
    for i in range(len(matrix)):
        for j in range(0, n_columns, 8):
            prefetch(matrix, i * n_columns + j + 512)
        for j in range(n_columns):
            zero += matrix[i, j] * 0.0
        for c in range(len(shapes)):
            total = 0.0
            for j in range(matrix.shape[1]):
                total += _parabola(
                    matrix[i, j], shapes[c, 0, j], shapes[c, 1, j], shapes[c, 2, j], shapes[c, 3, j]
                )
            scores[i, c] += total
    return zero == 0


@jit
def _by_column(column: Any, shape: Any, by_class: Any) -> None:
    for c in range(len(by_class)):
        centre, constant, slope, scale = shape[0, c], shape[1, c], shape[2, c], shape[3, c]
        for i in range(len(column)):
            by_class[c, i] += _parabola(column[i], centre, constant, slope, scale)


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
