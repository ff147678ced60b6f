"""Supports, priors, poor classes and units, in a model."""

import numpy as np
import pytest

from deciban import DecibanError, DecibanWarning, NaiveBayes, TunedNaiveBayes, load
from deciban.families import (
    Bernoulli,
    Beta,
    Binomial,
    Exponential,
    Gamma,
    Geometric,
    LogNormal,
    Normal,
    Poisson,
    Uniform,
)


def fit(family, a, b):
    return NaiveBayes(columns={"x": family}).fit({"x": [*a, *b]}, ["A"] * len(a) + ["B"] * len(b))


def test_the_classic_poisson_and_normal_estimates():
    assert fit("poisson", [1, 2, 2, 1], [6, 10, 8, 9]).parameters_["x"] == {
        "rate": {"A": 1.5, "B": 8.25}
    }
    assert Poisson(rate=10).likelihood(4) == pytest.approx(0.018917, abs=1e-6)
    assert Poisson(rate=4).likelihood(4) == pytest.approx(0.195367, abs=1e-6)
    found = fit("normal", [2.5, 6.7, 0.5, 2.6], [13.2, 6.1, 13.7, 7.7]).parameters_["x"]
    assert found["mean"] == pytest.approx({"A": 3.075, "B": 10.175})
    assert found["variance"] == pytest.approx({"A": 5.081875, "B": 11.076875})


STRAYS = [
    ("lognormal", [1, 2, 3, 5], 0, "0"),
    ("gamma", [1, 2, 3, 5], -1.5, "-1.5"),
    ("exponential", [0, 2, 3, 5], -1, "-1"),
    ("beta", [0.1, 0.2, 0.5, 0.7], 1, "1"),
    ("poisson", [0, 2, 3, 5], 2.5, "2.5"),
    ("geometric", [1, 2, 3, 5], 0, "0"),
    (Binomial(n=5), [0, 2, 3, 5], 6, "6"),
    ("dirichlet", [[0.1, 0.9], [0.2, 0.8], [0.5, 0.5], [0.7, 0.3]], [0.2, 0.3], r"\[0.2, 0.3\]"),
    ("dirichlet", [[0.1, 0.9], [0.2, 0.8], [0.5, 0.5], [0.7, 0.3]], [0, 1], r"\[0, 1\]"),
]


@pytest.mark.parametrize(("family", "good", "stray", "spelled"), STRAYS)
def test_a_stray_is_an_error_in_training_and_no_evidence_later(family, good, stray, spelled):
    with pytest.raises(DecibanError, match=f"Column 'x' holds {spelled}, but"):
        fit(family, good, [stray])
    model = fit(family, good[:2] * 2, good[2:])
    with pytest.raises(DecibanError, match=f"Column 'x' holds {spelled}, but"):
        model.partial_fit({"x": [stray]}, ["A"])
    with pytest.warns(DecibanWarning, match="'x' takes only .* gave no evidence"):
        assert model.predict_proba({"x": [stray]})[0, 0] == pytest.approx(2 / 3)
    with pytest.warns(DecibanWarning, match="'x' takes only .* gave no evidence"):
        assert model.predict_proba_one({"x": stray})["A"] == pytest.approx(2 / 3)


def test_a_uniform_rules_a_class_out_beyond_its_bounds():
    model = fit("uniform", [0, 1, 4], [3, 5])
    np.testing.assert_allclose(model.predict_proba({"x": [0, 3.5, 5]})[:, 0], [1, 3 / 7, 0])
    with pytest.warns(DecibanWarning, match="numbers from 0 to 5"):
        assert model.predict_proba({"x": [6]})[0, 0] == pytest.approx(3 / 5)


def test_a_uniform_forgets_all_but_its_bounds():
    model = fit("uniform", [0, 0, 1, 4], [3, 5]).forget({"x": [0, 1]}, ["A", "A"])
    for x, message in [(0, "lowest.*uniform"), (4, "highest.*uniform"), (-1, "below zero")]:
        with pytest.raises(DecibanError, match=f"class 'A' of column 'x'.*{message}"):
            model.forget({"x": [x]}, ["A"])
    assert model.parameters_["x"] == {"low": {"A": 0, "B": 3}, "high": {"A": 4, "B": 5}}


def test_a_binomial_takes_the_largest_value_as_its_trials_until_that_is_forgotten():
    model = fit("binomial", [1, 2, 10], [3, 4])
    assert model.parameters_["x"]["n"] == {"A": 10, "B": 10}
    found = model.forget({"x": [10]}, ["A"]).parameters_["x"]
    assert found == {"n": {"A": 4, "B": 4}, "p": {"A": 3 / 8, "B": 7 / 8}}


def test_forgetting_every_value_that_was_kept_at_an_end_is_refused():
    model = fit("binomial", range(100), [3, 4]).forget({"x": list(range(69, 100))}, ["A"] * 31)
    assert model.parameters_["x"]["n"]["A"] == 68
    with pytest.raises(DecibanError, match="bounds of the binomial family"):
        model.forget({"x": [68]}, ["A"])


