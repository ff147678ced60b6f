from itertools import pairwise

import numpy as np
import pytest

from deciban import NaiveBayes
from deciban.model import sample
from deciban.model.sample import Sample, draw
from deciban.tables import Batch, Coded, Notes, Reading, as_source
from deciban.tuning.rows import distinct_rows


@pytest.fixture
def numbered(monkeypatch):
    """20,000 rows that hold their positions, three of them of a rare class."""
    monkeypatch.setattr(sample, "MOST_ROWS", 1000)
    codes = np.zeros(20_000, np.int32)
    codes[[5, 9000, 19_999]] = 1
    return Batch(20_000, {"at": np.arange(20_000.0)}, Coded(codes, ["common", "rare"]))


def cut(batch, size):
    return [batch.take(slice(a, b)) for a, b in pairwise(range(0, batch.n_rows + size, size))]


@pytest.mark.parametrize("size", [130, 2500, 20_000])
def test_the_sample_is_the_lowest_keys_however_the_rows_arrive(numbered, size):
    keys = np.random.default_rng([7, 0]).random(20_000)
    expected = sorted({*np.argsort(keys)[:1000], 5, 9000, 19_999})
    found = draw(cut(numbered, size), seed=7)
    assert found.batch.numbers("at").tolist() == expected
    assert (found.n_seen, found.is_whole) == (20_000, False)


def test_parts_join_in_any_grouping(numbered):
    a, b, c, d = (draw([batch], 0, part) for part, batch in enumerate(cut(numbered, 5000)))
    tree = Sample.join([Sample.join([a, b]), Sample.join([c, d])])
    assert np.array_equal(tree.keys, Sample.join([a, b, c, d]).keys)
    assert np.histogram(tree.batch.numbers("at"), 4, (0, 20_000))[0].min() > 200


def test_wide_rows_make_a_smaller_sample(numbered, monkeypatch):
    monkeypatch.setattr(sample, "MOST_BYTES", 8 * 300)
    assert 300 <= draw(cut(numbered, 500), 0).batch.n_rows <= 303


def rows_of(table, labels, weights=None):
    schema = NaiveBayes().fit(table, labels).model_.schema
    (batch,) = Reading(as_source(table), schema, Notes(), y=labels, sample_weight=weights)
    return distinct_rows(batch, schema)


def test_equal_rows_of_a_coarse_table_are_separate_observations():
    rng = np.random.default_rng(0)
    table = rng.integers(0, 2, (500, 3)).astype(float)
    rows = rows_of(table, table.sum(axis=1) > 1)
    assert (rows.batch.n_rows, rows.size) == (8, 500)


def test_equal_measurements_are_one_observation():
    rng = np.random.default_rng(0)
    repeats = rng.integers(1, 5, 100)
    table, labels = rng.normal(size=(100, 1)), rng.integers(0, 2, 100)
    rows = rows_of(table.repeat(repeats, axis=0), labels.repeat(repeats))
    assert rows.size == 100
    assert rows.totals.tolist() == repeats.tolist()


def test_a_text_seen_with_two_labels_was_not_copied():
    texts = ["ok then"] * 9 + ["buy it now"] * 5
    assert rows_of(texts, [0] * 6 + [1] * 8).copies.tolist() == [6, 3, 1]


def test_a_table_of_frequencies_is_its_rows():
    rows = rows_of({"a": ["x", "x", "y", "y"]}, [0, 1, 0, 1], [90, 10, 30, 70])
    assert rows.copies.tolist() == [90, 10, 30, 70]
