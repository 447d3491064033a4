"""Every label arrives, equal to replay's, whatever happens on the way."""

import csv
import os
import random
from pathlib import Path

import pytest

from steadywatch.detectors.durations import DAY
from tests.support.agents import (
    AgentProcess,
    Listener,
    as_messages,
    microseconds,
    mqtt_settings,
    publish,
    running,
    send,
)
from tests.support.plant_runs import (
    PLANT,
    influx_faults,
    influx_settings,
    mqtt_faults,
    plant_readings,
    publish_through_kills,
    replay,
    settle,
)
from tests.support.servers import wait_for


@pytest.fixture(scope="module")
def readings():
    return plant_readings(500)


@pytest.fixture(scope="module")
def replayed(readings, tmp_path_factory):
    replayed = replay(tmp_path_factory.mktemp("replay"), readings)
    assert any(microseconds(row["end"]) < replayed.due for row in replayed.unit_periods)
    return replayed


def recording():
    """A CSV of `time,value` with ISO times in UTC, if STEADYWATCH_RECORDING names one."""
    if path := os.environ.get("STEADYWATCH_RECORDING"):
        rows = csv.DictReader(Path(path).read_text().splitlines())
        return [("plant/recorded", microseconds(row["time"]), float(row["value"] or "nan")) for row in rows]
    return [reading for reading in plant_readings(2000, "campaign") if reading[0].endswith("biogas")]


def test_a_recording_gets_replays_labels_with_no_settings(tmp_path, mosquitto):
    readings = recording()
    replayed = replay(tmp_path, readings, "", window=DAY // 8)
    with Listener(mosquitto) as listener, AgentProcess(tmp_path, mqtt_settings(mosquitto)) as agent:
        publish(mosquitto, readings)
        assert settle(lambda: mqtt_faults(listener, replayed)) == []
        assert len(listener.messages(f"live/{readings[0][0]}")) == len(readings)
        assert agent.metric("readings_total") == len(readings)
        settled = listener.labels("label", readings[0][0])
        assert agent.stop() == 0
        wait_for(lambda: listener.messages("status") == ["online", "offline"])
        assert readings[-1][1] not in settled | listener.labels("label", readings[0][0]), "stopping settles nothing"
        assert "Traceback" not in agent.log


def test_kills_at_random_points(tmp_path, mosquitto, influxdb, readings, replayed):
    settings = mqtt_settings(mosquitto) + influx_settings(influxdb) + PLANT
    with Listener(mosquitto) as listener, AgentProcess(tmp_path, settings) as agent:
        publish_through_kills(mosquitto, agent, readings, kills=5)
        assert settle(lambda: mqtt_faults(listener, replayed) + influx_faults(influxdb, replayed)) == []
        assert listener.messages("status")[:2] == ["online", "offline"], "the will"
        assert "damaged" not in agent.log


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_broker_restart_under_load(tmp_path, mosquitto, readings, replayed, protocol):
    settings = mqtt_settings(mosquitto, f'protocol = "{protocol}"') + PLANT
    with Listener(mosquitto) as listener, running(tmp_path, settings) as agent:
        publish(mosquitto, readings[:2500])
        with mosquitto.outage():
            wait_for(lambda: not agent.health().source_connected)
            assert not agent.health().problem
        publish(mosquitto, readings[2500:])
        assert settle(lambda: mqtt_faults(listener, replayed)) == []
        wait_for(lambda: listener.last("status") == "online")


def test_an_influxdb_outage_delays_no_label_and_outlasts_the_agent(tmp_path, mosquitto, influxdb, readings, replayed):
    settings = mqtt_settings(mosquitto) + influx_settings(influxdb) + PLANT
    with Listener(mosquitto) as listener, running(tmp_path, settings) as agent:
        publish(mosquitto, readings[:1000])
        wait_for(lambda: agent.health().sinks["influxdb"].delivered)
        influxdb.stop()
        publish(mosquitto, readings[1000:])
        assert settle(lambda: mqtt_faults(listener, replayed)) == []
        wait_for(lambda: not agent.health().sinks["influxdb"].connected)
        assert agent.health().sinks["influxdb"].waiting >= len(readings) - 1000
    with running(tmp_path, settings) as agent:
        influxdb.start()
        assert settle(lambda: influx_faults(influxdb, replayed)) == []
        wait_for(lambda: agent.health().sinks["influxdb"].waiting == 0)


def test_a_flood_of_unreadable_payloads(tmp_path, mosquitto, readings, replayed):
    chance = random.Random(0)
    junk = [b"\xff\xfe{", b'{"time": ', b"[" * 5000, b'{"time": "soon", "value": 1}', b'{"other": []}']
    messages = []
    for message in as_messages(readings):
        messages += [(chance.choice([message[0], "plant/noise"]), chance.choice(junk)), message]
    with Listener(mosquitto) as listener, AgentProcess(tmp_path, mqtt_settings(mosquitto) + PLANT) as agent:
        send(mosquitto, messages)
        assert settle(lambda: mqtt_faults(listener, replayed)) == []
        counts = [agent.metric(f'rejected_total{{reason="{each}"}}') for each in ("unreadable", "too_deep", "bad_time")]
        assert sum(counts) + agent.metric('rejected_total{reason="unmapped"}') == len(readings)
        assert len(agent.log.splitlines()) < 60


def fill_disk(agent, full):
    """SQLite answers a database at its largest size just as it does a full disk.

    The agent's own thread sets that size before each commit. Set from here, a commit under way could undo it.
    """

    def for_outboxes(_waiting):
        agent._store.db.execute(f"PRAGMA max_page_count = {1 if full else 10**9}")
        return 10**9

    agent._store.room.for_outboxes = for_outboxes


def test_nothing_is_acknowledged_that_is_not_on_disk(tmp_path, mosquitto, readings, replayed):
    settings = mqtt_settings(mosquitto) + PLANT
    with Listener(mosquitto) as listener:
        with running(tmp_path, settings) as agent:
            fill_disk(agent, True)
            publish(mosquitto, readings[:2000])
            wait_for(lambda: agent.health().readings == 2000 and agent.health().disk_errors)
            assert "can't write the state" in agent.health().problem
        with running(tmp_path, settings) as agent:
            publish(mosquitto, readings[2000:])
            assert settle(lambda: mqtt_faults(listener, replayed)) == []
            assert agent.health().readings > len(readings) - 2000


def test_a_full_disk_holds_the_input_back_until_there_is_room(tmp_path, mosquitto, readings, replayed, monkeypatch):
    monkeypatch.setattr("steadywatch.agent.runtime.loop.MOST_UNSAVED_STEPS", 500)
    with Listener(mosquitto) as listener, running(tmp_path, mqtt_settings(mosquitto) + PLANT) as agent:
        fill_disk(agent, True)
        publish(mosquitto, readings[:2000])
        wait_for(lambda: not agent.health().source_connected)
        publish(mosquitto, readings[2000:])
        assert agent.health().readings <= 2000
        fill_disk(agent, False)
        assert settle(lambda: mqtt_faults(listener, replayed)) == []
        assert not agent.health().problem
