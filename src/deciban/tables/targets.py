"""The labels and weights of rows, from columns of the source or given beside it."""

import sys
import unicodedata
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from deciban.errors import DecibanError, DecibanTypeError, DecibanWarning, listing, warn
from deciban.tables import arrays
from deciban.tables.amounts import Amounts
from deciban.tables.arrays import Coded, Floats
from deciban.tables.kinds import Column
from deciban.tables.kinds.base import Origin
from deciban.tables.kinds.category import level_gaps
from deciban.tables.labels import (
    AS_TAGS,
    compare_labels,
    encode_labels,
    label_key,
    refuse_continuous,
)
from deciban.tables.names import is_name, locate
from deciban.tables.notes import Notes, quote
from deciban.tables.schema import TargetKind
from deciban.tables.source import Chunk, Source
from deciban.tables.tags import Tags, joined
from deciban.tables.totals import totals_rows
from deciban.tables.values import distinct_text, from_values

#: The rows to read, by whether they have a label.
Wanted = Literal["labelled", "unlabelled", "all"]
#: How the key of the note on rows without a label starts.
UNLABELLED = "unlabelled"
_SUMMED = 16


class Targets:
    """Gives each chunk its labels and weights, and drops the rows that play no part."""

    def __init__(
        self,
        source: Source,
        y: Any,
        sample_weight: Any,
        notes: Notes,
        wanted: Wanted = "labelled",
        kind: TargetKind = None,
    ) -> None:
        """With a `kind` of target, the labels are the values that it reads, and not yet classes."""
        self._source, self._notes, self._wanted, self._kind = source, notes, wanted, kind
        self.target = locate(source, y) if is_name(y) else None
        self.weight = locate(source, sample_weight) if is_name(sample_weight) else None
        #: The further columns of a target of tags.
        self.others = kind.further_columns(source, y) if type(kind) is Tags and is_name(y) else []
        self.roles = {at for at in (self.target, self.weight, *self.others) if at is not None}
        self._beside: dict[str, Any] = {}
        if y is not None and self.target is None:
            self._beside["y"] = _one_dimensional(kind.beside(y) if kind else y, "y")
        if sample_weight is not None and self.weight is None:
            self._beside["sample_weight"] = _one_dimensional(sample_weight, "sample_weight")
        if source.n_rows is not None:
            self.check_length(source.n_rows)
        self._what = "y" if self.target is None else f"the target {source.names[self.target]!r}"
        self._untyped = self.target is not None and source.untyped
        self._seen: dict[str, str] = {}

    def check_length(self, n_rows: int, more_to_come: bool = False) -> None:
        for what, values in self._beside.items():
            if len(values) < n_rows or (len(values) > n_rows and not more_to_come):
                raise DecibanError(
                    f"{what} has {len(values):,} values, but {self._source.name} has "
                    f"{'at least ' * more_to_come}{n_rows:,} rows. Pass one value for each row."
                )

    def select(self, chunk: Chunk) -> tuple[Chunk, Coded | None, Floats | None]:
        """The rows that have a label and a weight above 0, with those labels and weights."""
        self.check_length(chunk.start + chunk.n_rows, more_to_come=True)
        labels, totals = self._labels(chunk)
        wanted = np.ones(chunk.n_rows, bool) if labels is None else labels.codes >= 0
        weights = self._weights(chunk, wanted)
        if labels is None:
            return chunk, None, weights
        absent = ~wanted if wanted.all() or not self._untyped else ~wanted & ~chunk.blank_rows()
        absent[totals] = False
        if self._wanted != "labelled":
            wanted = absent | wanted if self._wanted == "all" else absent
            rows = np.flatnonzero(wanted if weights is None else wanted & (weights != 0))
            # As one class, they can be sampled as labelled rows are.
            return chunk.take(rows), Coded(np.zeros(len(rows), np.int32), [UNLABELLED]), None
        note = f"Skipped {{n}} row{{s}} without a label in {self._source.name}."
        n_absent = int(np.count_nonzero(absent))
        self._notes.count((UNLABELLED, self._source.name), n_absent, note, part=chunk.start)
        if weights is not None:
            wanted &= weights > 0
        if not wanted.all():
            rows = np.flatnonzero(wanted)
            chunk, labels = chunk.take(rows), labels.take(rows)
            weights = None if weights is None else weights[rows]
        if self._kind is None:
            if chunk.start == 0 and not self._source.is_part:
                refuse_continuous(labels, self._what, self._untyped)
            compare_labels(labels.values, self._seen, self._what, self._notes)
        return chunk, labels, weights

    def unlabelled(self, chunk: Chunk) -> arrays.Mask:
        """Which rows have no label."""
        labels = self._labels(chunk)[0]
        return np.ones(chunk.n_rows, bool) if labels is None else labels.codes < 0

    def _cells(self, chunk: Chunk, position: int | None, what: str) -> Any:
        if position is not None:
            return chunk.column(position)
        values = self._beside.get(what)
        return None if values is None else values[chunk.start : chunk.start + chunk.n_rows]

    @cached_property
    def _gaps(self) -> tuple[str, ...]:
        first = self._source.sample.column(self.target or 0)
        return level_gaps(distinct_text(first).values) if arrays.is_string(first.type) else ()

    def _labels(self, chunk: Chunk) -> tuple[Coded | None, list[int]]:
        """Each row's label, and the rows that have none because they hold totals."""
        if (cells := self._cells(chunk, self.target, "y")) is None:
            return None, []
        labels = self._read(cells, chunk)
        find = partial(totals_rows, self._source, chunk, self._summed)
        key = "totals", chunk.start, chunk.n_rows, self.target, self._kind and self._kind.name
        # Amounts beside the source may be others the next time.
        if totals := find() if self._kind and self.target is None else self._source.once(key, find):
            labels = Coded(labels.codes.copy(), labels.values)
            labels.codes[totals] = -1
            rows = listing(chunk.start + row + 1 for row in totals)
            place = f"row{'s' * (len(totals) > 1)} {rows} of {self._source.name}"
            self._notes.add(f"Skipped {place}, for holding the totals of the others.")
        return labels, totals

    def _summed(self, chunk: Chunk, rows: slice) -> dict[int | None, pa.Array]:
        """The first columns, which are enough to know a row of totals by, and any amounts."""
        first = range(min(len(self._source.names), _SUMMED))
        columns: dict[int | None, pa.Array] = {at: chunk.column(at, rows) for at in first}
        if isinstance(self._kind, Amounts):
            columns[self.target] = from_values(self._cells(chunk, self.target, "y")[rows])
        return columns

    def _read(self, cells: Any, chunk: Chunk) -> Coded:
        if self._kind is None:
            return self._classes(cells)
        if self.target is not None and self.others:
            positions = [self.target, *self.others]
            cells = joined({self._source.names[at]: chunk.column(at) for at in positions})
        place = "y" if self.target is None else f"{self._what} of {self._source.name}"
        column = Column("y", "number", spelling=self._kind.spelling)
        origin = Origin(self._source, self.target, column, self._notes, chunk.start, place)
        found = self._kind.read(cells, partial(self._classes, cells), origin)
        if self._untyped:
            return Coded(np.where(chunk.blank_rows(), np.int32(-1), found.codes), found.values)
        return found

    def _classes(self, cells: Any) -> Coded:
        textual = self.target is not None and self._source.textual and arrays.is_string(cells.type)
        if not (self._untyped or textual):
            return encode_labels(cells)
        coded = distinct_text(cells)
        trimmed = [value.strip() for value in coded.values]
        gaps = ("", *self._gaps) if self._untyped else ("",)
        values = [None if x in gaps else unicodedata.normalize("NFC", x) for x in trimmed]
        return coded.recode(values, [label_key(value) for value in values])

    def _weights(self, chunk: Chunk, labelled: arrays.Mask) -> Floats | None:
        if (cells := self._cells(chunk, self.weight, "sample_weight")) is None:
            return None
        name = "sample_weight" if self.weight is None else self._source.names[self.weight]
        at = Origin(self._source, self.weight, Column(name, "number"), Notes(), is_tolerant=True)
        weights: Floats = at.cast(cells := from_values(cells))
        if (wrong := labelled & ~(weights >= 0)).any():
            cell = cells[row := int(wrong.argmax())].as_py()
            raise DecibanError(
                f"The weight of row {chunk.start + row + 1:,} in {self._source.name} is "
                f"{'missing' if cell is None else quote(cell)}. A weight cannot be negative, "
                "missing or infinite: give the row a number, or 0 to leave it out."
            )
        return weights


