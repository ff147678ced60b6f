"""The figure that tuning gives for itself is close to the truth, and does not flatter."""

import numpy as np
import pytest

from deciban import TunedNaiveBayes, evaluate
from deciban.counts import Counts
from deciban.tuning.calibration import handicapped, measured
from deciban.views.base import LeftOut


def table(n_rows, strength, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 12))
    return X, strength * (X[:, 0] + X[:, 1]) + random.logistic(size=n_rows) > 0.5


def held_out(model):
    return model.model_.weights.held_out


def test_the_measures_by_hand():
    scores, counts = (
        np.log([[0.5, 0.3, 0.2], [0.25, 0.7, 0.05]]),
        Counts([0, 1, 2], np.array([2.0, 5, 3]), {}),
    )
    rows = LeftOut(None, np.array([0, 0]), np.ones(2), np.array([3.0, 1.0]), 1.0, None)
    found = measured(scores, rows, counts)
    assert (found.rows, found.accuracy, found.prior_accuracy) == (4, 0.75, 0)
    assert [found.log_loss, found.prior_log_loss] == pytest.approx(
        [(3 * np.log(2) + np.log(4)) / 4, np.log(5)], abs=1e-4
    )
    assert measured(handicapped(scores, rows, n_fitted=2), rows, counts).accuracy == 0


@pytest.mark.parametrize("n_rows", [500, 6000])
def test_it_is_close_to_the_result_on_new_rows(n_rows):
    model = TunedNaiveBayes().fit(*table(n_rows, 1.5, 0))
    found, truth = held_out(model), evaluate(model, *table(20_000, 1.5, 1))
    error = 2 / found.rows**0.5
    assert found.accuracy == pytest.approx(truth.accuracy, abs=error / 2)
    assert found.log_loss == pytest.approx(truth.log_loss, abs=error)
    assert found.prior_accuracy == pytest.approx(truth.baseline.accuracy, abs=error)


def test_noise_is_no_better_than_the_prior():
    found = [held_out(TunedNaiveBayes().fit(*table(300, 0, seed))) for seed in range(4)]
    assert np.mean([x.accuracy - x.prior_accuracy for x in found]) < 0.01


def test_related_rows_are_held_out_together():
    X, y = table(150, 0, 0)
    rows = {f"x{i}": column.repeat(4) for i, column in enumerate(X.T)}
    model = TunedNaiveBayes(group="patient").fit(
        rows | {"patient": np.arange(600) // 4}, y.repeat(4)
    )
    assert held_out(model).accuracy < held_out(model).prior_accuracy + 0.05


def test_too_few_rows_give_no_figure():
    assert held_out(TunedNaiveBayes().fit(*table(20, 1.5, 0))) is None


def test_few_rows_of_many_classes_are_not_judged_far_worse_than_they_do():
    gaps = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        y = rng.integers(25, size=3600)
        x = rng.normal(size=(25, 12))[y] + rng.normal(size=(3600, 12))
        x = x @ (np.eye(12) + 0.3 * rng.normal(size=(12, 12)))
        model = TunedNaiveBayes().fit(x[:600], y[:600])
        truth = -model.predict_log_proba(x[600:])[np.arange(3000), y[600:]].mean()
        gaps.append(held_out(model).log_loss - truth)
    assert -0.05 < np.mean(gaps) < 0.15
