"""The steps of support vector machines, several of which share each line of weights."""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcmp, memset

from deciban.kernels.compiled.common cimport AHEAD, Ids, Longs, Values, prefetch, vectorised

import numpy as np

cdef extern from *:
    """
    static inline void add_times(float* __restrict to, float x, const float* __restrict from, int n) {
    #pragma GCC unroll 1
        for (int c = 0; c < n; c++) to[c] += x * from[c];
    }
    """
    # In C only for the pragma: gcc would unroll so short a loop, and then fail to vectorise it.
    void add_times(float* to, float x, const float* source, int n) noexcept nogil
    ctypedef float* lanes "float* __restrict"

cdef float MARGIN = 2


@cython.final
cdef class Part:
    """Some `Features` and their weights, of which a line has a multiple of 8. -1 is skipped."""

    cdef Longs starts
    cdef Ids ids
    cdef Values values, scales
    cdef const float[::1] rates
    cdef float[:, ::1] weights

    def __init__(self, starts, ids, values, scales, rates, weights):
        assert starts[len(scales)] <= len(ids) and len(rates) == len(weights)
        self.starts, self.ids, self.values = starts, ids, values
        self.scales, self.rates, self.weights = scales, rates, weights

    def sums(self, Longs rows):
        """The summed weights of some rows, without their scales."""
        cdef float[:, ::1] found = np.zeros((len(rows), self.weights.shape[1]), np.float32)
        cdef Py_ssize_t i
        with nogil:
            for i in range(rows.shape[0]):
                touch(self, rows[i], 1, &found[i, 0], False)
        return found.base


cdef vectorised touch(Part x, int64_t row, float scale, float* line, bint moves) noexcept nogil:
    """Add a row's weights to a line of scores, or move them by a line of changes."""
    cdef Py_ssize_t block, width = x.weights.shape[1]
    cdef float[16] zeros
    memset(zeros, 0, sizeof(zeros))
    if width == 8:  # A width that the compiler knows stays in one register.
        touch_some(x, row, scale, line, moves, 0, 8)
    elif width == 16:
        touch_some(x, row, scale, line, moves, 0, 16)
    elif not moves:
        touch_some(x, row, scale, line, False, 0, width)
    else:  # Of many classes, few are near enough to move.
        for block in range(width // 16):
            if memcmp(line + 16 * block, zeros, 64):
                touch_some(x, row, scale, line + 16 * block, True, 16 * block, 16)
        if width % 16:
            touch_some(x, row, scale, line + width - 8, True, width - 8, 8)


cdef inline void touch_some(
    Part x, int64_t row, float scale, lanes line, bint moves, Py_ssize_t first, int width
) noexcept nogil:
    cdef size_t feature, n_features = x.weights.shape[0], stride = x.weights.shape[1]
    cdef Py_ssize_t i, c, last = x.starts[row + 1] - 1
    cdef bint has_values = x.values is not None
    cdef float value
    for i in range(x.starts[row], last + 1):
        feature, value = x.ids[i], scale * <float>x.values[i] if has_values else scale
        if feature >= n_features:
            continue
        if moves:
            add_times(&x.weights[feature, first], value * x.rates[feature], line, width)
        else:
            for c in range((width + 15) // 16):
                prefetch(&x.weights[0, 0] + x.ids[min(i + AHEAD, last)] * stride + 16 * c)
            add_times(line, value, &x.weights[feature, first], width)


cdef inline void fetch(Part x, int64_t coming, int64_t later) noexcept nogil:
    """Rows come in a random order, which the processor cannot foresee."""
    cdef Py_ssize_t i
    prefetch(&x.starts[later])
    prefetch(&x.scales[later])
    for i in range(x.starts[coming], x.starts[coming + 1], 16):
        prefetch(&x.ids[i])


def ascend(
    list parts,
    Values squares,
    Ids labels,
    int n_classes,
    const float[:, ::1] costs,
    Longs visits,
    float[:, ::1] multipliers,
):
    """For each row visited, solve exactly for its multipliers, and move the weights to match."""
    cdef size_t[::1] addresses = np.array([id(<Part?>part) for part in parts], np.uintp)
    cdef float[::1] line = np.zeros(multipliers.shape[1], np.float32), gaps = line.copy()
    cdef Py_ssize_t visit, row, machine, at, k, last = len(visits) - 1
    cdef void* x
    with nogil:
        for visit in range(visits.shape[0]):
            row = visits[visit]
            # The scores without this row's own part, which then give way to its new multipliers.
            for k in range(line.shape[0]):
                line[k] = -<float>squares[row] * multipliers[row, k]
            for k in range(addresses.shape[0]):
                x = <void*>addresses[k]
                fetch(<Part>x, visits[min(visit + 1, last)], visits[min(visit + 2, last)])
                touch(<Part>x, row, (<Part>x).scales[row], &line[0], False)
            for machine in range(costs.shape[1]):
                at = machine * n_classes
                if costs[row, machine] == 0:
                    memset(&line[at], 0, 4 * n_classes)
                elif labels is None:
                    line[at] = solve_two(line[at], squares[row], costs[row, machine])
                else:
                    solve(&line[at], n_classes, labels[row], squares[row], costs[row, machine], &gaps[0])
            for k in range(line.shape[0]):
                line[k], multipliers[row, k] = line[k] - multipliers[row, k], line[k]
            for k in range(addresses.shape[0]):
                x = <void*>addresses[k]
                touch(<Part>x, row, (<Part>x).scales[row], &line[0], True)


cdef inline float solve_two(float score, float square, float cost) noexcept nogil:
    """The multiplier where one class scores minus the other. The cost's sign tells the row's."""
    cdef float sign = 1 - 2 * (cost < 0), gap = MARGIN - 2 * sign * score
    return sign * gap / (2 * square + sign / (2 * cost)) if gap > 0 else 0


cdef inline void solve(
    float* scores, int n, int own, float square, float cost, float* gaps
) noexcept nogil:
    """Turn scores into multipliers: the rivals' are negative, and all add up to 0."""
    cdef float curvature = square + 1 / (2 * cost), least = scores[own] - MARGIN
    cdef float total, higher, lift = 0
    cdef int c, n_before, n_inside = n
    for c in range(n):
        gaps[c] = scores[c] = scores[c] - least
    gaps[own] = scores[own] = 0
    # Raising the row's own score by `lift` clears the rivals whose gaps are smaller.
    while True:
        n_before, n_inside, total = n_inside, 0, 0
        for c in range(n_before):
            gaps[n_inside] = gaps[c]
            n_inside += gaps[n_inside] > lift
        for c in range(n_inside):
            total += gaps[c]
        higher = square * total / (curvature + square * n_inside)
        if not higher > lift:
            break
        lift = higher
    for c in range(n):
        scores[c] = min(lift - scores[c], <float>0) / curvature
    scores[own] = (total - n_inside * lift) / curvature
