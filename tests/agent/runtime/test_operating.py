"""Silence, limits, health, the log and the process."""

import logging
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import threading
import time

import pytest

from steadywatch.agent.errors import UserError
from steadywatch.agent.logs import BURST, RateLimit
from steadywatch.agent.runtime.agent import Agent
from steadywatch.agent.runtime.service import report
from steadywatch.detectors.durations import MINUTE, SECOND
from steadywatch.detectors.events import Final, Sample
from steadywatch.sim import START
from tests.support.agents import COMMAND, AgentProcess, Listener, mqtt_settings, publish, running, send, settings_in
from tests.support.plant_runs import plant_readings
from tests.support.servers import HOST, fetch, free_port, wait_for

UNIT = '[defaults]\nwindow = "10min"\ntolerance = 0.3\n[units.u]\ntags = ["plant/a"]\n'


def plateau(first, last, tag="plant/a"):
    return [(tag, START + minute * MINUTE, 5.0) for minute in range(first, last)]


def states(listener, topic):
    return [state and (state["state"], state.get("reason")) for state in listener.messages(topic)]


def test_a_silent_tag_goes_stale_with_its_unit_and_no_label_changes(tmp_path, mosquitto):
    settings = mqtt_settings(mosquitto) + UNIT + '[tags."plant/a"]\nstale_after = "1s"'
    with Listener(mosquitto) as listener, running(tmp_path, settings) as agent:
        publish(mosquitto, plateau(0, 30))
        wait_for(lambda: states(listener, "state/plant/a")[-2:] == [("steady", ""), ("unknown", "stale")])
        wait_for(lambda: listener.last("unit/u")["state"] == "unknown")
        assert listener.last("unit/u")["blocking"] == ["plant/a"]
        assert b'steadywatch_tag_state{state="unknown",tag="plant/a"} 1' in fetch(f"{agent.url}metrics")[1]
        before = len(listener.messages("unit/u"))
        publish(mosquitto, plateau(30, 31))
        wait_for(lambda: ("steady", None) in states(listener, "unit/u")[before:])
        assert listener.last("live/plant/a")["live"] == "steady"


