"""Numbers, with either decimal mark, as money and as percentages; durations; true and false."""

import math
import re
from math import nan
from typing import Any

import numpy as np
import pyarrow as pa

from deciban.kernels.arrays import byte_lengths
from deciban.tables import arrays
from deciban.tables.arrays import Floats, from_strings, pc, regex
from deciban.tables.kinds import base
from deciban.tables.kinds.ambiguous import CELLS, FLAG, UNKNOWN, Ambiguous
from deciban.tables.kinds.base import EMPTY, GLANCE, NUMBER, Guess, Origin, Sample, Scalar, Unusual
from deciban.tables.kinds.category import ID_REASON, Category
from deciban.tables.kinds.date import Date
from deciban.tables.notes import quote
from deciban.tables.source import Options
from deciban.tables.values import BOOLEANS, UNNAMED


def _digits(group: str, mark: str) -> re.Pattern[str]:
    thousands = rf"[1-9]\d{{0,2}}(?P<group>[{group} '’])\d{{3}}(?:(?P=group)\d{{3}})*"
    lakhs = rf"[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}" if group == "," else "(?!)"
    return regex(
        rf"(?=[{mark}]?\d)(?P<whole>\d*|{thousands}|{lakhs})"
        rf"(?:[{mark}](?P<fraction>\d*))?(?:[eE](?P<power>[-+]?\d{{1,4}}))?",
        re.ASCII,
    )


_WITH_POINT, _WITH_COMMA = _digits(",", "."), _digits(".", ",")
_CURRENCY = (
    r"(?:(?:US|[ACRS]|AU|CA|HK|NZ)?\$|[¢£¥\u20a0-\u20bf]|(?:USD|EUR|GBP|CHF|JPY|INR) "
    r"|(?<=[\d ])(?:USD|EUR|GBP|CHF|JPY|INR|kr\.?|zł|Kč))"
)
_DRESSED = regex(
    rf"(?P<sign>[-+]?) ?{_CURRENCY}? ?(?P<open>\(?){_CURRENCY}?(?P<inner>[-+]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,'’ ]*\d)?\.?(?:[eE][-+]?\d+)?)"
    rf" ?(?P<percent>%?){_CURRENCY}?(?P<close>\)?)(?P<after>-?)(?: ?{_CURRENCY})?"
    r"(?: ?(?:(?P<debit>D[Rr])|C[Rr])\.?)?",
    re.ASCII,
)
# Most numbers are whole, or have a point that cannot stand between thousands.
_UNDRESSED = regex(r"-?\d+(\.(?:\d\d?|\d{4,}))?", re.ASCII)
_LONGEST_NUMBER = 400  # The largest float64, written out, has 309 digits.


def parse_number(cell: str) -> tuple[float, float]:
    """A cell's value if the decimal mark is a point, and if it is a comma. NaN where it has none.

    >>> parse_number("1,234"), parse_number("($1,234.50)"), parse_number("12,5 %")
    ((1234.0, 1.234), (-1234.5, nan), (nan, 0.125))
    """
    text = cell.strip()
    if len(text) > _LONGEST_NUMBER:
        return nan, nan
    if plain := _UNDRESSED.fullmatch(text):
        return float(text), nan if plain[1] else float(text)
    text = text if text.isascii() else text.translate(_TYPOGRAPHY)
    if text.lower().lstrip("+-") in ("inf", "infinity"):
        return math.inf, math.inf
    match = _DRESSED.fullmatch(text)
    if not match or bool(match["open"]) != bool(match["close"]):
        return nan, nan
    signs = match["sign"] + match["open"] + match["inner"] + match["after"]
    signs += "-" if match["debit"] else ""
    if len(signs) > 1:
        return nan, nan
    sign, shift = "" if signs in "+" else "-", -2 if match["percent"] else 0
    digits = match["digits"]
    return _value(_WITH_POINT, digits, sign, shift), _value(_WITH_COMMA, digits, sign, shift)


# Full-width forms, typographic minus signs and no-break spaces. NFKC would turn 10² into 102.
_TYPOGRAPHY = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {
    ord(fancy): ord(simple) for fancy, simple in zip("−–\xa0\u202f\u2009￥", "--   ¥", strict=True)
}


