"""On each engine, training gives what one machine gives."""

import warnings

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import log_loss

from deciban import DecibanError, DecibanWarning, NaiveBayes, TunedNaiveBayes, load
from deciban.cluster import passes
from deciban.cluster.passes import FAN_IN, unwrap
from deciban.model.sample import MOST_ROWS, ROWS_PER_CLASS
from deciban.tables import Notes

pytestmark = pytest.mark.engines


def cut(table, *edges):
    return [table[a:b] for a, b in zip([0, *edges], [*edges, len(table)], strict=True)]


def assert_same(model, expected, rows):
    assert model.model_.schema == expected.model_.schema
    assert model.classes_.tolist() == expected.classes_.tolist()
    assert model.class_count_.tolist() == expected.class_count_.tolist()
    assert np.abs(model.predict_proba(rows) - expected.predict_proba(rows)).max() < 1e-9


@pytest.fixture
def received(monkeypatch):
    """The payloads that reach the driver, as one list for each job."""
    jobs = []

    def listening(payloads, join, notes):
        jobs.append(list(payloads))
        return unwrap(jobs[-1], join, notes)

    monkeypatch.setattr(passes, "unwrap", listening)
    return jobs


@pytest.fixture(scope="module")
def large(mixed):
    """More rows than a sample holds, sorted by class, and the model that one machine tunes."""
    columns = ["size", "echo", "message", "team"]
    rows = mixed(MOST_ROWS * 3 // 2).select(columns).sort_by("team")
    rare = mixed(ROWS_PER_CLASS // 2, seed=2).select(columns[:-1])
    rows = pa.concat_tables([rows, rare.append_column("team", pa.array(["rare"] * len(rare)))])
    return rows, TunedNaiveBayes(pairs=1, ngrams=1).fit(rows, "team")


def test_the_textbook_model_equals_one_machines(engine, mixed, tmp_path):
    rows = mixed(900).sort_by("team")  # So most partitions lack most classes.
    options = {"columns": {"visits": "categorical"}, "ngrams": 2, "alpha": 0.5}
    model, expected = NaiveBayes(**options), NaiveBayes(**options).fit(rows, "team")
    assert engine.fit(model, engine.frame(*cut(rows, 0, 1, 500, 500)), "Team") is model
    assert_same(model, expected, mixed(200, seed=1))
    assert model.notes_ == expected.notes_ != []
    model.save(tmp_path / "m.deciban")
    more = mixed(50, seed=2)
    assert_same(load(tmp_path / "m.deciban").partial_fit(more), expected.partial_fit(more), more)


def test_many_partitions_merge_in_a_tree(engine, mixed, received, monkeypatch):
    for module in ("spark", "dask"):
        monkeypatch.setattr(f"deciban.cluster.{module}.FAN_IN", 2)
    rows = mixed(700)
    model = engine.fit(NaiveBayes(), engine.frame(*cut(rows, 100, 100, 300, 650)), "team")
    assert_same(model, NaiveBayes().fit(rows, "team"), mixed(200, seed=1))
    assert [len(job) for job in received] == [1, 2]  # The schema, and five parts merged twice.


def test_a_guess_is_checked_beyond_the_first_rows_and_no_row_reaches_the_driver(engine, received):
    rng = np.random.default_rng(0)
    children = np.append(rng.integers(2, size=30_000), 4)
    rows = pa.table({"children": children, "x": rng.random(30_001), "y": np.arange(30_001) % 2})
    model = engine.fit(NaiveBayes(), engine.frame(*cut(rows, 5_000, 20_000)), "y")
    assert model.kinds_["children"] == "number"
    assert_same(model, NaiveBayes().fit(rows, "y"), rows[-100:])
    assert sum(len(payload) for job in received for payload in job) < 5_000


def test_a_tuned_model_of_few_rows_equals_one_machines(engine, mixed):
    rows, new = mixed(4_000), mixed(2_000, seed=1)
    model = engine.fit(TunedNaiveBayes(), engine.frame(*cut(rows, 1_000, 1_000)), "team")
    assert_same(model, TunedNaiveBayes().fit(rows, "team"), new)


@pytest.mark.filterwarnings("ignore:Sending large graph")
def test_a_tuned_model_counts_every_row_and_receives_only_a_sample(engine, mixed, large, received):
    (rows, expected), new = large, mixed(20_000, seed=1)
    parts = cut(rows, 0, *np.linspace(len(rows) // 3, len(rows) - 50, FAN_IN).astype(int))
    model = engine.fit(TunedNaiveBayes(**expected.get_params()), engine.frame(*parts), "team")
    assert model.class_count_.tolist() == expected.class_count_.tolist()
    truth, labels = new["team"].to_pylist(), model.classes_
    losses = [log_loss(truth, m.predict_proba(new), labels=labels) for m in (model, expected)]
    assert abs(losses[0] - losses[1]) < 0.005

    samples = [unwrap([payload], None, Notes()) for payload in received[-2]]
    sent = [sample.batch.labels for sample in samples]
    assert sum(sample.n_seen for sample in samples) == len(rows)
    assert MOST_ROWS <= sum(len(labels.codes) for labels in sent) < 1.05 * MOST_ROWS
    n_rare = sum(s.counts()[s.values.index("rare")] for s in sent if "rare" in s.values)
    assert n_rare == ROWS_PER_CLASS // 2


@pytest.mark.parametrize("estimator", [NaiveBayes, TunedNaiveBayes])
def test_notes_are_added_up_and_warned_of_once(engine, estimator):
    def part(x, y):
        return pa.table({"x": pa.array(x, pa.string()), "y": pa.array(y, pa.string())})

    parts = [
        part([None, "1"], [None, None]),
        part([f"{i}.5" for i in range(60)] + ["oops", "3"], ["spam", "ham"] * 30 + ["ham", None]),
        part(["oops"], ["Spam"]),
    ]
    with pytest.warns(DecibanWarning) as caught:
        model = engine.fit(estimator(), engine.frame(*parts), "y")
    (warning,) = [w for w in caught if w.category is DecibanWarning]
    assert warning.filename == __file__
    assert "Skipped 3 rows without a label" in str(warning.message)
    assert "Took 2 cells in column 'x'" in str(warning.message)
    assert any("'Spam'" in note and "separate classes" in note for note in model.notes_)
    assert model.class_count_.sum() == 62


def test_a_small_partition_is_not_taken_for_a_continuous_target(engine):
    rows = pa.table({"x": np.arange(40) / 7, "stars": [0.5, 1.0, 1.5, 2.0] * 10})
    model = engine.fit(NaiveBayes(), engine.frame(*cut(rows, 36)), "stars")
    assert_same(model, NaiveBayes().fit(rows, "stars"), rows)


def test_a_workers_error_is_raised_as_it_is_and_the_model_is_kept(engine):
    good = pa.table({"v": [[1.0, 2.0], [3.0, 0.0]] * 5_001, "y": ["a", "b"] * 5_001})
    model = NaiveBayes(columns={"v": "vector"}).fit(good[:2], "y")
    frame = engine.frame(good, pa.table({"v": [[1.0, -7.0]], "y": ["a"]}))
    with pytest.raises(DecibanError, match=r"^Negative values in data: column 'v' .* holds -7"):
        engine.fit(model, frame, "y")
    assert model.class_count_.tolist() == [1, 1]


def test_mistakes_are_named(engine, mixed):
    rows = mixed(60)
    frame = engine.frame(rows)
    for model, data, target, message in [
        (NaiveBayes(), frame, "teem", "no column 'teem' in the .* frame. Did you mean 'team'"),
        (NaiveBayes(), frame, ["a"], "Give the name of the column"),
        (NaiveBayes(), rows, "team", "frame, not a pyarrow"),
        (NaiveBayes, frame, "team", "Pass NaiveBayes"),
        (NaiveBayes(), frame, "echo", "is continuous"),
        (NaiveBayes(), engine.frame(rows[:0]), "team", "No row of the .* frame has a label"),
        (NaiveBayes(columns={"message": "number"}), frame, "team", "Over half of column"),
        (NaiveBayes(priors={"nobody": 1}), frame, "team", "'nobody'"),
    ]:
        with pytest.raises(DecibanError, match=message):
            engine.fit(model, data, target)


def test_dask_columns_without_names_and_categories_that_differ_by_partition(on_dask):
    import dask.dataframe as dd
    import pandas as pd

    rng = np.random.default_rng(0)
    codes = np.sort(rng.integers(5, size=80)).astype(str)
    rows = pd.DataFrame({0: range(80), 1: rng.random(80), 2: codes, 3: rng.integers(2, size=80)})
    model = on_dask.fit(NaiveBayes(), dd.from_pandas(rows, 3).astype({2: "category"}), 3)
    rows = rows.astype({2: "category"})
    assert model.kinds_ == {"0": "ignore", "1": "number", "2": "category"}
    assert_same(model, NaiveBayes().fit(rows, 3), rows[[0, 1, 2]])


def test_rows_that_change_between_passes_are_refused(on_dask, mixed, tmp_path):
    import dask.dataframe as dd

    rows, visits = mixed(200).to_pandas(), tmp_path / "visits"

    def growing(part):
        with visits.open("ab") as file:
            file.write(b".")
        return rows[: visits.stat().st_size]

    frame = dd.from_map(growing, range(FAN_IN + 1), meta=rows[:0])
    with pytest.raises(DecibanError, match="changed from one pass of training to the next"):
        on_dask.fit(TunedNaiveBayes(), frame, "team")


def test_kinds_are_decided_from_every_partition(engine, monkeypatch):
    monkeypatch.setattr(passes, "_SURVEYED_ROWS", 12_000)
    rng, n = np.random.default_rng(0), 60_000
    late = pa.array(rng.choice(["a", "b", "c"], n), mask=np.arange(n) < n / 2)
    rows = pa.table({"n": np.arange(n), "late": late, "y": rng.integers(2, size=n)})
    model = engine.fit(NaiveBayes(), engine.frame(*cut(rows, n // 2)), "y")
    assert model.kinds_ == {"n": "ignore", "late": "category"}


@pytest.mark.parametrize("labels", [[True, False, None], ["True", "False", "Maybe"]])
def test_dask_labels_of_type_object(on_dask, labels):
    import dask.dataframe as dd
    import pandas as pd

    y = pd.Series(labels[:2] * 10 + labels, dtype=object)
    rows = pd.DataFrame({"x": np.arange(23) % 2 + np.arange(23) / 99, "y": y})
    with warnings.catch_warnings(action="ignore", category=DecibanWarning):
        model = on_dask.fit(NaiveBayes(), dd.from_pandas(rows, 2), "y")
    assert model.classes_.tolist() == sorted(set(labels) - {None})
