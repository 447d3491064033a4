"""Two sensors never become one tag, and one sensor isn't split by a remark."""

from datetime import datetime, timedelta

import pytest

START = datetime(2025, 3, 14, 10)
ONE, TWO = [38.05 + n * 7 % 5 / 10 for n in range(12)], [38.15 + n * 3 % 5 / 10 for n in range(12)]
FAR = [value + 14 for value in TWO]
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
