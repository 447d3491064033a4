"""Loss that can't be prevented. One call logs it, counts it and raises the alert."""

import time
from typing import NamedTuple

from pydantic import TypeAdapter

from steadywatch.agent.logs import log

LOSS_NOTES = "losses/"


class Loss(NamedTuple):
    total: int
    last: float  # when, in seconds since 1970


_SAVED = TypeAdapter(dict[str, Loss])


class Losses:
    """For any thread. The agent keeps `by_cause` across restarts."""

    def __init__(self) -> None:
        self.by_cause: dict[str, Loss] = {}
        self._saved: dict[str, Loss] = {}

    def save(self) -> dict[str, bytes | None]:
        """The note, if it has changed."""
        before, self._saved = self._saved, self.by_cause
        return {LOSS_NOTES: _SAVED.dump_json(self._saved)} if self._saved != before else {}

    def restore(self, _key: str, saved: bytes) -> None:
        """Add the losses of earlier runs. Raises ValueError."""
        earlier = _SAVED.validate_json(saved)
        new = {cause: Loss(total + earlier.get(cause, (0,))[0], last) for cause, (total, last) in self.by_cause.items()}
        self.by_cause = earlier | new

    def report(self, cause: str, what: str, count: int = 1) -> None:
        """`cause` is a fixed word, such as "outbox_full". `what` says what is lost, why, and the cure.

        `count` is the number of readings or results, or 1 where that can't be known.
        """
        before = self.by_cause.get(cause, Loss(0, 0.0))
        self.by_cause = self.by_cause | {cause: Loss(before.total + count, time.time())}
        log.error(f"data lost ({cause}): %s", what)  # the log limits each cause on its own
