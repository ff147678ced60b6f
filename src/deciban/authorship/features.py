"""The feature sets: how each is counted in passages, and how its features are chosen."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.special import xlogy

from deciban.authorship.passages import Passages
from deciban.authorship.tagger import TAGS
from deciban.counts.vocabulary import Vocabulary
from deciban.kernels.arrays import Floats, Ints

Sparse: TypeAlias = Any
#: Each feature's name, and the phrases that count towards it, as tokens joined by spaces.
Lexicon: TypeAlias = dict[str, list[str]]


def tally(rows: Ints, columns: Ints, shape: tuple[int, int]) -> Sparse:
    """How often each pair of row and column occurs."""
    where = (rows.astype(np.int32, copy=False), columns.astype(np.int32, copy=False))
    return sp.csr_array((np.ones(len(rows), np.float32), where), shape=shape)


def raised(values: Sparse, power: float) -> Sparse:
    """Each value to a power. scipy's own method first spends longer sorting each row."""
    return sp.csr_array((values.data**power, values.indices.copy(), values.indptr), values.shape)


def membership(groups: Ints) -> Sparse:
    """The matrix that sums rows by group: (distinct groups, rows)."""
    distinct, index = np.unique(groups, return_inverse=True)
    return tally(index, np.arange(len(groups)), (len(distinct), len(groups)))


def rates_of(counts: Sparse, sizes: Ints | Floats) -> Sparse:
    """Each row's counts over its size."""
    rates = np.repeat(
        sizes.astype(np.result_type(counts.dtype, np.float32)), np.diff(counts.indptr)
    )
    np.divide(counts.data, rates, out=rates)
    return sp.csr_array((rates, counts.indices.copy(), counts.indptr), shape=counts.shape)


def totals_and_peaks(by_work: Sparse) -> tuple[Floats, Floats]:
    """Each feature's count in all the works, and in the one that uses it most."""
    uses, peaks = by_work.data.astype(np.float64), np.zeros(by_work.shape[1])
    np.maximum.at(peaks, by_work.indices, uses)
    return np.bincount(by_work.indices, uses, len(peaks)).astype(np.float64), peaks


def information_gain(counts: Sparse, authors: Ints) -> Floats:
    """The mutual information, in nats, of a passage's author and its holding each feature."""
    by_author = membership(authors)
    passages = by_author.sum(axis=1).astype(np.float64)[:, None]
    present = (by_author @ raised(counts, 0)).toarray().astype(np.float64)

    def entropy(table: Floats) -> Floats:
        """Of each column, times the column's sum."""
        sums = table.sum(axis=0)
        return np.asarray(xlogy(sums, sums) - xlogy(table, table).sum(axis=0))

    return (entropy(passages) - entropy(present) - entropy(passages - present)) / len(authors)


@dataclass(frozen=True)
class Counted:
    """The count of each named feature in each passage: (passages, features)."""

    names: NDArray[np.object_]
    counts: Sparse

    def columns(self, names: Sequence[str]) -> Sparse:
        """The counts of these features, which are zero for those that never occurred."""
        place = {name: i for i, name in enumerate(names)}
        found = np.array([place.get(name, -1) for name in self.names], np.int64)
        here = np.flatnonzero(found >= 0)
        return self.counts @ tally(here, found[here], (len(self.names), len(names)))


