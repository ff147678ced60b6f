import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import binomtest
from sklearn import metrics as peer
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB, MultinomialNB

from deciban import DecibanError, DecibanWarning, NaiveBayes, TunedNaiveBayes, evaluate


@pytest.fixture
def data():
    random = np.random.default_rng(0)
    y = random.choice(3, 150, p=[0.5, 0.3, 0.2])
    return random.poisson(3 + 2 * np.eye(3)[y]), y


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_cross_validation_equals_scikit_learns_on_the_same_folds(data, weighted, is_sparse):
    X, y = data
    X, theirs = (
        (sparse.csr_array(X), MultinomialNB()) if is_sparse else (X, GaussianNB(var_smoothing=0))
    )
    w = np.random.default_rng(1).uniform(0.5, 2, len(y)) if weighted else None
    result = evaluate(NaiveBayes(), X, y, sample_weight=w)
    split = PredefinedSplit(result.predictions.folds)
    p = cross_val_predict(
        theirs, X, y, cv=split, method="predict_proba", params={"sample_weight": w}
    )
    chosen, weights = p.argmax(axis=1), {"sample_weight": w}
    np.testing.assert_allclose(result.predictions.probabilities, p, atol=1e-9)
    assert result.accuracy == pytest.approx(peer.accuracy_score(y, chosen, **weights))
    assert result.balanced_accuracy == pytest.approx(
        peer.balanced_accuracy_score(y, chosen, **weights)
    )
    assert result.log_loss == pytest.approx(peer.log_loss(y, p, **weights))
    assert result.brier_score == pytest.approx(peer.brier_score_loss(y, p, **weights))
    np.testing.assert_allclose(result.confusion, peer.confusion_matrix(y, chosen, **weights))
    each = [(x.precision, x.recall, x.f1, x.rows) for x in result.per_class.values()]
    np.testing.assert_allclose(
        np.transpose(each), peer.precision_recall_fscore_support(y, chosen, **weights)
    )
    shares = np.bincount(y, w) / np.bincount(y, w).sum()
    assert result.baseline.accuracy == pytest.approx(shares.max())
    assert result.baseline.log_loss == pytest.approx(-shares @ np.log(shares))
    assert result.baseline.roc_auc == pytest.approx(0.5)


def test_folds_are_stratified_and_follow_the_seed(data):
    folds = [evaluate(NaiveBayes(), *data, folds=4, seed=s).predictions.folds for s in (0, 0, 1)]
    assert np.ptp(pd.crosstab(folds[0], data[1]).to_numpy(), axis=0).max() <= 1
    assert (folds[0] == folds[1]).all() and (folds[0] != folds[2]).any()


def test_nothing_is_learned_from_the_rows_held_out():
    random = np.random.default_rng(0)
    words = [" ".join(f"w{w}" for w in random.integers(3000, size=8)) for _ in range(400)]
    y = random.integers(2, size=400)
    assert NaiveBayes().fit(words, y).score(words, y) > 0.95
    for model in (NaiveBayes(), TunedNaiveBayes(), NaiveBayes().fit(words, y)):
        assert evaluate(model, words, y, folds=3).accuracy < 0.6


def test_groups_stay_together_and_widen_the_interval():
    random = np.random.default_rng(0)
    person = np.arange(60).repeat(10)
    y = random.integers(2, size=60)[person]
    rows = {"person": person, "name": [f"name {p}" for p in person], "y": y}
    model = NaiveBayes(columns={"name": "category"})
    assert evaluate(model, rows, "y", group=np.arange(600)).accuracy == 1
    result = evaluate(model, rows, "y", group="person")
    folds = result.predictions.folds
    assert (folds.reshape(60, 10) == folds[::10, None]).all()
    assert np.ptp(pd.crosstab(folds, y).to_numpy(), axis=0).max() <= 10
    # With the group's column ignored and every name new, a fold has one answer.
    assert all(np.ptp(result.predictions.probabilities[folds == f, 0]) == 0 for f in range(5))
    interval = binomtest(round(60 * result.accuracy), 60).proportion_ci(method="wilson")
    assert result.accuracy_interval == pytest.approx(interval)
    assert (evaluate(model, rows, "y", group=person).predictions.folds == folds).all()
    assert model.columns == {"name": "category"} and not hasattr(model, "model_")


def test_near_copies_do_not_flatter_a_tuned_model():
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 6)).repeat(4, axis=0) + 0.03 * random.normal(size=(800, 6))
    y = random.integers(2, size=200).repeat(4)
    result = evaluate(TunedNaiveBayes(), X, y, folds=2)
    folds = result.predictions.folds.reshape(200, 4)
    assert (folds == folds[:, :1]).mean() > 0.95 and result.accuracy < 0.6
    assert "kept in one fold" in str(result)
    assert (evaluate(NaiveBayes(), X, y, folds=2).predictions.folds == folds.ravel()).all()
    assert "cop" not in str(evaluate(TunedNaiveBayes(), X[::4], y[::4], folds=2))


