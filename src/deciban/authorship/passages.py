"""Texts as passages of tokens, with the edition's typography taken out."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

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


@dataclass(frozen=True)
class Passages:
    """Passage i is `words[j] for j in ids[starts[i] : starts[i + 1]]`, from text `owners[i]`.

    `sizes` counts each passage's words, without its marks. `tags` runs beside `ids`.
    """

    words: list[str]
    is_word: Ints
    ids: Ints
    starts: Ints
    owners: Ints
    sizes: Ints
    tags: Ints | None = None

    def __len__(self) -> int:
        return len(self.sizes)

    def rows(self) -> Ints:
        """The passage of each token."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.starts))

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
    lengths = np.array([len(text) for text in texts], np.int64)
    id_of: dict[str, int] = {}
    parts = []
    for first, last in _batches(_running_total(lengths), _BATCH * _CHARACTERS_PER_TOKEN):
        part = _cut(texts[first:last], size, tagged, tokeniser)
        ids = np.array([id_of.setdefault(word, len(id_of)) for word in part.words], np.int32)
        parts.append(replace(part, words=[], ids=ids[part.ids], owners=part.owners + first))
    return Passages(
        list(id_of),
        _are_words(list(id_of)),
        np.concatenate([part.ids for part in parts]),
        _running_total(np.concatenate([np.diff(part.starts) for part in parts])),
        np.concatenate([part.owners for part in parts]),
        np.concatenate([part.sizes for part in parts]),
        np.concatenate([part.tags for part in parts if part.tags is not None]) if tagged else None,
    )


def _are_words(spellings: list[str]) -> Ints:
    return np.array([word.isalnum() or bool(_WORD.search(word)) for word in spellings], np.int8)


def _cut(texts: Sequence[str], size: int, tagged: bool, tokeniser: int) -> Passages:
    texts = [plain(text, tokeniser) for text in texts]
    split, kept = _split(texts, tokeniser)
    ids = split.ids[kept]
    is_word = _are_words(split.words)
    edges = _running_total(kept)[split.starts]
    words_before = _running_total(is_word[ids])
    lengths = np.diff(words_before[edges])

    counts = np.where(lengths > 0, np.maximum(1, np.rint(lengths / size)), 0).astype(np.int64)
    owners = np.repeat(np.arange(len(texts)), counts)
    place = np.arange(len(owners)) - _running_total(counts)[owners]
    first_word = words_before[edges[owners]] + lengths[owners] * place // counts[owners]
    # Marks stay with the word before them.
    begins = np.where(place, np.searchsorted(words_before, first_word, "right") - 1, edges[owners])
    ends = np.minimum(np.append(begins[1:], len(ids)), edges[owners + 1])

    tags = None
    if tagged:
        finder = tokens.token_finder("punctuation", tokeniser)
        cased = tokens.split_with(finder.findall, from_strings(texts))
        tags = tag(cased.words, cased.ids[kept], edges)
    whole = Passages(split.words, is_word, ids, edges, np.arange(len(texts)), lengths, tags)
    return spans(whole, begins, ends, owners)


def spans(passages: Passages, begins: Ints, ends: Ints, owners: Ints) -> Passages:
    """New passages, made of these ranges of the tokens."""
    ranges = [slice(0), *map(slice, begins.tolist(), ends.tolist())]
    tags = passages.tags
    return replace(
        passages,
        ids=np.concatenate([passages.ids[at] for at in ranges]),
        starts=_running_total(ends - begins),
        owners=owners,
        sizes=np.array([passages.is_word[passages.ids[at]].sum() for at in ranges[1:]], np.int64),
        tags=None if tags is None else np.concatenate([tags[at] for at in ranges]),
    )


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


def _split(texts: Sequence[str], tokeniser: int) -> tuple[tokens.Split, Flags]:
    """All the tokens, and which of them are the author's."""
    split = tokens.split(from_strings(texts), "punctuation", tokeniser)
    kept = np.array([w.isalnum() or not _TYPOGRAPHY.match(w) for w in split.words], bool)[split.ids]
    if "." in split.words:
        is_title = np.array([word in _TITLES for word in split.words])
        kept[1:] &= ~(is_title[split.ids[:-1]] & (split.ids[1:] == split.words.index(".")))
    return split, kept


def _running_total(values: Ints | Flags) -> Ints:
    totals = np.zeros(len(values) + 1, np.int64)
    np.cumsum(values, out=totals[1:])
    return totals
