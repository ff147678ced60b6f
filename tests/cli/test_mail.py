"""Delivering, correcting and sorting mail."""

import io
import json
import mailbox
import re
import subprocess
import sys
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deciban import NaiveBayes, NaiveBayesRegressor, TunedNaiveBayes, cli, load
from deciban.filtering import Filter, Verdict, as_rows, stamped
from deciban.tables import limits
from deciban.tables.sources.message import Mail

ODD = b"From: al@example.org\nSubject: quarterly zebra\n\nzebra figures\n"


def test_a_message_is_one_row_in_any_format(tickets, deciban, monkeypatch):
    def asked(command, *flags):
        monkeypatch.setattr(sys, "stdin", types.SimpleNamespace(buffer=io.BytesIO(ODD)))
        ran = deciban(command, "mail.deciban", "-", *flags)
        assert ran.status == 0, ran.err
        return json.loads(ran.out)

    Path("mail").mkdir()
    for label, text in ("good", "lunch figures"), ("spam", "win a prize"):
        for number in range(30):
            mailbox.Maildir(f"mail/{label}").add(f"Subject: {text}\n\n{text} {number}")
    assert deciban("train", "mail", "--target", "label", "-o", "mail.deciban").status == 0
    before = asked("predict", "--format", "jsonl")
    assert before["prediction"] == asked("explain", "--json")[0]["label"] == "good"

    Path("missed/spam").mkdir(parents=True)
    Path("missed/spam/1.eml").write_bytes(ODD)
    assert deciban("update", "mail.deciban", "missed").status == 0
    assert asked("predict", "--format", "jsonl")["p_spam"] > before["p_spam"]

    Path("wrong").mkdir()
    Path("wrong/spam.mbox").write_bytes(b"From al\nStatus: RO\n" + ODD + b"\n")
    assert deciban("forget", "mail.deciban", "wrong").status == 0
    assert rows_of("mail.deciban") == {"good": 30, "spam": 30}
    assert not load("mail.deciban").has_learned("missed")[0]


def test_a_long_text_is_shown_in_part(tickets, deciban):
    assert deciban("train", "tickets.csv", "--target", "team", "--plain", "-o", "m").status == 0
    shown = deciban("explain", "m", "--text", "charged " * 1000).out
    assert "more characters" in shown
    assert shown.count("charged") < 100


WORDS = {
    "good": ["lunch", "meeting", "figures", "draft", "agenda", "thanks", "minutes", "review"],
    "spam": ["win", "prize", "free", "pills", "cheap", "casino", "winner", "offer"],
}
MANUAL = (Path(__file__).parents[2] / "docs" / "mail.md").read_text("utf-8")


def letter(label, seed=1000):
    rng = np.random.default_rng(seed)
    subject, text = (" ".join(rng.choice(WORDS[label], n)) for n in (3, 12))
    return f"From: al@example.org\nTo: bo@example.org\nSubject: {subject}\n\n{text}\n".encode()


GOOD, SPAM = letter("good"), letter("spam")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mail")
    for label in WORDS:
        box = mailbox.mbox(folder / f"{label}.mbox")
        for seed in range(150):
            box.add(letter(label, seed))
        box.close()
    return TunedNaiveBayes().fit(folder, "label")


