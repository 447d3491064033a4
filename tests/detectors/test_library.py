import doctest
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from typer.testing import CliRunner

from steadywatch.agent.cli.app import app
from steadywatch.detectors import RunningWhen, Stream, UnitOptions, label, label_table

START = datetime(2025, 10, 26)
ROME = ZoneInfo("Europe/Rome")  # its clocks go back within the first three hours
TIMES = [START + timedelta(minutes=minute) for minute in range(600)]
ZONED = [time.replace(tzinfo=UTC).astimezone(ROME) for time in TIMES]
FLOW = np.repeat([10.0, 14.0], 300) + np.random.default_rng(0).normal(0, 0.05, 600)
FLOW[150] = 30
TERMS = {"window": "90min", "tolerance": "2%"}


@pytest.fixture(scope="module")
def expected():
    result = label(FLOW, TIMES, **TERMS)
    assert result.label[[0, 150, 330, 599]].tolist() == ["steady", "outlier", "steady", "steady"]
    assert result.live[[0, 150, 330, 599]].tolist() == ["unknown", "outlier", "transient", "steady"]
    return result


def test_the_examples_in_the_docs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(app, ["simulate", "trip", "--out", "export.csv"]).exit_code == 0
    text = (Path(__file__).parents[2] / "docs" / "library.md").read_text().replace("```", "")
    test = doctest.DocTestParser().get_doctest(text, {}, "library", "library.md", 0)
    result = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test)
    assert (result.failed, result.attempted > 3) == (0, True)


def test_events_and_options_load_nothing_heavy():
    code = "import sys, steadywatch.detectors.events, steadywatch.detectors.plan; print(*sys.modules)"
    assert not {"numba", "numpy"} & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


