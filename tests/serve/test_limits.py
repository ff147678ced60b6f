"""A server's work is bounded, whatever its clients do."""

import contextlib
import json
import socket
import subprocess
import sys
import threading

import pytest
from starlette.routing import Route

from deciban import NaiveBayes, NaiveBayesRegressor, TunedNaiveBayes
from deciban.serve import answers, web
from deciban.serve.routes import _Routes
from deciban.serve.served import Served, Settings
from tests.targets import INPUTS, TRAIN
from tests.topics import rows, write_encoder

HEAD = b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"


@pytest.fixture
def connect(monkeypatch):
    """Connections to a server, on a thread, that answers a number with so many bytes."""
    monkeypatch.setattr(web, "CLIENT_SECONDS", 0.4)
    running = []
    monkeypatch.setattr(web.uvicorn, "Server", recording(web.uvicorn.Server, running))
    route = Route("/", web.Endpoint(int, lambda n, _: "x" * n), methods=["POST"])
    listener, _ = web.listen("127.0.0.1", 0, None)
    address = listener.getsockname()
    (thread := threading.Thread(target=web.run, args=[web.application(route), listener])).start()
    with contextlib.ExitStack() as stack:
        yield lambda: stack.enter_context(socket.create_connection(address, 120))
        running[0].should_exit = True
    thread.join()


def recording(sort, made):
    return lambda *arguments: made.append(sort(*arguments)) or made[-1]


def until_closed(line):
    received = bytearray()
    with contextlib.suppress(ConnectionError):
        while part := line.recv(1 << 20):
            received += part
    return received


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (b"", b""),
        (b"POST / HTTP/1.1\r\nHost: loc", b""),
        (HEAD % 9 + b"123", b"408"),
        (HEAD % 1 + b"1" + b"POST / HT", b"200"),
        (b"POST / HTTP/1.1\r\nHost: " + b"x" * 100_000, b"400"),
    ],
    ids=["idle", "half the headers", "half the body", "half a second request", "endless headers"],
)
def test_a_client_that_stalls_is_dropped(connect, sent, status):
    (line := connect()).sendall(sent)
    assert until_closed(line)[9:12] == status


def test_clients_that_do_not_read_give_up_their_turn(connect):
    stalled = [connect() for _ in range(2)]
    for line in stalled:
        line.sendall(HEAD % 8 + b"50000000")
        assert line.recv(12) == b"HTTP/1.1 200"
    (line := connect()).sendall(HEAD % 1 + b"3")
    assert until_closed(line).endswith(b'"xxx"')
    assert all(len(until_closed(line)) < 50_000_000 for line in stalled)


def test_a_large_explanation_or_answer_is_refused(start, tmp_path):
    labels = [f"a class with a long name, {'and so on ' * 20}{i}" for i in range(50)]
    NaiveBayes().fit({"x": range(200)}, labels * 4).save(path := tmp_path / "m.deciban")
    server, many = start("serve", path), [{"x": 1}] * answers.MOST_ROWS
    refused = server.post("/predict", rows=many)
    assert refused.status_code == 413 and "top" in refused.text
    assert len(server.post("/predict", rows=many, top=1).json()["predictions"]) == len(many)
    body = json.dumps({"rows": [{"x": 1, "text": "a " * 600_000}]})
    assert server.client.post("/explain", content=body).status_code == 413


def test_only_a_few_plain_rows_are_answered_on_the_event_loop(tmp_path):
    NaiveBayes().fit({"x": range(4)}, list("aabb")).save(path := tmp_path / "m.deciban")
    routes = _Routes(served := Served(path, Settings(), print))
    served.is_quick = True
    assert routes.is_quick(answers.Query(rows=[{"x": 1}]))
    assert not routes.is_quick(answers.Query(rows=[{"x": 1}] * 130))
    assert not routes.is_quick(answers.Query(rows=[{"x": 1}], min_familiarity=0.1))


def test_a_server_that_could_not_answer_does_not_start(tmp_path, deciban, monkeypatch):
    monkeypatch.setattr(answers, "collect_warnings", lambda: None)
    NaiveBayesRegressor().fit(TRAIN[INPUTS], TRAIN.cost).save(path := tmp_path / "m.deciban")
    ran = deciban("serve", path, "--port", 0, "--min-confidence", 0.5)
    assert ran.status == 2 and "an amount" in ran.err

    encoder = write_encoder(tmp_path / "encoder")
    TunedNaiveBayes(meaning=str(encoder)).fit(rows(5), "label").save(path)
    encoder.rename(tmp_path / "moved")
    command = [sys.executable, "-m", "deciban", "serve", path, "--port", "0"]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert ran.returncode == 2 and "encoder" in ran.stderr
