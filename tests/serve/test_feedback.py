"""What was acknowledged is in the model exactly once, whatever happens to the server."""

import contextlib
import itertools
import os
import random
import shutil
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import pytest

from deciban import NaiveBayes, TunedNaiveBayes, load, read
from deciban.serve.feedback import Feedback
from deciban.serve.served import Served, Settings
from deciban.serve.storage import Journal

FIRST = {"text": ["good day", "bad day"], "label": ["a", "b"]}
LEARNS = Settings(learns=True)


@pytest.fixture
def path(tmp_path):
    NaiveBayes(columns="text").fit(FIRST, "label").save(path := tmp_path / "m.deciban")
    return path


def teach(server, word, key=None, route="/learn", label="a"):
    headers = {"Idempotency-Key": key} if key else None
    return server.post(route, headers, rows=[{"text": word}], labels=[label])


def learned(path):
    """How often the file has counted each word that was taught."""
    tally = next(x for x in load(path).model_.counts.statistics.values() if hasattr(x, "take"))
    saved = tally.dump()
    words = [word for word in saved["words"].to_pylist() if word not in ("good", "bad", "day")]
    counts = tally.take(tally.vocabulary.word_ids(words)).sum(axis=1)
    return dict(zip(words, counts.tolist(), strict=True))


def test_feedback_takes_effect_at_once_and_only_once(start, path):
    server = start("serve", path, "--learn", "--new-classes")

    def p_a():
        found = server.post("/predict", rows=[{"text": "fine"}]).json()["predictions"]
        return found[0]["probabilities"]["a"]

    assert p_a() == 0.5
    assert [teach(server, "fine", key).json()["repeated"] for key in ('"k1"', "k1")] == [
        False,
        True,
    ]
    assert p_a() == pytest.approx((2 / 3 * 2 / 7) / (2 / 3 * 2 / 7 + 1 / 3 * 1 / 6))
    assert teach(server, "other", "k1").status_code == 422
    assert teach(server, "fine", route="/forget").status_code == 200
    assert p_a() == 0.5
    (answer,) = teach(server, "private", "k2", label="c").json()["predictions"]
    assert [answer] == server.post("/predict", rows=[{"text": "private"}]).json()["predictions"]
    assert server.stop() == 0
    assert (learned(path), load(path).classes_.tolist()) == ({"private": 1}, ["a", "b", "c"])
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


def serving(path, settings=LEARNS, say=print):
    """A learner without its thread or its last save, so that leaving the block is a crash."""
    return contextlib.closing(Served(path, settings, say))


def give(served, *pairs, action="learn", column="text"):
    for cell, label in pairs:
        served.change(action, Feedback([{column: cell}], [label]), None)


def traces(word, folder):
    """The files that hold a word, also once they are unpacked."""
    found = [file for file in folder.rglob("*") if file.is_file()]
    holding = [file.name for file in found if word.encode() in file.read_bytes()]
    return holding + [file.name for file in folder.glob("*.deciban") if word in learned(file)]


def test_a_crash_between_the_file_and_the_journal_doubles_nothing(path, monkeypatch):
    with serving(path) as served, monkeypatch.context() as patch:
        give(served, ("once", "a"), ("gone", "a"))
        patch.setattr(Journal, "erase", lambda *_: None)
        give(served, ("gone", "a"), action="forget")
    with serving(path) as served:
        served.save()
    assert learned(path) == {"once": 1} and traces("gone", path.parent) == []


def test_the_folder_is_synced_before_the_journal_is_erased(path, monkeypatch):
    done = []
    with serving(path) as served:
        give(served, ("word", "a"))
        monkeypatch.setattr(os, "fsync", lambda fd: done.append(os.fstat(fd).st_ino))
        monkeypatch.setattr(Journal, "erase", lambda *_: done.append("erased"))
        served.save()
    assert done[-2:] == [path.parent.stat().st_ino, "erased"]


def test_rows_are_private_and_stay_until_they_are_forgotten_or_expire(path):
    with serving(path) as served:
        served.change("learn", Feedback([{"text": "private"}, {"text": "kept"}], ["a", "b"]), "k")
        served.save()
        modes = {stat.S_IMODE(file.stat().st_mode) for file in path.parent.glob("m.*.journal*")}
        assert modes == {0o600} and "m.deciban.journal" in traces("private", path.parent)
        served.change("forget", Feedback([{"TEXT": "private", "id": 7}], ["a"]), None)
        assert traces("private", path.parent) == []
        assert [entry.row for entry in served.journal.entries()] == [{"text": "kept"}]
    with serving(path, Settings(learns=True, keep_days=0)) as served:
        served.save()
        assert b"kept" not in served.journal.path.read_bytes() and served.journal.recalled("k")
    assert learned(path) == {"kept": 1}


