"""What the tuned model learns from rows whose true probabilities are known."""

import datetime as dt

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

from deciban import NaiveBayes, NaiveBayesTagger, TunedNaiveBayes
from deciban.model import sample
from deciban.tuning import growth, trust, weighing


def test_correlated_columns_are_not_counted_twice():
    rng = np.random.default_rng(0)
    cause = rng.normal(size=4000)
    rows = cause[:, None] + 0.1 * rng.normal(size=(4000, 8))
    labels, truth = rng.random(4000) < expit(1.5 * cause), expit(1.5 * cause[3000:])

    def error(model):
        found = model.fit(rows[:3000], labels[:3000]).predict_proba(rows[3000:])[:, 1]
        return np.abs(found - truth).mean()

    assert error(TunedNaiveBayes()) < 0.04 < 0.15 < error(NaiveBayes())


NOISE = {
    "numbers": lambda rng, n: rng.normal(size=(n, 20)),
    "levels": lambda rng, n: {f"c{j}": rng.integers(0, j, n).astype(str) for j in range(2, 12)},
    "text": lambda rng, n: [" ".join(f"w{w}" for w in r) for r in rng.integers(0, 300, (n, 12))],
}


@pytest.mark.parametrize(("n", "n_classes"), [(200, 2), (200, 5), (3200, 4)])
@pytest.mark.parametrize("kind", NOISE)
def test_noise_gives_the_prior(kind, n, n_classes):
    rng = np.random.default_rng(n_classes)
    labels = rng.integers(0, n_classes, n)
    model = TunedNaiveBayes().fit(NOISE[kind](rng, n), labels)
    loss = -model.predict_log_proba(NOISE[kind](rng, 500)).mean()
    assert loss + np.log(np.bincount(labels) / n).mean() < 0.03


@pytest.fixture(scope="module")
def baseline(mixed_rows, log_loss):
    return log_loss(TunedNaiveBayes().fit(*mixed_rows(900)), *mixed_rows(1500, 1))


@pytest.mark.parametrize("most_rows", [100_000, 800], ids=["whole", "sampled"])
@pytest.mark.parametrize("uneven", [False, True])
def test_copies_of_rows_do_no_harm(
    mixed_rows, take, log_loss, baseline, monkeypatch, most_rows, uneven
):
    monkeypatch.setattr(sample, "MOST_ROWS", most_rows)
    rows, labels = mixed_rows(900)
    copies = np.arange(900).repeat(2 + np.arange(900) % 3 if uneven else 3)
    model = TunedNaiveBayes(columns={"text": "text"}).fit(take(rows, copies), labels[copies])
    allowed = 0.01 if most_rows > len(copies) and not uneven else 0.03
    assert log_loss(model, *mixed_rows(1500, 1)) < baseline + allowed


@pytest.mark.parametrize("name", ["x", "level", "text"])
def test_copies_of_a_column_do_no_harm(mixed_rows, log_loss, baseline, name):
    def widened(rows, labels):
        return rows | {f"copy{i}": rows[name] for i in range(20)}, labels

    model = TunedNaiveBayes().fit(*widened(*mixed_rows(900)))
    assert log_loss(model, *widened(*mixed_rows(1500, 1))) < baseline + 0.01


@pytest.mark.parametrize("weight", [1e-6, 1000.0])
def test_the_scale_of_row_weights_does_not_matter(mixed_rows, log_loss, baseline, weight):
    model = TunedNaiveBayes().fit(*mixed_rows(900), np.full(900, weight))
    assert log_loss(model, *mixed_rows(1500, 1)) == pytest.approx(baseline, abs=1e-3)


def test_row_weights_move_the_odds():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 3000)
    model = TunedNaiveBayes().fit(rng.normal(labels[:, None]), labels, np.where(labels, 4.0, 1.0))
    assert model.predict_proba([[0.5]])[0, 1] == pytest.approx(0.8, abs=0.04)


def test_pairs_and_triples_are_found_and_can_be_turned_off():
    rng = np.random.default_rng(0)
    rows = {name: rng.choice(["p", "q"], 2000) for name in "abcdef"}
    a, b, c = (rows[name] == "p" for name in "abc")
    labels = rng.random(2000) < expit(np.where(a ^ b, 1.5, -1.5) + np.where(a ^ b ^ c, 1.0, -1.0))
    chosen = {t.columns for t in trust(TunedNaiveBayes().fit(rows, labels).model_) if t.cells}
    assert frozenset("abc") in set(map(frozenset, chosen))
    one = [set(t.columns) for t in trust(TunedNaiveBayes(pairs=1).fit(rows, labels).model_)]
    assert one[6:] == [{"a", "b"}]
    assert TunedNaiveBayes(pairs=0).fit(rows, labels).score(rows, labels) < 0.6


