"""Rows that are not independent must not make the model sure of itself."""

import numpy as np
import pytest
from scipy.special import expit

from deciban import DecibanError, TunedNaiveBayes, evaluate, load
from deciban.model import sample


def said(model):
    return " ".join(model.notes_)


def applicants(n, seed=0):
    rng = np.random.default_rng(seed)
    rows = {f"n{j}": rng.integers(0, 10 ** (1 + j % 3), n) for j in range(6)}
    rows |= {f"c{j}": rng.choice(list("pqrstu"), n) for j in range(6)}
    return rows, rng.random(n) < expit(rows["n0"] / 4 - 2 + (rows["c0"] == "p"))


def posts(n, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 2, n)
    words = rng.zipf(1.15, (n, 14)) % 5000 + 2 * (rng.random((n, 14)) < 0.06) * labels[:, None]
    return [" ".join(f"w{word}" for word in row) for row in words], labels


def visits(seed=0, noise=0.03, signal=0.0):
    """300 patients with four visits each, and one label for each patient."""
    rng = np.random.default_rng(seed)
    measured = rng.normal(size=(300, 6))
    labels = rng.random(300) < expit(signal * measured[:, 0])
    measured = measured.repeat(4, axis=0) + noise * rng.normal(size=(1200, 6))
    return {f"m{j}": x for j, x in enumerate(measured.T)}, labels.repeat(4)


PATIENTS = {"patient": [f"p{i // 4}" for i in range(1200)]}


