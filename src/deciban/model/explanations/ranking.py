"""What a model relies on: its columns by their evidence, and the words and levels that mark.

Evidence speaks for an outcome: a class, a tag, or a lower or higher amount. Counts and scores come
as (items, classes of the counts) and leave `Outcomes` as (items, outcomes), so what describes a
whole model need not know the kind of target.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deciban.counts import Bins, CellsOf, Measure, Moments, MomentsOf, Sketch, Statistic, Tally
from deciban.counts.moments import Transform
from deciban.display.pictures import FOR, Bar, Bars, class_colours
from deciban.display.wording import amount, pushed, share, signed, title
from deciban.errors import DecibanError, suggestion
from deciban.families.options import whole
from deciban.forms import Form
from deciban.forms.base import summed_scores
from deciban.forms.terms import DECIBANS
from deciban.kernels.arrays import Flags, Floats, log
from deciban.kernels.scores import softmax
from deciban.model.decisions import position
from deciban.model.fitted import Model
from deciban.tables import Batch
from deciban.tables.amounts import Amounts
from deciban.tables.limits import FEWEST_HOLDERS
from deciban.tables.tags import EVERY, Tags

#: Odds of a million to one. Averages and pictures take stronger evidence as this strong.
OVERWHELMING = 60.0
_BEYOND_FLOATS = 2500.0
_SAYS_NOTHING = re.compile(r"yes|no|true|false|.|[-+\d.]+", re.IGNORECASE)
# In standard deviations from a class's mean. Skewed families reach far on one side.
_REACH = np.sinh(np.linspace(-3, 3, 81))


def bounded(scores: Floats, most: float = OVERWHELMING) -> Floats:
    """Scores (items, classes) in decibans below each item's best class, by at most `most`."""
    with np.errstate(invalid="ignore", over="ignore"):
        gaps = DECIBANS * (scores - scores.max(axis=1, keepdims=True))
    return np.asarray(np.nan_to_num(gaps.clip(-most)))


def against_the_rest(scores: Floats, shares: Floats) -> Floats:
    """Each class's decibans against all the others, mixed by their shares: (items, classes).

    >>> against_the_rest(np.log([[0.4, 0.1, 0.3]]), np.full(3, 1 / 3)).round(2).tolist()
    [[3.01, -5.44, 0.79]]
    """
    if len(shares) < 2:
        return np.zeros(scores.shape)
    relative = bounded(scores, _BEYOND_FLOATS)
    others = (1 - np.eye(len(shares))) * np.maximum(shares / shares.sum(), 1e-12)[:, None]
    rest = DECIBANS * log(10 ** (relative / 10) @ (others / others.sum(axis=0)))
    return np.asarray((relative - rest).clip(-OVERWHELMING, OVERWHELMING))


class Outcomes:
    """A model's classes. Of two, pictures are drawn for the `positive` one."""

    #: The kind of target, by which pages choose their words.
    kind = "classes"
    noun, unit = "class", "decibans"
    #: How evidence and a rate are written, and how a rate is said.
    signed: Callable[[float], str] = staticmethod(signed)
    spelled: Callable[[float], str] = staticmethod(share)
    claim = "{rate} are {name}"
    #: An axis of evidence reaches at least so far, so that next to none looks like it.
    notable = 1.0

    def __init__(self, model: Model, labels: list[Any] | None = None) -> None:
        self.model, self.weights, self.target = model, model.counts.weights, model.schema.target
        self.labels = labels or list(model.shown.values())
        self.colours = class_colours(len(self.labels))
        #: Whether there are two, and what speaks for one speaks against the other.
        self.are_opposed = len(self.labels) == 2 and self.kind != "tags"
        self.positive = 1 if self.are_opposed else None
        # A bare Yes or 1 says nothing, so such classes are named with the target.
        is_bare = any(_SAYS_NOTHING.fullmatch(str(label)) for label in self.labels)
        prefix = f"{self.target or self.noun.capitalize()}: " if is_bare else ""
        self.names = [f"{prefix}{label}" for label in self.labels]

    def rows(self, counts: Floats) -> Floats:
        """The rows of each item: (items,)."""
        return np.asarray(counts.sum(axis=1))

    def members(self, counts: Floats) -> Floats:
        """The rows of each item that have each outcome."""
        return counts[:, list(self.model.shown)]

    def rates(self, counts: Floats) -> Floats:
        return np.asarray(self.members(counts) / self.rows(counts).clip(1e-300)[:, None])

    def evidence(self, scores: Floats) -> Floats:
        """How far each item speaks for each outcome, in `unit`."""
        return self.members(against_the_rest(scores, self.weights))

    def strength(self, scores: Floats, counts: Floats) -> float:
        """Σ share(c)·share(d)·mean over c's rows of (score[c] - score[d]), over the pairs c ≠ d.

        What is added to a class in every row cancels out.
        """
        shares, decibans = self.weights / self.weights.sum(), bounded(scores)
        total = (counts * (decibans - (decibans @ shares)[:, None])).sum()
        return float(total / self.weights.sum() / ((1 - shares @ shares) or 1.0))


