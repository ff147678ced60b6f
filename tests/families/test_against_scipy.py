"""Parameters and log densities, on ordinary and extreme distributions."""

import numpy as np
import pytest
from scipy import optimize, special, stats

from deciban import NaiveBayes
from deciban.families import (
    Beta,
    Binomial,
    Dirichlet,
    Exponential,
    Gamma,
    Geometric,
    LogNormal,
    Multinomial,
    Normal,
    Poisson,
    Uniform,
)

PAIRS = [
    (Normal(mean=3, variance=4), stats.norm(3, 2)),
    (Normal(mean=1e9, std=1e-3), stats.norm(1e9, 1e-3)),
    (LogNormal(mu=1, sigma=0.5), stats.lognorm(0.5, scale=np.e)),
    (LogNormal(mu=-40, sigma=12), stats.lognorm(12, scale=np.exp(-40))),
    (Uniform(-2, 5), stats.uniform(-2, 7)),
    (Uniform(1e9, 1e9 + 1), stats.uniform(1e9, 1)),
    (Exponential(rate=2), stats.expon(scale=0.5)),
    (Exponential(rate=1e-12), stats.expon(scale=1e12)),
    (Gamma(shape=3, rate=2), stats.gamma(3, scale=0.5)),
    (Gamma(shape=0.05, rate=1e-6), stats.gamma(0.05, scale=1e6)),
    (Gamma(shape=1e6, rate=1e12), stats.gamma(1e6, scale=1e-12)),
    (Beta(2, 5), stats.beta(2, 5)),
    (Beta(0.05, 0.5), stats.beta(0.05, 0.5)),
    (Beta(3e5, 1e5), stats.beta(3e5, 1e5)),
    (Beta(0.5, 1e6), stats.beta(0.5, 1e6)),
    (Poisson(3.5), stats.poisson(3.5)),
    (Poisson(1e6), stats.poisson(1e6)),
    (Poisson(0.01), stats.poisson(0.01)),
    (Binomial(12, 0.3), stats.binom(12, 0.3)),
    (Binomial(10**7, 1e-6), stats.binom(10**7, 1e-6)),
    (Binomial(10**6, 0.999), stats.binom(10**6, 0.999)),
    (Geometric(0.3), stats.geom(0.3)),
    (Geometric(1e-9), stats.geom(1e-9)),
    (Geometric(0.9, start=0), stats.geom(0.9, loc=-1)),
]
pairs = pytest.mark.parametrize(("ours", "theirs"), PAIRS, ids=[repr(ours) for ours, _ in PAIRS])


def log_density(frozen, x):
    return frozen.logpmf(x) if hasattr(frozen.dist, "pmf") else frozen.logpdf(x)


def unfitted(family):
    options = {name: getattr(family, name) for name in ("n", "start") if hasattr(family, name)}
    return type(family)(**options)


def solved_beta(x):
    """scipy's own fit stops at a tolerance of about 1e-5 on extreme shapes."""
    logs = np.array([np.log(x).mean(), np.log1p(-x).mean()])

    def equations(log_shapes):
        shapes = np.exp(log_shapes)
        return (special.digamma(shapes) - special.digamma(shapes.sum())) / logs - 1

    start = np.log(stats.beta.fit(x, floc=0, fscale=1)[:2])
    return np.exp(optimize.least_squares(equations, start, xtol=1e-15, gtol=None, ftol=None).x)


def scipy_estimate(family, x):
    match family.name:
        case "normal":
            return stats.norm.fit(x - x[0]) + np.array([x[0], 0])
        case "lognormal":
            sigma, _, scale = stats.lognorm.fit(x, floc=0)
            return np.log(scale), sigma
        case "uniform":
            return np.cumsum(stats.uniform.fit(x))
        case "exponential":
            return [1 / stats.expon.fit(x, floc=0)[1]]
        case "gamma":
            shape, _, scale = stats.gamma.fit(x, floc=0)
            return shape, 1 / scale
        case "beta":
            return solved_beta(x)
        case "poisson":
            return [x.mean()]
        case "binomial":
            return [x.mean() / family.n]
    return [1 / (x.mean() + 1 - family.start)]


