"""Headers of several rows: which one names the columns, and what they state of the times."""

from datetime import datetime, timedelta

import pytest

from steadywatch.agent.errors import UserError

START = datetime(2025, 3, 14, 10)
FLOW, HEAT = [350.25 + n / 2 for n in range(12)], [38.5 - n / 4 for n in range(12)]
TIMES = [START + timedelta(seconds=2 * n) for n in range(12)]


def export(head, row):
    cells = enumerate(zip(TIMES, FLOW, HEAT, strict=True))
    return "\n".join([head, *(row.format(t=t, a=a, b=b, n=n, s=2 * n, ms=2000 * n) for n, (t, a, b) in cells), ""])


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "head",
    [
        "Name,flow,heat\nComment,Biogas feed,Wall sensor\nUnit,l/h,K\nType,REAL,INT",
        "Comment,Biogas feed,Wall sensor\nName,flow,heat\nType,REAL,REAL\nUnit,l/h,K",
        "Name,flow,heat\nUnit,l/h,K\nLow,0,10\nHigh,500,90",
        "Name,flow,heat\nChannel,1,2\nUnit,l/h,K",
        "Channel,1,2\nSignal name,flow,heat\nScale,1,1\nUnit,l/h,K\nData",
        "Kanal,1,2\nName,flow,heat\nKommentar,Zulauf,Wand\nEinheit,l/h,K\nDatentyp,REAL,WORD",
        "Name,flow,heat\nUnit,l/h,K\nTime,REAL,DINT",
        "Name,Line 2\nTime zone,60,min\nCh,01,02\nTag,flow,heat\nUnit,l/h,K\nKind,Min,Max",
        "Ch,flow,02\nTag,,heat\nUnit,l/h,K",
        ",SN 77,SN 77\n,flow,heat\n,Counter,Analog\nyyyy-MM-dd hh:mm,l/h,K",
        ",flow,heat\n,float32,int16\n,l/h,K",
        "Channel,1,2\nRange,10 V,1 V\nTime,flow [l/h],heat [K]",
        "Name,Jo,Line 2\nDate and time,flow [l/h],heat [K]",
        "Sensor,flow,heat\nDescription,Biogas feed,Wall sensor\nUnit,l/h,K\nType,Analog in,Analog in",
        "Messort,flow,heat\nComment,Biogas feed,Wall sensor\nUnit,l/h,K",
        ",1,1\n,flow,heat\n,Counter,Analog\n,l/h,K",
        "Variable,flow,heat\nDescription,Biogas feed,Wall sensor\nUnits,l/h,K",
    ],
)
def test_the_names_come_from_their_own_row(read, head, separator):
    result = read(export(head, "{t},{a},{b}").replace(",", separator))
    assert (result.numbers, result.units, result.notes) == (
        {"flow": FLOW, "heat": HEAT},
        {"flow": "l/h", "heat": "K"},
        "",
    )


@pytest.mark.parametrize(
    ("head", "names"),
    [
        ("Tag,TT1,TT1\nUnit,K,K\nType,Meas,Meas\nKind,Min,Max", ["TT1 Min", "TT1 Max"]),
        ("Site,North,Hall,B\nCh,01,01\nUnit,K,K\nType,Meas,Meas\nKind,Min,Max", ["01 Min", "01 Max"]),
        (",North,South\n,Model 3,Model 3\nTime,Power,Power", ["North Power", "South Power"]),
        (",SN 1,SN 2\n,Power,Power\n,Analog,Analog\ndd/MM/yyyy,kW,kW", ["SN 1", "SN 2"]),
    ],
)
def test_namesakes_are_told_apart_by_the_row_in_which_they_differ(read, head, names):
    assert read(export(head, "{t},{a},{b}")).numbers == dict(zip(names, [FLOW, HEAT], strict=True))


@pytest.mark.parametrize(
    ("head", "row"),
    [
        ("Start time: 2025-03-14 10:00:00\nTime (s),flow", "{s},{a}"),
        ("# Started at 14.03.2025 10:00\n# Stopped at 14.03.2025 11:00\nt [ms],flow", "{ms},{a}"),
        ("Start date,03/14/2025\nStart time,10:00:00 AM\nTime unit,ms\nTime,flow", "{ms},{a}"),
        ("Start time,10:00:00\nStart date,14 Mar 2025\n\nTime,flow\nms,l/h", "{ms},{a}"),
        ("Trigger Time,2025/03/14,10:00:00\nSampling interval,2s\nTime,flow", "{ms},{a}"),
        ("Startzeit;14.03.2025 10:00\nAbtastrate;0,5 Hz\nZeit;flow", "{n};{a}"),
        ("Start,2025-03-14T10:00:00\nSample rate [Hz],0.5\nNo,flow", "{n},{a}"),
        ("Start,2025-03-14 10:00:00\nInterval,2,s\nflow,heat", "{a},{b}"),
        ("Start time,2025-03-14 10:00:00\nElapsed,flow", "00:00:{s:02},{a}"),
        ("Start time,2025-03-14 09:59:58\nTime,flow", "{t:%X},{a}"),
        ("Start date,2025-03-14\nTime,flow", "{t:%X},{a}"),
        ("Start,2025-03-14 10:00\nName,flow\nUnit,l/h\nTime [ms],Value", "{ms},{a}"),
        (
            "Name\tScope\nStarttime of export\t133864164000000000\tFriday, March 14, 2025\t10:00:00.000\n\n"
            "Name\tflow\tName\theat\nSampleTime[ms]\t2000\tSampleTime[ms]\t2\nUnit\tl/h\tUnit\t(None)\n",
            "{ms}\t{a}\t{s}\t{b}",
        ),
        (
            "Name;Scope\nStarttime of export;Freitag, 14. März 2025;10:00:00.000\n\n"
            "Name;flow\nData-Type;REAL32\nSampleTime[ms];2000\nOffset;0\n",
            "{ms};{a}",
        ),
    ],
)
def test_a_stated_start_unit_or_period_is_used(read, head, row):
    result = read(export(head, row), true_durations=True)
    assert result["flow"] == [(time.isoformat(), value) for time, value in zip(TIMES, FLOW, strict=True)]
    assert "stated start" in result.notes