def test_by_default_a_tag_is_stale_after_its_own_gap(tmp_path, mosquitto):
    with Listener(mosquitto) as listener, running(tmp_path, mqtt_settings(mosquitto)):
        fast = [("plant/fast", START + tick * SECOND // 10, 5.0) for tick in range(200)]
        publish(mosquitto, plateau(0, 200, "plant/slow") + fast)
        wait_for(lambda: ("unknown", "stale") in states(listener, "state/plant/fast"))
        assert listener.last("state/plant/slow")["state"] == "steady"


def test_after_a_long_stop_nothing_is_steady_and_nothing_is_retired_unheard(tmp_path, mosquitto, monkeypatch):
    with running(tmp_path, mqtt_settings(mosquitto) + UNIT) as agent:
        publish(mosquitto, plateau(0, 30))
        wait_for(lambda: agent.health().readings == 30)
    later = Agent(settings_in(tmp_path, mqtt_settings(mosquitto, 'prefix = "later"') + UNIT))
    real_time = time.time
    monkeypatch.setattr("time.time", lambda: real_time() + 90 * 86400)
    with Listener(mosquitto, "later") as listener, later:
        wait_for(lambda: listener.last("unit/u"))
        assert set(states(listener, "state/plant/a")) == {("unknown", "stale")}
        publish(mosquitto, plateau(30, 31))
        assert wait_for(lambda: listener.last("live/plant/a"))["live"] == "steady"


def test_a_tag_sent_on_change_holds_its_value_without_rows_and_then_goes_stale(tmp_path, mosquitto):
    settings = mqtt_settings(mosquitto) + '[defaults]\nwindow = "1s"\ntolerance = 0.3\nlongest_silence = "6s"'
    with Listener(mosquitto) as listener, running(tmp_path, settings):
        publish(mosquitto, plateau(0, 1))
        wait_for(lambda: ("unknown", "stale") in states(listener, "state/plant/a"))
        assert states(listener, "state/plant/a") == [("unknown", "warming_up"), ("steady", ""), ("unknown", "stale")]
        assert (len(listener.messages("live/plant/a")), listener.last("label/plant/a")["label"]) == (1, "steady")


def test_a_tag_sent_on_change_does_not_hold_while_the_broker_is_away(tmp_path, mosquitto):
    events = []
    settings = mqtt_settings(mosquitto) + '[defaults]\nwindow = "1s"\ntolerance = 0.3\nlongest_silence = "1h"'
    with running(tmp_path, settings, on_events=events.extend):
        publish(mosquitto, plateau(0, 1))
        wait_for(lambda: any(getattr(event, "state", "") == "steady" for event in events))
        mosquitto.stop()
        wait_for(lambda: events[-1][1:4:2] == ("unknown", "stale"))


@pytest.mark.parametrize("missed", ["the session", "an hour"])
def test_a_value_does_not_hold_over_changes_that_may_have_been_missed(tmp_path, mosquitto, missed):
    held = '[defaults]\nwindow = "1h"\ntolerance = 0.3\nlongest_silence = "1d"'
    with running(tmp_path, mqtt_settings(mosquitto) + held) as agent:
        publish(mosquitto, plateau(0, 1) + plateau(90, 91))
        wait_for(lambda: agent.health().readings == 2)
    if missed == "an hour":
        db = sqlite3.connect(tmp_path / "state/state.sqlite", isolation_level=None)
        db.execute("UPDATE tags SET heard = heard - 3600")
        db.close()
        os.utime(tmp_path / "state/state.sqlite", (0, time.time() - 3600))
    other_session = 'client_id = "new"' if missed == "the session" else ""
    with Listener(mosquitto) as listener, running(tmp_path, mqtt_settings(mosquitto, other_session) + held):
        wait_for(lambda: ("unknown", "stale") in states(listener, "state/plant/a"))


def test_states_that_the_agent_has_forgotten_do_not_stay_steady(tmp_path, mosquitto):
    with Listener(mosquitto) as listener:
        with running(tmp_path, mqtt_settings(mosquitto) + UNIT):
            publish(mosquitto, plateau(0, 30) + plateau(0, 30, "plant/pump 2"))
            wait_for(lambda: ("steady", "") in states(listener, "state/plant/pump 2"))
        send(mosquitto, [("steadywatch/state/other", "[1]"), ("steadywatch/unit/other", '{"state": 1}')], retain=True)
        shutil.rmtree(tmp_path / "state")
        with running(tmp_path, mqtt_settings(mosquitto) + UNIT):
            topics = ("state/plant/a", "state/plant/pump 2", "unit/u")
            wait_for(lambda: all(listener.last(topic)["state"] == "unknown" for topic in topics))


def test_a_last_reading_after_a_years_gap_gets_its_label(tmp_path, mosquitto):
    with Listener(mosquitto) as listener, running(tmp_path, mqtt_settings(mosquitto) + UNIT):
        publish(mosquitto, plateau(-600_030, -600_000) + plateau(0, 1))
        wait_for(lambda: listener.labels("live", "plant/a").get(START) == ("unknown", "gap"))


def test_settings_that_clash_in_one_tag_are_named(tmp_path, caplog):
    clash = '[defaults]\nwindow = "1h"\n[tags."*a"]\nwindow = "1s"\n[tags."plant/*"]\nlongest_silence = "1d"'
    with running(tmp_path, clash, readings=lambda *_: iter([plateau(0, 1) + plateau(0, 1, "plant/b")])) as agent:
        assert agent.wait(60)
    assert (agent.health().readings, agent.health().rejected["bad_tag"]) == (1, 1)
    assert "the settings of plant/a clash" in caplog.text
    with (
        pytest.raises(UserError, match="plant/b clash"),
        running(tmp_path, "[simulator]\n" + clash.replace("*a", "*b")),
    ):
        pass


def test_a_vanished_tag_is_retired_and_makes_room(tmp_path, mosquitto):
    settings = mqtt_settings(mosquitto) + '[limits]\ntags = 1\nretire_after = "2s"\n[defaults]\nstale_after = "1s"'
    with Listener(mosquitto) as listener, running(tmp_path, settings) as agent:
        publish(mosquitto, plateau(0, 100) + plateau(0, 1, "plant/b"))
        wait_for(lambda: listener.messages("state/plant/a")[-1:] == [None])
        assert agent.health().rejected["too_many_tags"] == 1
        assert (len(listener.labels("label", "plant/a")), listener.last("period/plant/a")["samples"]) == (100, 100)
        assert b"plant/a" not in b"".join(agent.metrics.render())
        assert agent.board.tag("plant/a") is None
        publish(mosquitto, plateau(1, 2, "plant/b"))
        wait_for(lambda: listener.last("live/plant/b"))


def test_at_the_disk_bound_the_oldest_results_go_and_are_counted(tmp_path, mosquitto, caplog, monkeypatch):
    monkeypatch.setattr("steadywatch.agent.runtime.loop.COMMIT_STEPS", 500)
    readings = plant_readings(1000)
    settings = f'[mqtt]\nurl = "{mosquitto.url}"\n[limits]\noutbox_size = "30KB"'
    with Listener(mosquitto) as listener:
        away = settings.replace("mqtt://", "mqtts://")
        with running(tmp_path, away, readings=lambda *_: ([reading] for reading in readings)) as agent:
            wait_for(lambda: agent.health().readings == len(readings))
        lost = agent.health().sinks["mqtt"].lost
        assert lost > len(readings) / 2
        assert "old results for mqtt had no room" in caplog.text
        with running(tmp_path, settings, readings=lambda *_: iter(())) as agent:
            assert agent.wait(60)
        assert agent.health().sinks["mqtt"].lost >= lost
        tag, when, _ = readings[-1]
        wait_for(lambda: when in listener.labels("live", tag) and listener.last(f"state/{tag}"))


def test_the_simulator_resumes_where_it_stopped(tmp_path):
    events = []
    settings = '[simulator]\nscenario = "steady"\nspeed = {}\nduration = "6h"'
    with running(tmp_path, settings.format(6000), on_events=events.extend) as agent:
        wait_for(lambda: agent.health().readings > 9 * 100)
    with running(tmp_path, settings.format(1e9), on_events=events.extend) as agent:
        assert agent.wait(120)
        assert not any(agent.health().rejected.values())
    samples = [event for event in events if type(event) is Sample and event.tag.endswith("furnace")]
    assert samples[-1].time - samples[0].time == 359 * MINUTE
    assert all(sample.reason != "warming_up" for sample in samples[100:])
    finals = [event.time for event in events if type(event) is Final and event.tag.endswith("furnace")]
    assert finals == [sample.time for sample in samples[: len(finals)]]


def test_healthz_fails_while_the_pipeline_is_stuck(tmp_path, mosquitto, monkeypatch):
    free = threading.Event()
    with running(tmp_path, mqtt_settings(mosquitto), on_events=lambda _events: free.wait(120)) as agent:
        monkeypatch.setattr("steadywatch.agent.runtime.agent.STUCK_SECONDS", 0.5)
        publish(mosquitto, plateau(0, 1))
        try:
            wait_for(lambda: agent.health().readings and fetch(f"{agent.url}healthz")[0] == 503)
            assert "stuck" in agent.health().problem
            assert agent.health().lag_seconds > 0.4
        finally:
            free.set()
        wait_for(lambda: fetch(f"{agent.url}healthz")[0] == 200)


def test_systemd_hears_of_it_and_a_second_agent_is_refused(tmp_path):
    with tempfile.TemporaryDirectory() as short, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"{short}/notify")
        systemd.settimeout(120)
        news = iter(lambda: systemd.recv(1000).decode().split("\n")[0], None)
        with AgentProcess(tmp_path, "[simulator]", env={"NOTIFY_SOCKET": f"{short}/notify"}) as agent:
            assert "READY=1" in news
            assert next(news) == next(news) == "WATCHDOG=1"
            (tmp_path / "second.toml").write_text(f'[agent]\nlisten = "{HOST}:{free_port()}"\n[simulator]')
            second = subprocess.run([*COMMAND, "run", tmp_path / "second.toml"], capture_output=True, timeout=120)
            assert (second.returncode, second.stderr.count(b"\n")) == (2, 1)
            assert b"another agent is using the state folder" in second.stderr
            agent.process.terminate()
            assert "STOPPING=1" in news
            assert agent.process.wait(60) == 0


def test_the_watchdog_is_fed_only_while_the_pipeline_is_healthy():
    assert "WATCHDOG=1" in report("")
    assert "WATCHDOG" not in report("stuck")


def test_the_log_says_how_much_it_left_out():
    now = 0.0
    limit = RateLimit(lambda: now)
    flood = [logging.makeLogRecord({"msg": "bad %s", "args": (number,)}) for number in range(101)]
    assert sum(map(limit.filter, flood[:100])) == BURST
    assert limit.filter(logging.makeLogRecord({"msg": "something else"}))
    now = 61.0
    assert limit.filter(flood[100])
    assert flood[100].getMessage() == f"bad 100 [{100 - BURST} more like this were left out]"
