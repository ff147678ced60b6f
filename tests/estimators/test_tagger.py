import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import accuracy_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import deciban
from deciban import DecibanError, NaiveBayesTagger, TunedNaiveBayes
from tests.targets import INPUTS, TEST, TRAIN, matrix

X, NEW = TRAIN[INPUTS], TEST[INPUTS][:600]
LISTS = [cell.split("|") if cell else [] for cell in TRAIN.tags]
MATRIX, TRUTH = (matrix(rows.tags) for rows in (TRAIN, TEST[:600]))


@pytest.fixture(scope="module")
def model():
    return NaiveBayesTagger().fit(X, LISTS)


ONE_CLASS = [
    "check_classifiers_one_label",
    "check_estimator_sparse_array",
    "check_estimator_sparse_matrix",
    "check_classifiers_train",
]


@parametrize_with_checks(
    [NaiveBayesTagger()],
    expected_failed_checks=lambda _: dict.fromkeys(ONE_CLASS, "It wants one class for each row."),
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_each_tag_has_its_own_calibrated_probability(model):
    assert model.classes_.tolist() == ["fire", "large", "theft", "water"]
    assert model.class_count_.tolist() == MATRIX.sum().tolist()
    given, p = model.predict(NEW), model.predict_proba(NEW)
    assert (given[:, [0, 2, 3]] == TRUTH[["fire", "theft", "water"]]).all(axis=None)
    assert np.abs(p[:, 1] - NEW["size"] / 10).mean() < 0.06
    assert (given == (p >= [*model.thresholds_.values()])).all()
    # Half the best F1 that the law of "large" allows, which is 3 - √5.
    assert model.thresholds_["large"] == pytest.approx((3 - 5**0.5) / 2, abs=0.03)
    assert model.score(NEW, TEST.tags[:600]) == accuracy_score(TRUTH, given)
    rows = {"size": [0, 0], "region": ["north"] * 2, "text": ["our house", "smoke and a leak"]}
    assert model.tags(rows) == [[], ["fire", "water"]]
    assert np.allclose([*model.predict_proba_one(NEW.iloc[0].to_dict()).values()], p[0])
    assert np.allclose(np.exp(model.predict_log_proba(NEW)), p)


@pytest.mark.parametrize(
    "y",
    [
        TRAIN.tags,
        TRAIN.tags.str.replace("|", ", ").replace("", None),
        [str(tags) for tags in LISTS],
        pd.Series(map(set, LISTS)),
        MATRIX,
        MATRIX.to_numpy().tolist(),
        sparse.csr_array(MATRIX.to_numpy()),
    ],
    ids=["bars", "commas", "brackets", "sets", "frame", "lists of 0 and 1", "sparse"],
)
def test_every_way_to_give_tags_makes_the_same_model(model, y):
    found = NaiveBayesTagger().fit(X, y).predict_proba(NEW)
    assert np.abs(found - model.predict_proba(NEW)).max() < 1e-3


def test_a_sparse_matrix_of_counts_is_learned_from():
    noise = np.random.default_rng(0).poisson(0.3, (len(X), 20))
    counts = sparse.csr_array(np.hstack([MATRIX.to_numpy(), noise]))
    model = NaiveBayesTagger().fit(counts[:600], MATRIX[:600])
    assert (model.predict(counts[600:]) == MATRIX[600:]).mean(axis=None) > 0.95


def test_a_matrix_keeps_its_columns_even_if_empty():
    y = np.zeros((len(X), 12), int)
    y[:, 10], y[:, 2] = MATRIX.fire, MATRIX.water
    model = NaiveBayesTagger().fit(X, y)
    assert model.classes_.tolist() == list(range(12))
    assert (model.predict(X) == y).all()
    with pytest.raises(DecibanError, match="3 columns"):
        model.partial_fit(X, y[:, :3])


def test_a_text_is_cut_once_however_many_tags_it_has(model, monkeypatch):
    from deciban.kernels import tokens

    split, sizes = tokens.split, []
    monkeypatch.setattr(tokens, "split", lambda x, *more: sizes.append(len(x)) or split(x, *more))
    model.snapshot().partial_fit(X[:100], LISTS[:100], again=True)
    assert set(sizes) == {100}


def test_an_explanation_adds_up_to_the_odds_of_a_tag(model):
    row = {"size": 2.0, "region": "north", "text": "the house was burnt"}
    why, p = model.explain(row, "theft"), model.predict_proba_one(row)["theft"]
    assert (why.label, why.against, why.probability) == ("theft", "not theft", pytest.approx(p))
    assert why.prior == pytest.approx(10 * np.log10(MATRIX.theft.sum() / (1 - MATRIX.theft).sum()))
    total = why.prior + sum(item.decibans for item in why.evidence)
    assert total == pytest.approx(10 * np.log10(p / (1 - p)))
    assert (model.explain(row).label, model.explain(row).evidence[0].value) == ("fire", "burnt")
    words = {marker.value for marker in model.strongest("water", most=3)}
    assert words == {"leak", "flood", "wet"}
    assert [x.column for x in model.rank_columns()] == ["text", "size", "region"]


def test_it_merges_forgets_saves_and_retunes(model, tmp_path):
    p = model.predict_proba(NEW)
    first, second = (model.blank().partial_fit(X[part], LISTS[part]) for part in np.s_[:400, 400:])
    assert np.abs(first.merge(second).predict_proba(NEW) - p).mean() < 0.02
    storms = NEW[:60].assign(text="hail and gales"), [["storm", "water"]] * 60
    more = model.snapshot().partial_fit(*storms)
    assert "storm" in more.tags(storms[0][:1])[0]
    assert "storm" not in {tag for tags in more.tags(NEW) for tag in tags}
    assert np.abs(more.forget(*storms).predict_proba(NEW) - p).mean() < 0.02
    model.save(tmp_path / "model")
    loaded = deciban.load(tmp_path / "model")
    assert np.allclose(loaded.predict_proba(NEW), p)
    assert loaded.thresholds_ == model.thresholds_
    assert np.allclose(loaded.retune(X, LISTS).predict_proba(NEW), p)
    assert np.abs(loaded.retune(X[:300], LISTS[:300]).predict_proba(NEW) - p).mean() < 0.03


def test_rows_are_forgotten_only_with_their_own_tags(model):
    at = LISTS.index(["fire", "large"])
    with pytest.raises(DecibanError, match="Nothing was changed"):
        model.snapshot().forget(X[at : at + 1], [["theft"]])


def test_thresholds_can_be_given(model):
    assert model.snapshot().set_params(threshold=0).predict(NEW[:2]).all()
    assert model.snapshot().set_params(threshold={"fire": 1}).thresholds_ == model.thresholds_ | {
        "fire": 1
    }
    with pytest.raises(DecibanError, match="unknown tag"):
        model.snapshot().set_params(threshold={"fier": 0.2}).predict(NEW)


def test_a_tag_that_nothing_predicts_goes_on_few_rows():
    noise = np.random.default_rng(5).random(len(X)) < 0.25
    model = NaiveBayesTagger().fit(X, [["odd"] * int(has) for has in noise])
    assert model.predict(NEW).mean() < 0.02


def test_drift_counts_each_row_once(model):
    found = model.drift(NEW)
    assert not found.shifted
    assert found.training_shares == pytest.approx(MATRIX.mean().to_dict())
    assert found.class_shares == pytest.approx(TRUTH.mean().to_dict(), abs=0.04)


def test_classes_that_look_like_tags_train_with_a_note():
    model = TunedNaiveBayes().fit(TRAIN[["size", "tags"]].replace("", "none")[:200], "tags")
    assert any("--target-kind tags" in note for note in model.notes_)
