"""Compiled loops over bags. Numba compiles each apart for `values` that are None."""

from typing import Any

from numpy import uint64

from deciban.kernels.compiled.jit import AHEAD, jit, prefetch


@jit
def distinct(
    starts: Any, ids: Any, values: Any, last_row: Any, new_starts: Any, new_ids: Any
) -> None:
    count = 0
    for row in range(len(starts) - 1):
        for i in range(uint64(starts[row]), uint64(starts[row + 1])):
            value = 1.0 if values is None else values[i]
            if ids[i] >= 0 and value != 0:
                new_ids[uint64(count)] = ids[i]
                count += last_row[uint64(ids[i])] != row
                last_row[uint64(ids[i])] = row
        new_starts[row + 1] = count


@jit
def class_sums(starts: Any, ids: Any, values: Any, labels: Any, weights: Any, table: Any) -> None:
    last, n_classes = uint64(len(ids) - 1), table.shape[1]
    for row in range(len(starts) - 1):
        label, weight = uint64(labels[row]), weights[row]
        for i in range(uint64(starts[row]), uint64(starts[row + 1])):
            prefetch(table, ids[min(i + uint64(AHEAD), last)] * n_classes + labels[row])
            if ids[i] >= 0:
                table[uint64(ids[i]), label] += weight if values is None else values[i] * weight


@jit
def summed(starts: Any, ids: Any, values: Any, table: Any, sums: Any) -> None:
    # Four classes at a time, so that their running sums stay in registers.
    last = table.shape[1] - 1
    for row in range(len(starts) - 1):
        for first in range(0, last + 1, 4):
            a, b = uint64(first), uint64(min(first + 1, last))
            c, d = uint64(min(first + 2, last)), uint64(min(first + 3, last))
            sum_a = sum_b = sum_c = sum_d = 0.0
            for i in range(uint64(starts[row]), uint64(starts[row + 1])):
                value = 1.0 if values is None else values[i]
                if ids[i] >= 0 and value != 0:
                    token = uint64(ids[i])
                    sum_a += value * table[token, a]
                    sum_b += value * table[token, b]
                    sum_c += value * table[token, c]
                    sum_d += value * table[token, d]
            # All are read before any is written, since the last class may stand more than once.
            sum_a, sum_b = sums[row, a] + sum_a, sums[row, b] + sum_b
            sum_c, sum_d = sums[row, c] + sum_c, sums[row, d] + sum_d
            sums[row, a], sums[row, b], sums[row, c], sums[row, d] = sum_a, sum_b, sum_c, sum_d


@jit
def summed_wide(starts: Any, ids: Any, values: Any, table: Any, sums: Any, total: Any) -> None:
    """`summed` for many classes, which fill vector registers. `total` is a row of zeros."""
    last, n_classes = uint64(len(ids) - 1), table.shape[1]
    for row in range(len(starts) - 1):
        for i in range(uint64(starts[row]), uint64(starts[row + 1])):
            coming = ids[min(i + uint64(AHEAD), last)] * n_classes
            for c in range(0, n_classes, 8):
                prefetch(table, coming + c)
            value = 1.0 if values is None else values[i]
            if ids[i] >= 0 and value != 0:
                token = uint64(ids[i])
                for c in range(n_classes):
                    total[c] += value * table[token, c]
        for c in range(n_classes):
            sums[row, c] += total[c]
            total[c] = 0.0


@jit
def add_product(
    starts: Any,
    ids: Any,
    values: Any,
    firsts: Any,
    classes: Any,
    scores: Any,
    sums: Any,
    total: Any,
) -> None:
    for row in range(len(starts) - 1):
        for i in range(starts[row], starts[row + 1]):
            for j in range(firsts[ids[i]], firsts[ids[i] + 1]):
                total[classes[j]] += values[i] * scores[j]
        for c in range(len(total)):
            sums[row, c] += total[c]
            total[c] = 0.0
