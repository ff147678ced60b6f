"""A value of any kind gives the same evidence in every export, or is refused by name."""

import numpy as np
import pyarrow as pa
import pytest

from deciban.tables import KINDS

# What an engine cannot read, of what Python can.
REFUSED = {
    ("sqlite", "text", "sentences"),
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
