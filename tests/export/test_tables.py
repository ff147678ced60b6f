"""Numbers, booleans, dates and categories give the same answers on every engine."""

import datetime as dt
import math
from functools import cache

import numpy as np
import pyarrow as pa
import pytest

from deciban import NaiveBayes, TunedNaiveBayes
from deciban.forms import Curve, Lookup

ESTIMATORS = [NaiveBayes, TunedNaiveBayes]
PLACES = ["O'Hare", 'the "Loop"', "back\\slash", "東京", "Zürich", "a;b--c", "${env:HOME}", "%s ?"]
LABELS = ["it's", 'say "no"', "né\\e`$"]


def mixed_rows(n_rows, seed):
    """Every kind of cell, with gaps. The label depends on a pair of columns and on a weekday."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, n_rows))
    label = ((a > 0) ^ (b > 0)).astype(int)
    days = rng.integers(-20_000, 20_000, n_rows)
    label[((days + 3) % 7 > 4) & (rng.random(n_rows) < 0.9)] = 2

    def with_gaps(values, sort=None):
        return pa.array(values, sort, mask=rng.random(n_rows) < 0.1)

    return pa.table(
        {
            "a": a,
            'b "quoted"': b,
            "it's `far`": with_gaps(1e9 + (label + rng.normal(size=n_rows)) / 1000),
            "größe; drop": with_gaps(rng.poisson(3 + label)),
            "select": with_gaps(rng.random(n_rows) < 0.3 + 0.2 * label),
            "場所": with_gaps(np.take(PLACES, (label * 2 + rng.integers(0, 4, n_rows)))),
            "when": with_gaps(
                days * 86_400_000_000 + rng.integers(0, 86_400_000_000, n_rows), pa.timestamp("us")
            ),
            "label": np.take(LABELS, label),
        }
    )


@cache
def fitted(estimator):
    return estimator(n_jobs=1).fit(mixed_rows(1500, seed=0), "label")


def test_the_tuned_case_has_pairs_date_parts_and_slopes():
    forms = fitted(TunedNaiveBayes)._scorer.forms
    grids = [form.axes for form in forms if isinstance(form, Lookup)]
    assert any(len(axes) > 1 for axes in grids)
    assert any(getattr(axis, "part", None) for axes in grids for axis in axes)
    assert any(form.clip for form in forms if isinstance(form, Curve))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_mixed_table_with_gaps_and_unseen_values(engine, estimator):
    rows = mixed_rows(200, seed=1)
    odd = [math.nan, math.inf, -math.inf, None, 0.0, -0.0, 1e-200, 40.0, -1e6, 1e200]
    strange = {"a": odd, 'b "quoted"': odd[::-1], "場所": ["Lima", "", "o'hare", None, "'"] * 2}
    strange = pa.Table.from_pylist([*pa.table(strange).to_pylist(), {}], rows.schema)
    probabilities = engine.agrees(fitted(estimator), pa.concat_tables([rows, strange]))
    assert set(probabilities.argmax(axis=1)) == {0, 1, 2}


def test_a_worked_example(engine):
    rows = {"sky": ["sun", "sun", "rain", "rain", "sun"], "play": ["yes", "yes", "yes", "no", "no"]}
    model = NaiveBayes().fit(rows, "play")
    predictions, probabilities = engine.score(model, pa.table({"sky": ["sun", "fog"]}))
    yes, no = 3 / 5 * 3 / 5, 2 / 5 * 2 / 4
    assert predictions == ["yes", "yes"]
    assert probabilities[:, 1] == pytest.approx([yes / (yes + no), 3 / 5], abs=1e-12)


def test_priors_and_costs(engine):
    priors, costs = dict(zip(LABELS, [0.7, 0.3, 0], strict=True)), {(LABELS[1], LABELS[0]): 9}
    model = NaiveBayes(priors=priors, costs=costs).fit(mixed_rows(300, seed=0), "label")
    rows = mixed_rows(100, seed=1)
    probabilities = engine.agrees(model, rows)
    assert (model.predict(rows) != model.classes_[probabilities.argmax(axis=1)]).any()


def test_the_prior_answers_where_every_class_is_impossible(engine):
    rows = {"a": ["p", "p", "q"], "b": ["r", "r", "s"], "y": [10, 10, 2]}
    model = NaiveBayes(alpha=0).fit(rows, "y")
    probabilities = engine.agrees(model, {"a": ["p", "q", "p"], "b": ["r", "s", "s"]})
    assert probabilities == pytest.approx(np.array([[0, 1], [1, 0], [1 / 3, 2 / 3]]))


@pytest.mark.parametrize("labels", [[False, True], ["only", "only"]], ids=str)
def test_boolean_labels_and_a_single_class(engine, labels):
    model = NaiveBayes().fit({"x": [1.0, 2.0, 1.5, 3.0]}, labels * 2)
    engine.agrees(model, {"x": [1.0, 3.0]})


def test_many_classes(engine):
    labels = np.repeat(np.arange(140), 2)
    model = NaiveBayes().fit({"x": labels + np.tile([-0.4, 0.4], 140)}, labels)
    engine.agrees(model, {"x": [0.0, 70.2, 139.0]})


def test_values_on_the_edges_of_bins(engine):
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000) * 10.0 ** rng.integers(-30, 30, 4000)
    model = NaiveBayes(columns="histogram").fit({"x": x}, rng.integers(0, 2, 4000))
    edges = np.array(model._scorer.forms[0].axes[0].edges)
    around = [np.nextafter(edges, -np.inf), edges, np.nextafter(edges, np.inf)]
    probabilities = engine.agrees(model, {"x": np.concatenate(around)}).reshape(3, -1, 2)
    assert (probabilities[1] != probabilities[2]).any()


def test_parts_of_dates(engine):
    rng = np.random.default_rng(0)
    times = rng.integers(0, 40 * 365 * 86_400, 4000).astype("datetime64[s]").tolist()
    odds = [(t.month % 2) + (t.hour % 3 == 0) + (t.weekday() == 2) - 1.0 for t in times]
    model = TunedNaiveBayes(n_jobs=1, pairs=0).fit({"t": times}, odds + rng.normal(size=4000) > 0)
    axes = [axis for form in model._scorer.forms for axis in getattr(form, "axes", ())]
    assert {axis.part for axis in axes} >= {"hour", "weekday", "month"}
    years = (1600, 1900, 1969, 1970, 2000, 2023, 2024, 2100)
    starts = [dt.datetime(year, month, 1) for year in years for month in range(1, 13)]
    moments = [start - dt.timedelta(microseconds=back) for start in starts for back in (0, 100)]
    engine.agrees(model, {"t": moments})


@cache
def wide(estimator):
    rng, labels = np.random.default_rng(0), np.arange(60) % 2
    # Clear enough for tuning to keep the columns, and faint enough to leave the textbook in doubt.
    signal = np.append(labels - 0.5, np.zeros(10)) * (0.01 if estimator is NaiveBayes else 0.5)
    # Small integers, since a row of PostgreSQL must fit into a page of 8 kB.
    values = rng.binomial(4, 0.5 + signal[:, None], (70, 1500)).astype(np.int16)
    gaps = rng.random(values.shape) < 0.02
    rows = pa.table({f"c{j}": pa.array(values[:, j], mask=gaps[:, j]) for j in range(1500)})
    columns = {f"c{j}": "category" for j in range(0, 1500, 10)}
    return estimator(columns=columns, n_jobs=1).fit(rows[:60], labels), rows[60:]


@pytest.mark.engines  # Not for a server's sake: planning takes some engines ten seconds.
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_fifteen_hundred_columns(engine, estimator):
    model, rows = wide(estimator)
    used = {name for form in model._scorer.forms for name in form.columns}
    assert len(used) > (1490 if estimator is NaiveBayes else 200)  # Tuning keeps the best.
    probabilities = engine.agrees(model, rows)
    assert ((probabilities > 0.01) & (probabilities < 0.99)).any()


def test_the_query_can_be_filtered_on_its_answers(database):
    # An engine that pushes a filter down copies each stage's expressions into the next.
    model, rows = fitted(TunedNaiveBayes), mixed_rows(100, seed=1)
    database.load("cases", rows)
    query = f"SELECT a FROM ({model.to_sql('cases', database.dialect)}) AS scored"
    _, found = database.run(f"{query} WHERE prediction LIKE 'it%'")
    assert sorted(a for (a,) in found) == sorted(
        rows["a"].to_numpy()[model.predict(rows) == "it's"]
    )
