"""Loops over columns of numbers.

No sum is reordered: each lane of a vector register is a row or a column of its own. So a result
has the same bits on every processor, and for one row as for a batch.
"""

cimport cython
from libc.math cimport INFINITY, exp, fabs
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from deciban.kernels.compiled.common cimport Ids, Values, apart, prefetch, vectorised

import numpy as np

ctypedef const double[:, :, ::1] Shapes

cdef enum:
    # The float64 values in a cache line, and in the widest vector register.
    LANES = 8
    # The rows that are summed at once, and those that are scored at once, within the cache.
    TILE = 256
    STRIP = 64

cpdef enum:
    # Exact sums are in digits of so many bits, of which 2**20 products fit an int64 uncarried.
    DIGIT_BITS = 20
    # Floats have digits up to so many places from the units, and products of three thrice as far.
    PLACES = 54


@cython.final
cdef class Columns:
    """Columns of float64, each anywhere in memory, or those of one row-major matrix."""

    cdef list owners
    cdef size_t[::1] addresses
    cdef Py_ssize_t n_rows, width, step

    def __cinit__(self, columns, Py_ssize_t n_rows):
        is_matrix = isinstance(columns, np.ndarray) and columns.T.flags.c_contiguous
        self.n_rows, self.width, self.step = n_rows, len(columns), len(columns) if is_matrix else 1
        parts = [columns.T.ravel()] if is_matrix else columns
        self.owners = [np.require(part, np.float64, "CA") for part in parts]
        assert all([len(part) == n_rows * self.step for part in self.owners])
        starts = np.array([part.__array_interface__["data"][0] for part in self.owners], np.uintp)
        self.addresses = starts + 8 * np.arange(self.width, dtype=np.uintp) * is_matrix

    cdef inline const double* at(self, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
        """The address of a cell. The last column stands in for any beyond it."""
        return <double*>self.addresses[min(column, self.width - 1)] + row * self.step

    cdef inline const double* share(self, Py_ssize_t row, Py_ssize_t j, int n_rows) noexcept nogil:
        """The jth of the stretches of memory, one for each column, that hold some rows.

        They are fetched a little at a time, between sums: a burst would stall the processor.
        """
        return (self.at(row, j) if self.step == 1 else self.at(row, 0) + j * n_rows) + LANES - 1

    cdef inline const double* strip(self, Py_ssize_t row, Py_ssize_t j, apart room) noexcept nogil:
        """A column's next rows, made up to a strip with copies of the last. Take them in order."""
        cdef Py_ssize_t i, k, left = self.n_rows - row
        cdef const double* x = self.at(row, j)
        if self.step == 1 and left >= STRIP:
            return x
        if left < STRIP + LANES:
            for i in range(STRIP):
                room[i] = x[min(i, left - 1) * self.step]
            return room
        if j % LANES == 0:  # In two steps, the compiler can transpose whole registers.
            for i in range(STRIP):
                memcpy(room + (STRIP + i) * LANES, x + i * self.step, 8 * LANES)
            for i in range(STRIP):
                for k in range(LANES):
                    room[k * STRIP + i] = room[(STRIP + i) * LANES + k]
        return room + j % LANES * STRIP


cdef lined_up(shape):
    """Zeros that start on a cache line."""
    room = np.zeros(np.prod(shape) + LANES)
    first = -room.__array_interface__["data"][0] // 8 % LANES
    return room[first : first + len(room) - LANES].reshape(shape)


def centred_sums(columns, Ids labels, int n_classes, Values weights):
    """(columns, 5, classes): a centre, then Σw, Σw·d, Σw·d² and Σw·|d| for d = x - centre.

    The centre is the class's first value, so that a class without spread sums to exactly zero.
    """
    cdef Columns source = Columns(columns, len(labels))
    cdef Py_ssize_t i, c, first = 0, n_rows, n_blocks = (source.width + LANES - 1) // LANES
    found = lined_up((n_blocks, n_classes, 5, LANES))
    cdef double[:, :, :, ::1] sums = found
    cdef double[:, ::1] tile = lined_up((TILE, LANES))
    cdef int32_t[::1] starts = np.zeros(n_classes + 2, np.int32)
    cdef int32_t[TILE] order
    cdef double[TILE] amounts
    assert weights is None or len(weights) == len(labels)
    with nogil:
        while first < labels.shape[0]:
            # A tile's rows are sorted by class, so that a class's sums can stay in registers.
            n_rows = min(labels.shape[0] - first, TILE)
            starts[:] = 0
            for i in range(n_rows):
                if <size_t>labels[first + i] >= <size_t>n_classes:
                    raise IndexError("A label is no class.")
                starts[labels[first + i] + 2] += 1
                amounts[i] = 1.0 if weights is None else weights[first + i]
            for c in range(n_classes):
                starts[c + 2] += starts[c + 1]
            for i in range(n_rows):
                c = labels[first + i] + 1
                order[starts[c]] = i
                starts[c] += 1
            for i in range(n_blocks):
                add_moments(source, first, i, order, starts, amounts, &tile[0, 0], sums)
            first += TILE
    return found.transpose(0, 3, 2, 1).reshape(-1, 5, n_classes)[: source.width]


cdef vectorised add_moments(
    Columns source,
    Py_ssize_t first,
    Py_ssize_t block,
    const int32_t* order,
    Ids starts,
    const double* weights,
    apart tile,
    double[:, :, :, ::1] sums,
) noexcept nogil:
    """Add a tile of rows to the sums of a block of columns, which fill a vector register."""
    cdef const double* rows[4]
    cdef const double* columns[LANES]
    cdef const double* coming[LANES]
    cdef double[4] amounts
    cdef const double* cells = tile
    cdef Py_ssize_t i, k, c, step = LANES, n_classes = sums.shape[1], n_rows = starts[n_classes]
    for k in range(LANES):
        columns[k] = source.at(first, block * LANES + k)
        coming[k] = source.share(first + TILE, block * LANES + k, TILE)
    if source.step == 1:
        interleave(columns, 1, n_rows, tile)
    elif first + n_rows + LANES <= source.n_rows:
        cells, step = columns[0], source.step  # Lanes that spill over are discarded.
    else:
        interleave(columns, source.step, n_rows, tile)
    for c in range(n_classes):
        if starts[c] == starts[c + 1]:
            continue
        for k in range(LANES):
            for i in range(starts[c], starts[c + 1] if sums[block, c, 1, k] == 0 else 0):
                if fabs(cells[order[i] * step + k]) < INFINITY:
                    sums[block, c, 0, k] = cells[order[i] * step + k]
                    break
        for i in range(starts[c], starts[c + 1], 4):
            for k in range(4):  # The last rows are made up to four with copies of no weight.
                prefetch(coming[(i + k) % LANES] + (i + k) // LANES * LANES)
                rows[k] = cells + order[min(i + k, starts[c + 1] - 1)] * step
                amounts[k] = weights[order[min(i + k, starts[c + 1] - 1)]] * (i + k < starts[c + 1])
            add_values(&sums[block, c, 0, 0], rows, amounts)


cdef inline void interleave(
    const double** columns, Py_ssize_t step, Py_ssize_t n_rows, apart rows
) noexcept nogil:
    cdef Py_ssize_t i, k
    for i in range(n_rows):
        for k in range(LANES):
            rows[i * LANES + k] = columns[k][i * step]


cdef inline void add_values(apart sums, const double** rows, const double* weights) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef double d, w, total, first, second, absolute
    for k in range(LANES):
        total = first = second = absolute = 0
        for i in range(4):
            w, d = weights[i], rows[i][k] - sums[k]
            if not fabs(rows[i][k]) < INFINITY:
                w = d = 0
            total, first = total + w, first + w * d
            second, absolute = second + w * d * d, absolute + fabs(w * d)
        sums[LANES + k] += total
        sums[2 * LANES + k] += first
        sums[3 * LANES + k] += second
        sums[4 * LANES + k] += absolute


cdef inline int digits_of(double value, int64_t* digits) noexcept nogil:
    """Fill four signed digits, and return the place of the first. Place 0 is that of the units."""
    cdef uint64_t bits, mask = (1 << DIGIT_BITS) - 1
    memcpy(&bits, &value, 8)
    cdef int k, exponent = bits >> 52 & 0x7FF, sign = 1 - 2 * <int>(bits >> 63)
    cdef uint64_t mantissa = bits << 12 >> 12 | <uint64_t>(exponent > 0) << 52
    exponent = max(exponent, 1) - 1075 + PLACES * DIGIT_BITS
    digits[0] = sign * <int64_t>(mantissa << exponent % DIGIT_BITS & mask)
    for k in range(1, 4):
        digits[k] = sign * <int64_t>(mantissa >> (k * DIGIT_BITS - exponent % DIGIT_BITS) & mask)
    return exponent // DIGIT_BITS - PLACES


cdef inline void add_product(int64_t* total, int64_t* a, int n, int64_t* four) noexcept nogil:
    cdef int i, k
    for i in range(n):
        for k in range(4):
            total[i + k] += a[i] * four[k]


def exact_sums(const double[:] x, Ids labels, int n_classes, Values weights):
    """The digits of Σw, Σw·x and Σw·x², with the units in the middle: (classes, 3, places)."""
    cdef int64_t[:, :, ::1] sums = np.zeros((n_classes, 3, 6 * PLACES), np.int64)
    cdef int64_t[4] a, w
    cdef int64_t[8] wx
    cdef Py_ssize_t i, k, c, at, w_at = 3 * PLACES
    assert len(labels) == len(x) <= 1 << DIGIT_BITS and (weights is None or len(weights) == len(x))
    with nogil:
        for i in range(x.shape[0]):
            c, at = labels[i], digits_of(x[i], a)
            if <size_t>c >= <size_t>n_classes:
                raise IndexError("A label is no class.")
            if not fabs(x[i]) < INFINITY:
                continue
            if weights is None:
                sums[c, 0, w_at] += 1
                for k in range(4):
                    sums[c, 1, w_at + at + k] += a[k]
                add_product(&sums[c, 2, w_at + 2 * at], a, 4, a)
                continue
            w_at = 3 * PLACES + digits_of(weights[i], w)
            for k in range(4):
                sums[c, 0, w_at + k] += w[k]
            add_product(<int64_t*>memset(wx, 0, sizeof(wx)), w, 4, a)
            for k in range(7):
                sums[c, 1, w_at + at + k] += wx[k]
            for k in range(7):
                wx[k + 1] += wx[k] >> DIGIT_BITS
                wx[k] &= (1 << DIGIT_BITS) - 1
            add_product(&sums[c, 2, w_at + 2 * at], wx, 8, a)
    return sums.base


cdef inline double parabola(double x, const double* shape, Py_ssize_t n_classes) noexcept nogil:
    """`shape` points to a class's centre, which its constant, slope and scale follow at a step."""
    cdef double d = x - shape[0], z = shape[3 * n_classes] * d
    return shape[n_classes] + shape[2 * n_classes] * d - z * z


def add_parabolas(columns, Shapes shapes, double[:, ::1] scores):
    """Values go untested for being finite, until a strip's scores show that one is not."""
    cdef Columns source = Columns(columns, len(scores))
    cdef double[:, ::1] by_class = lined_up((scores.shape[1], STRIP))
    cdef double[::1] room = lined_up(2 * LANES * STRIP)
    cdef Py_ssize_t i, c, first = 0
    cdef bint all_finite = True
    assert shapes.base.shape == (source.width, 4, scores.shape[1])
    with nogil:
        while first < source.n_rows:
            for i in range(0, STRIP * scores.shape[1], 8):
                prefetch(&scores[first, 0] + i)
            score_strip(source, first, shapes, all_finite, &room[0], &by_class[0, 0])
            if all_finite and not are_finite(&by_class[0, 0]):
                all_finite = False
                continue
            for c in range(scores.shape[1]):
                for i in range(min(source.n_rows - first, STRIP)):
                    scores[first + i, c] += by_class[c, i]
            first += STRIP
    return all_finite


cdef inline bint are_finite(const double* x) noexcept nogil:
    cdef Py_ssize_t i, n_finite = 0
    for i in range(STRIP):
        n_finite += fabs(x[i]) < INFINITY
    return n_finite == STRIP


cdef vectorised score_strip(
    Columns source, size_t first, Shapes shapes, bint all_finite, double* room, apart by_class
) noexcept nogil:
    cdef Py_ssize_t i, j, c, n_classes = shapes.shape[2]
    cdef const double* x
    memset(by_class, 0, 8 * STRIP * n_classes)
    for j in range(source.width):
        x = source.share(first + STRIP, j, STRIP)
        for i in range(0, STRIP, 8):
            prefetch(x + i)
        x = source.strip(first, j, room)
        for c in range(n_classes):
            add_column(by_class + c * STRIP, x, &shapes[j, 0, c], n_classes, all_finite)


cdef inline void add_column(
    apart sums, const double* x, const double* shape, Py_ssize_t n_classes, bint all_finite
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double z, score
    if all_finite and shape[2 * n_classes] == 0:  # A normal curve: the same bits, in fewer steps.
        for i in range(STRIP):
            z = shape[3 * n_classes] * (x[i] - shape[0])
            sums[i] += shape[n_classes] - z * z
    else:
        for i in range(STRIP):
            score = parabola(x[i], shape, n_classes)
            sums[i] += score if all_finite | (fabs(x[i]) < INFINITY) else 0.0


def parabola_one(double x, bytes shape not None):
    cdef Py_ssize_t c, n_classes = len(shape) // 32
    return [parabola(x, <double*><char*>shape + c, n_classes) for c in range(n_classes)]


def sum_one(list terms not None, Py_ssize_t width):
    cdef bytearray room = bytearray(8 * width)
    cdef apart total = <double*><char*>room
    cdef Py_ssize_t c
    for term in terms:
        for c in range(width):
            total[c] += <double>term[c]
    return [total[c] for c in range(width)]


def softmax_one(list scores not None):
    cdef double score, total = 0, largest = max(scores)
    odds = [exp(score - largest) for score in scores]
    for score in odds:
        total += score
    return [score / total for score in odds]


def normalise(double[:, ::1] scores, bint as_logs):
    """From each row of logs subtract its largest, or else divide each row by its sum."""
    if scores.size:
        with nogil:
            normalise_rows(scores, as_logs)


cdef vectorised normalise_rows(double[:, ::1] scores, bint as_logs) noexcept nogil:
    if scores.shape[1] == 2:  # A width that the compiler knows needs no inner loop.
        rescale(&scores[0, 0], scores.shape[0], 2, as_logs)
    elif scores.shape[1] == 3:
        rescale(&scores[0, 0], scores.shape[0], 3, as_logs)
    else:
        rescale(&scores[0, 0], scores.shape[0], scores.shape[1], as_logs)


cdef inline void rescale(double* row, size_t n_rows, size_t width, bint as_logs) noexcept nogil:
    cdef size_t i, c
    cdef double unit
    for i in range(n_rows):
        unit = row[0]
        for c in range(1, width):
            unit = max(unit, row[c]) if as_logs else unit + row[c]
        for c in range(width):
            row[c] = row[c] - unit if as_logs else row[c] / unit
        row += width
