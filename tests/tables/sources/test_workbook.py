import datetime as dt
import io
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900

from deciban.errors import DecibanError
from deciban.tables import limits

ROWS = [["x", "y"], [1.5, "a"], [2, "b"]]


@pytest.fixture
def book(file):
    def save(sheets, **options):
        workbook, data = openpyxl.Workbook(write_only=True), io.BytesIO()
        for name, rows in (sheets if isinstance(sheets, dict) else {"Sheet": sheets}).items():
            sheet = workbook.create_sheet(name)
            sheet.sheet_state = "hidden" if name == "hidden" else "visible"
            for row in rows:
                sheet.append(row)
        workbook.save(data)
        return file(data.getvalue(), "data.xlsx", **options)

    return save


def test_cells_keep_their_values(book, typed):
    rows = [
        ["tiny", "day", "flag", "code", 2024, "clock", "y"],
        [1.25e-12, dt.date(1970, 1, 2), True, "007", 1.234, dt.time(9, 30), 1],
        [0.1234567890123, dt.datetime(1970, 1, 1, 1), False, 12, "2,5", None, 2.0],
        ["NA", "1970-01-03", "yes", "#N/A", "3,25", None, 1],
    ]
    result = typed(book(rows), "y")
    assert result.labels == ["1", "2", "1"]
    assert result.columns == {
        "tiny": [1.25e-12, 0.1234567890123, None],
        "day": [86400, 3600, 172800],
        "flag": [1, 0, 1],
        "code": ["007", "12", None],
        "2024": [1.234, 2.5, 3.25],
        "clock": [9.5 * 3600, None, None],
    }


def test_titles_margins_and_blank_rows(book, typed):
    rows = [[], [None, "Sales"], [], *([None, *row] for row in [*ROWS[:2], [], ROWS[2]])]
    result = typed(book(rows), "y")
    assert (result.columns, result.labels, result.losses) == ({"x": [1.5, 2]}, ["a", "b"], "")


def test_text_late_in_a_column_of_numbers_is_not_lost(book):
    table = book([["x"], *[[1]] * 1500, ["late"]]).to_arrow()
    assert table["x"].to_pylist()[-2:] == ["1", "late"]


def test_without_a_header(book):
    assert book(ROWS[1:], header=False).to_arrow().to_pydict() == {"0": [1.5, 2], "1": ["a", "b"]}


def test_sheets(book, typed):
    sheets = {"blank": [], "hidden": [["z"], [1]], "Cover": [["a"], [1]], "Data": ROWS}
    for sheet in ("Data", " data", 3, "3"):
        assert book(sheets, sheet=sheet).names == ["x", "y"]
    with pytest.raises(DecibanError, match=r"sheet 'Cover', and --sheet can choose .*'Data'"):
        typed(book(sheets), "y")
    with pytest.raises(DecibanError, match="Did you mean 'Data'"):
        book(sheets, sheet="Dta")
    with pytest.raises(DecibanError, match="empty"):
        book(sheets, sheet="blank")


def test_what_is_no_workbook(file):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("data.csv", "x,y\n")
    with pytest.raises(DecibanError, match="Unpack it"):
        file(archive.getvalue(), "data.zip")
    for data in (archive.getvalue()[:40], b"x,y\n1,2\n"):
        with pytest.raises(DecibanError, match="as a workbook"):
            file(data, "data.xlsx")
    assert file("x\ty\n1\t2\n", "export.xls").names == ["x", "y"]


@given(st.data())
def test_a_damaged_workbook_is_read_rightly_or_refused(book, file, tmp_path, data):
    expected = book(ROWS).to_arrow()
    saved = bytearray((tmp_path / "data.xlsx").read_bytes())
    saved[data.draw(st.integers(0, 4000))] ^= 0xFF
    try:
        assert file(bytes(saved), "damaged.xlsx").to_arrow() == expected
    except DecibanError as error:
        assert "damaged.xlsx" in str(error)


def test_limits(book, monkeypatch):
    with pytest.raises(DecibanError, match="column XFD and row 5,004"):
        book([*ROWS, *[[]] * 5000, [None] * 16_383 + ["stray"]])
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 10_000)
    with pytest.raises(DecibanError, match="unpacks to"):
        book(ROWS)


@pytest.mark.parametrize("epoch", [CALENDAR_WINDOWS_1900, CALENDAR_MAC_1904], ids=["1900", "1904"])
def test_times_and_durations_are_not_dates(file, epoch):
    workbook, data, hour = openpyxl.Workbook(), io.BytesIO(), dt.timedelta(hours=1)
    workbook.epoch = epoch
    for row in [
        [],
        [None, "clock", "long", "short", "stray", "born"],
        [None, dt.time(9), 9 * hour, hour / 2, "n/a", dt.date(1904, 1, 5)],
        [None, dt.time(0), 30 * hour, None, -2 * hour, dt.datetime(1931, 2, 3, 9)],
    ]:
        workbook.active.append(row)
    workbook.save(data)
    assert file(data.getvalue(), "data.xlsx").to_arrow().to_pydict() == {
        "clock": ["09:00:00", "00:00:00"],
        "long": [9 * 3600, 30 * 3600],
        "short": [1800, None],
        "stray": ["n/a", "-7200"],
        "born": ["1904-01-05", "1931-02-03 09:00:00"],
    }


def merged_book(file, rows, *ranges):
    workbook, data = openpyxl.Workbook(), io.BytesIO()
    sheet = workbook.create_sheet("Data")
    for row in [[], *([None, *row] for row in rows)]:
        sheet.append(row)
    for cells in ranges:
        sheet.merge_cells(cells)
    workbook.save(data)
    return file(data.getvalue(), "data.xlsx").to_arrow().to_pydict()


def test_a_merged_cell_is_in_each_of_its_rows(file):
    rows = [["x", "y"], [1, "a"], [2], [3], [4, "b"], [5], [6]]
    found = merged_book(file, rows, "C3:C5", "C6:C7")
    assert found == {"x": [1, 2, 3, 4, 5, 6], "y": ["a", "a", "a", "b", "b", None]}


def test_a_merged_header_gives_the_lower_names(file):
    rows = [["Customer", None, "y"], ["name", "town"], ["Al", "Ely", "a"], ["Bo", "Rye", "b"]]
    found = merged_book(file, rows, "B2:C2", "D2:D3")
    assert found == {"name": ["Al", "Bo"], "town": ["Ely", "Rye"], "y": ["a", "b"]}


def test_a_string_that_many_cells_share_is_refused_before_it_is_spelled_out(book, file, tmp_path):
    book([["x"], *[[1]] * 3000])
    packed = io.BytesIO()
    with (
        zipfile.ZipFile(tmp_path / "data.xlsx") as old,
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in set(old.namelist()) - {"xl/sharedStrings.xml"}:
            new.writestr(name, old.read(name).replace(b't="n"><v>1<', b't="s"><v>0<'))
        new.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'a' * 100_000}</t></si></sst>")
    with pytest.raises(DecibanError, match=r"unpacks to 300,\d+,\d+"):
        file(packed.getvalue(), "shared.xlsx")
