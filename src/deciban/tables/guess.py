"""The kind that one column's cells suggest."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from deciban.tables import arrays
from deciban.tables.arrays import Floats
from deciban.tables.casting import native
from deciban.tables.cells import BOOLEANS, is_gap
from deciban.tables.columns import distinct_text
from deciban.tables.decoding import iso_dates, plain_numbers
from deciban.tables.names import UNNAMED
from deciban.tables.notes import quote
from deciban.tables.schema import Kind
from deciban.tables.spelling import QUESTIONS, readings

_FEWEST_ROWS_FOR_IDS = 50
_ID_NAME = re.compile(r"(?:^|[\W_])(?i:id)$|[a-z]I[dD]$")
# What becomes of the index of a pandas frame in a file.
_INDEX_NAMES = (f"{UNNAMED}0", "Unnamed: 0", "__index_level_0__")
_CODE = re.compile(r"0[0-9]+")
_UNIT = re.compile(r"[-+]?\d[\d.,]* ?([^\W\d]{1,6}|°[CF])")
_HAN_OR_KANA = re.compile("[\u3040-\u30ff\u3400-\u9fff]")
_LETTER = re.compile(r"[^\W\d]")
_DIGIT = re.compile(r"\d")
_GLANCE = 100


@dataclass(frozen=True)
class Guess:
    """Kinds from the likeliest down, why the first was chosen if that needs saying, and whether
    later rows could well overturn it."""

    kinds: tuple[Kind, ...]
    reason: str | None = None
    fragile: bool = False


_EMPTY = Guess(("ignore", "number", "text"), "it is empty", fragile=True)
_BOOLEAN = Guess(("boolean", "category", "number", "text"), fragile=True)
_CATEGORY = Guess(("category", "text"))
_TEXT = Guess(("text", "category"))
_NUMBER = Guess(("number", "category", "boolean"))
_ID = Guess(("ignore", *_NUMBER.kinds), "it looks like a row id", fragile=True)
_DATE = Guess(("date", "category"))


def guess(array: pa.Array, name: str) -> Guess:
    """Judge a column by a sample of its cells."""
    kind, n_cells = array.type, len(array) - array.null_count
    if not n_cells:
        return _EMPTY
    if name.startswith(UNNAMED) and n_cells < len(array) / 20:
        return Guess(("ignore", "text"), "it has no name and is nearly empty")
    if pa.types.is_boolean(kind):
        return Guess(_BOOLEAN.kinds)
    if arrays.is_date(kind):
        return _DATE
    if pa.types.is_duration(kind):
        return Guess(("number", "category"))
    if arrays.is_list(kind) and arrays.is_string(kind.value_type):
        return _TEXT
    if arrays.is_list(kind) and (
        arrays.is_number(kind.value_type) or kind.value_type == pa.bool_()
    ):
        return Guess(("vector",))
    if pa.types.is_nested(kind):
        return Guess(("ignore", "category"), "it holds nested values")
    values = native(array, "number")
    return _from_text(array, name) if values is None else _from_numbers(values, name)


def _from_numbers(values: Floats, name: str) -> Guess:
    values = values[np.isfinite(values)]
    if not len(values):
        return _EMPTY
    if (values != np.floor(values)).any():
        return _NUMBER
    low, high, n = float(values.min()), float(values.max()), len(values)
    if (low, high) == (0, 1):
        return _BOOLEAN
    if name in _INDEX_NAMES and len(np.unique(values)) == n:
        return _ID
    if n >= _FEWEST_ROWS_FOR_IDS and high - low + 1 >= 0.9 * n:
        counting, called_id = high - low < 1.1 * n, _ID_NAME.search(name)
        if (counting or called_id) and len(np.unique(values)) >= (0.95 * n if called_id else n):
            return _ID
    return _NUMBER


def _from_text(array: pa.Array, name: str) -> Guess:
    listed = pa.types.is_dictionary(array.type)
    if arrays.is_string(array.type):  # The common cases, without a look at each cell from Python.
        if (values := plain_numbers(array)) is not None:
            if not has_codes(array):
                return _from_numbers(values, name)
        elif iso_dates(array) is not None:
            return _DATE
    coded = distinct_text(array)
    filled = [i for i, cell in enumerate(coded.values) if not is_gap(cell)]
    cells, counts = [coded.values[i].strip() for i in filled], coded.counts()[filled]
    if not cells:
        return _EMPTY
    if _are_booleans(cells, counts, listed):
        return _BOOLEAN
    if listed:
        return Guess(("category", *_from_text(arrays.decoded(array), name).kinds))
    reason, commonest = None, np.argsort(-counts, kind="stable")[:_GLANCE]
    glance = [cells[i] for i in commonest if _DIGIT.search(cells[i], 0, 20)]
    for kind in ("number", "date"):
        question = QUESTIONS[kind]
        if np.isnan(readings(question, glance)).all():
            continue
        values = np.fmax(*readings(question, cells).T)
        read = ~np.isnan(values)
        if _strays_only(read, counts):
            if kind == "date":
                return _DATE
            if code := next(filter(_CODE.fullmatch, cells), None):
                found = _from_words(cells, counts)
                why = f"codes such as {quote(code)} have leading zeros"
                return Guess((*found.kinds, "number"), found.reason or why)
            return _from_numbers(np.repeat(values, counts), name)
        if counts[read].sum() > counts[~read].sum() or read.sum() > max(10, (~read).sum()):
            reason = f"beside {kind}s it has cells such as {quote(cells[read.argmin()])}"
    units = [match[1] for cell in cells[:_GLANCE] if (match := _UNIT.fullmatch(cell))]
    if len(units) > 10 and len(units) > 0.9 * len(cells[:_GLANCE]) and len(set(units)) == 1:
        reason = f"cells such as {quote(cells[0])} are numbers only once the unit is removed"
    found = _from_words(cells, counts)
    return Guess(found.kinds, reason or found.reason)


def has_codes(array: pa.Array) -> bool:
    """Whether any of these strings is digits with a leading zero."""
    import pyarrow.compute as pc

    whole = array.filter(pc.ascii_is_decimal(array)).unique()
    return any(cell != "0" for cell in whole.filter(pc.starts_with(whole, "0")).to_pylist())


def _are_booleans(cells: list[str], counts: arrays.Indices, listed: bool) -> bool:
    """Whether the cells are words for true and false. "F" alone could be a sex, and "N" north."""
    if len(cells) > 20:
        return False
    words = {cell.lower() for cell in cells}
    if listed and words <= {"0", "1"}:
        return True
    if not words <= BOOLEANS.keys() | {"0", "1"} or words <= {"0", "1"}:
        return False
    letters = {word for word in words if len(word) == 1 and word.isalpha()}
    if letters == words:
        return letters in ({"y", "n"}, {"t", "f"})
    return bool(words & {"true", "false", "yes"}) or {BOOLEANS.get(w) for w in words} >= {0, 1}


def _strays_only(read: arrays.Mask, counts: arrays.Indices) -> bool:
    """Whether the unreadable cells are slips, rather than levels as in 2, 3, 4, "5 or more"."""
    good, bad = counts[read].sum(), counts[~read].sum()
    rare = bad <= 0.02 * (good + bad) or (bad <= 2 and good >= 3 * bad)
    few_words_among_many_values = good > bad and read.sum() > max(10, 5 * (~read).sum())
    return bool(rare or few_words_among_many_values)


def _from_words(cells: list[str], counts: arrays.Indices) -> Guess:
    n_cells, n_distinct = counts.sum(), len(set(cells))
    step = max(1, len(cells) // 1000)
    words = [_count_words(cell[:200]) for cell in cells[::step]]
    mean_words = np.average(words, weights=counts[::step])
    # Sentences are text even where many of them repeat.
    if (mean_words >= 2 and n_distinct > n_cells / 2) or (mean_words >= 5 and n_distinct > 30):
        return _TEXT
    if n_cells >= _FEWEST_ROWS_FOR_IDS and n_distinct >= 0.95 * n_cells:
        if mean_words >= 1.5:
            return _TEXT
        return Guess(("ignore", "category", "text"), "it looks like a row id")
    return _CATEGORY


def _count_words(cell: str) -> int:
    if not _LETTER.search(cell):
        return 1
    return len((cell if cell.isascii() else _HAN_OR_KANA.sub(" x ", cell)).split())
