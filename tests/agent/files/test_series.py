"""Two sensors never become one tag, and one sensor isn't split by a remark."""

from datetime import datetime, timedelta

import pytest

from tests.agent.files.test_inputs import workbook

START = datetime(2025, 3, 14, 10)
ONE, TWO = ([round(low + n * step % 5 / 10, 2) for n in range(12)] for low, step in ((38.05, 7), (38.15, 3)))
FAR = [round(value + 14, 2) for value in TWO]
# When the second sensor's readings come, in minutes after the first's, and whether the rows are sorted by time.
TIMINGS = {
    "at the same times": (0, True),
    "by turns": (0.5, True),
    "one under the other": (0.5, False),
    "one after the other": (60, True),
}


def export(head, row, names, timing, second=TWO):
    delay, by_time = TIMINGS[timing]
    readings = [
        (START + timedelta(minutes=n + delay * which), which, value)
        for which, values in enumerate((ONE, second))
        for n, value in enumerate(values)
    ]
    lines = [row.format(t=t, n=n, s=names[n], v=v) for t, n, v in (sorted(readings) if by_time else readings)]
    return "\n".join([head, *lines]).lstrip("\n") + "\n"


INFLUX = ",result,table,_start,_stop,_time,_value,_field,_measurement,"
INFLUX_ROW = ",,{n},2025-03-14T00:00:00Z,2025-03-15T00:00:00Z,{t:%FT%XZ},{v},temp,plant,{s}"
GROUPS = "#group,false,false,true,true,false,false,true,true,true\n#default,_result,,,,,,,,\n"


@pytest.mark.parametrize("timing", TIMINGS)
@pytest.mark.parametrize(
    ("head", "row", "names", "tag"),
    [
        (GROUPS + INFLUX + "vessel", INFLUX_ROW, ["d1", "d2"], "{}/temp"),
        (GROUPS + INFLUX + "depth", INFLUX_ROW, ["0.5", "1.5"], "{}/temp"),
        (INFLUX + "stage", INFLUX_ROW, ["1", "2"], "{}/temp"),
        (INFLUX + "status", INFLUX_ROW, ["on", "off"], "{}/temp"),
        (",result,table,_time,_measurement,stage,temp", ",,{n},{t},plant,{s},{v}", ["a", "b"], "{}/temp"),
        ("name,tags,time,mean", "temp,{s},{t},{v}", ["vessel=1", "vessel=2"], "{}"),
        ("time,Behälter,value", "{t},{s},{v}", ["Nord", "Süd"], "{}"),
        ("time,tag,value,where", "{t},temp,{v},{s}", ["north", "south"], "temp/{}"),
        ("time,device,tag,value", "{t},{s},temp,{v}", ["north", "south"], "{}/temp"),
        ("time,GA,value", "{t},{s},{v}", ["1/2/10", "1/2/11"], "{}"),
        ("Ziel;Zeit;Wert", "{s};{t};{v}", ["1/2/3", "1/2/10"], "{}"),
        ("Datum;Zeit;Adresse;Wert", "{t:%d.%m.%y;%X};{s};{v}", ["1/2/10", "11/0/200"], "{}"),
        ("timestamp,source,value", "{t:%s},{s},{v}", ["1.1.10", "1.1.11"], "{}"),
        ("time,name,value", "{t},{s},{v}", ["1/2", "1/3"], "{}"),
        ("", "{t},{s},{v}", ["1/2/10", "1/3/10"], "{}"),
    ],
)
def test_any_column_can_tell_sensors_apart(read, head, row, names, tag, timing):
    assert read(export(head, row, names, timing)).numbers == {tag.format(names[0]): ONE, tag.format(names[1]): TWO}


@pytest.mark.parametrize("timing", TIMINGS)
def test_whole_numbers_tell_sensors_apart_by_their_levels(read, timing):
    text = export("time,tag,tank,value", "{t},temp,{s},{v}", [1, 2], timing, FAR)
    assert read(text).numbers == {"temp/1": ONE, "temp/2": FAR}


@pytest.mark.parametrize("timing", list(TIMINGS)[:3])
@pytest.mark.parametrize("column", ["phase", "room"])
def test_a_wide_table_shows_its_sensors_by_their_times(read, column, timing):
    result = read(export(f"time,{column},U,I", "{t},{s},{v},1.5", ["L1", "L2"], timing, FAR))
    assert (result.numbers["L1/U"], result.numbers["L2/U"]) == (ONE, FAR)


