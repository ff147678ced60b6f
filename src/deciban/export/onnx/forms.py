"""The scorer's forms as operators, each giving (rows, classes)."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from deciban.export.onnx.cells import Cells
from deciban.export.onnx.graph import Graph
from deciban.export.onnx.tokens import token_sums
from deciban.forms import Curve, Form, Linear, Lookup, Piece, Support, TokenSum


def _lookup(cells: Cells, form: Lookup) -> str:
    g, index = cells.graph, cells.slot(form.axes[0])
    for axis in form.axes[1:]:
        index = g("Add", g("Mul", index, axis.size), cells.slot(axis))
    return g("Gather", form.table, index, axis=0)


def _curve(cells: Cells, form: Curve) -> Iterator[str]:
    g = cells.graph
    x = g.column(cells.read(form.column))
    if form.support != Support():
        x = g("Where", _holds(g, form.support, x), x, np.nan)
    if form.clip:
        for test, end in zip(("Less", "Greater"), map(float, form.clip), strict=True):
            x = g("Where", g(test, x, end), end, x)
    for piece in form.pieces:
        yield _parabola(cells, piece, x)
    if form.bounds is not None:
        outside = g("Or", g("Less", x, form.bounds[0]), g("Greater", x, form.bounds[1]))
        yield g("Where", outside, -np.inf, 0.0)


def _linear(cells: Cells, form: Linear) -> str:
    g, x = cells.graph, cells.read(form.measure.column)
    present = g("Greater", g("ReduceMax", g("Abs", x), [1]), 0.0)
    return g("Where", present, g("Add", g("MatMul", x, form.slopes), form.constant), 0.0)


def _holds(g: Graph, support: Support, x: str) -> str:
    equal = "" if support.open else "OrEqual"
    low, high = float(support.low), float(support.high)
    inside = g("And", g(f"Greater{equal}", x, low), g(f"Less{equal}", x, high))
    return g("And", inside, g("Equal", x, g("Floor", x))) if support.whole else inside


def _parabola(cells: Cells, piece: Piece, x: str) -> str:
    g, t = cells.graph, x
    if piece.transform == "log":
        t = g("Log", x)
    elif piece.transform == "log1m":
        # 1 - x would lose a small x, and there is no operator for log1p.
        series = g("Mul", x, g("Sub", g("Mul", x, -0.5), 1.0))
        t = g("Where", g("Less", g("Abs", x), 1e-5), series, g("Log", g("Sub", 1.0, x)))
    centre, constant, slope, scale = piece.shape
    d, value = g("Sub", t, centre), g.constant(constant)
    if slope.any():
        value = g("Add", value, g("Mul", d, slope))
    if scale.any():
        z = g("Mul", d, scale)
        value = g("Sub", value, g("Mul", z, z))
    return g("Where", cells.is_finite(t), value, 0.0)


#: From all of a model's forms of one type to their terms.
FORMS: dict[type[Form], Callable[[Cells, list[Any]], Iterator[str]]] = {
    Curve: lambda cells, forms: (term for form in forms for term in _curve(cells, form)),
    Linear: lambda cells, forms: (_linear(cells, form) for form in forms),
    Lookup: lambda cells, forms: (_lookup(cells, form) for form in forms),
    TokenSum: token_sums,
}
