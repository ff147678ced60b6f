import datetime as dt
import json

import numpy as np
import pandas as pd
import pytest

from deciban.errors import DecibanError, DecibanWarning
from deciban.tables import Notes, Reading, Schema, as_source, limits, row_reader, settle_labels

N = 60


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (range(1, N + 1), "ignore"),
        ([f"user{i}" for i in range(N)], "ignore"),
        ([None] * N, "ignore"),
        (range(10), "number"),
        ([i * i for i in range(N)], "number"),
        ([f"order {i} was late" for i in range(N)], "text"),
        ([f"今日は{i}晴れ" for i in range(N)], "text"),
        (["New York", "Los Angeles"] * N, "category"),
        ([f"[{i // 3 * 2 + i % 2}.5, 7]" for i in range(N)], "category"),
        (["2", "3", "4", "5more"] * N, "category"),
        (["F", "M"], "category"),
    ],
)
def test_kinds(typed, cells, kind):
    assert typed({"x": list(cells)}).kinds == {"x": kind}


def test_listed_flags_are_booleans_even_if_only_one_occurs(typed):
    assert typed({"x": pd.Series(["0", "0"], dtype="category")}).kinds == {"x": "boolean"}


def test_the_index_of_a_shuffled_frame_is_ignored(file, typed):
    frame = pd.DataFrame({"x": [1.5, 2, 3]}, index=[70, 3, 41])
    for source in (file(frame.to_csv()), file(frame.to_parquet(), "data.parquet")):
        assert list(typed(source).columns) == ["x"]


def test_declared_kinds_win(typed):
    kinds = {"ZIP ": "category", "code": "number"}
    result = typed({"zip": [90210, 10001.0], "code": ["007", "010"]}, kinds=kinds)
    assert result.columns == {"zip": ["90210", "10001"], "code": [7, 10]}
    with pytest.raises(DecibanError, match="Did you mean 'zip'"):
        typed({"zip": [1]}, kinds={"zipp": "category"})


def test_columns_match_by_name(typed):
    schema = typed({"Age": [3.5], "home town": ["Ely"], "y": ["a"]}, "y").schema
    other = {"extra": [1], " HOME  TOWN": ["York"], "age": ["4"]}
    assert typed(other, schema=schema).columns == {"Age": [4], "home town": ["York"]}
    with pytest.raises(DecibanError, match="'home town' cannot be found"):
        typed({"Age": [1]}, schema=schema)
    with pytest.raises(DecibanError, match="could be any of 'age', 'AGE'"):
        typed(other | {"AGE": [5]}, schema=schema)


def test_without_names_columns_match_by_position(file, typed):
    schema = typed(file("5,a,7.5\n6,b,8\n", header=False), "1").schema
    for text in ("1,a,2\n", "1,2\n"):
        assert typed(file(text, header=False), schema=schema).columns == {"0": [1], "2": [2]}
    with pytest.raises(DecibanError, match="--no-header"):
        typed(file("1,a,2\n3,b,4\n"), schema=schema)
    with pytest.raises(DecibanError, match="X has 3 features, but deciban is expecting 2"):
        typed(np.ones((1, 3)), schema=schema)


@pytest.mark.parametrize("labels", [[2, 1], [True, False], [(1, "a"), (2, "b")], ["b", "a"]])
def test_labels_come_back_as_they_went_in(typed, labels):
    for y in (labels, pd.Series(labels)):
        found = typed({"x": [1.5, 2]}, y).labels
        assert [(type(label), label) for label in found] == [(type(x), x) for x in labels]


def test_labels_in_a_file_become_integers_only_if_all_are(file):
    source = file("x,y\n1,2\n")
    assert settle_labels(["2", "10.0"], source) == [2, 10]
    assert settle_labels(["2", "010"], source) == ["2", "010"]


def test_rows_without_a_label_or_a_weight(typed):
    result = typed({"x": [5, 6, 7, 8], "w": [2, 1, 0, 0.5]}, ["a", None, "a", "b"], weight="w")
    assert (result.columns, result.weights) == ({"x": [5, 8]}, [2, 0.5])
    assert "Skipped 1 row without a label" in result.losses


def test_labels_that_look_alike_get_a_note(file, typed):
    result = typed(file("x,y\n5,Spam\n6,spam\n7,spam \n"), "y")
    assert result.labels == ["Spam", "spam", "spam"]
    assert "'Spam' and 'spam' differ only in letter case" in result.notes


@pytest.mark.parametrize(
    ("y", "weight", "message"),
    [
        (np.linspace(0, 1, N), None, "continuous"),
        (["a"] * (N - 1), None, "59 values, but the data has 60 rows"),
        ([None] * N, None, "No row .* has a label"),
        (np.ones((N, 2)), None, "1d array"),
        (["a"] * N, [1] * (N - 1) + [-1], "weight of row 60 .* '-1'"),
        (["a"] * N, [0] * N, "weight of zero"),
    ],
)
def test_bad_labels_and_weights(typed, y, weight, message):
    with pytest.raises(DecibanError, match=message):
        typed(np.ones((N, 1)), y, weight=weight)


