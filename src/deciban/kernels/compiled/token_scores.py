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
    table: Any,
    per_count: float,
    labels: Any,
    amounts: Any,
    sizes: Any,
    constants: Any,
    sums: Any,
    known: Any,
) -> None:
    sharp_alpha, smooth_alpha, complement_alpha, purity_alpha, rounding = constants
    n_classes = table.shape[1]
    sharp, smooth, complement = np.ones(n_classes), np.ones(n_classes), np.ones(n_classes)
    for row in range(len(labels)):
        tokens, out, per_size = ids[starts[row] : starts[row + 1]], sums[row], 1 / sizes[row]
        taken = np.zeros(n_classes)
        taken[labels[row]] = amounts[row]
        # A loop of its own lets the processor fetch many tokens' counts at once.
        totals, ceiling = np.zeros(len(tokens)), 1.0
        for i in range(len(tokens)):
            if tokens[i] >= 0:
                total = before = 0.0
                for c in range(n_classes):
                    before += table[uint64(tokens[i]), c]
                    total += max(table[uint64(tokens[i]), c] - taken[c], 0.0)
                totals[i] = total * per_count if total > rounding * before else 0.0
        steepest = max(per_size.max() / sharp_alpha, 1 / complement_alpha)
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
