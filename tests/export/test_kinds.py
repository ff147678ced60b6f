"""A value of any kind gives the same evidence in every export, or is refused by name."""

import numpy as np
import pyarrow as pa
import pytest

from deciban import NaiveBayes, TunedNaiveBayes
from deciban.tables import KINDS

# What an engine cannot read, of what Python can.
REFUSED = {
    ("sqlite", "text", "sentences"),
    ("sqlite", "address", "urls"),
    *(
        (engine, "category", "durations", "text")
        for engine in ("duckdb", "sqlite", "postgresql", "spark", "onnx")
    ),
    ("onnx", "category", "timestamps", "text"),
    ("onnx", "category", "zoned"),
}


def as_text(example, values):
    return pa.table({"x": pa.array(example.texts(values), pa.string())})


def ways(engine, example):
    """Whether training and then the rows to score have their types, or are text as in a dump."""
    stored, is_onnx = KINDS[example.kind].stored, engine.dialect == "onnx"
    has_text = not example.text_is_refused and stored != "matrix"
    # An input of ONNX has one type, and Spark finds neither UUIDs nor durations in Parquet.
    is_lost = engine.dialect == "spark" and example.name in ("uuids", "durations")
    is_typed = not (is_lost or (is_onnx and stored == "levels"))
    if is_typed:
        yield "typed", "typed"
    if has_text and not (is_onnx and stored == "numbers"):
        yield "typed", "text"
    # SQLite has no type for times either.
    if (
        has_text
        and is_typed
        and not (engine.dialect == "sqlite" and example.name in ("zoned", "durations"))
    ):
        yield "text", "typed"


def test_a_value_gives_the_same_evidence(engine, example):
    for trained, stored in ways(engine, example):
        model = example.fit(as_text(example, example.training) if trained == "text" else None)
        rows = (
            as_text(example, example.queries)
            if stored == "text"
            else example.table(example.queries)
        )
        case = engine.dialect, example.kind, example.name
        if case in REFUSED or (*case, stored) in REFUSED:
            with pytest.raises(Exception, match=r"column '?x|deciban: write x"):
                engine.score(model, rows)
        else:
            found = engine.agrees(model, rows)[:-1, 0]
            sides = np.repeat([True, False], [len(example.a), len(example.b)])
            assert ((found > 0.5) == sides).all() and (found != 0.5).all(), (trained, stored)


@pytest.mark.parametrize("estimator", [NaiveBayes, TunedNaiveBayes])
def test_spellings_of_times(database, estimator):
    minutes = np.random.default_rng(0).integers(0, 1440, 300)
    model = estimator().fit({"x": [f"{m // 60}:{m % 60:02}" for m in minutes]}, minutes >= 720)
    cells = ["0:00", "24:00", "11:59:59", "12:00", " 9:14:59.75 ", "12 AM", "12:01pm", "9pm", "NA"]
    assert database.agrees(model, {"x": cells}).std(axis=0).max() > 0.1


@pytest.mark.parametrize(
    "cell", ["25:00", "9:75", "13:00 pm", "09:30+02", "930", "9:30:00z", "9h30"]
)
def test_a_time_that_sql_cannot_read_stops_the_query(database, cell):
    model = NaiveBayes().fit({"x": ["09:00", "21:00"]}, ["a", "b"])
    with pytest.raises(database.Error, match="deciban: column x holds"):
        database.score(model, pa.table({"x": [cell]}))


@pytest.mark.parametrize("estimator", [NaiveBayes, TunedNaiveBayes])
def test_the_parts_of_addresses(text_engine, estimator):
    words = ["news", "offer"] * 50
    model = estimator().fit({"x": [f"/é/{w}_{n % 7}/{n}" for n, w in enumerate(words)]}, words)
    cells = ["_", "7", "", None, "é_OFFER3\n4news", "__news_" * 99 + "offer", "a%20offer"]
    assert text_engine.agrees(model, {"x": cells}).std(axis=0).max() > 0.1
