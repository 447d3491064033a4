"""When a unit's alerts ring, with the real engine behind them."""

import numpy as np
import pytest

from steadywatch.agent.alerts.alerter import Alerter
from steadywatch.agent.connectors.notify.messages import single
from steadywatch.agent.health import Health
from steadywatch.detectors.alerts.standing import latest
from steadywatch.detectors.durations import MINUTE
from steadywatch.detectors.engine import Engine
from steadywatch.detectors.events import UnitChange
from steadywatch.detectors.options import TagOptions, Tolerance
from steadywatch.detectors.plan import Condition, Plan, UnitOptions
from tests.support.alerts import Notes, recorded_alerts
from tests.support.units import restarted

PLANNED = [Condition("request", below=0.5), Condition("setpoint", changes=True)]
UNIT = UnitOptions(("power",), running_when=Condition("power", above=50), planned_when=PLANNED)
PLAN = Plan(lambda _tag: TagOptions(window=30 * MINUTE, tolerance=Tolerance(5)), {"chp": UNIT})


def line(text):
    """Such as "0:800 100:800 110:0": straight lines between values at minutes."""
    minutes, values = np.array([corner.split(":") for corner in text.split()], float).T
    return lambda minute: float(np.interp(minute, minutes, values))


def alerts(minutes, power, request="0:1", setpoint="0:800", plan=PLAN):
    """The alerts, and the unit's states. The agent restarts every 97 minutes, and a replay must agree with it."""
    noise = {"power": np.random.default_rng(0).normal(0, 0.5, minutes), "request": 0, "setpoint": 0}
    lines = {"power": line(power), "request": line(request), "setpoint": line(setpoint)}
    signals = {tag: np.array(list(map(each, range(minutes)))) + noise[tag] for tag, each in lines.items()}
    signals["power"][np.array(list(map(lines["power"], range(minutes)))) == 0] *= plan is PLAN
    engine, alerter = Engine(plan), Alerter(Health, plan, lambda: 0.0)
    news, states, notes = [], [], Notes()
    for minute in range(minutes):
        if minute % 97 == 96:
            notes |= alerter.save()
            engine, alerter = restarted(engine, plan), Alerter(Health, plan, lambda: 0.0)
            alerter.restore(notes)
            news += alerter.hear(engine.states())
        for tag, values in signals.items():
            news += alerter.hear(events := engine.update(tag, minute * MINUTE, float(values[minute])))
            states += [it.state + ", planned" * it.planned for it in events if isinstance(it, UnitChange)]
    found = latest(news)
    assert len(news) == sum(1 + (alert.end is not None) for alert in found), "each is told once"
    replayed = recorded_alerts({tag: (np.arange(minutes) * MINUTE, each) for tag, each in signals.items()}, plan)
    assert [(it.alert, it.start, it.end) for it in replayed] == [(it.alert, it.start, it.end) for it in found]
    return found, states


