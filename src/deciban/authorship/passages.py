"""Texts as passages of tokens, with the edition's typography taken out."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np
import regex

from deciban.authorship.tagger import tag
from deciban.kernels import tokens
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.kernels.tokens import LATEST
from deciban.tables.arrays import from_strings

# Marks that the printer chose: quotes, dashes, emphasis, and whatever is not text at all.
_TYPOGRAPHY = regex.compile(r"[\p{Quotation_Mark}\p{Dash}\p{Sk}\p{C}*<>′]")
_WORD = regex.compile(r"[\p{L}\p{N}]")
# The tokeniser would read the first three as parts of words, and end a word at the others.
_STAND_INS = {"_": " ", "ʼ": "'", "´": "'", "\u00ad": "", "\u2060": "", "\ufeff": ""}
_LINE_END_HYPHEN = re.compile(r"[-\u2010](?<=\w.)[ \t]*\r?\n[ \t]*(\w+)")
_LAST_WORD = re.compile(r"\w*\Z")
# "Mr." or "Mr" is house style.
_TITLES = ("mr", "mrs", "dr", "st", "messrs")
# Work is done on this many tokens at a time, since its scratch arrays are many times their size.
_BATCH = 500_000
_CHARACTERS_PER_TOKEN = 5
_NONE = np.zeros(0, np.int8)


@dataclass(frozen=True)
class Passages:
    """Passage i is `words[j] for j in ids[starts[i] : starts[i + 1]]`, from text `owners[i]`.

    `sizes` counts each passage's words, without its marks. Any `tags` run beside `ids`.
    """

    words: list[str]
    is_word: Flags
    ids: Ints
    starts: Ints
    owners: Ints
    sizes: Ints
    tags: Ints

    def __len__(self) -> int:
        return len(self.sizes)

    def rows(self) -> Ints:
        """The passage of each token."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.starts))

    def spelled(self) -> list[str]:
        """Each passage's tokens, with spaces between."""
        words = np.array(self.words, object)
        return [" ".join(words[self.ids[a:b]]) for a, b in pairwise(self.starts)]

    def fragments(self, origins: Ints, fractions: Ints) -> "Passages":
        """New passages, each the first `1 / fractions[i]` of passage `origins[i]`."""
        begins, lengths = self.starts[origins], np.diff(self.starts)[origins] // fractions
        ranges = list(map(slice, begins.tolist(), (begins + lengths).tolist()))
        ids, tags = (np.concatenate([x[at] for at in ranges]) for x in (self.ids, self.tags))
        sizes = np.array([self.is_word[self.ids[at]].sum() for at in ranges], np.int64)
        starts = np.r_[0, lengths.cumsum()]
        return Passages(self.words, self.is_word, ids, starts, self.owners[origins], sizes, tags)

    def batches(self) -> Iterator[tuple[slice, Ints, int]]:
        """Runs of passages: their tokens, each token's passage within the run, and their number."""
        for first, last in _batches(self.starts, _BATCH):
            lengths = np.diff(self.starts[first : last + 1])
            rows = np.repeat(np.arange(last - first, dtype=np.int32), lengths)
            yield slice(self.starts[first], self.starts[last]), rows, last - first

    def commonest(self, n: int) -> dict[str, float]:
        """The n commonest words, with their uses per word."""
        size = len(self.words)
        counts = sum(np.bincount(self.ids[at], minlength=size) for at, _, _ in self.batches())
        rates = counts * self.is_word / self.sizes.sum()
        commonest = np.argsort(-rates, kind="stable")[:n]
        return {self.words[i]: float(rates[i]) for i in commonest if rates[i]}

    def share_of(self, words: Collection[str], groups: Ints) -> Floats:
        """How much of each group of passages is made of these words."""
        is_wanted = np.array([word in words for word in self.words])
        found = np.add.reduceat(is_wanted[self.ids], self.starts[:-1], dtype=np.int32)
        return np.bincount(groups, found) / np.maximum(np.bincount(groups, self.sizes), 1)


