from pathlib import Path

import pytest

from deciban import NaiveBayes


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    NaiveBayes().fit({"g": [0, 2, 4, 6], "y": list("AABB")}, "y").save("m.deciban")
    Path("new.csv").write_text("g,y\n2,A\n2.5,B\n5,\n0,B\n6,B\n7,B\n")
    return "m.deciban"


def test_data_adds_the_measures_and_the_surest_mistakes_first(deciban, model):
    assert deciban("report", model, "new.csv", "-o", "r.html", "--everything").status == 0
    page = Path("r.html").read_text("utf-8")
    assert "<b>Accuracy 60.0%" in page and "model had learned" not in page
    assert "cannot tell which rows it has learned" in page  # It keeps no fingerprints.
    assert page.index("Row 4 ·") < page.index("Row 2 ·")
    assert "+52.1" in page  # At 0 the log odds are 12 nats.
    assert 'id="automation"' in page and "<form" in page and "Take care whom" in page


def test_without_data_or_form(deciban, model):
    assert deciban("report", model, "-o", "r.html", "--no-form").status == 0
    page = Path("r.html").read_text("utf-8")
    assert 'id="drivers"' in page and "<script" not in page and "No labelled rows" in page


def test_a_failure_leaves_no_page_and_spares_the_inputs(deciban, model):
    Path("bare.csv").write_text("g\n1\n")
    assert "no column 'y'" in deciban("report", model, "bare.csv", "-t", "y", "-o", "r.html").err
    assert "also an input" in deciban("report", model, "-o", model).err
    assert not Path("r.html").exists()
