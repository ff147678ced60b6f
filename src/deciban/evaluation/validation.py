"""Measuring a model of any target on rows that it has not seen."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from deciban.errors import DecibanError, DecibanTypeError, listing
from deciban.estimators import Estimator
from deciban.estimators.learning import warn_of_losses
from deciban.evaluation.base import Result, Tested
from deciban.evaluation.classes import Evaluation, most_doubtful
from deciban.evaluation.flattery import Audit, declared, ignoring, knowing_group, quietly
from deciban.evaluation.rows import Labelled, labelled, numbers_of
from deciban.evaluation.subgroups import periods, subgroups
from deciban.evaluation.targets import AmountEvaluation, TagEvaluation
from deciban.families.options import whole
from deciban.kernels.arrays import Flags, Ints
from deciban.model.decisions import check_decisions, position
from deciban.model.explanations import Explainer, Explanation
from deciban.progress import announce, listening
from deciban.tables import Notes, as_source
from deciban.tables.amounts import Amounts
from deciban.tables.labels import as_known
from deciban.tables.names import is_name, locate
from deciban.tables.related_schema import shared_key
from deciban.tables.source import MemorySource, stack
from deciban.tables.tags import Tags
from deciban.tables.targets import UNLABELLED
from deciban.tuning import leaks
from deciban.tuning.folds import splits, stratified_folds, time_folds

FOLDS = 5
RESULTS: dict[type, type[Result]]
RESULTS = {type(None): Evaluation, Tags: TagEvaluation, Amounts: AmountEvaluation}
# With fewer new rows than this among learned ones, cross-validating says more.
_FEWEST_NEW = 20
# A leak or a person flatters if it saves this share of the prior's loss.
_FLATTERING = 0.1
_ROWS_AFTER_TRAINING, _FOLDS_AFTER_TRAINING = 10_000, 3


@dataclass(frozen=True, eq=False)
class Request:
    """What is wanted of an evaluation, and the notes that it gathers."""

    notes: Notes
    n_folds: int
    seed: int
    n_explained: int = 0
    #: The columns whose gaps are to say nothing.
    unknown: tuple[str, ...] = ()


def evaluate(
    model: Estimator,
    X: Any,
    y: Any = None,
    *,
    folds: int | None = None,
    group: Any = None,
    time: Any = None,
    by: Any = None,
    positive: Any = None,
    sample_weight: Any = None,
    seed: int = 0,
    explain: int = 20,
) -> Any:
    """Measure a fitted model on new rows, or cross-validate an unfitted one. It is not changed.

    It gives an `Evaluation`, an `AmountEvaluation` or a `TagEvaluation`. Rows that a fitted model
    has learned are left out, and so are the effects of a leak or of a person who recurs.

    Args:
        y: The labels, or the name of their column in X, as in `fit`.
        sample_weight: The rows' weights, likewise.
        folds: The number of stratified folds; 5 by default. Given this or `group`, a fitted
            model lends only its arguments. Everything is learned afresh inside each fold.
        group: Values, or a column's name. The rows of one group stay in one fold, and that column
            is not learned from unless the model declares its kind. By default it is the model's
            own, or else copies and near copies stay together.
        time: Dates or numbers, or a column's name. The folds are then periods, each predicted by
            a model of the rows before it. A fitted model is measured period by period.
        by: Values, or a column's name. `groups` then has a result for each level or band.
        positive: The class that ranking, precision and recall are about; the rarer of two.
        seed: Decides which rows share a fold.
        explain: How many of the most doubtful labels come with their evidence, in `suspects`.

    >>> from deciban import NaiveBayes
    >>> rows = {"x": [0, 1, 2, 3, 10, 11, 12, 13], "y": list("aaaabbbb")}
    >>> result = evaluate(NaiveBayes(), rows, "y", folds=2)
    >>> result.accuracy, result.baseline.accuracy
    (1.0, 0.5)
    """
    known = replace(labelled_for(model, X, y, sample_weight, notes := Notes()), positive=positive)
    if positive is not None and not known.classes:
        raise DecibanError(f"This model predicts {model.predicts}. Leave out 'positive'.")
    n_folds = whole(FOLDS if folds is None else folds, "folds", 2 if time is None else 1)
    request = Request(notes, n_folds, whole(seed, "seed", 0), whole(explain, "explain", 0))
    if by is not None:  # A mistake shows before the long work.
        by = known.column(by, "by")
        is_category = declared(model, known).get(by.names[0]) == "category"
        subgroups(by, known.positions, is_category)
    if time is not None:
        if (times := numbers_of(time := known.column(time, "time"))) is None:
            raise DecibanError(
                f"The time {time.names[0]!r} holds neither dates nor numbers, so the rows have no "
                "order. Give dates such as 2025-06-16, or numbers that grow with time."
            )
        known, time_kind = replace(known, times=times[0][known.positions]), times[1]
    if model.__sklearn_is_fitted__() and folds is None and group is None:
        result = _of_fitted(model.snapshot(), known, request)
    else:
        result = of_unfitted(model, known, group, request)
    if time is not None:
        result = replace(result, periods=periods(result, time_kind, notes))
    if by is not None:
        parts = subgroups(by, result.positions, is_category)
        groups = {level: result.take(kept) for level, kept in parts.items()}
        result = replace(result, by=by.names[0], groups=groups)
    warn_of_losses(notes)
    return replace(result, notes=notes.messages())


def cautious_evaluation(model: Estimator, X: Any, y: Any, weight: Any = None) -> Result | None:
    """For a model just trained on X, the figures without a leak or a person that flatters it.

    None, and at no cost, unless training noted one. `y` and `weight` name columns of X.
    """
    if not leaks.are_noted(model.notes_):
        return None
    source, random = as_source(X), np.random.default_rng(0)
    share = _ROWS_AFTER_TRAINING * (model.model_.schema.unit or 1.0) / model.model_.n_rows
    parts = [x.take(np.flatnonzero(random.random(x.n_rows) < share)).data for x in source.chunks()]
    sample = MemorySource(stack(parts, source.names), like=source)
    # A figure that cannot be had must not cost the model.
    with suppress(DecibanError), quietly():
        if any(Audit(model, labelled_for(model, sample, y, weight, Notes())).suspects()):
            result: Result = evaluate(
                model, sample, y, folds=_FOLDS_AFTER_TRAINING, sample_weight=weight, explain=0
            )
            return result if result.flattered else None
    return None


def labelled_for(model: Estimator, X: Any, y: Any, weight: Any, notes: Notes) -> Labelled:
    """The labels of X, read as the model reads them."""
    if not isinstance(model, Estimator):
        raise DecibanTypeError(
            f"This takes a model first, not a {type(model).__name__}. "
            'Write, for example, evaluate(TunedNaiveBayes(), "tickets.csv", "team").'
        )
    if not model.__sklearn_is_fitted__():
        return labelled(as_source(X), y, weight, notes, model.target_kind(X, y))
    schema = model.model_.schema
    y = schema.y if y is None or (isinstance(y, str) and y == schema.target) else y
    known = labelled(as_source(X), y, weight, notes, schema.target_kind)
    if known.classes:  # One file writes True where another wrote 1.
        known = replace(known, values=as_known(known.values, model.model_.counts.classes))
    return known


def _of_fitted(model: Estimator, known: Labelled, request: Request) -> Result:
    learned, is_unsure = (audit := Audit(model, known)).learned()
    n_learned = int(learned.sum())
    if len(learned) - n_learned < min(_FEWEST_NEW, n_learned):
        return replace(_instead(model, known, request), in_sample=True, n_learned=n_learned)
    known = replace(known, related=audit.related()).take(~learned)
    result, (leaking, recurring) = measured(model, known, request), audit.suspects()
    if (names := (*leaking, *recurring)) and known.source.sample.is_table:
        table = known.source.to_arrow()
        for at in (locate(known.source, name) for name in names):
            table = table.set_column(at, table.field(at), pa.nulls(len(table), table[at].type))
        emptied = replace(known, source=MemorySource(table, like=known.source))
        blind = measured(model, emptied, replace(request, notes=Notes(), unknown=names))
        result = _cautious(blind, result, leaking, recurring, request.notes)
    return replace(result, n_learned=n_learned, maybe_learned=is_unsure, unlike=audit.unlike())


def _instead(model: Estimator, known: Labelled, request: Request) -> Result:
    """The cross-validation of a fitted model's settings, on the rows that it has learned."""
    schema, source, others = model.model_.schema, known.source, set[str]()
    if schema.named:  # The file may have columns that training lacked.
        taken = known.roles | {locate(source, column.name) for column in schema.used}
        others = {name for at, name in enumerate(source.names) if at not in taken}
    unfitted = ignoring(model, known, others - {model.get_params().get("group")})
    try:
        return of_unfitted(unfitted, known, None, request)
    except DecibanError as error:
        raise DecibanError(
            f"The model has learned the rows of {source.name}, and would be flattered by them. "
            f"Give new rows, since these cannot be cross-validated instead: {error}"
        ) from error


