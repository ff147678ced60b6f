import numpy as np
import pytest

from deciban import DecibanError, NaiveBayes

ROWS = {"x": ["r", "r", "g", "g"], "y": list("AAAB")}


@pytest.fixture
def model():
    """P(A) is 27/32 for r and 9/14 for g."""
    return NaiveBayes().fit(ROWS, "y")


def test_priors_change_without_refitting(model):
    for priors, expected in [
        ("uniform", 9 / 14),
        ({"B": 0.9, "A": 0.1}, 1 / 6),
        ([0.1, 0.9], 1 / 6),
        ({"A": 0, "B": 1}, 0),
        (None, 27 / 32),
    ]:
        model.set_params(priors=priors)
        assert model.predict_proba({"x": ["r"]})[0, 0] == pytest.approx(expected)
        assert model.predict_proba_one({"x": "r"})["A"] == pytest.approx(expected)


def test_priors_edited_in_place_take_effect(model):
    model.set_params(priors={"A": 0.5, "B": 0.5}).predict({"x": ["r"]})
    model.priors.update(A=0.1, B=0.9)
    assert model.predict_proba_one({"x": "r"})["A"] == pytest.approx(1 / 6)


def test_new_priors_multiply_the_odds(classifier_class, tickets):
    model = classifier_class().fit(tickets, "team")
    expected = model.predict_proba(tickets) / model.class_count_
    uniform = model.set_params(priors="uniform").predict_proba(tickets)
    assert np.allclose(uniform, expected / expected.sum(axis=1, keepdims=True), atol=1e-12)


def test_the_answer_has_the_least_expected_cost(model):
    rows = {"x": ["r", "g"]}
    before = model.predict_proba(rows)
    for cost, expected in [(1.7, "AA"), (1.9, "AB"), (5.3, "AB"), (5.5, "BB")]:
        assert "".join(model.set_params(costs={("B", "A"): cost}).predict(rows)) == expected
    assert (model.predict_proba(rows) == before).all()
    assert model.score(rows, ["B", "A"], [3, 1]) == 0.75


def test_decide_abstains_when_its_answer_is_not_probable_enough(model):
    rows = {"x": ["r", "g"]}
    assert model.decide(rows, min_confidence=0.8).tolist() == ["A", None]
    assert model.decide(rows).tolist() == ["A", "A"]
    model.set_params(costs={("B", "A"): 2})
    assert model.decide(rows, min_confidence=0.5).tolist() == ["A", None]
    with pytest.raises(DecibanError, match="minimum confidence is 80"):
        model.decide(rows, min_confidence=80)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": {"A": 0.5, "B": 0.6}}, "sum to 1.1"),
        ({"priors": {"A": 1.5, "B": -0.5}}, "'B' is negative"),
        ({"priors": {"A": 1.0}}, "no prior for 'B'"),
        ({"priors": {"A": 0.5, "b": 0.5}}, "'b', which is an unknown class. Did you mean 'B'"),
        ({"priors": {"A": float("nan"), "B": 1}}, "Give a finite number"),
        ({"priors": "equal"}, "Give 'uniform'"),
        ({"costs": {("A", "C"): 2}}, "'C', which is an unknown class"),
        ({"costs": {"A": 2}}, r"\(true class, predicted class\)"),
    ],
)
def test_mistakes_are_named_at_fit_and_after_it(options, message, model):
    with pytest.raises(DecibanError, match=message):
        NaiveBayes(**options).fit(ROWS, "y")
    with pytest.raises(DecibanError, match=message):
        model.set_params(**options).predict(ROWS)
