"""Cells with two readings, such as 1,250 and 07/02/2024, and how a column settles them.

A flag wins. Then come the column's own unambiguous cells, the spelling of training, and last the
other columns.
"""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
from msgspec import Struct

from deciban.tables import arrays
from deciban.tables.arrays import Floats
from deciban.tables.source import SAMPLE_ROWS, Chunk, Options, Source

_ENOUGH_VOTES = 20
#: The grounds of an answer, as a note gives them. A flag and a column's own cells need no note.
FLAG, CELLS, NOTHING = "flag", "cells", "though nothing in the column shows it"
DEPARTURE = "as its other cells show, though training had the opposite"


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
    grounds: str = NOTHING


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


def answer(source: Source, position: int, question: Question, trained: str | None) -> Answer:
    """A column's spelling, which is decided once, whichever chunk asks first."""
    if (key := (position, question.answers, trained)) not in source.cache:
        before = None if trained is None else question.answers.index(trained)
        source.cache[key] = _decide(source, position, question, before)
    return source.cache[key]  # type: ignore[no-any-return]


def spelling(source: Source, position: int, question: Question, cells: pa.Array) -> str | None:
    """What to remember from training. Cells such as 1.5 say nothing of what a comma means."""
    if question.told(source.options) is None and not _telling(cells, question, question.memorable):
        return None
    choice = answer(source, position, question, None).choice
    return None if choice is None else question.answers[choice]


def _decide(source: Source, position: int, question: Question, trained: int | None) -> Answer:
    def polled(name: str, chunks: Iterable[Chunk]) -> list[tuple[int, int]]:
        """Each column's votes in the first of these chunks in which it has any."""
        if (key := (name, question.answers)) not in source.cache:
            found = [(0, 0)] * len(source.names)
            for chunk in chunks:
                for at in (at for at, tally in enumerate(found) if not any(tally)):
                    found[at] = _poll(_telling(chunk.column(at), question), question)
            source.cache[key] = found
        return source.cache[key]  # type: ignore[no-any-return]

    if (told := question.told(source.options)) is not None:
        return Answer(told, FLAG)
    first = source.sample
    own = _poll(cells := _telling(first.column(position), question), question)
    presumed = cells and trained != 1 and all(map(question.presumed, cells))
    if not (any(own) or presumed or source.is_part) and first.n_rows == SAMPLE_ROWS:
        own = polled("all", source.chunks())[position]  # Sorted dates may long stay below the 13th.
    if (choice := winner(*own)) is not None:
        return Answer(choice, DEPARTURE if trained == 1 - choice else CELLS)
    if any(own):
        return Answer()
    # One cell such as "1,2" in a column of remarks shows nothing.
    tallies = [tally for tally in polled("first", [first]) if max(tally) >= min(2, first.n_rows)]
    shown = {winner(*tally) for tally in tallies} - {None}
    if len(shown) == 1 and trained in (None, *shown):
        return Answer(shown.pop(), "like the other columns")
    return Answer() if trained is None else Answer(trained, "as in training")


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
