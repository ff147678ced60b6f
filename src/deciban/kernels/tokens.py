"""Cutting texts into tokens.

A text is NFC-normalised and lower-cased one code point at a time, as Arrow does it. A token is
then one Han or kana character, or a run of letters, marks, numbers and underscores. Mode
"punctuation" adds every other character that is not a space. In mode "characters" every character
is a token, and a run of spaces is one space.

That is version 1, which the models that were trained with it keep. Version 2 first drops invisible
characters and makes compatibility forms plain, and it cuts scripts without spaces into clusters.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from deciban.kernels.arrays import Ints, byte_lengths, from_strings, string_bytes, typed
from deciban.kernels.compiled.tokens import Cutter, Role
from deciban.kernels.indexes import WordIndex, WordList

Mode = Literal["words", "punctuation", "characters"]

# The insides of character classes, in the syntax of the regex module.
ALONE = r"\p{Han}\p{Hiragana}\p{Katakana}"
WORD = r"\p{L}\p{M}\p{N}_"
SPACE = r"\p{White_Space}"

#: Soft hyphens, joiners, marks of direction and variation selectors; and Arabic's tatweel.
INVISIBLE = r"\p{Default_Ignorable_Code_Point}\u0640"

#: Those that NFKC changes, but for Korean's lone letters, which it would join into syllables.
COMPATIBLE = r"[\p{NFKC_QC=N}--[\u3131-\u318e\uffa0-\uffdc]]"

#: The letters and marks of Thai, Lao, Burmese and Khmer, which put no spaces between words.
UNSPACED = r"[[\u0e01-\u0edf\u1000-\u109f\u1780-\u17dd]&&[\p{L}\p{M}]]"

# Vowels that are written before their consonant, and whatever is written after or around it.
_LEADING = r"\u0e40-\u0e44\u0ec0-\u0ec4"
_TRAILING = rf"[{UNSPACED}&&[\p{{M}}\u0e30\u0e32\u0e45\u0eb0\u0eb2\u0ebd]]"

#: The classes that `CLUSTER` is filled in with.
CLUSTER_CLASSES = {
    "any": UNSPACED,
    "leading": _LEADING,
    "base": f"[{UNSPACED}--[{_LEADING}{_TRAILING}]]",
    "trailing": _TRAILING,
    # Vowels that need a final consonant, and the marks that stack one below another.
    "taking": r"\u0e31\u0eb1\u0ebb\u1039\u17d2",
    "tone": r"\u0e48-\u0e4b\u0ec8-\u0ecb\u1037",
    # Marks that silence a consonant or its vowel, so that it ends a syllable.
    "closing": r"\u0e4c\u0ecc\u103a\u17cb",
}

#: A consonant with all that cannot be parted from it. No word begins or ends inside one.
CLUSTER = (
    "(?:[{leading}][{base}]|[{any}])"
    "(?:[{taking}][{tone}]?[{base}]|[{base}][{tone}]?[{closing}]|[{trailing}])*"
)
_UNSPACED_BLOCKS = re.compile("[\u0e01-\u17dd]")


@dataclass(frozen=True)
class Patterns:
    """One version of the tokeniser. Each is the inside of a character class, and may be empty."""

    #: Dropped before a text is cut.
    invisible: str = ""
    #: Read as their `plain_form`.
    compatible: str = ""
    #: Cut into clusters, where other letters form runs.
    unspaced: str = ""

    @property
    def in_runs(self) -> str:
        return f"[{WORD}]--[{ALONE}{self.unspaced}]"


VERSIONS = {1: Patterns(), 2: Patterns(INVISIBLE, COMPATIBLE, UNSPACED)}
#: The version for new models. There is a new one whenever the same text could give other tokens.
LATEST = max(VERSIONS)


@dataclass(frozen=True)
class Split:
    """Texts as tokens: text i is `words[j] for j in ids[starts[i] : starts[i + 1]]`."""

    index: WordIndex
    ids: Ints
    starts: Ints

    @property
    def words(self) -> list[str]:
        return self.index.words


def arrow_lower(text: str) -> str:
    import pyarrow.compute as pc

    return str(pc.utf8_lower(from_strings([text]))[0].as_py())


class _LowerCase(dict[int, str]):
    def __missing__(self, point: int) -> str:
        character = chr(point)
        lower = character.lower()
        # Arrow is slow to load. It differs only on İ, and on letters newer than Python's tables.
        if len(lower) > 1 or (lower == character and _is_in(r"\p{CWL}\p{Cs}", character)):
            lower = arrow_lower(character)
        self[point] = lower
        return lower


_LOWER_CASE = _LowerCase()


def _is_in(members: str, character: str) -> bool:
    return bool(_pattern(f"[{members}]").match(character))


@cache
def plain_form(character: str) -> str:
    """What version 2 reads for an invisible character or a compatibility form.

    >>> [plain_form(character) for character in "\xadﬁＡ™´"]
    ['', 'fi', 'A', '™', '´']
    """
    if _is_in(INVISIBLE, character):
        return ""
    plain, has_word = unicodedata.normalize("NFKC", character), _pattern(f"[{WORD}]").search
    # The letters of a sign such as ™ or ½, or the bare accent in ´, would join the next word.
    is_sign = unicodedata.category(character)[0] not in "LM" and len(plain) > 1 and has_word(plain)
    return character if is_sign else _pattern(f"[{INVISIBLE}]").sub("", plain)


def normalised(text: str, version: int) -> str:
    """The text as it is read, but for its letter case."""
    if text.isascii():
        return text
    if changed := VERSIONS[version].invisible + VERSIONS[version].compatible:
        text = _pattern(f"[{changed}]").sub(lambda match: plain_form(match[0]), text)
    return unicodedata.normalize("NFC", text)


def folded(text: str, version: int) -> str:
    """The text normalised and in lower case. `str.lower` differs from Arrow on İ and a final Σ."""
    return text.lower() if text.isascii() else normalised(text, version).translate(_LOWER_CASE)


@cache
def _pattern(source: str) -> Any:
    import regex

    return regex.compile(source, regex.VERSION1)


@cache
def token_finder(mode: Mode, version: int) -> Any:
    """The pattern of one token, in mode "words" or "punctuation"."""
    choices = [f"[{ALONE}]", f"[{VERSIONS[version].in_runs}]+"]
    choices += [CLUSTER.format(**CLUSTER_CLASSES)] * bool(VERSIONS[version].unspaced)
    return _pattern("|".join(choices + [f"[^{SPACE}]"] * (mode == "punctuation")))


def tokens_of(text: str, mode: Mode, version: int) -> WordList:
    """The tokens of one text, with any repeats.

    >>> tokens_of("Don't 東京!", "punctuation", 2).words
    ['don', "'", 't', '東', '京', '!']
    """
    return _cutter(mode, version).tokens(text)  # type: ignore[no-any-return]


def split_with(cut: Callable[[str], Iterable[str]], texts: pa.Array) -> Split:
    """Split texts with any function. A missing text has no tokens."""
    tokens: list[str] = []
    starts = [0]
    for text in texts.to_pylist():
        if text:
            tokens += cut(text)
        starts.append(len(tokens))
    id_of = {word: i for i, word in enumerate(dict.fromkeys(tokens))}
    ids = np.fromiter(map(id_of.__getitem__, tokens), np.int32, len(tokens))
    return Split(WordIndex(id_of), ids, np.array(starts, np.int64))


def split(texts: pa.LargeStringArray, mode: Mode, version: int) -> Split:
    """Split texts into tokens, numbered in order of first appearance."""
    data, offsets = string_bytes(texts)
    if texts.null_count and byte_lengths(texts).sum() < offsets[-1] - offsets[0]:
        data, offsets = string_bytes(from_strings(texts.to_pylist()))  # A null may hide bytes.
    return Split(*_cutter(mode, version).split(data, typed(offsets, np.int64)))


@cache
def _cutter(mode: Mode, version: int) -> Any:
    describe = partial(_traits, mode=mode, patterns=VERSIONS[version])
    return Cutter(describe, partial(_prepared, mode=mode, version=version), mode == "characters")


def _traits(character: str, mode: Mode, patterns: Patterns) -> tuple[str, int, bool]:
    """A character's lower case, that one's role, and whether it calls for `_prepared`."""
    if character.isascii():  # Plain English need not wait for the regex module.
        lower, is_alone, is_unusual = character.lower(), False, False
        is_space, is_word = lower in " \t\n\v\f\r", lower.isalnum() or lower == "_"
    else:
        lower = _LOWER_CASE[ord(character)]
        is_space, is_word, is_alone = (_is_in(members, lower) for members in (SPACE, WORD, ALONE))
        special = patterns.invisible + patterns.compatible + patterns.unspaced
        is_unusual = _is_in(r"\P{NFC_QC=Y}\P{ccc=0}\p{Cn}" + special, character)
    if mode != "characters" and is_word and not is_alone:
        return lower, Role.IN_RUN, is_unusual
    is_gap = is_space or (mode == "words" and not is_alone)
    return lower, Role.GAP if is_gap else Role.ALONE, is_unusual


def _prepared(text: str, mode: Mode, version: int) -> str:
    """The text for the kernel, which only lower-cases and cuts. Spaces set each cluster apart."""
    text = normalised(text, version)
    if mode != "characters" and VERSIONS[version].unspaced and _UNSPACED_BLOCKS.search(text):
        return " ".join(_pattern(f"({CLUSTER.format(**CLUSTER_CLASSES)})").split(text))
    return text
