"""Kill the agent at random moments while readings stream in, and compare all that arrives with a replay."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.figures import Figure, table
from tests.support.agents import AgentProcess, Listener, mqtt_settings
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
from tests.support.servers import InfluxDB, Mosquitto

MINUTES_A_KILL = 70


def survive(kills: int, seed: int = 0) -> list[Figure]:
    readings = plant_readings(kills * MINUTES_A_KILL)
    with tempfile.TemporaryDirectory() as name, Mosquitto(name) as broker, InfluxDB(name) as influxdb:
        replayed = replay(Path(name), readings)
        settings = mqtt_settings(broker) + influx_settings(influxdb) + PLANT
        with Listener(broker) as listener, AgentProcess(name, settings) as agent:
            publish_through_kills(broker, agent, readings, kills, seed)
            faults = settle(lambda: mqtt_faults(listener, replayed) + influx_faults(influxdb, replayed))
            repeats = sum(len(listener.messages(f"live/{tag}")) for tag in replayed.labels) - len(readings)
            damaged = len(list(agent.state_dir.glob("damaged-*")))
    return [
        Figure(
            f"{kills} times `kill -9` over {len(readings):,} readings, to MQTT and InfluxDB",
            "`replay`'s live and final labels, periods and unit periods",
            f"{len(faults)} missing or different, {damaged} damaged states; {repeats:,} live labels came again"
            + "".join(f"; {fault}" for fault in faults[:3]),
            "none missing or different",
            not faults and not damaged,
        )
    ]


def measure(quick: bool) -> list[Figure]:
    return survive(5 if quick else 100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    figures = survive(**vars(parser.parse_args()))
    print(table(figures))
    raise SystemExit(not figures[0].met)
