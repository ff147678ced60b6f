"""The page at / of deciban serve, in Chromium and in Firefox."""

import pytest

from deciban import NaiveBayes

pytestmark = pytest.mark.engines

MARKUP = "<img src=x onerror=alert(1)>"


def test_the_verdict_is_that_of_predict_and_markup_stays_text(start, tmp_path, visit):
    rows = {"plan": [MARKUP] * 4 + ["pro"] * 5, "team": [MARKUP] * 3 + ["sales"] * 6}
    NaiveBayes(columns={"plan": "category"}).fit(rows, "team").save(tmp_path / "m.deciban")
    server = start("serve", tmp_path / "m.deciban")
    page = visit(server)
    for plan in (MARKUP, "pro"):
        page.select("#row select", plan)
        (answer,) = server.post("/predict", rows=[{"plan": plan}]).json()["predictions"]
        verdict = f"team: {answer['prediction']} {max(answer['probabilities'].values()):.1%}"
        page.wait("#verdict", verdict)
    assert MARKUP in page.text("#answer") and page.count("img") == 0
    assert page.faults(1100) == []
