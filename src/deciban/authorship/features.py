"""The feature sets: how each is counted in passages, and how its features are chosen."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.special import xlogy

from deciban.authorship.lexicons import Lexicon
from deciban.authorship.passages import Passages
from deciban.authorship.tagger import TAGS
from deciban.counts.vocabulary import Vocabulary
from deciban.errors import DecibanError, suggestion
from deciban.kernels.arrays import Flags, Floats, Ints

Sparse: TypeAlias = Any

_CANDIDATES = 10_000
MOST_FEATURES = 50_000
#: Most distinct n-grams occur once. Only the commonest have a chance of being chosen.
MOST_NGRAMS = 4 * MOST_FEATURES


@dataclass(frozen=True)
class Counting:
    """How to count. `omitted` words are in no feature of the sets that are made of words."""

    lexicons: Mapping[str, Lexicon] = field(default_factory=dict)
    ngram: int | None = None
    omitted: frozenset[str] = frozenset()
    most_ngrams: int | None = None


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
class Usage:
    """The training passages' counts of a set's features, with their authors and works."""

    names: NDArray[np.object_]
    counts: Sparse
    rows: Flags
    authors: Ints
    works: Ints

    @cached_property
    def by_work(self) -> Sparse:
        """(works, features)"""
        work = np.unique(self.works[self.rows], return_inverse=True)[1]
        shape = work.max() + 1, len(self.rows)
        return tally(work, np.flatnonzero(self.rows), shape) @ self.counts

    @cached_property
    def totals(self) -> Floats:
        return totals_and_peaks(self.by_work)[0]

    def culled(self, percent: float) -> Ints:
        """The features that occur, and in at least this share of the works."""
        users = np.bincount(self.by_work.indices, minlength=len(self.names))
        return np.flatnonzero((users > 0) & (100 * users >= percent * self.by_work.shape[0]))


@dataclass(frozen=True)
class FeatureSet:
    """`choose` gives the best columns among some. A set without a `size` is a fixed list."""

    count: Callable[[Passages, Counting], Counted]
    choose: Callable[[Usage, Ints, int], Ints]
    size: int | None = None
    english: bool = False

    def chosen(self, usage: Usage, size: int | None, culling: float) -> Ints:
        most = (size or self.size) if self.size else len(usage.names)
        return self.choose(usage, usage.culled(culling), most)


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


def _counted(passages: Passages, ids: Ints, names: Sequence[str], wanted: Ints) -> Counted:
    """Count the tokens whose ids are `wanted`, under the names of those. An id may be -1."""
    column_of = np.full(max(ids.max(initial=0), wanted.max(initial=0)) + 2, -1, np.int32)
    column_of[wanted] = np.arange(len(wanted))
    blocks = []
    for tokens, rows, n_rows in passages.batches():
        columns = column_of[ids[tokens]]
        counts = columns >= 0
        # Counting by column first leaves each row in order, for less than sorting costs.
        ones, where = np.ones(counts.sum(), np.float32), (rows[counts], columns[counts])
        blocks.append(sp.csc_array((ones, where), shape=(n_rows, len(wanted))).tocsr())
    return Counted(np.array(names, object), sp.vstack(blocks, "csr"))


def _ngrams(
    passages: Passages, ids: Ints, names: Sequence[str], n: int, most: int | None, joint: str = " "
) -> Counted:
    """The `most` common runs of n tokens within a passage. None holds a token whose id is -1."""
    vocabulary, runs = Vocabulary(names, n), np.empty(len(ids), np.int32)
    for tokens, rows, n_rows in passages.batches():
        starts = np.searchsorted(rows, np.arange(n_rows + 1))
        runs[tokens] = vocabulary.sequence_ids(ids[tokens], starts, grow=True)
    kept = np.arange(len(vocabulary))
    if n > 1 and most is not None and len(kept) > most:
        totals = np.zeros(len(kept) + 1, np.int64)
        np.add.at(totals, runs, 1)
        kept = np.argsort(-totals[:-1], kind="stable")[:most]
    return _counted(passages, runs, vocabulary.spell(kept, joint), kept)


def _word_ngrams(passages: Passages, counting: Counting, n: int, *, marks: bool) -> Counted:
    """Without `marks`, a run does not reach across one."""
    wanted = np.array([word not in counting.omitted for word in passages.words], bool)
    own_ids = np.where(wanted & (marks | (passages.is_word > 0)), np.arange(len(wanted)), -1)
    ids = own_ids.astype(np.int32)[passages.ids]
    return _ngrams(passages, ids, passages.words, n, counting.most_ngrams)


def _tags(passages: Passages, _: Counting) -> Counted:
    tags = passages.tags
    assert tags is not None
    singles, pairs = (_ngrams(passages, tags.astype(np.int32), TAGS, n, None) for n in (1, 2))
    names = np.concatenate([singles.names, pairs.names])
    return Counted(names, sp.hstack([singles.counts, pairs.counts], "csr"))


def _characters(passages: Passages, counting: Counting) -> Counted:
    """Character n-grams of the tokens, with a space before, between and after them."""
    bounds = zip(passages.starts, passages.starts[1:], strict=False)
    spelled = np.array(passages.words, object)
    lines = [f" {' '.join(spelled[passages.ids[a:b]])} " for a, b in bounds]
    letters = sorted(set(" ").union(*passages.words))
    id_of = np.zeros(ord(letters[-1]) + 1, np.int32)
    id_of[list(map(ord, letters))] = np.arange(len(letters))
    ids = id_of[np.frombuffer("".join(lines).encode("utf-32-le"), "<u4")]
    in_letters = replace(passages, starts=np.cumsum([0, *map(len, lines)]))
    return _ngrams(in_letters, ids, letters, counting.ngram or 3, counting.most_ngrams, joint="")


def _listed(passages: Passages, lexicon: Lexicon) -> Counted:
    """A lexicon's features. Where phrases overlap, only the longest counts."""
    phrases = sorted(set().union(*lexicon.values()), key=lambda one: (-one.count(" "), one))
    word_ids = {word: i for i, word in enumerate(passages.words)}
    ids, rows = passages.ids, passages.rows()
    by_word = np.argsort(ids, kind="stable")
    edges = np.searchsorted(ids[by_word], np.arange(len(word_ids) + 1))
    free, phrase_at = np.ones(len(ids), bool), np.full(len(ids), -1, np.int32)
    for i, phrase in enumerate(phrases):
        parts = [word_ids.get(word, -1) for word in phrase.split(" ")]
        if -1 in parts:
            continue
        at = by_word[edges[parts[0]] : edges[parts[0] + 1]]
        at = at[at + len(parts) <= passages.starts[rows[at] + 1]]
        for offset, part in enumerate(parts):
            at = at[(ids[at + offset] == part) & free[at + offset]]
        free[at[:, None] + np.arange(len(parts))] = False
        phrase_at[at] = i
    found = _counted(passages, phrase_at, phrases, np.arange(len(phrases)))
    place = {phrase: i for i, phrase in enumerate(phrases)}
    links = [(place[one], i) for i, members in enumerate(lexicon.values()) for one in members]
    members, groups = np.array(links).T
    sums = found.counts @ tally(members, groups, (len(phrases), len(lexicon)))
    return Counted(np.array(list(lexicon), object), sums)


