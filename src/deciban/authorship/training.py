"""From counted passages to a calibrated model, for all of a corpus or for one fold of it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from deciban.authorship import features
from deciban.authorship.calibration import Calibration, Trials, calibrated, guessed
from deciban.authorship.corpus import Works
from deciban.authorship.features import FEATURE_SETS, Counted, Sparse, Usage, membership
from deciban.authorship.learners import LEARNERS, TrainingSet, tempered_weights
from deciban.authorship.method import Method, counting_for
from deciban.authorship.passages import Passages, spans
from deciban.authorship.scorers import ScoredPassages, StyleScorer, blocks
from deciban.errors import DecibanError, listing
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.tables import Notes
from deciban.tuning.folds import TRAIN_ONLY, splits, stratified_folds

_CALIBRATION_FOLDS = 3
_OUTSIDER_FOLDS = 5
_LEAST_SKILL = 0.3
_FRACTIONS = (16, 8, 4, 2)
_FRAGMENTS_PER_FRACTION = 1000


@dataclass(frozen=True)
class CountedCorpus:
    """The counted rows of a corpus: its passages, work by work, and then fragments of some of them.

    Fragments are never trained on. They show how far a text shorter than a passage can be trusted.
    A fragment is `1 / fractions[i]` of passage `origins[i]`; a passage is its own origin.
    The first authors are the `candidates`, and any others the background.
    """

    method: Method
    candidates: int
    sets: dict[str, Counted]
    sizes: Ints
    authors: Ints
    works: Ints
    fractions: Ints
    origins: Ints

    def counts(self, rows: Flags, columns: Mapping[str, Ints]) -> Sparse:
        at, sets = np.flatnonzero(rows), [(self.sets[n].counts, c) for n, c in columns.items()]
        # Joining side by side takes three times the room of the result, so few rows go at once.
        parts = [
            sp.hstack([counts[at[some]][:, chosen] for counts, chosen in sets], "csr")
            for some in blocks(len(at))
        ]
        return sp.vstack(parts, "csr")

    def scored(
        self, rows: Flags, columns: Mapping[str, Ints], scorer: StyleScorer
    ) -> ScoredPassages:
        return ScoredPassages(scorer, self.counts(rows, columns), self.sizes[rows])


@dataclass(frozen=True)
class Trained:
    """`rates` holds each author's uses of each chosen column per word: (authors, features)."""

    columns: dict[str, Ints]
    scorer: StyleScorer
    calibration: Calibration
    rates: Floats
    notes: list[str]


def count_corpus(works: Works, passages: Passages, method: Method, notes: Notes) -> CountedCorpus:
    """Count the passages of the works."""
    counting = counting_for(works.texts, works.author_names(), passages, method, notes)
    every = np.arange(len(passages))
    some = np.sort(np.random.default_rng(0).permutation(every)[:_FRAGMENTS_PER_FRACTION])
    origins = np.concatenate([every, np.tile(some, len(_FRACTIONS))])
    fractions = np.concatenate([np.ones_like(every), np.repeat(_FRACTIONS, len(some))])
    begins = passages.starts[origins]
    ends = begins + np.diff(passages.starts)[origins] // fractions
    rows = spans(passages, begins, ends, passages.owners[origins])
    counted = features.count(rows, method.sets, counting)
    sizes = np.maximum(rows.sizes, 1)
    authors, candidates = works.authors[rows.owners], len(works.classes)
    return CountedCorpus(
        method, candidates, counted, sizes, authors, rows.owners, fractions, origins
    )


def work_folds(authors: Ints, works: Ints, n_folds: int) -> Ints:
    """A plan that deals out whole works author by author, and never tests an author's only one."""
    _, first, work = np.unique(works, return_index=True, return_inverse=True)
    plan, author_of = np.full(len(first), TRAIN_ONLY), authors[first]
    tested = np.bincount(author_of)[author_of] > 1
    plan[tested] = stratified_folds(author_of[tested], n_folds)
    return np.asarray(plan[work])


def choose(corpus: CountedCorpus, rows: Flags, sets: Iterable[str]) -> dict[str, Ints]:
    """The columns of each feature set, judged on these rows' passages alone."""
    rows, method, columns = rows & (corpus.fractions == 1), corpus.method, {}
    for name in sets:
        counted = corpus.sets[name]
        usage = Usage(counted.names, counted.counts, rows, corpus.authors, corpus.works)
        columns[name] = FEATURE_SETS[name].chosen(usage, method.most_frequent, method.culling)
    return columns


def training_set(corpus: CountedCorpus, rows: Flags, columns: Mapping[str, Ints]) -> TrainingSet:
    rows = rows & (corpus.fractions == 1)
    counts = corpus.counts(rows, columns)
    if not counts.nnz:
        raise DecibanError(
            f"The known texts hold none of the features in {listing(columns)}. "
            "Choose other feature sets, such as 'words', cull less, or add text."
        )
    authors = np.unique(corpus.authors[rows], return_inverse=True)[1]
    return TrainingSet(counts, corpus.sizes[rows], authors, corpus.works[rows])


