"""Finding rows that lie close together. A row's `values` are ranks, or codes at least 1 apart."""

from libc.math cimport fabsf
from libc.stdint cimport int32_t, int64_t, uint32_t

from deciban.kernels.compiled.common cimport Longs, Table

import numpy as np

ctypedef const float[::1] Singles
ctypedef const float[:, ::1] Rows

# Numbers that are a quarter apart in rank are as different as two levels.
cdef float PER_RANK = 4
# The distance between texts that share nothing.
cdef float TEXT_NATS = 12


def least_hashes(
    Longs starts, const uint32_t[::1] items, const uint32_t[::1] factors, uint32_t[:, ::1] hashes
):
    """Lower each row's hashes to the least product of each factor with any of its items."""
    cdef Py_ssize_t row, i, h
    with nogil:
        for row in range(hashes.shape[0]):
            for i in range(starts[row], starts[row + 1]):
                for h in range(factors.shape[0]):
                    hashes[row, h] = min(hashes[row, h], <uint32_t>(items[i] * factors[h]))


def add_bits(Singles values, float scale, float shift, int64_t[::1] keys):
    """Append to each key whether the whole part of scale·value + shift is odd."""
    cdef Py_ssize_t row
    for row in range(keys.shape[0]):
        keys[row] = 2 * keys[row] + (<int32_t>(scale * values[row] + shift) & 1)


cdef inline float apart(Rows x, Singles nats, bint is_text, int64_t a, int64_t b) noexcept nogil:
    cdef float gap, total = 0, worst = 0
    cdef Py_ssize_t column
    for column in range(x.shape[1]):
        gap = min(PER_RANK * fabsf(x[a, column] - x[b, column]), <float>1) * nats[column]
        total, worst = total + gap, max(worst, gap)
    # Squaring sets a forward, with its added lines, well apart from a text on the same topic.
    # A table's worst column may be a new date or number, and does not count.
    return TEXT_NATS * total * total if is_text else total - worst


def distances(Rows values, Singles nats, bint is_text, Longs first, Longs second):
    cdef float[::1] found = np.empty(len(first), np.float32)
    cdef Py_ssize_t link
    with nogil:
        for link in range(first.shape[0]):
            found[link] = apart(values, nats, is_text, first[link], second[link])
    return found.base


def tight_groups(
    Rows values, Singles nats, bint is_text, Longs first, Longs second, Table tests, double largest
):
    """For each test and row, the head of the largest group of the row that passes the test.

    Groups are joined along the links, which get ever longer. A test is a factor and a margin, by
    which the link that ends a group must exceed its width.
    """
    cdef int64_t[::1] heads = np.arange(len(values)), following = heads.copy()
    cdef int64_t[::1] sizes = np.ones(len(values), np.int64)
    cdef float[::1] widths = np.zeros(len(values), np.float32)
    cdef int64_t[:, ::1] found = np.tile(heads, (len(tests), 1))
    cdef int64_t link, a, b, head, row, test, _
    cdef float length
    for link in range(first.shape[0]):
        a, b = heads[first[link]], heads[second[link]]
        if a == b:
            continue
        length = apart(values, nats, is_text, first[link], second[link])
        for head in (a, b):
            for test in range(tests.shape[0] * (sizes[head] <= largest)):
                if length >= tests[test, 0] * widths[head] + tests[test, 1]:
                    row = head
                    for _ in range(sizes[head]):
                        found[test, row], row = head, following[row]
        if sizes[a] < sizes[b]:
            a, b = b, a
        # Each group's rows form a ring, and the smaller is spliced into the larger.
        row, sizes[a] = b, sizes[a] + sizes[b]
        for _ in range(sizes[b]):
            if sizes[a] <= largest:
                widths[a] = max(widths[a], apart(values, nats, is_text, a, row))
            heads[row], row = a, following[row]
        following[a], following[b] = following[b], following[a]
    return found.base
