"""Every command that writes, against every sort of file that its output could replace."""

import json
import os
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import typer

from deciban import NaiveBayes, TunedNaiveBayes, load, read
from deciban.cli import application
from deciban.report import write_report
from deciban.serve.storage import Entry, Journal, journal_path

MODELS = {
    "train": "train rows.csv -t team --plain -o",
    "update": "update m.deciban more.csv -o",
    "forget": "forget m.deciban rows.csv -o",
    "retune": "retune m.deciban rows.csv -o",
    "rename": "rename m.deciban a=c -o",
    "export model": "export m.deciban --to model -o",
    "merge": "merge m.deciban n.deciban -o",
}
WRITERS = {name: (command, "out.deciban") for name, command in MODELS.items()} | {
    "predict": ("predict m.deciban rows.csv -o", "out.csv"),
    "predict parquet": ("predict m.deciban rows.csv -o", "out.parquet"),
    "explain": ("explain m.deciban rows.csv -o", "out.jsonl"),
    "next-to-label": ("next-to-label m.deciban pile.csv -o", "out.csv"),
    "suspects": ("suspects rows.csv -t team --plain -o", "out.csv"),
    "export": ("export m.deciban --to duckdb --table t -o", "out.sql"),
    "export tables": ("export words.deciban --to duckdb --table t --tables", "out.sql"),
    "export onnx": ("export m.deciban --to onnx -o", "out.onnx"),
    "export scorecard": ("export m.deciban --to scorecard -o", "out.csv"),
    "report": ("report m.deciban -o", "out.html"),
    "authors attribute": ("authors attribute known --save", "out.deciban"),
    "authors verify": (
        "authors verify known known/bob/0.txt --author ann --report",
        "out.html",
    ),
    "authors evaluate": (
        "authors evaluate known --grid --features mfw --learner delta --plot",
        "out.svg",
    ),
    "authors explore": ("authors explore known --report", "out.html"),
}
# One runs until it is stopped, and one needs a server's work, so only their refusals are tried.
REFUSERS = {
    "label": ("label pile.csv -t team --no-browser -o", "out.csv"),
    "feedback": ("feedback m.deciban -o", "out.csv"),
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("inputs"), np.random.default_rng(0)
    for name in ("rows", "more", "pile"):
        teams = random.choice(["a", "b"], 60)
        cells = [f"{random.normal(t == 'a'):.3f},{'' if name == 'pile' else t}\n" for t in teams]
        (folder / f"{name}.csv").write_text("x,team\n" + "".join(cells))
    model = TunedNaiveBayes().fit(folder / "rows.csv", "team")
    model.save(folder / "m.deciban")
    model.blank().partial_fit(folder / "more.csv", "team").save(folder / "n.deciban")
    texts = [" ".join(f"w{n}x{k}" for k in range(99)) for n in range(20)]
    NaiveBayes().fit(texts, ["a", "b"] * 10).save(folder / "words.deciban")
    for author in ("ann", "bob", "cy"):
        (folder / "known" / author).mkdir(parents=True)
        for work in range(3):
            words = random.choice(["the", "of", "and", "to", "a", "in", "it", author], 1200)
            (folder / "known" / author / f"{work}.txt").write_text(" ".join(words))
    with closing(Journal(journal_path(folder / "m.deciban"))) as journal:
        journal.append([Entry(1, "learn", {"x": 1}, "a")], None, b"")
    with closing(sqlite3.connect(folder / "bank.db")) as bank:
        bank.execute("CREATE TABLE t (x)")
    return folder


@pytest.fixture(autouse=True)
def folder(inputs, tmp_path, monkeypatch):
    shutil.copytree(inputs, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def is_refused(deciban, *command):
    before, ran = contents(), deciban(*command)
    is_told = re.search(
        "^Error: .*(--force|--into|Cannot write a|would be replaced)", ran.err, re.M
    )
    return ran.status == 2 and is_told and contents() == before


def test_every_command_that_writes_is_tried():
    def writing(group, *above):
        for name, command in group.commands.items():
            if hasattr(command, "commands"):
                yield from writing(command, name)
            elif any("--force" in flag.opts for flag in command.params):
                yield " ".join([*above, name])

    assert set(writing(typer.main.get_command(application()))) <= {*WRITERS, *REFUSERS}


@pytest.mark.parametrize("name", WRITERS | REFUSERS)
def test_a_file_of_another_sort_is_refused(deciban, name):
    command, output = (WRITERS | REFUSERS)[name]
    Path("notes.txt").write_text("Ring the plumber.\n")
    others = ["notes.txt", "more.csv", "bank.db"] + ["n.deciban"] * (name not in MODELS)
    for other in others:
        shutil.copy(other, output)
        assert is_refused(deciban, *command.split(), output), other
    Path(output).unlink()
    another = "explain" if name.startswith("predict") else "predict"
    assert deciban(another, "m.deciban", "rows.csv", "-o", "theirs.csv").status == 0
    Path("theirs.csv").rename(output)
    assert is_refused(deciban, *command.split(), output)


@pytest.mark.parametrize("name", WRITERS)
def test_its_own_output_is_replaced_until_someone_edits_it(deciban, name):
    command, output = WRITERS[name]
    command = *command.split(), output
    Path(output).touch()  # As from mktemp.
    before = set(contents())
    for _ in range(2):
        ran = deciban(*command)
        assert ran.status == 0, ran.err
    assert set(contents()) == before
    written = Path(output).read_bytes()
    with Path(output).open("r+b") as file:
        file.write(b"mine")
        file.truncate(len(written) // 2)
    assert is_refused(deciban, *command)
    assert deciban(*command, "--force").status == 0
    assert Path(output).read_bytes()[:4] == written[:4]


@pytest.mark.parametrize(
    "command",
    [
        "predict m.deciban parts -o parts/1.csv",
        "predict m.deciban parts/*.csv -o parts/1.csv",
        "predict m.deciban link.csv -o parts/1.csv",
        "train rows.csv -t team --descriptions parts/1.csv -o parts/1.csv",
        "merge m.deciban n.deciban -o n.deciban",
        "export m.deciban --to onnx -o m.deciban",
    ],
)
def test_an_input_is_refused_even_if_the_command_wrote_it(deciban, command):
    Path("parts").mkdir()
    deciban("predict", "m.deciban", "rows.csv", "--keep", "x", "--prefix", "_", "-o", "parts/1.csv")
    Path("link.csv").symlink_to("parts/1.csv")
    assert is_refused(deciban, *command.split())
    assert "is also an input" in deciban(*command.split()).err


@pytest.mark.parametrize("has_attributes", [True, False])
def test_labels_that_were_filled_in_are_kept(deciban, monkeypatch, has_attributes):
    def unsupported(*_):
        raise OSError

    for name in () if has_attributes else ("getxattr", "setxattr"):
        monkeypatch.setattr(os, name, unsupported, raising=False)
    command = "next-to-label", "m.deciban", "pile.csv", "-o", "ask.csv"
    assert [deciban(*command).status, deciban(*command, "-n", 5).status] == [0, 0]
    Path("ask.csv").write_text(Path("ask.csv").read_text().replace(",\n", ",a\n"))
    assert "was changed after deciban next-to-label wrote it" in deciban(*command).err
    assert Path("ask.csv").read_text().count(",a\n") == 5


def test_an_edit_during_the_work_is_kept(deciban, monkeypatch):
    command = "predict", "m.deciban", "rows.csv", "-o", "out.csv"
    deciban(*command)
    monkeypatch.setattr(os, "fsync", lambda _: Path("out.csv").write_text("mine"))
    assert (deciban(*command).status, Path("out.csv").read_text()) == (2, "mine")


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet"])
def test_rows_to_label_read_back_as_they_were(deciban, suffix):
    levels = ["@ann", "=1+1", "'@ann", "-x", "+44 20", "-5", "o'neil", "a;b"]
    rows = [{"@who": level, "team": team} for level in levels for team in "ab"]
    TunedNaiveBayes().fit(rows, "team").save("odd.deciban")
    Path("odd.jsonl").write_text("".join(json.dumps({"@who": level}) + "\n" for level in levels))
    deciban("next-to-label", "odd.deciban", "odd.jsonl", "-o", f"ask.{suffix}")
    assert sorted(read(f"ask.{suffix}").to_arrow()["@who"].to_pylist()) == sorted(levels)
    if suffix == "csv":
        assert not re.search(r"^[=@]|^[-+]\D", Path("ask.csv").read_text(), re.MULTILINE)


def test_what_the_library_wrote_is_replaced_only_by_its_like(deciban):
    write_report(load("m.deciban"), "out.html")
    assert is_refused(deciban, "predict", "m.deciban", "rows.csv", "-o", "out.html")
    assert deciban("report", "m.deciban", "-o", "out.html").status == 0
