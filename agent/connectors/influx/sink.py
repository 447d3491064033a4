"""The InfluxDB sink. It returns only when the server has answered for every line."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from steadywatch.agent.connectors.influx.http import NO_ANSWER, RESET, Answer, InfluxHttp
from steadywatch.agent.connectors.influx.lines import BATCH, event_lines
from steadywatch.agent.connectors.influx.settings import InfluxSettings
from steadywatch.agent.errors import UserError
from steadywatch.agent.ports import Accepted, News, Outcome, Refused, Retry
from steadywatch.detectors.durations import SECOND

MOST_SPLITS = 50
_PAUSES = (0.5, 1.0, 2.0, 4.0)
_FIRST_BATCH = 500  # lines: five seconds at 256 kbit/s
_ABOUT_LINES = re.compile(
    "partial write|unable to parse|line protocol|type (conflict|mismatch)|column type|(beyond|outside).*retention",
    re.IGNORECASE,
)
_NOTHING_SENT = re.compile("requires points|no data|empty", re.IGNORECASE)


class InfluxSink:
    """`unit_of` gives a tag's engineering unit. Raises UserError if a secret can't be read; connects only to write."""

    def __init__(self, settings: InfluxSettings, unit_of: Callable[[str], str] = lambda _tag: "") -> None:
        self._http = InfluxHttp(settings)
        self._unit_of = unit_of
        self._timeout = settings.timeout / SECOND
        self._most_lines = _FIRST_BATCH
        self._settled: list[bytes] = []  # the start of a batch that had to be kept, which need not travel again
        self._refused: list[bytes] = []
        self._refusal = ""

    def encode(self, news: Sequence[News]) -> list[bytes]:
        return event_lines(news, self._unit_of)

    def write(self, records: Sequence[bytes]) -> Outcome:
        """Halve a batch that is too large, or that has bad lines, until the rest is in."""
        if list(records[: len(self._settled)]) != self._settled or not self._settled:
            self._settled, self._refused, self._refusal = [], [], ""
        waiting, splits = [records[len(self._settled) :]], 0
        while waiting and (batch := waiting.pop()):
            if len(batch) > self._most_lines:
                waiting.append(batch[self._most_lines :])
                batch = batch[: self._most_lines]
            answer = self._post(batch)
            if not answer.ok:
                if not (answer.status == 413 or _blames_lines(answer) or (answer.status == RESET and len(batch) > 1)):
                    return self._retry(answer)
                # After a partial write the good lines are in, so searching only narrows what is set aside.
                if len(batch) > 1 and not (splits >= MOST_SPLITS and "partial write" in answer.message):
                    splits += 1
                    waiting += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
                    continue
                self._refused += batch
                self._refusal = self._refusal or f"InfluxDB refused points with {answer.status} ({answer.message})"
            self._settled += batch
        self._settled = []
        return Refused(self._refused, self._refusal) if self._refused else Accepted()

    def _post(self, batch: Sequence[bytes]) -> Answer:
        """Requests shrink and grow to what the link carries well within the timeout."""
        began = time.monotonic()
        answer = self._http.write(b"\n".join(batch))
        share = (time.monotonic() - began) / self._timeout
        if share > 0.6:
            self._most_lines = max(1, len(batch) // 4)
        elif answer.ok and share < 0.3:
            self._most_lines = min(max(self._most_lines, 2 * len(batch)), BATCH)
        return answer

    def write_all(self, lines: Sequence[bytes]) -> None:
        """For a command that someone waits on: ride out a short hitch, and otherwise raise UserError."""
        outcome = self.write(lines)
        for pause in _PAUSES:
            if not isinstance(outcome, Retry):
                break
            time.sleep(max(pause, min(outcome.after, 60.0)))
            outcome = self.write(lines)
        if isinstance(outcome, Refused):
            cure = "use a bucket that keeps data this old, and whose fields of these names have no other type"
            raise UserError(f"{outcome.problem}: {cure}")
        if isinstance(outcome, Retry):
            raise UserError(outcome.problem)

    def probe(self) -> None:
        """Try the address, the token and the bucket with a write of no points. Raises UserError."""
        answer = self._http.write(b"")
        if not (answer.ok or (answer.status == 400 and _NOTHING_SENT.search(answer.message))):
            raise UserError(self._http.explain(answer))

    def close(self) -> None:
        self._http.close()

    def _retry(self, answer: Answer) -> Retry:
        problem = self._http.explain(answer)
        if answer.status in (401, 403) or (answer.status == NO_ANSWER and "SSL" in answer.message):
            with suppress(UserError):  # the file may be between two versions; the old secret stays
                self._http.reload_secrets()
        return Retry(problem, answer.retry_after)


def _blames_lines(answer: Answer) -> bool:
    """InfluxDB 3 answers 400 for its own faults too, and 422 when it may hold no more databases, tables or columns."""
    if answer.status == 422:
        return "exceed limit" not in answer.message
    return answer.status == 400 and bool(_ABOUT_LINES.search(answer.message))
