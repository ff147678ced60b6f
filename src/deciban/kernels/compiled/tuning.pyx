"""The steps of the support vector machine, and tokens' leave-one-out sums."""

from libc.math cimport log, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t

from deciban.kernels.compiled.common cimport Ids, Longs, Table, Values, apart, prefetch, vectorised

import numpy as np

cdef enum:
    # From this many classes on, a loop over them fills the vector registers.
    MANY = 32
    AHEAD = 6

# No count makes a factor so large that a product below this can overflow.
cdef double LARGE = 1e200


def ascend(
    Longs starts,
    Ids ids,
    const float[::1] values,
    Values squares,
    Ids labels,
    Values costs,
    double margin,
    Longs visits,
    float[:, ::1] weights,
    double[:, ::1] multipliers,
):
    """For each row visited, solve exactly for its multipliers, and move the weights to match."""
    cdef Py_ssize_t visit, row, own, c, n_inside, n_classes = weights.shape[1]
    cdef float[::1] scores = np.zeros(n_classes, np.float32), changes = scores.copy()
    cdef double[::1] gaps = np.zeros(n_classes)
    cdef double square, curvature, total, lift, higher, new, own_score
    with nogil:
        for visit in range(visits.shape[0]):
            row = visits[visit]
            own, square = labels[row], squares[row]
            score(ids, values, starts[row], starts[row + 1], weights, scores)
            curvature, total = square + 0.5 / costs[row], 0
            for c in range(n_classes):
                total += multipliers[row, c]
            # How far each rival is inside the margin, were this row's own part taken out.
            own_score = scores[own] - square * total
            for c in range(n_classes):
                gaps[c] = margin - own_score + (scores[c] + square * multipliers[row, c])
            gaps[own] = lift = 0
            # Raising the row's own score by `lift` clears the rivals whose gaps are smaller.
            while True:
                n_inside, total = 0, 0
                for c in range(n_classes):
                    if gaps[c] > lift:
                        n_inside, total = n_inside + 1, total + gaps[c]
                higher = square * total / (curvature + square * n_inside)
                if not higher > lift:
                    break
                lift = higher
            total = 0
            for c in range(n_classes):
                new = (gaps[c] - lift) / curvature if gaps[c] > lift else 0.0
                changes[c] = multipliers[row, c] - new
                total += multipliers[row, c] - new
                multipliers[row, c] = new
            changes[own] = -total
            move(ids, values, starts[row], starts[row + 1], weights, changes)


