"""What the user asked of tuning."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from deciban.encoders import Encoder
from deciban.errors import DecibanError, DecibanTypeError
from deciban.families.options import finite
from deciban.model.declarations import Columns, by_name
from deciban.tables import Schema
from deciban.tables.names import is_name
from deciban.tables.related_schema import shared_key


@dataclass(frozen=True)
class Settings:
    """The arguments of a tuned estimator."""

    columns: Columns = None
    pairs: int = 48
    ngrams: int = 2
    seed: int = 0
    group: Any = None
    monotone: Mapping[Any, Any] | None = None
    special_codes: Mapping[Any, Any] | None = None
    encoder: Encoder | None = None
    descriptions: Mapping[Any, str] = field(default_factory=dict)
    unlabelled: bool = False
    characters: bool = True
    word_weights: bool = True
    steps: int = 16
    keep_rows: bool = False
    half_life: float | None = None

    def group_in(self, schema: Schema) -> str | None:
        """The column that says which rows are related, as the schema spells it."""
        if self.group is None:
            return shared_key(schema.related)
        if not is_name(self.group) or schema.spread:
            raise DecibanTypeError(
                "group must name a column of a table. Add each row's group to the rows as a "
                "column, and give its name."
            )
        if self.group in (schema.target, schema.weight):
            raise DecibanError(
                f"The group {self.group!r} is also the target or the weight. Name another."
            )
        return next(iter(by_name({self.group: None}, schema, "group")))

    def monotone_in(self, schema: Schema) -> dict[str, Any]:
        """The class that each monotone column speaks for."""
        if not isinstance(self.monotone, Mapping | None):
            raise DecibanTypeError(
                f"monotone is {self.monotone!r}. Give a mapping from a column to the class that "
                "more of it speaks for, such as {'amount': 'bad'}."
            )
        return by_name(self.monotone, schema, "monotone") if self.monotone else {}

    def codes_in(self, schema: Schema) -> dict[str, list[float]]:
        """The special codes that were declared for each monotone column."""
        given = {} if self.special_codes is None else self.special_codes
        codes = by_name(given, schema, "special_codes") if isinstance(given, Mapping) else None
        if codes is None or not codes.keys() <= self.monotone_in(schema).keys():
            raise DecibanError(
                f"special_codes is {given!r}. Give a mapping from a monotone column to its codes, "
                "such as {'months': [-7]}. Other columns need none."
            )
        return {
            name: [finite(code, f"A special code of {name!r}") for code in np.ravel(own).tolist()]
            for name, own in codes.items()
        }
