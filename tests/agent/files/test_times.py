from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.exports import ReadOptions, read_files


def table(*times, name="time"):
    return f"{name};flow\n" + "".join(f"{time};{place}.5\n" for place, time in enumerate(times))


def series(start, count, step=timedelta(minutes=20)):
    return [start + step * place for place in range(count)]


FORMS = """%Y-%m-%d %H:%M|%Y/%m/%d %X|%Y.%m.%d %X|%Y-%m-%d_%H-%M-%S|%Y_%m_%d_%H_%M_%S|%Y-%m-%d-%H.%M.%S.%f|%Y%m%d%H%M%S
%Y%m%d%H%M|%Y%m%dT%H%M%S|%Y%m%d_%H%M|%Y%m%d %X|%y%m%d %H%M%S|%Y-%m-%d  %X|%Y-%m-%d %X,000|%Y-%m-%d %X:000
%Y %m %d %H %M %S
%d.%m.%Y %X|%d.%m.%y %H:%M|%d/%m/%Y %H.%M.%S|%d-%m-%Y %H:%M|%d.%m.%Y, %X|%d.%m.%Y - %X|%d/%m/%Y %Hh%M|%m/%d/%Y %I:%M %p
%m/%d/%y %I:%M:%S %p|%y/%m/%d %X|%y-%m-%d %X|%d-%b-%y %X|%d-%b-%Y %I.%M.%S.%f %p|%d %B %Y %H:%M|%b %d, %Y %I:%M%p
%B %d, %Y at %I:%M %p|%b %d, %Y @ %X.000|%a %b %d %X %Y|%A, %d %B %Y %X|%a %d.%m.%Y %H:%M|%d%b%Y:%X
%d/%b/%Y:%X|%Y-%b-%d %X
%X %d/%m/%Y|%I:%M %p %m/%d/%Y|DT#%Y-%m-%d-%X|[%Y-%m-%d %X]|'%Y-%m-%d %X|%Y年%m月%d日 %H時%M分|%Y. %m. %d. %X|%Y:%m:%d %X
%m/%d/%y %Hh%Mmin%Ss|%d.%m.%Y %H:%M Uhr|%Y-%m-%dT%H-%M-%S|%Y-%m-%d %H%M|%d.%m.%Y %H:%M - %H:59"""


@pytest.mark.parametrize("form", FORMS.replace("\n", "|").split("|"))
def test_every_way_to_write_a_time(read, form):
    times = series(datetime(2025, 3, 4, 11, 20), 80)  # 4 and 5 March: only midnight shows the order
    result = read(table(*(time.strftime(form) for time in times)))
    assert result.times["flow"] == [time.isoformat() for time in times]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("14. März 2025 08:05", "2025-03-14T08:05:00"),
        ("14-dic-25 8:05", "2025-12-14T08:05:00"),
        ("14 août 2025 08h05", "2025-08-14T08:05:00"),
        ("March 3rd, 2025 12:05 a.m.", "2025-03-03T00:05:00"),
        ("2025/3/4 下午 1:05:00", "2025-03-04T13:05:00"),
        ("2025-3-4 8:5:3", "2025-03-04T08:05:03"),
        ("3/14/2025 1:05\u202fPM", "2025-03-14T13:05:00"),
        ("14.03.98 24:00", "1998-03-15T00:00:00"),
        ("2025-03-14", "2025-03-14T00:00:00"),
        ("2025-03-14 08:05:00.1234567", "2025-03-14T08:05:00.123457"),
        ("2025-03-14T08:05:00.5Z", "2025-03-14T08:05:00.500000Z"),
        ("2025-03-14T08:05-05:00", "2025-03-14T13:05:00Z"),
        ("2025-03-14 08:05:00 +0530", "2025-03-14T02:35:00Z"),
        ("2025-03-14 08:05:00+01", "2025-03-14T07:05:00Z"),
        ("2025-03-14 08:05:00 +0000 UTC", "2025-03-14T08:05:00Z"),
        ("2025-03-14T08:05:00+01:00[Europe/Rome]", "2025-03-14T07:05:00Z"),
        ("Fri Mar 14 08:05:00 CET 2025", "2025-03-14T07:05:00Z"),
        ("Fri, 14 Mar 2025 08:05:00 GMT", "2025-03-14T08:05:00Z"),
        ("Fri Mar 14 2025 08:05:00 GMT+0100 (Central European Standard Time)", "2025-03-14T07:05:00Z"),
        ("1741939500", "2025-03-14T08:05:00Z"),
        ("1741939500,25", "2025-03-14T08:05:00.250000Z"),
        ("1741939500001", "2025-03-14T08:05:00.001000Z"),
        ("1741939500000001", "2025-03-14T08:05:00.000001Z"),
        ("1741939500000001000", "2025-03-14T08:05:00.000001Z"),
        ("45730.33681", "2025-03-14T08:05:00"),
        ("45730,3368171296", "2025-03-14T08:05:01"),
    ],
)
def test_one_time(read, written, meant):
    assert read(table(written)).times["flow"] == [meant]


