import numpy as np
import pytest
from scipy import stats

from deciban import NaiveBayes, load
from deciban import families as f
from deciban.errors import DecibanError

VOTERS = {
    "left": {
        "age": f.Normal(mean=38, std=12),
        "income": f.Normal(mean=41_000, std=15_000),
        "degree": f.Bernoulli(0.55),
        "owner": f.Bernoulli(0.4),
        "home": f.Multinomial({"city": 0.6, "suburb": 0.3, "village": 0.1}),
        "work": f.Categorical({"public sector": 0.5, "private sector": 0.4, "none": 0.1}),
    },
    "right": {
        "age": f.Normal(mean=52, std=15),
        "income": f.Normal(mean=48_000, std=22_000),
        "degree": f.Bernoulli(0.35),
        "owner": f.Bernoulli(0.7),
        "home": f.Multinomial({"city": 0.25, "suburb": 0.4, "village": 0.35}),
        "work": f.Categorical({"public sector": 0.2, "private sector": 0.55, "none": 0.25}),
    },
}
VOTER = {
    "age": 45,
    "income": 52_000,
    "degree": True,
    "owner": False,
    "home": "suburb",
    "work": "none",
}


def test_a_voter_is_scored_explained_and_saved_as_by_hand(tmp_path):
    NaiveBayes.from_parameters(VOTERS, {"left": 0.45, "right": 0.55}).save(tmp_path / "v.deciban")
    model, pdf = load(tmp_path / "v.deciban"), stats.norm.pdf
    left = np.array([0.45, pdf(45, 38, 12), pdf(52_000, 41_000, 15_000), 0.55, 0.6, 0.3, 0.1])
    right = np.array([0.55, pdf(45, 52, 15), pdf(52_000, 48_000, 22_000), 0.35, 0.3, 0.4, 0.25])
    joint = np.exp(model.predict_joint_log_proba([VOTER])[0])
    assert joint == pytest.approx([left.prod(), right.prod()], rel=1e-9, abs=0)
    found = {item.column: item.decibans for item in model.explain(VOTER, "left").evidence}
    assert found == pytest.approx(dict(zip(VOTER, 10 * np.log10(left / right)[1:], strict=True)))


@pytest.mark.parametrize(
    ("a", "b", "cell", "expected"),
    [
        (f.LogNormal(mu=1, sigma=2), f.LogNormal(mu=0, sigma=1), 3, None),
        (f.Uniform(low=0, high=4), f.Uniform(low=1, high=2), 1.5, [0.25, 1]),
        (f.Exponential(rate=2), f.Exponential(rate=0.1), 3, None),
        (f.Gamma(shape=0.5, rate=2), f.Gamma(shape=30, rate=9), 2, None),
        (f.Beta(0.5, 0.5), f.Beta(8, 2), 0.7, None),
        (f.Poisson(rate=0.3), f.Poisson(rate=4), 2, stats.poisson.pmf(2, [0.3, 4])),
        (f.Geometric(p=0.3), f.Geometric(p=0.5), 2, None),
        (
            f.Binomial(n=9, p=0.3),
            f.Binomial(n=9, p=0.5),
            2,
            stats.binom.pmf(2, 9, [0.3, 0.5]),
        ),
        (f.Categorical([0.2, 0.8]), f.Categorical([1, 0]), 1, [0.8, 0]),
        (f.Multinomial([0.2, 0.8]), f.Multinomial([0.5, 0.5]), [2, 1], [0.032, 0.125]),
        (f.Bernoulli([0.2, 0.6]), f.Bernoulli([0.9, 0.5]), [1, 0], [0.08, 0.45]),
        (
            f.Bernoulli({"Win": 0.2, "now": 0.6}),
            f.Bernoulli({"Win": 0.9, "now": 0.5}),
            "win",
            [0.08, 0.45],
        ),
    ],
)
def test_each_family_has_the_likelihood_that_it_was_given(a, b, cell, expected):
    model = NaiveBayes.from_parameters({"a": {"x": a}, "b": {"x": b}})
    if expected is None:
        frozen = a.to_scipy(), b.to_scipy()
        expected = [d.pmf(cell) if hasattr(d.dist, "pmf") else d.pdf(cell) for d in frozen]
    assert 2 * np.exp(model.predict_joint_log_proba([{"x": cell}])[0]) == pytest.approx(expected)


def test_the_parameters_count_as_rows_when_it_learns_more():
    classes = {1: {"x": f.Bernoulli(0.5)}, 2: {"x": f.Bernoulli(0.2)}}
    model = NaiveBayes.from_parameters(classes, rows=8).partial_fit({"x": [True] * 4}, [1] * 4)
    assert model.parameters_["x"]["p"] == pytest.approx({1: 6 / 8, 2: 0.2})


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        (f.Bernoulli(0.5), f.Poisson(rate=1), "Give it one family"),
        (f.Bernoulli(0.5), "often", "'b' has no distribution"),
        (f.Normal(mean=1), f.Normal(mean=2), "lacks parameters"),
        (f.Dirichlet([1, 2]), f.Dirichlet([2, 2]), "only be learned from rows"),
        (f.Multinomial({"new york": 1}), f.Multinomial({"rome": 1}), "use Categorical"),
        (f.Normal(mean=1e20, std=1), f.Normal(mean=0, std=3), "less extreme"),
    ],
)
def test_what_cannot_be_held_exactly_is_refused(a, b, message):
    with pytest.raises(DecibanError, match=message):
        NaiveBayes.from_parameters({"a": {"x": a}, "b": {"x": b}})


def test_priors_are_checked():
    for priors, message in (
        (np.array([0.4, 0.6]), "Give a mapping"),
        ({"left": 1}, "no prior for 'right'"),
        ({"left": 1, "right": 0}, "above 0"),
    ):
        with pytest.raises(DecibanError, match=message):
            NaiveBayes.from_parameters(VOTERS, priors)


def test_plain_figures_are_distributions_though_they_were_rounded():
    flu = {"fever": 0.9, "age": {"mean": 30, "std": 10}, "day": dict.fromkeys("abc", 0.33)}
    cold = {"fever": 0.3, "age": {"mean": 30, "variance": 100}, "day": {"a": 0.5, "b": 0.5}}
    model = NaiveBayes.from_parameters({"flu": flu, "cold": cold})
    p = model.predict_proba_one({"fever": True, "age": 41, "day": "a"})["flu"]
    assert p == pytest.approx(0.9 / 3 / (0.9 / 3 + 0.3 / 2))
