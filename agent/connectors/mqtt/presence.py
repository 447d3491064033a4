"""`PREFIX/status`. `online` is said again and again, so that it can expire when the agent and its broker both die."""

import math
import time

from steadywatch.agent.connectors.mqtt.connection import Connection
from steadywatch.agent.logs import log
from steadywatch.agent.losses import Losses
from steadywatch.detectors.durations import SECOND

ONLINE, OFFLINE = b"online", b"offline"
SHORTEST_LIFE = 3
_REMINDER_SECONDS = 600.0


class Presence:
    """It listens to the topic too: an `online` that it didn't say is another agent's."""

    def __init__(self, topic: str, keepalive: int, losses: Losses) -> None:
        self.topic, self._losses = topic, losses
        self.lifetime = max(math.ceil(1.5 * keepalive / SECOND), SHORTEST_LIFE)  # as long as a will may take
        self._published_at = self._rival_at = self._reported_at = -math.inf
        self._echoes = 0

    @property
    def problem(self) -> str:
        if time.monotonic() - self._rival_at > self.lifetime:
            return ""
        return f"another agent publishes {self.topic}, so each overwrites the other: give each its own mqtt.prefix"

    @property
    def due(self) -> bool:
        return time.monotonic() - self._published_at >= self.lifetime / 2

    def reconnected(self) -> None:
        self._published_at, self._echoes = -math.inf, 0

    def publish(self, connection: Connection, online: bool) -> int:
        self._published_at = time.monotonic() if online else -math.inf
        self._echoes += online
        return connection.publish(self.topic.encode(), ONLINE if online else OFFLINE, True, self.lifetime * online)

    def refused(self, cause: str) -> None:
        self._echoes = 0
        log.error("the broker refused %s (%s): check its access list", self.topic, cause)

    def listen(self, connection: Connection) -> bool:
        """Whether a rival has just appeared, which may have withdrawn our states."""
        known = bool(self.problem)
        for message in connection.salvage():
            if message.retain:
                continue
            if message.payload != ONLINE:  # a rival's farewell, or the late will of our last connection
                self._published_at = -math.inf
            elif self._echoes:
                self._echoes -= 1
            else:
                self._rival_at = time.monotonic()
        if not (problem := self.problem):
            return False
        if time.monotonic() - self._reported_at > _REMINDER_SECONDS:
            self._reported_at = time.monotonic()
            self._losses.report("shared_prefix", problem)
        if not known:
            self._published_at = -math.inf  # so that it learns of us at once
        return not known
