"""Cells with two readings, such as 1,234 and 01/02/2024, and how a column settles them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from deciban.tables import arrays
from deciban.tables.arrays import Floats, Mask
from deciban.tables.cells import parse_boolean, parse_number
from deciban.tables.dates import parse_date
from deciban.tables.schema import Kind, Spelling
from deciban.tables.source import Source


@dataclass(frozen=True)
class Question:
    """What a kind of cell leaves open. `parse` gives a cell's value under each answer.

    Only cells with one of the `marks` that match `telling` bear on it, so Arrow skips the rest.
    """

    parse: Callable[[str], tuple[float, float]]
    answers: tuple[Spelling, Spelling]
    meanings: tuple[str, str]
    remedy: str
    marks: bytes
    telling: str


_NUMBER = Question(
    parse_number,
    ("point", "comma"),
    ("a decimal point and thousands commas", "a decimal comma and thousands points"),
    "--decimal . or --decimal , (decimal= in deciban.read)",
    b".,",
    r"^\D{0,5}[\d '’\x{a0}\x{202f}]*[.,]\d[^a-z]*(e.{1,5})?\D{0,4}$",
)
_DATE = Question(
    parse_date,
    ("day-first", "month-first"),
    ("the day first", "the month first"),
    "--day-first or --month-first (day_first= in deciban.read)",
    b"-/.",
    r"^\s*\d\d?[-/.]\d\d?[-/.]\d\d",
)
QUESTIONS: dict[Kind, Question] = {
    "number": _NUMBER,
    "boolean": replace(_NUMBER, parse=parse_boolean),
    "date": _DATE,
}
_ENOUGH_VOTES = 20


def readings(question: Question, cells: list[str]) -> Floats:
    """Both readings of each cell, in an array of shape (cells, 2)."""
    return np.array([question.parse(cell) for cell in cells], np.float64).reshape(-1, 2)


def is_ambiguous(both: Floats) -> Mask:
    return np.asarray(~np.isnan(both).any(axis=1) & (both[:, 0] != both[:, 1]))


def votes(both: Floats) -> tuple[int, int]:
    """How many cells can be read only the first way, and how many only the second."""
    first, second = ~np.isnan(both.T)
    return int((first & ~second).sum()), int((second & ~first).sum())


def winner(first: int, second: int) -> int | None:
    """The answer that the cells show, allowing for a few slips."""
    if first > 9 * second:
        return 0
    return 1 if second > 9 * first else None


@dataclass(frozen=True)
class Answer:
    """Which reading a column takes. `doubt` says why, where its own cells did not show it.

    `told` is the caller's word, and `torn` says that the cells show both readings. A
    `continental` file has semicolons, as spreadsheets write where the comma is the decimal mark.
    """

    choice: int | None = None
    doubt: str | None = None
    told: int | None = None
    torn: bool = False
    continental: bool = False


class Speller:
    """Decides each column's spelling from the first rows of one source."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._votes: dict[tuple[int, Kind], tuple[int, int]] = {}
        self._shown: dict[Kind, int | None] = {}

    def answer(self, position: int, kind: Kind, trained: Spelling | None = None) -> Answer:
        """By the column's own cells, else the caller's word, the other columns, or training."""
        kind = "date" if kind == "date" else "number"
        own, told = self._count(position, kind), self._told(kind)
        for choice in (winner(*own), told):
            if choice is not None:
                return Answer(choice, told=told)
        if any(own):
            return Answer(torn=True)
        if kind not in self._shown:
            self._shown[kind] = self._shown_by_all(kind)
        if self._shown[kind] is not None:
            return Answer(self._shown[kind], "like the other columns")
        if trained:
            return Answer(QUESTIONS[kind].answers.index(trained), "as in training")
        return Answer(continental=self._source.options.delimiter == ";")

    def spelling(self, position: int, kind: Kind) -> Spelling | None:
        """What to remember from training. Plain numbers say nothing of what a comma means."""
        array = self._source.sample.column(position)
        if kind == "date":
            met = bool(_telling(array, _DATE))
        else:
            met = _is_text(array) and (arrays.may_hold(array, b",") or self._told(kind) == 1)
        choice = self.answer(position, kind).choice if met else None
        return None if choice is None else QUESTIONS[kind].answers[choice]

    def _told(self, kind: Kind) -> int | None:
        decimal, day_first = self._source.options.decimal, self._source.options.day_first
        if kind == "date":
            return None if day_first is None else int(not day_first)
        return None if decimal is None else int(decimal == ",")

    def _shown_by_all(self, kind: Kind) -> int | None:
        columns = range(len(self._source.names)) if self._source.sample.is_table else ()
        tallies = [self._count(position, kind) for position in columns]
        # One cell such as "1,2" in a column of remarks shows nothing.
        least = min(2, self._source.sample.n_rows)
        shown = {winner(*tally) for tally in tallies if max(tally) >= least} - {None}
        return shown.pop() if len(shown) == 1 else None

    def _count(self, position: int, kind: Kind) -> tuple[int, int]:
        if (position, kind) not in self._votes:
            array, question = self._source.sample.column(position), QUESTIONS[kind]
            cells = _telling(array, question)
            # Voters are spread over the rows, since a file may be two that were joined.
            tally = (0, 0)
            for step in (len(cells) // _ENOUGH_VOTES, len(cells) // 500, 1):
                voters = cells[:: max(1, step)]
                tally = votes(readings(question, voters))
                if sum(tally) >= _ENOUGH_VOTES / 2 or len(voters) == len(cells):
                    break
            self._votes[position, kind] = tally
        return self._votes[position, kind]


def _is_text(array: pa.Array) -> bool:
    kind = array.type
    return arrays.is_string(kind.value_type if pa.types.is_dictionary(kind) else kind)


def _telling(array: pa.Array, question: Question) -> list[str]:
    import pyarrow.compute as pc

    if not _is_text(array) or not arrays.may_hold(array, question.marks):
        return []
    distinct = arrays.decoded(array).unique()
    return list(distinct.filter(pc.match_substring_regex(distinct, question.telling)).to_pylist())