def _function_words(passages: Passages, counting: Counting) -> Counted:
    counted = _listed(passages, counting.lexicons["fw"])
    kept = np.flatnonzero([counting.omitted.isdisjoint(n.split(" ")) for n in counted.names])
    return Counted(counted.names[kept], counted.counts[:, kept])


def _best(usage: Usage, among: Ints, most: int, *merits: Floats) -> Ints:
    """The best columns by each merit in turn, then by name, so the corpus's order is no matter."""
    if len(among) > most:
        merit = merits[0]
        among = among[merit[among] >= np.partition(merit[among], -most)[-most]]
    among = among[np.argsort(usage.names[among], kind="stable")]
    return among[np.lexsort([-merit[among] for merit in reversed(merits)])][:most]


def _commonest(usage: Usage, among: Ints, most: int) -> Ints:
    return _best(usage, among, most, usage.totals)


def totals_and_peaks(by_work: Sparse) -> tuple[Floats, Floats]:
    """Each feature's count in all the works, and in the one that uses it most."""
    uses, peaks = by_work.data.astype(np.float64), np.zeros(by_work.shape[1])
    np.maximum.at(peaks, by_work.indices, uses)
    return np.bincount(by_work.indices, uses, len(peaks)).astype(np.float64), peaks


def _widespread(usage: Usage, among: Ints, most: int) -> Ints:
    """The commonest features, leaving out of each one's count the work that uses it most.

    That drops the subjects of single books, which say nothing about another book.
    """
    totals, peaks = totals_and_peaks(usage.by_work)
    return _best(usage, among, most, totals - peaks, totals)


