import bz2
import csv
import gzip
import io
import lzma

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deciban.errors import DecibanError
from deciban.tables import Notes, Reading, infer_schema, read
from deciban.tables.output import table_writer

CLEAN = "size,town,y\n1,Bath,a\n2,York,b\n3,Ely,a\n"
TABLE = {"size": ["1", "2", "3"], "town": ["Bath", "York", "Ely"], "y": ["a", "b", "a"]}

SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "sep line": "sep=:\n" + CLEAN.replace(",", ":"),
    "byte-order mark": "\ufeff" + CLEAN,
    "mark and sep line": "\ufeffsep=;\r\n" + CLEAN.replace(",", ";"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr crlf": CLEAN.replace("\n", "\r\r\n"),
    "mixed endings": CLEAN.replace("a\n", "a\r\n"),
    "no last newline": CLEAN.strip(),
    "ctrl-z": CLEAN + "\x1a",
    "title": "Sales\n" + CLEAN,
    "title with a comma": "Sales, north\n\n" + CLEAN,
    "padded titles": "Sales,,\nPrinted,2024-01-31,\n,,\n" + CLEAN,
    "title over semicolons": "Sales, north\n" + CLEAN.replace(",", ";"),
    "many blank lines": "\n" * 500 + CLEAN,
    "blank after the header": CLEAN.replace("y\n", "y\n\n", 1),
    "comments": "# one, two, three, four\n# five\n" + CLEAN,
    "blank lines": "\n\n" + CLEAN.replace("\n", "\n\n") + "  \n",
    "all quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "spaces before quotes": 'size, "town", y\n1, "Bath", a\n2, "York", b\n3, "Ely", a\n',
    "spaces round names": CLEAN.replace("size,town", " size , town "),
    "trailing delimiter in rows": CLEAN.replace("a\n", "a,\n").replace("b\n", "b,\n"),
    "trailing delimiter in header": CLEAN.replace(",y\n", ",y,\n"),
    "two files joined": CLEAN.replace("3,", "\ufeffsize,town,y\n3,"),
}


@pytest.mark.parametrize("size", [7, 1 << 20])
@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_as_saved_reads_as_the_clean_one(file, blocks, text, size):
    blocks(size)
    assert file(text).to_arrow().to_pydict() == TABLE


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress])
def test_compressed_files(file, pack):
    packed = pack(CLEAN.encode())
    assert file(packed, "data.csv.gz").to_arrow().to_pydict() == TABLE
    with pytest.raises(DecibanError, match="damaged or cut short"):
        file(packed[:-9], "data.csv.gz").to_arrow()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_named_not_guessed(file, encoding):
    data = "town,y\nKöln,a\n".encode(encoding)
    with pytest.raises(DecibanError, match="--encoding"):
        file(data)
    assert file(data, encoding=encoding).to_arrow()["town"].to_pylist() == ["Köln"]


def test_a_bad_byte_late_in_a_file_names_the_flag(file):
    source = file(b"town,y\n" + b"Bath,a\n" * 50_000 + b"K\xf6ln,b\n")
    with pytest.raises(DecibanError, match=r"K\\xf6ln.*--encoding"):
        source.to_arrow()


def test_names_are_made_distinct(file):
    source = file(",a,a,a.1,,\n0,1,2,3,,\n")
    assert source.names == ["unnamed_0", "a", "a.2", "a.1", "unnamed_4", "unnamed_5"]
    assert "repeat" in source.notes.messages()[0]


def test_a_header_with_a_hole_is_not_a_title(file):
    assert file("a,,c\nx,y,z\np,q,r\n").names == ["a", "unnamed_1", "c"]
    assert file(",a\n0,x\n1,y\n").names == ["unnamed_0", "a"]


def test_without_a_header_columns_are_numbered_and_no_row_is_lost(file):
    table = file("1,,\n2,x,b\n3,y,c\n", header=False).to_arrow()
    assert table.to_pydict() == {"0": ["1", "2", "3"], "1": [None, "x", "y"], "2": [None, "b", "c"]}


def test_row_names_as_r_writes_them(file):
    table = file('"x"\t"y"\n"1"\t5\t"a"\n"2"\t6\t"b"\n').to_arrow()
    assert table.select(["x", "y"]).to_pydict() == {"x": ["5", "6"], "y": ["a", "b"]}


def test_quotes_escaped_as_spark_writes_them(file):
    table = file('text,y\n"say \\"no\\", twice",a\nplain,b\n').to_arrow()
    assert table["text"].to_pylist() == ['say "no", twice', "plain"]


def test_semicolons_beside_decimal_commas(file):
    assert file("1,5;2,5\n3,5;4,5\n", header=False).to_arrow()["1"].to_pylist() == ["2,5", "4,5"]


@pytest.mark.parametrize(
    "cells", [["1,5", "2,5", "3,5"], ["well, no", "yes", "so; and so", "fine"], ["a", None, "b"]]
)
def test_one_column_is_never_split_and_keeps_its_gaps(file, cells):
    text = "x\n" + "".join(f"{cell or ''}\n" for cell in cells) + "\n"
    assert file(text).to_arrow().to_pydict() == {"x": cells}


