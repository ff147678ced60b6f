"""Every command that takes a model, on amounts, grades and tags."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from deciban import load
from tests.targets import INPUTS, TEST, TRAIN

FLAGS = {
    "cost": ["--target-kind", "amount", "--pairs", 0],
    "grade": ["--order", "low,medium,high", "--pairs", 0],
    "tags": ["--target-kind", "tags"],
}


@pytest.fixture
def trained(deciban, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def train(target):
        TRAIN[[*INPUTS, target]][:300].to_csv("old.csv", index=False)
        TEST[[*INPUTS, target]][:200].to_csv("new.csv", index=False)
        return deciban("train", "old.csv", "-t", target, *FLAGS[target], "-o", "m.deciban")

    return train


@pytest.mark.parametrize("target", FLAGS)
def test_every_command(deciban, trained, target):
    def said(*arguments):
        ran = deciban(*arguments)
        assert ran.status == 0, ran.err
        assert "(all rows)" not in ran.out + ran.err
        return ran.out

    assert "300 rows" in trained(target).out
    before = pd.read_csv(io.StringIO(said("predict", "m.deciban", "new.csv", "--reasons", 1)))
    # A row that gets no tag may have nothing in favour of one.
    assert before.reason_1[before.prediction.notna()].notna().mean() > 0.9
    assert "total" in said("explain", "m.deciban", "new.csv", "--row", 1)
    assert "Mean evidence" in said("explain", "m.deciban")
    assert "300 rows" in said("inspect", "m.deciban")
    assert json.loads(said("inspect", "m.deciban", "--json"))["target"] == target
    assert "steady" in said("drift", "m.deciban", "new.csv")
    measured = json.loads(said("evaluate", "new.csv", "--model", "m.deciban", "--json"))
    assert measured["macro_f1" if target == "tags" else "r2"] > 0.6
    assert "2-fold" in said("evaluate", "old.csv", "-t", target, *FLAGS[target], "--folds", 2)
    said("report", "m.deciban", "new.csv", "-o", "page.html")
    assert ("Macro F1" if target == "tags" else "RMSE") in Path("page.html").read_text("utf-8")
    assert "Learned 200 rows" in said("update", "m.deciban", "new.csv")
    load("m.deciban").blank().partial_fit(TRAIN[[*INPUTS, target]][300:400], target).save("more")
    assert "600 rows" in said("merge", "m.deciban", "more", "-o", "two.deciban")
    assert "named twice" in deciban("merge", "more", "more", "-o", "two.deciban").err
    assert "Forgot 200 rows" in said("forget", "m.deciban", "new.csv")
    said("retune", "m.deciban", "old.csv")
    after = pd.read_csv(io.StringIO(said("predict", "m.deciban", "new.csv", "--reasons", 1)))
    pd.testing.assert_frame_equal(before, after)
    for refused in (
        ["predict", "m.deciban", "new.csv", "--top", 2],
        ["predict", "m.deciban", "new.csv", "--prior", "uniform"],
        ["export", "m.deciban", "--to", "scorecard"],
        ["suspects", "new.csv", "--model", "m.deciban"],
        ["threshold", "new.csv", "--model", "m.deciban", "--accuracy", 0.9],
        ["next-to-label", "m.deciban", "new.csv"],
    ):
        ran = deciban(*refused)
        assert (ran.status, "for a model of classes" in ran.err) == (2, True), ran.err


def test_the_columns_of_an_amount(deciban, trained):
    trained("cost")
    ran = deciban("predict", "m.deciban", "new.csv", "--quantile", 0.5, "--above", 50)
    found, model = pd.read_csv(io.StringIO(ran.out)), load("m.deciban")
    assert list(found) == ["prediction", "q50", "p_above_50"]
    assert np.allclose(found.q50, model.predict_quantiles("new.csv", 0.5).ravel())
    assert np.allclose(found.p_above_50, model.predict_above("new.csv", 50))
    assert "'threshold'" in deciban("predict", "m.deciban", "new.csv", "--threshold", 0.2).err


def test_messages_name_the_flag(deciban, trained):
    trained("cost")
    assert "--target-kind amount" in deciban("train", "old.csv", "-t", "cost").err
    assert "'amount'" in deciban("train", "old.csv", "-t", "cost", "--target-kind", "amont").err
    assert "--plain" in deciban("train", "old.csv", "-t", "cost", *FLAGS["tags"], "--plain").err


def test_several_columns_are_one_target_of_tags(deciban, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = (f"{n % 2},{n % 5},{n % 2},{int(n % 5 > 2)}\n" for n in range(100))
    Path("rows.csv").write_text("x,z,billing,bug\n" + "".join(rows))
    assert deciban("train", "rows.csv", "-t", "billing", "-t", "bug").status == 0
    lines = deciban("predict", "rows.deciban", "rows.csv").out.splitlines()
    assert lines[0] == "prediction,p_billing,p_bug" and lines[4].startswith("billing|bug,")