cdef vectorised score(
    Ids ids,
    const float[::1] x,
    Py_ssize_t start,
    Py_ssize_t end,
    const float[:, ::1] weights,
    float[::1] scores,
) noexcept nogil:
    cdef Py_ssize_t i, a, b, c, d, feature, n_classes = weights.shape[1], last = n_classes - 1
    cdef float value, sum_a, sum_b, sum_c, sum_d
    if n_classes >= MANY:
        for c in range(n_classes):
            scores[c] = 0
        for i in range(start, end):
            for c in range(0, n_classes, 16):
                prefetch(&weights[ids[min(i + AHEAD, end - 1)], c])
            value, feature = x[i], ids[i]
            for c in range(n_classes):
                scores[c] += value * weights[feature, c]
        return
    # Four classes at a time, so that their running sums stay in registers.
    for a in range(0, n_classes, 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        sum_a = sum_b = sum_c = sum_d = 0
        for i in range(start, end):
            value, feature = x[i], ids[i]
            sum_a += value * weights[feature, a]
            sum_b += value * weights[feature, b]
            sum_c += value * weights[feature, c]
            sum_d += value * weights[feature, d]
        scores[a], scores[b], scores[c], scores[d] = sum_a, sum_b, sum_c, sum_d


cdef vectorised move(
    Ids ids,
    const float[::1] x,
    Py_ssize_t start,
    Py_ssize_t end,
    float[:, ::1] weights,
    const float[::1] changes,
) noexcept nogil:
    cdef Py_ssize_t i, c, feature, n_classes = weights.shape[1], n_changed = 0
    cdef float value, change
    for c in range(n_classes):
        n_changed += changes[c] != 0
    if n_classes >= MANY and 8 * n_changed > n_classes:
        for i in range(start, end):
            value, feature = x[i], ids[i]
            for c in range(n_classes):
                weights[feature, c] += value * changes[c]
        return
    for c in range(n_classes):
        change = changes[c]
        if change != 0:
            for i in range(start, end):
                weights[ids[i], c] += x[i] * change


cdef struct Constants:
    double sharp, smooth, complement, purity, rounding, per_count


def left_out_sums(
    Longs starts,
    Ids ids,
    Values values,
    Ids labels,
    Values amounts,
    Table sizes,
    Table table,
    Constants k,
    double[:, :, ::1] sums,
    double[::1] known,
):
    cdef Py_ssize_t row, c, n_classes = table.shape[1]
    cdef double[:, ::1] work = np.ones((5, n_classes))
    cdef double[::1] totals = np.zeros(np.diff(starts).max(initial=0) + 1)
    cdef const double* given = NULL
    if values is not None and len(values):
        given = &values[0]
    assert len(labels) == len(amounts) == len(sizes) == len(starts) - 1
    assert sizes.shape[1] == n_classes
    with nogil:
        for row in range(labels.shape[0]):
            for c in range(n_classes):
                work[PER_SIZE, c], work[TAKEN, c] = 1 / sizes[row, c], 0
            leave_out(
                ids, given, starts[row], starts[row + 1], labels[row], amounts[row], table, k,
                work, &totals[0], &sums[row, 0, 0], &known[row],
            )


cdef vectorised leave_out(
    Ids ids,
    const double* values,
    Py_ssize_t start,
    Py_ssize_t end,
    Py_ssize_t own,
    double amount,
    Table table,
    Constants k,
    double[:, ::1] work,
    apart totals,
    apart sums,
    apart known,
) noexcept nogil:
    """One row's sums. Logarithms are slow, so its tokens' factors are multiplied first."""
    cdef Py_ssize_t i, c, n_classes = table.shape[1]
    cdef const double* counts
    cdef double* purity
    cdef double value, before, total, steepest = 1 / k.complement, ceiling = 1
    for c in range(n_classes):
        steepest = max(steepest, work[PER_SIZE, c] / k.sharp)
    # A loop of its own lets the processor fetch many tokens' counts at once.
    for i in range(start, end):
        totals[i - start] = 0
        if <size_t>ids[i] < <size_t>table.shape[0]:
            value, before = values[i] if values else 1.0, sum_of(&table[ids[i], 0], n_classes)
            total = before - min(table[ids[i], own], amount * value)
            totals[i - start] = total * k.per_count if total > k.rounding * before else 0
    for i in range(start, end):
        value, total = values[i] if values else 1.0, totals[i - start]
        if total > 0:
            if value != 1:  # Its factors are raised to a power, and so stand alone.
                take_logs(work, 1, sums)
            known[0] += value
            work[TAKEN, own] = amount * value
            counts, purity = &table[ids[i], 0], sums + 3 * n_classes
            if n_classes == 2:  # A width that the compiler knows needs no inner loop.
                multiply(counts, total, value, k, &work[0, 0], purity, 2)
            else:
                multiply(counts, total, value, k, &work[0, 0], purity, n_classes)
            ceiling *= 1 + total * steepest
            if ceiling > LARGE or value != 1:
                take_logs(work, value, sums)
                ceiling = 1
    take_logs(work, 1, sums)


cdef enum:
    # The rows of `work`: the products of three shapes, and what is known of the row's classes.
    SHARP, SMOOTH, COMPLEMENT, PER_SIZE, TAKEN


cdef inline double sum_of(const double* values, Py_ssize_t n) noexcept nogil:
    """Four running sums, so that an addition need not wait for the one before."""
    cdef double a = 0, b = 0, c = 0, d = 0
    cdef Py_ssize_t i
    for i in range(0, n - 3, 4):
        a, b, c, d = a + values[i], b + values[i + 1], c + values[i + 2], d + values[i + 3]
    for i in range(n - n % 4, n):
        a += values[i]
    return (a + b) + (c + d)


cdef inline void multiply(
    const double* counts, double total, double value, Constants k, apart work, apart purity, int n
) noexcept nogil:
    cdef double count, per_total = 1 / (total + k.purity)
    cdef double per_sharp = 1 / k.sharp, per_smooth = 1 / k.smooth
    cdef Py_ssize_t c
    for c in range(n):
        count = max(counts[c] - work[TAKEN * n + c], 0.0) * k.per_count
        work[SHARP * n + c] *= 1 + count * work[PER_SIZE * n + c] * per_sharp
        work[SMOOTH * n + c] *= 1 + count * work[PER_SIZE * n + c] * per_smooth
        work[COMPLEMENT * n + c] *= 1 + count / (max(total - count, 0.0) + k.complement)
        purity[c] += 3 * value * (count * per_total) * (count * per_total)


cdef void take_logs(double[:, ::1] work, double power, double* sums) noexcept nogil:
    cdef Py_ssize_t shape, c
    for shape in range(COMPLEMENT + 1):
        for c in range(work.shape[1]):
            if work[shape, c] != 1:
                sums[shape * work.shape[1] + c] += power * log(work[shape, c])
                work[shape, c] = 1


cpdef Py_ssize_t draw(const float[::1] curvature, int64_t[::1] rows, float[::1] roots):
    """Draw rows by their curvature, as many as there is room for at most, and give their number.

    `roots` gets the root of the curvature that each stands for.
    """
    cdef Py_ssize_t row, n = 0
    cdef double step = max(np.asarray(curvature).sum() / len(rows), 1e-20), reached = step / 2
    for row in range(curvature.shape[0]):
        reached += min(curvature[row], step)
        if reached >= step and n < rows.shape[0]:
            rows[n], roots[n] = row, sqrt(max(curvature[row], step))
            reached, n = reached - step, n + 1
    return n


def hessians(const float[:, :, ::1] evidence, curvatures, const int64_t[:, :] views, n_drawn):
    """Σ curvature·x·xᵀ for each class, where x is the evidence of its `views` in a drawn row."""
    cdef Py_ssize_t c, i, j, n, size = views.shape[1]
    cdef int64_t[::1] rows = np.empty(n_drawn, np.int64)
    cdef float[::1] roots = np.empty(n_drawn, np.float32)
    cdef float[:, ::1] x = np.empty((size, n_drawn), np.float32)
    assert curvatures.shape == (len(views), evidence.shape[2]) and len(views) == evidence.shape[1]
    blocks = np.empty((len(views), size, size))
    for c in range(views.shape[0]):
        n = draw(curvatures[c], rows, roots)
        for j in range(size):
            for i in range(n):
                x[j, i] = evidence[views[c, j], c, rows[i]] * roots[i]
        blocks[c] = x.base[:, :n] @ x.base[:, :n].T
    return blocks


def solve(
    const double[:, :, ::1] blocks,
    const int64_t[:, :] views,
    const uint8_t[:, ::1] free,
    uint8_t[:, ::1] factored,
    double[:, :, ::1] roots,
    double[:, ::1] step,
):
    """Divide each class's step by its block, among those of its `views` that are free.

    `roots` keeps the Cholesky factors for the next call, and `factored` which views they are of.
    """
    cdef Py_ssize_t c, i, j, n, size = views.shape[1]
    cdef int64_t[::1] at = np.empty(size, np.int64)
    cdef double[::1] x = np.empty(size)
    cdef bint is_stale
    with nogil:
        for c in range(views.shape[0]):
            n, is_stale = 0, False
            for i in range(size):
                is_stale |= factored[c, i] != free[c, views[c, i]]
                factored[c, i] = free[c, views[c, i]]
                at[n], x[n] = i, step[c, views[c, i]]
                n += factored[c, i]
            if is_stale:
                for i in range(n):
                    for j in range(i, n):
                        roots[c, i, j] = blocks[c, at[i], at[j]]
                factorise(roots[c], n)
            substitute(roots[c], n, &x[0])
            for i in range(n):
                step[c, views[c, at[i]]] = x[i]


cdef vectorised factorise(double[:, ::1] u, Py_ssize_t n) noexcept nogil:
    """Turn the upper triangle of A into the U for which A = UᵀU."""
    cdef Py_ssize_t i, j, k
    cdef double a, b, c, d, least
    for i in range(n):
        least = 1e-9 * u[i, i] + 1e-30
        # Four earlier lines at a time, so that this one is stored less often.
        for k in range(0, i - 3, 4):
            a, b, c, d = u[k, i], u[k + 1, i], u[k + 2, i], u[k + 3, i]
            for j in range(i, n):
                u[i, j] -= a * u[k, j] + b * u[k + 1, j] + c * u[k + 2, j] + d * u[k + 3, j]
        for k in range(i - i % 4, i):
            a = u[k, i]
            for j in range(i, n):
                u[i, j] -= a * u[k, j]
        u[i, i] = max(u[i, i], least)
        a = 1 / sqrt(u[i, i])
        for j in range(i, n):
            u[i, j] *= a


cdef vectorised substitute(const double[:, ::1] u, Py_ssize_t n, apart x) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(n):
        x[i] /= u[i, i]
        for j in range(i + 1, n):
            x[j] -= x[i] * u[i, j]
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            x[i] -= x[j] * u[i, j]
        x[i] /= u[i, i]