@pytest.mark.parametrize(
    "text",
    [
        "Sales, north\n\nx,y\n1,a\n2,b\n",
        "Bericht, Mai\nStand: 1,5\nx;y\n1,5;a\n2,5;b\n3,5;b\n",
        "x,y\n\nNA,a\n2,b\n3,c\n",
        "x,y\na|b,p\nc|d,q,\ne|f,q\n",
        'x,y\n"' + "a;b\n" * 20 + '",p\n',
    ],
)
def test_other_marks_do_not_hide_the_header(file, text):
    assert file(text).names == ["x", "y"]


def test_a_nul_in_a_cell_is_text(file):
    assert file("text,y\na\0,b\n").to_arrow()["text"].to_pylist() == ["a\0"]


def test_aligned_columns(file):
    table = file("x  y\n1    a\n 22 b\n", delimiter="space").to_arrow()
    assert table.to_pydict() == {"x": ["1", "22"], "y": ["a", "b"]}


@pytest.mark.parametrize("size", [7, 1 << 20])
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,one, two\nb,x\n", "3 cells on line 5"),
        ('a,"never closed\nb,x\nb,y\n', "quote that opens on line 5"),
        ('a,"never closed\nb,a "big" one\nb,y\n', "quote that opens on line 5"),
        ('a,5" nail\nb,"cut off', "quote that opens on line 6"),
    ],
)
def test_a_broken_row_is_refused_by_its_line(file, blocks, size, rows, message):
    blocks(size)
    with pytest.raises(DecibanError, match=message):
        file('y,text\nb,"two\nlines"\na,x\n' + rows).to_arrow()


@pytest.mark.parametrize("size", [7, 1 << 20])
def test_a_stray_quote_among_tabs_swallows_no_rows(file, blocks, size):
    blocks(size)
    texts = ["x", '"never closed', 'a "big" one', '"nor this', "y"]
    table = file("y\ttext\n" + "".join(f"a\t{text}\n" for text in texts)).to_arrow()
    assert table["text"].to_pylist() == texts


def test_short_rows_are_kept_in_place_and_counted_once(file, typed):
    result = typed(file("y,a,b\np,5,6\nq,7\np,8,9\n"), "y")
    assert result.columns == {"a": [5, 7, 8], "b": [6, None, 9]}
    assert "1 row with too few cells, the first on line 3" in result.losses


def test_blank_rows_are_skipped_unless_they_could_be_rows(file, typed):
    trained = typed(file("a,b,y\n5,6,p\n,,\n7,8,q\n,,\n"), "y")
    assert (trained.columns["a"], trained.losses) == ([5, 7], "")
    with_target = typed(file("a,b,y\n5,6,p\n,,\n,,q\n"), schema=trained.schema)
    assert with_target.columns["a"] == [5, None]
    assert "1 blank row" in with_target.notes
    assert typed(file("a,b\n5,6\n,\n7,8\n"), schema=trained.schema).columns["a"] == [5, None, 7]


@pytest.mark.parametrize("text", ["", "\n \n", ",,\n,,\n", "\ufeff"])
def test_an_empty_file(file, text):
    with pytest.raises(DecibanError, match="empty"):
        file(text)


def test_a_header_alone_has_no_rows(file, typed):
    with pytest.raises(DecibanError, match="no rows"):
        infer_schema(file("x,y\n"), None, Notes(), "y")
    schema = typed({"x": [1.5]}).schema
    assert list(Reading(file("x,y\n"), schema, Notes())) == []


CELL = st.text('ab é日,;\t|"\n\\', max_size=6)


@given(
    st.lists(st.tuples(CELL, CELL, CELL), min_size=1, max_size=12),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(1, 80),
)
def test_what_the_csv_module_writes_comes_back(file, blocks, rows, mark, ending, quoting, size):
    blocks(size)
    text = io.StringIO()
    writer = csv.writer(text, delimiter=mark, lineterminator=ending, quoting=quoting)
    writer.writerows([("one", "two", "three"), *rows])
    found = file(text.getvalue(), delimiter=mark).to_arrow().to_pylist()
    assert [tuple(cell or "" for cell in row.values()) for row in found] == rows


@given(st.text('a1,;\t"\n\r\\ #', max_size=40), st.booleans(), st.integers(1, 20))
def test_any_text_reads_alike_in_any_blocks_or_is_refused(file, blocks, text, header, size):
    def attempt(size):
        blocks(size)
        try:
            return file(text, header=header).to_arrow().to_pydict()
        except DecibanError as error:
            return str(error)

    assert attempt(size) == attempt(1000)


ANSWERS = [
    (11, "2024-01-05", "Yes"),
    (12, "2024-01-06", "No"),
    (13, "2024-01-07", "Yes"),
    (14, "2024-01-08", "No"),
]
BODY = "".join(f"{a},{b},{c}\n" for a, b, c in ANSWERS)


