import warnings

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from deciban import DecibanError, DecibanWarning, TunedNaiveBayes, evaluate, load
from deciban.model import sample

from ..topics import CLASSES, Bag, rows, write_encoder

DESCRIPTIONS = {"a": "my password is locked", "b": "invoice or refund", "c": "package delivery"}


@pytest.fixture(autouse=True)
def _no_warnings():
    with warnings.catch_warnings(action="error"):
        yield


def partly_labelled(labelled, others):
    return {
        "text": labelled["text"] + others["text"],
        "label": labelled["label"] + [None] * len(others["text"]),
    }


def test_descriptions_alone_classify_and_say_that_they_are_not_calibrated():
    test = rows(30)
    model = TunedNaiveBayes(meaning=Bag(), descriptions=DESCRIPTIONS).fit(test["text"], [None] * 90)
    assert model.score(test["text"], list("abc") * 30) > 0.9
    assert model.class_count_.tolist() == [1, 1, 1]
    assert "not calibrated" in " ".join(model.notes_)


def test_descriptions_need_no_column_of_labels_and_no_encoder():
    model = TunedNaiveBayes(descriptions=DESCRIPTIONS).fit({"text": rows(2)["text"]})
    assert model.predict({"text": ["a refund", "password"]}).tolist() == ["b", "a"]


@pytest.mark.parametrize("n", [1, 4, 30])
def test_a_class_that_has_only_a_name_is_still_predicted(n):
    model = TunedNaiveBayes(meaning=Bag(), descriptions=["travel", *CLASSES]).fit(rows(n), "label")
    assert model.class_count_.tolist() == [n + 1, n + 1, n + 1, 1]
    assert model.score(rows(40, seed=1, classes=["travel"])) > 0.7
    assert model.score(rows(40, seed=1)) > 0.9


@pytest.mark.parametrize("most_rows", [60, 1000])
def test_descriptions_are_counted_once_through_sampling_saving_and_retuning(
    most_rows, monkeypatch, tmp_path
):
    monkeypatch.setattr(sample, "MOST_ROWS", most_rows)
    table = rows(40) | {"size": np.arange(120.0) % 7, "plan": ["x", "y"] * 60}
    TunedNaiveBayes(descriptions={"travel": "a flight"}).fit(table, "label").save(tmp_path / "m")
    model = load(tmp_path / "m").retune(table)
    assert model.class_count_.tolist() == [40, 40, 40, 1]
    assert model.retune({name: cells[:90] for name, cells in table.items()}).score(table) > 0.9
    assert model.forget(table).classes_.tolist() == ["travel"]


def test_cross_validation_keeps_a_class_that_has_only_a_description():
    result = evaluate(TunedNaiveBayes(descriptions={"boats": "trip"}), rows(20), "label", folds=2)
    assert result.accuracy > 0.9
    np.testing.assert_allclose(result.predictions.probabilities.sum(axis=1), 1)


def test_mistakes_in_descriptions():
    with pytest.raises(TypeError, match="descriptions must be a mapping"):
        TunedNaiveBayes(descriptions="money").fit(rows(2), "label")
    with pytest.raises(DecibanError, match="no text column for the descriptions"):
        TunedNaiveBayes(descriptions=["a", "b"]).fit({"x": [1.5, 2.5]}, ["a", "b"])
    with pytest.warns(DecibanWarning, match="'Money' made a class of its own"):
        TunedNaiveBayes(descriptions=["Money"]).fit(rows(2), "label")


def test_unlabelled_rows_teach_words_that_no_labelled_row_has(tmp_path):
    labelled, test = rows(4), rows(50, seed=2)
    alone = TunedNaiveBayes().fit(labelled, "label").score(test)
    table = partly_labelled(labelled, rows(200, seed=1))
    model = TunedNaiveBayes(unlabelled=True).fit(table, "label")
    assert model.score(test) > alone + 0.05
    assert "Learned from 600 rows without a label" in " ".join(model.notes_)
    assert model.class_count_.tolist() == [4, 4, 4]
    model.save(tmp_path / "m")
    expected = model.predict_proba(test)
    np.testing.assert_allclose(load(tmp_path / "m").predict_proba(test), expected)
    one = model.predict_proba_one({"text": test["text"][0]})
    np.testing.assert_allclose(list(one.values()), expected[0])
    found = model.explain(test["text"][0])
    assert found.prior + sum(e.decibans for e in found.evidence) == pytest.approx(found.total)
    assert "invoice" in model.to_sql("t", "duckdb") and "receipt" in model.to_sql("t", "duckdb")


