import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from deciban import NaiveBayes, load


@pytest.fixture
def halves(tickets, deciban):
    header, *lines = tickets.read_text().splitlines(keepends=True)
    for name, part in [("a", lines[:400]), ("b", lines[400:])]:
        Path(f"{name}.csv").write_text(header + "".join(part))
        deciban("train", f"{name}.csv", "--target", "team", "--plain")
    return NaiveBayes().fit(tickets, "team")


def same(path, model):
    rows = "tickets.csv"
    return np.abs(load(path).predict_proba(rows) - model.predict_proba(rows)).max() < 1e-9


def test_update_merge_and_forget_agree_with_training(halves, deciban):
    first = load("a.deciban")
    assert deciban("merge", "a.deciban", "b.deciban", "-o", "both").status == 0
    assert "Learned 400 rows" in deciban("update", "a.deciban", "b.csv").out
    assert "Forgot 400 rows" in deciban("forget", "a.deciban", "b.csv", "-o", "back").out
    assert same("both", halves)
    assert same("a.deciban", halves)
    assert same("back", first)


def test_a_refused_change_leaves_the_file(halves, deciban):
    before = Path("a.deciban").read_bytes()
    deciban("train", "b.csv", "--target", "team", "--plain", "--alpha", 2, "-o", "other")
    for command, message in [
        (["forget", "a.deciban", "b.csv"], "Nothing was changed"),
        (["merge", "a.deciban", "other", "-o", "both"], "a.deciban and other: These models"),
    ]:
        ran = deciban(*command)
        assert ran.status == 2
        assert message in ran.err
    assert Path("a.deciban").read_bytes() == before


def test_updates_at_the_same_time_lose_no_rows(halves):
    # Each pauses between reading and writing the file, which is when rows could be lost.
    code = """
import time, deciban.cli.learning
load = deciban.cli.learning.load
deciban.cli.learning.load = lambda path: (load(path), time.sleep(0.7))[0]
raise SystemExit(deciban.cli.run())
"""
    command = [sys.executable, "-c", code, "update", "a.deciban", "b.csv"]
    assert [process.wait() for process in [subprocess.Popen(command) for _ in range(3)]] == [0] * 3
    assert load("a.deciban").class_count_.sum() == 1600


def test_a_new_class_is_noted(halves, deciban):
    assert "now also has" not in deciban("update", "a.deciban", "b.csv").err
    Path("c.csv").write_text(Path("b.csv").read_text().replace(",sales", ",Sales"))
    assert "now also has 'Sales'" in deciban("update", "a.deciban", "c.csv").err


def test_an_update_says_why_it_wants_the_weights_of_training(deciban, tickets):
    Path("a.csv").write_text("x,w,y\n0,1,A\n4,2,B\n")
    Path("b.csv").write_text("x,y\n2,A\n")
    deciban("train", "a.csv", "--target", "y", "--weight", "w", "--plain")
    assert "trained with the weights in 'w'" in deciban("update", "a.deciban", "b.csv").err


@pytest.mark.parametrize("command", ["update", "forget"])
@pytest.mark.parametrize("rows", ["x,w,y\n2,1,\n3,1,\n", "x,w,y\n2,0,A\n"])
def test_rows_of_which_none_can_be_used_are_an_error(deciban, tickets, command, rows):
    Path("a.csv").write_text("x,w,y\n0,1,A\n4,2,B\n")
    Path("b.csv").write_text(rows)
    deciban("train", "a.csv", "--target", "y", "--weight", "w", "--plain")
    ran = deciban(command, "a.deciban", "b.csv")
    assert ran.status == 2
    assert "has a label in 'y' and a weight above 0, so nothing was changed" in ran.err


def test_a_second_import_needs_again(tickets, deciban):
    deciban("train", tickets, "-t", "team", "-o", "m")
    refused = deciban("update", "m", tickets)
    assert refused.status == 2 and "--again" in refused.err
    assert "Learned 800 rows" in deciban("update", "m", tickets, "--again").out


def test_rename_merges_classes_that_meet(halves, deciban):
    before = dict(zip(load("a.deciban").classes_, load("a.deciban").class_count_, strict=True))
    assert deciban("rename", "a.deciban", "sales=account", "technical=help").status == 0
    after = load("a.deciban")
    assert after.classes_.tolist() == ["account", "billing", "help"]
    assert after.class_count_[0] == before["account"] + before["sales"]
    assert "'sales'" in deciban("rename", "a.deciban", "sales=x").err


def test_inspect_tells_of_kept_rows_and_a_copy_has_none(tickets, deciban):
    deciban("train", tickets, "-t", "team", "--keep-rows", "-o", "m")
    deciban("export", "m", "--to", "model", "-o", "copy")
    shown = deciban("inspect", "m").out
    assert "It holds 800 rows" in shown
    assert load("m").identity_ in shown and f"trained {load('m').trained_:%Y-%m-%d}" in shown
    assert json.loads(deciban("inspect", "copy", "--json").out)["kept_rows"] == 0
    assert (load("copy").predict_proba(tickets) == load("m").predict_proba(tickets)).all()


def test_rows_fade_with_a_half_life(tickets, deciban):
    out = deciban("train", tickets, "-t", "team", "--half-life", 500, "-o", "m").out
    assert f"{(0.5 ** (np.arange(800) / 500)).sum():.0f} rows after fading" in out
    assert "half after 500 more rows" in deciban("inspect", "m").out
