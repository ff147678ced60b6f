"""Folds for a target whose rows cannot be dealt by class."""

from typing import Any

import numpy as np

from deciban.kernels.arrays import Ints
from deciban.tables import Batch, Schema
from deciban.tuning.fingerprints import row_fingerprints
from deciban.tuning.steps import Settings


def random_folds(batch: Batch, schema: Schema, settings: Settings, n_folds: int) -> list[Ints]:
    """The rows of each fold. A group stays in one, and so do equal texts or measurements."""
    keys: Any = np.arange(batch.n_rows)
    if settings.group is not None:
        codes = batch.levels(settings.group).codes
        keys = np.where(codes < 0, -1 - keys, codes)
    elif any(column.traits.bag or column.traits.amount for column in schema.used):
        keys = row_fingerprints(batch, schema.used)
    _, first, groups = np.unique(keys, return_index=True, return_inverse=True)
    if settings.group is None and len(first) < batch.n_rows / 4:
        # Where rows repeat this often, new ones will be repeats too.
        first = groups = np.arange(batch.n_rows)
    dealt = np.random.default_rng(settings.seed).permutation(len(first)) % n_folds
    folds = dealt[np.argsort(np.argsort(first))][groups]
    return [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
