"""A source and a drain for code that waits for its peer. That code runs on a thread of its own."""

import queue
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from steadywatch.agent.decoded import Decoded, Reading
from steadywatch.agent.errors import UserError
from steadywatch.agent.logs import log
from steadywatch.agent.ports import Accepted, Drain, News, Outcome, Refused, Retry, Sink, Source, Status
from steadywatch.agent.state.outbox import Outbox

READINGS_A_TURN = 500
CLOSING_SECONDS = 2.0
RECORDS_A_WRITE = 5_000
PAUSE_SECONDS = 0.1  # between small writes
LONGEST_PAUSE_SECONDS = 15.0


# Called with the time of the latest stored reading, after which it resumes, and with the event that ends it.
Readings = Callable[[int | None, threading.Event], Iterator[Sequence[Reading]]]


class ThreadedSource(Source):
    """`work` calls `put`, keeps `connected` and `problem` true, and returns once `stopping` is set.

    If it returns sooner, the source has finished. If it raises, the agent ends.
    """

    def __init__(self, work: Callable[["ThreadedSource"], None], name: str) -> None:
        self.connected: bool | None = None
        self.problem = ""
        self.stopping = threading.Event()
        self._finished = False
        self._queue: queue.Queue[Decoded | Exception | None] = queue.Queue(maxsize=256)
        self._bell, self._ringer = socket.socketpair()
        self._bell.setblocking(False)
        self._ringer.setblocking(False)
        self._thread = threading.Thread(target=self._run, args=(work,), name=name, daemon=True)
        self._thread.start()

    def _run(self, work: Callable[["ThreadedSource"], None]) -> None:
        try:
            work(self)
            self.put(None)
        except Exception as error:
            self.put(error)

    def put(self, item: Decoded | Exception | None) -> None:
        """Waits while the agent is behind."""
        while not self.stopping.is_set():
            with suppress(queue.Full):
                self._queue.put(item, timeout=0.1)
                break
        with suppress(OSError):
            self._ringer.send(b".")

    @property
    def is_read(self) -> bool:
        """Whether the agent has taken all that was put."""
        return self._queue.empty()

    def read(self) -> Iterator[Decoded]:
        with suppress(BlockingIOError):
            self._bell.recv(4096)
        count = 0
        while count < READINGS_A_TURN and not self._queue.empty():
            if isinstance(item := self._queue.get(), Exception):
                raise item
            self._finished = item is None
            if item:
                count += len(item.readings) or 1
                yield item

    def status(self) -> Status:
        return Status(self.connected, not self._queue.empty(), [self._bell], self.problem, finished=self._finished)

    def acknowledge(self) -> None:
        """Nobody waits for it: each tag's latest time says where to resume."""

    def pause(self) -> None:
        """The queue fills, and `put` waits."""

    def close(self) -> None:
        self.stopping.set()
        self._thread.join(CLOSING_SECONDS)
        self._bell.close()
        self._ringer.close()


def playing(readings: Readings, latest: Iterable[int | None]) -> ThreadedSource:
    """A series of readings as a source. It resumes after the last of its tags' `latest` times."""
    after = max(filter(None, latest), default=None)

    def work(source: ThreadedSource) -> None:
        source.connected = True
        for batch in readings(after, source.stopping):
            source.put(Decoded(batch, playback=True))
            if source.stopping.is_set():
                return

    return ThreadedSource(work, "readings")


class ThreadedDrain(Drain):
    keeps_history = True

    def __init__(self, sink: Sink, outbox: Outbox) -> None:
        self.outbox, self._sink = outbox, sink
        self._batches: queue.SimpleQueue[list[bytes] | None] = queue.SimpleQueue()
        self._outcomes: queue.SimpleQueue[Outcome] = queue.SimpleQueue()
        self._writing_until: int | None = None
        self._next_write = 0.0
        self._pause = PAUSE_SECONDS
        self._problem = ""
        self._connected = False
        threading.Thread(target=self._write_batches, name=outbox.sink, daemon=True).start()

    def _write_batches(self) -> None:
        while (batch := self._batches.get()) is not None:
            try:
                if not batch:
                    self._sink.probe()
                self._outcomes.put(self._sink.write(batch) if batch else Accepted())
            except UserError as error:
                self._outcomes.put(Retry(str(error)))
            except Exception as error:  # a dead thread would look like a slow peer for ever
                self._outcomes.put(Retry(f"unexpected {type(error).__name__}"))
        self._sink.close()

    def add(self, news: Sequence[News]) -> None:
        self.outbox.add(self._sink.encode(news))

    def pump(self, *, until_confirmed: bool = False) -> None:
        outbox = self.outbox
        if self._writing_until is not None:
            if self._outcomes.empty():
                return
            self._take(self._outcomes.get(), self._writing_until)
            self._writing_until = None
        full = self._connected and outbox.end - outbox.done >= RECORDS_A_WRITE
        if full or time.monotonic() >= self._next_write:
            self._next_write = time.monotonic() + PAUSE_SECONDS
            if (batch := self._next_batch()) is not None:
                self._writing_until = outbox.done + len(batch)
                self._batches.put(batch)

    def _next_batch(self) -> list[bytes] | None:
        """None while there is nothing to do. An empty one probes the peer."""
        outbox = self.outbox
        return outbox.read(outbox.done, RECORDS_A_WRITE) if outbox.end > outbox.done or not self._connected else None

    def _delivered(self) -> None:
        """The peer has taken a batch."""

    def _take(self, outcome: Outcome, stop: int) -> None:
        if isinstance(outcome, Retry):
            if outcome.problem != self._problem:
                log.warning("%s: %s. Its results wait in the outbox", self.outbox.sink, outcome.problem)
            self._connected, self._problem = False, outcome.problem
            self._pause = min(2 * self._pause, LONGEST_PAUSE_SECONDS)
            self._next_write = time.monotonic() + max(self._pause, outcome.after)
            return
        if not self._connected:
            log.info("%s: connected", self.outbox.sink)
        self._connected, self._problem, self._pause = True, "", PAUSE_SECONDS
        if stop > self.outbox.done:
            self._delivered()
        if isinstance(outcome, Refused):
            self._problem = outcome.problem
            self.outbox.confirm(stop, outcome.records, outcome.problem)
        else:
            self.outbox.confirm(stop)

    def status(self) -> Status:
        return Status(self._connected, problem=self._problem)

    def close(self) -> None:
        self._batches.put(None)
