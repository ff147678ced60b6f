"""Cells with two readings, such as 1,250 and 07/02/2024, and how a column settles them.

A flag wins. Then come the column's own unambiguous cells, the spelling of training, and last the
other columns.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from deciban.errors import DecibanError
from deciban.tables import arrays
from deciban.tables.arrays import Coded, Floats
from deciban.tables.kinds.base import Column, Origin, Sample, Scalar
from deciban.tables.notes import Notes, quote
from deciban.tables.source import SAMPLE_ROWS, Chunk, Options, Source

#: How many cells can be read only the first way, and how many only the second.
Votes = tuple[int, int]
#: The reading that a column takes, 0 or 1, and on what grounds.
Answer = tuple[int | None, str]

_ENOUGH_VOTES = 20
#: Grounds that need no note. The others are worded as the note gives them.
FLAG, CELLS = "flag", "cells"
_DEPARTURE = "as its other cells show, though training had the opposite"
UNKNOWN: Answer = None, "though nothing in the column shows it"


class Ambiguous(Scalar):
    """A kind with two `spellings`, each of which may give a cell another value."""

    continuous = True
    #: The spellings as a message gives them, and the flags that choose one.
    meanings: tuple[str, str]
    flags: str
    #: Only cells with one of these marks that match this pattern bear on the spelling.
    marks: bytes
    telling: str
    #: Training remembers its spelling if it met one of these marks.
    memorable: bytes

    def told(self, options: Options) -> int | None:
        """The reading that the caller chose."""
        raise NotImplementedError

    def is_presumed(self, cell: str) -> bool:
        """Whether an ambiguous cell takes the first reading until something says not."""
        return False

    def describe(self, column: Column, sample: Sample, notes: Notes) -> Column:
        """Cells such as 1.5 say nothing of what a comma means, and so nothing is remembered."""
        told = self.told(sample.source.options)
        if told is None and not self._telling(sample.cells, self.memorable):
            return column
        choice = self.answer(Origin(sample.source, sample.position, column, notes))[0]
        return column if choice is None else replace(column, spelling=self.spellings[choice])

    def answer(self, at: Origin) -> Answer:
        """A column's reading, which is decided once, whichever chunk asks first."""
        if (position := at.position) is None:
            return UNKNOWN
        trained = self.spellings.index(at.column.spelling) if at.column.spelling else None
        key = position, self.name, trained
        return at.source.once(key, lambda: self._decide(at.source, position, trained))

    def _decide(self, source: Source, position: int, trained: int | None) -> Answer:
        if (told := self.told(source.options)) is not None:
            return told, FLAG
        first = source.sample
        own = self._poll(cells := self._telling(first.column(position), self.marks))
        presumed = cells and trained != 1 and all(map(self.is_presumed, cells))
        if not (any(own) or presumed or source.is_part) and first.n_rows == SAMPLE_ROWS:
            # A file that is sorted by date may long stay below the 13th.
            own = source.once((self.name, "all"), lambda: self._polls(source.chunks()))[position]
        if (choice := _winner(own)) is not None:
            return choice, _DEPARTURE if trained == 1 - choice else CELLS
        if any(own):
            return UNKNOWN
        others = source.once((self.name, "first"), lambda: self._polls([first])).values()
        # One cell such as "1,2" in a column of remarks shows nothing.
        shown = {_winner(votes) for votes in others if max(votes) >= min(2, first.n_rows)} - {None}
        if len(shown) == 1 and trained in (None, *shown):
            return shown.pop(), "like the other columns"
        return UNKNOWN if trained is None else (trained, "as in training")

    def _telling(self, cells: pa.Array, marks: bytes) -> list[str]:
        cells = arrays.decoded(cells)
        may_tell = arrays.is_string(cells.type) and arrays.may_hold(cells, marks)
        return arrays.matching(cells.unique(), self.telling).to_pylist() if may_tell else []

    def _poll(self, cells: list[str]) -> Votes:
        # Voters are spread over the rows, since a file may be two that were joined.
        for step in (len(cells) // _ENOUGH_VOTES, len(cells) // 500, 1):
            votes = _votes(self.readings(cells[:: max(1, step)]))
            if sum(votes) >= _ENOUGH_VOTES / 2 or step <= 1:
                break
        return votes

    def _polls(self, chunks: Iterable[Chunk]) -> dict[int, Votes]:
        """Each column's votes, in the first of these chunks in which it has any."""
        found: dict[int, Votes] = {}
        for chunk in chunks:
            for at, cells in enumerate(chunk.columns):
                if not any(found.get(at, ())):
                    found[at] = self._poll(self._telling(cells, self.marks))
        return found

    def settled(self, both: Floats, coded: Coded, at: Origin) -> Floats:
        if np.array_equal(both[:, 0], both[:, 1], equal_nan=True):
            return both[:, 0]
        (answer, grounds), cells = self.answer(at), coded.values
        values, others = both[:, choice := answer or 0], both[:, 1 - choice]
        if grounds == FLAG:
            return values
        if ambiguous := [cells[i] for i in np.flatnonzero(both.min(axis=1) < both.max(axis=1))]:
            self.justify(ambiguous, at, contradicted=_winner(_votes(both)) == 1 - choice)
        contrary = np.isnan(values) & ~np.isnan(others)
        if contrary.any() and (answer is not None or min(_votes(both))):
            n, meaning = coded.counts()[contrary].sum(), self.meanings[1 - choice]
            note = f"Read {{n}} cell{{s}} in {at.place} with {meaning}, unlike the rest, such as "
            at.count("contrary", n, f"{note}{quote(cells[contrary.argmax()])}.", lost=False)
        return np.where(contrary, others, values)

    def justify(
        self, cells: list[str], at: Origin, contradicted: bool = False, lenient: bool = False
    ) -> None:
        """Note how these ambiguous cells are read. It is an error if nothing shows how."""
        (choice, grounds), unsure = self.answer(at), [x for x in cells if not self.is_presumed(x)]
        # Spreadsheets write semicolons where the decimal mark is a comma.
        is_continental = at.source.options.delimiter == ";" and not lenient
        if contradicted or (choice is None and (unsure or is_continental)):
            raise DecibanError(
                f"Cannot tell whether {quote((unsure or cells)[0])} in {at.place} is written with "
                f"{', or with '.join(self.meanings)}. Settle it with {self.flags}."
            )
        note = f"Read cells such as {quote(cells[0])} in {at.place} with "
        note += f"{self.meanings[choice or 0]}, {grounds}. If that is wrong, use {self.flags}."
        # A caller in Python hears only of losses, and must hear that 1.234 became 1234.
        lost = grounds == _DEPARTURE or (choice == 1 and len(unsure) < len(cells))
        at.count("doubt", grounds not in (FLAG, CELLS), note, lost)


def _votes(both: Floats) -> Votes:
    first, second = ~np.isnan(both.T)
    return int((first & ~second).sum()), int((second & ~first).sum())


def _winner(votes: Votes) -> int | None:
    """The reading that the cells show, allowing for a few slips."""
    return 0 if votes[0] > 9 * votes[1] else 1 if votes[1] > 9 * votes[0] else None
