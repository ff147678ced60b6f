"""Raw columns as float64: numbers, booleans and dates."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import numpy as np
import pyarrow as pa

from deciban.errors import DecibanError
from deciban.tables import arrays
from deciban.tables.arrays import Floats
from deciban.tables.cells import is_gap
from deciban.tables.columns import as_text, distinct_text
from deciban.tables.notes import Notes, quote
from deciban.tables.schema import Column
from deciban.tables.spelling import QUESTIONS, Answer, holds, is_ambiguous, readings, votes, winner

_PLAIN = r"^-?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$"
_WHOLE = r"^-?\d+$"
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def native(array: pa.Array, kind: str) -> Floats | None:
    """The values of a column whose Arrow type already suits its kind."""
    sort = array.type
    if kind == "date":
        if not arrays.is_date(sort):
            return None
        return arrays.to_floats(array.cast(pa.timestamp("us"), safe=False).cast(pa.int64())) / 1e6
    if pa.types.is_decimal(sort):
        array = array.cast(pa.string())  # Arrow's direct cast does not give the nearest float.
    if arrays.is_number(sort) or pa.types.is_boolean(sort):
        return arrays.to_floats(array)
    if pa.types.is_duration(sort) and kind == "number":
        return arrays.to_floats(array.cast(pa.int64())) / _PER_SECOND[sort.unit]
    return None


def iso_dates(array: pa.Array) -> Floats | None:
    """The times in a column of strings, if Arrow can read them all."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            array[:16].cast(pa.timestamp("us", zone))  # A cast is slow to fail.
            return native(array.cast(pa.timestamp("us", zone)), "date")
    return None


def plain_numbers(array: pa.Array) -> Floats | None:
    """The numbers in a column of strings, if Arrow can read them all."""
    with suppress(pa.ArrowInvalid):
        array[:16].cast(pa.float64())  # A cast is slow to fail.
        return arrays.to_floats(array)
    return None


class Caster:
    """Casts one column of one source, chunk by chunk, and keeps count of what it cannot read."""

    def __init__(self, column: Column, answer: Callable[[], Answer], where: str, notes: Notes):
        self._column, self._ask, self._notes = column, answer, notes
        self._question = QUESTIONS[column.kind]
        self._place = f"column {column.name!r} of {where}"
        self._tally: dict[int, tuple[int, int]] = {}
        self._example = ""
        self._lock = threading.Lock()

    @cached_property
    def _answer(self) -> Answer:
        return self._ask()

    def __call__(self, array: pa.Array, start: int = 0) -> Floats:
        """The values of the chunk that begins at row `start`, with NaN where there is none."""
        array, kind = arrays.decoded(array), self._column.kind
        values, unread = native(array, kind), 0
        if values is None:
            array = array if arrays.is_string(array.type) else as_text(array)
            values, unread = self._from_text(array, start)
        if kind == "boolean":
            values, odd = self._flags(values, start)
            unread += odd
        elif not pa.types.is_integer(array.type):
            values = finite(values, self._place, self._notes, start)
        self._count(unread, values, len(array) - array.null_count, start)
        return values

    def _from_text(self, array: pa.Array, start: int) -> tuple[Floats, int]:
        import pyarrow.compute as pc

        if self._column.kind == "date":
            values = iso_dates(array)
            return self._parse(array, start) if values is None else (values, 0)
        values = plain_numbers(array)
        if values is not None and (not holds(array, rb"\.") or self._answer.choice != 1):
            return values, 0
        comma = self._answer.choice == 1
        if comma and not self._answer.doubt and not holds(array, rb"\."):
            values = plain_numbers(pc.replace_substring(array, ",", "."))
            if values is not None:
                return values, 0
        if self._column.kind == "boolean":
            return self._parse(array, start)
        # Arrow takes the plain cells, and only the others are parsed one by one.
        simple = arrays.to_mask(pc.match_substring_regex(array, _WHOLE if comma else _PLAIN))
        values = np.empty(len(array))
        values[simple] = arrays.to_floats(array.filter(arrays.from_numpy(simple)))
        values[~simple], unread = self._parse(array.filter(arrays.from_numpy(~simple)), start)
        return values, unread

    def _parse(self, array: pa.Array, start: int) -> tuple[Floats, int]:
        coded = distinct_text(array)
        cells = coded.values
        both = readings(self._question, cells)
        choice = self._choose(both, cells)
        values = both[:, choice]
        contrary = np.isnan(values) & ~np.isnan(both[:, 1 - choice])
        if contrary.any():
            values = np.where(contrary, both[:, 1 - choice], values)
            self._notes.count(
                ("contrary", self._place),
                coded.counts()[contrary].sum(),
                f"Read {{n}} cell{{s}} in {self._place}, such as {quote(cells[contrary.argmax()])}, "
                f"with {self._question.meanings[1 - choice]}, unlike the rest.",
                lost=False,
                part=start,
            )
        strays = [i for i in np.flatnonzero(np.isnan(values)) if not is_gap(cells[i])]
        if strays:
            self._example = self._example or cells[strays[0]]
        unread = int(coded.counts()[strays].sum()) if strays else 0
        return np.append(values, np.nan)[coded.codes], unread

    def _choose(self, both: Floats, cells: list[str]) -> int:
        """Which reading this chunk takes. It is an error if that matters and nothing shows it."""
        shown, open_cells = winner(*votes(both)), np.flatnonzero(is_ambiguous(both))
        if not len(open_cells) and not any(votes(both)):
            return 0
        answer, question = self._answer, self._question
        if shown is not None and (answer.choice is None or answer.doubt):
            return shown
        if not len(open_cells):
            return answer.choice or 0
        if answer.choice is None:
            # As in every programming language, 1.234 is a fraction until something says not.
            doubtful = [
                cells[i] for i in open_cells if question.answers[0] != "point" or "," in cells[i]
            ]
            if not doubtful:
                return 0
            raise DecibanError(
                f"Cannot tell whether {quote(doubtful[0])} in {self._place} is written with "
                f"{question.meanings[0]}, or with {question.meanings[1]}. "
                f"Settle it with {question.remedy}."
            )
        if answer.doubt:
            self._notes.count(
                ("doubt", self._place),
                1,
                f"Read cells such as {quote(cells[open_cells[0]])} in {self._place} with "
                f"{question.meanings[answer.choice]}, {answer.doubt}. "
                f"If that is wrong, use {question.remedy}.",
                lost=False,
            )
        return answer.choice

    def _flags(self, values: Floats, start: int) -> tuple[Floats, int]:
        odd = (values != 0) & (values != 1) & ~np.isnan(values)
        if not odd.any():
            return values, 0
        if not self._column.declared:
            self._example = self._example or f"{values[odd.argmax()]:g}"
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
        name, kind, example = self._column.name, self._column.kind, quote(self._example)
        if all_unread > all_read:
            raise DecibanError(
                f"Over half of {self._place} cannot be read as {kind}s: {all_unread:,} of "
                f"{all_read + all_unread:,} cells, such as {example}. Mend them, or train with "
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