@pytest.mark.parametrize(
    ("column", "texts"),
    [("Description", ["Wall", "Wall, new"]), ("Zustand", ["Running", "Stopped"]), ("vValue", ["38", "52"])],
)
def test_a_remark_splits_no_sensor(read, column, texts):
    text = export(f"time;tag;value;{column}", "{t};temp;{v};{s}", texts, "one after the other", FAR)
    assert read(text).numbers == {"temp": ONE + FAR}


@pytest.mark.parametrize("timing", TIMINGS)
@pytest.mark.parametrize("column", ["Description", "label", "comment"])
def test_a_remark_names_the_sensors_where_nothing_else_does(read, column, timing):
    text = export(f"time;value;{column}", "{t};{v};{s}", ["Wall", "Roof"], timing, FAR)
    assert read(text).numbers == {"Wall": ONE, "Roof": FAR}


@pytest.mark.parametrize(
    ("column", "texts"), [("comment", ["", "cleaned"]), ("label", ["steady", "transient"]), ("batch", ["B1", "B2"])]
)
def test_a_remark_on_the_only_sensor_does_not_split_it(read, column, texts):
    text = export(f"time;value;{column}", "{t};{v};{s}", texts, "one after the other", FAR)
    assert read(text).numbers == {"value": ONE + FAR}


def test_a_place_tells_sensors_apart_in_a_wide_table(read):
    result = read(export("time,location,U,I", "{t},{s},{v},1.5", ["north", "south"], "one after the other"))
    assert (result.numbers["north/U"], result.numbers["south/U"]) == (ONE, TWO)


def test_rooms_that_take_turns_are_told_apart_at_any_level(read):
    result = read(export("co,room,temp,time", "0,{s},{v},{t}", ["Kitchen", "Hall"], "by turns"))
    assert (result.numbers["Kitchen/temp"], result.numbers["Hall/temp"]) == (ONE, TWO)


def test_a_guess_is_told_and_can_be_undone(read):
    text = export("time,value,Sorte", "{t},{v},{s}", ["Mais", "Gras"], "one after the other")
    assert "told apart by Sorte" in read(text).notes
    assert read(text, tag_columns=("none",)).numbers == {"value": ONE + TWO}


def test_a_column_with_one_text_in_each_file_tells_their_sensors_apart(read):
    head, *lines = export(INFLUX + "vessel", INFLUX_ROW, ["d1", "d2"], "one after the other").splitlines()
    for cut in (6, 12):
        files = {"a.csv": "\n".join([head, *lines[:cut]]), "b.csv": "\n".join([head, *lines[cut:]])}
        assert read(files).numbers == {"d1/temp": ONE, "d2/temp": TWO}
        assert read(files, tags=("d1/*",)).numbers == {"d1/temp": ONE}


def test_a_number_for_each_row_tells_no_files_apart(read):
    files = {
        f"{day}.csv": f"Day {day}\nid,time,flow\n"
        + "".join(f"{day}{3 * n},2025-03-{day} 10:0{n},1.5\n" for n in range(9))
        for day in (14, 15)
    }
    assert read(files).numbers == {"flow": [1.5] * 18}


def test_two_columns_of_one_name_both_tell_sensors_apart(read):
    rows = export("", "{t},{s},a,{v}\n{t},{s},b,{v}", ["north", "south"], "by turns")
    assert sorted(read("time,name,name,value\n" + rows)) == ["north/a", "north/b", "south/a", "south/b"]


def test_influxdbs_tables_can_have_different_columns(read):
    first = export(GROUPS + INFLUX + "vessel", INFLUX_ROW, ["d1", "d2"], "by turns")
    second = export(
        GROUPS.replace("\n", ",true\n") + INFLUX + "vessel,depth", INFLUX_ROW + ",2", ["d3", "d4"], "by turns"
    )
    assert read(first + "\n" + second).numbers == {"d1/temp": ONE, "d2/temp": TWO, "d3/temp": ONE, "d4/temp": TWO}


def test_addresses_can_head_columns(read):
    text = "time,1/2/10,1/2/11\n2025-03-14 10:00,1.5,2.5\n2025-03-14 10:01,3.5,4.5\n"
    assert read(text).numbers == {"1/2/10": [1.5, 3.5], "1/2/11": [2.5, 4.5]}


def test_a_second_date_is_no_address(read):
    text = "Start,value,Until\n3/4/25,1.5,3/5/25\n3/5/25,2.5,3/6/25\n3/5/25,2.5,3/6/25\n3/6/25,3.5,3/7/25\n"
    assert list(read(text, date_order="mdy")) == ["value"]


