"""A column, what its kind is asked and is given to answer with, and what the kinds share."""

import math
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from msgspec import Struct

from deciban.errors import DecibanError
from deciban.tables import arrays
from deciban.tables.ambiguity import Answer, Question, Speller, readings, votes, winner
from deciban.tables.arrays import Coded, Floats
from deciban.tables.notes import Notes, quote
from deciban.tables.source import Source
from deciban.tables.values import as_text, distinct_text, is_gap, regex, spell

Stored = Literal["numbers", "levels", "text", "matrix", "nothing"]
Part = Literal["hour", "weekday", "month"]

FEWEST_ROWS_FOR_IDS = 50
# About a word, in scripts without spaces: Han and kana, and Thai, Lao, Burmese and Khmer.
# Korean has spaces, but joins to a word what English says in several.
_UNSPACED = regex(
    "[\u3040-\u30ff\u3400-\u9fff]|[\u0e01-\u0edf\u1000-\u109f\u1780-\u17dd]{1,5}|[가-힣]{1,3}"
)
_DIGIT = regex(r"\d")
_LETTER = regex(r"[^\W\d]")

GLANCE = 100
_GROUNDS = {
    "cells": "as its other cells show, though training had the opposite",
    "training": "as in training",
    "both": "like the other columns, and as in training",
    "columns": "like the other columns",
    None: "though nothing in the column shows it",
}

#: Every kind, by name. The package fills it, in the order in which they are tried.
KINDS: dict[str, "Kind"] = {}


@dataclass(frozen=True)
class Column:
    """One input of a model."""

    name: str
    kind: str
    declared: bool = False
    #: How training wrote its cells, such as "comma" or "day-first", if that came up.
    spelling: str | None = None
    #: The marks, beside an empty cell, that mean a missing category.
    gaps: tuple[str, ...] = ()
    #: The entries of a vector. If it is `spread`, they are all the columns of the input, and
    #: `features` are their names, if they had any.
    width: int | None = None
    spread: bool = False
    features: tuple[str, ...] | None = None
    #: The level that a typed cell stands for, where they are spelled apart: ("0.1", "0.10").
    aliases: tuple[tuple[str, str], ...] | None = ()
    #: The version of the tokeniser that cuts a text.
    tokeniser: int = 1
    #: Whether it is ignored only because it has had no cell so far.
    empty: bool = False

    @property
    def traits(self) -> "Kind":
        """What its kind says about its cells."""
        return KINDS[self.kind]

    @property
    def stored(self) -> Stored:
        return KINDS[self.kind].stored


class Guess(Struct, frozen=True):
    """The kinds that could read a column, from the likeliest down."""

    kinds: tuple[str, ...]
    #: Why the first was chosen, if a user might not expect it.
    reason: str | None = None
    #: Whether one cell that the sample lacks could overturn it.
    fragile: bool = False


