"""Each class's score in SQL, as a sum over the scorer's forms."""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from deciban.counts.moments import Transform
from deciban.export.sql.cells import KINDS, Cells
from deciban.export.sql.dialect import Dialect, expected
from deciban.export.sql.stages import Stages, joined
from deciban.export.sql.tokens import token_sums
from deciban.export.writers import by_type, check_writers, gap_columns
from deciban.forms import Curve, Form, Linear, Lookup, Support, TokenSum
from deciban.kernels.arrays import Floats
from deciban.model import Scorer
from deciban.tables.kinds.vector import LARGEST

# Where a subquery's columns are limited, the terms are added up after about this many names.
_NAMES_AT_ONCE = 400


def scores(sql: Dialect, stages: Stages, scorer: Scorer) -> list[str]:
    """The names of the classes' raw scores."""
    check_writers(scorer, FORMS, KINDS, sql.title)
    cells = Cells(sql, stages, scorer.schema)
    if scorer.gaps is None:
        return _sums(cells, scorer.bias, scorer.forms)
    shares, totals = _shares(cells, scorer), list(map(sql.number, scorer.log_prior))
    for part in scorer.gaps.parts:
        factor = stages.let(expected(sql, shares, part.factors))
        totals = [
            stages.let(f"{total} + CASE WHEN {factor} = 0 THEN 0 ELSE {factor} * {own} END")
            for total, own in zip(totals, _sums(cells, part.offsets, part.forms), strict=True)
        ]
    return totals


def _sums(cells: Cells, constants: Floats, forms: Sequence[Form]) -> list[str]:
    sql, stages = cells.sql, cells.stages
    sums = [[sql.number(constant)] for constant in constants]
    for terms in (x for sort, some in by_type(forms) for x in FORMS[sort](cells, some)):
        for so_far, term in zip(sums, terms, strict=True):
            so_far.append(term)
        if sql.most_columns and stages.width > _NAMES_AT_ONCE:
            sums = [[stages.let(joined(so_far))] for so_far in sums]
            stages.flush()
    return [stages.let(joined(so_far)) for so_far in sums]


def _shares(cells: Cells, scorer: Scorer) -> list[str]:
    """A row's shares of the three sets of weights, as in `Gaps.shares`."""
    assert scorer.gaps is not None
    sql, let = cells.sql, cells.stages.let
    ramps = [[sql.number(start)] for start in scorer.gaps.starts]
    for column, axis, costs in gap_columns(scorer):
        if axis:
            is_gap = f"{cells.slot(axis)} = {axis.slot(None)}"
        elif column.stored == "text":
            is_gap = f"{cells.text(column)} = ''"
        else:
            is_gap = f"{cells.read(column.name)} IS NULL"
        for terms, cost in zip(ramps, costs, strict=True):
            terms.append(f"CASE WHEN {is_gap} THEN {sql.number(cost)} ELSE 0 END")
        if sql.most_columns and cells.stages.width > _NAMES_AT_ONCE:
            ramps = [[let(joined(terms))] for terms in ramps]
            cells.stages.flush()
    important, unusual, little_known = (let(sql.clipped(joined(terms), 0, 1)) for terms in ramps)
    moved = let(f"{sql.least}({important} + {unusual}, 1)")
    return [f"(1 - {moved})", f"{moved} * (1 - {little_known})", f"{moved} * {little_known}"]


def _lookup(cells: Cells, form: Lookup) -> list[str]:
    index = cells.slot(form.axes[0])
    for axis in form.axes[1:]:
        index = cells.stages.let(f"{index} * {axis.size} + {cells.slot(axis)}")
    return [cells.sql.element(values, index) for values in form.table.T.tolist()]