@pytest.mark.parametrize("most_rows", [100_000, 1000], ids=["whole", "sampled"])
@pytest.mark.parametrize("extra", [["a"] * 700 + ["b"] * 700, np.arange(1400) * 0.37 % 11])
def test_a_table_exported_twice(extra, most_rows, log_loss, take, monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", most_rows)
    (rows, labels), (new, truth) = applicants(700), applicants(1400, 1)
    twice = take(rows, [*range(700)] * 2) | {"export": extra}, np.tile(labels, 2)
    model = TunedNaiveBayes().fit(*twice)
    once = log_loss(TunedNaiveBayes().fit(rows, labels), new, truth)
    assert log_loss(model, new | {"export": extra}, truth) < once + 0.02
    assert "near copies" in said(model)
    assert not model.forget(*twice).class_count_.any()


@pytest.mark.parametrize("heading", ["RT", "Begin forwarded message: please see the note below."])
def test_forwards(heading, log_loss):
    texts, labels = posts(600)
    model = TunedNaiveBayes().fit(texts + [f"{heading} {t}" for t in texts], np.tile(labels, 2))
    once = TunedNaiveBayes().fit(texts, labels)
    assert log_loss(model, *posts(1500, 1)) < log_loss(once, *posts(1500, 1)) + 0.02
    assert "near copies" in said(model) and "near copies" not in said(once)


def test_repeat_visits_are_found(log_loss):
    model = TunedNaiveBayes().fit(*visits())
    assert log_loss(model, *visits(1)) < np.log(2) + 0.02
    assert "near copies" in said(model) and "group=" in said(model)


@pytest.mark.parametrize("n_columns", [3, 6, 10])
def test_a_coarse_table_has_no_copies(n_columns):
    rng = np.random.default_rng(0)
    cells = rng.integers(0, 3, (2000, n_columns))
    model = TunedNaiveBayes().fit(cells, cells[:, 0] > cells[:, 1])
    assert "copies" not in said(model)


def test_a_named_group_is_left_out_whole(log_loss, tmp_path):
    rows, labels = visits(noise=0.2)
    model = TunedNaiveBayes(group="patient").fit(rows | PATIENTS, labels)
    assert model.kinds_["patient"] == "ignore"
    model.save(tmp_path / "m.deciban")
    for later in (load(tmp_path / "m.deciban"), model.retune(rows | PATIENTS, labels)):
        assert log_loss(later, *visits(1, noise=0.2)) < np.log(2) + 0.02


def test_a_group_keeps_what_is_true_of_new_groups(log_loss, take):
    rows, labels = visits(noise=0.2, signal=2)
    first = TunedNaiveBayes().fit(take(rows, range(0, 1200, 4)), labels[::4])
    new = visits(1, noise=0.2, signal=2)
    model = TunedNaiveBayes(group="patient").fit(rows | PATIENTS, labels)
    assert log_loss(model, *new) < log_loss(first, *new) + 0.02
    model.retune(take(rows | PATIENTS, range(800)), labels[:800])
    assert log_loss(model, *new) < log_loss(first, *new) + 0.04


def test_a_few_large_groups_of_texts_and_numbers(mixed_rows, log_loss):
    rows, labels = mixed_rows(900)
    model = TunedNaiveBayes(group="shop").fit(rows | {"shop": np.arange(900) % 6}, labels)
    free = TunedNaiveBayes().fit(rows, labels)
    assert log_loss(model, *mixed_rows(1500, 1)) < log_loss(free, *mixed_rows(1500, 1)) + 0.02


def test_a_column_that_looks_like_a_group_is_named():
    rows, labels = visits(noise=3)
    assert "share a value of 'patient'" in said(TunedNaiveBayes().fit(rows | PATIENTS, labels))


@pytest.mark.parametrize(
    ("group", "message"),
    [("who", "no column"), ("y", "also the target"), ([1, 2], "must name"), ("site", "only 2")],
)
def test_a_wrong_group_is_refused(group, message):
    rows = {"x": np.arange(60.5), "site": np.arange(61) % 2, "y": np.arange(61) % 3}
    with pytest.raises(DecibanError, match=message):
        TunedNaiveBayes(group=group).fit(rows, "y")


@pytest.mark.parametrize("seed", range(4))
def test_wild_weights_do_no_worse_than_the_prior(seed, log_loss):
    (rows, labels), (new, truth) = applicants(700), applicants(3000, 1)
    model = TunedNaiveBayes().fit(rows, labels, np.random.default_rng(seed).lognormal(0, 2.5, 700))
    assert log_loss(model, new, truth) < -np.log(np.bincount(labels) / 700)[truth * 1].mean() + 0.01
    assert "tell only as much as about" in said(model)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("other", [False, True])
def test_a_value_beside_a_common_one_has_another_bin(sign, other):
    rng = np.random.default_rng(0)
    prices = sign * np.r_[np.zeros(9250), np.full(50, 0.99), rng.uniform(1.5, 300, 700).round(2)]
    rows = {"price": prices, "other": rng.normal(size=10_000) * other}
    model = TunedNaiveBayes().fit(rows, prices != 0)
    assert model.predict_proba_one({"price": sign * 0.99, "other": 0})[True] > 0.9


def test_the_command_takes_a_group_and_monotone_columns(deciban, tickets):
    train = ["train", tickets, "-t", "team", "-o", "m.deciban", "--group", "opened"]
    assert deciban(*train, "--monotone", "seats=sales").status == 0
    model = load("m.deciban")
    assert (model.kinds_["opened"], model.monotone) == ("ignore", {"seats": "sales"})
    assert "--group is for the tuned model" in deciban(*train, "--plain").err


def test_a_small_tight_class_is_no_set_of_copies():
    rng = np.random.default_rng(0)
    labels = np.r_[np.zeros(300, int), np.arange(1, 11).repeat(8)]
    tight = rng.normal(size=(11, 8))[labels] + 0.01 * rng.normal(size=(380, 8))
    cells = np.where(labels[:, None] > 0, tight, rng.normal(size=(380, 8)))
    assert evaluate(TunedNaiveBayes(), cells, labels, folds=2).accuracy > 0.95


@pytest.mark.parametrize("others", ["", "p", "pqrstuvw"])
def test_a_column_that_is_given_many_times_makes_no_copies(others):
    random = np.random.default_rng(0)
    code = random.choice(8, 2000, p=[0.44, 0.44, *[0.02] * 6])
    rows = {name: random.choice(list("abc"), 2000) for name in others}
    rows |= {f"code {i}": [f"{i}:{x}" for x in code] for i in range(30)}
    model = TunedNaiveBayes().fit(rows, np.where(code < 2, random.integers(2, size=2000), code % 2))
    assert "near copies" not in said(model)


def test_a_shared_subject_makes_no_copies():
    texts, _ = posts(1200)
    subjects, labels = posts(200, 1)
    rows = {"text": texts, "subject": [" ".join(s.split()[:7]) for s in subjects] * 6}
    model = TunedNaiveBayes(columns="text").fit(rows, np.tile(labels, 6))
    assert "near copies" not in said(model)
