"""A KPI uses only tags that were sound for its period."""

from dataclasses import replace

import numpy as np
import pytest

from steadywatch.detectors.columns import point_row
from steadywatch.detectors.durations import SECOND
from steadywatch.detectors.plan import Plan, UnitOptions
from tests.support.units import by_feed, by_update, levels, options, periods, plan, unit_events

TIMES, GAS = levels((1000, 20))


def point_of(times, values, tag="gas"):
    """The same whether it is replayed or live, and across restarts."""
    unit = plan(UnitOptions(("feed",), optional=(tag,), kpis={"ratio": f"{{{tag}}} / {{feed}}"}))
    readings = {"feed": levels((1000, 10), seed=1), tag: (times, values)}
    [fed] = periods(unit_events(by_feed(unit, readings, [250 * SECOND, 610 * SECOND], restart=True)))
    [live] = periods(by_update(unit, readings, restarts=[700]))
    assert point_row(fed) == point_row(live)
    return point_row(fed)


def replaced(start, end, value):
    values = GAS.copy()
    values[start:end] = value
    return TIMES, values


def without(start, end):
    return np.delete(TIMES, slice(start, end)), np.delete(GAS, slice(start, end))


@pytest.mark.parametrize(
    ("readings", "cause"),
    [
        (replaced(200, 1000, 20.01), "frozen"),
        (replaced(400, 470, 20.01), "frozen"),
        (replaced(300, 500, np.nan), "bad values"),
        (replaced(300, 1000, 0), "exactly zero"),
        (replaced(300, 500, 0), "exactly zero"),
        (without(100, 1000), "silent"),
        (without(0, 300), "silent"),
        (without(400, 600), "silent"),
        ((TIMES[:100], GAS[:100], "held"), "silent"),
    ],
)
def test_a_kpi_of_an_unsound_tag_is_empty_with_the_reason(readings, cause):
    point = point_of(*readings)
    assert (point["ratio"], point.get("gas"), point["feed"]) == (None, None, pytest.approx(10, abs=0.01))
    assert cause in point["why"]


@pytest.mark.parametrize(
    "readings",
    [
        without(400, 430),
        replaced(500, 503, 90),
        replaced(500, 510, np.nan),
        levels((500, 10), (500, 30)),
        (TIMES[::120], GAS[::120]),
        (TIMES[::150], GAS[::150], "held"),
        (TIMES, np.full(1000, 20.0)),
    ],
)
def test_a_short_hole_a_move_a_slow_tag_and_a_set_point_are_sound(readings):
    point = point_of(*readings)
    assert (point["ratio"], point["why"]) == (pytest.approx(2, abs=0.02), "")


@pytest.mark.parametrize(("value", "cause"), [(20.3, "frozen"), (0, "exactly zero")])
@pytest.mark.parametrize(("sticks_at", "sound"), [(420, False), (470, False), (495, True), (505, True)])
def test_a_meter_that_sticks_in_the_last_window_does_not_count(value, cause, sticks_at, sound):
    """Its window is the longer, so the period has ended well before it is found out."""
    slow = replace(options("gas"), window=120 * SECOND)
    unit = UnitOptions(("feed",), optional=("gas",), kpis={"ratio": "{gas} / {feed}"})
    both = Plan(lambda tag: slow if tag == "gas" else options(tag), {"unit": unit})
    readings = {"feed": levels((500, 10), (500, 15), seed=1), "gas": replaced(sticks_at, 1000, value)}
    fed = periods(unit_events(by_feed(both, readings, [480 * SECOND, 560 * SECOND], restart=True)))
    live = periods(by_update(both, readings, restarts=[1100]))
    assert list(map(point_row, fed)) == list(map(point_row, live))
    point = point_row(live[0])
    assert (point["ratio"] == pytest.approx(2, abs=0.03), cause not in point["why"]) == (sound, sound)
