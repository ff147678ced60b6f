"""The report: one page about a model of classes, of tags or of an amount."""

import os
from typing import Any

from deciban.display.html import render, write_page
from deciban.display.pictures import Bar, Bars
from deciban.display.wording import share
from deciban.drift import ColumnDrift, Monitor
from deciban.drift.comparing import IncomparableError
from deciban.errors import DecibanError, DecibanTypeError
from deciban.estimators import Estimator
from deciban.evaluation import evaluate
from deciban.evaluation.classes import positive_class
from deciban.model.explanations.ranking import outcomes_of
from deciban.progress import announce
from deciban.report.drivers import drivers, pictures, shares_of
from deciban.report.performance import MOST_SUSPECTS, Performance
from deciban.report.privacy import Shareable
from deciban.report.scoring import packed
from deciban.tables import Notes, Source, as_source
from deciban.tables.names import Finder, is_name

_MOST_BARS = 200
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
            result = evaluate(model, source, y, explain=MOST_SUSPECTS, **options)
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
