"""The sums of w, w·x and w·x² in each class, as fractions.

Fractions add and subtract without rounding, so shards merge exactly and a forgotten outlier leaves
no trace. A small batch is summed exactly. A large one is summed in float64 about a value of the
class, with its rounding error stated; but a class in which a few wild values would drown the rest
is summed exactly again. Values that are not finite count as missing.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import deciban.kernels.compiled.numbers as compiled
from deciban.kernels.arrays import Floats, Ints, typed

# So many cells take about ten milliseconds to sum exactly, and a fifteenth of that in float64.
_EXACT_CELLS = 1_000_000
_EPSILON = float(np.finfo(np.float64).eps)
# A class is counted exactly when its spread comes from fewer values than this.
_FEW_VALUES = 100

as_fractions: Any = np.frompyfunc(Fraction, 1, 1)


class Sums(NamedTuple):
    powers: NDArray[Any]  # (3, classes) of Fraction: Σw, Σw·x and Σw·x².
    error: Floats  # (classes,): how far rounding may have moved the centred sum of squares.


def moments(
    columns: Sequence[Floats] | Floats, labels: Ints, n_classes: int, weights: Floats | None
) -> list[Sums]:
    """The sums of each column. `columns` may be the transpose of a row-major matrix."""
    labels, weights = typed(labels, np.int32), typed(weights, np.float64)
    if len(columns) * len(labels) <= _EXACT_CELLS:
        return [
            Sums(_exact(column, labels, n_classes, weights), np.zeros(n_classes))
            for column in columns
        ]
    sums, sizes = compiled.centred_sums(columns, labels, n_classes, weights)
    rows = np.maximum(sizes, 1)
    return [_checked(s, x, labels, rows, weights) for s, x in zip(sums, columns, strict=True)]


def _checked(found: Floats, x: Floats, labels: Ints, rows: Floats, weights: Floats | None) -> Sums:
    """Turn the kernel's sums of d = x - centre into fractions, recounting doubtful classes."""
    _, total, first, second, absolute = found
    with np.errstate(all="ignore"):
        spread_widely = absolute / second * absolute > _FEW_VALUES * total / rows
        well_centred = first / total * first < 0.999 * second
    in_range = (second > 1e-280) & np.isfinite(found).all(axis=0)
    sound = (absolute == 0) | (spread_widely & well_centred & in_range)
    centre, n, d, d2 = as_fractions(np.where(sound, found[:4], 0.0))
    sum_x = n * centre + d
    powers = np.array([n, sum_x, d2 + centre * (sum_x + d)])
    if not sound.all():
        again = np.flatnonzero(~sound[labels])
        powers += _exact(
            x[again], labels[again], len(rows), None if weights is None else weights[again]
        )
    return Sums(powers, np.where(sound, second, 0.0) * (4 * _EPSILON * np.sqrt(rows)))


def _exact(x: Floats, labels: Ints, n_classes: int, weights: Floats | None) -> NDArray[Any]:
    x, bits = np.require(x, np.float64, "A"), int(compiled.DIGIT_BITS)
    x_place, x_span = compiled.places(x)
    w_place, w_span = (0, 0) if weights is None else compiled.places(weights)
    # A product of three numbers has eleven digits.
    worths = np.array([1 << bits * at for at in range(w_span + 2 * x_span + 11)], object)
    wholes = np.zeros((n_classes, 3), object)
    for some in (slice(first, first + 2**bits) for first in range(0, len(x), 2**bits)):
        digits = np.zeros((n_classes, 3, len(worths)), np.int64)
        own = None if weights is None else weights[some]
        compiled.exact_sums(x[some], labels[some], own, x_place, w_place, digits)
        wholes += digits @ worths
    x_unit = Fraction(2) ** (bits * x_place - 1075)
    w_unit = Fraction(2) ** (0 if weights is None else bits * w_place - 1075)
    return np.asarray(wholes.T * np.array([[w_unit], [w_unit * x_unit], [w_unit * x_unit**2]]))
