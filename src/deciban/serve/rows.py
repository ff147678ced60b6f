"""The rows of a request, each read by itself, and the notes that reading and scoring make."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias

from deciban.errors import DecibanError, DecibanWarning, listing
from deciban.tables import Notes, Schema
from deciban.tables.names import Finder

Row: TypeAlias = dict[str, str | int | float | bool | list[str | float | None] | None]

_NOTES: ContextVar[Notes | None] = ContextVar("notes", default=None)


def collect_warnings() -> None:
    """From now on, a warning about a row joins that row's notes."""
    show = warnings.showwarning

    def collect(message: Any, category: type[Warning], *more: Any, **named: Any) -> None:
        if not issubclass(category, DecibanWarning):
            show(message, category, *more, **named)
        elif notes := _NOTES.get():
            notes.add(str(message))

    warnings.simplefilter("always", DecibanWarning)
    warnings.showwarning = collect


@contextmanager
def numbered(number: int) -> Iterator[Notes]:
    """The notes on one row. An error says which row it is about."""
    previous = _NOTES.set(notes := Notes())
    try:
        yield notes
    except DecibanError as error:
        raise DecibanError(f"Row {number:,}: {error}") from None
    finally:
        _NOTES.reset(previous)


def completed(row: Row, schema: Schema, notes: Notes) -> Row:
    """The row, with the columns that it lacks as missing cells."""
    names = schema.input_names if schema.spread else [column.name for column in schema.used]
    if all(map(row.__contains__, names)):
        return row
    finder = Finder(list(row), "the row")
    absent = [name for name in names if finder.find(name) is None]
    if len(absent) == len(names):
        raise DecibanError(f"It has none of the model's columns. Give {listing(names)}.")
    if absent:
        notes.add(f"The row has no {listing(absent)}, which counted as missing.")
    return row | dict.fromkeys(absent)
