"""What was acknowledged is in the model exactly once, whatever happens to the server."""

import contextlib
import itertools
import random
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from deciban import NaiveBayes, load
from deciban.serve.feedback import Feedback
from deciban.serve.journal import Journal
from deciban.serve.served import Served

FIRST = {"text": ["good day", "bad day"], "label": ["a", "b"]}


@pytest.fixture
def path(tmp_path):
    NaiveBayes(columns="text").fit(FIRST, "label").save(path := tmp_path / "m.deciban")
    return path


def teach(server, word, key=None, route="/learn", label="a"):
    headers = {"Idempotency-Key": key} if key else None
    return server.post(route, headers, rows=[{"text": word}], labels=[label])


def learned(path):
    """How often the file has counted each word that was taught."""
    (tally,) = load(path).model_.counts.statistics.values()
    saved = tally.dump()
    words = [word for word in saved["words"] if word not in ("good", "bad", "day")]
    counts = tally.take(tally.vocabulary.word_ids(words)).sum(axis=1)
    return dict(zip(words, counts.tolist(), strict=True))


def test_feedback_takes_effect_at_once_and_only_once(start, path):
    server = start("serve", path, "--learn", "--new-classes")

    def p_a():
        found = server.post("/predict", rows=[{"text": "fine"}]).json()["predictions"]
        return found[0]["probabilities"]["a"]

    assert p_a() == 0.5
    assert [teach(server, "fine", "k1").json()["repeated"] for _ in range(2)] == [False, True]
    assert p_a() == pytest.approx((2 / 3 * 2 / 7) / (2 / 3 * 2 / 7 + 1 / 3 * 1 / 6))
    assert teach(server, "other", "k1").status_code == 409
    assert teach(server, "fine", route="/forget").status_code == 200
    assert p_a() == 0.5
    assert teach(server, "private", "k2", label="c").status_code == 200
    assert server.stop() == 0
    assert (learned(path), load(path).classes_.tolist()) == ({"private": 1}, ["a", "b", "c"])
    assert not any(b"private" in file.read_bytes() for file in path.parent.glob("*.journal*"))
    assert teach(start("serve", path, "--learn"), "private", "k2", label="c").json()["repeated"]


def test_another_program_may_update_or_replace_the_file(start, path, deciban, tmp_path):
    server = start("serve", path, "--learn")
    teach(server, "served")
    (tmp_path / "more.csv").write_text("text,label\nupdated,b\n")
    with ThreadPoolExecutor(1) as pool:
        asked = pool.submit(lambda: [teach(server, "meanwhile").status_code for _ in range(20)])
        assert deciban("update", path, tmp_path / "more.csv").status == 0
        assert set(asked.result()) == {200}
    server.until(lambda: server.get("/model").json()["rows"] == 24)
    whole = path.read_bytes()
    path.write_bytes(whole[:100])
    server.until(lambda: server.get("/health").json()["status"] == "stale")
    assert teach(server, "damaged").status_code == 200
    path.write_bytes(whole)
    server.until(lambda: server.get("/health").json()["status"] == "ok")
    server.stop()
    assert learned(path) == {"served": 1, "updated": 1, "meanwhile": 20, "damaged": 1}


def test_predictions_go_on_during_learning_and_a_reader_follows(start, path):
    learner, reader = start("serve", path, "--learn", "--save-every", 0), start("serve", path)
    done = threading.Event()

    def ask(server):
        found = []
        while not done.is_set():
            (answer,) = server.post("/predict", rows=[{"text": "even"}]).json()["predictions"]
            found.append(answer["probabilities"]["a"])
        return found

    with ThreadPoolExecutor(2) as pool:
        asking = pool.map(ask, [learner, reader])
        try:
            for _ in range(30):
                learner.post("/learn", rows=[{"text": "even"}] * 2, labels=["a", "b"])
            reader.until(lambda: reader.get("/model").json()["rows"] == 62)
        finally:
            done.set()
        # Half of a change would favour one class.
        assert all(found and set(found) == {0.5} for found in asking)


def test_a_crash_between_the_file_and_the_journal_doubles_nothing(path, monkeypatch):
    served = Served(path, True, print)
    served.change("learn", Feedback([{"text": "once"}], ["a"]), None, False)
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "erase_through", lambda *_: None)
        served.save()
    served.journal.close()
    with Served(path, True, print).watched(99):
        pass
    assert learned(path) == {"once": 1}


def test_a_change_that_no_longer_applies_is_kept(path):
    said = []
    served = Served(path, True, said.append)
    served.change("learn", Feedback([{"text": "kept"}], ["a"]), None, False)
    NaiveBayes().fit({"size": [1.5, 2.5]}, ["a", "b"]).save(path)
    with served.watched(99):
        pass
    assert "Change 1 is set aside" in said[0] and load(path).class_count_.sum() == 2
    with contextlib.closing(sqlite3.connect(served.journal.path)) as journal:
        assert b"kept" in journal.execute("SELECT body FROM refused").fetchone()[0]


def test_a_full_disk_refuses_feedback_and_loses_none(start, path):
    resource = pytest.importorskip("resource")
    server = start("serve", path, "--learn")
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (120_000, -1))
    statuses = {f"w{i}": teach(server, f"w{i}").status_code for i in range(40)}
    assert set(statuses.values()) == {200, 507}
    assert server.post("/predict", rows=[{"text": "day"}]).status_code == 200
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (500, -1))
    server.stop()
    assert learned(path) == {}
    start("serve", path, "--learn").stop()
    assert learned(path) == {word: 1 for word, status in statuses.items() if status == 200}


@pytest.mark.parametrize("n_kills", [3, pytest.param(100, marks=pytest.mark.engines)])
def test_kills_lose_and_double_nothing(start, path, n_kills):
    draw, words = random.Random(0), (f"w{i}" for i in itertools.count())
    acknowledged, in_doubt = [], next(words)
    for _ in range(n_kills):
        server = start("serve", path, "--learn", "--save-every", 0)
        server.get("/health")
        killer = threading.Timer(draw.uniform(0.05, 0.4), server.kill)
        killer.start()
        with contextlib.suppress(httpx.TransportError):
            while True:
                assert teach(server, in_doubt, in_doubt).status_code == 200
                acknowledged.append(in_doubt)
                in_doubt = next(words)
        killer.join()
    server = start("serve", path, "--learn")
    teach(server, in_doubt, in_doubt)
    server.stop()
    assert learned(path) == dict.fromkeys([*acknowledged, in_doubt], 1)


def test_feedback_tells_of_every_row_and_saving_keeps_the_owners_settings(start, tmp_path):
    model = NaiveBayes(n_jobs=3).fit({"x": [1.5, 2.5, 7.5, 9.5], "y": list("aabb")}, "y")
    model.metadata_ = "version 7"
    model.save(path := tmp_path / "m.deciban")
    server = start("serve", path, "--learn")
    answer = server.post("/learn", rows=[{"x": "inf"}, {"x": 2}], labels=["b", "a"])
    (note,) = answer.json()["notes"]
    assert note.startswith("Row 1: ") and "infinite" in note
    assert server.stop() == 0
    assert (load(path).n_jobs, load(path).metadata_["metadata"]) == (3, "version 7")
