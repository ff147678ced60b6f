"""A server answers with amounts and tags, and learns them. A row may hold its events."""

import numpy as np
import pytest

from deciban import NaiveBayesRegressor, NaiveBayesTagger, Related, TunedNaiveBayes, load, read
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
    assert "tuned model of classes" in server.post("/predict", rows=[ROW], coverage=0.9).text
    (far,) = server.post("/predict", rows=[ROW | {"size": 500}]).json()["predictions"]
    assert far["prediction"] == pytest.approx(model.predict([ROW | {"size": 500}])[0])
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


def test_a_row_with_its_events_gets_the_answer_of_the_two_tables(start, tmp_path, deciban):
    random = np.random.default_rng(0)
    n_orders = random.integers(0, 6, 300)
    who = np.repeat(np.arange(300), n_orders)
    stays = np.where(random.random(300) < n_orders / 5, "stays", "leaves")
    orders = {"customer": who, "day": random.integers(0, 100, len(who)), "paid": who % 7 + 0.5}
    customers = {"customer": np.arange(300), "cutoff": np.full(300, 90), "fate": stays}
    related = {"orders": Related(orders, on="customer", time="day", until="cutoff")}
    model = TunedNaiveBayes().fit(both := read(customers, related=related), "fate")
    model.save(path := tmp_path / "m.deciban")
    server, rows = start("serve", path, "--learn"), []
    for customer in range(8):
        own = zip(orders["day"][who == customer], orders["paid"][who == customer], strict=True)
        events = [{"day": int(day), "paid": paid} for day, paid in own]
        rows.append({"customer": customer, "cutoff": 90, "orders": events})
    found = server.post("/predict", rows=rows).json()["predictions"]
    expected = model.predict_proba(both)[:8, 1]
    assert [x["probabilities"]["stays"] for x in found] == pytest.approx(expected)
    (misspelt,) = server.post("/predict", rows=[{"order": []}]).json()["predictions"]
    assert "Did you mean 'orders'" in misspelt["error"]
    assert server.post("/learn", rows=rows, labels=["stays"] * 8).status_code == 200
    assert server.post("/forget", rows=rows[:1], labels=["stays"]).status_code == 200
    assert deciban("feedback", path, "-o", table := tmp_path / "feedback.jsonl").status == 0
    assert model.predict_proba(table)[:, 1] == pytest.approx(expected[1:])
    assert server.get("/model").json()["rows"] == 307
