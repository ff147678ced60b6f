"""deciban export, from a file of rows to answers on the engine."""

import io
import sys
from pathlib import Path

import numpy as np
import pytest
from pyarrow import csv

from deciban import NaiveBayes, load


@pytest.fixture
def saved(tickets):
    NaiveBayes().fit(tickets, "team").save("tickets.deciban")
    return "tickets.deciban"


def test_a_printed_query_answers_as_predict_does(tickets, deciban, on_duckdb):
    assert deciban("train", tickets, "--target", "team", "--jobs", 1).status == 0
    options = ["--prior", "uniform", "--cost", "billing:account=20", "--prefix", "route_"]
    ran = deciban("export", "tickets.deciban", "--to", "duckdb", "--table", "tickets", *options)
    assert (ran.status, ran.err) == (0, "")
    on_duckdb.connection.sql("CREATE OR REPLACE TABLE tickets AS FROM read_csv('tickets.csv')")
    names, rows = on_duckdb.run(ran.out)
    predicted = deciban("predict", "tickets.deciban", tickets, *options).out
    expected = csv.read_csv(io.BytesIO(predicted.encode())).to_pydict()
    found = dict(zip(names, zip(*rows, strict=True), strict=True))
    assert list(found["route_prediction"]) == expected.pop("route_prediction")
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=0, atol=1e-6)


def test_files_are_written(saved, deciban):
    ran = deciban("export", saved, "--to", "spark", "--table", "a.b", "-o", "route.sql")
    assert (ran.status, ran.out) == (0, "")
    assert "NFC" in ran.err
    assert Path("route.sql").read_text("utf-8") == load(saved).to_sql("a.b", "spark") + "\n"
    assert deciban("export", saved, "-o", "route.onnx").status == 0
    load(saved).to_onnx("same.onnx")
    assert Path("route.onnx").read_bytes() == Path("same.onnx").read_bytes()


def test_control_codes_in_a_name_do_not_reach_a_terminal(saved, deciban, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    ran = deciban("export", saved, "--to", "duckdb", "--table", "t\x1b[2J")
    assert ran.out.startswith("SELECT")
    assert "\x1b" not in ran.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Say what to export to"),
        ("--to duckbd --table t", "Did you mean 'duckdb'?"),
        ("--to duckdb", "Name it with --table"),
        ("--to duckdb --table t -o a.onnx", "writes SQL, not ONNX"),
        ("--to onnx", "Name its file with -o"),
        ("--table t -o a.onnx", "Drop --table"),
        ("--to sqlite --table t -o a.sql", "cannot cut the text column 'message'"),
        ("--to onnx -o tickets.deciban", "is also an input"),
    ],
)
def test_mistakes(saved, deciban, arguments, message):
    ran = deciban("export", saved, *arguments.split())
    assert (ran.status, ran.out) == (2, "")
    assert message in ran.err
    assert not list(Path().glob("a.*"))
