"""A target of tags. Each tag is a class, and one more class holds every row."""

import ast
import csv
import json
import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, ClassVar

import msgspec
import numpy as np
import pyarrow as pa
from msgspec import structs

from deciban.errors import DecibanError, DecibanTypeError
from deciban.tables.arrays import Coded, encode_values, regex, sparse
from deciban.tables.kinds.base import Origin
from deciban.tables.labels import label_key
from deciban.tables.names import locate
from deciban.tables.notes import Notes, quote
from deciban.tables.source import Source
from deciban.tables.values import BOOLEANS, canonical, distinct_text, fold, is_gap, is_missing

#: The class of every row. The rows without a tag are these, less the tag's.
EVERY = "(all rows)"
#: In the order in which they are tried.
SEPARATORS = "|;,\n"
_LISTS = (list, tuple, set, frozenset, np.ndarray)
_FLAGS = BOOLEANS | {"1": 1.0, "0": 0.0, "x": 1.0, "checked": 1.0, "unchecked": 0.0}
#: Under these keys, labelling tools and trackers keep a row's tags, or one tag's name.
_KEYS = ("choices", "labels", "tags", "name", "label", "title", "value", "text")
#: A separator within these is part of a tag's name.
_ENCLOSED = r'\([^()]*\)|"[^"]*"'
_BETWEEN = regex(r"""(?<=['"])\s+(?=['"])|(?<=[\d.])\s+(?=\d+\.?[\s\]])""")


class _Columns(str):
    """The name of a target's first column, which is how the target is known, and of them all."""

    names: tuple[str, ...]


def tag_columns(names: Sequence[str]) -> str:
    """Several columns as one target of tags, to give wherever a target is named."""
    target = _Columns(names[0])
    target.names = tuple(names)
    return target


