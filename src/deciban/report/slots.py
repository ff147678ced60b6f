"""Names for the slots of an axis."""

import calendar
import math
from itertools import pairwise
from typing import Any

from deciban.counts import Axis, Levels
from deciban.model.explanations.wording import cell, spelled
from deciban.tables import Column


def slot_names(axis: Axis, column: Column) -> list[str]:
    """
    >>> from deciban.counts import Bins
    >>> slot_names(Bins("n", (0.5, 1.5, 4.5)), Column("n", "number"))
    ['≤ 0', '1', '2–4', '≥ 5', 'missing']
    >>> slot_names(Bins("n", (0.25, 1.5)), Column("n", "number"))
    ['≤ 0.25', '0.25–1.5', '> 1.5', 'missing']
    """
    if isinstance(axis, Levels):
        return [*axis.levels, "(others)", "missing"]
    if column.kind == "boolean" and len(axis.edges) == 1:
        return ["no", "yes", "missing"]
    if axis.part:
        parts: Any = {"weekday": calendar.day_abbr, "month": calendar.month_abbr, "hour": range(24)}
        values = [
            [str(name) for i, name in enumerate(parts[axis.part]) if name != "" and low < i <= high]
            for low, high in pairwise([-1, *axis.edges, 24])
        ]
        return ["–".join(dict.fromkeys(own[:1] + own[-1:])) for own in values] + ["missing"]
    if not axis.edges:
        return ["any", "missing"]
    # Edges lie midway between values, so a run of halves means whole numbers.
    if column.kind == "number" and len(axis.edges) > 1 and all(e % 1 == 0.5 for e in axis.edges):
        tops = [math.floor(edge) for edge in axis.edges]
        inner = [str(b) if a + 1 == b else f"{a + 1}–{b}" for a, b in pairwise(tops)]
        return [f"≤ {tops[0]}", *inner, f"≥ {tops[-1] + 1}", "missing"]
    ends = _rounded(axis.edges, column)
    return [f"≤ {ends[0]}", *(f"{a}–{b}" for a, b in pairwise(ends)), f"> {ends[-1]}", "missing"]


def _rounded(edges: tuple[float, ...], column: Column) -> list[str]:
    """The edges with as few digits as keep them apart."""
    if column.kind == "date":
        return [spelled(cell(edge, "date"))[:10] for edge in edges]
    for digits in range(3, 18):
        ends = [f"{float(f'{edge:.{digits}g}'):,.15g}" for edge in edges]
        if len(set(ends)) == len(ends):
            break
    return ends
