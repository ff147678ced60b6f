"""Loops over columns of codes and over bags of ids.

An id from users' data is compared as unsigned, which skips both -1 and any that is too large.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t

from deciban.kernels.compiled.common cimport (
    AHEAD, Ids, Longs, Table, Values, apart, prefetch, vectorised
)

import numpy as np

ctypedef const uint8_t[:, ::1] Slots
ctypedef const int64_t[:, ::1] Grids

ctypedef fused amount:
    double
    float
    int64_t

ctypedef fused real:
    double
    float

cdef enum:
    # Integers are numbered by their low bits, in a table of this size.
    INTEGERS = 65536
    # Values are searched for in blocks that stay in the cache.
    BLOCK = 512
    # The running sums of up to so many classes stay in registers.
    WIDEST = 32


def number_integers(Longs values, int32_t[::1] codes):
    """Fill `codes`, and return the distinct values; or None if two share their low bits."""
    cdef int32_t[::1] known = np.full(INTEGERS, -1, np.int32)
    cdef int64_t[::1] distinct = np.empty(INTEGERS, np.int64)
    cdef Py_ssize_t i, slot, size = 0
    with nogil:
        for i in range(values.shape[0]):
            slot = values[i] & (INTEGERS - 1)
            if known[slot] < 0:
                known[slot], distinct[size] = size, values[i]
                size += 1
            if distinct[known[slot]] != values[i]:
                size = 0
                break
            codes[i] = known[slot]
    return distinct.base[:size] if size else None


def recode(Ids new_codes, Ids codes, int32_t[::1] found):
    cdef Py_ssize_t i
    with nogil:
        for i in range(codes.shape[0]):
            found[i] = new_codes[codes[i]] if <size_t>codes[i] < <size_t>new_codes.shape[0] else -1


def search(Values edges, int32_t most, Values values, int32_t[::1] places):
    """A binary search among a power of two of edges, a step for a whole block at a time.

    So no branch is mispredicted, and no step waits for the one before.
    """
    cdef Py_ssize_t i, first = 0, end
    cdef int32_t step
    with nogil:
        while first < values.shape[0]:
            end, step = min(first + BLOCK, values.shape[0]), edges.shape[0] // 2
            while step:
                for i in range(first, end):
                    places[i] += step * (not values[i] <= edges[places[i] + step - 1])
                step //= 2
            for i in range(first, end):
                places[i] = min(places[i], most)
            first = end


def cross(Ids codes, Ids labels, Values weights, double[:, ::1] table):
    """The table's first row takes the code -1. Without codes, all are 0."""
    cdef bint is_weighted = weights is not None, has_codes = codes is not None
    cdef size_t i, row, label, n_rows = table.shape[0], n_classes = table.shape[1]
    assert not has_codes or len(codes) == len(labels)
    assert not is_weighted or len(weights) == len(labels)
    with nogil:
        for i in range(<size_t>labels.shape[0]):
            row, label = codes[i] + 1 if has_codes else 1, labels[i]
            if (row >= n_rows) | (label >= n_classes):
                raise IndexError("A code has no place in the table.")
            table[row, label] += weights[i] if is_weighted else 1.0


def add_rows(Table table, Ids codes, double[:, ::1] scores):
    assert len(scores) == len(codes) and scores.shape[1] == table.shape[1] and len(table)
    with nogil:
        if table.shape[1] == 2:  # A width that the compiler knows needs no inner loop.
            add_rows_of(table, codes, scores, 2)
        elif table.shape[1] == 3:
            add_rows_of(table, codes, scores, 3)
        else:
            add_wide_rows(table, codes, scores)


cdef vectorised add_wide_rows(Table table, Ids codes, double[:, ::1] scores) noexcept nogil:
    add_rows_of(table, codes, scores, table.shape[1])


