"""A model of many classes is packed, and its tables can be loaded apart from the query."""

import numpy as np
import pyarrow as pa
import pytest

from deciban import NaiveBayes, TunedNaiveBayes
from deciban.export import texts
from deciban.export.sql import without_tables


def documents(n, seed):
    rng, labels = np.random.default_rng(seed), np.arange(n) % 32
    words = (20 * labels[:, None] + rng.zipf(1.3, (n, 5))) % 640
    return [" ".join(f"w{word}" for word in row) for row in words], labels


ROWS = pa.table({"it's": [*documents(12, 1)[0], "", None, "unknown", "w1 w1 w1"]})


@pytest.fixture(scope="module", params=["textbook", "tuned"])
def model(request):
    estimator = NaiveBayes() if request.param == "textbook" else TunedNaiveBayes(characters=False)
    cells, labels = documents(500 if request.param == "textbook" else 2500, 0)
    return estimator.fit({"it's": cells}, labels)


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(texts, "_MANY_CELLS", 0)
    monkeypatch.setattr(texts, "_CELLS_AT_ONCE", 2000)


def test_packed_tables_give_the_same_answers(model, text_engine, as_if_large):
    (text,) = texts.texts_of(model._scorer.forms)
    assert any(summed.packed() for summed in text.sums)
    text_engine.agrees(model, ROWS)


@pytest.mark.parametrize("model", ["textbook"], indirect=True)
def test_tables_are_loaded_apart(model, text_database, as_if_large, tmp_path):
    whole = model.to_sql("cases", text_database.dialect)
    query = without_tables(whole, text_database.dialect, tmp_path / "tables.sql")
    assert "w601" in whole and "w601" not in query
    for statement in (tmp_path / "tables.sql").read_text().splitlines():
        text_database.execute(statement)
    text_database.load("cases", ROWS)
    found = {row[0]: row[2:] for row in text_database.run(query)[1]}
    in_order = [found[cell] for cell in ROWS[0].to_pylist()]
    np.testing.assert_allclose(in_order, model.predict_proba(ROWS), rtol=0, atol=1e-6)