def _value(pattern: re.Pattern[str], digits: str, sign: str, shift: int) -> float:
    match = pattern.fullmatch(digits)
    if not match:
        return nan
    whole = match["whole"] if match["whole"].isdigit() else re.sub(r"\D", "", match["whole"])
    return float(f"{sign}{whole}.{match['fraction'] or 0}e{int(match['power'] or 0) + shift}")


def is_numeral(cell: str) -> bool:
    return any(map(math.isfinite, parse_number(cell)))


_PLAIN = r"^-?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$"
_WHOLE = r"^-?\d+$"
_LIKE_THOUSANDS = r"^[-+]?[1-9]\d{0,2}[%s]\d{3}$"
_UNIT = regex(r"[-+]?\d[\d.,]* ?([^\W\d]{1,6}|°[CF])")
_CODE = regex(r"[A-Za-z]{1,3}[-.]?\d[\w.-]*|\d+[A-Z][A-Z\d]*")
_CHOICES = regex(r"\d{1,2}(?:(?:[,;|] ?| )\d{1,2})*")
_ID_NAME = regex(r"(?:^|[\W_])(?i:id)$|[a-z]I[dD]$")
# What becomes of the index of a pandas frame in a file.
_INDEX_NAMES = (f"{UNNAMED}0", "Unnamed: 0", "__index_level_0__")
_ID = Guess(("ignore", *NUMBER.kinds), ID_REASON)
_FLAGS = Guess(base.DIGITS.kinds, fragile=True)
#: In a source's cache, the columns of `digits` in which it has another number.
OUTGROWN = "outgrown"


class Number(Ambiguous):
    name, family, amount = "number", "normal", True
    spellings, marks, memorable = ("point", "comma"), b".,", b","
    meanings = ("a decimal point and thousands commas", "a decimal comma and thousands points")
    flags = "--decimal . or --decimal , (decimal= in deciban.read)"
    telling = r"^\D{0,5}[\d '’\x{a0}\x{202f}]*[.,]\d[^a-z]*(e.{1,5})?\D{0,4}$"
    parse = staticmethod(parse_number)

    def told(self, options: Options) -> int | None:
        return None if options.decimal is None else int(options.decimal == ",")

    def is_presumed(self, cell: str) -> bool:
        return "," not in cell

    def recognise(self, sample: Sample) -> Guess | None:
        if arrays.is_duration(sort := sample.cells.type):
            return Guess(("number", "category"))
        if sort == pa.bool_() or (values := self._numbers_in(sample)) is None:
            return None
        if isinstance(values, str):
            found = Category().recognise(sample)
            return Guess((*found.kinds, "number"), found.reason or values)
        if values.dtype.kind == "f" and not (known := np.isfinite(values)).all():
            values = values[known]
        if not len(values):
            return EMPTY
        if values[0] in (0, 1):
            zeros, ones = np.count_nonzero(values == 0), np.count_nonzero(values == 1)
            if zeros + ones == len(values) and (sample.listed or min(zeros, ones)):
                return base.DIGITS
        if values[0] >= 1e9 and (long := _judge_long_ids(values, sample)):
            return long
        return _ID if _are_ids(values, sample) else NUMBER

    def _numbers_in(self, sample: Sample) -> Floats | str | None:
        """The numbers in a column of them, or why they are codes, such as 007."""
        cells = sample.cells
        if arrays.is_number(cells.type) and not pa.types.is_decimal(cells.type):
            return arrays.to_numbers(cells)
        values = self.from_typed(base.by_arrow(cells, pa.float64()) or cells)
        if values is None:
            if Date().from_typed(cells) is not None:  # Arrow is quick to tell.
                return None
            if (found := self.parse_sample(sample)) is None or _are_flags(sample.filled[0]):
                _remark_on_unit(sample)
                return None
            if why := _like_codes(sample, found):
                return why
            values, cells = np.repeat(found, sample.filled[1]), from_strings(sample.filled[0])
        code = _first_code(cells)
        return f"codes such as {quote(code)} have leading zeros" if code else values

    def from_typed(self, cells: pa.Array) -> Floats | None:
        sort = cells.type
        if pa.types.is_decimal(sort):
            cells = cells.cast(pa.string())  # Arrow's direct cast does not give the nearest float.
        if arrays.is_number(sort) or pa.types.is_boolean(sort) or pa.types.is_null(sort):
            return arrays.to_floats(cells)
        return arrays.to_seconds(cells) if arrays.is_duration(sort) else None

    def from_text(self, cells: pa.Array, at: Origin) -> Floats:
        points = arrays.may_hold(cells, b".")
        marked = points or arrays.may_hold(cells, b",")
        choice, grounds = self.answer(at) if marked else UNKNOWN
        if not ((comma := choice == 1) and points):
            if marked and grounds not in (FLAG, CELLS):
                # Arrow reads 1.234 without a word, so such cells are looked for apart.
                found = arrays.matching(cells, _LIKE_THOUSANDS % ("," if comma else "."))
                if len(found):
                    self.justify([found[0].as_py()], at, lenient=len(found) < 5)
            plain = pc.replace_substring(cells, ",", ".") if comma else cells
            if (numbers := base.by_arrow(plain, pa.float64())) is not None:
                return arrays.to_floats(numbers)
        simple = arrays.to_mask(pc.match_substring_regex(cells, _WHOLE if comma else _PLAIN))
        values = np.empty(len(cells))
        values[simple] = arrays.to_floats(cells.filter(arrays.from_numpy(simple)))
        rest = cells.filter(arrays.from_numpy(~simple))
        values[~simple] = super().from_text(rest, at)
        if arrays.may_hold(cells, b"%$\xc2\xe2"):  # Those two bytes begin £ and € in UTF-8.
            _compare_units(cells.filter(arrays.from_numpy(abs(values) > 0)), at)
        return values

    def cast_cell(self, cell: Any) -> float | None:
        sort = type(cell)
        if sort is float and cell - cell == 0:
            return cell  # type: ignore[no-any-return]
        if (sort is int or isinstance(cell, float)) and -1e300 < cell < 1e300:
            return float(cell)
        if cell is None or isinstance(cell, str | float):
            return super().cast_cell(cell)
        raise Unusual


