"""The labelling page, in Chromium."""

import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.engines

COMMAND = ("label", "pile.csv", "--target", "team")
MARKUP = "<img src=x onerror=alert(1)></script>"


def row_text(page):
    return page.text_content("#cells bdi")


def press(page, *keys):
    """Press keys, of which the last leads to another row."""
    page.evaluate("document.getElementById('said').replaceChildren()")
    for key in keys:
        page.keyboard.press(key)
    page.wait_for_selector("#said:not(:empty)")


def labels_in(server):
    return {one["name"]: one["rows"] for one in server.post("/state").json()["classes"]}


def test_a_newcomer_labels_by_keyboard_alone(start, write_rows, visit):
    truth, server = write_rows(), start(*COMMAND)
    page = visit(server)
    page.wait_for_selector("text=There are no classes yet")
    page.keyboard.type("money")
    page.keyboard.press("Enter")
    assert labels_in(server) == {}
    press(page, "Enter")
    assert labels_in(server) == {"money": 1}

    while not page.evaluate("document.activeElement.id === 'name'"):
        page.keyboard.press("Tab")
    for name in ("login", "parcel"):
        page.keyboard.type(name)
        page.keyboard.press("Tab")
        page.keyboard.type(f"About a {name}\n")
        page.wait_for_selector(f"[role=option]:has-text('About a {name}')")
    page.keyboard.press("Shift+Tab")
    page.wait_for_selector("#reasons")

    second = row_text(page)
    press(page, "3")
    assert labels_in(server) == {"login": 0, "money": 1, "parcel": 1}
    press(page, "ArrowLeft")
    assert row_text(page) == second and labels_in(server)["parcel"] == 0
    press(page, "ArrowRight")
    assert row_text(page) != second and page.text_content("[data-queue=skipped] b") == "1"

    suggested = page.text_content("[aria-selected=true] bdi")
    before = labels_in(server)
    press(page, "Enter")
    assert labels_in(server) == before | {suggested: before[suggested] + 1}

    for _ in range(50):
        press(page, *truth[row_text(page)][:3], "Enter")
    page.wait_for_selector("#progress:has-text('% accurate')")
    assert page.locator("#cells span[title]").count() > 0
    page.press("[data-queue=skipped]", "Enter")
    page.wait_for_selector("text=You skipped this row")
    assert row_text(page) == second


def test_a_tab_that_is_behind_catches_up_and_labels_nothing(start, write_rows, visit):
    write_rows(6)
    server = start(*COMMAND)
    first, second = visit(server), visit(server)
    second.wait_for_selector("#reasons")
    first.wait_for_selector("#reasons")
    press(first, "1")
    second.keyboard.press("2")
    second.wait_for_selector("#problems:has-text('has caught up')")
    assert labels_in(server) == {"login": 3, "money": 2, "parcel": 2}
    press(second, "2")
    assert labels_in(server) == {"login": 3, "money": 3, "parcel": 2}


def test_typing_finds_one_of_many_classes_even_a_number(start, write_rows, visit):
    write_rows()
    names = [f"{n}" for n in range(1, 76)] + ["card_lost", "Café closed"]
    Path("classes.csv").write_text("\n".join(["team", *names]), "utf-8")
    server = start(*COMMAND, "--descriptions", "classes.csv")
    page = visit(server)
    page.wait_for_selector("text=Type to find the other 71")
    for typed in ("7", "lost card", "cafe"):
        press(page, *typed, "Enter")
    assert {name for name, n in labels_in(server).items() if n} == {"7", "card_lost", "Café closed"}


def test_users_text_stays_text_and_a_label_that_is_not_saved_says_so(start, tmp_path, visit):
    lines = [f"{MARKUP} is row {i} of all,{MARKUP if i % 2 else 'b'}" for i in range(20)]
    content = "\n".join([f"{MARKUP},team", *lines, f"{MARKUP} is the last row of all,"])
    content += f"\n{MARKUP} is the last row of all," * 2
    (tmp_path / "<b>.csv").write_text(content)
    server = start("label", "<b>.csv", "--target", "team", cwd=tmp_path)
    page = visit(server)
    page.wait_for_selector("#reasons")
    page.click("#listing summary")
    page.wait_for_selector("#classes label")
    assert row_text(page) == f"{MARKUP} is the last row of all"
    assert MARKUP in page.text_content("#options") and MARKUP in page.text_content("#classes")
    assert page.locator("img").count() == 0 and "<b>.csv" in page.text_content("header")
    heading = page.text_content("#heading")
    server.kill()
    page.click("[role=option]")
    page.wait_for_selector("#problems:has-text('That was not saved')")
    assert page.text_content("#heading") == heading and page.text_content("#said") == ""


@pytest.mark.parametrize(("width", "scheme"), [(1100, "light"), (390, "dark")])
def test_a_suspect_is_corrected_by_touch_on_a_page_that_axe_passes(
    start, write_rows, visit, violations, width, scheme
):
    write_rows(60, extra=[("refund my invoice fee " + "w" * 90, "parcel")])
    server = start(*COMMAND)
    size = {"width": width, "height": 800}
    page = visit(server, viewport=size, color_scheme=scheme, has_touch=True, is_mobile=width < 500)
    page.wait_for_selector("#reasons")
    page.tap("#listing summary")
    assert violations(page) == []
    page.locator("[data-queue=suspects] b", has_text=re.compile("[1-9]")).tap()
    page.wait_for_selector("text=its label now")
    assert page.text_content("[aria-selected=true] bdi") == "parcel"
    assert violations(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.tap("[role=option]:has-text('money')")
    page.wait_for_selector("#said:has-text('Row 91 is money')")
    assert labels_in(server) == {"login": 20, "money": 21, "parcel": 20}
