import math
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from steadywatch.agent.alerts.alerter import Alerter
from steadywatch.agent.health import Health, SinkHealth
from steadywatch.agent.ports import Gone
from steadywatch.agent.views.metrics import Metrics
from steadywatch.detectors.durations import MINUTE
from steadywatch.detectors.engine import Engine
from steadywatch.detectors.events import Final, Outlier, Sample, StateChange, UnitChange
from steadywatch.detectors.logbook.watch import RECENT
from steadywatch.detectors.options import TagOptions, Tolerance
from steadywatch.detectors.plan import Plan, RunningWhen, UnitOptions
from tests.support.alerts import Notes
from tests.support.servers import require

UNITS = {"u": UnitOptions(("u/*",), running_when=RunningWhen("switch", above=0)), "v": UnitOptions(("*/shared",))}


def sample(tag, minute, live="steady", value=1.0):
    return Sample(tag, minute * MINUTE, value, live, "", *["steady"] * 4, *[0.0] * 4, 1.0, 0.0, 60 * MINUTE)


def change(tag, state, reason=""):
    return StateChange(tag, state, 0, reason, "", 60 * MINUTE, 1.0)


def series(metrics, name):
    """Values by their labels' values, in the order of the labels' names."""
    families = text_string_to_metric_families(b"".join(metrics.render()).decode())
    samples = [each for family in families for each in family.samples if each.name == f"steadywatch_{name}"]
    return {tuple(value for _, value in sorted(each.labels.items())): each.value for each in samples}


class Heard(Metrics):
    """Its alerter hears what it is given, as in the agent."""

    def apply(self, events):
        self.alerter.hear(events)
        super().apply(events)


def still(units=UNITS, health=Health, clock=lambda: 0.0, unit="", notes=()):
    alerter = Alerter(health, Plan(lambda _tag: TagOptions(unit=unit), units), clock)
    alerter.restore(Notes(notes))
    return Heard(health, alerter)


def follow(metrics, course):
    """`course` is such as "steady 0, transient 60": states, and the minutes at which they begin."""
    for state, minute in map(str.split, course.split(",")):
        blocking = ("u/a", "u/b") if state in ("transient", "unknown") else ()
        metrics.apply([UnitChange("u", state, int(minute) * MINUTE, blocking, int(minute) * MINUTE)])
    return metrics


def minutes(metrics):
    return tuple(series(metrics, f"unit_{name}_seconds")["u",] / 60 for name in ("held", "upset", "transient"))


def test_promtool_accepts_every_metric_and_odd_names_stay_text():
    name = 'a"} 1\nsteadywatch_healthy{b="\\ °C'
    health = Health(problem="disk full", rejected={"unreadable": 3}, sinks={"mqtt": SinkHealth(True, waiting=7)})
    metrics = follow(still(health=lambda: health), "steady 0, transient 60")
    metrics.apply([sample(name, 0, "outlier", math.nan), Outlier(name, 0, 9), change(name, "unknown", "frozen")])
    metrics.apply([Final(name, 0, 1.0, "outlier", "")])
    checked = subprocess.run(
        [require("promtool"), "check", "metrics"], input=b"".join(metrics.render()), capture_output=True
    )
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, b"")
    assert all(line.startswith(("#", "steadywatch_")) for line in b"".join(metrics.render()).decode().splitlines())
    assert series(metrics, "tag_state") == {("unknown", name): 1, ("steady", name): 0, ("transient", name): 0}
    assert series(metrics, "samples_total") == {("unknown",): 0, ("steady",): 0, ("transient",): 0, ("outlier",): 1}
    assert series(metrics, "rejected_total") == {("unreadable",): 3}
    assert series(metrics, "outbox_depth") == {("mqtt",): 7}
    assert series(metrics, "healthy") == {(): 0}
    metrics.apply([sample("u/a", 70)])
    assert series(metrics, "alert") == {("UnitLostSteadyState", "critical", "u/a", "u"): 1}


def test_a_fault_names_each_of_the_tags_units_and_a_forgotten_tag_leaves_nothing():
    metrics = still()
    metrics.apply([change(tag, "unknown", "stale") for tag in ("u/shared", "switch", "loose")])
    metrics.apply([change("u/new", "unknown", "warming_up")])
    found = {(tag, unit) for _, tag, unit in series(metrics, "tag_fault")}
    assert found == {("u/shared", "u"), ("u/shared", "v"), ("switch", "u"), ("loose", "")}
    metrics.apply([Gone("tag", "loose")])
    assert b"loose" not in b"".join(metrics.render())


@pytest.mark.parametrize(
    ("course", "now", "held", "upset", "transient"),
    [
        ("steady 0", 100, 100, 0, 0),
        ("steady 0, transient 100", 107, 100, 7, 7),
        ("steady 0, transient 100, off 102", 110, 100, 10, 0),
        ("steady 0, off 100", 110, 100, 10, 0),
        ("steady 0, transient 100, off 102", 117, 0, 0, 0),  # it has stopped
        ("steady 0, off 100, transient 200", 230, 0, 0, 30),  # a restart is no new upset
        ("steady 0, off 100, transient 105, off 106, transient 110", 130, 100, 30, 20),
        ("steady 0, transient 100, unknown 110, transient 150", 160, 100, 60, 20),
        ("steady 0, unknown 100", 200, 100, 0, 0),
        ("steady 0, unknown 100, transient 150", 160, 100, 10, 10),  # a trip that a gap hid
        ("steady 0, transient 100, steady 102, transient 110", 120, 108, 10, 10),  # a blip must not hide a trip
        ("steady 0, transient 100, steady 200, transient 203", 220, 3, 0, 17),  # the same tags drift out again
        ("steady 0, transient 100, steady 200, transient 1700", 1710, 1500, 10, 10),  # but not a day later
        ("unknown 0, off 10, transient 20", 80, 0, 0, 60),
    ],
)
def test_a_units_durations(course, now, held, upset, transient):
    metrics = follow(still(), course)
    metrics.apply([sample("u/a", now), sample("another/plant", 100_000)])
    assert minutes(metrics) == (held, upset, transient)


