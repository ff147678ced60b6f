"""Tags as other programs write them."""

import csv
import io
import json
from dataclasses import replace

import pyarrow as pa
import pytest

from deciban.errors import DecibanError
from deciban.tables import Batch, Notes, Reading, Schema, as_source, infer_schema
from deciban.tables.tags import Tags, tag_columns

TAGS = [["billing", "bug"], ["bug"], []]


def read_tags(X, y="tags", schema=None):
    source = as_source(X)
    trained = schema or infer_schema(source, None, Notes(), y, kind=Tags())
    cells = Batch.concat(list(Reading(source, trained, Notes(), y))).truth
    kind = trained.target_kind if schema else trained.target_kind.settled(cells.values)
    trained = Schema.from_json(replace(trained, target_kind=kind).to_json())
    return [kind.tags_in(cells.values[code]) for code in cells.codes], trained


def in_csv(file, cells):
    csv.writer(text := io.StringIO()).writerows([("x", "tags"), *enumerate(cells)])
    return file(text.getvalue())


@pytest.mark.parametrize(
    "cells",
    [
        ["{billing,bug}", "{bug}", "{}"],
        ['{"billing", bug,NULL}', '{"bug"}', ""],
        ["('billing', 'bug')", "('bug',)", "()"],
        ["{'bug', 'billing'}", "{'bug'}", "set()"],
        ["['billing' 'bug']", "['bug']", "[]"],
        ['c("billing", "bug")', "bug", "character(0)"],
        ['{"choices": ["billing", "bug"]}', "bug", ""],
        ['[{"id":0,"name":"billing"},{"id":1,"name":"bug"}]', '[{"id":1,"name":"bug"}]', "[]"],
        ['{"billing": true, "bug": true}', '{"billing": false, "bug": true}', "{}"],
        ["billing\nbug", "bug", ""],
    ],
    ids=lambda cells: cells[0][:25],
)
def test_lists_in_a_cell(file, cells):
    assert read_tags(in_csv(file, cells))[0] == TAGS


def test_a_separator_within_a_name(file):
    cells = ["Billing (invoices; refunds, fees), bug", '"a, b",:)', "(none)"]
    found = [["Billing (invoices; refunds, fees)", "bug"], ["a, b", ":)"], ["(none)"]]
    assert read_tags(in_csv(file, cells))[0] == found


@pytest.mark.parametrize("cell", ['[{"id": 0}]', '{"a": "b"}', "[a, b]", "{{a,b},{c}}", "[[1]]"])
def test_what_is_no_list_of_tags_is_refused(file, cell):
    with pytest.raises(DecibanError, match="tag"):
        read_tags(in_csv(file, [cell]))


@pytest.mark.parametrize(
    "cells",
    [
        [{"choices": tags} for tags in TAGS],
        [{"choices": TAGS[0]}, "bug", None],
        [[{"id": 7, "name": tag} for tag in tags] for tags in TAGS],
    ],
)
def test_objects_in_json_and_in_memory(file, cells):
    rows = [{"x": 1.5, "tags": cell} for cell in cells]
    found, schema = read_tags(file(json.dumps(rows), "data.json"))
    assert (found, schema.input_names) == (TAGS, ("x",))
    assert read_tags(rows)[0] == TAGS


def test_cells_of_zeros_and_ones_are_a_matrix(file):
    rows = [[1, 0, 0], [0, 1, 1], [0, 0, 0]]
    for X in (
        in_csv(file, rows),
        in_csv(file, ["[1 0 0]", "[0 1 1]", "[0 0 0]"]),
        pa.table({"x": [1, 2, 3], "tags": rows}),
    ):
        found, schema = read_tags(X)
        assert (found, schema.target_kind.listed) == ([["0"], ["1", "2"], []], ("0", "1", "2"))
    assert read_tags({"x": [1, 2, 3]}, rows, schema)[0] == found
    with pytest.raises(DecibanError, match="not 3 zeros and ones"):
        read_tags(in_csv(file, [[1, 0]]), schema=schema)
    assert read_tags(in_csv(file, [[0, 1], [1]]))[0] == [["0", "1"], ["1"]]


def test_a_repeated_name_is_one_target(file, typed):
    source = file("x,Labels,Labels\n5,billing,bug\n6,bug,\n7,,\n")
    found, schema = read_tags(source, "Labels")
    assert (found, schema.input_names) == (TAGS, ("x",))
    longer = file("x,Labels,Labels,Labels\n5,a,b,c\n", "longer.csv")
    assert read_tags(longer, "Labels", schema)[0] == [["a", "b", "c"]]
    with pytest.raises(DecibanError, match=r"More than one column .* --target-kind tags"):
        typed(source, "Labels")


@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("TRUE", "FALSE"), ("x", ""), ("1.0", "NA")])
def test_several_columns_of_flags(file, yes, no):
    source = file(f"billing,x,bug\n{yes},5,{yes}\n{no},6,{yes}\n{no},7,{no}\n")
    found, schema = read_tags(source, tag_columns(["billing", "bug"]))
    assert (found, schema.input_names) == (TAGS, ("x",))
    assert read_tags(source, schema.target, schema)[0] == read_tags(source, schema.y)[0] == TAGS


def test_a_name_that_only_looks_repeated_is_an_input(file, typed):
    assert typed(file("Q1,Q1.1\na,5\nb,6\n"), "Q1").columns == {"Q1.1": [5, 6]}
