import numpy as np
import pytest
from scipy import stats

from deciban import NaiveBayes
from deciban.families import BestFit

CLASSES = {
    "normal": (stats.norm(10, 2), stats.norm(13, 3)),
    "lognormal": (stats.lognorm(0.8), stats.lognorm(0.6, scale=3)),
    "uniform": (stats.uniform(0, 2), stats.uniform(1, 4)),
    "exponential": (stats.expon(scale=1), stats.expon(scale=4)),
    "gamma": (stats.gamma(0.5), stats.gamma(3)),
    "beta": (stats.beta(2, 5), stats.beta(3, 1.5)),
    "poisson": (stats.poisson(1.5), stats.poisson(4)),
    "binomial": (stats.binom(12, 0.4), stats.binom(12, 0.7)),
    "geometric, from 1": (stats.geom(0.5), stats.geom(0.2)),
    "geometric, from 0": (stats.geom(0.5, -1), stats.geom(0.2, -1)),
}


def draw(truth, n, seed):
    rng = np.random.default_rng(seed)
    x = np.concatenate([frozen.rvs(n, random_state=rng) for frozen in CLASSES[truth]])
    return {"x": x}, np.repeat([0, 1], n)


def chosen(model):
    (view,), column = model.model_.recipe.views, model.model_.schema["x"]
    return view.family.summary(column, model.model_.counts)


@pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")
@pytest.mark.parametrize("truth", CLASSES)
def test_it_finds_the_family_and_nears_the_bayes_error(truth):
    model = NaiveBayes(columns="best_fit").fit(*draw(truth, 3000, 0))
    assert chosen(model) == truth
    X, y = draw(truth, 20_000, 1)
    densities = [(d.pmf if hasattr(d.dist, "pmf") else d.pdf)(X["x"]) for d in CLASSES[truth]]
    assert model.score(X, y) > np.mean(np.argmax(densities, axis=0) == y) - 0.005


def test_the_choice_follows_the_counts():
    model = NaiveBayes(columns="best_fit").fit(*draw("poisson", 500, 0))
    assert chosen(model.partial_fit({"x": [-0.5]}, [0])) == "normal"
    assert chosen(model.forget({"x": [-0.5]}, [0])) == "poisson"


@pytest.mark.parametrize("truth", ["normal", "lognormal", "uniform", "exponential", "gamma"])
def test_units_do_not_change_the_choice(truth):
    X, y = draw(truth, 1000, 0)
    assert chosen(NaiveBayes(columns="best_fit").fit({"x": X["x"] * 1e6}, y)) == truth


def test_a_few_normal_values_are_seldom_taken_for_uniform():
    samples = np.random.default_rng(0).normal(size=(100, 15))
    assert sum(BestFit.fit(x).name == "uniform" for x in samples) < 15


def test_its_uniform_rules_out_no_class():
    x = np.concatenate([np.linspace(0, 2, 99), np.linspace(1, 5, 99)])
    model = NaiveBayes(columns="best_fit").fit({"x": x}, np.repeat([0, 1], 99))
    assert chosen(model) == "uniform"
    # A hundredth of the first class is spread from 2 to 5, and of the second from 0 to 1.
    first, second = (
        np.array([1 / 2, 1 / 2, 1 / 2, 1 / 300]),
        np.array([1 / 100, 1 / 4, 1 / 4, 1 / 4]),
    )
    found = model.predict_proba({"x": [0, 1, 2, 5]})[:, 0]
    np.testing.assert_allclose(found, first / (first + second))


def test_other_kinds_get_their_usual_families(tickets):
    model = NaiveBayes(columns="best_fit", alpha=0.5).fit(tickets, "team")
    usual = NaiveBayes(columns={"seats": "best_fit", "opened": "best_fit"}, alpha=0.5)
    assert model.kinds_["id"] == "ignore"
    expected = usual.fit(tickets, "team").predict_proba(tickets)
    np.testing.assert_array_equal(model.predict_proba(tickets), expected)


def test_inspect_shows_the_choice_and_its_parameters(tickets, deciban):
    X, y = draw("poisson", 500, 0)
    NaiveBayes(columns="best_fit").fit(X, y).save("m.deciban")
    lines = [line.split() for line in deciban("inspect", "m.deciban").out.splitlines()]
    assert ["x", "number", "best_fit", "poisson"] in lines
    assert ["x", "rate", *(f"{X['x'][y == c].mean():g}" for c in (0, 1))] in lines


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("wild", [1.7e308, -1.7e308, 5e-324])
def test_a_value_at_the_limit_of_floats_only_narrows_the_choice(wild):
    model = NaiveBayes(columns="best_fit").fit({"x": [wild, 1e9, 1e9]}, [0, 1, 1])
    assert model.predict({"x": [wild, 1e9]}).tolist() == [0, 1]
