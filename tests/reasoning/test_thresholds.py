import math

import numpy as np
import pytest
from scipy import stats

from deciban import DecibanError
from deciban.families import (
    Beta,
    Categorical,
    Exponential,
    Gamma,
    Histogram,
    LogNormal,
    Normal,
    Poisson,
    Uniform,
)
from deciban.reasoning import bayes_error

BELLS = {"low": Normal(mean=0, variance=1), "high": Normal(mean=2, variance=1)}
Φ = stats.norm.cdf
CROSSING = math.sqrt(8 * math.log(2) / 3)


@pytest.mark.parametrize(
    ("priors", "threshold", "error"),
    [(None, 1, 0.158655), ({"high": 0.2, "low": 0.8}, 1.693147, 0.112067)],
)
def test_the_classic_normals(priors, threshold, error):
    found = bayes_error(BELLS, priors)
    assert [found.error, *found.thresholds] == pytest.approx([error, threshold], abs=1e-6)
    assert [region.label for region in found.regions] == ["low", "high"]


@pytest.mark.parametrize(
    ("distributions", "thresholds", "error"),
    [
        (
            [stats.norm(0, 1), stats.norm(0, 2)],
            [-CROSSING, CROSSING],
            Φ(-CROSSING) + Φ(CROSSING / 2) - 0.5,
        ),
        ([Normal(mean=m, std=1) for m in (0, 4, 2)], [1, 3], 4 / 3 * Φ(-1)),
        ([Normal(mean=m, std=1) for m in (0, 20)], [10], Φ(-10)),
        ([Normal(mean=m, std=1e-8) for m in (0, 2e-8)], [1e-8], Φ(-1)),
        ([Exponential(rate=2), Exponential(rate=1)], [math.log(2)], 3 / 8),
        ([Exponential(rate=3), Gamma(shape=1, rate=3)], [], 0.5),
        ([LogNormal(mu=0, sigma=1), LogNormal(mu=2, sigma=1)], [math.e], Φ(-1)),
        ([Beta(1, 2), Beta(2, 1)], [0.5], 0.25),
        ([Uniform(0, 2), Uniform(1, 5)], [2], 1 / 8),
        ([Histogram(edges=[0, 1, 2], probabilities=[0.9, 0.1]), Uniform(0, 2)], [1], 0.3),
        ([Poisson(1), Poisson(4)], [2.5], (1 - 2.5 / math.e + 13 / math.e**4) / 2),
    ],
)
def test_thresholds_and_errors_by_hand(distributions, thresholds, error):
    found = bayes_error(distributions)
    np.testing.assert_allclose(found.thresholds, thresholds, rtol=1e-9)
    np.testing.assert_allclose(found.error, error, rtol=1e-9)


def test_classes_that_never_overlap_have_no_error():
    found = bayes_error([Uniform(0, 1), Uniform(3, 4)])
    assert found.error == 0 and 1 <= found.thresholds[0] <= 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((BELLS, [0.5, 0.4]), "priors sum to 0.9"),
        ((BELLS, {"low": 0.5, "hihg": 0.5}), "unknown class"),
        (([Poisson(1)],), "two or more"),
        (([Poisson(1), Poisson()],), "lacks parameters"),
        (([Poisson(1), Uniform(0, 1)],), "of one sort"),
        (([Poisson(1), Categorical([1.0])],), "no distribution of one number"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(DecibanError, match=message):
        bayes_error(*arguments)
