"""For whom a model fails: the levels or bands of a column, and those that do clearly worse."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise, product
from typing import Any

import numpy as np

from deciban.display.wording import spelled
from deciban.errors import DecibanError
from deciban.evaluation.base import Result, level_name
from deciban.evaluation.rows import column_of, levels_of, numbers_of
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.tables import KINDS, Notes, Source, as_source, settle_labels
from deciban.tables.names import is_name, locate
from deciban.tuning.folds import bands

#: Numbers of more values than this are cut into so many bands.
_FEW_VALUES, _BANDS = 20, 4
_MOST_LEVELS = 200
_PERIODS = 5
# A subgroup does clearly worse if it has so many rows, trails the others by this share, and
# chance would do that to any of those looked at less than once in twenty.
_FEWEST_ROWS, _NOTABLE_GAP, _CHANCE = 20, 0.05, 0.05
_MOST_COLUMNS = 200


def periods(result: Result, kind: str, notes: Notes) -> list[Any]:
    """The result for each stretch of dates or numbers: the folds, or else equal parts."""
    times: Any = result.times
    numbers, timed, found = result.folds, ~np.isnan(times), []
    if numbers is None:
        notes.count("timeless", int((~timed).sum()), "The periods leave out {n} row{s} of no time.")
        numbers = np.full(len(times), -1)
        numbers[timed] = bands(times[timed], _PERIODS)
    for kept in (numbers == at for at in np.unique(numbers[timed])):
        start, end = (KINDS[kind].value(float(x(times[kept]))) for x in (np.min, np.max))
        found.append(replace(result.take(kept), name=_span(start, end), start=start, end=end))
    return found


def _span(start: Any, end: Any) -> str:
    """Times of day are left out where it spans days."""
    ends = [spelled(start), spelled(end)]
    if not isinstance(start, float) and ends[0][:10] != ends[1][:10]:
        ends = [end[:10] for end in ends]
    return " to ".join(dict.fromkeys(ends))


def subgroups(column: Source, rows: Ints, is_category: bool = False) -> dict[Any, Flags]:
    """Which of these rows have each level of a column, or lie in each band. None is a gap."""
    levels, numbers = levels_of(column).take(rows), None
    if len(levels.values) > _FEW_VALUES and not is_category and (numbers := numbers_of(column)):
        codes, names = _banded(numbers[0][rows], numbers[1])
    elif len(levels.values) > _MOST_LEVELS:
        raise DecibanError(
            f"{column.names[0]!r} has {len(levels.values):,} levels, and the limit for subgroups "
            f"is {_MOST_LEVELS}. Name a coarser column, or merge its rare levels."
        )
    else:
        codes, names = levels.codes, settle_labels(levels.values, column)
    order = sorted(range(len(names)), key=lambda at: at if numbers else _rank(names[at]))
    found = {names[at]: codes == at for at in order} | {None: codes < 0}
    return {name: kept for name, kept in found.items() if kept.any()}


def _rank(level: Any) -> Any:
    return (0, level) if isinstance(level, int | float) else (1, str(level))


def _banded(values: Floats, kind: str) -> tuple[Ints, list[str]]:
    """Each value's band, and their names. The edges are round, and so tell of no single row."""
    present = values[~np.isnan(values)]
    numbers = bands(present, _BANDS)
    starts = np.array([present[numbers == at].min() for at in range(numbers.max() + 1)])
    step = 10.0 ** math.floor(math.log10(np.diff(starts).min() / 2)) if len(starts) > 1 else 1.0
    if kind == "date":
        step = 86_400.0 if step >= 10_000 else 1.0
    edges = np.ceil(starts[1:] / step) * step
    edges = np.unique([float(f"{edge:.15g}") for edge in edges])
    ends = [spelled(KINDS[kind].value(edge)) for edge in edges.tolist()]
    inner = [f"{low} to under {high}" for low, high in pairwise(ends)]
    names = [f"under {ends[0]}", *inner, f"{ends[-1]} and over"] if ends else ["any"]
    return np.where(np.isnan(values), -1, edges.searchsorted(values, "right")), names


def weak_subgroups(result: Result, X: Any, skip: Iterable[Any] = ()) -> list[str]:
    """A sentence on each column's worst level or band, where that does clearly worse; worst first.

    X is the data of the evaluation. Name its target and weight in `skip`. The test is Fisher's,
    with Bonferroni's allowance for every subgroup and measure that was looked at.
    """
    from scipy.stats import hypergeom

    source, tried = as_source(X).take(slice(None)), []  # It is read once, and not for each column.
    shares = {key: x for key, x in result.shares.items() if key in result.weaknesses}
    skipped = {locate(source, name) for name in skip if is_name(name)}
    for at in (x for x in range(min(len(source.names), _MOST_COLUMNS)) if x not in skipped):
        try:
            parts = subgroups(column_of(source, name := source.names[at]), result.positions)
        except DecibanError:
            continue  # Texts, ids and vectors have no subgroups.
        for (level, kept), (key, (hits, among)) in product(parts.items(), shares.items()):
            sides = [side if among is None else side & among for side in (kept, ~kept)]
            if min(side.sum() for side in sides) >= _FEWEST_ROWS:
                value, others = (result.mean(hits, side) for side in sides)
                n, m = (round(result.effective_rows(hits, side)) for side in sides)
                chance = hypergeom.cdf(round(n * value), n + m, round(n * value + m * others), n)
                how = f"{value:.0%} {result.weaknesses[key].format(result)} (of {sides[0].sum():,})"
                where = f"Where {name} is {level_name(level)}"
                tried.append((others - value, chance, name, where, f"{how}, against {others:.0%}"))
    worst: dict[str, tuple[str, str]] = {}
    for gap, chance, name, where, how in sorted(tried, key=lambda found: -found[0]):
        # Columns that repeat each other pick out the same rows.
        is_new = all(how != other for _, other in worst.values())
        if gap >= _NOTABLE_GAP and chance * len(tried) < _CHANCE and is_new:
            worst.setdefault(name, (where, how))
    return [f"{where}, {how} elsewhere." for where, how in worst.values()]
