"""What a query asks of an engine. Members take SQL expressions as text, and return one.

Whatever users' text holds, it stays inside its literal.
"""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from typing import ClassVar, TypeAlias

from deciban.export.cells import WHOLE
from deciban.export.sql.stages import OWN, Stages, joined
from deciban.export.texts import BLANKS, braced, ranges

#: A list's item, and its place, inside an expression that is applied to each.
ITEM, PLACE = f"{OWN}item", f"{OWN}place"
#: Text with none of these is a gap or junk, which the library takes as missing.
DIGIT = "[0-9０-９]"
_NUMERAL = "^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$"
_CLOCK = "([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,9})?)?"
_WALL_CLOCK = f"^[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}([T ]{_CLOCK})?$"
_KEYS_PER_MAP = 16

Template: TypeAlias = Callable[..., str]


class Dialect(ABC):
    """The defaults are standard SQL, or what most engines have."""

    title: str
    greatest, least = "greatest", "least"
    most_columns: int | None = None
    longest_name: int | None = None
    #: Whether a product that overflows or underflows is an error.
    checks_range = False
    #: How the engine writes true and false, if it has no such type.
    flags: ClassVar[Mapping[str, str]] = {}
    #: The types of "text", "float", "exact", "boolean", "time" and "interval", for `is_of`.
    types: ClassVar[Mapping[str, str]]
    is_of: Template
    #: The table's row, where a column has to be named through it.
    row = ""

    as_text: Template = "CAST({} AS TEXT)".format
    as_double: Template = "CAST({} AS DOUBLE)".format
    #: A numeric cell as a double. Like `iso`, it must compile for a cell of any type.
    typed_number: Template = as_double
    #: A cell as text, a time being in ISO 8601 whatever the session's settings.
    iso: Template = as_text
    #: A time without a zone as seconds since 1970 in UTC, whatever the session's zone.
    seconds: Template
    #: The seconds in the text of an interval. Every month has 30 days, even in a year.
    duration: Template = (
        "CAST(extract(epoch FROM CAST({0} AS interval)) - extract(year FROM CAST({0} AS interval)) "
        "* (extract(epoch FROM CAST('1 year' AS interval)) - 360 * 86400) AS float8)"
    ).format
    #: Stops the query with a message, if it is reached. Its type is that of a number.
    fail: Template
    #: A text in NFC.
    normalised: Template | None = None
    #: A cell as a list, and the list's item at a place from 1, which is NULL beyond its `length`.
    listed: Template = "{}".format
    item: Template = "{}[{}]".format
    length: Template
    #: The statement that stores a {constant} of a {kind} under a {name}, and what stands for it.
    stored: tuple[str, str] | None = None

    # The rest is for engines with regular expressions and lists, which alone can score text.
    has_patterns = True
    escape: Template = staticmethod(braced)
    first_group = r"\1"
    #: How to repeat a large class of characters, with {} for its inside.
    run = "[{}]+"
    #: Whether a pattern is found anywhere in a text, and the list of its matches.
    matches: Template
    all_matches: Template
    replace_all: Template = "regexp_replace({}, {}, {}, 'g')".format
    #: The list of some `spelled` numbers, and a list's item at a place from 0.
    doubles: Template
    nth: Template = "{}[{} + 1]".format
    #: A list with an expression in ITEM for each item, and the items for which one holds.
    each: Template
    filtered: Template
    without: Template = "array_remove({}, {})".format
    distinct: Template
    end_to_end: Template = "array_to_string({}, '')".format
    #: The sum of the items of a list, {1}, at the places in another. It is 0 for no places.
    total: Template
    #: From stages, a list of rows and a `Packed` table to the list of each column's `total`.
    packed_totals: Template
    #: Each run of so many of a list's numbers, as text with spaces. Shorter ones may end it.
    grams: Template

    @abstractmethod
    def text(self, text: str) -> str:
        """A literal. It holds no control characters, so it is safe to print."""

    @abstractmethod
    def find(self, text: str, numbers: Mapping[str, int]) -> str:
        """The number that a text maps to, or NULL."""

    @abstractmethod
    def select(self, table: str, stages: Stages, results: list[str]) -> tuple[str, list[str], str]:
        """The outermost query's parts: the table's columns, the results, and what follows FROM."""

    def name(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def identity(self, name: str) -> str:
        """What two names share if the engine takes them for one."""
        return name.encode().lower().decode()

    def number(self, value: float) -> str:
        if math.isfinite(value):
            text = repr(float(value))
            return text if "e" in text else f"{text}e0"
        return self.as_double(f"'{spelled([value])}'")

    def exact(self, value: float) -> str:
        """A number that is right to the last bit."""
        return self.number(value)

    def shortest(self, cell: str) -> str:
        """A fractional cell as a double. By way of text, a float32 0.1 stays 0.1."""
        return self.as_double(self.as_text(cell))

    def has_type(self, cell: str, sort: str) -> str:
        return self.is_of(cell, self.types[sort]) if sort in self.types else "FALSE"

    def has_digit(self, text: str) -> str:
        return self.matches(text, self.text(DIGIT))

    def is_numeral(self, text: str) -> str:
        return self.matches(text, self.text(_NUMERAL))

    def is_time(self, text: str) -> str:
        """Whether a text is a date, or a time without a zone, in ISO 8601."""
        return self.matches(text, self.text(_WALL_CLOCK))

    def replaced(self, text: str, pattern: str, by: str) -> str:
        return self.replace_all(text, self.text(pattern), self.text(by))

    def trimmed(self, text: str) -> str:
        blank = f"[{ranges(BLANKS, self.escape)}]"
        return self.replaced(text, f"^{blank}+|{blank}+$", "")

    def without_zero_fraction(self, text: str) -> str:
        """2 for 2.00, and any other text as it is."""
        return self.replaced(text, f"^({WHOLE})[.]0+$", self.first_group)

    def find_each(self, texts: str, numbers: Mapping[str, int], default: int) -> str:
        return self.each(texts, f"coalesce({self.find(ITEM, numbers)}, {default})")

    def element(self, values: Sequence[float], index: str) -> str:
        """One of some constants, counting from 0."""
        return self.nth(self.doubles(spelled(values)), index)

    def count_below(self, edges: Sequence[float], x: str) -> str:
        return self.length(self.filtered(self.doubles(spelled(edges)), f"{ITEM} < {x}"))


def case(value: object, branches: Iterable[tuple[object, object]]) -> str:
    return f"CASE {value} {' '.join(f'WHEN {a} THEN {b}' for a, b in branches)} END"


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


def unicode_escape(point: int) -> str:
    return rf"\u{point:04x}" if point < 65536 else rf"\U{point:08x}"


def escaped(text: str, also: str) -> str:
    r"""A literal that has backslash escapes.

    >>> print(escaped("it's\n$5", also="'$"))
    'it\u0027s\u000a\u00245'
    """
    text = text.replace("\\", "\\\\")
    odd = [ord(c) for c in set(text) if c in also or not c.isprintable()]
    return f"'{text.translate({point: unicode_escape(point) for point in odd})}'"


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
