"""What differs between engines. Methods take SQL expressions as text, and return one.

Whatever users' text holds, it stays inside its literal.
"""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from typing import ClassVar, Literal

from deciban.errors import DecibanError
from deciban.export.sql.stages import OWN, Stage, Stages, joined
from deciban.export.texts import BLANKS, Packed, braced, ranges
from deciban.export.writers import WHOLE
from deciban.kernels.arrays import Floats

#: A list's item, and its place, inside an expression that is applied to each.
ITEM = f"{OWN}item"
PLACE = f"{OWN}place"

#: Text with none of these is a gap or junk, which the library takes as missing.
DIGIT = "[0-9０-９]"
_WALL_CLOCK = "[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]{1,9})?)?)?"
_KEYS_PER_MAP = 16

#: What a query can ask of the type of a cell. "exact" is an integer or a decimal.
Sort = Literal["text", "float", "exact", "boolean", "time", "interval"]


class Dialect(ABC):
    """The little that every engine can do."""

    title: ClassVar[str]
    double: ClassVar[str] = "DOUBLE"
    string: ClassVar[str] = "TEXT"
    greatest: ClassVar[str] = "greatest"
    least: ClassVar[str] = "least"
    most_columns: ClassVar[int | None] = None
    longest_name: ClassVar[int | None] = None
    #: The function that gives a text in NFC, with {} for the text.
    normaliser: ClassVar[str | None] = None
    #: Whether a product that overflows or underflows is an error.
    checks_range: ClassVar[bool] = False
    #: How the engine writes true and false, if it has no such type.
    flags: ClassVar[Mapping[str, str]] = {}

    def name(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def identity(self, name: str) -> str:
        """What two names share if the engine takes them for one."""
        return name.encode().lower().decode()

    def cell(self, column: str) -> str:
        return self.name(column)

    def number(self, value: float) -> str:
        if math.isfinite(value):
            text = repr(float(value))
            return text if "e" in text else f"{text}e0"
        return f"CAST('{spelled([value])}' AS {self.double})"

    def exact(self, value: float) -> str:
        """A number that cells are compared with, and so must be right to the last bit."""
        return self.number(value)

    def clipped(self, value: str, low: float, high: float) -> str:
        return f"{self.least}({self.greatest}({value}, {self.exact(low)}), {self.exact(high)})"

    def as_text(self, value: str) -> str:
        return f"CAST({value} AS {self.string})"

    def as_double(self, value: str) -> str:
        return f"CAST({value} AS {self.double})"

    def typed_number(self, cell: str) -> str:
        """A numeric cell as a double. Like `iso`, it must compile for a cell of any type."""
        return self.as_double(cell)

    def iso(self, cell: str) -> str:
        """A cell as text, a time being in ISO 8601 whatever the session's settings."""
        return self.as_text(cell)

    def duration(self, text: str) -> str:
        """The seconds in the text of an interval. Every month has 30 days, even in a year."""
        span = f"CAST({text} AS interval)"
        years = f"extract(year FROM {span})"
        a_year = "extract(epoch FROM CAST('1 year' AS interval))"
        return self.as_double(f"extract(epoch FROM {span}) - {years} * ({a_year} - 360 * 86400)")

    def listed(self, cell: str) -> str:
        """A list whose first item is number 1."""
        return cell

    def shortest(self, cell: str) -> str:
        """A fractional cell as a double. By way of text, a float32 0.1 stays 0.1."""
        return self.as_double(self.as_text(cell))

    def stored(self, name: str, constant: str, kind: str | None) -> tuple[str, str]:
        """The statement that stores a constant, and what then stands for it in a query."""
        raise DecibanError(f"{self.title} cannot store a model's tables. Export the whole query.")

    @abstractmethod
    def text(self, text: str) -> str:
        """A literal. It holds no control characters, so it is safe to print."""

    @abstractmethod
    def has_type(self, cell: str, sort: Sort) -> str: ...

    @abstractmethod
    def fail(self, message: str) -> str:
        """Stops the query if it is reached. Its type is that of a number."""

    @abstractmethod
    def has_digit(self, text: str) -> str: ...

    @abstractmethod
    def is_numeral(self, text: str) -> str: ...

    @abstractmethod
    def is_time(self, text: str) -> str:
        """Whether a text is a date, or a time without a zone, in ISO 8601."""

    @abstractmethod
    def seconds(self, text: str) -> str:
        """Such a time as seconds since 1970 in UTC, whatever the session's zone."""

    @abstractmethod
    def trimmed(self, text: str) -> str: ...

    @abstractmethod
    def without_zero_fraction(self, text: str) -> str:
        """2 for 2.00, and any other text as it is."""

    @abstractmethod
    def find(self, text: str, numbers: Mapping[str, int]) -> str:
        """The number that a text maps to, or NULL."""

    @abstractmethod
    def element(self, values: Sequence[float], index: str) -> str:
        """One of some constants, counting from 0."""

    @abstractmethod
    def count_below(self, edges: Sequence[float], x: str) -> str: ...

    def item(self, items: str, place: str) -> str:
        """An item of a list, counting from 1, or NULL beyond its end."""
        return f"{items}[{place}]"

    @abstractmethod
    def length(self, items: str) -> str: ...

    @abstractmethod
    def select(
        self, table: str, stages: Sequence[Stage], results: Sequence[str]
    ) -> tuple[str, Sequence[str], str]:
        """The outermost query's parts: the table's columns, the results, and what follows FROM."""


class ListDialect(Dialect):
    """An engine with regular expressions and lists, and so one that can score text."""

    joiner: ClassVar[str] = "array_to_string"
    first_group: ClassVar[str] = r"\1"
    #: How to repeat a large class of characters, with {} for its inside.
    run: ClassVar[str] = "[{}]+"

    def escape(self, point: int) -> str:
        return braced(point)

    def has_digit(self, text: str) -> str:
        return self.matches(text, DIGIT)

    def is_numeral(self, text: str) -> str:
        return self.matches(text, "^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$")

    def is_time(self, text: str) -> str:
        return self.matches(text, f"^{_WALL_CLOCK}$")

    def trimmed(self, text: str) -> str:
        blank = f"[{ranges(BLANKS, self.escape)}]"
        return self.replaced(text, f"^{blank}+|{blank}+$", "")

    def without_zero_fraction(self, text: str) -> str:
        return self.replaced(text, f"^({WHOLE})[.]0+$", self.first_group)

    def replaced(self, text: str, pattern: str, by: str) -> str:
        return f"regexp_replace({text}, {self.text(pattern)}, {self.text(by)}, 'g')"

    def find_each(self, texts: str, numbers: Mapping[str, int], default: int) -> str:
        return self.each(texts, f"coalesce({self.find(ITEM, numbers)}, {default})")

    @abstractmethod
    def matches(self, text: str, pattern: str) -> str:
        """Whether the pattern is found anywhere."""

    @abstractmethod
    def all_matches(self, text: str, pattern: str) -> str: ...

    @abstractmethod
    def each(self, items: str, value: str) -> str:
        """The list of an expression in ITEM."""

    @abstractmethod
    def grams(self, items: str, order: int) -> str:
        """Each run of `order` numbers, as text with spaces. Shorter ones may end the list."""

    def without(self, items: str, number: int) -> str:
        return f"array_remove({items}, {number})"

    @abstractmethod
    def distinct(self, items: str) -> str: ...

    @abstractmethod
    def total(self, rows: str, values: Sequence[float]) -> str:
        """The sum of the constants that a list indexes from 0. It is 0 for an empty list."""

    @abstractmethod
    def packed_totals(self, stages: Stages, rows: str, packed: Packed) -> list[str]:
        """`total` for each column of a packed table."""


def expected(sql: Dialect, shares: Sequence[str], values: Floats) -> str:
    return joined([f"{p} * {sql.number(value)}" for p, value in zip(shares, values, strict=True)])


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
