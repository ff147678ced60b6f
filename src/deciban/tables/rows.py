"""One row at a time, in plain Python."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

from deciban.errors import DecibanError, DecibanTypeError, DecibanWarning
from deciban.tables.cells import BOOLEANS, level, spell
from deciban.tables.dates import parse_date
from deciban.tables.notes import Notes
from deciban.tables.reading import Reading
from deciban.tables.schema import Column, Schema
from deciban.tables.sources.memory import as_source

Row = Mapping[Any, Any]
_REMEMBERED_LEVELS = 10_000


class _Unusual(Exception):
    """A cell that is left to the batch path."""


def row_reader(schema: Schema) -> Callable[[Row], dict[str, Any]]:
    """A function from a raw row to its typed cells, with None for each that is missing."""
    used = [column for column in schema.columns if column.kind != "ignore"]
    readers = [(column.name, _READERS[column.kind](column)) for column in used]

    def read_row(row: Row) -> dict[str, Any]:
        try:
            if type(row) is dict:
                return {name: read(row[name]) for name, read in readers}
        except (KeyError, _Unusual):
            pass
        return _as_batch(row, schema, used)

    return read_row


def _number(cell: Any) -> float | None:
    sort = type(cell)
    if sort is float and cell - cell == 0:
        return cell  # type: ignore[no-any-return]
    if sort is int and -1e300 < cell < 1e300:
        return float(cell)
    if cell is None or (isinstance(cell, float) and cell != cell):
        return None
    if isinstance(cell, float) and cell - cell == 0:
        return float(cell)
    raise _Unusual


def _boolean(cell: Any) -> float | None:
    sort = type(cell)
    if (sort is bool or sort is int or sort is float) and cell in (0, 1):
        return float(cell)
    if sort is str:
        return BOOLEANS[cell.lower()]
    if cell is None:
        return None
    raise _Unusual


def _date(cell: Any) -> float | None:
    text = spell(cell)
    if text is None:
        return None
    day_first, month_first = parse_date(text)
    if day_first == month_first:
        return day_first
    raise _Unusual


def _text(cell: Any) -> str | None:
    if cell is None or (type(cell) is str and (cell.isascii() or cell.isprintable())):
        return cell
    raise _Unusual


def _category(column: Column) -> Callable[[Any], str | None]:
    known: dict[str, str | None] = {}

    def read(cell: Any) -> str | None:
        if type(cell) is not str:
            if cell is None or (isinstance(cell, int | float) and column.spelling != "zeros"):
                return level(spell(cell), column.gaps)
            raise _Unusual
        if cell not in known:
            value = level(_text(cell), column.gaps)
            if len(known) >= _REMEMBERED_LEVELS:
                return value
            known[cell] = value
        return known[cell]

    return read


def _unusual(cell: Any) -> None:
    raise _Unusual


_READERS: dict[str, Callable[[Column], Callable[[Any], Any]]] = {
    "number": lambda _: _number,
    "boolean": lambda _: _boolean,
    "date": lambda _: _date,
    "text": lambda _: _text,
    "category": _category,
    "vector": lambda _: _unusual,
}


def _as_batch(row: Any, schema: Schema, used: list[Column]) -> dict[str, Any]:
    if not hasattr(row, "keys"):
        raise DecibanTypeError(
            f"A row is a dict of cells by column name, not a {type(row).__name__}."
        )
    if not len(row):
        raise DecibanError("The row has no cells. Give each column, with None where it is missing.")
    notes, cells = Notes(), dict(row)
    if not schema.named and all(name in map(str, cells) for name in schema.input_names):
        by_name = {str(name): cell for name, cell in cells.items()}
        cells = {name: by_name[name] for name in schema.input_names}
    source = as_source([cells])
    source.name = "the row"
    (batch,) = Reading(source, schema, notes)
    if notes.losses():
        warnings.warn(" ".join(notes.losses()), DecibanWarning, stacklevel=4)
    typed: dict[str, Any] = {}
    for column in used:
        name = column.name
        if column.kind == "category":
            typed[name] = next(iter(batch.levels(name).values), None)
        elif column.kind == "text":
            typed[name] = batch.text(name)[0].as_py()
        elif column.kind == "vector":
            typed[name] = batch.vector(name).toarray()[0].astype(float).tolist()
        else:
            typed[name] = _number(float(batch.numbers(name)[0]))
    return typed
