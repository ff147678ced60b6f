import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from deciban import (
    DecibanError,
    NaiveBayes,
    NaiveBayesRegressor,
    NaiveBayesTagger,
    TunedNaiveBayes,
    compare,
    evaluate,
    load,
)
from deciban.evaluation import cautious_evaluation


def texts(n, random, length=14):
    return [" ".join(f"w{w}" for w in row) for row in random.integers(3000, size=(n, length))]


def noise(n, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame({"text": texts(n, random), "y": random.choice(["a", "b"], n)})


TARGETS = {
    "classes": (TunedNaiveBayes, lambda random, n: random.choice(["a", "b"], n)),
    "tags": (
        NaiveBayesTagger,
        lambda random, n: ["|".join(np.array(list("abc"))[x]) for x in random.random((n, 3)) < 0.5],
    ),
    "amounts": (NaiveBayesRegressor, lambda random, n: random.normal(100, 10, n)),
}


@pytest.mark.parametrize("prefixes", [["", "", ""], ["", "Fwd: ", "Re: Fwd: see below "]])
@pytest.mark.parametrize("target", TARGETS)
def test_repeated_and_forwarded_rows_flatter_no_target(target, prefixes):
    (estimator, draw), random = TARGETS[target], np.random.default_rng(0)
    rows = pd.DataFrame({"text": texts(150, random), "y": draw(random, 150)})
    rows = pd.concat([rows.assign(text=x + rows.text) for x in prefixes]).sample(
        frac=1, random_state=0
    )
    result = evaluate(estimator(), rows, "y", folds=2)
    assert result.losses().mean() > 0.95 * result.baseline.losses().mean()
    assert pd.Series(result.predictions.folds).groupby(rows.index).nunique().mean() < 1.02


@pytest.mark.parametrize("estimator", [NaiveBayes, TunedNaiveBayes])
def test_a_training_file_that_has_grown_is_measured_on_its_new_rows(estimator):
    rows = noise(440)
    model = estimator().fit(rows[:400], "y")
    result = evaluate(model, rows)
    assert result.predictions.rows.tolist() == list(range(400, 440))
    assert result.accuracy == model.score(rows[400:])
    assert "on 40 rows" in result.headline and "400 more" in result.remarks[0]


@pytest.mark.parametrize("target", TARGETS)
def test_the_training_rows_are_cross_validated_instead(target):
    (estimator, draw), random = TARGETS[target], np.random.default_rng(0)
    rows = pd.DataFrame({"text": texts(100, random), "y": draw(random, 100)})
    result = evaluate(estimator().fit(rows, "y"), rows.assign(later=rows.y))
    assert result.in_sample and (result.n_folds, result.n_learned) == (5, 100)
    assert result.losses().mean() > 0.9 * result.baseline.losses().mean()


@pytest.mark.parametrize("estimator", [NaiveBayes, TunedNaiveBayes])
@pytest.mark.parametrize("column", ["text", "x", "level"])
def test_new_rows_in_the_numbers_of_training_are_not_taken_for_it(estimator, column):
    def rows(seed):
        x = np.random.default_rng(seed).normal(size=200)
        level = [f"l{int(2 * abs(value))}" for value in x]
        return noise(200, seed).assign(x=x, level=level, y=["a", "b"] * 100)[[column, "y"]]

    result = evaluate(estimator().fit(rows(0), "y"), rows(1))
    assert (result.n_learned, result.n_folds, result.rows) == (0, None, 200)


def visits(names):
    random = np.random.default_rng(0)
    person = random.permutation(np.arange(150).repeat(8))
    y = random.choice(["ill", "well"], 150)[person]
    return {"patient": np.array(names)[person], "pulse": random.normal(70, 9, 1200), "y": y}


def test_a_number_may_name_a_patient_and_a_measurement_does_not():
    rows = visits(range(1000, 1150))
    for y, is_noted in [(rows["y"], True), (rows["patient"] > 1070, False)]:
        notes = TunedNaiveBayes().fit(rows | {"y": y}, "y").notes_
        assert any("--group" in note and "'patient'" in note for note in notes) == is_noted


def test_new_patients_come_before_known_ones():
    rows = visits([f"P{i}" for i in range(150)])
    result = evaluate(NaiveBayes(), rows, "y")
    assert result.accuracy < result.baseline.accuracy + 0.05 and result.flattered.accuracy > 0.95
    assert "for new values of 'patient'" in result.headline
    vouched = evaluate(NaiveBayes(columns={"patient": "category"}), rows, "y")
    assert vouched.accuracy == result.flattered.accuracy and not vouched.flattered


def churn(n, seed):
    random = np.random.default_rng(seed)
    y = random.random(n) < 0.3
    reason = np.where(y, random.choice(["price", "moved"], n), None)
    return pd.DataFrame({"x": random.normal(y), "reason": reason, "y": np.where(y, "left", "kept")})


def test_the_figure_without_a_leak_comes_first():
    rows = churn(600, 0)
    result = evaluate(TunedNaiveBayes(), rows, "y", folds=3)
    honest = evaluate(TunedNaiveBayes(), rows[["x", "y"]], "y", folds=3)
    assert result.log_loss == pytest.approx(honest.log_loss) and result.flattered.accuracy == 1
    assert str(result).index("without 'reason'") < str(result).index("100.0%")
    assert result.to_json()["flattered"]["accuracy"] == 1
    model = TunedNaiveBayes().fit(rows, "y")
    saved = evaluate(model, churn(600, 1))
    assert saved.accuracy < 0.8 and saved.flattered.accuracy == 1
    assert cautious_evaluation(model, rows, "y").accuracy == result.accuracy
    assert cautious_evaluation(model.fit(rows[["x", "y"]], "y"), rows, "y") is None


def test_the_gap_that_stands_for_a_leak_is_no_evidence():
    saved = evaluate(TunedNaiveBayes().fit(churn(600, 0), "y"), churn(600, 1))
    assert saved.condition == "without 'reason'" and saved.log_loss < saved.baseline.log_loss + 0.02


def test_a_parent_category_is_a_leak_and_a_strong_column_is_none():
    random = np.random.default_rng(0)
    y = random.integers(6, size=600)
    rows = pd.DataFrame({"x": random.normal(y % 2), "team": np.array(list("abc"))[y // 2], "y": y})
    assert evaluate(NaiveBayes(), rows, "y").condition == "without 'team'"
    rows.loc[:60, "team"] = "a"
    assert evaluate(NaiveBayes(), rows, "y").flattered is None


@pytest.mark.filterwarnings("ignore:Skipped")
@pytest.mark.parametrize("by_rules", [True, False])
def test_no_cut_is_promised_for_rows_unlike_the_labelled(by_rules):
    random = np.random.default_rng(0)
    y, has_word = random.integers(2, size=900), random.random(900) < 2 / 3
    words = np.where(has_word, np.array([" refund", " crash"])[y], "")
    rows = {"text": [a + b for a, b in zip(texts(900, random, 30), words, strict=True)]}
    rows["y"] = np.where(has_word if by_rules else random.random(900) < 2 / 3, y, None).tolist()
    result = evaluate(NaiveBayes(), rows, "y")
    if by_rules:
        with pytest.raises(DecibanError, match=r"No cut can be promised.* column 'text'"):
            result.threshold(accuracy=0.7)
    else:
        assert not result.unlike and result.threshold(accuracy=0.7).coverage > 0.5


def test_calibration_is_judged_for_each_class_and_costs_are_named():
    old, new = (churn(3000, seed)[["x", "y"]] for seed in (0, 1))
    model = NaiveBayes().fit(old, "y")
    assert not evaluate(model, new).miscalibrated() and evaluate(model, new).cost is None
    worst = evaluate(model.set_params(priors="uniform"), new).miscalibrated()
    claimed, observed = re.search(r"(\d+)% for 'left', (\d+)%", " ".join(worst)).groups()
    assert int(claimed) - int(observed) > 10 and len(worst) == 1
    result = evaluate(model.set_params(priors=None, costs={("left", "kept"): 5}), new)
    wrong = model.predict(new) != new.y
    assert result.cost == pytest.approx((wrong * np.where(new.y == "left", 5, 1)).mean())
    assert result.baseline.cost == pytest.approx((new.y == "kept").mean())
    assert "with the model" in result.remarks[1]


def test_a_tuned_model_knows_its_rows_in_any_order_and_number():
    rows = noise(440)
    model, shuffled = (
        TunedNaiveBayes().fit(rows[:400], "y"),
        rows[1:].sample(frac=1, random_state=0),
    )
    result = evaluate(model, shuffled)
    assert sorted(shuffled.index[result.predictions.rows]) == list(range(400, 440))
    assert evaluate(model, rows[1:400]).in_sample


def test_rows_are_known_where_columns_go_by_position():
    X = np.random.default_rng(0).normal(size=(300, 3))
    X[:, 2] = X[:, 0] > 0
    result = evaluate(TunedNaiveBayes().fit(X[100:], 2), X, 2)
    assert result.predictions.rows.tolist() == list(range(100))


@pytest.mark.filterwarnings("ignore")
def test_a_model_of_the_first_format_is_measured():
    model = load(Path(__file__).parents[1] / "store" / "formats" / "1" / "tuned.deciban")
    rows, labels = {name: [None] * 4 for name in model.kinds_}, model.classes_[[0, 1, 0, 1]]
    result = evaluate(model, rows, labels)
    assert result.rows == 4 and "cannot tell which rows" in result.remarks[0]


def test_a_model_that_cannot_tell_its_rows_says_so_beside_the_figure():
    rows = noise(240)
    textbook, tuned = (x().fit(rows[:200], "y") for x in (NaiveBayes, TunedNaiveBayes))
    assert evaluate(textbook, rows[:200][::-1]).in_sample
    for mixed in rows[::-1], rows[:150]:
        result = evaluate(textbook, mixed)
        assert "cannot tell which rows" in str(result).splitlines()[1]
        assert result.to_json()["maybe_learned"]
    assert not evaluate(textbook, rows).maybe_learned
    assert not evaluate(tuned, rows[::-1]).maybe_learned
    found = compare(tuned, textbook, rows[::-1])
    assert "The challenger cannot tell" in str(found) and len(found.remarks) == 1
    assert "neither" not in found.headline
    assert "neither has learned" in compare(tuned, textbook, rows).headline


def test_a_model_that_lists_only_some_rows_is_measured_on_no_learned_one(monkeypatch):
    monkeypatch.setattr("deciban.counts.ledger.MOST_ENTRIES", 200)
    rows = noise(600)
    result = evaluate(TunedNaiveBayes().fit(rows[200:], "y"), rows)
    assert result.predictions.rows.max() < 200 and 60 < result.rows < 140
