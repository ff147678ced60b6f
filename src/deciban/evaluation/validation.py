"""Measuring a model on rows that it has not seen."""

import copy
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from deciban.counts import Counts
from deciban.errors import DecibanError, DecibanTypeError, DecibanWarning, listing
from deciban.estimators import Estimator
from deciban.estimators.learning import warn_of_losses
from deciban.evaluation.folds import Labelled, group_codes, labelled, stratified_folds
from deciban.evaluation.results import Evaluation, Predictions
from deciban.families.options import whole
from deciban.kernels.arrays import Floats
from deciban.model.decisions import check_decisions, choices, cost_matrix, prior_vector
from deciban.progress import announce, listening
from deciban.tables import Notes, Source, as_source
from deciban.tables.names import is_name, locate

FOLDS = 5


def evaluate(
    model: Estimator,
    X: Any,
    y: Any = None,
    *,
    folds: int | None = None,
    group: Any = None,
    sample_weight: Any = None,
    seed: int = 0,
) -> Evaluation:
    """Measure a fitted model on new rows, or cross-validate an unfitted one. It is not changed.

    Args:
        y, sample_weight: Values, or the names of columns of X, as in `fit`.
        folds: The number of stratified folds; 5 by default. Given this or `group`, a fitted
            model lends only its arguments. Everything is learned afresh inside each fold.
        group: Values, or a column's name. The rows of one group stay in one fold, and that column
            is not learned from unless the model declares its kind.
        seed: Decides which rows share a fold.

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
    source, notes, fitted = as_source(X), Notes(), model.__sklearn_is_fitted__()
    y = model.model_.schema.target if y is None and fitted else y
    known = labelled(source, y, sample_weight, notes)
    if fitted and folds is None and group is None:
        result = _held_out(model.snapshot(), source, y, sample_weight, known, notes)
    else:
        n_folds = whole(FOLDS if folds is None else folds, "folds", 2)
        groups = None if group is None else group_codes(source, group, known.rows)
        plan = stratified_folds(known.truth, n_folds, whole(seed, "seed", 0), groups)
        empty = np.zeros((len(plan), len(known.classes)))
        found = Predictions(
            known.classes, known.rows, known.truth, plan, empty, known.weights, plan, groups
        )
        if is_name(group):
            model = _ignoring(model, source, group, [y, sample_weight])
        result = _cross_validated(model, source, y, sample_weight, found, notes)
    warn_of_losses(notes)
    return result


def _held_out(
    model: Estimator, source: Source, y: Any, weight: Any, known: Labelled, notes: Notes
) -> Evaluation:
    counts, scorer = model.model_.counts, model.scorer_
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
    positions[positions < 0] = len(counts.classes) + np.arange(len(new))
    parts = model.over_batches(
        lambda batch: scorer.probabilities(batch, notes), source, notes, y=y, sample_weight=weight
    )
    probabilities, truth = np.concatenate(list(parts)), positions[known.truth]
    padded = np.pad(probabilities, [(0, 0), (0, len(new))])
    classes, chosen = [*counts.classes, *new], model.choose(probabilities)
    found = Predictions(classes, known.rows, truth, chosen, padded, known.weights)
    in_sample = not new and any(
        np.allclose(np.bincount(truth, weights, len(classes)), counts.weights, 1e-9, 0)
        for weights in (known.weights, None)
    )
    if in_sample:
        notes.add(
            f"Each class has as many rows in {source.name} as the model was trained on. If these "
            "are its training rows, the figures flatter it: use new rows, or cross-validate."
        )
    baseline = _baseline(model, found, counts.classes, counts.weights)
    return Evaluation.of(found, baseline, notes.messages(), in_sample)


def _baseline(
    model: Estimator, found: Predictions, classes: list[Any], rows: Floats
) -> Predictions:
    """The same rows, answered with the prior."""
    prior = rows / rows.sum() if model.priors is None else prior_vector(model.priors, classes)
    chosen = choices(prior[None], cost_matrix(model.costs, classes)).repeat(len(found.rows))
    prior = np.pad(prior, (0, len(found.classes) - len(classes)))
    return replace(found, chosen=chosen, probabilities=np.tile(prior, (len(chosen), 1)))


def _unfitted(model: Estimator, **changes: Any) -> Estimator:
    return type(model)(**copy.deepcopy(model.get_params()) | changes)


def _ignoring(model: Estimator, source: Source, group: Any, roles: list[Any]) -> Estimator:
    """The model without the groups' column, whose values no held-out row shares."""
    at, taken = locate(source, group), {locate(source, role) for role in roles if is_name(role)}
    if at in taken:
        raise DecibanError(f"The group {group!r} is also the target or the weight. Name another.")
    declared: Any = model.columns or {}
    if not isinstance(declared, Mapping):
        declared = {name: declared for i, name in enumerate(source.names) if i not in {at, *taken}}
    if at in {locate(source, name) for name in declared}:
        return model
    return _unfitted(model, columns={**declared, source.names[at]: "ignore"})


def _cross_validated(
    model: Estimator, source: Source, y: Any, weight: Any, found: Predictions, notes: Notes
) -> Evaluation:
    """Fill in the probabilities of `found`, a fold at a time."""
    classes, plan = found.classes, found.folds
    assert plan is not None
    if len(classes) < 2:
        raise DecibanError(
            f"Every label is {classes[0]!r}, so there is nothing to tell apart. "
            "Give rows of two classes or more."
        )
    check_decisions(model.priors, model.costs, classes)
    order, n_folds = Counts.empty((), classes), int(plan.max()) + 1
    labels = np.fromiter(classes, object, len(classes))[found.truth]
    for fold in range(n_folds):
        announce("Cross-validating", fold / n_folds)
        train, test = plan != fold, plan == fold
        weights = weight if is_name(weight) or found.weights is None else found.weights[train]
        trained = _unfitted(model)
        with (
            listening(lambda *_: None),
            warnings.catch_warnings(action="ignore", category=DecibanWarning),
        ):
            # Naming every class keeps priors and costs valid in a fold that lacks one.
            targets = y if is_name(y) else labels[train]
            trained.partial_fit(source.take(found.rows[train]), targets, classes, weights)
            scored = _scored(trained, source.take(found.rows[test]), y, weight, notes, fold)
        found.probabilities[np.ix_(test, order.positions(trained.classes_.tolist()))] = scored
        if absent := np.setdiff1d(found.truth[test], found.truth[train]).tolist():
            names = listing(classes[c] for c in absent)
            notes.add(
                f"Every row of {names} is in one fold, so its model could not learn that class."
            )
        for message in trained.notes_ if fold == 0 else ():
            notes.add(f"In the first fold: {message}")
    found = replace(found, chosen=choices(found.probabilities, cost_matrix(model.costs, classes)))
    rows = np.bincount(found.truth, found.weights).astype(np.float64)
    return Evaluation.of(found, _baseline(model, found, classes, rows), notes.messages())


def _scored(model: Estimator, rows: Source, y: Any, weight: Any, notes: Notes, fold: int) -> Floats:
    scorer, own = model.scorer_, Notes()
    # Where columns go by position, the reading must know which of them are not inputs.
    roles = {key: x for key, x in {"y": y, "sample_weight": weight}.items() if is_name(x)}
    parts = list(model.over_batches(lambda b: scorer.probabilities(b, own), rows, own, **roles))
    for message in own.losses():
        notes.add(f"In fold {fold + 1}: {message}", lost=True)
    return np.concatenate(parts)