def test_an_upset_keeps_its_first_tag():
    metrics = follow(still(), "steady 0, transient 60")
    metrics.apply([UnitChange("u", "transient", 60 * MINUTE, ("u/0",), 61 * MINUTE)])
    assert series(metrics, "unit_upset_start_time_seconds") == {("u/a", "u"): 3600}
    assert series(follow(still(), "steady 0, off 60"), "unit_upset_start_time_seconds") == {("switch", "u"): 3600}


def test_a_units_time_runs_on_when_its_readings_stop():
    seconds = 0
    metrics = follow(still(clock=lambda: seconds), "steady 0, off 100")
    seconds = 600
    assert minutes(metrics) == (100, 10, 0)
    seconds = 900
    assert minutes(metrics) == (0, 0, 0)


def test_an_upset_survives_a_restart():
    saved = follow(still(), "steady 0, transient 100, off 103").alerter.save()["metrics/u"]
    metrics = still(notes={"metrics/": saved})  # as when all units shared one note
    assert metrics.alerter.save() == {"metrics/": None, "metrics/u": saved}
    follow(metrics, "off 103").apply([change("switch", "transient")])
    assert series(metrics, "unit_state")["off", "u"] == 1
    assert series(metrics, "unit_upset_seconds") == {}  # not 3 minutes, which would clear the alert
    metrics.apply([sample("switch", 110)])
    assert minutes(metrics) == (100, 10, 0)
    without_units = still({}, notes={"metrics/u": saved})
    assert without_units.alerter.save() == {"metrics/u": None}
    assert series(without_units, "unit_state") == {}


@pytest.mark.parametrize(
    "saved", [b"", b"\xff", b"[]", b'{"format": 2, "units": {}}', b'{"format": 1, "units": {"u": {"state": "x"}}}']
)
def test_damaged_state_is_refused(saved):
    with pytest.raises(ValueError, match=r"validation error|format 2"):
        still(notes={"metrics/u": saved})


def test_a_spike_of_three_readings_counts_once_and_is_then_forgotten():
    engine, metrics = Engine(Plan(lambda _: TagOptions(window=30 * MINUTE, tolerance=Tolerance(0.5)))), still()
    spikes = {100, 101, 102, 120, 140, 141}

    def feed(first, last):
        for minute in range(first, last):
            metrics.apply(engine.update("a", minute * MINUTE, 10 + 0.1 * math.sin(minute**2) + 20 * (minute in spikes)))

    feed(0, 150)
    assert series(metrics, "tag_recent_spikes") == {("a", ""): 3}
    feed(150, 150 + RECENT)
    assert series(metrics, "tag_recent_spikes") == {}
    assert series(metrics, "tag_outliers_total") == {("a",): 6}


@pytest.mark.parametrize(("course", "counted"), [("steady 0", 1), ("off 0", 0), ("steady 0, transient 60", 0)])
def test_spikes_are_not_held_against_a_sensor_in_a_trip_or_a_stop(course, counted):
    metrics = follow(still(), course)
    metrics.apply(
        [sample("u/a", 60), sample("u/a", 61, "outlier"), sample("u/a", 62), Outlier("u/a", 61 * MINUTE, 1.0)]
    )
    assert len(series(metrics, "tag_recent_spikes")) == counted


@pytest.mark.parametrize(("unit", "spikes"), [("°", {}), ("°C", {("vane", ""): 1})])
def test_a_bearing_that_crosses_north_is_no_spike(unit, spikes):
    metrics, spike = still(unit=unit), sample("vane", 1, "outlier", 3.0)._replace(level=350.0)
    metrics.apply([sample("vane", 0), spike, Outlier("vane", MINUTE, 3.0)])
    assert series(metrics, "tag_recent_spikes") == spikes


@pytest.mark.parametrize(("switch", "tripped"), [(1.0, 1), (0.0, 0)], ids=["it ran", "its sensor was silent"])
def test_a_unit_that_ran_while_its_tags_warmed_up_trips_too(switch, tripped):
    metrics = follow(still(), "off 0")
    metrics.apply([sample("switch", 60)._replace(judged=switch)])
    follow(metrics, "unknown 60, off 61").apply([sample("u/a", 70)])
    assert series(metrics, "unit_tripped") == {("u",): tripped}


def test_an_old_fall_does_not_ring_again_when_a_stopped_units_sensor_fails():
    metrics = follow(still(), "transient 0")
    for minute, value in ((1, 100.0), (2, 10.0), (9, 10.0)):
        metrics.apply([sample("switch", minute, "transient")._replace(judged=value, tolerance=1.0)])
    assert series(metrics, "unit_tripped") == {("u",): 1}
    follow(metrics, "off 10").apply([sample("switch", 500)._replace(judged=0.0, tolerance=1.0)])
    follow(metrics, "unknown 500").apply([sample("switch", 520)._replace(judged=0.0, tolerance=1.0)])
    assert series(metrics, "unit_tripped") == {("u",): 0}
