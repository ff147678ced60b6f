"""Constants in SQL. Whatever users' text holds, it stays inside its literal."""

from collections.abc import Iterable
from itertools import groupby

from deciban.export.sql.stages import joined


def spelled(values: Iterable[float]) -> str:
    """Numbers with commas between, as a cast from text reads them.

    >>> spelled([0.0, 0.25, float("-inf")])
    '0,0.25,-Infinity'
    """
    text = ",".join(repr(float(value)).removesuffix(".0") for value in values)
    return text.replace("inf", "Infinity").replace("nan", "NaN")


def concatenated(text: str, character: str) -> str:
    """A standard literal, with what is not printable written by the `character` function."""
    pieces = [
        "'" + "".join(run).replace("'", "''") + "'"
        if printable
        else joined([f"{character}({ord(c)})" for c in run], " || ")
        for printable, run in groupby(text, str.isprintable)
    ]
    return joined(pieces or ["''"], " || ")


def escaped(text: str, also: str) -> str:
    r"""The inside of a literal that has backslash escapes.

    >>> print(escaped("it's\n$5", also="'$"))
    it\u0027s\u000a\u00245
    """
    text = text.replace("\\", "\\\\")
    odd = [c for c in set(text) if c in also or not c.isprintable()]
    return text.translate({p: rf"\u{p:04x}" if p < 65536 else rf"\U{p:08x}" for p in map(ord, odd)})
