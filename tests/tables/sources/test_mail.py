import gzip
import io
import mailbox
import sys
import types
from email.message import EmailMessage

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deciban import NaiveBayes, read
from deciban.errors import DecibanError
from deciban.tables import limits
from deciban.tables.sources.message import Mail

TEXTS = ["Grüße aus Köln\n\nFrom here on, ça va", "lunch at noon", "win a prize", "a prize for you"]
LABELS = ["ham", "ham", "spam", "spam"]


def message(text, charset="utf-8", cte="base64"):
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Subject"] = "Zoë <zoe@example.org>", "al@example.org", "Hé"
    mail["Date"] = "Mon, 01 Jan 2024 09:00:00 +0000"
    mail.set_content(text, charset=charset, cte=cte)
    return mail


def cells(source):
    return source.to_arrow().drop_columns(["label", "file"]).to_pylist()


def save(folder, layout):
    folder.mkdir(exist_ok=True)
    for number, (text, label) in enumerate(zip(TEXTS, LABELS, strict=True)):
        mail = message(text, "latin-1", "8bit")
        if layout == "eml":
            (folder / label).mkdir(exist_ok=True)
            (folder / label / f"{number}.eml").write_bytes(bytes(mail))
        else:
            kind, name = (
                (mailbox.mbox, f"{label}.mbox") if layout == "mbox" else (mailbox.Maildir, label)
            )
            box = kind(folder / name)
            box.add(mail)
            box.close()
    return folder


@pytest.mark.parametrize("cte", ["base64", "quoted-printable", "8bit"])
@pytest.mark.parametrize("charset", ["utf-8", "latin-1", "windows-1252"])
@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_a_message_is_decoded_as_it_declares(file, charset, cte, ending):
    source = file(bytes(message(TEXTS[0], charset, cte)).replace(b"\n", ending), "a.eml")
    (row,) = cells(source)
    assert (row["sender"], row["subject"], row["text"]) == ("Zoë <zoe@example.org>", "Hé", TEXTS[0])
    assert row["headers"].startswith("to: al@example.org\ncontent-type: text/plain")
    assert source.notes.messages() == []


@pytest.mark.parametrize("layout", ["eml", "mbox", "maildir"])
def test_a_folder_for_each_class_trains(tmp_path, layout):
    folder = save(tmp_path / "mail", layout)
    if layout == "maildir":
        for litter in "ham/tmp/1", "ham/dovecot-uidlist":
            (folder / litter).write_text("no mail")
    rows = read(folder).to_arrow()
    found = zip(rows["text"].to_pylist(), rows["label"].to_pylist(), strict=True)
    assert sorted(found) == sorted(zip(TEXTS, LABELS, strict=True))
    model = NaiveBayes().fit(folder, "label")
    assert list(model.predict(folder)) == LABELS
    alone = read(folder / ("spam.mbox" if layout == "mbox" else "spam"))
    assert alone.to_arrow()["label"].to_pylist() == [None, None]
    assert list(model.predict(alone)) == ["spam", "spam"]


def test_a_pattern_of_messages(tmp_path):
    assert read(save(tmp_path, "eml") / "*/*.eml").to_arrow()["label"].to_pylist() == LABELS


def test_an_mbox_may_be_packed_or_leave_from_unmarked(tmp_path, file):
    data = (save(tmp_path, "mbox") / "ham.mbox").read_bytes()
    expected = cells(read(tmp_path / "ham.mbox"))
    for saved in gzip.compress(data), data.replace(b">From", b"From"), b"\xef\xbb\xbf" + data:
        assert cells(file(saved, "box.mbox")) == expected
    assert cells(file(data.replace(b"\n", b"\r"), "box.mbox")) == expected
    assert cells(source := file(data, "Inbox")) == expected
    assert source.to_arrow()["file"][1].as_py().endswith("Inbox#2")


@pytest.mark.parametrize("envelope", [False, True])
def test_one_message_on_standard_input(monkeypatch, envelope):
    data = message(TEXTS[0], cte="8bit").as_bytes(unixfrom=envelope)
    monkeypatch.setattr(sys, "stdin", types.SimpleNamespace(buffer=io.BytesIO(data)))
    assert [row["text"] for row in cells(read("-"))] == TEXTS[:1]


def test_texts_that_begin_with_a_subject_stay_texts(tmp_path, file):
    assert file("Subject: sales\n\nx,y\n1,a\n2,b\n", "data").names == ["x", "y"]
    (tmp_path / "news/cars").mkdir(parents=True)
    (tmp_path / "news/cars/1").write_text(text := "From: a@example.org\nSubject: tyres\n\nRound.")
    assert read(tmp_path / "news").to_arrow()["text"].to_pylist() == [text]


