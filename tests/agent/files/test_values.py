import numpy as np
import pytest

from steadywatch.agent.errors import UserError


def table(cells, header="flow", separator=";"):
    lines = [f"2025-03-14 {n // 3600:02}:{n // 60 % 60:02}:{n % 60:02}{separator}{it}" for n, it in enumerate(cells)]
    return f"time{separator}{header}\n" + "\n".join(lines)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "1.234", "1.234,5", "1.234.567", ",5", "1,234"], [1.5, 1234, 1234.5, 1234567, 0.5, 1.234]),
        (["1.5", "1,234", "1,234.5", "1,23,456.5", "1.234"], [1.5, 1234, 1234.5, 123456.5, 1.234]),
        (["1 234,5", "1\u00a0234,5", "1'234,5", "1,5E+03"], [1234.5, 1234.5, 1234.5, 1500]),
        (["1,077E+00", "5,805E-01"], [1.077, 0.5805]),
        (["0.125", "1.234"], [0.125, 1.234]),
        (["66,00", "60.00"], [66, 60]),
        (["−1.5", " +2.5 ", "3.5-", "'4.5", "\uff15.\uff15"], [-1.5, 2.5, -3.5, 4.5, 5.5]),
        (["1.5", "NaN", "inf", "-1.#IND", "#N/A", "I/O Timeout", "<0.5", "---", "ca. 3"], [1.5] + [None] * 8),
        (["1.5", "2.5", "0 Bad", "1.2.3", "12 34", "3 4x"], [1.5, 2.5] + [None] * 4),
        (["1.5", "", " ", "2.5"], [1.5, 2.5]),
        (["950 W", "980 W", "1.1 kW", "7 bar"], [950, 980, 1100, None]),
        (["950", "1.12 K", "1.5 K"], [950, 1120, 1500]),
        (["12,5%", "13 %"], [12.5, 13]),
    ],
)
def test_cells(read, cells, values):
    assert read(table(cells)).numbers["flow"] == values


@pytest.mark.parametrize("mark", [".", ","])
def test_values_are_those_of_float(read, mark):
    random = np.random.default_rng(1)
    numbers = random.normal(size=2000) * 10.0 ** random.integers(-300, 300, 2000)
    cells = [f"{it:.{digits}g}" for it, digits in zip(numbers, random.integers(5, 30, 2000), strict=True)]
    assert read(table(cell.replace(".", mark) for cell in cells)).numbers["flow"] == list(map(float, cells))


def test_a_unit_in_the_cells_is_the_unit(read):
    assert read(table(["1.5 Nm³/h", "2.5 Nm³/h"])).units == {"flow": "Nm³/h"}


@pytest.mark.parametrize(("cell", "point", "comma"), [("1.234", 1.234, 1234), ("1,234", 1234, 1.234)])
def test_an_open_decimal_mark_is_refused(read, cell, point, comma):
    with pytest.raises(UserError, match="--decimal"):
        read(table([cell, "987"]))
    assert read(table([cell]), decimal="point").numbers["flow"] == [point]
    assert read(table([cell]), decimal="comma").numbers["flow"] == [comma]


def test_in_a_comma_separated_file_a_point_is_decimal(read):
    assert read(table(["1.234", '"1,234"'], separator=",")).numbers["flow"] == [1.234, 1234]
    assert read(table(["1.234", '"1,5"'], separator=",")).numbers["flow"] == [1.234, 1.5]
    assert read(table(["1.234", '"1.234,5"'], separator=",")).numbers["flow"] == [1234, 1234.5]


def test_any_cell_of_the_file_can_settle_the_mark(read, monkeypatch):
    monkeypatch.setattr("steadywatch.agent.files.exports.text.CHUNK", 20_000)
    assert read(table(["1.234;5"] * 2000 + ["1.234;5,5"], "flow;heat")).numbers["flow"] == [1234] * 2001


def test_a_column_that_changes_its_mark_is_not_misread(read):
    with pytest.raises(UserError, match="--decimal"):
        read(table(["1.5"] * 1200 + ["1,5", "1,234"]))


