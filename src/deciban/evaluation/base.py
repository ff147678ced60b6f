"""What the results for classes, tags and amounts share. Each of those names its own measures."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from deciban.display.html import notebook
from deciban.display.pictures import Chart, Series, linear, shares
from deciban.display.wording import counted, figure, rounded_out
from deciban.evaluation import metrics
from deciban.evaluation.rows import Labelled
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.model.explanations import Explanation
from deciban.tables import Notes
from deciban.tables.output import Table, printable

#: The rows that count for a share, and those that it is of, or None if it is of all.
Share = tuple[Flags, Flags | None]
Interval = tuple[float, float]

#: The most rows of a table that a screen shows.
MOST_SHOWN = 30
MAYBE_LEARNED = (
    "{} cannot tell which rows it has learned. If any of these are among them, the figures "
    "flatter it, so give only new rows."
)
_JACKKNIFE_PARTS = 20


class Measure(cached_property[Any]):
    """A figure of a result, worked out when it is first read. NaN is undefined on its rows.

    Without a `formula` it is one of the result's `shares`, or None where that does not apply.
    Its `style` is a format, or None for an amount, and its interval stays within `limits`.
    """

    def __init__(
        self,
        title: str,
        style: str | None = ".1%",
        formula: Callable[[Any], float | None] | None = None,
        limits: Interval = (0, 1),
    ) -> None:
        super().__init__(formula or self._share)
        self.title, self.style, self.limits = title, style, limits

    def _share(self, result: Any) -> float | None:
        return result.mean(*own) if (own := result.shares.get(self.attrname)) else None


class Tested(NamedTuple):
    """One model's probabilities for the labelled rows `at`, and how they become its answers."""

    at: Ints
    p: Floats
    answers: Any
    #: The share of its training rows in each class, as one row.
    prior: Floats
    #: Those of the most doubtful labels, by their row in the data.
    explanations: dict[int, Explanation]


class Predictions(NamedTuple):
    """For each labelled row: where it is in the data, its truth and answer, and its fold."""

    rows: Ints
    truth: Any
    chosen: Any
    probabilities: Any
    folds: Ints | None


class Mistake(NamedTuple):
    """One sort of wrong answer. `at` are its places among a result's rows, the worst first."""

    title: str
    at: Ints
    remark: str
    #: The positions of the classes that its rows are to be explained for and against.
    question: tuple[int, ...] = ()
    #: -1 where it is the evidence against the label that misled.
    sign: int = 1


@dataclass(frozen=True)
class Gap:
    """How far a measure differs between the levels where it is `lowest` and `highest`."""

    size: float
    lowest: Any
    highest: Any


class Figures:
    """Some `measures`, and the same for each of the `groups`."""

    groups: dict[Any, Any]

    @property
    def measures(self) -> dict[str, Measure]:
        return {key: x for key, x in vars(type(self)).items() if isinstance(x, Measure)}

    def _applying(self, keys: Iterable[str]) -> dict[str, Measure]:
        return {key: self.measures[key] for key in keys if getattr(self, key) is not None}

    @property
    def gaps(self) -> dict[str, Gap]:
        """Each measure's largest difference between the `groups`."""
        gaps = {}
        for key in self._applying(self.measures):
            values = {level: getattr(own, key) for level, own in self.groups.items()}
            if order := sorted((k for k, x in values.items() if x == x), key=values.__getitem__):
                gaps[key] = Gap(values[order[-1]] - values[order[0]], order[0], order[-1])
        return gaps

    def _table(self, title: str, noun: str, parts: dict[Any, Any], keys: Iterable[str]) -> Table:
        shown, rows = self._applying(keys), []
        for level, part in parts.items():
            ends = part.intervals if parts is self.groups else {}
            cells = [figure(getattr(part, key), x.style, ends.get(key)) for key, x in shown.items()]
            rows.append([level_name(level), f"{part.rows:,}", *cells])
        headings = [noun, "Rows", *(x.title for x in shown.values())]
        return Table(title, headings, rows, most=MOST_SHOWN)

    def _group_tables(self, by: str, keys: Iterable[str]) -> list[Table]:
        rows = []
        for key, gap in self.gaps.items():
            name, size = self.measures[key].title, figure(gap.size, self.measures[key].style)
            rows.append([name, size, level_name(gap.lowest), level_name(gap.highest)])
        gaps = Table("The largest gaps", ["Measure", "Gap", "Lowest in", "Highest in"], rows, [1])
        return [self._table(f"By {by}, with 95% intervals", by, self.groups, keys), gaps]


