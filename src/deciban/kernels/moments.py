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

from deciban.kernels.arrays import Floats, Ints, typed
from deciban.kernels.codes import cross
from deciban.kernels.compiled import numbers as compiled

# Up to so many rows the cost is in the fractions, and so many more cells take only milliseconds.
_EXACT_ROWS, _EXACT_CELLS = 2000, 50_000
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
    if len(columns) * (len(labels) - _EXACT_ROWS) <= _EXACT_CELLS:
        return [
            Sums(_exact(column, labels, n_classes, weights), np.zeros(n_classes))
            for column in columns
        ]
    labels = typed(labels, np.int32)
    rows = np.maximum(cross(np.zeros(len(labels), np.int32), 1, labels, n_classes, None)[0], 1)
    sums = compiled.centred_sums(columns, labels, n_classes, typed(weights, np.float64))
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
    present = np.isfinite(x)
    w, w_unit = (np.ones(len(x)), Fraction(1)) if weights is None else _scaled(weights)
    sums = [_exact_sum(w[present], labels[present], n_classes) * w_unit]
    counted = present & (x != 0)
    x, x_unit = _scaled(x[counted])
    labels = labels[counted]
    terms = x[None] if weights is None else _exact_product(w[counted][None], x)
    sums.append(_exact_sum(terms, labels, n_classes) * (w_unit * x_unit))
    sums.append(_exact_sum(_exact_product(terms, x), labels, n_classes) * (w_unit * x_unit**2))
    return np.array(sums)


def _scaled(values: Floats) -> tuple[Floats, Fraction]:
    """Values over a power of two, and that power, such that products keep every bit.

    The largest becomes about 2**300: a product of three still fits, and most room is left below.
    """
    exponent = int(np.frexp(np.abs(values).max(initial=0.0))[1]) - 300
    return np.ldexp(values, -exponent), Fraction(2) ** exponent


def _exact_product(a: Floats, b: Floats) -> Floats:
    """Rows that add up to exactly a·b: the rounded products, then what rounding lost (Dekker)."""
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    product = a * b
    lost = a_low * b_low - (((product - a_high * b_high) - a_low * b_high) - a_high * b_low)
    return np.concatenate([product, lost]) if lost.any() else product


def _halves(values: Floats) -> tuple[Floats, Floats]:
    stretched = values * (2.0**27 + 1)
    high = stretched - (stretched - values)
    return high, values - high


def _exact_sum(terms: Floats, labels: Ints, n_classes: int) -> NDArray[Any]:
    """Sum by class, a band of leading bits at a time; each band's sum fits a float (Rump)."""
    total = np.full(n_classes, Fraction(0))
    labels = np.broadcast_to(labels, terms.shape).ravel()
    rest = terms.ravel()
    while largest := np.abs(rest).max(initial=0.0):
        ceiling = np.ldexp(1.0, np.frexp(largest * (len(rest) + 2))[1] + 1)
        band = (ceiling + rest) - ceiling
        total += as_fractions(np.bincount(labels, band, n_classes))
        rest = rest - band
    return total