@pytest.mark.parametrize(
    ("times", "end"),
    [
        (np.array(TIMES, "M8[s]"), TIMES[-1]),
        (pd.DatetimeIndex(TIMES).as_unit("ns"), TIMES[-1]),
        (pd.Series(ZONED), ZONED[-1]),
        (pl.Series(TIMES), TIMES[-1]),
        (pl.Series(TIMES).dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Rome"), ZONED[-1]),
        (ZONED, ZONED[-1]),
        ([time.isoformat() for time in ZONED], ZONED[-1]),
        (np.arange(600) * 60, 599 * 60),
        (pd.to_timedelta(np.arange(600), "min"), timedelta(minutes=599)),
    ],
)
def test_every_kind_of_time_gives_the_same_labels_and_comes_back_in_kind(times, end, expected):
    result = label(FLOW, times, **TERMS)
    assert (result.label == expected.label).all()
    assert result.periods[-1].end == end
    stream = Stream(**TERMS)
    steps = [stream.update(time, value) for time, value in zip(times, FLOW, strict=True)]
    assert [step.live for step in steps] == expected.live.tolist()
    steps.append(stream.finish())
    assert [final.label for step in steps for final in step.finals] == expected.label.tolist()
    assert [period for step in steps for period in step.periods] == result.periods


def test_a_time_index_a_sample_period_or_a_count_serves_as_times(expected):
    for result in (
        label(pd.Series(FLOW, TIMES), window=timedelta(minutes=90), tolerance="2%"),
        label(pl.Series(FLOW), every="1min", window=np.timedelta64(90, "m"), tolerance="2%"),
        label(FLOW.tolist(), window=90, tolerance="2%"),
    ):
        assert (result.label == expected.label).all()
    assert (result.periods[-1].end, result.window) == (599, 90)


def test_labels_come_back_in_the_order_given(expected):
    order = np.random.default_rng(1).permutation(600)
    assert (label(FLOW[order], np.array(TIMES)[order], **TERMS).label == expected.label[order]).all()


def test_missing_values_are_bad_readings_and_nothing_is_fine():
    holed = [1.0, None, 2.0]
    for values in holed, pd.Series(holed, dtype="Float64"), pl.Series(holed), np.ma.array([1, 5, 2], mask=[0, 1, 0]):
        assert label(values).reason[1] == "bad_value"
    assert len(label([]).label) == len(label([], []).label) == 0


def test_a_stream_goes_on_from_what_it_saved(expected):
    stream, live = Stream(**TERMS), []
    for minute, (time, value) in enumerate(zip(TIMES, FLOW, strict=True)):
        stream = Stream(saved=stream.save(), **TERMS) if minute % 100 == 0 else stream
        live.append(stream.update(time, value).live)
    assert live == expected.live.tolist()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("times", [TIMES, ZONED, list(range(0, 36_000, 60))], ids=["naive", "zoned", "seconds"])
def test_tables_wide_and_long(frame, times, expected):
    level = [None if row % 2 else 5.0 for row in range(600)]
    table = frame({"time": times, "flow": FLOW, "level": level, "note": ["x"] * 600})
    unit = UnitOptions(("*",), running_when=RunningWhen("flow", above=12))
    result = label_table(table, window="90min", tags={"fl*": {"tolerance": "2%"}}, units={"pump": unit})
    assert all(type(part) is frame for part in result[:4])
    assert list(result.labels["tag"]) == ["flow"] * 600 + ["level"] * 300
    assert list(result.labels["label"])[:600] == expected.label.tolist()
    assert list(result.periods["end"])[1] == times[-1]
    assert [round(mean) for mean in result.unit_periods["mean"]] == [14, 5]
    assert "off" in list(result.unit_states["state"])
    assert result.left_out == ["note"]
    long = result.labels[["time", "tag", "value"]][::-1]
    again = label_table(long, window="90min", tags={"flow": TERMS}, units={"pump": unit})
    assert again.periods.equals(result.periods)
    assert len(label_table(table[:0]).labels) == 0


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_the_size_of_batches_changes_no_label(frame, monkeypatch):
    table = frame({"time": TIMES, "flow": FLOW, "back": FLOW[::-1], "none": np.full(600, np.nan)})
    whole = label_table(table).labels
    monkeypatch.setattr("steadywatch.detectors.batches.ROWS_AT_ONCE", 47)
    assert label_table(table).labels.equals(whole)
    assert list(whole["tag"]) == ["back"] * 600 + ["flow"] * 600


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: label(FLOW, window="90min"), "needs times"),
        (lambda: label(FLOW, TIMES, window=90), "needs a unit"),
        (lambda: label(FLOW, TIMES, tolerence=1), "no option 'tolerence'"),
        (lambda: label(FLOW, TIMES[1:]), "600 values but 599 times"),
        (lambda: label(np.array(TIMES, "M8[s]"), FLOW), "values first"),
        (lambda: label(np.ones((9, 2))), "label_table"),
        (lambda: label([1, 2], [1.7e12, 1.8e12]), "means seconds"),
        (lambda: label([1, 2], [TIMES[0], ZONED[1]]), "time zone"),
        (lambda: label([1, 2], pd.Series([TIMES[0], None])), "row 1 has no time"),
        (lambda: Stream().update(pd.NaT, 1), "no time"),
        (lambda: label_table(pd.DataFrame({"a": FLOW})), "time="),
        (lambda: label_table(pd.DataFrame({"a": FLOW}, TIMES), units={"u": ["b"]}), "no tag matches 'b'"),
        (lambda: label_table(FLOW), "pandas or polars"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_a_series_keeps_its_index_and_its_padding_is_no_reading(expected):
    minutes = pd.date_range(START, periods=600 * 20, freq="3s")
    padded = pd.Series(FLOW, TIMES, name="flow").reindex(minutes)
    result, table = label(padded, **TERMS), label_table(padded.to_frame(), **TERMS)
    assert all(column.index.equals(minutes) for column in (result.label, result.live, result.reason, result.steady))
    assert result.label[padded.notna()].tolist() == expected.label.tolist() == table.labels["label"].tolist()
    assert set(result.label[padded.isna()]) == {"unknown"}
    assert [period[1:10] for period in result.periods] == [period[1:10] for period in expected.periods]


@pytest.mark.parametrize("times", [None, TIMES, ZONED, pd.to_timedelta(np.arange(600), "min")])
def test_a_plot_shows_the_periods_and_the_outliers(times):
    plots = [label(FLOW, times, window=90 if times is None else "90min", tolerance="2%").plot()]
    if times is not None:
        plots.append(label_table(pd.DataFrame({"time": times, "flow": FLOW, "more": FLOW}), **TERMS).plot("f*"))
    for plot in plots:
        traces = {trace.name: trace for trace in plot.data}
        assert (len(plot.data), list(traces["outlier"].y), len(traces["readings"].y)) == (4, [30], 599)
        assert [round(mean) for mean in traces["period mean"].y[::3]] == [10, 14]


def test_a_long_plot_keeps_the_extremes():
    values = np.sin(np.arange(100_000) / 3000)
    [line] = label(values, window=50, tolerance=1).plot().select_traces({"name": "readings"})
    assert (len(line.y) <= 6000, line.y.min(), line.y.max()) == (True, values.min(), values.max())


def test_a_unit_in_the_shape_of_the_settings_and_where_it_was_off():
    unit = {"tags": "*", "running_when": [{"tag": "flow", "above": 12}], "min_period": "1h", "kpis": {"x": "{flow}/2"}}
    config = {"defaults": {"window": "1h", "stale_after": "1h"}, "units": {"elsewhere": {"tags": ["other"]}}}
    with pytest.warns(UserWarning, match="left out the unit elsewhere"):
        result = label_table(pd.DataFrame({"flow": FLOW}, TIMES), config=config, units={"pump": unit}, **TERMS)
    assert result.periods[["window_seconds", "unit_off"]].to_numpy().tolist() == [[5400, True], [5400, False]]
    assert result.operating_points["x"].tolist() == [pytest.approx(7, abs=0.01)]
    with pytest.raises(TypeError, match="no option 'tag'"):
        label_table(pd.DataFrame({"flow": FLOW}, TIMES), units={"pump": {"tag": "flow"}})


def test_readings_of_bad_quality_are_not_taken_for_good_ones():
    table = pl.DataFrame({"tag": "flow", "value": np.full(200, 5.0), "Quality": ["Good"] * 100 + ["Bad"] * 100})
    with pytest.raises(ValueError, match="'Quality' may mark some readings as bad"):
        label_table(table, every="1min")
    assert label_table(table.filter(Quality="Good"), every="1min").periods["samples"].to_list() == [100]
    with pytest.raises(ValueError, match="'Quality' may mark some readings as bad"):
        label_table(table.filter(Quality="Bad"), every="1min")


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_row_without_a_tag_makes_no_sensor(frame):
    with pytest.raises(ValueError, match="row 1 has no tag"):
        label_table(frame({"tag": ["flow", None, "flow"], "value": [1.0, 2.0, 3.0]}), every="1min")


def test_a_table_gives_the_alerts_that_would_have_rung():
    stuck = np.where(np.arange(600) < 400, FLOW, FLOW[400])
    alerts = label_table(pl.DataFrame({"time": TIMES, "flow": stuck}), **TERMS).alerts
    assert alerts.select("alert", "tag", "end").rows() == [("SensorFrozen", "flow", None)]
