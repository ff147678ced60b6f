import datetime as dt
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deciban.errors import DecibanError
from deciban.tables.kinds.date import parse_date
from deciban.tables.kinds.number import parse_number


@pytest.fixture
def column(file, typed):
    """Reads a file whose one column holds these cells."""

    def run(cells, schema=None, **options):
        text = "x\ty\n" + "".join(f"{cell}\ta\n" for cell in cells)
        return typed(file(text, **options), None if schema else "y", schema=schema)

    return run


def seconds(*parts):
    return dt.datetime(*parts, tzinfo=dt.UTC).timestamp()


@pytest.mark.parametrize(
    "cells",
    [
        ["1234.5", "-7", "0.25"],
        ["1234,5", "-7", "0,25"],
        ["1,234.50", "-7.00", ".25"],
        ["1.234,50", "-7,00", ",25"],
        ["1 234,5", "−7", "0,25"],
        ["1\u202f234,5", "7-", "0,25"],
        ["1'234.5", " -7 ", "+0.25"],
        ["$1,234.50", "($7.00)", "$0.25"],
        ["1.234,50 €", "-7,00 €", "0,25 €"],
        ["USD 1234.5", "USD -7", "USD 0.25"],
        ["123450%", "-700 %", "25%"],
        ["1.2345E+03", "-7e0", "2.5e-1"],
        ["1,2345E+03", "-7", "2,5E-01"],
        ["１２３４．５", "－７", "０．２５"],
    ],
)
def test_numbers(column, cells):
    result = column(cells)
    assert (result.columns["x"], result.losses) == ([1234.5, -7, 0.25], "")


@pytest.mark.parametrize(
    "gap", ["", " ", "NA", "n/a", "#N/A", "NaN", "null", "None", "?", "-", "."]
)
def test_gaps_among_numbers(column, gap):
    result = column(["1.5", gap, "3"])
    assert (result.columns["x"], result.losses) == ([1.5, None, 3], "")


def test_gaps_among_categories_spare_real_levels(column):
    assert column(["red", "NA", "?", "None"]).columns["x"] == ["red", None, None, "None"]
    assert column(["EU", "NA", "APAC"]).columns["x"] == ["EU", "NA", "APAC"]


@pytest.mark.parametrize(
    "pair", ["1 0", "TRUE FALSE", "True False", "yes NO", "Y N", "t f", "WAHR FALSCH", "1.0 0.0"]
)
def test_booleans(column, pair):
    result = column([*pair.split(), "NA"])
    assert (result.kinds["x"], result.columns["x"]) == ("boolean", [1, 0, None])


def test_levels_are_trimmed_and_normalised(column):
    assert set(column(["Café", " Cafe\u0301 ", "Café\xa0"]).columns["x"]) == {"Café"}


def test_codes_keep_their_zeros(column):
    result = column(["01234", "90210", "1234"])
    assert result.columns["x"] == ["01234", "90210", "1234"]
    assert "leading zeros" in result.notes
    assert column(['="01234"', '="90210"']).columns["x"] == ["01234", "90210"]


def test_mixed_units_get_a_note(column):
    assert "the sign %" in column(["12%", "13"]).losses
    assert "the sign $" in column(["$12", "€13"]).losses
    assert column(["12%", "0", "NA"]).losses == column(["$12", "13"]).losses == ""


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
    assert column(cells).columns["x"] == [seconds(2024, 1, 1)] * 3


def test_day_and_month_are_never_guessed(column):
    cells = ["01/02/2024", "03/04/2024"]
    with pytest.raises(DecibanError, match=r"'01/02/2024'.*--day-first"):
        column(cells)
    assert column(cells, day_first=True).columns["x"][0] == seconds(2024, 2, 1)
    assert column(cells, day_first=False).columns["x"][0] == seconds(2024, 1, 2)
    with pytest.raises(DecibanError, match="--day-first"):
        column([*cells, "31/01/2024", "01/31/2024"])


def test_a_comma_is_never_guessed(column):
    cells = ["1,234", "5,678", "12"]
    with pytest.raises(DecibanError, match=r"'1,234'.*--decimal"):
        column(cells)
    assert column(cells, decimal=".").columns["x"] == [1234, 5678, 12]
    assert column(cells, decimal=",").columns["x"] == [1.234, 5.678, 12]
    assert column([*cells, "1,000,000"]).columns["x"][0] == 1234