def of_unfitted(model: Estimator, known: Labelled, group: Any, request: Request) -> Result:
    """The cross-validation of a model's settings, without what would flatter them."""
    group = model.get_params().get("group") if group is None else group
    with model._refitting() as model:
        leaking, recurring = (audit := Audit(model, known)).suspects()
        if known.times is None:
            audit.note_dates(request.notes)
        # Through time, the people who come again are those who will in use.
        recurring = recurring[:1] if group is None and known.times is None else []
        result = _cross_validated(model, audit, group, request)
        if leaking or recurring:
            group, quiet = recurring[0] if recurring else group, replace(request, notes=Notes())
            blind = _cross_validated(ignoring(model, known, leaking), audit, group, quiet)
            result = _cautious(blind, result, leaking, recurring, request.notes)
    return replace(result, unlike=audit.unlike())


def _cautious(
    without: Result, given: Result, leaking: list[str], recurring: list[str], notes: Notes
) -> Result:
    """The result without the suspect columns, beside the other, if they make a difference."""
    blind, flattered, prior = (x.mean(x.losses()) for x in (without, given, given.baseline))
    if blind - flattered <= _FLATTERING * prior:
        return given
    ours, theirs = [], []
    if leaking:
        ours.append(f"without {listing(leaking)}")
        theirs.append(f"with {listing(leaking)}, which seems to give the answer away")
    if recurring:
        ours.append(f"for new values of {listing(recurring)}")
        theirs.append(f"for values of {listing(recurring)} that the model knows")
    notes.add(
        f"If rows in use will have {listing(leaking + recurring)} as these do, vouch for that by "
        "declaring its kind, with --column NAME=KIND (columns= in Python)."
    )
    given = replace(given, condition=" and ".join(theirs))
    return replace(without, condition=" and ".join(ours), flattered=given)


