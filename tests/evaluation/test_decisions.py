import json
import pickle

import numpy as np
import pytest
from scipy.stats import binomtest, ks_2samp
from sklearn import metrics as peer

from deciban import DecibanError, NaiveBayes, TunedNaiveBayes, evaluate, read
from deciban.evaluation import Evaluation
from deciban.model.decisions import Cut


def answered(p, truth, weights=None, groups=None):
    """An evaluation in which the second class, the positive one, has these probabilities."""
    p, truth = np.asarray(p, float), np.asarray(truth, int)
    both, rows = np.column_stack([1 - p, p]), np.arange(len(p))
    answers, weights = (
        (truth, both.argmax(1), both),
        np.ones(len(p)) if weights is None else weights,
    )
    return Evaluation(["no", "yes"], *answers, rows, weights, groups, positive_at=1)


def calibrated(n, seed):
    random = np.random.default_rng(seed)
    p = random.beta(0.3, 0.5, n)
    return p, random.random(n) < p


@pytest.mark.parametrize("weighted", [False, True])
def test_ranking_measures_equal_scikit_learns(weighted):
    p, truth = calibrated(300, 0)
    p, w = p.round(1), np.random.default_rng(1).integers(1, 4, 300) * 1.0 if weighted else None
    result = answered(p, truth, w)
    assert result.average_precision == pytest.approx(
        peer.average_precision_score(truth, p, sample_weight=w), rel=1e-12
    )
    p, truth = (x.repeat(w.astype(int) if weighted else 1) for x in (p, truth))
    assert result.ks == pytest.approx(ks_2samp(p[truth], p[~truth]).statistic, rel=1e-12)


def test_the_positive_class_is_the_rarer_of_two_or_the_one_named(tickets):
    rows = {"x": [0, 1, 5, 2, 3, 4, 6, 7, 2.5, 8], "y": list("aaaabbbbbb")}
    for named, at in [(None, 0), ("b", 1)]:
        result = evaluate(NaiveBayes(), rows, "y", folds=2, positive=named)
        found = result.predictions
        expected = peer.average_precision_score(found.truth == at, found.probabilities[:, at])
        assert (result.positive, result.average_precision) == ("ab"[at], pytest.approx(expected))
    many = evaluate(NaiveBayes(), tickets, "team")
    found = many.predictions
    macro = peer.average_precision_score(found.truth, found.probabilities)
    assert many.positive is None and many.average_precision == pytest.approx(macro)
    with pytest.raises(DecibanError, match="Name it with --positive"):
        many.lift()
    with pytest.raises(DecibanError, match="Did you mean 'sales'"):
        evaluate(NaiveBayes(), tickets, "team", positive="sale")


def test_an_interval_holds_a_brier_score_above_one():
    truth = np.arange(60) % 3
    wrong = (truth + (np.arange(60) >= 12)) % 3
    result = Evaluation(list("abc"), truth, wrong, np.eye(3)[wrong], np.arange(60), np.ones(60))
    low, high = result.intervals["brier_score"]
    assert 1 < low < result.brier_score == pytest.approx(1.6) and 1.6 < high <= 2


def test_lift_shares_tied_rows_between_bands():
    result = answered([0.9, 0.8, 0.8, 0.4, 0.3, 0.2], [1, 1, 0, 0, 1, 0])
    table = [(x.positives, x.lift, x.gain, x.cumulative_lift) for x in result.lift(3)]
    np.testing.assert_allclose(table, [(1.5, 1.5, 0.5, 1.5), (0.5, 0.5, 2 / 3, 1), (1, 1, 1, 1)])
    assert [x.min_probability for x in result.lift(3)] == [0.8, 0.4, 0.2]
    assert len(json.loads(json.dumps(result.to_json(), allow_nan=False))["lift"]) == 10


def test_the_cut_is_the_lowest_whose_margin_reaches_the_target():
    p = np.repeat([0.987, 0.8765, 0.6], 100)
    result = answered(p, np.r_[np.ones(195), np.zeros(55), np.ones(50)])
    # 195 of 200 are right, and the margin is two standard errors.
    least = binomtest(195, 200).proportion_ci(0.9545, "wilson").low
    found = result.threshold(accuracy=least - 1e-5)
    assert (found.min_confidence, found.coverage, found.accuracy) == (0.87, 2 / 3, 0.975)
    assert result.threshold(accuracy=least + 1e-5).min_confidence == 0.98
    assert result.threshold(accuracy=0.7).min_confidence == 0
    flagged = result.threshold(recall=0.7)
    assert (flagged.min_confidence, flagged.precision, flagged.recall) == (0.87, 0.975, 195 / 245)
    assert result.threshold(recall=1).coverage == 1
    with pytest.raises(DecibanError, match=r"No cut reaches 99% accuracy.* is 96\.1%"):
        result.threshold(accuracy=0.99)


