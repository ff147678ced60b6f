"""The counts, read for what evidence can speak for: a class, a tag, a lower or higher amount.

Counts and scores come as (items, classes of the counts), and leave as (items, outcomes). What
describes a whole model reads them through this, and so need not know the kind of target.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from deciban.counts import Bins, CellsOf, Measure, Moments, MomentsOf, Sketch, Statistic, Tally
from deciban.counts.moments import root
from deciban.display.pictures import class_colours
from deciban.display.wording import amount, pushed, share, signed
from deciban.forms import Form
from deciban.forms.terms import DECIBANS
from deciban.kernels.arrays import Flags, Floats, log
from deciban.kernels.scores import softmax
from deciban.model.fitted import Model
from deciban.tables.amounts import Amounts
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

    def __init__(self, model: Model, positive: int | None = None) -> None:
        self.model, self.weights = model, model.counts.weights
        self.target = model.schema.target
        self.positive = 1 if positive is None and self.are_opposed else positive

    @cached_property
    def labels(self) -> list[Any]:
        return list(self.model.shown.values())

    @property
    def are_opposed(self) -> bool:
        """Whether there are two, and what speaks for one speaks against the other."""
        return len(self.labels) == 2

    @cached_property
    def names(self) -> list[str]:
        """A bare Yes or 1 says nothing, so such classes are named with the target."""
        is_bare = any(_SAYS_NOTHING.fullmatch(str(label)) for label in self.labels)
        prefix = f"{self.target or self.noun.capitalize()}: " if is_bare else ""
        return [f"{prefix}{label}" for label in self.labels]

    @cached_property
    def colours(self) -> list[str | None]:
        return class_colours(len(self.labels))

    @property
    def of_labels(self) -> "Outcomes":
        """Those that a user can name."""
        return self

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

    def strength(self, items: Iterable[tuple[Floats, Floats]]) -> float:
        """Σ share(c)·share(d)·mean over c's rows of (score[c] - score[d]), over the pairs c ≠ d.

        Items are scores with their counts. What is added to a class in every row cancels out.
        """
        shares, total = self.weights / self.weights.sum(), 0.0
        for scores, counts in items:
            decibans = bounded(scores)
            total += float((counts * (decibans - (decibans @ shares)[:, None])).sum())
        return float(total / self.weights.sum() / ((1 - shares @ shares) or 1.0))


class TagOutcomes(Outcomes):
    """Each tag against its own absence."""

    kind, noun, claim = "tags", "tag", "{rate} have the tag {name}"
    are_opposed = False

    def rows(self, counts: Floats) -> Floats:
        return counts[:, self.model.counts.keys.index(EVERY)]

    def evidence(self, scores: Floats) -> Floats:
        return self.members((DECIBANS * scores).clip(-OVERWHELMING, OVERWHELMING))

    def strength(self, items: Iterable[tuple[Floats, Floats]]) -> float:
        """How much higher a tag's rows score than its others, as a mean over all tags given."""
        (tagged,), gaps = self.members(self.weights[None]), np.zeros(len(self.labels))
        others = self.model.n_rows - tagged
        for scores, counts in items:
            own = self.members(counts)
            rest = self.rows(counts)[:, None] - own
            leaning = own / tagged.clip(1e-9) - rest / others.clip(1e-9)
            gaps += (self.evidence(scores) * leaning).sum(axis=0)
        return float(gaps @ tagged / (tagged.sum() or 1.0))


class AmountOutcomes(Outcomes):
    """Lower and higher than the mean. Evidence is how far an item alone moves the answer."""

    kind, noun, unit = "amount", "amount", "effect"
    signed, spelled = staticmethod(pushed), staticmethod(amount)
    claim, notable = "the mean is {rate}", 0.0

    @cached_property
    def labels(self) -> list[Any]:
        return [f"{way} {self.target or 'amount'}" for way in ("lower", "higher")]

    @cached_property
    def _means(self) -> Floats:
        return np.array(self.model.counts.classes, np.float64)

    @property
    def of_labels(self) -> Outcomes:
        return Outcomes(self.model)

    def members(self, counts: Floats) -> Floats:
        is_higher = self._means > np.average(self._means, weights=self.weights)
        return np.asarray(counts @ np.column_stack([~is_higher, is_higher]))

    def rates(self, counts: Floats) -> Floats:
        return np.outer(counts @ self._means / self.rows(counts).clip(1e-300), np.ones(2))

    def evidence(self, scores: Floats) -> Floats:
        shares = self.weights / self.weights.sum()
        after = softmax(log(shares) + bounded(scores) / DECIBANS)
        return np.outer((after - shares) @ self._means, [-1.0, 1.0])


def outcomes_of(model: Model, positive: int | None = None) -> Outcomes:
    sorts: dict[type, type[Outcomes]] = {Tags: TagOutcomes, Amounts: AmountOutcomes}
    return sorts.get(type(model.schema.target_kind), Outcomes)(model, positive)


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