def test_midnight_may_lack_its_time(read):
    result = read(table("3/14/2025 11:59 PM", "3/15/2025", "3/15/2025 12:01 AM"))
    assert result.times["flow"][1] == "2025-03-15T00:00:00"


def test_a_date_holds_until_the_next(read):
    result = read("Date,Time,flow\n14.03.2025,23:00,1\n,23:30,2\n15.03.2025,00:00,3\n,00:30,4\n")
    assert [time[8:16] for time in result.times["flow"]] == ["14T23:00", "14T23:30", "15T00:00", "15T00:30"]


@pytest.mark.parametrize(
    ("name", "times", "second"),
    [
        ("Time (s)", ["0", "0.5", "1"], "00:00:00.500000"),
        ("t [min]", ["0", "0.5", "1"], "00:00:30"),
        ("time_ms", ["0", "2000", "4000"], "00:00:02"),
        ("Zeit", ["0", "2", "4"], "00:00:02"),
        ("", ["0", "10", "20"], "00:00:10"),
        ("Elapsed", ["0:00:00", "13:00:00", "26:00:00"], "13:00:00"),
        ("Time", ["59:59.0", "59:59.5", "00:00.0"], "00:59:59.500000"),
    ],
)
def test_times_since_a_start(read, name, times, second):
    result = read(table(*times, name=name))
    assert result.times["flow"][1] == f"1970-01-01T{second}"
    assert result.numbers["flow"] == [0.5, 1.5, 2.5]
    assert "no date" in result.notes


def test_a_clock_without_dates_passes_midnight(read):
    assert read(table("23:59:00", "00:00:00")).times["flow"] == ["1970-01-01T23:59:00", "1970-01-02T00:00:00"]


def test_numbers_that_may_be_days_or_seconds_are_refused(read):
    with pytest.raises(UserError, match="--time-unit"):
        read(table(45730, 45731, 45732))
    assert read(table(45730, 45731), time_unit="excel").times["flow"][0] == "2025-03-14T00:00:00"


def test_a_window_needs_to_know_what_the_times_count(read):
    with pytest.raises(UserError, match="--time-unit"):
        read(table(0, 1000), true_durations=True)
    assert read(table(0, 300), true_durations=True).times["flow"][1] == "1970-01-01T00:05:00"
    for text, unit in [(table(0, 1000), "ms"), (table(0, 1000, name="time (ms)"), None)]:
        assert read(text, true_durations=True, time_unit=unit).times["flow"][1] == "1970-01-01T00:00:01"


def test_headers_with_different_offsets_are_not_mixed(read):
    files = {f"{hours}.csv": table(f"2025-11-0{hours} 10:00", name=f"Time, GMT-0{hours}:00") for hours in (4, 5)}
    with pytest.raises(UserError, match="--timezone"):
        read(files)
    assert read(files, timezone="America/New_York").times["flow"] == ["2025-11-04T14:00:00Z", "2025-11-05T15:00:00Z"]


def test_rows_without_times_need_a_period(read):
    text = "flow,heat\n3.5,1.5\n2.5,1.25\n4.5,1.75\n"
    with pytest.raises(UserError, match="--sample-period"):
        read(text)
    assert read(text, sample_period="3min").times["heat"][2] == "1970-01-01T00:06:00"