def test_the_first_few_labels_do_not_skew_the_prior():
    table = rows(5, classes=["money"])
    model = TunedNaiveBayes(meaning=Bag(), descriptions=CLASSES).fit(table, "label")
    assert 1 / 3 < np.exp(model._scorer.log_prior[1]) < 0.6  # Its share is 6 of 8.
    model.set_params(priors="uniform")
    np.testing.assert_allclose(np.exp(model._scorer.log_prior), 1 / 3)


def clusters(n, seed):
    """Eight classes that lie apart, but of which a few rows give a poor idea."""
    centres, labels = np.random.default_rng(0).normal(0, 0.55, (8, 60)), np.arange(n) % 8
    return centres[labels] + np.random.default_rng(seed).normal(size=(n, 60)), labels


def test_unlabelled_rows_help_an_embedding_and_outlast_forgetting():
    (x, y), test, more = clusters(1000, 1), clusters(1000, 2), clusters(9, 3)
    alone = TunedNaiveBayes(columns="embedding").fit(x[:40], y[:40])
    model = TunedNaiveBayes(columns="embedding", unlabelled=True).fit(x, [*y[:40], *[None] * 960])
    assert model.score(*test) > alone.score(*test) + 0.02
    before = model.predict_proba(test[0])
    after = model.partial_fit(*more).forget(*more).predict_proba(test[0])
    assert np.abs(after - before).mean() < 0.02


def test_unlabelled_rows_that_mislead_are_left_out_with_a_note():
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    x = rng.normal(size=(60, 2)) + np.outer(2 * y - 1, [1.5, 0])
    pile = rng.normal(0, 0.5, (900, 2)) + np.outer(rng.choice([-1, 1], 900), [0.3, 4])
    model = TunedNaiveBayes(columns="embedding", unlabelled=True)
    model.fit(np.vstack([x, pile]), [*y, *[None] * 900])
    assert "Left out the 900 rows without a label: held-out labels" in " ".join(model.notes_)
    alone = TunedNaiveBayes(columns="embedding").fit(x, y)
    np.testing.assert_allclose(model.predict_proba(x), alone.predict_proba(x), atol=1e-3)


def test_other_kinds_say_that_they_left_unlabelled_rows_out():
    model = TunedNaiveBayes(unlabelled=True).fit({"x": [1.5, 2.5, 3.5]}, ["a", "b", None])
    assert "Left out the 1 row without a label" in " ".join(model.notes_)


def test_minus_one_is_a_class_and_is_noted():
    texts, labels = rows(2)["text"], [0, 1, -1, 0, 1, -1]
    assert not any("-1" in note for note in TunedNaiveBayes().fit(texts, labels).notes_)
    with pytest.warns(DecibanWarning, match="The label -1 is a class like any other"):
        model = TunedNaiveBayes(unlabelled=True).fit(texts, labels)
    assert model.classes_.tolist() == [-1, 0, 1]


def test_the_command_line(deciban, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_encoder(tmp_path / "encoder")
    pyarrow.csv.write_csv(pa.table(partly_labelled(rows(3), rows(30, seed=1))), "rows.csv")
    (tmp_path / "classes.csv").write_text('class,description\ntravel,"flight, hotel"\nmoney,\n')
    flags = ["--encoder", "encoder", "--descriptions", "classes.csv", "--unlabelled"]
    trained = deciban("train", "rows.csv", "-t", "label", "-o", "m.deciban", *flags)
    assert trained.status == 0 and "90 rows without a label" in trained.err
    assert "Skipped" not in trained.err
    assert load("m.deciban").class_count_.tolist() == [3, 4, 3, 1]
    assert deciban("explain", "m.deciban", "--text", "my van").out.startswith("parcel")
    assert deciban("evaluate", "rows.csv", "-t", "label", "--folds", 3, *flags).status == 0
    for command in (["inspect"], ["report", "-o", "page.html"]):
        assert deciban(command[0], "m.deciban", *command[1:]).status == 0
    assert "the tuned" in deciban("train", "rows.csv", "-t", "label", "--plain", "--meaning").err


@pytest.mark.engines
def test_a_cluster_trains_as_one_machine_does(tmp_path, monkeypatch):
    import dask
    import dask.dataframe
    import pandas as pd

    from deciban.cluster import fit_dask

    monkeypatch.setattr(sample, "MOST_ROWS", 60)
    frame = pd.DataFrame(partly_labelled(rows(40), rows(10, seed=1)))
    arguments = {"meaning": write_encoder(tmp_path), "descriptions": ["travel"], "unlabelled": True}
    with dask.config.set(scheduler="processes", num_workers=1):
        parts = dask.dataframe.from_pandas(frame, 3)
        model = fit_dask(TunedNaiveBayes(**arguments), parts, "label")
    assert "30 rows without a label" in " ".join(model.notes_)
    assert model.score(rows(30, seed=2)) > 0.95
    assert model.forget(rows(40)).classes_.tolist() == ["travel"]
