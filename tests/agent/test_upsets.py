"""How often the shipped rule for a lost steady state would ring, with the real engine behind the metrics."""

import numpy as np
import pytest

from deploy.generate.alerts import LONGEST_START
from steadywatch.agent.health import Health
from steadywatch.agent.views.metrics import Metrics
from steadywatch.detectors.durations import MINUTE, SECOND
from steadywatch.detectors.engine import Engine
from steadywatch.detectors.events import UnitChange
from steadywatch.detectors.options import TagOptions, Tolerance
from steadywatch.detectors.plan import Condition, Plan, UnitOptions
from steadywatch.detectors.upsets.course import BLIP, HELD
from tests.support.units import restarted

PLANNED = [Condition("request", below=0.5), Condition("setpoint", changes=True)]
UNIT = UnitOptions(("power",), running_when=Condition("power", above=50), planned_when=PLANNED)
PLAN = Plan(lambda _tag: TagOptions(window=30 * MINUTE, tolerance=Tolerance(5)), {"chp": UNIT})


def line(text):
    """Such as "0:800 100:800 110:0": straight lines between values at minutes."""
    minutes, values = np.array([corner.split(":") for corner in text.split()], float).T
    return lambda minute: float(np.interp(minute, minutes, values))


def run(minutes, power, request="0:1", setpoint="0:800"):
    """The minutes at which the alert begins, and the unit's states. The agent restarts every 97 minutes."""
    signals = {"power": line(power), "request": line(request), "setpoint": line(setpoint)}
    engine, metrics, random = Engine(PLAN), Metrics(Health, PLAN.units, lambda: 0.0), np.random.default_rng(0)
    ringing, states, notes = [], [], {}
    for minute in range(minutes):
        if minute % 97 == 96:
            notes |= metrics.save()
            engine, metrics = restarted(engine, PLAN), Metrics(Health, PLAN.units, lambda: 0.0)
            metrics.restore("chp", notes["metrics/chp"])
            metrics.apply(engine.states())
        for tag, signal in signals.items():
            events = engine.update(tag, minute * MINUTE, signal(minute) + (tag == "power") * random.normal(0, 0.5))
            metrics.apply(events)
            states += [it.state + ", planned" * it.planned for it in events if isinstance(it, UnitChange)]
        now = {it.name.removeprefix("steadywatch_unit_"): it.samples[0].value for it in metrics.collect() if it.samples}
        counts = now["held_seconds"] >= HELD / SECOND or now["tripped"]
        ringing.append(
            bool(now["upset_seconds"] > BLIP / SECOND and counts) or now["start_overdue_seconds"] > LONGEST_START
        )
    return np.flatnonzero(np.diff(np.array([False, *ringing], int)) > 0).tolist(), states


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
