"""Awkward data with answers known by hand. Each result is P(A)."""

import numpy as np
import pytest

from deciban import DecibanError, DecibanWarning, NaiveBayes
from deciban.families import Bernoulli, Categorical, Complement, Histogram, Multinomial

G = [0.0, 2.0, 4.0, 6.0]
T = ["a a a b", "a b b b"]


def fit(labels, weights=None, options=None, **columns):
    """Each column is (declaration, cells)."""
    declared = {name: declaration for name, (declaration, _) in columns.items()}
    cells = {name: values for name, (_, values) in columns.items()}
    return NaiveBayes(columns=declared, **options or {}).fit(cells, list(labels), weights)


def p(model, **row):
    in_batch = model.predict_proba([row])[0, 0]
    assert model.predict_proba_one(row)["A"] == pytest.approx(in_batch, rel=1e-9, abs=0)
    return in_batch


def near(value, within=1e-6):
    return pytest.approx(value, abs=within)


@pytest.mark.parametrize(
    ("unit", "offset"), [(1, 0), (1e-8, 0), (1e10, 0), (1, 1e9), (1e-200, 0), (1e200, 0)]
)
def test_units_and_offsets_do_not_matter(unit, offset):
    model = fit("AABB", x=("number", [x * unit + offset for x in G]))
    assert p(model, x=2 * unit + offset) == near(0.982014)


@pytest.mark.parametrize(
    ("other", "query"),
    [([-1e6, 1e6, -1e6, 1e6], 0), ([-1, 1, -1, 1], 1e15), ([7] * 4, 1e5), ([None] * 4, 3)],
)
def test_a_column_without_information_changes_nothing(other, query):
    model = fit("AABB", x=("number", G), z=("number", other))
    assert p(model, x=2, z=query) == near(0.982014)


@pytest.mark.parametrize(
    ("kind", "cell", "query"), [("boolean", True, False), ("category", "r", "r")]
)
def test_a_constant_flag_or_level_gives_no_evidence(kind, cell, query):
    assert p(fit("AAAB", x=(kind, [cell] * 4)), x=query) == near(3 / 4)


def test_the_far_tail_stays_a_number():
    model = fit("AABB", x=("number", G))
    assert 0 < p(model, x=60) < 1e-50
    assert model.predict_log_proba([{"x": 1000}])[0, 0] == pytest.approx(-3988)


def test_a_tie_that_only_rounding_makes_is_not_silent():
    model = fit("AABB", x=("number", G))
    with pytest.warns(DecibanWarning, match="rounding hides which class") as caught:
        p(model, x=1e17)
    assert len(caught) == 2


def test_a_missing_number_keeps_its_row():
    model = fit("AAABB", x=("number", [0, 2, None, 4, 6]))
    assert p(model, x=2) == near(0.987937)
    assert p(model, x=None) == p(model, x=float("nan")) == near(3 / 5)


def test_a_class_without_spread_takes_the_pooled_variance():
    model = fit("AAABBB", x=("number", [0, 2, 4, 5, 5, 5]))
    assert (p(model, x=5.01), p(model, x=2)) == (near(0.1145, 1e-4), near(0.9538, 1e-4))


def test_classes_that_are_each_constant_are_told_apart():
    model = fit("AABB", x=("number", [1, 1, 3, 3]))
    assert p(model, x=1) > 0.999
    assert p(model, x=2) == near(0.5)


def test_a_class_without_values_takes_the_whole_column():
    model = fit("AABB", x=("number", [0, 2, None, None]))
    assert p(model, x=50) == near(0.5)


def test_a_number_and_a_flag():
    flags = [True, True, True, False, False, False]
    model = fit("AAAABB", x=("number", [0, 2, 0, 2, 4, 6]), f=("boolean", flags))
    assert p(model, x=3, f=True) == near(16 / 19)


def test_seen_and_unseen_levels():
    model = fit("AAAB", x=("category", list("rrgg")))
    assert (p(model, x="r"), p(model, x=" r "), p(model, x="z")) == near((27 / 32, 27 / 32, 3 / 4))


def test_a_text_and_a_category():
    model = fit("AAB", t=("text", [T[0], *T]), c=("category", list("rrg")))
    assert p(model, t="b", c="r") == near(81 / 121)


def test_unknown_words_give_no_evidence_and_are_not_learned(tmp_path):
    model = fit("A" * 8 + "BB", t=("text", ["a"] * 8 + ["b"] * 2))
    model.save(tmp_path / "before")
    assert p(model, t="a " + " ".join(f"w{i}" for i in range(10))) == near(72 / 77)
    model.save(tmp_path / "after")
    assert (tmp_path / "before").read_bytes() == (tmp_path / "after").read_bytes()


def test_a_word_counts_each_time():
    assert p(fit("AB", t=("text", T)), t="a a b") == near(2 / 3)


def test_each_text_column_has_its_own_vocabulary():
    model = fit("AB", s=("text", T), t=("text", ["x y z", "a"]))
    assert p(model, s="x", t="b") == near(1 / 2)
    assert p(model, s="a", t="a") == near((4 / 6 / 7) / (4 / 6 / 7 + 2 / 6 * 2 / 5))


