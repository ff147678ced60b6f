import numpy as np
import pandas as pd
import pytest

from deciban.tuning.folds import TRAIN_ONLY, splits, stratified_folds, time_folds


@pytest.mark.parametrize("seed", [None, 0])
@pytest.mark.parametrize("n_groups", [30, 900])
def test_folds_share_each_class_and_part_no_group(n_groups, seed):
    random = np.random.default_rng(0)
    groups = random.integers(n_groups, size=3000) * 7 - 50
    labels = random.choice(3, 7 * n_groups, p=[0.5, 0.3, 0.2])[groups + 50]
    folds = stratified_folds(labels, 5, seed, groups)
    assert pd.Series(folds).groupby(groups).nunique().max() == 1
    largest = pd.Series(groups).value_counts().max()
    assert np.ptp(pd.crosstab(folds, labels).to_numpy(), axis=0).max() <= largest


def test_few_groups_leave_the_last_folds_empty():
    folds = stratified_folds(np.array([0, 1, 0, 1]), 5, 0, np.array([3, 3, 8, 8]))
    assert sorted(folds) == [0, 0, 1, 1] and len(list(splits(folds))) == 2


def test_a_period_learns_from_earlier_rows_of_other_groups():
    folds = time_folds(np.array([1.0, 1, 2, 2, 3, 3]), 2)
    assert folds.tolist() == [TRAIN_ONLY, TRAIN_ONLY, 0, 0, 1, 1]
    trained = [train for train, _ in splits(folds, np.array([0, 1, 2, 3, 0, 4]), in_time=True)]
    assert [np.flatnonzero(train).tolist() for train in trained] == [[0, 1], [1, 2, 3]]
