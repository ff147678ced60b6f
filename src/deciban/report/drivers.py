"""What drives a model's answers, column by column, and which way."""

from dataclasses import dataclass

import numpy as np

from deciban.counts import Bins, Levels
from deciban.display.pictures import Bar, Bars
from deciban.display.wording import tally
from deciban.forms.slots import slot_names
from deciban.kernels.arrays import Floats
from deciban.model.explanations import Marker, Strength
from deciban.model.explanations.profiles import Profile, facet_title, facets, profile
from deciban.model.explanations.ranking import ValueCounts, markers
from deciban.report.privacy import Shareable

#: Less evidence than this, in decibans, is not worth a mention.
FAINT = 0.005
_MOST_DRIVERS, _MOST_VALUES, _MOST_WORDS, _MOST_PICTURES = 6, 6, 12, 20
_RANGES = 5
# A column with less of the evidence, or a value with less of the rows, makes no headline.
_THIN = 0.02


@dataclass(frozen=True)
class Value:
    """A level or a range, and the `rate` of one outcome among its training rows."""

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
    #: By the position of the outcome that they speak for.
    words: dict[int, list[Marker]]
    #: Whether the rates are those of a fitted distribution, and were not counted.
    fitted: bool = False

    @property
    def extremes(self) -> tuple[Value, Value] | None:
        """The values that raise and lower their rate most, among those that are common."""
        total = sum(value.rows for value in self.values)
        common = [value for value in self.values if value.rows >= _THIN * total]
        order = sorted(common, key=lambda value: value.rate - value.overall)
        return (order[-1], order[0]) if len(order) > 1 else None

    def bars(self, shown: Shareable) -> Bars:
        outcomes, bars = shown.outcomes, []
        for x in self.values:
            remark = f"{tally(x.rows)} rows"
            if outcomes.positive is None:
                remark = f"{outcomes.names[x.position]}, of {remark}"
            figure, colour = outcomes.spelled(x.rate), outcomes.colours[x.position]
            bars.append(Bar(x.name, x.rate, figure, colour, remark=remark, mark=x.overall))
        return Bars(self.column, bars)


def importances(ranked: list[Strength]) -> dict[str, float]:
    """Each column's mean decibans, with an equal part of those of its pairs; the largest first.

    A pair holds only what its columns say together, so neither has a better claim to it.
    """
    totals: dict[str, float] = {}
    for found in ranked:
        for name in found.columns:
            totals[name] = totals.get(name, 0.0) + found.decibans / len(found.columns)
    return dict(sorted(totals.items(), key=lambda item: -item[1]))


def shares_of(ranked: list[Strength]) -> dict[str, float]:
    """Each column's part of all the evidence, the largest first."""
    found = {name: x for name, x in importances(ranked).items() if x >= FAINT}
    total = sum(found.values())
    return {name: x / total for name, x in found.items()}


def drivers(shown: Shareable, shares: dict[str, float]) -> list[Driver]:
    leading = [name for name, x in shares.items() if x >= min(_THIN, 1 / len(shares))]
    return [_driver(shown, name, shares[name]) for name in leading[:_MOST_DRIVERS]]


def _driver(shown: Shareable, name: str, share: float) -> Driver:
    model, outcomes = shown.model, shown.outcomes
    if model.schema[name].traits.bag:
        words: dict[int, list[Marker]] = {}
        for word in markers(shown, name, max(_MOST_WORDS // len(outcomes.labels), 3)):
            if float(outcomes.signed(word.decibans).replace(",", "")):
                words.setdefault(outcomes.labels.index(word.label), []).append(word)
        return Driver(name, share, [], words)
    values = shown.values(name)
    tables = [] if values is None else [_ranges(shown, name, values)]
    # A column that counts only in pairs has no form in the scorer, but its view has.
    views = [view for view in model.recipe.views if view.columns == (name,)]
    own = [form for view in views for form in view.forms(model.schema, model.counts)]
    for form in map(shown.form, own):
        if len(form.axes) == 1 and (isinstance(form.axes[0], Levels) or form.axes[0].part):
            names = slot_names(form.axes[0], model.schema[name])
            tables += [(names, items.counts) for items in form.items(model.schema, model.counts)]
    if not tables:
        return Driver(name, share, [], {})
    names, counts = max(tables, key=lambda table: _surprise(shown, table[1]).sum())
    found = _values(shown, names, counts)
    if model.schema[name].stored == "levels":
        found.sort(key=lambda value: value.overall - value.rate)
    return Driver(name, share, found, {}, values is not None and values.fitted)


def _surprise(shown: Shareable, counts: Floats) -> Floats:
    """How much each value's rows tell about the target, less what chance would seem to tell."""
    from scipy.special import xlogy

    overall = shown.outcomes.weights / shown.outcomes.weights.sum()
    expected = np.outer(counts.sum(axis=1), overall).clip(1e-300)
    chance = (len(overall) - 1) / 2 * counts.any(axis=1)
    return np.asarray(xlogy(counts, counts / expected).sum(axis=1) - chance)


def _values(shown: Shareable, names: list[str], counts: Floats) -> list[Value]:
    """The rates are of the positive outcome or, without one, of the one that is raised most."""
    outcomes = shown.outcomes
    rows, rates = outcomes.rows(counts), outcomes.rates(counts)
    (overall,) = outcomes.rates(outcomes.weights[None])
    filled = np.flatnonzero(shown.is_shown(rows))
    telling = np.argsort(-_surprise(shown, counts[filled]), kind="stable")
    found = []
    for i in np.sort(filled[telling[: _MOST_VALUES + (len(filled) == _MOST_VALUES + 1)]]).tolist():
        c = int((rates[i] - overall).argmax()) if outcomes.positive is None else outcomes.positive
        found.append(Value(names[i], float(rows[i]), c, float(rates[i, c]), float(overall[c])))
    return found


def _ranges(shown: Shareable, name: str, values: ValueCounts) -> tuple[list[str], Floats]:
    """A few ranges of about equal rows, and last the missing cells."""
    column, weights = shown.model.schema[name], shown.outcomes.weights
    rows = shown.outcomes.rows(values.counts)
    ranges = ((np.cumsum(rows) - rows / 2) * _RANGES // rows.sum()).clip(max=_RANGES - 1)
    is_few = len(rows) <= _MOST_VALUES
    cuts = np.arange(len(rows) - 1) if is_few else np.flatnonzero(np.diff(ranges))
    bins = Bins(name, tuple(np.unique(values.edges[cuts + 1]).tolist()))
    counts = np.zeros((bins.size, len(weights)))
    np.add.at(counts, np.searchsorted(bins.edges, values.points), values.counts)
    counts[-1] = (weights - values.counts.sum(axis=0)).clip(0)
    return slot_names(bins, column), counts


def pictures(shown: Shareable, ranked: list[Strength]) -> list[tuple[str, list[str], Profile]]:
    """The strongest columns and pairs, each with its title and some remarks."""
    model, drawn = shown.model, []
    keys = [found.columns for found in ranked if shown.groups[found.columns]][:_MOST_PICTURES]
    found = [(shown.strength(own), key, own) for key in keys for own in facets(shown.groups[key])]
    for decibans, key, facet in sorted(found, key=lambda x: -x[0])[:_MOST_PICTURES]:
        if own := profile(shown, facet):
            remarks = [
                "read together" if len(key) > 1 else model.schema[key[0]].kind,
                "it corrects other columns" * (decibans <= -FAINT and model.scorer().is_tuned),
            ]
            drawn.append((facet_title(model, facet), [*filter(None, remarks), *own.remarks], own))
    return drawn