def _planned(audit: Audit, group: Any, request: Request) -> Labelled:
    """The rows with their groups and folds."""
    known, notes, n_folds, groups = audit.known, request.notes, request.n_folds, None
    if known.times is None:
        group = shared_key(known.source.related) if group is None else group
    if group is not None or known.times is None:
        groups = audit.related(group, n_folds)
    if group is None and groups is not None:
        n = np.count_nonzero(np.bincount(groups)[groups] > 1)
        notes.add(f"{n:,} rows are copies or near copies of others, and were kept in one fold.")
    known = replace(known, related=groups)
    if known.times is not None:
        timed = ~np.isnan(known.times)
        notes.count("timeless", int((~timed).sum()), "Skipped {n} row{s} without a time.")
        return replace(known.take(timed), folds=time_folds(known.times[timed], n_folds))
    if (n_units := len(known.truth) if groups is None else groups.max() + 1) < n_folds:
        raise DecibanError(
            f"{n_folds:,} folds need as many {'labelled row' if groups is None else 'group'}s, and "
            f"the data has {n_units:,}. Use fewer folds, or more data."
        )
    return replace(known, folds=stratified_folds(known.strata, n_folds, request.seed, groups))


def measured(model: Estimator, known: Labelled, request: Request) -> Result:
    """The result of a fitted model on these rows."""
    tested = _tested(model, known, np.arange(len(known.truth)), request)
    return RESULTS[type(known.kind)].of(known, [tested], model, request.notes)


