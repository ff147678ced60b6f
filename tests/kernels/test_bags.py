import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from deciban.kernels.bags import Bags, add_product, class_sums, distinct, summed
from deciban.kernels.pairs import PairIndex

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
def test_tally_and_sum_are_matrix_products(both, seed, valued, n_classes):
    rng = np.random.default_rng(seed)
    bags, dense = random_bags(rng, valued)
    labels = rng.integers(0, n_classes, len(dense)).astype(np.int32)
    weights, table = rng.random(len(dense)), rng.normal(size=(7, n_classes))
    for found in both(lambda: class_sums(bags, labels, n_classes, weights)):
        assert np.allclose(found, dense.T @ (np.eye(n_classes)[labels] * weights[:, None]))
    for found in both(lambda: summed(bags, table)):
        assert np.allclose(found, dense @ table)
    before = rng.normal(size=(len(dense), n_classes))
    for found in both(lambda: summed(bags, table, onto=before.copy())):
        assert np.allclose(found, before + dense @ table)


@given(seeds, st.booleans())
def test_distinct_keeps_each_id_of_a_row_once(both, seed, valued):
    bags, dense = random_bags(np.random.default_rng(seed), valued)
    for found in both(lambda: summed(distinct(bags), np.eye(7))):
        assert (found == (dense > 0)).all()


def test_pairs_are_numbered_in_order_of_arrival_on_either_path(both):
    left, right = np.random.default_rng(0).integers(-1, 150, (2, 30_000)).astype(np.int32)
    numbers = {}
    expected = [
        -1 if min(pair) < 0 else numbers.setdefault(pair, len(numbers))
        for pair in zip(left.tolist(), right.tolist(), strict=True)
    ]
    for ids in both(lambda: PairIndex().ids(left, right, grow=True)):
        assert ids.tolist() == expected
    # One index may meet both paths, in either order.
    index, parts = PairIndex(), iter(np.array_split(np.arange(len(left)), 4))

    def more():
        rows = next(parts)
        return index.ids(left[rows], right[rows], grow=True)

    assert np.concatenate(both(more) + both(more)).tolist() == expected
    for ids in both(lambda: index.ids(np.array([left[-1], 999]), right[-2:][::-1], grow=False)):
        assert ids.tolist() == [expected[-1], -1]


@given(seeds, st.booleans())
def test_a_sparse_product_is_added(both, seed, valued):
    rng = np.random.default_rng(seed)
    bags, dense = random_bags(rng, valued)
    table = rng.normal(size=(7, 4)) * (rng.random((7, 4)) < 0.3)
    compact, ids = bags.compacted()

    def added():
        add_product(compact.matrix(), csr_array(table[ids]), onto := np.ones((len(dense), 4)))
        return onto

    plain, compiled = both(added)
    assert np.allclose(plain, 1 + dense @ table)
    assert (plain == compiled).all()
