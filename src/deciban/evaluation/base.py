"""What the results for classes, tags and amounts share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from deciban.display import diagrams
from deciban.display.html import notebook
from deciban.display.pictures import Chart
from deciban.display.wording import amount
from deciban.evaluation import metrics
from deciban.evaluation.rows import Labelled
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.model.explanations import Explanation
from deciban.tables import Notes, printable
from deciban.tables.output import Table

#: The rows that a share is of, and those that count for it.
Share = tuple[Flags, Flags]
Interval = tuple[float, float]
#: Each measure's name for people, and its format. None is the format of an amount.
Names = Mapping[str, tuple[str, str | None]]

#: The most rows of a table that a screen shows.
MOST_SHOWN = 30
MAYBE_LEARNED = (
    "{} cannot tell which rows it has learned. If any of these are among them, the figures "
    "flatter it, so give only new rows."
)
_JACKKNIFE_PARTS = 20


@dataclass(frozen=True, eq=False)
class Tested:
    """One model's probabilities for the labelled rows `at`, and how they become its answers."""

    at: Ints
    p: Floats
    answers: Any
    #: The share of its training rows in each class, as one row.
    prior: Floats
    #: Those of the most doubtful labels, by their row in the data.
    explanations: dict[int, Explanation]


def names_of(measures: Any) -> Names:
    """What the fields of a dataclass of measures are `Annotated` with."""
    return {one.name: one.type.__metadata__ for one in fields(measures)}  # type: ignore[union-attr]


@dataclass(frozen=True, eq=False, kw_only=True)
class Answered(ABC):
    """Answers beside the truth, for the `rows` of the data. Every array has an item for each.

    `folds` says where each row was held out, and related rows share a number in `groups`.
    """

    rows: Ints
    weights: Floats | None = None
    folds: Ints | None = None
    groups: Ints | None = None

    @abstractmethod
    def measures(self) -> Any:
        """A dataclass, where NaN is undefined on these rows, and None does not apply."""

    @abstractmethod
    def losses(self) -> Floats:
        """Each row's loss, by which two models are compared."""

    @abstractmethod
    def shares(self) -> dict[str, Share]:
        """The measures that are shares of rows."""

    @abstractmethod
    def spelled(self, at: int) -> tuple[Any, Any]:
        """One row's truth and answer, as plain values."""

    def recalls(self) -> Iterator[tuple[Any, Flags, Flags]]:
        """Each class or tag that has rows, with those rows and the ones that were given it."""
        return iter(())

    def take(self, kept: Flags | Ints) -> Self:
        """The answers for some of the rows."""
        per_row = {name: x[kept] for name, x in vars(self).items() if isinstance(x, np.ndarray)}
        return replace(self, **per_row)

    def mean(self, values: Any, among: Flags | None = None) -> float:
        """The weighted mean of a value of each row. NaN if it is `among` no rows."""
        if among is not None and not among.any():
            return math.nan
        at = slice(None) if among is None else among
        weights = None if self.weights is None else self.weights[at]
        return float(np.average(values[at], weights=weights))

    def effective_rows(self, values: Any, among: Flags | None = None) -> float:
        """How many independent, equal rows would measure that mean as well."""
        at = slice(None) if among is None else among
        weights = None if self.weights is None else self.weights[at]
        groups = None if self.groups is None else self.groups[at]
        return metrics.effective_rows(values[at], weights, groups)

    def interval(self, among: Flags, hits: Flags) -> Interval:
        """The 95% Wilson interval of a share."""
        if not among.any():
            return math.nan, math.nan
        return metrics.wilson_interval(self.mean(hits, among), self.effective_rows(hits, among))


@dataclass(frozen=True)
class Gap:
    """How far a measure differs between the levels where it is `lowest` and `highest`."""

    size: float
    lowest: Any
    highest: Any


def largest_gaps(groups: Mapping[Any, Any], measures: Any) -> dict[str, Gap]:
    """For each of the measures that some of the groups define."""
    gaps = {}
    for key in measures:
        values = {level: getattr(own, key) for level, own in groups.items()}
        if values := {level: x for level, x in values.items() if x is not None and x == x}:
            low, high = (end(values, key=values.__getitem__) for end in (min, max))
            gaps[key] = Gap(values[high] - values[low], low, high)
    return gaps


