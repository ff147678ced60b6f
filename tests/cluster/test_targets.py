"""On each engine, the tagger and the regressor learn what one machine would."""

import numpy as np
import pyarrow as pa
import pytest

from deciban import NaiveBayesRegressor, NaiveBayesTagger
from deciban.cluster import predict_spark
from tests.targets import INPUTS, TEST, TRAIN

pytestmark = pytest.mark.engines


def parts(target):
    table = pa.table(TRAIN[[*INPUTS, target]].to_dict("list"))
    return table[:300], table[300:]


def test_amounts(engine):
    found = engine.fit(NaiveBayesRegressor(), engine.frame(*parts("cost")), "cost")
    wanted = NaiveBayesRegressor().fit(pa.concat_tables(parts("cost")), "cost")
    assert np.allclose(found.predict(TEST), wanted.predict(TEST))


def test_tags(engine):
    found = engine.fit(NaiveBayesTagger(), engine.frame(*parts("tags")), "tags")
    wanted = NaiveBayesTagger().fit(pa.concat_tables(parts("tags")), "tags")
    assert np.allclose(found.predict_proba(TEST), wanted.predict_proba(TEST), atol=1e-4)


def test_predicting_on_spark(on_either):
    table = pa.concat_tables(parts("tags"))
    model = NaiveBayesTagger().fit(table, "tags")
    found = predict_spark(model, on_either.frame(table[:50])).toPandas()
    assert found.prediction.tolist() == list(map("|".join, model.tags(table[:50])))
    assert np.allclose(found.filter(like="p_"), model.predict_proba(table[:50]))
