import csv
import io
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from deciban import NaiveBayes, __version__, load
from deciban.cli import application

TRAIN = ("train", "tickets.csv", "--target", "team", "--plain")
TEAMS = ["account", "billing", "sales", "technical"]


@pytest.fixture
def model(tickets, deciban):
    assert deciban(*TRAIN, "-o", "m.deciban").status == 0
    return load("m.deciban")


def table(ran):
    assert ran.status == 0, ran.err
    return list(csv.DictReader(io.StringIO(ran.out)))


def test_training_tells_what_it_decided_and_never_replaces_an_unnamed_model(tickets, deciban):
    ran = deciban(*TRAIN, "--column", "seats=category")
    lines = [line.split() for line in ran.out.splitlines()]
    assert ["message", "text", "multinomial"] in [line[:3] for line in lines]
    assert ["seats", "category", "(declared)"] in [line[:3] for line in lines]
    assert "--column NAME=KIND" in ran.out
    assert "Note: Ignored column 'id'" in ran.err
    assert "Saved tickets-2.deciban" in deciban(*TRAIN).out
    assert load("tickets.deciban").kinds_["seats"] == "category"


def test_predictions_equal_those_of_python(tickets, deciban):
    deciban(*TRAIN, "--alpha", 0.1, "--ngrams", 2, "--weight", "id", "-o", "m")
    rows = table(deciban("predict", "m", tickets, "--keep", "ID"))
    expected = NaiveBayes(alpha=0.1, ngrams=2).fit(tickets, "team", "id")
    assert list(rows[0]) == ["id", "prediction", *(f"p_{team}" for team in TEAMS)]
    assert [row["id"] for row in rows] == [str(i) for i in range(1, 801)]
    assert [row["prediction"] for row in rows] == expected.predict(tickets).tolist()
    found = [[float(row[f"p_{team}"]) for team in TEAMS] for row in rows]
    assert (np.array(found) == expected.predict_proba(tickets)).all()


def test_decision_flags(model, tickets, deciban):
    priors = dict(zip(TEAMS, [0.7, 0.1, 0.1, 0.1], strict=True))
    flags = [f"--prior={team}={p}" for team, p in priors.items()]
    flags += ["--cost", "sales:account=30", "--min-confidence", 0.9, "--top", 2]
    rows = table(deciban("predict", "m.deciban", tickets, *flags))
    model.set_params(priors=priors, costs={("sales", "account"): 30})
    expected = model.decide(tickets, min_confidence=0.9).tolist()
    assert None in expected
    assert [row["prediction"] or None for row in rows] == expected
    assert list(rows[0]) == ["prediction", "top_1", "top_1_p", "top_2", "top_2_p"]
    second = np.sort(model.predict_proba(tickets))[:, -2]
    assert [float(row["top_2_p"]) for row in rows] == second.tolist()


def test_one_text(model, deciban):
    (row,) = table(deciban("predict", "m.deciban", "--text", "refund my invoice"))
    alone = dict.fromkeys(model.feature_names_in_) | {"message": "refund my invoice"}
    assert float(row["p_billing"]) == pytest.approx(model.predict_proba_one(alone)["billing"])


def test_a_file_without_rows_gives_a_header(model, tickets, deciban):
    Path("none.csv").write_text(tickets.read_text().splitlines()[0] + "\n")
    assert deciban("predict", "m.deciban", "none.csv").out.startswith("prediction,p_account")


def test_inspect(model, deciban):
    mean = model.parameters_["seats"]["mean"]
    shown = [line.split() for line in deciban("inspect", "m.deciban").out.splitlines()]
    assert ["seats", "mean", *(f"{mean[team]:.6g}" for team in TEAMS)] in shown
    found = json.loads(deciban("inspect", "m.deciban", "--json").out)
    assert {c["name"]: c["parameters"] for c in found["columns"]}["seats"]["mean"] == mean
    assert sum(found["classes"].values()) == 800


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train nowhere.csv --target team", "nowhere.csv"),
        ("train tickets.csv --target teem", "Did you mean 'team'?"),
        ("train tickets.csv", "Name the column to predict with --target"),
        ("train empty.csv --target team", "empty"),
        ("train one.csv --target y", "only one class, 'A'"),
        ("train tickets.csv --target team --column seats=nromal", "Did you mean 'normal'?"),
        ("train tickets.csv --target team --column seats", "NAME=KIND_OR_FAMILY"),
        ("train negative.csv --target y --weight w", "cannot be negative"),
        ("train tickets.csv --target team --plain --alpha -1", "alpha is -1"),
        ("train tickets.csv --target team --plain --pairs 2", "--pairs is for the tuned model"),
        ("train tickets.csv -t team -t plan --plain", "--target is given 2 times"),
        ("evaluate tickets.csv --model m.deciban --model m.deciban", "--model is given 2 times"),
        ("predict m.deciban tickets.csv --day-first --month-first", "Keep one"),
        ("predict m.deciban one.csv", "'opened'"),
        ("predict tickets.csv tickets.csv", "not a deciban model"),
        ("predict nowhere.deciban tickets.csv", "Cannot open the model"),
        ("predict m.deciban", "either a DATA file or --text"),
        ("predict m.deciban tickets.csv --keep nothing", "no column 'nothing'"),
        ("predict m.deciban tickets.csv --prior sales=1", "no prior for 'account'"),
        ("predict m.deciban tickets.csv --cost sales:legal=2", "'legal', which is an unknown"),
        ("predict m.deciban tickets.csv --min-confidence 90", "Give a probability"),
        ("predict m.deciban clash.csv --keep prediction", "--prefix"),
    ],
)
def test_a_mistake_is_one_message_and_leaves_the_output_alone(command, message, model, deciban):
    files = {
        "empty.csv": "",
        "one.csv": "x,y\n1,A\n2,A\n",
        "negative.csv": "x,w,y\n1,1,A\n2,-1,B\n",
        "clash.csv": Path("tickets.csv").read_text().replace("team\n", "prediction\n", 1),
        "old.csv": "x,y\n1,A\n2,B\n",
    }
    for name, text in files.items():
        Path(name).write_text(text)
    before = set(Path().iterdir())
    ran = deciban(*command.split(), *["-o", "old.csv", "--force"] * ("--model" not in command))
    assert (ran.status, ran.out) == (2, "")
    assert ran.err.startswith("Error: ")
    assert ran.err.count("\n") == 1
    assert message in ran.err
    assert Path("old.csv").read_text() == files["old.csv"]
    assert set(Path().iterdir()) == before


