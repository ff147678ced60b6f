"""A trained attributor's contents, what it makes of disputed texts, and its file."""

import re
import zlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields, replace
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
import scipy.sparse as sp

from deciban.authorship.c45 import Tree
from deciban.authorship.calibration import UNSURE, Calibration, Verdicts
from deciban.authorship.corpus import FilePath, Works
from deciban.authorship.features import FEATURE_SETS, Counting, membership
from deciban.authorship.learners import Cosine, Delta, ScoredPassages, StyleScorer, WeightedSum
from deciban.authorship.method import LONGEST_NGRAM, SHORTEST_PASSAGE, Method
from deciban.authorship.passages import Passages
from deciban.authorship.training import CountedCorpus
from deciban.counts.saved import Arrays, Saved, expect
from deciban.errors import listing
from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.tokens import LATEST
from deciban.store import read_archive, write_archive
from deciban.store.values import decode, encode
from deciban.tables import Notes

_CONTENT = "attributor"
# This note is about the texts of one run, and would be false of the next run's.
_OF_ONE_RUN = re.compile(r"Left [\d,]+ disputed files? out")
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


def save(path: FilePath, styles: Styles, parameters: dict[str, Any], notes: list[str]) -> None:
    manifest = {
        "parameters": {name: encode(value) for name, value in parameters.items()},
        "notes": notes,
        "method": asdict(styles.method),
        "classes": encode(styles.classes),
        "background": encode(styles.background),
        "common": styles.common,
    }
    arrays: Arrays = {"rates": styles.rates, "extents": styles.extents}
    arrays |= {f"names/{name}": some for name, some in styles.names.items()}
    for name in "scorer", "calibration", "shingles":
        for field in fields(part := getattr(styles, name)):
            value = getattr(part, field.name)
            arrays[f"{name}/{field.name}"] = value if isinstance(value, list) else np.asarray(value)
    write_archive(path, _CONTENT, manifest, arrays)


def load(path: FilePath, expected: list[str]) -> tuple[Styles, dict[str, Any], list[str]]:
    """The styles, the parameters, which must be those `expected`, and the notes of training."""
    with read_archive(path, _CONTENT) as (data, saved):
        if "method" not in data:
            data, saved = _migrated(data, saved.as_dict())
        method = msgspec.convert(data["method"], Method)
        common = msgspec.convert(data["common"], dict[str, float])
        classes, background = decode(data["classes"]), decode(data["background"])
        parameters = {name: decode(value) for name, value in data["parameters"].items()}
        expect(1 <= method.tokeniser <= LATEST, "it was made with another tokeniser")
        expect(list(parameters) == expected, "its parameters are not an attributor's")
        expect(method.sets and set(method.sets) <= set(FEATURE_SETS), "its features are unknown")
        expect(method.passage_words >= SHORTEST_PASSAGE, "its passages are too short")
        expect(method.ngram in (None, *range(1, LONGEST_NGRAM + 1)), "its n-grams are too long")
        n_authors = len(classes) + len(background)
        distinct = len({*classes, *background}) == n_authors > 1
        expect(classes and distinct, "it lacks two distinct authors")
        names = {name: saved.strings(f"names/{name}") for name in method.sets}
        shape = n_authors, sum(map(len, names.values()))
        scorer = _scorer(saved.under("scorer/"), method.learner, *shape)
        calibration = _calibration(saved.under("calibration/"), n_authors)
        rates, extents = saved.counts("rates", *shape), saved.integers("extents", n_authors, 2)
        rest = rates, extents, common, Shingles.load(saved.under("shingles/"))
        styles = Styles(method, classes, background, names, scorer, calibration, *rest)
        return styles, parameters, [note for note in data["notes"] if not _OF_ONE_RUN.match(note)]