def test_points_that_could_be_thousands(column, file, typed):
    cells = ["1.234", "12.500", "3.000", "4.250", "7.125", "999"]
    result = column(cells)
    assert result.columns["x"][0] == 1.234
    assert "--decimal" in result.notes
    assert column(cells, decimal=",").columns["x"][0] == 1234
    with pytest.raises(DecibanError, match="--decimal"):
        typed(file("x;y\n" + "".join(f"{cell};a\n" for cell in cells)), "y")


def test_spellings_are_per_column_and_others_break_a_tie(file, typed):
    result = typed(file("a;b;y\n1,5;1.5;p\n1,250;1.250;q\n"), "y")
    assert result.columns == {"a": [1.5, 1.25], "b": [1.5, 1.25]}
    result = typed(file("a;b;y\n1,5;1.500;p\n2,5;2,250;q\n"), "y")
    assert result.columns["b"] == [1500, 2.25]
    assert "like the other columns" in result.notes


def test_one_spelling_trains_and_another_predicts(column):
    schema = column(["1,5", "2,25"]).schema
    assert column(["1.5", "1.125"], schema).columns["x"] == [1.5, 1.125]
    undecided = column(["1,125"], schema)
    assert undecided.columns["x"] == [1.125]
    assert "as in training" in undecided.notes
    assert "as in training" in column(["1.125"], schema).losses


def test_a_file_that_changes_its_order_of_day_and_month_is_refused(column, blocks):
    blocks(4096)
    with pytest.raises(DecibanError, match="--day-first"):
        column(["31/01/2024"] * 12_000 + ["01/31/2024", "02/01/2024"] * 1000)


@pytest.mark.parametrize("usual", [["3", "5"], ["0", "1"], ["", ""]])
@pytest.mark.parametrize("late", ["2.7", "2,7"])
def test_a_late_value_that_breaks_the_guess(column, blocks, usual, late):
    blocks(16_384)
    result = column(usual * 6000 + [late])
    assert (result.kinds["x"], result.columns["x"][-1], result.losses) == ("number", 2.7, "")


def test_stray_words_are_missing_and_counted(column, blocks):
    blocks(16_384)
    result = column(["oops", *["1.5", "2"] * 6000, "oops", "inf"])
    assert result.columns["x"][:2] + result.columns["x"][-2:] == [None, 1.5, None, None]
    assert "2 cells in column 'x'" in result.losses
    assert "'oops'" in result.losses
    assert "1 infinite value" in result.losses


def test_a_column_that_is_mostly_unreadable_is_an_error(column):
    schema = column(["1.5", "2"]).schema
    with pytest.raises(DecibanError, match=r"Over half of column 'x'.*2 of 3 cells.*'tall'"):
        column(["tall", "short", "2"], schema)


@pytest.mark.parametrize(
    "cell", ["1,23,4", "1.2.3", "10²", "1-2", "--1", "(1", "1 2", "$", "1_000"]
)
def test_what_is_no_number(cell):
    assert all(map(math.isnan, parse_number(cell)))


@given(
    st.integers(-(10**13), 10**13),
    st.sampled_from(["", ",", " ", "'", "\xa0"]),
    st.sampled_from(["{}", "${}", "{} €", " {} "]),
    st.booleans(),
)
def test_any_amount_comes_back(cents, group, dress, comma):
    text = dress.format(f"{cents / 100:,.2f}".replace(",", group))
    text = text.translate(str.maketrans(",.", ".,")) if comma else text
    assert parse_number(text)[comma] == cents / 100
    assert math.isnan(parse_number(text)[not comma])


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_any_float_comes_back(number):
    assert parse_number(repr(number))[0] == number


@given(st.datetimes(dt.datetime(1000, 1, 1)))
def test_any_time_comes_back(moment):
    expected = pytest.approx(moment.replace(tzinfo=dt.UTC).timestamp(), abs=1e-4, rel=0)
    assert parse_date(moment.isoformat()) == (expected, expected)
    assert parse_date(moment.strftime("%d.%m.%Y %H:%M:%S,%f"))[0] == expected
    assert parse_date(moment.strftime("%m/%d/%Y %I:%M:%S.%f %p"))[1] == expected


@given(st.text("0123456789.,-+/:eE%$() T٣", max_size=14))
def test_the_parsers_agree_with_python_or_give_nan(text):
    assert len(parse_date(text)) == 2
    found = parse_number(text)[0]
    try:
        expected = float(text)
    except ValueError:
        return
    assert found == expected or math.isnan(found)
