"""Class labels: their identity across formats, and what cannot be one."""

import enum
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from deciban.errors import DecibanError, DecibanTypeError, listing
from deciban.tables import arrays
from deciban.tables.arrays import Coded, regex
from deciban.tables.kinds.number import parse_number
from deciban.tables.limits import MAX_CLASSES
from deciban.tables.notes import Notes, quote
from deciban.tables.source import Source
from deciban.tables.values import COMPLEX, canonical, from_values, is_missing, slips, spell

_INTEGER = regex(r"0|-?[1-9][0-9]{0,17}")
AS_AMOUNT = "--target-kind amount (NaiveBayesRegressor in Python)"
AS_TAGS = "--target-kind tags (NaiveBayesTagger in Python)"


def label_key(label: object) -> str:
    """The identity of a class, whichever format it came in.

    >>> label_key(2) == label_key(2.0) == label_key("2"), label_key(True) == label_key("True")
    (True, True)
    """
    if isinstance(label, enum.Enum) and isinstance(label, int):
        label = int(label)
    return canonical(spell(label) or "")


def settle_labels(values: Sequence[Any], source: Source) -> list[Any]:
    """Labels from a file of text become integers, if all of them are written as integers."""
    if source.untyped:
        keys = [label_key(value) for value in values]
        if all(_INTEGER.fullmatch(key) for key in keys):
            return [int(key) for key in keys]
    return list(values)


def as_known(labels: Sequence[Any], classes: Sequence[Any]) -> list[Any]:
    """Labels in the form of the classes that Python holds equal to them.

    >>> as_known([False, True, 2], [0, 1])
    [0, 1, 2]
    """
    known = {label: label for label in classes if isinstance(label, int | float)}
    return [known.get(x, x) if isinstance(x, int | float) else x for x in labels]


def encode_labels(cells: Any) -> Coded:
    """Labels in an Arrow array, a numpy array or a list, with -1 where there is none."""
    coded = _distinct(cells)
    if any(isinstance(value, complex) for value in coded.values):
        raise DecibanError(COMPLEX)
    if any(isinstance(value, float) and math.isinf(value) for value in coded.values):
        raise DecibanError("Input y contains infinity, which is not a class. Drop those rows.")
    values = [None if is_missing(x) or not str(x).strip() else x for x in coded.values]
    return coded.recode(values, [label_key(value) for value in values])


def declared_labels(classes: Any) -> list[Any]:
    """The classes that a user lists, each once. They are held to the rules for labels in rows."""
    if isinstance(classes, str | bytes) or not isinstance(classes, Iterable):
        raise DecibanTypeError(f"classes is {classes!r}. Give a list of labels.")
    labels = classes.tolist() if hasattr(classes, "tolist") else list(classes)
    coded = encode_labels(labels)
    if (coded.codes < 0).any():
        raise DecibanError(f"classes holds a missing label, among {listing(labels)}. Leave it out.")
    return coded.values


def _distinct(cells: Any) -> Coded:
    if isinstance(cells, np.ndarray):
        if (kind := cells.dtype.kind) == "U":
            return Coded(*arrays.encode_fixed(cells))
        items = list if kind in "Mm" else np.ndarray.tolist
        cells = from_values(cells) if kind in "biuf" else items(cells)
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        if not (pa.types.is_nested(cells.type) or pa.types.is_null(cells.type)):
            codes, distinct = arrays.encode(cells)
            coded = Coded(codes, distinct.to_pylist())
            return coded.take(slice(None)) if pa.types.is_dictionary(cells.type) else coded
        cells = cells.to_pylist()
    try:
        return Coded(*arrays.encode_values(cells))
    except TypeError as error:
        raise DecibanTypeError(
            f"Unknown label type: a label cannot be a list or a dict ({error}). "
            f"Give each row one label, such as a string, an integer or a tuple, or use {AS_TAGS}."
        ) from error


def compare_labels(labels: Sequence[Any], seen: dict[str, str], target: str, notes: Notes) -> None:
    """Hold labels and those `seen` before to the limit, and note any slips of typing."""
    for slip in slips(map(label_key, labels[: MAX_CLASSES + 1]), seen):
        notes.add(
            f"The labels {' and '.join(map(quote, slip))} differ only in letter case, spaces or "
            "a full stop, but are separate classes. If they are one, spell them alike."
        )
    if max(len(labels), len(seen)) > MAX_CLASSES:
        raise DecibanError(
            f"There are more than {MAX_CLASSES:,} classes in {target}, which is the limit. Check "
            f"that it is the right column, or merge rare classes. For numbers, use {AS_AMOUNT}, "
            f"and for lists of tags, {AS_TAGS}."
        )


def other_kind(classes: Sequence[Any]) -> str | None:
    """Advice for classes that look like amounts, grades or lists of tags.

    >>> other_kind(["a", "b", "c", "a|b", "b|c"])[:39], other_kind(["a", "b|c"])
    ("Labels such as 'a|b' look like lists of", None)
    """
    some = classes[:1000]
    if len(some) >= 5 and not any(math.isnan(_as_number(label, True)) for label in some):
        return (
            f"The {len(classes):,} classes are all numbers, whose order the model does not know. "
            f"If they are amounts or grades, use {AS_AMOUNT}."
        )
    texts = [label for label in some if type(label) is str]
    for mark in "|;,":
        parts = {x: [part.strip("[]'\" ") for part in x.split(mark)] for x in texts}
        lists = [label for label, own in parts.items() if len(own) > 1]
        alone = {own[0] for own in parts.values() if len(own) == 1}
        if len(lists) > 1 and sum(set(parts[label]) <= alone for label in lists) > len(lists) / 4:
            return (
                f"Labels such as {lists[0]!r} look like lists of tags, and each list became a "
                f"class of its own. To predict each tag, use {AS_TAGS}."
            )
    return None


def refuse_continuous(labels: Coded, target: str, untyped: bool) -> None:
    """Refuse a target that is a measurement. A few levels such as 0.5, 1 and 1.5 are classes."""
    n_classes, n_rows = len(labels.values), len(labels.codes)
    is_varied = n_classes > max(n_rows / 2, 3)
    if n_classes <= 20 and not is_varied:
        return
    numbers = [_as_number(value, untyped) for value in labels.values[:1000]]
    is_measured = any(number % 1 > 0 for number in numbers) or (is_varied and n_classes > 100)
    if is_measured and np.isnan(numbers).mean() <= 0.1:
        raise DecibanError(
            f"Unknown label type: {target} is continuous, with {n_classes:,} different numbers in "
            f"{n_rows:,} rows ({listing(labels.values, most=3)}). To predict a number, use "
            f"{AS_AMOUNT}. For classes, cut the values into a few ranges."
        )


def _as_number(label: object, untyped: bool) -> float:
    if isinstance(label, str):
        return float(np.fmax(*parse_number(label))) if untyped else math.nan
    if hasattr(label, "__float__") and not isinstance(label, np.datetime64 | np.timedelta64):
        return parse_number(str(label))[0]
    return math.nan
