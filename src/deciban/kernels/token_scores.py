"""The tuned model's readings of a token's counts, and their leave-one-out sums over rows."""

from typing import Literal, get_args

import numpy as np

from deciban.kernels.arrays import Floats, Ints, owners
from deciban.kernels.bags import Bags
from deciban.kernels.choice import use_compiled
from deciban.kernels.threads import in_parts

Shape = Literal["sharp", "smooth", "complement", "purity"]
SHAPES: tuple[Shape, ...] = get_args(Shape)

#: The alphas of the shapes, in occurrences of a token.
SHARP, SMOOTH, COMPLEMENT, PURITY = 0.03, 3.0, 0.3, 1.0
#: Less than this share of a token's count is what rounding leaves of a subtraction.
ROUNDING = 1e-9

_SECONDS_PER_COUNT = 3e-8
_COUNTS_AT_ONCE = 1 << 16
# Sums are rounded to this step, which hides the last bits in which the two paths differ.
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
    if bags.values is None and use_compiled(
        "token_scores.left_out_sums", len(bags.ids) * n_classes * _SECONDS_PER_COUNT
    ):
        from deciban.kernels.compiled import token_scores as compiled

        constants = SHARP, SMOOTH, COMPLEMENT, PURITY, ROUNDING

        def add(some: slice) -> None:
            starts = bags.starts[some.start : some.stop + 1]
            given = starts, bags.ids, labels[some], amounts[some], sizes[some], table, 1 / scale
            scratch = *np.ones((5, n_classes)), np.empty(np.diff(starts).max(initial=0))
            compiled.left_out_sums(*given, constants, sums[some], known[some], scratch)

        in_parts(add, n_rows, len(bags.ids) * n_classes)
    else:
        every_row = owners(bags.starts)
        step = max(_COUNTS_AT_ONCE // n_classes, 1)
        for first in range(0, len(bags.ids), step):
            items = first + np.flatnonzero(bags.ids[first : first + step] >= 0)
            rows, counts = every_row[items], table[bags.ids[items]] / scale
            values = np.ones(len(items)) if bags.values is None else bags.values[items]
            own, before = (np.arange(len(rows)), labels[rows]), counts.sum(axis=1)
            counts[own] = np.maximum(counts[own] - amounts[rows] * values / scale, 0)
            totals = counts.sum(axis=1, keepdims=True)
            values = values * (totals[:, 0] > ROUNDING * before)
            starts = np.flatnonzero(np.diff(rows, prepend=-1))
            known[rows[starts]] += np.add.reduceat(values, starts)
            for s, shape in enumerate(SHAPES):
                scores = shape_of(shape, counts, totals, sizes[rows]) * values[:, None]
                sums[rows[starts], s] += np.add.reduceat(scores, starts)
    if bags.values is None:
        sums /= _STEP
        np.rint(sums, out=sums)
        sums *= _STEP
    return sums, known
