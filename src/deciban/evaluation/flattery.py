"""What would flatter a figure: learned rows, copies, groups, leaks, dates and chosen labels."""

import math
import warnings
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from deciban.counts.ledger import cell_fingerprints, row_fingerprints
from deciban.drift.references import g_test
from deciban.errors import DecibanError, DecibanWarning
from deciban.estimators import Estimator, NaiveBayes
from deciban.estimators.learning import counted
from deciban.evaluation.rows import Labelled, levels_of, numbers_of
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.model.declarations import allowed_kinds
from deciban.tables import Batch, Coded, Notes, Reading, infer_schema
from deciban.tables.names import Finder, locate
from deciban.tuning import leaks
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
_NOTABLE_INFORMATION, _CHANCE, _PERIODS_COMPARED = 0.01, 0.001, 10


class Audit:
    """A model with the rows that it is to be measured on.

    `batch` holds them as it reads them, labelled by their strata; if it is fitted, the first.
    """

    def __init__(self, model: Estimator, known: Labelled) -> None:
        self.model, self.known, (source, y, weight) = model, known, known.arguments()
        if model.__sklearn_is_fitted__():
            schema, most = model.model_.schema, _MOST_TYPED
        else:
            kinds, most = allowed_kinds(model.columns), len(known.truth)
            schema = infer_schema(source, kinds, Notes(), y, weight, False, "labelled", known.kind)
        batches, n_rows = [], 0
        for batch in Reading(source, schema, Notes(), y, weight):
            batches.append(batch)
            if (n_rows := n_rows + batch.n_rows) >= most:
                break
        labels = Coded(known.strata[:most].astype(np.int32), [*range(known.strata.max() + 1)])
        self.batch = replace(Batch.concat(batches).take(slice(most)), labels=labels, weights=None)
        self.schema = schema

    def related(self, group: Any = None, n_folds: int = 0) -> Ints | None:
        """A number for each row that the rest of its `group` shares or, without one, its copies."""
        known, batch = self.known, self.batch
        if group is not None:
            return group_numbers(levels_of(known.column(group, "group")).codes[known.positions])
        groups = copy_groups(batch, self.schema) if self.schema.used else np.arange(batch.n_rows)
        fewest = max(min(_FEWEST_PER_CLASS * (known.strata.max() + 1), _FEWEST_DISTINCT), n_folds)
        if not fewest <= groups.max() + 1 < batch.n_rows:
            return None
        return group_numbers(np.r_[groups, np.full(len(known.truth) - len(groups), -1)])

    def suspects(self) -> tuple[list[str], list[str]]:
        """The columns that leak, and those that name people. Declaring a column vouches for it."""
        model, used = self.model, self.schema.used
        vouched = declared(model, self.known) if isinstance(model.columns, Mapping) else {}
        columns = [column for column in used if column.name not in vouched]
        leaking = [*leaks.leaking(self.batch, columns)] if self.known.classes else []
        if len(leaking) == len(used):
            return [], []  # Nothing would be left to predict from.
        return leaking, leaks.recurring(self.batch, [c for c in columns if c.name not in leaking])

    def learned(self) -> tuple[Flags, bool]:
        """Which of the rows a fitted model has learned, and whether it may have learned more."""
        first, fitted = self._first_rows_learned(), self.model.model_
        if first.all() or (rows_of := fitted.recipe.ledger) is None:
            return first, not first.any()
        is_unsure = bool(fitted.ledger.unlisted.any() and not first.any())
        source, y, weight = self.known.arguments()
        batches = Reading(source, fitted.schema, Notes(), y, weight)
        fingerprints = np.concatenate([rows_of.fingerprints(batch) for batch in batches])
        found = fitted.ledger.weight_of(fingerprints) > 0
        # A large model lists a random share of all rows. If it learned some, the rest are in doubt.
        unlisted = fingerprints >= fitted.ledger.limit
        judged = found[~first & ~unlisted]
        # In a table of a few coarse columns, new rows equal old ones too.
        if not judged.any() or judged.mean() <= _CHANCE_SLACK * self._chance():
            return first, is_unsure
        return first | found | (unlisted & (judged.mean() >= _NOTABLE_LEARNED)), is_unsure

    def _first_rows_learned(self) -> Flags:
        """The first rows, if they add up to the model's counts. It needs no fingerprints."""
        model, known, fitted = self.model, self.known, self.model.model_
        n_rows = fitted.n_rows - len(model._described_classes) * (fitted.schema.unit or 1.0)
        unweighted = replace(known, weight=None, weights=np.ones(len(known.truth)))
        for rows in [known] if known.weight is None else [known, unweighted]:
            first = (ends := np.cumsum(rows.weights)) <= n_rows * (1 + 1e-9)
            if first.any() and ends[first][-1] >= n_rows * (1 - 1e-9):
                with suppress(DecibanError):
                    own = counted(fitted, *rows.take(first).arguments(), model.n_jobs, Notes())
                    fitted.counts.minus(own)
                    return first
        return np.zeros(len(known.truth), bool)

    def _chance(self) -> float:
        """The share of new rows like these that would equal a learned one by chance."""
        batch, schema = self.batch, self.schema
        copies = np.column_stack([copy_groups(batch, schema), self.known.truth[: batch.n_rows]])
        batch = batch.take(np.unique(copies, axis=0, return_index=True)[1])

        def alike(fingerprints: Any) -> Floats:
            _, places, sizes = np.unique(fingerprints, return_inverse=True, return_counts=True)
            return np.asarray((sizes[places] - 1) / max(batch.n_rows - 1, 1))

        independent = math.prod(alike(cell_fingerprints(batch, column)) for column in schema.used)
        # Columns are not independent, and the pairs of equal rows that are here say by what factor.
        one_pair, equal = 2 / batch.n_rows, alike(row_fingerprints(batch, schema.used))
        factor = (equal.sum() + one_pair) / (np.sum(independent) + one_pair)
        n_learned = self.model.model_.n_rows / (schema.unit or 1.0)
        return float(np.mean(-np.expm1(-n_learned * factor * independent)))

    def unlike(self) -> str:
        """A sentence, if the rows without a label have drifted from those with one."""
        known, schema, n_rows = self.known, self.schema, len(self.known.unlabelled)
        if n_rows < max(_FEWEST_UNLABELLED, _NOTABLE_UNLABELLED * known.n_all) or not schema.used:
            return ""
        names = () if schema.spread else known.source.names
        kinds = {name: schema[name].kind if name in schema else "ignore" for name in names} or None
        both = known.positions, known.unlabelled
        sides = [known.source.take(x[:: math.ceil(len(x) / _MOST_COMPARED)]) for x in both]
        # Drift sees what rises sooner than what vanishes, so it looks both ways.
        for old, new in (sides, sides[::-1]):
            # Some columns keep nothing to compare.
            with suppress(DecibanError), quietly():
                found = NaiveBayes(columns=kinds).fit(old, [0] * (old.n_rows or 0)).drift(new)
                if found.shifted:
                    return (
                        f"The {n_rows:,} rows without a label differ from the labelled ones in "
                        f"column {found.ranked()[0].column!r}, so the figures promise nothing for "
                        "them."
                    )
        return ""

    def note_dates(self, notes: Notes) -> None:
        """Say where shuffling lets a model learn from the future."""
        known, dates = self.known, (c.name for c in self.schema.used if c.traits.parts)
        for name in (name for name in dates if name in known.source.names):
            times = numbers_of(known.column(name))
            if times and _goes_with(times[0][known.positions], known.strata):
                notes.add(
                    f"The date {name!r} predicts the target, and shuffled folds learn from the "
                    f"future, so later rows may do worse. To test them, add --time {name} "
                    "(time= in Python)."
                )


def quietly() -> AbstractContextManager[object]:
    return warnings.catch_warnings(action="ignore", category=DecibanWarning)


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
