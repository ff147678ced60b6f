"""A column of text as float64, by Arrow where it is plain and cell by cell where it is not."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pyarrow as pa

from deciban.errors import DecibanError
from deciban.tables import arrays
from deciban.tables.arrays import Floats
from deciban.tables.cells import is_gap
from deciban.tables.columns import distinct_text
from deciban.tables.notes import Notes, quote
from deciban.tables.schema import Kind
from deciban.tables.spelling import QUESTIONS, Answer, is_ambiguous, readings, votes, winner

_PLAIN = r"^-?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$"
_WHOLE = r"^-?\d+$"
_LIKE_THOUSANDS = r"^-?[1-9]\d{0,2}\.\d{3}$"


def iso_dates(array: pa.Array) -> Floats | None:
    """The times in a column of strings, if Arrow can read them all."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            array[:16].cast(pa.timestamp("us", zone))  # A cast is slow to fail.
            return arrays.to_seconds(array.cast(pa.timestamp("us", zone)))
    return None


def plain_numbers(array: pa.Array) -> Floats | None:
    """The numbers in a column of strings, if Arrow can read them all."""
    with suppress(pa.ArrowInvalid):
        array[:16].cast(pa.float64())  # A cast is slow to fail.
        return arrays.to_floats(array)
    return None


class Decoder:
    """Reads one column of one source. `example` is the first cell that it could not read."""

    def __init__(self, kind: Kind, ask: Callable[[], Answer], place: str, notes: Notes) -> None:
        self._kind, self._question, self._place, self._notes = kind, QUESTIONS[kind], place, notes
        self._ask = ask
        self._known: Answer | None = None
        self.example = ""

    @property
    def _answer(self) -> Answer:
        answer = self._known = self._known or self._ask()
        return answer

    def __call__(self, array: pa.Array, start: int) -> tuple[Floats, int]:
        """The values of the chunk that begins at row `start`, and a count of unreadable cells."""
        import pyarrow.compute as pc

        if self._kind == "date":
            values = iso_dates(array)
            return self._parse(array, start) if values is None else (values, 0)
        points = arrays.may_hold(array, b".")
        comma = (points or arrays.may_hold(array, b",")) and self._answer.choice == 1
        if points and self._answer.choice is None:
            self._query_points(array)
        if not comma:
            values = plain_numbers(array)
        elif points or self._answer.doubt:
            values = None
        else:
            values = plain_numbers(pc.replace_substring(array, ",", "."))
        if values is not None:
            return values, 0
        if self._kind == "boolean":
            return self._parse(array, start)
        simple = arrays.to_mask(pc.match_substring_regex(array, _WHOLE if comma else _PLAIN))
        values = np.empty(len(array))
        values[simple] = arrays.to_floats(array.filter(arrays.from_numpy(simple)))
        values[~simple], unread = self._parse(array.filter(arrays.from_numpy(~simple)), start)
        if arrays.may_hold(array, b"%$\xc2\xe2"):  # Those two bytes begin £ and € in UTF-8.
            self._compare_units(array.filter(arrays.from_numpy(abs(values) > 0)))
        return values, unread

    def _compare_units(self, numbers: pa.Array) -> None:
        import pyarrow.compute as pc

        units = set(pc.replace_substring_regex(numbers, r"[^%\p{Sc}]+", "").unique().to_pylist())
        if len(units if "%" in units else units - {""}) > 1:
            self._notes.add(
                f"Only some numbers in {self._place} have the sign {min(units - {''})}. "
                "No currency was converted, and 12% was read as 0.12.",
                lost=True,
            )

    def _query_points(self, array: pa.Array) -> None:
        """1.234 is a fraction until something says not, but the user is told if nothing did."""
        import pyarrow.compute as pc

        dotted = array.filter(pc.match_substring(array, "."))
        if len(dotted) and pc.all(pc.match_substring_regex(dotted, _LIKE_THOUSANDS)).as_py():
            if self._answer.continental and len(dotted) >= 5:
                raise self._cannot_tell(dotted[0].as_py())
            self._note_doubt(dotted[0].as_py(), 0, "though nothing in the column shows it")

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
                f"Read {{n}} cell{{s}} in {self._place} with {self._question.meanings[1 - choice]}"
                f", unlike the rest, such as {quote(cells[contrary.argmax()])}.",
                lost=False,
                part=start,
            )
        strays = [i for i in np.flatnonzero(np.isnan(values)) if not is_gap(cells[i])]
        if strays:
            self.example = self.example or cells[strays[0]]
        unread = int(coded.counts()[strays].sum()) if strays else 0
        return np.append(values, np.nan)[coded.codes], unread

    def _choose(self, both: Floats, cells: list[str]) -> int:
        """Which reading this chunk takes. It is an error if that matters and nothing shows it."""
        tally, open_cells = votes(both), [cells[i] for i in np.flatnonzero(is_ambiguous(both))]
        if not open_cells and not any(tally):
            return 0
        answer, shown = self._answer, winner(*tally)
        unsettled = answer.doubt or (answer.choice is None and not answer.torn)
        if shown is not None and unsettled:
            return shown
        if not open_cells:
            return answer.choice or 0
        if answer.choice is not None and shown in (None, answer.choice):
            if answer.doubt:
                self._note_doubt(open_cells[0], answer.choice, answer.doubt)
            return answer.choice
        if answer.told is not None:
            return answer.told
        doubtful = [cell for cell in open_cells if self._kind == "date" or "," in cell]
        if doubtful or answer.choice is not None or answer.continental:
            raise self._cannot_tell((doubtful or open_cells)[0])
        self._note_doubt(open_cells[0], 0, "though nothing in the column shows it")
        return 0

    def _cannot_tell(self, cell: str) -> DecibanError:
        first, second = self._question.meanings
        return DecibanError(
            f"Cannot tell whether {quote(cell)} in {self._place} is written with {first}, or with "
            f"{second}. Settle it with {self._question.remedy}."
        )

    def _note_doubt(self, cell: str, choice: int, why: str) -> None:
        self._notes.count(
            ("doubt", self._place),
            1,
            f"Read cells such as {quote(cell)} in {self._place} with "
            f"{self._question.meanings[choice]}, {why}. "
            f"If that is wrong, use {self._question.remedy}.",
            # A caller in Python hears only of losses, and must hear that 1.234 became 1234.
            lost=self._kind != "date" and choice == 1 and "." in cell,
        )
