"""How the library reads cells, as tables that any target can look them up in."""

import datetime as dt
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

from deciban.counts.axes import Levels
from deciban.errors import DecibanError
from deciban.tables import Column
from deciban.tables.values import BOOLEANS, spell

#: A level that "2.0" or "2.00" stands for.
WHOLE = "-?(?:0|[1-9][0-9]*)"


def refuse_unwritable(names: Iterable[str]) -> None:
    for name in names:
        if re.search("[\0\ud800-\udfff]", name):
            raise DecibanError(
                f"The name {name!r} holds a NUL or is not valid Unicode, so it cannot be "
                "exported. Use another."
            )


def with_decomposed(numbers: dict[str, int]) -> dict[str, int]:
    """The same texts, also under their NFD spellings, for engines that cannot normalise."""
    return {unicodedata.normalize("NFD", text): n for text, n in numbers.items()} | numbers


def level_slots(axis: Levels, column: Column) -> dict[str, int]:
    """The slot of each spelling of a trimmed cell. Any other spelling is an unseen level.

    >>> level_slots(Levels("a", ("true",)), Column("a", "category", gaps=("NA",)))
    {'true': 0, 'True': 0, 'TRUE': 0, '': 2, 'NA': 2}
    """
    flags = [cased(word) for word in (*BOOLEANS, "0", "1") for cased in (str, str.title, str.upper)]
    texts = [*flags, *(f"{day} 00:00:00" for day in axis.levels if len(day) == 10)]
    texts += [typed for typed, _ in column.aliases or ()]
    read, unseen = column.traits.cell_reader(column), len(axis.levels)
    slots = {text: axis.slot(read(text)) for text in texts if text.isprintable()}
    gaps = dict.fromkeys(["", *column.gaps], axis.slot(None))
    own = {level: slot for slot, level in enumerate(axis.levels)}
    return own | {text: slot for text, slot in slots.items() if slot != unseen} | gaps


def reads_times(column: Column) -> bool:
    """Whether a level may be found by the instant that a text spells."""
    return column.spelling == "moments" or any(":" in level for _, level in column.aliases or ())


def value_slots(axis: Levels, column: Column) -> dict[str, int]:
    """The slot of each number, boolean and time. A time is given by its microseconds.

    >>> column = Column("a", "category", aliases=(("7", "007"),))
    >>> value_slots(Levels("a", ("007", "x", "0.5", "1970-01-02")), column)
    {'0.5': 2, '@86400000000': 3, '7': 0}
    """
    aliases, slots = dict(column.aliases or ()), {}
    if column.spelling == "flags":
        aliases |= {"0": "false", "1": "true"}
    for text in [*axis.levels, *aliases]:
        if (slot := axis.slot(aliases.get(text, text))) >= len(axis.levels):
            continue
        if text in ("true", "false") or re.fullmatch(WHOLE, text):
            slots[text] = slot
        with suppress(ValueError):
            if spell(float(text)) == text:
                slots[text] = slot
        with suppress(ValueError):
            if spell(moment := dt.datetime.fromisoformat(text)) == text and not moment.tzinfo:
                slots[f"@{(moment - dt.datetime(1970, 1, 1)) // dt.timedelta.resolution}"] = slot
    return slots
