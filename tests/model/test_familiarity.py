import csv
from pathlib import Path

import numpy as np
import pytest

import deciban as library
from deciban import DecibanError, NaiveBayes, TunedNaiveBayes, load

BOTH = pytest.mark.parametrize("estimator", [NaiveBayes, TunedNaiveBayes])


def texts(n, seed, topics=(0, 1, 2)):
    random = np.random.default_rng(seed)
    labels = random.choice(topics, n)

    def word(topic):
        return f"{'w' if random.random() < 0.4 else 'abcd'[topic]}{int(random.zipf(1.5))}"

    return {"text": [" ".join(word(t) for _ in range(8)) for t in labels]}, labels


def table(n, seed):
    random = np.random.default_rng(seed)
    y = random.integers(2, size=n)
    colours = np.array(["red", "green", "blue"])[y + (random.random(n) < 0.3)]
    rows = {name: random.normal(4 * y, 1) for name in ("a", "b", "c")}
    return rows | {"colour": colours}, y


@BOTH
@pytest.mark.parametrize("rows", [texts, table])
def test_about_a_tenth_of_known_rows_fall_under_a_tenth(estimator, rows):
    found = estimator().fit(*rows(600, 0)).familiarity(rows(1500, 1)[0])
    assert ((found >= 0) & (found <= 1)).all()
    assert np.mean(found < 0.1) == pytest.approx(0.1, abs=0.045)
    if estimator is TunedNaiveBayes:
        assert np.mean(found < 0.5) == pytest.approx(0.5, abs=0.1)


@BOTH
def test_another_topic_is_turned_away(estimator):
    model = estimator().fit(*texts(300, 0))
    known, other = texts(200, 1)[0], texts(200, 2, [3])[0]
    assert np.mean(model.familiarity(other) < 0.1) > 0.85
    kept = model.familiarity(known) >= 0.2
    assert model.decide(known, min_familiarity=0.2).tolist() == [
        label if keep else None for label, keep in zip(model.predict(known), kept, strict=True)
    ]
    assert model.familiarity({"text": ["", None]}).tolist() == [0, 0]


@BOTH
def test_wild_values_new_levels_and_mixtures_of_classes_are_unfamiliar(estimator):
    model = estimator().fit(*table(600, 0))
    rows = {
        "a": [0.0, None, 1e300, -30.0, 0.0, 0.0],
        "b": [0.0, 0.0, 0.0, 0.0, 0.0, 5.0],
        "c": [0.0, 0.0, 0.0, 0.0, 0.0, None],
        "colour": ["red", "red", "red", "red", "mauve", None],
    }
    found = model.familiarity(rows)
    assert (found[:2] > 0.5).all()
    assert (found[2:] < 0.05).all()


def test_meaning_is_used_where_the_model_has_it():
    class Topics:
        def encode(self, texts):
            noise = [np.random.default_rng(list(t.encode())).normal(0, 0.1, 8) for t in texts]
            return np.eye(8)[[ord(text[-1]) % 8 for text in texts]] + noise

    rows = {"text": [f"row {n} of {n % 2}" for n in range(80)]}
    model = TunedNaiveBayes(columns="text", meaning=Topics()).fit(rows, np.arange(80) % 2)
    reworded = model.familiarity({"text": [f"quite other{n} words0" for n in range(50)]})
    assert np.median(reworded) > 0.25
    assert model.familiarity({"text": ["row 4 of 5"]}).tolist() == [0]


@BOTH
def test_it_follows_updates_and_survives_saving(estimator, tmp_path):
    model, query = estimator().fit(*texts(200, 0)), texts(100, 1, [3])[0]
    before, new = model.familiarity(query), texts(80, 2, [3])
    assert np.median(model.partial_fit(*new).familiarity(query)) > 0.3
    model.forget(*new).save(tmp_path / "m")
    assert library.load(tmp_path / "m").familiarity(query) == pytest.approx(before, abs=0.006)


def test_a_merged_textbook_model_equals_one_fit():
    (a, y), (b, z), query = table(100, 0), table(100, 1), table(50, 2)[0]
    whole = NaiveBayes().fit({k: np.append(a[k], b[k]) for k in a}, np.append(y, z))
    merged = NaiveBayes().fit(a, y).merge(NaiveBayes().fit(b, z))
    assert merged.familiarity(query) == pytest.approx(whole.familiarity(query))


def test_the_scale_of_row_weights_does_not_matter_to_a_tuned_model():
    (rows, y), query = texts(200, 0), texts(50, 1)[0]
    plain, tiny = (TunedNaiveBayes().fit(rows, y, np.full(200, w)) for w in (1, 1e-3))
    assert tiny.familiarity(query) == pytest.approx(plain.familiarity(query), abs=0.011)


@pytest.mark.parametrize("family", ["histogram", "lognormal", "gamma", "uniform", "best_fit"])
def test_declared_families_are_compared_too(family):
    y = np.arange(200) % 2
    x = np.random.default_rng(0).normal(10 + 5 * y, 1)
    found = NaiveBayes(columns=family).fit({"x": x}, y).familiarity({"x": [10.0, 90.0, -5.0]})
    assert found[0] > 0.5 > 0.01 > found[1:].max()


def test_what_cannot_be_answered_is_refused():
    days = np.arange("2024-01-01", "2024-01-05", dtype="datetime64[D]")
    with pytest.raises(DecibanError, match="no column on which to compare"):
        NaiveBayes().fit({"day": days}, [0, 0, 1, 1]).familiarity({"day": days})
    model, rows = NaiveBayes().fit(*table(20, 0)), table(2, 1)[0]
    with pytest.raises(DecibanError, match="minimum familiarity"):
        model.decide(rows, min_familiarity=10)
    with pytest.raises(DecibanError, match="holds no rows"):
        model.blank().familiarity(rows)


def test_predict_adds_the_column_only_when_asked(deciban, tickets):
    deciban("train", tickets, "--target", "team", "--plain")
    Path("new.csv").write_text(tickets.read_text())
    command = "predict", "tickets.deciban", "new.csv"
    assert "familiarity" not in deciban(*command).out
    rows = list(csv.DictReader(deciban(*command, "--min-familiarity", 0.5).out.splitlines()))
    expected = library.load("tickets.deciban").familiarity("new.csv")
    assert [float(row["familiarity"]) for row in rows] == pytest.approx(expected, abs=1e-6)
    assert [bool(row["prediction"]) for row in rows] == (expected >= 0.5).tolist()
    assert 0 < np.mean(expected >= 0.5) < 1


@pytest.mark.parametrize("weight", [0.001, 100])
def test_the_scale_of_the_weights_leaves_a_textbook_model_as_familiar(weight, tmp_path):
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{i}" for i in random.zipf(1.3, 12)) for _ in range(400)]
    old, new, y = texts[:300], texts[300:], np.arange(300) % 2
    NaiveBayes().fit(old, y, np.full(300, weight)).save(tmp_path / "model")
    expected = NaiveBayes().fit(old, y).familiarity(new)
    assert load(tmp_path / "model").familiarity(new) == pytest.approx(expected, abs=0.02)
