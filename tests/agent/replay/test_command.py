import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.agent.replay.exports import GIVEN, SPIKE, UNIT, at, flow, heat, noise, rows, write_export, write_settings


def test_labels_have_a_row_for_each_reading_by_tag_and_time(replay):
    replay(write_export("in.csv"), *GIVEN, "--labels", "labels.csv")
    labels = rows("labels.csv")
    assert ",".join(labels[0]).startswith("time,tag,value,unit,label,live,reason,kelly,slope,forest,")
    assert [(row["tag"], row["time"], float(row["value"]), row["unit"]) for row in labels] == [
        (tag, at(minute), value, unit)
        for tag, values, unit in (("flow", flow(), "kg/h"), ("heat", heat(), "°C"))
        for minute, value in enumerate(values)
    ]
    said = [(row["label"], row["live"], row["reason"]) for row in labels]
    assert said[5] == ("steady", "unknown", "warming_up")
    assert said[100] == ("steady", "steady", "")
    assert said[SPIKE] == ("outlier", "outlier", "")
    assert said[330] == ("transient", "transient", "")
    assert said[370] == ("steady", "transient", "")
    assert (labels[100]["window_seconds"], labels[100]["tolerance"]) == ("1800.0", "0.3")


def test_periods_are_the_plateaus(replay):
    replay(write_export("in.csv"), *GIVEN, "--tag", "flow", "--periods", "periods.csv")
    low, high = rows("periods.csv")
    assert ",".join(low).startswith("tag,start,end,samples,outliers,mean,std,min,max,slope_per_hour,")
    assert (low["start"], low["outliers"], high["end"]) == (at(0), "1", at(659))
    assert at(295) <= low["end"] <= at(310)
    assert [float(low["mean"]), float(high["mean"])] == pytest.approx([10, 20], abs=0.03)
    assert float(low["max"]) < 12


def test_each_change_of_state_says_why_in_the_tags_units(replay):
    replay(write_export("in.csv"), *GIVEN, "--tag", "flow", "--changes", "changes.csv", "--labels", "labels.csv")
    changes = rows("changes.csv")
    assert [change["state"] for change in changes] == ["unknown", "steady", "transient", "steady"]
    assert all("kg/h" in change["why"] and "±0.3" in change["why"] for change in changes[1:])
    told = [(row["time"], row["why"]) for row in rows("labels.csv") if row["why"]]
    assert told == [(change["since"], change["why"]) for change in changes]


def test_times_without_a_zone_stay_without(replay):
    summary = replay(write_export("in.csv", zone=""), "--periods", "periods.csv").stdout
    assert rows("periods.csv")[0]["start"] == at(0, "")
    assert "UTC" not in summary


def test_if_one_time_has_a_fraction_all_are_written_with_one(replay):
    Path("in.csv").write_text("time,flow\n2025-03-01T00:00:00Z,1\n2025-03-01T00:00:00.250Z,2\n")
    replay("in.csv", "--labels", "labels.csv")
    assert [row["time"][17:] for row in rows("labels.csv")] == ["00.000000Z", "00.250000Z"]


def test_bad_readings_and_repeated_times_keep_their_rows_and_are_told(replay):
    write_export("in.csv", {"flow": [*heat()[:200], "I/O Timeout", *heat()[201:]]})
    Path("in.csv").write_text(Path("in.csv").read_text() + f"{at(100)},77\n")
    summary = replay("in.csv", *GIVEN, "--labels", "labels.csv").stdout
    unknown = [(row["time"], row["value"], row["reason"]) for row in rows("labels.csv", label="unknown")]
    assert unknown == [(at(100), "77.0", "duplicate_time"), (at(200), "", "bad_value")]
    assert "1 bad reading," in summary
    assert "1 repeated time, kept as unknown / duplicate_time: flow (1)" in summary


def test_the_summary_counts_what_the_engine_distrusts(replay):
    values = heat()
    values[100], values[300:400] = -32768, 80.01
    summary = replay(write_export("in.csv", {"heat": values}), *GIVEN).stdout
    assert "1 bad reading, kept as unknown / bad_value: heat (1)" in summary
    assert "frozen readings, kept as unknown / frozen: heat (" in summary