def _first_code(cells: pa.Array) -> str | None:
    """The first cell that is digits with a leading zero."""
    if not arrays.is_string(cells.type) or byte_lengths(arrays.whole(cells)).max(initial=0) < 2:
        return None
    codes = arrays.matching(cells.filter(pc.ascii_is_decimal(cells)), "^0.")
    return codes[0].as_py() if len(codes) else None


def _like_codes(sample: Sample, values: Floats) -> str | None:
    """Why cells that are mostly numbers are codes, among which the others are no slips."""
    cells, counts = sample.filled
    strays = np.flatnonzero(np.isnan(values))
    if not len(strays) and sample.distinct_share > 0.5 and len(cells) > GLANCE:
        return None
    lists = [cells[at] for at in strays if _CHOICES.fullmatch(cells[at])]
    # As decimals, 1,3 and 2,4 would now and then fall, as 3,1 does.
    pairs = {cell for cell in cells if "," in cell}
    rising = len(pairs) >= 6 and all(re.fullmatch(r"\d,\d", x) and x[0] < x[2] for x in pairs)
    if rising and len({cell[0] for cell in pairs}) > 2 < len({cell[2] for cell in pairs}):
        lists += sorted(pairs)
    if lists and all(_CHOICES.fullmatch(cell) for cell in cells):
        return f"cells such as {quote(lists[0])} are lists of codes"
    lettered = [at for at in strays if _CODE.fullmatch(cells[at])]
    # One word among numbers loses nothing as a gap. Several would become the same gap.
    words = len(strays) > 1 and counts[strays].sum() > 0.02 * counts.sum() and len(cells) <= GLANCE
    if sample.distinct_share <= 0.5 and (counts[lettered].sum() > 1 or words):
        return f"beside numbers it has cells such as {quote(cells[[*lettered, *strays][0]])}"
    return None


def _are_ids(values: Floats, sample: Sample) -> bool:
    """Whether these are the numbers of rows, or whole ones that all differ under an id's name."""
    n, is_index = len(values), sample.name in _INDEX_NAMES
    if values[0] % 1 or (n < base.FEWEST_ROWS_FOR_IDS and not is_index):
        return False
    spread = (float(values.max()) - float(values.min()) + 1) / (n / sample.share)
    if (spread < 0.9 and not is_index) or (values != np.floor(values)).any():
        return False
    if _ID_NAME.search(sample.name):
        return sample.all_differ
    return (is_index or spread < 1.1) and len(np.unique(values)) == n


