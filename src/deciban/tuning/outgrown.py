"""Turning a column that has held only 0 and 1 into one of numbers."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from deciban.counts import Axis, Bins, CellsOf, Counts
from deciban.counts.ledger import RowsOf
from deciban.families import Normal
from deciban.model import Model, View
from deciban.tables import Batch, Coded
from deciban.tuning.grids import regridded, with_axes


def with_numbers(model: Model, names: Collection[str]) -> Model:
    """The model that reads these columns of `digits` as numbers, and keeps their counts."""
    flags = {
        c.name: Bins(c.name, (0.5,)) for c in model.schema.used if c.digits and c.name in names
    }
    if not flags:
        return model
    columns = tuple(
        replace(c, kind="number", digits=False) if c.name in flags else c
        for c in model.schema.columns
    )
    schema, recipe, counts = replace(model.schema, columns=columns), model.recipe, model.counts
    if recipe.ledger is not None:
        ledger = RowsOf(tuple((name, schema[name].kind) for name, _ in recipe.ledger.read))
        counts = replace(counts, statistics=counts.statistics | {ledger: model.ledger})
        model = replace(model, schema=schema, recipe=replace(recipe, ledger=ledger), counts=counts)
        # An update adds bins beyond a span.
        moved: dict[Axis, Axis] = {x: Bins(x.column, x.edges, span=(0, 1)) for x in flags.values()}
        return regridded(model, (with_axes(view, moved) for view in recipe.views))
    n_classes, views = len(counts.classes), {view.columns: view for view in recipe.views}
    labels = Coded(np.arange(n_classes, dtype=np.int32).repeat(2), counts.classes)
    for name, flag in flags.items():
        views[name,] = View(Normal(), (name,))
        weights = counts[CellsOf((flag,))].table[:2].T.ravel()
        rows = Batch(2 * n_classes, {name: np.tile([0.0, 1.0], n_classes)}, labels, weights)
        moments = Counts.of(rows, views[name,].measures(schema)).with_classes(counts.classes)
        counts = replace(counts, statistics=counts.statistics | moments.statistics)
    recipe = replace(recipe, views=tuple(views.values()))
    return Model(schema, recipe, counts.only(recipe.measures(schema)))
