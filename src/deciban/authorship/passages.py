"""Texts as passages of tokens, with the edition's typography taken out."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import regex

from deciban.kernels import tokens
from deciban.kernels.arrays import Flags, Ints
from deciban.tables.arrays import from_strings

# Marks that the printer chose: quotes, dashes, emphasis, and whatever is not text at all.
_TYPOGRAPHY = regex.compile(r"[\p{Quotation_Mark}\p{Dash}\p{Sk}\p{C}*<>′]")
_WORD = regex.compile(r"[\p{L}\p{N}]")
_TOKEN = regex.compile(
    f"[{tokens.ALONE}]|[[{tokens.WORD}]--[{tokens.ALONE}]]+|[^{tokens.SPACE}]", regex.VERSION1
)
# The tokeniser would read the first three as parts of words, and end a word at the others.
_STAND_INS = {"_": " ", "ʼ": "'", "´": "'", "\u00ad": "", "\u2060": "", "\ufeff": ""}
_LINE_END_HYPHEN = re.compile(r"[-\u2010](?<=\w.)[ \t]*\r?\n[ \t]*(\w+)")
_LAST_WORD = re.compile(r"\w*\Z")
# "Mr." or "Mr" is house style.
_TITLES = ("mr", "mrs", "dr", "st", "messrs")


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


def plain(text: str) -> str:
    """The text without ligatures, underscores, soft hyphens, or words broken at a line's end.

    >>> plain("_Ofﬁce_ after of-\\nfice, all well-\\nknown…")
    ' Office  after office, all well-\\nknown...'
    """
    for mark, stand_in in _STAND_INS.items():
        text = text.replace(mark, stand_in)
    text = unicodedata.normalize("NFKC", text)
    if not _LINE_END_HYPHEN.search(text):
        return text
    # Only the text itself can tell a broken word from a compound, in any language.
    whole_words = set(tokens.split(from_strings([text]), "words").words)

    def mended(match: re.Match[str]) -> str:
        head = _LAST_WORD.findall(text[max(0, match.start() - 40) : match.start()])[0]
        return match[1] if tokens.folded(head + match[1]) in whole_words else match[0]

    return _LINE_END_HYPHEN.sub(mended, text)


def cut(texts: Sequence[str], size: int, *, tagged: bool = False) -> Passages:
    """Cut each text into equal passages of about `size` words. A text of no words has none."""
    texts = [plain(text) for text in texts]
    split, kept = _split(texts)
    ids = split.ids[kept]
    is_word = np.array([bool(_WORD.search(word)) for word in split.words], np.int8)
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
        from deciban.authorship.tagger import tag

        tags = tag(*_cased(texts, kept), edges)
    whole = Passages(split.words, is_word, ids, edges, np.arange(len(texts)), lengths, tags)
    return spans(whole, begins, ends, owners)


def spans(passages: Passages, begins: Ints, ends: Ints, owners: Ints) -> Passages:
    """New passages, made of these ranges of the tokens."""
    starts = _running_total(ends - begins)
    taken = np.arange(starts[-1]) + np.repeat(begins - starts[:-1], ends - begins)
    ids = passages.ids[taken]
    return replace(
        passages,
        ids=ids,
        starts=starts,
        owners=owners,
        sizes=np.diff(_running_total(passages.is_word[ids])[starts]),
        tags=None if passages.tags is None else passages.tags[taken],
    )


def has_words(text: str) -> bool:
    return any(_WORD.search(plain(letter[0])) for letter in _WORD.finditer(text))


def openings(text: str, places: Sequence[int], length: int = 60) -> list[str]:
    """The text from each of these words on, counting from 0, to find the place by.

    >>> openings("One, two; don't stop.", [0, 2], length=8)
    ['One, two', "don't st"]
    """
    text = plain(text)
    words = (token.start() for token in _TOKEN.finditer(text) if _WORD.search(token[0]))
    starts = list(islice(words, max(places) + 1))
    return [" ".join(text[starts[i] : starts[i] + 4 * length].split())[:length] for i in places]


def _split(texts: Sequence[str]) -> tuple[tokens.Split, Flags]:
    """All the tokens, and which of them are the author's."""
    split = tokens.split(from_strings(texts), "punctuation")
    kept = np.array([not _TYPOGRAPHY.match(word) for word in split.words], bool)[split.ids]
    if "." in split.words:
        is_title = np.array([word in _TITLES for word in split.words])
        kept[1:] &= ~(is_title[split.ids[:-1]] & (split.ids[1:] == split.words.index(".")))
    return split, kept


def _cased(texts: Sequence[str], kept: Flags) -> tuple[list[str], Ints]:
    split = tokens.split_with(_TOKEN.findall, from_strings(texts))
    return split.words, split.ids[kept]


def _running_total(values: Ints | Flags) -> Ints:
    totals = np.zeros(len(values) + 1, np.int64)
    np.cumsum(values, out=totals[1:])
    return totals