class Tags(msgspec.Struct, frozen=True, tag="tags"):
    """A row's cell is its tags with a `separator` between them, or a list as programs write it."""

    name: ClassVar[str] = "tags"
    spelling: ClassVar[None] = None
    separator: str | None = None
    #: The columns of the 0/1 matrix that training was given, if it was given one.
    listed: tuple[str, ...] = ()
    #: Whether training knew the tags as integers.
    integers: bool = False
    #: The columns of the target, if several were named.
    columns: tuple[str, ...] = ()
    #: Whether each cell is a row of a 0/1 matrix, such as [1, 0, 0].
    indicators: bool = False
    #: Whether training has seen the cells.
    is_settled: bool = False

    def further_columns(self, source: Source, y: Any) -> list[int]:
        """The positions of the target's columns after the first. A repeated name is one target."""
        first = locate(source, y)
        name, names = source.names[first], getattr(y, "names", ())
        if not names and self.columns and fold(self.columns[0]) == fold(name):
            names = self.columns
        # Label Studio writes one choice as a string, and several in an object.
        again = re.compile(rf"{re.escape(name.removesuffix('.choices'))}(\.\d+|\.choices)?")
        repeats = [at for at, other in enumerate(source.names) if again.fullmatch(other)]
        found = dict.fromkeys([*(locate(source, other) for other in names), *repeats])
        return [at for at in found if at != first]

    def beside(self, y: Any) -> Any:
        """Values given beside the rows, with one item for each."""
        if (found := as_matrix(y, self)) is None:
            if len(getattr(y, "shape", ())) == 2:
                return np.asarray(y)[:, 0]
            return [_spelled(cell) for cell in y] if isinstance(y, list | tuple) else y
        matrix, names = found
        if names is None and self.listed and len(self.listed) != matrix.shape[1]:
            raise DecibanError(
                f"y has {matrix.shape[1]:,} columns, and the model was trained on "
                f"{len(self.listed):,}. Give the same columns, or a list of tags for each row."
            )
        if names is None and self.is_settled and not self.listed:
            raise DecibanError(
                "The model was trained on lists of tags, so the columns of a matrix need names. "
                "Give a list of tags for each row, or a frame with a column for each tag."
            )
        if self.indicators:
            return list(map(repr, matrix.toarray().astype(int).tolist()))
        tags = names or self.listed or range(matrix.shape[1])
        return [repr([tags[at] for at in row]) for row in matrix.tolil().rows]

    def read(self, cells: Any, labels: Callable[[], Coded], at: Origin) -> Coded:
        """Each row's cell as text. An empty one is a row without tags, and is learned from."""
        if isinstance(cells, np.ndarray) and cells.dtype.kind in "cf":
            labels()  # It refuses infinities and complex numbers.
        cells = cells.to_pylist() if isinstance(cells, pa.Array | pa.ChunkedArray) else cells
        return Coded(*encode_values(list(map(_spelled, cells))))

    def classes(self, found: Coded, notes: Notes) -> tuple[Coded, Coded]:
        """Each row's cell, and the class that every row has."""
        return found, Coded(np.zeros(len(found.codes), np.int32), [EVERY])

    def settled(self, cells: Sequence[str]) -> "Tags":
        """The kind that suits a sample of the cells."""
        plain = re.sub(_ENCLOSED, "", "".join(cell for cell in cells if _listed(cell) is None))
        separator = self.separator or next((x for x in SEPARATORS if x in plain), SEPARATORS[0])
        integers = not plain and all(type(x) is int for c in cells for x in _listed(c) or ())
        integers |= self.integers
        kind = structs.replace(self, separator=separator, integers=integers, is_settled=True)
        rows = [keys for cell in cells if (keys := kind._keys(cell))]
        if self.listed or self.is_settled or len(widths := set(map(len, rows))) != 1:
            return kind
        if widths == {1} or not all(key in ("0", "1", "false", "true") for r in rows for key in r):
            return kind
        listed = tuple(map(str, range(widths.pop())))
        return structs.replace(kind, listed=listed, integers=True, indicators=True)

    def _keys(self, cell: str) -> list[str]:
        if (items := _listed(cell)) is None:
            mark = re.escape(self.separator or SEPARATORS[0])
            parts = re.findall(rf"(?s){mark}|((?:{_ENCLOSED}|(?!{mark}).)++)", cell)
            items = [re.sub(r'^\s*"([^"]*)"\s*$', r"\1", part) for part in parts]
        keys = (label_key(unicodedata.normalize("NFC", str(item).strip())) for item in items)
        return list(filter(None, keys))

    def tags_in(self, cell: str) -> list[str]:
        """
        >>> Tags("|").tags_in("b | a|b|"), Tags("|").tags_in("['a|b', 2]")
        (['b', 'a'], ['a|b', '2'])
        """
        keys = self._keys(cell)
        if self.indicators and keys:
            if len(keys) != len(self.listed) or not set(keys) <= _FLAGS.keys():
                raise DecibanError(
                    f"The tags {quote(cell)} are not {len(self.listed):,} zeros and ones, as in "
                    "the other rows. Give every row one for each tag."
                )
            keys = [tag for tag, key in zip(self.listed, keys, strict=True) if _FLAGS[key]]
        if EVERY in (tags := list(dict.fromkeys(keys))):
            raise DecibanError(f"{EVERY!r} cannot be a tag. Spell it another way.")
        return tags

    def matrix(self, cells: Coded) -> tuple[Any, list[str]]:
        """A sparse 0/1 matrix of rows by tags, and those tags, sorted."""
        found = list(map(self.tags_in, cells.values))
        codes = {tag: at for at, tag in enumerate(sorted({x for some in found for x in some}))}
        ids = np.array([codes[tag] for some in found for tag in some], np.int32)
        starts = np.cumsum([0, *map(len, found)])
        by_cell = sparse.csr_array((np.ones(len(ids)), ids, starts), (len(found), len(codes)))
        return by_cell[cells.codes], list(codes)

    def shown(self, classes: Sequence[str]) -> dict[int, Any]:
        """The position of each tag among the classes, and the tag as it was given, in order."""
        place = {tag: at for at, tag in enumerate(self.listed)}
        tags: dict[int, Any] = {at: tag for at, tag in enumerate(classes) if tag != EVERY}
        if self.integers and all(tag.lstrip("-").isdecimal() for tag in tags.values()):
            tags = {at: int(tag) for at, tag in tags.items()}
        return dict(sorted(tags.items(), key=lambda x: (place.get(str(x[1]), len(place)), x[1])))