@pytest.fixture
def model(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trained.save("mail.deciban")
    return "mail.deciban"


@pytest.fixture
def piped(monkeypatch, capfdbinary):
    """Run a command on a message, for its status, output and complaints."""

    def run(data, *arguments):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        return cli.run(list(arguments)), *capfdbinary.readouterr()

    return run


def without_ours(data):
    rest, n = re.subn(rb"(?m)^X-Deciban: \w+; p=[01]\.\d{3}\r?\n", b"", data, count=1)
    assert n == 1
    return rest


@pytest.mark.parametrize(
    "data",
    [
        SPAM,
        SPAM.replace(b"\n", b"\r\n"),
        b"From al Mon Jan  1 09:00:00 2024\n" + SPAM + b"\nFrom al Mon Jan  1 09:00:00 2024\n",
        b"X-Mozilla-Status: 0008\n" + SPAM + b"X-Deciban: good; p=1\n\xff\0",
        b"Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: ;;=\n",
        b"Subject: no body",
        b"\nno headers",
        b"",
        SPAM + b"long " * 500_000,
    ],
    ids=range(9),
)
def test_a_message_comes_back_byte_for_byte(model, piped, monkeypatch, data):
    monkeypatch.setattr(limits, "MAX_MAIL_BYTES", 10_000)
    status, out, err = piped(data, "filter", model)
    assert (status, without_ours(out), err) == (0, data, b"")
    assert out.startswith(b"From al" if data.startswith(b"From al") else b"X-Deciban")
    assert out.count(b"\r\n") == data.count(b"\r\n") + (b"\r\n" in data)


LINES = [b"X-Deciban: good", b"x-DECIBAN\t:", b" good", b"To: x", b"From a", b"", b"\r", b"text"]


@given(st.lists(st.sampled_from(LINES), max_size=8), st.sampled_from([b"\n", b"\r\n"]))
def test_ours_is_the_only_header_of_its_name(lines, ending):
    out = stamped(ending.join(lines) + ending, Verdict("spam", 0.995))
    found = Mail(b"A: b\n" + re.sub(rb"\AFrom a\r?\n", b"", out)).header("x-deciban")
    assert found == "spam; p=0.995"
    assert stamped(out, Verdict("spam", 0.995)) == out


def test_a_forged_header_goes_with_all_its_lines():
    forged = b"To: x\nx-deciban : good;\n\tp=1\nX-Decibans: 3\n\nX-Deciban: text\n"
    expected = b"X-Deciban: spam; p=1.000\nTo: x\nX-Decibans: 3\n\nX-Deciban: text\n"
    assert stamped(forged, Verdict("spam", 1.0)) == expected


@pytest.mark.parametrize("label", ["Büro", "a\nBcc: x", "a; p=1"])
def test_a_class_stays_text_in_the_header(label):
    out = stamped(b"", Verdict(label, 0.5))
    assert out.isascii() and out.count(b"\n") == out.count(b";") == 1
    assert Mail(out).header("x-deciban") == f"{label}; p=0.500"


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["absent"], b"absent"),
        (["broken"], b"broken"),
        (["amounts"], b"tags or amounts"),
        ([], b"MODEL"),
        (["mail.deciban", "--nonsense"], b"--nonsense"),
        (["mail.deciban", "--spam-cutoff", "high"], b"--spam-cutoff"),
        (["mail.deciban", "--spam-cutoff", "99"], b"from 0.5 to 1"),
        (["mail.deciban", "--spam", "spma"], b"Did you mean 'spam'"),
    ],
)
def test_any_mistake_passes_the_message_through(model, piped, arguments, reason):
    Path("broken").write_bytes(Path(model).read_bytes()[:500])
    if arguments == ["amounts"]:
        NaiveBayesRegressor().fit({"x": np.arange(30) / 7}, np.arange(30) / 3).save("amounts")
    status, out, err = piped(SPAM, "filter", *arguments)
    assert (status, out) == (75, SPAM)
    assert reason in err
    assert piped(SPAM, "filter", "--bogofilter-status", *arguments)[:2] == (3, SPAM)


