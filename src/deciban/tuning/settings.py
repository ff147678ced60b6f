"""What the user asked of tuning."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, fields
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from deciban.encoders import Encoder
from deciban.errors import DecibanError, DecibanTypeError, listing
from deciban.families.options import LONGEST_NGRAM, Check, finite, positive, switch, whole
from deciban.families.values import generator
from deciban.model.declarations import Columns, by_name
from deciban.tables import Schema, label_key
from deciban.tables.labels import declared_labels
from deciban.tables.names import is_name
from deciban.tables.related_schema import shared_key
from deciban.views.meaning import spoken

MOST_STEPS = 100
_CHECKS: dict[str, Check] = {
    **dict.fromkeys(["characters", "word_weights", "keep_rows", "unlabelled"], switch),
    "pairs": partial(whole, lowest=0, highest=1000),
    "ngrams": partial(whole, highest=LONGEST_NGRAM),
    "steps": partial(whole, lowest=2, highest=MOST_STEPS),
    "half_life": lambda rows, name: None if rows is None else positive(rows, name),
    "descriptions": lambda texts, _: checked_descriptions(texts),
}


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

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> "Settings":
        """Those that are given, checked. Unless `random_state` is a seed, one is drawn from it."""
        found = {x.name: arguments[x.name] for x in fields(cls) if x.name in arguments}
        found |= {key: check(found[key], key) for key, check in _CHECKS.items() if key in found}
        seed, meaning = arguments.get("random_state", 0), arguments["meaning"]
        seed = seed if isinstance(seed, Integral) else generator(seed).integers(2**32)
        is_on = bool(meaning) if isinstance(meaning, bool | np.bool_) else meaning is not None
        encoder = Encoder.of(meaning) if is_on else None
        return cls(**found, seed=whole(seed, "random_state", 0), encoder=encoder)

    def holding(self) -> AbstractContextManager[None]:
        """A block within which no text is encoded twice."""
        return self.encoder.holding() if self.encoder else nullcontext()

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


def checked_descriptions(descriptions: Any) -> dict[Any, str]:
    """Each class's text. A class that is given without one is described by its name.

    >>> checked_descriptions(["card_lost"]), checked_descriptions({"a": "Refunds", "bugs": None})
    ({'card_lost': 'card lost'}, {'a': 'Refunds', 'bugs': 'bugs'})
    """
    if descriptions is None:
        return {}
    if not hasattr(descriptions, "items") and not isinstance(descriptions, str | bytes):
        descriptions = isinstance(descriptions, Iterable) and dict.fromkeys(descriptions)
    texts = dict(descriptions.items()) if hasattr(descriptions, "items") else None
    if texts is None or not all(text is None or isinstance(text, str) for text in texts.values()):
        raise DecibanTypeError(
            "descriptions must be a mapping from each class to a text, or a list of classes whose "
            "names describe them."
        )
    labels = declared_labels(list(texts)) if texts else []
    if len({label_key(label) for label in labels}) < len(texts):
        raise DecibanError(f"descriptions names one class twice, among {listing(texts)}.")
    return {c: (text or "").strip() or spoken(label_key(c)) for c, text in texts.items()}
