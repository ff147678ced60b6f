"""Updating, merging and forgetting. The laws that hold for every family are tested with those."""

import pickle

import numpy as np
import pandas as pd
import pytest

from deciban import (
    DecibanError,
    DecibanWarning,
    NaiveBayes,
    NaiveBayesRegressor,
    NaiveBayesTagger,
    TunedNaiveBayes,
    load,
)
from deciban.store import read_archive

KINDS = {"x": "number", "c": "category", "t": "text"}
ROWS = [
    {"x": 1.0, "c": "r", "t": "a b", "y": "A"},
    {"x": 2.5, "c": "r", "t": "a a", "y": "A"},
    {"x": 4.0, "c": "g", "t": "b c", "y": "B"},
    {"x": 7.0, "c": "r", "t": "c", "y": "B"},
]
SECRET = {"x": 3.0, "c": "purple", "t": "my secret", "y": "0 first"}


def fitted(rows=ROWS, **options):
    return NaiveBayes(**{"columns": KINDS, "ngrams": 2} | options).fit(rows, "y")


def saved(model, folder):
    model.save(folder / "m")
    return (folder / "m").read_bytes()


def test_a_new_class_word_and_level_arrive_and_leave_without_a_trace(tmp_path):
    model = fitted()
    before = saved(model, tmp_path)
    model.partial_fit([SECRET])
    assert model.classes_.tolist() == ["0 first", "A", "B"]
    assert saved(model, tmp_path) == saved(fitted([SECRET, *ROWS]), tmp_path)
    assert saved(model.forget([SECRET]), tmp_path) == before


def test_forgotten_words_leave_pickles_and_files_and_give_no_evidence(tmp_path):
    row = SECRET | {"y": "A"}
    model = fitted().partial_fit([row]).forget([row])
    assert b"secret" not in pickle.dumps(model)
    assert b"purple" not in pickle.dumps(model)
    model.save(tmp_path / "m")
    with read_archive(tmp_path / "m", "model") as (_, arrays):
        words = [arrays.strings(f"{i}/words") for i in (1, 2, 3)]
    assert words == [["g", "r"], ["a", "b", "c"], ["a", "b", "c"]]
    assert (model.predict_proba([row]) == fitted().predict_proba([row])).all()
    assert model.predict_proba_one(row) == fitted().predict_proba_one(row)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": "C"}, "class 'C': the model has only 'A', 'B'"),
        ({"c": "g"}, "column 'c', the count of 'g' would fall below zero"),
        ({"t": "b a"}, "the count of 'b a' would fall below zero"),
        ({"t": "new"}, "the count of 'new'"),
        ({"x": 100}, "variance would fall below zero"),
        ({"c": None}, "never learned so many missing cells"),
    ],
)
def test_forgetting_what_was_not_learned_changes_nothing(change, message, tmp_path):
    model = fitted()
    before = saved(model, tmp_path)
    with pytest.raises(DecibanError, match=message):
        model.forget([ROWS[0] | change])
    assert saved(model, tmp_path) == before


@pytest.mark.parametrize(
    ("change", "message"), [({"x": 2.0}, "not the values"), ({"t": "a"}, "without any row")]
)
def test_the_last_row_of_a_class_must_be_the_one_learned(change, message):
    with pytest.raises(DecibanError, match=message):
        fitted([ROWS[0], *ROWS[2:]]).forget([ROWS[0] | change])


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize(("outlier", "spread"), [(1e9, 300), (1e9, 0.1), (1e150, 1e-3)])
def test_a_forgotten_outlier_leaves_no_trace(together, outlier, spread):
    y = np.arange(3000) % 2
    X = (1000 + spread * np.random.default_rng(0).normal(y))[:, None]
    model = NaiveBayes().fit(X, y)
    expected = model.predict_proba(X)
    if together:
        model.fit(np.vstack([[outlier], X]), [0, *y])
    else:
        model.partial_fit([[outlier]], [0])
    assert np.abs(model.forget([[outlier]], [0]).predict_proba(X) - expected).max() < 1e-6


def test_a_forget_that_rounding_would_spoil_is_refused():
    rng = np.random.default_rng(0)
    wild, tame = rng.normal(0, 1e9, (40_000, 40)), rng.normal(0, 0.1, (40_000, 40))
    model = NaiveBayes().fit(np.vstack([wild, tame]), np.zeros(80_000))
    with pytest.raises(DecibanError, match=r"lost in rounding\. Train again"):
        model.forget(wild, np.zeros(40_000))


def test_a_failed_update_changes_nothing(estimator_class, target, tickets, tmp_path):
    model = estimator_class().fit(tickets, target)
    before = saved(model, tmp_path)
    with pytest.raises(DecibanError, match="weight of row 799"):
        model.partial_fit(tickets, target, sample_weight=[1] * 798 + [-1, 1])
    assert saved(model, tmp_path) == before


