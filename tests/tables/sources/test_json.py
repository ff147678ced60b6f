import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deciban.errors import DecibanError

ROWS = [{"x": 1.5, "town": "Köln", "y": "a"}, {"x": None, "town": "Ely", "y": "b"}]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
SAVED = {
    "lines": LINES,
    "crlf, blanks and a mark": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "array": json.dumps(ROWS),
    "pretty array": json.dumps(ROWS, indent=2, ensure_ascii=False),
    "pretty objects": "".join(json.dumps(row, indent=2) for row in ROWS),
    "wrapped": json.dumps({"count": 2, "data": ROWS}),
    "NaN": LINES.replace("null", "NaN"),
    "absent key": LINES.replace('"x": null, ', ""),
}


@pytest.mark.parametrize("name", ["data.json", "data"])
@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_every_layout_gives_the_same_rows(file, text, name):
    assert file(text, name).to_arrow().to_pylist() == ROWS


def test_late_keys_and_late_types(file, typed, blocks):
    blocks(64)
    rows = [{"x": 3}] * 100 + [{"x": 2.7}] * 30 + [{"x": "1,5", "late": 4}, {"x": 1.234}]
    result = typed(file("\n".join(map(json.dumps, rows)), "data.jsonl"))
    assert result.columns["x"] == [3] * 100 + [2.7] * 30 + [1.5, 1.234]
    assert result.columns["late"] == [None] * 130 + [4, None]


def test_nested_objects_and_lists(file, typed):
    text = '{"a": {"b": {"c": 2.5}}, "v": [1, 0], "tags": ["x", "y"]}\n{"a": {}, "v": [0.5, 2]}'
    assert typed(file(text, "data.jsonl")).columns == {
        "a.b.c": [2.5, None],
        "v": [[1, 0], [0.5, 2]],
        "tags": ["x y", None],
    }


def test_strings_alone_are_one_text_column(file, typed):
    assert typed(file('["one", "two"]', "data.json")).columns == {"text": ["one", "two"]}


def test_keys_that_differ_in_case_get_a_note(file, typed):
    assert "'Age'" in typed(file('{"age": 3}\n{"Age": 4}', "data.jsonl")).losses


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LINES + '{"x": 1, "town": "El', "line 3 .* not valid JSON"),
        (LINES + "{'x': 1}\n" + LINES, "line 3 .* not valid JSON"),
        (json.dumps(ROWS)[:-1], "never closed"),
        (LINES + "7\n", "line 3 .* not a row"),
        ("[[1, 2], [3, 4]]", "not a row"),
        ('{"x": {"0": 1, "1": 2}, "y": {"0": "a", "1": "b"}}', "orient"),
        ('{"x": ' + "9" * 5000 + "}", "too many digits"),
        ("[]", "empty"),
    ],
    ids=lambda value: value[-20:],
)
def test_refusals(file, text, message):
    with pytest.raises(DecibanError, match=message):
        file(text, "data.json")


ROW = st.fixed_dictionaries(
    {
        "s": st.none() | st.text(max_size=30),
        "i": st.none() | st.integers(-(2**63), 2**63 - 1),
        "f": st.none() | st.floats(allow_nan=False),
        "b": st.none() | st.booleans(),
    }
)


@given(st.lists(ROW, min_size=1, max_size=8), st.booleans(), st.integers(1, 60))
def test_what_the_json_module_writes_comes_back(file, blocks, rows, array, size):
    blocks(size)
    text = json.dumps(rows, indent=1) if array else "\n".join(map(json.dumps, rows))
    assert file(text, "data.jsonl").to_arrow().to_pylist() == rows
