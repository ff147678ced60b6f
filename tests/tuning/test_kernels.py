import numpy as np
import pytest

from deciban.kernels.bags import Bags, class_sums, distinct
from deciban.kernels.residuals import cell_sums
from deciban.kernels.token_scores import left_out_sums


def both_ways(monkeypatch, work):
    for setting in ("plain", "compiled"):
        monkeypatch.setenv("DECIBAN_KERNELS", setting)
        yield work()


@pytest.mark.parametrize("width", [2, 6])
def test_cell_sums(monkeypatch, width):
    rng = np.random.default_rng(0)
    sizes, values = np.array([18, 18, 3, 1]), rng.normal(size=(300, width))
    slots = rng.integers(0, sizes[:, None], (4, 300)).astype(np.uint8)
    grids = np.array([[0, 1, 3], [0, 1, 2]])
    expected = np.zeros((18, 18, 3, width))
    np.add.at(expected, tuple(slots[:3]), values)
    plain, compiled = both_ways(monkeypatch, lambda: cell_sums(slots, sizes, grids, values)[0])
    assert np.array_equal(plain, compiled)
    assert np.allclose(plain[:324], expected.sum(axis=2).reshape(-1, width))
    assert np.allclose(plain[324:], expected.reshape(-1, width))


@pytest.mark.parametrize("n_classes", [2, 9])
def test_left_out_sums_of_empty_and_very_long_rows(monkeypatch, n_classes):
    rng = np.random.default_rng(0)
    lengths = np.array([0, 9000, *rng.integers(0, 30, 100), 0])
    starts = np.append(0, np.cumsum(lengths))
    bags = distinct(Bags(starts, rng.integers(0, 9000, starts[-1]).astype(np.int32), 9000))
    labels, amounts = rng.integers(0, n_classes, len(lengths)), rng.uniform(0.1, 1, len(lengths))
    table = class_sums(bags, labels, n_classes, amounts)
    table[:4000] += rng.random((4000, n_classes)) * 1e9
    sizes = rng.uniform(1e-4, 2, (len(lengths), n_classes))
    plain, compiled = both_ways(
        monkeypatch, lambda: left_out_sums(bags, table, 0.3, labels, amounts, sizes)
    )
    assert np.allclose(plain[0], compiled[0], rtol=0, atol=1e-4)
    assert np.array_equal(plain[1], compiled[1])
    assert 0 < plain[1][1] < np.diff(bags.starts)[1]