def test_a_blank_model_saves_learns_and_merges(estimator_class, target, chances, tickets):
    model = estimator_class().fit(tickets, target)
    model.blank().save("blank")
    with pytest.raises(DecibanError, match="holds no rows"):
        load("blank").predict(tickets)
    again = model.blank().merge(load("blank").partial_fit(tickets)).merge(model.blank())
    # Only weights, which go on learning, may differ.
    slack = 1e-9 if model.model_.weights is None else 0.01
    assert np.abs(chances(again, tickets) - chances(model, tickets)).mean() < slack
    assert again.class_count_ == pytest.approx(model.class_count_)


def test_merging_shares_nothing_with_its_parts(tmp_path):
    first, second = fitted(ROWS[:2]), fitted(ROWS[2:])
    before = saved(first, tmp_path), saved(second, tmp_path)
    first.merge(second).partial_fit([SECRET, *ROWS])
    assert (saved(first, tmp_path), saved(second, tmp_path)) == before


def test_declared_classes_wait_for_their_rows():
    model = NaiveBayes(columns=KINDS).partial_fit(ROWS[:2], "y", classes=["B", "A"])
    assert model.predict_proba(ROWS[3:]).tolist() == [[1, 0]]
    assert model.partial_fit(ROWS[2:]).predict(ROWS).tolist() == list("AABB")


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        ("AB", "Give a list of labels"),
        (3, "Give a list of labels"),
        (["A", None], "missing label"),
        (np.array([1.0, np.nan]), "missing label"),
        ([["A"]], "cannot be a list"),
    ],
)
def test_declared_classes_must_be_labels(classes, message):
    model = fitted(ROWS)
    with pytest.raises(DecibanError, match=message):
        model.partial_fit(ROWS, classes=classes)
    assert (model.classes_.tolist(), model.class_count_.tolist()) == (["A", "B"], [2, 2])


def test_labels_from_a_file_match_those_from_memory(tmp_path):
    (tmp_path / "more.csv").write_text("x,y\n5,2\n9,10\n")
    model = NaiveBayes().fit({"x": [2, 3], "y": [1, 2]}, "y").partial_fit(tmp_path / "more.csv")
    assert (model.classes_.tolist(), model.class_count_.tolist()) == ([1, 2, 10], [1, 2, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": KINDS | {"x": "category"}}, "'x' is of the kind 'number' in one"),
        ({"columns": KINDS | {"t": "bernoulli"}}, "'t' is multinomial in one and bernoulli"),
        ({"alpha": 2}, "'c' has alpha=1.0 in one and alpha=2.0"),
        ({"ngrams": 1}, "'t' has ngrams="),
        ({"rows": [row | {"z": row["x"]} for row in ROWS]}, "only the second has the column 'z'"),
    ],
)
def test_a_failed_merge_names_the_difference(options, message):
    with pytest.raises(DecibanError, match=message):
        fitted().merge(fitted(**options))


@pytest.mark.parametrize(("first", "then"), [(int, bool), (bool, int), (float, bool)])
def test_true_is_the_class_one(first, then):
    X = {"x": [0, 2, 4, 6]}
    ours, theirs = ([kind(label) for label in (0, 0, 1, 1)] for kind in (first, then))
    model = NaiveBayes(priors={then(0): 0.5, then(1): 0.5}).fit(X, ours)
    assert model.score(X, theirs) == 1
    assert model.merge(NaiveBayes().fit(X, theirs)).class_count_.tolist() == [4, 4]
    assert model.partial_fit(X, theirs).class_count_.tolist() == [4, 4]
    assert model.forget(X, theirs).class_count_.tolist() == [2, 2]
    assert {type(label) for label in model.classes_.tolist()} == {first}


def test_a_first_update_warns_that_an_empty_column_stays_ignored():
    with pytest.warns(DecibanWarning, match="Ignored column 'c', because it is empty"):
        NaiveBayes().partial_fit([ROWS[0] | {"c": None}], "y")


def test_an_update_warns_if_it_leaves_out_the_weights_of_training():
    rows = [row | {"w": 3} for row in ROWS]
    model = NaiveBayes(columns=KINDS).fit(rows, "y", "w")
    with pytest.warns(DecibanWarning, match="pass sample_weight='w'"):
        assert model.partial_fit(rows).class_count_.tolist() == [8, 8]


def _visits(n_rows, most, seed):
    """A class that follows a count, which is odd for "b"."""
    rng = np.random.default_rng(seed)
    visits = rng.integers(0, most + 1, n_rows)
    rows = {"visits": visits, "size": rng.normal(size=n_rows)}
    return rows, np.where(visits % 2 == (rng.random(n_rows) < 0.95), "b", "a")


