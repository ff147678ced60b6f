"""Each tuned family's formula, and that its leave-one-out shortcut equals really leaving out."""

import numpy as np
import pytest
from scipy import sparse

from deciban import NaiveBayes
from deciban.counts import Bins, Counts, Levels
from deciban.kernels.token_scores import SHAPES
from deciban.tables import Notes, Reading, as_source
from deciban.tuning.binning import Values
from deciban.tuning.candidates import _slope
from deciban.tuning.rows import distinct_rows
from deciban.views.cells import CellTable, LevelTable
from deciban.views.tokens import Tokens
from deciban.views.trends import Rank

BINS = Bins("x", (-0.5, 0.3, 0.9, 1.5))


def read(rows, labels, weights=None, columns=None):
    schema = NaiveBayes(columns=columns).fit(rows, labels).model_.schema
    (batch,) = Reading(as_source(rows), schema, Notes(), y=labels, sample_weight=weights)
    return schema, batch


def scored(family, column, counts, batch):
    scores = np.zeros((batch.n_rows, len(counts.classes)))
    for form in family.forms(column, counts):
        form.add(batch, scores)
    return scores


def assert_leaves_out(family, column, schema, batch, tolerance):
    rows = distinct_rows(batch, schema)
    batch, measures = rows.batch, family.measures(column)
    counts = Counts.of(batch, measures)
    found = family.left_out(column, counts, rows.left_out(counts))
    for i in range(0, batch.n_rows, 13):
        others = Counts.of(batch.take(np.arange(batch.n_rows) != i), measures)
        expected = scored(family, column, others, batch.take([i]))[0]
        assert found[:, i] == pytest.approx(expected, abs=tolerance)
    assert np.abs(found).max() > 10 * tolerance


@pytest.mark.parametrize(
    ("name", "family", "tolerance"),
    [
        # The shortcut keeps the total of all rows, and the ranks, as they are.
        ("level", LevelTable(shrinkage=2.0), 0.01),
        ("x", CellTable(axes=(BINS,), shrinkage=0.5), 0.01),
        ("x", CellTable(axes=(BINS,), bandwidth=0.2), 0.02),
        ("x", CellTable(axes=(BINS, Levels("level", ("r", "g"))), shrinkage=4.0), 0.01),
        *[
            ("text", Tokens(shape=shape, order=order, scale=0.4), 1e-3)
            for shape in ("length", *SHAPES)
            for order in (1, 2)
        ],
    ],
    ids=repr,
)
def test_left_out_evidence_is_that_of_the_other_rows(mixed_rows, name, family, tolerance):
    rows, labels = mixed_rows(200)
    schema, batch = read(rows, labels, np.random.default_rng(0).uniform(0.5, 1.5, 200))
    assert_leaves_out(family, schema[name], schema, batch, tolerance)


@pytest.mark.parametrize("shape", SHAPES)
def test_left_out_amounts_of_a_vector(shape):
    rng = np.random.default_rng(0)
    matrix = sparse.csr_array(rng.poisson(0.1, (50, 80)) * rng.random((50, 80)) * 5)
    schema, batch = read(matrix, rng.integers(0, 3, 50))
    family = Tokens(shape=shape, weighting="counts", scale=2.0, size=2.0)
    assert_leaves_out(family, schema.columns[0], schema, batch, 1e-5)


def test_levels_by_hand():
    # A holds 3/4 of the rows. "r" scores log(2/(3/4) + 1) in A and log(1) in B, then is centred.
    schema, batch = read({"c": ["r", "r", None, "g"]}, list("AAAB"), columns="category")
    family, column = LevelTable(), schema["c"]
    counts = Counts.of(batch, family.measures(column))
    query = next(iter(Reading(as_source({"c": ["r", "g", None, "new"]}), schema, Notes())))
    odds = np.exp(scored(family, column, counts, query) @ [1, -1])
    assert odds == pytest.approx([11 / 3, 1 / 5, 7 / 3, 1])


def test_trends_are_standardised(mixed_rows):
    schema, batch = read(*mixed_rows(500))
    x, column = batch.numbers("x"), schema["x"]
    for family in (Rank(axis=BINS), _slope(Values.of(batch, "x"))):
        z = scored(family, column, Counts.of(batch, family.measures(column)), batch)[:, 0]
        assert (z[np.isnan(x)] == 0).all()
        assert (z[~np.isnan(x)].mean(), z[~np.isnan(x)].std()) == pytest.approx((0, 1))


def test_edges_part_neighbouring_floats_and_huge_ones():
    values = np.array([-1.7e308, 1.0, np.nextafter(1.0, 2), np.nextafter(1.0, 2) + 2e-16, 1.7e308])
    assert np.searchsorted(
        Values(values, np.ones(5, int), np.ones(5)).edges(128), values
    ).tolist() == [
        0,
        1,
        2,
        3,
        4,
    ]
