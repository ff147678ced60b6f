import datetime as dt
import pickle
from decimal import Decimal
from uuid import UUID

import pyarrow as pa

from deciban import NaiveBayes
from deciban.store.migration import _aliases
from deciban.tables import Column, Schema


def test_gaps_among_categories_spare_real_levels(column):
    assert column(["red", "NA", "?", "None"]).columns["x"] == ["red", None, None, "None"]
    assert column(["EU", "NA", "APAC"]).columns["x"] == ["EU", "NA", "APAC"]


def test_levels_are_trimmed_and_normalised(column):
    assert set(column(["Café", " Cafe\u0301 ", "Café\xa0"]).columns["x"]) == {"Café"}


def test_codes_keep_their_zeros(column):
    result = column(["01234", "90210", "1234"])
    assert result.columns["x"] == ["01234", "90210", "1234"]
    assert "leading zeros" in result.notes
    assert column(['="01234"', '="90210"']).columns["x"] == ["01234", "90210"]


def test_a_narrow_decimal_is_a_level(typed):
    cells = pa.array([Decimal("1.50"), None], pa.decimal32(5, 2))
    assert typed({"x": cells}, kinds={"x": "category"}).columns["x"] == ["1.5", None]


def test_text_and_doubtful_values_take_no_alias(typed):
    schema = typed({"x": ["1.10", "2.5", "2.50", "3.50", "3.500"]}, kinds={"x": "category"}).schema
    assert typed({"x": [1.1, 2.5, 3.5]}, schema=schema).columns["x"] == ["1.10", "2.5", "3.5"]
    assert typed({"x": ["1.1"]}, schema=schema).columns["x"] == ["1.1"]


def test_a_uuid_that_comes_as_bytes(typed):
    code = UUID("f81d4fae-7dec-11d0-a765-00a0c91e6bf6")
    assert typed({"x": [code.bytes, b"sixteen letters."]}).columns["x"] == [
        str(code),
        "sixteen letters.",
    ]


def test_a_column_of_format_1_keeps_its_levels(typed):
    levels = {"id": r"\xff" * 16, "span": "1 day, 0:00:00"}
    schema = Schema(tuple(Column(n, "category", aliases=_aliases([x])) for n, x in levels.items()))
    rows = pa.table({"id": [b"\xff" * 16], "span": [dt.timedelta(days=1)]})
    assert typed(rows, schema=schema).columns == {"id": [r"\xff" * 16], "span": ["1 day, 0:00:00"]}


def test_spellings_come_and_go_with_their_levels(typed):
    def levels(schema):
        return typed({"x": [7, 42]}, schema=schema).columns["x"]

    trained = typed({"x": ["007", "abc"]}).schema
    grown = trained.with_levels({"x": ["007", "abc", "0042"]})
    shrunk = grown.with_levels({"x": ["abc", "0042"]})
    assert [levels(s) for s in (trained, grown, shrunk)] == [
        ["007", "42"],
        ["007", "0042"],
        ["7", "0042"],
    ]
    assert "007" not in str(shrunk.to_json())
    assert grown.with_levels({})["x"].aliases == ()


def test_a_forgotten_level_takes_its_spellings_along():
    model = NaiveBayes().fit({"x": ["0010", "0020"]}, ["a", "b"])
    model.partial_fit(rows := {"x": ["0731942"]}, ["b"])
    assert ("731942", "0731942") in model.model_.schema["x"].aliases
    assert b"731942" not in pickle.dumps(model.forget(rows, ["b"]))
