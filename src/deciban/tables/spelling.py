"""Cells with two readings, such as 1,234 and 01/02/2024, and how a column settles them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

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
    """What a kind of cell leaves open. `parse` gives a cell's value under each answer."""

    parse: Callable[[str], tuple[float, float]]
    answers: tuple[Spelling, Spelling]
    meanings: tuple[str, str]
    remedy: str
    #: Matches every cell that could bear on the question, so that Arrow can skip the rest.
    telling: str


_MARK = (
    ("point", "comma"),
    ("a decimal point and thousands commas", "a decimal comma and thousands points"),
    "--decimal . or --decimal , (decimal= in deciban.read)",
    r"^\D{0,5}[\d '’\x{a0}\x{202f}]*[.,]\d[^a-z]*(e.{1,5})?\D{0,4}$",
)
QUESTIONS: dict[Kind, Question] = {
    "number": Question(parse_number, *_MARK),  # type: ignore[arg-type]
    "boolean": Question(parse_boolean, *_MARK),  # type: ignore[arg-type]
    "date": Question(
        parse_date,
        ("day-first", "month-first"),
        ("the day first", "the month first"),
        "--day-first or --month-first (day_first= in deciban.read)",
        r"^\s*\d\d?[-/.]\d\d?[-/.]\d\d",
    ),
}
# More distinct cells than this add nothing to a vote.
_VOTERS = 200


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
    """Which reading a column takes. `doubt` says why, where its own cells did not show it."""

    choice: int | None = None
    doubt: str | None = None


class Speller:
    """Decides each column's spelling from the first rows of one source."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._votes: dict[tuple[int, Kind], tuple[int, int]] = {}
        self._shown: dict[Kind, int | None] = {}

    def answer(self, position: int, kind: Kind, trained: Spelling | None = None) -> Answer:
        """By the column's own cells, else the caller's word, the other columns, or training."""
        kind = "date" if kind == "date" else "number"
        own = self._count(position, kind)
        for choice in (winner(*own), self._told[kind]):
            if choice is not None:
                return Answer(choice)
        if any(own):
            return Answer()
        if kind not in self._shown:
            self._shown[kind] = self._shown_by_all(kind)
        if self._shown[kind] is not None:
            return Answer(self._shown[kind], "like the other columns")
        if trained:
            return Answer(QUESTIONS[kind].answers.index(trained), "as in training")
        return Answer()

    def spelling(self, position: int, kind: Kind) -> Spelling | None:
        """What to remember from training. Plain numbers say nothing of what a comma means."""
        array = self._source.sample.column(position)
        pattern = "," if kind == "number" else QUESTIONS["date"].telling
        if not _is_text(array):
            return None
        choice = self.answer(position, kind).choice
        if choice is None or not (_matching(array, pattern) or (kind, choice) == ("number", 1)):
            return None
        return QUESTIONS[kind].answers[choice]

    @cached_property
    def _told(self) -> dict[Kind, int | None]:
        decimal, day_first = self._source.options.decimal, self._source.options.day_first
        return {
            "number": None if decimal is None else int(decimal == ","),
            "date": None if day_first is None else int(not day_first),
        }

    def _shown_by_all(self, kind: Kind) -> int | None:
        columns = range(len(self._source.names)) if self._source.sample.is_table else ()
        shown = {winner(*self._count(position, kind)) for position in columns} - {None}
        return shown.pop() if len(shown) == 1 else None

    def _count(self, position: int, kind: Kind) -> tuple[int, int]:
        if (position, kind) not in self._votes:
            array, question = self._source.sample.column(position), QUESTIONS[kind]
            cells = _matching(array, question.telling) if _is_text(array) else []
            tally = (0, 0)
            for first in range(0, len(cells), _VOTERS):
                more = votes(readings(question, cells[first : first + _VOTERS]))
                tally = (tally[0] + more[0], tally[1] + more[1])
                if sum(tally) >= _VOTERS // 4:
                    break
            self._votes[position, kind] = tally
        return self._votes[position, kind]


def _is_text(array: pa.Array) -> bool:
    kind = array.type
    return arrays.is_string(kind.value_type if pa.types.is_dictionary(kind) else kind)


def _matching(array: pa.Array, pattern: str) -> list[str]:
    import pyarrow.compute as pc

    if not holds(array, rb"[.,/]|\d-"):
        return []
    distinct = arrays.decoded(array).unique()
    return list(distinct.filter(pc.match_substring_regex(distinct, pattern)).to_pylist())


def holds(array: pa.Array, pattern: bytes) -> bool:
    """Whether a pattern may occur in a column of strings, by a search of its raw bytes."""
    for piece in getattr(array, "chunks", [array]):
        if not arrays.is_string(piece.type):
            return True
        if len(piece):
            _, offsets, data = piece.buffers()
            ends = np.frombuffer(
                offsets,
                np.int32 if piece.type == pa.string() else np.int64,
                piece.offset + len(piece) + 1,
            )
            if data and re.search(pattern, memoryview(data)[ends[piece.offset] : ends[-1]]):
                return True
    return False
