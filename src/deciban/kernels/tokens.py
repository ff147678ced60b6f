"""Cutting texts into tokens.

A text is NFC-normalised and lower-cased one code point at a time, as Arrow does it. A token is
then one Han or kana character, or a run of letters, marks, numbers and underscores. Mode
"punctuation" adds every other character that is not a space. In mode "characters" every character
is a token, and a run of spaces is one space.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from deciban.kernels.arrays import Ints
from deciban.kernels.choice import use_compiled
from deciban.kernels.words import WordIndex

Mode = Literal["words", "punctuation", "characters"]

# The insides of character classes, in the syntax of the regex module.
ALONE = r"\p{Han}\p{Hiragana}\p{Katakana}"
WORD = r"\p{L}\p{M}\p{N}_"
SPACE = r"\p{White_Space}"

_SECONDS_PER_BYTE = 6e-8
_ASCII = {
    "words": re.compile(r"[a-z0-9_]+").findall,
    "punctuation": re.compile(r"[a-z0-9_]+|[^\t-\r ]").findall,
}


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

    data = text.encode("utf-8", "replace")
    offsets = pa.py_buffer(np.array([0, len(data)], np.int64))
    # Built from buffers because pa.array imports pandas.
    array = pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, pa.py_buffer(data)])
    return str(pc.utf8_lower(array)[0].as_py())


class _LowerCase(dict[int, str]):
    def __missing__(self, point: int) -> str:
        self[point] = arrow_lower(chr(point))
        return self[point]


_LOWER_CASE = _LowerCase()


def folded(text: str) -> str:
    """The text in NFC and lower case. `str.lower` differs from Arrow on İ and a final Σ."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", text).translate(_LOWER_CASE)


@cache
def _pattern(source: str) -> Any:
    import regex

    return regex.compile(source, regex.VERSION1)


def words_of(text: str, mode: Mode) -> list[str]:
    """The tokens of one text. This is the specification of `split`.

    >>> words_of("Don't 東京!", "punctuation")
    ['don', "'", 't', '東', '京', '!']
    """
    if mode == "characters":
        return list(_pattern(f"[{SPACE}]+").sub(" ", folded(text)))
    if text.isascii():
        return _ASCII[mode](text.lower())
    others = f"|[^{SPACE}]" if mode == "punctuation" else ""
    return _pattern(f"[{ALONE}]|[[{WORD}]--[{ALONE}]]+{others}").findall(folded(text))  # type: ignore[no-any-return]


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


def split(texts: pa.LargeStringArray, mode: Mode) -> Split:
    """Split texts into tokens, numbered in order of first appearance."""
    if use_compiled(texts.nbytes * _SECONDS_PER_BYTE):
        from deciban.kernels.compiled import tokens

        return Split(*tokens.split(texts, *_code_points(mode), mode == "characters"))
    return split_with(lambda text: words_of(text, mode), texts)


@cache
def _code_points(mode: Mode) -> tuple[Ints, Ints]:
    """Per code point, its lower case and that one's role: 0 a gap, 1 in a run, 2 alone."""
    points = np.arange(0x110000, dtype="<u4")
    points[0xD800:0xE000] = ord(" ")
    characters = points.tobytes().decode("utf-32-le")
    lower = np.frombuffer(arrow_lower(characters).encode("utf-32-le"), "<u4").copy()
    role = np.full(len(points), 0 if mode == "words" else 2, np.uint8)
    for members, value in [(SPACE, 0)] + [(WORD, 1), (ALONE, 2)] * (mode != "characters"):
        for match in _pattern(f"[{members}]+").finditer(characters):
            role[match.start() : match.end()] = value
    return lower, role[lower]
