"""Rows that can be read more than once, a chunk at a time."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from types import MappingProxyType
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from msgspec import Struct

from deciban.errors import DecibanError, DecibanTypeError
from deciban.kernels.arrays import byte_lengths
from deciban.tables import arrays
from deciban.tables.arrays import Indices, Mask, from_numpy, whole
from deciban.tables.notes import Notes
from deciban.tables.related_schema import Relation
from deciban.tables.values import as_text, from_values

Result = TypeVar("Result")

SAMPLE_ROWS = 10_000
_SLICE_ROWS = 1 << 20
_SLICE_BYTES = 64 << 20
_ROWS_PER_THREAD, _BYTES_PER_THREAD, _ENTRIES_PER_COLUMN = 25_000, 4 << 20, 100
_ROWS_WEIGHED, _LONG_CELL = 500, 50
#: So many different cells show that a column is neither empty nor one of flags.
_ENOUGH_CELLS = 25


class Options(Struct, frozen=True):
    """What the caller of `read` said about a file."""

    encoding: str = "utf-8"
    sheet: str | int | None = None
    header: bool = True
    delimiter: str | None = None
    decimal: str | None = None
    day_first: bool | None = None


class Chunk:
    """Raw rows: an Arrow table, a numpy matrix or a CSR matrix. `start` counts the rows before."""

    def __init__(self, data: Any, start: int = 0, progress: float | None = None) -> None:
        self.data, self.start, self.progress = data, start, progress
        self.n_rows: int = data.shape[0]
        self.is_table, self.is_sparse = isinstance(data, pa.Table), hasattr(data, "indptr")

    @property
    def names(self) -> Sequence[str]:
        return self.data.column_names if self.is_table else Positions(self.data.shape[1])

    @property
    def columns(self) -> list[pa.ChunkedArray | pa.Array]:
        return list(map(self.column, range(len(self.names))))

    def column(self, position: int, rows: slice | None = None) -> pa.ChunkedArray | pa.Array:
        if self.is_table:
            return self.data.column(position)[rows] if rows else self.data.column(position)
        if self.is_sparse:
            return from_numpy(self.data[:, [position]].toarray().ravel())
        return from_numpy(self.data[rows or slice(None), position])

    def blank_rows(self) -> Mask:
        """Which rows of a table have no cell at all."""
        blank = np.full(self.n_rows, self.is_table and all(c.null_count for c in self.data.columns))
        for column in self.data.columns if blank.any() else ():
            blank &= arrays.to_mask(column.is_null())
        return blank

    def slice(self, first: int, n_rows: int) -> "Chunk":
        if first == 0 and n_rows >= self.n_rows:
            return self
        rows = slice(first, first + n_rows)
        data = _sparse_rows(self.data, rows) if self.is_sparse else self.data[rows]
        return Chunk(data, self.start + first, self.progress)

    def take(self, rows: Indices) -> "Chunk":
        data = self.data.take(from_numpy(rows)) if self.is_table else self.data[rows]
        return Chunk(data, self.start, self.progress)


class Row(Chunk):
    """One row of Python values. Plain ones are read as they are, and so never go through Arrow."""

    start, progress, n_rows, is_table, is_sparse = 0, 1.0, 1, True, False
    names: Sequence[str] = ()

    def __init__(self, cells: Sequence[Any], names: Sequence[str]) -> None:
        self.cells, self.names = cells, names

    @cached_property
    def data(self) -> pa.Table:
        return table(self.columns, self.names)

    def column(self, position: int, rows: object = None) -> pa.Array:
        return from_values([self.cells[position]])


def _sparse_rows(matrix: Any, rows: slice) -> Any:
    """Rows that share the matrix's memory. Slicing and the constructor would copy them."""
    first, end, _ = rows.indices(matrix.shape[0])
    starts = matrix.indptr[first : end + 1]
    part, items = type(matrix)((len(starts) - 1, matrix.shape[1])), slice(starts[0], starts[-1])
    part.data, part.indices = matrix.data[items], matrix.indices[items]
    part.indptr = starts - starts[0]
    return part