def figure(value: float, style: str | None, interval: Interval | None = None) -> str:
    """
    >>> figure(0.5, ".0%", (0.4, 0.6)), figure(1234.5, None), figure(math.nan, ".0%")
    ('50% (40% to 60%)', '1,234', 'undefined')
    """
    if math.isnan(value):
        return "undefined"
    text = amount(value) if style is None else format(value, "z" + style)
    if interval is None or math.isnan(interval[0]):
        return text
    return f"{text} ({figure(interval[0], style)} to {figure(interval[1], style)})"


def level_name(level: Any) -> str:
    return "(missing)" if level is None else str(level)


def _parts_table(title: str, noun: str, parts: Any, names: Names, intervals: bool) -> Table:
    rows = []
    for level, part in parts.items():
        ends = part.intervals if intervals else {}
        cells = [figure(getattr(part, key), x[1], ends.get(key)) for key, x in names.items()]
        rows.append([level_name(level), f"{part.rows:,}", *cells])
    return Table(title, [noun, "Rows", *(x[0] for x in names.values())], rows, most=MOST_SHOWN)


def subgroup_tables(by: str, found: Any, names: Names, shown: Any) -> list[Table]:
    """The measures `shown` for each of the `groups` of a result, and all its `gaps`."""
    shown = {key: names[key] for key in shown if key in found.gaps}
    gaps = [
        [names[key][0], figure(x.size, names[key][1]), *map(level_name, (x.lowest, x.highest))]
        for key, x in found.gaps.items()
    ]
    return [
        _parts_table(f"By {by}, with 95% intervals", by, found.groups, shown, True),
        Table("The largest gaps", ["Measure", "Gap", "Lowest in", "Highest in"], gaps, [1]),
    ]


