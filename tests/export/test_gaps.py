"""Exports weigh a row with gaps as the model does."""

import numpy as np
import pyarrow as pa

from deciban import NaiveBayes
from deciban.model.gaps import Gaps, Part


def table(n, share_blank):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=n)
    columns = {
        "x": rng.normal(y),
        "z": rng.normal(y),
        "level": np.array(list("abcd"))[y + rng.integers(2, size=n)],
        "text": [f"w{a} w{b}" for a, b in zip(y, rng.integers(5, size=n), strict=True)],
    }
    blanked = {k: pa.array(v, mask=rng.random(n) < share_blank) for k, v in columns.items()}
    return pa.table(blanked), y


def test_each_part_counts_by_the_rows_shares(engine):
    has_text = getattr(engine, "dialect", "") != "sqlite"
    model = NaiveBayes(columns={"text": "text" if has_text else "ignore"}).fit(*table(200, 0))
    rows, scorer, rng = table(60, 0.4)[0], model._scorer, np.random.default_rng(0)
    before = engine.agrees(model, rows)
    cells = tuple(form for form in scorer.forms if form.columns != ("text",))
    parts = (
        Part(cells, scorer.offsets, np.array([1.0, 0, 0])),
        Part(cells[:2], rng.normal(size=3), np.array([0, 1.0, 0])),
        Part(cells[1:], rng.normal(size=3), np.array([0, 0, 1.0])),
        Part(tuple(set(scorer.forms) - set(cells)), np.zeros(3), np.array([1, 0.7, 0.2])),
    )
    columns = tuple(scorer.schema.used)
    gaps = Gaps(
        columns, np.array([-0.1, 0, -0.3]), rng.random((len(columns), 3)) / 2, lambda: parts
    )
    object.__setattr__(scorer, "gaps", gaps)
    assert np.abs(engine.agrees(model, rows) - before).max() > 0.1