@dataclass(frozen=True)
class Counting:
    """Counts passages. `omitted` words are in no feature of the sets that are made of words."""

    passages: Passages
    lexicons: Mapping[str, Lexicon] = field(default_factory=dict)
    ngram: int | None = None
    omitted: Collection[str] = ()
    most_ngrams: int | None = None

    def count(self, sets: Collection[str]) -> dict[str, Counted]:
        return {name: FEATURE_SETS[name].count(self) for name in sets}

    def _ngrams(
        self, ids: Ints, names: Sequence[str], n: int, starts: Ints, joint: str = " "
    ) -> Counted:
        """The commonest runs of n tokens within a passage. None holds a token whose id is -1."""
        vocabulary = Vocabulary(names, n)
        columns = vocabulary.sequence_ids(ids, starts, grow=True).astype(np.int32, copy=False) + 1
        cells = np.ones(len(ids), np.float32), columns, starts.astype(np.int32)
        counts = sp.csr_array(cells, (len(starts) - 1, len(vocabulary) + 1))
        counts.sum_duplicates()
        kept = np.arange(len(vocabulary))
        if n > 1 and self.most_ngrams and len(kept) > self.most_ngrams:
            kept = np.argsort(-counts.sum(axis=0)[1:], kind="stable")[: self.most_ngrams]
        return Counted(np.array(vocabulary.spell(kept, joint), object), counts[:, kept + 1])

    def words(self, n: int | None = None, *, marks: bool = False) -> Counted:
        """Without `marks`, a run does not reach across one."""
        passages = self.passages
        is_kept = np.array([word not in self.omitted for word in passages.words], bool)
        ids = np.where((is_kept & (marks | passages.is_word))[passages.ids], passages.ids, -1)
        return self._ngrams(ids, passages.words, n or self.ngram or 1, passages.starts)

    def marks(self) -> Counted:
        ids = np.where(self.passages.is_word[self.passages.ids], -1, self.passages.ids)
        return self._ngrams(ids, self.passages.words, 1, self.passages.starts)

    def tags(self) -> Counted:
        tags = self.passages.tags.astype(np.int32)
        singles, pairs = (self._ngrams(tags, TAGS, n, self.passages.starts) for n in (1, 2))
        names = np.concatenate([singles.names, pairs.names])
        return Counted(names, sp.hstack([singles.counts, pairs.counts], "csr"))

    def characters(self) -> Counted:
        """Character n-grams of the tokens, with a space before, between and after them."""
        lines = [f" {line} " for line in self.passages.spelled()]
        letters = sorted(set(" ").union(*self.passages.words))
        id_of = np.zeros(ord(letters[-1]) + 1, np.int32)
        id_of[list(map(ord, letters))] = np.arange(len(letters))
        ids = id_of[np.frombuffer("".join(lines).encode("utf-32-le"), "<u4")]
        return self._ngrams(ids, letters, self.ngram or 3, np.cumsum([0, *map(len, lines)]), "")

    def listed(self, name: str) -> Counted:
        """A lexicon's features. Where phrases overlap, only the longest counts."""
        ids, starts, lexicon = self.passages.ids, self.passages.starts, self.lexicons[name]
        phrases = sorted(set().union(*lexicon.values()), key=lambda one: (-one.count(" "), one))
        word_ids = {word: i for i, word in enumerate(self.passages.words)}
        by_word = np.argsort(ids, kind="stable")
        edges = np.searchsorted(ids[by_word], np.arange(len(word_ids) + 1))
        free, phrase_at = np.ones(len(ids), bool), np.full(len(ids), -1, np.int32)
        for i, phrase in enumerate(phrases):
            parts = [word_ids.get(word, -1) for word in phrase.split(" ")]
            if -1 in parts:
                continue
            at = by_word[edges[parts[0]] : edges[parts[0] + 1]]
            at = at[at + len(parts) <= starts[starts.searchsorted(at, "right")]]
            for offset, part in enumerate(parts):
                at = at[(ids[at + offset] == part) & free[at + offset]]
            free[at[:, None] + np.arange(len(parts))] = False
            phrase_at[at] = i
        if name == "fw":  # Each of its features is one phrase.
            lexicon = {x: [x] for x in lexicon if not any(w in self.omitted for w in x.split(" "))}
        place = {phrase: i for i, phrase in enumerate(phrases)}
        links = [(place[one], i) for i, members in enumerate(lexicon.values()) for one in members]
        members, groups = np.array(links, np.int64).reshape(-1, 2).T
        summing = tally(members, groups, (len(phrases), len(lexicon)))
        found = self._ngrams(phrase_at, phrases, 1, starts)
        return Counted(np.array(list(lexicon), object), found.counts @ summing)


@dataclass(frozen=True)
class FeatureSet:
    """The features of greatest `merit`, `size` of them unless the user chooses otherwise.

    The merit is a feature's "total" count, its information "gain" among the commonest, or its
    "spread": the count outside the work that uses it most. That drops the subjects of single
    books, which say nothing about another book.
    """

    count: Callable[[Counting], Counted]
    merit: Literal["total", "gain", "spread"] = "total"
    size: int | None = None


FEATURE_SETS = {
    "fw": FeatureSet(lambda counting: counting.listed("fw")),
    "pos": FeatureSet(Counting.tags),
    "sfl": FeatureSet(lambda counting: counting.listed("sfl")),
    "cw": FeatureSet(Counting.words, "gain", 1000),
    "cng": FeatureSet(Counting.characters, "gain", 1000),
    "mfw": FeatureSet(Counting.words, "total", 1000),
    "mfc": FeatureSet(Counting.characters, "total", 1000),
    "words": FeatureSet(lambda counting: counting.words(1), "spread", 6000),
    "bigrams": FeatureSet(lambda counting: counting.words(2, marks=True), "spread", 8000),
    "punctuation": FeatureSet(Counting.marks, "spread", 100),
}


def shown(feature: str, feature_set: str) -> str:
    """Runs of characters begin and end with spaces, which have to be seen.

    >>> shown(" up", "cng"), shown("on the", "bigrams")
    ('␣up', 'on the')
    """
    return feature.replace(" ", "␣") if feature_set in ("cng", "mfc") else feature
