"""The registry of kinds, each of which owns what its cells mean."""

from deciban.tables.kinds.base import KINDS, Column, Kind
from deciban.tables.kinds.category import Category, Ignore
from deciban.tables.kinds.date import Date, Time
from deciban.tables.kinds.number import Boolean, Number
from deciban.tables.kinds.text import Address, Text
from deciban.tables.kinds.vector import Embedding, Vector

__all__ = ["KINDS", "Column", "Kind", "kinds_like"]

# A column goes to the first that recognises it, and a category is whatever is left.
for _kind in Embedding, Vector, Ignore, Number, Date, Time, Boolean, Address, Text, Category:
    KINDS[_kind.name] = _kind()


def kinds_like(*names: str) -> tuple[str, ...]:
    """These kinds, and then those that take the same families."""
    return (*names, *(name for name, kind in KINDS.items() if kind.like in names))