@pytest.mark.parametrize("error", [MemoryError, KeyboardInterrupt, SystemExit(143)])
def test_a_failure_while_judging_passes_the_message_through(model, piped, monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr(Filter, "verdicts", fail)
    assert piped(SPAM, "filter", model)[:2] == (75, SPAM)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a full disk")
def test_a_message_that_cannot_be_written_is_tried_again(model):
    with Path("/dev/full").open("wb") as full:
        command = [sys.executable, "-m", "deciban", "filter", model]
        assert subprocess.run(command, input=SPAM, stdout=full).returncode == 75


def test_the_statuses_of_bogofilter(model, piped):
    for data, status, label in (SPAM, 0, b"spam"), (GOOD, 1, b"good"), (b"\n", 2, b"unsure"):
        found = piped(data, "filter", model, "--bogofilter-status")
        assert (found[0], found[1].split()[1]) == (status, label + b";")


@pytest.mark.parametrize(
    ("classes", "shares", "verdict"),
    [
        (["good", "spam"], [0.002, 0.998], Verdict("spam", 0.998, True)),
        (["good", "spam"], [0.02, 0.98], Verdict("unsure", 0.98)),
        (["good", "spam"], [0.8, 0.2], Verdict("unsure", 0.2)),
        (["Inbox", "Junk E-mail"], [0.95, 0.05], Verdict("Inbox", 0.95)),
        (["not spam", "spam"], [1.0, 0.0], Verdict("not spam", 1.0)),
        (["good", "Junk", "Spam"], [0.0, 0.25, 0.75], Verdict("Spam", 1.0, True)),
        ([0, 1], [0.05, 0.95], Verdict("unsure", 0.95)),
    ],
)
def test_the_band_of_unsure(classes, shares, verdict):
    prior = TunedNaiveBayes().fit({"text": ["a b c"] * len(classes)}, classes)
    by_class = dict(zip(classes, shares, strict=True))
    prior.predict_proba = lambda _: np.array([[by_class[label] for label in prior.classes_]])
    assert Filter(prior).verdicts([Mail(GOOD)]) == [verdict]


def rows_of(model):
    found = load(model)
    return dict(zip(found.classes_.tolist(), found.class_count_.tolist(), strict=True))


@pytest.mark.parametrize(
    ("data", "rows"),
    [
        (GOOD, {"good": 150, "spam": 151}),
        (letter("good", 7), {"good": 149, "spam": 151}),
        (letter("spam", 7), {"good": 150, "spam": 150}),
    ],
    ids=["new", "wrong", "right"],
)
def test_a_correction_counts_once(model, piped, data, rows):
    delivered = piped(data, "filter", model)[1]
    assert piped(delivered.replace(b"\n", b"\r\n"), "correct", model, "spam")[0] == 0
    assert rows_of(model) == rows
    saved = Path(model).read_bytes()
    Path("message").write_bytes(b"From al Mon Jan  1 09:00:00 2024\nStatus: RO\n" + data)
    assert b"already" in piped(b"", "correct", model, "spam", "message")[1]
    assert Path(model).read_bytes() == saved
    assert piped(data, "correct", model, "good")[0] == 0
    assert rows_of(model) == {"good": rows["good"] + 1, "spam": rows["spam"] - 1}


def test_a_correction_undoes_every_copy_from_an_mbox(model, piped):
    box = b"From al Mon Jan  1 09:00:00 2024\n" + SPAM + b">From me\n\n"
    Path("more").mkdir()
    Path("more/good.mbox").write_bytes(box * 2)
    load(model).partial_fit("more", "label").save(model)
    assert b"no longer as 'good'" in piped(box, "correct", model, "spam")[1]
    assert rows_of(model) == {"good": 150, "spam": 151}


def test_a_mistake_in_correcting_changes_nothing(model, piped):
    NaiveBayes().fit(as_rows([Mail(GOOD), Mail(SPAM)]), ["good", "spam"]).save("plain")
    saved, two = Path(model).read_bytes(), (b"From al Mon Jan  1 09:00:00 2024\n" + SPAM) * 2
    for data, arguments, reason in [
        (SPAM, [model, "spma"], b"Did you mean 'spam'"),
        (SPAM, ["plain", "spam"], b"without --plain"),
        (SPAM, [model, "spam", "absent"], b"no file"),
        (b"", [model, "spam"], b"is empty"),
        (two, [model, "spam"], b"several messages"),
    ]:
        status, _, err = piped(data, "correct", *arguments)
        assert status == 2 and reason in err
    assert Path(model).read_bytes() == saved
    assert piped(SPAM, "correct", model, "ads", "--new-class")[0] == 0
    assert rows_of(model)["ads"] == 1


@pytest.mark.engines
def test_twenty_deliveries_and_twenty_corrections_at_once(model):
    def run(job):
        data, command, *rest = job
        words = [sys.executable, "-m", "deciban", command, model, *rest]
        return subprocess.run(words, input=data, stdout=subprocess.PIPE, check=True).stdout

    messages = [letter("good", seed) for seed in range(140, 160)]  # Ten are learned, and ten new.
    jobs = [job for data in messages for job in ((data, "filter"), (data, "correct", "spam"))]
    with ThreadPoolExecutor(len(jobs)) as pool:
        assert list(map(without_ours, list(pool.map(run, jobs))[::2])) == messages
    assert rows_of(model) == {"good": 140, "spam": 170}
    assert load(model).has_learned(as_rows(list(map(Mail, messages))), ["spam"] * 20).all()


def contents(folder):
    return {
        str(p.relative_to(folder)): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()
    }


def test_sorting_shows_first_and_loses_nothing(model, deciban):
    mailbox.Maildir("box").add_folder("Junk")
    before = {
        "new/1": SPAM,
        "new/2": GOOD,
        "cur/3,U=7:2,S": b"X-Status: D\n" + SPAM,
        "cur/4:2,T": SPAM,
        "cur/5:2,": b"\n",
        "tmp/6": SPAM,
        ".Junk/new/1": b"another",
        ".Junk/maildirfolder": b"",
    }
    for name, data in before.items():
        Path("box", name).write_bytes(data)
    assert "Would move 2 messages" in deciban("sort", model, "box").out
    assert contents("box") == before

    assert "Moved 3" in deciban("sort", model, "box", "--to", "unsure=.Maybe", "--move").out
    after = contents("box")
    assert sorted(after.values()) == sorted(before.values())
    assert before.keys() - after.keys() == {"new/1", "cur/3,U=7:2,S", "cur/5:2,"}
    assert after.keys() > {".Junk/cur/3:2,S", ".Maybe/cur/5:2,"}
    assert "Moved 0" in deciban("sort", model, "box", "--move").out


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["."], "is no Maildir"),
        (["box", "--to", "spam=tmp"], "is no Maildir"),
        (["box", "--to", "spam=../mail.deciban"], "is no Maildir"),
        (["box", "--to", "junk=.Junk"], "no class 'junk'"),
    ],
)
def test_a_mistake_in_sorting_moves_nothing(model, deciban, arguments, reason):
    key = mailbox.Maildir("box").add(SPAM)
    ran = deciban("sort", model, *arguments, "--move")
    assert (ran.status, contents("box")) == (2, {f"new/{key}": SPAM})
    assert reason in ran.err