def test_factorytalk_names_its_tags_in_a_table_above(read):
    head = ";Tagname,TTagIndex,TagType,TagDataTyp\nLine\\Wall,    0,2, 1,\nLine\\Roof,    1,2, 1,\n"
    head += ";Date,Time,Millitm,TagIndex,Value,Status,Marker,Internal"
    text = export(head, "{t:%m/%d/%Y,%X},250,    {n},   {v}, , ,  -1,", "ab", "by turns")
    assert read(text).numbers == {"Line\\Wall": ONE, "Line\\Roof": TWO}


def rounds(name, wells, days, visits=1):
    """A table a day, with a row for each visit to a well."""
    return {
        f"R{314 + day}": [[name, "Time", "level", "amps"]]
        + [
            [well, START + timedelta(days=day, minutes=7 * at), 20.5 + at % len(wells), 3]
            for at, well in enumerate(wells * visits)
        ]
        for day in range(days)
    }


def as_files(sheets):
    return {f"{name}.csv": "".join(",".join(map(str, row)) + "\n" for row in rows) for name, rows in sheets.items()}


@pytest.mark.parametrize("saved", [lambda sheets: workbook(**sheets), as_files], ids=["sheets", "files"])
@pytest.mark.parametrize(
    ("name", "wells", "days", "visits"),
    [("Pozzo", ["Q1", "Q2", "Q3"], 2, 1), ("Sensor", ["a", "b", "c", "d"], 5, 2), ("Well", [11, 12, 17], 3, 1)],
)
def test_a_table_a_day_with_a_row_for_each_sensor(read, saved, name, wells, days, visits):
    numbers = read(saved(rounds(name, wells, days, visits))).numbers
    assert [numbers[f"{well}/level"] for well in wells] == [[20.5 + at] * days * visits for at in range(len(wells))]


def test_files_that_are_read_apart_still_show_their_sensors(read, monkeypatch):
    monkeypatch.setattr("steadywatch.agent.files.exports.reader.GROUP_BYTES", 10)
    assert read(as_files(rounds("Pozzo", ["Q1", "Q2", "Q3"], 2))).numbers["Q2/level"] == [21.5, 21.5]


def test_a_text_for_each_row_names_no_sensor(read):
    sheets = rounds("Probe", ["a", "b", "c"], 3)
    for name, rows in sheets.items():
        for row in rows[1:]:
            row[0] += name
    assert list(read(workbook(**sheets))) == ["level", "amps"]
    assert list(read(as_files(rounds("Giorno", ["Mon", "Tue", "Wed"], 3)))) == ["level", "amps"]


def sheet(column, values, delay):
    return [["Time", column], *([START + timedelta(minutes=delay + n), value] for n, value in enumerate(values))]


@pytest.mark.parametrize(
    ("names", "column", "delay"),
    [(("North", "South"), "Temp", 0), (("North", "South"), "Temp", 8), (("North", "South"), "Value", 60)]
    + [(names, "Temp", 60) for names in (("TT101", "TT102"), ("Tank 1", "Tank 2"), ("Sensor_A", "Sensor_B"))]
    + [(names, "Level", delay) for names in (("MW-1", "MW-2"), ("GW 1", "BH12a")) for delay in (0, 11, 60)],
)
def test_a_sheet_for_each_sensor(read, names, column, delay):
    book = workbook(**{names[0]: sheet(column, ONE, 0), names[1]: sheet(column, FAR, delay)})
    assert read(book).numbers == dict(zip(names, [ONE, FAR], strict=True))


@pytest.mark.parametrize("column", ["Temp", "Value"])
@pytest.mark.parametrize("names", [("Mar", "April 2025"), ("14.03", "15.03"), ("Week 11", "Week 12"), ("2024", "2025")])
def test_a_sheet_for_each_stretch_of_time(read, names, column):
    book = workbook(**{names[0]: sheet(column, ONE, 0), names[1]: sheet(column, TWO, 60)})
    assert list(read(book).numbers.values()) == [ONE + TWO]


def test_sheets_that_may_be_either_are_joined_and_told(read):
    result = read(workbook(North=sheet("Temp", ONE, 0), South=sheet("Temp", TWO, 60)))
    assert result.numbers == {"Temp": ONE + TWO}
    assert "North and South" in result.notes
    assert "--sheet" in result.notes


def test_one_sheet_with_another_name_joins_no_wells(read):
    wells = {"MW-1": sheet("Level", ONE, 0), "MW-2": sheet("Level", FAR, 60), "Spring": sheet("Level", TWO, 120)}
    assert read(workbook(**wells)).numbers == {"MW-1": ONE, "MW-2": FAR, "Spring": TWO}


