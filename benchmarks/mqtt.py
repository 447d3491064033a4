"""`steadywatch run` through Mosquitto, QoS 1 in and out, against a bare paho client that republishes each message."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.figures import Figure, table
from benchmarks.processes import memory_mb, processor_seconds, written_bytes
from benchmarks.traffic import Traffic, noisy_tags, packets
from tests.support.agents import AgentProcess
from tests.support.servers import Mosquitto

BARE_CLIENT = """
import sys
from paho.mqtt.client import CallbackAPIVersion, Client
client = Client(CallbackAPIVersion.VERSION2)
client.on_connect = lambda *_: client.subscribe("plant/#", 1)
client.on_subscribe = lambda *_: print(flush=True)
client.on_message = lambda _c, _d, message: client.publish("steadywatch/live/" + message.topic, message.payload, 1)
client.connect(sys.argv[1], int(sys.argv[2]))
client.loop_forever()
"""
SOURCE = '[mqtt]\nurl = "{}"\n[[mqtt.subscribe]]\ntopic = "plant/#"\n'
SETTINGS = SOURCE + '[defaults]\nwindow = "90min"\n'
BATCH = 100_000  # messages, which are made before any is sent
ROUNDS = 3
WARM_UP = 140  # readings a tag: every window is full, and every forest grown


class Subject(NamedTuple):
    traffic: Traffic
    source: Iterator[bytes]
    pid: int
    agent: AgentProcess | None = None

    def rate(self, count: int) -> tuple[float, float]:
        """Messages a second, and microseconds of processor time a message."""
        before = processor_seconds(self.pid)
        sent, answered = self.traffic.run(self.source, count)
        return count / (answered[-1] - sent[0]), (processor_seconds(self.pid) - before) / count * 1e6

    def delay_ms(self, seconds: int) -> float:
        sent, answered = self.traffic.run(self.source, 1_000 * seconds, rate=1_000)
        return float(np.percentile(answered - sent, 99)) * 1e3


@contextmanager
def running_broker() -> Iterator[tuple[Mosquitto, Traffic]]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Mosquitto(Path(folder)) as broker,
        closing(Traffic(broker.host, broker.port)) as traffic,
    ):
        yield broker, traffic


@contextmanager
def _bare_client(tags: int) -> Iterator[Subject]:
    with running_broker() as (broker, traffic):
        command = [sys.executable, "-c", BARE_CLIENT, broker.host, str(broker.port)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            try:
                assert process.stdout
                process.stdout.readline()
                yield Subject(traffic, packets(noisy_tags(tags)), process.pid)
            finally:
                process.kill()


@contextmanager
def _agent(tags: int) -> Iterator[Subject]:
    with (
        running_broker() as (broker, traffic),
        AgentProcess(broker.folder / "agent", SETTINGS.format(broker.url)) as agent,
    ):
        yield Subject(traffic, packets(noisy_tags(tags)), agent.process.pid, agent)


def against_bare_client(tags: int, count: int, seconds: int) -> list[Figure]:
    with _bare_client(tags) as bare, _agent(tags) as agent:
        agent.rate(WARM_UP * tags)
        rounds = [(bare.rate(count), agent.rate(count)) for _ in range(ROUNDS)]
        (bare_rate, bare_cost), (rate, cost) = np.median(rounds, axis=0)
        bare_delay, written = bare.delay_ms(seconds), written_bytes(agent.pid)
        delay = agent.delay_ms(seconds)
        written = written_bytes(agent.pid) - written
    return [
        Figure(
            f"`run` through Mosquitto, QoS 1 in and out, {tags:,} tags",
            f"a bare paho client that republishes: {bare_rate:,.0f} messages/s, {bare_cost:.0f} µs of CPU each",
            f"{rate / bare_rate:.0%} of its rate: {rate:,.0f} messages/s, {cost:.0f} µs of CPU each",
            "at least 300%",
            bool(rate >= 3 * bare_rate),
        ),
        Figure(
            "Delay from publish to label at 1,000 messages/s, 99th percentile",
            f"the same client: {bare_delay:.1f} ms",
            f"{delay:.1f} ms",
            "within 50 ms of it",
            delay <= bare_delay + 50,
        ),
        Figure("Disk writes at 1,000 messages/s, between snapshots", "", f"{written / seconds / 1e3:.0f} KB/s"),
    ]


def under_load(subject: Subject, work: str, count: int, most_mb: int, longest_pause: float) -> list[Figure]:
    """Send `count` messages as fast as they are answered."""
    pause, before = 0.0, processor_seconds(subject.pid)
    for first in range(0, count, BATCH):
        sent, answered = subject.traffic.run(subject.source, min(BATCH, count - first))
        pause = max(pause, float(np.diff(answered, prepend=sent[0]).max()))
    cost = (processor_seconds(subject.pid) - before) / count * 1e6
    assert subject.agent
    subject.agent.metric("steadywatch_samples_total")
    memory = memory_mb(subject.pid, peak=True)
    return [
        Figure(f"{work}: peak memory", "", f"{memory:.0f} MB", f"under {most_mb:,} MB", memory < most_mb),
        Figure(
            f"{work}: longest pause in the labels",
            "",
            f"{pause:.2f} s, at {cost:.0f} µs of CPU a message",
            f"at most {longest_pause} s",
            pause <= longest_pause,
        ),
    ]


def many_tags(tags: int, each: int, most_mb: int) -> list[Figure]:
    with _agent(tags) as subject:
        work = f"`run` with {tags:,} tags, window of 90, {each} readings each"
        return under_load(subject, work, tags * each, most_mb, 0.5)


def measure(quick: bool) -> list[Figure]:
    if quick:
        return against_bare_client(100, 5_000, 3) + many_tags(200, WARM_UP, 1_000)
    # After 2.2 million readings the journal is full, and the snapshots have begun.
    return against_bare_client(1_000, 50_000, 15) + many_tags(10_000, 220, 1_000)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small sizes")
    print(table(measure(parser.parse_args().quick)))
