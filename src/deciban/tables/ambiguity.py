"""Cells with two readings, such as 1,250 and 07/02/2024, and how a column settles them.

A flag wins. Then come the column's own unambiguous cells, the spelling of training, and last the
other columns.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
from msgspec import Struct

from deciban.tables import arrays
from deciban.tables.arrays import Floats
from deciban.tables.source import SAMPLE_ROWS, Options, Source, Survey, join

_ENOUGH_VOTES = 20


class Question(Struct, frozen=True):
    """What a kind of cell leaves open. Its two answers are numbered 0 and 1."""

    #: A cell's value under each answer, or NaN.
    parse: Callable[[str], tuple[float, float]]
    #: The answers as a schema saves them, and as a message gives them.
    answers: tuple[str, str]
    meanings: tuple[str, str]
    #: The answer that the caller gave, and the flags that give one.
    told: Callable[[Options], int | None]
    remedy: str
    #: Only cells with one of these marks that match this pattern bear on it.
    marks: bytes
    telling: str
    #: Training remembers its answer if it met one of these marks.
    memorable: bytes
    #: The ambiguous cells that take answer 0 until something says not.
    presumed: Callable[[str], bool] = lambda cell: False


class Answer(Struct, frozen=True):
    """Which reading a column takes, and on what grounds."""

    choice: int | None = None
    basis: Literal["flag", "cells", "training", "columns", "both"] | None = None
    #: Whether training took the other reading.
    departs: bool = False
    #: Whether the file has semicolons, as spreadsheets write where the decimal mark is a comma.
    continental: bool = False

    @property
    def goes_without_saying(self) -> bool:
        return self.basis == "flag" or (self.basis == "cells" and not self.departs)


def readings(parse: Callable[[str], tuple[float, float]], cells: list[str]) -> Floats:
    """Both readings of each cell, in an array of shape (cells, 2)."""
    return np.array([parse(cell) for cell in cells], np.float64).reshape(-1, 2)


def votes(both: Floats) -> tuple[int, int]:
    """How many cells can be read only the first way, and how many only the second."""
    first, second = ~np.isnan(both.T)
    return int((first & ~second).sum()), int((second & ~first).sum())


def winner(first: int, second: int) -> int | None:
    """The answer that the cells show, allowing for a few slips."""
    return 0 if first > 9 * second else 1 if second > 9 * first else None


class Speller:
    """Decides each column's spelling in one source, whichever chunk asks first."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._answers: dict[int, Answer] = {}
        self._shown: dict[Question, int | None] = {}

    def answer(self, position: int, question: Question, trained: str | None = None) -> Answer:
        if position not in self._answers:
            before = None if trained is None else question.answers.index(trained)
            self._answers[position] = self._decide(position, question, before)
        return self._answers[position]

    def spelling(self, position: int, question: Question, cells: pa.Array = None) -> str | None:
        """What to remember from training. Cells such as 1.5 say nothing of what a comma means."""
        cells = self._source.sample.column(position) if cells is None else cells
        told = question.told(self._source.options)
        if told is None and not _telling(cells, question, question.memorable):
            return None
        choice = self.answer(position, question).choice
        return None if choice is None else question.answers[choice]

    def _decide(self, position: int, question: Question, trained: int | None) -> Answer:
        source = self._source
        if (told := question.told(source.options)) is not None:
            return Answer(told, "flag")
        cells = _telling(source.sample.column(position), question)
        own = _poll(cells, question)
        presumed = cells and trained != 1 and all(map(question.presumed, cells))
        if not (any(own) or presumed or source.is_part) and source.sample.n_rows == SAMPLE_ROWS:
            own = _poll(_telling(self._further[position], question), question)
        if (choice := winner(*own)) is not None:
            return Answer(choice, "cells", departs=trained == 1 - choice)
        if any(own):
            return Answer()
        others = self._shown_by_all(question)
        if trained is not None:
            return Answer(trained, "both" if others == trained else "training")
        if others is not None:
            return Answer(others, "columns")
        return Answer(continental=source.options.delimiter == ";")

    @cached_property
    def _further(self) -> dict[int, pa.ChunkedArray]:
        """Cells from all the rows, since a file sorted by date may long stay below the 13th."""
        positions = range(len(self._source.names))
        survey = Survey(positions, watched=positions)
        found = survey.columns(self._source.chunks)
        return {at: join([arrays.decoded(found[at]), *survey.distinct[at]]) for at in found}

    def _shown_by_all(self, question: Question) -> int | None:
        if question not in self._shown:
            sample = self._source.sample
            columns = sample.data.columns if sample.is_table else ()
            tallies = [_poll(_telling(column, question), question) for column in columns]
            # One cell such as "1,2" in a column of remarks shows nothing.
            shown = {winner(*t) for t in tallies if max(t) >= min(2, sample.n_rows)} - {None}
            self._shown[question] = shown.pop() if len(shown) == 1 else None
        return self._shown[question]


def _poll(cells: list[str], question: Question) -> tuple[int, int]:
    # Voters are spread over the rows, since a file may be two that were joined.
    for step in (len(cells) // _ENOUGH_VOTES, len(cells) // 500, 1):
        tally = votes(readings(question.parse, cells[:: max(1, step)]))
        if sum(tally) >= _ENOUGH_VOTES / 2 or step <= 1:
            break
    return tally


def _telling(array: pa.Array, question: Question, marks: bytes | None = None) -> list[str]:
    array = arrays.decoded(array)
    if not arrays.is_string(array.type) or not arrays.may_hold(array, marks or question.marks):
        return []
    return list(arrays.matching(array.unique(), question.telling).to_pylist())
