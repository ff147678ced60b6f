"""Rows that are not independent: groups that the user names, and near copies that we find.

A row that is left out tells nothing while its relatives stay in. Near copies are merged into one
row before tuning, as exact ones are. A named group may hold very different rows, so it is kept
whole, and left out whole.
"""

from dataclasses import replace

import numpy as np

from deciban.errors import DecibanError
from deciban.kernels.arrays import Ints
from deciban.tables import Batch, Notes, Schema
from deciban.tables.tags import Tags
from deciban.tuning.folds import group_numbers
from deciban.tuning.leaks import agreement
from deciban.tuning.near_copies import is_its_class, near_copies
from deciban.tuning.rows import Rows, distinct_rows, labelled_fingerprints, trimmed

FEWEST_GROUPS = 3


def independent_rows(
    batch: Batch, schema: Schema, group: str | None, seed: int, notes: Notes
) -> Rows:
    """The rows as tuning may leave them out, whatever the kind of target."""
    tags = schema.target_kind if isinstance(schema.target_kind, Tags) else None
    if tags is not None:
        sets = [repr(sorted(tags.tags_in(cell))) for cell in batch.truth.values]
        batch = replace(batch, labels=batch.truth.recode(sets))
    if batch.n_rows == 1:
        rows = Rows(batch, np.ones(1), np.ones(1))
    elif group is None:
        rows = trimmed(_merged_rows(batch, schema, seed, notes), notes)
    else:
        rows = trimmed(_grouped_rows(batch, schema, group), notes)
    return replace(rows, tags=tags)


def _grouped_rows(batch: Batch, schema: Schema, group: str) -> Rows:
    """The distinct rows, with their groups. A row without a group is one by itself."""
    rows = distinct_rows(batch, schema.declaring(group, "category"))
    groups = group_numbers(rows.batch.levels(group).codes)
    sizes = np.bincount(groups)
    if len(sizes) < min(FEWEST_GROUPS, len(groups)):
        raise DecibanError(
            f"The rows fall into only {len(sizes)} group{'s' * (len(sizes) > 1)} of {group!r}, and "
            f"tuning leaves out one group at a time. Give {FEWEST_GROUPS} or more, or no group."
        )
    if sizes.max() == 1:
        return rows
    # Kish's design effect. The columns are taken to agree within a group as the labels do.
    inflation = 1 + (sizes @ sizes / len(groups) - 1) * agreement(groups, rows.codes) ** 2
    return replace(rows, groups=groups, efficiency=1 / inflation)


def _merged_rows(batch: Batch, schema: Schema, seed: int, notes: Notes) -> Rows:
    """The distinct rows, where one of each set of near copies stands for all with its label."""
    rows = distinct_rows(batch, schema)
    keys = near_copies(rows.batch, schema.used) * (rows.codes.max() + 1) + rows.codes
    order = np.random.default_rng(seed).permutation(len(keys))
    _, first, sets = np.unique(keys[order], return_index=True, return_inverse=True)
    if len(first) == len(keys):
        return rows
    notes.add(
        f"{len(keys) - len(first):,} of {len(keys):,} rows are near copies of others, as forwards, "
        "templates, repeat visits and re-exports are. All were learned, but tuning left each out "
        "with its copies. If a column says which rows belong together, name it with --group "
        "(group= in Python)."
    )
    kept, totals = order[first], np.bincount(sets, rows.totals[order]).astype(np.float64)
    rows = rows.take(np.sort(kept))
    return replace(rows, batch=replace(rows.batch, weights=totals[kept.argsort()]), are_merged=True)


def copy_groups(batch: Batch, schema: Schema) -> Ints:
    """For each row, a number that it shares with its copies, near or exact, and with no other."""
    rows = distinct_rows(batch, schema)
    every, distinct = (labelled_fingerprints(b, schema) for b in (batch, rows.batch))
    order = np.argsort(distinct)
    places = order[distinct[order].searchsorted(every)]
    groups = near_copies(rows.batch, schema.used)[places]
    # Equal rows that chance explains were observed apart.
    apart = (rows.copies[places] > 1) | is_its_class(groups, rows.codes[places])
    groups = np.where(apart, -1 - np.arange(len(places)), groups)
    return np.unique(groups, return_inverse=True)[1]
