"""The manual's way of sorting mail and correcting a mistake."""

import io
import json
import mailbox
import sys
import types
from pathlib import Path

ODD = b"From: al@example.org\nSubject: quarterly zebra\n\nzebra figures\n"


def test_sort_correct_and_forget(tickets, deciban, monkeypatch):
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
    assert asked("predict", "--format", "jsonl") == before


def test_a_long_text_is_shown_in_part(tickets, deciban):
    assert deciban("train", "tickets.csv", "--target", "team", "--plain", "-o", "m").status == 0
    shown = deciban("explain", "m", "--text", "charged " * 1000).out
    assert "more characters" in shown
    assert shown.count("charged") < 100
