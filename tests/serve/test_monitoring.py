"""What the server says about its recent answers."""

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from deciban import NaiveBayes, NaiveBayesRegressor
from deciban.serve import answers
from deciban.serve.monitoring import WINDOW, Monitoring
from deciban.serve.served import Served, Settings
from tests.targets import INPUTS, TRAIN


def gauges(server):
    families = text_string_to_metric_families(server.get("/metrics").text)
    return {(x.name, *x.labels.values()): x.value for f in families for x in f.samples}


def test_feedback_is_scored_before_it_is_learned_and_drift_shows(start, tmp_path):
    rows = {"colour": ["red"] * 150 + ["blue"] * 150, "size": ["s", "l"] * 150}
    model = NaiveBayes().fit(rows, ["a"] * 120 + ["b"] * 150 + ["a"] * 30)
    model.save(path := tmp_path / "m.deciban")
    server = start("serve", path, "--learn")
    red, green = {"colour": "red", "size": "s"}, {"colour": "green", "size": "l"}
    server.post("/predict", rows=[red] * 9, monitor=False)
    server.post("/predict", rows=[red, green, green, green] * 50, min_confidence=0.7)
    for _ in range(2):
        server.post("/learn", {"Idempotency-Key": "k"}, rows=[red] * 4, labels=list("aaab"))

    found, p = gauges(server), 121 / 152
    assert found["deciban_recent_predictions_rows",] == 200
    assert found["deciban_recent_abstentions",] == 0.75
    assert found["deciban_recent_confidence",] == pytest.approx(p)
    assert (found["deciban_recent_feedback_rows",], found["deciban_recent_accuracy",]) == (4, 0.75)
    assert found["deciban_recent_log_loss",] == pytest.approx(-np.log(p**3 * (1 - p)) / 4)
    assert found["deciban_drift_shifted", "colour"] == 1
    assert "no fair sample" in server.get("/metrics").text
    assert server.get("/recent").json()["feedback"]["accuracy"] == 0.75


def test_its_memory_does_not_grow_with_the_answers(tmp_path):
    NaiveBayesRegressor().fit(TRAIN[INPUTS], TRAIN.cost).save(path := tmp_path / "m.deciban")
    monitoring = Monitoring(served := Served(path, Settings(), print))
    rows = [{"size": i / 100, "region": "south", "text": "a leak"} for i in range(WINDOW + 50)]
    list(map(monitoring.observe, rows, answers.predictions(served.model, rows, answers.Policy())))
    recent, families = monitoring.recent(), monitoring.registry.collect()
    assert recent["predictions"]["rows"] == recent["drift"]["rows"] == WINDOW
    (counted,) = [family for family in families if family.name == "deciban_predictions"]
    assert len({sample.labels["label"] for sample in counted.samples}) == 1
