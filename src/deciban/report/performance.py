"""What labelled rows add to the page: how good it is, where it fails, and what can be automated."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from deciban.display import diagrams
from deciban.display.pictures import AGAINST, FOR, Bar, Bars, Cell, Chart, Grid, Series, shares
from deciban.display.wording import amount, share, tally
from deciban.estimators import Estimator
from deciban.evaluation import AmountEvaluation, Evaluation, TagEvaluation, Threshold, metrics
from deciban.evaluation.base import Result, figure
from deciban.evaluation.thresholds import UnreachableError
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.model.explanations import Explanation
from deciban.report.privacy import MASK, Shareable
from deciban.tables import Batch, Notes, Source
from deciban.tables.output import Table

MOST_SUSPECTS = 4
_MOST_MISTAKES, _EXAMPLES = 30, 2
_TARGETS, _MOST_TARGETS = (0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999), 4
_RECALLS = (0.5, 0.8, 0.95)
_PARTS = (0.25, 0.5, 0.75, 1.0)
_CLASSES_ACROSS = 6
#: A larger confusion matrix shows only the classes that are confused most.
_MOST_CONFUSED = 20


@dataclass(frozen=True)
class Example:
    """A row of the data, counted from 1, with what spoke for its answer."""

    row: int
    why: Explanation
    remark: str = ""


@dataclass
class Mistake:
    """One sort of wrong answer. `at` are its places among the predictions, the worst first."""

    title: str
    at: Ints
    rows: float
    remark: str
    #: What its examples are explained for and against, with the colours of those.
    question: tuple[Any, Any] = (None, None)
    colours: tuple[str, str] = (FOR, AGAINST)
    #: -1 where it is the evidence against the label that misled.
    sign: int = 1
    examples: list[Example] = field(default_factory=list)


def confusion_grid(matrix: Floats, classes: Sequence[Any]) -> Grid:
    """A (true, predicted) matrix, shaded by the share of each true class."""
    matrix, shown = np.asarray(matrix, np.float64), list(range(len(classes)))
    if len(matrix) > _MOST_CONFUSED:
        order = np.argsort(-(matrix * (1 - np.eye(len(matrix)))).ravel(), kind="stable")
        pairs = np.column_stack(np.divmod(order[: _MOST_CONFUSED**2], len(matrix)))
        shown = list(dict.fromkeys(pairs.ravel().tolist()))[:_MOST_CONFUSED]
    # Among many classes each mistake is a small share, which a root keeps visible.
    shades = np.sqrt(matrix / matrix.sum(axis=1, keepdims=True).clip(1e-300))
    cells = [
        [Cell(tally(matrix[i, j]) if matrix[i, j] else "", shades[i, j], FOR) for j in shown]
        for i in shown
    ]
    names = [str(classes[c]) for c in shown]
    return Grid("Rows by true class and answer", names, names, cells, ("True", "Predicted"))


def coverage_chart(result: Evaluation, cuts: list[Threshold]) -> Chart:
    found = result.predictions
    curve = metrics.coverage(found.probabilities, found.chosen, found.truth, found.weights)
    # The very surest rows are too few to have an accuracy worth drawing.
    shown = np.unique(curve.answered[:-1].searchsorted(np.linspace(0.04, 1, 160)))
    line = Series(curve.answered[shown], curve.accuracy[shown])
    dots = Series([x.coverage for x in cuts], [x.accuracy for x in cuts], style="dots")
    lowest = line.y.min()
    up = shares("Right among them", max(lowest - max(0.12 * (1 - lowest), 0.005), 0))
    along = shares("Rows answered, surest first")
    return Chart("The fewer it answers, the more are right", along, up, [line, dots])


def gains_chart(result: Evaluation, name: str, colour: str | None) -> Chart:
    taken, found = np.transpose([(0, 0), *((x.top, x.gain) for x in result.lift(100))])
    series = [Series([0, 1], [0, 1], style="dashed"), Series(taken, found, colour)]
    scales = shares("Rows taken, likeliest first"), shares(f"Share of all {name} found")
    return Chart("What the ranking gains", *scales, series)


def _measure_bars(about: str, parts: Sequence[tuple[str, Result]], key: str) -> Bars:
    name, style = parts[0][1].names[key]
    values = [(part, getattr(own, key), f"{own.rows:,} rows") for part, own in parts]
    bars = [Bar(part, x, figure(x, style), remark=rows) for part, x, rows in values]
    return Bars(about, bars, name)


def period_bars(result: Result, key: str | None, named: Callable[[str], str] = str) -> Bars:
    parts = [(named(period.name), period) for period in result.periods]
    return _measure_bars("Over time", parts, key or result.leading[0])


class Performance(ABC):
    """An evaluation, in the page's terms. A subclass adds what is particular to its target."""

    def __init__(
        self, result: Any, model: Estimator, shown: Shareable, source: Source, roles: dict[str, Any]
    ) -> None:
        self.result, self.found, self.shown = result, result.predictions, shown
        self._model, self._source, self._roles = model, source, roles
        outcomes = shown.outcomes
        self._names = dict(zip(outcomes.labels, outcomes.names, strict=True))
        self._colours = dict(zip(outcomes.labels, outcomes.colours, strict=True))

    def name(self, label: Any) -> str:
        """A label that the model does not know is only a cell of the data, and may be rare."""
        if label not in self._names:
            rows = sum(truth.sum() for own, truth, _ in self.found.recalls() if own == label)
            self._names[label] = str(label) if rows >= self.shown.fewest else MASK
        return self._names[label]

    def colours(self, label: Any, against: Any) -> tuple[str, str]:
        first, second = self._colours.get(label), self._colours.get(against)
        return (first, second) if first and second else (FOR, AGAINST)

    def _rows(self, among: Flags) -> float:
        return float(among.sum() if self.found.weights is None else self.found.weights[among].sum())

    def leading(self) -> list[tuple[str, str, str]]:
        """The main measures by name, each with the model and without it."""
        result, lines = self.result, []
        for key in (key for key in result.leading if getattr(result, key) is not None):
            name, style = result.names[key]
            ours, theirs = (figure(getattr(x, key), style) for x in (result, result.baseline))
            lines.append((name, ours, theirs))
        return lines

    def reliability(self) -> Chart | None:
        result: Result = self.result
        return result.reliability()

    def miscalibrated(self) -> list[Any]:
        return []

    def matrix(self) -> Grid | None:
        return None

    def suspects(self) -> list[tuple[Any, Explanation]]:
        return []

    def periods(self) -> Bars:
        return period_bars(self.result, None, self.shown.sentence)

    def breakdown(self) -> Table:
        """How well each class or tag is found."""
        lines, noun = [], self.shown.outcomes.noun
        for label, truth, given in self.found.recalls():
            right, rows, said = map(self._rows, (truth & given, truth, given))
            precision = share(right / said) if said else "never said"
            figures = tally(rows), share(right / rows), precision
            lines.append((right / (rows + said), [self.name(label), *figures]))
        headings = [noun.capitalize(), "Rows", "Found (recall)", "Right when said (precision)"]
        return Table(f"Each {noun}, weakest first", headings, [x for _, x in sorted(lines)])

    @abstractmethod
    def _mistakes(self) -> Iterator[Mistake]:
        """The commonest sorts, in any order."""

    def _remark(self, at: int) -> str:
        return ""

    @cached_property
    def mistakes(self) -> list[Mistake]:
        """The commonest, with examples that are middling, and so typical."""
        listed = sorted(self._mistakes(), key=lambda one: -one.rows)[:_MOST_MISTAKES]
        picked = [x.at[max(len(x.at) - _EXAMPLES, 0) // 2 :][:_EXAMPLES] for x in listed]
        if not listed:
            return []
        rows, notes = np.unique(self.found.rows[np.concatenate(picked)]), Notes()
        taken = self._source.take(rows)
        every = Batch.concat([*self._model._over_batches(lambda x: x, taken, notes, **self._roles)])
        for mistake, own in zip(listed, picked, strict=True):
            batch = every.take(rows.searchsorted(self.found.rows[own]))
            explained = self._model.explainer(*mistake.question).explanations(batch, notes)
            mistake.examples = [
                Example(int(self.found.rows[at]) + 1, self.shown.explanation(x), self._remark(at))
                for at, x in zip(own.tolist(), explained, strict=True)
            ]
        return listed

    @abstractmethod
    def _doubts(self) -> Floats:
        """For each row, how unsure the model was, as far as it could know."""

    @cached_property
    def surest(self) -> Bars:
        """The main measure on ever more of the rows, the surest first."""
        ranks = self._doubts().argsort(kind="stable").argsort() / self.result.rows
        names = {part: f"The surest {part:.0%}" if part < 1 else "All rows" for part in _PARTS}
        parts = [(name, self.result.take(ranks < part)) for part, name in names.items()]
        return _measure_bars("The surest rows first", parts, self.result.leading[0])


class ClassPerformance(Performance):
    def _mistakes(self) -> Iterator[Mistake]:
        found = self.found
        for true, answer, rows in self.result.confusions(_MOST_MISTAKES):
            t, a = found.classes.index(true), found.classes.index(answer)
            at = np.flatnonzero((found.truth == t) & (found.chosen == a))
            yield Mistake(
                f"{self.name(true)} taken for {self.name(answer)}",
                at[np.argsort(-found.probabilities[at, a], kind="stable")],
                rows,
                f"{share(rows / self.result.per_class[true].rows)} of the class",
                tuple(x if x in self._colours else None for x in (answer, true)),  # type: ignore[arg-type]
                self.colours(answer, true),
            )

    def _doubts(self) -> Floats:
        return np.asarray(-self.found.probabilities.max(axis=1))

    def miscalibrated(self) -> list[Any]:
        return list(self.result.miscalibrated()[:_CLASSES_ACROSS])

    def matrix(self) -> Grid | None:
        names = list(map(self.name, self.result.classes))
        is_small = len(names) <= _CLASSES_ACROSS
        return confusion_grid(self.result.confusion, names) if is_small else None

    def suspects(self) -> list[tuple[Any, Explanation]]:
        found = self.result.suspects(MOST_SUSPECTS)
        return [(x, self.shown.explanation(x.explanation)) for x in found if x.explanation]

    @cached_property
    def cuts(self) -> list[tuple[float, Threshold | None]]:
        """The next few round targets above the accuracy, up to the first that is out of reach."""
        cuts: list[tuple[float, Threshold | None]] = []
        for wanted in [x for x in _TARGETS if x > self.result.accuracy][:_MOST_TARGETS]:
            try:
                cuts.append((wanted, self.result.threshold(accuracy=wanted)))
            except UnreachableError:
                return [*cuts, (wanted, None)]
        return cuts

    @property
    def best_cut(self) -> Threshold | None:
        """The strictest ordinary cut that leaves a fair part of the work, or else the mildest."""
        reached = [cut for _, cut in self.cuts if cut]
        fair = [cut for cut in reached if cut.wanted <= 0.95 and cut.coverage >= 0.25]
        return fair[-1] if fair else next(iter(reached), None)

    def coverage(self) -> Chart:
        return coverage_chart(self.result, [cut for _, cut in self.cuts if cut])

    def recall_cuts(self) -> list[Threshold]:
        with suppress(UnreachableError):
            return [self.result.threshold(recall=wanted) for wanted in _RECALLS]
        return []

    def gains(self) -> Chart:
        positive = self.result.positive
        return gains_chart(self.result, self.name(positive), self._colours.get(positive))


class TagPerformance(Performance):
    def _mistakes(self) -> Iterator[Mistake]:
        found = self.found
        for c, tag in enumerate(found.tags):
            truth, given = found.truth[:, c], found.chosen[:, c]
            sorts = [("missed", truth, -1, "have it"), ("wrongly given", given, 1, "got it")]
            for what, among, sign, whose in sorts if tag in self._colours else ():
                if len(at := np.flatnonzero(wrong := among & (truth != given))):
                    rows, at = self._rows(wrong), at[np.argsort(-sign * found.probabilities[at, c])]
                    remark = f"{share(rows / self._rows(among))} of those that {whose}"
                    title = f"{self.name(tag)} {what}"
                    yield Mistake(title, at, rows, remark, (tag, None), sign=sign)

    def _doubts(self) -> Floats:
        p = self.found.probabilities
        return np.asarray(np.where(self.found.chosen, 1 - p, p).sum(axis=1))


class AmountPerformance(Performance):
    """The mean of a few rows is too near to their own amounts, and is left out."""

    def reliability(self) -> Chart | None:
        bins = np.array(self.result.calibration())
        bins = bins[:, bins[2] >= self.shown.fewest]
        return diagrams.reliability(bins[0], bins[1], bins[2], False) if bins.size else None

    def breakdown(self) -> Table:
        lines = [
            [amount(x.predicted), amount(x.actual), share(x.coverage), tally(x.rows)]
            for x in self.result.tenths
            if x.rows >= self.shown.fewest
        ]
        headings = ["Predicted", "Actual", "Within the interval", "Rows"]
        return Table("The rows in tenths, from the lowest prediction", headings, lines)

    def _mistakes(self) -> Iterator[Mistake]:
        found = self.found
        misses = {"high": (found.low - found.truth, 1), "low": (found.truth - found.high, -1)}
        for way, (beyond, sign) in misses.items():
            if len(at := np.flatnonzero(wrong := beyond > 0)):
                error = found.mean(np.abs(found.predicted - found.truth), wrong)
                remark = f"by {amount(self.shown.number(error))} on average"
                title, at = f"The whole interval too {way}", at[np.argsort(-beyond[at])]
                yield Mistake(title, at, self._rows(wrong), remark, sign=sign)

    def _remark(self, at: int) -> str:
        truth, answer = self.found.spelled(at)
        return f"Predicted {amount(answer)} for about {amount(self.shown.number(truth, 2))}"

    def _doubts(self) -> Floats:
        return np.asarray(self.found.high - self.found.low)


PERFORMANCES: dict[type, type[Performance]] = {
    Evaluation: ClassPerformance,
    TagEvaluation: TagPerformance,
    AmountEvaluation: AmountPerformance,
}