def level_name(level: Any) -> str:
    return "(missing)" if level is None else str(level)


def plain(value: Any) -> Any:
    """A value as JSON holds it: with texts for keys, and None for NaN."""
    if hasattr(value, "to_json"):
        return value.to_json()
    if hasattr(value, "__dataclass_fields__"):
        return plain(asdict(value))
    if isinstance(value, Mapping):
        return {level_name(key): plain(x) for key, x in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return list(map(plain, value))
    if isinstance(value, float):
        return None if math.isnan(value) else float(value)
    return value.isoformat() if hasattr(value, "isoformat") else value


@dataclass(frozen=True, eq=False, repr=False)
class Result(Figures, ABC):
    """A model's answers for rows that it had not seen, and the measures taken over them."""

    #: The measures that a table of periods or subgroups shows.
    leading: ClassVar[tuple[str, ...]]
    #: The measures that the overall table leaves to another.
    unlisted: ClassVar[tuple[str, ...]] = ()
    #: What else JSON holds.
    details: ClassVar[tuple[str, ...]]
    #: The name of the mean of `losses`.
    loss: ClassVar[str] = "log loss"
    #: The shares by which a subgroup may do worse, and how each is said of the result.
    weaknesses: ClassVar[dict[str, str]] = {"accuracy": "of the answers are right"}

    #: The classes or tags. Every array has an item for each row.
    classes: list[Any]
    truth: Any
    chosen: Any
    probabilities: Any
    #: As in `Labelled`.
    positions: Ints
    weights: Floats
    related: Ints | None = None
    folds: Ints | None = None
    times: Floats | None = None

    _: KW_ONLY
    #: The same rows, answered with the prior.
    guesses: Self | None = None
    notes: list[str] = field(default_factory=list)
    #: How the rows were held out, in words.
    method: str = ""
    #: The rows of the data that a fitted model had learned, and whether those were nearly all.
    n_learned: int = 0
    in_sample: bool = False
    #: Whether it may have learned some of these rows, since it has no record of all its own.
    maybe_learned: bool = False
    #: How a leak or a recurring person was kept out of these figures, and the result with it.
    condition: str = ""
    flattered: Self | None = None
    #: How the unlabelled rows differ from these, if they do.
    unlike: str = ""
    periods: list[Self] = field(default_factory=list)
    #: The result for each level or band of the column `by`.
    by: str | None = None
    groups: dict[Any, Self] = field(default_factory=dict)
    #: Those of a period.
    name: str = ""
    start: Any = None
    end: Any = None

    @classmethod
    @abstractmethod
    def of(cls, known: Labelled, parts: list[Tested], model: Any, notes: Notes) -> "Result":
        """The result for all the rows, which the parts share out."""

    @property
    @abstractmethod
    def shares(self) -> dict[str, Share]:
        """The measures that are shares of rows. The first is of those that are answered well."""

    @property
    @abstractmethod
    def summary(self) -> str:
        """The main figures, as the start of a sentence."""

    @abstractmethod
    def losses(self) -> Floats:
        """Each row's loss, by which two models are compared."""

    @abstractmethod
    def doubts(self) -> Floats:
        """For each row, how unsure the model was, as far as it could know."""

    @abstractmethod
    def spelled(self, at: int) -> tuple[Any, Any]:
        """One row's truth and answer, as plain values."""

    @abstractmethod
    def calibration(self) -> metrics.Reliability:
        """For each bin of like predictions: the rows, what was claimed, and what was observed."""

    @abstractmethod
    def breakdown(self, fewest: float = 0) -> Table:
        """The figures for each class, tag or range, with no mean amount of under `fewest` rows."""

    @abstractmethod
    def mistakes(self, most: int) -> Iterator[Mistake]:
        """The sorts of wrong answer in any order, of which only the `most` common are needed."""

    def recalls(self) -> Iterator[tuple[Any, Flags, Flags]]:
        """Each class or tag that has rows, with those rows and the ones that were given it."""
        return iter(())

    def take(self, kept: Flags | Ints) -> Self:
        """The result for some of the rows."""
        own = (getattr(self, one.name) for one in fields(self) if not one.kw_only)
        taken: list[Any] = [x[kept] if isinstance(x, np.ndarray) else x for x in own]
        return type(self)(*taken, guesses=self.guesses and self.guesses.take(kept))

    def total(self, among: Flags | Ints) -> float:
        """The weight of some of the rows."""
        return float(self.weights[among].sum())

    def mean(self, values: Any, among: Flags | None = None) -> float:
        """The weighted mean of a value of each row. NaN if it is `among` no rows."""
        values, weights = _among(among, values, self.weights)
        return float(np.average(values, weights=weights)) if len(values) else math.nan

    def effective_rows(self, values: Any, among: Flags | None = None) -> float:
        """How many independent, equal rows would measure that mean as well."""
        return metrics.effective_rows(*_among(among, values, self.weights, self.related))

    def interval(self, hits: Flags, among: Flags | None = None) -> Interval:
        """The 95% Wilson interval of a share."""
        if math.isnan(share := self.mean(hits, among)):
            return math.nan, math.nan
        return metrics.wilson_interval(share, self.effective_rows(hits, among))

    @property
    def rows(self) -> int:
        return len(self.positions)

    @property
    def n_folds(self) -> int | None:
        return None if self.folds is None else int(self.folds.max()) + 1

    @property
    def predictions(self) -> Predictions:
        return Predictions(self.positions, self.truth, self.chosen, self.probabilities, self.folds)

    @property
    def baseline(self) -> Self:
        """The result of always answering the prior."""
        return self.guesses or self

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """Each measure's 95% interval: Wilson's for a share of rows, and else by the jackknife."""
        from scipy.special import stdtrit

        measures, bare = self._applying(self.measures), replace(self, guesses=None)
        found = {key: self.interval(*x) for key, x in self.shares.items() if key in measures}
        keys = [key for key in measures if key not in found]
        units = np.arange(self.rows) if self.related is None else self.related
        distinct, units = np.unique(units, return_inverse=True)
        n = min(len(distinct), _JACKKNIFE_PARTS)
        parts, halves = np.random.default_rng(0).permutation(len(distinct))[units] % n, math.nan
        if n > 1:
            others = (bare.take(parts != part) for part in range(n))
            spread = np.var([[getattr(x, key) for key in keys] for x in others], axis=0)
            halves = stdtrit(n - 1, 0.975) * np.sqrt((n - 1) * spread)
        values = np.array([getattr(self, key) for key in keys])
        limits = np.transpose([measures[key].limits for key in keys])
        low, high = np.clip([values - halves, values + halves], *limits).tolist()
        return found | dict(zip(keys, zip(low, high, strict=True), strict=True))

    @property
    def headline(self) -> str:
        condition = self.condition and f", {self.condition}"
        return f"{self.summary} on {counted(self.rows, 'row')}{self.method}{condition}."

    @property
    def remarks(self) -> list[str]:
        """What must be said beside the headline."""
        remarks = []
        if self.in_sample:
            remarks.append(
                f"The model had learned {self.n_learned:,} of the rows, which would flatter it. "
                "So its settings were cross-validated on them instead."
            )
        elif self.n_learned:
            more = f"{'is' if self.n_learned == 1 else 'are'} {self.n_learned:,} more"
            remarks.append(f"Left out {more}, which the model had learned.")
        if self.maybe_learned:
            remarks.append(MAYBE_LEARNED.format("This model"))
        if other := self.flattered:
            remarks.append(f"{other.summary} {other.condition}.")
        return remarks + [self.unlike] * bool(self.unlike)

    def comparison(self, keys: Any = None) -> list[list[str]]:
        """Each measure's name, and its figure for the model, the prior and any `flattered`."""
        keys = keys or [key for key in self.measures if key not in self.unlisted]
        sides = [self, self.baseline, *filter(None, [self.flattered])]
        return [
            [measure.title, *(figure(getattr(side, key), measure.style) for side in sides)]
            for key, measure in self._applying(keys).items()
        ]

    def _details(self) -> list[Table]:
        return [self.breakdown()]

    def tables(self) -> list[Table]:
        """Every figure, to be read."""
        headings = ["Measure", "Model", "Prior alone"] + ["Flattered"] * bool(self.flattered)
        tables = [Table("Overall", headings, self.comparison()), *self._details()]
        if periods := {period.name: period for period in self.periods}:
            tables.append(self._table("Through time", "Period", periods, self.leading))
        return tables + (self._group_tables(self.by, self.leading) if self.by else [])

    def _figures(self, *more: str) -> dict[str, Any]:
        return {key: getattr(self, key) for key in (*self.measures, *more)}

    def to_json(self) -> dict[str, Any]:
        """Everything but the rows' own predictions, with None for an undefined measure."""
        about = "condition", "in_sample", "n_learned", "maybe_learned", "unlike", "by", "notes"
        found = self._figures("rows", "gaps", *about, *self.details) | {
            "baseline": self.baseline._figures(),
            "folds": self.n_folds,
            "flattered": self.flattered and self.flattered._figures("rows", "condition"),
            "periods": [period._figures("rows", "start", "end") for period in self.periods],
            "groups": {level: x._figures("rows", "intervals") for level, x in self.groups.items()},
        }
        return plain(found)  # type: ignore[no-any-return]

    def reliability(self, fewest: float = 0) -> Chart:
        """What came true against what was predicted. `fewest` is as in `breakdown`."""
        bins = np.array(self.calibration())
        rows, claimed, observed = bins if self.classes else bins[:, bins[0] >= fewest]
        low, high = rounded_out(min(*claimed, *observed), max(*claimed, *observed))
        scales = linear("Predicted", low, high), linear("Actual, on average", low, high)
        if self.classes:
            low, high = max(low - 0.08, 0), 1.0
            scales = shares("How sure it was", low), shares("How often it was right", low)
        series = [
            Series([low, high], [low, high], style="dashed"),
            Series(claimed, observed),
            Series(claimed, observed, style="dots", sizes=rows / rows.max()),
        ]
        return Chart("What it claimed, and what came true", *scales, series)

    def _repr_html_(self) -> str:
        return notebook(self.headline, *self.remarks, *self.tables(), self.reliability())

    def __repr__(self) -> str:
        rows = [["", "Model", "Prior alone"], *self.comparison()]
        width = max(len(row[0]) for row in rows)
        lines = [f"  {name:{width}}{ours:>11}{theirs:>13}" for name, ours, theirs, *_ in rows]
        parts = [(x.name, x) for x in self.periods] + [*self.groups.items()]
        lines += [f"  {level_name(name)}: {x.summary} on {x.rows:,}" for name, x in parts]
        notes = [f"Note: {note}" for note in self.notes]
        return "\n".join(map(printable, [self.headline, *self.remarks, *lines, *notes]))


def _among(kept: Flags | None, *arrays: Any) -> list[Any]:
    return [x if x is None or kept is None else x[kept] for x in arrays]
