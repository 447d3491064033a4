"""One thing that a file says in two ways: a unit, a tag's name or a month."""

import pytest

from steadywatch.agent.errors import UserError
from tests.agent.files.test_headers import FLOW, HEAT, export
from tests.agent.files.test_inputs import workbook
from tests.agent.files.test_series import as_files, rounds


@pytest.mark.parametrize(
    ("head", "row", "unit"),
    [
        ("Time,flow [l/h]\n,m3/h", "{t},{a}", ""),
        ("Time,flow,Unit\n,l/h,", "{t},{a},m3/h", ""),
        ("Time,Tag,Value [l/h],Unit", "{t},flow,{a},m3/h", ""),
        ("Time,flow [m³/h]\n,m3/h", "{t},{a}", "m3/h"),
        ("Time,Tag,Value [l/h],Unit", "{t},flow,{a},l/h", "l/h"),
    ],
)
def test_units_that_disagree_give_none(read, head, row, unit):
    result = read(export(head, row))
    assert (result.numbers, result.units) == ({"flow": FLOW}, {"flow": unit})
    assert ("flow has no unit" in result.notes) == (not unit)


def test_a_letter_that_tells_columns_apart_is_no_second_unit(read):
    assert read(export("Time,Pump (A),Pump (B)\n,rpm,rpm", "{t},{a},{b}")).units == {
        "Pump (A)": "rpm",
        "Pump (B)": "rpm",
    }


def test_a_unit_that_changes_midway_is_refused(read):
    text = export("Time,Tag,Value,Unit", "{t},power,{a},W").replace("355.75,W", "0.35575,kW")
    with pytest.raises(UserError, match="power is in W in one row and in kW in another"):
        read(text)
    assert read(text.replace("0.35575", "#N/A")).units == {"power": "W"}


def test_a_time_with_two_units_is_refused(read):
    text = export("Time (s),flow\nms,l/h", "{s},{a}")
    with pytest.raises(UserError, match="has ms in the row of units: give --time-unit"):
        read(text)
    assert read(text, time_unit="s").times["flow"][1] == "1970-01-01T00:00:02"


@pytest.mark.parametrize("tags", [(), ("Q1/level",)])
@pytest.mark.parametrize(
    "change",
    [lambda rows: [[it.upper() for it in rows[0]], *rows[1:]], lambda rows: [row[:3] for row in rows]],
    ids=["in capitals", "a column less"],
)
@pytest.mark.parametrize("saved", [lambda sheets: workbook(**sheets), as_files], ids=["sheets", "files"])
def test_a_tag_goes_on_in_a_table_that_calls_it_otherwise(read, saved, change, tags):
    sheets = rounds("Sensor", ["Q1", "Q2", "Q3"], 3)
    result = read(saved(sheets | {"R314": change(sheets["R314"])}), tags=tags)
    assert result.numbers["Q1/level"] == [20.5] * 3
    assert {tag.partition("/")[2] for tag in result} <= {"level", "amps"}
    assert "is read as Q1/level" in result.notes


@pytest.mark.parametrize(
    "files",
    [
        {"a.csv": export("Time,P,p", "{t},{a},{b}")},
        {"a.csv": export("Time,P", "{t},{a}"), "b.csv": export("Time,p", "{t},{b}")},
        {"a.csv": export("Time,P [kW]", "{t},{a}"), "b.csv": export("Time,p [bar]", "2025-03-20 {t:%X},{b}")},
    ],
    ids=["one table", "one time", "two units"],
)
def test_two_sensors_may_differ_only_in_case(read, files):
    assert read(files).numbers == {"P": FLOW, "p": HEAT}


@pytest.mark.parametrize(
    ("month", "number"), [("MÃ¤rz", 3), ("M?r", 3), ("M\ufffdrz", 3), ("fÃ©vr.", 2), ("ao?t", 8), ("d??c", 12)]
)
@pytest.mark.parametrize(
    ("head", "row"),
    [
        ("Time,flow", "14 MONTH 2025 {t:%X},{a}"),
        ("Year,Month,Day,Time,flow", "2025,MONTH,14,{t:%X},{a}"),
        ("Start,14. MONTH 2025 10:00\nTime (s),flow", "{s},{a}"),
    ],
)
def test_a_month_with_a_garbled_accent(read, head, row, month, number):
    assert read(export(head, row).replace("MONTH", month))["flow"][1] == (f"2025-{number:02}-14T10:00:02", FLOW[1])


def test_a_day_of_the_month_without_its_month_is_no_day_of_the_year(read):
    with pytest.raises(UserError, match="no column names the month"):
        read("Year,Day,Flow\n2024,30,1.6\n2024,31,1.7\n2024,1,1.4\n2024,2,1.5\n")
