"""Constants in SQL. Whatever users' text holds, it stays inside its literal."""

import json
from collections.abc import Callable, Iterable, Mapping
from itertools import groupby

from deciban.export.sql.stages import joined

_KEYS_PER_MAP = 16


def spelled(values: Iterable[float]) -> str:
    """Numbers with commas between, as a cast from text reads them.

    >>> spelled([0.0, 0.25, float("-inf")])
    '0,0.25,-Infinity'
    """
    text = ",".join(repr(float(value)).removesuffix(".0") for value in values)
    return text.replace("inf", "Infinity").replace("nan", "NaN")


def concatenated(text: str, character: str) -> str:
    """A standard literal, with what is not printable written by the `character` function."""
    if text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    pieces = [
        concatenated("".join(run), character)
        if printable
        else joined([f"{character}({ord(c)})" for c in run], " || ")
        for printable, run in groupby(text, str.isprintable)
    ]
    return joined(pieces, " || ")


def escaped(text: str, also: str) -> str:
    r"""The inside of a literal that has backslash escapes.

    >>> print(escaped("it's\n$5", also="'$"))
    it\u0027s\u000a\u00245
    """
    text = text.replace("\\", "\\\\")
    odd = [c for c in set(text) if c in also or not c.isprintable()]
    return text.translate({p: rf"\u{p:04x}" if p < 65536 else rf"\U{p:08x}" for p in map(ord, odd)})


def as_json(value: object) -> str:
    """JSON in which only what cannot be printed is escaped."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text.translate({ord(c): json.dumps(c)[1:-1] for c in set(text) if not c.isprintable()})


def hashed(numbers: Mapping[str, int], hash_: Callable[[bytes], int]) -> list[dict[str, int]]:
    """A map as many small ones, for engines that search a map from end to end."""
    maps: list[dict[str, int]] = [{} for _ in range(len(numbers) // _KEYS_PER_MAP + 1)]
    for key, number in numbers.items():
        maps[hash_(key.encode()) % len(maps)][key] = number
    return maps
