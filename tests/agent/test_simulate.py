import json
import re
import signal
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime
from itertools import islice

import numpy as np
import pytest
from typer.testing import CliRunner

from steadywatch.agent.cli.app import app
from steadywatch.agent.cli.simulate import SCENARIO_HELP
from steadywatch.agent.connectors.mqtt.connection import connect
from steadywatch.agent.connectors.simulator.paced import paced, start_in_the_past
from steadywatch.agent.errors import UserError
from steadywatch.agent.files.exports import read_files
from steadywatch.agent.files.true_states import read_true_states
from steadywatch.agent.settings import parse_settings
from steadywatch.agent.times import iso, wall_clock
from steadywatch.detectors.durations import DAY, HOUR, MINUTE
from steadywatch.sim import NO_FAULTS, SCENARIOS, START, TAGS, Faults, MeterFault, Simulation
from tests.support.servers import Mosquitto, free_port, wait_for


def simulate(*arguments):
    return CliRunner().invoke(app, ["simulate", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def launch():
    started = []

    def start(*arguments):
        command = [sys.executable, "-m", "steadywatch.agent", "simulate", *map(str, arguments)]
        started.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stderr.close()


def listener(url, **login):
    connection = connect(parse_settings({"mqtt": {"url": url, **login}}).mqtt, "listener", persistent=True)
    connection.subscribe("plant/#")
    return connection


def listen(connection, heard, count):
    def enough():
        while messages := connection.poll(0.05):
            for message in messages:
                payload = json.loads(message.payload)
                heard[message.topic, payload["time"]] = payload["value"]
                connection.acknowledge(message.mid)
        return len(heard) >= count

    wait_for(enough, lambda: f"{count} readings, of which {len(heard)} came")


def published(simulation, duration):
    return {(tag, iso(at)): value for readings in paced(simulation, duration=duration) for tag, at, value in readings}


def test_the_file_reads_back_as_the_tags_and_their_true_states(tmp_path):
    simulate("campaign", "--seed", 3, "--out", tmp_path / "plant.csv")
    states = read_true_states([tmp_path / "plant.csv"])
    with read_files([tmp_path / "plant.csv"]) as history:
        assert {tag: info.unit for tag, info in history.tags.items()} == {name: it.unit for name, it in TAGS.items()}
        assert history.left_out == []
        for tag, expected in Simulation("campaign", 3).record().items():
            times, values = history.read(tag)
            assert np.array_equal(times, expected.times)
            assert np.array_equal(values, expected.values)
            assert np.array_equal(states[tag].at(times), (expected.live, expected.label))
            assert states[tag].options.tolerance == TAGS[tag].options.tolerance
            assert states[tag].options.window == TAGS[tag].window


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("explosion", "choose one of campaign"),
        ("--seed -1", "zero or more"),
        ("--duration 12", "a number and a unit"),
        ("--duration forever", "at most 10 years"),
        ("--faults leaks", "no fault 'leaks'"),
        ("--period 1d", "between 1s and 6h"),
        ("--period 1s --duration 900d", "a longer --period"),
        ("--bias plant/reformer/water=3", "write TAG=3%"),
        ("--drift water=1%", "no meter 'water'"),
        ("--start yesterday", "not a time"),
        ("--speed 2", "is for --mqtt"),
        ("--mqtt mqtt://127.0.0.1:1", "either --out"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(tmp_path, arguments, message):
    with pytest.raises(UserError, match=message):
        simulate(*arguments.split(), "--out", tmp_path / "plant.csv")
    assert list(tmp_path.iterdir()) == []


def test_the_help_names_every_scenario():
    assert re.findall(r"(?:[:,]| or) (\w+)", SCENARIO_HELP) == list(SCENARIOS)


def test_the_farm_is_written_at_its_period_with_its_faulty_meters(tmp_path):
    options = "--period 10s --duration 8h --bias farm/chp/power=-3%@5h --drift farm/chp/gas=24%"
    simulate("farm", *options.split(), "--out", tmp_path / "farm.csv")
    meters = (MeterFault("farm/chp/power", bias=-0.03, after=5 * HOUR), MeterFault("farm/chp/gas", drift=0.24))
    record = Simulation("farm", faults=Faults(meters=meters), period=MINUTE // 6).record(8 * HOUR)
    with read_files([tmp_path / "farm.csv"]) as history:
        for tag, expected in record.items():
            assert np.array_equal(history.read(tag), (expected.times, expected.values))


def test_pacing_is_never_early_and_resumes():
    simulation, began = Simulation("demo"), time.monotonic()
    whole = list(paced(simulation, 6000, 21 * MINUTE))
    assert time.monotonic() - began >= 0.2
    assert [[reading.tag for reading in readings] for readings in whole] == [list(TAGS)] * 21
    assert list(islice(paced(simulation, after=START + 9 * MINUTE), 11)) == whole[10:]


def test_pacing_waits_for_the_clock_until_stopped():
    stop, simulation = threading.Event(), Simulation("demo", start=wall_clock() - 5 * MINUTE)
    readings = list(paced(simulation, stop=stop, behind_clock=True, idle=stop.set))
    assert len(readings) >= 6
    assert readings[-1][0].time <= wall_clock()


@pytest.mark.parametrize("speed", [0.5, 1, 60, float("inf")])
def test_the_default_start_never_passes_the_clock(speed):
    assert start_in_the_past(speed, DAY) + DAY <= wall_clock() + DAY / speed


def test_full_speed_loses_nothing_behind_a_password(tmp_path, launch):
    (tmp_path / "secret").write_text("sesame\n")
    login = {"username": "plant", "password_file": str(tmp_path / "secret")}
    expected, heard = published(Simulation("trip"), 16 * HOUR), {}
    with Mosquitto(tmp_path, users={"plant": "sesame"}) as broker, listener(broker.url, **login) as connection:
        options = ["--start", iso(START), "--username", "plant", "--password-file", tmp_path / "secret"]
        process = launch("trip", "--mqtt", broker.url, "--speed", "max", *options)
        listen(connection, heard, len(expected))
        assert process.wait(120) == 0
    assert heard == expected
    assert f"confirmed {len(expected):,} readings" in process.stderr.read()


def test_an_endless_run_outlasts_a_broker_restart_and_stops_on_sigterm(tmp_path, launch):
    heard = {}
    with Mosquitto(tmp_path) as broker:
        options = ["--duration", "forever", "--start", iso(START), "--faults", "none"]
        with listener(broker.url) as connection:
            process = launch("steady", "--mqtt", broker.url, "--speed", 600, *options)
            listen(connection, heard, 27)
        broker.restart()
        with listener(broker.url) as connection:
            minutes = len(heard) // 9 + 10
            listen(connection, heard, 9 * minutes)
        process.send_signal(signal.SIGTERM)
        assert process.wait(120) == 0
    assert published(Simulation("steady", faults=NO_FAULTS), minutes * MINUTE).items() <= heard.items()


def test_a_run_that_catches_up_goes_on_in_real_time(tmp_path, launch):
    heard = {}
    with Mosquitto(tmp_path) as broker, listener(broker.url) as connection:
        process = launch("demo", "--mqtt", broker.url, "--speed", "max", "--start", "1h", "--duration", "forever")
        listen(connection, heard, 9 * 61)
        process.send_signal(signal.SIGTERM)
        assert process.wait(120) == 0
        listen(connection, heard, 0)
    assert max(datetime.fromisoformat(at) for _, at in heard) <= datetime.now(UTC)


def test_an_absent_broker_is_named(launch):
    process = launch("--mqtt", f"mqtt://127.0.0.1:{free_port()}")
    assert process.wait(120) == 2
    assert "check that the broker runs there" in process.stderr.read()
