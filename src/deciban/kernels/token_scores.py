"""The tuned model's readings of a token's counts, and their leave-one-out sums over rows."""

from typing import Literal, get_args

import numpy as np

import deciban.kernels.compiled.tuning as compiled
from deciban.kernels.arrays import Floats, Ints, typed
from deciban.kernels.bags import Bags
from deciban.kernels.threads import in_parts

Shape = Literal["sharp", "smooth", "complement", "purity"]
SHAPES: tuple[Shape, ...] = get_args(Shape)

#: The alphas of the shapes, in occurrences of a token.
SHARP, SMOOTH, COMPLEMENT, PURITY = 0.03, 3.0, 0.3, 1.0
#: Less than this share of a token's count is what rounding leaves of a subtraction.
ROUNDING = 1e-9
# Sums are rounded to this step, which hides the order in which a row's tokens came.
_STEP = 2.0**-14


def shape_of(shape: Shape, counts: Floats, totals: Floats, sizes: Floats) -> Floats:
    """A token's score in a class, which is 0 where the class never had it.

    `totals` are its counts in all classes, and `sizes` the class's tokens over the mean class's.

    >>> shape_of("smooth", np.array([0.0, 6.0]), np.array(6.0), np.array(2.0)).round(3).tolist()
    [0.0, 0.693]
    """
    if shape == "purity":
        return np.asarray(3 * (counts / (totals + PURITY)) ** 2)
    if shape == "complement":
        return np.asarray(np.log1p(counts / (np.maximum(totals - counts, 0) + COMPLEMENT)))
    return np.asarray(np.log1p(counts / (sizes * (SHARP if shape == "sharp" else SMOOTH))))


def left_out_sums(
    bags: Bags, table: Floats, scale: float, labels: Ints, amounts: Floats, sizes: Floats
) -> tuple[Floats, Floats]:
    """Each shape summed over a row's tokens, (rows, shapes, classes), and its known tokens.

    Row i is first taken out of `table` (tokens, classes): `amounts[i]` times each item's value
    from class `labels[i]`. A token that this empties is unknown. One occurrence counts `scale`
    in the table, and `sizes` is (rows, classes).
    """
    n_rows, n_classes = sizes.shape
    sums, known = np.zeros((n_rows, len(SHAPES), n_classes)), np.zeros(n_rows)
    alphas = {"sharp": SHARP, "smooth": SMOOTH, "complement": COMPLEMENT, "purity": PURITY}
    constants = alphas | {"rounding": ROUNDING, "per_count": 1 / scale}
    starts, ids = typed(bags.starts, np.int64), typed(bags.ids, np.int32)
    values, labels = typed(bags.values, np.float64), typed(labels, np.int32)
    amounts, sizes, table = (typed(array, np.float64) for array in (amounts, sizes, table))

    def add(some: slice) -> None:
        items = starts[some.start : some.stop + 1], ids, values
        rows = labels[some], amounts[some], sizes[some]
        compiled.left_out_sums(*items, *rows, table, constants, sums[some], known[some])

    in_parts(add, n_rows, len(ids) * n_classes)
    if bags.values is None:
        sums /= _STEP
        np.rint(sums, out=sums)
        sums *= _STEP
    return sums, known
