"""Loops over columns of numbers.

No sum is reordered: each lane of a vector register is a row or a column of its own. So a result
has the same bits on every processor, and for one row as for a batch.
"""

cimport cython
from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport int32_t

from deciban.kernels.compiled.hints cimport apart, prefetch, vectorised

import numpy as np

cdef enum:
    # The float64 values in a cache line, and in the widest vector register.
    LANES = 8
    # The rows that are worked on at once, which stay in the first-level cache.
    TILE = 128


@cython.final
cdef class Columns:
    """Columns of float64, each anywhere in memory, or those of one row-major matrix."""

    cdef list owners
    cdef size_t[::1] addresses
    cdef Py_ssize_t width, step

    def __cinit__(self, columns, Py_ssize_t n_rows):
        cdef const double[::1] cells
        cdef Py_ssize_t j
        self.width, self.addresses = len(columns), np.zeros(len(columns), np.uintp)
        is_matrix = isinstance(columns, np.ndarray) and columns.T.flags.c_contiguous
        self.step = self.width if is_matrix else 1
        parts = [columns.T.ravel()] if is_matrix else columns
        self.owners = [np.require(part, np.float64, "CA") for part in parts]
        for j in range(self.width if n_rows else 0):
            if j < len(self.owners):
                cells = self.owners[j]
                assert len(cells) == n_rows * self.step
            self.addresses[j] = <size_t>&cells[j if is_matrix else 0]

    cdef inline const double* at(self, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
        return <double*>self.addresses[column] + row * self.step


cdef lined_up(shape):
    """Zeros that start on a cache line."""
    room = np.zeros(np.prod(shape) + LANES)
    first = -room.__array_interface__["data"][0] // 8 % LANES
    return room[first : first + len(room) - LANES].reshape(shape)


def centred_sums(columns, const int32_t[::1] labels, Py_ssize_t n_classes, const double[::1] weights):
    """(columns, 5, classes): a centre, then Σw, Σw·d, Σw·d² and Σw·|d| for d = x - centre.

    The centre is the class's first value, so that a class without spread sums to exactly zero.
    """
    cdef Columns source = Columns(columns, len(labels))
    cdef Py_ssize_t i, first = 0, n_rows, n_blocks = (source.width + LANES - 1) // LANES
    assert weights is None or len(weights) == len(labels)
    found = lined_up((n_blocks, n_classes, 5, LANES))
    found[:, :, 0] = NAN
    cdef double[:, :, :, ::1] sums = found
    cdef double[TILE] amounts
    cdef bint is_weighted = weights is not None
    with nogil:
        while first < labels.shape[0]:
            n_rows = min(labels.shape[0] - first, TILE)
            for i in range(n_rows):
                amounts[i] = weights[first + i] if is_weighted else 1.0
                if <size_t>labels[first + i] >= <size_t>n_classes:
                    raise IndexError("A label is no class.")
            for i in range(n_blocks):
                add_moments(source, i * LANES, first, n_rows, &labels[first], amounts, &sums[i, 0, 0, 0])
            first += TILE
    found = found.transpose(0, 3, 2, 1).reshape(-1, 5, n_classes)[: source.width]
    found[:, 0] = np.where(found[:, 1] > 0, found[:, 0], 0.0)
    return found


cdef vectorised add_moments(
    Columns source,
    Py_ssize_t column,
    Py_ssize_t first,
    Py_ssize_t n_rows,
    const int32_t* labels,
    const double* weights,
    double* sums,
) noexcept nogil:
    """Add a tile of rows to the sums of a block of columns, which fill a vector register."""
    cdef double[TILE][LANES] tile
    cdef const double* starts[LANES]
    cdef Py_ssize_t i, k, step = source.step
    for k in range(LANES):
        starts[k] = source.at(first, min(column + k, source.width - 1))
    if step > 1 and column + LANES <= source.width:
        for i in range(n_rows):
            prefetch(starts[0] + TILE * step + (column // LANES * TILE + i) * LANES - column)
            add_values(sums + labels[i] * 5 * LANES, starts[0] + i * step, weights[i])
        return
    if step == 1:
        for i in range(0, n_rows, 8):
            for k in range(LANES):
                prefetch(starts[k] + TILE + i)
    for i in range(n_rows):
        for k in range(LANES):
            tile[i][k] = starts[k][i * step]
    for i in range(n_rows):
        add_values(sums + labels[i] * 5 * LANES, tile[i], weights[i])


cdef inline void add_values(apart sums, const double* x, double w) noexcept nogil:
    cdef Py_ssize_t k
    cdef double centre, d
    cdef bint is_present
    for k in range(LANES):
        is_present = fabs(x[k]) < INFINITY
        centre = sums[k] if sums[LANES + k] != 0 else x[k]
        d = x[k] - centre if is_present else 0.0
        sums[k] = centre
        sums[LANES + k] += w if is_present else 0.0
        sums[2 * LANES + k] += w * d
        sums[3 * LANES + k] += w * d * d
        sums[4 * LANES + k] += w * fabs(d)


cdef inline double parabola(
    double x, double centre, double constant, double slope, double scale
) noexcept nogil:
    cdef double d = x - centre, z = scale * d
    return constant + slope * d - z * z if fabs(x) < INFINITY else 0.0


def add_parabolas(columns, const double[:, :, ::1] shapes, double[:, :] scores):
    cdef Columns source = Columns(columns, len(scores))
    cdef double[:, ::1] by_class = lined_up((scores.shape[1] + 1, TILE))
    cdef Py_ssize_t i, c, first = 0, n_rows
    assert len(shapes) == source.width and shapes.shape[1] == 4 and shapes.shape[2] == scores.shape[1]
    with nogil:
        while first < scores.shape[0]:
            n_rows = min(scores.shape[0] - first, TILE)
            score_tile(source, first, n_rows, shapes, by_class)
            for c in range(scores.shape[1]):
                for i in range(n_rows):
                    scores[first + i, c] += by_class[c, i]
                    by_class[c, i] = 0
            first += TILE
    return not by_class.base[len(by_class) - 1].any()


cdef vectorised score_tile(
    Columns source,
    Py_ssize_t first,
    Py_ssize_t n_rows,
    const double[:, :, ::1] shapes,
    double[:, ::1] by_class,
) noexcept nogil:
    """The last row of `by_class` stays zero for as long as all values are finite."""
    cdef double[TILE] tile
    cdef const double* x
    cdef apart sums
    cdef double centre, constant, slope, scale
    cdef Py_ssize_t i, j, c, step = source.step
    for j in range(source.width):
        x = source.at(first, j)
        for i in range(0, TILE, 8):
            prefetch(x + TILE + i if step == 1 else x - j + (step + j) * TILE + i)
        if step > 1:
            for i in range(n_rows):
                tile[i] = x[i * step]
            x = tile
        sums = &by_class[shapes.shape[2], 0]
        for i in range(n_rows):
            sums[i] += x[i] - x[i]
        for c in range(shapes.shape[2]):
            centre, constant = shapes[j, 0, c], shapes[j, 1, c]
            slope, scale, sums = shapes[j, 2, c], shapes[j, 3, c], &by_class[c, 0]
            for i in range(n_rows):
                sums[i] += parabola(x[i], centre, constant, slope, scale)


def subtract_largest(double[:, :] scores):
    cdef Py_ssize_t i, c
    cdef double largest
    with nogil:
        for i in range(scores.shape[0]):
            largest = -INFINITY
            for c in range(scores.shape[1]):
                largest = max(largest, scores[i, c])
            for c in range(scores.shape[1]):
                scores[i, c] -= largest


def divide_by_sum(double[:, :] values):
    cdef Py_ssize_t i, c
    cdef double total
    with nogil:
        for i in range(values.shape[0]):
            total = 0
            for c in range(values.shape[1]):
                total += values[i, c]
            for c in range(values.shape[1]):
                values[i, c] /= total
