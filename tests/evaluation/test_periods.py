import datetime as dt
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss
from sklearn.model_selection import TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB

from deciban import DecibanError, DecibanWarning, NaiveBayes, evaluate, read


def days(n):
    return [dt.date(2024, 1, 1) + dt.timedelta(days=i) for i in range(n)]


def test_each_period_is_predicted_from_the_past_as_scikit_learn_would():
    random = np.random.default_rng(0)
    y, time = random.integers(2, size=120), random.permutation(120)
    X = random.normal(y[:, None], 1, (120, 2))
    result, order = evaluate(NaiveBayes(), X, y, time=time), time.argsort()
    assert sorted(result.predictions.rows) == sorted(order[20:])
    for period, (past, next_) in zip(result.periods, TimeSeriesSplit(5).split(X), strict=True):
        train, test = order[past], order[next_]
        p = GaussianNB(var_smoothing=0).fit(X[train], y[train]).predict_proba(X[test])
        assert period.log_loss == pytest.approx(log_loss(y[test], p))
        assert (period.start, period.end, period.rows) == (next_[0], next_[-1], 20)


def test_dates_are_ordered_as_dates_and_equal_ones_stay_together(tmp_path):
    lines = [
        f"{day:%d/%m/%Y},{i % 2 + i / 999},{'ab'[i % 2]}" for day in days(60) for i in range(4)
    ]
    (path := tmp_path / "rows.csv").write_text("\n".join(["day,x,y", ",0,a", *lines[::-1]]))
    with pytest.warns(DecibanWarning, match="Skipped 1 row without a time"):
        result = evaluate(NaiveBayes(), read(path), "y", time="day", folds=2)
    names = [period.name for period in result.periods]
    assert names == ["2024-01-21 to 2024-02-09", "2024-02-10 to 2024-02-29"]
    assert json.loads(json.dumps(result.to_json()))["periods"][0]["start"] == "2024-01-21"


def test_a_fitted_model_is_measured_period_by_period():
    model = NaiveBayes().fit({"x": [0, 1, 4, 5], "y": list("aabb")}, "y")
    rows = {"x": [0, 5] * 4 + [5, 0], "y": list("ab") * 5, "day": np.repeat(days(5), 2).tolist()}
    result = evaluate(model, rows, time="day")
    assert result.n_folds is None and [x.accuracy for x in result.periods] == [1, 1, 1, 1, 0]


def test_a_group_is_not_learned_before_it_is_tested():
    person = np.tile(np.arange(40), 2) + np.repeat([0, 20], 40)
    rows = {
        "name": [f"p{i}" for i in person],
        "y": np.random.default_rng(0).integers(2, size=60)[person],
    }
    model, options = NaiveBayes(columns="category"), {"time": np.repeat([1, 2], 40), "folds": 1}
    spreads = [
        np.ptp(evaluate(model, rows, "y", group=group, **options).predictions.probabilities[:, 0])
        for group in (None, person)
    ]
    assert spreads[0] > 0.1 and spreads[1] == 0
    notes = evaluate(model, rows, "y", group=person, **options).notes
    assert any(note.startswith("Period 1 trained without 20 of the 40 rows") for note in notes)


@pytest.mark.parametrize("trend", [0, 0.7])
def test_shuffling_says_when_a_date_predicts_the_class(trend):
    y = np.random.default_rng(0).random(400) < 0.15 + trend * np.linspace(0, 1, 400)
    rows = {"opened": days(400), "y": y}
    assert ("--time opened" in str(evaluate(NaiveBayes(), rows, "y"))) == bool(trend)
    assert "--time" not in str(evaluate(NaiveBayes(), rows, "y", time="opened"))


@pytest.mark.parametrize(
    ("time", "message"),
    [
        ("wehn", "Did you mean 'when'"),
        ("when", "neither dates nor numbers"),
        ([1, 2], "time has 2 values"),
        ([3] * 4, "two different times"),
    ],
)
def test_mistakes_are_named(time, message):
    rows = {"x": [1, 2, 3, 4], "when": ["soon", "late", "soon", "never"], "y": list("abab")}
    with pytest.raises(DecibanError, match=message):
        evaluate(NaiveBayes(), rows, "y", time=time)


def test_months_are_times(tmp_path):
    months = pd.Series(pd.period_range("2024-11", periods=3, freq="M").repeat(10))
    table = pd.DataFrame({"x": np.arange(30) % 2 + np.arange(30) / 99, "y": np.arange(30) % 2})
    table.assign(month=months).to_csv(path := tmp_path / "rows.csv", index=False)
    for rows, time in [(table, months), (table, list(map(str, months))), (path, "month")]:
        periods = evaluate(NaiveBayes(), rows, "y", time=time).periods
        assert [period.name for period in periods] == ["2024-12-01", "2025-01-01"]
