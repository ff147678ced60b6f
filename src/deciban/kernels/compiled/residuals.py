"""Compiled sums over the cells of grids."""

from typing import Any

from numpy import uint64

from deciban.kernels.compiled.jit import jit


@jit
def cell_sums(
    slots: Any, sizes: Any, grids: Any, firsts: Any, values: Any, sums: Any, cells: Any
) -> None:
    n_rows, width = values.shape
    for g in range(len(grids)):
        a, b, c = slots[grids[g, 0]], slots[grids[g, 1]], slots[grids[g, 2]]
        size_b, size_c, first = sizes[grids[g, 1]], sizes[grids[g, 2]], firsts[g]
        for i in range(n_rows):
            cells[i] = first + (a[i] * size_b + b[i]) * size_c + c[i]
        if width == 2:  # Two classes: an inner loop would cost more than its work.
            for i in range(n_rows):
                sums[uint64(cells[i]), 0] += values[i, 0]
                sums[uint64(cells[i]), 1] += values[i, 1]
            continue
        for i in range(n_rows):
            total, row = sums[uint64(cells[i])], values[i]
            for j in range(width):
                total[j] += row[j]
