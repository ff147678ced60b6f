"""The same rows, however they were saved, give the same predictions."""

import csv
import datetime as dt
import io
import json
import subprocess
import sys
from pathlib import Path

import openpyxl
import pyarrow.parquet as pq
import pytest

NAMES = ["opened", "amount", "share", "urgent", "zip", "message", "team"]
ROWS = [
    [dt.date(2024, 1, 31), 1234.5, 0.25, True, "01234", "wrong invoice, again", "billing"],
    [dt.date(2024, 2, 1), 2100.25, 0.5, False, "90210", 'the "café" invoice is late', "billing"],
    [dt.date(2024, 3, 14), None, 0.3, False, "01234", "charged twice\nthis month", "billing"],
    [dt.date(2024, 2, 20), -15.5, 0.4, True, "90210", "cannot log in again", "tech"],
    [dt.date(2024, 4, 2), 1800.0, 0.75, True, "02139", "the export is late", "tech"],
    [dt.date(2024, 5, 6), 99.75, 0.1, False, "01234", "wrong password; help", "tech"],
]


def spelled(**spellings):
    """The header and rows, with a function applied to each cell of some columns."""
    changes = [spellings.get(name, lambda cell: cell) for name in NAMES]
    rows = [[c if c is None else f(c) for f, c in zip(changes, row, strict=True)] for row in ROWS]
    return [NAMES, *rows]


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode()


def as_jsonl(rows):
    lines = [json.dumps(dict(zip(rows[0], row, strict=True)), default=str) for row in rows[1:]]
    return "\r\n".join(lines).encode()


def as_xlsx(rows):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(data)
    return data.getvalue()


