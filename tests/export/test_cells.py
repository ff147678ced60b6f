"""Cells as tables really hold them are read as the library reads them, or stop the query."""

import datetime as dt
import math
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pytest

from deciban import NaiveBayes, TunedNaiveBayes


def telling(levels):
    """Rows in which each level, and a gap, has odds of its own."""
    cells = [level for n, level in enumerate(levels, 1) for _ in range(n + 1)]
    return cells, [label for n in range(1, len(levels) + 1) for label in ["a"] + ["b"] * n]


def test_spellings_of_levels(engine, tmp_path):
    levels = ["New York City", "Zürich", "2", "-7", "2.5", "007", "true", "false", "x.0", "NA"]
    cells, labels = telling(levels)
    lines = [f"{cell},{label}\n" for cell, label in zip(cells, labels, strict=True)] * 30
    lines += ["NA,a\n", "Zürich,b\n"] * 200
    (tmp_path / "rows.csv").write_text("".join(["c,y\n", *lines]), encoding="utf-8")
    model = TunedNaiveBayes(columns="category", n_jobs=1).fit(tmp_path / "rows.csv", "y")
    spellings = [
        " New York City\t",
        "New\xa0York City",
        "New\xa0York\xa0City\u3000\n",
        "New  York City",
    ]
    spellings += ["Zu\u0308rich", "zürich", "2.0", " 2.000", "2.", "02.0", "-7.0", "2.50", "007.0"]
    spellings += ['="007"', ' ="2.0"', '="NA"', '=""', '="007', '="="007""']
    spellings += ["TRUE", "False", "tRue", "x", "N/A", " ? ", "\\N", "None", "", "  ", None]
    found = engine.agrees(model, {"c": [*levels, *spellings]})
    assert len(np.unique(found[:, 0].round(5))) >= len(levels)
    assert found[-1, 0] != found[-4, 0], "a gap should differ from an unseen level"


def test_numbers_and_booleans_as_levels(database):
    levels = [2.0, 30_000_000.0, 0.1, 2.5, 1e-5, 0.1 + 0.2, 1e20]
    cells, labels = telling(levels)
    flags = [label == "a" or n % 3 == 0 for n, label in enumerate(labels)]
    rows = dict.fromkeys(["double", "whole", "decimal"], cells) | {"flag": flags}
    model = NaiveBayes(columns="category").fit(rows, labels)
    rows = {
        "double": [*levels, 0.3, math.nan, math.inf, None],
        "whole": [2, 30_000_000, 5, None, *[None] * 7],
        "decimal": [*[None] * 8, Decimal("2.50"), Decimal("2.00"), Decimal("0.10")],
        "flag": [True, False, *[None] * 9],
    }
    database.agrees(model, rows)


@pytest.fixture(scope="module")
def typed():
    rng = np.random.default_rng(0)
    labels = np.arange(40) % 2
    start = dt.datetime(2024, 3, 1)
    rows = {
        "n": labels + rng.normal(size=40),
        "flag": rng.random(40) < 0.3 + 0.4 * labels,
        "declared": rng.random(40) < 0.7 - 0.5 * labels,
        "t": [start + dt.timedelta(hours=12 * h) for h in labels + rng.normal(size=40)],
    }
    return NaiveBayes(columns={"declared": "boolean"}).fit(rows, labels)


def rows_with(**columns):
    (n_rows,) = set(map(len, columns.values()))
    usual = {"n": pa.float64(), "flag": pa.bool_(), "declared": pa.bool_(), "t": pa.date32()}
    return pa.table({name: pa.nulls(n_rows, sort) for name, sort in usual.items()} | columns)


def test_cells_stored_as_text(database, typed):
    times = ["2024-03-01", "2024-03-01 05:30", "2024-03-01T05:30:01.25", "2024-03-01T05:30:00Z"]
    rows = rows_with(
        n=["1", " -0.5 ", "1e-1", ".5", "", "NA", "inf", None],
        flag=["yes", " No", "TRUE", "f", "1", "0.0", "2", "?"],
        declared=["on", "off", "2", "-1", "0", "", "ja", None],
        t=[*times, "2024-03-01 05:30:00.5-08:00", "", "n/a", None],
    )
    database.agrees(typed, rows)


def test_other_types_of_column(engine, typed):
    tokyo = dt.datetime(2024, 3, 1, 20, tzinfo=ZoneInfo("Asia/Tokyo"))
    rows = rows_with(
        n=pa.array([0.1, -1.7, None, math.nan], pa.float32()),
        flag=[1, 0, 1, 7],
        declared=[0.5, -2.0, math.nan, 0.0],
        t=pa.array([tokyo, None, None, None], pa.timestamp("us", "Asia/Tokyo")),
    )
    engine.agrees(typed, rows)
    engine.agrees(typed, rows_with(n=[Decimal("0.25")], t=[dt.date(2024, 3, 2)]))


@pytest.mark.parametrize(("column", "cell"), [("n", "$1,200"), ("t", "03/01/2024")])
def test_a_spelling_that_only_the_library_reads_stops_the_query(database, typed, column, cell):
    with pytest.raises(database.Error) as caught:
        database.score(typed, rows_with(**{column: [cell]}))
    assert f"deciban: column {column} holds {cell}. Cast it" in str(caught.value)


def test_a_point_is_not_guessed_where_training_had_decimal_commas(on_sqlite):
    model = NaiveBayes().fit({"n": ["1,5", "1.200,5", "2,5", "900,25"]}, list("abab"))
    on_sqlite.agrees(model, {"n": ["1200"]})
    with pytest.raises(on_sqlite.Error, match=r"column n holds 1\.200"):
        on_sqlite.score(model, pa.table({"n": ["1.200"]}))


def test_a_column_that_the_table_lacks_is_an_error(database, typed):
    with pytest.raises(database.Error, match="declared"):
        database.score(typed, rows_with(n=[1.0]).drop_columns("declared"))


def test_random_spellings_of_levels(quick_engine):
    rng = np.random.default_rng(0)
    pieces = [*"201-.'\"= \t\xa0\x1f\u2003é\\\0", ".0", '="', "true", "True", "NA"]
    cells = ["".join(pieces[i] for i in rng.integers(0, len(pieces), 3)) for _ in range(3000)]
    model = NaiveBayes(columns="category").fit({"c": cells[:600]}, rng.integers(0, 3, 600))
    found = quick_engine.agrees(model, {"c": cells[600:]})
    assert (np.abs(found - np.exp(model._scorer.log_prior)).max(axis=1) > 0.01).sum() > 500
