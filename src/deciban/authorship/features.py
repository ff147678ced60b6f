"""The feature sets: how each is counted in passages, and how its features are chosen."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.special import xlogy

from deciban.authorship.lexicons import Lexicon
from deciban.authorship.passages import Passages
from deciban.authorship.tagger import TAGS
from deciban.errors import DecibanError, suggestion
from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.pairs import PairIndex

Sparse: TypeAlias = Any

_CANDIDATES = 10_000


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
class FeatureSet:
    """`choose` takes training counts with their names, authors and works, and gives columns."""

    count: Callable[[Passages, Lexicon], Counted]
    choose: Callable[[Counted, Ints, Ints], Ints]
    english: bool = False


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


def _counted(passages: Passages, rows: Ints, ids: Ints, names: Sequence[str]) -> Counted:
    return Counted(np.array(names, object), tally(rows, ids, (len(passages), len(names))))


def _tokens(passages: Passages, *, words: bool) -> Counted:
    wanted = passages.is_word[passages.ids] == words
    return _counted(passages, passages.rows()[wanted], passages.ids[wanted], passages.words)


def _pairs(passages: Passages, left: Ints, right: Ints, names: Sequence[str]) -> Counted:
    """Each token's `left` name with the next token's `right` name, within a passage."""
    rows = passages.rows()
    inside = rows[:-1] == rows[1:]
    index = PairIndex()
    ids = index.ids(left[:-1][inside], right[1:][inside], grow=True)
    firsts, seconds = index.pairs()
    spelled = np.array(names, object)
    return _counted(passages, rows[1:][inside], ids, (spelled + " ")[firsts] + spelled[seconds])


def _joined(*parts: Counted) -> Counted:
    names = np.concatenate([part.names for part in parts])
    return Counted(names, sp.hstack([part.counts for part in parts], "csr"))


def _grouped(counted: Counted, groups_of: Callable[[str], Iterable[str]]) -> Counted:
    """Count each feature towards each of its groups."""
    ids: dict[str, int] = {}
    links = [
        (i, ids.setdefault(group, len(ids)))
        for i, name in enumerate(counted.names)
        for group in groups_of(name)
    ]
    members, groups = np.array(links, np.int64).reshape(-1, 2).T
    sums = tally(members, groups, (len(counted.names), len(ids)))
    return Counted(np.array(list(ids), object), counted.counts @ sums)


def _tags(passages: Passages, _: Lexicon) -> Counted:
    tags = passages.tags
    assert tags is not None
    return _joined(
        _counted(passages, passages.rows(), tags, TAGS), _pairs(passages, tags, tags, TAGS)
    )


def _trigrams(passages: Passages, _: Lexicon) -> Counted:
    """Character trigrams of the tokens joined by spaces."""
    words = _counted(passages, passages.rows(), passages.ids, passages.words)
    within = _grouped(words, lambda word: (f" {word} "[i : i + 3] for i in range(len(word))))
    ends = [word[-1] for word in passages.words] + [word[0] for word in passages.words]
    letters, ids = np.unique(np.array(ends, object), return_inverse=True)
    last, first = ids.reshape(2, -1)
    return _joined(within, _pairs(passages, last[passages.ids], first[passages.ids], list(letters)))


def _listed(passages: Passages, lexicon: Lexicon) -> Counted:
    """A lexicon's features. Where phrases overlap, only the longest counts."""
    features_of = defaultdict(list)
    for feature, members in lexicon.items():
        for phrase in members:
            features_of[phrase].append(feature)
    phrases = sorted(features_of, key=lambda phrase: (-phrase.count(" "), phrase))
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
    found = phrase_at >= 0
    counted = _counted(passages, rows[found], phrase_at[found], phrases)
    return _grouped(counted, features_of.__getitem__)


def _best(counted: Counted, among: Ints, most: int, *merits: Floats) -> Ints:
    """The best columns by each merit in turn, then by name, so the corpus's order is no matter."""
    if len(among) > most:
        merit = merits[0]
        among = among[merit[among] >= np.partition(merit[among], -most)[-most]]
    among = among[np.argsort(counted.names[among], kind="stable")]
    return among[np.lexsort([-merit[among] for merit in reversed(merits)])][:most]


def _totals(counted: Counted) -> Floats:
    totals = np.bincount(counted.counts.indices, counted.counts.data, len(counted.names))
    return np.asarray(totals, np.float64)


def _commonest(counted: Counted, most: int) -> Ints:
    totals = _totals(counted)
    return _best(counted, np.flatnonzero(totals), most, totals)


def _all_seen(counted: Counted, authors: Ints, works: Ints) -> Ints:
    return _commonest(counted, len(counted.names))


def totals_and_peaks(counts: Sparse, works: Ints) -> tuple[Floats, Floats]:
    """Each feature's count in all the works, and in the one that uses it most."""
    by_work, peaks = membership(works) @ counts, np.zeros(counts.shape[1])
    uses = by_work.data.astype(np.float64)
    np.maximum.at(peaks, by_work.indices, uses)
    return np.bincount(by_work.indices, uses, len(peaks)).astype(np.float64), peaks


def _widespread(most: int) -> Callable[[Counted, Ints, Ints], Ints]:
    """The commonest features, leaving out of each one's count the work that uses it most.

    That drops the names and subjects of single books, which say nothing about another book.
    """

    def choose(counted: Counted, authors: Ints, works: Ints) -> Ints:
        totals, peaks = totals_and_peaks(counted.counts, works)
        return _best(counted, np.flatnonzero(totals), most, totals - peaks, totals)

    return choose


def _tags_and_common_pairs(counted: Counted, authors: Ints, works: Ints) -> Ints:
    seen = _all_seen(counted, authors, works)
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


def _informative(counted: Counted, authors: Ints, works: Ints) -> Ints:
    common = _commonest(counted, _CANDIDATES)
    gain = np.zeros(len(counted.names))
    gain[common] = information_gain(counted.counts[:, common], authors)
    return _best(counted, common, 1000, gain)


def _words(passages: Passages, _: Lexicon) -> Counted:
    return _tokens(passages, words=True)


FEATURE_SETS = {
    "fw": FeatureSet(_listed, _all_seen, english=True),
    "pos": FeatureSet(_tags, _tags_and_common_pairs, english=True),
    "sfl": FeatureSet(_listed, _all_seen, english=True),
    "cw": FeatureSet(_words, _informative),
    "cng": FeatureSet(_trigrams, _informative),
    "mfw": FeatureSet(_words, lambda counted, authors, works: _commonest(counted, 1000)),
    "words": FeatureSet(_words, _widespread(6000)),
    "bigrams": FeatureSet(lambda p, _: _pairs(p, p.ids, p.ids, p.words), _widespread(8000)),
    "punctuation": FeatureSet(lambda p, _: _tokens(p, words=False), _widespread(100)),
}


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


def count(
    passages: Passages, sets: Iterable[str], lexicons: Mapping[str, Lexicon]
) -> dict[str, Counted]:
    return {name: FEATURE_SETS[name].count(passages, lexicons.get(name, {})) for name in sets}
