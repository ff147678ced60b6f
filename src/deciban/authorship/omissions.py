"""Words that tell of a book's cast or its narrator, and so are left out of its style."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import regex

from deciban.authorship import lexicons
from deciban.authorship.features import membership, raised, words_counted
from deciban.authorship.learners import rates_of
from deciban.authorship.passages import Passages
from deciban.errors import DecibanError, listing
from deciban.kernels.tokens import LATEST, folded
from deciban.tables import Notes

# A word with a capital that neither a sentence nor a line begins with. "Mr." ends no sentence.
_CAPITALISED = regex.compile(r"\p{Lu}(?<=(?:[\p{Ll},;]|\b\p{Lu}\p{Ll}{0,2}\.) .)[\p{L}\p{M}]+")
# The other uses of a name begin a sentence, a line or a speech.
_LEAST_CAPITALISED = 1 / 3
_COMMON_WORDS = 1000


def names(texts: Sequence[str], passages: Passages) -> list[str]:
    """The words that take a capital within a sentence, and that the texts use unevenly.

    The second test spares "Mrs", "God" and the everyday nouns of German.
    """
    spelled = Counter(word for text in texts for word in _CAPITALISED.findall(text))
    capitalised: Counter[str] = Counter()
    for word, n in spelled.items():
        capitalised[folded(word, LATEST)] += n
    by_text = membership(passages.owners)
    counts = by_text @ words_counted(passages)
    capitals = np.array([capitalised.get(word, 0) for word in passages.words])
    rates = rates_of(counts, by_text @ passages.sizes)
    # With equal rates in k texts and no use elsewhere, this is k.
    users = rates.sum(axis=0) ** 2 / np.maximum(raised(rates, 2).sum(axis=0), 1e-30)
    is_name = (capitals > _LEAST_CAPITALISED * counts.sum(axis=0)) & (2 * users < len(texts) + 1)
    return [passages.words[i] for i in np.flatnonzero(is_name)]


def pronouns(passages: Passages, notes: Notes) -> list[str]:
    """The list that is best represented among the texts' commonest words."""
    totals = words_counted(passages).sum(axis=0)
    common = {passages.words[i] for i in np.argsort(-totals, kind="stable")[:_COMMON_WORDS]}
    lists = lexicons.pronouns()
    shares = {name: len(common & set(words)) / len(words) for name, words in lists.items()}
    language = max(shares, key=shares.__getitem__)
    if shares[language] < 0.25:
        raise DecibanError(
            f"The texts have few of the pronouns of {listing(lists)}. "
            "List their own in a file, and give it as --stop-words."
        )
    notes.add(f"Left out the {language} pronouns.")
    return lists[language]
