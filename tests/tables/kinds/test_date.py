import datetime as dt

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deciban.errors import DecibanError
from deciban.tables.kinds.date import parse_date


def seconds(*parts):
    return dt.datetime(*parts, tzinfo=dt.UTC).timestamp()


def test_numbers_where_a_model_has_dates(column):
    schema = column(["2024-01-31"]).schema
    assert column(["20240201"], schema).columns["x"] == [seconds(2024, 2, 1)]
    with pytest.raises(DecibanError, match=r"'45583'. Format them as dates"):
        column(["45583"], schema)


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y", "%d %b %Y", "%d-%b-%y",
     "%B %d, %Y", "%A, %d %B %Y", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p", "%Y年%m月%d日"],
)  # fmt: skip
def test_dates(column, form):
    days = [(2024, 1, 31), (2024, 2, 1), (1999, 12, 5)]
    cells = [dt.datetime(*day).strftime(form) for day in days]
    assert column(cells).columns["x"] == [seconds(*day) for day in days]


def test_time_zones(column):
    cells = ["2024-01-01T02:00:00+02:00", "2023-12-31 19:00:00 -0500", "2024-01-01"]
    cells += ["2024/01/01 1:00:00 AM GMT+1", "2024/01/01 5:30:00 AM GMT+5:30"]
    assert column(cells).columns["x"] == [seconds(2024, 1, 1)] * 5


@given(st.datetimes(dt.datetime(1000, 1, 1)))
def test_any_time_comes_back(moment):
    expected = pytest.approx(moment.replace(tzinfo=dt.UTC).timestamp(), abs=1e-4, rel=0)
    assert parse_date(moment.isoformat()) == (expected, expected)
    assert parse_date(moment.strftime("%d.%m.%Y %H:%M:%S,%f"))[0] == expected
    assert parse_date(moment.strftime("%m/%d/%Y %I:%M:%S.%f %p"))[1] == expected


def test_a_date_reads_its_time_as_a_time_of_day_is_read(column):
    cells = ["31.01.2024 24:00", "31.01.2024 9.30", "31 Jan 2024 12:00:01.5 am"]
    expected = [seconds(2024, 2, 1), seconds(2024, 1, 31, 9, 30), seconds(2024, 1, 31) + 1.5]
    assert column(cells).columns["x"] == expected
