"""What tokens score: from their counts or their weights, and summed over one text."""

from libc.stdint cimport int16_t, int32_t, int64_t, uint64_t
from libc.math cimport log, pow

from deciban.kernels.compiled.common cimport Ids, Longs, Table, Values

import numpy as np

cpdef enum Gain:
    LOG, COMPLEMENT, PURITY


cdef inline double gain_of(int gain, double alpha, double count, double total) noexcept nogil:
    if gain == PURITY:
        return 3 * (count / (total + alpha)) * (count / (total + alpha))
    if gain == COMPLEMENT:
        alpha += max(total - count, 0.0)
    return log(1 + count / alpha)


def gains(int gain, Values alphas, Values counts, Values totals):
    """The gain of each of some counts."""
    cdef double[::1] found = np.empty(len(counts))
    cdef Py_ssize_t i
    assert len(alphas) == len(totals) == len(counts)
    for i in range(counts.shape[0]):
        found[i] = gain_of(gain, alphas[i], counts[i], totals[i])
    return found.base


def score_counts(double[:, ::1] table, Values base, Longs gains, const double[:, :, ::1] parts):
    """Turn counts (tokens, classes) into scores. `parts` are (alphas, centre, weights)."""
    cdef Py_ssize_t i, c, j, p, n_had, n_classes = table.shape[1]
    cdef double[::1] counts = np.empty(n_classes)
    cdef int64_t[::1] had = np.empty(n_classes, np.int64)
    cdef double count, total, gained, mean
    assert len(base) == parts.shape[2] == n_classes and len(gains) == len(parts)
    with nogil:
        for i in range(table.shape[0]):
            n_had, total = 0, 0
            for c in range(n_classes):
                count, table[i, c] = table[i, c], base[c]
                had[n_had], counts[n_had] = c, count
                n_had += count > 0
            for j in range(n_had):
                total += counts[j]
            for p in range(gains.shape[0]):
                mean = 0
                for j in range(n_had):
                    gained = gain_of(gains[p], parts[p, 0, had[j]], counts[j], total)
                    mean += parts[p, 1, had[j]] * gained
                    table[i, had[j]] += parts[p, 2, had[j]] * gained
                for c in range(n_classes if mean else 0):
                    table[i, c] -= parts[p, 2, c] * mean


def add_weighted(Table scores, Values weights, double[:, ::1] table):
    """`table += scores * weights`, in which a weight of 0 silences even an infinite score."""
    cdef Py_ssize_t i, c
    assert len(scores) == len(table) and scores.shape[1] == table.shape[1] == len(weights)
    for i in range(table.shape[0]):
        for c in range(table.shape[1]):
            table[i, c] += scores[i, c] * weights[c] if weights[c] else 0.0


def put_lines(Table scores, const Py_ssize_t[::1] lines, double[:, ::1] table):
    """`table[lines] = scores`, and 1 in any further column. numpy is slow on short lines."""
    cdef Py_ssize_t i, c
    assert len(scores) == len(lines) and scores.shape[1] <= table.shape[1]
    for i in range(lines.shape[0]):
        table[lines[i], table.shape[1] - 1] = 1
        for c in range(scores.shape[1]):
            table[lines[i], c] = scores[i, c]


def take_steps(Ids listed, const int16_t[:, ::1] steps, double step, Ids ids, double[:, ::1] table):
    """Fill the line of each id that is among the rising `listed` with its steps times `step`."""
    cdef Py_ssize_t i, c, low, high, middle, size = listed.shape[0]
    assert len(steps) == size and len(table) == len(ids) and steps.shape[1] == table.shape[1]
    for i in range(ids.shape[0] if size else 0):
        # An id lies at most as far before its own place as there are ids that are not listed.
        low, high = max(ids[i] + size - 1 - listed[size - 1], 0), min(ids[i], size - 1)
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if listed[middle] < ids[i] else (low, middle)
        if low == high and listed[low] == ids[i]:
            for c in range(table.shape[1]):
                table[i, c] = steps[low, c] * step


def drop_repeats(int32_t[::1] ids):
    """Move one text's distinct ids to the front, without -1, and return their number."""
    cdef Py_ssize_t i, n = 0, mask = 1
    while mask < 4 * ids.shape[0]:
        mask = 2 * mask + 1
    cdef bytearray memory = bytearray(4 * (mask + 1))
    cdef int32_t* seen = <int32_t*><char*>memory  # A hash table of each id plus one.
    for i in range(ids.shape[0]):
        slot = <uint64_t>ids[i] * 0x9E3779B97F4A7C15ULL >> 32 & mask
        while ids[i] >= 0 and seen[slot] != ids[i] + 1:
            if not seen[slot]:
                seen[slot], ids[n] = ids[i] + 1, ids[i]
                n += 1
                break
            slot = (slot + 1) & mask
    return n


def sum_lines(Table table, Ids ids, double power):
    """The sum of one text's lines, over a power of their number.

    Without `ids` they are all. With both those and a power, the last column counts them.
    """
    cdef Py_ssize_t i, c, line, width = table.shape[1]
    cdef bytearray memory = bytearray(8 * width)
    cdef double* sums = <double*><char*>memory
    cdef double n_known = table.shape[0]
    for i in range(table.shape[0] if ids is None else ids.shape[0]):
        line = i if ids is None else ids[i]
        for c in range(width if <size_t>line < <size_t>table.shape[0] else 0):
            sums[c] += table[line, c]
    if power and ids is not None:
        width, n_known = width - 1, sums[width - 1]
    cdef double divisor = pow(max(n_known, 1), power)
    return [sums[c] / divisor for c in range(width)]
