"""What tokens score: from their counts, with a row left out of those, and summed over texts.

An id is compared as unsigned, which skips both -1 and any that is too large.
"""

from libc.stdint cimport int16_t, int32_t, int64_t, uint64_t
from libc.math cimport pow
from libc.string cimport memcpy, memset

from deciban.kernels.compiled.common cimport Ids, Longs, Table, Values, apart, vectorised

import numpy as np

cpdef enum Gain:
    LOG, COMPLEMENT, PURITY

cdef enum:
    # Loops over so many tokens become vector instructions.
    TOKENS = 16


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


cdef inline void gains_of(
    int gain, double alpha, const double* counts, const double* totals, apart gains, int n
) noexcept nogil:
    cdef double of_nothing = log_of(alpha)
    cdef int i
    if gain == LOG:
        for i in range(n):
            gains[i] = log_of(counts[i] + alpha) - of_nothing
    elif gain == COMPLEMENT:
        for i in range(n):
            gains[i] = log_of(1 + counts[i] / (max(totals[i] - counts[i], 0.0) + alpha))
    else:
        for i in range(n):
            gains[i] = 3 * (counts[i] / (totals[i] + alpha)) * (counts[i] / (totals[i] + alpha))


def gains(int gain, Values alphas, Values counts, Values totals):
    """The gain of each of some counts."""
    cdef double[::1] found = np.empty(len(counts))
    cdef Py_ssize_t i
    assert len(alphas) == len(totals) == len(counts)
    for i in range(counts.shape[0]):
        gains_of(gain, alphas[i], &counts[i], &totals[i], &found[i], 1)
    return found.base


