"""A target of tags. Each tag is a class, and one more class holds every row."""

import ast
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import msgspec
import numpy as np
import pyarrow as pa

from deciban.errors import DecibanError, DecibanTypeError
from deciban.tables.arrays import Coded
from deciban.tables.kinds.base import Origin
from deciban.tables.labels import label_key
from deciban.tables.notes import Notes, quote
from deciban.tables.values import is_missing

#: The class of every row. The rows without a tag are these, less the tag's.
EVERY = "(all rows)"
#: In the order in which they are tried.
SEPARATORS = "|;,"
_LISTS = (list, tuple, set, frozenset, np.ndarray)


class Tags(msgspec.Struct, frozen=True, tag="tags"):
    """A row's cell is its tags with a `separator` between them, or a list as Python writes it."""

    name: ClassVar[str] = "tags"
    spelling: ClassVar[None] = None
    separator: str | None = None
    #: The columns of the 0/1 matrix that training was given, if it was given one.
    listed: tuple[str, ...] = ()
    #: Whether training knew the tags as integers.
    integers: bool = False
    #: Each tag, with the probability from which a row gets it.
    thresholds: tuple[tuple[str, float], ...] = ()

    def __post_init__(self) -> None:
        if not all(0 <= threshold <= 1 for _, threshold in self.thresholds):
            raise ValueError("a threshold is no probability")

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
        if names is None and self.thresholds and not self.listed:
            raise DecibanError(
                "The model was trained on lists of tags, so the columns of a matrix need names. "
                "Give a list of tags for each row, or a frame with a column for each tag."
            )
        tags = names or self.listed or range(matrix.shape[1])
        return [repr([tags[at] for at in row]) for row in matrix.tolil().rows]

    def read(self, cells: Any, labels: Callable[[], Coded], at: Origin) -> Coded:
        """Each row's cell as text. An empty one is a row without tags, and is learned from."""
        if isinstance(cells, np.ndarray) and cells.dtype.kind in "cf":
            labels()  # It refuses infinities and complex numbers.
        cells = cells.to_pylist() if isinstance(cells, pa.Array | pa.ChunkedArray) else cells
        codes: dict[str, int] = {}
        found = [codes.setdefault(_spelled(cell), len(codes)) for cell in cells]
        return Coded(np.array(found, np.int32), list(codes))

    def classes(self, found: Coded, notes: Notes) -> tuple[Coded, Coded]:
        """Each row's cell, and the class that every row has."""
        return found, Coded(np.zeros(len(found.codes), np.int32), [EVERY])

    def settled(self, cells: Sequence[str]) -> "Tags":
        """The kind that suits a sample of the cells."""
        plain = "".join(cell for cell in cells if _listed(cell) is None)
        separator = self.separator or next((x for x in SEPARATORS if x in plain), SEPARATORS[0])
        integers = not plain and all(type(x) is int for c in cells for x in _listed(c) or ())
        return msgspec.structs.replace(
            self, separator=separator, integers=self.integers or integers
        )

    def tags_in(self, cell: str) -> list[str]:
        """
        >>> Tags("|").tags_in("b | a|b|"), Tags("|").tags_in("['a|b', 2]")
        (['b', 'a'], ['a|b', '2'])
        """
        if (items := _listed(cell)) is None:
            items = cell.split(self.separator or SEPARATORS[0])
        keys = (label_key(unicodedata.normalize("NFC", str(item).strip())) for item in items)
        if EVERY in (tags := list(dict.fromkeys(filter(None, keys)))):
            raise DecibanError(f"{EVERY!r} cannot be a tag. Spell it another way.")
        return tags

    def matrix(self, cells: Coded) -> tuple[Any, list[str]]:
        """A sparse 0/1 matrix of rows by tags, and those tags, sorted."""
        from scipy import sparse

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
    from scipy import sparse

    names = getattr(y, "column_names", getattr(y, "columns", None))
    if isinstance(y, list | tuple):
        rows = len(y) and all(isinstance(row, list | tuple | np.ndarray) for row in y)
        if not rows or len(widths := set(map(len, y))) > 1 or widths <= {0, 1}:
            return None
        # Lists of the tags 0 and 1 look like a matrix only if the model has no such tags.
        if (kind.thresholds and not kind.listed) or not all(x in (0, 1) for r in y for x in r):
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


def _spelled(cell: Any) -> str:
    if isinstance(cell, str):
        return cell.strip()
    items = list(cell) if isinstance(cell, _LISTS) else [cell]
    items = [x.item() if isinstance(x, np.generic) else x for x in items if not is_missing(x)]
    for item in items:
        if not isinstance(item, str | int) and not (isinstance(item, float) and item % 1 == 0):
            raise DecibanTypeError(
                f"Unknown label type: a tag is a text or an integer, not {quote(item)}. Give a "
                "list of those for each row."
            )
    return repr([int(x) if isinstance(x, float) else x for x in items])


def _listed(cell: str) -> list[Any] | None:
    """The items of a list as Python or JSON writes it, if the cell is one."""
    if not (cell.startswith("[") and cell.endswith("]")):
        return None
    for parse in (msgspec.json.decode, ast.literal_eval):
        try:
            found = parse(cell)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        if isinstance(found, list) and "' '" not in cell.replace("\n", ""):
            return [item for item in found if item is not None]
    raise DecibanError(
        f"The tags {quote(cell)} are in brackets, but are no list of quoted tags with commas "
        'between them. Write them as a|b, or as ["a", "b"].'
    )
