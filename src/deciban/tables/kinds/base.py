"""A column, what its kind is asked and is given to answer with, and what the kinds share."""

import math
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from msgspec import Struct

from deciban.errors import DecibanError
from deciban.tables import arrays
from deciban.tables.arrays import Coded, Floats, regex
from deciban.tables.notes import Notes, quote
from deciban.tables.source import Source
from deciban.tables.values import as_text, distinct_text, is_gap, spell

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
    #: Whether it is a boolean only because its numbers have all been 0 or 1 so far.
    digits: bool = False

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


EMPTY = Guess(("ignore", "number", "text"), "it is empty", fragile=True)
NUMBER = Guess(("number", "category", "boolean"))
DIGITS = Guess(("boolean", "category", "number", "text"), fragile=True)


class Sample:
    """The cells by which a column's kind is judged, which are a `share` of them all."""

    def __init__(
        self,
        source: Source,
        position: int,
        cells: pa.Array,
        allowed: tuple[str, ...] = (),
        share: float = 1,
    ) -> None:
        """If any kinds are `allowed`, the user has ruled out the others."""
        self.source, self.position, self.name = source, position, source.names[position]
        self.cells, self._given = arrays.decoded(cells), cells
        self.allowed, self.share = allowed, share * source.share
        self.place = f"column {self.name!r} of {source.name}"
        #: Whether the source lists the values that the column can take, as pandas' categories do.
        first = source.sample.column(position) if share < 1 else cells
        self.listed = pa.types.is_dictionary(first.type) and position not in source.packed
        #: What a kind that nearly fitted has to say, if no other has more.
        self.remark: str | None = None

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
    def glance(self) -> list[str]:
        """Those of the commonest cells that could be numbers, dates or times."""
        cells, counts = self.filled
        commonest = (cells[i] for i in np.argsort(-counts, kind="stable")[:GLANCE])
        return [cell for cell in commonest if _DIGIT.search(cell, 0, 20)]

    @cached_property
    def distinct_share(self) -> float:
        cells, counts = self.filled
        return len(set(cells)) / int(counts.sum())

    @cached_property
    def mean_words(self) -> float:
        cells, counts = self.filled
        some = slice(None, None, max(1, len(cells) // 1000))
        return float(counts[some] @ list(map(_count_words, cells[some])) / counts[some].sum())

    @property
    def are_words(self) -> bool:
        """Whether the cells are written with letters, where ids and codes have digits too."""
        cells = self.filled[0][:200]
        return sum(not _DIGIT.search(cell[:200]) for cell in cells) > 0.8 * len(cells)

    @cached_property
    def all_differ(self) -> bool:
        """Whether nearly every row has a cell of its own, and there are enough rows to tell."""
        if self.distinct_share < 0.95 or (counts := self.filled[1]).sum() < FEWEST_ROWS_FOR_IDS:
            return False
        # The smaller the share, the more seldom a sample holds both of two equal cells.
        return bool((counts > 1).sum() <= 2 + 0.05 * self.share * counts.sum())

    @cached_property
    def guess(self) -> Guess:
        """What the user or the format says, or else the first kind that recognises the cells."""
        if self.source.bare_text:
            return Guess(("text", "category"))
        if len(self.allowed) == 1 and KINDS[self.allowed[0]].stored != "matrix":
            return Guess(self.allowed)
        if self.name in self.source.kinds:
            return Guess((self.source.kinds[self.name],))
        found = next(filter(None, (kind.recognise(self) for kind in KINDS.values())))
        if self.listed and found is not EMPTY and found.kinds[0] != "boolean":
            return Guess(("category", *found.kinds))
        return Guess(found.kinds, self.remark) if self.remark and "text" in found.kinds else found

    def column(self, notes: Notes) -> Column:
        """A column of the likeliest kind that is allowed."""
        allowed, declared = self.allowed or self.guess.kinds, bool(self.allowed)
        kind = next((kind for kind in self.guess.kinds if kind in allowed), allowed[0])
        guess = None if declared else self.guess
        column = Column(self.name, kind, declared, empty=guess is EMPTY, digits=guess is DIGITS)
        return column.traits.describe(column, self, notes)


def _count_words(cell: str) -> int:
    n = len((cell[:200] if cell.isascii() else _UNSPACED.sub(" x ", cell[:200])).split())
    return n if n > 1 and _LETTER.search(cell, 0, 200) else 1


class Origin(Struct):
    """Where the cells that are being cast come from: a column of a source, from row `start`."""

    source: Source
    #: None for cells that were given beside the source.
    position: int | None
    column: Column
    notes: Notes
    start: int = 0
    #: What messages call the cells, if not by their column.
    called: str = ""
    #: Whether any number of unreadable cells are taken as missing.
    is_tolerant: bool = False

    @property
    def place(self) -> str:
        return self.called or f"column {self.column.name!r} of {self.source.name}"

    def cast(self, cells: pa.Array) -> Any:
        return self.column.traits.cast(cells, self)

    def count(self, topic: str, n: int, note: str, lost: bool = True) -> None:
        self.notes.count((topic, self.place), n, note, lost, self.start)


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
    #: What `Column.spelling` may be.
    spellings: tuple[str, ...] = ()

    def recognise(self, sample: Sample) -> Guess | None:
        """What to make of a column that looks like this kind, and that no earlier kind took."""
        return None

    def describe(self, column: Column, sample: Sample, notes: Notes) -> Column:
        """The column, with whatever later inputs need to know of training."""
        return column

    def with_levels(self, column: Column, levels: Collection[str]) -> Column:
        """The column, with the spellings of these levels and of no others."""
        return column

    def cast(self, cells: pa.Array, at: Origin) -> Any:
        """Cells of any Arrow type, in the form that the kind is stored in."""
        raise NotImplementedError

    def cell_reader(self, column: Column) -> Callable[[Any], Any]:
        """A function that casts one Python value quickly, or raises `Unusual`."""
        return self.cast_cell

    def cast_cell(self, cell: Any) -> Any:
        raise Unusual

    def value(self, number: float) -> Any:
        """The Python value that a stored number stands for, or None for NaN."""
        return None if math.isnan(number) else number

    def label(self, number: float) -> str:
        """A stored number that is no amount, in the few characters that an axis has room for."""
        return str(self.value(number))[:10]


class Scalar(Kind):
    """A kind stored as float64, with NaN for a gap. It counts the unreadable cells."""

    stored: Stored = "numbers"
    #: What to do about a column that cannot be read.
    remedy = "Mend them"

    def parse(self, cell: str) -> tuple[float, float]:
        """A cell's value under each of the kind's two spellings, or twice if it has only one."""
        raise NotImplementedError

    def readings(self, cells: list[str]) -> Floats:
        """Both values of each cell, in an array of shape (cells, 2)."""
        return np.array([self.parse(cell) for cell in cells], np.float64).reshape(-1, 2)

    def from_typed(self, cells: pa.Array) -> Floats | None:
        """The values of a column whose Arrow type already suits the kind."""
        raise NotImplementedError

    def from_text(self, cells: pa.Array, at: Origin) -> Floats:
        """Parse each distinct cell. A kind leaves to Arrow first what Arrow can read."""
        coded = distinct_text(cells)
        return np.append(self.settled(self.readings(coded.values), coded, at), np.nan)[coded.codes]

    def settled(self, both: Floats, coded: Coded, at: Origin) -> Floats:
        """The reading that the column takes, of each distinct cell."""
        return both[:, 0]

    def held(self, values: Floats, at: Origin) -> Floats:
        """The values, with NaN for those that the kind cannot hold."""
        return values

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
        # A column is judged by all its chunks so far.
        tally = at.source.cache.setdefault(("unread", at.position, at.column.name, self.name), {})
        tally[at.start] = n_read, (n_unread := sum(strays.values()))
        if strays and not at.is_tolerant:
            self._tell_of_unreadable(n_unread, next(iter(strays)), list(tally.values()), at)
        is_finite = self.binary or pa.types.is_integer(cells.type)
        return values if is_finite else finite(values, at.place, at.notes, at.start)

    def cast_cell(self, cell: Any) -> float | None:
        if (text := spell(cell)) is None:
            return None
        first, second = self.parse(text)
        if first != second or math.isinf(first):
            raise Unusual
        return first

    def _tell_of_unreadable(self, n: int, example: str, tally: list[Any], at: Origin) -> None:
        read, unread = map(sum, zip(*tally, strict=True))
        n_failed = np.isnan(self.parse(example)).sum()
        flagged, is_outgrown = n_failed == 1, at.column.digits and n_failed == 0
        how = " as the flag spells them" if flagged else ""
        # Too little to judge a column by: a partition, or a few 2s of a count that was 0 or 1.
        if unread > max(read, 100 if at.source.is_part or is_outgrown else 0):
            remedy = "Change or drop the flag" if flagged else self.remedy
            raise DecibanError(
                f"Over half of {at.place} cannot be read as {self.name}s{how}: {unread:,} of "
                f"{read + unread:,} cells, such as {quote(example)}. {remedy}, or train with "
                f"--column {at.column.name + '=category'!r} (columns= in Python)."
            )
        note = f"Took {{n}} cell{{s}} in {at.place} as missing, for not being a {self.name}{how}"
        at.count("unreadable", n, f"{note}, such as {quote(example)}.")

    def parse_sample(self, sample: Sample) -> Floats | None:
        """The value of each cell in `sample.filled`, if all but some slips are of this kind."""
        if not sample.glance or np.isnan(self.readings(sample.glance)).all():
            return None
        cells, counts = sample.filled
        values: Floats = np.fmax(*self.readings(cells).T)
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
    """A column of strings as that type, if Arrow can read them all. A cast is slow to fail."""
    if arrays.is_string(cells.type):
        cell = next(filter(None, (first := cells[:16]).to_pylist()), "")
        with suppress(pa.ArrowInvalid):
            is_word = cell[:1].isalpha() and not is_gap(cell)
            return None if is_word else first.cast(sort) and cells.cast(sort)
    return None


def finite(values: Floats, place: str, notes: Notes, start: int) -> Floats:
    """The values with infinities made missing, copied only if there are any."""
    infinite = np.isinf(values)
    if not infinite.any():
        return values
    message = f"Took {{n}} infinite value{{s}} in {place} as missing."
    notes.count(("infinite", place), int(infinite.sum()), message, part=start)
    return np.where(infinite, np.nan, values)