@pytest.mark.parametrize(
    ("family", "expected"),
    [
        (Poisson(prior=(2, 1)), {"rate": (2 + 6) / (1 + 3)}),
        (Poisson(prior=Gamma(shape=3, rate=2)), {"rate": (3 + 6) / (2 + 3)}),
        (Exponential(prior={"rate": 1, "shape": 2}), {"rate": (2 + 3) / (1 + 6)}),
        (Binomial(n=10, prior=Beta(1, 3)), {"n": 10, "p": (1 + 6) / (4 + 30)}),
        (Geometric(prior=(1, 3)), {"p": (1 + 3) / (4 + 6)}),
        (Geometric(start=0, prior=(1, 3)), {"p": (1 + 3) / (4 + 9)}),
        (Normal(prior=(0, 1, 2, 5)), {"mean": 6 / 4, "variance": (5 + 1 + 1.5) / (2 + 1.5 - 1)}),
        (Uniform(prior=(0, 2, 2)), {"low": 0 - 3 / 4, "high": 3 + 3 / 4}),
    ],
    ids=repr,
)
def test_a_conjugate_prior_gives_the_posterior_mean(family, expected, tmp_path):
    fit(family, [1, 2, 3], [5, 9]).save(tmp_path / "m")
    found = load(tmp_path / "m").parameters_["x"]
    assert {name: values["A"] for name, values in found.items()} == pytest.approx(expected)
    constant = fit(family, [2, 2, 2], [2])
    assert constant.predict_proba({"x": [2]})[0, 0] == pytest.approx(3 / 4)


def test_the_priors_of_flags_and_of_logs():
    assert Bernoulli(prior=(1, 3)).fit([1, 1, 0]).p == pytest.approx(3 / 7)
    assert Bernoulli(prior=(1, 3)).fit(["a", "a b"]).p == pytest.approx({"a": 3 / 6, "b": 2 / 6})
    found = LogNormal(prior=(0, 1, 2, 5)).fit(np.exp([1, 2, 3]))
    assert (found.mu, found.sigma**2) == pytest.approx((1.5, 3))


def test_a_class_at_an_end_of_the_support_gets_one_row_at_the_mean():
    assert fit("poisson", [0, 0, 0], [4, 6]).parameters_["x"]["rate"] == {"A": 2 / 4, "B": 5}
    assert fit("exponential", [0, 0, 0], [4, 6]).parameters_["x"]["rate"]["A"] == 2
    assert fit(Binomial(n=4), [4, 4, 4], [1, 2]).parameters_["x"]["p"]["A"] == 15 / 16


def test_a_class_without_spread_takes_the_pooled_one():
    own = Gamma.fit([1, 2, 6]).shape
    found = fit("gamma", [1, 2, 6], [5, 5, 5]).parameters_["x"]
    assert found["shape"] == pytest.approx({"A": own, "B": 2 * own})
    assert found["rate"]["B"] == pytest.approx(2 * own / 5)
    found = fit("uniform", [1, 2, 5], [7, 7, 7]).parameters_["x"]
    assert (found["low"]["B"], found["high"]["B"]) == (6, 8)


@pytest.mark.parametrize("name", ["normal", "lognormal", "gamma", "beta", "uniform", "exponential"])
def test_a_class_without_values_takes_the_whole_column(name):
    x = [0.1, 0.2, 0.4, 0.5, 0.9]
    model = NaiveBayes(columns={"x": name}).fit({"x": [*x, None]}, list("AABBBC"))
    whole = NaiveBayes(columns={"x": name}).fit({"x": x}, list("CCCCC"))
    for parameter, values in whole.parameters_["x"].items():
        assert model.parameters_["x"][parameter]["C"] == pytest.approx(values["C"])


@pytest.mark.parametrize("unit", [1e-100, 1e-8, 1e10, 1e100])
@pytest.mark.parametrize("name", ["normal", "lognormal", "gamma", "uniform", "exponential"])
def test_units_change_nothing(name, unit):
    a, b, queries = np.array([1.1, 2.3, 7.5]), np.array([4.2, 4.2]), np.array([1.5, 4.3, 7.0])
    expected = fit(name, a, b).predict_proba({"x": queries})
    found = fit(name, a * unit, b * unit).predict_proba({"x": queries * unit})
    np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("name", ["lognormal", "gamma", "exponential", "poisson", "best_fit"])
def test_an_outlier_is_forgotten_without_trace(name):
    a, b = [100, 250, 130, 900], [1200, 800, 2500]
    model = fit(name, a, b).partial_fit({"x": [1e9]}, ["A"]).forget({"x": [1e9]}, ["A"])
    assert model.parameters_ == fit(name, a, b).parameters_


def test_a_model_refuses_a_family_that_has_parameters():
    with pytest.raises(DecibanError, match=r"Poisson\(rate=4.0\).*Leave out rate"):
        fit(Poisson(rate=4), [1], [2])


@pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")
def test_the_tuned_model_takes_a_declared_family(family_case):
    model = TunedNaiveBayes(columns=family_case.columns).fit(family_case.rows(150), "label")
    found = model.predict_proba(family_case.rows(50, seed=1))
    np.testing.assert_allclose(found.sum(axis=1), 1)


def test_parameters_beyond_the_range_of_floats_are_refused():
    with pytest.raises(DecibanError, match="too large or too small for the exponential"):
        fit("exponential", [5e-324], [1e-323]).predict({"x": [0]})
    with pytest.raises(DecibanError, match="too large to be drawn"):
        Poisson(1e300).sample()
