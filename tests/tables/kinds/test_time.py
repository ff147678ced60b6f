import datetime as dt

import numpy as np
import openpyxl
import pyarrow as pa
import pytest

from deciban import DecibanError, NaiveBayes, TunedNaiveBayes

BOTH = pytest.mark.parametrize("estimator", [NaiveBayes, TunedNaiveBayes])


def clock(minutes):
    return [f"{minute // 60 % 24:02}:{minute % 60:02}" for minute in minutes]


@pytest.mark.parametrize(
    "cells",
    [
        ["00:05", "09:30", "12:00", "21:00"],
        ["0:05:00", "9:30:00.000", " 12:00:00 ", "21:00:00,0"],
        ["12:05 AM", "9:30 AM", "12:00 PM", "9:00\u202fPM"],
        ["12.05am", "9.30 a.m.", "12 pm", "9pm"],
        ["0h05", "9h30", "12h00", "21h00"],
    ],
)
def test_spellings(column, cells):
    result = column([*cells, "NA"])
    assert result.kinds == {"x": "time"}
    assert (result.columns["x"], result.losses) == ([300, 34_200, 43_200, 75_600, None], "")


@pytest.mark.parametrize("sort", [pa.time32("s"), pa.time32("ms"), pa.time64("ns")], ids=str)
def test_arrow_times(typed, sort):
    result = typed({"x": pa.array([dt.time(9, 30, 1), None], sort)})
    assert (result.kinds, result.columns) == ({"x": "time"}, {"x": [34_201, None]})


def test_excel_times(typed, tmp_path):
    book = openpyxl.Workbook()
    for cell in ["x", dt.time(0, 0), dt.time(9, 30), dt.time(23, 59, 59)]:
        book.active.append([cell])
    book.save(tmp_path / "times.xlsx")
    assert typed(tmp_path / "times.xlsx").columns == {"x": [0, 34_200, 86_399]}


@pytest.mark.parametrize(
    "cells",
    [[*clock(range(0, 1440, 7)), "27:15"], ["3:1", "2:0"], ["1:05.3", "2:10.25"], ["9h", "12h"]],
)
def test_laps_scores_and_spans_are_no_times(column, cells):
    assert column(cells).kinds["x"] != "time"


def test_a_remark_after_one_time_leaves_the_others_times(column):
    result = column([*clock(range(0, 1440, 60)), "9:30 or so"])
    assert result.kinds == {"x": "time"}
    assert "'9:30 or so'" in result.losses


def test_midnight_has_two_spellings_and_what_is_no_time_is_noted(column):
    schema = column(["09:30"]).schema
    result = column(["24:00", "00:00", "7:15", "13:00 pm", "24:01"], schema)
    assert result.columns["x"] == [0, 0, 26_100, None, None]
    assert "2 cells" in result.losses
    with pytest.raises(DecibanError, match=r"'0.375'. Write them as 14:30"):
        column(["0.375"], schema)


@BOTH
@pytest.mark.parametrize("seed", range(3))
def test_after_noon(estimator, seed):
    minutes = np.random.default_rng(seed).integers(0, 1440, 500)
    model, day = estimator().fit({"x": clock(minutes)}, minutes >= 720), np.arange(1440)
    assert model.score({"x": clock(day)}, day >= 720) > 0.97


@BOTH
@pytest.mark.parametrize("n", [8, 300])
@pytest.mark.parametrize("columns", [None, "best_fit"])
def test_a_minute_past_midnight_lies_beside_a_minute_before(estimator, n, columns):
    rng = np.random.default_rng(0)
    minutes = [*rng.integers(1410, 1440, n), *rng.integers(240, 600, n)]
    model = estimator(columns=columns).fit({"x": clock(minutes)}, ["late"] * n + ["early"] * n)
    assert model.predict_proba_one({"x": "00:01"})["late"] > 0.8


def test_explanations_and_samples_hold_times():
    model = NaiveBayes().fit({"x": ["09:00", "10:00", "21:00", "22:00"]}, list("aabb"))
    assert model.explain({"x": "9:30 pm"}).evidence[0].value == dt.time(21, 30)
    drawn = model.sample(200, random_state=0, label="b")[0]["x"]
    assert np.mean([time.hour >= 15 or time.hour < 3 for time in drawn]) > 0.7
