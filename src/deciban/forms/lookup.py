"""A score read from a table, and how tables are taken apart and joined."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from deciban.counts import Bins, CellsOf, Counts, LevelsOf
from deciban.counts.axes import Axis, Levels, cells
from deciban.forms.base import Form
from deciban.forms.slots import cell_names
from deciban.forms.terms import Comparison, Items, Terms, cell_terms
from deciban.kernels.arrays import Floats, times
from deciban.kernels.codes import add_rows
from deciban.tables import Batch, Schema


@dataclass(frozen=True, eq=False)
class Lookup(Form):
    """The score is `table[cell]`, for the row's cell in the grid of `axes`: (cells, classes)."""

    axes: tuple[Axis, ...] = field()
    table: Floats
    #: The training rows in each cell, where it has several axes or is a part of such a table.
    rows: Floats | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(axis.column for axis in self.axes))

    @property
    def key(self) -> Hashable:
        return self.axes

    def weighted(self, weights: Floats) -> "Lookup":
        return Lookup(self.axes, times(self.table, weights), self.rows)

    def plus(self, other: "Lookup") -> "Lookup":
        return replace(self, table=self.table + other.table)

    def without_gaps(self) -> "Lookup":
        table = self.table.reshape(*(axis.size for axis in self.axes), -1).copy()
        for at in range(len(self.axes)):
            table.swapaxes(0, at)[-1] = 0.0
        return replace(self, table=table.reshape(self.table.shape))

    def add(self, batch: Batch, scores: Floats) -> None:
        axis = self.axes[0]
        if len(self.axes) == 1 and isinstance(axis, Levels):
            # Reordering a few rows of the table is quicker than recoding every cell.
            found = batch.levels(axis.column)
            add_rows(self.table[axis.slots_of(found.values)], found.codes, scores)
        else:
            add_rows(self.table, cells(self.axes, batch), scores)

    @cached_property
    def one(self) -> Callable[[Mapping[str, Any]], Sequence[float]]:
        """The function that scores one row of typed cells. It lists a line when first needed."""
        table, lines = self.table, dict[int, list[float]]()
        steps = [(axis.size, axis.slot, axis.column) for axis in self.axes]

        def score(row: Mapping[str, Any]) -> list[float]:
            cell = 0
            for size, slot, name in steps:
                cell = cell * size + slot(row[name])
            return lines.get(cell) or lines.setdefault(cell, table[cell].tolist())

        return score

    def terms(self, schema: Schema, batch: Batch, comparison: Comparison) -> Iterator[Terms]:
        found, axis = cells(self.axes, batch), self.axes[0]
        columns = [schema[axis.column]]
        if len(self.axes) > 1:
            columns = [column for column in schema.columns if column.name in self.columns]
        terms = cell_terms(columns, batch, comparison.of(self.table, found))
        if len(self.axes) == 1 and isinstance(axis, Levels):
            terms = replace(terms, silent=found == len(axis.levels), why="unknown")
        yield terms

    def items(self, schema: Schema, counts: Counts) -> Iterator[Items]:
        axis = self.axes[0]
        if self.rows is not None:
            rows = self.rows
        elif CellsOf(self.axes) in counts.statistics:
            rows = counts[CellsOf(self.axes)].table
        elif isinstance(axis, Levels) and LevelsOf(axis.column) in counts.statistics:
            tally = counts[LevelsOf(axis.column)]
            missing = (counts.weights - tally.rows).clip(0)
            rows = np.vstack([tally.of_levels(axis.levels), 0 * missing, missing])
        else:
            return
        sparse = len(self.axes) > 1 or isinstance(axis, Levels)
        named = sparse or schema[axis.column].traits.binary
        spell = partial(cell_names, self.axes, schema) if named else None
        yield Items(self.table, rows, spell, sparse)


def with_own_effects(forms: Iterable[Form]) -> list[Form]:
    """Forms of the same sum, with one table for the levels of each category.

    Counts of a pair hold what each column says alone as well. The functional analysis of variance
    gives each column its own effect, so that a table of several holds only their interaction.
    """
    found: list[Form] = []
    of_levels: dict[str, list[Lookup]] = {}
    for form in forms:
        for part in _parts(form) if isinstance(form, Lookup) else [form]:
            if isinstance(part, Lookup) and [type(axis) for axis in part.axes] == [Levels]:
                of_levels.setdefault(part.columns[0], []).append(part)
            else:
                found.append(part)
    return [*map(joined, of_levels.values()), *found]


def _parts(form: Lookup) -> Iterator[Lookup]:
    """The sum of one table per axis that comes closest over the training rows, and the rest."""
    if form.rows is None or len(form.columns) == 1:
        yield form
        return
    sizes, weights = [axis.size for axis in form.axes], form.rows.sum(axis=1)
    slots = np.indices(sizes).reshape(len(sizes), -1)
    design = np.hstack([np.eye(size)[own] for size, own in zip(sizes, slots, strict=True)])
    filled, mean = weights > 0, np.average(form.table, axis=0, weights=weights)
    weighted = design[filled].T * (weights[filled] / weights.sum())
    # The ridge shares an effect evenly between columns that repeat each other.
    gram = weighted @ design[filled] + 1e-6 * np.eye(sum(sizes))
    effects = np.linalg.solve(gram, weighted @ (form.table[filled] - mean))
    tables, rest = np.split(effects, np.cumsum(sizes)[:-1]), form.table
    strongest = np.argmax([weights @ (t[own] ** 2).sum(axis=1) for t, own in zip(tables, slots)])  # noqa: B905
    for at, (axis, table, own) in enumerate(zip(form.axes, tables, slots, strict=True)):
        rows = np.zeros(table.shape)
        np.add.at(rows, own, form.rows)
        if at == strongest:
            table[rows.any(axis=1)] += mean
        rest = rest - table[own]
        yield Lookup((axis,), table, rows)
    yield Lookup(form.axes, rest, form.rows)


def joined(forms: Sequence[Lookup]) -> Lookup:
    """Tables over one column's levels, or over its bins, added on an axis that has them all."""
    if len(forms) == 1:
        return forms[0]
    axes = [form.axes[0] for form in forms]
    first = axes[0]
    axis: Any
    if isinstance(first, Levels):
        levels = sorted({level for a in axes if isinstance(a, Levels) for level in a.levels})
        axis = Levels(first.column, tuple(levels))
    else:
        edges = sorted({edge for a in axes if isinstance(a, Bins) for edge in a.edges})
        axis = Bins(first.column, tuple(edges), first.part)
    tables = [form.table[axis.slots_in(own)] for form, own in zip(forms, axes, strict=True)]
    return Lookup((axis,), np.sum(tables, axis=0))
