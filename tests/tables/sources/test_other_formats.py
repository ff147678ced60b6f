import datetime as dt
import json
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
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
    assert file("a\tb\tc\n2.5\tFrom Total\t\n").to_arrow()["b"].to_pylist() == ["From Total"]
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


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_the_codebook_decides_and_never_the_rows(tmp_path, typed, suffix):
    labels = {
        "plan": {1: "free", 2: "pro"},
        "scale": {1: "low", 5: "high"},
        "age": {98: "unsure", 99: "refused"},
    }

    def saved(**columns):
        path = tmp_path / f"data.{suffix}"
        getattr(pyreadstat, f"write_{suffix}")(
            pd.DataFrame(columns), path, variable_value_labels=labels
        )
        return path

    first = typed(saved(plan=[1, 2], scale=[1, 5], age=[98, 99]))
    assert first.columns == {"plan": ["free", "pro"], "scale": [1, 5], "age": [98, 99]}
    later = saved(plan=[2, 3], scale=[3, 5], age=[40, 99])
    assert typed(later, schema=first.schema).columns == {
        "plan": ["pro", "3"],
        "scale": [3, 5],
        "age": [40, 99],
    }
    as_text = typed({"scale": ["low", "high"]}).schema
    assert typed(later, schema=as_text).columns == {"scale": ["3", "high"]}
    assert typed(later, kinds={"plan": "number"}).columns["plan"] == [2, 3]


def test_statas_periods_are_dates(tmp_path):
    formats = {"m": "%tm", "q": "%tqCCYY", "h": "%th", "w": "%tw"}
    frame = pd.DataFrame(
        {"m": [721, None], "q": [241, -1], "h": [121, 0], "w": [3121, 51]}, dtype=float
    )
    pyreadstat.write_dta(frame, tmp_path / "data.dta", variable_format=formats)
    found = read(tmp_path / "data.dta").to_arrow().to_pylist()
    assert [[cell and str(cell.date()) for cell in row.values()] for row in found] == [
        ["2020-02-01", "2020-04-01", "2020-07-01", "2020-01-08"],
        [None, "1959-10-01", "1960-01-01", "1960-12-23"],
    ]


@pytest.mark.parametrize("name", ["data.por", "data"])
def test_a_portable_file_of_spss(tmp_path, name):
    pyreadstat.write_por(pd.DataFrame({"X": [1.5, 2], "Y": ["a", "b"]}), tmp_path / name)
    assert read(tmp_path / name).to_arrow().to_pydict() == {"X": [1.5, 2], "Y": ["a", "b"]}


def test_class_names_as_hugging_face_keeps_them(tmp_path, typed):
    names = {"_type": "ClassLabel", "names": ["neg", "pos"]}
    features = {"x": {"_type": "Value"}, "y": names, "tags": {"_type": "List", "feature": names}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    rows = pa.table(
        {"x": [5, 6, 7], "y": [1, -1, 0], "tags": [[0, 1], [], None]}, metadata=metadata
    )
    pq.write_table(rows, path := tmp_path / "data.parquet")
    assert read(path).to_arrow()["tags"].to_pylist() == [["neg", "pos"], [], None]
    result = typed(path, "y")
    assert (result.columns["x"], result.labels) == ([5, 7], ["pos", "neg"])


@pytest.mark.parametrize("layout", ["strings", "category", "lists"])
def test_parquet_that_unpacks_hugely_is_refused_early(tmp_path, layout):
    cells = pa.DictionaryArray.from_arrays([0] * 3000, ["a" * 2_000_000])
    cells = pa.ListArray.from_arrays(range(3001), cells) if layout == "lists" else cells
    path = tmp_path / "data.parquet"
    options = {"compression": "zstd", "dictionary_pagesize_limit": 1 << 24}
    pq.write_table(pa.table({"x": cells}), path, store_schema=layout == "category", **options)
    with pytest.raises(DecibanError, match="limit is 1,000 times its size"):
        read(path).to_arrow()


def test_parquet_of_a_few_short_values_is_not(tmp_path):
    cells = pa.DictionaryArray.from_arrays(pa.repeat(0, 600_000), ["a" * 100])
    pq.write_table(pa.table({"x": cells}), tmp_path / "data.parquet", store_schema=False)
    assert sum(chunk.n_rows for chunk in read(tmp_path / "data.parquet").chunks()) == 600_000
