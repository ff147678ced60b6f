import re

import numpy as np
import pytest
from matplotlib.figure import Figure

from deciban.display.axes import draw, save
from deciban.display.html import notebook
from deciban.display.pictures import Bar, Bars, Cell, Chart, Grid, Label, Scale, Series, linear
from deciban.tables.output import Table

NAMES = ["$x^2$", r"$\bad{$", "<img src=x>", "_東京"]
ACROSS, UP = linear("x", 0, 10), linear("y", 0, 4)
PICTURES = [
    Chart("a", ACROSS, UP, [Series([0, 5], [0, i], name=name) for i, name in enumerate(NAMES)]),
    Chart("b", ACROSS, Scale("", 4, -1, list(enumerate(NAMES)), names=True), []),
    Chart("c", ACROSS, UP, [], [Label(1, i, name) for i, name in enumerate(NAMES)]),
    Bars("d", [Bar(name, i, str(i)) for i, name in enumerate(NAMES)]),
    Grid("e", NAMES, ["one"], [[Cell("1", 0.5)]] * 4),
]


@pytest.mark.parametrize("found", PICTURES, ids=lambda found: found.description)
def test_names_are_neither_formulas_nor_markup(found, tmp_path):
    save(found, tmp_path / "picture.svg")
    for drawn in (tmp_path / "picture.svg").read_text("utf-8"), notebook(found):
        for name in (*NAMES[:2], "&lt;img src=x&gt;", "東京"):
            assert f"{name}</" in drawn
        assert "<img" not in drawn


def test_a_line_is_the_same_in_a_page_and_on_axes():
    chart = Chart("line", ACROSS, UP, [Series([0, 5, np.nan, 5, 10], [0, 1, np.nan, 3, 4])])
    assert 'd="M0,100L50,75M50,25L100,0"' in notebook(chart)
    ax = draw(chart, Figure().add_subplot())
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), [0, 1, np.nan, 3, 4])
    assert (ax.get_xlim(), ax.get_ylim()) == ((0, 10), (0, 4))


def test_bars_lie_on_either_side_of_zero():
    found = Bars("bars", [Bar("up", 3, "+3"), Bar("down", -1, "-1"), Bar("sure", np.inf, "inf")])
    places = re.findall(r'class="fill" style="left:([\d.]+)%;width:([\d.]+)%', notebook(found))
    assert np.array(places, float).tolist() == [[25, 75], [0, 25], [25, 75]]


def test_a_label_that_would_overprint_is_left_out_where_room_is_short():
    labels = [Label(0, 2, "the first name"), Label(2, 2, "the second"), Label(2, 3, "above")]
    chart = Chart("labels", ACROSS, UP, [], labels)
    assert chart.legible(260) == labels[::2] and chart.legible(800) == labels


def test_a_table_and_a_sentence_stay_text():
    cell = notebook("<b>so", Table("<i>", ["", "<u>"], [["<s>", "<q>"]]))
    assert not re.search("<[biusq]>", cell) and all(f"&lt;{x}&gt;" in cell for x in "biusq")
