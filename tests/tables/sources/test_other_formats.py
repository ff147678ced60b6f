import datetime as dt
import sys

import pandas as pd
import pyreadstat
import pytest

from deciban import read
from deciban.errors import DecibanError

ROWS = {"0": ["15.26", "9", "13.5"], "1": ["0.87", "0.9", "0.88"], "2": ["cp", "im", "cp"]}


@pytest.mark.parametrize(
    "text",
    [
        "15.26   0.87  cp\n    9   0.9   im\n 13.5   0.88  cp\n",
        "15.26\xa0\xa00.87\xa0cp\n9 0.9 im\n13.5 0.88 cp\n",
        "15.26 0.87 cp\r\n9 0.9 im\r\n13.5 0.88 cp",
        "15.26\t0.87\tcp\n9\t\t0.9\tim\n13.5\t0.88\t\tcp\t\n",
        '# a comment\n15.26 \t0.87 "cp"\n\n9\t0.9  im\n13.5 0.88 cp\n',
    ],
)
def test_aligned_columns(file, text):
    assert file(text, "seeds.txt", header=False).to_arrow().to_pydict() == ROWS
    assert file("a\tb\tc\n" + text, "seeds.txt").to_arrow().to_pylist()[1]["b"] == "0.9"


def test_aligned_cells_may_hold_spaces(file):
    for text in (
        "town\t\tn\nNew York\t1\nEly\t\t2\n",
        'town        n\n"New York"  1\nEly         2\n',
    ):
        assert file(text).to_arrow().to_pydict() == {"town": ["New York", "Ely"], "n": ["1", "2"]}


def test_an_aligned_row_that_lacks_a_cell_is_refused(file):
    with pytest.raises(DecibanError, match=r"2 cells on line 3,002 .* Write NA"):
        file("a  b  c\n" + "1  2  3\n" * 3000 + "1     3\n")


def test_what_only_looks_aligned(file):
    assert file("full name\nJane Austen\nGeorge Eliot\n").names == ["full name"]
    assert file("a\tb\tc\n1\t\t3\n4\t5\t6\n").to_arrow()["b"].to_pylist() == [None, "5"]


@pytest.mark.parametrize("types", ["c\td\tstring\td", "continuous\t1 2 3\ts\tdiscrete"])
def test_orange(file, typed, types):
    text = f"age\tgrade\tname\ty\n{types}\n\t\tmeta\tclass\n4.5\t1\tAl\tyes\n?\t3\tBo\tno\n"
    result = typed(file(text, "data.tab"), "y")
    assert (result.columns, result.labels) == (
        {"age": [4.5, None], "grade": ["1", "3"]},
        ["yes", "no"],
    )
    assert "Orange" in result.notes


def test_letters_that_are_data_are_not_oranges(file):
    assert file("a\tb\nc\td\nm\tc\nd\td\n", "data.tab").to_arrow().num_rows == 3


def test_fasttext(file):
    text = "__label__a\xa0one, two; three\n\nfour __label__b\n__label__b __label__a five\nsix\n"
    source = file(text, "train.txt")
    assert source.to_arrow().to_pydict() == {
        "text": ["one, two; three", "four", "five", "six"],
        "label": ["a", "b", "a|b", None],
    }
    assert "1 row, from line 4" in source.notes.messages()[0]


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_spss_and_stata(tmp_path, typed, file, monkeypatch, suffix):
    days = [dt.date(1970, 1, 2), None, dt.date(1970, 1, 3)]
    frame = pd.DataFrame({"x": [1.5, None, 3], "scale": [1, 4, 7], "day": days, "y": [1, 2, 1]})
    labels = {"y": {1: "no", 2: "oui é"}, "scale": {1: "low", 7: "high"}}
    path = tmp_path / f"data.{suffix}"
    getattr(pyreadstat, f"write_{suffix}")(frame, path, variable_value_labels=labels)
    result = typed(path, "y")
    assert result.columns == {"x": [1.5, None, 3], "scale": [1, 4, 7], "day": [86400, None, 172800]}
    assert result.labels == ["no", "oui é", "no"]
    with pytest.raises(DecibanError, match="damaged or cut short"):
        file(path.read_bytes()[:200], f"cut.{suffix}")
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(DecibanError, match=r"(SPSS|Stata)'s format.*\[readstat\]"):
        read(path)


@pytest.mark.parametrize(
    ("data", "name", "message"),
    [
        (b"+1 3:1 11:0.5\n-1 2:1e-3\n", "a1a", "libsvm format.*load_svmlight_file"),
        (b"# made here\r\n2 qid:1 1:0.5 # a\r\n", "train.txt", "libsvm format"),
        (b"ARROW1\0\0", "data", "Feather format.*read_feather"),
        (b"\0\0\0\0\xc2\xea", "data.sas7bdat", "SAS format.*read_sas"),
        (b"\xd0\xcf\x11\xe0\0", "note.msg", r"Outlook format.*\.eml"),
    ],
)
def test_other_formats_are_refused_by_name(file, data, name, message):
    with pytest.raises(DecibanError, match=message):
        file(data, name)
