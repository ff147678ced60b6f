"""What the server answers, and what it refuses."""

import json
import socket
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deciban import TunedNaiveBayes

TICKETS = Path(__file__).parents[2] / "examples" / "tickets.csv"
ROW = {
    "opened": "2025-06-16",
    "plan": "pro",
    "channel": "chat",
    "seats": 12,
    "attachment": False,
    "message": "Charged twice after an API error",
}


@pytest.fixture(scope="module")
def model():
    return TunedNaiveBayes().fit(TICKETS, "team")


@pytest.fixture(scope="module")
def path(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("served") / "tickets.deciban")
    return path


@pytest.fixture(scope="module")
def server(start_shared, path):
    return start_shared("serve", path, "--learn", "--save-every", 9999)


@pytest.mark.parametrize("n_rows", [1, 40])
def test_predictions_are_those_of_the_library(server, model, n_rows):
    rows = [ROW | {"seats": seats} for seats in range(n_rows)]
    rows[1:2] = [row | {"message": "charged for the API " * 2000} for row in rows[1:2]]
    found = server.post("/predict", rows=rows).json()["predictions"]
    assert [one["prediction"] for one in found] == model.predict(rows).tolist()
    for one, expected in zip(found, model.predict_proba(rows), strict=True):
        assert one["probabilities"] == pytest.approx(dict(zip(model.classes_, expected)))  # noqa: B905
        assert one["notes"] == []


def test_explanations_are_those_of_the_command(server, path, deciban, tmp_path):
    (tmp_path / "row.jsonl").write_text(json.dumps(ROW))
    ran = deciban("explain", path, tmp_path / "row.jsonl", "--json", "--against", "sales")
    (expected,) = json.loads(ran.out)
    (found,) = server.post("/explain", rows=[ROW], against="sales").json()
    assert found["total"] == pytest.approx(expected["total"])
    assert [x["value"] for x in found["evidence"]] == [x["value"] for x in expected["evidence"]]
    assert set(found) >= set(expected)


def test_it_abstains(server):
    strange = ROW | {"message": "zzqx qqzx xxqz zqzq", "plan": "gold", "seats": 10**6}
    for minimum in ({"min_confidence": 1}, {"min_familiarity": 0.02}):
        (found,) = server.post("/predict", rows=[strange], **minimum).json()["predictions"]
        assert found["prediction"] is None


def test_a_row_that_cannot_be_read_is_an_error_of_that_row_alone(server):
    misspelt = {name.replace("seats", "n_seats"): cell for name, cell in ROW.items()}
    rows = [ROW | {"seats": "80k"}, misspelt, ROW | {"seats": "1,200"}, ROW | {"ticket": 812}]
    *failed, sound = server.post("/predict", rows=rows).json()["predictions"]
    assert [sound] == server.post("/predict", rows=[ROW]).json()["predictions"]
    for answer, cause in zip(failed, ["'80k'", "Did you mean 'seats'", "'1,200'"], strict=True):
        assert answer["prediction"] is None and "probabilities" not in answer
        assert cause in answer["error"] and "--" not in answer["error"]
    assert ["error" in why for why in server.post("/explain", rows=rows).json()] == [1, 1, 1, 0]


def test_top_gives_the_likeliest_classes_in_order(server, model):
    (found,) = server.post("/predict", rows=[ROW], top=2.0).json()["predictions"]
    expected = sorted(model.predict_proba_one(ROW).items(), key=lambda pair: -pair[1])[:2]
    assert list(found["probabilities"]) == [name for name, _ in expected]
    assert found["probabilities"] == pytest.approx(dict(expected))


def test_a_cut_decides_for_its_class(server, model):
    p = model.predict_proba_one(ROW)
    least, _, second, first = sorted(p, key=p.get)
    for cut, expected in [(f"{least}={p[least] / 2}", least), ({first: 1}, second)]:
        (found,) = server.post("/predict", rows=[ROW], cut=cut).json()["predictions"]
        assert found["prediction"] == expected
    assert "Did you mean 'sales'" in server.post("/predict", rows=[ROW], cut="slaes=0.3").text
    for empty in ("", {}):
        refused = server.post("/predict", rows=[ROW], cut=empty)
        assert refused.status_code == 422 and "Give one class" in refused.text


