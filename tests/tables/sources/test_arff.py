import pytest
from hypothesis import given
from hypothesis import strategies as st

from deciban.errors import DecibanError

HEADER = """% A comment, with a quote's mark
@RELATION 'the weather'
@attribute 'wind speed' NUMERIC
@attribute grade {3, 1,
    2}
@attribute\tday date "dd/MM/yyyy"
@attribute remark string
@attribute play { 'no', yes }

@data
"""
DENSE = "2.5, 1, 02/01/1970, 'it\\'s 100%, {dry}', yes % why\n0,3,?,?,no\n?\t2\t?\t'?'\tno\n"
SPARSE = "{0 2.5, 1 1, 2 02/01/1970, 3 \"it's 100%, {dry}\", 4 yes}\n{}\n{0 ?, 1 2, 3 '?'}\n"


@pytest.mark.parametrize("name", ["data.arff", "data"])
@pytest.mark.parametrize("rows", [DENSE, SPARSE])
def test_dense_and_sparse_rows(file, typed, rows, name):
    result = typed(file(HEADER + rows, name), "play", kinds={"remark": "text"})
    assert result.labels == ["yes", "no", "no"]
    assert result.columns == {
        "wind speed": [2.5, 0, None],
        "grade": ["1", "3", "2"],
        "day": [86400, None, None],
        "remark": ["it's 100%, {dry}", None, "?"],
    }


def test_the_same_rows_as_csv_read_the_same(file, typed):
    rows = "y,red,a\n?,?,b\nn,blue,a\n"
    header = "@relation r\n@attribute v {n,y}\n@attribute c {red,blue}\n@attribute k {a,b}\n@data\n"
    arff, csv = typed(file(header + rows, "v.arff"), "k"), typed(file("v,c,k\n" + rows), "k")
    assert arff.columns == csv.columns == {"v": [1, None, 0], "c": ["red", None, "blue"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "1,2\n", "line 11 .* 2 values for 5 attributes"),
        (HEADER + "1,1,?,'open,no\n", "quote is not closed"),
        (HEADER + "{5 1}\n", "no attribute number '5'"),
        (HEADER + "{0 1, 1\n", "pairs"),
        (HEADER + "1,1,?,?,no,{2}\n", "weight"),
        ("@relation r\n@attribute bag relational\n", "'relational' cannot be read"),
        ("@relation r\n@attribute a real\n", "without @data"),
        ("a,b\n1,2\n", "@attribute or @data is expected"),
    ],
    ids=lambda value: value[-15:],
)
def test_refusals(file, text, message):
    with pytest.raises(DecibanError, match=message):
        file(text, "data.arff")


@given(st.lists(st.text("a é,'\"\\%{}?\n\t", max_size=8), min_size=1, max_size=6), st.booleans())
def test_strings_quoted_as_weka_does_come_back(file, texts, sparse):
    escapes = {"\n": "\\n", "\t": "\\t"} | {mark: "\\" + mark for mark in "\\'\"%"}
    form = "{{0 '{}'}}\n" if sparse else "'{}'\n"
    rows = "".join(form.format(text.translate(str.maketrans(escapes))) for text in texts)
    source = file("@relation r\n@attribute s string\n@data\n" + rows, "data.arff")
    assert source.to_arrow()["s"].to_pylist() == texts


def dated(file, pattern, cell):
    text = f"""@relation r\n@attribute d date "{pattern}"\n@data\n"{cell}"\n"""
    return file(text, "data.arff").to_arrow()["d"][0].as_py()


@pytest.mark.parametrize(
    ("pattern", "cell", "expected"),
    [
        ("yy/MM/dd H:mm", "24/03/01 5:30", "2024-03-01T05:30:00"),
        ("M/d/y h:m:s a", "3/1/2024 5:30:7 PM", "2024-03-01T17:30:07"),
        ("EEE, d MMMM yyyy 'Hms' HH", "Fri, 1 March 2024 Hms 05", "2024-03-01T05:00:00"),
        ("yyyyMMdd'T'HHmmss.SSSZ", "20240301T053000.250+0100", "2024-03-01T05:30:00.250000+01:00"),
        ("dd MMM ''yy", "01 Mar '24", "2024-03-01T00:00:00"),
    ],
)
def test_dates_follow_their_pattern(file, pattern, cell, expected):
    assert dated(file, pattern, cell) == expected


def test_a_date_is_never_read_against_its_pattern(file):
    with pytest.raises(DecibanError, match=r"line 2 .*'ww' in the date pattern 'yyyy-ww'"):
        dated(file, "yyyy-ww", "2024-09")
    with pytest.raises(DecibanError, match=r"'24/03/01'.* does not fit the pattern"):
        dated(file, "yy/MM/dd H:mm", "24/03/01")
