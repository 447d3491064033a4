"""Where the simulated plant's readings go: a CSV file, or an MQTT broker."""

import json
import sys
import threading
import time
from pathlib import Path

from steadywatch.agent.connectors.mqtt.connection import Connection, connect
from steadywatch.agent.connectors.mqtt.handshake import BrokerError
from steadywatch.agent.connectors.mqtt.settings import MqttSettings
from steadywatch.agent.connectors.simulator.paced import paced
from steadywatch.agent.files.atomic import atomic_all
from steadywatch.agent.files.true_states import HEADER, stretches, truth_path
from steadywatch.agent.times import iso, wall_clock
from steadywatch.detectors.durations import SECOND
from steadywatch.sim import Simulation

CONFIRM_EVERY = 2_000  # readings: no more than this are sent again after a lost connection
RECONNECT_SECONDS = 300


def write_csv(simulation: Simulation, duration: int, path: Path, *, truth: bool) -> int:
    """Write a column a tag, and with `truth` the true states beside it. Returns the number of rows."""
    rows, tags = 0, simulation.tags
    with atomic_all([path, truth_path(path)] if truth else [path]) as drafts:
        states = [HEADER]
        with drafts[path].open("w", encoding="utf-8", newline="") as file:
            headings = (f"{name} [{tag.unit}]" if tag.unit else name for name, tag in tags.items())
            file.write(",".join(["time", *headings]) + "\n")
            for chunk in simulation.chunks(duration):
                times = next(iter(chunk.values())).times.tolist()
                columns = [map(str, signal.values.tolist()) for signal in chunk.values()]
                file.writelines(",".join(row) + "\n" for row in zip(map(iso, times), *columns, strict=True))
                rows += len(times)
                if truth:
                    states += (line for name in tags for line in stretches(name, chunk[name], tags[name].options))
        if truth:
            drafts[truth_path(path)].write_text("\n".join(states) + "\n", encoding="utf-8")
    return rows


class MqttPublisher:
    """Publishes each reading at QoS 1 on its tag's topic. After a lost connection it resends what wasn't confirmed."""

    def __init__(self, simulation: Simulation, broker: MqttSettings, stop: threading.Event):
        self.confirmed = 0
        self._simulation, self._broker, self._stop = simulation, broker, stop
        self._sent = 0
        self._sent_until: int | None = None
        self._confirmed_until: int | None = None
        self._last_heard = time.monotonic()

    def run(self, speed: float, duration: int | None, *, behind_clock: bool) -> None:
        warned_at = None
        while not self._stop.is_set():
            try:
                with connect(self._broker) as connection:
                    return self._publish(connection, speed, duration, behind_clock)
            except BrokerError as error:
                if not self.confirmed or time.monotonic() - self._last_heard > RECONNECT_SECONDS:
                    raise
                if warned_at != self.confirmed:
                    print(f"steadywatch: {error}; trying again", file=sys.stderr)
                warned_at = self.confirmed
                self._stop.wait(1)
        return None

    def _publish(self, connection: Connection, speed: float, duration: int | None, behind_clock: bool) -> None:
        def confirm() -> None:
            connection.flush()
            connection.exchange()  # the keep-alive, at slow speeds
            self.confirmed, self._confirmed_until = self._sent, self._sent_until
            self._last_heard = time.monotonic()

        self._sent, self._sent_until = self.confirmed, self._confirmed_until
        after, stop = self._confirmed_until, self._stop
        for readings in paced(
            self._simulation, speed, duration, after=after, stop=stop, behind_clock=behind_clock, idle=confirm
        ):
            stamp = iso(readings[0].time)
            # Without this, an agent takes old readings for a backlog, and shows none of their states as current.
            played = {} if abs(wall_clock() - readings[0].time) < 10 * SECOND else {"playback": True}
            for reading in readings:
                connection.send(reading.tag, json.dumps({"time": stamp, "value": reading.value} | played))
            self._sent, self._sent_until = self._sent + len(readings), readings[0].time
            if not self.confirmed or self._sent - self.confirmed >= CONFIRM_EVERY:
                confirm()
        confirm()
