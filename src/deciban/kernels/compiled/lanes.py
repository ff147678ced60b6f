"""Reading the rows of a matrix in whole vector registers.

A row's last register spills over into the next row. Kernels discard those lanes, and treat the
last rows apart.
"""

import math

import numpy as np

from deciban.kernels.arrays import Floats
from deciban.kernels.compiled.jit import part

#: The float64 values in a cache line, and in the widest vector register.
LANES = 8


def lined_up(*shape: int) -> Floats:
    """Zeros whose last axis is padded to whole registers, each within one cache line."""
    padded = (*shape[:-1], shape[-1] + -shape[-1] % LANES)
    room = np.zeros(math.prod(padded) + LANES)
    return room[-room.ctypes.data // 8 % LANES :][: math.prod(padded)].reshape(padded)


def flat(values: Floats) -> Floats:
    """The values in a row, read-only: one type, so one compilation."""
    cells = np.ascontiguousarray(values).reshape(-1)
    cells.flags.writeable = False
    return cells


@part
def minus(x: float, centre: float) -> float:
    # Compiled strictly: reordering this into sums or products would lose its precision.
    return x - centre
