"""A connection to the broker that is made, and made again, without holding up its user."""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from steadywatch.agent.connectors.mqtt.connection import Connection
from steadywatch.agent.connectors.mqtt.handshake import BrokerError
from steadywatch.agent.errors import UserError
from steadywatch.agent.logs import log

FIRST_PAUSE_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 5.0
SHORT_LIFE_SECONDS = 10.0
SHORT_LIVES = 3


class Link:
    """`dial` runs on a thread of its own. The connection that it returns belongs to the caller of `arrived`."""

    def __init__(self, purpose: str, dial: Callable[[], Connection]) -> None:
        self.connection: Connection | None = None
        self.problem = ""
        self._tried = False
        self._changed_at = time.monotonic()
        self._purpose, self._dial = purpose, dial
        self._pause = 0.0
        self._short_lives = 0
        self._dialling = False
        self._answers: queue.SimpleQueue[Connection | str] = queue.SimpleQueue()
        self._closed = threading.Event()

    @property
    def connected(self) -> bool | None:
        """None until the first attempt has ended, well or badly."""
        return self.connection is not None if self._tried else None

    def arrived(self) -> Connection | None:
        """While there is no connection: work towards one, and return it when it is new."""
        if not self._dialling:
            self._dialling = True
            threading.Thread(target=self._attempt, args=(self._pause,), name=self._purpose, daemon=True).start()
        if self._answers.empty():
            return None
        answer = self._answers.get()
        self._dialling, self._tried = False, True
        self._pause = min(max(2 * self._pause, FIRST_PAUSE_SECONDS), LONGEST_PAUSE_SECONDS)
        if isinstance(answer, str):
            if answer != self.problem:
                log.warning("%s: %s. Trying until it works", self._purpose, answer)
            self.problem, self._short_lives = answer, 0
            return None
        log.info("%s: connected to %s with MQTT %s", self._purpose, answer.address, answer.version)
        self.connection, self.problem, self._changed_at = answer, "", time.monotonic()
        return answer

    def _attempt(self, pause: float) -> None:
        if self._closed.wait(pause):
            return
        try:
            self._answers.put(self._dial())
        except UserError as error:
            self._answers.put(str(error))
        except Exception as error:  # a dead thread would look like a slow broker for ever
            self._answers.put(f"unexpected {error!r}")
        if self._closed.is_set():
            self._hang_up_on_latecomer()

    def _hang_up_on_latecomer(self) -> None:
        with suppress(queue.Empty):
            if isinstance(answer := self._answers.get_nowait(), Connection):
                answer.abandon()

    @property
    def contested(self) -> bool:
        """Whether the broker keeps taking us and throwing us off, as it does while another client has our id."""
        lived = time.monotonic() - self._changed_at
        return self._short_lives >= SHORT_LIVES and lived < SHORT_LIFE_SECONDS

    def lose(self, cause: BrokerError | str, occasion: str = "") -> None:
        """A `cause` that is text is our own doing. That, or an `occasion`, is no reason to wait before the next try."""
        if self.connection is None:
            return
        self.connection.abandon()
        now = time.monotonic()
        if now - self._changed_at < SHORT_LIFE_SECONDS and isinstance(cause, BrokerError) and not occasion:
            self._short_lives += 1
        else:
            self._short_lives, self._pause = 0, FIRST_PAUSE_SECONDS
        self.connection, self._changed_at, self.problem = None, now, f"{cause} {occasion}".rstrip()
        if self.contested:
            self.problem += ", again soon after connecting: check that no other program has this agent's client id"
        log.warning("%s: %s", self._purpose, self.problem)

    def close(self) -> None:
        self._closed.set()
        self._hang_up_on_latecomer()
        if self.connection:
            self.connection.close()
            self.connection = None