def test_an_empty_value_in_a_long_table_is_bad(read):
    assert read(table(["a;1.5", "a;"], "tag;value")).numbers == {"a": [1.5, None]}


def test_a_dead_sensor_keeps_its_rows(read):
    assert read(table(["1.5;NaN", "2.5;NaN"], "flow;heat")).numbers["heat"] == [None, None]


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("Quality", "192", "0"),
        ("Quality", "0xC0", "0x40"),
        ("Quality", "0", "1"),
        ("StatusCode", "0", "2147483648"),
        ("Status", "0", "-2147483648"),
        ("Validity", "1", "0"),
        ("Quality", "100", "0"),
        ("Quality", "true", "false"),
        ("Questionable", "False", "True"),
        ("Status", "Good", "Bad"),
        ("Status", "OK", "Sensor open"),
        ("Status", "", "E"),
        ("Zustand", "Good", "Uncertain"),
    ],
)
def test_quality_codes(read, name, good, bad):
    cells = [f"a;{n}.5;{bad if n == 2 else good}" for n in range(6)]
    assert read(table(cells, f"tag;value;{name}")).numbers == {"a": [0.5, 1.5, None, 3.5, 4.5, 5.5]}


def test_one_good_opc_code_shows_that_zero_is_bad(read):
    assert read(table(["1.5;0"] * 1500 + ["2.5;192"], "flow;quality")).numbers["flow"] == [None] * 1500 + [2.5]
    files = {"a.csv": table(["1.5;0"], "value;quality"), "b.csv": table(["2.5;192"], "value;quality")}
    assert read(files).numbers == {"a": [None], "b": [2.5]}


def test_codes_that_can_mean_either_are_refused(read):
    text = table(["1.5;0", "2.5;1"], "flow;quality")
    with pytest.raises(UserError, match="--good-quality"):
        read(text)
    assert read(text, good_quality=("1",)).numbers == {"flow": [None, 2.5]}
    assert read(text, quality_column="none").numbers == {"flow": [1.5, 2.5]}


@pytest.mark.parametrize(
    "cells",
    [
        ["a;1.5;0", "b;2.5;0", "c;3.5;0"] * 9,
        ["a;1.5;1"] * 9 + ["a;2.5;0", "a;3.5;0", "a;4.5;0"],
        [f"a;{n}.5;{0 if n else 64}" for n in range(9)],
    ],
    ids=["held", "held under another code", "beside a code of OPC DA"],
)
def test_the_usual_code_may_be_that_of_a_dead_sensor(read, cells):
    with pytest.raises(UserError, match="--good-quality"):
        read(table(cells, "tag;value;Quality"))


def test_the_quality_columns_of_one_system_speak_for_each_other(read):
    header = "a;b;a quality;b quality"
    assert read(table([f"{n}.5;7.5;0;0" for n in range(3)], header)).numbers["b"] == [7.5] * 3
    assert read(table([f"7.5;{n}.5;192;0" for n in range(3)], header)).numbers["b"] == [None] * 3
    with pytest.raises(UserError, match="--good-quality"):
        read(table([f"{n}.5;{n}.5;0;1" for n in range(3)], header))


def test_a_quality_belongs_to_its_own_column(read):
    result = read(table(["1.5;2.5;Good;Bad"], "a;b;a status;b status"))
    assert result.numbers == {"a": [1.5], "b": [None]}


def test_a_status_that_tells_no_quality_is_text(read):
    result = read(table(["1.5;Running", "2.5;Stopped"], "flow;status"))
    assert result.numbers == {"flow": [1.5, 2.5]}
    assert result.left_out["status"].startswith("text")


def test_a_long_table_can_start_with_a_tag_of_text(read):
    result = read(table(["door;open;0"] * 600 + ["flow;1.5;0", "flow;2.5;1"], "tag;value;status"))
    assert result.numbers == {"flow": [1.5, None]}
    assert result.left_out["door"] == "text"