class Survey:
    """A random sample of some columns, drawn from the rows as they pass by.

    Which rows it holds depends only on their positions, and not on how they came in chunks.
    """

    def __init__(self, positions: Iterable[int], watched: Iterable[int] = ()) -> None:
        self.positions, self.n_rows, self._is_complete = list(positions), 0, False
        #: The first different cells of the columns in which one may matter. They join the sample.
        self.watched: dict[int, list[pa.Array]] = {at: [] for at in watched}
        self._drawn: list[tuple[pa.Table, Any]] = []
        self._random = np.random.default_rng(0)

    @property
    def share(self) -> float:
        """The share of the rows that are in the sample."""
        return min(1.0, SAMPLE_ROWS / max(self.n_rows, 1))

    def watching(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """The chunks of one pass. Those that no earlier pass has shown are sampled."""
        for chunk in chunks:
            if chunk.start == self.n_rows:
                self._add(chunk.data)
            yield chunk
        self._is_complete = True

    def _add(self, rows: pa.Table) -> None:
        self.n_rows += rows.num_rows
        for batch in rows.select(self.positions).to_batches():
            keys = self._random.random(batch.num_rows, np.float32)
            drawn = batch.take(from_numpy(chosen := np.flatnonzero(keys < self.share)))
            self._drawn.append((pa.Table.from_batches([drawn]), keys[chosen]))
        for at, found in self.watched.items():
            if _ENOUGH_CELLS not in map(len, found):
                cells = whole(arrays.decoded(rows.column(at)).drop_null())
                distinct = cells if pa.types.is_nested(cells.type) else cells.unique()
                found.append(distinct[:_ENOUGH_CELLS])

    def columns(self, source: "Source") -> dict[int, pa.ChunkedArray]:
        """The sampled cells of each column, after a pass of its own if none has been made."""
        for _ in () if self._is_complete else self.watching(source.chunks()):
            pass
        parts, keys = zip(*self._drawn, strict=True)
        rows, kept = stack(parts, parts[0].column_names), np.concatenate(keys) < self.share
        rows = rows if kept.all() else rows.filter(from_numpy(kept))
        found = dict(zip(self.positions, rows.columns, strict=True))
        return found | {at: join([arrays.decoded(found[at]), *x]) for at, x in self.watched.items()}


class Source(ABC):
    """A table to train on or to score, as `read` returns it."""

    name = "the data"
    names: Sequence[str]
    #: The number of rows, if it is known without reading them.
    n_rows: int | None = None
    #: False where columns are known by position, and so are called "0", "1" and so on.
    named = True
    #: Whether the format writes every cell as text, so that a label "2" may mean the number.
    untyped = False
    #: Whether this is a file of text, where spaces round a label are no part of it.
    textual = False
    #: Whether this is a bare list of strings, whose one column has a name only for form's sake.
    bare_text = False
    #: Whether the names were taken from the first row, which might have been data.
    headed = False
    #: The kinds that the format itself settles.
    kinds: Mapping[str, str] = MappingProxyType({})
    #: The positions of columns that are dictionary-encoded for speed, and not as categories.
    packed: frozenset[int] = frozenset()
    #: Whether this is one partition of a table whose first rows were judged elsewhere.
    is_part = False
    #: The share of a table's rows that these are, if they were drawn from it at random.
    share = 1.0
    #: What to add to a message that a column cannot be found.
    hint = ""
    #: For each column that has a codebook, the code of each label.
    codes: Mapping[str, Mapping[str, Any]] = MappingProxyType({})
    #: How the columns that summarise related tables are made.
    related: tuple[Relation, ...] = ()
    #: Whether kinds may be judged by the first rows, while a reading makes the `survey` on its way.
    defers_survey = False
    survey: Survey | None = None

    def __init__(self, name: str = name, options: Options | None = None) -> None:
        self.name, self.options, self.notes = name, options or Options(), Notes()
        self.cache: dict[Hashable, Any] = {}

    def once(self, key: Hashable, work: Callable[[], Result]) -> Result:
        """Work that later chunks and passes need not do again."""
        return self.cache[key] if key in self.cache else self.cache.setdefault(key, work())  # type: ignore[no-any-return]

    @abstractmethod
    def chunks(self, parts: int = 1) -> Iterator[Chunk]:
        """All the rows, in order. Rows in memory come in at least `parts` chunks."""

    def most_parts(self) -> int:
        """Among how many threads the rows are worth splitting, beyond their usual chunks."""
        return max((self.n_rows or 0) // _ROWS_PER_THREAD, 1)

    @cached_property
    def sample(self) -> Chunk:
        """The first rows, from which spellings are decided."""
        return first_rows(self.chunks(), self.names)

    def to_arrow(self) -> pa.Table:
        """The whole raw table."""
        return stack([chunk.data for chunk in self.chunks()], self.names)

    @cached_property
    def _whole(self) -> Chunk:
        return Chunk(self.to_arrow())

    def take(self, indices: Any) -> "Source":
        """Some of the rows, held in memory and read with the same options."""
        rows = np.arange(self._whole.n_rows)[indices]
        return MemorySource(self._whole.take(rows).data, like=self)

    def imitate(self, other: "Source") -> None:
        """Have cells and names mean here what they mean in another source."""
        self.name, self.options, self.hint = other.name, other.options, other.hint
        self.named, self.headed, self.kinds = other.named, other.headed, dict(other.kinds)
        self.untyped, self.bare_text, self.packed = other.untyped, other.bare_text, other.packed
        self.textual, self.is_part = other.textual, other.is_part
        self.codes, self.related = dict(other.codes), other.related
        self.notes.absorb(other.notes)

    def beside(self, columns: Mapping[str, pa.Array]) -> "Source":
        """Other columns, whose cells are spelled as this source's are, with the same notes."""
        other = MemorySource(table(columns.values(), columns))
        other.name, other.options, other.notes = self.name, self.options, self.notes
        other.untyped = self.untyped
        return other

    def __repr__(self) -> str:
        return f"<deciban source: {self.name}>"


class MemorySource(Source):
    """An Arrow table, a numpy matrix or a CSR matrix, held as it is."""

    n_rows: int

    def __init__(self, data: Any, *, named: bool = True, like: Source | None = None) -> None:
        super().__init__()
        self._whole = rows = data if isinstance(data, Row) else Chunk(data, 0, 1.0)
        self.names, self.named, self.n_rows = rows.names, named and rows.is_table, rows.n_rows
        # A part of a file must read 01/02/2024 as the whole file does.
        self.sample = like.sample if like else self._whole.slice(0, SAMPLE_ROWS)
        if like:
            self.imitate(like)

    def chunks(self, parts: int = 1) -> Iterator[Chunk]:
        n_slices = parts * math.ceil(self._fewest_slices() / parts)  # As many for each thread.
        for first, end in pairwise(self._edges(max(parts, n_slices))):
            chunk = self._whole.slice(first, end - first)
            chunk.progress = end / self.n_rows
            yield chunk

    def most_parts(self) -> int:
        if self.n_rows < _ROWS_WEIGHED:
            return 1
        data, by_rows = self._whole.data, super().most_parts()
        if self._whole.is_sparse:  # Each part fills a table as wide as the matrix.
            return min(by_rows, 1 + int(data.nnz) // (_ENTRIES_PER_COLUMN * len(self.names)))
        return max(by_rows, int(data.nbytes) // _BYTES_PER_THREAD * self._whole.is_table)

    def _edges(self, n_slices: int) -> list[int]:
        """Where to cut for equal work. Long texts often lie together, so some rows are weighed."""
        if n_slices <= 1 or not self.n_rows:
            return sorted({0, self.n_rows})
        marks = np.linspace(0, self.n_rows, min(_ROWS_WEIGHED, self.n_rows) + 1).round().astype(int)
        work = np.full(len(marks) - 1, 8.0 * len(self.names))
        for column in self._whole.data.columns if self._whole.is_table else ():
            if arrays.is_string(column.type) and column.nbytes > _LONG_CELL * self.n_rows:
                work += np.concatenate(list(map(byte_lengths, column.chunks)))[marks[:-1]]
        done = np.append(0, np.cumsum(work * np.diff(marks)))
        edges = np.interp(np.linspace(0, done[-1], n_slices + 1), done, marks)
        return sorted(set(np.rint(edges).astype(int).tolist()))

    def _fewest_slices(self) -> int:
        """Slices bound the copies that typing makes. What needs no copy is left whole."""
        if self._whole.is_sparse or self.n_rows <= SAMPLE_ROWS:
            return 1
        data = self._whole.data
        if not self._whole.is_table:
            return 1 if data.dtype == np.float64 else math.ceil(8 * data.size / _SLICE_BYTES)
        copied = sum(column.nbytes for column in data.columns if column.type != pa.float64())
        return math.ceil(max(self.n_rows / _SLICE_ROWS, copied / _SLICE_BYTES))

    def to_arrow(self) -> pa.Table:
        if self._whole.is_sparse:
            raise DecibanError("A sparse matrix is not a table. Pass it as it is.")
        return self._whole.data if self._whole.is_table else table(self._whole.columns, self.names)


class Positions(Sequence[str]):
    """The names "0", "1" and so on, without a string for each of a million sparse columns."""

    def __init__(self, n: int) -> None:
        self._range = range(n)

    def __len__(self) -> int:
        return len(self._range)

    def __getitem__(self, index: Any) -> Any:
        found = self._range[index]
        return str(found) if isinstance(found, int) else list(map(str, found))


def first_rows(chunks: Iterable[Chunk], names: Sequence[str]) -> Chunk:
    """As many rows as a sample holds. A matrix's are those of its first chunk."""
    parts, left = [], SAMPLE_ROWS
    for chunk in chunks:
        if not chunk.is_table:
            return chunk.slice(0, left)
        parts.append(chunk.slice(0, left).data)
        if (left := left - chunk.n_rows) <= 0:
            break
    return Chunk(stack(parts, names))


def table(columns: Iterable[pa.Array], names: Iterable[str]) -> pa.Table:
    """An Arrow table whose columns all have common layouts."""
    return pa.Table.from_arrays([arrays.plain(column) for column in columns], names=list(names))


def stack(tables: Sequence[pa.Table], names: Sequence[str]) -> pa.Table:
    """Tables of the same columns, end to end. A column whose type varies becomes text."""
    if not tables:
        return table([pa.nulls(0) for _ in names], names)
    if all(part.schema == tables[0].schema for part in tables):
        return pa.concat_tables(tables)
    return table((join([part.column(i) for part in tables]) for i in range(len(names))), names)


def join(pieces: Sequence[pa.Array | pa.ChunkedArray]) -> pa.ChunkedArray:
    """Pieces of a column, end to end. If their types differ, it is numbers or else text."""
    kinds = {piece.type for piece in pieces} - {pa.null()}
    if len(kinds) > 1 and not all(map(arrays.is_number, kinds)):
        return pa.chunked_array([as_text(piece) for piece in pieces])
    kind = pa.float64() if len(kinds) > 1 else next(iter(kinds), pa.null())
    return pa.chunked_array([whole(piece.cast(kind, safe=False)) for piece in pieces], kind)


def path_name(path: Any, remedy: str = "Give the file's name, as a string or a Path.") -> str:
    """A path as a string, with a leading ~ expanded."""
    if not isinstance(path, str | os.PathLike):
        raise DecibanTypeError(f"A path cannot be of type {type(path).__name__}. {remedy}")
    return str(os.path.expanduser(path))  # noqa: PTH111  Path.expanduser raises for "~$book.xlsx".
