"""A trained attributor's contents, and what it makes of disputed texts."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from deciban.authorship import features
from deciban.authorship.calibration import Calibration
from deciban.authorship.corpus import Works
from deciban.authorship.passages import Passages
from deciban.authorship.pooling import Scored
from deciban.authorship.recipe import SHORTEST_PASSAGE, Recipe, prepared, share_of
from deciban.authorship.scorers import Scorer
from deciban.authorship.training import train
from deciban.errors import listing
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.tables import Notes

_COMMON_WORDS = 50
# A text in the known language has the commonest words at well over this share of their usual rate.
_LEAST_COMMON = 0.25
SHORT_TEXT = 100


@dataclass(frozen=True)
class Model:
    """`names` lists each set's features, in the order of the columns of `rates` and the scorer.

    `rates` holds each author's uses per word, `extents` their numbers of works and words, and
    `common` the rates of the corpus's commonest words, by which another language is noticed.
    """

    recipe: Recipe
    classes: list[Any]
    names: dict[str, list[str]]
    scorer: Scorer
    calibration: Calibration
    rates: Floats
    extents: Ints
    common: dict[str, float]


@dataclass(frozen=True)
class Verdicts:
    """One row per text. A `blank` text has none of the features, and so gives no evidence."""

    sizes: Ints
    log_probabilities: Floats
    resemblances: Floats
    floors: Floats
    blank: Flags
    foreign: Flags

    @property
    def outsiders(self) -> Flags:
        return self.blank | self.foreign | (self.resemblances < self.floors)


def fitted(works: Works, recipe: Recipe, notes: Notes) -> Model:
    passages, material = prepared(works, recipe, notes)
    trained = train(material, np.ones(len(material.sizes), bool), recipe.learner)
    for note in trained.notes:
        notes.add(note)
    if lone := works.lone_authors():
        notes.add(
            f"There is a single work by {listing(lone)}, so its subject cannot be told from its "
            "author's style. Add a second work."
        )
    names = {name: list(material.counted[name].names[at]) for name, at in trained.columns.items()}
    words = np.bincount(works.authors[passages.owners], passages.sizes).astype(np.int64)
    rates = np.bincount(passages.ids) * passages.is_word[: passages.ids.max() + 1] / words.sum()
    commonest = np.argsort(-rates, kind="stable")[:_COMMON_WORDS]
    # Square roots of rates depend on length, so known notes and tweets call for passages as short.
    size = int(np.clip(np.quantile(passages.sizes, 0.9), SHORTEST_PASSAGE, recipe.passage_words))
    return Model(
        replace(recipe, passage_words=size),
        works.classes,
        names,
        trained.scorer,
        trained.calibration,
        trained.rates,
        extents=np.column_stack([np.bincount(works.authors), words]),
        common={passages.words[i]: float(rates[i]) for i in commonest if rates[i]},
    )


def scored(model: Model, texts: list[str]) -> tuple[Passages, Scored]:
    passages = model.recipe.cut(texts)
    counts = sp.csr_array((0, model.rates.shape[1]))
    if len(passages):
        counted = features.count(passages, model.names, model.recipe.lexicons)
        counts = sp.hstack([counted[name].columns(n) for name, n in model.names.items()], "csr")
    return passages, Scored(model.scorer, counts, passages.sizes)


def judged(
    model: Model, passages: Passages, found: Scored, groups: Ints, n_groups: int
) -> Verdicts:
    """Judge each group of passages as one text. A group may be empty."""
    calibration, n_authors = model.calibration, len(model.classes)
    sizes = np.bincount(groups, passages.sizes, n_groups).astype(np.int64)
    blank = np.bincount(groups, found.counts.sum(axis=1), n_groups) == 0
    scores, common = np.zeros((n_groups, n_authors)), np.zeros(n_groups)
    if len(groups):
        scores[sizes > 0] = found.pooled(features.membership(groups))[0]
        common[: groups.max() + 1] = share_of(passages, model.common, groups)
    length = np.maximum(sizes, 1)
    log_probabilities = calibration.log_probabilities(scores, length)
    log_probabilities[blank] = -np.log(n_authors)
    resemblances = np.where(blank, 0, calibration.resemblance(scores, length))
    usual = sum(model.common.values())
    # A text has to be long enough for the lack of common words to mean something.
    foreign = (common < _LEAST_COMMON * usual) & (sizes * usual >= 15)
    floors = calibration.floor(length)
    return Verdicts(sizes, log_probabilities, resemblances, floors, blank, foreign)


def cautions(model: Model, verdicts: Verdicts, i: int) -> list[str]:
    """What the reader of text i's verdict should know."""
    size = int(verdicts.sizes[i])
    if verdicts.blank[i]:
        lack = "none of the features of the known texts" if size else "no words"
        return [f"The text has {lack}, so every author is as likely as the next."]
    if verdicts.foreign[i]:
        return [
            "The text lacks the commonest words of the known texts, so it seems to be in another "
            "language. Its probabilities mean nothing."
        ]
    if size < min(SHORT_TEXT, model.recipe.passage_words / 2):
        return [
            f"The text has only {size} word{'s' * (size > 1)}, too few to show a style. "
            "Expect a reliable answer from several hundred."
        ]
    return []
