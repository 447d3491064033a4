"""Calls an address while the agent's loop turns. The service there rings when the calls stop."""

import time
from collections.abc import Sequence
from http.client import HTTPException
from urllib.request import urlopen

from steadywatch.agent.connectors.notify.settings import HeartbeatSettings
from steadywatch.agent.errors import UserError
from steadywatch.agent.ports import Accepted, Host, News, Outcome, Sink
from steadywatch.agent.state.outbox import Outbox
from steadywatch.agent.threads import ThreadedDrain
from steadywatch.detectors.durations import SECOND

TIMEOUT_SECONDS = 10


class Pulse(Sink):
    """It has no records: an old beat would say nothing."""

    def __init__(self, settings: HeartbeatSettings) -> None:
        self._settings = settings

    def probe(self) -> None:
        self._settings.verify()
        try:
            urlopen(self._settings.url(), timeout=TIMEOUT_SECONDS).close()
        except (OSError, ValueError, HTTPException) as error:  # its text may quote the address
            cause = f"status {code}" if (code := getattr(error, "code", None)) else "no answer"
            raise UserError(f"the heartbeat got {cause}: check its address, and this machine's network") from None

    def encode(self, news: Sequence[News]) -> list[bytes]:
        return []

    def write(self, records: Sequence[bytes]) -> Outcome:
        return Accepted()

    def close(self) -> None:
        """Each beat has a connection of its own."""


class Heartbeat(ThreadedDrain):
    def __init__(self, settings: HeartbeatSettings, host: Host) -> None:
        super().__init__(Pulse(settings), Outbox(host.store, settings.TABLE))
        self._every, self._due = settings.every / SECOND, 0.0

    def _next_batch(self) -> list[bytes] | None:
        if (now := time.monotonic()) < self._due:
            return None
        self._due = now + self._every
        return []
