"""What to count and how to learn from it, and a corpus made ready accordingly."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from deciban.authorship import features, learners, lexicons
from deciban.authorship.corpus import Works
from deciban.authorship.features import FEATURE_SETS
from deciban.authorship.files import FilePath
from deciban.authorship.lexicons import Lexicon
from deciban.authorship.passages import Passages, cut
from deciban.authorship.training import Material, material
from deciban.errors import DecibanError, listing
from deciban.kernels.arrays import Floats, Ints
from deciban.tables import Notes

SHORTEST_PASSAGE = 20
# Over half of English prose is function words. The same spellings are a tenth of German or French.
_LEAST_ENGLISH = 0.3


@dataclass(frozen=True)
class Recipe:
    """`english` names the feature sets that hold for English only: not those with a user's list."""

    sets: tuple[str, ...]
    learner: str
    passage_words: int
    lexicons: dict[str, Lexicon]
    english: tuple[str, ...] = ()

    def cut(self, texts: list[str]) -> Passages:
        return cut(texts, self.passage_words, tagged="pos" in self.sets)


def recipe_of(
    sets: str | Iterable[str],
    learner: str,
    passage_words: int,
    function_words: FilePath | Iterable[str] | None,
    trees: FilePath | None,
) -> Recipe:
    """Check an attributor's options, and read the word lists that they need."""
    names = features.named(sets)
    if not isinstance(passage_words, Integral) or passage_words < SHORTEST_PASSAGE:
        raise DecibanError(
            f"Passages cannot be of {passage_words!r} words. "
            f"Give a whole number from {SHORTEST_PASSAGE} up."
        )
    own = {"fw": function_words, "sfl": trees}
    for name, given in own.items():
        if given is not None and name not in names:
            raise DecibanError(
                f"A word list was given for the feature set {name!r}, which is not in use. "
                f"Add {name} to the features."
            )
    lists = {"fw": lexicons.function_words(function_words)} if "fw" in names else {}
    lists |= {"sfl": lexicons.trees(trees)} if "sfl" in names else {}
    english = tuple(n for n in names if FEATURE_SETS[n].english and own.get(n) is None)
    return Recipe(names, learners.named(learner), int(passage_words), lists, english)


def prepared(works: Works, recipe: Recipe, notes: Notes) -> tuple[Passages, Material]:
    passages = recipe.cut(works.texts)
    if recipe.english:
        shares = share_of(passages, lexicons.function_words(), works.authors[passages.owners])
        if foreign := [works.classes[i] for i in np.flatnonzero(shares < _LEAST_ENGLISH)]:
            notes.add(
                f"The feature sets {listing(recipe.english)} are for English, which the texts of "
                f"{listing(foreign)} do not seem to be. Use the default features, which suit any "
                "language, or give your own word lists."
            )
    return passages, material(passages, works.authors, recipe.sets, recipe.lexicons)


def share_of(passages: Passages, words: Iterable[str], groups: Ints) -> Floats:
    """How much of each group of passages is made of these words."""
    wanted = set(words)
    is_wanted = np.array([word in wanted for word in passages.words])
    found = np.add.reduceat(is_wanted[passages.ids], passages.starts[:-1], dtype=np.int64)
    return np.bincount(groups, found) / np.maximum(np.bincount(groups, passages.sizes), 1)
