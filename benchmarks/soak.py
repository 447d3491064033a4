"""A simulated year through a real agent process and Mosquitto, watching its memory and its disk."""

import argparse
import heapq
import tempfile
import time
from contextlib import closing
from itertools import repeat
from operator import itemgetter

import numpy as np

from benchmarks.figures import Figure, table
from benchmarks.processes import memory_mb, written_bytes
from benchmarks.traffic import Traffic, packets
from steadywatch.detectors.durations import DAY
from steadywatch.sim import TAGS, Simulation
from tests.support.agents import AgentProcess
from tests.support.plant_runs import PLANT
from tests.support.servers import Mosquitto

THREE_TAGS = [f"plant/reformer/{name}" for name in ("biogas", "furnace", "syngas")]
LOOKS = 100
FLAT = 1.1  # the last quarter's peak over the second's; the first fills the buffers


def _readings(days: int, tags: list[str]) -> list[tuple[str, int, float]]:
    """Steady running, with a trip every few days, and the sensors' faults."""
    start = (time.time_ns() // 1000 // DAY - days - 1) * DAY
    record = Simulation("operation", start=start).record(days * DAY)
    series = [zip(repeat(tag), record[tag].times.tolist(), record[tag].values.tolist()) for tag in tags]
    return list(heapq.merge(*series, key=itemgetter(1)))


def soak(days: int, tags: list[str]) -> list[Figure]:
    readings = _readings(days, tags)
    source, memory, disk = packets(readings), [], []
    with tempfile.TemporaryDirectory() as folder, Mosquitto(folder) as broker:
        settings = f'[mqtt]\nurl = "{broker.url}"\n[[mqtt.subscribe]]\ntopic = "plant/#"\n{PLANT}'
        with closing(Traffic(broker.host, broker.port)) as traffic, AgentProcess(folder, settings) as agent:
            for look in range(LOOKS):
                traffic.run(source, len(readings) * (look + 1) // LOOKS - len(readings) * look // LOOKS)
                memory.append(memory_mb(agent.process.pid))
                disk.append(agent.metric("state_bytes") / 1e6)
            written = written_bytes(agent.process.pid)
    work = f"{days} simulated days of {len(tags)} tags through Mosquitto, {len(readings):,} readings"
    figures = []
    for what, seen in (("memory", memory), ("state on disk", disk)):
        peaks = [max(quarter) for quarter in np.array_split(seen, 4)]
        measured = f"peak by quarter: {', '.join(f'{peak:.1f}' for peak in peaks)} MB"
        figures.append(Figure(f"{work}: {what}", "", measured, "flat, within 10%", bool(peaks[3] <= FLAT * peaks[1])))
    return [*figures, Figure(f"{work}: written to disk", "", f"{written / len(readings):.0f} bytes a reading")]


def measure(quick: bool) -> list[Figure]:
    return soak(40 if quick else 365, THREE_TAGS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--all-tags", action="store_true", help="the whole plant, which takes three times as long")
    arguments = parser.parse_args()
    print(table(soak(arguments.days, list(TAGS) if arguments.all_tags else THREE_TAGS)))