def test_flags_that_turn_out_to_be_numbers_give_the_textbook_model_of_one_fit():
    parts = _visits(60, 1, 0), _visits(60, 5, 1)
    first, second = (NaiveBayes().fit(*part) for part in parts)
    assert first.kinds_["visits"] == "boolean"
    whole = {name: np.concatenate([rows[name] for rows, _ in parts]) for name in parts[0][0]}
    expected = NaiveBayes().fit(whole, np.concatenate([labels for _, labels in parts]))
    for found in (first.merge(second), second.merge(first), first.partial_fit(*parts[1])):
        assert found.predict_proba(whole) == pytest.approx(expected.predict_proba(whole))
    assert first.forget(*parts[0]).predict_proba(whole) == pytest.approx(
        second.predict_proba(whole)
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("keep_rows", [False, True])
def test_a_tuned_model_learns_flags_that_turn_out_to_be_numbers(keep_rows, tmp_path):
    early, late, new = _visits(300, 1, 0), _visits(900, 5, 1), _visits(500, 5, 2)
    model = TunedNaiveBayes(keep_rows=keep_rows).fit(*early)
    merged = model.merge(model.blank().partial_fit(*late))
    model.partial_fit(*late).save(tmp_path / "model")
    for found in (merged, load(tmp_path / "model")):
        assert found.kinds_["visits"] == "number" and found.score(*new) > 0.9
        assert found.has_learned(*early).all() and found.has_learned(*late).all()
        assert found.forget(*early).score(*new) > 0.9


@pytest.mark.parametrize("sort", [NaiveBayes, TunedNaiveBayes])
def test_a_count_past_the_flags_of_training_is_a_gap_alone_as_in_a_batch(sort):
    model = sort().fit(*_visits(300, 1, 0))
    with pytest.warns(DecibanWarning, match="such as '2'"):
        batch = model.predict_proba({"visits": [2, 1, 0], "size": [0.5] * 3})
    with pytest.warns(DecibanWarning, match="such as '2'"):
        alone = model.predict_proba_one({"visits": 2, "size": 0.5})
    assert alone == model.predict_proba_one({"visits": None, "size": 0.5})
    assert list(alone.values()) == pytest.approx(batch[0])
    for cells in (["often"], [2] * 101):
        with pytest.raises(DecibanError, match="cannot be read as booleans"):
            model.predict_proba({"visits": cells, "size": [0.5] * len(cells)})


def test_words_for_true_and_false_never_become_numbers():
    model = NaiveBayes().fit({"paid": ["yes", "no"] * 5}, ["a", "b"] * 5)
    with pytest.raises(DecibanError, match="cannot be read as booleans"):
        model.partial_fit({"paid": [2, 3, 1]}, ["a", "b", "a"])


@pytest.mark.parametrize("sort", [TunedNaiveBayes, NaiveBayesTagger, NaiveBayesRegressor])
def test_models_that_keep_their_rows_merge_into_one_fit(sort):
    rows, labels = _visits(600, 5, 0)
    targets = {NaiveBayesTagger: labels[:, None].tolist(), NaiveBayesRegressor: rows["size"] ** 2}
    y = targets.get(sort, labels)
    parts = [({name: x[at] for name, x in rows.items()}, y[at]) for at in np.s_[:300, 300:]]
    first = sort(keep_rows=True).fit(*parts[0])
    second = first.blank().partial_fit(*parts[1])
    assert first.merge(second).predict(rows) == pytest.approx(sort().fit(rows, y).predict(rows))
    assert first.merge(second.without_rows()).has_learned(rows).all()
    with pytest.raises(DecibanError, match="tuned apart"):
        first.without_rows().merge(second.without_rows())


def test_a_model_too_small_to_tune_learns_flags_that_turn_out_to_be_numbers(tmp_path):
    model = TunedNaiveBayes().fit({"visits": [0, 1] * 4}, ["a", "b"] * 4)
    model.partial_fit({"visits": [7.5, 8, 9]}, ["c"] * 3).save(tmp_path / "model")
    assert load(tmp_path / "model").predict({"visits": [0, 1, 8]}).tolist() == ["a", "b", "c"]


def test_a_pair_that_an_update_finds_fades_with_its_rows(tmp_path):
    cells = np.random.default_rng(0).integers(0, 4, (1500, 2))
    rows, labels = pd.DataFrame(cells, columns=["a", "b"]).astype(str), cells.sum(axis=1) % 2
    model = TunedNaiveBayes(half_life=100, columns="category", pairs=0)
    model.fit(rows[:300], labels[:300]).set_params(pairs=4)
    model.partial_fit(rows[300:], labels[300:]).save(tmp_path / "model")
    assert load(tmp_path / "model").score(rows, labels) == 1


def test_a_tagger_forgets_faded_rows_that_differ_only_in_their_tags():
    cells, tags = ["a", "a", "b", "b"] * 10, [["u"], ["v"]] * 20
    model = NaiveBayesTagger(half_life=10).fit({"x": cells}, tags)
    model.forget({"x": cells[:1]}, tags[:1]).forget({"x": cells[1:]}, tags[1:])
    assert not model.has_learned({"x": ["a", "b"]}).any()


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:The steps were cut")
def test_a_blank_of_a_few_amounts_learns_many_and_merges():
    rows = _visits(60, 5, 0)[0]
    few, rest = ({name: x[at] for name, x in rows.items()} for at in np.s_[:4, 4:])
    model = NaiveBayesRegressor(keep_rows=True).fit(few, "size")
    assert model.merge(model.blank().partial_fit(rest)).has_learned(rows).all()
