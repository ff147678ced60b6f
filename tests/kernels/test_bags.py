import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from deciban.kernels.bags import Bags, add_product, class_sums, distinct, holders, summed

seeds = st.integers(0, 2**32 - 1)


def random_bags(rng, valued):
    starts = np.concatenate([[0], np.cumsum(rng.integers(0, 6, rng.integers(0, 12)))])
    ids = rng.integers(-1, 7, starts[-1]).astype(np.int32)
    bags = Bags(starts, ids, 7, rng.integers(0, 4, len(ids)) / 2 if valued else None)
    dense = np.zeros((len(starts) - 1, 8))
    rows = np.repeat(np.arange(len(dense)), np.diff(starts))
    np.add.at(dense, (rows, ids), bags.values if valued else 1)
    return bags, dense[:, :7]


@given(seeds, st.booleans(), st.integers(1, 9))
def test_tally_and_sum_are_matrix_products(seed, valued, n_classes):
    rng = np.random.default_rng(seed)
    bags, dense = random_bags(rng, valued)
    labels = rng.integers(0, n_classes, len(dense)).astype(np.int32)
    weights, table = rng.random(len(dense)), rng.normal(size=(7, n_classes))
    found = class_sums(bags, labels, n_classes, weights)
    assert np.allclose(found, dense.T @ (np.eye(n_classes)[labels] * weights[:, None]))
    found = summed(bags, table)
    assert np.allclose(found, dense @ table)
    before = rng.normal(size=(len(dense), n_classes))
    found = summed(bags, table, onto=before.copy())
    assert np.allclose(found, before + dense @ table)


@given(seeds, st.booleans())
def test_distinct_keeps_each_id_of_a_row_once(seed, valued):
    bags, dense = random_bags(np.random.default_rng(seed), valued)
    found = summed(distinct(bags), np.eye(7))
    assert (found == (dense > 0)).all()


@given(seeds)
def test_a_row_holds_an_id_once(seed):
    bags, dense = random_bags(rng := np.random.default_rng(seed), valued=False)
    weights = rng.random(len(dense))
    assert np.allclose(holders(bags, weights), weights @ (dense > 0))


@given(seeds, st.booleans())
def test_a_sparse_product_is_added(seed, valued):
    rng = np.random.default_rng(seed)
    bags, dense = random_bags(rng, valued)
    table = rng.normal(size=(7, 4)) * (rng.random((7, 4)) < 0.3)
    compact, ids = bags.compacted()
    add_product(compact.matrix(), csr_array(table[ids]), onto := np.ones((len(dense), 4)))
    assert np.allclose(onto, 1 + dense @ table)


@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.uint8])
@pytest.mark.parametrize("n_classes", [3, 20])
def test_any_type_of_number_is_summed(dtype, n_classes):
    bags = Bags(np.int32([0, 2, 3]), np.int64([1, 0, 1]), 2, np.array([2, 3, 4], dtype))
    table = np.arange(2 * n_classes, dtype=np.float32).reshape(n_classes, 2).T
    assert summed(bags, table).tolist() == (np.array([[3, 2], [0, 4]]) @ table).tolist()


@pytest.mark.skipif(not os.environ.get("DECIBAN_CHECKED"), reason="for make test-checked")
def test_the_checked_build_sees_a_wrong_index():
    with pytest.raises(IndexError, match="Out of bounds"):
        distinct(Bags(np.array([0, 5, 1]), np.array([0]), 1))


def test_a_label_that_is_no_class_is_refused():
    with pytest.raises(IndexError):
        class_sums(Bags(np.array([0, 1]), np.array([0]), 1), np.array([2]), 2, None)
