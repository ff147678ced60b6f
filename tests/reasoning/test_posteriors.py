import numpy as np
import pytest
from scipy import stats

from deciban.errors import DecibanError
from deciban.families import Beta, Dirichlet, Gamma, Normal
from deciban.reasoning import posterior

X = np.linspace(0, 1, 20_001)[1:-1]
RATES = 20 * X


@pytest.mark.parametrize(
    ("found", "grid", "joint"),
    [
        (posterior(Beta(2, 3), [1, 1, 0, True]), X, stats.beta.pdf(X, 2, 3) * X**3 * (1 - X)),
        (
            posterior(Gamma(shape=2, rate=0.5), np.array([3, 0, 5])),
            RATES,
            stats.gamma.pdf(RATES, 2, scale=2) * stats.poisson.pmf([[3], [0], [5]], RATES).prod(0),
        ),
        (
            posterior(Gamma(shape=2, rate=0.5), [0.5, 1.25], likelihood="exponential"),
            RATES,
            stats.gamma.pdf(RATES, 2, scale=2) * RATES**2 * np.exp(-1.75 * RATES),
        ),
    ],
)
def test_a_posterior_is_the_prior_times_the_likelihood(found, grid, joint):
    assert found.mean == pytest.approx(np.average(grid, weights=joint), abs=1e-4)
    ends = np.interp([0.05, 0.95], np.cumsum(joint) / joint.sum(), grid)
    assert found.interval(0.9) == pytest.approx(ends, abs=1e-3)


def test_a_dirichlet_answers_by_level():
    found = posterior(Dirichlet([1, 1, 2]), ["b", "b"], levels="abc").given({"a": 1, "b": 3})
    assert found.mean == pytest.approx({"a": 0.2, "b": 0.6, "c": 0.2})
    draws = np.random.default_rng(0).dirichlet([2, 6, 2], 50_000)[:, 1]
    assert found.interval()["b"] == pytest.approx(np.quantile(draws, [0.025, 0.975]), abs=0.01)
    assert found.marginal("c").prior == Beta(2, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: posterior(0.5), "Give a Beta"),
        (lambda: posterior(Normal(mean=0, std=1), [1]), "standard deviation of one"),
        (lambda: posterior(Beta(1, 1), [1], std=2), "and no other"),
        (lambda: posterior(Beta()), "lacks parameters"),
        (lambda: posterior(Beta(1, 1), [7, 3]), "or their counts"),
        (lambda: posterior(Beta(1, 1), {True: -1}), "0 or more"),
        (lambda: posterior(Beta(1, 1)).interval(95), "from 0 to 1"),
        (lambda: posterior(Beta(1, 1), likelihood="poisson"), "does not suit"),
        (lambda: posterior(Gamma(shape=1, rate=1), [1.5]), "waiting times"),
        (lambda: posterior(Gamma(shape=1, rate=1), [np.nan]), "0 or more"),
        (lambda: posterior(Dirichlet([1, 1]), [2]), "unknown level"),
        (lambda: posterior(Dirichlet([1, 1]), levels="aa"), "2 distinct"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(DecibanError, match=message):
        call()


def test_a_normal_prior_gives_the_posterior_that_a_grid_gives():
    seen, means = [182.0, 176.0, 176.0], np.linspace(100, 240, 20_001)
    found = posterior(Normal(mean=170, std=10), seen[:1], std=6).given(seen[1:])
    weights = stats.norm(170, 10).pdf(means) * stats.norm(means[:, None], 6).pdf(seen).prod(axis=1)
    assert found.mean == pytest.approx(np.average(means, weights=weights))
    ends = np.interp([0.025, 0.975], np.cumsum(weights) / weights.sum(), means)
    assert found.interval() == pytest.approx(ends, abs=0.01)
