"""Decides when a receiver's waiting alerts go out, and whether one by one or as a summary."""

import queue
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

from steadywatch.agent.connectors.notify.settings import NotifySettings
from steadywatch.agent.connectors.notify.sink import DIGEST, NotifySink, alert_of
from steadywatch.agent.connectors.notify.weekly import Weekly
from steadywatch.agent.ports import LATE, Host, News
from steadywatch.agent.state.outbox import Outbox
from steadywatch.agent.threads import ThreadedDrain
from steadywatch.agent.times import wall_clock
from steadywatch.detectors.events import Sample

# Times are in seconds.
QUIET = 2.0  # with no new alert, before any is sent. By then they are committed, and a kill won't raise them anew.
LONGEST_GATHER = 20.0
FLOOD = 3  # more alerts than this at once are one summary
BURST, BURST_WITHIN, AFTER_BURST = 12, 600.0, 120.0  # after so many messages so quickly, one summary that often
BACKLOG_QUIET, LONGEST_BACKLOG = 5.0, 300.0


class NotifyDrain(ThreadedDrain):
    def __init__(self, settings: NotifySettings, host: Host) -> None:
        super().__init__(NotifySink(settings, host), Outbox(host.store, settings.name))
        self._weekly = Weekly(settings.name, host) if settings.digest else None
        self._first = self._newest = time.monotonic()  # when the alerts that wait were added
        self._old_reading_at = self._first  # a backlog may be on its way
        self._sent: deque[float] = deque(maxlen=BURST)

    def add(self, news: Sequence[News]) -> None:
        now, outbox, end = time.monotonic(), self.outbox, self.outbox.end
        super().add(news)
        if outbox.end > end:
            self._first, self._newest = now if outbox.done == end else self._first, now
        last = next((it for it in reversed(news) if isinstance(it, Sample)), None)
        if last and last.time < wall_clock() - LATE:
            self._old_reading_at = now

    def _next_batch(self) -> list[bytes] | None:
        if self._weekly and (until := self._weekly.take_due()):
            self.outbox.add([DIGEST + b"%d" % until])
        now, records = time.monotonic(), super()._next_batch()
        if not records or records[0].startswith(DIGEST):
            return records and records[:1]
        records = list(takewhile(lambda record: not record.startswith(DIGEST), records))
        alerts, waited = list(map(alert_of, records)), now - self._first
        backlog = all(alert.late for alert in alerts)
        bursting = len(self._sent) == BURST and now - self._sent[0] < BURST_WITHIN
        if (
            (now - self._newest < QUIET and waited < LONGEST_GATHER)
            or (backlog and now - self._old_reading_at < BACKLOG_QUIET and waited < LONGEST_BACKLOG)
            or (bursting and now - self._sent[-1] < AFTER_BURST)
        ):
            return None
        distinct = len({(alert.key, alert.start) for alert in alerts})
        return records if bursting or distinct > (1 if alerts[0].late else FLOOD) else records[:1]

    def settle(self, seconds: float) -> None:
        if self._writing_until is not None:
            with suppress(queue.Empty):
                self._take(self._outcomes.get(timeout=seconds), self._writing_until)

    def _delivered(self) -> None:
        self._sent.append(time.monotonic())
        self.outbox.urgent = True