def _curve(cells: Cells, form: Curve) -> list[str]:
    sql, let = cells.sql, cells.stages.let
    x = cells.read(form.column)
    if form.support != Support():
        x = let(f"CASE WHEN {_holds(sql, form.support, x)} THEN {x} END")
    if form.clip:
        low, high = map(sql.exact, form.clip)
        x = let(f"CASE WHEN {x} < {low} THEN {low} WHEN {x} > {high} THEN {high} ELSE {x} END")
    pieces = []
    for piece in form.pieces:
        t = x if piece.transform == "x" else let(_logarithm(piece.transform, x))
        pieces.append([_parabola(sql, t, *shape) for shape in piece.shape.T.tolist()])
    terms = [joined(of_class) for of_class in zip(*pieces, strict=True)]
    if form.bounds is None:
        return terms
    return [
        f"CASE WHEN {x} < {sql.exact(low)} OR {x} > {sql.exact(high)} "
        f"THEN {sql.number(-math.inf)} ELSE {term} END"
        for term, (low, high) in zip(terms, form.bounds.T.tolist(), strict=True)
    ]


def _linear(cells: Cells, form: Linear) -> list[str]:
    sql, entries = cells.sql, cells.read(form.measure.column)
    usable = joined([f"abs({x}) <= {sql.number(LARGEST)}" for x in entries], " AND ")
    filled = joined([f"{x} <> 0" for x in entries], " OR ")
    present, terms = cells.stages.let(f"CASE WHEN {usable} AND {filled} THEN 1 END"), []
    for slopes, constant in zip(form.slopes.T.tolist(), form.constant.tolist(), strict=True):
        products = [f"{x} * {sql.number(slope)}" for x, slope in zip(entries, slopes, strict=True)]
        total = joined([sql.number(constant), *products])
        terms.append(cells.stages.let(f"CASE WHEN {present} = 1 THEN {total} ELSE 0 END"))
    return terms


def _holds(sql: Dialect, support: Support, x: str) -> str:
    equal = "" if support.open else "="
    tests = [f"{x} >{equal} {sql.exact(support.low)}", f"{x} <{equal} {sql.exact(support.high)}"]
    if support.whole:  # Spark's floor stops at the largest integer.
        tests.append(f"(abs({x}) > 1e18 OR {x} = floor({x}))")
    return " AND ".join(tests)


def _logarithm(transform: Transform, x: str) -> str:
    if transform == "log":
        return f"CASE WHEN {x} > 0 THEN ln({x}) END"
    # 1 - x would lose a small x, and most engines have no log1p.
    return f"CASE WHEN abs({x}) < 1e-5 THEN {x} * (2 + {x}) / -2 WHEN {x} < 1 THEN ln(1 - {x}) END"


def _parabola(
    sql: Dialect, t: str, centre: float, constant: float, slope: float, scale: float
) -> str:
    d = f"({t} - {sql.exact(centre)})" if centre else t
    value = sql.number(constant)
    if slope:
        value += f" + {sql.number(slope)} * {d}"
    if scale:
        value += f" - power({sql.number(scale)} * {d}, 2)"
    if sql.checks_range and (slope or scale):
        # The library lets a term fade to 0 or grow to infinity, where this engine would stop.
        largest = sys.float_info.max
        near = 1e-100 / max(abs(slope), abs(scale))
        far = math.sqrt(largest) / abs(scale) if scale else largest / abs(slope)
        beyond = sql.number(-math.inf) if scale else f"{sql.number(slope * math.inf)} * {d}"
        value = (
            f"CASE WHEN abs({d}) < {sql.number(near)} THEN {sql.number(constant)} "
            f"WHEN abs({d}) >= {sql.number(far)} THEN {beyond} ELSE {value} END"
        )
    return f"CASE WHEN {t} IS NULL THEN 0 ELSE {value} END"


#: From all of a model's forms of one type to their terms, each an expression per class.
FORMS: dict[type[Form], Callable[[Cells, list[Any]], Iterator[list[str]]]] = {
    Curve: lambda cells, forms: (_curve(cells, form) for form in forms),
    Linear: lambda cells, forms: (_linear(cells, form) for form in forms),
    Lookup: lambda cells, forms: (_lookup(cells, form) for form in forms),
    TokenSum: token_sums,
}
