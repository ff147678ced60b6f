"""Kinds are decided from the whole column, and never by throwing cells away."""

import random

import numpy as np
import pytest

from deciban.errors import DecibanError
from deciban.tables import Batch, Notes, Reading, as_source, infer_schema
from deciban.tables.inference import grown_schema, under_schema

CODES = [str(code) for code in range(401, 441)]
LETTERS = "abcdefghijklmnopqrstuvwxyz"
WORDS = [f"{a}{b}ing" for a in LETTERS[:9] for b in LETTERS[:6]]
KOREAN = [
    "환불요청",
    "배송조회",
    "주문취소",
    "결제오류",
    "반품 문의",
    "비밀번호변경",
    "교환신청",
    "쿠폰사용",
    "회원탈퇴",
    "영수증발급",
]


@pytest.mark.parametrize(
    "cells",
    [
        [*CODES, "V45", "E880"] * 10,
        [*CODES * 100, "V45", "V45"],
        ["250.1", "401.9", "428.2", "V45.8"] * 3 + ["250.1"] * 200,
        [*CODES, "12A", "ret", "new"] * 5,
        [*CODES, "internal", "external"] * 5,
        ["1,3", "2", "1,2,3"] * 2,
        ["1,3", "2"] * 200 + ["1,2,3"],
        ["1", "2", "3"] * 200 + ["1;3"],
        ["1,2", "1,3", "2,3", "1,4", "2,4", "3,4", "2", "4"],
    ],
    ids=lambda cells: cells[-1],
)
def test_codes_are_not_numbers(column, cells):
    result = column(cells)
    assert (result.kinds["x"], result.columns["x"], result.losses) == ("category", cells, "")


@pytest.mark.parametrize(
    "cells",
    [
        [*CODES, "refused"] * 5,
        [*CODES * 10, "4O1"],
        [*(f"{n * 1.37:.2f}" for n in range(300)), "80K", "90K"],
        ["1,5", "2,5", "3,5", "4,5", "0,5", "3"],
        ["1,3", "1,7", "2,3", "2,7", "3,3", "3,7", "4,7"],
    ],
    ids=lambda cells: cells[-1],
)
def test_slips_and_decimals_leave_numbers_alone(column, cells):
    assert column(cells).kinds["x"] == "number"


@pytest.mark.parametrize("cells", [WORDS, WORDS[:10], KOREAN], ids=["54", "10", "Korean"])
def test_short_texts_are_text(column, cells):
    assert column(cells).kinds["x"] == "text"


def test_words_beside_other_columns(typed):
    assert typed({"x": WORDS, "n": [0.5] * 54}).kinds["x"] == "text"
    assert typed({"x": KOREAN, "n": [0.5] * 10}).kinds["x"] == "text"
    assert typed({"x": ["서울", "부산광역시"] * 5}).kinds["x"] == "category"


ORDERED = {
    "unique": ([f"u{i}" for i in range(10_500)] + ["a", "b"] * 5000, "category"),
    "cycling": ([f"u{i}" for i in range(10_500)] * 2, "category"),
    "empty": ([""] * 12_000 + ["1,5", "2,5"] * 2000, "number"),
    "one cell": ([""] * 60_000 + ["2.5"], "number"),
    "flags": (["0", "1"] * 30_000 + ["2.7"], "number"),
    "codes": (CODES * 300 + ["V45", "E880"] * 100, "category"),
    "words first": (["none given"] * 11_000 + [f"it was {i} late" for i in range(30_000)], "text"),
    "row numbers": (list(map(str, range(30_000))), "ignore"),
    "ids": ([f"u{i}" for i in range(30_000)], "ignore"),
}


@pytest.mark.parametrize(("cells", "kind"), ORDERED.values(), ids=ORDERED)
def test_the_order_of_the_rows_changes_no_kind(file, blocks, cells, kind):
    def infer(source, notes):
        return infer_schema(source, None, notes, "y")

    def work(source, schema, notes):
        runs.append(schema)
        return schema, Batch.concat(list(Reading(source, schema, notes, "y"))).n_rows

    blocks(50_000)
    for rows in cells, random.Random(0).sample(cells, len(cells)):
        source, runs = file("x\ty\n" + "".join(f"{cell}\ta\n" for cell in rows)), []
        schema = infer(source, Notes())
        assert schema["x"].kind == kind
        assert infer(as_source(source.to_arrow()), Notes())["x"].kind == kind
        (found, n_rows), notes = under_schema(source, infer, work)
        assert (found.with_levels({}), n_rows, notes.losses()) == (
            schema.with_levels({}),
            len(cells),
            [],
        )
        assert len(runs) == 1 or runs[0]["x"] != runs[1]["x"]


def test_ids_that_repeat_are_known_in_a_small_share_of_the_rows(typed):
    cells = np.char.add("u", (np.arange(400_000) // 2).astype(str))
    assert infer_schema(as_source({"x": cells}), None, Notes())["x"].kind == "category"


def test_a_column_that_was_empty_gets_its_kind_from_an_update(typed):
    schema = typed({"x": [1.5, 2], "late": [None, None], "y": ["a", "b"]}, "y").schema

    def grown(**columns):
        rows = as_source({"x": [1, 2], "late": [None, None], "y": ["a", "b"]} | columns)
        return grown_schema(schema, rows, "y", None, Notes())

    assert grown() is schema is grown(batch=["7", "7"])
    assert grown(late=[2.5, 3])["late"].kind == "number"
    with pytest.raises(DecibanError, match="no column 'plan'"):
        grown(plan=["free", "pro"])