@pytest.mark.parametrize("measure", ["accuracy", "precision", "recall"])
def test_the_promise_holds_on_new_rows(measure):
    results = []
    for seed in range(100):
        cut = answered(*calibrated(1500, seed)).threshold(**{measure: 0.9}).min_confidence
        p, truth = calibrated(6000, 1000 + seed)
        reached = {
            "accuracy": ((p > 0.5) == truth)[np.maximum(p, 1 - p) >= cut],
            "precision": truth[p >= cut],
            "recall": p[truth] >= cut,
        }[measure].mean()
        results.append(reached)
    assert np.quantile(results, 0.1) >= 0.9 and np.mean(results) < 0.94


def test_copies_and_the_scale_of_weights_do_not_shrink_the_margin():
    p, truth = calibrated(600, 0)
    plain = answered(p, truth).threshold(accuracy=0.9).coverage
    assert answered(p, truth, np.full(600, 50.0)).threshold(accuracy=0.9).coverage == plain
    copies = p.repeat(5), truth.repeat(5)
    grouped = answered(*copies, groups=np.arange(600).repeat(5))
    assert grouped.threshold(accuracy=0.9).coverage == plain
    assert answered(*copies).threshold(accuracy=0.9).coverage > plain


@pytest.mark.parametrize(
    "wanted", [{}, {"accuracy": 0.9, "recall": 0.9}, {"accuracy": 95}, {"precision": "high"}]
)
def test_a_target_must_be_one_share(wanted):
    with pytest.raises(DecibanError, match=r"0\.95"):
        answered(*calibrated(50, 0)).threshold(**wanted)


def test_decide_answers_the_rows_that_the_threshold_counted(tickets):
    old, new = read(tickets).take(range(400)), read(tickets).take(range(400, 800))
    model = NaiveBayes().fit(old, "team")
    found = evaluate(model, new).threshold(accuracy=0.9)
    answers = model.decide(new, found.min_confidence)
    assert 0 < found.coverage == np.mean([answer is not None for answer in answers]) < 1


@pytest.mark.filterwarnings("ignore:Skipped 1 row")
@pytest.mark.parametrize("fitted", [False, True])
def test_swapped_labels_come_first_with_their_evidence(fitted):
    texts = ["my invoice is wrong", "the app crashed again", "please reset my password"] * 40
    truth = ["billing", "bugs", "login"] * 40
    labels = [None, *truth[1:]]
    labels[7], labels[51] = "login", "bugs"
    model = TunedNaiveBayes(columns="text")
    rows = {"t": [f"{text} {i}" for i, text in enumerate(texts)]}
    result = evaluate(model.fit({"t": rows["t"][9:]}, truth[9:]) if fitted else model, rows, labels)
    found = sorted(pickle.loads(pickle.dumps(result)).suspects(10), key=lambda one: one.row)
    assert [(x.row, x.label, x.suggested) for x in found] == [
        (7, "login", "bugs"),
        (51, "bugs", "billing"),
    ]
    for one in found:
        odds = 10 * np.log10(one.probability / one.label_probability)
        assert (one.explanation.label, one.explanation.against) == (one.suggested, one.label)
        assert one.explanation.total == pytest.approx(odds)
        assert one.reasons()[0].value in texts[one.row].split()
    assert len(result.suspects(1)) == 1


def test_a_cut_flags_its_class_from_its_probability_and_never_below():
    p = np.array([[0.6, 0.3, 0.1], [0.3, 0.5, 0.2], [0.1, 0.6, 0.3], [0.1, 0.9, 0.0]])
    assert Cut.of({"b": 0.3}, list("abc")).choose(p).tolist() == [1, 1, 1, 1]
    assert Cut.of("b=0.9", list("abc")).choose(p).tolist() == [0, 0, 2, 1]
    for wrong in ("b", "b=2", "b=nan", {"a": 0.1, "b": 0.2}, 0.3, {"b": True}, "d=0.5"):
        with pytest.raises(DecibanError, match="The cut"):
            Cut.of(wrong, list("abc"))
