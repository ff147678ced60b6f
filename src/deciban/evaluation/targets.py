"""Measuring a model of amounts or of tags on rows that it has not seen."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from deciban.errors import DecibanError, DecibanWarning, listing
from deciban.estimators.layers import Layer
from deciban.estimators.learning import labels_of, warn_of_losses
from deciban.evaluation.folds import Numbered, group_codes, splits, stratified_folds
from deciban.evaluation.periods import period_numbers, read_times
from deciban.evaluation.related import knowing_group
from deciban.evaluation.target_results import (
    AmountEvaluation,
    AmountMeasures,
    TagEvaluation,
    TagMeasures,
    per_tag,
    tenths,
)
from deciban.families.options import whole
from deciban.kernels.arrays import Floats
from deciban.model.answers import AmountAnswers, Answers, TagAnswers
from deciban.model.distributions import INTERVAL
from deciban.progress import announce, listening
from deciban.tables import Batch, Notes, Source, as_source
from deciban.tables.amounts import Amounts
from deciban.tables.names import is_name


@dataclass(frozen=True, eq=False)
class _Tested:
    """Some rows' targets, probabilities and weights, and the answers of the model that met them."""

    answers: Any
    truth: Any
    p: Floats
    weights: Floats
    #: The probabilities before any evidence, as one row.
    prior: Floats

    @classmethod
    def by(cls, model: Layer, source: Source, y: Any, weights: Any, notes: Notes) -> "_Tested":
        truth, p, weights = model.labelled(source, y, weights, notes)
        prior = model.model_.counts.weights[None] / model.model_.n_rows
        return cls(
            model.answers(), truth, p, np.ones(len(p)) if weights is None else weights, prior
        )


def evaluate_layer(
    model: Layer, X: Any, y: Any, weights: Any, folds: Any, group: Any, time: Any, seed: Any
) -> AmountEvaluation | TagEvaluation:
    """`evaluate`, for the tagger and the regressor."""
    source, notes, fitted = as_source(X), Notes(), model.__sklearn_is_fitted__()
    if fitted and folds is None and group is None:
        if time is not None:
            raise DecibanError(
                f"A saved model of {model.predicts} is not measured period by period. Leave out "
                "the time, or cross-validate in time."
            )
        model, method = model.snapshot(), "held out"
        parts = [_Tested.by(model, source, labels_of(model.model_, y), weights, notes)]
        if np.isclose(parts[0].weights.sum(), model.model_.n_rows):
            method = "that may be the training rows"
            notes.add(
                f"{source.name} has as many rows as the model was trained on. If these are its "
                "training rows, the figures flatter it: use new rows, or cross-validate."
            )
    else:
        if (y := labels_of(model.model_, y) if fitted else y) is None:
            raise DecibanError("Evaluating needs labels. Give y, or the name of their column.")
        n_folds = whole(5 if folds is None else folds, "folds", 2 if time is None else 1)
        plan = n_folds, model.group if group is None else group, time, whole(seed, "seed", 0)
        kind = model.target_kind(X, y)
        parts = list(_cross_validated(model, kind, source, y, weights, *plan, notes))
        noun = "fold" if time is None else "later period"
        method = f"in {len(parts)} {noun}{'s' * (len(parts) != 1)}"
    answers: Answers = parts[0].answers
    measure = _of_amounts if isinstance(answers, AmountAnswers) else _of_tags
    result = measure(parts, np.concatenate([part.weights for part in parts]), method, notes)
    warn_of_losses(notes, stacklevel=4)
    return result


