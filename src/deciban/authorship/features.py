"""The feature sets: their word lists, their counts in passages, and the choice among them."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
import regex
import scipy.sparse as sp
from msgspec import Meta
from numpy.typing import NDArray
from scipy.special import xlogy

from deciban.authorship.corpus import FilePath, read_text
from deciban.authorship.passages import Passages, cut
from deciban.authorship.tagger import TAGS
from deciban.counts.vocabulary import Vocabulary
from deciban.errors import DecibanError, listing, suggestion
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.kernels.tokens import LATEST, folded
from deciban.tables import Notes

Sparse: TypeAlias = Any
#: Each feature's name, and the phrases that count towards it, as tokens joined by spaces.
Lexicon: TypeAlias = dict[str, list[str]]

_DATA = Path(__file__).parent / "data"
SIZED = ["cw", "cng", "mfw", "mfc", "words", "bigrams"]
OF_WORDS = ["words", "bigrams", "mfw", "cw", "fw"]
MOST_FEATURES, _CANDIDATES, _TAG_PAIRS = 50_000, 10_000, 1000
# Most distinct n-grams occur once. Only the commonest have a chance of being chosen.
_MOST_NGRAMS = 4 * MOST_FEATURES
SHORTEST_PASSAGE, LONGEST_NGRAM = 20, 8
# Over half of English prose is function words. The same spellings are a tenth of German or French.
_LEAST_ENGLISH = 0.3
# A word with a capital that neither a sentence nor a line begins with. "Mr." ends no sentence.
_CAPITALISED = regex.compile(r"\p{Lu}(?<=(?:[\p{Ll},;]|\b\p{Lu}\p{Ll}{0,2}\.) .)[\p{L}\p{M}]+")
# The other uses of a name begin a sentence, a line or a speech.
_LEAST_CAPITALISED = 1 / 3
_COMMON_WORDS = 1000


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
    divisors = sizes.astype(np.result_type(counts.dtype, np.float32))
    rates = counts.data / np.repeat(divisors, np.diff(counts.indptr))
    return sp.csr_array((rates, counts.indices.copy(), counts.indptr), shape=counts.shape)


def totals_and_peaks(by_work: Sparse) -> tuple[Floats, Floats]:
    """Each feature's count in all the works, and in the one that uses it most."""
    return by_work.astype(np.float64).sum(axis=0), by_work.max(axis=0).toarray().ravel()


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


def known_name(name: object, choices: Iterable[str], what: str) -> str:
    if (key := str(name).strip().lower()) not in choices:
        raise DecibanError(f"{name!r} is no {what}. {suggestion(name, choices)}")
    return key


def sets_named(sets: str | Iterable[str]) -> tuple[str, ...]:
    """The feature sets in a list or a string.

    >>> sets_named("FW+pos")
    ('fw', 'pos')
    """
    is_list = isinstance(sets, Iterable) and not isinstance(sets, str)
    names = ("+".join(map(str, sets)) if is_list else str(sets)).replace(",", "+").split("+")
    return tuple(dict.fromkeys(known_name(name, FEATURE_SETS, "feature set") for name in names))


def shown(feature: str, feature_set: str) -> str:
    """Runs of characters begin and end with spaces, which have to be seen.

    >>> shown(" up", "cng"), shown("on the", "bigrams")
    ('␣up', 'on the')
    """
    return feature.replace(" ", "␣") if feature_set in ("cng", "mfc") else feature


@dataclass(frozen=True)
class Method:
    """`english` names the feature sets that hold for English only: not those with a user's list.

    The defaults are what an attributor did that was saved without these fields.
    """

    sets: tuple[str, ...]
    learner: str
    passage_words: Annotated[int, Meta(ge=SHORTEST_PASSAGE)]
    lexicons: dict[str, Lexicon]
    english: tuple[str, ...] = ()
    most_frequent: int | None = None
    culling: float = 0.0
    ngram: Annotated[int, Meta(ge=1, le=LONGEST_NGRAM)] | None = None
    keep_names: bool = True
    keep_pronouns: bool = True
    stop_words: tuple[str, ...] = ()
    tokeniser: Annotated[int, Meta(ge=1, le=LATEST)] = 1

    def cut(self, texts: list[str], *, whole: bool = False) -> Passages:
        size = 2**40 if whole else self.passage_words
        return cut(texts, size, tagged="pos" in self.sets, tokeniser=self.tokeniser)

    def counting(
        self, texts: Sequence[str], owners: Sequence[Any], passages: Passages, notes: Notes
    ) -> Counting:
        """How to count these known texts. Notes call each text by its name in `owners`."""
        if self.english:
            ids = {owner: i for i, owner in enumerate(dict.fromkeys(owners))}
            groups = np.array([ids[owner] for owner in owners])[passages.owners]
            shares = passages.share_of(function_words(), groups, len(ids))
            if foreign := [owner for owner, i in ids.items() if shares[i] < _LEAST_ENGLISH]:
                notes.add(
                    f"The feature sets {listing(self.english)} are for English, which the texts of "
                    f"{listing(foreign)} do not seem to be. Use the default features, which suit "
                    "any language, or give your own word lists."
                )
        omitted = set(self.stop_words)
        if not self.keep_pronouns:
            omitted.update(_pronouns(passages, notes))
        if not self.keep_names and set(self.sets) & set(OF_WORDS) - {"fw"}:
            omitted.update(_names(texts, passages))
        return Counting(passages, self.lexicons, self.ngram, omitted, _MOST_NGRAMS)

    def chosen(self, name: str, counted: Counted, rows: Flags, authors: Ints, works: Ints) -> Ints:
        """A set's best columns, as these rows alone show them."""

        def best(among: Ints, most: int, *merits: Floats) -> Ints:
            """By each merit in turn, and then by name, so the corpus's order is no matter."""
            if len(among) > most:
                among = among[merits[0][among] >= np.partition(merits[0][among], -most)[-most]]
            among = among[np.argsort(counted.names[among], kind="stable")]
            return among[np.lexsort([-one[among] for one in reversed(merits)])][:most]

        work = np.unique(works[rows], return_inverse=True)[1]
        summing = tally(work, np.flatnonzero(rows), (work.max() + 1, len(rows)))
        totals, peaks = totals_and_peaks(by_work := summing @ counted.counts)
        users = np.bincount(by_work.indices)
        among: Ints = np.flatnonzero(100 * users >= max(self.culling * by_work.shape[0], 1))
        merit, size = FEATURE_SETS[name].merit, FEATURE_SETS[name].size
        most = (self.most_frequent if name in SIZED else None) or size or len(totals)
        if merit == "spread":
            return best(among, most, totals - peaks, totals)
        if merit == "gain":
            among, gain = best(among, max(_CANDIDATES, most), totals), np.zeros(len(totals))
            gain[among] = information_gain(counted.counts[:, among][rows], authors[rows])
            return best(among, most, gain)
        found = best(among, most, totals)
        if name == "pos":  # Every tag, and the commonest pairs.
            return np.append(found[found < len(TAGS)], found[found >= len(TAGS)][:_TAG_PAIRS])
        return found