def test_the_summary_tells_what_was_read_and_the_periods(replay):
    write_export("in.csv", {"flow [kg/h]": flow(), "operator": ["Shift A"] * 660})
    done = replay("in.csv", "--tolerance", "3%")
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert lines[:2] == [
        "Read 660 readings of 1 tag from in.csv",
        "Span: 2025-03-01 00:00:00 to 2025-03-01 10:59:00 UTC (10h 59min)",
    ]
    assert any(line.startswith("Left out operator: ") for line in lines)
    assert any(line.startswith("flow kg/h 660 1min 1h learned ±3% given ") for line in lines)
    assert lines[-4] == "2 steady periods"
    assert lines[-2].startswith("flow 2025-03-01 00:00:00 ")


def test_in_a_terminal_the_summary_of_many_tags_is_short(replay, monkeypatch):
    write_export("in.csv", {f"T{index}": heat()[:100] for index in range(199)} | {"worst": np.arange(100.0)})
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda _: True)
    lines = replay("in.csv", *GIVEN).stdout.splitlines()
    assert len(lines) < 65
    assert lines[lines.index("The 25 least steady of 200 tags (--all lists all)") + 2].startswith("worst ")
    assert len(replay("in.csv", *GIVEN, "--all").stdout.splitlines()) > 400


def test_piped_the_summary_keeps_every_tag_and_only_the_longest_periods(replay):
    write_export("in.csv", {f"T{index}": heat()[:100] for index in range(60)})
    lines = replay("in.csv", *GIVEN).stdout.splitlines()
    assert lines[-27].startswith("The 25 longest of 60 steady periods")
    assert sum(line.startswith("T") and line[1].isdigit() for line in lines[:-27]) == 60
    assert "60 steady periods" in replay("in.csv", *GIVEN, "--all").stdout.splitlines()


def test_a_record_shorter_than_the_window_says_so(replay):
    summary = replay(write_export("in.csv"), "--window", "2d").stdout
    assert "Shorter than one window, so not judged: flow, heat" in summary
    assert "No steady periods" in summary


def test_settings_apply_by_tag_and_the_command_line_goes_first(replay):
    config = write_settings('[defaults]\nwindow = "20min"\n[tags."fl*"]\ntolerance = 0.4\n[tags.typo]\ntolerance = 1\n')
    summary = replay(write_export("in.csv"), *config, "--periods", "periods.csv").stdout
    assert {(row["window_seconds"], row["tolerance"]) for row in rows("periods.csv", tag="flow")} == {("1200.0", "0.4")}
    assert "match no tag, and have no effect: typo" in summary
    replay("in.csv", *config, *GIVEN, "--periods", "periods.csv")
    assert {(row["window_seconds"], row["tolerance"]) for row in rows("periods.csv")} == {("1800.0", "0.3")}


def test_unit_periods_are_the_overlap_with_each_tags_mean(replay):
    options = (write_export("in.csv"), *write_settings(UNIT), *GIVEN, "--unit-periods", "units.csv")
    summary = replay(*options, "--periods", "periods.csv").stdout
    means = rows("units.csv")
    assert ",".join(means[0]).startswith("unit_name,start,end,tag,samples,mean,std_error")
    assert [float(row["mean"]) for row in means] == pytest.approx([10, 80, 20, 80], abs=0.03)
    spans = [(row["start"], row["end"]) for row in rows("periods.csv", tag="flow")]
    assert [(row["start"], row["end"]) for row in rows("units.csv", tag="heat")] == spans
    assert summary.split("reformer")[1].splitlines()[0].split("  ")[-1].startswith("flow (")


def test_min_period_applies_to_tags_and_units(replay):
    write_export("in.csv", {"flow": flow()[:450], "heat": heat()[:450]})
    options = ("--min-period", "2h", "--periods", "periods.csv", "--unit-periods", "units.csv")
    replay("in.csv", *write_settings(UNIT), *GIVEN, *options)
    assert [row["start"] for row in rows("periods.csv") + rows("units.csv")] == [at(0)] * 4


def test_a_unit_that_lacks_a_required_tag_is_not_judged(replay):
    options = (write_export("in.csv"), *write_settings(UNIT), "--tag", "heat")
    assert "Left out the unit reformer: no tag matches flow" in replay(*options).stdout
    assert "no tag matches flow" in replay(*options, "--unit-periods", "units.csv", refused=True).stderr


