"""From counted passages to a calibrated model, for all of a corpus or for one fold of it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from deciban.authorship import calibration, features
from deciban.authorship.calibration import Calibration, Trials
from deciban.authorship.features import FEATURE_SETS, Counted, Sparse, membership
from deciban.authorship.learners import LEARNERS, Sample
from deciban.authorship.lexicons import Lexicon
from deciban.authorship.passages import Passages, spans
from deciban.authorship.pooling import Scored
from deciban.authorship.scorers import Scorer
from deciban.errors import DecibanError, listing
from deciban.kernels.arrays import Flags, Floats, Ints

_CALIBRATION_FOLDS = 3
_LEAST_SKILL = 0.3
_SCRAP_FRACTIONS = (16, 8, 4, 2)
_SCRAPS_PER_FRACTION = 1000


@dataclass(frozen=True)
class Material:
    """The counted rows of a corpus: its passages, work by work, and then scraps of some of them.

    Scraps are never trained on. They show how far a text shorter than a passage can be trusted.
    A scrap is `1 / fractions[i]` of passage `origins[i]`; a passage is its own origin.
    """

    counted: dict[str, Counted]
    sizes: Ints
    authors: Ints
    works: Ints
    fractions: Ints
    origins: Ints

    def counts(self, rows: Flags, columns: Mapping[str, Ints]) -> Sparse:
        blocks = [self.counted[name].counts[rows][:, chosen] for name, chosen in columns.items()]
        return sp.hstack(blocks, "csr")

    def scored(self, rows: Flags, columns: Mapping[str, Ints], scorer: Scorer) -> Scored:
        return Scored(scorer, self.counts(rows, columns), self.sizes[rows])


@dataclass(frozen=True)
class Trained:
    """`rates` holds each author's uses of each chosen column per word: (authors, features)."""

    columns: dict[str, Ints]
    scorer: Scorer
    calibration: Calibration
    rates: Floats
    notes: list[str]


def material(
    passages: Passages, authors: Ints, sets: Sequence[str], lexicons: Mapping[str, Lexicon]
) -> Material:
    """Count the passages of works, where work i is by `authors[i]`."""
    every = np.arange(len(passages))
    some = np.sort(np.random.default_rng(0).permutation(every)[:_SCRAPS_PER_FRACTION])
    origins = np.concatenate([every, np.tile(some, len(_SCRAP_FRACTIONS))])
    fractions = np.concatenate([np.ones_like(every), np.repeat(_SCRAP_FRACTIONS, len(some))])
    begins = passages.starts[origins]
    ends = begins + np.diff(passages.starts)[origins] // fractions
    rows = spans(passages, begins, ends, passages.owners[origins])
    counted = features.count(rows, sets, lexicons)
    sizes = np.maximum(rows.sizes, 1)
    return Material(counted, sizes, authors[rows.owners], rows.owners, fractions, origins)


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
    rows = rows & (material.fractions == 1)
    return {
        name: FEATURE_SETS[name].choose(
            replace(material.counted[name], counts=material.counted[name].counts[rows]),
            material.authors[rows],
            material.works[rows],
        )
        for name in sets
    }


def sample(material: Material, rows: Flags, columns: Mapping[str, Ints]) -> Sample:
    rows = rows & (material.fractions == 1)
    counts = material.counts(rows, columns)
    if not counts.nnz:
        raise DecibanError(
            f"The known texts hold none of the features in {listing(columns)}. "
            "Choose other feature sets, such as 'words', or add text."
        )
    return Sample(counts, material.sizes[rows], material.authors[rows], material.works[rows])


def train(material: Material, rows: Flags, learner: str) -> Trained:
    columns = choose(material, rows, material.counted)
    passages = sample(material, rows, columns)
    scorer = LEARNERS[learner](passages)
    by_author = membership(passages.authors).astype(np.float64)
    rates = (by_author @ passages.counts).toarray() / (by_author @ passages.sizes)[:, None]

    notes = []
    parts = material.works
    if np.count_nonzero(_works_per_author(material, rows) > 1) < 2:
        parts = _in_thirds(material, rows)
        notes.append(
            "Fewer than two authors have a second work, so probabilities were calibrated on parts "
            "of the works that were trained on. They are too sure, and 'none of these' is said too "
            "readily. Add more works."
        )
    levels = _held_out(material, rows, parts, learner)
    scraps, longer = levels[: len(_SCRAP_FRACTIONS)], levels[len(_SCRAP_FRACTIONS) :]
    if longer and len(np.unique(longer[0].authors)) > 1:
        scraps = [level for level in scraps if len(level.sizes)]
        if longer[-1].skill() < _LEAST_SKILL:
            notes.append(
                "Known works that were held out went to their authors little more often than by "
                "chance, so no answer can be trusted. Add more text by each author."
            )
        return Trained(columns, scorer, calibration.calibrate(scraps, longer), rates, notes)
    notes = ["There is too little text to hold any out, so probabilities are not calibrated."]
    guess = calibration.guessed(scorer.scores(passages.rates), float(np.median(passages.sizes)))
    return Trained(columns, scorer, guess, rates, notes)


def _works_per_author(material: Material, rows: Flags) -> Ints:
    first = np.unique(material.works[rows], return_index=True)[1]
    return np.bincount(material.authors[rows][first])


def _in_thirds(material: Material, rows: Flags) -> Ints:
    """Each row's work, where an author's only work counts as three consecutive ones."""
    works = material.works
    lengths = np.bincount(works[material.fractions == 1])
    place = material.origins - (np.cumsum(lengths) - lengths)[works]
    is_only = _works_per_author(material, rows)[material.authors] == 1
    return np.asarray(3 * works + is_only * (3 * place // lengths[works]))


def _held_out(material: Material, rows: Flags, parts: Ints, learner: str) -> list[Trials]:
    """Scraps of each length, passages, runs of 2, 4, 8 and so on, and at last whole parts.

    Each is scored by a model that had not seen its part.
    """
    is_passage, by_fold = material.fractions == 1, []
    usual_length = np.median(np.unique(parts[rows & is_passage], return_counts=True)[1])
    for fold in folds(material.authors[rows], parts[rows], _CALIBRATION_FOLDS):
        held = rows.copy()
        held[rows] = fold
        columns = choose(material, rows & ~held, material.counted)
        if not any(map(len, columns.values())):
            continue
        scorer, levels = LEARNERS[learner](sample(material, rows & ~held, columns)), []
        for fraction in _SCRAP_FRACTIONS:
            at = held & (material.fractions == fraction)
            found = material.scored(at, columns, scorer)
            sizes = found.sizes.astype(np.float64)
            levels.append(Trials(found.scores, sizes, material.authors[at], parts[at]))
        at = held & is_passage
        found = material.scored(at, columns, scorer)
        for doubling in range(int(np.ceil(np.log2(usual_length))) + 1):
            groups = _runs(parts[at], 2**doubling)
            heads = np.flatnonzero(at)[np.unique(groups, return_index=True)[1]]
            scores, sizes = found.pooled(membership(groups))
            levels.append(Trials(scores, sizes, material.authors[heads], parts[heads]))
        by_fold.append(levels)
    return [Trials.joined(level) for level in zip(*by_fold, strict=True)]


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
