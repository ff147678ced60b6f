"""Categories, in which each distinct cell is a level, and the columns that are ignored."""

import datetime as dt
import re
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any

import pyarrow as pa

from deciban.errors import listing
from deciban.tables import arrays, values
from deciban.tables.arrays import Coded, regex
from deciban.tables.kinds.base import EMPTY, Column, Guess, Kind, Origin, Sample, Unusual
from deciban.tables.kinds.text import Text
from deciban.tables.notes import Notes, quote
from deciban.tables.values import BOOLEANS, LEVEL_GAPS, UNNAMED, distinct_text, is_gap, spell

_NUMERAL = regex(r"[-+]?(?:[0-9]{1,40}\.?[0-9]*|\.[0-9]+)(?:[eE][-+][0-9][0-9]?)?")
_ODD = regex(r"[-+.0]|1$|\d+\D")  # Plain words and integers have only one spelling.
_ZEROS = regex(r"0[0-9]+")
_MOMENT = regex(r"\d{4}-\d\d-\d\d(?:[T ]|$)")
_DURATION = regex(r"(?:(-?\d{1,9}) days?,? \+?)?(\d{1,9}):(\d\d):(\d\d(?:\.\d+)?)")
ID_REASON = "it looks like a row id"


class Category(Kind):
    """A level is found by its value, whether the cell comes as text or with a type.

    Where training had typed cells, the spelling names their type, and text is spelled as they were.
    Where it had text, typed cells go through the aliases. "zeros" says that it had codes like 007.
    """

    name, stored, family = "category", "levels", "categorical"
    spellings = ("zeros", "moments", "numbers", "flags")

    def recognise(self, sample: Sample) -> Guess:
        if sample.all_differ:
            return Guess(("ignore", "category", "text"), ID_REASON)
        return Guess(("category", "text"))

    def describe(self, column: Column, sample: Sample, notes: Notes) -> Column:
        if not arrays.is_string(sort := sample.cells.type):
            typed = "moments" if arrays.is_date(sort) else "flags" if sort == pa.bool_() else None
            is_number = arrays.is_number(sort) or arrays.is_duration(sort)
            return replace(column, spelling="numbers" if is_number else typed)
        cells = sample.coded.values
        # Formats that have a null of their own need no marks for one.
        gaps = level_gaps(cells) if sample.source.untyped else ()
        few = len(cells) <= 100
        # Among many levels, plain words need no closer look.
        odd = [c for c in cells if few or not c[:1].isalpha() or c.strip().lower() in BOOLEANS]
        levels = [*dict.fromkeys(filter(None, (level(cell, gaps) for cell in odd)))]
        if marks := sorted({cell.strip() for cell in cells} & set(gaps)):
            note = f"Read {listing(marks)} as missing in {{n}} category column{{s}}, such as "
            notes.count(("gaps", *marks), 1, f"{note}{column.name!r}.", False, column.name)
        if few and (slip := next(values.slips(levels, {}), None)):
            notes.add(
                f"In column {column.name!r}, {' and '.join(map(quote, slip))} differ only in "
                "letter case, spaces or a full stop, but are separate levels."
            )
        spelling = "zeros" if any(map(_ZEROS.fullmatch, odd)) else None
        every = filter(None, (level(cell, gaps) for cell in cells))
        if levels and all(_MOMENT.match(text) and _as_moment(text) == text for text in every):
            spelling = "moments"
        elif few and set(levels) == {"true", "false"}:
            spelling = "flags"
        return replace(column, spelling=spelling, gaps=gaps, aliases=_aliases(levels))

    def with_levels(self, column: Column, levels: Collection[str]) -> Column:
        held = set(levels)
        # An alias stays while its level does, since rows may have been learned through it.
        kept = {typed: text for typed, text in column.aliases or () if text in held}
        found = {} if column.spelling in _AS_TYPED else dict(_aliases(held))
        return replace(column, aliases=tuple(sorted((found | kept).items())))

    def cast(self, cells: pa.Array, at: Origin) -> Coded:
        column, sort = at.column, cells.type
        sort = sort.value_type if pa.types.is_dictionary(sort) else sort
        if arrays.is_duration(sort):
            cells = arrays.from_numpy(arrays.to_seconds(arrays.decoded(cells)))
        coded = distinct_text(cells)
        level_of, typed = _level_finder(column), not arrays.is_string(sort)
        levels = [level_of(cell, typed) for cell in coded.values]
        if column.spelling == "zeros" and arrays.is_number(sort) and levels:
            at.notes.add(
                f"There are numbers in {at.place}, where training had codes with leading zeros. "
                "They may not all find their code. Read it as text.",
                lost=True,
            )
        return coded.recode(levels)

    def cell_reader(self, column: Column) -> Callable[[Any], str | None]:
        known: dict[str, str | None] = {}
        level_of = _level_finder(column)

        def read(cell: Any) -> str | None:
            if type(cell) is str:
                if cell in known:
                    return known[cell]
                found = level_of(Text().cast_cell(cell), False)
                return known.setdefault(cell, found) if len(known) < 10_000 else found
            if cell is None or (isinstance(cell, int | float) and column.spelling != "zeros"):
                return level_of(spell(cell), True)
            raise Unusual

        return read


