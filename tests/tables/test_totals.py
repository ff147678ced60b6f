import numpy as np
import pandas as pd
import pytest

from deciban.tables import Batch, Notes, Reading, as_source, infer_schema, read
from deciban.tables.amounts import Amounts

UNITS = [20 + 37 * i % 90 for i in range(120)]
ROWS = [f"s{i % 4};{n};{10 * n}" for i, n in enumerate(UNITS)]
SUMS = f"{sum(UNITS)};{10 * sum(UNITS)}"


def amounts(X, y="revenue"):
    source, notes = as_source(X), Notes()
    schema = infer_schema(source, None, notes, y, kind=Amounts())
    batch = Batch.concat(list(Reading(source, schema, notes, y)))
    return batch.truth.tolist(), notes


@pytest.mark.parametrize("size", [200, 1 << 20])
@pytest.mark.parametrize(
    "rows",
    [
        [*ROWS, f"Total;{SUMS}"],
        [*ROWS, f"合計;{SUMS}"],
        [*ROWS, ";;", f";{SUMS}", *[";;"] * 30],
        [*ROWS, f"Summe;;{10 * sum(UNITS):,}".replace(",", ".") + ",00 €"],
        [f"All;{SUMS}", *ROWS],
    ],
    ids=["Total", "Japanese", "unnamed", "one sum", "first"],
)
def test_a_row_of_totals_is_no_row(file, blocks, rows, size):
    blocks(size)
    found, notes = amounts(file("\n".join(["shop;units;revenue", *rows])))
    assert found == [10 * n for n in UNITS]
    assert "holding the totals" in " ".join(notes.messages())


def test_totals_in_memory_in_shards_and_beside_classes(tmp_path, typed):
    units = np.array([*UNITS, sum(UNITS)])
    assert len(amounts(units[:, None], 10 * units)[0]) == 120
    frame = pd.DataFrame({"units": units, "revenue": 10 * units, "y": ["a", "b"] * 60 + ["Total"]})
    assert set(typed(frame, "y").labels) == {"a", "b"}
    for name in "a.csv", "b.csv":
        frame.to_csv(tmp_path / name, index=False)
    assert len(amounts(read(tmp_path))[0]) == 240


@pytest.mark.parametrize("above", [False, True])
def test_subtotals_go_with_their_total(file, above):
    rows = []
    for first in range(0, 120, 30):
        part = sum(UNITS[first : first + 30])
        rows += ROWS[first : first + 30]
        rows.insert(len(rows) - 30 * above, f"Subtotal;{part};{10 * part}")
    found, _ = amounts(file("\n".join(["shop;units;revenue", *rows, f"Total;{SUMS}"])))
    assert found == [10 * n for n in UNITS]


def test_a_large_row_is_no_total(typed):
    units = np.array([*UNITS, 9000])
    assert len(amounts({"units": units, "revenue": 10 * units})[0]) == 121
    assert len(amounts({"units": [1, 2, 3], "revenue": [10, 20, 30]})[0]) == 3
    assert len(typed(np.array([[1]] * 9 + [[9]]), ["a", "b"] * 5).labels) == 10


def test_prediction_answers_every_row(file, typed):
    source = file("\n".join(["shop;units;revenue", *ROWS, f"Total;{SUMS}"]))
    assert len(typed(source, schema=typed({"units": [1.5]}).schema).columns["units"]) == 121