def test_html_gives_its_words_and_links_and_attachments_their_names():
    mail = message("plain")
    page = (
        "<style>p {}</style><p>V<b>ia</b>gra&nbsp;&euro;5<br>1 < 2<img src='http://example.org/i'>"
    )
    mail.add_alternative(page, subtype="html")
    mail.add_attachment("secret", filename="résumé.txt")
    mail.add_attachment(message("secret"))
    found = Mail(bytes(mail))
    assert found.cells[2].split() == "plain Viagra €5 1 < 2 http://example.org/i".split()  # noqa: SIM905
    assert (found.cells[4], found.faults) == ("résumé.txt text/plain\nmessage/rfc822", set())


def test_what_filters_and_mail_programs_add_is_left_out():
    data = b"Received: from a by b; Mon, 1 Jan 2024\nSubject: x\n\nhi"
    added = b"X-Spam-Flag: YES\nStatus: RO\nX-Gmail-Labels: Spam\nMessage-ID: <1@a>\n"
    assert Mail(added + data).cells == [None, "x", "hi", "received: from a by b", None]


def test_the_encoding_is_for_parts_that_declare_none(file):
    data = b"Subject: caf\xe9\n\ncaf\xe9"
    assert Mail(data).cells[1:3] == ["caf\ufffd"] * 2
    (row,) = cells(file(data, "a.eml", encoding="cp1252"))
    assert row["subject"] == row["text"] == "café"


def nested(depth):
    opening = b"Content-Type: multipart/mixed; boundary=%d.\n\n--%d.\n"
    closing = b"".join(b"\n--%d.--" % i for i in reversed(range(depth)))
    return b"".join(opening % (i, i) for i in range(depth)) + b"\nhello" + closing


@pytest.mark.parametrize(
    ("rest", "text", "fault"),
    [
        (b"Content-Type: text/plain; charset=klingon\n\nhello", "hello", "unknown charset"),
        (b"Content-Type: text/plain; charset=punycode\n\nhello", "hello", "unknown charset"),
        (b"Content-Type: text/plain; charset=zlib\n\nhello", "hello", "unknown charset"),
        (b"\nhello\xff", "hello\ufffd", "bytes that its charset"),
        (b"Content-Transfer-Encoding: base64\n\naGVs*bG8", "hello", "broken base64"),
        (b"Content-Type: multipart/mixed\n\nhello", "hello", "broken structure"),
        (b"Content-Type: multipart/mixed; boundary=b\n\n--b\n\nhello", "hello", "broken structure"),
        (b"hello", "hello", "broken structure"),
        (nested(33), None, "nested more than 32 deep"),
        (b"Content-Type: message/rfc822\n\n" * 5000, None, "nested more than 32 deep"),
        (b"Content-Type: multipart/mixed; boundary=b\n\n" + b"--b\n\n" * 1001, None, "1,000 parts"),
        (b"Content-Type: message/rfc822\n" + b"\n" * 1_000_002, None, "1,000,000 lines"),
        (b"a: b\n" * 300_000, None, "bytes of headers"),
    ],
    ids=range(13),
)
def test_a_broken_message_is_a_note_and_still_a_row(file, rest, text, fault):
    source = file(b"Subject: hi\n" + rest, "odd.eml")
    (row,), (note,) = cells(source), source.notes.losses()
    assert (row["subject"], row["text"]) == ("hi", text)
    assert fault in note
    assert "odd.eml" in note


def test_the_deepest_message_that_is_read():
    found = Mail(nested(limits.MAX_MAIL_DEPTH))
    assert (found.cells[2], found.faults) == ("hello", set())


def test_a_message_past_the_limit_of_size_keeps_its_place(file, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MAIL_BYTES", 1000)
    box = "".join(f"From a\nSubject: s\n\n{text}\n\n" for text in ("one", "x\n" * 600, "three"))
    source = file(box, "a.mbox")
    assert [row["text"] for row in cells(source)] == ["one", None, "three"]
    assert "a.mbox#2, with more than 1,000 bytes" in source.notes.losses()[0]


def test_an_empty_maildir(tmp_path):
    mailbox.Maildir(tmp_path / "box")
    (tmp_path / "box/tmp/1").write_text("Subject: still arriving")
    with pytest.raises(DecibanError, match="no messages"):
        read(tmp_path / "box")


PIECES = [
    b"\n", b"\r", b" ", b";", b'"', b"\xff", b"\0", b"=?utf-8?b?", b"=?x?q?", b"?=",
    b"a", b"=", b"'",
    b"Content-Type: ", b"multipart/mixed; boundary=a", b"text/html", b"message/rfc822", b"a/b",
    b"; name*", b"*0", b"; charset=", b"utf-16", b"\n--a\n", b"\nSubject:", b"<", b"&#", b"%",
    b"message/delivery-status", b"\nContent-Transfer-Encoding: ", b"base64", b"x-uuencode",
]  # fmt: skip


@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_any_bytes_after_a_subject_give_a_row(pieces):
    assert Mail(b"Subject: hi\nContent-Type: " + b"".join(pieces)).cells[1].startswith("hi")
