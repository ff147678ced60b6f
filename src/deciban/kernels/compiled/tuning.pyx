"""The Hessians of the views' weights, and their solves."""

from libc.math cimport sqrt
from libc.stdint cimport int64_t, uint8_t

from deciban.kernels.compiled.common cimport apart, vectorised

import numpy as np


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
