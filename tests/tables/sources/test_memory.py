import datetime as dt
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from deciban.errors import DecibanError
from deciban.tables import Batch, Notes, Reading, as_source, infer_schema

COLUMNS = {
    "size": [1.5, None, 3.0],
    "kids": [2, 5, None],
    "flag": [True, None, False],
    "town": ["Ely", None, "Ely"],
    "day": [dt.datetime(1970, 1, 2), None, dt.datetime(1970, 1, 1, 1)],
    "bio": ["likes long walks", "has two dogs", None],
    "y": ["a", "b", "a"],
}
EXPECTED = {name: COLUMNS[name] for name in ("size", "kids", "town", "bio")} | {
    "flag": [1, None, 0],
    "day": [86400, None, 3600],
}
FRAMES = {
    "dict": lambda: COLUMNS,
    "dicts": lambda: pa.table(COLUMNS).to_pylist(),
    "generator": lambda: iter(pa.table(COLUMNS).to_pylist()),
    "pandas": lambda: pd.DataFrame(COLUMNS, index=[7, 3, 5]),
    "pandas objects": lambda: pd.DataFrame(COLUMNS).astype(object),
    "pandas nullable": lambda: pd.DataFrame(COLUMNS).convert_dtypes(),
    "pandas arrow": lambda: pd.DataFrame(COLUMNS).convert_dtypes(dtype_backend="pyarrow"),
    "pandas category": lambda: pd.DataFrame(COLUMNS).astype({"town": "category", "y": "category"}),
    "pandas zoned": lambda: pd.DataFrame(COLUMNS).assign(
        day=lambda f: f.day.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    ),
    "records": lambda: pd.DataFrame(COLUMNS).to_records(index=False),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "polars lazy": lambda: pl.LazyFrame(COLUMNS).cast({"town": pl.Categorical}),
    "arrow": lambda: pa.table(COLUMNS),
    "arrow sliced": lambda: pa.concat_tables([pa.table(COLUMNS)] * 2).combine_chunks()[3:],
    "arrow chunked": lambda: pa.Table.from_batches(pa.table(COLUMNS).to_batches(1)),
    "arrow stream": lambda: pa.table(COLUMNS).to_reader(2),
    "duckdb": lambda: duckdb.from_arrow(pa.table(COLUMNS)),
}


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_every_frame_reads_alike(typed, make):
    result = typed(make(), "y")
    assert (result.columns, result.labels, result.notes) == (EXPECTED, COLUMNS["y"], "")
    assert result.kinds == {
        "size": "number", "kids": "number", "flag": "boolean", "town": "category",
        "day": "date", "bio": "text",
    }  # fmt: skip


@pytest.mark.parametrize("make", [list, tuple, np.array, pd.Series, pl.Series, pa.array])
def test_strings_alone_are_text(typed, make):
    assert typed(make(["hi", "hé"])).columns == {"text": ["hi", "hé"]}


@pytest.mark.parametrize(
    "make",
    [list, np.array, np.asfortranarray, np.float32, np.uint8, pd.DataFrame,
     lambda rows: np.array(rows, object), lambda rows: np.array(rows, ">f8"),
     lambda rows: np.array(rows, str), np.ma.array],
)  # fmt: skip
def test_a_matrix_is_numbers(typed, make):
    assert typed(make([[2, 3], [4, 7]])).columns == {"0": [2, 4], "1": [3, 7]}


