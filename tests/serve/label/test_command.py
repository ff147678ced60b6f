"""deciban label, as a real server."""

import csv
import shutil
from pathlib import Path

import pytest

from deciban import load

from ...topics import CLASSES, write_encoder

COMMAND = ("label", "pile.csv", "--target", "team")


def text_of(state):
    return state["row"]["cells"][0]["text"]


def answer(server, state, label, **more):
    return server.post("/label", step=state["step"], row=state["row"]["key"], label=label, **more)


def state_when(server, condition, **asked):
    return server.until(lambda: condition(s := server.post("/state", **asked).json()) and s)


def written():
    with Path("pile-labelled.csv").open(newline="", encoding="utf-8") as file:
        return {row["text"]: row["team"] for row in csv.DictReader(file)}


def test_from_no_labels_to_a_model_through_a_kill(start, write_rows):
    truth, given = write_rows(), {}
    before = Path("pile.csv").read_bytes()
    for n_rows in (20, 25):
        server = start(*COMMAND)
        state = server.post("/state").json()
        assert state["labelled"] == len(given) == 90 - state["queues"]["unlabelled"]
        if given:
            state = state_when(server, lambda s: s["row"]["why"] == "chosen")
        reasons = []
        for _ in range(n_rows):
            text = text_of(state)
            assert text not in given
            given[text], known = truth[text], [one["name"] for one in state["classes"]]
            reasons.append(state["row"]["why"])
            state = answer(server, state, truth[text], new=truth[text] not in known).json()
        if n_rows == 20:
            server.kill()
    assert reasons == (["chosen"] * 4 + ["random"]) * 5
    assert server.stop() == 0 and "with 45 labels, and the model" in server.said()
    assert list(written().items()) == [(text, given.get(text, "")) for text in truth]
    model = load("pile-labelled.deciban")
    # Each class that was added on the page is also described by its name.
    assert model.class_count_.sum() == 45 + 3
    assert model.score({"text": list(truth), "team": list(truth.values())}) > 0.9
    assert Path("pile.csv").read_bytes() == before


def test_a_suspect_label_is_corrected_and_mistakes_are_refused(start, write_rows, deciban):
    truth = write_rows(87, extra=[("refund my invoice fee", "parcel")])
    server = start(*COMMAND)
    state = state_when(server, lambda s: s["row"], queue="suspects")
    assert (text_of(state), state["row"]["label"]) == ("refund my invoice fee", "parcel")
    assert state["row"]["suggestions"][0][0] == "money" and state["accuracy"]["share"] > 0.8

    assert "no class 'mony'" in answer(server, state, "mony").json()["error"]
    assert server.post("/label", step=0, row="x", label="money").status_code == 422
    assert server.post("/state", queue="none").status_code == 422
    assert server.post("/undo", {"Origin": "http://example.org"}, step=0).status_code == 403
    second = deciban(*COMMAND)
    assert second.status == 2 and "Another deciban label" in second.err

    after = answer(server, state, "money", queue="suspects").json()
    assert after["queues"]["suspects"] == state["queues"]["suspects"] - 1
    assert answer(server, state, "login").status_code == 409
    assert "88 labels" in server.post("/save").json()["saved"]
    assert written()["refund my invoice fee"] == "money" and len(written()) == len(truth) + 1
    assert load("pile-labelled.deciban").class_count_.tolist() == [29, 30, 29]


def test_settings_and_edited_labels_are_kept_and_other_edits_are_not_lost(
    start, write_rows, deciban
):
    texts = list(write_rows(9))
    Path("classes.csv").write_text("team,description\n@ann,Whatever Ann handles\n")
    server = start(*COMMAND, "--ngrams", 1, "--descriptions", "classes.csv")
    state = server.post("/state").json()
    assert answer(server, state, "@ann").status_code == 200 and server.stop() == 0
    before, table = written(), Path("pile-labelled.csv")
    assert before[text_of(state)] == "'@ann"
    unlabelled = next(text for text in texts if not before[text])
    edited = before | {texts[0]: "", texts[1]: "other", unlabelled: "money"}
    with table.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, delimiter=";").writerows([("text", "team"), *sorted(edited.items())])

    server = start(*COMMAND)
    server.get("/")
    assert server.stop() == 0 and "Took in 3 labels" in server.said()
    model = load("pile-labelled.deciban")
    assert written() == edited
    assert (model.ngrams, model.descriptions) == (1, {"@ann": "Whatever Ann handles"})

    whole = table.read_text()
    for other in (whole.replace(texts[5], "A mended text"), "\n".join(whole.split("\n")[:-9])):
        table.write_text(other)
        refused = deciban(*COMMAND)
        assert refused.status == 2 and "would be lost" in refused.err
        assert table.read_text() == other