def test_forgetting_a_row_once_and_only_once():
    model = fit("ABA", t=("text", [*T, "a a a a a"]))
    assert p(model, t="a") == near(54 / 65)
    model.forget({"t": ["a a a a a"]}, ["A"])
    assert p(model, t="a") == near(2 / 3)
    with pytest.raises(DecibanError, match="class 'A' of column 't', the count of 'a' would fall"):
        model.forget({"t": ["a a a a a"]}, ["A"])
    assert p(model, t="a") == near(2 / 3)


def test_merging_moments():
    merged = fit("AA", x=("number", [0, 2])).merge(fit("AA", x=("number", [4, 10])))
    assert merged.class_count_.tolist() == [4]
    assert merged.parameters_["x"] == {"mean": {"A": 4}, "variance": {"A": near(14, 1e-12)}}


def test_a_row_of_no_weight_is_absent():
    model = fit("AABBC", [1, 1, 1, 1, 0], x=("number", [*G, 1e300]), t=("text", [""] * 4 + ["z"]))
    assert model.classes_.tolist() == ["A", "B"]
    assert p(model, x=2, t="z") == near(0.982014)


def test_an_impossible_row_gets_the_prior_and_a_warning():
    model = fit("AAB", options={"alpha": 0}, t=("text", ["a", "a", "b"]))
    assert p(model, t="a") == 1
    with pytest.warns(DecibanWarning, match="Every class has probability zero") as caught:
        assert p(model, t="a b") == near(2 / 3)
    assert len(caught) == 2


@pytest.mark.parametrize(
    ("family", "options", "query", "expected"),
    [
        ("text", {"alpha": 0}, "a", 3 / 4),
        ("text", {"alpha": 0.5}, "a", 3.5 / 5),
        ("text", {"alpha": {"t": 2}}, "a", 5 / 8),
        ("text", {"alpha": {"t": {"a": 7}}}, "a", 10 / 18),
        (Multinomial(alpha=0.5), {"alpha": 9}, "a", 3.5 / 5),
        (Multinomial(alpha={"A": 7}, default_alpha=0), {}, "b", 1 / 4),
        (Multinomial(binary=True), {}, "a a a", 1 / 2),
        (Multinomial(stop_words=["A"]), {}, "a", 1 / 2),
        (Multinomial(ngrams=(2, 2)), {}, "a a", 3 / 4),
        (Multinomial(ngrams=(3, 3)), {}, "a a b b b", 1 / 3),
        (Multinomial(ngrams=(2, 2), min_count=3), {}, "a a", 1 / 2),
        (Multinomial(pattern="a a|b"), {}, "A A", 5 / 7),
        (Multinomial(characters=True, ngrams=(2, 2)), {}, "a ", 2 / 3),
        ("text", {"ngrams": 2}, "a a", 12 / 13),
        (Complement(), {}, "a a b", 2 / 3),
    ],
)
def test_smoothing_and_text_options(family, options, query, expected):
    assert p(fit("AB", options=options, t=(family, T)), t=query) == near(expected)


def test_punctuation_counts_only_when_asked():
    texts = ["hi!", "hi?"]
    assert p(fit("AB", t=("text", texts)), t="!") == near(1 / 2)
    assert p(fit("AB", t=(Multinomial(punctuation=True), texts)), t="!") == near(2 / 3)


def test_absent_words_count_for_bernoulli_but_a_missing_text_does_not():
    model = fit("AAB", t=(Bernoulli(), ["a", "a b", "b"]))
    a, b = 2 * (1 / 4) * (2 / 4), 1 * (2 / 3) * (1 / 3)
    assert p(model, t="unknown") == near(a / (a + b))
    assert p(model, t=None) == p(model, t="") == near(2 / 3)
    unsmoothed = fit("AAB", t=(Bernoulli(alpha=0), ["a", "a b", "b"]))
    assert (p(unsmoothed, t="b"), p(unsmoothed, t="a b")) == (0, 1)


def test_declared_levels_share_the_smoothing():
    model = fit("AAAB", x=(Categorical(levels=["r", "g", "b"]), list("rrgg")))
    assert p(model, x="b") == near((3 / 6) / (3 / 6 + 1 / 4))
    own = fit("AAAB", x=(Categorical(alpha={"r": 3}), list("rrgg")))
    assert p(own, x="r") == near((3 * 5 / 7) / (3 * 5 / 7 + 3 / 5))


def test_a_histogram_sees_what_a_normal_cannot():
    model = fit("AAAABBBB", x=(Histogram(bins=4), [0, 0, 9, 9, 4, 4, 5, 5]))
    assert [p(model, x=x) for x in (-5, 2, 2.1, 6, 99, None)] == near(
        [3 / 4, 3 / 4, 1 / 4, 1 / 4, 3 / 4, 1 / 2]
    )


def test_a_date_is_a_point_in_time():
    days = np.datetime64("2024-01-01") + np.array([0, 2, 4, 6])
    assert p(fit("AABB", d=("date", days)), d="2024-01-03") == near(0.982014)
