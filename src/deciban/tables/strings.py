"""Any value as the text that a CSV file would hold for it, and the marks for a missing one."""

import datetime as dt
import json
import math
import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from uuid import UUID

import numpy as np
import pyarrow as pa

from deciban.tables import arrays
from deciban.tables.arrays import Coded

#: What a column without a name is called, before its position.
UNNAMED = "unnamed_"

# Among categories, only marks that programs write for a gap: "None" and "-" are often levels.
LEVEL_GAPS = ("?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "\\N")

# Among numbers, dates and booleans, in any letter case.
_MORE_GAPS = "none nil nat missing n.a. (null) -nan . .. - -- – —"
GAPS = frozenset(["", *map(str.lower, LEVEL_GAPS), *_MORE_GAPS.split()])

BOOLEANS = dict.fromkeys(
    ["true", "t", "yes", "y", "on", "wahr", "ja", "vrai", "oui", "verdadero"], 1.0
) | dict.fromkeys(["false", "f", "no", "n", "off", "falsch", "nein", "faux", "non", "falso"], 0.0)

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
        return _spell_bytes(value)
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)
    return str(value)


def _spell_bytes(value: bytes) -> str:
    """Parquet keeps a UUID as 16 bytes, and not every reader says that they are one."""
    with suppress(UnicodeError):
        if (text := value.decode()).isprintable():
            return text
    return str(UUID(bytes=value)) if len(value) == 16 else value.decode(errors="backslashreplace")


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


def fold(name: str) -> str:
    """A name without its letter case and spacing."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def likeness(value: str) -> str:
    """What labels or levels share if they differ only by a slip of typing."""
    return fold(unicodedata.normalize("NFKC", value)).replace(" ", "").removesuffix(".")


def as_text(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Any column as one array of large strings."""
    array = arrays.decoded(array)
    kind = array.type
    if arrays.is_string(kind) or pa.types.is_integer(kind) or pa.types.is_null(kind):
        return arrays.whole(array.cast(pa.large_string()))
    if pa.types.is_float32(kind):
        return arrays.from_strings([spell(x) for x in arrays.to_floats(array).astype(np.float32)])
    if pa.types.is_time64(kind):
        array = array.cast(pa.time64("us"), safe=False)
    if pa.types.is_timestamp(kind):
        array = array.cast(pa.timestamp("us"), safe=False)
    if arrays.is_list(kind) and arrays.is_string(kind.value_type):
        cells = array.to_pylist()
        return arrays.from_strings([" ".join(filter(None, c)) if c else None for c in cells])
    return arrays.from_strings([spell(cell) for cell in array.to_pylist()])


def distinct_text(array: pa.Array | pa.ChunkedArray) -> Coded:
    """Any column as codes and the text of each distinct cell, untrimmed."""
    if pa.types.is_nested(array.type) or pa.types.is_null(array.type):
        array = as_text(array)
    codes, distinct = arrays.encode(array)
    coded = Coded(codes, as_text(distinct).to_pylist())
    if pa.types.is_dictionary(array.type):
        return coded.take(slice(None))  # A dictionary may list values that no cell holds.
    return coded if arrays.is_string(array.type) else coded.recode(coded.values)
