"""The tuned model's readings of a token's counts, and their leave-one-out sums over rows."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from deciban.kernels.arrays import Floats, Ints, typed
from deciban.kernels.bags import Bags
from deciban.kernels.compiled.left_out import left_out
from deciban.kernels.compiled.token_scores import Gain
from deciban.kernels.threads import in_parts

Shape = Literal["sharp", "smooth", "complement", "purity"]
SHAPES: tuple[Shape, ...] = get_args(Shape)

#: How each shape reads a count, and its alpha in occurrences of a token.
GAINS = dict(zip(SHAPES, (Gain.LOG, Gain.LOG, Gain.COMPLEMENT, Gain.PURITY), strict=True))
ALPHAS = dict(zip(SHAPES, (0.03, 3.0, 0.3, 1.0), strict=True))
#: No class counts as holding less, or more, of all tokens than this far from 0 and 1.
LEAST_SHARE = 1e-6
# Less than this share of a token's count is what rounding leaves of a subtraction.
_ROUNDING = 1e-9
# Sums are rounded to this step, which hides the order in which a row's tokens came.
_STEP = 2.0**-14


def left_out_evidence(
    bags: Bags,
    labels: Ints,
    amounts: Floats,
    counted: tuple[Floats, Floats, Floats],
    scale: float,
    size: float,
    found: tuple[NDArray[np.float32], NDArray[np.float32]],
) -> None:
    """Fill the evidence of the first two shapes or of all, (shapes, classes, rows), and of length.

    `counted` is the table (tokens, classes), each class's total, and the shares that centre scores.
    Row i is first taken out of those: `amounts[i]` times each item's value from class `labels[i]`.
    A token that this empties is unknown. `scale` and `size` are those of the views.
    """
    reading = {shape: scale * alpha for shape, alpha in ALPHAS.items()}
    constants = {"size": size, "least_share": LEAST_SHARE, "rounding": _ROUNDING, "step": _STEP}
    starts, ids = typed(bags.starts, np.int64), typed(bags.ids, np.int32)
    values, labels = typed(bags.values, np.float64), typed(labels, np.int32)
    amounts, *counts = (typed(array, np.float64) for array in (amounts, *counted))
    counts.insert(1, np.einsum("ic->i", counts[0]))

    def fill(some: slice) -> None:
        rows = starts[some.start : some.stop + 1], ids, values, labels[some], amounts[some]
        left_out(*rows, *counts, reading | constants, found[0][..., some], found[1][some])

    in_parts(fill, len(labels), len(ids) * counts[0].shape[1])