def _judge_long_ids(values: Floats, sample: Sample) -> Guess | None:
    """Integers of ten digits or more under a name like user_id, or of fifteen under any name."""
    low, high = float(values.min()), float(values.max())
    is_moment = any(unit <= low and high < 2.2 * unit for unit in (1e15, 1e18))  # In µs or ns.
    named = _ID_NAME.search(sample.name)
    if low < (1e9 if named else 1e14) or (values % 1).any() or (is_moment and not named):
        return None
    # A float, or a spreadsheet's 5.70306E+17, has lost the digits that tell ids apart.
    floats = pa.types.is_floating(sample.cells.type)
    exact = high < 2**53 and named if floats else all(map(str.isdigit, sample.filled[0]))
    if exact and not sample.all_differ:
        return Guess(("category", "number"), "it looks like an id that repeats")
    return _ID if exact or named else None


def _remark_on_unit(sample: Sample) -> None:
    cells = sample.glance
    units = [match[1] for cell in cells if (match := _UNIT.fullmatch(cell))]
    if len(units) > max(10, 0.9 * min(len(sample.filled[0]), GLANCE)) and len(set(units)) == 1:
        sample.remark = f"cells such as {quote(cells[0])} are numbers only once the unit is removed"


def _compare_units(numbers: pa.Array, at: Origin) -> None:
    units = set(pc.replace_substring_regex(numbers, r"[^%\p{Sc}]+", "").unique().to_pylist())
    if len(units if "%" in units else units - {""}) > 1:
        at.notes.add(
            f"Only some numbers in {at.place} have the sign {min(units - {''})}. "
            "No currency was converted, and 12% was read as 0.12.",
            lost=True,
        )


class Boolean(Scalar):
    name, family, binary = "boolean", "bernoulli", True

    def recognise(self, sample: Sample) -> Guess | None:
        """`Number` has found the columns of zeros and ones."""
        if sample.cells.type == pa.bool_():
            return Guess(_FLAGS.kinds)
        return _FLAGS if _are_flags(sample.filled[0]) else None

    def parse(self, cell: str) -> tuple[float, float]:
        if (value := BOOLEANS.get(cell.strip().lower())) is None:
            value = np.fmin(*parse_number(cell))  # Among flags, 1,000 has three decimals.
        return value, value

    def from_typed(self, cells: pa.Array) -> Floats | None:
        if arrays.is_string(cells.type) and not arrays.may_hold(cells, b"."):
            cells = base.by_arrow(cells, pa.float64()) or cells
        return None if arrays.is_duration(cells.type) else Number().from_typed(cells)

    def held(self, values: Floats, at: Origin) -> Floats:
        if not (odd := (values != 0) & (values != 1) & ~np.isnan(values)).any():
            return values
        if at.column.digits:
            at.source.cache.setdefault(OUTGROWN, set()).add(at.column.name)
        if at.column.declared:
            at.notes.add("In columns declared boolean, numbers above 0 were read as true.")
        return np.where(odd, values > 0 if at.column.declared else np.nan, values)

    def cast_cell(self, cell: Any) -> float | None:
        sort = type(cell)
        if (sort is bool or sort is int or sort is float) and cell in (0, 1):
            return float(cell)
        if sort is str and (value := BOOLEANS.get(cell.lower())) is not None:
            return value
        if cell is None:
            return None
        raise Unusual

    def value(self, number: float) -> bool | None:
        return None if math.isnan(number) else bool(number)


def _are_flags(cells: list[str]) -> bool:
    """Whether the cells are words for true and false. "F" alone could be a sex, and "N" north."""
    words = {cell.lower() for cell in cells[:21]}
    if len(cells) > 20 or not words <= BOOLEANS.keys() | {"0", "1"}:
        return False
    if all(len(word) == 1 and word.isalpha() for word in words):
        return words in ({"y", "n"}, {"t", "f"})
    return bool(words & {"true", "false", "yes"}) or {BOOLEANS.get(w) for w in words} >= {0, 1}