def _one_dimensional(values: Any, what: str) -> Any:
    """Something that can be sliced: a list, a numpy array or an Arrow array."""
    if isinstance(values, list | tuple | range):
        if not (len(values) and isinstance(values[0], list | np.ndarray)):
            return values
        values = np.array(values, object)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return arrays.plain(values)
    if isinstance(values, Mapping) or not hasattr(values, "__array__"):
        raise DecibanTypeError(
            f"{what} should be a 1d array, a list or the name of a column, "
            f"not of type {type(values).__name__}."
        )
    dtype = getattr(values, "dtype", np.dtype(object))
    if not isinstance(dtype, np.dtype) and hasattr(values, "__arrow_c_stream__"):
        converted = from_values(values)
        if not arrays.is_string(converted.type) or str(dtype).lower().startswith("str"):
            return converted
    values = np.array(values.tolist(), object) if arrays.is_masked(values) else np.asarray(values)
    if what == "y" and values.shape[1:] == (1,):
        theirs = getattr(sys.modules.get("sklearn.exceptions"), "DataConversionWarning", None)
        message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
        warn(message, theirs or DecibanWarning)
    elif values.ndim != 1:
        raise DecibanError(
            f"{what} should be a 1d array, but its shape is {values.shape}. "
            f"Pass one value for each row, or for a 0/1 matrix use {AS_TAGS}."
        )
    return values.reshape(-1)
