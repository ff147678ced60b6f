"""What to count, which words to leave out, and how to learn from the rest."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import regex

from deciban.authorship import features, learners, lexicons
from deciban.authorship.features import FEATURE_SETS, MOST_FEATURES, OF_WORDS, Counting
from deciban.authorship.lexicons import Lexicon
from deciban.authorship.passages import Passages, cut
from deciban.errors import DecibanError, listing
from deciban.families.options import whole
from deciban.kernels.tokens import LATEST, folded
from deciban.tables import Notes

SHORTEST_PASSAGE = 20
LONGEST_NGRAM = 8
# Over half of English prose is function words. The same spellings are a tenth of German or French.
_LEAST_ENGLISH = 0.3
# A word with a capital that neither a sentence nor a line begins with. "Mr." ends no sentence.
_CAPITALISED = regex.compile(r"\p{Lu}(?<=(?:[\p{Ll},;]|\b\p{Lu}\p{Ll}{0,2}\.) .)[\p{L}\p{M}]+")
# The other uses of a name begin a sentence, a line or a speech.
_LEAST_CAPITALISED = 1 / 3
_COMMON_WORDS = 1000


@dataclass(frozen=True)
class Method:
    """`english` names the feature sets that hold for English only: not those with a user's list.

    The defaults are what an attributor did that was saved without these fields.
    """

    sets: tuple[str, ...]
    learner: str
    passage_words: int
    lexicons: dict[str, Lexicon]
    english: tuple[str, ...] = ()
    most_frequent: int | None = None
    culling: float = 0.0
    ngram: int | None = None
    keep_names: bool = True
    keep_pronouns: bool = True
    stop_words: tuple[str, ...] = ()
    tokeniser: int = 1

    def cut(self, texts: list[str], *, whole: bool = False) -> Passages:
        size = 2**40 if whole else self.passage_words
        return cut(texts, size, tagged="pos" in self.sets, tokeniser=self.tokeniser)


def method_of(options: Mapping[str, Any]) -> Method:
    """Check an attributor's options, and read the word lists that they need."""
    names = features.named(options["features"])
    culling, stop_words = options["culling"], options["stop_words"]
    size, ngram = options["most_frequent"], options["ngram"]
    own = {"fw": options["function_words"], "sfl": options["trees"]}
    if not isinstance(culling, Real) or not (culling == 0 or 1 <= float(culling) <= 100):
        raise DecibanError(f"culling is {culling!r}. Give a percentage from 1 to 100, or 0.")
    leaves_out = stop_words is not None or not options["keep_pronouns"]
    for what, is_given, suited in [
        ("A list of function words", own["fw"] is not None, ["fw"]),
        ("An outline of trees", own["sfl"] is not None, ["sfl"]),
        ("An n-gram size", ngram is not None, features.OF_NGRAMS),
        ("A number of features", size is not None, features.SIZED),
        ("Leaving words out", leaves_out, OF_WORDS),
    ]:
        if is_given and not set(suited) & set(names):
            raise DecibanError(
                f"{what} does not apply to {listing(names)}. "
                f"Add {' or '.join(suited)} to the features."
            )
    lists = {"fw": lexicons.function_words(own["fw"])} if "fw" in names else {}
    lists |= {"sfl": lexicons.trees(own["sfl"])} if "sfl" in names else {}
    return Method(
        names,
        learners.named(options["learner"]),
        whole(options["passage_words"], "passage_words", SHORTEST_PASSAGE),
        lists,
        tuple(name for name in names if FEATURE_SETS[name].english and own.get(name) is None),
        None if size is None else whole(size, "most_frequent", 1, MOST_FEATURES),
        float(culling),
        None if ngram is None else whole(ngram, "ngram", 1, LONGEST_NGRAM),
        bool(options["keep_names"]),
        bool(options["keep_pronouns"]),
        () if stop_words is None else tuple(lexicons.stop_words(stop_words)),
        LATEST,
    )


def counting_for(
    texts: Sequence[str], owners: Sequence[Any], passages: Passages, method: Method, notes: Notes
) -> Counting:
    """How to count these known texts. Notes call each text by its name in `owners`."""
    if method.english:
        ids = {owner: i for i, owner in enumerate(dict.fromkeys(owners))}
        groups = np.array([ids[owner] for owner in owners])[passages.owners]
        shares = passages.share_of(lexicons.function_words(), groups)
        if foreign := [owner for owner, i in ids.items() if shares[i] < _LEAST_ENGLISH]:
            notes.add(
                f"The feature sets {listing(method.english)} are for English, which the texts of "
                f"{listing(foreign)} do not seem to be. Use the default features, which suit any "
                "language, or give your own word lists."
            )
    omitted = set(method.stop_words)
    if not method.keep_pronouns:
        omitted.update(_pronouns(passages, notes))
    if not method.keep_names and set(method.sets) & set(OF_WORDS) - {"fw"}:
        omitted.update(_names(texts, passages))
    return Counting(method.lexicons, method.ngram, frozenset(omitted), features.MOST_NGRAMS)


def _names(texts: Sequence[str], passages: Passages) -> list[str]:
    """The words that take a capital within a sentence, and that the texts use unevenly.

    The second test spares "Mrs", "God" and the everyday nouns of German.
    """
    spelled = Counter(word for text in texts for word in _CAPITALISED.findall(text))
    capitalised: Counter[str] = Counter()
    for word, n in spelled.items():
        capitalised[folded(word, LATEST)] += n
    counts = features.words_by_text(passages)
    capitals = np.array([capitalised.get(word, 0) for word in passages.words])
    rates = features.rates_of(counts, counts.sum(axis=1))
    # With equal rates in k texts and no use elsewhere, this is k.
    users = rates.sum(axis=0) ** 2 / np.maximum(features.raised(rates, 2).sum(axis=0), 1e-30)
    is_name = (capitals > _LEAST_CAPITALISED * counts.sum(axis=0)) & (2 * users < len(texts) + 1)
    return [passages.words[i] for i in np.flatnonzero(is_name)]


def _pronouns(passages: Passages, notes: Notes) -> list[str]:
    """The list that is best represented among the texts' commonest words."""
    common = set(passages.commonest(_COMMON_WORDS))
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
