"""One failure is one trip, in the events as in the alerts. Readings are a minute apart."""

from dataclasses import replace

import polars as pl
import pytest

from benchmarks.events import found
from steadywatch.detectors import label_table
from steadywatch.detectors.durations import MINUTE, SECOND
from steadywatch.detectors.events import EventFrame
from steadywatch.detectors.logbook.answers import happenings
from steadywatch.detectors.options import TagOptions, Tolerance
from steadywatch.detectors.plan import Plan
from tests.detectors.test_events import UNIT, kinds, ramp
from tests.support.units import arrivals, by_update, levels

OPTIONS = TagOptions(window=30 * MINUTE, tolerance=Tolerance(0.5))
START = [(100, 0), *ramp(20, 10, 50)]
# The stretches of power, and each trip's kind, minute, first tag and whether it ends in off.
CASES = {
    "in a start-up": ([*START, (100, 0)], [("off", 120, "power", True)]),
    "in a start-up, twice": ([*START, *START, (100, 0)], [("off", at, "power", True) for at in (120, 240)]),
    "a restart that fails at once": (
        [(200, 50), (8, 0), *ramp(6, 10, 30), (100, 0)],
        [("shutdown", 199, "power", True)],
    ),
    "a start that stutters": ([(100, 0), *ramp(6, 10, 20), (4, 0), *ramp(20, 10, 50), (200, 50)], []),
    "a start-up that rests": ([*START, (45, 50), *ramp(20, 50, 90), (200, 90)], []),
    "a start-up, and later a move": (
        [*START, (90, 50), *ramp(20, 55, 90), (200, 90)],
        [("upset", 209, "power", False)],
    ),
    "a move that rests": ([(200, 50), (45, 70), (200, 90)], [("upset", 199, "power", False)]),
    "a move with a gap": (
        [(200, 50), *ramp(50, 55, 90), (50, None), *ramp(50, 95, 140), (200, 140)],
        [("upset", 199, "power", False)],
    ),
    "a stop with a gap": (
        [(200, 90), *ramp(50, 85, 50), (50, None), *ramp(50, 45, 10), (200, 0)],
        [("upset", 199, "power", True)],
    ),
    "within a gap": ([(200, 50), (50, None), (100, 0)], [("off", 250, "", True)]),
    "a gap in a stop": ([(200, 50), (100, 0), (50, None), (100, 0)], [("shutdown", 199, "power", True)]),
    "a record that begins on the move": ([*ramp(50, 10, 50), (200, 50)], []),
}


def by_minute(**tags):
    signals = {tag: levels(*stretches, seed=seed) for seed, (tag, stretches) in enumerate(tags.items())}
    return {tag: (times // SECOND * MINUTE, values) for tag, (times, values) in signals.items()}


def told(readings):
    unit = replace(
        UNIT, tags=tuple(readings.keys() - {"request"}), planned_when=UNIT.planned_when if "request" in readings else ()
    )
    plan = Plan(lambda _: OPTIONS, {"unit": unit})
    events = found(plan, readings)[0]
    restarts = set(range(0, len(list(arrivals(readings))), 23))
    assert [it for it in by_update(plan, readings, restarts=restarts) if type(it) is EventFrame] == events
    return events


def trips(events):
    answers = happenings(events, []).units["unit"]
    return [(it.kind, it.start // MINUTE, it.first_tag, it in answers.stops) for it in answers.trips]


@pytest.mark.parametrize("case", CASES)
def test_each_failure_is_one_trip_and_one_alert(case):
    power, expected = CASES[case]
    readings = by_minute(power=power)
    assert trips(told(readings)) == expected
    times, values = readings["power"]
    table = pl.DataFrame({"time": times.astype("M8[us]"), "power": values})
    units = {"unit": {"tags": ["power"], "running_when": {"tag": "power", "above": 5}}}
    result = label_table(table, window="30min", tolerance=0.5, units=units)
    assert result.events["trip"].sum() == (result.alerts["alert"] == "UnitLostSteadyState").sum() == len(expected)


def test_a_start_up_that_is_called_off_is_no_trip():
    events = told(by_minute(power=[*START, (100, 0)], request=[(100, 0), (19, 1), (101, 0)]))
    assert (kinds(events), trips(events)) == (["off", "start_up", "off"], [])


@pytest.mark.parametrize("runs_on", [20, 0])
def test_a_planned_stop_in_a_gap_or_just_after_it_is_no_trip(runs_on):
    readings = by_minute(
        power=[(200, 50), (50, None), (runs_on, 50), *ramp(runs_on // 4, 40, 10), (100, 0)],
        request=[(200, 1), (50, None), (runs_on, 1), (100 + runs_on // 4, 0)],
    )
    readings["request"] = readings["request"][0] + SECOND, readings["request"][1]
    events = told(readings)
    assert (trips(events), [it.planned for it in events if it.kind == "off"]) == ([], [True])


@pytest.mark.parametrize(("readings", "start_ups"), [(1, 0), (3, 0), (4, 1)])
def test_a_spike_just_after_a_stop_starts_nothing(readings, start_ups):
    events = told(by_minute(power=[(200, 50), *ramp(5, 40, 8), (3, 0), (readings, 7), (100, 0)]))
    assert kinds(events) == ["steady", "shutdown", "off", *["start_up", "off"] * start_ups]


@pytest.mark.parametrize(("power", "first"), [([(500, 50)], "flow"), ([(200, 50), (50, None), (250, 50)], "")])
def test_a_move_that_began_unseen_is_blamed_only_if_all_other_tags_were_watched(power, first):
    events = told(by_minute(power=power, flow=[(200, 10), (50, None), *ramp(50, 20, 50), (200, 50)]))
    assert trips(events) == [("upset", 250, first, False)]