def _batches(starts: Ints, size: int) -> Iterator[tuple[int, int]]:
    """Ranges of items, given where each starts and the last ends. There is always one.

    >>> list(_batches(np.array([0, 3, 4, 9, 10]), 4))
    [(0, 2), (2, 3), (3, 4)]
    """
    firsts = (np.flatnonzero(np.diff(starts[:-1] // size)) + 1).tolist()
    return zip([0, *firsts], [*firsts, len(starts) - 1], strict=True)


def plain(text: str, tokeniser: int = LATEST) -> str:
    """The text without ligatures, underscores, soft hyphens, or words broken at a line's end.

    >>> plain("_Ofﬁce_ after of-\\nfice, all well-\\nknown…")
    ' Office  after office, all well-\\nknown...'
    """
    for mark, stand_in in _STAND_INS.items():
        text = text.replace(mark, stand_in)
    text = tokens.normalised(unicodedata.normalize("NFKC", text), tokeniser)
    if not _LINE_END_HYPHEN.search(text):
        return text
    # Only the text itself can tell a broken word from a compound, in any language.
    whole_words = set(tokens.split(from_strings([text]), "words", tokeniser).words)

    def mended(match: re.Match[str]) -> str:
        head = _LAST_WORD.findall(text[max(0, match.start() - 40) : match.start()])[0]
        return match[1] if tokens.folded(head + match[1], tokeniser) in whole_words else match[0]

    return _LINE_END_HYPHEN.sub(mended, text)


def cut(
    texts: Sequence[str], size: int, *, tagged: bool = False, tokeniser: int = LATEST
) -> Passages:
    """Cut each text into equal passages of about `size` words. A text of no words has none."""
    id_of, pieces, tags, owners, sizes = dict[str, int](), [], [], list[int](), list[int]()
    for first, last in _batches(np.cumsum([0, *map(len, texts)]), _BATCH * _CHARACTERS_PER_TOKEN):
        strings = from_strings([plain(text, tokeniser) for text in texts[first:last]])
        split = tokens.split(strings, "punctuation", tokeniser)
        kept = _is_authors(split)
        edges, own_ids = np.r_[0, kept.cumsum()][split.starts], split.ids[kept]
        known = np.array([id_of.setdefault(word, len(id_of)) for word in split.words], np.int32)
        ids, is_word, own_tags = known[own_ids], _are_words(split.words)[own_ids], _NONE
        if tagged:
            finder = tokens.token_finder("punctuation", tokeniser)
            cased = tokens.split_with(finder.findall, strings)
            own_tags = tag(cased.words, cased.ids[kept], edges)
        for owner, (start, end) in enumerate(pairwise(edges.tolist()), first):
            if not len(places := start + is_word[start:end].nonzero()[0]):
                continue
            n = max(1, round(len(places) / size))
            firsts = [len(places) * i // n for i in range(n + 1)]
            # Marks stay with the word before them.
            for a, b in pairwise([start, *(places[i] for i in firsts[1:-1]), end]):
                pieces.append(ids[a:b])
                tags.append(own_tags[a:b])
            owners += [owner] * n
            sizes += [b - a for a, b in pairwise(firsts)]
    return Passages(
        list(id_of),
        _are_words(list(id_of)),
        np.concatenate([_NONE, *pieces], dtype=np.int32),
        np.cumsum([0, *map(len, pieces)]),
        np.array(owners, np.int64),
        np.array(sizes, np.int64),
        np.concatenate([_NONE, *tags]),
    )


def _are_words(spellings: list[str]) -> Flags:
    return np.array([word.isalnum() or bool(_WORD.search(word)) for word in spellings], bool)


def _is_authors(split: tokens.Split) -> Flags:
    """Which tokens are the author's, and not the printer's."""
    kept = np.array([w.isalnum() or not _TYPOGRAPHY.match(w) for w in split.words], bool)[split.ids]
    if "." in split.words:
        is_title = np.array([word in _TITLES for word in split.words])
        kept[1:] &= ~(is_title[split.ids[:-1]] & (split.ids[1:] == split.words.index(".")))
    return kept


def has_words(text: str) -> bool:
    return any(_WORD.search(plain(letter[0])) for letter in _WORD.finditer(text))


def openings(
    text: str, places: Sequence[int], length: int = 60, tokeniser: int = LATEST
) -> list[str]:
    """The text from each of these words on, counting from 0, to find the place by.

    >>> openings("One, two; don't stop.", [0, 2], length=8)
    ['One, two', "don't st"]
    """
    text = plain(text, tokeniser)
    found = tokens.token_finder("punctuation", tokeniser).finditer(text)
    words = (token.start() for token in found if _WORD.search(token[0]))
    starts = list(islice(words, max(places) + 1))
    return [" ".join(text[starts[i] : starts[i] + 4 * length].split())[:length] for i in places]
