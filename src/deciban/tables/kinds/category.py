"""Categories: each distinct cell is a level."""

import datetime as dt
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from deciban.errors import listing
from deciban.tables import arrays
from deciban.tables.arrays import Coded
from deciban.tables.kinds.base import Guess, Kind, Origin, Sample, Unusual
from deciban.tables.kinds.ignore import ID_REASON
from deciban.tables.kinds.text import read_text
from deciban.tables.notes import Notes, quote
from deciban.tables.strings import BOOLEANS, LEVEL_GAPS, canonical, distinct_text, likeness, spell

if TYPE_CHECKING:
    from deciban.tables.schema import Column

_NUMERAL = re.compile(r"[-+]?(?:[0-9]{1,40}\.?[0-9]*|\.[0-9]+)(?:[eE][-+][0-9][0-9]?)?")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[T ]")


class Category(Kind):
    """Its spelling is "zeros" if training had codes like 007, and "moments" for typed dates."""

    name, stored, family = "category", "levels", "categorical"
    spellings = ("zeros", "moments")

    def recognise(self, sample: Sample) -> Guess:
        return as_level_or_id(sample)

    def describe(self, column: "Column", sample: Sample, notes: Notes) -> "Column":
        if not arrays.is_string(sample.cells.type):
            spelling = "moments" if arrays.is_date(sample.cells.type) else None
            return replace(column, spelling=spelling, aliases=())
        cells = distinct_text(sample.cells).values
        # Formats that have a null of their own need no marks for one.
        gaps = level_gaps(cells) if sample.untyped else ()
        levels = [*dict.fromkeys(filter(None, (level(cell, gaps) for cell in cells)))]
        if marks := sorted({cell.strip() for cell in cells} & set(gaps)):
            note = f"Read {listing(marks)} as missing in {{n}} category column{{s}}, such as "
            notes.count(("gaps", *marks), 1, f"{note}{column.name!r}.", False, column.name)
        _note_slips(levels if len(cells) <= 100 else [], column.name, notes)
        spelling = "zeros" if first_code(sample.cells) else None
        return replace(column, spelling=spelling, gaps=gaps, aliases=_aliases(levels))

    def cast(self, cells: pa.Array, at: Origin) -> Coded:
        column, sort = at.column, arrays.value_type(cells)
        if column.aliases is None and "binary" in str(sort) and not pa.types.is_nested(sort):
            texts = [cell and cell.decode(errors="backslashreplace") for cell in cells.to_pylist()]
            cells = arrays.from_strings([text or None for text in texts])
        elif column.aliases is not None and arrays.is_duration(sort):
            cells = arrays.from_numpy(arrays.to_seconds(arrays.decoded(cells)))
        coded = distinct_text(cells)
        levels = [_level_in(column, cell) for cell in coded.values]
        if column.aliases and not arrays.is_string(sort):
            aliases = dict(column.aliases)
            levels = [found and aliases.get(found, found) for found in levels]
        if column.spelling == "zeros" and arrays.is_number(sort) and levels:
            at.notes.add(
                f"There are numbers in {at.place}, where training had codes with leading zeros. "
                "They may not all find their code. Read it as text.",
                lost=True,
            )
        return coded.recode(levels)

    def cell_reader(self, column: "Column") -> Callable[[Any], str | None]:
        known: dict[str, str | None] = {}
        aliases = dict(column.aliases or ())

        def read(cell: Any) -> str | None:
            if type(cell) is not str:
                if cell is None or (isinstance(cell, int | float) and column.spelling != "zeros"):
                    found = level(spell(cell), column.gaps)
                    return found and aliases.get(found, found)
                raise Unusual
            if cell not in known:
                found = _level_in(column, read_text(cell))
                if len(known) >= 10_000:
                    return found
                known[cell] = found
            return known[cell]

        return read


def as_level_or_id(sample: Sample) -> Guess:
    if sample.all_differ:
        return Guess(("ignore", "category", "text"), ID_REASON)
    return Guess(("category", "text"))


def level(cell: str | None, gaps: tuple[str, ...]) -> str | None:
    """The level that a cell stands for, or None for a gap."""
    text = cell.strip() if cell else ""
    if text.startswith('="') and text.endswith('"'):  # How exports keep Excel from dropping zeros.
        text = text[2:-1]
    return canonical(text) if text and text not in gaps else None


def level_gaps(values: list[str]) -> tuple[str, ...]:
    """The marks that mean a gap among these levels. Beside "EU" or "ZA", "NA" is a place."""
    others = {value.strip() for value in values} - {"", *LEVEL_GAPS}
    codes = all(re.fullmatch("[A-Z]{2,5}", value) for value in others)
    if others and codes and not any(value.lower() in BOOLEANS for value in others - {"NO", "ON"}):
        return tuple(mark for mark in LEVEL_GAPS if mark != "NA")
    return LEVEL_GAPS


def first_code(cells: pa.Array) -> str | None:
    """The first cell that is digits with a leading zero."""
    import pyarrow.compute as pc

    if not arrays.is_string(cells.type):
        return None
    codes = arrays.matching(cells.filter(pc.ascii_is_decimal(cells)), "^0.")
    return codes[0].as_py() if len(codes) else None


def _level_in(column: "Column", cell: str | None) -> str | None:
    found = level(cell, column.gaps)
    return _as_moment(found) if found and column.spelling == "moments" else found


def _as_moment(text: str) -> str:
    """An ISO timestamp as an Arrow one is spelled, which is in UTC."""
    with suppress(ValueError, OverflowError):
        if _MOMENT.match(text):
            moment = dt.datetime.fromisoformat(text)
            return spell(moment.replace(tzinfo=None) - (moment.utcoffset() or dt.timedelta())) or ""
    return text


def _aliases(levels: list[str]) -> tuple[tuple[str, str], ...]:
    """The levels such as 0.10 or t, each beside its spelling in a format that has types."""

    def typed(text: str) -> str:
        if (flag := BOOLEANS.get(text.lower())) is not None:
            return "true" if flag else "false"
        return (spell(Decimal(text)) or "") if _NUMERAL.fullmatch(text) else _as_moment(text)

    pairs = [(typed(text), text) for text in levels]
    pairs += [pair for pair in [("false", "0"), ("true", "1")] if pair[1] in levels]
    claims = Counter(spelling for spelling, _ in pairs)
    return tuple(sorted(pair for pair in pairs if pair[0] != pair[1] and claims[pair[0]] == 1))


def _note_slips(levels: list[str], name: str, notes: Notes) -> None:
    seen: dict[str, str] = {}
    for value in levels:
        if (first := seen.setdefault(likeness(value), value)) != value:
            notes.add(
                f"In column {name!r}, {quote(first)} and {quote(value)} differ only in letter "
                "case, spaces or a full stop, but are separate levels."
            )
            return
