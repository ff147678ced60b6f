"""A column, what its kind is asked, and what the kind is given to answer with."""

import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from deciban.tables import arrays
from deciban.tables.ambiguity import Answer, Question
from deciban.tables.notes import Notes
from deciban.tables.source import Source
from deciban.tables.values import distinct_text, is_gap

Stored = Literal["numbers", "levels", "text", "matrix", "nothing"]
Part = Literal["hour", "weekday", "month"]

FEWEST_ROWS_FOR_IDS = 50
# About a word, in scripts without spaces: Han and kana, and Thai, Lao, Burmese and Khmer.
# Korean has spaces, but joins to a word what English says in several.
_UNSPACED = re.compile(
    "[\u3040-\u30ff\u3400-\u9fff]|[\u0e01-\u0edf\u1000-\u109f\u1780-\u17dd]{1,5}|[가-힣]{1,3}"
)
_DIGIT = re.compile(r"\d")
_LETTER = re.compile(r"[^\W\d]")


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


@dataclass(frozen=True)
class Guess:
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


def _count_words(cell: str) -> int:
    n = len((cell if cell.isascii() else _UNSPACED.sub(" x ", cell)).split())
    return n if n > 1 and _LETTER.search(cell) else 1


@dataclass(slots=True)
class Origin:
    """Where the cells that are being cast come from: a column of an input, from row `start`."""

    column: Column
    #: That column and input, as a message names them.
    place: str
    notes: Notes
    #: Which reading its ambiguous cells take. It is worked out only if there are any.
    answer: Callable[[], Answer] = Answer
    #: How many unreadable cells are too few to judge the column by.
    tolerated: int = 0
    start: int = 0
    #: For each chunk so far, how many cells were read, and how many were unreadable.
    tally: dict[int, tuple[int, int]] = field(default_factory=dict)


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

    @staticmethod
    def cast_cell(cell: Any) -> Any:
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