def level(cell: str | None, gaps: tuple[str, ...]) -> str | None:
    """The level that a cell stands for, or None for a gap."""
    text = cell.strip() if cell else ""
    if text[:2] == '="' and text[-1] == '"':  # How exports keep Excel from dropping zeros.
        text = text[2:-1]
    return values.canonical(text) if text and text not in gaps else None


def level_gaps(cells: list[str]) -> tuple[str, ...]:
    """The marks that mean a gap among these levels. Beside "EU" or "ZA", "NA" is a place."""
    others = {cell.strip() for cell in cells} - {"", *LEVEL_GAPS}
    codes = all(re.fullmatch("[A-Z]{2,5}", value) for value in others)
    if others and codes and not any(value.lower() in BOOLEANS for value in others - {"NO", "ON"}):
        return tuple(mark for mark in LEVEL_GAPS if mark != "NA")
    return LEVEL_GAPS


def _level_finder(column: Column) -> Callable[[str | None, bool], str | None]:
    """A function from a cell's text, and whether it came with a type, to its level."""
    aliases, as_typed = dict(column.aliases or ()), _AS_TYPED.get(column.spelling or "")

    def find(cell: str | None, typed: bool) -> str | None:
        if (found := level(cell, column.gaps)) is None:
            return None
        if as_typed:
            return found if typed and column.spelling != "flags" else as_typed(found)
        # As text, 1.1 and 1.10 may be two versions, but "true" and an instant have one meaning.
        if aliases and (typed or found in ("true", "false") or _MOMENT.match(found)):
            return aliases.get(_as_moment(found), found)
        return found

    return find


def _as_moment(text: str) -> str:
    with suppress(ValueError, OverflowError):
        if _MOMENT.match(text):
            moment = dt.datetime.fromisoformat(text)
            return spell(moment.replace(tzinfo=None) - (moment.utcoffset() or dt.timedelta())) or ""
    return text


def _as_number(text: str) -> str:
    if span := _DURATION.fullmatch(text):
        days, hours, minutes, seconds = (float(part or 0) for part in span.groups())
        return spell(((24 * days + hours) * 60 + minutes) * 60 + seconds) or ""
    return (spell(Decimal(text)) or "") if _NUMERAL.fullmatch(text) else text


def _as_flag(text: str) -> str:
    flag = int(text) if text in ("0", "1") else BOOLEANS.get(text.lower())
    return text if flag is None else "true" if flag else "false"


#: How text is spelled once it is read as a value of each type. Other text is left as it is.
_AS_TYPED = {"moments": _as_moment, "numbers": _as_number, "flags": _as_flag}


def _aliases(levels: Collection[str]) -> tuple[tuple[str, str], ...]:
    """The levels such as 0.10 or t, each after its typed spelling, unless two share that."""
    odd = [text for text in levels if _ODD.match(text) or text.lower() in BOOLEANS]
    pairs = {(new, text) for text in odd for f in _AS_TYPED.values() if (new := f(text)) != text}
    claims = Counter([*levels, *(spelling for spelling, _ in pairs)])
    return tuple(sorted(pair for pair in pairs if claims[pair[0]] == 1))


class Ignore(Kind):
    name, stored = "ignore", "nothing"

    def recognise(self, sample: Sample) -> Guess | None:
        cells, sort = sample.cells, sample.cells.type
        if cells.null_count == len(cells):
            return EMPTY
        if sample.name.startswith(UNNAMED) and cells.null_count > 0.95 * len(cells):
            return Guess(("ignore", "text"), "it has no name and is nearly empty")
        of_words = arrays.is_list(sort) and arrays.is_string(sort.value_type)
        if pa.types.is_nested(sort) and not of_words:
            return Guess(("ignore", "category"), "it holds nested values")
        # The first cells nearly always spare a look at the rest.
        first = cells[:20].to_pylist() if arrays.is_string(sort) or of_words else [True]
        if all(not cell or is_gap(str(cell)) for cell in first) and not sample.filled[0]:
            return EMPTY
        return None
