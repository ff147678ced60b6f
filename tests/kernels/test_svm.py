import numpy as np
import pytest
from scipy import optimize, sparse

from deciban.kernels.bags import Bags
from deciban.kernels.svm import fit_svms


def bags(x):
    matrix = sparse.csr_array(x)
    return Bags(matrix.indptr, matrix.indices, x.shape[1], matrix.data)


def problem(n_classes, n_rows):
    random = np.random.default_rng(0)
    x = random.random((n_rows, 6), np.float32) * (random.random((n_rows, 6)) < 0.6)
    x[3] = x[-1] = 0
    return x, random.integers(n_classes, size=n_rows), random.uniform(0.1, 1, n_rows)


@pytest.mark.parametrize("n_classes", [2, 5, 40])
@pytest.mark.parametrize("is_resumed", [False, True])
def test_the_weights_minimise_the_loss(n_classes, is_resumed):
    x, labels, costs = problem(n_classes, 20)
    start = np.random.default_rng(1).random((6, n_classes), np.float32) * is_resumed

    def loss(flat):
        scores = x @ flat.reshape(6, n_classes)
        gaps = (2 - scores[np.arange(20), labels, None] + scores).clip(0)
        gaps[np.arange(20), labels] = 0
        return ((flat - start.ravel()) ** 2).sum() / 2 + costs @ (gaps**2).sum(axis=1)

    visits = np.random.default_rng(0).integers(20, size=3000)
    (found,) = fit_svms(bags(x), labels, n_classes, costs, [visits], start if is_resumed else None)
    assert found.ravel() == pytest.approx(optimize.minimize(loss, np.zeros(found.size)).x, abs=2e-3)