def test_names_and_labels_never_act_on_the_terminal(tickets, deciban):
    Path("odd.csv").write_text("[bold]\x1b[2Jx,y\n1,[/red]:smile:\n2,\x1b]0;B\x07\n")
    for command in (["train", "odd.csv", "--target", "y"], ["inspect", "odd.deciban"]):
        ran = deciban(*command)
        assert "\x1b" not in ran.out + ran.err
        assert "[bold]\\x1b[2Jx" in ran.out
        assert "[/red]:smile:" in ran.out


@pytest.mark.parametrize("name", [command.name for command in application().registered_commands])
def test_each_help_has_an_example(name, deciban):
    out = deciban(name, "--help").out
    assert f"  deciban {name} " in out and "SPSS" not in out and "<bool>" not in out


@pytest.mark.parametrize("group", [[], ["authors"]])
def test_no_summary_of_a_command_is_cut_short(group, deciban, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert "..." not in deciban(*group, "--help").out.split("Options")[1]


def test_flags_are_listed_in_sections(deciban):
    sections = {s.split(" ─")[0]: s for s in deciban("train", "--help").out.split("╭─ ")}
    assert "--target" in sections["Options"] and "--sheet" not in sections["Options"]
    assert "--sheet" in sections["How to read DATA"] and "--cost" in sections["Priors and costs"]


def test_version(deciban):
    assert deciban("--version").out == f"deciban {__version__}\n"


def test_long_work_shows_a_bar_on_a_terminal(tickets):
    code = "from deciban import cli, progress; progress._PATIENCE_SECONDS = 0; exit(cli.run())"
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm"}
    subprocess.run([sys.executable, "-c", code, *TRAIN], stderr=theirs, env=env, check=True)
    shown = os.read(ours, 100_000)
    for end in (ours, theirs):
        os.close(end)
    assert b"Counting" in shown


def test_a_cut_decides_its_class(model, tickets, deciban):
    rows = table(deciban("predict", "m.deciban", tickets, "--cut", "sales=0.001"))
    flagged = [row["prediction"] == "sales" for row in rows]
    assert flagged == [float(row["p_sales"]) >= 0.001 for row in rows]
    assert sum(flagged) > (model.predict(tickets) == "sales").sum()


def test_adapted_priors_follow_the_mix_at_hand(tmp_path, monkeypatch, deciban):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    for name, share in ("old.csv", 0.5), ("new.csv", 0.9):
        cells = (f"{random.normal(y)},{'ab'[int(y)]}\n" for y in random.random(3000) < share)
        Path(name).write_text("x,y\n" + "".join(cells))
    deciban("train", "old.csv", "-t", "y", "--plain")
    shares = [
        np.mean([float(row["p_b"]) for row in table(deciban("predict", "old.deciban", *given))])
        for given in (["new.csv"], ["new.csv", "--adapt-priors"])
    ]
    assert shares[0] < 0.65 and shares[1] == pytest.approx(0.9, abs=0.06)


def test_a_command_imports_no_other_and_nothing_heavy(model):
    code = "import sys, deciban.cli as c; c.run(); print(*sys.modules, file=sys.stderr)"
    command = [sys.executable, "-c", code, "predict", "m.deciban", "--text", "refund"]
    loaded = set(subprocess.run(command, capture_output=True, text=True).stderr.split())
    assert "deciban.cli.predict" in loaded
    heavy = {"scipy", "pandas", "rich", "matplotlib", "jinja2", "sqlite3", "deciban.evaluation"}
    assert not loaded & {"deciban.cli.learning", *heavy}


def test_sets_are_those_of_python_whatever_the_priors(model, tickets, deciban):
    assert "runs of" not in deciban(*TRAIN[:-1], "-o", "tuned").out
    expected = ["|".join(one) for one in load("tuned").predict_set(tickets, 0.97)]
    assert any("|" in one for one in expected)
    for flags in [], ["--prior", "uniform"]:
        rows = table(deciban("predict", "tuned", tickets, "--coverage", 0.97, *flags))
        assert [row["set"] for row in rows] == expected
    for name, coverage in ("tuned", 1.5), ("m.deciban", 0.9):
        assert deciban("predict", name, tickets, "--coverage", coverage).status == 2


def test_special_codes_reach_the_model(tickets, deciban):
    flags = [
        "--monotone",
        "seats=sales",
        "--special-code",
        "seats=1",
        "--special-code",
        "seats=2",
        "-o",
        "m",
    ]
    assert deciban(*TRAIN[:-1], *flags).status == 0
    assert {name: list(x) for name, x in load("m").special_codes.items()} == {"seats": [1, 2]}
