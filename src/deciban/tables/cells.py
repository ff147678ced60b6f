"""How one cell is spelled: gaps, booleans, levels and numbers."""

import datetime as dt
import json
import math
import re
import unicodedata
from decimal import Decimal

import numpy as np

NAN = math.nan

# Among categories, only marks that programs write for a gap: "None" and "-" are often levels.
LEVEL_GAPS = ("?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "\\N")

# Among numbers, dates and booleans, in any letter case.
GAPS = frozenset(
    {mark.lower() for mark in LEVEL_GAPS}
    | {
        "",
        "none",
        "nil",
        "nat",
        "missing",
        "n.a.",
        "(null)",
        "-nan",
        ".",
        "..",
        "-",
        "--",
        "–",
        "—",
    }
)

BOOLEANS = {
    **dict.fromkeys(["true", "t", "yes", "y", "on", "wahr", "ja", "vrai", "oui", "verdadero"], 1.0),
    **dict.fromkeys(
        ["false", "f", "no", "n", "off", "falsch", "nein", "faux", "non", "falso"], 0.0
    ),
}

_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0+")


def is_gap(cell: str) -> bool:
    return cell.strip().lower() in GAPS


def spell(value: object) -> str | None:
    """Any Python value as the text that a CSV file would hold for it, or None for a gap.

    >>> spell(2.0), spell(True), spell(float("nan")), spell(dt.datetime(2024, 1, 31))
    ('2', 'true', None, '2024-01-31')
    """
    if isinstance(value, str):
        return str.__str__(value)
    if is_missing(value):
        return None
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating | Decimal):
        number = float(str(value))  # By way of text, a float32 0.1 stays 0.1.
        return str(int(value)) if math.isfinite(number) and value == int(value) else repr(number)
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if isinstance(value, dt.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)
    return str(value)


def is_missing(value: object) -> bool:
    """Whether a Python value is None, or one of numpy's and pandas' stand-ins for it."""
    if isinstance(value, float | np.floating | np.datetime64 | np.timedelta64):
        return bool(value != value)
    if isinstance(value, Decimal):
        return value.is_nan()
    return value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant")


def canonical(text: str) -> str:
    """One spelling for values that formats write differently.

    >>> canonical("2.0"), canonical("TRUE"), canonical("007")
    ('2', 'true', '007')
    """
    if text in ("True", "TRUE", "False", "FALSE"):
        return text.lower()
    if text.endswith("0") and (match := _WHOLE.fullmatch(text)):
        return match[1]
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")


def level(cell: str | None, gaps: tuple[str, ...]) -> str | None:
    """The level that a cell stands for, or None for a gap."""
    text = cell.strip() if cell else ""
    if text.startswith('="') and text.endswith('"'):  # How exports keep Excel from dropping zeros.
        text = text[2:-1]
    return canonical(text) if text and text not in gaps else None


def level_gaps(values: list[str]) -> tuple[str, ...]:
    """The marks that mean a gap among these levels. Beside "EU" or "ZA", "NA" is a place."""
    others = {value.strip() for value in values} - {"", *LEVEL_GAPS}
    codes = all(re.fullmatch("[A-Z]{2,5}", value) for value in others)
    if others and codes and not any(value.lower() in BOOLEANS for value in others - {"NO", "ON"}):
        return tuple(mark for mark in LEVEL_GAPS if mark != "NA")
    return LEVEL_GAPS


def _digits(group: str, mark: str) -> re.Pattern[str]:
    thousands = rf"[1-9]\d{{0,2}}(?P<group>[{group} '’])\d{{3}}(?:(?P=group)\d{{3}})*"
    lakhs = rf"[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}" if group == "," else "(?!)"
    return re.compile(
        rf"(?=[{mark}]?\d)(?P<whole>\d*|{thousands}|{lakhs})"
        rf"(?:[{mark}](?P<fraction>\d*))?(?:[eE](?P<power>[-+]?\d{{1,4}}))?",
        re.ASCII,
    )


_WITH_POINT, _WITH_COMMA = _digits(",", "."), _digits(".", ",")
_CURRENCY = (
    r"(?:(?:US|[ACRS]|AU|CA|HK|NZ)?\$|[¢£¥\u20a0-\u20bf]|(?:USD|EUR|GBP|CHF|JPY|INR) "
    r"|(?<=[\d ])(?:USD|EUR|GBP|CHF|JPY|INR|kr\.?|zł|Kč))"
)
_DRESSED = re.compile(
    rf"(?P<sign>[-+]?) ?{_CURRENCY}? ?(?P<open>\(?){_CURRENCY}?(?P<inner>[-+]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,'’ ]*\d)?\.?(?:[eE][-+]?\d+)?)"
    rf" ?(?P<percent>%?){_CURRENCY}?(?P<close>\)?)(?P<after>-?)(?: ?{_CURRENCY})?",
    re.ASCII,
)
_LONGEST_NUMBER = 400  # The largest float64, written out, has 309 digits.


def parse_number(cell: str) -> tuple[float, float]:
    """A cell's value if the decimal mark is a point, and if it is a comma. NaN where it has none.

    >>> parse_number("1,234"), parse_number("($1,234.50)"), parse_number("12,5 %")
    ((1234.0, 1.234), (-1234.5, nan), (nan, 0.125))
    """
    text = cell.strip()
    if len(text) > _LONGEST_NUMBER:
        return NAN, NAN
    if not text.isascii():
        text = text.translate(_TYPOGRAPHY)
    elif text.isdigit():
        return float(text), float(text)
    if text.lower().lstrip("+-") in ("inf", "infinity"):
        return math.inf, math.inf
    match = _DRESSED.fullmatch(text)
    if not match or bool(match["open"]) != bool(match["close"]):
        return NAN, NAN
    signs = match["sign"] + match["open"] + match["inner"] + match["after"]
    if len(signs) > 1:
        return NAN, NAN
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
        return NAN
    whole = match["whole"] if match["whole"].isdigit() else re.sub(r"\D", "", match["whole"])
    return float(f"{sign}{whole}.{match['fraction'] or 0}e{int(match['power'] or 0) + shift}")


def is_numeral(cell: str) -> bool:
    return any(map(math.isfinite, parse_number(cell)))


def parse_boolean(cell: str) -> tuple[float, float]:
    """1 or 0 for a word such as yes or false, and otherwise the cell as a number."""
    value = BOOLEANS.get(cell.strip().lower())
    return parse_number(cell) if value is None else (value, value)
