"""Rows that belong together, and so must not be on both sides of a split."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from deciban.errors import DecibanError
from deciban.estimators import Estimator
from deciban.evaluation.folds import Labelled
from deciban.kernels.arrays import Ints
from deciban.model.declarations import allowed_kinds
from deciban.tables import Batch, Notes, Reading, Source, infer_schema
from deciban.tables.names import is_name, locate
from deciban.tuning.related import FEWEST_GROUPS, copy_groups

# A textbook model only gets a note about copies, for which its first rows are enough.
_ROWS_FOR_A_NOTE = 20_000
_NOTABLE_SHARE = 0.05
_FEWEST_GROUPS = 10


def knowing_group(
    model: Estimator, source: Source, group: Any, roles: list[Any], n_groups: int
) -> Estimator:
    """The model without the groups' column, whose values no held-out row shares.

    A model that tunes is told of the groups, so that it leaves them out whole as well, unless
    the `n_groups` that the smallest fold trains on are too few for that.
    """
    at, taken = locate(source, group), {locate(source, role) for role in roles if is_name(role)}
    if at in taken:
        raise DecibanError(f"The group {group!r} is also the target or the weight. Name another.")
    declared: Any = model.columns or {}
    if not isinstance(declared, Mapping):
        declared = {name: declared for i, name in enumerate(source.names) if i not in {at, *taken}}
    if at in {locate(source, name) for name in declared}:
        return model
    changes: dict[str, Any] = {"columns": {**declared, source.names[at]: "ignore"}}
    own = model.get_params().get("group")
    if "group" in model.get_params() and (own is None or locate(source, own) == at):
        changes["group"] = group if n_groups >= FEWEST_GROUPS else None
    return model.unfitted().set_params(**changes)


def copies(
    model: Estimator,
    source: Source,
    y: Any,
    weight: Any,
    known: Labelled,
    n_folds: int,
    notes: Notes,
) -> Ints | None:
    """A number for each row that its copies share, if any has one and the model tunes."""
    is_tuned, quiet = "group" in model.get_params(), Notes()
    schema = infer_schema(source, allowed_kinds(model.columns), quiet, y, weight, False)
    if not schema.used:
        return None
    batches, n_rows = [], 0
    for batch in Reading(source, schema, quiet, y, weight):
        batches.append(batch)
        if (n_rows := n_rows + batch.n_rows) >= _ROWS_FOR_A_NOTE and not is_tuned:
            break
    batch = Batch.concat(batches)
    groups = copy_groups(batch if is_tuned else batch.take(slice(_ROWS_FOR_A_NOTE)), schema)
    n_copied = int(np.count_nonzero(np.bincount(groups)[groups] > 1))
    if not is_tuned:
        if n_copied >= _NOTABLE_SHARE * len(groups):
            notes.add(
                f"{n_copied / len(groups):.0%} of the rows have a copy or a near copy, which "
                "flatters the figures if it is in another fold. Name what they share with --group "
                "(group= in Python)."
            )
        return None
    # With very few distinct rows, some fold would be left without a class.
    if not n_copied or groups.max() < max(_FEWEST_GROUPS * len(known.classes), n_folds - 1):
        return None
    notes.add(f"{n_copied:,} rows are copies or near copies of others, and were kept in one fold.")
    return groups
