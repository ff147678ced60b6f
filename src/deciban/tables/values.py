"""Python values as the text that a CSV file would hold for them, and as Arrow columns."""

import datetime as dt
import json
import math
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import chain, filterfalse, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from deciban.errors import DecibanError
from deciban.tables import arrays
from deciban.tables.arrays import Coded, regex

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

COMPLEX = "Complex data not supported. Pass the real and imaginary parts as separate columns."
_LONG = 20_000
_THREE_DECIMALS = regex(r"-?\d{1,3}\.\d{3}")
_WHOLE = regex(r"(-?(?:0|[1-9][0-9]*))\.0+")


def is_gap(cell: str) -> bool:
    return len(text := cell.strip()) < 10 and text.lower() in GAPS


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
    text = value.decode(errors="backslashreplace")
    if len(value) != 16 or (text.isprintable() and text.encode() == value):
        return text
    return "-".join(value[a:b].hex() for a, b in pairwise([0, 4, 6, 8, 10, 16]))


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


def slips(values: Iterable[str], seen: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Each value that is a slip for an earlier one, after that. `seen` gathers the earlier ones."""
    return ((first, x) for x in values if (first := seen.setdefault(likeness(x), x)) != x)


def as_text(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Any column as one array of large strings."""
    array = arrays.decoded(array)
    if (kind := array.type) == pa.large_string():  # Even an idle cast imports Arrow's kernels.
        return arrays.whole(array)
    if pa.types.is_null(kind):
        return pa.nulls(len(array), pa.large_string())
    if arrays.is_string(kind) or pa.types.is_integer(kind):
        return arrays.whole(array.cast(pa.large_string()))
    if pa.types.is_time64(kind) or pa.types.is_timestamp(kind):  # Python has no nanoseconds.
        sort = pa.time64 if pa.types.is_time(kind) else pa.timestamp
        array = array.cast(sort("us"), safe=False)
    cells = arrays.to_floats(array).astype("f4") if pa.types.is_float32(kind) else array.to_pylist()
    if arrays.is_list(kind) and arrays.is_string(kind.value_type):
        cells = [" ".join(filter(None, cell)) if cell else None for cell in cells]
    return arrays.from_strings(list(map(spell, cells)))


def distinct_text(array: pa.Array | pa.ChunkedArray) -> Coded:
    """Any column as codes and the text of each distinct cell, untrimmed."""
    if pa.types.is_nested(array.type) or pa.types.is_null(array.type):
        array = as_text(array)
    codes, distinct = arrays.encode(array)
    coded = Coded(codes, as_text(distinct).to_pylist())
    if pa.types.is_dictionary(array.type):
        return coded.take(slice(None))  # A dictionary may list values that no cell holds.
    return coded if arrays.is_string(array.type) else coded.recode(coded.values)


def relabelled(array: pa.Array | pa.ChunkedArray, labels: Mapping[Any, Any]) -> pa.Array:
    """A column of codes as a category of their labels. A code that has none stands for itself."""
    coded, known = distinct_text(array), {spell(code): spell(x) for code, x in labels.items()}
    coded = coded.recode([known.get(code, code) for code in coded.values])
    positions = arrays.from_numpy(coded.codes, coded.codes >= 0)
    return pa.DictionaryArray.from_arrays(positions, arrays.from_strings(coded.values))


def from_values(values: Any, decimal: str | None = None) -> pa.Array | pa.ChunkedArray:
    """One column from a list, a numpy array, a pandas or Polars series or an Arrow array.

    Numbers among text are written with the `decimal` mark, so that they do not contradict it.
    """
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return arrays.plain(values)
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype):
        return _from_numpy(np.asanyarray(getattr(values, "values", values)))
    inner = getattr(getattr(dtype, "categories", None), "dtype", dtype)
    if dtype is not None and not str(inner).startswith(("period", "interval", "Object")):
        # What Arrow refuses, such as a pandas category of mixed types, is read cell by cell.
        with suppress(pa.ArrowException, TypeError):
            if hasattr(values, "iloc"):
                return arrays.plain(pa.array(values.array))
            if hasattr(values, "__arrow_c_stream__"):
                return arrays.plain(pa.chunked_array(values))
    return _from_objects(values if isinstance(values, list) else list(values), decimal)