@pytest.mark.parametrize("n_trained_on", [0, 2, 5])
@pytest.mark.parametrize("estimator", [NaiveBayes, TunedNaiveBayes])
def test_a_new_model_is_taught_the_rows_that_it_lacks_even_if_they_repeat(
    tmp_path, estimator, n_trained_on
):
    """Each row of feedback is like a training row, so no model can tell it by its cells."""
    base = [("red", "a"), ("red", "b"), ("blue", "a"), ("blue", "b")] * 10
    feedback = [("red", "a"), ("red", "a"), ("blue", "b"), ("red", "b"), ("blue", "b")]

    def train(pairs):
        colours, labels = map(list, zip(*pairs, strict=True))
        estimator().fit({"colour": colours}, labels).save(path)

    path = tmp_path / "m.deciban"
    train(base)
    with serving(path) as served:
        give(served, *feedback, column="colour")
        served.save()
    train(base + feedback[:n_trained_on])
    with serving(path) as served:
        assert served.model.class_count_.tolist() == [22, 23]


@pytest.mark.parametrize("estimator", [NaiveBayes, TunedNaiveBayes])
def test_the_feedback_is_written_as_a_table_to_train_on(tmp_path, estimator, deciban):
    path, table = tmp_path / "m.deciban", tmp_path / "feedback.csv"
    estimator(columns="text").fit(FIRST, "label").save(path)
    assert "no journal" in deciban("feedback", path).err
    with serving(path) as served:
        give(served, ("=first", "a"), ("wrong", "a"), ("good", "a"), ("second", "b"))
        give(served, ("wrong", "a"), action="forget")
        assert deciban("feedback", path, "-o", table).status == 0
        rows = read(table).to_arrow().to_pydict()
        assert rows == {"text": ["=first", "good", "second"], "label": ["a", "a", "b"]}
        give(served, ("later", "b"))
        grown = {"text": ["newer day", *rows["text"]], "label": ["b", *rows["label"]]}
        grown = {name: FIRST[name] + cells for name, cells in grown.items()}
        estimator(columns="text").fit(grown, "label").save(path)
        served.save()
    assert learned(path).items() >= dict.fromkeys(["first", "second", "later", "newer"], 1).items()
    assert load(path).class_count_.tolist() == [3, 4]


def test_feedback_outlasts_a_model_that_it_does_not_suit(path):
    said = []
    with serving(path, say=said.append) as served:
        give(served, ("kept", "a"), ("withdrawn", "a"))
        NaiveBayes().fit({"size": [1.5, 2.5]}, ["a", "b"]).save(path)
        served.save()
        assert "only an earlier model: 2" in "".join(said) and load(path).class_count_.sum() == 2
        give(served, ("withdrawn", "a"), action="forget")
        NaiveBayes(columns={"text": "text"}).fit(FIRST | {"size": [1.5, 2.5]}, "label").save(path)
        served.save()
    assert learned(path) == {"kept": 1}


def test_a_model_that_is_fitted_anew_in_place_is_taught_again(path, monkeypatch):
    with serving(path) as served:
        give(served, ("kept", "a"))
        served.save()
        monkeypatch.setenv("SOURCE_DATE_EPOCH", "4000000000")
        load(path).fit(FIRST, "label").save(path)
        served.save()
    assert learned(path) == {"kept": 1}


@pytest.mark.parametrize("estimator", [NaiveBayes, TunedNaiveBayes])
def test_a_new_class_is_learned_beside_saved_priors(path, estimator):
    estimator(columns="text", priors={"a": 0.9, "b": 0.1}).fit(FIRST, "label").save(path)
    with serving(path, Settings(learns=True, new_classes=True)) as served:
        served.change("learn", Feedback([{"text": "new", "ticket": 7}] * 3, ["c"] * 3), None)
        served.save()
    assert load(path).predict_proba_one({"text": "new"})["c"] > 0.5
    assert list(load(path).kinds_) == ["text"]


