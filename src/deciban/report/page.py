"""The report: one page about a model of classes, of tags or of an amount."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from deciban.display.html import render, write_page
from deciban.display.pictures import AGAINST, FOR, Bar, Bars, Chart, Grid
from deciban.display.wording import amount, share
from deciban.drift import ColumnDrift, Monitor
from deciban.drift.comparing import IncomparableError
from deciban.errors import DecibanError, DecibanTypeError
from deciban.estimators import Estimator
from deciban.evaluation import Evaluation, Threshold, evaluate
from deciban.evaluation.base import Mistake
from deciban.evaluation.classes import positive_class
from deciban.evaluation.subgroups import weak_subgroups
from deciban.model.explanations import Explanation
from deciban.model.explanations.ranking import outcomes_of
from deciban.progress import announce
from deciban.report.drivers import drivers, pictures, shares_of
from deciban.report.plots import confusion_grid, coverage_chart, gains_chart, measure_bars
from deciban.report.privacy import MASK, Shareable
from deciban.report.scoring import packed
from deciban.tables import Batch, Notes, Source, as_source
from deciban.tables.names import Finder, is_name

_MOST_SUSPECTS, _MOST_BARS = 4, 200
_MOST_MISTAKES, _EXAMPLES = 30, 2
_TARGETS, _MOST_TARGETS = (0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999), 4
_RECALLS = (0.5, 0.8, 0.95)
_PARTS = (0.25, 0.5, 0.75, 1.0)
_CLASSES_ACROSS = 6
_UNSURE = (
    "The model was saved by an earlier release, which did not count the rows of each word and "
    "level, so the page leaves out more of them than it need. Train it again to have them."
)


def write_report(
    model: Estimator,
    path: str | os.PathLike[str],
    X: Any = None,
    y: Any = None,
    *,
    sample_weight: Any = None,
    positive: Any = None,
    time: Any = None,
    form: bool = True,
    everything: bool = False,
) -> list[str]:
    """Write one self-contained page about a fitted model, and return the notes that arose.

    Given rows, the page shows whether they have drifted and, if they have labels, how the model
    does on them. `positive` and `time` are as in `evaluate`. Without the `form`, the model's
    tables stay out of the page. It holds no word, level or value of fewer than five rows, unless
    it is to hold `everything`.
    """
    if not isinstance(model, Estimator):
        given = type(model).__name__
        raise DecibanTypeError(f"A report needs a fitted model first, not a {given}.")
    model = model.snapshot()
    if len(model._scorer.classes) < 2:
        raise DecibanError(
            "The model has only one class, so there is nothing to report. Train it on two or more."
        )
    outcomes = outcomes_of(model.model_)
    if outcomes.kind == "classes":
        outcomes.positive = positive_class(positive, outcomes.labels, outcomes.weights)
    elif positive is not None:
        raise DecibanError(f"This model predicts {model.predicts}. Leave out 'positive'.")
    shown, ranked = Shareable(model.model_, outcomes, everything), model.rank_columns()
    values: dict[str, Any] = dict.fromkeys(["performance", "drift", "packed", "no_form"])
    notes: list[str] = []
    if X is not None:
        source, target = as_source(X), model.model_.schema.target
        if y is None and target and Finder(source.names, source.name).find(target) is not None:
            y = target
        roles = {k: x for k, x in {"y": y, "sample_weight": sample_weight}.items() if is_name(x)}
        if y is None and sample_weight is None and time is None:
            lack = f"{source.name} has no column {target!r}" if target else "No labels were given"
            notes.append(f"{lack}, so the page shows drift, and not how well the model does.")
        else:
            options = {"sample_weight": sample_weight, "positive": positive, "time": time}
            result = evaluate(model, source, y, explain=_MOST_SUSPECTS, **options)
            values["performance"] = Performance(result, model, shown, source, roles)
            notes += result.notes
        try:
            values |= _drift(model, shown, source, roles)
        except IncomparableError as reason:
            notes.append(str(reason))
    announce("Drawing")
    shares, read = shares_of(ranked), {name for x in model._scorer.forms for name in x.columns}
    values |= {
        "unused": [x.name for x in model.model_.schema.used if x.name not in read],
        "shares": [Bar(name, x, share(x)) for name, x in shares.items()],
        "drivers": drivers(shown, shares),
        "pictures": pictures(shown, ranked),
    }
    try:
        if form:
            values["packed"], values["is_full"] = packed(shown, model.answers(), ranked)
    except DecibanError as reason:
        values["no_form"] = str(reason)
        notes.append(f"{reason} The form is left out; `deciban serve` has one.")
    notes += [_UNSURE] * (shown.is_unsure and not everything)
    values |= {"model": model, "shown": shown, "outcomes": outcomes, "notes": notes, "Bars": Bars}
    write_page(path, render("report.html", "deciban.report", **values))
    return notes


def _drift(model: Estimator, shown: Shareable, source: Source, roles: Any) -> dict[str, Any]:
    """The rows' drift, with bars for the columns and for the estimated shares of any classes."""
    # Where columns go by position, the reading must know which of them are not inputs.
    notes, roles, outcomes = Notes(), {} if shown.model.schema.named else roles, shown.outcomes
    monitor = Monitor(shown.model, notes, len(model._described_classes))
    drift = monitor.conclude(model._over_batches(monitor.observe, source, notes, **roles))

    def remark(x: ColumnDrift) -> str:
        more = f". Far commoner now: {', '.join(map(repr, x.surging))}" * (len(x.surging) > 1)
        return shown.sentence(f"Has shifted: {x.finding}{more}") if x.shifted else ""

    mix, now, before = [], drift.class_shares, drift.training_shares
    for label, name, colour in zip(outcomes.labels, outcomes.names, outcomes.colours, strict=True):
        if label in now:
            mix.append(Bar(name, now[label], share(now[label]), colour, mark=before[label]))
    mix.sort(key=lambda bar: -bar.value)
    return {"drift": drift, "shifts": drift.bars(_MOST_BARS, remark), "mix": mix[:_MOST_BARS]}


class Example(NamedTuple):
    """A row of the data, counted from 1, with what spoke for its answer and the colours of that."""

    row: int
    why: Explanation
    colours: tuple[str, str]
    remark: str


class Performance:
    """What labelled rows add to the page. `named` is the `result` with the page's class names."""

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
        found = self.named.suspects(_MOST_SUSPECTS)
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
