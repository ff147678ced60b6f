"""Folds that know classes, groups and time.

A plan is one number for each row: the fold that tests it, from 0, or `TRAIN_ONLY`. `groups` is a
number for each row that related rows share, be they copies or one patient's visits.
"""

from collections.abc import Iterator

import numpy as np

from deciban.errors import DecibanError
from deciban.kernels.arrays import Flags, Floats, Ints

#: The fold of a row that every model learns and none is tested on.
TRAIN_ONLY = -1
# Among more groups than this, dealing them round is as even as placing each, and far quicker.
_MOST_PLACED = 200


def group_numbers(codes: Ints) -> Ints:
    """Groups numbered from 0, where each row with a negative code is a group by itself.

    >>> group_numbers(np.array([7, -1, 7, -1])).tolist()
    [2, 1, 2, 0]
    """
    return np.unique(np.where(codes < 0, -1 - np.arange(len(codes)), codes), return_inverse=True)[1]


def stratified_folds(
    labels: Ints, n_folds: int, seed: int | None = None, groups: Ints | None = None
) -> Ints:
    """A plan whose folds share each class as evenly as they can without parting a group.

    Without a `seed`, rows are dealt in their order. With fewer groups than folds, the last folds
    are empty. Give amounts as their `bands`, and tags as a number for each set of them.

    >>> stratified_folds(np.array([0, 0, 1, 0, 1]), 2).tolist()
    [0, 1, 1, 0, 0]
    """
    first = units = np.arange(len(labels))
    if groups is not None:
        _, first, units = np.unique(groups, return_index=True, return_inverse=True)
    sizes, folds = np.bincount(units), np.zeros(len(first), np.intp)
    order = np.arange(len(first))
    if seed is not None:
        order = np.random.default_rng(seed).permutation(order)
    if len(first) < len(labels):
        order = order[np.argsort(-sizes[order], kind="stable")]
    if len(first) == len(labels) or len(first) > _MOST_PLACED:
        order = order[np.argsort(labels[first][order], kind="stable")]
        folds[order] = np.arange(len(order)) % n_folds
        return np.asarray(folds[units])
    members = np.zeros((len(first), labels.max() + 1))
    np.add.at(members, (units, labels), 1)
    shares, held = members / members.sum(axis=0).clip(1), np.zeros((n_folds, members.shape[1]))
    # The largest groups go first, each to the fold that has the least of its classes so far.
    for unit in order.tolist():
        folds[unit] = np.lexsort((held.sum(axis=1), held @ shares[unit]))[0]
        held[folds[unit]] += members[unit]
    return np.asarray(folds[units])


def bands(values: Floats, n_bands: int) -> Ints:
    """Each value's band, from 0. They are of about equal size, and never part equal values.

    >>> bands(np.array([5.0, 1, 1, 1, 1, 2, 3, 4]), 4).tolist()
    [3, 0, 0, 0, 0, 1, 2, 3]
    """
    _, inverse, sizes = np.unique(values, return_inverse=True, return_counts=True)
    ends, numbers, first = np.cumsum(sizes), np.zeros(len(sizes), np.intp), 0
    for left in range(min(n_bands, len(sizes)), 1, -1):
        before = ends[first] - sizes[first]
        nearest = int(np.abs(ends - before - (ends[-1] - before) / left).argmin())
        first = min(max(nearest, first), len(sizes) - left) + 1
        numbers[first:] += 1
    return np.asarray(numbers[inverse])


def time_folds(times: Floats, n_folds: int) -> Ints:
    """A plan whose folds are periods, after a first period that only trains."""
    periods = bands(times, n_folds + 1)
    if not periods.any():
        raise DecibanError(
            "The labelled rows do not have two different times, so none comes after another. "
            "Name another column as the time, or leave it out."
        )
    return periods + TRAIN_ONLY


def splits(
    folds: Ints, groups: Ints | None = None, in_time: bool = False
) -> Iterator[tuple[Flags, Flags]]:
    """For each fold that has rows, those to train on and those to test.

    In time, only earlier folds train. No row trains while one of its group is tested.

    >>> [(train.tolist(), test.tolist()) for train, test in splits(np.array([-1, 0, 1]))]
    [([True, False, True], [False, True, False]), ([True, True, False], [False, False, True])]
    """
    for fold in np.unique(folds[folds != TRAIN_ONLY]).tolist():
        test = folds == fold
        train = folds < fold if in_time else ~test
        yield (train if groups is None else train & ~np.isin(groups, groups[test])), test
