"""From counted passages to a calibrated model, for all of a corpus or for one fold of it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from deciban.authorship.calibration import Calibration, Trials, calibrated, guessed
from deciban.authorship.corpus import Works
from deciban.authorship.features import Sparse, membership
from deciban.authorship.learners import LEARNERS, ScoredPassages, StyleScorer, TrainingSet, blocks
from deciban.authorship.method import Method
from deciban.authorship.passages import Passages
from deciban.errors import DecibanError, listing
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.tables import Notes
from deciban.tuning.folds import TRAIN_ONLY, splits, stratified_folds

_CALIBRATION_FOLDS, _OUTSIDER_FOLDS = 3, 5
_LEAST_SKILL = 0.3
_FRACTIONS, _FRAGMENTS_PER_FRACTION = (16, 8, 4, 2), 1000

#: The chosen columns of each feature set.
Columns = Mapping[str, Ints]


class CountedCorpus:
    """The counted rows of a corpus: its passages, work by work, and then fragments of some of them.

    Fragments are never trained on. They show how far a text shorter than a passage can be trusted.
    A fragment is `1 / fractions[i]` of passage `origins[i]`; a passage is its own origin.
    The first authors are the `candidates`, and any others the background.
    """

    def __init__(self, works: Works, passages: Passages, method: Method, notes: Notes) -> None:
        counting = method.counting(works.texts, works.author_names(), passages, notes)
        every = np.arange(len(passages))
        some = np.sort(np.random.default_rng(0).permutation(every)[:_FRAGMENTS_PER_FRACTION])
        self.origins = np.concatenate([every, np.tile(some, len(_FRACTIONS))])
        self.fractions = np.concatenate([np.ones_like(every), np.repeat(_FRACTIONS, len(some))])
        begins = passages.starts[self.origins]
        ends = begins + np.diff(passages.starts)[self.origins] // self.fractions
        rows = passages.stretches(
            list(zip(begins, ends, strict=True)), passages.owners[self.origins]
        )
        self.sets = replace(counting, passages=rows).count(method.sets)
        self.sizes, self.is_passage = np.maximum(rows.sizes, 1), self.fractions == 1
        self.works, self.authors = rows.owners, works.authors[rows.owners]
        self.method, self.candidates = method, len(works.classes)

    def choose(self, rows: Flags) -> dict[str, Ints]:
        """The columns of each feature set, judged on these rows' passages alone."""
        judged = rows & self.is_passage, self.authors, self.works
        return {name: self.method.chosen(name, some, *judged) for name, some in self.sets.items()}

    def counts(self, rows: Flags, columns: Columns) -> Sparse:
        at, sets = np.flatnonzero(rows), [(self.sets[n].counts, c) for n, c in columns.items()]
        # Joining side by side takes three times the room of the result, so few rows go at once.
        parts = [
            sp.hstack([counts[at[some]][:, chosen] for counts, chosen in sets], "csr")
            for some in blocks(len(at))
        ]
        return sp.vstack(parts, "csr")

    def scored(self, rows: Flags, columns: Columns, scorer: StyleScorer) -> ScoredPassages:
        return ScoredPassages(scorer, self.counts(rows, columns), self.sizes[rows])

    def training_set(self, rows: Flags, columns: Columns) -> TrainingSet:
        if not (counts := self.counts(rows := rows & self.is_passage, columns)).nnz:
            raise DecibanError(
                f"The known texts hold none of the features in {listing(columns)}. "
                "Choose other feature sets, such as 'words', cull less, or add text."
            )
        authors = np.unique(self.authors[rows], return_inverse=True)[1]
        return TrainingSet(counts, self.sizes[rows], authors, self.works[rows])

    def train(self, rows: Flags, notes: Notes) -> tuple[Columns, StyleScorer, Calibration, Floats]:
        """The last part is each author's uses of each chosen column per word."""
        known = self.training_set(rows, columns := self.choose(rows))
        scorer, by_author = LEARNERS[self.method.learner](known), membership(known.authors)
        rates = (by_author @ known.counts).toarray() / (by_author @ known.sizes)[:, None]
        scores = ScoredPassages(scorer, known.counts, known.sizes).scores
        average, usual_size = known.weights @ scores, float(np.median(known.sizes))
        del known  # The trials need its room.
        attested = self._works_per_author(rows, parts := self.works)
        if lacks_works := np.count_nonzero(attested > 1) < 2:
            # An author's only work then counts as three consecutive ones.
            lengths = np.bincount(parts[self.is_passage])
            place = self.origins - (np.cumsum(lengths) - lengths)[parts]
            parts = 3 * parts + (attested[self.authors] == 1) * (3 * place // lengths[parts])
        own = self._trials(parts, self._own_folds(rows, parts))
        longer = own[len(_FRACTIONS) :]
        if not longer or len(np.unique(longer[0].authors)) < 2:
            notes.add(
                "There is too little text to hold any out, so probabilities are not calibrated."
            )
            return columns, scorer, guessed(scores, usual_size), rates
        outside = self._trials(parts, self._outsider_folds(rows, columns, rates))
        if not all(len(level.sizes) for level in own[:1] + outside[:1]):
            own, outside = longer, outside[len(_FRACTIONS) :]
        found = calibrated(
            own, outside, len(own) - len(longer), average, attested[: self.candidates]
        )
        if lacks_works:
            # Part of a learned work is recognised far more easily than a new one, so these trials
            # tell neither how often a true author is missed, nor how low their new works can score.
            found = replace(found, works=0, floors=np.minimum(found.floors, 0))
            notes.add(
                "Fewer than two authors have a second work, so probabilities were calibrated on "
                "parts of the works that were trained on. They are too sure, and the answer is "
                "often 'unsure'. Add more works."
            )
        if longer[-1].skill() < _LEAST_SKILL:
            notes.add(
                "Known works that were held out went to their authors little more often than by "
                "chance, so no answer can be trusted. Add more text by each author."
            )
        return columns, scorer, found, rates

    def _works_per_author(self, rows: Flags, works: Ints) -> Ints:
        first = np.unique(works[rows], return_index=True)[1]
        return np.bincount(self.authors[rows][first], minlength=self.authors.max() + 1)

    def _own_folds(self, rows: Flags, parts: Ints) -> Iterator[tuple[Flags, Flags, Columns]]:
        """Each part is scored by a model of all the other folds."""
        plan = np.full(len(rows), TRAIN_ONLY)
        plan[rows] = work_folds(self.authors[rows], parts[rows], _CALIBRATION_FOLDS)
        for _, held in splits(plan):
            if any(map(len, (columns := self.choose(rows & ~held)).values())):
                yield rows & ~held, held, columns

    def _outsider_folds(
        self, rows: Flags, columns: Columns, rates: Floats
    ) -> Iterator[tuple[Flags, Flags, Columns]]:
        """Each author is scored by a model of two or more others."""
        for fold in range(min(len(rates), _OUTSIDER_FOLDS)):
            stays = np.arange(len(rates)) % _OUTSIDER_FOLDS != fold
            if stays.sum() > 1 and stays[: self.candidates].any() and rates[stays].any():
                yield rows & stays[self.authors], rows & ~stays[self.authors], columns

    def _trials(self, parts: Ints, folds: Iterable[tuple[Flags, Flags, Columns]]) -> list[Trials]:
        """The trials of all folds, by length."""
        levels = zip(*(self._tried(parts, *fold) for fold in folds), strict=True)
        return [Trials(*map(np.concatenate, zip(*level, strict=True))) for level in levels]

    def _tried(self, parts: Ints, learned: Flags, held: Flags, columns: Columns) -> list[Trials]:
        """Held-out fragments of each length, passages, runs of 2, 4, 8 and so on, and parts."""
        scorer = LEARNERS[self.method.learner](self.training_set(learned, columns))
        attested, levels = self._works_per_author(learned, parts), []

        def add(scores: Floats, sizes: Floats, at: Flags | Ints) -> None:
            of_all, authors = np.full((len(scores), len(attested)), np.nan), self.authors[at]
            of_all[:, attested > 0] = scores
            levels.append(Trials(of_all, sizes, authors, parts[at], attested[authors]))

        for fraction in _FRACTIONS:
            found = self.scored(at := held & (self.fractions == fraction), columns, scorer)
            add(found.scores, found.sizes.astype(np.float64), at)
        found = self.scored(at := held & self.is_passage, columns, scorer)
        lengths = np.unique(parts[(learned | held) & self.is_passage], return_counts=True)[1]
        for doubling in range(int(np.ceil(np.log2(np.median(lengths)))) + 1):
            groups = _runs(parts[at], 2**doubling)
            heads = np.flatnonzero(at)[np.unique(groups, return_index=True)[1]]
            add(*found.pooled(membership(groups)), heads)
        return levels


def work_folds(authors: Ints, works: Ints, n_folds: int) -> Ints:
    """A plan that deals out whole works author by author, and never tests an author's only one."""
    _, first, work = np.unique(works, return_index=True, return_inverse=True)
    plan, author_of = np.full(len(first), TRAIN_ONLY), authors[first]
    tested = np.bincount(author_of)[author_of] > 1
    plan[tested] = stratified_folds(author_of[tested], n_folds)
    return np.asarray(plan[work])


def _runs(works: Ints, length: int) -> Ints:
    """Group each work's passages into equal runs of at least `length`, or else into one.

    >>> _runs(np.array([0, 0, 0, 0, 0, 1]), 2).tolist()
    [0, 0, 0, 1, 1, 5]
    """
    _, first, work, counts = np.unique_all(works)
    place = np.arange(len(works)) - first[work]
    return np.asarray(first[work] + place * np.maximum(1, counts // length)[work] // counts[work])
