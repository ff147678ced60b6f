"""Compiled leave-one-out sums. Logarithms are slow, so factors are multiplied first."""

from typing import Any

import numpy as np
from numpy import uint64

from deciban.kernels.compiled.jit import jit_simd

# No count makes a factor so large that a product below this can overflow.
_LARGE = 1e200


@jit_simd
def left_out_sums(
    starts: Any,
    ids: Any,
    labels: Any,
    amounts: Any,
    sizes: Any,
    table: Any,
    per_count: float,
    constants: Any,
    sums: Any,
    known: Any,
    scratch: Any,
) -> None:
    sharp_alpha, smooth_alpha, complement_alpha, purity_alpha, rounding = constants
    n_classes = table.shape[1]
    sharp, smooth, complement, per_size, taken, totals = scratch
    for row in range(len(labels)):
        tokens, out = ids[starts[row] : starts[row + 1]], sums[row]
        steepest, ceiling = 1 / complement_alpha, 1.0
        for c in range(n_classes):
            per_size[c], taken[c] = 1 / sizes[row, c], 0.0
            steepest = max(steepest, per_size[c] / sharp_alpha)
        taken[labels[row]] = amounts[row]
        # A loop of its own lets the processor fetch many tokens' counts at once.
        for i in range(len(tokens)):
            totals[i] = 0.0
            if tokens[i] >= 0:
                total = before = 0.0
                for c in range(n_classes):
                    before += table[uint64(tokens[i]), c]
                    total += max(table[uint64(tokens[i]), c] - taken[c], 0.0)
                totals[i] = total * per_count if total > rounding * before else 0.0
        for i in range(len(tokens)):
            total = totals[i]
            if total > 0:
                known[row] += 1
                per_total = 1 / (total + purity_alpha)
                for c in range(n_classes):
                    count = max(table[uint64(tokens[i]), c] - taken[c], 0.0) * per_count
                    sharp[c] *= 1 + count * per_size[c] * (1 / sharp_alpha)
                    smooth[c] *= 1 + count * per_size[c] * (1 / smooth_alpha)
                    complement[c] *= 1 + count / (max(total - count, 0.0) + complement_alpha)
                    out[3, c] += 3 * (count * per_total) ** 2
                ceiling *= 1 + total * steepest
            if ceiling > _LARGE or i == len(tokens) - 1:
                for c in range(n_classes):
                    out[0, c] += np.log(sharp[c])
                    out[1, c] += np.log(smooth[c])
                    out[2, c] += np.log(complement[c])
                    sharp[c] = smooth[c] = complement[c] = 1.0
                ceiling = 1.0
