"""The agent's alerts about itself, and what a lost connection does to those about the plant."""

import time

import pytest

from steadywatch.agent.alerts.alerter import Alerter
from steadywatch.agent.alerts.own import OwnAlerts
from steadywatch.agent.health import Health, Reloads, SinkHealth
from steadywatch.agent.losses import Loss
from steadywatch.agent.ports import Gone
from steadywatch.detectors.alerts.standing import Standing
from steadywatch.detectors.durations import MINUTE, SECOND
from steadywatch.detectors.events import StateChange, UnitChange
from steadywatch.detectors.plan import Plan, UnitOptions
from tests.agent.test_metrics import sample
from tests.support.alerts import Notes

BEHIND = SinkHealth(False, oldest_waiting_seconds=601)


def during(trouble, tags=1, restart=999):
    """The trouble lasts from minute 10 to 100. Gives each alert's name, detail, start and end."""
    standing = Standing()
    own = OwnAlerts(standing)
    for minute in range(200):
        troubled, count = 10 <= minute < 100, min(max(minute - 9, 0), 90)
        given = trouble(count) if callable(trouble) else trouble if troubled else {}
        own = OwnAlerts(standing) if minute == restart else own
        health = Health(readings=1000 * minute, uptime_seconds=60 * (minute % restart), **given)
        own.review(health, tags if troubled else 1, minute * 60, minute * MINUTE)
    assert not standing.alerts
    return [(it.alert, it.detail, it.start // MINUTE, it.end // MINUTE) for it in standing.news if it.end]


@pytest.mark.parametrize(
    ("trouble", "expected"),
    [
        ({"problem": "disk full", "lag_seconds": 99}, [("AgentStuck", "", 15, 100)]),
        ({"lag_seconds": 61}, [("AgentLagging", "", 20, 100)]),
        ({"lag_seconds": 59}, []),
        ({"source_connected": False, "sinks": {"mqtt": BEHIND}}, [("AgentDisconnected", "", 15, 100)]),
        ({"sinks": {"influxdb": BEHIND}}, [("SinkBackingUp", "influxdb", 15, 100)]),
        ({"reloads": Reloads(problem="broken")}, [("SettingsRefused", "", 20, 100)]),
        ({"losses": {"outbox_full": Loss(1, 600.0)}}, [("AgentLosingData", "outbox_full", 10, 70)]),
        (lambda n: {"disk_errors": min(n, 1)}, [("AgentLosingData", "disk_errors", 10, 70)]),
        (
            lambda n: {"rejected": {"late": 900 * n, "duplicate": 900 * n}},
            [("AgentRejectingReadings", "late", 40, 114)],
        ),
        (lambda n: {"rejected": {"late": 40 * n}}, []),
        (lambda n: {"rejected": {"too_many_tags": n}}, [("AgentRejectingReadings", "too_many_tags", 40, 114)]),
    ],
)
def test_a_trouble_rings_once_after_its_wait(trouble, expected):
    assert during(trouble) == expected


def test_rejections_that_go_on_across_a_restart_ring_once():
    assert during(lambda n: {"rejected": {"late": 900 * n}}, restart=70) == [
        ("AgentRejectingReadings", "late", 40, 114)
    ]


def test_an_agent_without_tags_rings_unless_it_is_cut_off():
    assert during({}, tags=0) == [("AgentHasNoTags", "", 40, 100)]
    assert [each[0] for each in during({"source_connected": False}, tags=0)] == ["AgentDisconnected"]


class Watched:
    """An alerter on a clock that the test moves."""

    def __init__(self, monkeypatch):
        self.minute, self.connected, self.news = 1e7, True, []
        monkeypatch.setattr(time, "time_ns", lambda: round(self.minute * MINUTE) * 1000)
        self.start(Notes())
        self.turn("steady")
        self.wait(60)

    def start(self, notes):
        plan = Plan(units={"u": UnitOptions(("a",))})
        self.alerter = Alerter(lambda: Health(source_connected=self.connected), plan, lambda: self.minute * 60)
        self.alerter.restore(notes)

    def turn(self, state):
        at = round(self.minute) * MINUTE
        self.hear(sample("a", round(self.minute), state), UnitChange("u", state, at, ("a",) * (state != "steady"), at))

    def hear(self, *events):
        self.news += self.alerter.hear(events)

    def wait(self, minutes):
        for _ in range(minutes):
            self.minute += 1
            self.news += self.alerter.pass_time(1)


@pytest.mark.parametrize(("connected", "rings"), [(True, ["SensorSilent", "UnitLostSteadyState"]), (False, [])])
def test_what_the_agent_could_not_hear_is_not_held_against_the_plant(monkeypatch, connected, rings):
    watched = Watched(monkeypatch)
    watched.turn("transient")
    watched.connected, stale_at = connected, round(watched.minute) * MINUTE + 30 * SECOND
    watched.hear(StateChange("a", "unknown", stale_at, "stale", "", MINUTE, 0))
    watched.wait(60)
    assert sorted(it.alert for it in watched.news if it.unit) == rings
    watched.connected = True
    watched.hear(
        sample("a", round(watched.minute)), StateChange("a", "unknown", time.time_ns() // 1000, "gap", "", 0, 0)
    )
    watched.wait(3)
    assert [it.end is None for it in watched.news if it.alert == "SensorSilent"] == [True, False] * connected


def test_a_trip_rings_after_a_restart_although_no_reading_follows(monkeypatch):
    watched = Watched(monkeypatch)
    watched.turn("transient")
    watched.start(Notes(watched.alerter.save()))
    watched.wait(6)
    assert [it.alert for it in watched.news] == ["UnitLostSteadyState"]


def test_the_alerts_of_what_is_no_longer_watched_clear(monkeypatch):
    watched = Watched(monkeypatch)
    watched.turn("transient")
    watched.hear(StateChange("a", "unknown", round(watched.minute) * MINUTE, "stale", "", MINUTE, 0))
    watched.wait(20)
    watched.alerter.follow(Plan(), None)
    watched.hear(Gone("tag", "a"))
    assert ["no longer watched" in it.outcome for it in watched.news] == [False, False, True, True]
    assert not any(note for key, note in watched.alerter.save().items() if key.startswith("alerts/"))
