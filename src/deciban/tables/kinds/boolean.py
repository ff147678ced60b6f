"""True and false, as 1 and 0."""

import math
from typing import Any

import numpy as np
import pyarrow as pa

from deciban.tables import arrays
from deciban.tables.arrays import Floats
from deciban.tables.kinds.base import Guess, Origin, Sample, Unusual
from deciban.tables.kinds.number import DECIMAL_MARK, Number, parse_number, sample_numbers
from deciban.tables.kinds.scalar import Read, Scalar, by_arrow
from deciban.tables.strings import BOOLEANS


class Boolean(Scalar):
    name, family, question = "boolean", "bernoulli", DECIMAL_MARK
    binary = True

    def recognise(self, sample: Sample) -> Guess | None:
        kinds, sort = ("boolean", "category", "number", "text"), sample.cells.type
        if sort == pa.bool_():
            return Guess(kinds)
        values = sample_numbers(sample)
        if values is None:
            fits = _are_flags(sample.filled[0])
        elif not len(values) or values[0] not in (0, 1):
            return None
        else:
            zeros, ones = (values == 0).sum(), (values == 1).sum()
            fits = (sample.listed or min(zeros, ones) > 0) and zeros + ones == len(values)
        return Guess(kinds, fragile=True) if fits and not arrays.is_duration(sort) else None

    def parse(self, cell: str) -> tuple[float, float]:
        value = BOOLEANS.get(cell.strip().lower())
        return parse_number(cell) if value is None else (value, value)

    def from_typed(self, cells: pa.Array) -> Floats | None:
        if arrays.is_string(cells.type) and not arrays.may_hold(cells, b"."):
            cells = by_arrow(cells, pa.float64()) or cells
        return None if arrays.is_duration(cells.type) else Number().from_typed(cells)

    def checked(self, read: Read, at: Origin) -> Read:
        values, unread, example = read
        odd = (values != 0) & (values != 1) & ~np.isnan(values)
        if not odd.any():
            return read
        if at.column.declared:
            at.notes.add("In columns declared boolean, numbers above 0 were read as true.")
            return np.where(odd, values > 0, values), unread, example
        example = example or f"{values[odd.argmax()]:g}"
        return np.where(odd, np.nan, values), unread + int(odd.sum()), example

    @staticmethod
    def cast_cell(cell: Any) -> float | None:
        sort = type(cell)
        if (sort is bool or sort is int or sort is float) and cell in (0, 1):
            return float(cell)
        if sort is str and (value := BOOLEANS.get(cell.lower())) is not None:
            return value
        if cell is None:
            return None
        raise Unusual

    def value(self, number: float) -> bool | None:
        return None if math.isnan(number) else bool(number)


def _are_flags(cells: list[str]) -> bool:
    """Whether the cells are words for true and false. "F" alone could be a sex, and "N" north."""
    words = {cell.lower() for cell in cells[:21]}
    if len(cells) > 20 or not words <= BOOLEANS.keys() | {"0", "1"}:
        return False
    if all(len(word) == 1 and word.isalpha() for word in words):
        return words in ({"y", "n"}, {"t", "f"})
    return bool(words & {"true", "false", "yes"}) or {BOOLEANS.get(w) for w in words} >= {0, 1}
