"""A column of any SQL type scores as its dump does in Python, whatever the session's settings."""

import datetime as dt
import uuid
from contextlib import contextmanager

import pyarrow as pa
import pytest

from deciban import NaiveBayes

from .conftest import engines
from .test_cells import telling

typed_database = engines("duckdb", "postgresql", "spark")
postgresql, duckdb = engines("postgresql"), engines("duckdb")

TIMES = ["2024-03-01 05:30:00", "2024-01-03 23:59:59.250000", "2024-03-02"]


def of_levels(*levels):
    cells, labels = telling(levels)
    return NaiveBayes(columns="category").fit({"x": cells}, labels)


def cast(values, sort):
    return [f"CAST('{value}' AS {sort})" for value in values]


@pytest.fixture(scope="module")
def of_times():
    """Narrow enough for a minute to show."""
    start = dt.datetime(2024, 3, 1, 5)
    return NaiveBayes().fit(
        {"x": [start + dt.timedelta(minutes=n) for n in (0, 20, 50, 30, 60, 70)]}, list("aaabbb")
    )


@contextmanager
def setting(engine, name, value):
    engine.execute(f"SET {name} = '{value}'")
    try:
        yield
    finally:
        engine.execute(f"RESET {name}")


@pytest.mark.parametrize(
    ("sort", "levels"),
    [
        ("NUMERIC(5, 2)", ["0.10", "2.50", "3.00"]),
        ("REAL", ["0.10", "2.50", "1e+03"]),
        ("INTEGER", ["007", "+8", "010", "0"]),
        ("NUMERIC(20, 0)", ["12345678901234567", "12345678901234569"]),
    ],
)
def test_levels_from_a_dump_of_numbers(database, sort, levels):
    cells = [*levels, "12345678901234568" if "20" in sort else "99"]
    database.agrees_on(of_levels(*levels), cast(cells, sort), cells)


@pytest.mark.parametrize("levels", [["t", "f"], ["1", "0"], ["Yes", "No"]])
def test_levels_from_a_dump_of_booleans(database, levels):
    database.agrees_on(of_levels(*levels), ["TRUE", "FALSE"], levels)


def test_a_value_that_two_levels_could_mean_is_unseen(database):
    model = of_levels("07", "007", "8", "08", "009")
    database.agrees_on(model, ["7", "8", "9"], ["unseen", "8", "009"])


def test_text_is_never_matched_by_its_value(database):
    database.agrees_on(of_levels("007", "t"), ["'7'", "'true'", "'007'"], ["7", "true", "007"])


def test_times_as_levels(typed_database):
    model = of_levels(*TIMES, "2024-03-04T01:00:00Z", "other", "more", "again", "last", "x", "y")
    local = "TIMESTAMP_NTZ" if typed_database.dialect == "spark" else "TIMESTAMP"
    zoned = "TIMESTAMP_LTZ" if typed_database.dialect == "spark" else "TIMESTAMPTZ"
    typed_database.agrees_on(model, cast(TIMES, local), TIMES)
    typed_database.agrees_on(model, cast(TIMES[2:], "DATE"), TIMES[2:])
    typed_database.agrees_on(
        model, cast(["2024-03-04 03:00:00+02"], zoned), ["2024-03-04T01:00:00Z"]
    )


@pytest.mark.parametrize(
    "fixture", ["on_duckdb", pytest.param("on_postgresql", marks=pytest.mark.engines)]
)
def test_uuids_as_levels(request, fixture):
    ids = [uuid.UUID(int=n * 2**120 + 0xABC) for n in range(3)]
    request.getfixturevalue(fixture).agrees_on(of_levels(*ids), cast(ids, "UUID"), ids)


def test_fractions_and_zones_in_text(database, of_times):
    ends = [":00.1234567Z", ":00+0100", "-0030", ":59.999999999+00:15", ":01+01", ":00.5", "Z "]
    cells = [f"2024-03-01T05:30{end}" for end in ends]
    database.agrees_on(of_times, [f"'{cell}'" for cell in cells], cells)


def test_intervals_are_seconds(typed_database):
    spans = [dt.timedelta(minutes=n) for n in (1, 20, 2000, 30, 900, 70)]
    model = NaiveBayes().fit({"x": spans}, list("aaabbb"))
    written = ["INTERVAL '1 09:20:00.5' DAY TO SECOND", "-INTERVAL '0 00:00:01' DAY TO SECOND"]
    if typed_database.dialect == "duckdb":
        written = cast(["1 day 09:20:00.5", "-00:00:01"], "INTERVAL")
    cells = [dt.timedelta(seconds=120_000.5), dt.timedelta(seconds=-1)]
    typed_database.agrees_on(model, written, cells)


def test_a_month_has_thirty_days(postgresql, duckdb):
    days = [dt.timedelta(n) for n in (380, 390, 395, 400, 405, 420)]
    model = NaiveBayes().fit({"x": days}, list("aaabbb"))
    for engine in (postgresql, duckdb):
        engine.agrees_on(model, cast(["1 year 1 month 5 days"], "INTERVAL"), days[2:3])


def test_nanoseconds(duckdb, of_times):
    cells = ["2024-03-01 05:30:00.123456789", "2024-03-01 06:00:00"]
    duckdb.agrees_on(of_times, cast(cells, "TIMESTAMP_NS"), cells)


@pytest.mark.parametrize("style", ["SQL, DMY", "German", "Postgres, MDY"])
def test_any_date_style(postgresql, of_times, style):
    with setting(postgresql, "DateStyle", style):
        postgresql.agrees_on(of_levels(*TIMES), cast(TIMES[2:], "date"), TIMES[2:])
        postgresql.agrees_on(of_levels(*TIMES), cast(TIMES, "timestamp"), TIMES)
        postgresql.agrees_on(of_times, cast(TIMES[:1], "timestamp"), TIMES[:1])
        postgresql.agrees_on(of_times, cast([f"{TIMES[0]}Z"], "timestamptz"), TIMES[:1])


def test_domains_are_read_as_their_types(postgresql, of_times):
    postgresql.execute("CREATE DOMAIN price AS numeric(5, 2); CREATE DOMAIN cost AS price")
    postgresql.execute("CREATE DOMAIN moment AS timestamptz; CREATE DOMAIN note AS text")
    postgresql.agrees_on(of_levels(0.1, 2.5), cast(["0.1", "2.5"], "cost"), [0.1, 2.5])
    postgresql.agrees_on(of_times, cast([f"{TIMES[0]}Z"], "moment"), TIMES[:1])
    model = NaiveBayes().fit({"x": [1.5, 2.5, 3.5, 5.5]}, list("aabb"))
    postgresql.agrees_on(model, cast(["2", "NA"], "note"), [2, None])


@pytest.mark.parametrize("bounds", ["[0:2]", "[5:7]", "[-3:-1]"])
def test_an_array_may_start_anywhere(postgresql, bounds):
    model = NaiveBayes().fit(pa.table({"x": [[5, 1, 0], [0, 2, 4]]}), ["a", "b"])
    postgresql.agrees_on(model, cast([f"{bounds}={{1,0,2}}"], "float8[]"), [[1, 0, 2]])
