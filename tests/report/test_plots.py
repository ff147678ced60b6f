import math

import numpy as np
import pytest
from matplotlib.figure import Figure

from deciban import DecibanError, NaiveBayes, TunedNaiveBayes, evaluate
from deciban.report import plots

DOUBLE = 10 * math.log10(2)


@pytest.fixture
def ax():
    return Figure().add_subplot()


def bars(ax):
    return {
        label.get_text(): bar.get_width()
        for label, bar in zip(ax.get_yticklabels(), ax.patches, strict=True)
    }


def test_an_explanation_runs_from_the_prior_to_the_total(ax):
    model = NaiveBayes(columns="text").fit(["a a a b", "a b b b"], ["A", "B"])
    assert plots.explanation(model.explain("a a b"), ax=ax) is ax
    expected = {
        "Starting point": 0,
        "text: a (×2)": 2 * DOUBLE,
        "text: b": -DOUBLE,
        "Total": DOUBLE,
    }
    assert bars(ax) == pytest.approx(expected)
    assert [bar.get_x() for bar in ax.patches] == pytest.approx([0, 0, 2 * DOUBLE, 0])


def test_a_numbers_curve_is_its_log_likelihood_ratio(ax):
    model = NaiveBayes().fit({"g": [0, 2, 4, 6]}, list("AABB"))
    (x, above), (_, below) = (line.get_data() for line in plots.evidence(model, "g", ax=ax).lines)
    y = above + below
    np.testing.assert_allclose(y, np.clip(40 * (x - 3) / math.log(10), -60, 60), atol=1e-9)
    lines = plots.distribution(model, "g", ax=Figure().add_subplot()).lines
    peaks = [line.get_xdata()[line.get_ydata().argmax()] for line in lines]
    assert peaks == pytest.approx([1, 5], abs=0.1)


def test_a_fitted_normal_is_its_curve(ax):
    model = NaiveBayes().fit({"g": [0, 2, 4, 6]}, list("AABB"))
    x, y = plots.distribution(model, "g", ax=ax).lines[0].get_data()
    assert len(x) > 100
    np.testing.assert_allclose(y, np.exp(-((x - 1) ** 2) / 2) / math.sqrt(2 * math.pi), atol=2e-3)


def test_levels_are_bars_beside_their_counts(ax):
    model = NaiveBayes(columns="category").fit({"c": list("rrgg")}, list("AAAB"))
    expected = {"g": 10 * math.log10(5 / 3), "r": 10 * math.log10(5 / 9)}
    assert bars(plots.evidence(model, "c", ax=ax)) == pytest.approx(expected)
    stacks = plots.distribution(model, "c", ax=Figure().add_subplot())
    parts = [(round(x.get_center()[1]), x.get_width()) for x in stacks.patches if x.get_width()]
    assert parts == [(0, 1), (0, 1), (1, 2)]


def test_among_many_classes_a_silent_level_favours_none(ax):
    model = NaiveBayes(columns="category").fit({"c": [*"ppqqqqqqq", None]}, list("AABCDEFGHH"))
    plots.evidence(model, "c", ax=ax)
    favoured = dict(zip(bars(ax), (text.get_text() for text in ax.texts), strict=True))
    assert "for Class: A" in favoured["p"] and favoured["missing"] == "0.0  seen once"


def test_a_pair_is_a_heat_map(ax):
    rows = {"a": list("ppqq") * 50, "b": list("rsrs") * 50, "z": [1] * 200}
    model = TunedNaiveBayes().fit(rows, ["same", "apart", "apart", "same"] * 50)
    cells = plots.evidence(model, "b", "a", ax=ax).texts
    assert [cell.get_text()[0] for cell in cells] == list("+--+")
    with pytest.raises(DecibanError, match="one of its pairs: 'a × b'"):
        plots.evidence(model, "a", "z")
    with pytest.raises(DecibanError, match="nothing to draw"):
        plots.evidence(model, "z")


def test_a_large_confusion_matrix_keeps_the_commonest_mistakes(ax):
    matrix = 5 * np.eye(77)
    matrix[70, 40] = 3
    plots.confusion(matrix, range(77), ax=ax)
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert labels[:2] == ["70", "40"] and len(labels) == 20
    assert [text.get_position() for text in ax.texts if text.get_text() == "3"] == [(1, 0)]


def test_reliability_and_coverage_draw_what_was_measured(ax):
    model = NaiveBayes(columns="text").fit(["a a a b", "a b b b"], ["A", "B"])
    result = evaluate(model, ["a", "a", "a a a", "b b b"], list("ABAB"))
    points = plots.reliability(result, ax=ax).collections[0].get_offsets()
    np.testing.assert_allclose(points, [[2 / 3, 0.5], [8 / 9, 1]])
    line = plots.coverage(result, ax=Figure().add_subplot()).lines[0]
    assert line.get_xydata()[-1].tolist() == [1, 0.75]


def test_gains_periods_and_drift_draw_what_was_measured(ax):
    model = NaiveBayes(columns="category").fit({"c": list("ab") * 50}, list("AB") * 50)
    rows = {"c": list("abaa") * 25}
    result = evaluate(model, rows, list("ABAB") * 25, time=np.arange(100) // 50)
    curve = dict(plots.gains(result, ax=ax).lines[1].get_xydata().tolist())
    assert (curve[0.25], curve[1]) == (0.5, 1)
    assert bars(plots.periods(result, ax=Figure().add_subplot())) == {"0": 0.76, "1": 0.74}
    found = model.drift(rows)
    assert bars(plots.drift(found, ax=Figure().add_subplot())) == {"c": found[0].psi}
    cut = result.threshold(accuracy=0.6)
    assert "answers 100%" in plots.coverage(result, Figure().add_subplot(), cut).get_title("left")


def test_without_axes_a_plot_opens_a_pyplot_figure():
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    ax = plots.ranking(NaiveBayes().fit({"g": [0, 2, 4, 6]}, list("AABB")).rank_columns())
    assert ax.figure is pyplot.gcf()
    pyplot.close(ax.figure)
