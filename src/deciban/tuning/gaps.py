"""Fitting the weights for rows with gaps, by hiding cells of the rows at hand."""

from dataclasses import replace
from typing import Any

import numpy as np

from deciban.counts import CellsOf
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.model import Model
from deciban.model.gaps import missing_cells
from deciban.model.weights import Ramps
from deciban.tables import Batch
from deciban.tuning.problem import Problem, fit_weights
from deciban.tuning.stacking import Stack

#: The chances with which a row's cells are hidden, for the second and the third set of weights.
_HIDDEN = (0.1, 0.65), (0.7, 0.95)
#: The third set takes over between these shares of what is worth knowing.
_LITTLE_KNOWN = 0.45, 0.85
#: A row has left the first set once its unexpected gaps hold this share of the evidence, or once
#: its gaps are this share of the way from those of training to a row of nothing but gaps.
_IMPORTANT, _UNUSUAL = 0.15, 0.4
#: Gaps in a column are expected, and are evidence, if training had so many, and this share.
_FEWEST_GAPS, _LEAST_SHARE = 15, 0.01
#: Rows are drawn again or left out to come within these, and other views fill up to so many.
_FEWEST_ROWS, _MOST_ROWS, _MOST_VIEWS = 600, 2000, 60
#: Many classes need more, so many each, up to so many rows times classes.
_ROWS_PER_CLASS, _MOST_SCORES = 300, 4_000_000
_TOLERANCE = 3e-3


