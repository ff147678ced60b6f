"""A source read against a schema: raw chunks in, typed batches out. Or one row, more quickly."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, cast

import numpy as np
import pyarrow as pa

from deciban.errors import DecibanError, DecibanTypeError, warn
from deciban.tables import arrays
from deciban.tables.batch import Batch
from deciban.tables.kinds import Column
from deciban.tables.kinds.base import Origin, Unusual, finite
from deciban.tables.kinds.vector import Vector
from deciban.tables.names import Finder, header_hint, header_is_data, locate
from deciban.tables.notes import Notes
from deciban.tables.schema import Schema
from deciban.tables.source import Chunk, Options, Row, Source
from deciban.tables.sources.opening import as_source
from deciban.tables.targets import Targets, Wanted
from deciban.tables.values import BOOLEANS, relabelled

# Above this many cells, a pass in search of infinities is left to the code that reads them anyway.
_SMALL_TABLE = 1 << 20


class Reading:
    """One pass, or several, over a source.

    With `y`, the rows that are not `wanted` or have a weight of 0 are dropped. Without it, every
    row comes out, except the blank rows of a spreadsheet, unless `keep_blanks`.
    """

    def __init__(
        self,
        source: Source,
        schema: Schema,
        notes: Notes,
        y: Any = None,
        sample_weight: Any = None,
        keep: Sequence[str] = (),
        parts: int = 1,
        wanted: Wanted = "labelled",
        keep_blanks: bool = False,
    ) -> None:
        if schema.related:
            from deciban.tables.related import summarised

            source = summarised(source, schema.related)
        self.source, self.schema, self._notes, self._parts = source, schema, notes, parts
        self._targets = Targets(source, y, sample_weight, notes, wanted, schema.target_kind)
        self._keep = [locate(source, name) for name in keep]
        self._positions = _match(source, schema, self._targets.roles, notes)
        columns = [Column(n, "number") if schema.spread else schema[n] for n in self._positions]
        # The numbers of a matrix stay in it, and every other column is typed by itself.
        dense = [] if source.sample.is_table else [c.name for c in columns if c.traits.amount]
        self._dense = {name: self._positions[name] for name in dense}
        self._columns = [column for column in columns if column.name not in self._dense]
        # Where a file holds only inputs, an empty row may be a row of which nothing is known.
        has_others = len(source.names) > len(self._positions)
        self._skips_blanks = source.untyped and has_others and not keep_blanks
        notes.absorb(source.notes)

    def chunks(self) -> Iterator[Chunk]:
        """The raw rows, in order."""
        n_rows, chunks, survey = 0, self.source.chunks(self._parts), self.source.survey
        for chunk in survey.watching(chunks) if survey else chunks:
            n_rows += chunk.n_rows
            yield chunk
        self._notes.absorb(self.source.notes)
        self._targets.check_length(n_rows)

    def typed(self, chunk: Chunk) -> Batch:
        """Cast one chunk. Threads may do so side by side."""
        chunk, labels, weights = self._targets.select(chunk)
        truth: Any = None
        if labels is None and weights is None and self._skips_blanks:
            chunk = self._without_blanks(chunk)
        if labels is not None and (kind := self.schema.target_kind):
            truth, labels = kind.classes(labels, self._notes)
        names = [self.source.names[position] for position in self._keep]
        kept = pa.Table.from_arrays([chunk.column(at) for at in self._keep], names=names)
        unchecked, dense = self._unchecked(chunk), None
        columns = {c.name: self._column(chunk, c, c.name in unchecked) for c in self._columns}
        if spread := self.schema.spread:
            columns = {spread.name: self._vector(chunk, spread, list(columns.values()))}
        elif self._dense:
            dense = chunk.data.toarray() if chunk.is_sparse else chunk.data
            dense = dense if dense.dtype == np.float64 else dense.astype(np.float64, order="C")
        places = {} if dense is None else self._dense
        return Batch(chunk.n_rows, columns, labels, weights, kept, dense, places, unchecked, truth)

    def audit(self, batch: Batch, chunk: Chunk) -> None:
        """After the work on a batch, note the infinities that typing did not look for."""
        if batch.dense is not None and not batch.found_finite >= set(batch.dense_names):
            finite(batch.dense, self.source.name, self._notes, chunk.start)
        for name in sorted(batch.unchecked - batch.found_finite):
            place = f"column {name!r} of {self.source.name}"
            finite(batch.raw_numbers(name), place, self._notes, chunk.start)

    def _unchecked(self, chunk: Chunk) -> frozenset[str]:
        """The columns that are taken as they are, with any infinities."""
        is_large = chunk.is_table and chunk.n_rows * len(self._columns) > _SMALL_TABLE
        names = (c.name for c in self._columns if c.traits.amount)
        floats = (n for n in names if chunk.column(self._positions[n]).type == pa.float64())
        return frozenset(floats if is_large and not self.schema.spread else ())

    def __iter__(self) -> Iterator[Batch]:
        for chunk in self.chunks():
            yield (batch := self.typed(chunk))
            self.audit(batch, chunk)

    def _without_blanks(self, chunk: Chunk) -> Chunk:
        rows = np.flatnonzero(~chunk.blank_rows())
        note = f"Skipped {{n}} blank row{{s}} in {self.source.name}."
        n_blank = chunk.n_rows - len(rows)
        self._notes.count(("blank", self.source.name), n_blank, note, False, chunk.start)
        return chunk if len(rows) == chunk.n_rows else chunk.take(rows)

    def _column(self, chunk: Chunk, column: Column, unchecked: bool) -> Any:
        at = self._positions[column.name]
        if isinstance(chunk, Row):
            try:
                return _alone(column.traits.cell_reader(column)(chunk.cells[at]), column)
            except Unusual:
                pass
        cells = chunk.column(at)
        if unchecked:
            return arrays.to_floats(cells)
        if codes := self.source.codes.get(self.source.names[at]):
            cells = _as_trained(cells, column, codes)
        return Origin(self.source, at, column, self._notes, chunk.start).cast(cells)

    def _vector(self, chunk: Chunk, column: Column, entries: list[arrays.Floats]) -> Any:
        """All the inputs as one column."""
        matrix = np.column_stack(entries) if entries else chunk.data
        if self._dense:
            matrix = matrix[:, list(self._dense.values())]
        at = Origin(self.source, None, column, self._notes, chunk.start, self.source.name)
        return cast(Vector, column.traits).of_matrix(matrix, at)


def _alone(cell: Any, column: Column) -> Any:
    """A typed cell as a column of one row."""
    if column.stored == "levels":
        return arrays.Coded(np.array([-(cell is None)], np.int32), [] if cell is None else [cell])
    return arrays.from_strings([cell]) if column.stored == "text" else np.array([cell], np.float64)


def _as_trained(cells: pa.Array, column: Column, codes: Mapping[str, Any]) -> pa.Array:
    """A codebook's column as its codes or as their labels, whichever the model has learned."""
    are_labels = pa.types.is_dictionary(cells.type)
    if column.stored == "numbers" or column.spelling == "numbers":
        are_flags = column.traits.binary and any(label.lower() in BOOLEANS for label in codes)
        return relabelled(cells, codes) if are_labels and not are_flags else cells
    if are_labels or pa.types.is_nested(cells.type):
        return cells
    return relabelled(cells, {code: x for x, code in codes.items()})


