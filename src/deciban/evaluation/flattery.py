"""What would flatter a figure: learned rows, copies, groups, the future, and chosen labels."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from deciban.counts.ledger import cell_fingerprints, row_fingerprints
from deciban.drift.base import g_test
from deciban.errors import DecibanError, DecibanWarning
from deciban.estimators import Estimator, NaiveBayes
from deciban.estimators.learning import counted
from deciban.evaluation.rows import Labelled, column_of, levels_of, numbers_of
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.model.declarations import allowed_kinds
from deciban.tables import Batch, Coded, Notes, Reading, Schema, Source, infer_schema
from deciban.tables.names import Finder, locate
from deciban.tables.source import MemorySource
from deciban.tuning.copies import FEWEST_GROUPS, copy_groups
from deciban.tuning.folds import bands, group_numbers

# A fitted model reads a file of any size a batch at a time, and so many rows stand for it.
_MOST_TYPED = 50_000
_MOST_COMPARED = 5_000
# Among fewer distinct rows than this, for each class or in all, repeats are the nature of the data.
_FEWEST_PER_CLASS, _FEWEST_DISTINCT = 10, 100
# The estimate of chance matches is rough, so those that are found may exceed it by this factor.
_CHANCE_SLACK = 1.5
_NOTABLE_LEARNED = 0.01
_FEWEST_UNLABELLED, _NOTABLE_UNLABELLED = 30, 0.02
# The class goes with time if the period removes this share of its entropy, and not by chance.
_NOTABLE_INFORMATION = 0.01
_CHANCE = 0.001
_PERIODS_COMPARED = 10


def typed(model: Estimator, known: Labelled) -> tuple[Batch, Schema]:
    """The rows as the model reads them, labelled by their strata. If it is fitted, the first."""
    source, y, weight = known.arguments()
    if model.__sklearn_is_fitted__():
        schema, most = model.model_.schema, _MOST_TYPED
    else:
        kinds, most = allowed_kinds(model.columns), len(known.rows)
        schema = infer_schema(source, kinds, Notes(), y, weight, False, "labelled", known.kind)
    batches, n_rows = [], 0
    for batch in Reading(source, schema, Notes(), y, weight):
        batches.append(batch)
        if (n_rows := n_rows + batch.n_rows) >= most:
            break
    batch = Batch.concat(batches).take(slice(most))
    labels = Coded(known.strata[:most].astype(np.int32), [*range(known.strata.max() + 1)])
    return replace(batch, labels=labels, weights=None), schema


def related(known: Labelled, group: Any, batch: Batch, schema: Schema, n_folds: int) -> Ints | None:
    """A number for each row that the rest of its `group` shares or, without one, its copies."""
    if group is not None:
        codes = levels_of(column_of(known.source, group, "group", known.n_all)).codes
        return group_numbers(codes[known.rows])
    groups = copy_groups(batch, schema) if schema.used else np.arange(batch.n_rows)
    fewest = max(min(_FEWEST_PER_CLASS * (known.strata.max() + 1), _FEWEST_DISTINCT), n_folds)
    if not fewest <= groups.max() + 1 < batch.n_rows:
        return None
    return group_numbers(np.pad(groups, (0, len(known.rows) - len(groups)), constant_values=-1))


def learned_rows(model: Estimator, known: Labelled, batch: Batch) -> tuple[Flags, bool]:
    """Which of the rows a fitted model has learned, and whether it may have learned others too.

    `batch` is the first of them, typed.
    """
    first, fitted = _first_rows_learned(model, known), model.model_
    if first.all() or (rows_of := fitted.recipe.ledger) is None:
        return first, not first.any()
    is_unsure = bool(fitted.ledger.unlisted.any() and not first.any())
    source, y, weight = known.arguments()
    batches = Reading(source, fitted.schema, Notes(), y, weight)
    fingerprints = np.concatenate([rows_of.fingerprints(batch) for batch in batches])
    found = fitted.ledger.weight_of(fingerprints) > 0
    # A large model lists a random share of all rows. If it learned some, the rest are in doubt.
    unlisted = fingerprints >= fitted.ledger.limit
    judged = found[~first & ~unlisted]
    n_learned = fitted.n_rows / (fitted.schema.unit or 1.0)
    # In a table of a few coarse columns, new rows equal old ones too.
    chance = _chance(batch, known.truth, fitted.schema, n_learned) if judged.any() else 0.0
    if judged.sum() <= _CHANCE_SLACK * chance * len(judged):
        return first, is_unsure
    return first | found | (unlisted & (judged.mean() >= _NOTABLE_LEARNED)), is_unsure


def _first_rows_learned(model: Estimator, known: Labelled) -> Flags:
    """The first rows, if they add up to the model's counts. It needs no fingerprints to tell."""
    fitted, nothing = model.model_, np.zeros(len(known.rows), bool)
    n_rows = fitted.n_rows - len(model._described_classes) * (fitted.schema.unit or 1.0)
    unweighted = [] if known.weights is None else [replace(known, weight=None, weights=None)]
    for rows in [known, *unweighted]:
        ends = np.cumsum(np.ones(len(nothing)) if rows.weights is None else rows.weights)
        first = ends <= n_rows * (1 + 1e-9)
        if first.any() and ends[first][-1] >= n_rows * (1 - 1e-9):
            try:
                own = counted(fitted, *rows.take(first).arguments(), model.n_jobs, Notes())
                fitted.counts.minus(own)
            except DecibanError:
                continue
            return first
    return nothing