@pytest.mark.parametrize("make", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_a_sparse_matrix_is_counts(typed, make):
    result = typed(make([[0, 2], [1, 0]]))
    assert result.columns == {"counts": [[0, 2], [1, 0]]}
    assert "read as counts" in result.notes
    with pytest.raises(DecibanError, match="Negative values"):
        typed(make([[0, -2], [1, 0]]))


def test_odd_cells(typed):
    result = typed(
        {
            "decimal": [Decimal("0.1"), Decimal("2")],
            "huge": [10**30, 1],
            "mixed": [1, "a"],
            "span": [dt.timedelta(minutes=1), None],
            "arrays": [np.array([1, 2]), None],
            "surrogate": ["a\ud800", "b"],
        }
    )
    assert result.columns == {
        "decimal": [0.1, 2],
        "huge": [1e30, 1],
        "mixed": ["1", "a"],
        "span": [60, None],
        "arrays": [[1, 2], [0, 0]],
        "surrogate": ["a?", "b"],
    }


def only_batch(X):
    source = as_source(X)
    (batch,) = Reading(source, infer_schema(source, None, Notes()), Notes())
    return batch


def test_float64_is_not_copied():
    matrix = np.random.default_rng(0).normal(size=(20_000, 3))
    assert np.shares_memory(only_batch(matrix).matrix(["0", "1", "2"]), matrix)
    column = matrix[:, 0].copy()
    for frame in (pd.DataFrame({"x": column}, copy=False), pa.table({"x": column})):
        assert np.shares_memory(only_batch(frame).numbers("x"), column)


def test_threads_give_the_same_batches_and_counts():
    source = as_source({"x": ["1.5", "2"] * 4000 + ["oops"], "y": ["a", None, "b"] * 2667})
    notes = Notes()
    reading = Reading(source, infer_schema(source, None, notes, "y"), notes, "y", parts=16)
    with ThreadPoolExecutor(4) as pool:
        whole = Batch.concat(list(pool.map(reading.typed, reading.chunks())))
    assert whole.n_rows == 5334
    assert np.array_equal(whole.numbers("x"), Batch.concat(list(reading)).numbers("x"), True)
    assert [note[:13] for note in notes.losses()] == ["Skipped 2,667", "Took 1 cell i"]
    assert pickle.loads(pickle.dumps(notes)).messages() == notes.messages()


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (None, "cannot be of type NoneType"),
        (np.zeros(3), "Reshape your data"),
        (np.zeros((2, 2, 2)), "3 dimension"),
        (np.zeros((3, 0)), r"0 feature\(s\)"),
        (np.zeros((0, 3)), "no rows"),
        ([], "no rows"),
        (np.array([[1j]]), "Complex data"),
        ({"a": [1], "b": [1, 2]}, "'b' has 2 cells"),
        ({"a": 1}, "put the dict in a list"),
        ([[1, 2], [3]], "Row 2"),
        ({"v": [[1, 2], [3]]}, "same length"),
    ],
)
def test_refusals(typed, X, message):
    with pytest.raises(DecibanError, match=message):
        typed(X)


def test_pandas_is_not_imported_unless_it_is_given(tmp_path):
    script = """
import datetime, sys
import numpy as np
from deciban.tables import Notes, Reading, as_source, infer_schema
from deciban.tables.output import table_writer
rows = [{"x": 1.5, "v": [1, 2], "s": "a b", "d": datetime.date.today(), "y": "a", "b": True}] * 2
for name in ("a.csv", "a.jsonl", "a.parquet"):
    with table_writer(name) as writer:
        writer.write(as_source(rows).to_arrow())
    for X, y in [(name, "y"), (rows, np.array(["a", "b"])), (np.eye(2), [1, 2]), (["a"], [1])]:
        source = as_source(X)
        assert list(Reading(source, infer_schema(source, None, Notes(), y), Notes(), y))
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    "cells",
    [["a", "b", None, np.nan, "".join("ab"), "a" + "b"[:1]], ["1.5", "2"], ["yes", "no"], [1, "a"]],
)
def test_a_long_column_of_shared_objects_reads_as_a_list_does(typed, cells):
    cells = cells * 10_000 + cells[::-1]
    frame = pd.DataFrame({"x": cells}, dtype=object)
    assert as_source(frame).packed == {0}
    assert typed(frame).columns == typed({"x": cells}).columns


def test_one_plain_row_needs_no_reader_of_files_and_none_of_arrows_kernels():
    script = """
import sys
from deciban.tables import Column, Notes, Reading, Schema, as_source
kinds = ["number", "boolean", "category", "text", "address", "date", "time"]
schema = Schema(tuple(Column(kind, kind) for kind in kinds))
for cells in ["12", True, "a", "a b", "a.org", "2024-01-31", "9:30"], [None] * 7:
    for X in [dict(zip(kinds, cells))], {kind: [cell] for kind, cell in zip(kinds, cells)}:
        assert len(list(Reading(as_source(X), schema, Notes()))) == 1
assert not {"pyarrow.compute", "deciban.tables.sources.file"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
