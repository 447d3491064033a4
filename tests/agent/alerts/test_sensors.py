"""The sensors' alerts, alike in `run` and `replay`."""

import numpy as np
import pytest

from benchmarks.alerts import GIVEN
from steadywatch.agent.times import wall_clock
from steadywatch.detectors.durations import DAY, HOUR, MINUTE, SECOND
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.plan import Condition, Plan, UnitOptions
from steadywatch.sim import Faults, Simulation
from tests.support.alerts import live_alerts, recorded_alerts

START = (wall_clock() // DAY - 3) * DAY
GATED = {"u": UnitOptions(("power", "a"), running_when=Condition("power", above=2))}


def signal(*spoilt, minutes=700, level=20.0):
    """Each of `spoilt` is a slice of the minutes, and their value: None leaves them out."""
    values, kept = np.random.default_rng(0).normal(level, 0.2, minutes), np.ones(minutes, bool)
    for where, value in spoilt:
        values[where], kept[where] = 0 if value is None else value, value is not None
    return START + np.flatnonzero(kept) * MINUTE, values[kept]


def alerts(signals, units=None, window=20):
    plan = Plan(lambda _tag: TagOptions(window=window and window * MINUTE), units or {})
    found = live_alerts(signals, plan)
    assert found == recorded_alerts(signals, plan) == recorded_alerts(signals, plan, slices=1)
    return [(it.alert, it.subject, (it.start - START) / MINUTE, it.end and (it.end - START) / MINUTE) for it in found]


def test_each_fault_rings_after_its_wait_and_a_short_one_never():
    signals = {
        "stuck": signal((slice(100, 200), 20.0), (slice(400, 430), 20.0)),
        "silent": signal((slice(100, 200), None), (slice(400, 412), None)),
        "bad": signal((slice(100, 200), np.nan), (slice(400, 412), np.nan)),
        "spiking": signal(([100, 107, 119, 128, 143, 149, 162, 170], 40.0)),
        "stray": signal((slice(100, 700, 40), 40.0)),
    }
    assert alerts(signals) == [
        ("SensorSilent", "silent", 114, 200),
        ("SensorBadValues", "bad", 115, 200),
        ("SensorFrozen", "stuck", 134, 200),
        ("SensorSpiking", "spiking", 171, 480),
    ]


def test_many_sensors_with_one_fault_share_one_alert_and_a_straggler_gets_its_own():
    signals = {f"t{number}": signal((slice(100 + number % 2, 200), None)) for number in range(7)}
    assert alerts(signals) == [("ManySensorsFailed", "stale", 114, 200)]
    signals = {f"t{number}": signal((slice(100, 200), np.nan)) for number in range(7)}
    signals |= {"slow": signal((slice(100, 205), np.nan)), "dead": signal((slice(100, 300), np.nan))}
    assert alerts(signals) == [("ManySensorsFailed", "bad_value", 115, 200), ("SensorBadValues", "dead", 210, 300)]


def test_sensors_that_have_long_been_dead_hide_no_later_fault():
    signals = {f"spare{number}": signal((slice(30, None), np.nan)) for number in range(6)}
    signals |= {f"t{number}": signal((slice(600, None), np.nan)) for number in range(6)}
    assert alerts(signals | {"one": signal((slice(500, 550), np.nan))}) == [
        ("ManySensorsFailed", "bad_value", 45, 615),
        ("SensorBadValues", "one", 515, 550),
        ("ManySensorsFailed", "bad_value", 615, None),
    ]


@pytest.mark.parametrize("window", [None, 600])
def test_a_slow_tag_is_not_silent_between_its_first_readings(window):
    assert alerts({f"t{number}": tuple(each[::60] for each in signal()) for number in range(6)}, window=window) == []


def test_a_silence_is_judged_by_the_sample_rate_of_its_time():
    times, values = signal((slice(100, 160), None), minutes=4000)
    kept = (times < START + 300 * MINUTE) | (times % (10 * MINUTE) == 0)
    assert alerts({"a": (times[kept], values[kept])}, window=None) == [("SensorSilent", "a", 124, 160)]


def test_a_sensor_of_a_unit_that_is_off_rings_only_once_the_unit_runs():
    signals = {"power": signal((slice(0, 300), 0.0)), "a": signal((slice(100, 400), np.nan))}
    assert [each for each in alerts(signals, GATED) if each[1] == "a"] == [("SensorBadValues", "a", 313, 400)]


@pytest.mark.parametrize("units", [{}, {"u": UnitOptions(("power",))}], ids=["alone", "in a unit"])
@pytest.mark.parametrize("window", [None, 30])
@pytest.mark.parametrize("pattern", ["rare", "bursts", "slow"])
def test_a_signal_that_flickers_while_its_plant_stands_idle_does_not_ring(units, window, pattern):
    draws, minutes = np.random.default_rng(1).random(3000), np.arange(3000)
    high = {"rare": draws < 0.05, "bursts": (draws < 0.3) & (minutes % 900 > 600), "slow": minutes % 170 > 90}[pattern]
    times, values = signal(minutes=3600)
    values[600:] = 0.3 * high
    found = recorded_alerts({"power": (times, values)}, Plan(lambda _: TagOptions(window and window * MINUTE), units))
    assert [alert.start - START < 11 * HOUR for alert in found] == [True] * len(units), "only its stop rings"


def test_a_simulated_trip_gives_one_alert_a_unit_whether_or_not_the_unit_goes_off():
    plant = Simulation("trip", 2, Faults(freezes=False, gaps=False), start=START)
    (trip,), signals = plant.trips(), {tag: (it.times, it.values) for tag, it in plant.record(plant.duration).items()}
    found = live_alerts(signals, GIVEN)
    assert found == recorded_alerts(signals, GIVEN)
    hot, fed = sorted(found, key=lambda alert: alert.unit)
    assert (hot.unit, fed.unit) == ("reformer", "reformer_by_feed")
    for alert in (hot, fed):
        assert alert.alert == "UnitLostSteadyState"
        assert 5 * MINUTE <= alert.start - trip.time <= 10 * MINUTE
    assert fed.end - trip.time <= 20 * MINUTE, "a unit that stands off gives no alert"
    assert trip.recovered < hot.end < plant.start + plant.duration - 60 * MINUTE


@pytest.mark.parametrize(("level", "back", "rings"), [(0.0, 6000, True), (0.0, 3200, False), (18.0, 6000, False)])
def test_fast_tags_that_fall_to_zero_ring_though_they_are_soon_steady_there(level, back, rings):
    values = np.random.default_rng(0).normal(20, 0.2, 4500)
    values[3000:back] += level - 20
    signals = {"power": (START + np.arange(4500) * SECOND, values)}
    found = alerts(signals, {"u": UnitOptions(("power",))}, window=1)
    assert found == [("UnitLostSteadyState", "u", pytest.approx(55, abs=0.1), pytest.approx(65, abs=0.1))] * rings