@pairs
def test_log_densities(ours, theirs):
    x = theirs.rvs(300, random_state=0)
    np.testing.assert_allclose(ours.log_density(x), log_density(theirs, x), rtol=0, atol=1e-6)


@pairs
def test_estimates(ours, theirs):
    x = theirs.rvs(1000, random_state=1)
    found = unfitted(ours).fit(x).given
    np.testing.assert_allclose(list(found.values()), scipy_estimate(ours, x), rtol=1e-6)


@pairs
def test_samples_follow_the_distribution(ours, theirs):
    x = ours.sample(4000, random_state=0)
    marks = theirs.ppf([0.1, 0.5, 0.9])
    np.testing.assert_allclose((x[:, None] <= marks).mean(axis=0), theirs.cdf(marks), atol=0.03)


@pairs
def test_a_model_is_the_prior_times_each_class_density(ours, theirs):
    x, labels = theirs.rvs(3000, random_state=2), np.repeat(["a", "b"], [1000, 2000])
    model = NaiveBayes(columns=unfitted(ours)).fit({"x": x}, labels)
    queries = np.sort(x)[[1000, 1500, 2000]]
    expected = [
        np.log(np.mean(labels == c))
        + log_density(unfitted(ours).fit(x[labels == c]).to_scipy(), queries)
        for c in "ab"
    ]
    found = model.predict_joint_log_proba({"x": queries})
    np.testing.assert_allclose(found.T, expected, rtol=0, atol=1e-6)
    expected = special.softmax(expected, axis=0).T
    np.testing.assert_allclose(model.predict_proba({"x": queries}), expected, atol=1e-6)


@pytest.mark.parametrize("truth", [[2, 5, 1], [0.05, 0.05, 0.3, 4], [1e5, 3e5], [0.7] * 40])
def test_dirichlet(truth):
    x = Dirichlet(truth).sample(1000, random_state=0)
    found = np.array(Dirichlet.fit(x).concentration)
    # The likelihood is concave, so these equations have the maximum as their one solution.
    gradient = special.digamma(found.sum()) - special.digamma(found) + np.log(x).mean(axis=0)
    hessian = special.polygamma(1, found.sum()) - np.diag(special.polygamma(1, found))
    assert np.abs(np.linalg.solve(hessian, gradient) / found).max() < 1e-6
    np.testing.assert_allclose(found, truth, rtol=0.2)
    expected = stats.dirichlet(truth).logpdf(x.T)
    np.testing.assert_allclose(Dirichlet(truth).log_density(x), expected, rtol=0, atol=1e-6)
    model = NaiveBayes(columns="dirichlet").fit(x, ["a"] * 1000)
    expected = stats.dirichlet(found).logpdf(x.T)
    np.testing.assert_allclose(model.predict_joint_log_proba(x)[:, 0], expected, rtol=0, atol=1e-6)


def test_a_multinomial_alone_gives_the_probability_of_the_counts():
    x = [[1, 2, 0], [0, 0, 7], [0, 0, 0]]
    expected = [stats.multinomial(sum(row), [0.2, 0.3, 0.5]).logpmf(row) for row in x]
    np.testing.assert_allclose(Multinomial([0.2, 0.3, 0.5]).log_density(x), expected, atol=1e-12)


@pytest.mark.parametrize(("name", "centre", "step"), [("gamma", 1e9, 1), ("beta", 0.5, 2**-30)])
def test_values_too_close_for_logs_are_scored_as_normal(name, centre, step):
    rows = {"x": centre + step * np.array([0, 2, 4, 6]), "y": list("AABB")}
    model = NaiveBayes(columns=name).fit(rows, "y")
    assert model.predict_proba({"x": [centre + 2 * step]})[0, 0] == pytest.approx(
        0.982014, abs=1e-6
    )


def test_huge_poisson_rates_keep_their_odds():
    """At 1e14 a Poisson is normal with variance 1e14, and these rates are two deviations apart."""
    model = NaiveBayes(columns="poisson").fit({"x": [1e14, 1e14 + 2e7]}, ["A", "B"])
    assert model.predict_proba({"x": [1e14]})[0, 0] == pytest.approx(special.expit(2), abs=1e-6)