class Sample:
    """The cells by which a column's kind is judged, which are a `share` of them all."""

    def __init__(self, source: Source, cells: pa.Array, position: int, share: float = 1) -> None:
        name, self.share = source.names[position], share
        #: Whether the source lists the values that the column can take, as pandas' categories do.
        self.listed = pa.types.is_dictionary(cells.type) and position not in source.packed
        self.cells, self.name, self.untyped = arrays.decoded(cells), name, source.untyped
        self._given = cells
        self.place = f"column {name!r} of {source.name}"
        #: What a kind that nearly fitted has to say, if no other has more.
        self.remark: str | None = None
        self.cache: dict[str, Any] = {}

    @cached_property
    def coded(self) -> arrays.Coded:
        return distinct_text(self._given)

    @cached_property
    def filled(self) -> tuple[list[str], arrays.Indices]:
        """The trimmed text of each distinct cell that is no gap, and how many rows hold it."""
        coded = self.coded
        kept = [i for i, cell in enumerate(coded.values) if not is_gap(cell)]
        return [coded.values[i].strip() for i in kept], coded.counts()[kept]

    @cached_property
    def distinct_share(self) -> float:
        cells, counts = self.filled
        return len(set(cells)) / int(counts.sum())

    @cached_property
    def mean_words(self) -> float:
        cells, counts = self.filled
        step = max(1, len(cells) // 1000)
        words = [_count_words(cell[:200]) for cell in cells[::step]]
        return float(np.average(words, weights=counts[::step]))

    @property
    def are_words(self) -> bool:
        """Whether the cells are written with letters, where ids and codes have digits too."""
        cells = self.filled[0][:200]
        return sum(not _DIGIT.search(cell[:200]) for cell in cells) > 0.8 * len(cells)

    @property
    def all_differ(self) -> bool:
        """Whether nearly every row has a cell of its own, and there are enough rows to tell."""
        counts = self.filled[1]
        # The smaller the share, the more seldom a sample holds both of two equal cells.
        seldom = (counts > 1).sum() <= 2 + 0.05 * self.share * counts.sum()
        return bool(counts.sum() >= FEWEST_ROWS_FOR_IDS and self.distinct_share >= 0.95 and seldom)

    def recognised(self) -> Guess:
        """What the first kind that recognises these cells makes of them."""
        return next(filter(None, (kind.recognise(self) for kind in KINDS.values())))


def _count_words(cell: str) -> int:
    n = len((cell if cell.isascii() else _UNSPACED.sub(" x ", cell)).split())
    return n if n > 1 and _LETTER.search(cell) else 1


class Origin(Struct):
    """Where the cells that are being cast come from: a column of an input, from row `start`."""

    column: Column
    #: That column and input, as a message names them.
    place: str
    notes: Notes
    #: Which reading its ambiguous cells take. It is worked out only if there are any.
    answer: Callable[[], Answer]
    #: How many unreadable cells are too few to judge the column by.
    tolerated: float
    start: int
    #: For each chunk so far, how many cells were read, and how many were unreadable.
    tally: dict[int, tuple[int, int]]


class Caster:
    """Casts the columns of one source, chunk after chunk.

    Without `notes` to tell, it takes any number of unreadable cells as missing.
    """

    def __init__(self, source: Source, notes: Notes | None = None) -> None:
        self.source, self.speller, self._notes = source, Speller(source), notes or Notes()
        # A partition may be a single row, which is too little to judge a column by.
        self._tolerated = 100 * source.is_part if notes else math.inf
        self._tallies: dict[str, dict[int, tuple[int, int]]] = {}

    def origin(self, column: Column, at: int | None, start: int, place: str = "") -> Origin:
        """The origin of a column at a position in the source, or else beside it."""
        answer: Callable[[], Answer] = Answer
        if at is not None and (question := column.traits.question):
            answer = partial(self.speller.answer, at, question, column.spelling)
        place = place or f"column {column.name!r} of {self.source.name}"
        tally = self._tallies.setdefault(place, {})
        return Origin(column, place, self._notes, answer, self._tolerated, start, tally)

    def cast(self, cells: pa.Array, column: Column, at: int | None, start: int) -> Any:
        return column.traits.cast(cells, self.origin(column, at, start))


class Unusual(Exception):
    """A single cell that is left to `Kind.cast`."""


class Kind:
    """What the cells of a column mean. The layers above ask these questions, and never the name."""

    name: str
    #: The form of the column in a `Batch`.
    stored: Stored
    #: The name of the family that the textbook model gives it.
    family: str = ""
    #: The kind whose families suit this one too.
    like: str | None = None
    #: Whether its numbers are only 0 and 1.
    binary = False
    #: Whether its numbers lie on a scale, which can be cut into bins.
    continuous = False
    #: Whether its numbers are amounts, so that zero, ratios and whole numbers mean something.
    amount = False
    #: Whether a cell is a bag of tokens, which are counted in a vocabulary.
    bag = False
    #: The cycles within its numbers, which are then seconds.
    parts: tuple[Part, ...] = ()
    #: The number at which its scale comes round to 0 again, if it does.
    period: float | None = None
    #: What its cells can leave open, as 01/02/2024 does.
    question: Question | None = None
    #: What `Column.spelling` may be, beside the answers to that question.
    spellings: tuple[str, ...] = ()

    def recognise(self, sample: Sample) -> Guess | None:
        """What to make of a column that looks like this kind, and that no earlier kind took."""
        return None

    def describe(self, column: Column, sample: Sample, notes: Notes) -> Column:
        """The column, with whatever later inputs need to know of training. Numbers need none."""
        return column

    def with_levels(self, column: Column, levels: Collection[str]) -> Column:
        """The column, with the spellings of these levels and of no others."""
        return column

    def cast(self, cells: pa.Array, at: Origin) -> Any:
        """Cells of any Arrow type, in the form that the kind is stored in."""
        raise NotImplementedError

    def cast_cell(self, cell: Any) -> Any:
        """One Python value, quickly. It raises `Unusual` for all but the plain ones."""
        raise Unusual

    def cell_reader(self, column: Column) -> Callable[[Any], Any]:
        """`cast_cell`, for a kind that needs to know the column."""
        return self.cast_cell

    def value(self, number: float) -> Any:
        """The Python value that a stored number stands for, or None for NaN."""
        return None if math.isnan(number) else number

    def label(self, number: float) -> str:
        """A stored number that is no amount, in the few characters that an axis has room for."""
        return str(self.value(number))[:10]


class Scalar(Kind):
    """A kind stored as float64, with NaN for a gap. It settles ambiguous and unreadable cells."""

    stored: Stored = "numbers"

    def parse(self, cell: str) -> tuple[float, float]:
        """A cell's value under each answer to the kind's question, or twice if it has none."""
        assert self.question
        return self.question.parse(cell)

    def from_typed(self, cells: pa.Array) -> Floats | None:
        """The values of a column whose Arrow type already suits the kind."""
        raise NotImplementedError

    def from_text(self, cells: pa.Array, at: Origin) -> Floats:
        """Parse each distinct cell. A kind leaves to Arrow first what Arrow can read."""
        coded = distinct_text(cells)
        values = self._settled(readings(self.parse, coded.values), coded, at)
        return np.append(values, np.nan)[coded.codes]

    def held(self, values: Floats, at: Origin) -> Floats:
        """The values, with NaN for those that the kind cannot hold."""
        return values

    def remedy(self, example: str) -> str:
        return "Mend them"

    def cast(self, cells: pa.Array, at: Origin) -> Floats:
        cells = arrays.decoded(cells)
        if (typed := self.from_typed(cells)) is None:
            cells = cells if arrays.is_string(cells.type) else as_text(cells)
        values = self.held(self.from_text(cells, at) if typed is None else typed, at)
        n_read, strays = len(cells) - cells.null_count, {}
        if values is not typed and (unread := np.isnan(values)).sum() > cells.null_count:
            coded = distinct_text(cells.filter(arrays.from_numpy(unread)))
            found = zip(coded.values, coded.counts().tolist(), strict=True)
            n_read, strays = int((~unread).sum()), {x: n for x, n in found if not is_gap(x)}
        at.tally[at.start] = n_read, sum(strays.values())
        if strays:
            self._tell_of_unreadable(sum(strays.values()), next(iter(strays)), at)
        is_finite = self.binary or pa.types.is_integer(cells.type)
        return values if is_finite else finite(values, at.place, at.notes, at.start)

    def cast_cell(self, cell: Any) -> float | None:
        if (text := spell(cell)) is None:
            return None
        first, second = self.parse(text)
        if first != second or math.isinf(first):
            raise Unusual
        return first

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
