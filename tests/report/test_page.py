import html
import re

import numpy as np
import pytest

from deciban import (
    DecibanError,
    NaiveBayes,
    NaiveBayesRegressor,
    NaiveBayesTagger,
    TunedNaiveBayes,
    evaluate,
)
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
    rows = [*(f"{text} do" for text in texts), *["word3 thanks"] * 5, *["word70 now"] * 2]
    labels = [*names, *[names[9]] * 5, *[names[4]] * 2]
    failures = section(model, rows, labels, everything=True)["failures"]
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
    assert "plan Has shifted: ▒▒▒ is in 50% of the rows" in page["drift"]
    whole = section(model, {"plan": ["Monthly"] * 50 + ["yearly"] * 50}, everything=True)
    assert "plan Has shifted: 'Monthly' is in 50% of the rows" in whole["drift"]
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
        NaiveBayes().fit(X, [0, 0, 1, 1] * 5),
        X[:4] + 0.1,
        [0, 2, 1, 1],
        sample_weight=[1, 2, 1, 1],
        everything=True,
    )
    assert "2 taken for Class: 0" in page["summary"]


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
    notes = write_report(
        NaiveBayes().fit(words, range(100)), tmp_path / "page.html", everything=True
    )
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "too large to embed" in notes[0] and "<code>deciban serve MODEL</code>" in page
    assert "<form" not in page and "<script" not in page and len(page) < 500_000


def shops(n, seed):
    random = np.random.default_rng(seed)
    size, town = random.choice(["small", "large"], n), random.choice(["north", "south"], n)
    is_large = size == "large"
    tags = [
        ["staff"] * bool(a) + ["heating"] * (b == "north")
        for a, b in zip(is_large, town, strict=True)
    ]
    return {"size": size, "town": town}, 100 + 50.0 * is_large + random.normal(0, 1, n), tags


QUESTIONS = ["summary", "quality", "drivers", "failures", "automation", "drift", "try", "about"]


def test_an_amount_has_the_same_questions_and_drivers_with_a_direction(section):
    (X, rent, _), (new, later, _) = shops(400, 0), shops(200, 1)
    page = section(NaiveBayesRegressor().fit(X | {"rent": rent}, "rent"), new | {"rent": later})
    assert list(page) == QUESTIONS
    said = re.search(
        r"Where size is large, the mean is (.+?); where it is small, only (\S+)\.", page["summary"]
    )
    means = [rent[X["size"] == size].mean() for size in ("large", "small")]
    assert list(map(float, said.groups())) == pytest.approx(means, rel=0.01)
    assert "The typical error" in page["quality"] and "8 times in 10" in page["about"]


def test_tags_have_the_same_questions_and_a_baseline(section):
    (X, _, tags), (new, _, later) = shops(400, 0), shops(200, 1)
    page = section(NaiveBayesTagger().fit(X, tags), new, later)
    assert list(page) == QUESTIONS
    assert "Where size is large, 100% have the tag staff, against" in page["summary"]
    assert float(re.search(r"Without the model, Micro F1 is ([.\d]+)\.", page["summary"])[1]) > 0.3
    assert "Precision and recall in one figure" in page["quality"]


def churn(n, seed, blind=False):
    """Nothing tells who leaves among the young, if it is `blind` to them."""
    random = np.random.default_rng(seed)
    x, age = random.normal(size=n), random.choice(["young", "old"], n)
    odds = np.where(blind & (age == "young"), 0, 2 * x) - 1.5
    leaves = random.random(n) < 1 / (1 + np.exp(-odds))
    return {"x": x, "age": age, "Churn": np.where(leaves, "Yes", "No")}


def test_probabilities_are_vouched_for_only_if_each_class_bears_them_out(section):
    model, new = TunedNaiveBayes().fit(churn(3000, 0), "Churn"), churn(3000, 1)
    assert "can be taken at face value" in section(model, new)["summary"]
    page = section(model.set_params(priors="uniform"), new)
    assert "cannot be taken at face value" in page["summary"] and " can be" not in page["summary"]
    assert "for 'Yes'" in page["quality"]


def test_costs_are_given_with_the_model_and_without(section):
    model, new = NaiveBayes(costs={("Yes", "No"): 5}).fit(churn(600, 0), "Churn"), churn(500, 1)
    wrong, is_yes = model.predict(new) != new["Churn"], new["Churn"] == "Yes"
    ours, theirs = np.mean(wrong * np.where(is_yes, 5, 1)), np.mean(~is_yes)
    assert (
        f"costs {ours:.3g} with the model, and {theirs:.3g} with" in section(model, new)["summary"]
    )


def test_a_subgroup_that_does_clearly_worse_is_named(section):
    model = NaiveBayes(columns={"age": "ignore"}).fit(churn(600, 0), "Churn")
    assert "Where age is young" in section(model, churn(2000, 1, blind=True))["failures"]
    assert "Where age" not in section(model, churn(2000, 1))["failures"]


def test_the_figures_leave_out_rows_that_the_model_has_learned(section):
    old, new = churn(900, 0), churn(300, 1)
    grown = {name: np.r_[old[name], new[name]] for name in old}
    summary = section(TunedNaiveBayes().fit(old, "Churn"), grown)["summary"]
    assert "on 300 rows" in summary and "Left out are 900" in summary


def test_the_figure_without_a_leak_comes_first(section):
    old, new = (
        {**x, "closed": np.char.add("c", x["Churn"])} for x in (churn(900, 0), churn(400, 1))
    )
    summary = section(TunedNaiveBayes().fit(old, "Churn"), new)["summary"]
    first, second = map(float, re.findall(r"Accuracy ([.\d]+)%", summary))
    assert first < 90 and second == 100
