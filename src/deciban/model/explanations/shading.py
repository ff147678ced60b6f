"""Laying a text's evidence over the words that gave it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from deciban.counts import Tokeniser
from deciban.kernels.tokens import normalised
from deciban.model.explanations.explanation import Shading


def shading(
    text: str, tokeniser: Tokeniser, orders: Iterable[int], evidence: Mapping[str, float]
) -> Shading:
    """The text in pieces. A token's evidence is shared among its occurrences and their words.

    >>> shading("Not bad, not!", Tokeniser(), [1, 2], {"not": -2.0, "not bad": 6.0})
    [('Not', 2.0), (' ', 0.0), ('bad', 3.0), (', ', 0.0), ('not', -1.0), ('!', 0.0)]
    """
    text = normalised(text, tokeniser.version)
    words, starts = _located(text, tokeniser)
    places: dict[str, list[int]] = defaultdict(list)
    for order in orders:
        for first in range(len(words) - order + 1):
            token = tokeniser.joiner.join(words[first : first + order])
            places[token] += range(first, first + order)
    shares = [0.0] * len(words)
    for token, positions in places.items():
        for position in positions:
            shares[position] += evidence.get(token, 0.0) / len(positions)
    pieces, done = [], 0
    for word, start, share in zip(words, starts, shares, strict=True):
        pieces += [(text[done:start], 0.0), (text[start : start + len(word)], share)]
        done = start + len(word)
    return [piece for piece in [*pieces, (text[done:], 0.0)] if piece[0]]


def _located(text: str, tokeniser: Tokeniser) -> tuple[list[str], list[int]]:
    """The words, and where each starts. Folding keeps every character in its place."""
    lowered, words, starts, done = tokeniser.folded(text), [], [], 0
    # Stop words are found too, or "he" would be found inside a dropped "the".
    for word in replace(tokeniser, stop_words=()).words(text):
        start = done if word == " " else lowered.index(word, done)
        done = start + len(word)
        if word not in tokeniser.stop_words:
            words.append(word)
            starts.append(start)
    return words, starts
