import gzip
import io
import re
import sys
from datetime import UTC, date, datetime, time
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.exports import read_files

TEXT = "Zeit;Rührer [Nm³/h]\n2025-03-14 10:00;1,5\n2025-03-14 10:01;2,5\n"
EXPECTED = {"Rührer": [("2025-03-14T10:00:00", 1.5), ("2025-03-14T10:01:00", 2.5)]}


def table(name, day=14, values=(1.5, 2.5)):
    return f"time,{name}\n" + "".join(f"2025-03-{day} 10:0{n},{value}\n" for n, value in enumerate(values))


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, cells in enumerate(rows, 2):
                for column, cell in enumerate(cells, 1):
                    if cell == "#N/A":
                        sheet.write_formula(row, column, "=NA()", None, cell)
                    else:
                        sheet.write(row, column, cell)
    return file.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(read, encoding, end):
    result = read(TEXT.replace("\n", end).encode(encoding))
    assert result == EXPECTED
    assert result.units == {"Rührer": "Nm³/h"}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("name", ["€", "m³", "P ±", "µS"])
def test_a_lone_sign_is_not_garbled(read, name, encoding):
    assert list(read(f"time;P;{name}\n2025-03-14 10:00;1.67;1.67\n".encode(encoding))) == ["P", name]


def test_another_encoding_is_named(read):
    assert list(read(table("Расход").encode("cp1251"), encoding="cp1251")) == ["Расход"]
    with pytest.raises(UserError, match="--encoding"):
        read(TEXT, encoding="klingon")


def test_gzip_and_standard_input(read, monkeypatch):
    packed = gzip.compress(TEXT.encode())
    assert read(packed) == EXPECTED
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed)))
    assert read(Path("-")) == EXPECTED


def test_a_workbook_keeps_every_digit_and_its_errors(read):
    values = [0.1 + 0.25, 1.23456789012e-12, "#N/A", None, 1.234, "Bad"]
    rows = [[datetime(2025, 3, 14, 10, n), value] for n, value in enumerate(values)]
    result = read(workbook(Notes=[["Made on Friday"]], Data=[["Report"], ["time", "flow"], *rows]))
    assert result.numbers == {"flow": [0.35, 1.23456789012e-12, None, 1.234, None]}
    assert result.times["flow"][2] == "2025-03-14T10:02:00"
    assert "sheet Notes" in result.notes


def test_a_workbook_with_date_and_time_apart(read):
    rows = [["Date", "Time", "flow"], [date(2025, 3, 4), time(0, 0), 1.5], [date(2025, 3, 4), time(10, 1), 2.5]]
    assert read(workbook(Data=rows)).times["flow"] == ["2025-03-04T00:00:00", "2025-03-04T10:01:00"]


def test_sheets_name_their_tags_and_can_be_chosen(read):
    book = workbook(**{name: [["time", "value"], [datetime(2025, 3, 14, 10), 1.5]] for name in ("FT1", "TT2")})
    assert list(read(book)) == ["FT1", "TT2"]
    assert list(read(book, sheet="tt2")) == ["value"]
    with pytest.raises(UserError, match="--sheet one of FT1, TT2"):
        read(book, sheet="Other")


@pytest.mark.parametrize("growth", ["a far cell", "a long text in every row"])
def test_a_small_workbook_cannot_take_all_memory(read, growth):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["time", "flow"])
        if growth == "a far cell":
            sheet.write(1_048_575, 16_383, 1)
        else:
            sheet.write_column(1, 2, ["x" * 32_000] * 60_000)
    with pytest.raises(UserError, match=r"need more than 1\.\d GB of memory"):
        read(file.getvalue())


def test_a_long_text_in_every_row_of_a_parquet_file_is_no_reading(read):
    file = io.BytesIO()
    long = pl.Series(["x" * 100_000]).gather([0] * 20_000)
    pl.DataFrame({"time": range(1741946400, 1741966400), "flow": 1.5, "essay": long}).write_parquet(file)
    assert read(file.getvalue()).left_out == {"essay": "empty"}


def test_an_umlaut_far_down_settles_the_encoding(read):
    text = "time,tag,value\n" + "2025-03-14 10:00,flow,1.5\n" * 50_000 + "2025-03-14 10:00,Rührer,2.5\n"
    assert read(text.encode("cp1252"), tags=("R*",)).numbers == {"Rührer": [2.5]}


def test_parquet_keeps_its_types(read):
    times = [datetime(2025, 3, 14, 10, n, tzinfo=UTC) for n in range(3)]
    frame = pl.DataFrame({"flow": [1.234, None, float("nan")], "at": times, "n2": [4, 7, 5], "l": [[1], [2], [3]]})
    file = io.BytesIO()
    frame.with_columns(pl.col("at").dt.convert_time_zone("Asia/Tokyo")).write_parquet(file)
    result = read(file.getvalue())
    assert result["flow"] == [("2025-03-14T10:00:00Z", 1.234), ("2025-03-14T10:02:00Z", None)]
    assert result.numbers["n2"] == [4, 7, 5]
    assert result.left_out == {"l": "text"}