def plain(value: Any) -> Any:
    """A value as JSON holds it: with texts for keys, and None for NaN."""
    if hasattr(value, "to_json"):
        return value.to_json()
    if hasattr(value, "__dataclass_fields__"):
        return plain(asdict(value))
    if isinstance(value, Mapping):
        return {level_name(key): plain(x) for key, x in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, float) and math.isnan(value):
        return None
    return value.isoformat() if hasattr(value, "isoformat") else value


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(ABC):
    """The measures on rows that the model had not seen, beside those of the prior alone."""

    names: ClassVar[Names]
    #: The measures that a table of periods or subgroups shows.
    leading: ClassVar[tuple[str, ...]]
    #: The measures that the overall table leaves to another.
    unlisted: ClassVar[tuple[str, ...]] = ()
    #: The name of the mean of `predictions.losses()`.
    loss: ClassVar[str] = "log loss"

    predictions: Any
    #: The same rows, answered with the prior.
    guesses: Any
    notes: list[str]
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
    def answered(
        cls, known: Labelled, parts: list[Tested], model: Any, positive: Any, notes: Notes
    ) -> tuple[Any, Any]:
        """The `predictions` and `guesses` for all the rows, which the parts share out."""

    @property
    @abstractmethod
    def summary(self) -> str:
        """The main figures, as the start of a sentence."""

    @abstractmethod
    def calibration(self) -> tuple[Floats, Floats, Floats]:
        """For each bin of like predictions: what was claimed, what was observed, and the rows."""

    @abstractmethod
    def _details(self) -> tuple[list[Table], dict[str, Any]]:
        """What this kind of target adds to the tables and to JSON."""

    @classmethod
    def of(cls, found: Answered, guesses: Answered, notes: list[str]) -> Self:
        return cls(**vars(found.measures()), predictions=found, guesses=guesses, notes=notes)

    def take(self, kept: Flags) -> Self:
        """The result for some of the rows."""
        return self.of(self.predictions.take(kept), self.guesses.take(kept), [])

    @property
    def rows(self) -> int:
        return len(self.predictions.rows)

    @property
    def n_folds(self) -> int | None:
        return None if (folds := self.predictions.folds) is None else int(folds.max()) + 1

    @cached_property
    def baseline(self) -> Any:
        """The measures of always answering the prior."""
        return self.guesses.measures()

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """Each measure's 95% interval: Wilson's for a share of rows, and else by the jackknife."""
        from scipy.special import stdtrit

        found, keys = self.predictions, self._measured
        units = np.arange(self.rows) if found.groups is None else found.groups
        distinct, units = np.unique(units, return_inverse=True)
        n = min(len(distinct), _JACKKNIFE_PARTS)
        parts, half = np.random.default_rng(0).permutation(len(distinct))[units] % n, math.nan
        if n > 1:
            others = [found.take(parts != part).measures() for part in range(n)]
            spread = np.var([[getattr(x, key) for key in keys] for x in others], axis=0)
            half = stdtrit(n - 1, 0.975) * np.sqrt((n - 1) * spread)
        values = np.array([getattr(self, key) for key in keys])
        least = [-math.inf if key in ("r2", "kappa", "cost") else 0 for key in keys]
        most = [math.inf if self.names[k][1] is None or k == "log_loss" else 1 for k in keys]
        low, high = (x.clip(least, most).tolist() for x in (values - half, values + half))
        shares = {key: found.interval(*x) for key, x in found.shares().items() if key in keys}
        return dict(zip(keys, zip(low, high, strict=True), strict=True)) | shares

    @property
    def gaps(self) -> dict[str, Gap]:
        """Each measure's largest difference between the `groups`."""
        return largest_gaps(self.groups, self.names)

    @property
    def _measured(self) -> list[str]:
        return [key for key in self.names if getattr(self, key) is not None]

    @property
    def headline(self) -> str:
        rows = f"{self.rows:,} row{'s' * (self.rows != 1)}"
        return f"{self.summary} on {rows}{self.method}{self.condition and ', '}{self.condition}."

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
            remarks.append(f"Left out are {self.n_learned:,} more, which the model had learned.")
        if self.maybe_learned:
            remarks.append(MAYBE_LEARNED.format("This model"))
        if other := self.flattered:
            remarks.append(f"{other.summary} {other.condition}.")
        return remarks + [self.unlike] * bool(self.unlike)

    def comparison(self) -> list[tuple[str, str, str]]:
        """Each measure's name, and its value for the model and for the prior alone, as text."""
        return [
            (name, figure(getattr(self, key), style), figure(getattr(self.baseline, key), style))
            for key, (name, style) in self.names.items()
            if key in self._measured and key not in self.unlisted
        ]

    def tables(self) -> list[Table]:
        """Every figure, to be read."""
        headings, rows = ["Measure", "Model", "Prior alone"], [[*x] for x in self.comparison()]
        if self.flattered:
            headings.append("Flattered")
            rows = [[*a, b[1]] for a, b in zip(rows, self.flattered.comparison(), strict=True)]
        tables = [Table("Overall", headings, rows), *self._details()[0]]
        if self.periods:
            periods = {period.name: period for period in self.periods}
            shown = {key: self.names[key] for key in self.leading if key in self._measured}
            tables.append(_parts_table("Through time", "Period", periods, shown, False))
        if self.by:
            tables += subgroup_tables(self.by, self, self.names, self.leading)
        return tables

    def to_json(self) -> dict[str, Any]:
        """Everything but the rows' own predictions, with None for an undefined measure."""

        def own(part: "Result", *more: str) -> dict[str, Any]:
            return {key: getattr(part, key) for key in (*self.names, "rows", *more)}

        found = own(self, "baseline", "condition", "in_sample", "n_learned", "unlike", "by", "gaps")
        found |= self._details()[1] | {
            "maybe_learned": self.maybe_learned,
            "folds": self.n_folds,
            "flattered": self.flattered and own(self.flattered, "condition"),
            "periods": [own(period, "start", "end") for period in self.periods],
            "groups": {level: own(x, "intervals") for level, x in self.groups.items()},
            "notes": self.notes,
        }
        return plain(found)  # type: ignore[no-any-return]

    def reliability(self) -> Chart:
        """What came true against what was predicted."""
        return diagrams.reliability(*self.calibration(), are_shares=self.loss == "log loss")

    def _repr_html_(self) -> str:
        return notebook(self.headline, *self.remarks, *self.tables(), self.reliability())

    def __repr__(self) -> str:
        rows = [("", "Model", "Prior alone"), *self.comparison()]
        width = max(len(name) for name, _, _ in rows)
        lines = [f"  {name:{width}}{ours:>11}{theirs:>13}" for name, ours, theirs in rows]
        parts = [(x.name, x) for x in self.periods] + [*self.groups.items()]
        lines += [f"  {level_name(name)}: {x.summary} on {x.rows:,}" for name, x in parts]
        notes = [f"Note: {note}" for note in self.notes]
        return "\n".join(map(printable, [self.headline, *self.remarks, *lines, *notes]))
