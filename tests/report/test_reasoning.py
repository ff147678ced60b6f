import numpy as np
import pytest
from matplotlib.figure import Figure

from deciban.families import Beta, Dirichlet, Gamma, Normal, Poisson
from deciban.reasoning import Hypotheses, bayes_error, posterior
from deciban.report import plot_bayes_error, plot_hypotheses, plot_posterior


@pytest.fixture
def ax():
    return Figure().add_subplot()


def shaded(ax):
    """The area of each filled shape, by the shoelace formula."""
    corners = [shape.get_paths()[0].vertices.T for shape in ax.collections]
    return [abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 for x, y in corners]


def test_each_hypothesis_runs_from_its_prior_to_its_posterior(ax):
    coin = Hypotheses(["_fair", "$x^{$"], {"_fair": {"H": 0.5}, "$x^{$": {"H": 1}}).update("H", "H")
    plot_hypotheses(coin, ax).figure.draw_without_rendering()
    assert ax.lines[1].get_ydata() == pytest.approx([1 / 2, 2 / 3, 4 / 5])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["_fair", r"\$x^{\$"]


@pytest.mark.parametrize(
    "found",
    [
        posterior(Beta(2, 2), {True: 7, False: 3}),
        posterior(Gamma(shape=1, rate=0.01), [6, 9]),
        posterior(Normal(mean=170, std=10), [182, 176], std=6),
        posterior(Dirichlet([1, 1, 1]), [0, 1, 2, 2]),
    ],
)
def test_the_shade_under_a_posterior_is_the_credible_mass(ax, found):
    areas = shaded(plot_posterior(found, 0.8, ax))
    assert areas == pytest.approx([0.8] * (len(found.levels) or 1), abs=1e-3)


@pytest.mark.parametrize(
    "classes",
    [
        [Normal(mean=m, std=s) for m, s in [(0, 1), (2, 2), (1, 1)]],
        [Poisson(rate=9), Poisson(rate=14)],
    ],
)
def test_the_shade_between_classes_is_the_bayes_error(ax, classes):
    found = bayes_error(classes, [0.7, *[0.3 / (len(classes) - 1)] * (len(classes) - 1)])
    assert shaded(plot_bayes_error(found, ax)) == pytest.approx([found.error], abs=1e-3)
