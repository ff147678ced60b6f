"""From counted passages to a calibrated model, for all of a corpus or for one fold of it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from deciban.authorship import calibration, features, verification
from deciban.authorship.calibration import Calibration
from deciban.authorship.corpus import Works
from deciban.authorship.features import FEATURE_SETS, Counted, Sparse, Usage, membership
from deciban.authorship.learners import LEARNERS, Sample, blocks, tempered_weights
from deciban.authorship.passages import Passages, spans
from deciban.authorship.pooling import Scored
from deciban.authorship.recipe import Recipe, counting_for
from deciban.authorship.scorers import Scorer
from deciban.authorship.trials import Trials
from deciban.authorship.verification import Floors
from deciban.errors import DecibanError, listing
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.tables import Notes

_CALIBRATION_FOLDS = 3
_OUTSIDER_FOLDS = 5
_LEAST_SKILL = 0.3
_FRACTIONS = (16, 8, 4, 2)
_FRAGMENTS_PER_FRACTION = 1000


@dataclass(frozen=True)
class Material:
    """The counted rows of a corpus: its passages, work by work, and then fragments of some of them.

    Fragments are never trained on. They show how far a text shorter than a passage can be trusted.
    A fragment is `1 / fractions[i]` of passage `origins[i]`; a passage is its own origin.
    The first authors are the `candidates`, and any others the background.
    """

    recipe: Recipe
    candidates: int
    counted: dict[str, Counted]
    sizes: Ints
    authors: Ints
    works: Ints
    fractions: Ints
    origins: Ints

    def counts(self, rows: Flags, columns: Mapping[str, Ints]) -> Sparse:
        at, sets = np.flatnonzero(rows), [(self.counted[n].counts, c) for n, c in columns.items()]
        # Joining side by side takes three times the room of the result, so few rows go at once.
        parts = [
            sp.hstack([counts[at[some]][:, chosen] for counts, chosen in sets], "csr")
            for some in blocks(len(at))
        ]
        return sp.vstack(parts, "csr")

    def scored(self, rows: Flags, columns: Mapping[str, Ints], scorer: Scorer) -> Scored:
        return Scored(scorer, self.counts(rows, columns), self.sizes[rows])


@dataclass(frozen=True)
class Trained:
    """`rates` holds each author's uses of each chosen column per word: (authors, features)."""

    columns: dict[str, Ints]
    scorer: Scorer
    calibration: Calibration
    floors: Floors
    rates: Floats
    notes: list[str]


def material(works: Works, passages: Passages, recipe: Recipe, notes: Notes) -> Material:
    """Count the passages of the works."""
    counting = counting_for(works.texts, works.author_names(), passages, recipe, notes)
    every = np.arange(len(passages))
    some = np.sort(np.random.default_rng(0).permutation(every)[:_FRAGMENTS_PER_FRACTION])
    origins = np.concatenate([every, np.tile(some, len(_FRACTIONS))])
    fractions = np.concatenate([np.ones_like(every), np.repeat(_FRACTIONS, len(some))])
    begins = passages.starts[origins]
    ends = begins + np.diff(passages.starts)[origins] // fractions
    rows = spans(passages, begins, ends, passages.owners[origins])
    counted = features.count(rows, recipe.sets, counting)
    sizes = np.maximum(rows.sizes, 1)
    authors, candidates = works.authors[rows.owners], len(works.classes)
    return Material(recipe, candidates, counted, sizes, authors, rows.owners, fractions, origins)


def folds(authors: Ints, works: Ints, most: int) -> Iterator[Flags]:
    """The rows of each fold. Works are dealt out author by author; an only work is in no fold."""
    distinct, first = np.unique(works, return_index=True)
    author_of = authors[first]
    dealt = distinct[np.argsort(author_of, kind="stable")]
    dealt = dealt[np.bincount(author_of)[np.sort(author_of)] > 1]
    for fold in range(min(most, len(dealt))):
        yield np.isin(works, dealt[fold::most])


def choose(material: Material, rows: Flags, sets: Iterable[str]) -> dict[str, Ints]:
    """The columns of each feature set, judged on these rows' passages alone."""
    rows, recipe, columns = rows & (material.fractions == 1), material.recipe, {}
    for name in sets:
        counted = material.counted[name]
        usage = Usage(counted.names, counted.counts, rows, material.authors, material.works)
        columns[name] = FEATURE_SETS[name].chosen(usage, recipe.most_frequent, recipe.culling)
    return columns


def sample(material: Material, rows: Flags, columns: Mapping[str, Ints]) -> Sample:
    rows = rows & (material.fractions == 1)
    counts = material.counts(rows, columns)
    if not counts.nnz:
        raise DecibanError(
            f"The known texts hold none of the features in {listing(columns)}. "
            "Choose other feature sets, such as 'words', cull less, or add text."
        )
    authors = np.unique(material.authors[rows], return_inverse=True)[1]
    return Sample(counts, material.sizes[rows], authors, material.works[rows])


