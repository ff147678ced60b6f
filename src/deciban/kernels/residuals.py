"""Summing what a model still gets wrong over the cells of many small grids."""

import numpy as np

from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.choice import use_compiled
from deciban.kernels.threads import in_parts

_SECONDS_PER_SUM = 3e-9
_SECONDS_PER_CALL = 3e-6


def cell_sums(slots: Ints, sizes: Ints, grids: Ints, values: Floats) -> tuple[Floats, Ints]:
    """The sums of `values` (rows, m) in every cell of every grid, and each grid's first cell.

    `slots` is (axes, rows), `sizes` gives the slots of each axis, and a row of `grids` names three
    axes. The grids' cells stand end to end in the result: (cells, m).

    >>> slots, grids = np.array([[0, 1, 1], [0, 0, 0]], np.uint8), np.array([[0, 1, 1]])
    >>> cell_sums(slots, np.array([2, 1]), grids, np.array([[1.0], [2.0], [4.0]]))[0].tolist()
    [[1.0], [6.0]]
    """
    n_cells = sizes[grids].prod(axis=1)
    firsts = np.cumsum(n_cells) - n_cells
    sums = np.zeros((n_cells.sum(), values.shape[1]))
    seconds = values.size * _SECONDS_PER_SUM + (3 + values.shape[1]) * _SECONDS_PER_CALL
    if use_compiled("residuals.cell_sums", len(grids) * seconds):
        from deciban.kernels.compiled import residuals

        values = np.ascontiguousarray(values)

        def add(some: slice) -> None:
            cells = np.empty(len(values), np.uint32)
            residuals.cell_sums(slots, sizes, grids[some], firsts[some], values, sums, cells)

        in_parts(add, len(grids), len(grids) * values.size // 8)
        return sums, firsts
    columns = np.ascontiguousarray(values.T)
    for (a, b, c), first, size in zip(grids, firsts, n_cells, strict=True):
        cells = (slots[a].astype(np.intp) * sizes[b] + slots[b]) * sizes[c] + slots[c]
        for j, column in enumerate(columns):
            sums[first : first + size, j] = np.bincount(cells, column, size)
    return sums, firsts
