"""Tags that are sent only when they change."""

import numpy as np
import pytest

from steadywatch.detectors.detector import Detector
from steadywatch.detectors.durations import DAY, HOUR, MINUTE
from steadywatch.detectors.events import Final, Period, Sample, StateChange
from tests.detectors.streams import judge, options

HOLDS = {"tolerance": 1, "longest_silence": 12 * HOUR}


def test_the_value_holds_and_statistics_are_weighted_by_time():
    times, values = np.array([0, 9 * HOUR, 10 * HOUR]), [50.0, 50.5, 50.0]
    result = judge(values, times, **HOLDS)
    assert list(result.live) == ["unknown", "steady", "steady"]
    assert list(result.label) == ["steady"] * 3
    (period,) = result.periods
    assert (period.start, period.end, period.samples) == (0, 10 * HOUR, 3)
    assert (period.mean, period.std) == pytest.approx((50.05, 0.15))


def test_a_change_ends_the_period_and_is_no_outlier():
    result = judge([50.0, 60, 50, 50], np.array([0, 5, 10, 15]) * HOUR + 7, **HOLDS)
    assert [period.mean for period in result.periods] == [50, 60, 50]
    assert set(result.label) == {"steady"}
    assert [change.since // MINUTE for change in result.changes if change.state == "transient"] == [303, 603]


def test_passing_time_advances_the_state_but_adds_no_rows():
    detector = Detector(options(**HOLDS))
    detector.update(0, 50.0)
    events = detector.advance(2 * HOUR)
    assert [type(event) for event in events] == [Final, StateChange]
    assert (events[0].label, events[1].state) == ("steady", "steady")
    period, silent = detector.advance(DAY)
    assert (type(period), period.end) == (Period, 12 * HOUR)
    assert (silent.state, silent.reason, silent.since) == ("unknown", "gap", 12 * HOUR)


def test_a_bad_value_holds_too():
    result = judge([50.0, np.nan, 50], np.array([0, 5, 10]) * HOUR, **HOLDS)
    assert (result.changes[2].since, result.changes[2].reason) == (5 * HOUR, "bad_value")
    assert [period.end for period in result.periods] == [5 * HOUR - MINUTE]


@pytest.mark.parametrize("ahead", [-30 * MINUTE, 0, 20 * MINUTE, DAY])
def test_the_clock_never_changes_a_label(ahead):
    random = np.random.default_rng(0)
    times = np.cumsum(random.integers(1, 3 * HOUR, 60))
    plain, clocked = Detector(options(**HOLDS)), Detector(options(**HOLDS))
    for time, value in zip(times, random.choice([50.0, 50.3, 70], 60), strict=True):
        clocked.advance(time + ahead)
        clocked = Detector.restore(clocked.save(), clocked.options)
        expected, got = (
            repr([event for event in one.update(time, value) if isinstance(event, Sample)]) for one in (plain, clocked)
        )
        assert got == expected


def test_a_reading_from_before_a_time_that_was_promised_to_have_passed_is_refused():
    detector = Detector(options(**HOLDS))
    detector.feed(np.array([0]), np.array([50.0]), through=2 * HOUR)
    with pytest.raises(ValueError, match="through"):
        detector.update(HOUR, 50.0)


def test_a_ramp_between_two_held_values_is_in_no_period():
    times = (np.r_[0, 200.7 + 0.04 * np.arange(20), 500] * MINUTE).astype(np.int64)
    result = judge(np.r_[5, np.linspace(7, 50, 20), 50], times, **HOLDS)
    assert [(period.min, period.max) for period in result.periods] == [(5, 5), (50, 50)]
    assert set(result.label[1:20]) == {"transient"}
