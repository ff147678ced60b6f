"""What to count and how to learn from it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from deciban.authorship import learners, lexicons, omissions
from deciban.authorship.features import (
    FEATURE_SETS,
    MOST_FEATURES,
    MOST_NGRAMS,
    OF_NGRAMS,
    OF_WORDS,
    SIZED,
    Counting,
    named,
)
from deciban.authorship.files import FilePath
from deciban.authorship.lexicons import Lexicon
from deciban.authorship.passages import Passages, cut
from deciban.errors import DecibanError, listing
from deciban.families.options import whole
from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.tokens import LATEST
from deciban.tables import Notes

SHORTEST_PASSAGE = 20
LONGEST_NGRAM = 8
# Over half of English prose is function words. The same spellings are a tenth of German or French.
_LEAST_ENGLISH = 0.3


@dataclass(frozen=True)
class Recipe:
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


def recipe_of(
    *,
    features: str | Iterable[str],
    learner: str,
    passage_words: int,
    function_words: FilePath | Iterable[str] | None,
    trees: FilePath | None,
    most_frequent: int | None,
    culling: float,
    ngram: int | None,
    keep_names: bool,
    keep_pronouns: bool,
    stop_words: FilePath | Iterable[str] | None,
) -> Recipe:
    """Check an attributor's options, and read the word lists that they need."""
    names = named(features)
    if not isinstance(passage_words, Integral) or passage_words < SHORTEST_PASSAGE:
        raise DecibanError(
            f"Passages cannot be of {passage_words!r} words. "
            f"Give a whole number from {SHORTEST_PASSAGE} up."
        )
    if not isinstance(culling, Real) or not (culling == 0 or 1 <= float(culling) <= 100):
        raise DecibanError(f"culling is {culling!r}. Give a percentage from 1 to 100, or 0.")
    leaves_out = stop_words is not None or not keep_pronouns
    for what, is_given, suited in [
        ("A list of function words", function_words is not None, ["fw"]),
        ("An outline of trees", trees is not None, ["sfl"]),
        ("An n-gram size", ngram is not None, OF_NGRAMS),
        ("A number of features", most_frequent is not None, SIZED),
        ("Leaving words out", leaves_out, OF_WORDS),
    ]:
        if is_given and not set(suited) & set(names):
            raise DecibanError(
                f"{what} does not apply to {listing(names)}. "
                f"Add {' or '.join(suited)} to the features."
            )
    own = {"fw": function_words, "sfl": trees}
    lists = {"fw": lexicons.function_words(function_words)} if "fw" in names else {}
    lists |= {"sfl": lexicons.trees(trees)} if "sfl" in names else {}
    return Recipe(
        names,
        learners.named(learner),
        int(passage_words),
        lists,
        tuple(name for name in names if FEATURE_SETS[name].english and own.get(name) is None),
        None if most_frequent is None else whole(most_frequent, "most_frequent", 1, MOST_FEATURES),
        float(culling),
        None if ngram is None else whole(ngram, "ngram", 1, LONGEST_NGRAM),
        bool(keep_names),
        bool(keep_pronouns),
        () if stop_words is None else tuple(lexicons.stop_words(stop_words)),
        LATEST,
    )


def counting_for(
    texts: Sequence[str], owners: Sequence[Any], passages: Passages, recipe: Recipe, notes: Notes
) -> Counting:
    """How to count these known texts. Notes call each text by its name in `owners`."""
    if recipe.english:
        ids = {owner: i for i, owner in enumerate(dict.fromkeys(owners))}
        groups = np.array([ids[owner] for owner in owners])[passages.owners]
        shares = share_of(passages, lexicons.function_words(), groups)
        if foreign := [owner for owner, i in ids.items() if shares[i] < _LEAST_ENGLISH]:
            notes.add(
                f"The feature sets {listing(recipe.english)} are for English, which the texts of "
                f"{listing(foreign)} do not seem to be. Use the default features, which suit any "
                "language, or give your own word lists."
            )
    omitted = set(recipe.stop_words)
    if not recipe.keep_pronouns:
        omitted.update(omissions.pronouns(passages, notes))
    if not recipe.keep_names and set(recipe.sets) & set(OF_WORDS) - {"fw"}:
        omitted.update(omissions.names(texts, passages))
    return Counting(recipe.lexicons, recipe.ngram, frozenset(omitted), MOST_NGRAMS)


def share_of(passages: Passages, words: Iterable[str], groups: Ints) -> Floats:
    """How much of each group of passages is made of these words."""
    wanted = set(words)
    is_wanted = np.array([word in wanted for word in passages.words])
    found = np.add.reduceat(is_wanted[passages.ids], passages.starts[:-1], dtype=np.int32)
    return np.bincount(groups, found) / np.maximum(np.bincount(groups, passages.sizes), 1)
