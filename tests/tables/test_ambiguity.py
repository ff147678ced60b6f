import datetime as dt

import pytest

from deciban import DecibanWarning, NaiveBayes
from deciban.errors import DecibanError
from deciban.tables import Notes, row_reader
from deciban.tables.source import Options


def seconds(*parts):
    return dt.datetime(*parts, tzinfo=dt.UTC).timestamp()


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


@pytest.fixture
def sizes(file):
    big, small = ["1,000", "1,200.5", "1,300", "2,000"], ["1.5", "2.5", "1.2", "3.1"]
    lines = [f"{x}\tbig\n" for x in big] + [f"{x}\tsmall\n" for x in small]
    return NaiveBayes().fit(file("x\ty\n" + "".join(lines), "training.tsv"), "y")


def test_a_flag_wins_and_a_cell_that_contradicts_it_is_unreadable(sizes, file):
    with pytest.warns(DecibanWarning, match=r"1 cell in column 'x'.* as missing.*flag.*'2,5'"):
        found = sizes.predict_proba(file("n\tx\n1\t1,250\n2\t2,5\n", decimal="."))
    assert found[0, 0] > 0.99
    assert found[1].tolist() == [0.5, 0.5]


def test_a_flag_that_most_cells_contradict_is_an_error(column):
    schema = column(["31/01/2024"]).schema
    with pytest.raises(DecibanError, match=r"'13/01/2024'. Change or drop the flag"):
        column(["13/01/2024", "14/01/2024", "01/02/2024"], schema, day_first=False)
    with pytest.raises(DecibanError, match=r"'1.5'. Change or drop the flag"):
        column(["1.5", "2.5"], decimal=",")


def test_own_cells_that_depart_from_training_give_a_warning(sizes, file):
    with pytest.warns(DecibanWarning, match=r"'1,250'.*decimal comma.*training had the opposite"):
        found = sizes.predict(file("n\tx\n1\t1,250\n2\t2,5\n"))
    assert found.tolist() == ["small", "small"]


@pytest.mark.parametrize(
    ("training", "telling", "ambiguous", "value"),
    [
        ("1,5", "2.5", "1.125", 1.125),
        ("1,200.5", "2,5", "1,125", 1.125),
        ("1,200.5", "2,5", "1.125", 1125),
        ("31/01/2024", "01/31/2024", "07/02/2024", seconds(2024, 7, 2)),
    ],
)
def test_a_departure_is_noted_only_if_it_changes_a_value(
    column, training, telling, ambiguous, value
):
    schema = column([training]).schema
    assert column([telling], schema).notes == ""
    result = column([ambiguous, telling], schema)
    assert result.columns["x"][0] == value
    assert "training had the opposite" in result.losses


def test_training_comes_before_the_other_columns(file, typed):
    schema = typed(file("a;b\n31/01/2024;31/01/2024\n")).schema
    result = typed(file("a;b\n07/02/2024;01/30/2024\n08/02/2024;01/31/2024\n"), schema=schema)
    assert result.columns["a"][0] == seconds(2024, 2, 7)
    assert "as in training" in result.notes


def test_a_column_is_decided_once_however_late_it_shows_its_spelling(column, blocks):
    blocks(4096)
    schema = column(["01/31/2024"]).schema
    found = column(["07/02/2024"] * 12_000 + ["13/02/2024"], schema).columns["x"]
    assert set(found) == {seconds(2024, 2, 7), seconds(2024, 2, 13)}


def test_a_single_row_goes_by_the_flag_and_then_by_training(column):
    schema, notes = column(["1,200.5"]).schema, Notes()
    read_row = row_reader(schema)
    assert [read_row({"x": cell}, notes)["x"] for cell in ("2,5", "1,250")] == [2.5, 1250]
    assert "as in training" in notes.messages()[-1]
    assert row_reader(schema, Options(decimal=","))({"x": "1,250"}) == {"x": 1.25}


def test_a_flag_at_training_is_remembered(column):
    assert row_reader(column(["1.5"], decimal=".").schema)({"x": "1,250"}) == {"x": 1250}
    with pytest.raises(DecibanError, match="Cannot tell"):
        row_reader(column(["1.5"]).schema)({"x": "1,250"})


def test_true_numbers_among_text_never_contradict_the_flag(file, typed):
    lines = '{"x": 1.234}\n{"x": 0.5}\n{"x": "n/a"}\n{"x": "2.500"}\n'
    assert typed(file(lines, "a.jsonl", decimal=",")).columns["x"] == [1.234, 0.5, None, 2500]