def _names(texts: Sequence[str], passages: Passages) -> list[str]:
    """The words that take a capital within a sentence, and that the texts use unevenly.

    The second test spares "Mrs", "God" and the everyday nouns of German.
    """
    spelled = Counter(word for text in texts for word in _CAPITALISED.findall(text))
    capitalised: Counter[str] = Counter()
    for word, n in spelled.items():
        capitalised[folded(word, LATEST)] += n
    counts = membership(passages.owners) @ Counting(passages).words().counts
    capitals = np.array([capitalised.get(word, 0) for word in passages.words])
    rates = rates_of(counts, counts.sum(axis=1))
    # With equal rates in k texts and no use elsewhere, this is k.
    users = rates.sum(axis=0) ** 2 / np.maximum(raised(rates, 2).sum(axis=0), 1e-30)
    is_name = (capitals > _LEAST_CAPITALISED * counts.sum(axis=0)) & (2 * users < len(texts) + 1)
    return [passages.words[i] for i in np.flatnonzero(is_name)]


def _pronouns(passages: Passages, notes: Notes) -> list[str]:
    """The list that is best represented among the texts' commonest words."""
    common = set(passages.commonest(_COMMON_WORDS))
    lines = (line.split(":") for _, line in _lines(_DATA / "pronouns.txt"))
    lists = {language: words.split() for language, words in lines}
    shares = {name: len(common & set(words)) / len(words) for name, words in lists.items()}
    language = max(shares, key=shares.__getitem__)
    if shares[language] < 0.25:
        raise DecibanError(
            f"The texts have few of the pronouns of {listing(lists)}. "
            "List their own in a file, and give it as --stop-words."
        )
    notes.add(f"Left out the {language} pronouns.")
    return lists[language]


def function_words(source: FilePath | Iterable[str] | None = None) -> Lexicon:
    """A feature per entry of a list, or of a file with commas or line ends between entries."""
    if not (phrases := entries(_DATA / "function-words.txt" if source is None else source)):
        raise DecibanError("The list of function words is empty. Give one word a line.")
    return {phrase: [phrase] for phrase in phrases}


def entries(source: FilePath | Iterable[str]) -> list[str]:
    """The entries of a list or a file, as they would be found in a text."""
    if isinstance(source, str | os.PathLike):
        source = [entry for _, line in _lines(source) for entry in line.split(",")]
    return list(dict.fromkeys(cut(list(source), 2**40).spelled()))


def trees(path: FilePath | None = None) -> Lexicon:
    """A feature per node of an indented outline, holding every phrase at or below the node."""
    path = path or _DATA / "systemic-trees.txt"
    lexicon: Lexicon = {}
    ancestors: list[tuple[int, str]] = []
    for number, line in _lines(path):
        label, _, listed = line.strip().partition(":")
        indent = len(line) - len(line.lstrip())
        ancestors = [node for node in ancestors if node[0] < indent]
        name = f"{ancestors[-1][1]}/{label.strip()}" if ancestors else label.strip()
        if name in lexicon:
            raise DecibanError(f"{path}, line {number}: the node {name!r} is there twice.")
        lexicon[name] = []
        ancestors.append((indent, name))
        phrases = entries(listed.split(","))
        for _, node in ancestors:
            lexicon[node] += [phrase for phrase in phrases if phrase not in lexicon[node]]
    bare = [name for name, phrases in lexicon.items() if not phrases]
    if bare or not lexicon:
        found = f"the node {bare[0]!r} has no words under it" if bare else "there are no nodes"
        raise DecibanError(f"{path}: {found}. Write each leaf as 'name: word, other words'.")
    return lexicon


def _lines(path: FilePath) -> list[tuple[int, str]]:
    lines = enumerate(read_text(Path(path)).splitlines(), 1)
    return [(n, line.expandtabs()) for n, line in lines if line.strip()[:1] not in ("", "#")]
