"""Raw columns as float64: numbers, booleans and dates."""

import threading
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from deciban.errors import DecibanError
from deciban.tables import arrays
from deciban.tables.arrays import Floats
from deciban.tables.cells import is_numeral
from deciban.tables.columns import as_text
from deciban.tables.decoding import Decoder
from deciban.tables.notes import Notes, quote
from deciban.tables.schema import Column
from deciban.tables.source import Source
from deciban.tables.spelling import Answer

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def native(array: pa.Array, kind: str) -> Floats | None:
    """The values of a column whose Arrow type already suits its kind."""
    sort = array.type
    if kind == "date":
        return arrays.to_seconds(array) if arrays.is_date(sort) else None
    if pa.types.is_decimal(sort):
        array = array.cast(pa.string())  # Arrow's direct cast does not give the nearest float.
    if arrays.is_number(sort) or pa.types.is_boolean(sort):
        return arrays.to_floats(array)
    if pa.types.is_null(sort):
        return np.full(len(array), np.nan)
    if pa.types.is_duration(sort) and kind == "number":
        return arrays.to_floats(array.cast(pa.int64())) / _PER_SECOND[sort.unit]
    return None


class Caster:
    """Casts one column of one source, chunk by chunk, and keeps count of what it cannot read."""

    def __init__(self, column: Column, answer: Callable[[], Answer], source: Source, notes: Notes):
        self._column, self._notes = column, notes
        self._place = f"column {column.name!r} of {source.name}"
        # A partition may be a single row, which is too little to judge a column by.
        self._tolerated = 100 if source.is_part else 0
        self._decode = Decoder(column.kind, answer, self._place, notes)
        self._tally: dict[int, tuple[int, int]] = {}
        self._lock = threading.Lock()

    def __call__(self, array: pa.Array, start: int = 0) -> Floats:
        """The values of the chunk that begins at row `start`, with NaN where there is none."""
        array, kind = arrays.decoded(array), self._column.kind
        values, unread = native(array, kind), 0
        if values is None:
            array = array if arrays.is_string(array.type) else as_text(array)
            values, unread = self._decode(array, start)
        if kind == "boolean":
            values, odd = self._flags(values)
            unread += odd
        elif not pa.types.is_integer(array.type):
            values = finite(values, self._place, self._notes, start)
        self._count(unread, values, len(array) - array.null_count, start)
        return values

    def _flags(self, values: Floats) -> tuple[Floats, int]:
        odd = (values != 0) & (values != 1) & ~np.isnan(values)
        if not odd.any():
            return values, 0
        if not self._column.declared:
            self._decode.example = self._decode.example or f"{values[odd.argmax()]:g}"
            return np.where(odd, np.nan, values), int(odd.sum())
        self._notes.add("In columns declared boolean, numbers above 0 were read as true.")
        return np.where(odd, values > 0, values), 0

    def _count(self, unread: int, values: Floats, n_cells: int, start: int) -> None:
        read = int(np.count_nonzero(~np.isnan(values))) if unread else n_cells
        with self._lock:
            self._tally[start] = (read, unread)
            if not unread:
                return
            all_read, all_unread = map(sum, zip(*self._tally.values(), strict=True))
        name, kind, example = self._column.name, self._column.kind, quote(self._decode.example)
        if all_unread > max(all_read, self._tolerated):
            serial = kind == "date" and is_numeral(self._decode.example)
            mend = "Format them as dates in the spreadsheet" if serial else "Mend them"
            raise DecibanError(
                f"Over half of {self._place} cannot be read as {kind}s: {all_unread:,} of "
                f"{all_read + all_unread:,} cells, such as {example}. {mend}, or train with "
                f"--column {name + '=category'!r} (columns= in Python)."
            )
        self._notes.count(
            ("unreadable", self._place),
            unread,
            f"Took {{n}} cell{{s}} in {self._place} as missing, for not being a {kind}, "
            f"such as {example}.",
            part=start,
        )


def finite(values: Floats, place: str, notes: Notes, start: int) -> Floats:
    """The values with infinities made missing, copied only if there are any."""
    infinite = np.isinf(values)
    if not infinite.any():
        return values
    message = f"Took {{n}} infinite value{{s}} in {place} as missing."
    notes.count(("infinite", place), int(infinite.sum()), message, part=start)
    return np.where(infinite, np.nan, values)
