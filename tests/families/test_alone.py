"""Families without a model: given or fitted parameters, likelihoods and samples."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from deciban import DecibanError, NaiveBayes
from deciban.families import (
    Bernoulli,
    BestFit,
    Beta,
    Binomial,
    Categorical,
    Complement,
    Dirichlet,
    Exponential,
    Gamma,
    Geometric,
    Histogram,
    Multinomial,
    Normal,
    Poisson,
    Uniform,
)

FAIR = Categorical(dict.fromkeys(range(1, 7), 1 / 6))
LOADED = Categorical([0.1, 0.1, 0.1, 0.1, 0.1, 0.5], levels=range(1, 7))


def test_the_loaded_die():
    assert FAIR.likelihood([2, 6, 6]) == pytest.approx(1 / 216)
    assert LOADED.likelihood([2, 6, 6]) == pytest.approx(0.025)


def test_maximum_likelihood_of_a_die():
    rolls = [2, 6, 6, 1, 6, 3, 6, 6, 3]
    found = Categorical(levels=range(1, 7)).fit(rolls).probabilities
    assert found == pytest.approx({1: 1 / 9, 2: 1 / 9, 3: 2 / 9, 4: 0, 5: 0, 6: 5 / 9})
    assert Categorical({1: 0.1, 2: 0.1, 3: 0.2, 6: 0.6}).likelihood(rolls) == pytest.approx(
        3.1104e-5
    )
    assert FAIR.likelihood(rolls) == pytest.approx(9.92e-8, rel=1e-3)
    assert LOADED.likelihood(rolls) == pytest.approx(3.125e-6)


def test_smoothing_a_die():
    rolls = [2, 6, 6, 1, 6, 3, 6, 6, 3, 6]
    assert Categorical(levels=range(1, 7)).fit(rolls).likelihood([2, 4, 6]) == 0
    smoothed = Categorical(levels=range(1, 7), alpha=1).fit(rolls).probabilities
    assert list(smoothed.values()) == pytest.approx(np.array([2, 2, 3, 1, 1, 7]) / 16)


def test_word_rates():
    counts = {"the": 531, "a": 209, "dog": 13, "cat": 8, "runs": 2, "to": 331, "store": 1}
    found = Multinomial.fit(counts).probabilities
    assert [round(found[w], 3) for w in counts] == [0.485, 0.191, 0.012, 0.007, 0.002, 0.302, 0.001]


def test_every_family_fits_scores_and_samples(family_case):
    cells = family_case.rows(80)["x"]
    if family_case.kind == "vector":
        cells = [cell for cell in cells if cell]
    if family_case.kind == "time":  # Alone, a family knows no clock.
        cells = [3600 * cell.hour + 60 * cell.minute for cell in cells if cell]
    if family_case.kind == "date":
        cells = np.array(cells, "datetime64[s]")
    if family_case.family is Complement:
        for use in (Complement.fit, Complement().likelihood, lambda _: Complement().sample()):
            with pytest.raises(DecibanError, match=r"complement .* no distribution"):
                use(cells)
        return
    if family_case.kind == "embedding":
        with pytest.raises(DecibanError, match="cannot be used alone"):
            family_case.family.fit(cells)
        return
    if family_case.family is BestFit and family_case.kind in (
        "category",
        "text",
        "address",
        "vector",
    ):
        with pytest.raises(DecibanError, match="numbers"):
            BestFit.fit(cells)
        return
    fitted = family_case.family.fit(cells)
    assert (
        -math.inf
        < fitted.log_likelihood(cells)
        == pytest.approx(np.nansum(np.log(fitted.density(cells))))
    )
    drawn = fitted.sample(50, random_state=1)
    assert len(drawn) == 50 and math.isfinite(fitted.log_likelihood(drawn))
    np.testing.assert_array_equal(drawn, fitted.sample(50, random_state=1))
    assert not np.array_equal(drawn, fitted.sample(50, random_state=2))


@pytest.mark.parametrize(
    ("family", "values", "expected"),
    [
        (Normal(mean=0, variance=4), 0, 1 / math.sqrt(8 * math.pi)),
        (Bernoulli(0.3), [True, False, 1], 0.3 * 0.7 * 0.3),
        (Bernoulli(0.3), 2, 0),
        (Bernoulli({"Free": 0.4, "cash": 0.1}), "FREE free lunch", 0.4 * 0.9),
        (Bernoulli([0.4, 1.0]), [0, 3], 0.6),
        (Bernoulli([0.4, 1.0]), [1, 0], 0),
        (Categorical({"a": 0.25, "b": 0.75}), ["b", None, " a"], 0.75 * 0.25),
        (Categorical({1: 0.25, 2: 0.75}), "2", 0.75),
        (Categorical({"a": 1}), "z", 0),
        (Multinomial({"Mr.": 0.25, "a": 0.75}), "a mr a", 0.75 * 0.25 * 0.75),
        (Multinomial({"a": 1}), "a z", 0),
        (Multinomial({"a": 0.5, "a a": 0.5}, ngrams=2), "a a", 0.5**3),
        (Multinomial([0.25, 0.75]), sparse.csr_array([[1, 2]]), 3 * 0.25 * 0.75**2),
        (Dirichlet([2, 1]), [0.25, 0.75], 0.5),
        (Dirichlet([2, 1]), [0.25, 0.25], 0),
        (Histogram(edges=[0, 1, 5], probabilities=[0.2, 0.8]), [0, 1, 5], 0.2**3),
        (Histogram(edges=[0, 1, 5], probabilities=[0.2, 0.8]), 6, 0),
        (Poisson(2), {0: 3, 1: 1, 2.5: 0}, 2 * math.exp(-8)),
        (Poisson(2), [1, None, math.nan], 2 * math.exp(-2)),
        (Poisson(2), [1, 2.5], 0),
        (Poisson(2), math.inf, 0),
        (Poisson(2), [], 1),
        (Poisson(0), [0, 0], 1),
        (Poisson(0), 1, 0),
        (Binomial(3, 1), 3, 1),
        (Binomial(3, 1), 2, 0),
        (Binomial(3, 0), 0, 1),
        (Geometric(1), 1, 1),
        (Geometric(1), 2, 0),
        (Uniform(0, 4), [0, 4], 1 / 16),
        (Uniform(0, 4), 5, 0),
    ],
    ids=lambda value: str(value)[:40],
)
def test_likelihoods_by_hand(family, values, expected):
    assert family.likelihood(values) == pytest.approx(expected)


@pytest.mark.parametrize(
    "values",
    [
        (1, 2, 2, 3),
        iter([1, 2, 2, 3]),
        pd.Series([1, 2, None, 2, 3], dtype="Int64"),
        {1: 1, 2: 2, 3: 1},
    ],
    ids=["tuple", "iterator", "series", "mapping"],
)
def test_values_come_in_any_container(values):
    assert Normal.fit(values).given == pytest.approx({"mean": 2, "std": math.sqrt(0.5)})


def test_a_value_of_weight_zero_is_absent():
    assert Poisson().fit([1, 3, -2.5], weights=[3, 1, 0]) == Poisson(1.5)
    assert Categorical.fit(["a", "b"], weights=[1, 0]).likelihood("a") == 1


def test_a_family_alone_equals_its_class_in_a_model():
    texts = ["a a a b", "a b b b"]
    model = NaiveBayes(columns="text").fit(texts, ["A", "B"])
    expected = [Multinomial(alpha=1).fit(text).log_likelihood("a a b") for text in texts]
    np.testing.assert_allclose(
        model.predict_joint_log_proba(["a a b"])[0] - math.log(0.5), expected
    )


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Poisson(rate=-1), "rate is -1"),
        (lambda: Normal(mean=0, variance=0), "variance is 0"),
        (lambda: Normal(variance=4, std=4), "only one of them"),
        (lambda: Normal(mean=0).likelihood(1), "Give its std"),
        (lambda: Poisson().sample(3), r"Give its rate, or use the new family that fit\(values\)"),
        (lambda: BestFit().likelihood(3), "Use the new family"),
        (lambda: Poisson(2).fit([1]), "has its parameters already"),
        (lambda: Poisson.fit([]), "no values"),
        (lambda: Poisson.fit([None]), "no values"),
        (lambda: Poisson.fit([1, -2]), "holds -2"),
        (lambda: Normal.fit([1, math.inf]), "infinity"),
        (lambda: Normal.fit(["tall"]), "not all numbers"),
        (lambda: Normal.fit([[1, 2], [3, 4]]), "flat list"),
        (lambda: Normal.fit([1, 2], weights=[1]), "Give 2 numbers"),
        (lambda: Normal.fit([5, 5]), "do not vary"),
        (lambda: Gamma.fit([5]), "do not vary"),
        (lambda: Exponential.fit([0, 0]), "do not vary"),
        (lambda: Bernoulli.fit([0, 2]), "a flag is 0 or 1"),
        (lambda: Bernoulli(1.5), "from 0 to 1"),
        (lambda: Binomial(p=0.5), "number of trials"),
        (lambda: Geometric(0), "above 0"),
        (lambda: Uniform(2, 1), "low below the high"),
        (lambda: Poisson(prior=Beta(1, 1)), r"gamma prior: \(shape, rate\)"),
        (lambda: Categorical({"a": 0.5, "b": 0.2}), "sum to 0.7"),
        (lambda: Categorical([0.5, 0.5], levels=[1, 2, 3]), "2 probabilities for 3"),
        (lambda: Histogram(edges=[0, 1], probabilities=[0.5, 0.5]), "do not fit"),
        (lambda: Dirichlet([1, 2]).likelihood([0.2, 0.3, 0.5]), "2 entries, but a vector has 3"),
        (lambda: Multinomial({"a": 1}).sample(), "length=10"),
        (lambda: Multinomial({"a": 0.5, "A": 0.5}).likelihood("a"), "same token"),
        (lambda: Poisson(1).sample(-1), "n is -1"),
        (lambda: Poisson(1).sample(1, random_state="x"), "random_state"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(DecibanError, match=message):
        mistake()
