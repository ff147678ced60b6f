import math

import numpy as np
import pytest

from deciban import DecibanError, NaiveBayes, TunedNaiveBayes

DOUBLE = 10 * math.log10(2)


def test_words_seen_in_one_class_only_are_listed():
    model = NaiveBayes(columns="text").fit(["refund", "thanks"], ["A", "B"])
    found = [(x.label, x.value, x.decibans, x.count, x.total) for x in model.strongest()]
    double = pytest.approx(DOUBLE)
    assert found == [("A", "refund", double, 1, 1), ("B", "thanks", double, 1, 1)]


def test_a_word_seen_once_does_not_top_the_list():
    rows = ["fluke", *["refund"] * 30, *["refund"] * 20, *["thanks"] * 11]
    model = NaiveBayes(columns="text", alpha=0.001).fit(rows, ["A"] * 31 + ["B"] * 31)
    common, rare = model.strongest("A")
    assert (common.value, common.count, common.total, rare.value) == ("refund", 30, 50, "fluke")
    assert rare.decibans > common.decibans


def test_levels_are_weighed_against_the_mixture_of_the_other_classes():
    rows = {"c": list("rrr" "rgg" "gggggg"), "n": range(12)}  # fmt: skip
    model = NaiveBayes(columns={"c": "category"}).fit(rows, list("AAABBBCCCCCC"))
    (found,) = model.strongest("A", "c")
    assert found.decibans == pytest.approx(10 * math.log10((4 / 5) / (2 / 5 / 3 + 1 / 8 * 2 / 3)))
    with pytest.raises(DecibanError, match="no column 'd'"):
        model.strongest(column="d")


def test_strength_is_the_mean_evidence_for_a_rows_own_class():
    rows = {"same": [7] * 4, "g": [0, 2, 4, 6], "t": ["a a a b", "a b b b"] * 2, "c": list("rrgg")}
    rows["t"].sort()
    model = NaiveBayes(columns={"t": "text", "c": "category"}).fit(rows, list("AABB"))
    found = {x.column: x.decibans for x in model.rank_columns()}
    assert list(found) == ["g", "t", "c", "same"]
    # Normals four deviations apart differ by 8 nats on average. The grid and the cap cost a little.
    assert found["g"] == pytest.approx(80 / math.log(10), rel=0.03)
    assert found["t"] == pytest.approx(2 * 10 * math.log10(7 / 3))
    assert found["c"] == pytest.approx(10 * math.log10(3))
    assert found["same"] == 0


@pytest.mark.parametrize("estimator", [NaiveBayes, TunedNaiveBayes])
def test_strength_agrees_with_the_explanations_of_the_training_rows(estimator):
    random = np.random.default_rng(0)
    y = (random.random(1500) < 0.3).astype(int)
    rows = {
        "n": random.normal(y, 1),
        "c": [f"level {c + random.integers(4) * (c + 1) % 4}" for c in y],
        "t": [" ".join(f"w{w}" for w in random.binomial(9, 0.4 + c / 10, 6)) for c in y],
    }
    model = estimator(columns={"t": "text"}).fit(rows, y)
    lines = model.explain_rows(rows, 1, 0).to_pandas()
    for found in model.rank_columns():
        own = lines[lines.column == found.column]
        each = np.bincount(own.row, own.decibans, len(y))
        measured = (each[y == 1].mean() - each[y == 0].mean()) / 2
        assert found.decibans == pytest.approx(measured, rel=0.05, abs=0.05)


def test_a_column_of_rare_levels_does_not_seem_strong():
    random = np.random.default_rng(0)
    y = random.integers(2, size=600)
    rows = {"ticket": [f"T{i}" for i in range(600)], "n": random.normal(y / 2, 1)}
    model = NaiveBayes(columns={"ticket": "category"}).fit(rows, y)
    assert [x.column for x in model.rank_columns()] == ["n", "ticket"]


def test_every_family_shows_its_evidence(family_case):
    model = NaiveBayes(columns=family_case.columns).fit(family_case.rows(300), "label")
    (found,) = model.rank_columns()
    assert 0 < found.decibans < 60