def train(corpus: CountedCorpus, rows: Flags) -> Trained:
    columns = choose(corpus, rows, corpus.sets)
    known = training_set(corpus, rows, columns)
    scorer, by_author = LEARNERS[corpus.method.learner](known), membership(known.authors)
    rates = (by_author @ known.counts).toarray() / (by_author @ known.sizes)[:, None]
    scores = ScoredPassages(scorer, known.counts, known.sizes).scores
    del known  # The trials need its room.
    notes, parts = [], corpus.works
    attested = _works_per_author(corpus, rows, parts)
    if np.count_nonzero(attested > 1) < 2:
        parts = _in_thirds(corpus, rows)
        notes.append(
            "Fewer than two authors have a second work, so probabilities were calibrated on parts "
            "of the works that were trained on. They are too sure, and the answer is often "
            "'unsure'. Add more works."
        )
    is_passage = rows & (corpus.fractions == 1)
    own = _own_trials(corpus, rows, parts)
    longer = own[len(_FRACTIONS) :]
    if not longer or len(np.unique(longer[0].authors)) < 2:
        notes = ["There is too little text to hold any out, so probabilities are not calibrated."]
        guess = guessed(scores, float(np.median(corpus.sizes[is_passage])))
        return Trained(columns, scorer, guess, rates, notes)
    if longer[-1].skill() < _LEAST_SKILL:
        notes.append(
            "Known works that were held out went to their authors little more often than by "
            "chance, so no answer can be trusted. Add more text by each author."
        )
    outside = _outsider_trials(corpus, rows, parts, columns, rates)
    if not all(len(level.sizes) for level in own[:1] + outside[:1]):
        own, outside = longer, outside[len(_FRACTIONS) :]
    average = tempered_weights(corpus.authors[is_passage]) @ scores
    found = calibrated(own, outside, len(own) - len(longer), average, attested[: corpus.candidates])
    if parts is not corpus.works:
        # Part of a learned work is recognised far more easily than a new one, so these trials
        # tell neither how often a true author is missed, nor how low their new works can score.
        found = replace(found, works=0, floors=np.minimum(found.floors, 0))
    return Trained(columns, scorer, found, rates, notes)


def _works_per_author(corpus: CountedCorpus, rows: Flags, works: Ints) -> Ints:
    first = np.unique(works[rows], return_index=True)[1]
    return np.bincount(corpus.authors[rows][first], minlength=corpus.authors.max() + 1)


def _in_thirds(corpus: CountedCorpus, rows: Flags) -> Ints:
    """Each row's work, where an author's only work counts as three consecutive ones."""
    works = corpus.works
    lengths = np.bincount(works[corpus.fractions == 1])
    place = corpus.origins - (np.cumsum(lengths) - lengths)[works]
    is_only = _works_per_author(corpus, rows, works)[corpus.authors] == 1
    return np.asarray(3 * works + is_only * (3 * place // lengths[works]))


def _own_trials(corpus: CountedCorpus, rows: Flags, parts: Ints) -> list[Trials]:
    """Trials by length, in which each part is scored by a model of all the other folds."""
    plan, by_fold = np.full(len(rows), TRAIN_ONLY), []
    plan[rows] = work_folds(corpus.authors[rows], parts[rows], _CALIBRATION_FOLDS)
    for _, held in splits(plan):
        columns = choose(corpus, rows & ~held, corpus.sets)
        if any(map(len, columns.values())):
            by_fold.append(_tried(corpus, rows & ~held, held, parts, columns))
    return [Trials.joined(level) for level in zip(*by_fold, strict=True)]


def _outsider_trials(
    corpus: CountedCorpus, rows: Flags, parts: Ints, columns: Mapping[str, Ints], rates: Floats
) -> list[Trials]:
    """Trials by length, in which each author is scored by a model of two or more others."""
    authors, by_fold = np.arange(corpus.authors.max() + 1), []
    for fold in range(min(len(authors), _OUTSIDER_FOLDS)):
        stays = authors % _OUTSIDER_FOLDS != fold
        if stays.sum() > 1 and stays[: corpus.candidates].any() and rates[stays].any():
            learned = rows & stays[corpus.authors]
            by_fold.append(_tried(corpus, learned, rows & ~learned, parts, columns))
    return [Trials.joined(level) for level in zip(*by_fold, strict=True)]


def _tried(
    corpus: CountedCorpus, learned: Flags, held: Flags, parts: Ints, columns: Mapping[str, Ints]
) -> list[Trials]:
    """Held-out fragments of each length, passages, runs of 2, 4, 8 and so on, and whole parts."""
    scorer = LEARNERS[corpus.method.learner](training_set(corpus, learned, columns))
    attested = _works_per_author(corpus, learned, parts)

    def trials(scores: Floats, sizes: Floats, at: Flags | Ints) -> Trials:
        of_all, authors = np.full((len(scores), len(attested)), np.nan), corpus.authors[at]
        of_all[:, attested > 0] = scores
        return Trials(of_all, sizes, authors, parts[at], attested[authors])

    levels = []
    for fraction in _FRACTIONS:
        at = held & (corpus.fractions == fraction)
        found = corpus.scored(at, columns, scorer)
        levels.append(trials(found.scores, found.sizes.astype(np.float64), at))
    at = held & (corpus.fractions == 1)
    found = corpus.scored(at, columns, scorer)
    lengths = np.unique(parts[(learned | held) & (corpus.fractions == 1)], return_counts=True)[1]
    for doubling in range(int(np.ceil(np.log2(np.median(lengths)))) + 1):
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