@pytest.mark.parametrize(
    ("files", "counts"),
    [
        ({"FT1.csv": table("Value"), "TT2.csv": table("Value")}, {"FT1": 2, "TT2": 2}),
        ({"FT1.csv": table("Value"), "TT2.csv": table("Value", 15)}, {"FT1": 2, "TT2": 2}),
        ({"a.csv": table("flow"), "b.csv": table("heat")}, {"flow": 2, "heat": 2}),
        ({"a.csv": table("flow"), "b.csv": table("flow", 15)}, {"flow": 4}),
        ({"a.csv": table("flow"), "copy.csv": table("flow")}, {"flow": 4}),
        ({"east.csv": table("heat"), "west.csv": table("heat", values=(7, 8))}, {"east": 2, "west": 2}),
        ({"FT1_2025-03-14.csv": table("Value"), "FT1_2025-03-15.csv": table("Value", 15)}, {"FT1": 4}),
        ({"a/FT1.csv": table("Value"), "b/FT1.csv": table("Value", values=(7, 8))}, {"a/FT1": 2, "b/FT1": 2}),
        ({"a.csv": table("flow"), "README.txt": "Exported on Friday.", "x.png": "", "e.csv": ""}, {"flow": 2}),
        ({"a.csv": table("flow"), "out.csv": "time,tag,value,unit,label\n2025-03-14,flow,1,,steady"}, {"flow": 2}),
    ],
)
def test_files_in_a_folder_form_tags(read, files, counts):
    assert {tag: len(rows) for tag, rows in read(files).items()} == counts


def test_a_tag_that_a_file_names_can_be_chosen(read):
    assert list(read({"FT1.csv": table("Value"), "TT2.csv": table("Value")}, tags=("TT2",))) == ["TT2"]


def test_a_tag_in_two_units_is_refused(read):
    with pytest.raises(UserError, match="°C in one table and in °F"):
        read({"a.csv": table("heat [°C]"), "b.csv": table("heat [°F]", 15)})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"time,flow\n", "no rows"),
        (b'<?xml version="1.0"?>', "export it as CSV"),
        (b"PK\x03\x04 broken", "no workbook"),
        (b"PAR1 broken", "can't be read"),
        (gzip.compress(TEXT.encode(), mtime=0)[:-9], "can't be read"),
        (b"time,mode\n2025-03-14 10:00,Run\n", "mode is text"),
        pytest.param(b"1," * 30_000, "limit is 20,000", id="too wide"),
        (Path("missing.csv"), "No such file"),
    ],
)
def test_what_holds_no_readings_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(UserError, match=cause):
        read(content)


def test_progress_runs_to_the_end(tmp_path, monkeypatch):
    monkeypatch.setattr("steadywatch.agent.files.exports.text.CHUNK", 15_000)
    path = tmp_path / "a.csv"
    size = path.write_text(table("flow", values=range(9)) * 200)
    calls = []
    read_files([path], progress=lambda *call: calls.append(call)).close()
    assert len(calls) > 2
    assert calls == sorted(calls)
    assert calls[-1] == (size, size)


CELLS = ["", "time", "date", "tag", "value", "quality", "unit", "a", "Good", '"', "1", "2", "192", "1,5", "1.234"]
CELLS += ["1e999", "5 kW", "2025-03-14 10:00", "14.03.2025", "04/03/25", "10:00", "1741939500", "45730.5", "20250314"]


@settings(max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.lists(st.sampled_from(CELLS), max_size=5), max_size=6), st.sampled_from(",;\t "))
def test_any_table_is_read_or_refused_with_a_message(read, rows, separator):
    try:
        outcome = read("\n".join(map(separator.join, rows)))
    except UserError as error:
        outcome = str(error)
    assert outcome


def test_text_in_a_workbook_has_its_own_decimal_mark(read):
    rows = [[datetime(2025, 3, 14, 10, n), value] for n, value in enumerate(["950,5", "1.128", 1130])]
    assert read(workbook(Data=[["time", "flow"], *rows])).numbers == {"flow": [950.5, 1128, 1130]}


def test_files_read_as_one_table_tell_where_a_row_was_left_out(read):
    files = {f"{day}.csv": "Plant North\n" + table("flow", day, range(4)) for day in (14, 15, 16)}
    files["15.csv"] = files["15.csv"].replace("10:02", "25:02")
    result = read(files)
    assert result.numbers == {"flow": [0, 1, 2, 3, 0, 1, 3, 0, 1, 2, 3]}
    assert re.search(r"the first is row 5 of .*15\.csv", result.notes)


def test_a_file_with_the_same_header_can_have_other_times(read):
    files = {"a.csv": "time,flow\n2025-03-14T10:00Z,1.5\n", "b.csv": "time,flow\n1741946460,2.5\n"}
    assert read(files)["flow"] == [("2025-03-14T10:00:00Z", 1.5), ("2025-03-14T10:01:00Z", 2.5)]
