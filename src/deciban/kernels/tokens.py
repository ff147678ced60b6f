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

from deciban.kernels.arrays import Flags, Ints
from deciban.kernels.choice import use_compiled
from deciban.kernels.scripts import CLUSTER, CLUSTER_CLASSES, COMPATIBLE, INVISIBLE, UNSPACED
from deciban.kernels.words import WordIndex

Mode = Literal["words", "punctuation", "characters"]

#: The version for new models. Raised whenever the same text could give other tokens.
LATEST = 2

# The insides of character classes, in the syntax of the regex module.
ALONE = r"\p{Han}\p{Hiragana}\p{Katakana}"
WORD = r"\p{L}\p{M}\p{N}_"
SPACE = r"\p{White_Space}"

_SECONDS_PER_BYTE = 6e-8
_UNSPACED_BLOCKS = re.compile("[\u0e01-\u17dd]")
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


@cache
def plain_form(character: str) -> str:
    """What version 2 reads for an invisible character or a compatibility form.

    >>> [plain_form(character) for character in "\xadﬁＡ™´"]
    ['', 'fi', 'A', '™', '´']
    """
    if _pattern(f"[{INVISIBLE}]").match(character):
        return ""
    plain, has_word = unicodedata.normalize("NFKC", character), _pattern(f"[{WORD}]").search
    # The letters of a sign such as ™ or ½, or the bare accent in ´, would join the next word.
    is_sign = unicodedata.category(character)[0] not in "LM" and len(plain) > 1 and has_word(plain)
    return character if is_sign else _pattern(f"[{INVISIBLE}]").sub("", plain)


def normalised(text: str, version: int) -> str:
    """The text as it is read, but for its letter case."""
    if text.isascii():
        return text
    if version > 1:
        text = _pattern(f"[{INVISIBLE}{COMPATIBLE}]").sub(lambda match: plain_form(match[0]), text)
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
    choices = [f"[{ALONE}]", f"[[{WORD}]--[{ALONE}{UNSPACED * (version > 1)}]]+"]
    choices += [CLUSTER.format(**CLUSTER_CLASSES)] * (version > 1)
    return _pattern("|".join(choices + [f"[^{SPACE}]"] * (mode == "punctuation")))


def words_of(text: str, mode: Mode, version: int) -> list[str]:
    """The tokens of one text. This is the specification of `split`.

    >>> words_of("Don't 東京!", "punctuation", 2)
    ['don', "'", 't', '東', '京', '!']
    """
    if mode == "characters":
        return list(_pattern(f"[{SPACE}]+").sub(" ", folded(text, version)))
    if text.isascii():
        return _ASCII[mode](text.lower())
    return token_finder(mode, version).findall(folded(text, version))  # type: ignore[no-any-return]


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
    if use_compiled("tokens._cut", texts.nbytes * _SECONDS_PER_BYTE):
        from deciban.kernels.compiled import tokens

        prepare = partial(_prepared, mode=mode, version=version)
        texts = tokens.prepared(texts, _unusual(version), prepare)
        return Split(*tokens.split(texts, *_code_points(mode), mode == "characters"))
    return split_with(lambda text: words_of(text, mode, version), texts)


def _prepared(text: str, mode: Mode, version: int) -> str:
    """The text for the kernel, which only lower-cases and cuts. Spaces set each cluster apart."""
    text = normalised(text, version)
    if version == 1 or mode == "characters" or not _UNSPACED_BLOCKS.search(text):
        return text
    return " ".join(_pattern(f"({CLUSTER.format(**CLUSTER_CLASSES)})").split(text))


@cache
def _unusual(version: int) -> Flags:
    """Per code point, whether a text that has it may need preparing. The last is for all beyond."""
    members = r"\P{NFC_QC=Y}\P{ccc=0}\p{Cn}" + f"{INVISIBLE}{COMPATIBLE}{UNSPACED}" * (version > 1)
    flags = np.zeros(0x20000, bool)
    characters = np.arange(len(flags), dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    for match in _pattern(f"[{members}]+").finditer(characters):
        flags[match.start() : match.end()] = True
    return np.append(flags, True)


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
