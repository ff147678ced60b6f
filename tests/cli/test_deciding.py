import json
from pathlib import Path

import pandas as pd
import pytest

from deciban import NaiveBayes, evaluate

PLAIN = ("-t", "team", "--plain")


@pytest.fixture
def model(tickets):
    NaiveBayes().fit(tickets, "team").save("m.deciban")
    return "m.deciban"


def test_evaluate_shows_lift_and_periods(deciban, tickets):
    flags = *PLAIN, "--time", "opened", "--positive", "sales"
    result = evaluate(NaiveBayes(), tickets, "team", time="opened", positive="sales")
    assert json.loads(deciban("evaluate", tickets, *flags, "--json").out) == result.to_json()
    printed = deciban("evaluate", tickets, *flags).out
    assert result.periods[-1].name in printed and f"{result.lift()[0].gain:.1%}" in printed


def test_the_printed_cut_routes_the_rows_that_it_promised(deciban, tickets, model):
    NaiveBayes().fit(pd.read_csv(tickets)[:400], "team").save(model)
    pd.read_csv(tickets)[400:].to_csv(tickets := "new.csv", index=False)
    command = "threshold", tickets, "--model", model, "--accuracy", 0.9
    found = json.loads(deciban(*command, "--json").out)
    cut = deciban(*command).out.split("--min-confidence")[1].strip()
    deciban("predict", model, tickets, "--min-confidence", cut, "--keep", "team", "-o", "p.csv")
    rows = pd.read_csv("p.csv").dropna()
    assert found["coverage"] == len(rows) / 400 < 1
    assert found["accuracy"] == pytest.approx((rows.team == rows.prediction).mean())


def test_suspects_count_rows_from_one_and_keep_columns(deciban, tickets):
    rows, expected = pd.read_csv(tickets), evaluate(NaiveBayes(), tickets, "team").suspects(30)
    command = "suspects", tickets, *PLAIN, "--top", 30, "--keep", "message"
    deciban(*command, "-o", "s.csv")
    written, listed = pd.read_csv("s.csv"), json.loads(deciban(*command, "--json").out)
    assert list(written.row) == [x["row"] for x in listed] == [x.row + 1 for x in expected]
    assert list(written.label) == list(rows.team[written.row - 1])
    assert list(written.message.fillna("")) == list(rows.message[written.row - 1].fillna(""))
    assert all(x["evidence"] for x in listed)
    assert f"Row {expected[0].row + 1} is labelled {expected[0].label}" in deciban(*command).out


def test_drift_answers_with_its_status_and_predict_with_a_note(deciban, tickets, model):
    rows = pd.read_csv(tickets).drop(columns="team")
    rows.assign(plan=rows.plan.str.upper()).to_csv("new.csv", index=False)
    assert deciban("drift", model, tickets).status == 0
    assert deciban("drift", model, "absent.csv").status == 2
    ran = deciban("drift", model, "new.csv", "--json")
    assert ran.status == 1
    assert [x["column"] for x in json.loads(ran.out)["columns"] if x["shifted"]] == ["plan"]
    assert "'FREE'" in deciban("drift", model, "new.csv").out
    assert "column 'plan' is unknown" in deciban("predict", model, "new.csv").err
    assert "unknown" not in deciban("predict", model, tickets).err


def test_reasons_can_be_for_a_class_that_lost(deciban, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    NaiveBayes(columns="text").fit({"t": ["a a a b", "a b b b"]}, ["A", "B"]).save("m.deciban")
    Path("new.csv").write_text("t\na a b\n")
    ran = deciban("predict", "m.deciban", "new.csv", "--reasons", 2, "--label", "B")
    assert ran.out.splitlines()[1].startswith("A,") and ran.out.endswith(",t: b (+3.0),\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["threshold", *PLAIN], "Give one of accuracy"),
        (["threshold", *PLAIN, "--accuracy", 1], "No cut reaches 100% accuracy"),
        (["threshold", *PLAIN, "--recall", 0.9], "Name it with --positive"),
        (["evaluate", *PLAIN, "--positive", "legal"], "unknown class"),
        (["evaluate", *PLAIN, "--time", "plan"], "neither dates nor numbers"),
        (["suspects", *PLAIN, "--keep", "ticket"], "no column 'ticket'"),
        (["predict", "m.deciban", "--reasons", 1, "--label", "legal"], "unknown class"),
        (["predict", "m.deciban", "--label", "sales"], "Add --reasons"),
    ],
)
def test_mistakes_are_named(deciban, tickets, model, arguments, message):
    ran = deciban(*arguments, tickets)
    assert ran.status == 2 and message in ran.err


def test_the_printed_cut_flags_the_rows_that_it_counted(deciban, tickets):
    rows = pd.read_csv(tickets)
    NaiveBayes().fit(rows[:400], "team").save("m.deciban")
    rows[400:].to_csv("new.csv", index=False)
    command = "threshold", "new.csv", "--model", "m.deciban", "--positive", "sales", "--recall", 0.9
    found, flag = json.loads(deciban(*command, "--json").out), deciban(*command).out.split()[-2:]
    deciban("predict", "m.deciban", "new.csv", *flag, "--keep", "team", "-o", "p.csv")
    answers = pd.read_csv("p.csv").query("team == 'sales'").prediction
    assert found["recall"] == pytest.approx((answers == "sales").mean())
