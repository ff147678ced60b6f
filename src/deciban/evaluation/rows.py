"""The rows to measure on: their labels, and the groups, times or levels that go with them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from deciban.counts import Counts
from deciban.errors import DecibanError
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.tables import Batch, Chunk, Coded, Notes, Reading, Source, as_source, infer_schema
from deciban.tables.amounts import Amounts
from deciban.tables.arrays import is_string
from deciban.tables.labels import as_known, encode_labels, settle_labels
from deciban.tables.names import is_name, locate
from deciban.tables.schema import TargetKind
from deciban.tables.source import stack
from deciban.tables.targets import Targets
from deciban.tuning.folds import bands

# So few bands of amounts that the rows of one person or one copied row mostly share theirs.
_BANDS = 4
# Most sets of tags are too rare to stand for a class, so they are pooled into this many.
_POOLS = 8


@dataclass(frozen=True, eq=False)
class Labelled:
    """The rows that have a label and a weight, at their `positions` among the source's `n_all`.

    `truth` holds positions in `values`: the classes, the amounts, or the cells of tags.
    """

    source: Source
    y: Any
    weight: Any
    kind: TargetKind
    #: Where the target and the weight are among the columns.
    roles: set[int]
    n_all: int
    #: Where the rows without a label are in the source.
    unlabelled: Ints
    values: list[Any]
    truth: Ints
    #: Each row's class, or what stands for it when folds are dealt and copies found.
    strata: Ints
    positions: Ints
    weights: Floats
    #: A number that related rows share, the fold that tests each row, and its time.
    related: Ints | None = None
    folds: Ints | None = None
    times: Floats | None = None
    #: The class that was named as the one to find.
    positive: Any = None

    @property
    def classes(self) -> list[Any]:
        """The `values`, unless they are tags or amounts."""
        return self.values if self.kind is None else []

    @property
    def beside(self) -> tuple[Ints, Floats, Ints | None, Ints | None, Floats | None]:
        """What a result keeps of these rows."""
        return self.positions, self.weights, self.related, self.folds, self.times

    def take(self, kept: Any) -> "Labelled":
        names = "truth", "strata", "positions", "weights", "related", "folds", "times"
        arrays = {name: x for name in names if (x := getattr(self, name)) is not None}
        return replace(self, **{name: x[kept] for name, x in arrays.items()})

    def column(self, column: Any, role: str = "") -> Source:
        """A column of the source by its name, or values for all its rows, as a table by itself."""
        if is_name(column):
            return column_of(self.source, column)
        own = as_source({role: [column] if np.isscalar(column) else column})
        if own.n_rows != self.n_all:
            raise DecibanError(
                f"{role} has {own.n_rows:,} values, but {self.source.name} has {self.n_all:,} "
                "rows. Pass one value for each row, or the name of a column."
            )
        return own

    def with_classes(self, more: list[Any]) -> "Labelled":
        """The same rows, among these classes too."""
        counts = Counts.empty((), [*as_known(more, self.values), *self.values])
        return replace(self, values=counts.classes, truth=counts.positions(self.values)[self.truth])

    def arguments(self, with_unlabelled: bool = False) -> tuple[Source, Any, Any]:
        """X, y and sample_weight for these rows alone."""
        more = self.unlabelled if with_unlabelled else self.unlabelled[:0]
        if len(self.positions) + len(more) == self.n_all:
            return self.source, self.y, self.weight  # It need not be held in memory.
        order = np.argsort(rows := np.append(self.positions, more))
        y, weights = self.y, self.weight
        if not is_name(y):
            values = np.fromiter([*self.values, None], object, len(self.values) + 1)
            y = values[np.append(self.truth, np.full(len(more), -1))[order]].tolist()
        if weights is not None and not is_name(weights):
            weights = np.append(self.weights, np.ones(len(more)))[order]
        return self.source.take(rows[order]), y, weights


class _Numbered(Targets):
    def numbered(self, chunk: Chunk) -> tuple[Batch, Flags]:
        """The rows that training would keep, with their positions, and which have no label."""
        _, labels, weights = self.select(chunk)
        rows, absent = np.arange(chunk.n_rows), np.zeros(chunk.n_rows, bool)
        if labels is not None and len(labels.codes) < chunk.n_rows:
            absent = self.unlabelled(chunk)
            all_weights = self._weights(chunk, ~absent)
            rows = rows[~absent & (True if all_weights is None else all_weights > 0)]
            absent = absent & ~chunk.blank_rows()
        return Batch(len(rows), {"row": chunk.start + rows}, labels, weights), absent


def labelled(
    source: Source, y: Any, weight: Any, notes: Notes, kind: TargetKind = None
) -> Labelled:
    """Read the labels and weights."""
    if y is None:
        raise DecibanError("Evaluating needs labels. Give y, or the name of their column.")
    targets = _Numbered(source, y, weight, notes, kind=kind)
    parts = list(map(targets.numbered, source.chunks()))
    if not any(batch.n_rows for batch, _ in parts):
        raise DecibanError(f"No row of {source.name} has both a label and a weight. Give one.")
    every, absent = Batch.concat([x for x, _ in parts]), np.concatenate([x for _, x in parts])
    assert every.labels is not None
    values = every.labels.values
    truth: Ints = every.labels.codes
    if kind is None:
        counts = Counts.empty((), settle_labels(values, source) if is_name(y) else values)
        values, truth = counts.classes, counts.positions_of(every.labels)
        strata = truth
    elif isinstance(kind, Amounts):
        strata = bands(np.array(values, np.float64)[truth], _BANDS)
        values = [kind.names[int(grade) - 1] for grade in values] if kind.names else values
    else:
        strata = truth % _POOLS
    found = len(absent), np.flatnonzero(absent), values, truth, strata, every.columns["row"]
    weights = np.ones(every.n_rows) if every.weights is None else every.weights
    return Labelled(source, y, weight, kind, targets.roles, *found, weights)


def column_of(source: Source, column: Any) -> Source:
    name = source.names[at := locate(source, column)]
    parts = [pa.Table.from_arrays([chunk.column(at)], [name]) for chunk in source.chunks()]
    return source.beside({name: stack(parts, [name]).column(0)})


def levels_of(column: Source) -> Coded:
    return encode_labels(column.to_arrow().column(0))


def numbers_of(column: Source) -> tuple[Floats, str] | None:
    """The numbers of a column, or its dates in seconds, and their kind. None if it has neither."""
    cells, name = column.to_arrow().column(0), column.names[0]
    if is_string(cells.type):
        import pyarrow.compute as pc

        # Months such as 2025-06 stand for their first days.
        days = pc.replace_substring_regex(cells, r"^\s*(\d{4}-(?:0[1-9]|1[0-2]))\s*$", r"\1-01")
        column = column.beside({name: days})
    try:
        schema = infer_schema(column, {name: ("number", "date")}, Notes())
        values = np.concatenate([x.numbers(name) for x in Reading(column, schema, Notes())])
    except DecibanError:
        return None
    return None if np.isnan(values).all() else (values, schema[name].kind)
