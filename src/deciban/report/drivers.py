"""What drives a model's answers, column by column, and which way."""

from dataclasses import dataclass

import numpy as np

from deciban.counts import Bins, Levels
from deciban.forms import Form
from deciban.forms.slots import slot_names
from deciban.kernels.arrays import Floats
from deciban.model.explanations import Marker, Strength, strongest
from deciban.model.explanations.value_counts import ColumnCounts, ValueCounts

_MOST_VALUES = 6
_RANGES = 5
# A value of a smaller share of the rows is too thin a ground for a headline.
_THIN = 0.02


@dataclass(frozen=True)
class Value:
    """A level or a range, and the `rate` of one class among its training rows."""

    name: str
    rows: float
    position: int
    rate: float
    overall: float


@dataclass(frozen=True)
class Driver:
    """A column with its part of all the evidence, and its values or its words."""

    column: str
    share: float
    values: list[Value]
    words: list[Marker]
    #: Whether the rates are those of a fitted distribution, and were not counted.
    fitted: bool = False

    @property
    def extremes(self) -> tuple[Value, Value] | None:
        """The values that raise and lower their class's rate most, among those that are common."""
        total = sum(value.rows for value in self.values)
        common = [value for value in self.values if value.rows >= _THIN * total]
        order = sorted(common, key=lambda value: value.rate - value.overall)
        return (order[-1], order[0]) if len(order) > 1 else None


def importances(ranked: list[Strength]) -> dict[str, float]:
    """Each column's mean decibans, with an equal part of those of its pairs; the largest first.

    A pair holds only what its columns say together, so neither has a better claim to it.
    """
    totals: dict[str, float] = {}
    for found in ranked:
        for name in found.columns:
            totals[name] = totals.get(name, 0.0) + found.decibans / len(found.columns)
    return dict(sorted(totals.items(), key=lambda item: -item[1]))


def _cell_counts(counted: ColumnCounts, form: Form) -> Floats | None:
    items = next(form.items(counted.model.schema, counted.model.counts), None)
    return None if items is None else items.counts


def driver(counted: ColumnCounts, name: str, share: float, positive: int | None) -> Driver:
    """The rates are of the `positive` class or, without one, of the class most raised."""
    model = counted.model
    if model.schema[name].traits.bag:
        most = max(12 // len(model.counts.classes), 3)
        words = [word for word in strongest(model, column=name, most=most) if word.decibans >= 0.05]
        return Driver(name, share, [], words)
    values = counted.values(name)
    tables = [] if values is None else [_ranges(counted, name, values)]
    # A column that counts only in pairs has no form in the scorer, but its view has.
    views = [view for view in model.recipe.views if view.columns == (name,)]
    for form in (form for view in views for form in view.forms(model.schema, model.counts)):
        is_own = len(form.axes) == 1 and (isinstance(form.axes[0], Levels) or form.axes[0].part)
        if is_own and (counts := _cell_counts(counted, form)) is not None:
            tables.append((slot_names(form.axes[0], model.schema[name]), counts))
    if not tables:
        return Driver(name, share, [], [])
    overall = model.counts.weights / model.counts.weights.sum()
    names, counts = max(tables, key=lambda table: _surprise(table[1], overall).sum())
    shown = _values(names, counts, overall, positive)
    if model.schema[name].stored == "levels":
        shown.sort(key=lambda value: value.overall - value.rate)
    return Driver(name, share, shown, [], values is not None and values.fitted)


def _surprise(counts: Floats, overall: Floats) -> Floats:
    """How much each value's rows tell about the class, less what chance would seem to tell."""
    from scipy.special import xlogy

    expected = np.outer(counts.sum(axis=1), overall).clip(1e-300)
    chance = (len(overall) - 1) / 2 * counts.any(axis=1)
    return np.asarray(xlogy(counts, counts / expected).sum(axis=1) - chance)


def _values(names: list[str], counts: Floats, overall: Floats, positive: int | None) -> list[Value]:
    rows = counts.sum(axis=1)
    filled = np.flatnonzero(rows > 1e-9 * rows.sum())
    telling = np.argsort(-_surprise(counts[filled], overall), kind="stable")
    found = []
    for i in np.sort(filled[telling[: _MOST_VALUES + (len(filled) == _MOST_VALUES + 1)]]).tolist():
        rates = counts[i] / rows[i]
        c = int((rates - overall).argmax()) if positive is None else positive
        found.append(Value(names[i], float(rows[i]), c, float(rates[c]), float(overall[c])))
    return found


def _ranges(counted: ColumnCounts, name: str, values: ValueCounts) -> tuple[list[str], Floats]:
    """A few ranges of about equal rows, and last the missing cells."""
    column, weights = counted.model.schema[name], counted.model.counts.weights
    rows = values.counts.sum(axis=1)
    ranges = ((np.cumsum(rows) - rows / 2) * _RANGES // rows.sum()).astype(np.intp)
    is_few = len(rows) <= _MOST_VALUES
    cuts = np.arange(len(rows) - 1) if is_few else np.flatnonzero(np.diff(ranges))
    bins = Bins(name, tuple(np.unique(values.edges[cuts + 1]).tolist()))
    counts = np.zeros((bins.size, len(weights)))
    np.add.at(counts, np.searchsorted(bins.edges, values.points), values.counts)
    counts[-1] = (weights - values.counts.sum(axis=0)).clip(0)
    return slot_names(bins, column), counts
