import base64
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


def letter(subject="hi", head=b"", body=b"hello"):
    return b"From: al@example.org\nSubject: %s\n%s\n%s\n" % (subject.encode(), head, body)


def mbox(*messages, envelope=b"From - Mon Jan  1 09:00:00 2024"):
    return b"".join(envelope + b"\n" + message + b"\n" for message in messages)


def column(path, name):
    return read(path).to_arrow()[name].to_pylist()


@pytest.mark.parametrize("envelope", [b"From ", b"From", b"From -", b"From al 2024-01-01 09:00"])
@pytest.mark.parametrize("block", [7, 1 << 20])
def test_an_mbox_whose_envelopes_vary(file, monkeypatch, envelope, block):
    monkeypatch.setattr("deciban.tables.sources.mail.BLOCK", block)
    text = b"x" * 1100 + b"\n\nFrom the paper:\nhttp://example.org\n\nFrom us all\nPS: soon"
    messages = [letter(str(number), body=text) for number in range(53)]
    dated, bare = mbox(*messages[:3]), mbox(*messages[3:], envelope=envelope)
    for data in dated + bare, bare + dated:
        rows = cells(file(data, "Inbox"))
        assert sorted(int(row["subject"]) for row in rows) == list(range(53))
        assert {row["text"] for row in rows} == {text.decode()}


def test_an_mbox_gives_back_the_lines_that_it_marked(file):
    (row,) = cells(file(mbox(letter(body=b">From a\n>>From b\n> From c")), "a.mbox"))
    assert row["text"] == "From a\n>From b\n> From c"


def test_deleted_mail_is_left_out(tmp_path, file):
    marks = [b"X-Mozilla-Status: 0001", b"X-Mozilla-Status: 0009", b"X-Status: AD", b"X-Status: A"]
    source = file(mbox(*(letter(str(i), m + b"\n") for i, m in enumerate(marks))), "a.mbox")
    assert [row["subject"] for row in cells(source)] == ["0", "3"]
    assert source.notes.messages() == ["Left out 2 deleted messages."]
    mailbox.Maildir(tmp_path / "box")
    for name in "1.HOST:2,S", "2.host:2,ST", "3.host:2,Ta":
        (tmp_path / "box/cur" / name).write_bytes(letter())
    assert column(tmp_path / "box", "file") == ["cur/1.HOST:2,S"]


@pytest.mark.parametrize(
    "name",
    [
        "X-Forefront-Antispam-Report", "X-MS-Exchange-Organization-SCL", "X-Microsoft-Antispam",
        "X-YahooFilteredBulk", "X-Barracuda-Spam-Score", "X-Proofpoint-Spam-Details",
        "X-SES-Spam-Verdict", "X-Deciban", "X-Of-A-New-Vendor", "UI-InboundReport",
    ],
)  # fmt: skip
def test_no_vendors_verdict_is_a_cell(name):
    assert Mail(letter(head=b"%s: 9;\n\tjunk\n" % name.encode())).cells == Mail(letter()).cells


@pytest.mark.parametrize(
    "tag",
    [
        "***SPAM***", "*****SPAM*****", "*** SPAM ***", "***SPAM(5.2)***", "[SPAM]", "{Spam?}",
        "[Possible Spam 7.2]", "[SUSPECTED SPAM]", "[BULK]", "SPAM:", "(Junk)", "[SPAM:####]",
    ],
)  # fmt: skip
def test_a_filters_tag_is_no_part_of_the_subject(tag):
    assert Mail(letter(f"{tag} cheap *pills*")).cells[1] == "cheap *pills*"


@pytest.mark.parametrize("subject", ["[Spambayes] spam (or ham?)", "[spam-l] buy in bulk"])
def test_a_subject_may_be_about_spam(subject):
    assert Mail(letter(subject)).cells[1] == subject


@pytest.mark.parametrize(
    ("subject", "sort", "is_report"),
    [
        ("changed", b"message/rfc822; x-spam-type=original", True),
        ("changed", b"text/plain; x-spam-type=original", True),
        ("[SPAM] hi", b"message/rfc822", True),
        ("Fwd: hi", b"message/rfc822", False),
    ],
)
def test_a_report_gives_the_message_that_it_wraps(subject, sort, is_report):
    inner = letter(head=b"To: bo@example.org\n")
    parts = b"--b\n\nThis looks like spam.\n--b\nContent-Type: %s\n\n%s\n--b--" % (sort, inner)
    outer = Mail(letter(subject, b"Content-Type: multipart/mixed; boundary=b\n", parts))
    assert (outer.cells == Mail(inner).cells) == is_report


