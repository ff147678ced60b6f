"""Turning a column that has held only 0 and 1 into one of numbers."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from deciban.counts import Axis, Bins, CellsOf, Counts
from deciban.counts.ledger import RowsOf
from deciban.families import Bernoulli, Normal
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
    n_classes, views, statistics = len(counts.classes), list(recipe.views), dict(counts.statistics)
    labels = Coded(np.arange(n_classes, dtype=np.int32).repeat(2), counts.classes)
    for at, view in enumerate(views):
        if isinstance(view.family, Bernoulli) and (name := view.columns[0]) in flags:
            views[at] = View(Normal(), view.columns)
            weights = counts[CellsOf((flags[name],))].table[:2].T.ravel()
            rows = Batch(2 * n_classes, {name: np.tile([0.0, 1.0], n_classes)}, labels, weights)
            moments = Counts.of(rows, views[at].measures(schema)).with_classes(counts.classes)
            statistics |= moments.statistics
    if ledger := recipe.ledger:
        ledger = RowsOf(tuple((name, schema[name].kind) for name, _ in ledger.read))
        statistics[ledger] = model.ledger
    recipe = replace(recipe, views=tuple(views), ledger=ledger)
    counts = replace(counts, statistics=statistics).only(recipe.measures(schema))
    model = replace(model, schema=schema, recipe=recipe, counts=counts)
    # An update adds bins beyond a span.
    moved: dict[Axis, Axis] = {x: Bins(x.column, x.edges, span=(0, 1)) for x in flags.values()}
    return regridded(model, (with_axes(view, moved) for view in views)) if ledger else model
