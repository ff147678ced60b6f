"""Names stay names, and what a target cannot express is refused before anything is written."""

import json
import sys

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

from deciban import DecibanError, NaiveBayes
from deciban.families import Multinomial

X = [1.0, 2.0, 4.0, 6.0]


def fitted(labels=("a", "b"), **columns):
    return NaiveBayes().fit(columns or {"x": X}, np.repeat(np.array(labels, object), 2))


def test_a_table_with_quotes_in_its_name_and_a_prefix(database):
    name, model = 'a "b"; `c`\' --', fitted(prediction=X)
    database.load(name, pa.table({"prediction": [1.0, 6.0, 1.0], "value": ["p", "q", "p"]}))
    names, rows = database.run(model.to_sql(name, database.dialect, prefix="my "))
    assert names == ["prediction", "value", "my prediction", "my p_a", "my p_b"]
    assert [row[:3] for row in rows] == [(1, "p", "a"), (6, "q", "b"), (1, "p", "a")]


def test_the_query_can_be_a_view_and_names_can_be_qualified(on_duckdb):
    on_duckdb.load("with.dot", pa.table({"x": [6.0]}))
    query = fitted().to_sql(["main", "with.dot"], "DuckDB")
    on_duckdb.connection.sql(f"CREATE OR REPLACE VIEW scored AS {query}")
    query = fitted().to_sql("main.scored", "duckdb", prefix="again_")
    assert on_duckdb.run(f"SELECT prediction, again_prediction FROM ({query})")[1] == [("b", "b")]


@pytest.mark.parametrize("dialect", ["duckdb", "postgresql", "spark", "sqlite"])
def test_levels_put_no_control_codes_into_a_query(dialect):
    query = fitted(c=["\x1b[2J", "a\u202eb", "c\rd", "e"]).to_sql("t", dialect)
    assert query.startswith("SELECT ")
    assert query.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("model", "table", "dialect", "message"),
    [
        (fitted, "t", "mysql", "'mysql' is unknown.*'duckdb', 'postgresql'"),
        (fitted, "a..b", "duckdb", "The table is 'a..b'"),
        (fitted, None, "duckdb", "The table is None"),
        (fitted, "a\0", "sqlite", "holds a NUL"),
        (fitted, "\udcff", "sqlite", "not valid Unicode"),
        (fitted, "${env:HOME}", "spark", "for a variable"),
        (lambda: fitted(P_A=X), "t", "duckdb", "'p_a' would collide.*prefix"),
        (lambda: fitted(["a", "A"]), "t", "sqlite", "cannot tell the columns 'p_A' and 'p_a'"),
        (lambda: fitted(x=X, X=X), "t", "spark", "cannot tell the columns 'x' and 'X'"),
        (lambda: fitted(["é" * 31, "b"]), "t", "postgres", "longer than the 63 bytes"),
        (lambda: fitted(**{"x" * 63 + n: X for n in "12"}), "t", "postgresql", "cannot tell"),
        (lambda: NaiveBayes().fit(np.eye(2, 1662), [1, 2]), "t", "postgresql", "allows 1,664"),
        (NaiveBayes, "t", "duckdb", "fit"),
    ],
)
def test_refusals(model, table, dialect, message):
    with pytest.raises(DecibanError, match=message):
        model().to_sql(table, dialect)


def test_a_wide_vector_is_refused_in_sql_and_runs_in_onnx(on_onnx):
    matrix = sparse.random_array((20, 30_000), density=0.001, rng=0, format="csr")
    model = NaiveBayes().fit(matrix, np.arange(20) % 2)
    with pytest.raises(DecibanError, match=r"30,000 entries.*Export to ONNX"):
        model.to_sql("t", "duckdb")
    (found,) = on_onnx.session(model).run(["probabilities"], {"X": matrix.toarray()})
    np.testing.assert_allclose(found, model.predict_proba(matrix), rtol=0, atol=1e-6)


def test_a_pattern_is_refused_and_the_old_file_kept(tmp_path):
    model = NaiveBayes(columns=Multinomial(pattern=r"\w+")).fit({"bio": ["a b", "b c"]}, [1, 2])
    (path := tmp_path / "old.onnx").write_text("old")
    for export in (lambda: model.to_sql("t", "duckdb"), lambda: model.to_onnx(path)):
        with pytest.raises(DecibanError, match="'bio' is cut into tokens by its own pattern"):
            export()
    assert path.read_text() == "old"


def test_the_inputs_and_outputs_of_a_graph(on_onnx):
    rows = {"prediction": X, "c": list("ppqq"), "t": ["a b", "a", "c", "b c"], "id": X}
    model = NaiveBayes(columns={"t": "text", "id": "ignore"}).fit(rows, list("aabb"))
    with pytest.raises(DecibanError, match=r"'prediction' would collide.*prefix"):
        on_onnx.session(model)
    session = on_onnx.session(model, prefix="my_")
    assert [(given.name, given.type, given.shape) for given in session.get_inputs()] == [
        ("prediction", "tensor(double)", ["rows"]),
        ("c", "tensor(string)", ["rows"]),
        ("t", "tensor(string)", ["rows"]),
    ]
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == ["a", "b"]
    nothing = {"prediction": np.zeros(0), "c": np.zeros(0, object), "t": np.zeros(0, object)}
    found = session.run(["my_prediction", "my_probabilities"], nothing)
    assert [array.shape for array in found] == [(0,), (0, 2)]


def test_a_model_of_a_matrix_takes_one_and_uses_standard_operators(on_onnx):
    import onnx

    matrix = np.random.default_rng(0).normal(size=(30, 3))
    model = NaiveBayes().fit(matrix, np.arange(30) % 2)
    (found,) = on_onnx.session(model).run(["probabilities"], {"X": matrix})
    np.testing.assert_allclose(found, model.predict_proba(matrix), rtol=0, atol=1e-6)
    assert [operators.domain for operators in onnx.load(on_onnx.path).opset_import] == [""]


def test_a_missing_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(DecibanError, match=r"pip install \"\.\[onnx\]\""):
        fitted().to_onnx(tmp_path / "model.onnx")