def test_a_report_above_the_text_is_dropped():
    report = b"SPAM: ---- Start SpamAssassin results\nSPAM: (7 hits)\n\nhello"
    assert Mail(letter(body=report)).cells[2] == "hello"


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("iso-8859-1", "cp1252", "cœur €"),
        ("us-ascii", "cp1252", "“so”"),
        ("gb2312", "gb18030", "朱镕基 𠀀"),
        ("shift_jis", "cp932", "①髙"),
        ("x-sjis", "cp932", "日本"),
        ("big5", "cp950", "裏碁"),
        ("ks_c_5601-1987", "cp949", "똠방"),
        ("iso-8859-8-i", "iso8859-8", "שלום"),
        ("windows-874", "cp874", "ไทย"),
        ("utf-7", "utf-7", "Grüße"),
        ("iso-2022-kr", "iso-2022-kr", "한국"),
    ],
)
def test_charsets_are_read_as_mail_programs_read_them(label, codec, text):
    data, head = text.encode(codec), f"Content-Type: text/plain; charset={label}\n".encode()
    found = Mail(letter(f"=?{label}?b?{base64.b64encode(data).decode()}?=", head, data))
    assert (found.cells[1:3], found.faults) == ([text, text], set())


@pytest.mark.parametrize("program", ["thunderbird", "apple", "mutt"])
def test_each_mbox_of_a_mail_program_is_a_class(tmp_path, program):
    two = mbox(letter(), letter())
    files = {
        "thunderbird": {
            "Inbox": two, "Inbox.msf": b"// <!-- <mdb", "Inbox.sbd/Junk": two, "Trash": b"",
            "Inbox.sbd/Junk.msf": b"//", "Trash.msf": b"//", "msgFilterRules.dat": b"version",
        },
        "apple": {
            f"{box}.mbox/{name}": data
            for box in ("Inbox", "Junk")
            for name, data in (("mbox", two), ("table_of_contents", b"\0\r\xb0"))
        },
        "mutt": {"Inbox": two, "Junk": two},
    }  # fmt: skip
    for name, data in files[program].items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
    assert column(tmp_path, "label") == ["Inbox", "Inbox", "Junk", "Junk"]
    assert read(tmp_path).notes.messages() == []


def test_single_messages_with_envelopes_are_no_classes(tmp_path):
    for name in "12":
        (tmp_path / name).write_bytes(mbox(letter()))
    assert column(tmp_path, "label") == [None, None]


def test_a_google_takeout_has_its_labels(file):
    labels = [b"Inbox,Opened", b"Spam,\n Unread", b"=?UTF-8?Q?Inbox,B=C3=BCro?="]
    source = file(mbox(*(letter(head=b"X-Gmail-Labels: %s\n" % x) for x in labels)), "All.mbox")
    assert source.to_arrow()["label"].to_pylist() == ["Inbox", "Spam", "Inbox,Büro"]


@pytest.mark.parametrize(
    ("head", "body", "text"),
    [
        (b"To : x\nContent-Transfer-Encoding\t: base64", b"aGVsbG8=", "hello"),
        (b"Content-Transfer-Encoding: base64 (comment)", b"aGVsbG8=", "hello"),
        (b'Content-Type: text/html (a); charset="koi8-r" (b)', b"<p>\xc4\xc1", "да"),
        (b"Content-Type: text/plain; format=flowed; DelSp=yes", b"hel \nlo  \nyou", "hello you"),
        (b"Content-Type: text/plain; format=flowed", b"> a \n> b\n-- \nAl", "> a b\n-- \nAl"),
        (b"Content-Type: text/html", b"<body>a</body></html>b<script>c", "a b"),
        (b"Content-Type: text/html", b"<!-- nothing -->", None),
    ],
)
def test_the_corners_of_the_standards(head, body, text):
    found = Mail(letter(head=head + b"\n", body=body))
    assert (found.cells[2], found.faults) == (text, set())


def test_html_past_the_limit_of_tags():
    found = Mail(letter(head=b"Content-Type: text/html\n", body=b"a" + b"<div>" * 50_001 + b"b"))
    assert found.cells[2] == "a"
    assert "50,000 HTML tags" in found.faults.pop()
