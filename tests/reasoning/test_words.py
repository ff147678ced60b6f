import math

import pytest

from deciban import DecibanError
from deciban.reasoning import Words


def test_word_rates():
    counts = {"the": 531, "a": 209, "dog": 13, "cat": 8, "runs": 2, "to": 331, "store": 1}
    found = [round(Words(counts).probability(word), 3) for word in counts]
    assert found == [0.485, 0.191, 0.012, 0.007, 0.002, 0.302, 0.001]


def test_the_next_word():
    words = Words("The room. " * 2 + "the door " * 26 + "and " * 480)
    assert words.counts.total() == 536
    assert words.probability("the") == pytest.approx(0.0522, abs=5e-5)
    assert words.probability("room", after="the") == pytest.approx(0.0714, abs=5e-5)
    assert words.probabilities(after="the") == {"door": 26 / 28, "room": 2 / 28}


def test_smoothing_spreads_over_the_vocabulary():
    words = Words("a b a c", alpha=1, vocabulary=["d"])
    assert words.probabilities() == {"a": 3 / 8, "b": 2 / 8, "c": 2 / 8, "d": 1 / 8}
    assert words.probabilities(after="a") == {"b": 2 / 6, "c": 2 / 6, "a": 1 / 6, "d": 1 / 6}
    assert words.probability("a", after="d") == 1 / 4
    assert words.probability("z") == 1 / 8


@pytest.mark.parametrize(
    ("ngrams", "expected"), [(1, 2 / 6 * 2 / 6 * 1 / 6), (2, 2 / 6 * 1 / 2), (3, 2 / 6 * 1 / 2)]
)
def test_the_likelihood_of_a_sentence(ngrams, expected):
    words = Words(["a b c", "a b d"], ngrams=ngrams)
    assert words.likelihood("A b, c!") == pytest.approx(expected)
    assert words.log_likelihood(["a b c"] * 1000) == pytest.approx(1000 * math.log(expected))
    assert words.likelihood("a z b") == 0


def test_no_pair_of_words_crosses_texts():
    assert Words(["a b", "c b a"]).probabilities(after="b") == {"a": 1}


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Words("..."), "no words"),
        (lambda: Words(3), "not a text"),
        (lambda: Words("a", alpha=-1), "alpha is -1"),
        (lambda: Words({"a": -1}), "count of 'a'"),
        (lambda: Words("a b").probability("a b"), "is 2 words"),
        (lambda: Words("a b").probability("a", after="b"), "No word ever follows 'b'"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(DecibanError, match=message):
        mistake()