def test_the_labels_stand_above_the_times_wherever_those_are(read):
    head = "flow,heat,Name\nBiogas feed,Wall sensor,Comment\nl/h,K,Unit\nREAL,REAL,Type"
    assert read(export(head, "{a},{b},{t}")).numbers == {"flow": FLOW, "heat": HEAT}


def test_a_name_that_could_be_a_unit_stays_a_name_under_a_group(read):
    assert list(read(export("Details,Values,\nTime,level,amp", "{t},{a},{b}"))) == ["level", "amp"]


def test_a_price_is_a_number_and_names_no_sensor(read):
    assert read(export("time,price,flow", "{t},€{b},{a}")).numbers == {"price": HEAT, "flow": FLOW}


def test_an_ambiguous_start_names_the_option(read):
    text = export("Start,03/04/2025 10:00\nTime (s),flow", "{s},{a}")
    assert read(text).times["flow"][0] == "1970-01-01T00:00:00"
    assert "--date-order" in read(text).notes
    assert read(text, date_order="dmy").times["flow"][0] == "2025-04-03T10:00:00"


def test_elapsed_time_runs_through_a_change_of_the_clocks(read):
    text = "Start,2025-03-30 01:30\nTime (h),flow\n" + "".join(f"{hour},1.5\n" for hour in range(9))
    assert read(text, timezone="Europe/Rome").times["flow"][:2] == ["2025-03-30T00:30:00Z", "2025-03-30T01:30:00Z"]
    assert read(text.replace("01:30", "01:30+01:00")).times["flow"][1] == "2025-03-30T01:30:00Z"


def test_each_file_counts_from_its_own_start(read):
    files = {f"{day}.csv": export(f"Start,2025-03-{day} 10:00\nTime (s),flow", "{s},{a}") for day in (14, 15)}
    assert read(files).times["flow"][::12] == ["2025-03-14T10:00:00", "2025-03-15T10:00:00"]


def test_a_stated_period_is_no_stand_in_for_times_that_cannot_be_read(read):
    with pytest.raises(UserError, match="no column holds times"):
        read(export("Interval,2 s\nTime,flow", "at {s} past,{a}"))


@pytest.mark.parametrize(
    ("head", "row"),
    [
        ("Year,Month,Day,Day #,Week #,feed", "{t:%Y,%B},{t.day},{n},1,{v}"),
        ("Day #,Month #,Day,Month,Year,feed", "{n},1,{t.day},{t:%B,%Y},{v}"),
        ("Year,Month #,Month name,Day,feed", "{t:%Y},1,{t:%B},{t.day},{v}"),
        ("Year,Month #,Day,Date,feed", "{t:%Y},1,{t.day},{serial},{v}"),
        ("Month #,Date,feed", "1,{t:%F},{v}"),
        ("Day,Year,Month,Day,feed", "{n},{t:%Y,%m},{t.day},{v}"),
        ("Date,Day,feed", "{t:%F},{n},{v}"),
        ("Day,Date,feed", "{n},{t:%d.%m.%Y},{v}"),
        ("Date,Time (d),reactor,feed", "{t:%F},{n},R1,{v}\n{t:%F},{n},R2,1"),
        ("Date,Days,reactor,feed", "{t:%F},{n},R1,{v}\n{t:%F},{n},R2,1"),
        ("Day,Date,feed", "{n},{serial},{v}"),
        ("Datum;Tag;feed", "{t:%d.%m.%Y};{n};{v}"),
        ("Start date,2025-01-01\nDay,Date,feed", "{n},{t:%F},{v}"),
    ],
)
def test_a_running_day_is_no_time_beside_a_date(read, head, row):
    days = [datetime(2025, 2, 20) + timedelta(days=n) for n in range(40)]
    lines = [row.format(t=t, n=n + 1, v=80.5 + n % 3, serial=45708 + n) for n, t in enumerate(days)]
    result = read("\n".join([head, *lines]))
    assert next(times for tag, times in result.times.items() if tag in ("feed", "R1", "R1/feed")) == [
        day.isoformat() for day in days
    ]
    assert "part of the date" not in result.notes


