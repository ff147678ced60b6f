"""The tuned model's surface: awkward rows, notes, changes, the file and the command line."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from deciban import DecibanError, TunedNaiveBayes, load
from deciban.model import sample


@pytest.fixture(scope="module")
def fitted(mixed_rows):
    return pickle.dumps(TunedNaiveBayes().fit(*mixed_rows(600)))


@pytest.fixture
def model(fitted):
    return pickle.loads(fitted)


@pytest.fixture(scope="module")
def new(mixed_rows):
    return mixed_rows(50, 9)[0]


def notes(model):
    return " ".join(model.notes_)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks():
    reason = (
        "A repeated row may be a copy, which tuning counts once; a weight says it matters more."
    )
    expected = {f"check_sample_weight_equivalence_on_{s}_data": reason for s in ("dense", "sparse")}
    check_estimator(TunedNaiveBayes(), expected_failed_checks=expected)


def test_the_seed_decides_the_model_and_the_threads_do_not(monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 2000)
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 60_000)
    rows = rng.normal(labels[:, None], size=(60_000, 2))
    one, two, other = (
        TunedNaiveBayes(n_jobs=jobs, random_state=seed).fit(rows, labels).model_.recipe
        for jobs, seed in [(1, 0), (2, 0), (1, 1)]
    )
    assert one == two != other


def test_the_file_and_one_row_give_the_same_answers(model, new, take, tmp_path):
    model.save(tmp_path / "m.deciban")
    loaded, expected = load(tmp_path / "m.deciban"), model.predict_proba(new)
    assert loaded.model_.recipe == model.model_.recipe
    assert loaded.predict_proba(new) == pytest.approx(expected, abs=1e-12)
    for i in range(10):
        one = model.predict_proba_one({name: cells[i] for name, cells in new.items()})
        assert list(one.values()) == pytest.approx(expected[i])


@pytest.mark.parametrize("parameter", [{"pairs": -1}, {"ngrams": 0}, {"random_state": "a"}])
def test_a_bad_parameter_is_named(parameter):
    with pytest.raises(DecibanError, match=next(iter(parameter))):
        TunedNaiveBayes(**parameter).fit([[0.0], [1.0]], [0, 1])


def test_useless_and_wild_columns_and_a_class_of_one_row():
    rng = np.random.default_rng(0)
    labels = np.append(rng.integers(0, 2, 299), 2)
    x = rng.normal(3 * labels)
    rows = {
        "x": x,
        "constant": np.full(300, 7.0),
        "nearly empty": np.append(np.full(299, np.nan), 1.0),
        "huge": rng.normal(size=300) * 1e307,
        "tiny": rng.normal(size=300) * 1e-310,
        "level": ["same"] * 300,
        "text": [None] * 299 + ["one text only"],
    }
    kinds = dict.fromkeys(rows, "number") | {"level": "category", "text": "text"}
    model = TunedNaiveBayes(columns=kinds).fit(rows, labels)
    found = model.predict_proba(rows | {"x": np.append(x[:-2], [1e300, -1e300])})
    assert np.isfinite(found).all() and found.sum(axis=1) == pytest.approx(1)
    assert model.score(rows, labels) > 0.9


def test_units_and_offsets_do_not_matter():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 500)
    x = rng.normal(labels[:, None], size=(500, 2)).round(2)
    expected = TunedNaiveBayes().fit(x, labels).predict_proba(x)
    for moved in (x * 1e-8, x * 1e10, x + 1e9):
        found = TunedNaiveBayes().fit(moved, labels).predict_proba(moved)
        assert found == pytest.approx(expected, abs=1e-3)


def test_too_few_rows_give_a_cautious_model_that_can_grow(mixed_rows, take, log_loss):
    rows, labels = mixed_rows(600)
    kinds = {"text": "text", "level": "category"}
    model = TunedNaiveBayes(columns=kinds).fit(take(rows, range(20)), labels[:20])
    assert "too few rows to tune on (20 distinct" in notes(model)
    losses = [np.log(3), log_loss(model, *mixed_rows(1000, 1))]
    model.partial_fit(take(rows, range(20, 600)), labels[20:])
    losses.append(log_loss(model, *mixed_rows(1000, 1)))
    assert losses == sorted(losses, reverse=True)
    assert losses[-1] < log_loss(model.retune(rows, labels), *mixed_rows(1000, 1)) + 0.02


def test_a_handful_of_rows_are_told_apart():
    model = TunedNaiveBayes().fit({"x": [0, 2, 4, 6]}, list("AABB"))
    assert model.predict_proba({"x": [2]})[0, 0] == pytest.approx(1 / (1 + np.exp(-4)))


def test_one_class_is_a_valid_start():
    model = TunedNaiveBayes().fit(np.arange(100.0)[:, None], ["a"] * 100)
    assert "one class" in notes(model)
    model.partial_fit(np.arange(100.0, 200)[:, None], ["b"] * 100)
    assert model.predict([[5.0], [190.0]]).tolist() == ["a", "b"]


def test_a_leak_is_named_and_a_unique_level_is_not(model, mixed_rows):
    rows, labels = mixed_rows(600)
    rows |= {
        "outcome": np.where(np.arange(600) % 100, labels, "?"),
        "key": list(map(str, range(600))),
    }
    found = notes(TunedNaiveBayes(columns={"key": "category"}).fit(rows, labels))
    assert "Column 'outcome' alone predicts the target almost perfectly" in found
    assert "leak" not in notes(model)


def test_shards_that_share_a_recipe_merge(model, mixed_rows, take, log_loss):
    rows, labels = mixed_rows(600)
    parts = [np.flatnonzero(labels == "c"), np.flatnonzero(labels != "c")]
    first, second = (model.blank().partial_fit(take(rows, p), labels[p]) for p in parts)
    merged = first.merge(second)
    assert merged.class_count_.tolist() == model.class_count_.tolist()
    assert log_loss(merged, *mixed_rows(1000, 1)) < log_loss(model, *mixed_rows(1000, 1)) + 0.05
    assert not merged.notes_
    with pytest.raises(DecibanError, match="tuned apart"):
        model.merge(TunedNaiveBayes().fit(*mixed_rows(600, 1)))


def test_forgetting_undoes_learning(model, mixed_rows, new, tmp_path):
    before = model.predict_proba(new)
    rows, labels = mixed_rows(100, 2)
    rows["level"][0], rows["text"][0], labels[0] = "secret", "secret words", "z"
    model.partial_fit(rows, labels).forget(rows, labels)
    assert np.abs(model.predict_proba(new) - before).mean() < 0.02
    model.save(tmp_path / "m.deciban")
    assert b"secret" not in pickle.dumps(load(tmp_path / "m.deciban"))


def test_a_late_class_is_learned(mixed_rows, take):
    rows, labels = mixed_rows(1200)
    early, late = np.flatnonzero(labels != "b"), np.flatnonzero(labels == "b")
    model = TunedNaiveBayes().fit(take(rows, early), labels[early])
    model.partial_fit(take(rows, late), labels[late])
    rows, labels = mixed_rows(600, 1)
    assert (model.predict(rows)[labels == "b"] == "b").mean() > 0.5


def test_a_declared_class_without_rows_changes_nothing(model, mixed_rows, new):
    declared = TunedNaiveBayes().partial_fit(*mixed_rows(600), classes=["a", "b", "c", "d"])
    expected = np.column_stack([model.predict_proba(new), np.zeros(50)])
    assert declared.predict_proba(new) == pytest.approx(expected, abs=1e-9)
    assert declared.retune(*mixed_rows(600)).classes_.tolist() == list("abcd")


def test_retuning_on_some_rows_keeps_the_counts_of_all(model, mixed_rows):
    assert not model.partial_fit(*mixed_rows(100, 1)).partial_fit(*mixed_rows(900, 2)).notes_
    before = model.model_.view_weights
    assert not np.array_equal(model.retune(*mixed_rows(900, 2)).model_.view_weights, before)
    assert model.class_count_.sum() == 1600


def test_retuning_on_every_row_is_a_fresh_fit(model, mixed_rows, take, new):
    rows, labels = mixed_rows(600)
    grown = TunedNaiveBayes().fit(take(rows, range(100)), labels[:100])
    grown.partial_fit(take(rows, range(100, 600)), labels[100:]).retune(rows, labels)
    assert grown.predict_proba(new) == pytest.approx(model.predict_proba(new), abs=1e-9)


def test_a_refused_retune_changes_nothing(model, mixed_rows, take, new):
    before, (rows, labels) = model.predict_proba(new), mixed_rows(600)
    some = np.flatnonzero(labels != "b")
    for message, arguments in {
        "has not learned them all": mixed_rows(100, 5),
        "without rows of the class 'b'": (take(rows, some), labels[some]),
        "too few rows": (take(rows, range(20)), labels[:20]),
    }.items():
        with pytest.raises(DecibanError, match=message):
            model.retune(*arguments)
    assert np.array_equal(model.predict_proba(new), before)


def test_the_command_line(deciban, tickets):
    assert deciban("train", tickets, "-t", "team", "-o", "m").out.startswith("Trained a tuned")
    assert "Trust" in deciban("inspect", "m").out
    found = json.loads(deciban("inspect", "m", "--json").out)["trust"]
    weights = {entry["columns"][0]: entry["weight"] for entry in found if not entry["cells"]}
    assert weights["message"] > weights["opened"] and "id" not in weights
    assert "learned all of these 800 rows already" in deciban("update", "m", tickets).err
    ran = deciban("retune", "m", tickets)
    assert (ran.status, "800 rows" in ran.out) == (0, True)
    assert "--plain" in deciban("train", tickets, "-t", "team", "--alpha", "2").err
    deciban("train", tickets, "-t", "team", "--plain", "-o", "plain")
    assert "no weights to tune" in deciban("retune", "plain", tickets).err


def test_a_small_job_loads_nothing_heavy(tickets):
    script = (
        "import sys, deciban; deciban.TunedNaiveBayes().fit('tickets.csv', 'team');"
        "print({'pandas', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_the_parameters_are_the_weights_of_the_views():
    rows = {"a": [0, 0, 1, 1] * 50, "b": list("uvuv") * 50, "equal": list("ynny") * 50}
    model = TunedNaiveBayes().fit(rows, "equal")
    found = model.parameters_
    assert found["b"] == {"weight of levels": {"n": 0, "y": 0}}
    (pair,) = found.keys() - {"a", "b"}
    ((name, weights),) = found[pair].items()
    assert sorted(pair.split(" × ")) == ["a", "b"] and "bins" in name and "levels" in name
    assert tuple(weights.values()) == tuple(model.model_.view_weights[:, -1])
    assert weights["y"] > 0.5


def test_threads_do_not_change_what_is_tuned(tickets, monkeypatch):
    monkeypatch.setattr("deciban.kernels.threads._FEWEST_CELLS", 0)
    one, three = (TunedNaiveBayes(n_jobs=n).fit(tickets, "team") for n in (1, 3))
    assert (one.predict_proba(tickets) == three.predict_proba(tickets)).all()
