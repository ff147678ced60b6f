"""A trained attributor's contents, and what it makes of disputed texts."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from deciban.authorship import features, training
from deciban.authorship.calibration import Calibration
from deciban.authorship.corpus import Works
from deciban.authorship.features import Counting
from deciban.authorship.fingerprints import Fingerprints
from deciban.authorship.passages import Passages
from deciban.authorship.pooling import Scored
from deciban.authorship.recipe import SHORTEST_PASSAGE, Recipe, share_of
from deciban.authorship.scorers import Scorer
from deciban.authorship.verification import Floors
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
    The authors are the candidates, who are the `classes`, and then the `background`.
    """

    recipe: Recipe
    classes: list[Any]
    names: dict[str, list[str]]
    scorer: Scorer
    calibration: Calibration
    floors: Floors
    rates: Floats
    extents: Ints
    common: dict[str, float]
    background: list[Any]
    fingerprints: Fingerprints

    @property
    def authors(self) -> list[Any]:
        return self.classes + self.background

    def log_probabilities(self, scores: Floats, sizes: Floats | Ints) -> Floats:
        return self.calibration.log_probabilities(scores, sizes, len(self.classes))


@dataclass(frozen=True)
class Verdicts:
    """One row per text. A `blank` text has none of the features, and so gives no evidence.

    `log_odds` are of all the authors, and `log_probabilities` of the candidates.
    """

    sizes: Ints
    log_odds: Floats
    log_probabilities: Floats
    resemblances: Floats
    floors: Floats
    passed: Flags
    blank: Flags
    foreign: Flags

    @property
    def outsiders(self) -> Flags:
        return self.blank | self.foreign | ~self.passed


def fitted(works: Works, recipe: Recipe, notes: Notes) -> Model:
    passages = recipe.cut(works.texts)
    material = training.material(works, passages, recipe, notes)
    fingerprints, common = Fingerprints.of(passages, works.names), _commonest(passages)
    words = np.bincount(works.authors[passages.owners], passages.sizes).astype(np.int64)
    # Square roots of rates depend on length, so known notes and tweets call for passages as short.
    size = int(np.clip(np.quantile(passages.sizes, 0.9), SHORTEST_PASSAGE, recipe.passage_words))
    del passages  # Training is where memory peaks.
    trained = training.train(material, np.ones(len(material.sizes), bool))
    for note in trained.notes:
        notes.add(note)
    if lone := works.lone_authors():
        notes.add(
            f"There is a single work by {listing(lone)}, so its subject cannot be told from its "
            "author's style, and their other works are often turned away. Add a second work."
        )
    return Model(
        replace(recipe, passage_words=size),
        works.classes,
        {name: list(material.counted[name].names[at]) for name, at in trained.columns.items()},
        trained.scorer,
        trained.calibration,
        trained.floors,
        trained.rates,
        np.column_stack([np.bincount(works.authors), words]),
        common,
        works.background,
        fingerprints,
    )


def _commonest(passages: Passages) -> dict[str, float]:
    size = len(passages.words)
    counts = sum(np.bincount(passages.ids[at], minlength=size) for at, _, _ in passages.batches())
    rates = counts * passages.is_word / passages.sizes.sum()
    commonest = np.argsort(-rates, kind="stable")[:_COMMON_WORDS]
    return {passages.words[i]: float(rates[i]) for i in commonest if rates[i]}


def scored(model: Model, texts: list[str]) -> tuple[Passages, Scored]:
    passages = model.recipe.cut(texts)
    counts = sp.csr_array((0, model.rates.shape[1]))
    if len(passages):
        counting = Counting(model.recipe.lexicons, model.recipe.ngram)
        counted = features.count(passages, model.names, counting)
        counts = sp.hstack([counted[name].columns(n) for name, n in model.names.items()], "csr")
    return passages, Scored(model.scorer, counts, passages.sizes)


def judged(
    model: Model, passages: Passages, found: Scored, groups: Ints, n_groups: int
) -> Verdicts:
    """Judge each group of passages as one text. A group may be empty."""
    calibration, candidates = model.calibration, len(model.classes)
    sizes = np.bincount(groups, passages.sizes, n_groups).astype(np.int64)
    blank = np.bincount(groups, found.counts.sum(axis=1), n_groups) == 0
    scores, common = np.zeros((n_groups, len(model.authors))), np.zeros(n_groups)
    if len(groups):
        scores[sizes > 0] = found.pooled(features.membership(groups))[0]
        common[: groups.max() + 1] = share_of(passages, model.common, groups)
    length = np.maximum(sizes, 1)
    log_odds = np.where(blank[:, None], 0, calibration.log_odds(scores, length))
    log_probabilities = model.log_probabilities(scores, length)
    log_probabilities[blank] = -np.log(candidates)
    resemblances, floors, passed = model.floors.judged(calibration, scores, length, candidates)
    resemblances[blank] = 0
    usual = sum(model.common.values())
    # A text has to be long enough for the lack of common words to mean something.
    foreign = (common < _LEAST_COMMON * usual) & (sizes * usual >= 15)
    return Verdicts(
        sizes, log_odds, log_probabilities, resemblances, floors, passed, blank, foreign
    )


def cautions(model: Model, verdicts: Verdicts, i: int, source: str | None) -> list[str]:
    """What the reader of text i's verdict should know. `source` is the known work that it is in."""
    size = int(verdicts.sizes[i])
    if source is not None:
        return [
            f"All or part of the text was trained on, in {source!r}, so the answer proves nothing. "
            "Take it out of the known texts, and train again."
        ]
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
