"""The labelling page, in Chromium and in Firefox."""

import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.engines

COMMAND = ("label", "pile.csv", "--target", "team", "--plain")
MARKUP = "<img src=x onerror=alert(1)></script>"
# Stands between the page and the server, as a bad network does.
NETWORK = """
const real = window.fetch;
window.fetch = async (url, options) => {
  const isLabel = String(url).endsWith("/label"), reply = await real(url, options);
  while (isLabel && window.isSlow) await new Promise((resume) => setTimeout(resume, 20));
  if (isLabel && window.nToLose-- > 0) throw new TypeError("Failed to fetch");
  return reply;
};
"""


def read_row(page):
    page.wait("#row[aria-busy=false]")
    time.sleep(0.55)
    return page.text("#cells bdi")


def press(page, *keys):
    """Read the row, and press keys of which the last leads to another."""
    read_row(page)
    page.run("document.getElementById('said').replaceChildren()")
    page.press(*keys)
    page.wait("#said:not(:empty)")


def labels_in(server):
    return {one["name"]: one["rows"] for one in server.post("/state").json()["classes"]}


def test_a_newcomer_labels_by_keyboard_and_no_row_goes_unread(start, write_rows, visit):
    write_rows()
    page = visit(server := start(*COMMAND))
    page.wait("#hint", "There are no classes yet")
    read_row(page)
    page.press(*"not spam", "Enter")
    assert labels_in(server) == {}
    press(page, "Enter")
    press(page, *"spam", "Enter", "Enter")
    assert labels_in(server) == {"not spam": 1, "spam": 1}
    press(page, *"2fa problem", "Enter", "Enter")
    assert labels_in(server) == {"2fa problem": 1, "not spam": 1, "spam": 1}
    press(page, *"sp", "Enter", "Enter")
    assert labels_in(server) == {"2fa problem": 1, "not spam": 1, "spam": 2}

    read_row(page)
    page.double_click("#option-1")
    page.wait("#said", "not spam")
    shown = read_row(page)
    assert labels_in(server) == {"2fa problem": 1, "not spam": 2, "spam": 2}
    press(page, "ArrowRight")
    assert read_row(page) != shown and page.text("[data-queue=skipped] b") == "1"
    press(page, "ArrowLeft")
    assert read_row(page) == shown and page.text("[data-queue=skipped] b") == "0"
    page.click("#redo")
    page.wait("[data-queue=skipped] b", "1")
    page.click("[data-queue=skipped]")
    page.wait("#why", "You skipped this row")
    assert read_row(page) == shown


def test_a_mistyped_class_is_merged_and_any_label_is_changed(start, write_rows, visit):
    write_rows(6, extra=[(f"refund my fee number {i}", "mony") for i in range(5)])
    page = visit(server := start(*COMMAND))
    page.wait("#editing")
    for old, new, button in [("mony", "money", "Merge"), ("login", "access", "Rename")]:
        page.select("#edited", old)
        page.click("#renamed")
        page.type(new)
        assert page.text("#rename") == button
        page.press("Enter")
        page.wait("#said", f"{old} is now {new}")
    assert labels_in(server) == {"access": 2, "money": 7, "parcel": 2}

    page.click("#labelled summary")
    page.wait("#n-found", "1 to 10 of 11 rows")
    page.click("#words")
    page.type("NUMBER 3")
    page.wait("#n-found", "of 1 row")
    page.click("#found button")
    page.wait("#options", "its label now")
    assert read_row(page) == "refund my fee number 3"
    press(page, "3", "Enter")
    assert labels_in(server) == {"access": 2, "money": 6, "parcel": 3}
    page.wait("#found .chip", "parcel")


def test_a_slow_or_lost_reply_loses_and_doubles_no_answer(start, write_rows, visit):
    write_rows(6)
    page = visit(server := start(*COMMAND))
    page.wait("#reasons")
    page.run(f"{NETWORK}; window.isSlow = true")
    for digit in "12":
        read_row(page)
        page.press(digit, "Enter")
    page.run("window.isSlow = false")
    page.wait("#said", "money")
    assert labels_in(server) == {"login": 3, "money": 3, "parcel": 2}
    page.run("window.nToLose = 1")
    press(page, "3", "Enter")
    assert labels_in(server) == {"login": 3, "money": 3, "parcel": 3}
    assert "is parcel" in page.text("#said") and page.text("#problems") == ""

    # Another tab labels a row, so this one's next answer is refused.
    state = server.post("/state").json()
    server.post("/label", step=state["step"], row=state["row"]["key"], label="login")
    read_row(page)
    page.press("2", "Enter")
    page.wait("#problems", "has caught up")
    assert labels_in(server) == {"login": 4, "money": 3, "parcel": 3}

    server.kill()
    read_row(page)
    page.click("#option-0")
    page.wait("#problems", "may not be saved yet")
    assert page.text("#said") == ""


def test_typing_finds_one_of_many_classes_even_a_number(start, write_rows, visit):
    write_rows()
    names = [f"{n}" for n in range(1, 76)] + ["card_lost", "Café closed"]
    Path("classes.csv").write_text("\n".join(["team", *names]), "utf-8")
    page = visit(server := start(*COMMAND[:-1], "--descriptions", "classes.csv"))
    page.wait("#hint", "Type to find the other 71")
    for typed in ("7", "lost card", "cafe cl"):
        press(page, *typed, "Enter")
    assert {name for name, n in labels_in(server).items() if n} == {"7", "card_lost", "Café closed"}


def test_users_text_stays_text_and_every_column_shows(start, tmp_path, visit):
    numbers = ",".join(map(str, range(19)))
    lines = [f"{MARKUP} is row {i} of all,{numbers},{MARKUP if i % 2 else 'b'}" for i in range(20)]
    head = ",".join([MARKUP, *(f"c{i}" for i in range(19)), "team"])
    (tmp_path / "<b>.csv").write_text("\n".join([head, *lines, f"{MARKUP} is last,{numbers},"]))
    page = visit(start("label", "<b>.csv", *COMMAND[2:], cwd=tmp_path), width=390)
    page.wait("#reasons")
    page.click("#labelled summary")
    page.wait("#found", MARKUP)
    assert read_row(page) == f"{MARKUP} is last" and page.count("#cells tr") == 19
    assert page.run("return cells.scrollHeight <= cells.clientHeight")
    assert MARKUP in page.text("#options") and MARKUP in page.text("#edited")
    assert page.count("img") == 0 and "<b>.csv" in page.text("header")


@pytest.mark.parametrize(("width", "dark"), [(1100, False), (390, True)])
def test_accuracy_and_suspects_on_a_page_that_axe_passes(start, write_rows, visit, width, dark):
    write_rows(87, extra=[("refund my invoice fee " + "w" * 90, "parcel")])
    server = start(*COMMAND)
    page = visit(server, width, dark)
    page.wait("#progress", "% accurate")
    read_row(page)
    page.click("#option-0")
    page.wait("#progress", "at 88 labels; updating")
    page.wait("#curve .chart")
    assert "With 89 labels" in page.text("#accuracy") and "updating" not in page.text("#progress")
    page.click("#labelled summary")
    page.wait("#found button")
    assert page.faults(width) == []

    server.until(lambda: not server.post("/state").json()["measuring"])
    page.click("[data-queue=suspects]")
    page.wait("#options", "its label now")
    suspect = read_row(page)
    assert page.faults(width) == []
    page.click("#skip")
    page.wait("[data-queue=skipped] b", "1")
    page.click("[data-queue=skipped]")
    page.wait("#why", "You skipped this row")
    assert read_row(page) == suspect