def _match(source: Source, schema: Schema, roles: set[int], notes: Notes) -> dict[str, int]:
    """Where each input that the model uses is in the source. `roles` are its target and weight."""
    is_table, n_free = source.sample.is_table, len(source.names) - len(roles)
    if schema.spread and not (is_table or roles) and n_free == schema.n_inputs:
        return {}  # The matrix is taken whole.
    inputs = schema.input_names
    used = inputs if schema.spread else [column.name for column in schema.used]
    if source.bare_text and len(used) == 1:
        return {used[0]: 0}
    if source.named and schema.named:
        return Finder(source.names, source.name).find_all(used, header_hint(source))
    if header_is_data(source):
        raise DecibanError(
            f"The model was trained without column names, and the first row of {source.name} "
            "looks like data. Add --no-header (header=False in Python)."
        )
    free = {name: at for at, name in enumerate(source.names) if at not in roles}
    # A frame's columns 0, 1, ... keep their numbers when they are put in another order.
    if source.named and free.keys() >= set(inputs):
        return {name: free[name] for name in used}
    if source.headed:
        notes.add(
            f"The model has no column names, so the columns of {source.name} are matched by "
            "position. Its first row was taken as a header: if it is data, add --no-header."
        )
    unweighted = [name for name in schema.order if name != schema.weight]
    # A file may still hold the target. A matrix with a column too many is a mistake.
    for layout in [inputs, schema.order, unweighted] if is_table and not roles else [inputs]:
        if len(layout) == n_free:
            positions = dict(zip(layout, free.values(), strict=True))
            return {name: positions[name] for name in used}
    raise DecibanError(
        f"X has {n_free} features, but deciban is expecting {schema.n_inputs} features as "
        "input. Without names, columns are matched by position: pass those of training, in order."
    )


def row_reader(schema: Schema, options: Options | None = None) -> Callable[..., dict[str, Any]]:
    """A function from a row, and maybe `notes`, to its typed cells, with None for the missing.

    It gives what `row_batch` does, and spares a row of plain cells the detour.
    """
    readers = [(column.name, column.traits.cell_reader(column)) for column in schema.used]

    def read_row(row: Any, notes: Notes | None = None) -> dict[str, Any]:
        try:
            if type(row) is dict:
                return {name: read(row[name]) for name, read in readers}
        except (KeyError, Unusual):
            pass
        batch = row_batch(row, schema, notes, options)
        return {column.name: batch.cells(column)[0] for column in schema.used}

    return read_row


def row_batch(
    row: Any, schema: Schema, notes: Notes | None = None, options: Options | None = None
) -> Batch:
    """One row as a batch, so that no neighbour bears on how it is read. `options` has the flags.

    A caller that gives `notes` finds each unreadable cell among their losses, and the cell is
    missing. Without them such a cell is an error, and other losses are a warning.
    """
    if not hasattr(row, "keys"):
        raise DecibanTypeError(f"A row is a dict of cells by name, not a {type(row).__name__}.")
    if not len(row):
        raise DecibanError("The row has no cells. Give each column, with None where it is missing.")
    source, found = as_source([dict(row)]), notes or Notes()
    source.name, source.is_part = "the row", notes is not None
    source.options, source.named = options or source.options, source.named or not schema.named
    (batch,) = Reading(source, schema, found)
    if notes is None and found.losses():
        warn(" ".join(found.losses()))
    return batch
