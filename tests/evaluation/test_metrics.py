import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics as peer

from deciban.evaluation import metrics


@given(st.integers(0, 10**6), st.integers(2, 5), st.booleans())
def test_every_metric_equals_scikit_learns(seed, n_classes, weighted):
    random = np.random.default_rng(seed)
    truth = np.r_[np.arange(n_classes), random.integers(n_classes, size=40)]
    # Small whole numbers make ties, which the area under the curve must halve.
    odds = random.integers(1, 4, (len(truth), n_classes))
    p = odds / odds.sum(axis=1, keepdims=True)
    chosen, w = p.argmax(axis=1), random.uniform(0.1, 3, len(truth)) if weighted else None
    confusion = metrics.confusion_matrix(chosen, truth, n_classes, w)
    scores = p[:, 1] if n_classes == 2 else p
    each = peer.precision_recall_fscore_support(truth, chosen, sample_weight=w, zero_division=0)
    for ours, theirs in [
        (metrics.accuracy(chosen, truth, w), peer.accuracy_score(truth, chosen, sample_weight=w)),
        (confusion, peer.confusion_matrix(truth, chosen, sample_weight=w)),
        (metrics.precision_recall_f1(confusion), each[:3]),
        (
            metrics.balanced_accuracy(confusion),
            peer.balanced_accuracy_score(truth, chosen, sample_weight=w),
        ),
        (metrics.log_loss(p, truth, w), peer.log_loss(truth, p, sample_weight=w)),
        (metrics.brier_score(p, truth, w), peer.brier_score_loss(truth, scores, sample_weight=w)),
        (
            metrics.roc_auc(p, truth, w),
            peer.roc_auc_score(truth, scores, multi_class="ovr", sample_weight=w),
        ),
    ]:
        np.testing.assert_allclose(ours, theirs, rtol=1e-12)


@pytest.mark.parametrize(("right", "rows"), [(0, 5), (8, 10), (990, 1000), (7, 7)])
def test_the_interval_is_wilsons(right, rows):
    expected = binomtest(right, rows).proportion_ci(method="wilson")
    assert metrics.wilson_interval(right / rows, rows) == pytest.approx(expected, abs=1e-12)


P = np.array([[0.95, 0.05], [0.0, 1.0], [0.65, 0.35], [0.35, 0.65]])
TRUTH = np.array([0, 0, 0, 1])


def test_calibration_error_is_the_mean_gap_over_ten_bins():
    # The top bin claims .975 and gets .5; the other claims .65 and gets 1.
    assert metrics.calibration_error(P, TRUTH) == pytest.approx((0.475 + 0.35) / 2)
    weights = np.array([1.0, 1, 3, 3])
    assert metrics.calibration_error(P, TRUTH, weights) == pytest.approx(0.475 / 4 + 0.35 * 3 / 4)


def test_an_impossible_truth_costs_a_finite_loss():
    assert metrics.log_loss(P[1:2], TRUTH[1:2]) == pytest.approx(15 * np.log(10))


def test_coverage_answers_equally_confident_rows_together():
    curve = metrics.coverage(P, P.argmax(axis=1), TRUTH)
    assert curve.confidence.tolist() == [1.0, 0.95, 0.65]
    assert curve.answered.tolist() == [0.25, 0.5, 1.0]
    assert curve.accuracy.tolist() == [0.0, 0.5, 0.75]


def test_one_class_has_no_roc_curve():
    assert np.isnan(metrics.roc_auc(P[:3], TRUTH[:3]))
