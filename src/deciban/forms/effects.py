"""Giving each column its own effect, so that a table of several holds only their interaction.

Counts of a pair hold what each column says alone as well. This is the functional analysis of
variance: it moves scores between tables, and never changes their sum.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from deciban.counts import Bins, Levels
from deciban.forms.base import Form
from deciban.forms.lookup import Lookup


def with_own_effects(forms: Iterable[Form]) -> list[Form]:
    """Forms of the same sum, with one table for the levels of each category."""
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