def _chance(batch: Batch, truth: Ints, schema: Schema, n_learned: float) -> float:
    """The share of new rows like these that would equal one of so many others by chance."""
    copies = np.column_stack([copy_groups(batch, schema), truth[: batch.n_rows]])
    batch = batch.take(np.unique(copies, axis=0, return_index=True)[1])

    def alike(fingerprints: Any) -> Floats:
        _, places, sizes = np.unique(fingerprints, return_inverse=True, return_counts=True)
        return np.asarray((sizes[places] - 1) / max(batch.n_rows - 1, 1))

    independent = np.ones(batch.n_rows)
    for column in schema.used:
        independent *= alike(cell_fingerprints(batch, column))
    # Columns are not independent, and the pairs of equal rows that are here say by what factor.
    one_pair, equal = 2 / batch.n_rows, alike(row_fingerprints(batch, schema.used))
    factor = (equal.sum() + one_pair) / (independent.sum() + one_pair)
    return float(np.mean(-np.expm1(-n_learned * factor * independent)))


def declared(model: Estimator, known: Labelled) -> dict[str, Any]:
    """What the model's arguments say of the source's columns, by name."""
    source, given = known.source, model.columns or {}
    if isinstance(given, Mapping):
        finder = Finder(source.names, source.name)
        at = {name: name if isinstance(name, int) else finder.find(name) for name in given}
        return {name if i is None else source.names[i]: given[name] for name, i in at.items()}
    return {name: given for at, name in enumerate(source.names) if at not in known.roles}


def ignoring(model: Estimator, known: Labelled, names: Iterable[str]) -> Estimator:
    """An unfitted copy that does not learn from these columns."""
    model, ignored = model.unfitted(), dict.fromkeys(names, "ignore")
    return model.set_params(columns=declared(model, known) | ignored) if ignored else model


def knowing_group(model: Estimator, known: Labelled, group: Any, n_groups: int) -> Estimator:
    """The model without the groups' column, whose values no held-out row shares.

    A model that tunes is told of the groups, so that it leaves them out whole as well, unless
    the `n_groups` that the smallest fold trains on are too few for that.
    """
    source, params = known.source, model.get_params()
    if (at := locate(source, group)) in known.roles:
        raise DecibanError(f"The group {group!r} is also the target or the weight. Name another.")
    if isinstance(model.columns, Mapping) and source.names[at] in declared(model, known):
        return model
    model = ignoring(model, known, [source.names[at]])
    if "group" in params and (params["group"] is None or locate(source, params["group"]) == at):
        model.set_params(group=group if n_groups >= FEWEST_GROUPS else None)
    return model


def emptied(source: Source, names: Iterable[str]) -> Source:
    """The table with no cell in these columns."""
    table = source.to_arrow()
    for at in (locate(source, name) for name in names):
        table = table.set_column(at, table.field(at), pa.nulls(len(table), table.field(at).type))
    return MemorySource(table, like=source)


def unlike_unlabelled(known: Labelled, schema: Schema) -> str:
    """A sentence, if the rows without a label have drifted from those with one."""
    n_rows = len(known.unlabelled)
    if n_rows < max(_FEWEST_UNLABELLED, _NOTABLE_UNLABELLED * known.n_all) or not schema.used:
        return ""
    names = () if schema.spread else known.source.names
    kinds = {name: schema[name].kind if name in schema else "ignore" for name in names} or None
    steps = [(rows, -(-len(rows) // _MOST_COMPARED)) for rows in (known.rows, known.unlabelled)]
    sides = [known.source.take(rows[::step]) for rows, step in steps]
    # Drift sees what rises sooner than what vanishes, so it looks both ways.
    for old, new in (sides, sides[::-1]):
        try:
            with warnings.catch_warnings(action="ignore", category=DecibanWarning):
                one_class = np.zeros(old.n_rows or 0, int)
                found = NaiveBayes(columns=kinds).fit(old, one_class).drift(new)
        except DecibanError:
            continue  # These columns keep nothing to compare.
        if found.shifted:
            return (
                f"The {n_rows:,} rows without a label differ from the labelled ones in column "
                f"{found.ranked()[0].column!r}, so the figures promise nothing for them."
            )
    return ""


def note_dates(known: Labelled, schema: Schema, notes: Notes) -> None:
    """Say where shuffling lets a model learn from the future."""
    for name in (c.name for c in schema.used if c.traits.parts and c.name in known.source.names):
        times = numbers_of(column_of(known.source, name))
        if times and _goes_with(times[0][known.rows], known.strata):
            notes.add(
                f"The date {name!r} predicts the target, and shuffled folds learn from the future, "
                f"so later rows may do worse. To test them, add --time {name} (time= in Python)."
            )


def _goes_with(times: Floats, truth: Ints) -> bool:
    """Whether the shares of the classes differ between periods, notably and beyond chance."""
    timed = ~np.isnan(times)
    times, truth = times[timed], np.unique(truth[timed], return_inverse=True)[1]
    if not truth.any():
        return False
    table = np.zeros((_PERIODS_COMPARED, truth.max() + 1))
    np.add.at(table, (bands(times, _PERIODS_COMPARED), truth), 1)
    g, p_value = g_test(table[table.any(axis=1)])
    shares = table.sum(axis=0) / len(truth)
    information, entropy = g / (2 * len(truth)), -shares @ np.log(shares)
    return bool(information > _NOTABLE_INFORMATION * entropy and p_value < _CHANCE)