def test_a_model_that_keeps_rows_is_refitted_aside_and_misses_no_change(path, monkeypatch):
    def doses(low, high, n):
        found = np.linspace(low, high, n).tolist()
        return Feedback([{"dose": x} for x in found], ["ab"[3 < x < 12] for x in found])

    first = doses(0, 10, 100)
    TunedNaiveBayes(keep_rows=True).fit(first.rows, first.labels).save(path)
    refit, refitted = TunedNaiveBayes._refit, []

    def slow_refit(model):
        give(served, (19.5, "a"), column="dose")
        refitted.append(refit(model).model_.recipe)

    monkeypatch.setattr(TunedNaiveBayes, "_refit", slow_refit)
    with serving(path) as served:
        served.refit()
        served.change("learn", doses(10, 20, 200), None)
        assert not refitted and served.model.model_.is_refit_due
        served.refit()
        served.save()
    model = load(path)
    assert len(refitted) == 1 and not model.model_.is_refit_due and model.class_count_.sum() == 301
    assert model.predict({"dose": [11, 13]}).tolist() == ["b", "a"]


def test_the_journal_of_the_first_release_opens_whole(tmp_path):
    for file in Path(__file__).with_name("saved").glob("journal-1*"):
        shutil.copy(file, tmp_path)
    with serving(path := tmp_path / "journal-1.deciban") as served:
        assert served.change("learn", Feedback([{"text": "pending"}], ["b"]), "k3")["repeated"]
        assert served.change("learn", Feedback([{"text": "new"}], ["b"]), None)["position"] == 7
        served.save()
    assert learned(path) == {"saved": 1, "refused": 1, "pending": 1, "twice": 2, "new": 1}
    assert traces("withdrawn", tmp_path) == []


def test_a_full_disk_refuses_feedback_and_loses_none(start, path):
    resource = pytest.importorskip("resource")
    server = start("serve", path, "--learn")
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (240_000, -1))
    statuses = {f"w{i}": teach(server, f"w{i}").status_code for i in range(40)}
    assert set(statuses.values()) == {200, 507}
    assert server.post("/predict", rows=[{"text": "day"}]).status_code == 200
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (500, -1))
    server.stop()
    assert learned(path) == {}
    start("serve", path, "--learn").stop()
    assert learned(path) == {word: 1 for word, status in statuses.items() if status == 200}


@pytest.mark.parametrize("n_rows", [40, pytest.param(1000, marks=pytest.mark.engines)])
@pytest.mark.parametrize("estimator", [NaiveBayes, TunedNaiveBayes])
def test_retraining_replacing_and_kills_lose_and_double_nothing(start, path, estimator, n_rows):
    draw, words, files = random.Random(0), [f"w{i}" for i in range(n_rows)], []
    labels, n_acknowledged = draw.choices("ab", k=n_rows), 0
    disturbances = itertools.cycle(["retrain", "kill", "restore", "retrain on some", "kill"])
    moments = sorted(draw.sample(range(1, n_rows), 5 if n_rows < 100 else 25))

    def train(n):
        rows = {"text": FIRST["text"] * 5 + words[:n], "label": FIRST["label"] * 5 + labels[:n]}
        estimator(columns="text", ngrams=1).fit(rows, "label").save(path)

    def teach_up_to(end):
        nonlocal n_acknowledged
        for at in range(n_acknowledged, end):
            assert teach(server, words[at], words[at], label=labels[at]).status_code == 200
            n_acknowledged += 1

    train(0)
    command = "serve", path, "--learn", "--save-every", 0
    server = start(*command)
    for moment, disturbance in zip(moments, disturbances, strict=False):
        teach_up_to(moment)
        files.append(path.read_bytes())
        if disturbance == "kill":
            (killer := threading.Timer(draw.uniform(0, 0.05), server.kill)).start()
            with contextlib.suppress(httpx.TransportError):
                teach_up_to(min(moment + 8, n_rows))
            killer.join()
            server = start(*command)
        elif disturbance == "restore":
            (backup := path.with_suffix(".backup")).write_bytes(draw.choice(files))
            backup.replace(path)
        else:
            train(draw.randint(1, n_acknowledged) if disturbance == "retrain on some" else 0)
    teach_up_to(n_rows)
    assert server.stop() == 0
    assert learned(path) == dict.fromkeys(words, 1)
    assert load(path).class_count_.tolist() == [5 + labels.count(label) for label in "ab"]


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
