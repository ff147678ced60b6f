"""The registry of kinds. Each has a module, which owns what its cells mean."""

from deciban.tables.kinds.address import Address
from deciban.tables.kinds.base import Kind
from deciban.tables.kinds.boolean import Boolean
from deciban.tables.kinds.category import Category
from deciban.tables.kinds.date import Date
from deciban.tables.kinds.embedding import Embedding
from deciban.tables.kinds.ignore import Ignore
from deciban.tables.kinds.number import Number
from deciban.tables.kinds.text import Text
from deciban.tables.kinds.time import Time
from deciban.tables.kinds.vector import Vector

__all__ = ["KINDS", "Kind", "kinds_like"]

# A column goes to the first that recognises it, and a category is whatever is left.
_REGISTERED: list[type[Kind]] = [
    Embedding,
    Vector,
    Ignore,
    Boolean,
    Number,
    Date,
    Time,
    Address,
    Text,
    Category,
]

#: Every kind, by name.
KINDS: dict[str, Kind] = {kind.name: kind() for kind in _REGISTERED}


def kinds_like(*names: str) -> tuple[str, ...]:
    """These kinds, and then those that take the same families."""
    return (*names, *(name for name, kind in KINDS.items() if kind.like in names))
