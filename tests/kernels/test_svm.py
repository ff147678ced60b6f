import numpy as np
import pytest
from scipy import optimize, sparse

from deciban.kernels.bags import Bags
from deciban.kernels.svm import Features, fit_svms


def features(x, rates, start):
    matrix, scales = sparse.csr_array(x), np.linspace(0.5, 2, len(x))
    values = matrix.data / scales.repeat(np.diff(matrix.indptr))
    bags = Bags(matrix.indptr, matrix.indices, x.shape[1], values)
    return Features(bags, rates, scales, x**2 @ rates, start)


@pytest.mark.parametrize("n_classes", [2, 5, 20])
@pytest.mark.parametrize("is_resumed", [False, True])
def test_each_machine_minimises_its_loss(n_classes, is_resumed):
    random = np.random.default_rng(0)
    x = random.random((20, 6)) * (random.random((20, 6)) < 0.6)
    x[3] = x[-1] = 0
    labels, rates = random.integers(n_classes, size=20), random.uniform(0.5, 2, 6)
    costs = random.uniform(0.1, 1, (20, 3)) * (random.random((20, 3)) < 0.8)
    start = random.random((6, n_classes)) * is_resumed
    start -= start.mean(axis=1, keepdims=True)

    def loss(flat, own):
        weights = flat.reshape(6, n_classes)
        scores = x @ weights
        gaps = (2 - scores[np.arange(20), labels, None] + scores).clip(0)
        gaps[np.arange(20), labels] = 0
        return ((weights - start) ** 2 / rates[:, None]).sum() / 2 + own @ (gaps**2).sum(axis=1)

    best = [optimize.minimize(loss, 0 * start.ravel(), own).x.reshape(6, -1) for own in costs.T]
    halves = slice(2), slice(2, None)
    parts = [features(x[:, at], rates[at], start[at] if is_resumed else None) for at in halves]
    visits, expected = random.integers(20, size=3000), np.hstack(best)
    fits = fit_svms(parts, labels, slice(0, n_classes), costs, visits)
    assert np.vstack(fits)[:, : 3 * n_classes] == pytest.approx(expected, abs=2e-3)
    sums = sum(part.sums(own, np.arange(20)) for part, own in zip(parts, fits, strict=True))
    assert sums * parts[0].scales[:, None] == pytest.approx(x @ np.vstack(fits), abs=1e-5)
    if n_classes == 2:
        fits = fit_svms(parts, None, slice(1, 2), costs * (2 * labels[:, None] - 1), visits)
        assert np.vstack(fits)[:, :3] == pytest.approx(expected[:, 1::2], abs=2e-3)
