"""Labels, settings and families as JSON. What JSON lacks is written as {type: spelling}."""

import datetime as dt
import enum
from collections.abc import Mapping
from dataclasses import fields
from decimal import Decimal
from typing import Any
from uuid import UUID

import msgspec
import numpy as np

from deciban.counts.saved import expect
from deciban.errors import DecibanTypeError
from deciban.families import FAMILIES, Family
from deciban.views import VIEWS

#: The families that a user can declare, and the ones that only tuning chooses.
SAVED_FAMILIES = FAMILIES | VIEWS

# A datetime is also a date, so it comes first.
_SPELLED: dict[str, type[Any]] = {
    kind.__name__: kind
    for kind in (dt.datetime, dt.date, dt.time, dt.timedelta, Decimal, UUID, bytes)
}


def encode_fields(value: Any, *names: str) -> dict[str, Any]:
    """Some fields of a dataclass, whose types say how to read them."""
    own = {name: getattr(value, name) for name in names}
    return dict(msgspec.to_builtins(own, enc_hook=np.generic.item))


def decode_fields(kind: Any, data: Any, *names: str) -> dict[str, Any]:
    types = {field.name: field.type for field in fields(kind)}
    return {name: msgspec.convert(data[name], types[name]) for name in names}


def encode_family(family: Family) -> dict[str, Any]:
    if SAVED_FAMILIES.get(family.name) is not type(family):
        raise DecibanTypeError(
            f"{type(family).__name__} is not a registered family, so it cannot be saved. "
            "List it in deciban.families."
        )
    return {"name": family.name, "options": msgspec.to_builtins(family, enc_hook=float)}


def decode_family(data: Any) -> Family:
    expect(data["name"] in SAVED_FAMILIES, f"it has an unknown family, {data['name']!r}")
    family = SAVED_FAMILIES[data["name"]]
    unknown = data["options"].keys() - {field.name for field in fields(family)}
    expect(not unknown, f"a {family.name} has no option {min(unknown, default='')!r}")
    return msgspec.convert(data["options"], family)


def encode(value: Any) -> Any:
    """
    >>> encode({("a", dt.date(2024, 1, 31)): 2})
    {'mapping': [[{'tuple': ['a', {'date': '2024-01-31'}]}, 2]]}
    """
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None  # Like None, a generator gives another seed at each fit.
    if isinstance(value, np.datetime64):
        return {"datetime64": str(value)}
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, type) and issubclass(value, Family):
        value = value()
    if isinstance(value, Family):
        return {"family": encode_family(value)}
    if value is None or (isinstance(value, int | float | str) and not isinstance(value, enum.Enum)):
        return value
    if isinstance(value, list):
        return [encode(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": [encode(item) for item in value]}
    if isinstance(value, Mapping):
        return {"mapping": [[encode(key), encode(item)] for key, item in value.items()]}
    for name, kind in _SPELLED.items():
        if isinstance(value, kind):
            return {name: msgspec.to_builtins(value, enc_hook=lambda time: time.isoformat())}
    raise DecibanTypeError(
        f"{value!r} is of type {type(value).__name__}, which a model file cannot hold. "
        "Use strings, numbers, dates or tuples of them as labels, or pickle the model."
    )


def decode(data: Any) -> Any:
    if isinstance(data, list):
        return [decode(item) for item in data]
    if not isinstance(data, dict):
        return data
    ((tag, content),) = data.items()
    match tag:
        case "family":
            return decode_family(content)
        case "tuple":
            return tuple(map(decode, content))
        case "mapping":
            return {decode(key): decode(item) for key, item in content}
        case "datetime64":
            return np.datetime64(content)
    return msgspec.convert(content, _SPELLED[tag])
