"""A trained attributor's contents, and what it makes of disputed texts."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp

from deciban.authorship import features, training
from deciban.authorship.calibration import UNSURE, Calibration, Verdicts
from deciban.authorship.corpus import Works
from deciban.authorship.method import SHORTEST_PASSAGE, Method
from deciban.authorship.passages import Passages
from deciban.authorship.scorers import ScoredPassages, StyleScorer
from deciban.errors import listing
from deciban.kernels.arrays import Floats, Ints
from deciban.tables import Notes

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
        words = codes[ids[passages.is_word[ids] > 0]]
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
    names: dict[str, list[str]]
    scorer: StyleScorer
    calibration: Calibration
    rates: Floats
    extents: Ints
    common: dict[str, float]
    background: list[Any]
    shingles: Shingles

    @property
    def authors(self) -> list[Any]:
        return self.classes + self.background

    def scored(self, texts: list[str]) -> tuple[Passages, ScoredPassages]:
        passages = self.method.cut(texts)
        counts = sp.csr_array((0, self.rates.shape[1]))
        if len(passages):
            counting = features.Counting(self.method.lexicons, self.method.ngram)
            sets = features.count(passages, self.names, counting)
            counts = sp.hstack([sets[name].columns(n) for name, n in self.names.items()], "csr")
        return passages, ScoredPassages(self.scorer, counts, passages.sizes)

    def judged(
        self, passages: Passages, found: ScoredPassages, groups: Ints, n_groups: int
    ) -> tuple[Verdicts, list[str]]:
        """The verdict on each group of passages as one text, and any caution about it."""
        sizes = np.bincount(groups, passages.sizes, n_groups).astype(np.int64)
        blank = np.bincount(groups, found.counts.sum(axis=1), n_groups) == 0
        scores, common = np.zeros((n_groups, len(self.authors))), np.zeros(n_groups)
        if len(groups):
            scores[sizes > 0] = found.pooled(features.membership(groups))[0]
            common[: groups.max() + 1] = passages.share_of(self.common, groups)
        verdicts = self.calibration.verdicts(scores, np.maximum(sizes, 1), len(self.classes))
        verdicts.log_odds[blank] = verdicts.resemblances[blank] = 0
        verdicts.log_probabilities[blank] = -np.log(len(self.classes))
        usual = sum(self.common.values())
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
    corpus = training.count_corpus(works, passages, method, notes)
    shingles, common = Shingles.of(passages, works.names), passages.commonest(_COMMON_WORDS)
    words = np.bincount(works.authors[passages.owners], passages.sizes).astype(np.int64)
    # Square roots of rates depend on length, so known notes and tweets call for passages as short.
    size = int(np.clip(np.quantile(passages.sizes, 0.9), SHORTEST_PASSAGE, method.passage_words))
    del passages  # Training is where memory peaks.
    trained = training.train(corpus, np.ones(len(corpus.sizes), bool))
    for note in trained.notes:
        notes.add(note)
    if lone := works.lone_authors():
        notes.add(
            f"There is a single work by {listing(lone)}, so its subject cannot be told from its "
            "author's style, and their other works often get no name. Add a second work."
        )
    return Styles(
        replace(method, passage_words=size),
        works.classes,
        {name: list(corpus.sets[name].names[at]) for name, at in trained.columns.items()},
        trained.scorer,
        trained.calibration,
        trained.rates,
        np.column_stack([np.bincount(works.authors), words]),
        common,
        works.background,
        shingles,
    )
