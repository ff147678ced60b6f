"""Each row's sums of its tokens' scores, had the counts lacked that row."""

from libc.math cimport sqrt
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from deciban.kernels.compiled.common cimport (
    AHEAD, Ids, Longs, Table, Values, apart, prefetch, vectorised
)

import numpy as np

cdef struct Reading:
    # The alphas of the four shapes in counts, and what `left_out_evidence` says of the others.
    double sharp, smooth, complement, purity, size, least_share, rounding, step

cdef struct Token:
    const double* counts
    double value, total

cdef struct Row:
    # Its known tokens, the largest of their totals, and the summed values of all and of those.
    Token* tokens
    Py_ssize_t n_tokens, label, n_shapes
    double amount, largest, length, n_known

cdef enum:
    # The lines of `work`: the sums and products of the shapes, and what is known of the classes.
    SUMS = 0
    PRODUCTS = 4
    SHARES = 7
    PER_SHARP, TAKEN


def left_out(
    Longs starts,
    Ids ids,
    Values values,
    Ids labels,
    Values amounts,
    Table table,
    Values sums,
    Values totals,
    Values centre,
    Reading k,
    float[:, :, :] evidence,
    float[::1] lengths,
):
    cdef Py_ssize_t at, i, c, coming, shape, n = table.shape[1]
    cdef double[::1] work = np.empty((TAKEN + 1) * n)
    cdef double[:, ::1] tokens = np.empty((np.diff(starts).max(initial=0) + 1, 3))
    cdef double value, total, divisor, n_central = np.count_nonzero(centre)
    cdef double* shares = &work[SHARES * n]
    cdef const double* first_count = &table[0, 0] if len(table) else shares
    cdef const double* first_sum = &sums[0] if len(table) else shares
    cdef Row row
    assert len(labels) == len(amounts) == len(lengths) == evidence.shape[2] == len(starts) - 1
    assert len(totals) == len(centre) == evidence.shape[1] == n and len(evidence) in (2, 4)
    with nogil:
        for at in range(labels.shape[0]):
            row = Row(<Token*>&tokens[0, 0], 0, labels[at], evidence.shape[0], amounts[at], 0, 0, 0)
            for i in range(starts[at], starts[at + 1]):
                coming = ids[min(i + AHEAD, ids.shape[0] - 1)]
                prefetch(first_count + coming * n + row.label)
                prefetch(first_sum + coming)
                if <size_t>ids[i] < <size_t>table.shape[0]:
                    value = 1.0 if values is None else values[i]
                    total = sums[ids[i]] - min(table[ids[i], row.label], row.amount * value)
                    row.tokens[row.n_tokens] = Token(&table[ids[i], 0], value, total)
                    row.n_tokens += total > k.rounding * sums[ids[i]]
                    row.length, row.largest = row.length + value, max(row.largest, total)
            memcpy(shares, &totals[0], 8 * n)
            shares[row.label] = max(shares[row.label] - row.amount * row.length, 0.0)
            add_up(&row, k, n_central, &work[0], n)
            divisor = sqrt(k.size * max(row.n_known, 1.0))
            lengths[at] = row.n_known / divisor
            for shape in range(row.n_shapes):
                total = 0
                for c in range(shape * n, (shape + 1) * n):
                    if values is None:  # Rounding hides the order in which the tokens came.
                        work[c] = (work[c] * (1 / k.step) + 2.0**52 * 1.5 - 2.0**52 * 1.5) * k.step
                    total += work[c] * centre[c - shape * n]
                for c in range(n):
                    evidence[shape, c, at] = (work[shape * n + c] - total) * (1 / divisor)


cdef vectorised add_up(Row* row, Reading k, double n_central, apart work, int n) noexcept nogil:
    """One row's sums. Logarithms are slow, so its tokens' factors are multiplied first."""
    cdef Py_ssize_t i = 0, c, first, n_products = min(row.n_shapes, 3) * n
    cdef double* shares = work + SHARES * n
    cdef double value, total = 0
    for c in range(n):
        total += shares[c]
    for c in range(n):
        shares[c] = min(max(shares[c] / (total or 1.0), k.least_share), 1 - k.least_share)
        work[PER_SHARP * n + c], work[TAKEN * n + c] = 1 / (shares[c] * n_central * k.sharp), 0
    memset(work, 0, 8 * PRODUCTS * n)
    # So many factors cannot overflow. Those of one product are raised to one power.
    cdef double most = 700 / log_of(2 + row.largest / (k.least_share * k.sharp))
    while i < row.n_tokens:
        first, value, i = i, row.tokens[i].value, i + 1
        while i < row.n_tokens and i - first + 1 < most and row.tokens[i].value == value:
            i += 1
        work[TAKEN * n + row.label] = row.amount * value
        row.n_known += value * (i - first)
        for c in range(n_products):
            work[PRODUCTS * n + c] = 1
        if n == 2:  # A width that the compiler knows needs no inner loop.
            multiply(row, first, i, k, work, 2)
        elif n == 3:
            multiply(row, first, i, k, work, 3)
        else:
            multiply(row, first, i, k, work, n)
        for c in range(n_products):
            work[SUMS * n + c] += value * log_of(work[PRODUCTS * n + c])
    for c in range(n if row.n_shapes > 2 else 0):
        work[(SUMS + 2) * n + c] += row.n_known * log_of(1 - shares[c])


cdef inline void multiply(Row* row, int first, int end, Reading k, apart work, int n) noexcept nogil:
    cdef Py_ssize_t i, c
    cdef Token token
    cdef double count, per_total, softening = k.sharp / k.smooth
    for i in range(first, end):
        for c in range(n // 8):
            prefetch(row.tokens[min(i + 4, row.n_tokens - 1)].counts + 8 * c)
        for c in range(n):
            count = max(row.tokens[i].counts[c] - work[TAKEN * n + c], 0.0) * work[PER_SHARP * n + c]
            work[PRODUCTS * n + c] *= 1 + count
            work[(PRODUCTS + 1) * n + c] *= 1 + count * softening
    for i in range(first, end if row.n_shapes > 2 else 0):
        token = row.tokens[i]
        per_total = 1 / (token.total + k.purity)
        for c in range(n):
            count = max(token.counts[c] - work[TAKEN * n + c], 0.0)
            work[(PRODUCTS + 2) * n + c] *= 1 + count / (max(token.total - count, 0.0) + k.complement)
            work[(SUMS + 3) * n + c] += 3 * token.value * (count * per_total) * (count * per_total)


cdef inline double log_of(double x) noexcept nogil:
    """The logarithm of a normal number, by the series of artanh. libm's cannot be vectorised."""
    cdef uint64_t bits, root_of_half = 0x3FE6A09E667F3BCDULL
    cdef double mantissa, s, series = 0
    cdef int k
    memcpy(&bits, &x, 8)
    bits += 0x3FF0000000000000ULL - root_of_half
    cdef int32_t exponent = <int32_t>(bits >> 52) - 1023
    bits = (bits & 0xFFFFFFFFFFFFFULL) + root_of_half
    memcpy(&mantissa, &bits, 8)
    s = (mantissa - 1) / (mantissa + 1)
    for k in range(10):
        series = series * (s * s) + 2.0 / (19 - 2 * k)
    return exponent * 0.6931471805599453 + s * series
