"""Authors' styles: learning them from known works, and judging disputed texts by them."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp

from deciban.authorship.calibration import (
    UNSURE,
    Calibration,
    Trials,
    Verdicts,
    calibrated,
    guessed,
)
from deciban.authorship.corpus import Works
from deciban.authorship.features import SHORTEST_PASSAGE, Counting, Method, Sparse, membership
from deciban.authorship.learners import LEARNERS, ScoredPassages, StyleScorer, TrainingSet, blocks
from deciban.authorship.passages import Passages
from deciban.counts.saved import Saved, expect
from deciban.errors import DecibanError, listing
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.tables import Notes
from deciban.tuning.folds import TRAIN_ONLY, splits, stratified_folds

_COMMON_WORDS = 50
# A text in the known language has the commonest words at well over this share of their usual rate.
_LEAST_COMMON = 0.25
_SHORT_TEXT = 100
_CAUTIONS = [
    "The text has no words, so every author is as likely as the next.",
    "The text has none of the known texts' features, so every author is as likely as the next.",
    "The text lacks the commonest words of the known texts, so it seems to be in another "
    "language. Its probabilities mean nothing.",
    "The text has only {} words, too few to show a style. Give several hundred.",
]
# Two works seldom share this many words in a row unless one copies the other.
_SHINGLE = 12
_BLOCK = 64
_MIXER = np.uint64(0x9E3779B97F4A7C15)
# Less than this is a quotation, and moves no verdict.
_LEAST_SHARE = 0.1
_CALIBRATION_FOLDS, _OUTSIDER_FOLDS = 3, 5
_LEAST_SKILL = 0.3
_FRACTIONS, _FRAGMENTS_PER_FRACTION = (16, 8, 4, 2), 1000

#: The chosen columns of each feature set.
Columns = Mapping[str, Ints]


@dataclass(frozen=True)
class Shingles:
    """Hashes of runs of words, which show that a text was trained on, though no text is kept.

    There is one from each block of a known work, in order, with the `works` that they come from.
    """

    hashes: Ints
    works: Ints
    names: list[str]

    @classmethod
    def of(cls, passages: Passages, names: list[str]) -> "Shingles":
        """Of texts that are the works with these names."""
        kept = [
            np.minimum.reduceat(hashes, np.arange(0, len(hashes), _BLOCK))
            for hashes in _hashed(passages, len(names))
        ]
        hashes, first = np.unique(np.concatenate(kept), return_index=True)
        return cls(hashes, np.repeat(np.arange(len(kept)), list(map(len, kept)))[first], names)

    @classmethod
    def load(cls, saved: Saved) -> "Shingles":
        hashes, names = saved.integers("hashes", None), saved.strings("names")
        works = saved.integers("works", len(hashes))
        expect(((works >= 0) & (works < len(names))).all(), "a shingle lacks its work")
        return cls(hashes, works, names)

    def sources(self, passages: Passages, n_texts: int) -> list[str | None]:
        """For each text that is in good part known, the work that it shares most with."""
        found: list[str | None] = [None] * n_texts
        if not len(self.hashes):
            return found
        for i, hashes in enumerate(_hashed(passages, n_texts)):
            places = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
            shared = places[self.hashes[places] == hashes]
            if len(shared) * _BLOCK > _LEAST_SHARE * len(hashes):
                found[i] = self.names[np.bincount(self.works[shared]).argmax()]
        return found


def _hashed(passages: Passages, n_texts: int) -> Iterator[Ints]:
    """For each text, the hash of every run of words."""
    codes = np.array([zlib.crc32(word.encode()) for word in passages.words], np.uint64)
    edges = passages.starts[np.searchsorted(passages.owners, np.arange(n_texts + 1))]
    for start, end in pairwise(edges):
        ids = passages.ids[start:end]
        words = codes[ids[passages.is_word[ids]]]
        hashes = np.zeros(max(len(words) - _SHINGLE + 1, 0), np.uint64)
        for offset in range(_SHINGLE):
            hashes += words[offset : offset + len(hashes)]
            hashes *= _MIXER
        yield hashes.view(np.int64)


@dataclass(frozen=True)
class Styles:
    """`names` lists each set's features, in the order of the columns of `rates` and the scorer.

    `rates` holds each author's uses per word, `extents` their numbers of works and words, and
    `common` the rates of the corpus's commonest words, by which another language is noticed.
    The authors are the candidates, who are the `classes`, and then the `background`.
    """

    method: Method
    classes: list[Any]
    background: list[Any]
    names: dict[str, list[str]]
    scorer: StyleScorer
    calibration: Calibration
    rates: Floats
    extents: Ints
    common: dict[str, float]
    shingles: Shingles

    @property
    def authors(self) -> list[Any]:
        return self.classes + self.background

    def scored(self, texts: list[str]) -> tuple[Passages, ScoredPassages]:
        passages = self.method.cut(texts)
        sets = Counting(passages, self.method.lexicons, self.method.ngram).count(self.names)
        counts = sp.hstack([sets[name].columns(some) for name, some in self.names.items()], "csr")
        return passages, ScoredPassages(self.scorer, counts, passages.sizes)

    def judged(
        self, passages: Passages, found: ScoredPassages, groups: Ints, n_groups: int
    ) -> tuple[Verdicts, list[str]]:
        """The verdict on each group of passages as one text, and any caution about it."""
        sizes = np.bincount(groups, passages.sizes, n_groups).astype(np.int64)
        blank = np.bincount(groups, found.counts.sum(axis=1), n_groups) == 0
        scores = np.zeros((n_groups, len(self.authors)))
        if len(groups):
            scores[sizes > 0] = found.pooled(membership(groups))[0]
        verdicts = self.calibration.verdicts(scores, np.maximum(sizes, 1), len(self.classes))
        verdicts.log_odds[blank] = verdicts.resemblances[blank] = 0
        verdicts.log_probabilities[blank] = -np.log(len(self.classes))
        usual, common = sum(self.common.values()), passages.share_of(self.common, groups, n_groups)
        # A text has to be long enough for the lack of common words to mean something.
        foreign = (common < _LEAST_COMMON * usual) & (sizes * usual >= 15)
        verdicts.answers[blank | foreign] = UNSURE
        short = sizes < min(_SHORT_TEXT, self.method.passage_words / 2)
        cautions = np.select([sizes == 0, blank, foreign, short], _CAUTIONS, "").tolist()
        return verdicts, [said.format(n) for said, n in zip(cautions, sizes, strict=True)]

    def verdicts(
        self, passages: Passages, found: ScoredPassages, n_texts: int
    ) -> tuple[Verdicts, list[str]]:
        """`judged` for whole texts, which also notices those that were trained on."""
        verdicts, cautions = self.judged(passages, found, passages.owners, n_texts)
        for i, source in enumerate(self.shingles.sources(passages, n_texts)):
            if source is not None:
                cautions[i] = (
                    f"All or part of the text was trained on, in {source!r}, so the answer proves "
                    "nothing. Take it out of the known texts, and train again."
                )
        return verdicts, cautions


def fitted(works: Works, method: Method, notes: Notes) -> Styles:
    passages = method.cut(works.texts)
    corpus = CountedCorpus(works, passages, method, notes)
    shingles, common = Shingles.of(passages, works.names), passages.commonest(_COMMON_WORDS)
    words = np.bincount(works.authors[passages.owners], passages.sizes).astype(np.int64)
    # Square roots of rates depend on length, so known notes and tweets call for passages as short.
    size = int(np.clip(np.quantile(passages.sizes, 0.9), SHORTEST_PASSAGE, method.passage_words))
    del passages  # Training is where memory peaks.
    columns, scorer, calibration, rates = corpus.train(np.ones(len(corpus.sizes), bool), notes)
    if lone := works.lone_authors():
        notes.add(
            f"There is a single work by {listing(lone)}, so its subject cannot be told from its "
            "author's style, and their other works often get no name. Add a second work."
        )
    names = {name: list(corpus.sets[name].names[at]) for name, at in columns.items()}
    extents = np.column_stack([np.bincount(works.authors), words])
    method, authors = replace(method, passage_words=size), (works.classes, works.background)
    return Styles(method, *authors, names, scorer, calibration, rates, extents, common, shingles)


class CountedCorpus:
    """The counted rows of a corpus: its passages, work by work, and then fragments of some of them.

    Fragments are never trained on. They show how far a text shorter than a passage can be trusted.
    A fragment is `1 / fractions[i]` of passage `origins[i]`; a passage is its own origin.
    The first authors are the `candidates`, and any others the background.
    """

    def __init__(self, works: Works, passages: Passages, method: Method, notes: Notes) -> None:
        names = [(works.classes + works.background)[author] for author in works.authors]
        counting = method.counting(works.texts, names, passages, notes)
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
