"""Where a column's training values lay in each class, as far as the counts remember."""

from dataclasses import dataclass

import numpy as np

from deciban.counts import (
    Bins,
    CellsOf,
    Measure,
    Moments,
    MomentsOf,
    Sketch,
    Statistic,
    Tally,
)
from deciban.counts.moments import root
from deciban.forms import Form
from deciban.kernels.arrays import Flags, Floats
from deciban.model.explanations.outcomes import Outcomes, outcomes_of
from deciban.model.fitted import Model

# In standard deviations from a class's mean. Skewed families reach far on one side.
_REACH = np.sinh(np.linspace(-3, 3, 81))


@dataclass(frozen=True, eq=False)
class ValueCounts:
    """`counts[i, c]` rows of class c lay near `points[i]`, between `edges[i]` and `edges[i + 1]`.

    Where the model keeps only a few sums, the counts are those that it `fitted`.
    """

    points: Floats
    edges: Floats
    counts: Floats
    fitted: bool = False
    #: The bins that were counted, where the points are only their middles.
    bins: Bins | None = None

    @classmethod
    def around(cls, points: Floats, counts: Floats, fitted: bool = False) -> "ValueCounts":
        edges = np.concatenate([points[:1], points[:-1] / 2 + points[1:] / 2, points[-1:]])
        return cls(points, edges, counts, fitted)

    def quantiles(self, shares: list[float]) -> Floats:
        below = np.cumsum(self.counts.sum(axis=1))
        return np.asarray(self.points[below.searchsorted(np.array(shares) * below[-1])])


class ColumnCounts:
    """A model's statistics and forms, by column. What has under `fewest` rows is not shown."""

    def __init__(self, model: Model, outcomes: Outcomes | None = None) -> None:
        self.model, self.outcomes = model, outcomes or outcomes_of(model)
        self.groups, self.fewest = model.scorer().by_columns, 0.0
        self._statistics: dict[tuple[str, ...], dict[Measure[Statistic], Statistic]] = {}
        for measure, statistic in model.counts.statistics.items():
            self._statistics.setdefault(measure.columns, {})[measure] = statistic
        self._views = {v.columns: v for v in model.recipe.views if v.family.is_distribution}

    def statistics(self, name: str) -> dict[Measure[Statistic], Statistic]:
        """Those of one column alone."""
        return self._statistics.get((name,), {})

    def is_shown(self, rows: Floats) -> Flags:
        return np.asarray((rows > 1e-9 * self.model.n_rows) & (rows >= self.fewest))

    def values(self, name: str) -> ValueCounts | None:
        """The values of a number, a boolean or a date, unless no value of it was counted."""
        statistics = self.statistics(name)
        for measure, found in statistics.items():
            if isinstance(found, Sketch) and found.table.any():
                return ValueCounts.around(found.lows / 2 + found.highs / 2, found.table)
            if isinstance(measure, CellsOf) and isinstance(found, Tally) and found.table[:-1].any():
                (axis,) = measure.axes
                if isinstance(axis, Bins) and axis.edges and not axis.part:
                    return _of_bins(axis, found.table[:-1])
        moments = {
            measure: found
            for measure, found in statistics.items()
            if isinstance(measure, MomentsOf) and isinstance(found, Moments) and found.rows.any()
        }
        view = self._views.get((name,))
        forms = view.forms(self.model.schema, self.model.counts) if view else ()
        return _of_density(forms[0], moments) if forms and moments else None


def _of_bins(axis: Bins, counts: Floats) -> ValueCounts:
    inner = np.array(axis.edges)
    first, last = np.diff(inner)[[0, -1]] if len(inner) > 1 else (1.0, 1.0)
    edges = np.concatenate([[inner[0] - first], inner, [inner[-1] + last]])
    return ValueCounts(edges[:-1] / 2 + edges[1:] / 2, edges, counts, bins=axis)


def _of_density(form: Form, moments: dict[MomentsOf, Moments]) -> ValueCounts | None:
    """The form of an unweighted distribution is its log density, read here on a grid."""
    rows = np.max([found.rows for found in moments.values()], axis=0)
    with np.errstate(all="ignore"):
        grids = []
        for measure, found in moments.items():
            squares = [*found.squares(), *found.pooled().squares()]
            weights = [*found.powers[0], found.powers[0].sum()]
            deviations = [root(s / n) if n else 0.0 for s, n in zip(squares, weights, strict=True)]
            t = np.outer(_REACH, deviations) + np.append(found.means(), found.pooled().means())
            grids.append({"x": t, "log": np.exp(t), "log1m": -np.expm1(t)}[measure.transform])
        masses = form.masses(np.concatenate(grids, axis=None))
    if masses is None or not (counts := masses[1] * rows).any():
        return None
    return ValueCounts.around(masses[0], counts, fitted=True)