def test_the_work_of_the_first_release_is_taken_up(start, tmp_path):
    for path in (Path(__file__).parents[1] / "saved").glob("labels-1*"):
        shutil.copy(path, tmp_path)
    server = start("label", "labels-1.csv", "-t", "team", cwd=tmp_path)
    state = server.post("/state").json()
    assert (state["labelled"], state["queues"]["skipped"], server.stop()) == (5, 1, 0)


@pytest.mark.engines
def test_many_labels_in_the_file_bring_the_first_estimate_forward(start, write_rows):
    truth = write_rows(60, n_each=100)
    server = start(*COMMAND)
    state = state_when(server, lambda s: s["row"]["suggestions"] and not s["measuring"])
    assert state["accuracy"] is None
    while state["row"]["why"] == "random":
        state = answer(server, state, truth[text_of(state)]).json()
    assert state["labelled"] <= 71
    assert state_when(server, lambda s: s["accuracy"])["accuracy"]["n_rows"] >= 10


@pytest.mark.engines
def test_a_full_disk_refuses_a_label_and_loses_none(start, write_rows):
    resource = pytest.importorskip("resource")
    write_rows(3)
    server = start(*COMMAND)
    state = answer(server, server.post("/state").json(), "money").json()
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (2000, -1))
    refused = answer(server, state, "money")
    assert refused.status_code == 507 and "disk has room" in refused.json()["error"]
    assert server.post("/state").json()["labelled"] == 4
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (-1, -1))
    assert answer(server, state, "login").json()["labelled"] == 5
    server.kill()
    assert start(*COMMAND).post("/state").json()["labelled"] == 5


@pytest.mark.engines
def test_meaning_suggests_from_the_names_of_classes_alone(start, write_rows, tmp_path):
    truth = write_rows()
    Path("classes.csv").write_text("\n".join(["team", *CLASSES]))
    encoder = write_encoder(tmp_path / "encoder")
    server = start(*COMMAND, "--encoder", encoder, "--descriptions", "classes.csv")
    state = state_when(server, lambda s: s["row"]["suggestions"])
    assert state["row"]["suggestions"][0][0] == truth[text_of(state)] and state["problems"] == []
    assert server.stop() == 0
    Path("pile-labelled.deciban").unlink()
    server = start(*COMMAND)
    assert server.get("/").is_success and server.stop() == 0
    assert load("pile-labelled.deciban").predict({"text": ["courier"]}).tolist() == ["parcel"]


@pytest.mark.engines
def test_a_fit_that_fails_is_reported_and_the_labels_are_still_written(start, write_rows):
    truth = write_rows(6)
    server = start(*COMMAND, "--monotone", "absent=money")
    state = state_when(server, lambda s: s["problems"])
    assert "Training failed" in state["problems"][0] and "absent" in state["problems"][0]
    answer(server, state, truth[text_of(state)])
    assert server.stop() == 2
    assert sum(map(bool, written().values())) == 7


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["pile.csv", "-o", "pile.csv"], "is DATA"),
        (["*.csv"], "part of it"),
        (["pile.csv", "-o", "mine.csv"], "mine.deciban would be replaced"),
        (["pile.csv", "-o", "out.xlsx"], "Cannot write a .xlsx"),
        (["pile.csv", "--host", "0.0.0.0"], "needs a token"),
    ],
)
def test_what_could_cost_a_file_is_refused_at_the_start(write_rows, deciban, arguments, cause):
    write_rows()
    Path("mine.deciban").touch()
    ran = deciban("label", *arguments, "--target", "team")
    assert ran.status == 2 and cause in ran.err
    assert sorted(path.name for path in Path().iterdir()) == ["mine.deciban", "pile.csv"]