@pytest.mark.parametrize(
    ("head", "row", "doubt"),
    [
        ("Year,Month #,Day", "2025,1,{n}", "Month #"),
        ("Year,Month,Day #", "2025,1,{n}", "Day #"),
        ("Year,Day #", "2025,{n}", "Day #"),
        ("#YY,MM,DD", "2025,1,{n}", None),
    ],
)
def test_a_count_that_is_taken_for_the_calendars_is_told(read, head, row, doubt):
    result = read("\n".join([f"{head},feed", *(f"{row.format(n=n)},{80.5 + n % 3}" for n in range(1, 21))]))
    assert result.times["feed"][0] == "2025-01-01T00:00:00"
    told = f"{doubt} is read as part of the date (if it counts from the start, give --time-column)"
    assert result.notes == (told if doubt else "")


@pytest.mark.parametrize(
    ("head", "names"),
    [
        (",FT101,10-TIC-2\n,Biogas feed,Wall sensor", ["FT101", "10-TIC-2"]),
        (",Biogas feed,Wall sensor\n,FT101,TT201\n,l/h,K", ["FT101", "TT201"]),
        (",FT101,TT201\n,Biogas feed,Wall sensor\n,l/h,K", ["FT101", "TT201"]),
        (",CH1,CH2\n,Biogas feed,Wall sensor", ["Biogas feed", "Wall sensor"]),
    ],
)
def test_without_labels_the_tags_codes_go_before_descriptions(read, head, names):
    assert read(export(head, "{t},{a},{b}")).numbers == dict(zip(names, [FLOW, HEAT], strict=True))


def test_labels_in_the_last_column_are_refused(read):
    with pytest.raises(UserError, match="labels last: move that column"):
        read(export("Name,Scope\nflow,heat,Name\nREAL,INT,Type\nl/h,K,Unit", "{a},{b},{ms}"))


def test_the_start_and_end_of_an_empty_export_are_no_readings(read):
    with pytest.raises(UserError, match="no rows of readings"):
        read("Name,Scope\nStart time,1338,2025-03-14 10:00\nEnd time,1339,2025-03-14 11:00\n\nName,flow\n")


@pytest.mark.parametrize(
    "head",
    [
        "Messung gestartet,14.03.2025 10:00\nZeitbasis,ms\nBezeichnung,flow,heat\nDatentyp,REAL,INT\nEinheit,l/h,K",
        "Recording date,2025-03-14\nRecording time,10:00\nX unit,ms\nSymbol,flow,heat\nType,REAL,INT\nUnit,l/h,K",
        "Date,14.03.2025\nTime,10:00:00\nName,flow,heat\nUnit,l/h,K\nTimestamp (ms),,",
        "Größe,flow,heat\nTriggerzeit,14.03.2025 10:00,14.03.2025 10:00\nx-Einheit,ms,ms\nEinheit,l/h,K",
        "Date,01.04.2025\nStart,14.03.2025 10:00\nTime [ms],flow [l/h],heat [K]",
    ],
)
def test_bare_times_under_labels_of_any_name(read, head):
    result = read(export(head, "{ms},{a},{b}"))
    assert (result.numbers, result.units) == ({"flow": FLOW, "heat": HEAT}, {"flow": "l/h", "heat": "K"})
    assert result.times["flow"] == [time.isoformat() for time in TIMES]


def test_the_end_of_a_stated_span_is_no_time_of_day(read):
    text = export("Date,14.03.2025,15.03.2025\nTime (s),flow,heat", "{s},{a},{b}")
    assert read(text).times["flow"][0] == "2025-03-14T00:00:00"


def test_the_starts_of_several_files_settle_their_order_together(read):
    files = {f"{day}.csv": export(f"Start,{day}/03/2025 10:00\nTime (s),flow", "{s},{a}") for day in (11, 12)}
    with pytest.raises(UserError, match="--date-order"):
        read(files)
    files["13.csv"] = files["12.csv"].replace("12/03", "13/03")
    assert read(files).times["flow"][::12] == [f"2025-03-{day}T10:00:00" for day in (11, 12, 13)]


@pytest.mark.parametrize(("mark", "cell"), [("dot", "2.412"), ("comma", "2,412")])
def test_a_stated_decimal_mark_decides_what_the_cells_leave_open(read, mark, cell):
    head = f"Delimiter semicolon|Decimalpoint {mark}\nTime;power"
    assert read(export(head, "{t};" + cell)).numbers == {"power": [2.412] * 12}


def test_the_labels_can_have_a_column_of_their_own(read):
    head = "Parameter,Time,flow,heat\nDescription,Process time,Biogas feed,Wall sensor\nUnit,s,l/h,K"
    assert read(export(head, ",{s},{a},{b}")).numbers == {"flow": FLOW, "heat": HEAT}
