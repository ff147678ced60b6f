import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

from deciban.tuning.problem import Problem, fit_weights


def problem_of(n_classes, lowest, tied=None, lasso=0.5):
    rng = np.random.default_rng(0)
    k, n = (1 if n_classes == 2 else n_classes), 400
    labels = rng.integers(0, n_classes, n)
    signal = np.eye(n_classes)[labels].T[-k:]
    common = rng.normal(size=(k, n))
    evidence = [s * signal + common + 0.5 * rng.normal(size=(k, n)) for s in (1, 0.8, -0.6, 0)]
    ones = np.ones(4)
    return Problem(
        np.array(evidence, np.float32),
        np.zeros(k),
        labels,
        rng.uniform(0.5, 2, n),
        ridge=1.5 * ones,
        tying=3 * ones,
        lasso=lasso * ones,
        lowest=np.array(lowest, float),
        tied=np.array(tied or [False] * 4),
        fixed=np.zeros(4, bool),
    )


def objective(flat, problem):
    weights = flat.reshape(-1, 4)
    scores = np.einsum("kv,vkn->kn", weights, problem.evidence.astype(float))
    scores = np.vstack([0 * scores, scores]) if len(scores) == 1 else scores
    own = log_softmax(scores, axis=0)[problem.truth, np.arange(scores.shape[1])]
    mean = weights.mean(axis=0)
    penalty = 1.5 * mean @ mean + 3 * ((weights - mean) ** 2).sum() + problem.lasso @ mean
    return penalty - own @ problem.row_weights


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_minimum_is_scipys(n_classes):
    problem = problem_of(n_classes, [0, 0, 0, 0.25])
    k = len(problem.base)
    bounds = [(low, None) for low in problem.lowest] * k
    expected = minimize(objective, np.ones(4 * k), (problem,), "L-BFGS-B", bounds=bounds, tol=1e-13)
    weights, _ = fit_weights(problem, np.zeros((k, 4)), 1e-7)
    assert weights.ravel() == pytest.approx(expected.x, abs=5e-3)
    assert (weights[:, 2] == 0).all() and (weights[:, 3] == 0.25).all()


def test_tied_views_have_the_best_single_weight():
    problem = problem_of(3, [-np.inf] * 4, tied=[True] * 4)
    expected = minimize(lambda w: objective(np.tile(w, 3), problem), np.zeros(4))
    weights, _ = fit_weights(problem, np.zeros((3, 4)), 1e-7)
    assert weights == pytest.approx(np.tile(expected.x, (3, 1)), abs=5e-3)


def test_two_free_classes_are_logistic_regression():
    problem = problem_of(2, [-np.inf] * 4, lasso=0)
    features = problem.evidence[:, 0].T.astype(float)
    peer = LogisticRegression(C=1 / 3, fit_intercept=False, tol=1e-9)
    peer.fit(features, problem.truth, problem.row_weights)
    weights, probabilities = fit_weights(problem, np.zeros((1, 4)), 1e-7)
    expected = peer.predict_proba(features)
    assert pytest.approx(expected, abs=2e-3) == probabilities.T
    hessian = features.T * (expected.prod(axis=1) * problem.row_weights) @ features + 3 * np.eye(4)
    found = problem.variances(weights, probabilities)[0]
    assert found == pytest.approx(np.diag(np.linalg.inv(hessian)), rel=0.1)
