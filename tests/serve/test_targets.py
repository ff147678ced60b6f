"""A server answers with amounts and tags, and learns them."""

import pytest

from deciban import NaiveBayesRegressor, NaiveBayesTagger, load
from tests.targets import INPUTS, TRAIN

ROW = {"size": 8.5, "region": "south", "text": "a leak in the room"}


def test_amounts(start, tmp_path):
    model = NaiveBayesRegressor().fit(TRAIN[INPUTS], TRAIN.cost)
    model.save(path := tmp_path / "m.deciban")
    server = start("serve", path, "--learn")
    (answer,) = server.post("/predict", rows=[ROW]).json()["predictions"]
    wanted = [model.predict([ROW])[0], *model.predict_quantiles([ROW], [0.1, 0.9])[0]]
    assert [answer["prediction"], answer["q10"], answer["q90"]] == pytest.approx(wanted)
    (why,) = server.post("/explain", rows=[ROW]).json()
    assert why["prior"] + sum(x["effect"] for x in why["evidence"]) == pytest.approx(wanted[0])
    assert "model of classes" in server.post("/predict", rows=[ROW], min_confidence=0.5).text
    assert "not numbers" in server.post("/learn", rows=[ROW], labels=["much"]).text
    assert server.post("/learn", rows=[ROW], labels=[61.5]).status_code == 200
    assert server.get("/model").json()["rows"] == len(TRAIN) + 1
    assert "q90" in server.get("/openapi.json").text


def test_tags(start, tmp_path):
    model = NaiveBayesTagger().fit(TRAIN[INPUTS], TRAIN.tags)
    model.save(path := tmp_path / "m.deciban")
    server = start("serve", path, "--learn")
    (answer,) = server.post("/predict", rows=[ROW]).json()["predictions"]
    assert answer["prediction"] == ["large", "water"]
    assert answer["probabilities"] == pytest.approx(model.predict_proba_one(ROW))
    assert "--new-classes" in server.post("/learn", rows=[ROW], labels=[["watr"]]).text
    assert server.post("/learn", rows=[ROW] * 2, labels=[["water", "fire"], []]).status_code == 200
    assert server.get("/model").json()["rows"] == len(TRAIN) + 2
    server.stop()
    assert (load(path).class_count_ - model.class_count_).tolist() == [1, 0, 0, 1]