@pytest.mark.parametrize(
    "rule", [lambda t: t.weekday() > 3, lambda t: t.month % 2 == 0, lambda t: 9 <= t.hour < 20]
)
def test_a_date_offers_its_parts(rule):
    minutes = np.random.default_rng(0).integers(0, 10**8, 1000).tolist()
    times = [dt.datetime(1900, 1, 1) + dt.timedelta(minutes=m) for m in minutes]
    labels = list(map(rule, times))
    model = TunedNaiveBayes().fit({"t": times[:700]}, labels[:700])
    assert model.score({"t": times[700:]}, labels[700:]) > 0.99


def test_missing_cells_are_evidence_only_where_training_had_them():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 1000)
    gaps = np.where(rng.random(1000) < 0.1 + 0.6 * labels, np.nan, rng.normal(size=1000))
    noise = {"z": rng.normal(size=1000)}
    model = TunedNaiveBayes().fit(noise | {"x": gaps}, labels)
    assert model.predict_proba_one({"x": None, "z": 0})[1] == pytest.approx(7 / 8, abs=0.05)
    model = TunedNaiveBayes().fit(noise | {"x": rng.normal(labels)}, labels)
    assert model.predict_proba_one({"x": None, "z": 0})[1] == pytest.approx(0.5, abs=0.05)


def test_a_word_counts_outside_its_stock_phrase():
    phrases = ["please refund my order", "the app keeps crashing"]
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 400)
    texts = [f"{phrases[c]} ref{i}" for i, c in enumerate(labels ^ (rng.random(400) < 0.05))]
    found = TunedNaiveBayes().fit(texts, labels).predict_proba(["refund", "crashing"])
    assert found[0, 0] > 0.6 and found[1, 1] > 0.6


@pytest.mark.parametrize("total", [1, 40], ids=["proportions", "counts"])
def test_a_vector_in_which_every_entry_occurs(total):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 1000)
    amounts = 1 + rng.multinomial(40, np.array([[0.5, 0.3, 0.2], [0.2, 0.3, 0.5]])[labels])
    matrix = sparse.csr_array(amounts * total / 40)
    assert (
        TunedNaiveBayes().fit(matrix[:700], labels[:700]).score(matrix[700:], labels[700:]) > 0.95
    )


def test_a_declared_family_is_the_only_view_and_is_weighted():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 3, 1500)
    x = rng.poisson(2 + 2 * labels)
    model = TunedNaiveBayes(columns="poisson").fit({"x": x, "near": x + (x > 9)}, labels)
    assert [view.family.name for view in model.model_.recipe.views] == ["poisson"] * 2
    once = NaiveBayes(columns="poisson").fit({"x": x}, labels).predict_proba({"x": range(9)})
    assert model.predict_proba({"x": range(9), "near": range(9)}) == pytest.approx(once, abs=0.04)


def test_beyond_the_sample_every_row_is_counted(mixed_rows, log_loss, monkeypatch):
    rows, labels = mixed_rows(3000)
    whole = log_loss(TunedNaiveBayes().fit(rows, labels), *mixed_rows(1500, 1))
    monkeypatch.setattr(sample, "MOST_ROWS", 1000)
    monkeypatch.setattr(weighing, "EVIDENCE_BYTES", 1 << 20)
    model = TunedNaiveBayes().fit(rows, labels)
    assert model.class_count_.tolist() == np.unique(labels, return_counts=True)[1].tolist()
    assert log_loss(model, *mixed_rows(1500, 1)) < whole + 0.04
    assert model.forget(rows, labels).class_count_.sum() == 0


def test_bigrams_that_would_not_fit_are_left_out_with_a_note(mixed_rows, monkeypatch):
    monkeypatch.setattr(growth, "NGRAM_BYTES", 10_000)
    model = TunedNaiveBayes().fit(*mixed_rows(300))
    assert {getattr(view.family, "order", 1) for view in model.model_.recipe.views} == {1}
    assert "Runs of 2 words in column 'text' were not counted" in " ".join(model.notes_)


def test_many_texts_leave_room_for_the_other_columns(monkeypatch):
    monkeypatch.setattr(weighing, "MOST_VIEWS", 60)
    random = np.random.default_rng(0)
    words = random.integers(500, size=(12, 200, 6))
    rows = {f"t{i}": [" ".join(f"w{x}" for x in row) for row in own] for i, own in enumerate(words)}
    model = TunedNaiveBayes(columns=dict.fromkeys(rows, "text"))
    x = random.normal(size=200)
    model.fit(rows | {"x": x}, x > 0)
    assert trust(model.model_)[0].columns == ("x",)
    assert sum(len(model.parameters_[name]) <= 2 for name in rows) == 4


def test_the_cost_of_runs_of_characters_goes_by_tags_and_not_by_their_sets(monkeypatch):
    chosen = np.random.default_rng(0).random((300, 6)) < 0.5
    tags = [[f"tag{i}" for i in np.flatnonzero(row)] for row in chosen]
    texts = [f"row{at} of " + " and ".join(own) for at, own in enumerate(tags)]
    monkeypatch.setattr(growth, "_MOST_CHARACTERS_BY_CLASSES", 6 * sum(map(len, texts)))
    views = NaiveBayesTagger().fit(texts, tags).model_.recipe.views
    assert any(view.family.characters for view in views)