cdef inline void add_rows_of(
    Table table, Ids codes, double[:, ::1] scores, Py_ssize_t width
) noexcept nogil:
    cdef size_t i, last = table.shape[0] - 1
    for i in range(<size_t>codes.shape[0]):
        add_line(&scores[i, 0], &table[min(<size_t>codes[i], last), 0], width)


cdef inline void add_line(apart sums, const double* row, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(n):
        sums[c] += row[c]


def add_at(double[:, ::1] table, Ids ids, const double[:, :] counts):
    cdef Py_ssize_t i, c, started = 0
    cdef double before, added
    assert len(counts) == len(ids) and counts.shape[1] == table.shape[1]
    if not table.shape[1]:
        return 0
    with nogil:
        for i in range(ids.shape[0]):
            if <size_t>ids[i] >= <size_t>table.shape[0]:
                raise IndexError("A code has no place in the table.")
            prefetch(&table[0, 0] + ids[min(i + AHEAD, ids.shape[0] - 1)] * table.shape[1])
            before = added = 0
            for c in range(table.shape[1]):
                before += table[ids[i], c]
                added += counts[i, c]
                table[ids[i], c] += counts[i, c]
            started += before == 0 and added > 0
    return started


def cell_sums(Slots slots, Longs sizes, Grids grids, Table values, double[:, ::1] sums):
    cdef int32_t[::1] cells = np.empty(len(values), np.int32)
    assert slots.shape[1] == len(values)
    with nogil:
        add_to_cells(slots, sizes, grids, values, cells, sums)


cdef vectorised add_to_cells(
    Slots slots, Longs sizes, Grids grids, Table values, int32_t[::1] cells, double[:, ::1] sums
) noexcept nogil:
    cdef Py_ssize_t g, i, a, b, c
    cdef int32_t size_b, size_c, first = 0
    for g in range(grids.shape[0]):
        a, b, c = grids[g, 0], grids[g, 1], grids[g, 2]
        size_b, size_c = sizes[b], sizes[c]
        for i in range(values.shape[0]):
            cells[i] = first + (slots[a, i] * size_b + slots[b, i]) * size_c + slots[c, i]
        if values.shape[1] == 2:  # Two classes: an inner loop would cost more than its work.
            for i in range(values.shape[0]):
                add_line(&sums[cells[i], 0], &values[i, 0], 2)
        else:
            for i in range(values.shape[0]):
                add_line(&sums[cells[i], 0], &values[i, 0], values.shape[1])
        first += sizes[a] * size_b * size_c


def distinct(Longs starts, Ids ids, const amount[::1] values, size_t width):
    cdef int64_t[::1] new_starts = np.zeros(len(starts), np.int64)
    cdef int32_t[::1] new_ids = np.empty(len(ids), np.int32)
    cdef int32_t[::1] last_row = np.full(width, -1, np.int32)
    cdef Py_ssize_t row, i, count = 0
    cdef bint has_values = values is not None
    with nogil:
        for row in range(starts.shape[0] - 1):
            for i in range(starts[row], starts[row + 1]):
                if <size_t>ids[i] < width and not (has_values and values[i] == 0):
                    new_ids[count] = ids[i]
                    count += last_row[ids[i]] != row
                    last_row[ids[i]] = row
            new_starts[row + 1] = count
    return new_starts.base, new_ids.base[:count]


def holders(Longs starts, Ids ids, Values weights, double[::1] held):
    cdef int32_t[::1] last_row = np.full(len(held), -1, np.int32)
    cdef Py_ssize_t row, i
    cdef double[2] added = [0, 0]
    assert len(weights) == len(starts) - 1
    with nogil:
        for row in range(weights.shape[0]):
            added[1] = weights[row]  # A look-up, since a branch could not be predicted.
            for i in range(starts[row], starts[row + 1]):
                if <size_t>ids[i] < <size_t>held.shape[0]:
                    held[ids[i]] += added[last_row[ids[i]] != row]
                    last_row[ids[i]] = row


def class_sums(
    Longs starts,
    Ids ids,
    const amount[::1] values,
    Ids labels,
    Values weights,
    double[:, ::1] table,
):
    cdef Py_ssize_t row, i, label, last = ids.shape[0] - 1, n_classes = table.shape[1]
    cdef bint has_values = values is not None
    cdef double weight
    assert len(labels) == len(weights) == len(starts) - 1
    with nogil:
        for row in range(labels.shape[0]):
            label, weight = labels[row], weights[row]
            if <size_t>label >= <size_t>n_classes:
                raise IndexError("A label is no class.")
            for i in range(starts[row], starts[row + 1]):
                if <size_t>ids[i] < <size_t>table.shape[0]:
                    prefetch(&table[0, label] + ids[min(i + AHEAD, last)] * n_classes)
                    table[ids[i], label] += values[i] * weight if has_values else weight


def summed(
    Longs starts, Ids ids, const amount[::1] values, const real[:, ::1] table, double[:, :] sums
):
    assert len(sums) == len(starts) - 1 and sums.shape[1] == table.shape[1]
    if not table.size:
        return
    # Sums read past the end of a line, so the last lines are read from a padded copy.
    cdef const real[:, ::1] last = np.pad(table.base[-WIDEST:], [(0, WIDEST), (0, 0)])
    with nogil:
        sum_rows(starts, ids, values, table, last, sums)


cdef vectorised sum_rows(
    Longs starts,
    Ids ids,
    const amount[::1] values,
    const real[:, ::1] table,
    const real[:, ::1] last,
    double[:, :] sums,
) noexcept nogil:
    cdef Py_ssize_t row, first, n_classes = table.shape[1]
    for row in range(sums.shape[0]):
        for first in range(0, n_classes, 32):
            if n_classes - first <= 4:
                sum_row(starts, ids, values, table, last, sums, row, first, 4)
            elif n_classes - first <= 16:
                sum_row(starts, ids, values, table, last, sums, row, first, 16)
            else:
                sum_row(starts, ids, values, table, last, sums, row, first, WIDEST)


cdef inline void sum_row(
    Longs starts,
    Ids ids,
    const amount[::1] values,
    const real[:, ::1] table,
    const real[:, ::1] last,
    double[:, :] sums,
    Py_ssize_t row,
    Py_ssize_t first,
    Py_ssize_t width,
) noexcept nogil:
    """Add up `width` classes from the `first` on, and discard those that do not exist."""
    cdef double[WIDEST] total
    cdef Py_ssize_t i, c, n_classes = table.shape[1], n_safe = table.shape[0] + WIDEST - last.shape[0]
    cdef const real* line
    cdef double value
    for c in range(width):
        total[c] = 0
    for i in range(starts[row], starts[row + 1]):
        line = &table[0, first] + ids[min(i + AHEAD, ids.shape[0] - 1)] * n_classes
        for c in range(0, width + 1, 8):
            prefetch(line + c)
        value = 1.0 if values is None else values[i]
        if <size_t>ids[i] < <size_t>table.shape[0] and value != 0:
            line = &table[ids[i], first] if ids[i] < n_safe else &last[ids[i] - n_safe, first]
            for c in range(width):
                total[c] += value * line[c]
    for c in range(min(width, n_classes - first)):
        sums[row, first + c] += total[c]


def add_product(
    Longs starts,
    Ids ids,
    Values values,
    Longs firsts,
    Ids classes,
    Values scores,
    double[:, :] sums,
):
    cdef double[::1] total = np.zeros(sums.shape[1])
    cdef Py_ssize_t row, i, j, c
    with nogil:
        for row in range(sums.shape[0]):
            for i in range(starts[row], starts[row + 1]):
                for j in range(firsts[ids[i]], firsts[ids[i] + 1]):
                    total[classes[j]] += values[i] * scores[j]
            for c in range(sums.shape[1]):
                sums[row, c] += total[c]
                total[c] = 0