@pytest.mark.parametrize(("names", "told"), [(("MW-1", "MW-2"), True), (("MW-1 a", "MW-1 b"), False)])
def test_files_that_may_be_different_sensors_are_joined_and_told(read, names, told):
    result = read(as_files({names[0]: sheet("Level", ONE, 0), names[1]: sheet("Level", TWO, 60)}))
    assert result.numbers == {"Level": ONE + TWO}
    assert ("the files MW-1 and MW-2 are joined" in result.notes) == bool(result.notes) == told


def test_a_sensors_sheet_goes_on_in_the_next_workbook(read):
    books = {
        f"{name}.xlsx": workbook(North=sheet("Value", ONE, delay), South=sheet("Value", FAR, delay))
        for name, delay in (("early", 0), ("late", 60))
    }
    assert read(books).numbers == {"North": ONE * 2, "South": FAR * 2}
    assert read(books, tags=("South",)).numbers == {"South": FAR * 2}


@pytest.mark.parametrize("head", ["time,value,{}", "time,tag,value,{}"])
@pytest.mark.parametrize(
    ("column", "texts", "rise"),
    [
        ("Stufe", ["Füllen", "Heizen", "Halten"], 0),
        ("Regime", ["low", "high", "low"], 0),
        ("Step name", ["fill", "heat", "hold"], 9),
        ("Betriebsart", ["Sommer", "Winter", "Sommer"], 9),
        ("Pas", ["PT10M", "PT30M", "PT10M"], 9),
    ],
)
def test_a_step_or_a_mode_splits_no_sensor(read, head, column, texts, rise):
    values = [value + rise * at for at in range(3) for value in ONE]
    tag = "temp," * ("tag" in head)
    rows = [f"{START + timedelta(minutes=n)},{tag}{value},{texts[n // 12]}" for n, value in enumerate(values)]
    result = read("\n".join([head.format(column), *rows]))
    assert (list(result.numbers.values()), result.left_out) == ([values], {column: "text"})


def test_the_codes_beside_a_value_and_its_unit_are_no_tags(read):
    text = export("Zähler,time,Wert,Einheit,Güte,air", "4711,{t},{v},W,{n},{v}", "ab", "one after the other")
    assert read(text).numbers == {"Wert": ONE + TWO, "air": ONE + TWO}


@pytest.mark.parametrize(
    ("sheet", "title", "head", "wells", "clock"),
    [
        ("{:%F}", "Gas round", ["Pegel", "level", "amps"], ["GW1", "GW2", "GW3"], False),
        ("{:%d.%m.%Y}", "Gas round", ["Well no.", "Time", "level", "amps"], [1, 2, 3], True),
        ("Day {0.day}", "Date: {:%d.%m.%Y}", ["Brunnen Nr.", "Zeit", "level", "amps"], [11, 12, 17], True),
        ("{:%d %b %Y}", "Gas round", ["Location", "level", "amps"], ["north", "south", "east"], False),
        ("Day {0.day}", "Date: {:%F}", ["Well", "level", "amps"], ["a", "b", "c"], False),
    ],
)
def test_a_sheet_a_day_is_dated_by_its_name_or_title(read, sheet, title, head, wells, clock):
    days = [datetime(2025, 3, day) for day in (12, 13, 14)]
    rows = [[well, *[f"09:{10 * at:02}"] * clock, 20.5 + at, 3.5] for at, well in enumerate(wells)]
    result = read(workbook(**{sheet.format(day): [[title.format(day)], head, *rows] for day in days}))
    assert result[f"{wells[1]}/level"] == [((day + timedelta(minutes=550 * clock)).isoformat(), 21.5) for day in days]


def test_a_dated_summary_is_no_round_of_readings(read):
    summary = [["Date: 2025-03-14"], ["Signal", "Min", "Max"], ["Temp", 38.05, 38.45], ["Flow", 1.5, 2.5]]
    assert read(workbook(Summary=summary, Data=sheet("Temp", ONE, 0))).numbers == {"Temp": ONE}


def test_a_steps_name_splits_no_wide_table(read):
    rows = [f"{START + timedelta(minutes=n)},{['Fill', 'Heat'][n // 12 % 2]},{ONE[n % 12]},1.5" for n in range(48)]
    assert read("\n".join(["time,Name,U,I", *rows])).numbers["U"] == ONE * 4
    assert read(export("time,Name,U,I", "{t},{s},{v},1.5", "ab", "by turns")).numbers["b/U"] == TWO


def test_numbers_of_any_name_list_the_sensors_of_a_round_with_one_time(read):
    rows = {day: [[datetime(2025, 3, day), well, 20.5 + well, 3.5] for well in (1, 2, 4)] for day in (14, 15)}
    book = workbook(**{str(day): [["Date", "Piezometer", "level", "amps"], *its] for day, its in rows.items()})
    assert read(book).numbers["4/level"] == [24.5, 24.5]