class TagOutcomes(Outcomes):
    """Each tag against its own absence."""

    kind, noun, claim = "tags", "tag", "{rate} have the tag {name}"

    def rows(self, counts: Floats) -> Floats:
        return counts[:, self.model.counts.keys.index(EVERY)]

    def evidence(self, scores: Floats) -> Floats:
        return self.members((DECIBANS * scores).clip(-OVERWHELMING, OVERWHELMING))

    def strength(self, scores: Floats, counts: Floats) -> float:
        """How much higher a tag's rows score than its others, as a mean over all tags given."""
        (tagged,), own = self.members(self.weights[None]), self.members(counts)
        rest, untagged = self.rows(counts)[:, None] - own, self.model.n_rows - tagged
        leaning = own / tagged.clip(1e-9) - rest / untagged.clip(1e-9)
        return float((self.evidence(scores) * leaning).sum(axis=0) @ tagged / (tagged.sum() or 1.0))


class AmountOutcomes(Outcomes):
    """Lower and higher than the mean. Evidence is how far an item alone moves the answer."""

    kind, noun, unit = "amount", "amount", "effect"
    signed, spelled = staticmethod(pushed), staticmethod(amount)
    claim, notable = "the mean is {rate}", 0.0

    def __init__(self, model: Model) -> None:
        target = model.schema.target or "amount"
        super().__init__(model, [f"lower {target}", f"higher {target}"])
        self._means = np.array(model.counts.classes, np.float64)

    def members(self, counts: Floats) -> Floats:
        is_higher = self._means > np.average(self._means, weights=self.weights)
        return np.asarray(counts @ np.column_stack([~is_higher, is_higher]))

    def rates(self, counts: Floats) -> Floats:
        return np.outer(counts @ self._means / self.rows(counts).clip(1e-300), np.ones(2))

    def evidence(self, scores: Floats) -> Floats:
        shares = self.weights / self.weights.sum()
        after = softmax(log(shares) + bounded(scores) / DECIBANS)
        return np.outer((after - shares) @ self._means, [-1.0, 1.0])


def outcomes_of(model: Model, in_steps: bool = False) -> Outcomes:
    """An amount is lower or higher or, `in_steps`, has those as classes that a user can name."""
    if isinstance(model.schema.target_kind, Amounts) and not in_steps:
        return AmountOutcomes(model)
    return TagOutcomes(model) if isinstance(model.schema.target_kind, Tags) else Outcomes(model)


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
        self._distributions = {v.columns: v for v in model.recipe.views if v.family.is_distribution}

    def statistics(self, name: str) -> dict[Measure[Statistic], Statistic]:
        """Those of one column alone."""
        return self._statistics.get((name,), {})

    def is_shown(self, rows: Floats) -> Flags:
        return np.asarray((rows > 1e-9 * self.model.n_rows) & (rows >= self.fewest))

    def values(self, name: str) -> ValueCounts | None:
        """The values of a number, a boolean or a date, unless no value of it was counted."""
        moments = {}
        for measure, found in self.statistics(name).items():
            if isinstance(found, Sketch) and found.table.any():
                return ValueCounts.around(found.lows / 2 + found.highs / 2, found.table)
            if isinstance(measure, CellsOf) and isinstance(found, Tally) and found.table[:-1].any():
                (axis,) = measure.axes
                if isinstance(axis, Bins) and axis.edges and not axis.part:
                    return _of_bins(axis, found.table[:-1])
            if isinstance(measure, MomentsOf) and isinstance(found, Moments) and found.rows.any():
                moments[measure.transform] = found
        view = self._distributions.get((name,))
        forms = view.forms(self.model.schema, self.model.counts) if view and moments else ()
        return _of_density(forms[0], moments) if forms else None

    def strength(self, forms: list[Form]) -> float:
        """The mean evidence of some forms of one column or pair."""
        # A level or a word of a few rows seems to tell their class, and says little about new ones.
        fewest, total = min(FEWEST_HOLDERS, self.outcomes.weights.sum() / 100), 0.0
        of_values = []
        for form in forms:
            items = None
            for items in form.items(self.model.schema, self.model.counts):
                common = items.counts.sum(axis=1) >= (fewest if items.sparse else 0)
                total += self.outcomes.strength(items.scores[common], items.counts[common])
            if items is None:
                of_values.append(form)
        if of_values and (values := self.values(of_values[0].columns[0])):
            total += self.outcomes.strength(self.scores_at(of_values, values.points), values.counts)
        return total

    def scores_at(self, forms: list[Form], points: Floats) -> Floats:
        """What the forms of one number give at these values of it: (points, classes)."""
        batch = Batch(len(points), {forms[0].columns[0]: points})
        return summed_scores(forms, batch, len(self.outcomes.weights))


