import numpy as np
import pytest

from deciban.kernels.bags import Bags, class_sums, distinct
from deciban.kernels.token_scores import SHAPES, left_out_sums, shape_of


def oracle(bags, table, scale, labels, amounts, sizes):
    sums, known = np.zeros((len(labels), len(SHAPES), table.shape[1])), np.zeros(len(labels))
    for row, label in enumerate(labels):
        _, ids, values = bags.part(row, row + 1).items()
        counts = table[ids] / scale
        counts[:, label] = (counts[:, label] - amounts[row] * values / scale).clip(0)
        totals = counts.sum(axis=1, keepdims=True)
        values = values * (totals[:, 0] > 1e-12)
        known[row] = values.sum()
        sums[row] = [values @ shape_of(shape, counts, totals, sizes[row]) for shape in SHAPES]
    return sums, known


@pytest.mark.parametrize("valued", [False, True])
@pytest.mark.parametrize("n_classes", [2, 9])
def test_left_out_sums_of_empty_and_very_long_rows(n_classes, valued):
    rng = np.random.default_rng(0)
    lengths = np.array([0, 9000, *rng.integers(0, 30, 100), 0])
    starts = np.append(0, np.cumsum(lengths))
    bags = distinct(Bags(starts, rng.integers(0, 9000, starts[-1]).astype(np.int32), 9000))
    if valued:
        bags = Bags(bags.starts, bags.ids, 9000, rng.choice([0, 0.5, 1, 3], len(bags.ids)))
    labels, amounts = rng.integers(0, n_classes, len(lengths)), rng.uniform(0.1, 1, len(lengths))
    table = class_sums(bags, labels, n_classes, amounts)
    table[:4000] += rng.random((4000, n_classes)) * 1e9
    sizes = rng.uniform(1e-4, 2, (len(lengths), n_classes))
    given = bags, table, 0.3, labels, amounts, sizes
    (sums, known), (true_sums, truly_known) = left_out_sums(*given), oracle(*given)
    assert np.allclose(sums, true_sums, rtol=0, atol=1e-4)
    assert np.array_equal(known, truly_known)
    assert 0 < known[1] < bags.part(1, 2).items()[2].sum()
