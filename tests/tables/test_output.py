import csv
import gzip
import json
import os
import stat

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from deciban.errors import DecibanError
from deciban.tables import read
from deciban.tables.atomic import atomic_write
from deciban.tables.output import printable, table_writer, unescaped

TABLE = pa.table({"label": pa.array(["a", "b,\n"]).dictionary_encode(), "p": [0.1, 1e-300]})


def write(path, *tables):
    with table_writer(path) as writer:
        for table in tables:
            writer.write(table)


def csv_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.csv.gz", "a.jsonl", "a.parquet"])
def test_what_is_written_reads_back(tmp_path, name):
    write(tmp_path / name, TABLE[:0], TABLE, TABLE[1:])
    found = read(tmp_path / name).to_arrow()
    assert found["label"].to_pylist() == ["a", "b,\n", "b,\n"]
    assert list(map(float, found["p"].to_pylist())) == [0.1, 1e-300, 1e-300]


def test_the_suffix_chooses_the_format(tmp_path):
    write(tmp_path / "a.CSV.gz", TABLE[:1])
    assert gzip.decompress((tmp_path / "a.CSV.gz").read_bytes()) == b"label,p\na,0.1\n"
    with pytest.raises(DecibanError, match=r"Cannot write a \.xlsx file"):
        write(tmp_path / "a.xlsx", TABLE)


def test_formulas_are_neutralised_and_negative_numbers_are_not(tmp_path):
    formulas = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", " =1", "\t=1", "\r1", "-A1"]
    harmless = ["-1", "-2.5e-3", "-1,5", "+7", "-", "a=b", "-12%"]
    write(tmp_path / "a.csv", pa.table({"=head": formulas + harmless}))
    expected = ["'=head", *("'" + cell for cell in formulas), *harmless]
    assert csv_rows(tmp_path / "a.csv") == [[cell] for cell in expected]


@given(st.lists(st.none() | st.text('a é,;"\n\r\t', max_size=5).map("x{}".format), min_size=1))
def test_the_csv_module_reads_any_text_back(tmp_path, cells):
    write(tmp_path / "a.csv", pa.table({"x": pa.array(cells, pa.string())}))
    assert csv_rows(tmp_path / "a.csv")[1:] == [[cell or ""] for cell in cells]


def test_json_lines_are_strict_and_hold_no_control_codes(capsysbinary):
    with table_writer(None, "jsonl") as writer:
        writer.write(pa.table({"s": ["=é\x1b\x9b\u202e"], "p": [float("nan")]}))
    line = capsysbinary.readouterr().out.decode()
    assert json.loads(line) == {"s": "=é\x1b\x9b\u202e", "p": None}
    assert line[:-1].isprintable()


def test_control_codes_do_not_reach_standard_output(capsysbinary):
    write(None, pa.table({"a\x07": ["\x1b[2J\x9b"]}))
    assert capsysbinary.readouterr().out == b"a\\x07\n\\x1b[2J\\x9b\n"
    assert printable("é\r\n\u2066\ud800") == "é\\r\\n\\u2066\\ud800"


def test_parquet_columns_that_change_type(tmp_path):
    write(tmp_path / "a.parquet", pa.table({"x": [None]}), pa.table({"x": [1.5]}))
    assert pq.read_table(tmp_path / "a.parquet")["x"].to_pylist() == [None, "1.5"]
    with pytest.raises(DecibanError, match="'x' changes from int64"):
        write(tmp_path / "a.parquet", pa.table({"x": [1]}), pa.table({"x": ["a"]}))


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
@pytest.mark.parametrize("stop", [KeyboardInterrupt, DecibanError])
def test_an_interrupted_write_leaves_the_old_file_alone(tmp_path, name, stop):
    (tmp_path / name).write_text("old")
    with pytest.raises(stop), table_writer(tmp_path / name) as writer:
        writer.write(TABLE)
        raise stop
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]


def test_links_and_permissions_are_kept(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)
    with atomic_write(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode)) == ("new", 0o640)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    with atomic_write(tmp_path / "pipe") as file:
        file.write(b"new")
    assert os.read(reader, 10) == b"new"
    os.close(reader)


@pytest.mark.parametrize(
    ("name", "remedy"), [("no/a", "Create its folder"), ("", "name of a file")]
)
def test_a_path_that_cannot_be_written(tmp_path, name, remedy):
    with pytest.raises(DecibanError, match=remedy), atomic_write(tmp_path / name):
        pass


@given(st.lists(st.text("'=@-+ 1a\t\n", min_size=1, max_size=4), min_size=1))
def test_the_apostrophe_before_a_formula_comes_off_again(tmp_path, cells):
    write(tmp_path / "a.csv", pa.table({"x": cells, "y": cells}))
    written = [row[0] for row in csv_rows(tmp_path / "a.csv")[1:]]
    assert not any(cell.lstrip().startswith(("=", "@")) for cell in written)
    assert unescaped(pa.array(written)).to_pylist() == cells


PIECES = st.sampled_from([*"a1@=-+'\",;|#{\\\t\n", "b c", "  ", "Total", "sep="])
CELLS = st.lists(PIECES, min_size=1, max_size=3).map("".join).map(str.strip).filter(bool)


@given(st.integers(1, 3).flatmap(lambda n: st.lists(st.tuples(*[CELLS] * n), min_size=1)))
@example([(",",), ("|",), ("Total|b c",), ("+",)])
def test_any_text_that_is_written_reads_back(tmp_path, rows):
    columns = {f"@{at}": list(cells) for at, cells in enumerate(zip(*rows, strict=True))}
    write(tmp_path / "a.csv", pa.table(columns))
    assert read(tmp_path / "a.csv").to_arrow().to_pydict() == columns


def test_json_lines_spell_what_json_has_no_type_for(tmp_path):
    day, inner = pa.array([86_400], pa.timestamp("s")), [{"p": [float("inf"), 0.5]}]
    write(tmp_path / "a.jsonl", pa.table({"day": day, "id": [b"ab"], "inner": inner}))
    found = json.loads((tmp_path / "a.jsonl").read_text())
    assert found == {"day": "1970-01-02", "id": "ab", "inner": {"p": [None, 0.5]}}