def _cross_validated(
    model: Layer,
    kind: Any,
    source: Source,
    y: Any,
    weights: Any,
    n_folds: int,
    group: Any,
    time: Any,
    seed: int,
    notes: Notes,
) -> Iterator[_Tested]:
    known = Batch.concat(
        [*map(Numbered(source, y, weights, notes, kind=kind).numbered, source.chunks())]
        or [Batch(0, {})]
    )
    if time is not None and known.n_rows:
        times = read_times(source, time, notes).take(known.columns["row"]).values
        notes.count("timeless", int(np.isnan(times).sum()), "Skipped {n} row{s} without a time.")
        known, times = known.take(~np.isnan(times)), times[~np.isnan(times)]
    if known.labels is None or not known.n_rows:
        raise DecibanError(f"No row of {source.name} has both a label and a weight. Give some.")
    rows, values = known.columns["row"], known.labels.values
    if isinstance(kind, Amounts) and kind.names:
        values = [kind.names[int(grade) - 1] for grade in values]
    groups = None if group is None else group_codes(source, group, rows)
    if time is None:
        plan = stratified_folds(np.zeros(len(rows), np.intp), n_folds, seed, groups)
    elif (plan := period_numbers(times, n_folds + 1) - 1).max() < 0:
        raise DecibanError("The rows do not have two different times. Name another column.")

    def part(kept: Any) -> tuple[Source, Any, Any]:
        some = known.take(kept)
        assert known.labels is not None
        labels = y if is_name(y) else [values[code] for code in known.labels.codes[kept].tolist()]
        return source.take(rows[kept]), labels, weights if is_name(weights) else some.weights

    with model.refitting() as template:
        if isinstance(kind, Amounts) and kind.names:
            template.set_params(order=kind.names)
        parts = list(splits(plan, groups, time is not None, notes))
        fresh: Any = template
        if groups is not None and is_name(group):
            n_groups = min(len(np.unique(groups[train])) for train, _ in parts)
            fresh = knowing_group(template, source, group, [y, weights], n_groups)
        for fold, (train, test) in enumerate(parts):
            announce("Cross-validating", fold / (plan.max() + 1))
            own, trained = Notes(), fresh.unfitted()
            assert isinstance(trained, Layer)
            with (
                listening(lambda *_: None),
                warnings.catch_warnings(action="ignore", category=DecibanWarning),
            ):
                tested = _Tested.by(trained.fit(*part(train)), *part(test), own)
            for message in own.losses():
                notes.add(f"In fold {fold + 1}: {message}", lost=True)
            for message in () if fold else trained.notes_:
                notes.add(f"In the first fold: {message}")
            yield tested


def _of_amounts(
    parts: list[_Tested], weights: Floats, method: str, notes: Notes
) -> AmountEvaluation:
    def summed_up(answers: AmountAnswers, p: Floats) -> Floats:
        return np.column_stack([answers.steps.mean(p), answers.steps.quantiles(p, INTERVAL)])

    truth = np.concatenate([part.truth for part in parts])
    found = np.vstack([summed_up(part.answers, part.p) for part in parts])
    usual = np.vstack([summed_up(x.answers, x.prior).repeat(len(x.p), axis=0) for x in parts])
    if graded := all(part.answers.kind.are_grades for part in parts):
        notes.add("An interval of grades includes both its ends, so it holds over 80% of the rows.")
    return AmountEvaluation(
        **vars(AmountMeasures.of(truth, found, weights, graded)),
        n_rows=len(truth),
        method=method,
        baseline=AmountMeasures.of(truth, usual, weights, graded),
        tenths=tenths(truth, found, weights),
        notes=notes.messages(),
    )


def _of_tags(parts: list[_Tested], weights: Floats, method: str, notes: Notes) -> TagEvaluation:
    marked = [part.answers.kind.matrix(part.truth) for part in parts]
    tags = {str(tag): tag for part in parts for tag in part.answers.tags}
    if new := {tag: tag for _, own in marked for tag in own if tag not in tags}:
        if len(new) == len({tag for _, own in marked for tag in own}):
            raise DecibanError(
                f"The rows have the tags {listing(new)}, and the model knows only {listing(tags)}. "
                "Check the target and the separator, and spell the tags as in training."
            )
        notes.add(f"The model has never seen {listing(new)}, which count as missed.", lost=True)
    place, first = {key: at for at, key in enumerate(tags | new)}, 0
    truth, given = np.zeros((2, len(weights), len(place)), bool)
    p, usual = np.zeros((2, *truth.shape), np.float32)
    for part, (matrix, own) in zip(parts, marked, strict=True):
        answers: TagAnswers = part.answers
        rows, columns = slice(first, first + len(part.p)), [place[str(x)] for x in answers.tags]
        truth[rows, [place[tag] for tag in own]] = matrix.astype(bool).toarray()
        given[rows, columns], first = answers.chosen(part.p), rows.stop
        p[rows, columns], usual[rows, columns] = (
            x[:, answers.positions] for x in (part.p, part.prior)
        )
    return TagEvaluation(
        **vars(TagMeasures.of(truth, given, p, weights)),
        n_rows=len(weights),
        method=method,
        baseline=TagMeasures.of(truth, usual > 0.5, usual, weights),
        per_tag=dict(zip((tags | new).values(), per_tag(truth, given, weights), strict=True)),
        notes=notes.messages(),
    )
