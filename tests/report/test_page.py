import html
import re

import numpy as np
import pytest

from deciban import DecibanError, NaiveBayes, TunedNaiveBayes, evaluate
from deciban.report import write_report
from deciban.report.drivers import importances


@pytest.fixture
def section(tmp_path):
    """Write a report, and give a function from a section's id to its words."""

    def written(*arguments, **options):
        write_report(arguments[0], tmp_path / "page.html", *arguments[1:], **options)
        page = (tmp_path / "page.html").read_text("utf-8")
        parts = dict(re.findall(r'(?s)<section id="(\w+)">(.*?)</section>', page))
        return {
            name: " ".join(html.unescape(re.sub("<[^>]*>", "", re.sub("</t[dh]>", " ", x))).split())
            for name, x in parts.items()
        }

    return written


CHURN = {
    "plan": ["monthly"] * 100 + ["yearly"] * 100,
    "Churn": ["Yes"] * 60 + ["No"] * 40 + ["Yes"] * 10 + ["No"] * 90,
}


def test_the_summary_says_what_drives_the_class_and_which_way(section):
    summary = section(TunedNaiveBayes().fit(CHURN, "Churn"))["summary"]
    assert "tell Churn: Yes (35% of them) from Churn: No" in summary
    assert "Where plan is monthly, 60% are Churn: Yes; where it is yearly, only 10%." in summary


def test_a_pair_credits_the_column_that_does_the_work():
    random = np.random.default_rng(0)
    a, b = random.integers(2, size=(2, 4000))
    y = random.random(4000) < np.array([[0.05, 0.2], [0.95, 0.8]])[a, b]
    model = TunedNaiveBayes(columns="category").fit({"helper": b, "main": a}, y)
    ranked = model.rank_columns()
    assert ("helper", "main") in [one.columns for one in ranked]
    found = importances(ranked)
    assert found["main"] > 5 * found["helper"] > 0
    assert sum(found.values()) == pytest.approx(sum(one.decibans for one in ranked))


def test_confusions_among_many_classes_are_ranked_with_examples(section):
    names = [
        f"intent_{i}_with_a_name_of_well_over_sixty_characters_in_all_of_it" for i in range(77)
    ]
    texts = [f"word{i} please" for i in range(77)]
    model = NaiveBayes(columns="text").fit(texts, names)
    rows = [*texts, *["word3 thanks"] * 5, *["word70 now"] * 2]
    failures = section(model, rows, [*names, *[names[9]] * 5, *[names[4]] * 2])["failures"]
    first = failures.index(f"{names[9]} taken for {names[3]} 5 rows, 83% of the class Row 79 word3")
    assert first < failures.index(f"{names[4]} taken for {names[70]} 2 rows")


def test_the_cuts_and_the_lift_are_those_of_the_evaluation(section, tickets):
    model = NaiveBayes().fit(tickets, "team")
    result = evaluate(model, tickets, positive="sales")
    cut, band = result.threshold(accuracy=0.95), result.lift()[0]
    automation = section(model, tickets, positive="sales")["automation"]
    assert f"95% {cut.min_confidence} {cut.coverage:.0%}" in automation
    assert f"10% {band.gain:.0%} {band.cumulative_lift:.1f}×" in automation


def test_rows_without_labels_show_drift(section):
    model = NaiveBayes().fit(CHURN, "Churn")
    page = section(model, {"plan": ["Monthly"] * 50 + ["yearly"] * 50})
    assert "plan has shifted: 'Monthly' is in 50% of the rows" in page["drift"]
    assert "quality" not in page and "has no column 'Churn'" in page["about"]
    with pytest.raises(DecibanError, match="no column 'Chrun'"):
        section(model, CHURN, "Chrun")


def test_a_token_without_a_glyph_is_named(section):
    model = TunedNaiveBayes(columns="category").fit({"c": ["\ufe0f", "x"] * 50}, ["ab", "cd"] * 50)
    assert "(invisible U+FE0F)" in section(model)["drivers"]


@pytest.mark.filterwarnings("ignore:The model has never seen")
def test_columns_by_position_and_a_class_that_is_new(section):
    X = np.array([[0.0, 1], [1, 0], [5, 6], [6, 5]] * 5)
    page = section(
        NaiveBayes().fit(X, [0, 0, 1, 1] * 5), X[:4], [0, 2, 1, 1], sample_weight=[1, 2, 1, 1]
    )
    assert "takes 2 for Class: 0" in page["summary"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "cells",
    [
        [7] * 8,
        [1e300, -1e300, 0, 1, 2, 3, 4, 5],
        [1e9 + i / 1000 for i in range(8)],
        [i * 1e-200 for i in range(8)],
        [None] * 4 + [1, 2, 3, 4],
    ],
)
def test_awkward_numbers_still_make_a_page(cells, section):
    model = NaiveBayes(columns="number").fit({"x": cells}, list("AAAABBBB"))
    page = section(model, {"x": cells[::2]}, list("AABB"))
    assert "from Class: A" in page["summary"] and not re.search(r"\bnan\b", str(page))


def test_a_model_too_large_for_the_form_points_to_the_server(tmp_path):
    words = [" ".join(f"w{c}_{i}" for i in range(300)) for c in range(100)]
    notes = write_report(NaiveBayes().fit(words, range(100)), tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "too large to embed" in notes[0] and "<code>deciban serve MODEL</code>" in page
    assert "<form" not in page and "<script" not in page and len(page) < 500_000