def train(material: Material, rows: Flags) -> Trained:
    columns = choose(material, rows, material.counted)
    scorer, scores, rates = _learned(material, rows, columns)
    notes, parts = [], material.works
    attested = _works_per_author(material, rows, parts)
    if np.count_nonzero(attested > 1) < 2:
        parts = _in_thirds(material, rows)
        notes.append(
            "Fewer than two authors have a second work, so probabilities were calibrated on parts "
            "of the works that were trained on. They are too sure, and 'none of these' is said "
            "too readily. Add more works."
        )
    is_passage = rows & (material.fractions == 1)
    usual_length = np.median(np.unique(parts[is_passage], return_counts=True)[1])
    doublings = int(np.ceil(np.log2(usual_length))) + 1
    own = _own_trials(material, rows, parts, doublings)
    longer = own[len(_FRACTIONS) :]
    if not longer or len(np.unique(longer[0].authors)) < 2:
        notes = ["There is too little text to hold any out, so probabilities are not calibrated."]
        guess = calibration.guessed(scores, float(np.median(material.sizes[is_passage])))
        return Trained(columns, scorer, guess, verification.unmeasured(scores), rates, notes)
    if longer[-1].skill() < _LEAST_SKILL:
        notes.append(
            "Known works that were held out went to their authors little more often than by "
            "chance, so no answer can be trusted. Add more text by each author."
        )
    outside = _outsider_trials(material, rows, parts, doublings, columns, rates)
    if not all(len(level.sizes) for level in own[:1] + outside[:1]):
        own, outside = longer, outside[len(_FRACTIONS) :]
    found = calibration.calibrate(own[: -len(longer)], longer)
    floors = verification.measured(
        calibration.unbiased(own, found.biases),
        outside and calibration.unbiased(outside, found.biases),
        tempered_weights(material.authors[is_passage]) @ scores,
        attested[: material.candidates],
    )
    if parts is not material.works:
        # Part of a learned work is recognised far more easily than a new one.
        floors = replace(floors, works=0)
    return Trained(columns, scorer, found, floors, rates, notes)


def _learned(
    material: Material, rows: Flags, columns: Mapping[str, Ints]
) -> tuple[Scorer, Floats, Floats]:
    """The scorer, its scores of the passages that it learned, and each author's rates."""
    passages = sample(material, rows, columns)
    scorer = LEARNERS[material.recipe.learner](passages)
    by_author = membership(passages.authors)
    rates = (by_author @ passages.counts).toarray() / (by_author @ passages.sizes)[:, None]
    return scorer, Scored(scorer, passages.counts, passages.sizes).scores, rates


def _works_per_author(material: Material, rows: Flags, works: Ints) -> Ints:
    first = np.unique(works[rows], return_index=True)[1]
    return np.bincount(material.authors[rows][first], minlength=material.authors.max() + 1)


def _in_thirds(material: Material, rows: Flags) -> Ints:
    """Each row's work, where an author's only work counts as three consecutive ones."""
    works = material.works
    lengths = np.bincount(works[material.fractions == 1])
    place = material.origins - (np.cumsum(lengths) - lengths)[works]
    is_only = _works_per_author(material, rows, works)[material.authors] == 1
    return np.asarray(3 * works + is_only * (3 * place // lengths[works]))


def _own_trials(material: Material, rows: Flags, parts: Ints, doublings: int) -> list[Trials]:
    """Of each part, by a model that had learned only the author's other parts."""
    by_fold = []
    for fold in folds(material.authors[rows], parts[rows], _CALIBRATION_FOLDS):
        held = rows.copy()
        held[rows] = fold
        columns = choose(material, rows & ~held, material.counted)
        if any(map(len, columns.values())):
            by_fold.append(_tried(material, rows & ~held, held, parts, doublings, columns))
    return [Trials.joined(level) for level in zip(*by_fold, strict=True)]


def _outsider_trials(
    material: Material,
    rows: Flags,
    parts: Ints,
    doublings: int,
    columns: Mapping[str, Ints],
    rates: Floats,
) -> list[Trials]:
    """Of each author, by a model that had learned nothing of them. It needs two others."""
    authors, by_fold = np.arange(material.authors.max() + 1), []
    for fold in range(min(len(authors), _OUTSIDER_FOLDS)):
        stays = authors % _OUTSIDER_FOLDS != fold
        if stays.sum() > 1 and stays[: material.candidates].any() and rates[stays].any():
            learned = rows & stays[material.authors]
            by_fold.append(_tried(material, learned, rows & ~learned, parts, doublings, columns))
    return [Trials.joined(level) for level in zip(*by_fold, strict=True)]


def _tried(
    material: Material,
    learned: Flags,
    held: Flags,
    parts: Ints,
    doublings: int,
    columns: Mapping[str, Ints],
) -> list[Trials]:
    """Held-out fragments of each length, passages, runs of 2, 4, 8 and so on, and whole parts."""
    scorer = LEARNERS[material.recipe.learner](sample(material, learned, columns))
    attested = _works_per_author(material, learned, parts)

    def trials(scores: Floats, sizes: Floats, at: Flags | Ints) -> Trials:
        of_all, authors = np.full((len(scores), len(attested)), np.nan), material.authors[at]
        of_all[:, attested > 0] = scores
        return Trials(of_all, sizes, authors, parts[at], attested[authors])

    levels = []
    for fraction in _FRACTIONS:
        at = held & (material.fractions == fraction)
        found = material.scored(at, columns, scorer)
        levels.append(trials(found.scores, found.sizes.astype(np.float64), at))
    at = held & (material.fractions == 1)
    found = material.scored(at, columns, scorer)
    for doubling in range(doublings):
        groups = _runs(parts[at], 2**doubling)
        heads = np.flatnonzero(at)[np.unique(groups, return_index=True)[1]]
        levels.append(trials(*found.pooled(membership(groups)), heads))
    return levels


def _runs(works: Ints, length: int) -> Ints:
    """Group each work's passages into equal runs of at least `length`, or else into one.

    >>> _runs(np.array([0, 0, 0, 0, 0, 1]), 2).tolist()
    [0, 0, 0, 1, 1, 5]
    """
    _, first, work, counts = np.unique(
        works, return_index=True, return_inverse=True, return_counts=True
    )
    place = np.arange(len(works)) - first[work]
    return np.asarray(first[work] + place * np.maximum(1, counts // length)[work] // counts[work])