def test_a_tag_that_is_sent_on_change_holds_to_the_end_of_the_record(replay):
    write_export("in.csv", {"flow": 10 + noise(3), "heat": [80, *[""] * 659]})
    config = write_settings(UNIT + '[tags.heat]\nwindow = "30min"\nlongest_silence = "1d"\n')
    replay("in.csv", *config, *GIVEN, "--unit-periods", "units.csv", "--labels", "labels.csv")
    assert len(rows("labels.csv", tag="heat")) == 1
    assert [(row["start"], row["end"]) for row in rows("units.csv", tag="heat")] == [(at(0), at(659))]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ([], "name a file"),
        (["in.csv", "--window", "90"], "--window: '90' is not a duration"),
        (["in.csv", "--window", "500d"], "--window: the window is 500d"),
        (["in.csv", "--tolerance", "-1"], "--tolerance: "),
        (["in.csv", "--min-period", "soon"], "--min-period: "),
        (["in.csv", "--tag", "pressure"], "--tag"),
        (["in.csv", "--config", "absent.toml"], "absent.toml"),
        (["in.csv", "--unit-periods", "units.csv"], "[units.plant]"),
        (["in.csv", "--labels", "labels.xlsx"], ".csv or .parquet"),
        (["in.csv", "--periods", "periods.xls"], ".xlsx"),
        (["in.csv", "--periods", "absent/periods.csv"], "no folder absent"),
        (["in.csv", "--report", "report.pdf"], "report.html"),
        (["in.csv", "--to-influxdb"], "[influxdb]"),
        (["in.csv", "--from-influxdb"], "reads no file"),
        (["in.csv", "--measurement", "gas"], "add --from-influxdb"),
        (["--from-influxdb", "--start", "1/3/25"], "--start: '1/3/25' is not a time"),
        (["--from-influxdb", "--end", "2025-03-01", "--timezone", "Rome"], "--timezone 'Rome' is unknown"),
        (["in.csv", "--periods", "."], "is a folder"),
        (["in.csv", "--periods", "out.csv", "--labels", "./out.csv"], "two outputs"),
    ],
)
def test_a_mistake_gives_one_message_and_writes_nothing(replay, arguments, named):
    write_export("in.csv")
    done = replay(*arguments, refused=True)
    assert named in done.stderr
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert [path.name for path in Path().iterdir()] == ["in.csv"]


def test_on_and_off_can_say_when_a_unit_runs(replay):
    write_export("in.csv", {"flow": 10 + noise(3), "pump": ["ON"] * 400 + ["OFF"] * 260})
    config = write_settings('[units.line]\ntags = ["flow"]\nrunning_when = { tag = "pump", above = 0.5 }\n')
    replay("in.csv", *config, *GIVEN, "--unit-periods", "units.csv")
    assert [(row["start"], row["end"]) for row in rows("units.csv", tag="flow")] == [(at(0), at(399))]


def test_a_table_keeps_its_place_in_a_redirected_standard_output(tmp_path):
    command = [sys.executable, "-m", "steadywatch.agent", "replay", write_export(tmp_path / "in.csv"), "--periods", "-"]
    with (tmp_path / "log").open("wb", buffering=0) as log:
        subprocess.run(command, stdout=log, check=True)
        log.write(b"done\n")
    lines = (tmp_path / "log").read_text().splitlines()
    assert (lines[0][:9], lines[-1]) == ("tag,start", "done")


def test_in_a_pipe_the_table_has_standard_output_to_itself_and_imports_stay_lean(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "steadywatch.agent", "replay", "-", *GIVEN, "--periods", "-"]
    export = write_export(tmp_path / "in.csv").read_bytes()
    done = subprocess.run(command, input=export, capture_output=True, check=True)
    assert [line.split(b",")[0] for line in done.stdout.splitlines()] == [b"tag", b"flow", b"flow", b"heat"]
    assert b"Read 1,320 readings" in done.stderr
    imported = {line.split("|")[-1].strip() for line in done.stderr.decode().splitlines()}
    assert "polars" in imported
    assert not imported & {"plotly", "steadywatch.agent.settings", "sklearn", "xlsxwriter", "influxdb_client"}


def test_a_window_is_refused_for_times_without_a_unit(replay):
    Path("in.csv").write_text("time,flow\n0,1.5\n1000,1.6\n2000,1.7\n")
    assert "--time-unit" in replay("in.csv", "--window", "1min", refused=True).stderr
    assert "count from 1970" in replay("in.csv", "--window", "1min", "--time-unit", "ms").stdout