def _migrated(data: dict[str, Any], old: dict[str, Any]) -> tuple[dict[str, Any], Saved]:
    """A file of format 1 or 2 in today's layout, under which it answers as it did."""
    arrays = {
        name.replace("floors/", "calibration/").replace("fingerprints/", "shingles/"): array
        for name, array in old.items()
    }
    parameters = data["parameters"]
    if data["format"] == 1:
        # It counted every word, measured no error rates, and kept no shingles.
        parameters |= {"most_frequent": None, "culling": 0, "ngram": None}
        parameters |= {"keep_names": True, "keep_pronouns": True, "stop_words": None}
        for then, now in ("leanings", "biases"), ("sharpnesses", "slopes"), ("usuals", "scales"):
            arrays[f"calibration/{now}"] = arrays[f"calibration/{then}"]
        none = np.zeros(0, np.int64)
        arrays |= {"shingles/hashes": none, "shingles/works": none, "shingles/names": []}
        # Its Deltas measured texts of every length in the deviations of passages.
        arrays["scorer/work_deviations"] = arrays.get("scorer/deviations")
        arrays["scorer/sizes"] = np.ones(2)
    for name in "calibration/false_acceptances", "calibration/false_rejections":
        arrays[name] = np.asarray(arrays.get(name, 0 * arrays["calibration/sizes"]), np.float64)
    # They had no "unsure": whatever reached the floor was named.
    arrays["calibration/bars"] = arrays["calibration/floors"]
    arrays["calibration/confidence"] = np.array(0.0)
    for name in "outsiders", "works":
        arrays[f"calibration/{name}"] = np.array(data.get(f"{name}_tried", 0))
    return {"background": []} | data | {"method": data["recipe"]}, Saved(arrays)


def _scorer(saved: Saved, learner: str, n_authors: int, n_features: int) -> StyleScorer:
    if "children" in saved:
        return _tree(saved, n_authors, n_features)
    centroids = saved.floats("centroids", n_authors, n_features)
    if learner in ("delta", "cosine"):
        deviations, sizes = saved.floats("deviations", n_features), saved.floats("sizes", 2)
        of_works = saved.floats("work_deviations", n_features)
        expect(min(*sizes, deviations.min(), of_works.min()) > 0, "a deviation is not positive")
        parts = saved.floats("means", n_features), deviations, centroids, of_works, sizes
        return Delta(*parts) if learner == "delta" else Cosine(*parts)
    weights = saved.floats("weights", n_authors, n_features)
    return WeightedSum(saved.counts("power"), weights, saved.floats("biases", n_authors), centroids)


def _tree(saved: Saved, n_authors: int, n_features: int) -> Tree:
    features = saved.integers("features", None)
    n = len(features)
    children = saved.integers("children", n, 2)
    expect(n and ((features >= 0) & (features < n_features)).all(), "its tree lacks a feature")
    # Children follow their parent, so every walk ends.
    onward = ((children > np.arange(n)[:, None]) & (children < n)).all(axis=1)
    expect((onward | (children == -1).all(axis=1)).all(), "its tree is not a tree")
    return Tree(
        features, saved.floats("thresholds", n), children, saved.counts("votes", n, n_authors)
    )


def _calibration(saved: Saved, n_authors: int) -> Calibration:
    sizes = saved.floats("sizes", None)
    n = len(sizes)
    expect(n and sizes[0] > 0 and (np.diff(sizes) >= 0).all(), "its sizes are out of order")
    scales = saved.floats("scales", n, n_authors)
    expect((scales > 0).all(), "a scale of resemblance is not positive")
    biases, centres = (saved.floats(name, n, n_authors) for name in ("biases", "centres"))
    limits = saved.floats("floors", n), saved.floats("bars", n)
    errors = saved.counts("false_acceptances", n), saved.counts("false_rejections", n)
    slopes, confidence = saved.counts("slopes", n), float(saved.counts("confidence"))
    tried = int(saved.integers("outsiders")), int(saved.integers("works"))
    return Calibration(sizes, biases, slopes, centres, scales, *limits, *errors, confidence, *tried)
