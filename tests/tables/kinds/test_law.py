"""A value gives the same evidence from any file, frame or dict, or is refused by name."""

import csv
import datetime as dt
import json

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from deciban import load
from deciban.errors import DecibanError
from deciban.families import FAMILIES
from deciban.tables import KINDS

from ...kind_examples import UNTESTED

pytestmark = pytest.mark.filterwarnings("ignore:There are numbers in column")


def write_files(example, values, folder):
    """The values in each format, typed wherever the format has their type."""
    folder.mkdir()
    texts, table = example.texts(values), example.table(values)
    pq.write_table(table, folder / "x.parquet")
    with (folder / "x.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["x"], *([text or "NULL"] for text in texts)])
    cells = (
        v if isinstance(v, int | float | list) else t for v, t in zip(values, texts, strict=True)
    )
    (folder / "x.jsonl").write_text("".join(json.dumps({"x": cell}) + "\n" for cell in cells))
    lines = ("?" if text is None else json.dumps(text, ensure_ascii=False) for text in texts)
    arff = "@relation r\n@attribute x string\n@data\n" + "\n".join(lines) + "\n"
    (folder / "x.arff").write_text(arff, encoding="utf-8")
    book = openpyxl.Workbook()
    beside = ["beside"] * (None in values)  # Or else the last row would be blank, and no row.
    book.active.append(["x", *beside])
    for value, text in zip(values, texts, strict=True):
        number = isinstance(value, int | float) and abs(value) < 1e15
        when = isinstance(value, dt.date | dt.time) and not getattr(value, "tzinfo", None)
        book.active.append([value if number or when else text, *beside])
    book.save(folder / "x.xlsx")
    return {path.suffix: path for path in folder.iterdir()}


def carriers(example, values, folder):
    files, table = write_files(example, values, folder), example.table(values)
    plain = table.cast(pa.schema({"x": getattr(table["x"].type, "storage_type", table["x"].type)}))
    if getattr(table["x"].type, "tz", None):  # Polars takes only zones that have a name.
        plain = table.cast(pa.schema({"x": pa.timestamp("us", "America/Lima")}))
    return files | {
        "arrow": table,
        "pandas": pd.DataFrame({"x": pd.Series(values, dtype=object)}),
        "pandas from parquet": pd.read_parquet(files[".parquet"], dtype_backend="pyarrow"),
        "polars": pl.from_arrow(plain),
        "lists": {"x": values},
        "dicts": [{"x": value} for value in values],
    }


def test_every_kind_has_an_example():
    assert not UNTESTED, "Add some to tests/kind_examples.py."


def test_every_kind_has_a_family_that_suits_it():
    for name, kind in KINDS.items():
        assert kind.stored == "nothing" or name in FAMILIES[kind.family].kinds


def test_a_value_gives_the_same_evidence_however_it_arrives(example, tmp_path):
    expected = example.fit().predict_proba(example.table(example.queries))
    for_a = np.repeat([True, False], [len(example.a), len(example.b)])
    assert (np.where(for_a, expected[:-1, 0], expected[:-1, 1]) > 0.6).all()
    training = carriers(example, example.training, tmp_path / "training")
    queries = carriers(example, example.queries, tmp_path / "queries")
    if example.text_is_refused:
        for suffix in (".csv", ".jsonl", ".arff", ".xlsx"):
            with pytest.raises(DecibanError, match="column 'x'"):
                example.fit().predict_proba(queries.pop(suffix))
            del training[suffix]
    for taught, X in training.items():
        model = example.fit(X)
        found = {name: model.predict_proba(rows) for name, rows in queries.items()}
        found["one row"] = [[*model.predict_proba_one({"x": x}).values()] for x in example.queries]
        wrong = {name for name, p in found.items() if not np.allclose(p, expected, 0, 1e-9)}
        assert not wrong, f"Trained from {taught}"


def test_a_saved_model_reads_cells_as_it_did(example, tmp_path):
    rows = example.table(example.queries)
    as_text = not example.text_is_refused
    model = example.fit({"x": example.texts(example.training)} if as_text else None)
    model.save(tmp_path / "model.deciban")
    loaded = load(tmp_path / "model.deciban")
    assert loaded.kinds_ == {"x": example.kind}
    assert (loaded.predict_proba(rows) == model.predict_proba(rows)).all()