def _tags_and_common_pairs(usage: Usage, among: Ints, most: int) -> Ints:
    seen = _commonest(usage, among, most)
    return np.concatenate([seen[seen < len(TAGS)], seen[seen >= len(TAGS)][:1000]])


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


def _informative(usage: Usage, among: Ints, most: int) -> Ints:
    common = _commonest(usage, among, max(_CANDIDATES, most))
    gain = np.zeros(len(usage.names))
    gain[common] = information_gain(usage.counts[:, common][usage.rows], usage.authors[usage.rows])
    return _best(usage, common, most, gain)


def _words(passages: Passages, counting: Counting) -> Counted:
    return _word_ngrams(passages, counting, counting.ngram or 1, marks=False)


def _marks(passages: Passages, _: Counting) -> Counted:
    marks = np.flatnonzero(passages.is_word == 0)
    return _counted(passages, passages.ids, [passages.words[i] for i in marks], marks)


FEATURE_SETS = {
    "fw": FeatureSet(_function_words, _commonest, english=True),
    "pos": FeatureSet(_tags, _tags_and_common_pairs, english=True),
    "sfl": FeatureSet(lambda p, how: _listed(p, how.lexicons["sfl"]), _commonest, english=True),
    "cw": FeatureSet(_words, _informative, 1000),
    "cng": FeatureSet(_characters, _informative, 1000),
    "mfw": FeatureSet(_words, _commonest, 1000),
    "mfc": FeatureSet(_characters, _commonest, 1000),
    "words": FeatureSet(lambda p, how: _word_ngrams(p, how, 1, marks=False), _widespread, 6000),
    "bigrams": FeatureSet(lambda p, how: _word_ngrams(p, how, 2, marks=True), _widespread, 8000),
    "punctuation": FeatureSet(_marks, lambda usage, among, _: _widespread(usage, among, 100)),
}
#: The sets whose size can be chosen, whose n-gram size can, and from which words can be left out.
SIZED = [name for name, found in FEATURE_SETS.items() if found.size]
OF_NGRAMS = ["mfw", "cw", "mfc", "cng"]
OF_WORDS = ["words", "bigrams", "mfw", "cw", "fw"]


def named(features: str | Iterable[str]) -> tuple[str, ...]:
    """The feature sets in a list or a string.

    >>> named("FW+pos")
    ('fw', 'pos')
    """
    is_list = isinstance(features, Iterable) and not isinstance(features, str)
    joined = "+".join(map(str, features)) if is_list else str(features)
    names = [name.strip().lower() for name in joined.replace(",", "+").split("+")]
    for name in names:
        if name not in FEATURE_SETS:
            raise DecibanError(f"{name!r} is no feature set. {suggestion(name, FEATURE_SETS)}")
    return tuple(dict.fromkeys(names))


def shown(feature: str, feature_set: str) -> str:
    """Runs of characters begin and end with spaces, which have to be seen.

    >>> shown(" up", "cng"), shown("on the", "bigrams")
    ('␣up', 'on the')
    """
    return feature.replace(" ", "␣") if feature_set in ("cng", "mfc") else feature


def words_by_text(passages: Passages) -> Sparse:
    """(texts that have words, the passages' vocabulary), in which marks have no counts."""
    return membership(passages.owners) @ _words(passages, Counting()).counts


def count(passages: Passages, sets: Collection[str], counting: Counting) -> dict[str, Counted]:
    # Bigrams need the most room while they are counted, so nothing else is held yet.
    order = sorted(sets, key=lambda name: name != "bigrams")
    counted = {name: FEATURE_SETS[name].count(passages, counting) for name in order}
    return {name: counted[name] for name in sets}
