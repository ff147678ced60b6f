r"""Sets of characters, spelled out for regular expressions.

Engines lack \p{L}, or know different versions of Unicode, so every range is written in full.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from deciban.kernels.tokens import COMPATIBLE, INVISIBLE, arrow_lower, plain_form

#: How an engine's regular expressions write one code point.
Escape = Callable[[int], str]

#: What `str.strip` removes, and so what is trimmed from a level.
BLANKS = "".join(filter(str.isspace, map(chr, range(0x3001))))


def braced(point: int) -> str:
    """The escape of RE2 and of Java."""
    return rf"\x{{{point:x}}}"


@cache
def _all() -> str:
    return "".join(map(chr, [*range(0xD800), *range(0xE000, 0x110000)]))


@cache
def members(inside: str) -> str:
    """The characters of a class, given in the syntax of the regex module."""
    import regex

    return "".join(regex.findall(f"[{inside}]+", _all(), regex.VERSION1))


@cache
def lower_cases() -> dict[str, str]:
    """Each character that the tokeniser lower-cases, and what it becomes."""
    return {a: b for a, b in zip(_all(), arrow_lower(_all()), strict=True) if a != b}


@cache
def plain_forms() -> dict[str, str]:
    """Each visible character that tokeniser 2 reads as something else, and what that is."""
    found = members(f"{COMPATIBLE}--[{INVISIBLE}]")
    return {c: plain_form(c) for c in found if plain_form(c) != c}


def ranges(characters: str, escape: Escape) -> str:
    r"""The inside of a class of these characters.

    >>> print(ranges("cab_", braced))
    \x{5f}\x{61}-\x{63}
    """
    points = np.unique(np.frombuffer(characters.encode("utf-32-le"), "<u4"))
    runs = np.split(points, np.flatnonzero(np.diff(points) > 1) + 1)
    return "".join("-".join(map(escape, sorted({int(run[0]), int(run[-1])}))) for run in runs)