def score_counts(double[:, ::1] table, Values base, Longs gains, const double[:, :, ::1] parts):
    """Turn counts (tokens, classes) into scores. `parts` are (alphas, centre, weights)."""
    cdef double[:, :, ::1] work = np.zeros((2, table.shape[1], TOKENS))
    cdef Py_ssize_t block
    assert len(base) == parts.shape[2] == table.shape[1] and len(gains) == len(parts)
    with nogil:
        for block in range((table.shape[0] + TOKENS - 1) // TOKENS):
            score_block(table, block * TOKENS, base, gains, parts, &work[0, 0, 0], &work[1, 0, 0])


cdef vectorised score_block(
    double[:, ::1] table,
    Py_ssize_t first,
    Values base,
    Longs gains,
    const double[:, :, ::1] parts,
    apart counts,
    apart scores,
) noexcept nogil:
    """The block is transposed, so that even two classes fill the vector registers."""
    cdef Py_ssize_t i, c, p, n = min(table.shape[0] - first, TOKENS), n_classes = table.shape[1]
    cdef double[TOKENS] totals, means, gained
    for i in range(n):
        for c in range(n_classes):
            counts[c * TOKENS + i] = table[first + i, c]
    memset(totals, 0, sizeof(totals))
    for c in range(n_classes):
        for i in range(TOKENS):
            totals[i] += counts[c * TOKENS + i]
            scores[c * TOKENS + i] = base[c]
    for p in range(gains.shape[0]):
        memset(means, 0, sizeof(means))
        for c in range(n_classes):
            gains_of(gains[p], parts[p, 0, c], counts + c * TOKENS, totals, gained, TOKENS)
            for i in range(TOKENS):
                means[i] += parts[p, 1, c] * gained[i]
                scores[c * TOKENS + i] += parts[p, 2, c] * gained[i]
        for c in range(n_classes):
            for i in range(TOKENS):
                scores[c * TOKENS + i] -= parts[p, 2, c] * means[i]
    for i in range(n):
        for c in range(n_classes):
            table[first + i, c] = scores[c * TOKENS + i]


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


cdef struct Reading:
    # The alphas of the four shapes in counts, and what `left_out_evidence` says of the others.
    double sharp, smooth, complement, purity, size, least_share, rounding, step


cdef enum:
    # The rows of `work`: the sums and products of the shapes, and what is known of the classes.
    SUMS = 0
    PRODUCTS = 4
    SHARES = 7
    PER_SHARP = 8
    PER_SMOOTH = 9
    TAKEN = 10


def left_out(
    Longs starts,
    Ids ids,
    Values values,
    Ids labels,
    Values amounts,
    Table table,
    Values totals,
    Values centre,
    Reading reading,
    float[:, :, :] evidence,
    float[::1] lengths,
):
    cdef Py_ssize_t row, n = table.shape[1], n_shapes = evidence.shape[0]
    cdef double[::1] work = np.empty((TAKEN + 1) * n)
    cdef Token[::1] known = np.empty(np.diff(starts).max(initial=0) + 1, "i8,f8,f8")
    cdef Row own = Row(reading, &totals[0], &centre[0], np.count_nonzero(centre), 0, 0, 0, n_shapes)
    cdef double n_known, divisor
    cdef Py_ssize_t shape, c
    assert len(labels) == len(amounts) == len(lengths) == evidence.shape[2] == len(starts) - 1
    assert len(totals) == len(centre) == evidence.shape[1] == n and n_shapes in (2, 4)
    with nogil:
        for row in range(labels.shape[0]):
            own.label, own.amount = labels[row], amounts[row]
            leave_out(&own, ids, values, starts[row], starts[row + 1], table, &known[0], &work[0])
            divisor = (reading.size * max(own.n_known, 1.0)) ** 0.5
            lengths[row] = own.n_known / divisor
            for shape in range(n_shapes):
                for c in range(n):
                    evidence[shape, c, row] = work[(SUMS + shape) * n + c] / divisor


cdef struct Token:
    int64_t id
    double value, total


cdef struct Row:
    Reading reading
    const double* totals
    const double* centre
    int n_central, label
    double amount, n_known
    int n_shapes


cdef vectorised leave_out(
    Row* row,
    Ids ids,
    Values values,
    Py_ssize_t start,
    Py_ssize_t end,
    Table table,
    Token* known,
    apart work,
) noexcept nogil:
    if table.shape[1] == 2:  # A width that the compiler knows needs no inner loop.
        leave_out_of(row, ids, values, start, end, table, known, work, 2)
    elif table.shape[1] == 3:
        leave_out_of(row, ids, values, start, end, table, known, work, 3)
    else:
        leave_out_of(row, ids, values, start, end, table, known, work, table.shape[1])


cdef inline void leave_out_of(
    Row* row,
    Ids ids,
    Values values,
    Py_ssize_t start,
    Py_ssize_t end,
    Table table,
    Token* known,
    apart work,
    Py_ssize_t n,
) noexcept nogil:
    """One row's centred sums. Logarithms are slow, so its tokens' factors are multiplied first."""
    cdef Reading k = row.reading
    cdef Py_ssize_t i, c, first, shape, n_tokens = 0, own = row.label
    cdef double value, before, total, length = 0, largest = 0, n_known = 0, mean
    # A loop of its own lets the processor fetch many tokens' counts at once.
    for i in range(start, end):
        if <size_t>ids[i] < <size_t>table.shape[0]:
            value = 1.0 if values is None else values[i]
            before = sum_of(&table[ids[i], 0], n)
            total = before - min(table[ids[i], own], row.amount * value)
            known[n_tokens] = Token(ids[i], value, total)
            n_tokens += total > k.rounding * before
            length, largest = length + value, max(largest, total)
    cdef double* shares = work + SHARES * n
    memcpy(shares, row.totals, 8 * n)
    shares[own] = max(shares[own] - row.amount * length, 0.0)
    total = sum_of(shares, n) or 1.0
    for c in range(n):
        shares[c] = min(max(shares[c] / total, k.least_share), 1 - k.least_share)
        work[PER_SHARP * n + c] = 1 / (shares[c] * row.n_central * k.sharp)
        work[PER_SMOOTH * n + c] = work[PER_SHARP * n + c] * (k.sharp / k.smooth)
        work[TAKEN * n + c] = 0
    memset(work, 0, 8 * PRODUCTS * n)
    # So many factors cannot overflow. Those of one product are raised to one power.
    cdef double most = 700 / log_of(2 + largest / (k.least_share * k.sharp))
    cdef Py_ssize_t n_products = min(row.n_shapes, 3) * n
    i = 0
    while i < n_tokens:
        first, value, i = i, known[i].value, i + 1
        while i < n_tokens and i - first + 1 < most and known[i].value == value:
            i += 1
        work[TAKEN * n + own], n_known = row.amount * value, n_known + value * (i - first)
        for c in range(n_products):
            work[PRODUCTS * n + c] = 1
        multiply(known + first, i - first, table, k, work, n, row.n_shapes > 2)
        for c in range(n_products):
            work[SUMS * n + c] += value * log_of(work[PRODUCTS * n + c])
    if values is None:  # Rounding hides the order in which the tokens came.
        for c in range(row.n_shapes * n):
            work[c] = (work[c] / k.step + 2.0**52 - 2.0**52) * k.step
    for c in range(n if row.n_shapes > 2 else 0):
        work[(SUMS + 2) * n + c] += n_known * log_of(1 - shares[c])
    for shape in range(row.n_shapes):
        for c in range(n):
            shares[c] = work[shape * n + c] * row.centre[c]
        mean = sum_of(shares, n)
        for c in range(n):
            work[shape * n + c] -= mean
    row.n_known = n_known


cdef inline void multiply(
    Token* tokens, Py_ssize_t n_tokens, Table table, Reading k, apart work, Py_ssize_t n, bint all_four
) noexcept nogil:
    cdef Py_ssize_t i, c
    cdef const double* counts
    cdef double count, total, per_total
    for i in range(n_tokens):
        counts = &table[tokens[i].id, 0]
        for c in range(n):
            count = max(counts[c] - work[TAKEN * n + c], 0.0)
            work[PRODUCTS * n + c] *= 1 + count * work[PER_SHARP * n + c]
            work[(PRODUCTS + 1) * n + c] *= 1 + count * work[PER_SMOOTH * n + c]
    for i in range(n_tokens * all_four):
        counts, total = &table[tokens[i].id, 0], tokens[i].total
        per_total = 1 / (total + k.purity)
        for c in range(n):
            count = max(counts[c] - work[TAKEN * n + c], 0.0)
            work[(PRODUCTS + 2) * n + c] *= 1 + count / (max(total - count, 0.0) + k.complement)
            work[(SUMS + 3) * n + c] += 3 * tokens[i].value * (count * per_total) * (count * per_total)


cdef inline double sum_of(const double* values, Py_ssize_t n) noexcept nogil:
    """Eight running sums, so that an addition need not wait for the one before."""
    cdef double[8] sums
    cdef double total = 0
    cdef Py_ssize_t i, c
    if n >= 8:
        memset(sums, 0, sizeof(sums))
        for i in range(n // 8):
            for c in range(8):
                sums[c] += values[8 * i + c]
        total = ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]))
    for i in range(n - n % 8, n):
        total += values[i]
    return total