def _of_bins(axis: Bins, counts: Floats) -> ValueCounts:
    inner = np.array(axis.edges)
    first, last = np.diff(inner)[[0, -1]] if len(inner) > 1 else (1.0, 1.0)
    edges = np.concatenate([[inner[0] - first], inner, [inner[-1] + last]])
    return ValueCounts(edges[:-1] / 2 + edges[1:] / 2, edges, counts, bins=axis)


def _of_density(form: Form, moments: dict[Transform, Moments]) -> ValueCounts | None:
    """The form of an unweighted distribution is its log density, read here on a grid."""
    rows = np.max([found.rows for found in moments.values()], axis=0)
    with np.errstate(all="ignore"):
        grids = []
        for transform, found in moments.items():
            deviations = np.append(found.deviations(), found.pooled().deviations())
            t = np.outer(_REACH, deviations) + np.append(found.means(), found.pooled().means())
            grids.append({"x": t, "log": np.exp(t), "log1m": -np.expm1(t)}[transform])
        masses = form.masses(np.concatenate(grids, axis=None))
    if masses is None or not (counts := masses[1] * rows).any():
        return None
    return ValueCounts.around(masses[0], counts, fitted=True)


@dataclass(frozen=True)
class Strength:
    """The mean evidence that a column, or a pair, gives for a row's own class against another."""

    columns: tuple[str, ...]
    decibans: float

    @property
    def column(self) -> str:
        return title(self.columns)


@dataclass(frozen=True)
class Marker:
    """A word, a level or a pair's cell, with its evidence for a class against the rest.

    `count` is in that class, and `total` in all.
    """

    label: Any
    column: str
    value: str
    decibans: float
    count: float
    total: float


def ranked_columns(model: Model) -> list[Strength]:
    """Every column and pair, strongest first, judged from the counts of the training rows."""
    counted = ColumnCounts(model)
    found = [Strength(names, counted.strength(forms)) for names, forms in counted.groups.items()]
    return sorted(found, key=lambda one: -round(one.decibans, 9))


def ranking_bars(columns: Sequence[Strength]) -> Bars:
    bars = [Bar(x.column, x.decibans, f"{x.decibans:,.2f}", FOR) for x in columns]
    return Bars("How much each column counts", bars, "Mean decibans for the truth")


def named_column(model: Model, name: object) -> str:
    """The name of a column that the model reads."""
    names = [column.name for column in model.schema.used]
    if str(name) not in names:
        raise DecibanError(f"The model reads no column {name!r}. {suggestion(name, names)}")
    return str(name)


def strongest(model: Model, label: Any = None, column: Any = None, most: int = 10) -> list[Marker]:
    """Up to `most` words and levels for each class, or for one, best first."""
    counted = ColumnCounts(model, outcomes_of(model, in_steps=True))
    wanted = None if label is None else [position(label, counted.outcomes.labels, "The label")]
    name = None if column is None else named_column(model, column)
    return markers(counted, name, whole(most, "most", 1), wanted)


def markers(
    counted: ColumnCounts, name: str | None, most: int, wanted: list[int] | None = None
) -> list[Marker]:
    """They are ranked by evidence × log(1 + count), and those seen only once come last."""
    model, outcomes = counted.model, counted.outcomes
    found = {c: list[tuple[float, Marker]]() for c in wanted or range(len(outcomes.labels))}
    keys = counted.groups if name is None else [(name,)]
    for key, form in [(own, form) for own in keys for form in counted.groups[own]]:
        for items in form.items(model.schema, model.counts):
            if items.spell is None:
                continue
            evidence, counts = outcomes.evidence(items.scores), outcomes.members(items.counts)
            merits, totals = evidence * np.log1p(counts), outcomes.rows(items.counts)
            for c, own in found.items():
                useful = np.flatnonzero(merits[:, c] > 1e-9)
                merit = merits[useful, c]
                merit = np.where(totals[useful] < 1.5, -1 / merit, merit)
                best = np.argsort(-merit, kind="stable")[:most]
                values = items.spell(useful[best])
                for rank, i, value in zip(merit[best], useful[best], values, strict=True):
                    figures = float(evidence[i, c]), float(counts[i, c]), float(totals[i])
                    own.append((rank, Marker(outcomes.labels[c], title(key), value, *figures)))
    return [x for own in found.values() for _, x in sorted(own, key=lambda x: -x[0])[:most]]
