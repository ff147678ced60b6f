"""The page at / of deciban serve, in Chromium and in Firefox."""

import json
import os
import subprocess

import pytest

from deciban import NaiveBayes

pytestmark = pytest.mark.engines

MARKUP = "<img src='x' onerror=alert(1)>"


def field(page, name):
    labels = "[...document.querySelectorAll('#row label')]"
    return "#" + page.run(
        f"return {labels}.find((x) => x.textContent.startsWith({name!r})).htmlFor"
    )


def run_line(page, selector):
    line, direct = page.text(selector), os.environ | {"no_proxy": "*"}
    return json.loads(
        subprocess.run(line, shell=True, capture_output=True, env=direct, check=True).stdout
    )


@pytest.mark.parametrize(("width", "dark"), [(1100, False), (390, True)])
def test_a_row_is_tried_called_and_corrected(start, tmp_path, visit, width, dark):
    rows = {"plan": [MARKUP] * 8 + ["pro"] * 8, "team": [MARKUP] * 7 + ["sales"] * 5 + ["ops"] * 4}
    NaiveBayes(columns={"plan": "category"}).fit(rows, "team").save(tmp_path / "m.deciban")
    server = start("serve", tmp_path / "m.deciban", "--learn", "--min-confidence", 0.7)
    page = visit(server, width, dark)
    page.select("#row select", "pro")
    page.wait("#verdict", "under the minimum of 70%")
    page.select("#row select", MARKUP)
    page.wait("#verdict", f"team: {MARKUP} ")
    (answer,) = run_line(page, "#request")["predictions"]
    assert page.text("#verdict") == f"team: {MARKUP} {answer['probabilities'][MARKUP]:.1%}"
    assert MARKUP in page.text("#answer") and page.count("img") == 0

    page.click("#label")
    page.press(*"ops", "Tab", "Enter", "Enter")
    page.wait("#taught", "Learned. The answer is now")
    page.wait("#recent", "Corrections alone are no fair sample")
    assert run_line(page, "#feedback")["repeated"]
    assert server.get("/model").json()["classes"]["ops"] == 5
    assert "The last 1 row that programs" in page.text("#recent") and page.faults(width) == []


def test_what_is_typed_is_what_was_meant(start, tmp_path, visit):
    cells = [(i % 5, i, 1 + i % 5 + i % 7, "ab"[i % 2], "ab"[i % 5 > 2]) for i in range(60)]
    lines = ["{0},{1:02};2024-{2:02}-03;see {3}{1} on it;{4}".format(*own) for own in cells]
    (tmp_path / "t.csv").write_text("\n".join(["price;day;remark;team", *lines]))
    model = NaiveBayes(columns={"remark": "text"}).fit(tmp_path / "t.csv", "team")
    model.save(tmp_path / "m.deciban")
    page = visit(start("serve", tmp_path / "m.deciban"))
    page.click(field(page, "remark"))
    page.type("see a2")
    assert page.text("#row .buttons button") == "Typical values"
    page.click("#row .buttons button")
    day, price = field(page, "day"), field(page, "price")
    for selector, value in [(day, "2024-02-29"), (price, "")]:
        page.run(f"document.querySelector({selector!r}).value = {value!r}")
    page.click(price)
    page.type("2.499")
    expected = model.predict_proba_one({"price": 2.499, "day": "2024-02-29", "remark": "see a2"})
    page.wait("#verdict", f"{max(expected.values()):.1%}")
    (answer,) = run_line(page, "#request")["predictions"]
    assert answer["probabilities"] == pytest.approx(expected)
