"""Invented authors, who draw English words at rates of their own."""

import numpy as np
import pytest

from deciban.authorship import Attributor, Corpus
from tests.browsers import firefox, open_url  # noqa: F401

WORDS = (  # noqa: SIM905
    "the of and to a in that it was he she i you his her with for as had not be at on but by "
    "which have from this they were all my so an we or no there when if would upon very what "
    "could more some into then now out up little house road water light morning letter door hand "
    "walked said looked came went thought old good long great while though because , . ; ?"
).split()


def write(author, words, seed=0, spread=0.6):
    """A text whose rates depend on the author's number alone."""
    rates = np.exp(np.random.default_rng(author).normal(0, spread, len(WORDS)))
    rates /= np.arange(5, len(WORDS) + 5)
    random = np.random.default_rng([author, seed, 1])
    return " ".join(random.choice(WORDS, words, p=rates / rates.sum()))


@pytest.fixture(scope="session")
def prose():
    return write


@pytest.fixture(scope="session")
def corpus():
    """Authors 0 to 3, with four works each."""
    pairs = [(author, work) for author in range(4) for work in range(4)]
    return Corpus(
        [write(author, 2000, 100 + work) for author, work in pairs],
        [["ann", "bob", "cy", "di"][author] for author, _ in pairs],
        [f"book {work}" for _, work in pairs],
    )


@pytest.fixture(scope="session")
def attributor(corpus):
    return Attributor().fit(corpus)
