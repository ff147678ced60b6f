"""Each column's name and kind, and how its cells are spelled."""

from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any, Literal

from deciban.errors import DecibanError
from deciban.tables import kinds
from deciban.tables.kinds import KINDS
from deciban.tables.kinds.base import Stored

Kind = str

Spelling = Literal["point", "comma", "day-first", "month-first", "zeros"]


@dataclass(frozen=True)
class Column:
    """One input of a model.

    `spelling` is how training read cells like 1,234 or 01/02/2024, if it met the question. For a
    category it is "zeros" if there were codes like 007.
    `gaps` are the marks, beside an empty cell, that mean a missing category.
    A vector has a `width`. If it is `spread`, its entries are all the columns of a table or a
    matrix, and `features` are their names, if they had any.
    """

    name: str
    kind: Kind
    declared: bool = False
    spelling: Spelling | None = None
    gaps: tuple[str, ...] = ()
    width: int | None = None
    spread: bool = False
    features: tuple[str, ...] | None = None

    @property
    def traits(self) -> kinds.Kind:
        """What its kind says about its cells."""
        return KINDS[self.kind]

    @property
    def stored(self) -> Stored:
        return KINDS[self.kind].stored


@dataclass(frozen=True)
class Schema:
    """The columns of a model. `order` also places the target and the weight among the inputs."""

    columns: tuple[Column, ...]
    target: str | None = None
    weight: str | None = None
    named: bool = True
    order: tuple[str, ...] = ()

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def __getitem__(self, name: str) -> Column:
        return self._by_name[name]

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    @cached_property
    def used(self) -> tuple[Column, ...]:
        """The columns that are not ignored."""
        return tuple(column for column in self.columns if column.stored != "nothing")

    @property
    def spread(self) -> Column | None:
        """The one vector that the whole input forms, if it does."""
        return self.columns[0] if self.columns and self.columns[0].spread else None

    @property
    def n_inputs(self) -> int:
        """The number of input features, as scikit-learn counts them."""
        return (self.spread.width or 0) if self.spread else len(self.columns)

    @property
    def input_names(self) -> tuple[str, ...]:
        """The name of each input feature."""
        if self.spread:
            return self.spread.features or tuple(map(str, range(self.n_inputs)))
        return tuple(self._by_name)

    def to_json(self) -> dict[str, Any]:
        """The schema as plain dicts and lists."""
        columns = [
            {key: list(v) if isinstance(v, tuple) else v for key, v in asdict(column).items()}
            for column in self.columns
        ]
        roles = {"target": self.target, "weight": self.weight}
        return {"columns": columns, **roles, "named": self.named, "order": list(self.order)}

    @classmethod
    def from_json(cls, data: Any) -> "Schema":
        """The inverse of `to_json`. Anything that it could not have written is refused."""
        _check(_has_fields(data, cls) and isinstance(data["columns"], list), "its fields")
        columns = tuple(_column(entry) for entry in data["columns"])
        roles = [data[role] for role in ("target", "weight") if data[role] is not None]
        _check(_is_strings(roles) and _is_strings(data["order"]), "its names")
        _check(isinstance(data["named"], bool), "'named'")
        _check(len({column.name for column in columns}) == len(columns), "repeated columns")
        _check(len(columns) == 1 or not any(c.spread for c in columns), "a spread vector")
        schema = cls(columns, data["target"], data["weight"], data["named"], tuple(data["order"]))
        if schema.order:
            inputs = tuple(name for name in schema.order if name not in roles)
            _check(len(inputs) == schema.n_inputs and inputs == schema.input_names, "'order'")
        return schema


def _column(data: Any) -> Column:
    _check(_has_fields(data, Column) and isinstance(data["name"], str), "a column's fields")
    width, features, vector = data["width"], data["features"], data["kind"] == "vector"
    spellings = {
        "number": ("point", "comma"),
        "date": ("day-first", "month-first"),
        "category": ("zeros",),
    }
    _check(
        data["kind"] in list(KINDS)
        and data["spelling"] in (None, *spellings.get(data["kind"], ()))
        and isinstance(data["declared"], bool)
        and isinstance(data["spread"], bool)
        and _is_strings(data["gaps"])
        and (type(width) is int and 0 < width < 2**63 if vector else width is None)
        and (vector or not data["spread"])
        and (features is None or (_is_strings(features) and len(set(features)) == width)),
        f"the column {data['name']!r}",
    )
    features = None if features is None else tuple(features)
    return Column(**data | {"gaps": tuple(data["gaps"]), "features": features})


def _has_fields(data: Any, kind: type) -> bool:
    return isinstance(data, dict) and set(data) == {field.name for field in fields(kind)}


def _is_strings(data: Any) -> bool:
    return isinstance(data, list) and all(isinstance(item, str) for item in data)


def _check(sound: bool, part: str) -> None:
    if not sound:
        raise DecibanError(f"The schema is not valid: something is wrong with {part}.")