@pytest.mark.parametrize(
    "times",
    [
        ("04/03/2025 10:00", "04/03/2025 10:01"),
        ("04.03.25 10:00", "04.03.25 10:01"),
        ("01/01/2025", "01/02/2025", "01/03/2025"),
        ("25-03-14 10:00", "25-03-14 10:01"),
    ],
)
def test_an_open_date_order_is_refused(read, times):
    with pytest.raises(UserError, match="--date-order"):
        read(table(*times))


def test_the_option_the_header_or_another_column_settles_the_order(read):
    assert read(table("04/03/2025 10:00"), date_order="mdy").times["flow"] == ["2025-04-03T10:00:00"]
    assert read(table("04/03/2025 10:00", name="Date (dd/mm/yyyy)")).times["flow"] == ["2025-03-04T10:00:00"]
    panel = "VarName;TimeString;VarValue;Validity;Time_ms\nflow;04.03.2025 12:00:00;1,5;1;45720500000\n"
    assert read(panel).times["flow"] == ["2025-03-04T12:00:00"]


def test_the_last_rows_can_settle_the_order(read, monkeypatch):
    monkeypatch.setattr("steadywatch.agent.files.exports.text.CHUNK", 20_000)
    times = series(datetime(2025, 1, 1, 22), 1500, timedelta(seconds=5))
    assert read(table(*(f"{it:%m/%d/%Y %X}" for it in times))).times["flow"][-1] == times[-1].isoformat()


def test_daily_files_settle_the_order_together(read):
    files = {f"{day}.csv": table(f"0{day}/03/2025 00:00", f"0{day}/03/2025 23:00") for day in (4, 5)}
    assert read(files).times["flow"][2] == "2025-03-05T00:00:00"


def test_dates_that_contradict_the_order_are_refused(read):
    with pytest.raises(UserError, match="--date-order"):
        read(table("13/03/2025 10:00", "03/14/2025 10:00"))
    with pytest.raises(UserError, match="--date-order"):
        read(table("12/03/2025 10:00", "13/03/2025 10:00"), date_order="mdy")


