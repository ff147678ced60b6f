import math

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deciban.errors import DecibanError
from deciban.tables.kinds.date import parse_date
from deciban.tables.kinds.number import parse_number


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
        ["1,234.50 CR", "7.00 DR", "0.25Cr"],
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


def test_mixed_units_get_a_note(column):
    assert "the sign %" in column(["12%", "13"]).losses
    assert "the sign $" in column(["$12", "€13"]).losses
    assert column(["12%", "0", "NA"]).losses == column(["$12", "13"]).losses == ""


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


@given(st.text("0123456789.,-+/:eE%$() T٣", max_size=14))
def test_the_parsers_agree_with_python_or_give_nan(text):
    assert len(parse_date(text)) == 2
    found = parse_number(text)[0]
    try:
        expected = float(text)
    except ValueError:
        return
    assert found == expected or math.isnan(found)


def test_an_interval_is_its_seconds(typed):
    cells = pa.array([(1, 2, 500_000_000), None], pa.month_day_nano_interval())
    assert typed({"x": cells}).columns["x"] == [32 * 86_400 + 0.5, None]


LONG = [570_306_133_677_760_513 + 7919 * n**2 for n in range(60)]


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("ref", LONG, "ignore"),
        ("ref", list(map(str, LONG)), "ignore"),
        ("ref", LONG[:5] * 12, "category"),
        ("tweet_id", [f"5.703{n // 3:02}E+17" for n in range(60)], "ignore"),
        ("tweet_id", [5.703e17 + 1e12 * (n // 3) for n in range(60)], "ignore"),
        ("userId", [4_000_000_000 + n % 5 for n in range(60)], "category"),
        ("sent", [1_700_000_000_000_000_000 + 10**12 * n**2 for n in range(60)], "number"),
        ("grams", [5.97e17 * (1 + n / 7) for n in range(60)], "number"),
        ("revenue", [10**9 * (1 + n**2) for n in range(60)], "number"),
    ],
)
def test_long_numbers_that_are_ids(typed, name, cells, kind):
    assert typed({name: cells}).kinds == {name: kind}
