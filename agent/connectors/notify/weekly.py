"""When a receiver's weekly digest is due."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from steadywatch.agent.ports import Host
from steadywatch.agent.times import wall_clock
from steadywatch.detectors.durations import SECOND

NOTES = "digest/"
HOUR_OF_DAY = 7


def next_monday(after: int, zone: str | None) -> int:
    local = datetime.fromtimestamp(after // SECOND, ZoneInfo(zone) if zone else UTC)
    monday = (local - timedelta(local.weekday())).replace(hour=HOUR_OF_DAY, minute=0, second=0)
    return round((monday if monday > local else monday + timedelta(7)).timestamp()) * SECOND


class Weekly:
    """The time of the next one is committed along with the outbox, so a restart neither loses nor repeats it."""

    def __init__(self, receiver: str, host: Host) -> None:
        self._key, self._host = NOTES + receiver, host
        saved: dict[str, int] = {}
        host.restore(NOTES, lambda name, note: saved.update({name: int(note)}))
        self._due = saved.get(receiver)

    def take_due(self) -> int | None:
        """The end of the week to tell of, once."""
        now, due = wall_clock(), self._due
        if (coming := next_monday(now, self._host.zone)) != due:
            self._due, self._host.notes[self._key] = coming, b"%d" % coming
        return now if due and due <= now else None