def _cross_validated(model: Estimator, audit: Audit, group: Any, request: Request) -> Result:
    """The result of an unfitted model, trained for each fold of the rows."""
    known, notes, parts = _planned(audit, group, request), request.notes, list[Tested]()
    if known.classes:
        known = known.with_classes(model._described_classes)
        if len(known.values) < 2:
            raise DecibanError(
                f"Every label is {known.values[0]!r}, so there is nothing to tell apart. "
                "Give rows of two classes or more."
            )
        check_decisions(model.priors, model.costs, known.values)
    elif order := getattr(known.kind, "names", ()):
        model = model.unfitted().set_params(order=order)  # A fold may lack a grade.
    assert known.folds is not None
    in_time, is_tested = known.times is not None, known.folds >= 0
    plan = list(splits(known.folds, known.related, in_time))
    if is_name(group) and known.related is not None:
        n_groups = min(len(np.unique(known.related[train])) for train, _ in plan)
        model = knowing_group(model, known, group, n_groups)
    tested = known.take(is_tested)
    for fold, (train, test) in enumerate(plan):
        announce("Cross-validating", fold / len(plan))
        _note_lacks(known, fold, train, test, notes)
        with listening(lambda *_: None), quietly():
            trained, own = _trained(model, known.take(train), notes), Notes()
            at = np.flatnonzero(test[is_tested])
            parts.append(_tested(trained, tested, at, replace(request, notes=own)))
        for message in own.losses():
            notes.add(f"In fold {fold + 1}: {message}", lost=True)
        for message in () if fold else trained.notes_:
            notes.add(f"In the first fold: {message}")
    method = f" in {len(plan)}-fold cross-validation"
    method = ", each predicted from the periods before its own" if in_time else method
    return replace(RESULTS[type(known.kind)].of(tested, parts, model, notes), method=method)


def _note_lacks(known: Labelled, fold: int, train: Flags, test: Flags, notes: Notes) -> None:
    """Say which rows and classes the model of one fold goes without."""
    assert known.folds is not None
    in_time, period = known.times is not None, f"period {fold + 1}"
    if not train.any():
        raise DecibanError(
            f"Every group of the rows before {period} comes again in it, so none is left to "
            "train on. To measure later rows of known groups, leave out the group."
        )
    if in_time and (before := np.count_nonzero(known.folds < fold)) > train.sum():
        notes.add(
            f"Period {fold + 1} trained without {before - train.sum():,} of the {before:,} "
            "rows before it, whose groups come again in it."
        )
    if known.classes and len(absent := np.setdiff1d(known.truth[test], known.truth[train])):
        names = listing([known.classes[at] for at in absent])
        early = f"No row of {names} comes before {period}, whose model lacked it."
        gathered = f"Every row of {names} is in one fold, so its model lacked that class."
        notes.add(early if in_time else gathered)


def _trained(model: Estimator, rows: Labelled, notes: Notes) -> Estimator:
    model, params = model.unfitted(), model.get_params()
    if isinstance(monotone := params.get("monotone"), Mapping):
        # A constraint for a class that these rows lack would be refused.
        at = {k: position(x, rows.values, f"monotone, for {k!r},") for k, x in monotone.items()}
        model.set_params(monotone={k: x for k, x in monotone.items() if at[k] in rows.truth})
    if with_unlabelled := bool(params.get("unlabelled")):
        notes.withdraw(UNLABELLED)
    source, y, weights = rows.arguments(with_unlabelled)
    # Naming every class keeps priors and costs valid in a fold that lacks one.
    return model.partial_fit(source, y, rows.classes, weights)


def _tested(model: Estimator, known: Labelled, at: Ints, request: Request) -> Tested:
    """Only a class can be doubted, and each batch explains its own most doubtful labels."""
    scorer, counts = model._scorer.unknown(request.unknown), model.model_.counts
    notes, rows = request.notes, known.take(at)
    source, y, weights = rows.arguments()
    batches = model._over_batches(
        lambda x: (x, scorer.probabilities(x, notes)), source, notes, y=y, sample_weight=weights
    )
    parts, why = [], dict[int, Explanation]()
    for batch, p in batches:
        parts.append(p)
        if rows.classes:
            own, rows = rows.take(slice(len(p))), rows.take(slice(len(p), None))
            truth = counts.positions(rows.values)[own.truth]
            doubted = most_doubtful(p, truth, request.n_explained)
            for label in np.unique(truth[doubted]).tolist():
                same = doubted[truth[doubted] == label]
                explainer = Explainer(scorer, against=scorer.classes[label])
                found = explainer.explanations(batch.take(same), Notes())
                why.update(zip(own.positions[same].tolist(), found, strict=True))
    prior = counts.weights[None] / model.model_.n_rows
    return Tested(at, np.concatenate(parts), model.answers(), prior, why)
