"""Finding, among a model's counts, the best reference for each column."""

import math
from typing import Any

import numpy as np

from deciban.counts import Bins, CellsOf, LevelsOf, Measure, MomentsOf, SketchOf, TokensOf
from deciban.drift.base import Reference
from deciban.drift.items import CountedLevels, CountedTokens
from deciban.drift.numbers import BinnedNumbers, SummedNumbers
from deciban.model import Model
from deciban.tables import Column

_SKETCH_BINS = 50


def references(model: Model) -> list[Reference]:
    """One for each column of which the model has counted something, in the order of the schema.

    Their counts are in rows, whatever the scale of the training weights.
    """
    by_column: dict[tuple[str, ...], dict[Measure[Any], Any]] = {}
    for measure, statistic in model.counts.statistics.items():
        by_column.setdefault(measure.columns, {})[measure] = statistic
    unit = model.schema.unit or 1.0
    found = (_reference(c, by_column.get((c.name,), {}), unit) for c in model.schema.used)
    return [reference for reference in found if reference is not None]


def _reference(
    column: Column, statistics: dict[Measure[Any], Any], unit: float
) -> Reference | None:
    if LevelsOf(column.name) in statistics:
        return CountedLevels(column, statistics[LevelsOf(column.name)], unit)
    if tokens := [measure for measure in statistics if isinstance(measure, TokensOf)]:
        measure = min(tokens, key=lambda m: (m.tokeniser.mode == "characters", m.order))
        return CountedTokens(column, measure, statistics[measure], unit)
    if column.stored != "numbers" or not statistics:
        return None
    found = _of_numbers(column, statistics, unit)
    # New rows are later than the old, so dates always shift, and only their gaps are compared.
    return Reference(column, found.present) if column.traits.parts else found


def _of_numbers(column: Column, statistics: dict[Measure[Any], Any], unit: float) -> Reference:
    for measure, counted in statistics.items():
        if isinstance(measure, SketchOf):
            edges = counted.edges(_SKETCH_BINS)
            bins = Bins(column.name, tuple(edges.tolist()))
            return BinnedNumbers(column, bins, counted.binned(edges).sum(axis=1) / unit)
        if isinstance(measure, CellsOf):
            (axis,) = measure.axes
            if isinstance(axis, Bins) and not axis.part:
                return BinnedNumbers(column, axis, counted.table[:-1].sum(axis=1) / unit)
    moments = [m for m, x in statistics.items() if isinstance(m, MomentsOf) and x.rows.any()]
    if not moments:
        return Reference(column, max(float(x.rows.sum()) for x in statistics.values()) / unit)
    measure = min(moments, key=lambda m: m.transform != "x")
    summed = SummedNumbers(column, measure, statistics[measure].pooled(), unit)
    if summed.deviation:
        return summed
    if measure.transform != "x":
        return Reference(column, summed.present)
    constant = Bins(column.name, (math.nextafter(summed.mean, -math.inf), summed.mean))
    return BinnedNumbers(column, constant, np.array([0, summed.present, 0]))
