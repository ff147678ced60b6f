import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deciban.kernels.codes import add_at, add_rows, binned, cell_sums, cross, recoded
from deciban.tables.arrays import encode

strings = st.lists(st.text("a\x00é", max_size=12), max_size=20)
integers = st.lists(st.sampled_from([0, 1, -1, 7, 65_536, -(2**63), 2**63 - 1]), max_size=20)
columns = st.tuples(strings, st.sampled_from([pa.string(), pa.large_string()])) | st.tuples(
    integers, st.just(pa.int64())
)


@given(columns, st.integers(0, 20))
def test_codes_are_given_in_order_of_arrival(column, cut):
    cells, kind = column
    array = pa.array(cells, kind)
    expected = list(dict.fromkeys(cells))
    codes, distinct = encode(pa.chunked_array([array[:cut], array[cut:]]))
    assert (distinct.type, distinct.to_pylist()) == (kind, expected)
    assert [expected[code] for code in codes] == cells


def test_many_levels_span_blocks():
    cells = [f"level {i * i % 9973}" for i in range(50_000)]
    codes, distinct = encode(pa.array(cells))
    assert distinct.take(codes).to_pylist() == cells


@given(st.integers(0, 2**32 - 1), st.integers(1, 9))
def test_counting_and_looking_up_are_products_with_one_hot_rows(seed, n_classes):
    rng = np.random.default_rng(seed)
    codes, labels = rng.integers(-1, 5, 30, np.int32), rng.integers(0, n_classes, 30, np.int32)
    weights, table, hot = rng.random(30), rng.normal(size=(6, n_classes)), np.eye(6)[codes]
    found = cross(codes, 5, labels, n_classes, weights)
    assert np.allclose(found, (hot.T * weights)[:5] @ np.eye(n_classes)[labels])
    add_rows(table, codes, scores := np.ones((30, n_classes)))
    assert (scores == 1 + hot @ table).all()


@given(st.sets(st.floats(allow_nan=False), max_size=17), st.lists(st.floats(), max_size=9))
def test_a_value_goes_after_the_edges_below_it(edges, values):
    edges, values = sorted(edges), [*values, *edges] * 30
    expected = [sum(not value <= edge for edge in edges) for value in values]
    found = binned(np.array(edges, float), np.array(values, float))
    assert found.tolist() == expected


def test_codes_are_replaced():
    found = recoded(np.int32([7, -1, 0]), np.int32([2, 0, 0, 1]))
    assert found.tolist() == [0, 7, 7, -1]


def test_adding_to_rows_counts_those_that_were_empty():
    table = np.array([[0.0, 0], [1, 0], [0, 0]])
    assert add_at(table, np.array([2, 1, 0]), np.array([[0.0, 3], [1, 1], [0, 0]])) == 1
    assert table.tolist() == [[0, 0], [2, 1], [0, 3]]


@pytest.mark.parametrize("width", [2, 6])
def test_values_are_summed_in_the_cells_of_grids(width):
    rng = np.random.default_rng(0)
    sizes, values = np.array([18, 18, 3, 1]), rng.normal(size=(300, width))
    slots = rng.integers(0, sizes[:, None], (4, 300)).astype(np.uint8)
    expected = np.zeros((18, 18, 3, width))
    np.add.at(expected, tuple(slots[:3]), values)
    sums, _ = cell_sums(slots, sizes, np.array([[0, 1, 3], [0, 1, 2]]), values)
    assert np.allclose(sums[:324], expected.sum(axis=2).reshape(-1, width))
    assert np.allclose(sums[324:], expected.reshape(-1, width))
