"""Every registered family can be exported, with no code of its own."""

import math

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

from deciban import DecibanError, NaiveBayes, TunedNaiveBayes
from deciban.families import Bernoulli, Multinomial

STRAYS = {
    "number": [-3.0, 0.0, 1e-9, 0.5, 1.0, 2.0, 2.5, 400.0, 1e20, math.nan, math.inf],
    "vector": [[0.0] * 5, [0.5, 0.5, 0, 0, 0], [2.0, 1, 1, 1, 1], [1.0, math.nan, math.inf, 0, 2]],
    "embedding": [[0.0] * 5, [], [0, 0, -1.0, 0, 0], [1e300, 1, 1, 1, 1], [1.0, math.nan, 1, 0, 2]],
}


def test_each_family(engine, family_case):
    model = NaiveBayes(columns=family_case.columns).fit(family_case.rows(), "label")
    cells, strays = family_case.rows(seed=1)["x"], STRAYS.get(family_case.kind, [])
    if engine.dialect == "sqlite" and family_case.kind in ("text", "address"):
        with pytest.raises(DecibanError, match=r"SQLite has no regular expressions.*'x'"):
            model.to_sql("cases", "sqlite")
        return
    if engine.dialect == "sqlite" and family_case.kind in ("vector", "embedding"):
        strays = strays[:-1]  # JSON has no NaN.
    assert engine.agrees(model, {"x": cells + strays}).std(axis=0).max() > 0.01


def counts(seed):
    rng = np.random.default_rng(seed)
    labels = np.arange(90) % 3
    rates = np.array([[2, 0, 1, 0.3], [0, 2, 1, 0.6], [9, 1, 1, 0]])
    return rng.poisson(rates[labels]).astype(float), labels


@pytest.mark.parametrize("family", [Multinomial(alpha=0), Bernoulli(alpha=0)])
def test_a_table_of_unsmoothed_counts(engine, family):
    matrix, labels = counts(0)
    model = NaiveBayes(columns=family).fit(matrix, labels)
    rows = np.vstack([counts(1)[0], np.eye(4), np.ones(4), np.zeros(4)])
    engine.agrees(model, {str(j): rows[:, j] for j in range(4)})


def test_a_tuned_model_of_a_sparse_matrix(engine):
    matrix, labels = counts(0)
    model = TunedNaiveBayes(n_jobs=1).fit(sparse.csr_array(matrix), labels)
    assert engine.agrees(model, {str(j): counts(1)[0][:, j] for j in range(4)}).std() > 0.1


def test_a_tuned_model_of_a_matrix_of_embeddings(engine):
    matrix, labels = counts(0)
    model = TunedNaiveBayes(columns="embedding").fit(matrix - 1, labels)
    rows = np.vstack([counts(1)[0] - 1, np.zeros(4), [1, np.nan, 1, 1]])
    assert engine.agrees(model, {str(j): rows[:, j] for j in range(4)}).std() > 0.1


def test_a_negative_count_stops_the_run(engine):
    model = NaiveBayes().fit({"v": [[1.0, 2.0], [2.0, 0.0]]}, ["a", "b"])
    with pytest.raises(Exception, match=r"deciban: .*ounts cannot be negative"):
        engine.score(model, pa.table({"v": [[1.0, -2.0]]}))


def test_a_list_of_the_wrong_length_stops_the_query(database):
    model = NaiveBayes().fit({"v": [[1.0, 2.0], [2.0, 0.0]]}, ["a", "b"])
    with pytest.raises(database.Error, match="Give every list 2 entries"):
        database.score(model, pa.table({"v": [[1.0, 2.0, 3.0]]}))
