import csv
import io
import json
import math
from pathlib import Path

import pytest

DOUBLE = 10 * math.log10(2)


@pytest.fixture
def model(deciban, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("train.csv").write_text("t,y\na a a b,A\na b b b,B\n")
    Path("new.csv").write_text("t\na a b\nb zebra\n" + "zebra\n" * 5)
    deciban("train", "train.csv", "-t", "y", "--plain", "--column", "t=text", "-o", "m.deciban")
    return "m.deciban"


def test_it_draws_signed_bars(deciban, model):
    ran = deciban("explain", model, "new.csv")
    lines = [" ".join(line.split()) for line in ran.out.splitlines()]
    assert lines[:6] == [
        "Row 1: A (66.7%) against B: +3.0 decibans, odds of 2.0 to 1",
        "t: a a b",
        "(prior) 0.0 │",
        "t a (×2) +6.0 │████████████",
        "t b -3.0 ██████│",
        "total +3.0",
    ]
    assert "zebra (unknown)" in ran.out and "Row 6" not in ran.out and "more rows" in ran.err


def test_words_are_coloured_on_a_terminal_and_control_codes_spelled(deciban, model, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLORTERM", "truecolor")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    out = deciban("explain", model, "--text", "a a b \x1b[2J [red]").out
    assert "38;2;0;114;178ma" in out and "38;2;213;94;0mb" in out
    assert "\x1b[2J" not in out and "[red]" in out


def test_json_for_a_chosen_row_and_class(deciban, model):
    (found,) = json.loads(
        deciban("explain", model, "new.csv", "--row", 2, "--label", "A", "--json").out
    )
    assert (found["row"], found["label"], found["against"]) == (2, "A", "B")
    assert [found["total"], found["evidence"][0]["decibans"]] == pytest.approx([-DOUBLE] * 2)


def test_every_row_goes_to_a_file(deciban, model):
    assert deciban("explain", model, "new.csv", "-o", "why.csv").status == 0
    lines = list(csv.DictReader(io.StringIO(Path("why.csv").read_text("utf-8-sig"))))
    totals = [sum(float(x["decibans"]) for x in lines if x["row"] == str(n)) for n in (1, 2, 7)]
    assert totals == pytest.approx([DOUBLE, DOUBLE, 0]) and lines[-1]["row"] == "7"


def test_without_rows_it_shows_the_whole_model(deciban, model):
    assert "Strongest for B" in deciban("explain", model).out
    found = json.loads(deciban("explain", model, "--json").out)
    assert found["columns"] == [{"column": "t", "decibans": pytest.approx(2 * DOUBLE)}]
    assert [(x["label"], x["value"], x["count"]) for x in found["strongest"]] == [
        ("A", "a", 3),
        ("B", "b", 3),
    ]


def test_predict_adds_only_reasons_for_the_answer(deciban, model):
    rows = list(
        csv.DictReader(io.StringIO(deciban("predict", model, "new.csv", "--reasons", 2).out))
    )
    assert [(x["reason_1"], x["reason_2"]) for x in rows[:3]] == [
        ("t: a (×2) (+6.0)", ""),
        ("t: b (+3.0)", ""),
        ("", ""),
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["new.csv", "--row", 8], "has 7 rows"),
        (["new.csv", "--against", "C"], "unknown class"),
        (["--row", 1], "need rows"),
        (["new.csv", "-o", "new.csv"], "also an input"),
        (["new.csv", "-o", "why.csv", "--json"], "writes every row"),
    ],
)
def test_mistakes_are_named(deciban, model, arguments, message):
    ran = deciban("explain", model, *arguments)
    assert ran.status == 2 and message in ran.err
