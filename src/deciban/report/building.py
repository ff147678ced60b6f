"""The report: what goes on the page."""

import os
from typing import Any

from deciban.display.html import render, write_page
from deciban.drift import Drift, Monitor
from deciban.drift.comparing import IncomparableError
from deciban.errors import DecibanError, DecibanTypeError
from deciban.estimators import Estimator
from deciban.estimators.layers import Layer
from deciban.evaluation import Evaluation, evaluate
from deciban.evaluation.predictions import positive_class
from deciban.model.explanations import Strength
from deciban.model.explanations.value_counts import ColumnCounts
from deciban.progress import announce
from deciban.report import performance
from deciban.report.drivers import driver, importances
from deciban.report.naming import NamedClass, named_classes
from deciban.report.pictures import FAINT, pictures
from deciban.report.scoring import packed
from deciban.report.targets import layer_page
from deciban.tables import Notes, Source, as_source
from deciban.tables.names import Finder, is_name

_MOST_DRIVERS = 6
_MOST_SUSPECTS = 4
# A column with less of the evidence than this is no driver.
_LEAST_SHARE = 0.02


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
) -> list[str]:
    """Write one self-contained page about a fitted model, and return the notes that arose.

    Given rows, the page shows whether they have drifted and, if they have labels, how the model
    does on them. `positive` and `time` are as in `evaluate`. Without the `form`, the model's
    tables stay out of the page.
    """
    if not isinstance(model, Estimator):
        raise DecibanTypeError(
            f"A report needs a fitted model first, not a {type(model).__name__}."
        )
    if isinstance(model, Layer):
        page, notes = layer_page(model, X, y, sample_weight, positive=positive, time=time)
        write_page(path, page)
        return notes
    scorer = model.scorer_
    if len(scorer.classes) < 2:
        raise DecibanError(
            "The model has only one class, so there is nothing to report. Train it on two or more."
        )
    counted, ranked = ColumnCounts(model.model_), model.rank_columns()
    values: dict[str, Any] = dict.fromkeys(["result", "drift", "packed", "no_form"])
    values |= _about(model, counted, ranked, positive)
    notes = []
    if X is not None:
        source, target = as_source(X), scorer.schema.target
        if y is None and target and Finder(source.names, source.name).find(target) is not None:
            y = target
        roles = {
            key: x for key, x in {"y": y, "sample_weight": sample_weight}.items() if is_name(x)
        }
        if y is None and sample_weight is None and time is None:
            lack = f"{source.name} has no column {target!r}" if target else "No labels were given"
            notes.append(f"{lack}, so the page shows drift, and not how often the model is right.")
        else:
            options = {"sample_weight": sample_weight, "positive": positive, "time": time}
            result = evaluate(model, source, y, explain=_MOST_SUSPECTS, **options)
            values |= _performance(model, source, roles, result, values["classes"])
            notes += result.notes
        try:
            values["drift"] = _drift(model, source, roles)
        except IncomparableError as reason:
            notes.append(str(reason))
    try:
        values["packed"] = packed(counted, scorer, model.costs, ranked) if form else None
    except DecibanError as reason:
        values["no_form"] = str(reason)
        notes.append(f"{reason} The form is left out; `deciban serve` has one.")
    write_page(path, render("report.html", "deciban.report", notes=notes, **values))
    return notes


def _about(
    model: Estimator, counted: ColumnCounts, ranked: list[Strength], named: Any
) -> dict[str, Any]:
    scorer, rows = model.scorer_, model.class_count_
    classes = named_classes(scorer.classes, scorer.schema.target)
    positive = positive_class(named, scorer.classes, rows)
    importance = {name: x for name, x in importances(ranked).items() if x >= FAINT}
    shares = {name: x / sum(importance.values()) for name, x in importance.items()}
    leading = [name for name, share in shares.items() if share >= _LEAST_SHARE or len(shares) > 50]
    read = {name for form in scorer.forms for name in form.columns}
    announce("Drawing")
    return {
        "target": scorer.schema.target,
        "tuned": model.model_.recipe.tuning is not None,
        "n_rows": rows.sum(),
        "classes": classes,
        "class_rows": rows.tolist(),
        "named": {one.label: one for one in classes},
        "positive": None if positive is None else classes[positive],
        "n_inputs": len(scorer.schema.used),
        "unused": [column.name for column in scorer.schema.used if column.name not in read],
        "shares": shares,
        "drivers": [driver(counted, x, shares[x], positive) for x in leading[:_MOST_DRIVERS]],
        "pictures": pictures(counted, ranked, classes, positive),
        "priors": model.priors,
        "costs": model.costs,
        "training_notes": model.notes_,
    }


def _performance(
    model: Estimator,
    source: Source,
    roles: dict[str, Any],
    result: Evaluation,
    classes: list[NamedClass],
) -> dict[str, Any]:
    unseen = [NamedClass(label, str(label), None) for label in result.classes[len(classes) :]]
    named, cuts = {one.label: one for one in classes + unseen}, performance.accuracy_cuts(result)
    ranks = result.has_positives
    return {
        "result": result,
        "named": named,
        "overconfidence": performance.overconfidence(result),
        "reliability": performance.reliability(result),
        "confusions": performance.confusions(model, source, roles, result, named),
        "n_mistakes": result.confusion.sum() - result.confusion.trace(),
        "suspects": result.suspects(_MOST_SUSPECTS),
        "cuts": cuts,
        "coverage": performance.coverage(result, cuts),
        "recall_cuts": performance.recall_cuts(result) if ranks else None,
        "gains": performance.gains(result, named[result.positive]) if ranks else None,
    }


def _drift(model: Estimator, source: Source, roles: dict[str, Any]) -> Drift:
    """Where columns go by position, the reading must know which of them are not inputs."""
    notes = Notes()
    monitor = Monitor(model.model_, notes, len(model.described_classes))
    named = {} if model.model_.schema.named else roles
    return monitor.conclude(model.over_batches(monitor.observe, source, notes, **named))
