"""A simulated year through a real agent process and Mosquitto, watching its memory and its disk."""

import argparse
import tempfile
import time

from benchmarks.figures import Figure, table
from benchmarks.processes import memory_mb, written_bytes
from steadywatch.sim import TAGS
from tests.support.agents import AgentProcess
from tests.support.plant_runs import PLANT
from tests.support.servers import Mosquitto

FLAT = 1.1  # the last quarter's peak over the second's; the first fills the buffers


def soak(days: int, mqtt: bool = True) -> list[Figure]:
    plant = f'[simulator]\nscenario = "operation"\nspeed = 1e12\nduration = "{days}d"\n{PLANT}'
    seen: list[tuple[float, float, float, int]] = []
    with tempfile.TemporaryDirectory() as folder, Mosquitto(folder) as broker:
        output = f'[mqtt]\nurl = "{broker.url}"\n' if mqtt else ""
        with AgentProcess(folder, plant + output) as agent:
            while agent.process.poll() is None:
                count, size = agent.metric("readings_total"), agent.metric("state_bytes")
                if count and size and agent.metric("healthy"):
                    seen.append((count, memory_mb(agent.process.pid), size / 1e6, written_bytes(agent.process.pid)))
                time.sleep(min(days / 200, 1))
            assert agent.process.returncode == 0, agent.log
    total = days * 24 * 60 * len(TAGS)
    quarters = [[row for row in seen if number <= 4 * row[0] / total < number + 1] for number in range(4)]
    work = f"{days} simulated days, {len(TAGS)} tags, about {total / 1e6:.1f} million readings"
    figures = []
    for what, column in (("memory", 1), ("state on disk", 2)):
        peaks = [max(row[column] for row in quarter) for quarter in quarters]
        measured = f"peak by quarter: {', '.join(f'{peak:.1f}' for peak in peaks)} MB"
        figures.append(Figure(f"{work}: {what}", "", measured, "flat, within 10%", peaks[3] <= FLAT * peaks[1]))
    return [*figures, Figure(f"{work}: written to disk", "", f"{seen[-1][3] / seen[-1][0]:.0f} bytes a reading")]


def measure(quick: bool) -> list[Figure]:
    return soak(20 if quick else 365)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--no-mqtt", dest="mqtt", action="store_false", help="publish nothing")
    print(table(soak(**vars(parser.parse_args()))))