def fit_gaps(stack: Stack, factor: float = 1.0) -> tuple[Floats, Ramps | None]:
    """The second and third set of weights, (2, classes, views), and the ramps that lead to them."""
    schema, found = stack.schema, np.zeros((2, len(stack.is_class), len(stack.views)))
    columns = sorted((c for c in schema.used if c.stored != "matrix"), key=lambda c: c.name)
    if not columns or not (stack.has_biases or any(c.stored != "text" for c in columns)):
        return found, None
    random, rows = np.random.default_rng(stack.rows.seed), np.flatnonzero(stack.rows.weights)
    n_lines = len(stack.weights)
    most = max(_MOST_ROWS, min(_ROWS_PER_CLASS * n_lines, _MOST_SCORES // n_lines))
    drawn = np.sort(np.resize(random.permutation(rows), np.clip(len(rows), _FEWEST_ROWS, most)))
    problem, start, positions, bags = _problem(stack, drawn)
    problem.row_weights[:] *= min(len(rows) / len(drawn), 1)
    n_cells, spreads = len(positions) - len(bags), problem.spreads()[:, 1:]
    reads = np.zeros((len(positions), len(columns)), np.float32)
    places = {column.name: at for at, column in enumerate(columns)}
    for read, at in zip(reads, positions, strict=True):
        read[[places[name] for name in stack.views[at].columns if name in places]] = 1

    # A cell is hidden if its draw is under its row's chance. One cell of each row never is.
    missing, used = missing_cells(stack.rows.batch, columns), np.flatnonzero(reads.any(axis=0))
    draws: Any = random.random((len(used), len(drawn)), np.float32)
    draws[used[:, None] == random.integers(len(columns), size=len(drawn))] = 1.0
    draws *= ~missing.T[used].take(drawn, axis=1)
    fitted: Floats = np.where(problem.tied, start, start / 2)
    factors, worth = [], np.zeros(len(columns))
    for own, chances in zip(found, _HIDDEN, strict=True):
        is_hidden = draws < random.uniform(*chances, len(drawn)).astype(np.float32)
        is_known = reads[:, used] @ is_hidden == 0
        problem.evidence[1:] *= is_known[:, None]  # The later chances hide all that earlier did.
        fitted, _ = fit_weights(problem, fitted, _TOLERANCE)
        own[:, positions[:n_cells]] = stack.by_class(fitted, positions)[:, 1 : n_cells + 1]
        factors.append(fitted[0, n_cells + 1 :].tolist())
        moved = (np.abs(fitted[:, 1:]) * spreads).sum(axis=0)
        worth += moved * is_known.mean(axis=1) ** 0.5 @ reads

    moved = (np.abs(start[:, 1:]) * spreads).sum(axis=0)
    starts, costs = _ramps(missing, stack.rows.weights, moved @ reads / (moved.sum() or 1), worth)
    by_bag = {name: (half, few) for name, half, few in zip(bags, *factors, strict=True)}
    # Half precision is plenty for these, and is saved in a quarter of the room.
    found = (factor * found).astype(np.float16).astype(np.float64)
    costs_by_column = tuple(map(tuple, costs.tolist()))
    return found, Ramps(tuple(places), starts, costs_by_column, by_bag, min(len(rows), most))


def _problem(stack: Stack, rows: Ints) -> tuple[Problem, Floats, list[int], list[str]]:
    """The problem of some rows, its weights so far, a view for each line, and the bags' names.

    The views of a bag, a text or a vector, keep their proportions. So each is one line, at the end.
    """
    bags, cells = dict[str, list[int]](), list[int]()
    weighed = set(np.nonzero(stack.weights)[1].tolist())
    for line, at in enumerate(stack.taken, 1):
        if (column := stack.schema[stack.views[at].columns[0]]).stored in ("text", "matrix"):
            bags.setdefault(column.name, []).append(line)
        elif line in weighed or (len(cells) < _MOST_VIEWS and not stack.views[at].is_shared):
            cells.append(line)
    lines = np.array([0, *cells, *(own[0] for own in bags.values())])
    positions, is_bag = [stack.taken[at - 1] for at in lines[1:]], ~np.isin(lines, [0, *cells])
    problem = replace(stack.problem(positions), evidence=stack.evidence[lines]).take(rows)
    for evidence, own in zip(problem.evidence[len(cells) + 1 :], bags.values(), strict=True):
        evidence[:] = sum(stack.weights[:, [at]] * stack.evidence[at][:, rows] for at in own)
    problem.lowest[is_bag], problem.tied[is_bag], problem.fixed[0] = 0.0, True, True
    start = np.where(is_bag, 1.0, stack.weights[:, lines] * ~problem.fixed)
    return problem, start, positions, list(bags)


def accustomed(model: Model, batch: Batch) -> Ramps | None:
    """The model's ramps, once gaps that it has now counted often, as in these rows, are usual."""
    if model.weights is None or (ramps := model.weights.ramps) is None:
        return None
    if not (missing := missing_cells(batch, [model.schema[x] for x in ramps.columns])).any():
        return ramps
    counts, n_gaps = model.disjoint.counts, dict[tuple[str, ...], float]()
    for measure, counted in counts.statistics.items():
        is_grid = isinstance(measure, CellsOf)
        absent = counts[measure].table[-1] if is_grid else counts.weights - counted.rows
        n_gaps.setdefault(measure.columns, absent.sum())
    is_expected = _expected(np.array([n_gaps.get((x,), 0) for x in ramps.columns]), model.n_rows)
    starts, costs = list(ramps.starts), np.array(ramps.costs)
    costs[is_expected, 0] = 0.0
    if batch.n_rows >= _FEWEST_GAPS:
        starts[1] = min(starts[1], -_usual(missing, costs[:, 1], is_expected) - 1e-9)
    return replace(ramps, starts=tuple(starts), costs=tuple(map(tuple, costs.tolist())))


def _expected(n_gaps: Floats, n_rows: float) -> Flags:
    return n_gaps >= max(_FEWEST_GAPS, _LEAST_SHARE * n_rows)


def _usual(missing: Flags, costs: Floats, is_expected: Flags) -> float:
    """The cost that the expected gaps of hardly any row exceed. A row of only gaps always does."""
    found = np.sort(missing[:, is_expected] @ costs[is_expected])
    return float(min(found[int(0.99 * (len(found) - 1))], costs.sum() - costs.min()))


def _ramps(
    missing: Flags, weights: Floats, importance: Floats, worth: Floats
) -> tuple[tuple[float, ...], Floats]:
    """The starts and the costs, from each column's share of the evidence with and without gaps."""
    n_gaps, n_rows = np.array([weights[own].sum() for own in missing.T]), weights.sum()
    is_expected = _expected(n_gaps, n_rows)
    important = np.where(is_expected, 0.0, importance / _IMPORTANT + 1e-6)
    surprises = -np.log((n_gaps / (n_rows + 1)).clip(_LEAST_SHARE))
    usual = _usual(missing, surprises, is_expected)
    reach = _UNUSUAL * (surprises.sum() - usual)
    low, high = _LITTLE_KNOWN
    worth = (worth + 1e-9) / (worth + 1e-9).sum()
    # The margin keeps rounding from moving a row that is just as unusual as training's.
    starts = 0.0, float(-usual / reach - 1e-9), -low / (high - low)
    return starts, np.column_stack([important, surprises / reach, worth / (high - low)])
