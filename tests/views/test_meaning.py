import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression

from deciban import DecibanError, DecibanWarning, NaiveBayes, TunedNaiveBayes, evaluate
from deciban.encoders import encoder as memory
from deciban.kernels.logistic import fit_logistic, probabilities
from deciban.model import sample

from ..topics import Bag, rows, write_encoder

SEEN, UNSEEN = slice(4), slice(4, None)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def model(folder):
    return TunedNaiveBayes(meaning=folder).fit(rows(20, words=SEEN), "label")


def blobs(n, seed, centres):
    rng = np.random.default_rng(seed)
    labels = np.arange(n) % len(centres)
    return np.array(centres)[labels] + rng.normal(size=(n, len(centres[0]))), labels


@pytest.mark.parametrize("n", [1, 3, 20])
def test_meaning_knows_words_that_training_never_had(folder, n):
    train, test = rows(n, words=SEEN), rows(40, seed=1, words=UNSEEN)
    assert TunedNaiveBayes().fit(train, "label").score(test, "label") < 0.6
    assert TunedNaiveBayes(meaning=folder).fit(train, "label").score(test, "label") > 0.9


def test_one_row_equals_a_batch_and_an_empty_text_gives_no_evidence(model):
    texts = [*rows(3, seed=1)["text"], "zzz", " ", "", None]
    singly = [list(model.predict_proba_one({"text": text}).values()) for text in texts]
    np.testing.assert_allclose(singly, model.predict_proba({"text": texts}), atol=1e-12)
    assert not any(e.decibans for e in model.explain({"text": " "}).evidence if e.column == "text")


def test_evidence_lies_on_the_words_and_adds_up(model):
    found = model.explain("Help, my shipments today!")
    assert (found.label, found.evidence[0].value) == ("parcel", "shipments")
    assert not found.evidence[0].note
    assert found.prior + sum(e.decibans for e in found.evidence) == pytest.approx(found.total)
    assert dict(found.texts["text"])["shipments"] == found.evidence[0].decibans


def test_an_untuned_model_lists_each_word_once(folder):
    found = TunedNaiveBayes(meaning=folder).fit(rows(1), "label").explain("my, please help")
    assert sorted(e.value for e in found.evidence) == ["(meaning)", ",", "help", "my", "please"]


def test_an_objects_evidence_is_one_item():
    found = TunedNaiveBayes(meaning=Bag()).fit(rows(9, words=SEEN), "label").explain("my van")
    assert (found.label, found.evidence[0].value) == ("parcel", "(meaning)")
    assert found.prior + sum(e.decibans for e in found.evidence) == pytest.approx(found.total)


def test_updating_merging_and_forgetting(model):
    test, more = rows(9, seed=1), rows(9, seed=2, classes=["travel", "money"], words=SEEN)
    before = model.predict_proba(test)
    merged = model.merge(model.blank().partial_fit(more))
    model.partial_fit(more)
    for each in (model, merged):
        assert each.score(rows(30, seed=3, classes=["travel"], words=UNSEEN)) > 0.8
    assert np.abs(model.forget(more).predict_proba(test) - before).mean() < 0.02


def test_vectors_that_were_never_learned_cannot_be_forgotten():
    model = NaiveBayes().fit({"v": [[1.0, -1], [2, -1], [3, -1], [0, 1]]}, list("aaab"))
    with pytest.raises(DecibanError, match="variance would fall below zero"):
        model.forget({"v": [[2.0, 3]]}, ["a"])
    with pytest.raises(DecibanError, match="not the vectors that it learned"):
        model.forget({"v": [[0.0, 2]]}, ["b"])


def test_no_text_is_encoded_twice(monkeypatch):
    monkeypatch.setattr(memory, "RESTING_BYTES", 0)
    monkeypatch.setattr(sample, "MOST_ROWS", 60)
    table = rows(40)
    table["label"][-9:] = [None] * 9
    TunedNaiveBayes(meaning=(bag := Bag()), unlabelled=True).fit(table, "label")
    assert set(bag.seen.values()) == {1} and set(table["text"]) <= set(bag.seen)
    evaluate(TunedNaiveBayes(meaning=(bag := Bag()), unlabelled=True), table, "label", folds=3)
    assert set(bag.seen.values()) == {1} and set(table["text"]) <= set(bag.seen)


def test_exports_refuse_an_encoder_and_name_the_way_round(model, tmp_path):
    with pytest.raises(DecibanError, match=r"'text' is read by a sentence encoder.*'embedding'"):
        model.to_sql("t", "duckdb")
    with pytest.raises(DecibanError, match="'embedding'"):
        model.to_onnx(tmp_path / "model.onnx")


def test_meaning_needs_a_text_column():
    with pytest.raises(DecibanError, match="no text column for meaning"):
        TunedNaiveBayes(meaning=True).fit({"x": [1.5, 2.5]}, ["a", "b"])


def test_the_textbook_model_is_a_normal_with_a_shrunk_covariance():
    x, y = blobs(30, 0, [[0, 0], [2, -1]])
    means = np.array([x[y == c].mean(axis=0) for c in (0, 1)])
    covariance = ((x - means[y]).T @ (x - means[y]) + 4 * x.var(axis=0).mean() * np.eye(2)) / 32
    expected = [stats.multivariate_normal(mean, covariance).logpdf(x) for mean in means]
    found = NaiveBayes(columns="embedding").fit(x, y).predict_joint_log_proba(x)
    np.testing.assert_allclose(found, np.transpose(expected) + np.log(0.5))


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-4, 0), (50, 1000)])
def test_an_embedding_nears_the_best_possible_on_any_scale(scale, offset):
    centres = [[-2, 0, 0], [0, 0, 0], [2, 0, 0], [0, 2, 1]]
    (x, y), (test, truth) = blobs(400, 0, centres), blobs(2000, 1, centres)
    model = TunedNaiveBayes(columns="embedding").fit(x * scale + offset, y)
    best = probabilities(-((test[:, None] - np.array(centres)) ** 2).sum(axis=2) / 2)
    found = model.predict_proba(test * scale + offset)
    assert np.log(best / found)[np.arange(2000), truth].mean() < 0.04


def test_lists_with_negative_numbers_are_embeddings_and_broken_ones_are_noted():
    x, y = blobs(60, 0, [[0, 0], [3, -3]])
    model = TunedNaiveBayes().fit({"v": x.tolist()}, y)
    assert model.kinds_ == {"v": "embedding"}
    with pytest.warns(DecibanWarning, match="Took 1 embedding in column 'v'"):
        found = model.predict_proba({"v": [[3.0, np.inf], None]})
    np.testing.assert_array_equal(found[0], found[1])


def test_logistic_regression_agrees_with_scikit_learn():
    x, y = blobs(90, 0, [[0, 0], [2, 0], [0, 2]])
    expected = LogisticRegression(C=0.5, fit_intercept=False).fit(x, y).predict_proba(x)
    x, targets = x.astype(np.float32), np.eye(3, dtype=np.float32)[y]
    slopes = fit_logistic(x, targets, np.ones(90), np.zeros((90, 3)), ridge=2.0)
    np.testing.assert_allclose(probabilities(x @ slopes), expected, atol=0.03)
