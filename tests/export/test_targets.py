"""Exports of amounts, grades and tags give what the model gives."""

import numpy as np
import pyarrow as pa
import pytest

from deciban import NaiveBayesRegressor, NaiveBayesTagger
from tests.targets import GRADES, TEST, TRAIN

COLUMNS = ["size", "region"]
ROWS = pa.table(TEST[COLUMNS][:40].to_dict("list") | {"n": range(40)})


@pytest.fixture(scope="module", params=["cost", "grade", "tags"])
def model(request):
    rows = TRAIN.assign(tags=TRAIN.tags + np.where(TRAIN.region == "south", "|o'south", ""))
    model = NaiveBayesRegressor(pairs=0, order=GRADES if request.param == "grade" else None)
    model = NaiveBayesTagger() if request.param == "tags" else model
    return model.fit(rows[COLUMNS], rows[request.param])


def expected(model):
    if isinstance(model, NaiveBayesTagger):
        return {"prediction": model.predict(ROWS), "probabilities": model.predict_proba(ROWS)}
    ends = model.predict_quantiles(ROWS, [0.1, 0.9])
    return {
        "prediction": model.predict(ROWS),
        "interval": np.vectorize(GRADES.index)(ends) + 1 if model.order else ends,
        "probabilities": model.predict_distribution(ROWS),
    }


def test_sql(model, database):
    database.load("cases", ROWS)
    names, found = database.run(model.to_sql("cases", database.dialect))
    found = dict(zip(names, zip(*sorted(found, key=lambda row: row[2]), strict=True), strict=True))
    wanted = model.answers().columns(
        model.predict_distribution(ROWS)
        if isinstance(model, NaiveBayesRegressor)
        else np.column_stack([np.zeros(len(ROWS)), model.predict_proba(ROWS)])
    )
    assert names[3:] == list(wanted)
    assert len(set(found["prediction"])) > 3
    for name, column in wanted.items():
        assert list(found[name]) == pytest.approx(column.to_pylist(), abs=1e-6), name


@pytest.fixture(scope="module")
def trending():
    x = np.random.default_rng(0).uniform(0, 100, 600)
    model = NaiveBayesRegressor().fit({"x": x}, 3 * x + np.random.default_rng(1).normal(size=600))
    rows = pa.table({"x": [-50, 50, None, 200.0], "n": range(4)})
    assert model.predict(rows)[3] > 500
    return (
        model,
        rows,
        np.column_stack([model.predict(rows), model.predict_quantiles(rows, [0.1, 0.9])]),
    )


def test_sql_follows_a_trend_beyond_training(trending, database):
    model, rows, wanted = trending
    database.load("cases", rows)
    found = sorted(row[1:] for row in database.run(model.to_sql("cases", database.dialect))[1])
    np.testing.assert_allclose(np.array(found, float)[:, 1:], wanted, rtol=0, atol=1e-6)


def test_onnx_follows_a_trend_beyond_training(trending, on_onnx):
    model, rows, wanted = trending
    found = on_onnx.session(model).run(["prediction", "interval"], {"x": rows["x"].to_numpy()})
    np.testing.assert_allclose(np.column_stack(found), wanted, rtol=0, atol=1e-6)


def test_onnx(model, on_onnx):
    session, wanted = on_onnx.session(model), expected(model)
    feed = {given.name: on_onnx.tensor(given, ROWS, model) for given in session.get_inputs()}
    for found, values in zip(session.run(list(wanted), feed), wanted.values(), strict=True):
        np.testing.assert_allclose(found, values, rtol=0, atol=1e-6)