def test_labels_in_files_are_trimmed_and_normalised(file, typed):
    for name, text in [("a.csv", "x,y\n5, e\u0301\n"), ("a.jsonl", '{"x": 5, "y": " e\u0301"}')]:
        assert typed(file(text, name), "y").labels == ["é"]


def test_pandas_intervals_are_levels_and_labels(typed):
    ranges = pd.Series(pd.cut([1, 5], [0, 2, 6]))
    result = typed(pd.DataFrame({"x": ranges}), ranges)
    assert (result.columns["x"], result.labels) == (["(0, 2]", "(2, 6]"], list(ranges))


def test_partitions_are_not_judged_alone_and_their_notes_add_up(typed):
    schema, total = typed({"x": [1.5]}).schema, Notes()
    for _ in range(2):
        part, notes = as_source({"x": ["oops"] * 4}), Notes()
        part.is_part = True
        assert len(list(Reading(part, schema, notes, [0.5, 1.5, 2.5, 3.5]))) == 1
        total.add_up(notes)
    assert total.losses()[0].startswith("Took 8 cells")


def test_a_continuous_target_in_a_file(file, typed):
    with pytest.raises(DecibanError, match="'price' is continuous"):
        typed(file("x;price\n" + "".join(f"1;{i},5 €\n" for i in range(N))), "price")


def test_the_limit_on_classes(typed):
    n = limits.MAX_CLASSES + 1
    with pytest.raises(DecibanError, match="more than 10,000 classes"):
        typed(np.ones((n, 1)), [f"c{i}" for i in range(n)])


TRAINING = {
    "n": [1.5, 2], "b": [True, False], "c": ["a", "b"], "t": ["a b c", "d e f"],
    "d": ["31/01/2024", "01/02/2024"],
}  # fmt: skip


@pytest.mark.parametrize(
    "change",
    [{}, {"n": None}, {"n": np.nan}, {"n": "2,5"}, {"n": np.float32(0.5)}, {"n": np.int64(3)},
     {"n": "12"}, {"n": "$12"}, {"n": "NA"}, {"n": "1.5"}, {"n": np.float64("nan")}, {"c": None},
     {"b": "Yes"}, {"b": " no "}, {"b": np.True_}, {"b": np.nan}, {"c": " e\u0301"}, {"c": 2.0},
     {"c": ""}, {"t": np.nan}, {"t": "é\n"}, {"t": 7}, {"d": "01/02/2024"}, {"d": None},
     {"d": dt.date(2024, 1, 1)}, {"d": pd.Timestamp("2024-01-01", tz="Asia/Tokyo")}],
    ids=str,
)  # fmt: skip
def test_one_row_reads_as_a_batch_does(typed, change):
    schema = typed(TRAINING).schema
    row = {name: cells[0] for name, cells in TRAINING.items()} | change
    # Tuples go through Arrow, where lists of one cell would not.
    table = typed({name: (cell,) for name, cell in row.items()}, schema=schema)
    assert typed([row], schema=schema) == typed(pd.DataFrame([row]), schema=schema) == table
    expected = {name: cells[0] for name, cells in table.columns.items()}
    assert row_reader(schema)(row) == expected
    assert row_reader(schema)({name.upper(): cell for name, cell in row.items()}) == expected


def test_a_wide_frame_of_one_type_reads_as_its_columns_do(typed):
    frame = pd.DataFrame(np.eye(60, dtype=int)).add_prefix("x")
    assert typed(frame) == typed(frame.to_dict("list"))
    assert set(typed(frame).kinds.values()) == {"boolean"}


def test_one_row_tells_of_what_is_wrong(typed):
    read_row = row_reader(typed({"n": [1.5]}).schema)
    with pytest.warns(DecibanWarning, match="infinite"):
        assert read_row({"n": np.inf}) == {"n": None}
    with pytest.raises(DecibanError, match="'n' cannot be found in the row"):
        read_row({"m": 1})


def test_one_row_reports_each_unreadable_cell_to_a_caller_that_asks(typed):
    read_row, notes = row_reader(typed(TRAINING).schema), Notes()
    row = {"n": "tall", "b": "yes", "c": "a", "t": "x", "d": "soon"}
    assert read_row(row, notes) == {"n": None, "b": 1, "c": "a", "t": "x", "d": None}
    number, date = notes.losses()
    assert "column 'n'" in number and "'tall'" in number
    assert "column 'd'" in date and "'soon'" in date
    with pytest.raises(DecibanError, match="'tall'"):
        read_row(row)


def test_a_schema_survives_json_and_a_damaged_one_is_refused(typed):
    schema = typed(TRAINING, "c").schema
    saved = json.dumps(schema.to_json())
    assert Schema.from_json(json.loads(saved)) == schema
    for old, new in [('"number"', '"integer"'), ('"number"', "[]"), ('"name": "b"', '"name": "n"')]:
        with pytest.raises(DecibanError, match="not valid"):
            Schema.from_json(json.loads(saved.replace(old, new)))