def run(*course):
    found, states = alerts(*course)
    return [alert.start // MINUTE for alert in found], states


ASKED_OFF = "0:1 99:1 100:0 199:0 200:1"


def test_a_planned_stop_and_its_start_up_are_shown_as_planned_and_do_not_ring():
    rings, states = run(320, "0:800 101:800 111:0 205:0 230:800", ASKED_OFF)
    assert rings == []
    assert states[-5:] == ["steady", "transient, planned", "off, planned", "transient, planned", "steady"]


@pytest.mark.parametrize(
    ("power", "request_", "setpoint", "trips"),
    [
        ("0:800 101:800 111:0 205:0 230:800", "0:1", "0:800", [102]),
        ("0:800 101:800 111:0 205:0 212:400 213:0 260:0 290:800", ASKED_OFF, "0:800", [213]),
        ("0:0 50:0 60:400 61:0 150:0 180:800", "0:1", "0:800", [61]),
        ("0:800 105:800 125:500", "0:1", "0:800 99:800 100:500", []),
        ("0:800 105:800 125:500 240:500 241:300", "0:1", "0:800 99:800 100:500", [241]),
        ("0:800 105:800 110:700 111:0", "0:1", "0:800 99:800 100:500", [111]),
        ("0:0 50:0 60:47 68:53 130:800", "0:1", "0:800", []),
    ],
    ids=["unasked", "in a planned start-up", "in any start-up", "load change", "after one", "during one", "flicker"],
)
def test_a_trip_rings_once(power, request_, setpoint, trips):
    rings, _ = run(330, power, request_, setpoint)
    assert rings == [pytest.approx(trip + 7, abs=4) for trip in trips]


@pytest.mark.parametrize(
    ("power", "request_", "setpoint", "minutes"),
    [
        ("0:800 101:800 111:0", ASKED_OFF, "0:800", [231]),
        ("0:800 101:800 111:-300 200:-300 290:100 300:800", ASKED_OFF, "0:800", []),
        ("0:800 101:800 105:0", "0:1 99:1 100:0 107:0 108:1", "0:800 200:800 201:500", []),
        ("0:800 101:800 111:0 205:0 215:700 216:200", ASKED_OFF, "0:800", [222]),
        ("0:0 50:0 70:700 71:200", "0:1", "0:800", [77]),
        ("0:800 105:800 125:600 170:600 171:200", "0:1", "0:800 99:800 100:600", [177]),
        ("0:800 101:800 111:0 205:0 215:800 220:800 235:200", ASKED_OFF, "0:800 219:800 220:200", []),
        ("0:800 105:800 165:100", "0:1", "0:800 99:800 100:100", []),
        ("0:0 50:0 60:1000 70:700", "0:1", "0:800", []),
    ],
    ids=[
        *("no start", "a slow start", "a stop by a pulse", "a fall in a planned start-up", "in any start-up"),
        *("soon after a load change", "a load change in a start-up", "a slow one", "an overshoot"),
    ],
)
def test_a_failed_start_rings_once(power, request_, setpoint, minutes):
    assert run(330, power, request_, setpoint)[0] == [pytest.approx(minute, abs=4) for minute in minutes]


def test_a_drift_at_the_edge_rings_once_but_hides_no_trip():
    stairs = " ".join(f"{150 * step + 90}:{800 - 32 * step} {150 * step + 150}:{768 - 32 * step}" for step in range(6))
    rings, states = run(1100, f"0:800 {stairs} 1000:608 1001:400")
    assert states.count("transient") == 7
    assert rings == [pytest.approx(125, abs=15), pytest.approx(1008, abs=4)]


@pytest.mark.parametrize(
    ("power", "text", "outcome"),
    [
        (
            "0:800 60:800 61:0",
            "lost its steady state at 1 Jan 01:04 UTC, and is off. power moved first, from 800",
            "stands off",
        ),
        (
            "0:800 60:800 61:400",
            "lost its steady state at 1 Jan 01:04 UTC. power moved first, from 800",
            "is steady again",
        ),
        ("0:0 50:0 60:400 61:0", "tripped at 1 Jan 01:01 UTC, before it had settled, and is off.", "stands off"),
    ],
)
def test_the_words_say_what_happened(power, text, outcome):
    (alert,), _ = alerts(200, power)
    assert (text in alert.text, outcome in alert.outcome) == (True, True), alert
    assert single(alert, None).title.startswith("chp has stopped" if outcome == "stands off" else "Cleared")


def test_a_fall_to_zero_just_before_a_restart_rings_and_ends_as_a_stop():
    (alert,), _ = alerts(200, "0:800 90:800 91:0", plan=Plan(PLAN.options, {"chp": UnitOptions(("power",))}))
    assert "moved first, from 800" in alert.text
    assert alert.outcome.startswith("chp has stopped, and power is near zero at")


@pytest.mark.parametrize(
    ("power", "setpoint", "rung"),
    [
        ("0:100 900:1900", "0:800", ["UnitTransientTooLong"]),
        ("0:100 60:100 900:1900", "0:800", ["UnitLostSteadyState"]),
        ("0:100 60:100 900:1900", "0:800 59:800 60:900", []),
    ],
    ids=["from the start", "after a trip", "as planned"],
)
def test_a_long_transient_rings_unless_it_has_rung_as_a_trip_or_was_planned(power, setpoint, rung):
    assert [alert.alert for alert in alerts(900, power, "0:1", setpoint)[0]] == rung
