"""Predicting on Spark, and what else is particular to it."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from deciban import DecibanError, DecibanWarning, NaiveBayes, TunedNaiveBayes
from deciban.cluster import fit_spark, predict_spark
from deciban.cluster import spark as module

pytestmark = pytest.mark.engines


@pytest.mark.parametrize("estimator", [NaiveBayes, TunedNaiveBayes])
def test_predictions_equal_one_machines(on_either, mixed, estimator):
    model = estimator(costs={("sales", "billing"): 4}, priors="uniform").fit(mixed(500), "team")
    rows = mixed(200, seed=1)
    frame = on_either.frame(rows[:0], rows[:1], rows[1:])
    answered = predict_spark(model, frame)
    probabilities, predictions = model.predict_proba(rows), model.predict(rows)
    model.partial_fit(rows)  # Too late to count, though no job has run yet.
    found, names = answered.toArrow().sort_by("id"), ["p_billing", "p_bugs", "p_sales"]
    assert found.column_names == [*rows.column_names, "prediction", *names]
    assert found.select(rows.column_names).cast(rows.schema) == rows
    assert found["prediction"].to_pylist() == predictions.tolist()
    assert np.abs(np.column_stack([found[name] for name in names]) - probabilities).max() < 1e-9


@pytest.mark.parametrize("labels", [[3, 7], [False, True], [0.5, 1.5], ["a.b", "`c`"]])
def test_labels_keep_their_type_and_other_columns_pass_through(session, labels):
    model = NaiveBayes().fit({"x": [1.0, 2.0, 8.0, 9.0]}, np.repeat(labels, 2).tolist())
    row = (Decimal("8.50"), {"k": [1]}, dt.date(2024, 2, 29), None, b"\0")
    kinds = "x decimal(4,2), m map<string,array<int>>, d date, n string, n binary"
    (found,) = predict_spark(model, session.createDataFrame([row], kinds).coalesce(1)).collect()
    assert tuple(found)[:6] == (*row, labels[1])
    assert type(found.prediction) is type(labels[1])
    # Both classes have variance 1/4, so the log odds are ((8.5 - 1.5)² - 0) / (2 / 4).
    assert found[f"p_{labels[0]}"] == pytest.approx(np.exp(-98), rel=1e-9, abs=0)


def test_mistakes_show_before_any_job(session):
    model = NaiveBayes().fit({"x": [1.0, 2.0, 8.0, 9.0]}, list("aabb"))
    frame = session.createDataFrame([(1.0, "z")], "x double, Prediction string")
    with pytest.raises(DecibanError, match="not fitted"):
        predict_spark(NaiveBayes(), frame)
    with pytest.raises(DecibanError, match="'x' cannot be found in the Spark frame"):
        predict_spark(model, frame.drop("x"))
    with pytest.raises(DecibanError, match="prefix"):
        predict_spark(model, frame)
    assert predict_spark(model, frame, prefix="m_").columns[2:] == [
        "m_prediction",
        "m_p_a",
        "m_p_b",
    ]


def test_unreadable_cells_are_warned_of_on_the_driver_once(on_either):
    model = NaiveBayes().fit({"x": [1.0, 2.0, 8.0, 9.0, 8.5]}, list("aabbb"))
    frame = on_either.frame(*[pa.table({"x": ["oops"]})] * 3)
    with pytest.warns(DecibanWarning, match="Took . cells? in column 'x'.*'oops'") as caught:
        found = predict_spark(model, frame).toArrow()
    assert sum(w.category is DecibanWarning for w in caught) == 1
    assert found["p_b"].to_pylist() == pytest.approx([0.6] * 3)


def test_a_workers_refusal_keeps_its_message(on_either):
    from pyspark.errors import PythonException

    model = NaiveBayes().fit({"v": [[1.0, 2.0], [3.0, 0.0]]}, ["a", "b"])
    answered = predict_spark(model, on_either.frame(pa.table({"v": [[1.0, 2.0, 3.0]]})))
    with pytest.raises(PythonException, match=r"DecibanError: A list in column 'v' .* 3 entries"):
        answered.collect()


def test_a_frame_that_spark_knows_to_be_empty(session):
    frame = session.createDataFrame([(1.0, "a")], "x double, y string").where("false")
    with pytest.raises(DecibanError, match="No row of the Spark frame has a label"):
        fit_spark(NaiveBayes(), frame, "y")


def test_a_large_payload_travels_in_pieces(monkeypatch):
    monkeypatch.setattr(module, "_PIECE_BYTES", 4)
    pieces = [*module._pieces(10, b"the last"), *module._pieces(9, b"the first")]
    assert len(pieces) == 5
    shuffled = pa.Table.from_batches(pieces[::-1]).combine_chunks()
    assert list(module._payloads([shuffled])) == [b"the first", b"the last"]


def test_a_task_that_fails_halfway_is_counted_once(on_connect, mixed, tmp_path):
    def failing(batches):
        from pyspark import TaskContext

        yield from batches
        if (task := TaskContext.get()).partitionId() == 1 and not task.attemptNumber():
            (tmp_path / str(task.stageId())).touch()
            raise OSError("The disk is gone.")

    rows = mixed(300).drop_columns("plan.name")  # Spark cannot map a frame with a dot in a name.
    frame = on_connect.frame(rows[:100], rows[100:])
    model = fit_spark(NaiveBayes(), frame.mapInArrow(failing, frame.schema), "team")
    expected = NaiveBayes().fit(rows, "team")
    assert len(list(tmp_path.iterdir())) > 2
    assert model.class_count_.tolist() == expected.class_count_.tolist()
    assert np.abs(model.predict_proba(rows) - expected.predict_proba(rows)).max() < 1e-9


def test_intervals_are_learned_past_and_passed_through(session):
    spans = "make_ym_interval(1, 2)", "make_dt_interval(1, 2)", "make_interval(0, 1, 0, 3)"
    named = [f"{span} as span{i}" for i, span in enumerate(spans)]
    frame = session.range(0, 40, 1, 1).selectExpr("id / 7 as x", "id < 20 as y", *named)
    model = fit_spark(NaiveBayes(), frame, "y")
    answered = predict_spark(model, frame)
    assert answered.dtypes[:5] == frame.dtypes
    same = [f"string({span}) = string(span{i})" for i, span in enumerate(spans)]
    assert answered.where(" and ".join(["prediction = y", *same])).count() == 40


def test_classes_that_differ_only_in_case(session):
    model = NaiveBayes().fit({"x": [1.0, 2.0, 8.0, 9.0]}, ["Spam", "Spam", "spam", "spam"])
    frame = session.createDataFrame([(1.0,)], "x double")
    with pytest.raises(DecibanError, match=r"'p_Spam', 'p_spam' apart.*caseSensitive"):
        predict_spark(model, frame)
    session.conf.set("spark.sql.caseSensitive", "true")
    try:
        assert predict_spark(model, frame).select("p_Spam").first()[0] > 0.99
    finally:
        session.conf.unset("spark.sql.caseSensitive")


def test_a_result_past_the_drivers_limit(connect):
    frame = module.SparkFrame(connect.range(0, 1, 1, 1))
    with pytest.raises(DecibanError, match=r"Raise spark\.driver\.maxResultSize"):
        frame.fold(lambda *_: np.random.default_rng(0).bytes(25 << 20), None, [0])
