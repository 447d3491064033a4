"""The stretch of time that `--start` and `--end` choose."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Self

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.read_options import ReadOptions
from steadywatch.detectors.durations import parse_duration

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True)
class TimeRange:
    """From `start` up to but not including `end`. One without an offset is on the plant's clock."""

    start: datetime | None
    end: datetime | None

    @classmethod
    def of(cls, options: ReadOptions) -> Self:
        return cls(_moment("--start", options.start), _moment("--end", options.end))

    @property
    def has_zone(self) -> bool:
        return any(it and it.tzinfo for it in (self.start, self.end))

    def times(self, zone: tzinfo | None, offsets: Sequence[tuple[int, int]] = ()) -> tuple[int | None, int | None]:
        """The plant's clock is that of `zone`, or else the one that has these offsets from these times on, or UTC."""

        def time(moment: datetime, clock: tzinfo) -> int:
            return (moment.replace(tzinfo=moment.tzinfo or clock) - _EPOCH) // _MICROSECOND

        def placed(moment: datetime | None) -> int | None:
            if moment is None:
                return None
            begun = [offset for since, offset in offsets if since + offset <= time(moment, UTC)]
            offset = begun[-1] if begun else offsets[0][1] if offsets else 0
            return time(moment, zone or timezone(offset * _MICROSECOND))

        start, end = placed(self.start), placed(self.end)
        if start is not None and end is not None and start >= end:
            raise UserError("--start is not before --end: check both")
        return start, end


def _moment(option: str, text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        if text == "now" or text.endswith("ago"):
            return datetime.now(UTC) - (0 if text == "now" else parse_duration(text.removesuffix("ago"))) * _MICROSECOND
        return datetime.fromisoformat(text)
    except (ValueError, OverflowError):
        cure = "write it like 2025-03-01, 2025-03-01T06:00, 2025-03-01T06:00Z or '7d ago'"
        raise UserError(f"{option}: {text!r} is not a time: {cure}") from None