def as_matrix(y: Any, kind: Tags) -> tuple[Any, list[str] | None] | None:
    """A 0/1 matrix as a sparse one, with the names of its columns. Lists of tags give None."""
    names = getattr(y, "column_names", getattr(y, "columns", None))
    if isinstance(y, list | tuple):
        rows = len(y) and all(isinstance(row, list | tuple | np.ndarray) for row in y)
        if not rows or len(widths := set(map(len, y))) > 1 or widths <= {0, 1}:
            return None
        # Lists of the tags 0 and 1 look like a matrix only if the model has no such tags.
        if (kind.is_settled and not kind.listed) or not all(x in (0, 1) for r in y for x in r):
            return None
    elif len(getattr(y, "shape", ())) != 2:
        return None
    values = y if sparse.issparse(y) else np.asarray(y)
    try:
        matrix = sparse.csr_array(values.astype(np.float64))
    except (TypeError, ValueError):
        matrix = None
    if matrix is None or not np.isin(matrix.data, (0, 1)).all():
        if values.shape[1] == 1 and not sparse.issparse(values):
            return None  # It is a column of tags.
        raise DecibanError(
            "Unknown label type: a matrix of tags holds only 0 and 1, and y holds other values or "
            "gaps. Fill it in, or give a list of tags for each row."
        )
    matrix.eliminate_zeros()
    return matrix, None if names is None else [label_key(str(name).strip()) for name in names]


def joined(columns: dict[str, pa.Array]) -> list[str]:
    """Several columns as one cell for each row. Flags give their column's name as the tag."""
    coded = {name: distinct_text(array) for name, array in columns.items()}
    cells = (cell for column in coded.values() for cell in column.values)
    marks = {canonical(cell.strip()).lower() for cell in cells if not is_gap(cell)}
    are_flags = marks <= _FLAGS.keys()
    rows: list[list[Any]] = [[] for _ in next(iter(coded.values())).codes]
    for name, column in coded.items():
        if are_flags:
            is_set = (_FLAGS.get(canonical(cell.strip()).lower()) for cell in column.values)
            tags = [[name] if flag else [] for flag in is_set]
        elif pa.types.is_nested(columns[name].type):
            column = Coded(np.arange(len(rows), dtype=np.int32), [])
            tags = list(map(_items, columns[name].to_pylist()))
        else:
            tags = [[x] if (items := _listed(x.strip())) is None else items for x in column.values]
        for row in np.flatnonzero(column.codes >= 0).tolist():
            rows[row] += tags[column.codes[row]]
    return [json.dumps(row, ensure_ascii=False) for row in rows]


def _spelled(cell: Any) -> str:
    return cell.strip() if isinstance(cell, str) else repr(_items(cell))


def _items(value: Any) -> list[Any]:
    """The tags in a Python value: one tag, a list of them, or an object that names them."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, _LISTS):
        items = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        if not any(isinstance(item, _LISTS) for item in items):
            return [tag for item in items for tag in _items(item)]
    elif isinstance(value, dict):
        if all(flag is None or isinstance(flag, bool) for flag in value.values()):
            return [tag for tag, flag in value.items() if flag]
        if key := next((key for key in _KEYS if key in value), None):
            return _items(value[key])
    elif isinstance(value, str):  # The objects in a list come from a JSON file as their text.
        return (_listed(value) or []) if value.startswith('{"') else [value]
    elif is_missing(value):
        return []
    elif isinstance(value, int) or (isinstance(value, float) and value % 1 == 0):
        return [int(value) if isinstance(value, float) else value]
    raise DecibanTypeError(
        f"Unknown label type: a tag is a text, an integer or an object with a 'name', not "
        f"{quote(value)}. Give a list of those for each row."
    )


def _listed(cell: str) -> list[Any] | None:
    """The items of a list as JSON, Python, numpy, R or PostgreSQL writes it, if the cell is one."""
    if cell in ("set()", "character(0)"):
        return []
    cell = cell[1:] if cell.startswith('c("') else cell
    if (brackets := cell[:1] + cell[-1:]) not in ("[]", "{}", "()"):
        return None
    # numpy writes no commas.
    for parse, text in (json.loads, cell), (ast.literal_eval, _BETWEEN.sub(",", cell)):
        try:
            found = parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        if isinstance(found, (*_LISTS, dict)) and (brackets != "()" or "," in cell or not found):
            return _items(found)
    inner = cell[1:-1]
    if brackets == "()" and ("," not in inner or ")" in inner):
        return None  # It is a name, such as (none).
    if brackets != "[]" and not re.search(r"""[{}\n]|["']\s*:""", inner):
        with suppress(csv.Error):
            [items] = csv.reader([inner], escapechar="\\", skipinitialspace=True, strict=True)
            return [item for item in items if item != "NULL"]
    raise DecibanError(
        f"The tags {quote(cell)} are in brackets, but are no list of quoted tags with commas "
        'between them. Write them as a|b, or as ["a", "b"].'
    )
