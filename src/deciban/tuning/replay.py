"""Stand-ins for rows that a model has counted and does not keep.

If an update holds little but a new class, nothing in it shows where that class ends. Rows of the
absent classes are then drawn from their counts, a column at a time. Texts drawn so are too easy to
teach anything, so this is for tables of numbers and levels.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from deciban.counts import Bins, CellsOf, Counts, LevelsOf, Measure, Tally
from deciban.kernels.arrays import Ints
from deciban.model import Model
from deciban.tables import Batch, Coded
from deciban.tuning.rows import Rows

#: A class is absent if its share of the update is under this part of its share so far.
_ABSENT = 0.25
_MOST_ROWS, _MOST_PER_NEW_ROW = 3000, 10


def with_stand_ins(model: Model, rows: Rows, seed: int) -> Rows:
    """The rows of an update and, where the counts can give them, some of the absent classes."""
    counts, schema, batch = model.counts, model.schema, rows.batch
    assert batch.labels is not None
    given = np.bincount(counts.positions_of(batch.labels) + 1, rows.totals, len(counts.keys) + 1)
    absent = counts.weights * (given[1:] * model.n_rows < _ABSENT * counts.weights * given.sum())
    n_absent = absent.sum() / model.tuned.unit
    n_rows = int(min(n_absent, _MOST_ROWS, _MOST_PER_NEW_ROW * rows.size))
    sources = {m.columns[0]: m for m in reversed(counts.statistics) if _is_source(m)}
    is_plain = rows.groups is None and rows.kept is None and not schema.target_kind
    if not (n_rows and is_plain and all(column.name in sources for column in schema.used)):
        return rows
    random = np.random.default_rng(seed)
    labels = np.sort(random.choice(len(absent), n_rows, p=absent / absent.sum())).astype(np.int32)
    cells = {name: _cells(measure, counts, labels, random) for name, measure in sources.items()}
    weights = np.full(n_rows, model.tuned.unit)
    drawn = Batch(n_rows, cells, Coded(labels, counts.classes), weights)
    cells = {x: batch.columns[x] if x in batch.columns else batch.numbers(x) for x in cells}
    real = replace(rows, batch=Batch(batch.n_rows, cells, batch.labels, batch.weights))
    return Rows.concat([real, Rows(drawn, np.ones(n_rows), weights * n_absent / n_rows)])


def _is_source(measure: Measure[Any]) -> bool:
    if isinstance(measure, CellsOf):
        axis, *others = measure.axes
        return isinstance(axis, Bins) and not (others or axis.part or axis.cyclic)
    return isinstance(measure, LevelsOf)


def _items(tally: Tally, labels: Ints, random: np.random.Generator) -> Ints:
    """For each label, an item as often as its class holds it, or -1 if that holds none."""
    entries, found = tally.entries(), np.full(len(labels), -1)
    for label in np.intersect1d(labels, classes := entries.classes):
        own, counts = entries.items[classes == label], entries.counts[classes == label]
        rows = np.flatnonzero(labels == label)
        found[rows] = random.choice(own, len(rows), p=counts / counts.sum())
    return found


def _cells(measure: Any, counts: Counts, labels: Ints, random: np.random.Generator) -> Any:
    tally: Any = counts[measure]
    if isinstance(measure, CellsOf):
        axis: Any = measure.axes[0]
        edges = axis.edges or [0]
        low, high = axis.span or (min(edges) - 0.5, max(edges) + 0.5)
        ends, bins = np.array([low, *axis.edges, high, np.nan]), _items(tally, labels, random)
        return ends[bins] + random.random(len(bins)) * (ends[bins + 1] - ends[bins])
    is_filled = random.random(len(labels)) * counts.weights[labels] < tally.rows[labels]
    codes = np.where(is_filled, _items(tally, labels, random), -1)
    return Coded(codes.astype(np.int32), tally.vocabulary.words)
