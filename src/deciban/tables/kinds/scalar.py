"""What the kinds that are stored as numbers share: ambiguous cells, and unreadable ones."""

from contextlib import suppress

import numpy as np
import pyarrow as pa

from deciban.errors import DecibanError
from deciban.tables import arrays
from deciban.tables.ambiguity import readings, votes, winner
from deciban.tables.arrays import Coded, Floats
from deciban.tables.kinds.base import Kind, Origin, Sample, Stored
from deciban.tables.notes import Notes, quote
from deciban.tables.values import as_text, distinct_text, is_gap

#: The values of some cells, how many of them were unreadable, and the first of those.
Read = tuple[Floats, int, str]

GLANCE = 100
_GROUNDS = {
    "cells": "as its other cells show, though training had the opposite",
    "training": "as in training",
    "both": "like the other columns, and as in training",
    "columns": "like the other columns",
    None: "though nothing in the column shows it",
}


class Scalar(Kind):
    """A kind stored as float64, with NaN where a cell is missing."""

    stored: Stored = "numbers"

    def parse(self, cell: str) -> tuple[float, float]:
        """A cell's value under each answer to the kind's question, or twice if it has none."""
        assert self.question
        return self.question.parse(cell)

    def from_typed(self, cells: pa.Array) -> Floats | None:
        """The values of a column whose Arrow type already suits the kind."""
        raise NotImplementedError

    def from_text(self, cells: pa.Array, at: Origin) -> Read:
        """Parse each distinct cell. A kind leaves to Arrow first what Arrow can read."""
        coded = distinct_text(cells)
        values = self._settled(readings(self.parse, coded.values), coded, at)
        strays = [i for i in np.flatnonzero(np.isnan(values)) if not is_gap(coded.values[i])]
        first = coded.values[strays[0]] if strays else ""
        n = int(coded.counts()[strays].sum()) if strays else 0
        return np.append(values, np.nan)[coded.codes], n, first

    def checked(self, read: Read, at: Origin) -> Read:
        """The values without those that the kind cannot hold."""
        return finite(read[0], at.place, at.notes, at.start), *read[1:]

    def remedy(self, example: str) -> str:
        return "Mend them"

    def cast(self, cells: pa.Array, at: Origin) -> Floats:
        cells = arrays.decoded(cells)
        if (typed := self.from_typed(cells)) is None:
            cells = cells if arrays.is_string(cells.type) else as_text(cells)
        read = self.from_text(cells, at) if typed is None else (typed, 0, "")
        whole = self.amount and pa.types.is_integer(cells.type)
        values, unread, example = read if whole else self.checked(read, at)
        n_read = int((~np.isnan(values)).sum()) if unread else len(cells) - cells.null_count
        at.tally[at.start] = (n_read, unread)
        if unread:
            self._tell_of_unreadable(unread, example, at)
        return values

    def _tell_of_unreadable(self, n: int, example: str, at: Origin) -> None:
        read, unread = map(sum, zip(*list(at.tally.values()), strict=True))
        flagged = self.question and np.isnan(self.parse(example)).sum() == 1
        how = " as the flag spells them" if flagged else ""
        if unread > max(read, at.tolerated):
            remedy = "Change or drop the flag" if flagged else self.remedy(example)
            raise DecibanError(
                f"Over half of {at.place} cannot be read as {self.name}s{how}: {unread:,} of "
                f"{read + unread:,} cells, such as {quote(example)}. {remedy}, or train with "
                f"--column {at.column.name + '=category'!r} (columns= in Python)."
            )
        note = f"Took {{n}} cell{{s}} in {at.place} as missing, for not being a {self.name}{how}"
        note += f", such as {quote(example)}."
        at.notes.count(("unreadable", at.place), n, note, part=at.start)

    def _settled(self, both: Floats, coded: Coded, at: Origin) -> Floats:
        """The reading that the column takes, of each distinct cell."""
        if not self.question or np.array_equal(both[:, 0], both[:, 1], equal_nan=True):
            return both[:, 0]
        answer, cells = at.answer(), coded.values
        choice = answer.choice or 0
        if answer.basis == "flag":
            return both[:, choice]
        if ambiguous := [cells[i] for i in np.flatnonzero(both.min(axis=1) < both.max(axis=1))]:
            self.justify(ambiguous, at, contradicted=winner(*votes(both)) == 1 - choice)
        values, others = both[:, choice], both[:, 1 - choice]
        contrary = np.isnan(values) & ~np.isnan(others)
        if contrary.any() and (answer.choice is not None or min(votes(both))):
            n, meaning = coded.counts()[contrary].sum(), self.question.meanings[1 - choice]
            note = f"Read {{n}} cell{{s}} in {at.place} with {meaning}, unlike the rest, "
            note += f"such as {quote(cells[contrary.argmax()])}."
            at.notes.count(("contrary", at.place), n, note, lost=False, part=at.start)
        return np.where(contrary, others, values)

    def justify(
        self, cells: list[str], at: Origin, contradicted: bool = False, lenient: bool = False
    ) -> None:
        """Note how these ambiguous cells are read. It is an error if nothing shows how."""
        question, answer = self.question, at.answer()
        assert question
        unsure = [cell for cell in cells if not question.presumed(cell)]
        doubtful = unsure or (answer.continental and not lenient)
        if contradicted or (answer.choice is None and doubtful):
            raise DecibanError(
                f"Cannot tell whether {quote((unsure or cells)[0])} in {at.place} is written with "
                f"{', or with '.join(question.meanings)}. Settle it with {question.remedy}."
            )
        if not answer.goes_without_saying:
            at.notes.count(
                ("doubt", at.place),
                1,
                f"Read cells such as {quote(cells[0])} in {at.place} with "
                f"{question.meanings[answer.choice or 0]}, {_GROUNDS[answer.basis]}. "
                f"If that is wrong, use {question.remedy}.",
                # A caller in Python hears only of losses, and must hear that 1.234 became 1234.
                lost=answer.departs or (answer.choice == 1 and len(unsure) < len(cells)),
            )

    def parse_sample(self, sample: Sample) -> Floats | None:
        """The value of each cell in `sample.filled`, if all but some slips are of this kind."""
        cells, counts = sample.filled
        commonest = (cells[i] for i in np.argsort(-counts, kind="stable")[:GLANCE])
        glance = [cell for cell in commonest if any(map(str.isdigit, cell[:20]))]
        if np.isnan(readings(self.parse, glance)).all():
            return None
        values: Floats = np.fmax(*readings(self.parse, cells).T)
        read = ~np.isnan(values)
        good, bad = counts[read].sum(), counts[~read].sum()
        n_good, n_bad = read.sum(), (~read).sum()
        # Slips are rare, or few words among many values. In 2, 3, 4, "5 or more" they are levels.
        rare = bad <= 0.02 * (good + bad) or (bad <= 2 and good >= 3 * bad)
        if rare or (good > bad and n_good > max(10, 5 * n_bad)):
            return values
        if good > bad or n_good > max(10, n_bad):
            stray = quote(cells[read.argmin()])
            sample.remark = f"beside {self.name}s it has cells such as {stray}"
        return None


def by_arrow(cells: pa.Array, sort: pa.DataType) -> pa.Array | None:
    """A column of strings as that type, if Arrow can read them all."""
    if arrays.is_string(cells.type):
        with suppress(pa.ArrowInvalid):
            cells[:16].cast(sort)  # A cast is slow to fail.
            return cells.cast(sort)
    return None


def finite(values: Floats, place: str, notes: Notes, start: int) -> Floats:
    """The values with infinities made missing, copied only if there are any."""
    infinite = np.isinf(values)
    if not infinite.any():
        return values
    message = f"Took {{n}} infinite value{{s}} in {place} as missing."
    notes.count(("infinite", place), int(infinite.sum()), message, part=start)
    return np.where(infinite, np.nan, values)
