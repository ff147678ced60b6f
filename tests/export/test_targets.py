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


def test_onnx(model, on_onnx):
    session, wanted = on_onnx.session(model), expected(model)
    feed = {given.name: on_onnx.tensor(given, ROWS, model) for given in session.get_inputs()}
    for found, values in zip(session.run(list(wanted), feed), wanted.values(), strict=True):
        np.testing.assert_allclose(found, values, rtol=0, atol=1e-6)
