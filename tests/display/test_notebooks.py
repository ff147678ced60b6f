import html
import re

import numpy as np
import pytest

from deciban import NaiveBayes, NaiveBayesRegressor, NaiveBayesTagger, TunedNaiveBayes
from deciban.families import Beta, Normal
from deciban.reasoning import Hypotheses, JointTable, Words, bayes_error, posterior


def read(shown):
    """The words of an object's cell, and its number of pictures."""
    cell = re.sub(r"(?s)<style>.*?</style>", "", shown._repr_html_())
    words = " ".join(html.unescape(re.sub("<[^>]*>", " ", cell)).split())
    return words, len(re.findall(r'<svg|class="(?:bars|cells)"', cell))


@pytest.mark.parametrize(
    ("shown", "words", "n_pictures"),
    [
        (Hypotheses(["a", "b"]).update({"a": 0.3, "b": 0.1}), "a 0.5 0.3 0.75", 1),
        (posterior(Beta(1, 1), {True: 7, False: 3}), "posterior 0.6667 0.3903 0.8907", 1),
        (JointTable({(1, 1): 0.25, (0, 1): 0.75}, ["x", "y"]), "x y P 1 1 0.25 0 1 0.75", 0),
        (Words("the cat and the hat"), "the 0.4", 1),
        (bayes_error([Normal(mean=0, std=1), Normal(mean=2, std=1)]), "Bayes error 15.9%", 1),
    ],
)
def test_the_reasoning_objects_show_their_figures(shown, words, n_pictures):
    found = read(shown)
    assert words in found[0] and found[1] == n_pictures


def test_a_textbook_model_shows_the_share_of_each_level_in_each_class():
    rows = {"sky": ["sun", "sun", "sun", "rain", "rain", "sun"], "heat": [1, 2, 4, 5, 7, 9]}
    words, n_pictures = read(NaiveBayes(alpha=0).fit(rows, ["out"] * 4 + ["in"] * 2))
    assert "sky in out rain 0.5 0.25 sun 0.5 0.75" in words
    assert "mean 8 3" in words and "Density, as fitted" in words and n_pictures == 2


@pytest.mark.parametrize("sort", [TunedNaiveBayes, NaiveBayesTagger, NaiveBayesRegressor])
def test_a_tuned_model_shows_its_evidence(sort):
    x = np.random.default_rng(0).normal(size=200)
    y = {TunedNaiveBayes: x > 0, NaiveBayesTagger: [["up"] * int(a > 0) for a in x]}.get(sort, x)
    words, n_pictures = read(sort().fit({"x": x}, y))
    assert "has learned 200 rows" in words and "The evidence of x" in words and n_pictures == 1
    assert sort()._repr_html_() is None
