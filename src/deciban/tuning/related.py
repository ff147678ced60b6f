"""Rows that are not independent: groups that the user names, and near copies that we find.

A row that is left out tells nothing while its relatives stay in. Near copies are merged into one
row before tuning, as exact ones are. A named group may hold very different rows, so it is kept
whole, and left out whole.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from deciban.errors import DecibanError, DecibanTypeError, listing
from deciban.kernels.arrays import Ints
from deciban.model.declarations import by_name
from deciban.tables import Batch, Notes, Schema
from deciban.tables.names import is_name
from deciban.tuning.near_copies import is_its_class, near_copies
from deciban.tuning.rows import Rows, distinct_rows, labelled_fingerprints

FEWEST_GROUPS = 3
#: A column may name groups if it has this many values, and its rows agree this well in their label.
_MANY_VALUES, _AGREEMENT = 50, 0.9
_REMEDY = "name it with --group (group= in Python)"


def group_column(group: Any, schema: Schema) -> str:
    """The column that the user named, as the schema spells it."""
    if not is_name(group) or schema.spread:
        raise DecibanTypeError(
            "group must name a column of a table. Add each row's group to the rows as a column, "
            "and give its name."
        )
    if group in (schema.target, schema.weight):
        raise DecibanError(f"The group {group!r} is also the target or the weight. Name another.")
    return next(iter(by_name({group: None}, schema, "group")))


def grouped_rows(batch: Batch, schema: Schema, group: str) -> Rows:
    """The distinct rows, with their groups. A row without a group is one by itself."""
    rows = distinct_rows(batch, schema.declaring(group, "category"))
    codes = rows.batch.levels(group).codes
    codes = np.where(codes < 0, -1 - np.arange(len(codes)), codes)
    _, groups, sizes = np.unique(codes, return_inverse=True, return_counts=True)
    if len(sizes) < min(FEWEST_GROUPS, len(codes)):
        raise DecibanError(
            f"The rows fall into only {len(sizes)} group{'s' * (len(sizes) > 1)} of {group!r}, and "
            f"tuning leaves out one group at a time. Give {FEWEST_GROUPS} or more, or no group."
        )
    if sizes.max() == 1:
        return rows
    # Kish's design effect. The columns are taken to agree within a group as the labels do.
    inflation = 1 + (sizes @ sizes / len(codes) - 1) * _agreement(groups, rows.codes) ** 2
    return replace(rows, groups=groups, efficiency=1 / inflation)


def _agreement(groups: Ints, labels: Ints) -> float:
    """How far rows of one group share their label: 0 as by chance, and 1 always."""
    sizes, shares = np.bincount(groups), np.bincount(labels) / len(labels)
    alike = np.unique(groups.astype(np.int64) * len(shares) + labels, return_counts=True)[1]
    agreeing = float(alike @ (alike - 1)) / max(float(sizes @ (sizes - 1)), 1)
    by_chance = float(shares @ shares)
    return max(agreeing - by_chance, 0) / max(1 - by_chance, 1e-9)


def merged_rows(batch: Batch, schema: Schema, seed: int, notes: Notes) -> Rows:
    """The distinct rows, where one of each set of near copies stands for all with its label."""
    rows = distinct_rows(batch, schema)
    _note_likely_groups(rows, schema, notes)
    keys = near_copies(rows.batch, schema.used) * (rows.codes.max() + 1) + rows.codes
    order = np.random.default_rng(seed).permutation(len(keys))
    _, first, sets = np.unique(keys[order], return_index=True, return_inverse=True)
    if len(first) == len(keys):
        return rows
    notes.add(
        f"{len(keys) - len(first):,} of {len(keys):,} rows are near copies of others, as forwards, "
        "templates, repeat visits and re-exports are. All were learned, but tuning left each out "
        f"with its copies. If a column says which rows belong together, {_REMEDY}."
    )
    kept = order[first]
    totals = np.bincount(sets, rows.totals[order])[np.argsort(kept)].astype(np.float64)
    kept.sort()
    batch = replace(rows.batch.take(kept), weights=totals)
    return Rows(batch, rows.copies[kept], rows.weights[kept], are_merged=True)


def _note_likely_groups(rows: Rows, schema: Schema, notes: Notes) -> None:
    """Name the columns with many values, each in a few rows that nearly always share a label."""
    found = []
    for column in (c for c in schema.used if c.stored == "levels"):
        codes = rows.batch.levels(column.name).codes
        groups, labels = codes[codes >= 0], rows.codes[codes >= 0]
        n_values = np.count_nonzero(np.bincount(groups))
        if _MANY_VALUES <= n_values <= len(groups) / 2 and _agreement(groups, labels) > _AGREEMENT:
            found.append(column.name)
    if found:
        notes.add(
            f"Rows that share a value of {listing(found)} nearly always share their label. If new "
            f"rows will have new values there, as new patients or customers do, {_REMEDY}."
        )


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
