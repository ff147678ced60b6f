"""The scorer's forms as operators, each giving (rows, classes)."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from deciban.export.onnx.cells import Cells
from deciban.export.onnx.graph import Graph
from deciban.export.onnx.tokens import token_sums
from deciban.export.writers import by_type, gap_columns
from deciban.forms import Curve, Form, Linear, Lookup, Piece, Support, TokenSum
from deciban.kernels.arrays import Floats
from deciban.model import Scorer


def raw_scores(cells: Cells, scorer: Scorer) -> str:
    g = cells.graph
    if scorer.gaps is None:
        return _sum(cells, scorer.bias, scorer.forms)
    shares, scores = _shares(cells, scorer), g.constant(scorer.log_prior)
    for part in scorer.gaps.parts:
        factor = g("MatMul", shares, part.factors[:, None].astype(float))
        own = g("Where", g("Equal", factor, 0.0), 0.0, _sum(cells, part.offsets, part.forms))
        scores = g("Add", scores, g("Mul", own, factor))
    return scores


def _sum(cells: Cells, constants: Floats, forms: Sequence[Form]) -> str:
    g = cells.graph
    shape = g("Concat", g("Shape", cells.inputs[0], end=1), [len(constants)], axis=0)
    total = g("Expand", constants.astype(float), shape)
    for term in (x for sort, some in by_type(forms) for x in FORMS[sort](cells, some)):
        total = g("Add", total, term)
    return total


def _shares(cells: Cells, scorer: Scorer) -> str:
    """Each row's shares of the three sets of weights, as in `Gaps.shares`: (rows, 3)."""
    assert scorer.gaps is not None
    g, ramps = cells.graph, _sum(cells, scorer.gaps.starts, ())
    for column, axis, costs in gap_columns(scorer):
        if axis:
            is_gap = g("Equal", cells.slot(axis), axis.slot(None))
        elif column.stored == "text":
            is_gap = g("Equal", column.name, g.constant(""))
        else:
            is_gap = g("IsNaN", cells.read(column.name))
        ramps = g("Add", ramps, g("Where", g.column(is_gap), costs.astype(float), 0.0))
    ramps = g("Clip", ramps, 0.0, 1.0)
    important, unusual, little_known = g.several(3, "Split", ramps, axis=1, num_outputs=3)
    moved = g("Min", g("Add", important, unusual), 1.0)
    last = g("Mul", moved, little_known)
    return g("Concat", g("Sub", 1.0, moved), g("Sub", moved, last), last, axis=1)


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