def shared_strings(values: Any) -> pa.Array | None:
    """A long column of a few string objects, dictionary-encoded by their addresses.

    Parsers such as pandas' make one object for each level, and comparing addresses takes an
    eighth of the time of reading the strings.
    """
    if len(values) < _LONG or getattr(values, "dtype", None) is not np.dtype(object):
        return None
    if arrays.is_masked(cells := np.asanyarray(values)) or len(set(map(id, cells[:1000]))) > 500:
        return None
    codes, addresses = arrays.encode(arrays.from_numpy(np.frombuffer(cells.tobytes(), np.intp)))
    rows = np.empty(len(addresses), np.int32)
    rows[codes] = np.arange(len(cells), dtype=np.int32)
    if not arrays.is_string((distinct := _from_objects(cells[rows].tolist())).type):
        return None
    levels = distinct.dictionary_encode()  # Equal strings may still be two objects.
    if len(levels.dictionary) < len(distinct):
        return levels.take(arrays.from_numpy(codes))
    return pa.DictionaryArray.from_arrays(arrays.from_numpy(codes), distinct, safe=False)


def _from_numpy(values: Any) -> pa.Array:
    if arrays.is_masked(values) or values.ndim != 1:
        return _from_objects(values.tolist())
    if (kind := values.dtype.kind) in "biuf":
        return arrays.from_numpy(values.astype(np.float64) if values.dtype.char in "eg" else values)
    if kind in "Mm":
        ticks = arrays.from_numpy(values.astype(f"{kind}8[us]").view(np.int64), ~np.isnat(values))
        return ticks.view(pa.timestamp("us") if kind == "M" else pa.duration("us"))
    if kind == "U":
        codes, distinct = arrays.encode_fixed(values)
        return arrays.from_strings(distinct).take(arrays.from_numpy(codes))
    return _from_objects(values if kind == "O" else values.tolist())


def _from_objects(cells: Sequence[Any], decimal: str | None = None) -> pa.Array:
    """Cells of one sort keep their type. A mixture becomes text, as it would in a CSV file."""
    if "pandas" in sys.modules and isinstance(next(filterfalse(is_missing, cells), None), str):
        with suppress(pa.ArrowException, UnicodeError):
            return pa.array(cells, pa.large_string(), from_pandas=True)
    sorts = set(map(type, cells)) - {type(None)}
    if not (sorts <= {int, float} or sorts == {str} or sorts == {bool}):
        cells = [cell.total_seconds() if isinstance(cell, dt.timedelta) else cell for cell in cells]
        cells = [None if is_missing(cell) else cell for cell in cells]
        sorts = set(map(type, cells)) - {type(None)}

    def all_are(*kinds: type) -> bool:
        return all(issubclass(sort, kinds) for sort in sorts)

    if not sorts:
        return pa.nulls(len(cells))
    if sorts == {str}:
        return arrays.from_strings(cells)
    if any(issubclass(sort, complex | np.complexfloating) for sort in sorts):
        raise DecibanError(COMPLEX)
    with suppress(OverflowError):
        if all_are(bool, np.bool_):
            return _numbers(cells, np.bool_)
        if sorts == {np.float32}:
            return _numbers(cells, np.float32)
        if all_are(int, float, np.integer, np.floating) and not sorts & {bool, np.timedelta64}:
            return _numbers(cells, np.int64 if all_are(int, np.integer) else np.float64)
    if all_are(bytes) or all_are(Decimal):
        with suppress(pa.ArrowException, TypeError):  # Such as for an infinite decimal.
            return arrays.plain(pa.array(cells))
    return _lists(cells) if all_are(list, tuple, np.ndarray) else _mixture(cells, decimal)


def _numbers(cells: Sequence[Any], dtype: type) -> pa.Array:
    valid = np.array([cell is not None for cell in cells], bool)
    values: Any = np.array(cells if valid.all() else [cell or 0 for cell in cells], dtype)
    return arrays.from_numpy(values, valid & (values == values))


def _lists(cells: Sequence[Any]) -> pa.Array:
    lists = [np.atleast_1d(c).tolist() if hasattr(c, "ndim") else c or () for c in cells]
    items = _from_objects(list(chain.from_iterable(lists)))
    if arrays.is_number(items.type):
        items = items.cast(pa.float64(), safe=False)
    offsets = arrays.from_numpy(np.cumsum([0, *map(len, lists)], dtype=np.int64))
    missing = arrays.from_numpy(np.array([cell is None for cell in cells]))
    return pa.LargeListArray.from_arrays(offsets, items, mask=missing)


def _mixture(cells: Sequence[Any], decimal: str | None) -> pa.Array:
    texts = [spell(cell) for cell in cells]
    commas = any(isinstance(cell, str) and "," in cell for cell in cells)
    for i, text in enumerate(texts if commas or decimal == "," else ()):
        if text and isinstance(cells[i], float):
            # Beside text such as "2,5", the number 1.234 must not come to mean 1234.
            padded = f"{text}0" if _THREE_DECIMALS.fullmatch(text) else text
            texts[i] = text.replace(".", ",") if decimal == "," else padded
    return arrays.from_strings(texts)
