"""Texts as passages of tokens, with the edition's typography taken out."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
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


@dataclass(frozen=True)
class Passages:
    """Passage i is `words[j] for j in ids[starts[i] : starts[i + 1]]`, from text `owners[i]`.

    Any `tags` run beside `ids`.
    """

    words: list[str]
    ids: Ints
    tags: Ints
    starts: Ints
    owners: Ints

    def __len__(self) -> int:
        return len(self.owners)

    @cached_property
    def is_word(self) -> Flags:
        """Which of the `words` are not marks."""
        return np.array([word.isalnum() or bool(_WORD.search(word)) for word in self.words], bool)

    @cached_property
    def sizes(self) -> Ints:
        """The number of words in each passage."""
        return self._uses(self.is_word)

    def _uses(self, is_wanted: Flags) -> Ints:
        return np.diff(np.flatnonzero(is_wanted[self.ids]).searchsorted(self.starts))

    def spelled(self) -> list[str]:
        """Each passage's tokens, with spaces between."""
        words = np.array(self.words, object)
        return [" ".join(words[self.ids[a:b]]) for a, b in pairwise(self.starts)]

    def stretches(self, spans: Sequence[tuple[int, int]], owners: Ints) -> "Passages":
        """New passages, each from one of these tokens up to another."""
        ids = np.concatenate([self.ids[:0], *(self.ids[a:b] for a, b in spans)])
        tags = np.concatenate([self.tags[:0], *(self.tags[a:b] for a, b in spans)])
        return Passages(self.words, ids, tags, np.cumsum([0, *(b - a for a, b in spans)]), owners)

    def commonest(self, n: int) -> dict[str, float]:
        """The n commonest words, with their uses per word."""
        rates = np.bincount(self.ids, minlength=len(self.words)) * self.is_word / self.sizes.sum()
        commonest = np.argsort(-rates, kind="stable")[:n]
        return {self.words[i]: float(rates[i]) for i in commonest if rates[i]}

    def share_of(self, words: Collection[str], groups: Ints, n_groups: int) -> Floats:
        """How much of each group of passages is made of these words."""
        uses = self._uses(np.array([word in words for word in self.words], bool))
        sizes = np.bincount(groups, self.sizes, n_groups)
        return np.bincount(groups, uses, n_groups) / np.maximum(sizes, 1)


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
    strings = from_strings([plain(text, tokeniser) for text in texts])
    split = tokens.split(strings, "punctuation", tokeniser)
    kept = _is_authors(split)
    edges = split.starts - np.flatnonzero(~kept).searchsorted(split.starts)
    tags: Ints = np.zeros(0, np.int8)
    if tagged:
        cased = tokens.split_with(tokens.token_finder("punctuation", tokeniser).findall, strings)
        tags = tag(cased.words, cased.ids[kept], edges)
    wholes = Passages(split.words, split.ids[kept], tags, edges, np.arange(len(texts)))
    spans, owners = list[tuple[int, int]](), list[int]()
    for owner, (start, end) in enumerate(pairwise(edges.tolist())):
        if len(places := start + wholes.is_word[wholes.ids[start:end]].nonzero()[0]):
            n = max(1, round(len(places) / size))
            # Marks stay with the word before them.
            spans += pairwise([start, *(places[len(places) * i // n] for i in range(1, n)), end])
            owners += [owner] * n
    return wholes.stretches(spans, np.array(owners, np.int64))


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
