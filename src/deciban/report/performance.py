"""What labelled rows add to the page: how good it is, where it fails, and what can be automated."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from deciban.display.pictures import AGAINST, FOR, Bar, Bars, Cell, Chart, Grid, Series, shares
from deciban.display.wording import amount, figure, tally
from deciban.errors import DecibanError
from deciban.estimators import Estimator
from deciban.evaluation import Evaluation, Threshold, metrics
from deciban.evaluation.base import Mistake, Result
from deciban.evaluation.subgroups import weak_subgroups
from deciban.kernels.arrays import Floats
from deciban.model.explanations import Explanation
from deciban.report.privacy import MASK, Shareable
from deciban.tables import Batch, Notes, Source

MOST_SUSPECTS = 4
_MOST_MISTAKES, _EXAMPLES = 30, 2
_TARGETS, _MOST_TARGETS = (0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999), 4
_RECALLS = (0.5, 0.8, 0.95)
_PARTS = (0.25, 0.5, 0.75, 1.0)
_CLASSES_ACROSS = 6
#: A larger confusion matrix shows only the classes that are confused most.
_MOST_CONFUSED = 20


class Example(NamedTuple):
    """A row of the data, counted from 1, with what spoke for its answer and the colours of that."""

    row: int
    why: Explanation
    colours: tuple[str, str]
    remark: str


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
    curve = metrics.coverage(result.probabilities, result.chosen, result.truth, result.weights)
    # The very surest rows are too few to have an accuracy worth drawing.
    shown = np.unique(curve.answered[:-1].searchsorted(np.linspace(0.04, 1, 160)))
    line = Series(curve.answered[shown], curve.accuracy[shown])
    dots = Series([x.coverage for x in cuts], [x.accuracy for x in cuts], style="dots")
    lowest = line.y.min()
    up = shares("Right among them", max(lowest - max(0.12 * (1 - lowest), 0.005), 0))
    along = shares("Rows answered, surest first")
    return Chart("The fewer it answers, the more are right", along, up, [line, dots])


def gains_chart(result: Evaluation, colour: str | None) -> Chart:
    taken, found = np.transpose([(0, 0), *((x.top, x.gain) for x in result.lift(100))])
    series = [Series([0, 1], [0, 1], style="dashed"), Series(taken, found, colour)]
    scales = shares("Rows taken, likeliest first"), shares(f"Share of all {result.positive} found")
    return Chart("What the ranking gains", *scales, series)


def measure_bars(
    about: str, parts: Sequence[Result], key: str | None = None, named: Callable[[str], str] = str
) -> Bars:
    """One measure, by default the main one, of each of some parts of a result."""
    measure, bars = parts[0].measures[key := key or parts[0].leading[0]], []
    for part in parts:
        x, rows = getattr(part, key), f"{part.rows:,} rows"
        bars.append(Bar(named(part.name), x, figure(x, measure.style), remark=rows))
    return Bars(about, bars, measure.title)


class Performance:
    """A `result` for the page. In `named`, its classes have the names that the page gives them."""

    def __init__(
        self, result: Any, model: Estimator, shown: Shareable, source: Source, roles: dict[str, Any]
    ) -> None:
        self.result, self.shown, outcomes = result, shown, shown.outcomes
        self._model, self._source, self._roles = model, source, roles
        self.weak = weak_subgroups(result, source, roles.values())
        self._colours = dict(zip(outcomes.labels, outcomes.colours, strict=True))
        # A label that the model does not know is only a cell of the data, and may be rare.
        names = {x: str(x) for x, rows, _ in result.recalls() if rows.sum() >= shown.fewest}
        names |= dict(zip(outcomes.labels, outcomes.names, strict=True))
        masked = [names.get(x, f"{MASK} {at}") for at, x in enumerate(result.classes, 1)]
        self.named = replace(result, classes=masked)
        if isinstance(result, Evaluation):
            #: The next few round accuracies, and the cuts for those that can be promised.
            self.targets = [x for x in _TARGETS if x > result.accuracy][:_MOST_TARGETS]
            self.cuts = self._reached("accuracy", self.targets)
            self.recall_cuts = self._reached("recall", _RECALLS)

    def colours(self, label: Any, against: Any) -> tuple[str, str]:
        first, second = self._colours.get(label), self._colours.get(against)
        return (first, second) if first and second else (FOR, AGAINST)

    def periods(self) -> Bars:
        return measure_bars("Over time", self.result.periods, named=self.shown.sentence)

    @cached_property
    def surest(self) -> Bars:
        """The main measure on ever more of the rows, the surest first."""
        ranks = self.result.doubts().argsort(kind="stable").argsort() / self.result.rows
        names = {part: f"The surest {part:.0%}" if part < 1 else "All rows" for part in _PARTS}
        parts = [replace(self.result.take(ranks < x), name=name) for x, name in names.items()]
        return measure_bars("The surest rows first", parts)

    @cached_property
    def mistakes(self) -> list[tuple[Mistake, float, list[Example]]]:
        """The commonest, with their rows and with examples that are middling, and so typical."""
        result, notes, found = self.result, Notes(), []
        listed = sorted(self.named.mistakes(_MOST_MISTAKES), key=lambda x: -result.total(x.at))
        if not (listed := listed[:_MOST_MISTAKES]):
            return []
        picked = [x.at[max(len(x.at) - _EXAMPLES, 0) // 2 :][:_EXAMPLES] for x in listed]
        taken = self._source.take(rows := np.unique(result.positions[np.concatenate(picked)]))
        every = Batch.concat([*self._model._over_batches(lambda x: x, taken, notes, **self._roles)])
        for mistake, own in zip(listed, picked, strict=True):
            labels = (result.classes[at] for at in mistake.question)
            explainer = self._model.explainer(*(x if x in self._colours else None for x in labels))
            batch = every.take(rows.searchsorted(result.positions[own]))
            examples = map(self._example, own.tolist(), explainer.explanations(batch, notes))
            found.append((mistake, result.total(mistake.at), list(examples)))
        return found

    def _example(self, at: int, why: Explanation) -> Example:
        (truth, answer), remark = self.result.spelled(at), ""
        if not self.result.classes:
            remark = f"Predicted {amount(answer)} for about {amount(self.shown.number(truth, 2))}"
        row, colours = int(self.result.positions[at]) + 1, self.colours(why.label, why.against)
        return Example(row, self.shown.explanation(why), colours, remark)

    # The rest is for a model of classes.

    def matrix(self) -> Grid | None:
        is_small = len(self.named.classes) <= _CLASSES_ACROSS
        return confusion_grid(self.result.confusion, self.named.classes) if is_small else None

    def suspects(self) -> list[tuple[Any, Explanation]]:
        found = self.named.suspects(MOST_SUSPECTS)
        return [(x, self.shown.explanation(x.explanation)) for x in found if x.explanation]

    def _reached(self, measure: str, targets: Iterable[float]) -> list[Threshold]:
        """The cuts for rising targets, up to the first that is out of reach."""
        cuts = []
        with suppress(DecibanError):
            for wanted in targets:
                cuts.append(self.result.threshold(**{measure: wanted}))
        return cuts

    @property
    def best_cut(self) -> Threshold | None:
        """The strictest ordinary cut that leaves a fair part of the work, or else the mildest."""
        fair = [cut for cut in self.cuts if cut.wanted <= 0.95 and cut.coverage >= 0.25]
        return fair[-1] if fair else next(iter(self.cuts), None)

    def coverage(self) -> Chart:
        return coverage_chart(self.result, self.cuts)

    def gains(self) -> Chart:
        return gains_chart(self.named, self._colours.get(self.result.positive))
