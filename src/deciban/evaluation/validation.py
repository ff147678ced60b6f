"""Measuring a model on rows that it has not seen."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deciban.counts import Counts
from deciban.errors import DecibanError, DecibanTypeError, DecibanWarning, listing
from deciban.estimators import Estimator
from deciban.estimators.layers import Layer
from deciban.estimators.learning import warn_of_losses
from deciban.evaluation.folds import (
    Labelled,
    group_codes,
    labelled,
    splits,
    stratified_folds,
    unlabelled_rows,
)
from deciban.evaluation.periods import Times, by_period, period_numbers, predicts_class, read_times
from deciban.evaluation.predictions import Predictions, positive_class
from deciban.evaluation.related import copies, knowing_group
from deciban.evaluation.results import Evaluation
from deciban.evaluation.scoring import scored
from deciban.evaluation.targets import evaluate_layer
from deciban.families.options import whole
from deciban.kernels.arrays import Floats, Ints
from deciban.model.decisions import check_decisions, choices, cost_matrix, position, prior_vector
from deciban.model.explanations import Explanation
from deciban.progress import announce, listening
from deciban.tables import KINDS, Notes, Source, as_source
from deciban.tables.labels import as_known
from deciban.tables.names import is_name
from deciban.tables.targets import UNLABELLED

FOLDS = 5


@dataclass(frozen=True, eq=False)
class _Request:
    """The rows to measure on, and what is wanted of them."""

    source: Source
    y: Any
    weight: Any
    known: Labelled
    times: Times | None
    positive: Any
    n_explained: int
    notes: Notes


def evaluate(
    model: Estimator,
    X: Any,
    y: Any = None,
    *,
    folds: int | None = None,
    group: Any = None,
    time: Any = None,
    positive: Any = None,
    sample_weight: Any = None,
    seed: int = 0,
    explain: int = 20,
) -> Evaluation:
    """Measure a fitted model on new rows, or cross-validate an unfitted one. It is not changed.

    A regressor gives an `AmountEvaluation`, and a tagger a `TagEvaluation`.

    Args:
        y: The labels, or the name of their column in X, as in `fit`.
        sample_weight: The rows' weights, likewise.
        folds: The number of stratified folds; 5 by default. Given this or `group`, a fitted
            model lends only its arguments. Everything is learned afresh inside each fold.
        group: Values, or a column's name. The rows of one group stay in one fold, and that column
            is not learned from unless the model declares its kind. By default it is the model's
            own, or else a tuned model's copies and near copies stay together.
        time: Dates or numbers, or a column's name. The folds are then periods, each predicted by
            a model of the rows before it. A fitted model is measured period by period.
        positive: The class that ranking, precision and recall are about; the rarer of two.
        seed: Decides which rows share a fold.
        explain: How many of the most doubtful labels come with their evidence, in `suspects`.

    >>> from deciban import NaiveBayes
    >>> rows = {"x": [0, 1, 2, 3, 10, 11, 12, 13], "y": list("aaaabbbb")}
    >>> result = evaluate(NaiveBayes(), rows, "y", folds=2)
    >>> result.accuracy, result.baseline.accuracy
    (1.0, 0.5)
    """
    if not isinstance(model, Estimator):
        raise DecibanTypeError(
            f"evaluate takes a model first, not a {type(model).__name__}. "
            'Write, for example, evaluate(TunedNaiveBayes(), "tickets.csv", "team").'
        )
    if isinstance(model, Layer):
        if positive is not None:
            raise DecibanError(f"This model predicts {model.predicts}. Leave out 'positive'.")
        return evaluate_layer(model, X, y, sample_weight, folds, group, time, seed)  # type: ignore[return-value]
    source, notes, fitted = as_source(X), Notes(), model.__sklearn_is_fitted__()
    y = model.model_.schema.target if y is None and fitted else y
    known = labelled(source, y, sample_weight, notes)
    times = None if time is None else read_times(source, time, notes).take(known.rows)
    n_explained = whole(explain, "explain", 0)
    request = _Request(source, y, sample_weight, known, times, positive, n_explained, notes)
    if fitted and folds is None and group is None:
        result = _held_out(model.snapshot(), request)
    else:
        request = replace(request, known=known.with_classes(model.described_classes))
        request = _with_times_known(request)
        n_folds = whole(FOLDS if folds is None else folds, "folds", 2 if times is None else 1)
        group = model.get_params().get("group") if group is None else group
        groups = None if group is None else group_codes(source, group, request.known.rows)
        if group is None and times is None:
            groups = copies(model, source, y, sample_weight, request.known, n_folds, notes)
        plan = _folds(request, n_folds, whole(seed, "seed", 0), groups)
        with model.refitting() as model:
            if is_name(group) and groups is not None:
                parts = splits(plan, groups, times is not None, Notes())
                n_groups = min(len(np.unique(groups[train])) for train, _ in parts)
                model = knowing_group(model, source, group, [y, sample_weight], n_groups)
            result = _cross_validated(model, request, plan, groups)
    warn_of_losses(notes)
    return result


def _held_out(model: Estimator, request: _Request) -> Evaluation:
    counts, source, known, notes = model.model_.counts, request.source, request.known, request.notes
    positions = counts.positions(known.classes)
    new = [label for label, at in zip(known.classes, positions, strict=True) if at < 0]
    if len(new) == len(known.classes):
        raise DecibanError(
            f"The labels in {source.name} are {listing(new)}, and the model knows only "
            f"{listing(counts.classes)}. Check the target, and spell the labels as in training."
        )
    if new:
        notes.add(
            f"The model has never seen the class {listing(new)}, whose rows count as wrong.", True
        )
    positive = positive_class(request.positive, counts.classes, counts.weights)
    positions[positions < 0] = len(counts.classes) + np.arange(len(new))
    truth, roles = positions[known.truth], {"y": request.y, "sample_weight": request.weight}
    probabilities, explained = scored(model, source, truth, request.n_explained, notes, **roles)
    found = Predictions(
        [*counts.classes, *new],
        known.rows,
        truth,
        model.choose(probabilities),
        np.pad(probabilities, [(0, 0), (0, len(new))]),
        known.weights,
        positive=positive,
        explanations={int(known.rows[at]): one for at, one in explained.items()},
        n_unseen=len(new),
    )
    learned = counts.weights.copy()
    described = counts.positions(as_known(model.described_classes, counts.classes))
    learned[described[described >= 0]] -= model.model_.schema.unit or 1.0
    in_sample = not new and any(
        np.allclose(np.bincount(truth, weights, len(counts.classes)), rows, 1e-9, 0)
        for weights in (known.weights, None)
        for rows in (counts.weights, learned)
    )
    if in_sample:
        notes.add(
            f"Each class has as many rows in {source.name} as the model was trained on. If these "
            "are its training rows, the figures flatter it: use new rows, or cross-validate."
        )
    periods = []
    if request.times is not None:
        timed = ~np.isnan(request.times.values)
        notes.count("timeless", int((~timed).sum()), "The periods leave out {n} row{s} of no time.")
        times = request.times.take(timed)
        periods = by_period(found.take(timed), times, period_numbers(times.values, FOLDS))
    baseline = _baseline(model, found, counts.classes, counts.weights)
    return replace(Evaluation.of(found, baseline, notes.messages(), in_sample), periods=periods)


def _baseline(
    model: Estimator, found: Predictions, classes: list[Any], rows: Floats
) -> Predictions:
    """The same rows, answered with the prior."""
    prior = rows / rows.sum() if model.priors is None else prior_vector(model.priors, classes)
    chosen = choices(prior[None], cost_matrix(model.costs, classes)).repeat(len(found.rows))
    prior = np.pad(prior, (0, len(found.classes) - len(classes)))
    return replace(found, chosen=chosen, probabilities=np.tile(prior, (len(chosen), 1)))


def _with_times_known(request: _Request) -> _Request:
    if request.times is None:
        return request
    timed = ~np.isnan(request.times.values)
    request.notes.count("timeless", int((~timed).sum()), "Skipped {n} row{s} without a time.")
    return replace(request, known=request.known.take(timed), times=request.times.take(timed))


def _folds(request: _Request, n_folds: int, seed: int, groups: Ints | None) -> Ints:
    """The fold that tests each row. The earliest period, which only trains, is -1."""
    if request.times is None:
        return stratified_folds(request.known.truth, n_folds, seed, groups)
    periods = period_numbers(request.times.values, n_folds + 1)
    if not periods.any():
        raise DecibanError(
            "The labelled rows do not have two different times, so none comes after another. "
            "Name another column as the time, or leave it out."
        )
    return periods - 1


def _for_fold(model: Estimator, rows: Labelled) -> Estimator:
    """An unfitted copy, less the constraints for the classes that these rows lack."""
    monotone, present = model.get_params().get("monotone"), set(rows.truth.tolist())
    if not isinstance(monotone, Mapping):
        return model.unfitted()
    kept = {
        name: label
        for name, label in monotone.items()
        if position(label, rows.classes, f"monotone, for {name!r},") in present
    }
    return model.unfitted().set_params(monotone=kept)


def _trained(model: Estimator, request: _Request, rows: Labelled) -> Estimator:
    labels = np.fromiter(rows.classes, object, len(rows.classes))[rows.truth]
    at, weights = rows.rows, rows.weights
    if model.unlabelled:
        request.notes.withdraw(UNLABELLED)
        more = unlabelled_rows(request.source, request.y)
        order = np.argsort(at := np.append(at, more))
        at, labels = at[order], np.append(labels, np.full(len(more), None))[order]
        weights = None if weights is None else np.append(weights, np.ones(len(more)))[order]
    y = request.y if is_name(request.y) else labels
    weights = request.weight if is_name(request.weight) else weights
    # Naming every class keeps priors and costs valid in a fold that lacks one.
    return _for_fold(model, rows).partial_fit(request.source.take(at), y, rows.classes, weights)


def _cross_validated(
    model: Estimator, request: _Request, plan: Ints, groups: Ints | None
) -> Evaluation:
    known, times, notes = request.known, request.times, request.notes
    classes, truth = known.classes, known.truth
    if len(classes) < 2:
        raise DecibanError(
            f"Every label is {classes[0]!r}, so there is nothing to tell apart. "
            "Give rows of two classes or more."
        )
    check_decisions(model.priors, model.costs, classes)
    class_rows = np.bincount(truth, known.weights, len(classes)).astype(np.float64)
    positive = positive_class(request.positive, classes, class_rows)
    # Where columns go by the reading must know which of them are not inputs.
    roles = {
        k: x for k, x in {"y": request.y, "sample_weight": request.weight}.items() if is_name(x)
    }
    order, probabilities = Counts.empty((), classes), np.zeros((len(plan), len(classes)))
    explanations: dict[int, Explanation] = {}
    for fold, (train, test) in enumerate(splits(plan, groups, times is not None, notes)):
        announce("Cross-validating", fold / (plan.max() + 1))
        rows, own = known.rows[test], Notes()
        with (
            listening(lambda *_: None),
            warnings.catch_warnings(action="ignore", category=DecibanWarning),
        ):
            trained = _trained(model, request, known.take(train))
            labels = trained.model_.counts.positions(classes)[truth[test]]
            held_out = request.source.take(rows)
            part, explained = scored(trained, held_out, labels, request.n_explained, own, **roles)
        probabilities[np.ix_(test, order.positions(trained.classes_.tolist()))] = part
        explanations |= {int(rows[at]): one for at, one in explained.items()}
        for message in own.losses():
            notes.add(f"In fold {fold + 1}: {message}", lost=True)
        if absent := [classes[c] for c in np.setdiff1d(truth[test], truth[train]).tolist()]:
            _note_absent(absent, None if times is None else fold, notes)
        if fold == 0:
            for message in trained.notes_:
                notes.add(f"In the first fold: {message}")
            if times is None:
                _note_dates(trained, request)
    chosen = choices(probabilities, cost_matrix(model.costs, classes))
    found = Predictions(
        classes, known.rows, truth, chosen, probabilities, known.weights, plan, groups, positive
    )
    found, periods = replace(found, explanations=explanations), []
    if times is not None:
        found = found.take(plan >= 0)
        periods = by_period(found, times.take(plan >= 0), plan[plan >= 0])
        class_rows = np.bincount(found.truth, found.weights, len(classes)).astype(np.float64)
    baseline = _baseline(model, found, classes, class_rows)
    return replace(Evaluation.of(found, baseline, notes.messages()), periods=periods)


def _note_absent(classes: list[Any], period: int | None, notes: Notes) -> None:
    names = listing(classes)
    if period is None:
        notes.add(f"Every row of {names} is in one fold, so its model could not learn that class.")
    else:
        notes.add(f"No row of {names} comes before period {period + 1}, whose model lacked it.")


def _note_dates(model: Estimator, request: _Request) -> None:
    """Say where shuffling lets a model learn from the future."""
    for name, kind in model.kinds_.items():
        if not KINDS[kind].parts or name not in request.source.names:
            continue
        try:
            times = read_times(request.source, name, Notes()).take(request.known.rows)
        except DecibanError:
            continue  # It was declared a date, and is empty.
        if predicts_class(times.values, request.known.truth):
            request.notes.add(
                f"The date {name!r} predicts the class, and shuffled folds learn from the future, "
                f"so later rows may do worse. To test them, add --time {name} (time= in Python)."
            )