def test_sets_are_those_of_the_library(server, model):
    rows = [ROW, ROW | {"message": "Hello"}, ROW | {"message": "I cannot log in"}]
    found = server.post("/predict", rows=rows, coverage=0.95).json()["predictions"]
    assert [one["set"] for one in found] == model.predict_set(rows, 0.95)
    assert "coverage" in server.post("/predict", rows=rows, coverage=90).json()["error"]


def test_sets_keep_their_rate_in_each_class_under_other_priors(start, tmp_path):
    random = np.random.default_rng(0)
    y = (random.random(4000) < 0.2).astype(int)
    x = random.normal(1.5 * y)
    model = TunedNaiveBayes(priors=[0.05, 0.95]).fit({"x": x[:2000]}, y[:2000])
    model.save(tmp_path / "m.deciban")
    rows, truth = [{"x": value} for value in x[2000:].tolist()], y[2000:]
    answer = start("serve", tmp_path / "m.deciban").post("/predict", rows=rows, coverage=0.9)
    sets = [one["set"] for one in answer.json()["predictions"]]
    holds = np.array([label in own for label, own in zip(truth, sets, strict=True)])
    assert [holds[truth == label].mean() for label in (0, 1)] == pytest.approx([0.9] * 2, abs=0.04)
    assert sets == model.predict_set(rows, 0.9)


def test_an_absent_key_is_unknown_and_null_is_an_empty_cell(start, tmp_path):
    random = np.random.default_rng(0)
    income, age = random.normal(50, 10, (2, 1000))
    defaults = random.random(1000) < 0.2
    income[defaults & (random.random(1000) < 0.9)] = np.nan
    model = TunedNaiveBayes().fit({"income": income, "age": age}, np.where(defaults, "bad", "good"))
    model.save(tmp_path / "m.deciban")
    server, rows = (
        start("serve", tmp_path / "m.deciban"),
        [{"age": 50, "income": None}, {"age": 50}],
    )
    empty, absent = (
        x["probabilities"]["bad"] for x in server.post("/predict", rows=rows).json()["predictions"]
    )
    assert empty > 0.9 and absent == pytest.approx(defaults.mean(), abs=0.05)
    why = server.post("/explain", rows=rows, label="bad").json()
    assert [x["probability"] for x in why] == pytest.approx([empty, absent])


def test_it_describes_itself(server, model):
    assert server.get("/health").json() == {"status": "ok"}
    found = server.get("/model").json()
    assert (found["target"], found["rows"], found["columns"]["seats"]) == ("team", 800, "number")
    assert found["id"] == model.identity_
    assert datetime.fromisoformat(found["trained"]) == model.trained_
    document = server.get("/openapi.json").json()
    assert list(document["components"]["schemas"]["Row"]["properties"]) == list(ROW)
    learn = document["paths"]["/learn"]["post"]["requestBody"]["content"]["application/json"]
    assert all(name in str(learn["schema"]["properties"]["labels"]) for name in found["classes"])
    server.post("/predict", rows=[ROW])
    server.get("/nowhere")
    metrics = server.get("/metrics").text
    assert 'deciban_request_seconds_count{path="/predict",status="200"}' in metrics
    assert "deciban_model_rows 800" in metrics and "nowhere" not in metrics


