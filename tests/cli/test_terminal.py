"""What a person reads on a screen, beside what a program gets."""

import csv
import io
import json
import sys
from pathlib import Path

import pytest


@pytest.fixture
def model(tickets, deciban):
    assert deciban("train", tickets, "-t", "team", "-o", "m.deciban").status == 0
    return "m.deciban"


def test_probabilities_are_short_on_a_screen_and_exact_elsewhere(model, deciban, monkeypatch):
    Path("new.csv").write_text(
        "price,opened,plan,channel,seats,attachment,message\n0.123456,,pro,,,,call me\n"
    )
    command = "predict", model, "new.csv", "--keep", "price"
    piped = deciban(*command).out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    (exact,), (shown,) = (csv.DictReader(io.StringIO(x)) for x in (piped, deciban(*command).out))
    assert len(exact["p_sales"]) > 12 and shown["p_sales"] == f"{float(exact['p_sales']):.3f}"
    assert shown.keys() == exact.keys() and shown["price"] == "0.123456"
    assert deciban(*command, "--format", "csv").out == piped
    deciban(*command, "-o", "out.csv")
    assert Path("out.csv").read_text() == piped


def test_tunings_constant_joins_the_prior_on_a_screen_but_not_in_json(model, deciban):
    command = "explain", model, "tickets.csv", "--row", 2
    (found,) = json.loads(deciban(*command, "--json").out)
    (constant,) = (x["decibans"] for x in found["evidence"] if x["column"] == "(adjustment)")
    out = deciban(*command).out
    prior = next(line for line in out.splitlines() if "(prior)" in line)
    assert "adjustment" not in out and f"{found['prior'] + constant:+.1f}  " in prior
    command = "explain", model, "--text", "I was charged twice for my seats"
    assert "opened, plan, channel, seats, attachment" in deciban(*command).out
    (found,) = json.loads(deciban(*command, "--json").out)
    assert found["evidence"][0]["value"] == "charged"


def test_an_answer_against_the_odds_is_put_down_to_the_costs(deciban, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("train.csv").write_text("t,y\na a a b,A\na b b b,B\n")
    deciban("train", "train.csv", "-t", "y", "--plain", "--column", "t=text", "-o", "m.deciban")
    command = "explain", "m.deciban", "--text", "a"  # A has two chances in three.
    assert deciban(*command, "--cost", "B:A=9").out.splitlines()[:2] == [
        "B (33.3%) against A: -3.0 decibans, odds of 1 to 2.0",
        "A is more probable, but the costs decided: answering B costs 0.667 on average, and A 3.",
    ]
    assert "costs" not in deciban(*command, "--cost", "B:A=1.5", "--label", "B").out


def test_train_says_how_good_the_model_is_in_plain_words(tickets, deciban):
    out = deciban("train", tickets, "-t", "team").out
    line = next(line for line in out.splitlines() if "Accuracy" in line)
    ours, prior = (float(word.rstrip("%")) / 100 for word in line.split()[1:])
    measured = json.loads(deciban("evaluate", tickets, "-t", "team", "--json").out)
    assert -0.04 < ours - measured["accuracy"] < 0.015
    assert prior == pytest.approx(measured["baseline"]["accuracy"], abs=0.01)
    assert not {"grid", "rank", "slope"} & set(out.replace(",", " ").split())
    assert line in deciban("inspect", "tickets.deciban").out
    assert "No rows were held out" in deciban("train", tickets, "-t", "team", "--plain").out


def test_a_screen_gets_whole_words_and_whole_lines_of_sql(model, deciban, monkeypatch):
    evaluate = "evaluate", "tickets.csv", "--model", model
    export = "export", model, "--to", "duckdb", "--table", "t"
    headline, query = deciban(*evaluate).out.splitlines()[0], deciban(*export).out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "40")
    lines = deciban(*evaluate).out.splitlines()
    assert len(lines[0]) <= 40 < len(headline) and " ".join(lines).startswith(headline)
    assert deciban(*export).out.count("\n") == query.count("\n")
