"""The plant's own clock. People read it; machines get UTC."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Self

from steadywatch.agent.times import iso
from steadywatch.detectors.durations import DAY, MINUTE, SECOND

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True)
class PlantClock:
    """`offsets` are (since, offset from UTC) in time order; the first also holds before it.

    `name` is empty for times that have no zone, which are the plant's clock already.
    """

    name: str = "UTC"
    offsets: Sequence[tuple[int, int]] = ()

    @classmethod
    def of_zone(cls, rules: tzinfo, first: int, last: int) -> Self:
        """The clock of a zone between two times."""
        offsets = [(first, zone_offset(rules, first))]
        for day in range(first - first % DAY, last, DAY):
            if (after := zone_offset(rules, day + DAY)) != offsets[-1][1]:
                seconds = range(day, day + DAY + 1, SECOND)
                offsets.append(
                    (seconds[bisect_left(seconds, True, key=lambda at: zone_offset(rules, at) == after)], after)
                )
        return cls(str(rules), offsets)

    @classmethod
    def of_offsets(cls, offsets: Sequence[tuple[int, int]]) -> Self:
        """The clock that an export's own times show."""
        names = dict.fromkeys(_offset_name(offset) for _, offset in offsets)
        return cls(" and ".join(names) or "UTC", offsets)

    @property
    def is_shifted(self) -> bool:
        return any(offset for _, offset in self.offsets)

    def offset(self, time: int) -> int:
        if not self.offsets:
            return 0
        return self.offsets[max(0, bisect_right(self.offsets, time, key=lambda change: change[0]) - 1)][1]

    def moment(self, time: int) -> str:
        """
        >>> from zoneinfo import ZoneInfo
        >>> PlantClock.of_zone(ZoneInfo("Europe/Rome"), 0, DAY).moment(0)
        '1970-01-01 01:00:00'
        """
        return iso(time + self.offset(time), zoned=False).replace("T", " ").removesuffix("000")

    def offset_name(self, time: int) -> str:
        return _offset_name(self.offset(time))


def zone_offset(zone: tzinfo, time: int) -> int:
    return ((_EPOCH + time * _MICROSECOND).astimezone(zone).utcoffset() or timedelta()) // _MICROSECOND


def _offset_name(offset: int) -> str:
    hours, minutes = divmod(abs(offset) // MINUTE, 60)
    return f"UTC{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}" if offset else "UTC"