@pytest.mark.parametrize(
    ("route", "body", "status", "cause"),
    [
        ("/predict", b"{rows", 400, "not JSON"),
        ("/predict", b"", 400, "not JSON"),
        ("/predict", b'{"rows": [{"plan": "\xff"}]}', 400, "UTF-8"),
        ("/predict", b'{"rows": [{"seats": NaN}]}', 400, "not JSON"),
        ("/predict", b'{"rows": [{"seats": 1e999}]}', 422, "out of range"),
        ("/predict", b'{"rows": [{"plan": ' + b"[" * 100_000, 422, "$.rows[0]"),
        ("/predict", {"rows": ROW}, 422, "Expected `array`"),
        ("/predict", {"row": [ROW]}, 422, "unknown field `row`"),
        ("/predict", {"rows": [ROW], "min_confidence": 90}, 422, "min_confidence"),
        ("/explain", {"rows": [ROW], "label": "slaes"}, 422, "Did you mean 'sales'"),
        ("/learn", {"rows": [ROW], "labels": ["slaes"]}, 422, "--new-classes"),
        ("/learn", {"rows": [ROW], "labels": ["sales"] * 2}, 422, "one label"),
        ("/learn", {"rows": [ROW], "labels": [" "]}, 422, "label is empty"),
        ("/learn", {"rows": [ROW], "labels": [["sales"]]}, 422, "cannot be a list"),
        ("/learn", {"rows": [ROW], "labels": [None]}, 422, "$.labels[0]"),
        ("/learn", {"rows": [ROW, ROW | {"seats": "x"}], "labels": ["sales"] * 2}, 422, "Row 2"),
        ("/learn", {"rows": [{"plan": "pro"}], "labels": ["sales"]}, 422, "seats"),
        ("/forget", {"rows": [ROW | {"message": "zzqx"}], "labels": ["sales"]}, 422, "Cannot"),
        ("/health", {}, 405, "Method"),
    ],
    ids=lambda x: str(x)[:30],
)
def test_a_mistake_is_named_and_changes_nothing(server, route, body, status, cause):
    content = body if isinstance(body, bytes) else json.dumps(body)
    found = server.client.post(route, content=content)
    assert (found.status_code, cause in found.json()["error"]) == (status, True), found.text
    assert server.get("/model").json()["rows"] == 800


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(-1e308, 1e308) | st.text()
CELLS = SCALARS | st.lists(SCALARS, max_size=2) | st.just(10**400)


@given(st.dictionaries(st.sampled_from([*ROW, "team", "PLAN", ""]), CELLS, max_size=3))
def test_no_cell_is_a_server_error(server, cells):
    for route in ("/predict", "/explain"):
        assert server.post(route, rows=[ROW | cells]).status_code in (200, 422)
    unlearned = [ROW | cells, ROW | {"message": "zzqx"}]
    assert server.post("/forget", rows=unlearned, labels=["sales"] * 2).status_code == 422


def test_a_large_body_is_refused_before_it_has_come(server):
    with socket.create_connection(("127.0.0.1", server.client.base_url.port), 30) as line:
        line.sendall(
            b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999\r\n\r\n"
        )
        assert b" 413 " in line.recv(999)
    chunks = (b" " * 2**20 for _ in range(5))
    assert "over 4 MB" in server.client.post("/predict", content=chunks).json()["error"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "example.org"}, 403),
        ({"Host": "127.0.0.1.example.org:80"}, 403),
        ({"Origin": "http://example.org"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:8", "Origin": "http://localhost:8"}, 200),
        ({"Host": "[::1]:8"}, 200),
    ],
)
def test_other_sites_cannot_call_it(server, headers, status):
    assert server.post("/predict", headers, rows=[ROW]).status_code == status


def test_a_token_is_asked_of_all_but_health(start, path):
    server = start("serve", path, env={"DECIBAN_TOKEN": "sesame"})
    for given_token, status in [("", 401), ("Bearer sesam", 401), ("Bearer sesame", 200)]:
        headers = {"Authorization": given_token, "Host": "models.example.org"}
        assert server.post("/predict", headers, rows=[ROW]).status_code == status
    assert [server.get(route).status_code for route in ("/health", "/", "/model")] == [
        200,
        401,
        401,
    ]
    assert server.get("/model", auth=("", "sesame")).status_code == 200
    refused = server.post("/learn", headers, rows=[ROW], labels=["sales"])
    assert refused.status_code == 403 and "--learn" in refused.text
    assert server.stop() == 0


def test_the_command_refuses_before_it_listens(deciban, path, server, monkeypatch):
    monkeypatch.delenv("DECIBAN_TOKEN", raising=False)
    for arguments, cause in [
        (["--host", "0.0.0.0"], "needs a token"),
        (["--port", server.client.base_url.port], "another --port"),
        (["--new-classes"], "Add --learn"),
        (["--learn", "--port", 0], "Another server is learning"),
    ]:
        ran = deciban("serve", path, *arguments)
        assert (ran.status, cause in ran.err) == (2, True), ran.err
