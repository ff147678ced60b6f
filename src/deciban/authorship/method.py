"""What to count, by which word lists, which features to keep, and how to learn from them."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import regex

from deciban.authorship import features
from deciban.authorship.corpus import FilePath, read_text
from deciban.authorship.features import FEATURE_SETS, Counted, Counting, Lexicon
from deciban.authorship.learners import LEARNERS
from deciban.authorship.passages import Passages, cut
from deciban.authorship.tagger import TAGS
from deciban.errors import DecibanError, listing, suggestion
from deciban.families.options import whole
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.kernels.tokens import LATEST, folded
from deciban.tables import Notes

_DATA = Path(__file__).parent / "data"
_SIZED = ["cw", "cng", "mfw", "mfc", "words", "bigrams"]
_OF_WORDS = ["words", "bigrams", "mfw", "cw", "fw"]
_MOST_FEATURES, _CANDIDATES, _TAG_PAIRS = 50_000, 10_000, 1000
# Most distinct n-grams occur once. Only the commonest have a chance of being chosen.
_MOST_NGRAMS = 4 * _MOST_FEATURES
SHORTEST_PASSAGE, LONGEST_NGRAM = 20, 8
# Over half of English prose is function words. The same spellings are a tenth of German or French.
_LEAST_ENGLISH = 0.3
# A word with a capital that neither a sentence nor a line begins with. "Mr." ends no sentence.
_CAPITALISED = regex.compile(r"\p{Lu}(?<=(?:[\p{Ll},;]|\b\p{Lu}\p{Ll}{0,2}\.) .)[\p{L}\p{M}]+")
# The other uses of a name begin a sentence, a line or a speech.
_LEAST_CAPITALISED = 1 / 3
_COMMON_WORDS = 1000


@dataclass(frozen=True)
class Method:
    """`english` names the feature sets that hold for English only: not those with a user's list.

    The defaults are what an attributor did that was saved without these fields.
    """

    sets: tuple[str, ...]
    learner: str
    passage_words: int
    lexicons: dict[str, Lexicon]
    english: tuple[str, ...] = ()
    most_frequent: int | None = None
    culling: float = 0.0
    ngram: int | None = None
    keep_names: bool = True
    keep_pronouns: bool = True
    stop_words: tuple[str, ...] = ()
    tokeniser: int = 1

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
        if not self.keep_names and set(self.sets) & set(_OF_WORDS) - {"fw"}:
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
        summing = features.tally(work, np.flatnonzero(rows), (work.max() + 1, len(rows)))
        totals, peaks = features.totals_and_peaks(by_work := summing @ counted.counts)
        users = np.bincount(by_work.indices)
        among = np.flatnonzero((users > 0) & (100 * users >= self.culling * by_work.shape[0]))
        merit, size = FEATURE_SETS[name].merit, FEATURE_SETS[name].size
        most = (self.most_frequent if name in _SIZED else None) or size or len(totals)
        if merit == "spread":
            return best(among, most, totals - peaks, totals)
        if merit == "gain":
            among, gain = best(among, max(_CANDIDATES, most), totals), np.zeros(len(totals))
            gain[among] = features.information_gain(counted.counts[:, among][rows], authors[rows])
            return best(among, most, gain)
        found = best(among, most, totals)
        if name == "pos":  # Every tag, and the commonest pairs.
            return np.r_[found[found < len(TAGS)], found[found >= len(TAGS)][:_TAG_PAIRS]]
        return found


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


def method_of(options: Mapping[str, Any]) -> Method:
    """Check an attributor's options, and read the word lists that they need."""
    names = sets_named(options["features"])
    culling, stop_words = options["culling"], options["stop_words"]
    size, ngram = options["most_frequent"], options["ngram"]
    own = {"fw": options["function_words"], "sfl": options["trees"]}
    if not isinstance(culling, Real) or not (culling == 0 or 1 <= float(culling) <= 100):
        raise DecibanError(f"culling is {culling!r}. Give a percentage from 1 to 100, or 0.")
    leaves_out = stop_words is not None or not options["keep_pronouns"]
    for what, is_given, suited in [
        ("A list of function words", own["fw"] is not None, ["fw"]),
        ("An outline of trees", own["sfl"] is not None, ["sfl"]),
        ("An n-gram size", ngram is not None, ["mfw", "cw", "mfc", "cng"]),
        ("A number of features", size is not None, _SIZED),
        ("Leaving words out", leaves_out, _OF_WORDS),
    ]:
        if is_given and not set(suited) & set(names):
            raise DecibanError(
                f"{what} does not apply to {listing(names)}. "
                f"Add {' or '.join(suited)} to the features."
            )
    lists = {"fw": function_words(own["fw"])} if "fw" in names else {}
    lists |= {"sfl": trees(own["sfl"])} if "sfl" in names else {}
    return Method(
        names,
        known_name(options["learner"], LEARNERS, "learner"),
        whole(options["passage_words"], "passage_words", SHORTEST_PASSAGE),
        lists,
        tuple(name for name in names if name in ("fw", "pos", "sfl") and own.get(name) is None),
        None if size is None else whole(size, "most_frequent", 1, _MOST_FEATURES),
        float(culling),
        None if ngram is None else whole(ngram, "ngram", 1, LONGEST_NGRAM),
        bool(options["keep_names"]),
        bool(options["keep_pronouns"]),
        () if stop_words is None else tuple(sorted(set(" ".join(_entries(stop_words)).split()))),
        LATEST,
    )


def _names(texts: Sequence[str], passages: Passages) -> list[str]:
    """The words that take a capital within a sentence, and that the texts use unevenly.

    The second test spares "Mrs", "God" and the everyday nouns of German.
    """
    spelled = Counter(word for text in texts for word in _CAPITALISED.findall(text))
    capitalised: Counter[str] = Counter()
    for word, n in spelled.items():
        capitalised[folded(word, LATEST)] += n
    counts = features.membership(passages.owners) @ Counting(passages).words().counts
    capitals = np.array([capitalised.get(word, 0) for word in passages.words])
    rates = features.rates_of(counts, counts.sum(axis=1))
    # With equal rates in k texts and no use elsewhere, this is k.
    users = rates.sum(axis=0) ** 2 / np.maximum(features.raised(rates, 2).sum(axis=0), 1e-30)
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
    if not (entries := _entries(_DATA / "function-words.txt" if source is None else source)):
        raise DecibanError("The list of function words is empty. Give one word a line.")
    return {phrase: [phrase] for phrase in entries}


def _entries(source: FilePath | Iterable[str]) -> list[str]:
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
        label, _, entries = line.strip().partition(":")
        indent = len(line) - len(line.lstrip())
        ancestors = [node for node in ancestors if node[0] < indent]
        name = f"{ancestors[-1][1]}/{label.strip()}" if ancestors else label.strip()
        if name in lexicon:
            raise DecibanError(f"{path}, line {number}: the node {name!r} is there twice.")
        lexicon[name] = []
        ancestors.append((indent, name))
        phrases = _entries(entries.split(","))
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
