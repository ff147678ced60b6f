"""Names for the slots of an axis."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from deciban.counts import Axis, Bins, Levels
from deciban.kernels.arrays import Ints
from deciban.tables import Column, Schema


def is_whole(axis: Bins) -> bool:
    """Whether the values were whole numbers, between which edges lie mostly at halves."""
    halves = sum(edge % 1 == 0.5 for edge in axis.edges)
    return halves > max(1, len(axis.edges) / 2) and all(edge % 0.5 == 0 for edge in axis.edges)


def axis_title(axis: Axis) -> str:
    return f"{axis.column} ({axis.part})" if isinstance(axis, Bins) and axis.part else axis.column


def cell_names(axes: tuple[Axis, ...], schema: Schema, cells: Ints) -> list[str]:
    """The slots of some cells of a grid, in the order of the schema's columns."""
    slots = np.unravel_index(cells, [axis.size for axis in axes])
    place = schema.input_names.index
    pairs = sorted(zip(axes, slots, strict=True), key=lambda pair: place(pair[0].column))
    named = [np.array(slot_names(axis, schema[axis.column]), object)[own] for axis, own in pairs]
    return [", ".join(names) for names in zip(*named, strict=True)]


def slot_names(axis: Axis, column: Column) -> list[str]:
    """
    >>> slot_names(Bins("n", (0.5, 1.5, 4.5)), Column("n", "number"))
    ['≤ 0', '1', '2–4', '≥ 5', 'missing']
    >>> slot_names(Bins("n", (0.25, 1.5)), Column("n", "number"))
    ['≤ 0.25', '0.25–1.5', '> 1.5', 'missing']
    """
    if isinstance(axis, Levels):
        return [*axis.levels, "(others)", "missing"]
    if column.traits.binary and len(axis.edges) == 1:
        return ["no", "yes", "missing"]
    if axis.part:
        import calendar

        parts: Any = {"weekday": calendar.day_abbr, "month": calendar.month_abbr, "hour": range(24)}
        values = [
            [str(name) for i, name in enumerate(parts[axis.part]) if name != "" and low < i <= high]
            for low, high in pairwise([-1, *axis.edges, 24])
        ]
        return ["–".join(dict.fromkeys(own[:1] + own[-1:])) for own in values] + ["missing"]
    if not axis.edges:
        return ["any", "missing"]
    if column.traits.amount and is_whole(axis):
        tops = [math.floor(edge) for edge in axis.edges]
        inner = [str(b) if a + 1 == b else f"{a + 1}–{b}" for a, b in pairwise(tops)]
        return [f"≤ {tops[0]}", *inner, f"≥ {tops[-1] + 1}", "missing"]
    ends = _rounded(axis.edges, column)
    return [f"≤ {ends[0]}", *(f"{a}–{b}" for a, b in pairwise(ends)), f"> {ends[-1]}", "missing"]


def _rounded(edges: tuple[float, ...], column: Column) -> list[str]:
    """The edges with as few digits as keep them apart."""
    if not column.traits.amount:
        return list(map(column.traits.label, edges))
    for digits in range(3, 18):
        ends = [f"{float(f'{edge:.{digits}g}'):,.15g}" for edge in edges]
        if len(set(ends)) == len(ends):
            break
    return ends
