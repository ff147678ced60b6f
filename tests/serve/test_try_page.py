"""The page at / of deciban serve, in Chromium."""

import pytest

from deciban import NaiveBayes

pytestmark = pytest.mark.engines

MARKUP = "<img src=x onerror=alert(1)>"


def test_the_verdict_is_that_of_predict_and_markup_stays_text(start, tmp_path, visit, violations):
    rows = {"plan": [MARKUP] * 4 + ["pro"] * 5, "team": [MARKUP] * 3 + ["sales"] * 6}
    NaiveBayes(columns={"plan": "category"}).fit(rows, "team").save(tmp_path / "m.deciban")
    server = start("serve", tmp_path / "m.deciban")
    page = visit(server)
    for plan in (MARKUP, "pro"):
        page.select_option("#row select", label=plan)
        (answer,) = server.post("/predict", rows=[{"plan": plan}]).json()["predictions"]
        verdict = f"team: {answer['prediction']} {max(answer['probabilities'].values()):.1%}"
        page.wait_for_function("(text) => verdict.textContent === text", arg=verdict)
    assert MARKUP in page.text_content("#answer") and page.locator("img").count() == 0
    assert violations(page) == []