@pytest.mark.parametrize("minutes", [10, 60])
@pytest.mark.parametrize("order", ["forward", "backward", "sorted"])
@pytest.mark.parametrize("chunk", [64, 1 << 20])
def test_the_repeated_autumn_hour_goes_by_row_order(read, monkeypatch, minutes, order, chunk):
    monkeypatch.setattr("steadywatch.agent.files.exports.text.CHUNK", chunk)
    times = series(datetime(2025, 10, 25, 22, tzinfo=UTC), 300 // minutes + 1, timedelta(minutes=minutes))
    lines = [(f"{time.astimezone(ZoneInfo('Europe/Rome')):%F %X}", place) for place, time in enumerate(times)]
    lines = {"forward": lines, "backward": lines[::-1], "sorted": sorted(lines)}[order]
    text = "time,tag,value\n" + "".join(f"{time},{tag},{place}\n" for time, place in lines for tag in "ab")
    expected = [(f"{time:%FT%XZ}", place) for place, time in enumerate(times)]
    assert read(text, timezone="Europe/Rome") == {"a": expected, "b": expected}


def test_a_repeated_time_keeps_its_rows_in_order(read):
    assert read(table("2025-10-26 02:00", "2025-10-26 02:30", "2025-10-26 02:00")).numbers["flow"] == [0.5, 2.5, 1.5]


def test_zones(read):
    assert read(table("2025-03-30 02:30"), timezone="+01:00").times["flow"] == ["2025-03-30T01:30:00Z"]
    assert read(table("2025-03-14T10:00Z"), timezone="Asia/Tokyo").times["flow"] == ["2025-03-14T10:00:00Z"]
    assert read(table("2025-03-14 10:00", name="Time (UTC)")).times["flow"] == ["2025-03-14T10:00:00Z"]
    with pytest.raises(UserError, match="doesn't exist in Europe/Rome"):
        read(table("2025-03-30 02:30"), timezone="Europe/Rome")
    with pytest.raises(UserError, match="--timezone 'Rome' is unknown"):
        read(table("2025-03-30 02:30"), timezone="Rome")
    with pytest.raises(UserError, match=r"some have none.*--timezone"):
        read(table("2025-03-14T10:00Z", "2025-03-14 10:01"))


def test_the_plants_clock_is_the_option_or_the_offsets_written(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(table("2025-03-30T03:00+02:00", "2025-03-30T01:00+01:00", "2025-03-30T04:00+02:00"))
    midnight, hour = 1743292800 * 10**6, 3600 * 10**6
    with read_files([path], ReadOptions(start="2025-03-30 03:30")) as history:
        assert (history.zone, history.offsets) == (None, [(midnight, hour), (midnight + hour, 2 * hour)])
        assert history.read("flow")[1].tolist() == [2.5]
    for zone in ("Europe/Rome", "-03:30"):
        with read_files([path], ReadOptions(timezone=zone)) as history:
            assert history.zone == zone


@pytest.mark.parametrize("size", [1, 200, 1 << 20])
def test_files_read_apart_still_settle_the_order_together(read, monkeypatch, size):
    monkeypatch.setattr("steadywatch.agent.files.exports.reader.GROUP_BYTES", size)
    files = {f"{day}.csv": table(f"{day}/03/2025 10:00", f"{day}/03/2025 11:00") for day in range(9, 15)}
    assert read(files).times["flow"][::2] == [f"2025-03-{day:02}T10:00:00" for day in range(9, 15)]


def test_files_with_one_header_can_differ_in_their_habits(read):
    files = {
        "a.csv": "time;flow\n14.03.2025 10:00;1,5\n14.03.2025 10:01;1.250",
        "b.csv": "time;flow\n3/15/2025 1:00 PM;1.5",
    }
    assert read(files)["flow"][1:] == [("2025-03-14T10:01:00", 1250), ("2025-03-15T13:00:00", 1.5)]


def test_hours_in_a_daily_report_are_readings(read):
    result = read("Date,Hours,flow\n2025-03-14,24,1.5\n2025-03-15,7,2.5\n2025-03-16,24,3.5\n")
    assert result["Hours"][1] == ("2025-03-15T00:00:00", 7)


def test_a_column_can_give_the_zone(read):
    result = read("datetime,tz_cd,flow\n2025-11-02 01:30,EDT,1.5\n2025-11-02 01:30,EST,2.5\n")
    assert result.times["flow"] == ["2025-11-02T05:30:00Z", "2025-11-02T06:30:00Z"]


@pytest.mark.parametrize("form", ["%d.%m.%Y %X", "%m/%d/%y %I:%M %p", "%d %b %Y %X", "%Y-%m-%d %X.%f", "%d.%m.%Y, %X"])
def test_many_rows_are_read_like_few(read, form):
    times = series(datetime(2025, 3, 4), 6000)
    result = read(table(*(time.strftime(form) for time in times), "30.02.2025 10:00", ""))
    assert result.times["flow"] == [time.isoformat() for time in times]
    assert "2 rows" in result.notes


def test_start_and_end_cut_on_the_plants_clock(read):
    text = table(*(f"2025-03-14 {hour}:00" for hour in range(10, 15)))
    span = {"start": "2025-03-14 11:00", "end": "2025-03-14T13:00"}
    assert read(text, **span).numbers == {"flow": [1.5, 2.5]}
    assert read(text, **span, timezone="+05:00").numbers == {"flow": [1.5, 2.5]}
    assert read(text, start="2025-03-14T12:00Z", timezone="Europe/Rome").numbers == {"flow": [3.5, 4.5]}


@pytest.mark.parametrize(
    ("span", "message"),
    [
        ({"start": "2025-04-01"}, "the readings run from 2025-03-14T10:00:00 to"),
        ({"start": "2025-03-15", "end": "2025-03-14"}, "not before --end"),
        ({"end": "2025-03-14T11:00Z"}, "give --timezone"),
        ({"end": "Friday"}, "--end: 'Friday' is not a time"),
    ],
)
def test_a_span_that_cuts_nothing_out_is_refused(read, span, message):
    with pytest.raises(UserError, match=message):
        read(table("2025-03-14 10:00"), **span)