def german(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


CLEAN = spelled()
CELLS = {
    "clean": CLEAN,
    "decimal commas": spelled(amount=german, share=german),
    "money and per cent": spelled(amount="${:,.2f}".format, share="{:.0%}".format),
    "day first": spelled(opened="{:%d.%m.%Y}".format),
    "month first": spelled(opened="{:%m/%d/%y}".format),
    "month names": spelled(opened="{:%b %d, %Y}".format),
    "yes and no": spelled(urgent={True: "Yes", False: "No"}.get),
    "padded cells": spelled(amount=" {} ".format, zip=" {} ".format),
    "marked gaps": [["N/A" if cell is None else cell for cell in row] for row in CLEAN],
    "other names": [[f" {name.upper()} " for name in NAMES], *ROWS],
    "other order": [row[::-1] for row in CLEAN],
}
SHEETS = {
    "titles": [["Tickets"], ["Printed", "1 June"], [], *CLEAN],
    "blank rows": [*CLEAN[:3], [None] * 7, *CLEAN[3:], [], [None] * 7],
    "empty columns": [[None, *row, None, None] for row in CLEAN],
}
FILES = {
    f"{name}.{suffix}": (save, rows)
    for suffix, save in {"csv": as_csv, "jsonl": as_jsonl, "xlsx": as_xlsx}.items()
    for name, rows in (CELLS | ({} if suffix == "jsonl" else SHEETS)).items()
} | {
    "excel.csv": (lambda rows: b"\xef\xbb\xbfsep=;\r\n" + as_csv(rows, delimiter=";"), CLEAN),
    "old mac.txt": (lambda rows: as_csv(rows, delimiter="\t").replace(b"\r\n", b"\r"), CLEAN),
}


@pytest.fixture
def run(deciban, tmp_path, monkeypatch):
    """Runs a command that must succeed, beside clean.csv and its model, and gives its output."""

    def succeed(*arguments):
        ran = deciban(*arguments)
        assert ran.status == 0, ran.err
        return ran.out

    monkeypatch.chdir(tmp_path)
    Path("clean.csv").write_bytes(as_csv(CLEAN))
    succeed("train", "clean.csv", "--target", "team", "--plain", "-o", "clean.deciban")
    return succeed


def chances(output):
    return [float(row["p_tech"]) for row in csv.DictReader(io.StringIO(output))]


@pytest.fixture
def expected(run):
    found = chances(run("predict", "clean.deciban", "clean.csv"))
    assert len(set(found)) == len(ROWS)
    return pytest.approx(found, rel=1e-9)


@pytest.mark.parametrize("name", FILES)
def test_any_spelling_trains_and_predicts_as_the_clean_file(run, expected, name):
    save, rows = FILES[name]
    Path(name).write_bytes(save(rows))
    run("train", name, "--target", "team", "--plain", "-o", "other.deciban")
    assert chances(run("predict", "other.deciban", "clean.csv")) == expected
    assert chances(run("predict", "clean.deciban", name)) == expected


@pytest.mark.parametrize(
    ("data", "flags"),
    [
        (as_csv(CLEAN).decode().encode("cp1252"), ["--encoding", "cp1252"]),
        (as_csv(CLEAN, delimiter="~"), ["--delimiter", "~"]),
        (as_csv(ROWS), ["--no-header"]),
    ],
    ids=["encoding", "delimiter", "header"],
)
def test_the_message_names_the_flag_that_settles_it(deciban, run, expected, data, flags):
    Path("saved.csv").write_bytes(data)
    refused = deciban("predict", "clean.deciban", "saved.csv")
    assert (refused.status, refused.out) == (2, "")
    assert flags[0] in refused.err
    assert chances(run("predict", "clean.deciban", "saved.csv", *flags)) == expected


def test_doubtful_dates_and_numbers_need_their_flags(deciban, run):
    Path("one.csv").write_bytes(as_csv([NAMES, ["01/02/2024", "1,234", *ROWS[0][2:]]]))
    Path("plain.csv").write_bytes(as_csv([NAMES, ["2024-02-01", 1234, *ROWS[0][2:]]]))
    command = ["predict", "clean.deciban", "one.csv"]
    assert "--day-first or --month-first" in deciban(*command).err
    assert run(*command, "--day-first", "--decimal", ".") == run(*command[:2], "plain.csv")


def test_a_later_sheet(deciban, run, expected):
    book = openpyxl.load_workbook(io.BytesIO(as_xlsx(CLEAN)))
    book.create_sheet("Read me", 0).append(["Exported on Monday"])
    book.save("book.xlsx")
    assert "--sheet" in deciban("predict", "clean.deciban", "book.xlsx").err
    assert chances(run("predict", "clean.deciban", "book.xlsx", "--sheet", "Sheet")) == expected


def test_shards_and_standard_input(run, expected):
    Path("part-1.csv").write_bytes(as_csv(CLEAN[:3]))
    Path("part-2.csv").write_bytes(as_csv([NAMES, *CLEAN[3:]]))
    assert chances(run("predict", "clean.deciban", "part-*.csv")) == expected
    command = [sys.executable, "-m", "deciban", "predict", "clean.deciban", "-"]
    piped = subprocess.run(command, input=as_jsonl(CLEAN), capture_output=True, check=True)
    assert chances(piped.stdout.decode()) == expected


def test_arff_gives_the_probabilities_of_the_same_rows_in_csv(run):
    rows = "y,n,left\n?,y,left\nn,y,right\nn,?,right\ny,y,right\n"
    attributes = "@attribute a {n, y}\n@attribute b {n, y}\n@attribute party {left, right}\n"
    Path("vote.arff").write_text(f"@relation vote\n{attributes}@data\n{rows}")
    Path("vote.csv").write_text("a,b,party\n" + rows)
    outputs = set()
    for name in ("vote.arff", "vote.csv"):
        run("train", name, "--target", "party", "--plain", "-o", "vote.deciban")
        outputs.add(run("predict", "vote.deciban", name))
    (output,) = outputs
    left, right = 2 / 5 * 2 / 3 * 2 / 4, 3 / 5 * 2 / 5 * 1 / 4
    assert float(output.split()[1].split(",")[1]) == pytest.approx(left / (left + right))


def test_a_folder_of_texts_and_one_string(run):
    for label, text in {"ham": "lunch today", "spam": "free prize"}.items():
        Path("mail", label).mkdir(parents=True)
        Path("mail", label, "1.txt").write_text(text)
    run("train", "mail", "--target", "label", "--plain", "-o", "mail.deciban")
    label, _, spam = run("predict", "mail.deciban", "--text", "Free!").split()[1].split(",")
    assert (label, float(spam)) == ("spam", pytest.approx(2 / 3))
    assert "spam/1.txt,spam," in run("predict", "mail.deciban", "mail", "--keep", "file")


def test_the_three_outputs_agree(run, expected):
    for name in ("out.csv", "out.jsonl", "out.parquet"):
        run("predict", "clean.deciban", "clean.csv", "--keep", "zip", "-o", name)
    records = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert pq.read_table("out.parquet").to_pylist() == records
    assert [record["zip"] for record in records] == [row[4] for row in ROWS]
    assert [record["p_tech"] for record in records] == expected
    assert chances(Path("out.csv").read_text()) == expected


def test_users_text_stays_text(deciban, run):
    labels = ["=1+1", "[red]\x1b[2J"] * 2
    rows = zip(["-5", "@cmd", "\x1b]0;x\x07", "b"], labels, strict=True)
    Path("odd.csv").write_bytes(as_csv([["\x1b[31mx", "y"], *rows]))
    runs = [
        deciban("train", "odd.csv", "--target", "y", "--plain", "-o", "odd.deciban"),
        deciban("train", "odd.csv", "--target", "absent"),
        deciban("inspect", "odd.deciban"),
        deciban("predict", "odd.deciban", "odd.csv", "--keep", "\x1b[31mx"),
    ]
    assert [ran.status for ran in runs] == [0, 2, 0, 0]
    assert not any(code in ran.out + ran.err for ran in runs for code in "\x1b\x07")
    assert "[red]" in runs[2].out
    assert '\n-5,"\'=1+1",' in runs[3].out
    assert '\n"\'@cmd",' in runs[3].out