def test_the_model_and_the_evaluation_share_their_group():
    random = np.random.default_rng(0)
    X = random.normal(size=(100, 6)).repeat(4, axis=0) + 0.2 * random.normal(size=(400, 6))
    rows = {f"m{j}": x for j, x in enumerate(X.T)} | {"patient": np.arange(400) // 4}
    y = random.integers(2, size=100).repeat(4)
    own = evaluate(TunedNaiveBayes(group="patient"), rows, y, folds=2).predictions
    given = evaluate(TunedNaiveBayes(), rows, y, folds=2, group="patient").predictions
    assert not np.ptp(own.folds.reshape(100, 4), axis=1).any()
    np.testing.assert_allclose(own.probabilities, given.probabilities)


def test_rows_without_a_label_or_a_weight_are_left_out():
    rows = {"x": [0, 9, 1, 2, 99, 10, 11, 12], "y": ["a", None, "a", "a", "a", "b", "b", "b"]}
    rows["w"] = [1, None, 1, 1, 0, 1, 1, 1]
    with pytest.warns(DecibanWarning, match="Skipped 1 row without a label"):
        result = evaluate(NaiveBayes(), rows, "y", folds=3, sample_weight="w")
    assert result.predictions.rows.tolist() == [0, 2, 3, 5, 6, 7]
    assert result.confusion.tolist() == [[3, 0], [0, 3]]


def test_a_class_of_one_row_keeps_its_cost_valid_and_is_noted():
    rows = {"x": [0, 1, 2, 3, 10, 11, 12, 13, 50], "y": list("bbbbcccca")}
    result = evaluate(NaiveBayes(costs={("a", "b"): 5}), rows, "y", folds=2)
    assert result.confusion[1:].tolist() == [[0, 4, 0], [0, 0, 4]]
    assert result.per_class["a"].recall == 0
    assert "Every row of 'a' is in one fold" in " ".join(result.notes)


def test_a_fitted_model_on_new_rows():
    model = NaiveBayes().fit({"x": [0, 2, 4, 6], "y": list("AABB")}, "y")
    with pytest.warns(DecibanWarning, match="never seen the class 'C'"):
        result = evaluate(model, {"x": [2, 4, 2, 3], "y": list("ABBC")})
    assert result.classes == ["A", "B", "C"]
    assert result.confusion.tolist() == [[1, 0, 0], [1, 1, 0], [1, 0, 0]]
    assert result.log_loss == pytest.approx(-np.log([0.982014, 0.982014, 0.017986, 1e-15]).mean())
    assert not result.in_sample
    one_class = evaluate(model, {"x": [2], "y": ["A"]}).to_json()
    assert json.loads(json.dumps(one_class, allow_nan=False))["roc_auc"] is None


def test_training_rows_are_recognised(data):
    result = evaluate(NaiveBayes().fit(*data), *data)
    assert result.in_sample and "flatter" in str(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "folds is 1"),
        ({"folds": 9}, "9 folds need"),
        ({"group": [1, 1, 2, 2]}, "as many groups"),
        ({"group": [1, 2]}, "group has 2 values"),
        ({"group": "y", "folds": 2}, "also the target"),
        ({"y": None}, "needs labels"),
        ({"y": list("aaaa"), "folds": 2}, "nothing to tell apart"),
        ({"model": "tickets.csv"}, "takes a model first"),
        ({"model": NaiveBayes().fit({"x": [1, 2]}, ["p", "q"])}, "knows only 'p', 'q'"),
    ],
)
def test_mistakes_are_named(options, message):
    given = {"model": NaiveBayes(), "X": {"x": [1, 2, 3, 4], "y": list("aabb")}, "y": "y"}
    with pytest.raises(DecibanError, match=message):
        evaluate(**given | options)


@pytest.mark.parametrize("own", [None, "site"])
@pytest.mark.parametrize("n_sites", [2, 3])
def test_a_tuned_model_can_leave_out_one_of_very_few_groups(n_sites, own):
    site, y = np.arange(60) % n_sites, np.arange(60) // 30
    table = {"x": 10.0 * y + np.linspace(0, 1, 60), "site": site}
    result = evaluate(TunedNaiveBayes(group=own), table, y, group="site", folds=n_sites)
    assert len(set(zip(site, result.predictions.folds, strict=True))) == n_sites
    assert result.accuracy > 0.9


def test_an_empty_date_column_does_not_stop_cross_validation():
    table = {"x": [0, 1, 2, 3, 10, 11, 12, 13], "when": [None] * 8}
    model = NaiveBayes(columns={"when": "date"})
    assert evaluate(model, table, list("aaaabbbb"), folds=2).accuracy == 1


def test_copies_do_not_limit_the_number_of_folds():
    y = np.arange(42) % 21 // 11
    table = {"x": 10.0 * y + (np.arange(42) % 21 + 1) / 23}
    assert evaluate(TunedNaiveBayes(), table, y, folds=22).n_folds == 22


def test_a_monotone_class_may_be_absent_from_the_first_period():
    y = ["good", "fair"] * 10 + ["good", "bad"] * 20
    table, model = {"x": np.arange(60) % 2 + 0.5}, TunedNaiveBayes(monotone={"x": "bad"})
    result = evaluate(model, table, y, time=np.arange(60), folds=2)
    assert "No row of 'bad' comes before period 1, whose model lacked it." in result.notes
    with pytest.raises(DecibanError, match="'bda', which is an unknown class"):
        evaluate(model.set_params(monotone={"x": "bda"}), table, y, folds=2)
