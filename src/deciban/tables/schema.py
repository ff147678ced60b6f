"""Each column's name and kind, and how its cells are spelled."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import msgspec

from deciban.errors import DecibanError
from deciban.kernels.tokens import LATEST
from deciban.tables.amounts import Amounts
from deciban.tables.kinds import KINDS, Column
from deciban.tables.related_schema import Relation
from deciban.tables.tags import Tags, tag_columns

#: What the target holds. None is one class for each row.
TargetKind = Amounts | Tags | None


@dataclass(frozen=True)
class Schema:
    """The columns of a model. `order` also places the target and the weight among the inputs."""

    columns: tuple[Column, ...]
    target: str | None = None
    weight: str | None = None
    named: bool = True
    order: tuple[str, ...] = ()
    #: The weight of a typical training row, if the rows had weights.
    unit: float | None = None
    target_kind: TargetKind = None
    related: tuple[Relation, ...] = ()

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
    def y(self) -> str | None:
        """The target as a new fit takes it, which is with all its columns if it has several."""
        columns = self.target_kind.columns if isinstance(self.target_kind, Tags) else ()
        return tag_columns(columns) if columns else self.target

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

    def declaring(self, name: str, kind: str) -> "Schema":
        """This schema, with one column of another kind."""
        columns = (Column(name, kind, True) if c.name == name else c for c in self.columns)
        return replace(self, columns=tuple(columns))

    def with_levels(self, levels: Mapping[str, Collection[str]]) -> "Schema":
        """This schema, with the spellings of exactly these levels of each column.

        A column that is left out has none, so that a level that was forgotten leaves no trace.
        """
        columns = (c.traits.with_levels(c, levels.get(c.name, ())) for c in self.columns)
        return replace(self, columns=tuple(columns))

    def to_json(self) -> dict[str, Any]:
        """The schema as plain dicts and lists."""
        return msgspec.json.decode(msgspec.json.encode(self))  # type: ignore[no-any-return]

    @classmethod
    def from_json(cls, data: Any) -> "Schema":
        """The inverse of `to_json`. Anything that it could not have written is refused."""
        try:
            schema = msgspec.convert(data, cls)
        except msgspec.ValidationError as error:
            raise DecibanError(f"The schema is not valid: {error}.") from error
        columns, roles = schema.columns, (schema.target, schema.weight)
        for column in columns:
            _check(column.kind in KINDS and _is_sound(column), f"the column {column.name!r}")
        _check(len(schema._by_name) == len(columns), "repeated columns")
        _check(len(columns) == 1 or not any(c.spread for c in columns), "a spread vector")
        _check(schema.unit is None or 0 < schema.unit < math.inf, "'unit'")
        if schema.order:
            inputs = tuple(name for name in schema.order if name not in roles)
            _check(len(inputs) == schema.n_inputs and inputs == schema.input_names, "'order'")
        return schema


def _is_sound(column: Column) -> bool:
    kind, width = column.traits, column.width
    return (
        column.spelling in (None, *kind.spellings)
        and (0 < (width or 0) < 2**63 if kind.stored == "matrix" else width is None)
        and 1 <= column.tokeniser <= LATEST
        and (kind.stored == "matrix" or not column.spread)
        and (column.features is None or len(set(column.features)) == width)
    )


def _check(sound: bool, part: str) -> None:
    if not sound:
        raise DecibanError(f"The schema is not valid: something is wrong with {part}.")
