import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from deciban.kernels.codes import add_at, add_rows, binned, cross, recoded
from deciban.kernels.tokens import split
from deciban.kernels.words import WordIndex
from deciban.tables.arrays import encode

strings = st.lists(st.text("a\x00é", max_size=12), max_size=20)
integers = st.lists(st.sampled_from([0, 1, -1, 7, 65_536, -(2**63), 2**63 - 1]), max_size=20)
columns = st.tuples(strings, st.sampled_from([pa.string(), pa.large_string()])) | st.tuples(
    integers, st.just(pa.int64())
)


@given(columns, st.integers(0, 20))
def test_codes_are_given_in_order_of_arrival(both, column, cut):
    cells, kind = column
    array = pa.array(cells, kind)
    expected = list(dict.fromkeys(cells))
    for codes, distinct in both(lambda: encode(pa.chunked_array([array[:cut], array[cut:]]))):
        assert (distinct.type, distinct.to_pylist()) == (kind, expected)
        assert [expected[code] for code in codes] == cells


def test_many_levels_span_blocks(both):
    cells = [f"level {i * i % 9973}" for i in range(50_000)]
    for codes, distinct in both(lambda: encode(pa.array(cells))):
        assert distinct.take(codes).to_pylist() == cells


@given(st.integers(0, 2**32 - 1), st.integers(1, 9))
def test_counting_and_looking_up_are_products_with_one_hot_rows(both, seed, n_classes):
    rng = np.random.default_rng(seed)
    codes, labels = rng.integers(-1, 5, 30, np.int32), rng.integers(0, n_classes, 30, np.int32)
    weights, table, hot = rng.random(30), rng.normal(size=(6, n_classes)), np.eye(6)[codes]
    for found in both(lambda: cross(codes, 5, labels, n_classes, weights)):
        assert np.allclose(found, (hot.T * weights)[:5] @ np.eye(n_classes)[labels])

    def looked_up():
        scores = np.ones((30, n_classes))
        add_rows(table, codes, scores)
        return scores

    for found in both(looked_up):
        assert (found == 1 + hot @ table).all()


@given(st.sets(st.floats(allow_nan=False), max_size=17), st.lists(st.floats(), max_size=9))
def test_a_value_goes_after_the_edges_below_it(both, edges, values):
    edges, values = sorted(edges), [*values, *edges] * 30
    expected = [sum(not value <= edge for edge in edges) for value in values]
    for found in both(lambda: binned(np.array(edges, float), np.array(values, float))):
        assert found.tolist() == expected


def test_codes_are_replaced(both):
    for found in both(lambda: recoded(np.int32([7, -1, 0]), np.int32([2, 0, 0, 1]))):
        assert found.tolist() == [0, 7, 7, -1]


@given(st.lists(strings, max_size=4))
def test_words_keep_their_ids_as_the_paths_alternate(both, batches):
    index, numbers = WordIndex(), {}

    def learn(cells):
        found = split(pa.array(cells, pa.large_string()), "words", 2).index
        assert index.ids(found, grow=False).tolist() == [numbers.get(w, -1) for w in found.words]
        expected = [numbers.setdefault(word, len(numbers)) for word in found.words]
        assert index.ids(found, grow=True).tolist() == expected

    for cells in batches:
        halves = iter([cells[::2], cells[1::2]])
        both(lambda: learn(next(halves)))  # noqa: B023
    assert index.copy().words == list(numbers)


def test_adding_to_rows_counts_those_that_were_empty(both):
    def added():
        table = np.array([[0.0, 0], [1, 0], [0, 0]])
        started = add_at(table, np.array([2, 1, 0]), np.array([[0.0, 3], [1, 1], [0, 0]]))
        return started, table.tolist()

    assert both(added) == [(1, [[0, 0], [2, 1], [0, 3]])] * 2
