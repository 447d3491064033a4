"""Load for the MQTT benchmarks, on plain sockets: a full client would take the processor from what is measured."""

import itertools
import json
import select
import socket
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from steadywatch.agent.times import iso
from steadywatch.detectors.durations import MINUTE
from steadywatch.sim import START

RESULTS = b"steadywatch/live/"
PATIENCE_SECONDS = 120


class Timings(NamedTuple):
    """For each message, when it was published and when its result arrived. Results come in the messages' order."""

    sent: np.ndarray
    answered: np.ndarray


def _text(text: bytes) -> bytes:
    return len(text).to_bytes(2) + text


def _packet(kind: int, body: bytes) -> bytes:
    assert len(body) < 128, "the length must fit one byte"
    return bytes([kind, len(body)]) + body


def packets(readings: Iterable[tuple[str, int, float]]) -> Iterator[bytes]:
    """A QoS 1 message for each (tag, time, value)."""
    for number, (tag, when, value) in enumerate(readings):
        payload = json.dumps({"time": iso(when), "value": round(value, 4)}).encode()
        yield _packet(0x32, _text(tag.encode()) + (number % 65_535 + 1).to_bytes(2) + payload)


def noisy_tags(tags: int) -> Iterator[tuple[str, int, float]]:
    """Without end: each tag in turn, a reading a minute, with a step now and then."""
    noise = np.random.default_rng(0)
    levels = noise.uniform(50, 500, tags)
    for when in itertools.count(START, MINUTE):
        levels *= np.where(noise.random(tags) < 0.003, 1.05, 1)
        for tag, value in enumerate(noise.normal(levels, 0.002 * levels).tolist()):
            yield f"plant/tag{tag:05}", when, value


class Traffic:
    def __init__(self, host: str, port: int) -> None:
        self._publisher, self._subscriber = self._connect(host, port), self._connect(host, port)
        self._subscriber.sendall(_packet(0x82, b"\0\1" + _text(RESULTS + b"#") + b"\0"))
        self._subscriber.recv(5)
        self._tail = b""

    @staticmethod
    def _connect(host: str, port: int) -> socket.socket:
        connection = socket.create_connection((host, port))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.sendall(_packet(0x10, _text(b"MQTT") + b"\4\2\0\0" + _text(b"")))
        assert connection.recv(4) == b"\x20\2\0\0"
        return connection

    def _results(self, timeout: float) -> int:
        ready = select.select([self._publisher, self._subscriber], [], [], timeout)[0]
        if self._publisher in ready:
            self._publisher.recv(1 << 20)
        if self._subscriber not in ready:
            return 0
        data = self._tail + self._subscriber.recv(1 << 20)
        self._tail = data[1 - len(RESULTS) :]
        return data.count(RESULTS)

    def run(self, source: Iterator[bytes], count: int, rate: float | None = None, ahead: int = 1_000) -> Timings:
        """Publish at `rate` a second or, without one, as fast as results come, `ahead` of them."""
        batch = list(itertools.islice(source, count))
        timings = Timings(np.zeros(count), np.zeros(count))
        sent = answered = 0
        began = progress = time.monotonic()
        while answered < count:
            now = time.monotonic()
            due = min(int((now - began) * rate) + 1 if rate else answered + ahead, count)
            if due > sent:
                timings.sent[sent:due] = now
                self._publisher.sendall(b"".join(batch[sent:due]))
                sent = due
            if not rate:
                time.sleep(0.005)
            if results := self._results(0.0005 if rate else 0.1):
                progress = timings.answered[answered : answered + results] = time.monotonic()
                answered += results
            elif now - progress > PATIENCE_SECONDS:
                raise RuntimeError(f"only {answered} of {count} results arrived")
        return timings

    def close(self) -> None:
        self._publisher.close()
        self._subscriber.close()
