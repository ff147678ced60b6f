"""What every target must know in order to read cells as the library does."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal

from deciban.counts.axes import Levels, Part
from deciban.tables import Column, Schema
from deciban.tables.kinds.date import parse_date
from deciban.tables.strings import BOOLEANS, spell

#: A part of a date comes from its seconds by steps of x -> floor((a·x + b) / d) mod m, given as
#: (a, b, d, m), so that no engine's calendar or time zone is involved. Months are found through
#: the day of the century and then of the year, both begun in March so that leap days come last.
DATE_STEPS: dict[Part, list[tuple[int, int, int, int | None]]] = {
    "hour": [(1, 0, 3600, 24)],
    "weekday": [(1, 0, 86_400, None), (1, 3, 1, 7)],
    "month": [
        (1, 0, 86_400, None),
        (4, 4 * 719_468 + 3, 1, 146_097),
        (1, 0, 4, None),
        (4, 3, 1, 1461),
        (1, 0, 4, None),
        (5, 2 + 2 * 153, 153, 12),
        (1, 1, 1, None),
    ],
}

#: A level that "2.0" or "2.00" stands for.
WHOLE = "-?(?:0|[1-9][0-9]*)"
NUMERAL = "[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?"


def entry_columns(schema: Schema) -> list[Column]:
    """The columns that an export reads. Each entry of a spread vector is one."""
    if schema.spread:
        return [Column(name, "number") for name in schema.input_names]
    return list(schema.used)


def with_decomposed(numbers: dict[str, int]) -> dict[str, int]:
    """The same texts, also under their NFD spellings, for engines that cannot normalise."""
    return {unicodedata.normalize("NFD", text): n for text, n in numbers.items()} | numbers


def level_slots(axis: Levels, column: Column) -> dict[str, int]:
    """The slot of each spelling of a trimmed cell. Any other spelling is an unseen level.

    >>> level_slots(Levels("a", ("true",)), Column("a", "category", gaps=("NA",)))
    {'true': 0, 'True': 0, 'TRUE': 0, '': 2, 'NA': 2}
    """
    slots = {level: slot for slot, level in enumerate(axis.levels)}
    for flag in ("true", "false"):
        if flag in slots:
            slots |= dict.fromkeys([flag.title(), flag.upper()], slots[flag])
    return slots | dict.fromkeys(["", *column.gaps], axis.slot(None))


def has_whole_levels(axis: Levels) -> bool:
    return any(re.fullmatch(WHOLE, level) for level in axis.levels)


def value_slots(axis: Levels) -> dict[str, int]:
    """The slot for each typed value, which is its own level or else the one level that means it.

    A time is given by its microseconds.

    >>> value_slots(Levels("a", ("0.10", "007", "t", "02", "002", "1970-01-01 00:00:01")))
    {'0.1': 0, '7': 1, 'true': 2, '@1000000': 5}
    """
    found = [(key, slot) for slot, level in enumerate(axis.levels) for key in _values(level)]
    times = Counter(key for key, _ in found)
    return {key: slot for key, slot in found if times[key] == 1 or axis.levels[slot] == key}


def _values(level: str) -> Iterator[str]:
    if re.fullmatch(f"{NUMERAL}|-?inf", level):
        number = Decimal(level) if "e" not in level.lower() else float(level)
        yield str(spell(number))
    if (flag := (BOOLEANS | {"0": 0, "1": 1}).get(level.lower())) is not None:
        yield "true" if flag else "false"
    day_first, month_first = parse_date(level)
    if day_first == month_first:
        yield f"@{round(day_first * 1e6)}"