@pytest.mark.parametrize(
    ("header", "names"),
    [
        (
            'n,Start,Q1\nNumber,Start Date,Would you return?\n"{""ImportId"":""n""}",,\n',
            "n Start Q1",
        ),
        ("n,Start,Q1\nNumber,Start Date,Would you return?\n", "n Start Q1"),
        ("n,Start,Return\n,,Response\n", "n Start Return"),
        ("Visit,,Outcome\nn,Start,Return\n", "n Start Return"),
        ("n,Visit,\n,Start,Return\n", "n Start Return"),
    ],
    ids=["Qualtrics", "questions", "SurveyMonkey", "groups", "merged"],
)
def test_a_header_of_several_rows(file, header, names):
    source = file(header + BODY)
    assert source.names == names.split()
    assert source.to_arrow()[2].to_pylist() == ["Yes", "No", "Yes", "No"]


def test_a_wide_survey_keeps_its_questions(file):
    options = list("abcdefgh")
    header = f"Respondent ID,Return?,Which?{',' * 7}\n,Response,{','.join(options)}\n"
    source = file(header + "".join(f"{n},Yes,{','.join(options)}\n" for n in range(5)))
    assert source.names == ["Respondent ID", "Return?", *options]
    assert source.to_arrow().num_rows == 5


@pytest.mark.parametrize(
    "first", ["unknown,2024-01-04,Maybe", "?,?,Maybe", ",,Maybe", "none given,soon,Yes"]
)
def test_an_odd_first_row_is_no_header(file, first):
    assert file(f"n,Start,Return\n{first}\n{BODY}").to_arrow().num_rows == 5


@pytest.mark.parametrize("short", ["19.03.2024;Rent;-5,00", "-5,00", "carried, over"])
def test_a_short_line_does_not_make_the_decimal_comma_the_delimiter(file, short):
    rows = ["18.03.2024;Shop;-6,50;food"] * 3
    table = file("\n".join([*rows, short, *rows]), header=False).to_arrow()
    assert table["2"].to_pylist()[:3] == ["-6,50"] * 3


def test_an_account_block_above_a_header_with_short_rows(file):
    rows = "01.02.2024;Shop;-6,50;food\n;more text\n;and more\n" * 4
    table = file("Account;DE12\nOwner;Ann\n\nDate;Text;Amount;y\n" + rows).to_arrow()
    assert table.column_names == ["Date", "Text", "Amount", "y"]
    assert table["y"].to_pylist() == ["food", None, None] * 4


def test_single_quotes(file):
    table = file("'text','y'\n'a, b','p'\n'it''s','q'\n").to_arrow()
    assert table.to_pydict() == {"text": ["a, b", "it's"], "y": ["p", "q"]}
    assert file("text,y\n'a, b',p\nc,q\nd,p\n").to_arrow()["text"][0].as_py() == "a, b"
    texts = ["'tis so", "'Emma'", "the boys'", "plain"]
    assert (
        file("text,y\n" + "".join(f"{x},p\n" for x in texts)).to_arrow()["text"].to_pylist()
        == texts
    )


@pytest.mark.parametrize(
    "texts",
    [["well, no", "yes", "fine"], ["a, b", "c, d, e", "f, g"], ["1,000 thanks", "hi", "no"]],
)
def test_one_text_a_line_without_a_header(file, texts):
    assert file("\n".join(texts), header=False).to_arrow().to_pydict() == {"0": texts}


def test_what_we_write_comes_back(tmp_path):
    cells = ["@ann", "=1+1", "'=1", "-x", "-5", "'tis", "plain"]
    with table_writer(tmp_path / "ours.csv") as writer:
        writer.write(table := pa.table({"@name": cells, "y": cells[::-1]}))
    assert read(tmp_path / "ours.csv").to_arrow().to_pydict() == table.to_pydict()


def test_a_header_of_too_many_commas_meets_the_limit(file):
    with pytest.raises(DecibanError, match=r"3,000,001 columns .* limit is 100,000"):
        file(gzip.compress(b"x" + b"," * 3_000_000 + b"\n1,2\n3,4\n"), "data.csv.gz")


def test_a_row_of_units_belongs_to_the_header(file):
    assert file(f"n,Start,Return\nkg,,\n{BODY}").to_arrow().num_rows == 4


def test_a_survey_of_nothing_but_answers(file):
    table = file("Return?,Why?\nResponse,Open-Ended Response\nYes,good\nNo,bad\n").to_arrow()
    assert table.to_pydict() == {"Return?": ["Yes", "No"], "Why?": ["good", "bad"]}


def test_spaces_after_commas_and_a_short_row_do_not_make_sentences(file):
    assert len(file("25, Gov, 3\n26, Gov\n27, Gov, 4\n", header=False).names) == 3


def test_a_file_that_the_sample_holds_is_parsed_once(file, blocks, tmp_path):
    blocks(7)
    source = file(CLEAN)
    assert source.sample.n_rows == 3
    (tmp_path / "data.csv").unlink()
    assert source.to_arrow().to_pydict() == TABLE
