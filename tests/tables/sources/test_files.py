import io
import os
import sys
import threading
import types

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from deciban.errors import DecibanError
from deciban.tables import limits, read
from deciban.tables.sources import spool

TABLE = {"x": [1.5, 2.5], "y": ["a", "b"]}
CSV = "x,y\n1.5,a\n2.5,b\n"


def parquet(columns):
    data = io.BytesIO()
    pq.write_table(pa.table(columns), data)
    return data.getvalue()


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


@pytest.mark.parametrize("in_memory", [4, 1 << 20])
@pytest.mark.parametrize(
    "data",
    [CSV.encode(), b'{"x": 1.5, "y": "a"}\n{"x": 2.5, "y": "b"}', parquet(TABLE)],
    ids=["csv", "json", "parquet"],
)
def test_standard_input_can_be_read_twice(monkeypatch, typed, data, in_memory):
    monkeypatch.setattr(spool, "_MOST_IN_MEMORY", in_memory)
    monkeypatch.setattr(sys, "stdin", types.SimpleNamespace(buffer=io.BytesIO(data)))
    source = read("-")
    assert typed(source, "y").columns == typed(source, "y").columns == {"x": [1.5, 2.5]}


def test_a_named_pipe(tmp_path, typed):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=[CSV], daemon=True).start()
    assert typed(tmp_path / "pipe", "y").labels == ["a", "b"]


def test_a_damaged_parquet_file(file):
    with pytest.raises(DecibanError, match="damaged or cut short"):
        file(parquet(TABLE)[:-20], "data.parquet")


def test_shards_match_by_name_and_come_in_order(tmp_path, typed):
    shards = {"p-1.csv": "", "p-2.csv": CSV, "p-3.csv": "x,y\n", "p-10.csv": "Y; x;z\nc;3,5;1\n"}
    write(tmp_path, shards)
    for path in (tmp_path / "p-*.csv", tmp_path):
        result = typed(path, "y")
        assert (result.columns, result.labels) == ({"x": [1.5, 2.5, 3.5]}, ["a", "b", "c"])
        assert "Left out 'z'" in result.losses
    write(tmp_path, {"p-11.csv": "w,y\n1,a\n"})
    with pytest.raises(DecibanError, match=r"'x' cannot be found in .*p-11\.csv"):
        typed(tmp_path / "p-*.csv", "y")


def test_a_folder_of_parquet_parts_whose_types_differ(tmp_path, typed):
    parts = {
        "0.parquet": parquet({"x": [3], "y": [1]}),
        "1.parquet": parquet({"x": [2.5], "y": [2]}),
    }
    write(tmp_path, parts | {"_SUCCESS": ""})
    assert typed(tmp_path, "y").columns == {"x": [3, 2.5]}


@pytest.mark.parametrize("pattern", ["", "**/*.parquet", "*/*/*"])
def test_hive_partitions_are_columns(tmp_path, typed, pattern):
    root = tmp_path / "run=7"
    rows = {"x": [1.5, 2.5, 3.5], "plan": ["free", "pro/a=b", None], "y": [1, 2, 10]}
    pq.write_to_dataset(pa.table(rows), root, partition_cols=["y", "plan"])
    write(root, {"_SUCCESS": ""})
    result = typed(root / pattern, "y")
    assert (result.labels, result.notes) == (rows.pop("y"), "")
    assert result.columns == rows


def test_a_partition_keeps_its_zeros_and_yields_to_a_column_of_its_name(tmp_path):
    write(tmp_path, {"zip=007/y=z/0.csv": CSV})
    found = read(tmp_path).to_arrow().to_pydict()
    assert (found["zip"], found["y"]) == (["007", "007"], ["a", "b"])


def test_linked_folders_are_followed_but_not_in_a_circle(tmp_path):
    write(tmp_path, {"data/a/1.txt": "one", "other/2.txt": "two"})
    (tmp_path / "data/a/more").symlink_to(tmp_path / "other")
    (tmp_path / "data/a/up").symlink_to(tmp_path / "data")
    assert read(tmp_path / "data").to_arrow()["text"].to_pylist() == ["one", "two"]


def test_a_name_with_brackets_is_not_a_pattern(file):
    assert file(CSV, "data[1].csv").names == ["x", "y"]


def test_a_folder_with_a_subfolder_for_each_class(tmp_path, typed):
    files = {"ham/1.txt": "hi", "ham/old/2": "\ufefflunch\r\n", "spam/3.txt": "", "README": "x"}
    write(tmp_path, files | {"spam/.DS_Store": b"\xff", ".git/HEAD": "x"})
    result = typed(tmp_path, "label")
    assert result.columns == {"text": ["hi", "lunch\n", None]}
    assert result.labels == ["ham", "ham", "spam"]
    assert "'README'" in result.losses
    assert read(tmp_path).to_arrow()["file"][1].as_py() == "ham/old/2"
    assert typed(tmp_path / "spam", schema=result.schema).columns == {"text": [None]}
    with pytest.raises(DecibanError, match="subfolder is the column 'label'"):
        typed(tmp_path, "class")
    write(tmp_path, {"spam/4.txt": b"caf\xe9"})
    with pytest.raises(DecibanError, match=r"4\.txt.*--encoding"):
        typed(tmp_path, "label")


def test_some_rows_are_spelled_as_the_whole_file_is(file, typed):
    source = file("day,y\n02/01/1970,a\n31/01/1970,b\n")
    assert typed(source.take([0]), "y").columns == {"day": [86400]}


@pytest.mark.parametrize("name", ["absent.csv", "absent-*.csv", "x" * 5000, "", "a\0b", "~$a.xlsx"])
def test_no_such_file(name):
    with pytest.raises(FileNotFoundError, match="Check the path") as caught:
        read(name)
    assert isinstance(caught.value, DecibanError)


@pytest.mark.parametrize(
    "option",
    [
        {"encoding": "klingon"},
        {"encoding": "hex"},
        {"delimiter": "::"},
        {"decimal": ";"},
        {"sheet": 0},
    ],
)
def test_bad_options(file, option):
    with pytest.raises(DecibanError, match=next(iter(option))):
        file(CSV, **option)


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("a.csv", "x,y\n" + "1,a\n" * 100_000 + '"{}",b\n'),
        ("a.csv", "{}"),
        ("a.jsonl", '{{"x": "{}"}}'),
    ],
    ids=["csv", "first line", "json"],
)
def test_the_limit_on_a_cell(file, name, form):
    with pytest.raises(DecibanError, match="limit of 50,000,000 characters"):
        file(form.format("a" * (limits.MAX_CELL_CHARACTERS + 1)), name).to_arrow()


def test_a_cell_larger_than_a_block(file):
    text = "word\n" * 1_000_000
    assert file(f'x,y\n"{text}",a\nb,c\n').to_arrow()["x"].to_pylist() == [text, "b"]


def test_the_limit_on_columns(file):
    with pytest.raises(DecibanError, match="100,001 columns"):
        file(",".join(f"c{i}" for i in range(limits.MAX_COLUMNS + 1)))


@pytest.mark.parametrize("depth", [limits.MAX_JSON_DEPTH, 100_000])
def test_the_limit_on_nesting(file, depth):
    with pytest.raises(DecibanError, match="nested more than 32"):
        file('{"x": ' + "[" * depth + "]" * depth + "}", "data.jsonl")