def recipe(language):
    return re.search(rf"(?s)```{language}\n(.*?)```", MANUAL)[1]


@pytest.mark.engines
def test_the_recipe_for_procmail(model, tmp_path):
    inbox = mailbox.Maildir("Maildir")
    settings = f"HOME={tmp_path}\nDEFAULT={tmp_path}/Maildir/\n"
    settings += f"PATH={Path(sys.executable).parent}:/usr/bin:/bin\nSHELL=/bin/sh\n"
    Path("rc").write_text(settings + recipe("procmail"))

    def deliver(data):
        return subprocess.run(["procmail", "-m", tmp_path / "rc"], input=data).returncode

    assert (deliver(GOOD), deliver(b"X-Deciban: good; p=1\n" + SPAM)) == (0, 0)
    Path(model).unlink()
    assert deliver(GOOD) == 75
    for box, data in (inbox, GOOD), (inbox.get_folder("Junk"), SPAM):
        (key,) = box.keys()
        assert without_ours(box.get_bytes(key)).rstrip() == data.rstrip()


@pytest.mark.parametrize(("flags", "status"), [([], 75), (["--bogofilter-status"], 3)])
def test_a_failure_to_start_passes_the_message_through(model, flags, status):
    code = "import sys; sys.modules['numpy'] = None; from deciban.__main__ import main; main()"
    command = [sys.executable, "-c", code, "filter", model, *flags]
    done = subprocess.run(command, input=SPAM, capture_output=True)
    assert (done.returncode, done.stdout) == (status, SPAM)
