"""Every target has a writer for each form and each kind, and refuses by name where it has none."""

import re
from importlib.resources import files

import pytest

from deciban import DecibanError, NaiveBayes
from deciban.export import onnx, sql
from deciban.export.writers import FORMS
from deciban.forms import Curve, Form
from deciban.report import scoring, write_report
from deciban.tables.kinds import KINDS

TARGETS = {
    "sql": (FORMS, sql.Query, lambda model, _: model.to_sql("t", "duckdb")),
    "onnx": (FORMS, onnx.Cells, NaiveBayes.to_onnx),
    "page": (scoring.FORMS, scoring.KINDS, write_report),
}


@pytest.mark.parametrize("target", TARGETS)
def test_no_writer_is_missing(target):
    forms, kinds, _ = TARGETS[target]
    assert forms.keys() == set(Form.__subclasses__())
    read = KINDS.keys() & (kinds if target == "page" else vars(kinds))
    assert read == {name for name, kind in KINDS.items() if kind.stored != "nothing"}


def test_the_page_has_an_input_for_each_kind_that_is_typed_by_hand():
    script = (files("deciban.display") / "templates" / "fields.js").read_text("utf-8")
    table = re.search(r"(?s)const KINDS = \{(.*?)\n\};", script)[1]
    typed = {name for name in scoring.KINDS if KINDS[name].stored != "matrix"}
    assert set(re.findall(r"(?m)^  (\w+):", table)) == typed


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("missing", [Curve, "number"])
def test_a_missing_writer_is_refused_by_name(target, missing, monkeypatch, tmp_path):
    forms, kinds, write = TARGETS[target]
    table = forms if missing is Curve else kinds
    (monkeypatch.delitem if isinstance(table, dict) else monkeypatch.delattr)(table, missing)
    model = NaiveBayes().fit({"size": [1.5, 2.5, 3.5, 5.5]}, list("aabb"))
    try:
        said = " ".join(write(model, tmp_path / "out"))
    except DecibanError as error:
        said = str(error)
    assert "cannot score the number column 'size'" in said
