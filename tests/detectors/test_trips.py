"""What counts as a trip, as a start-up, and as one that failed. Readings are a minute apart."""

from dataclasses import replace

import pytest

from benchmarks.events import found
from steadywatch.detectors.durations import MINUTE, SECOND
from steadywatch.detectors.events import EventFrame
from steadywatch.detectors.logbook.answers import happenings
from steadywatch.detectors.options import TagOptions, Tolerance
from steadywatch.detectors.plan import Plan
from tests.detectors.test_events import UNIT, kinds, ramp
from tests.support.units import arrivals, by_update, levels

OPTIONS = TagOptions(window=30 * MINUTE, tolerance=Tolerance(0.5))
START = [(100, 0), *ramp(20, 10, 50)]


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
    return [(it.kind, it.start // MINUTE, it.first_tag) for it in happenings(events, []).units["unit"].trips]


@pytest.mark.parametrize(("request_", "failed"), [([(100, 0), (120, 1)], [120]), ([(100, 0), (19, 1), (101, 0)], [])])
def test_a_start_up_that_goes_back_to_off_has_failed_unless_it_was_called_off(request_, failed):
    events = told(by_minute(power=[*START, (100, 0)], request=request_))
    assert (kinds(events), trips(events)) == (["off", "start_up", "off"], [])
    assert [it.end // MINUTE for it in happenings(events, []).units["unit"].failed_start_ups] == failed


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
    assert trips(events) == [("upset", 250, first)]
