"""What an OPC UA value says: its number, its quality and its times."""

import math
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_EARLIEST = datetime(1980, 1, 1, tzinfo=UTC)  # "no time" is written as 1601, and an unset clock counts from 1970
_SEVERITY = 0xC000_0000  # of a status code: none of these bits is set in a good one
_NO_NODE = (0x8033_0000, 0x8034_0000)  # BadNodeIdInvalid and BadNodeIdUnknown
_OVERFLOW = 0x480  # the server's queue has dropped values before this one


def microseconds(moment: datetime | None) -> int | None:
    return (moment - _EPOCH) // _MICROSECOND if isinstance(moment, datetime) and moment >= _EARLIEST else None


def moment(microseconds: int) -> datetime:
    return _EPOCH + microseconds * _MICROSECOND


class Value(NamedTuple):
    """`number` is NaN if the status is bad or uncertain, or if the value is neither a number nor a truth value."""

    number: float
    source_time: int | None
    server_time: int | None
    overflowed: bool = False
    removed: bool = False  # the server no longer has the node

    @classmethod
    def of(cls, data: Any) -> "Value":
        """From a `DataValue`."""
        status, content = data.StatusCode.value if data.StatusCode else 0, data.Value.Value
        good = not status & _SEVERITY and isinstance(content, int | float) and math.isfinite(content)
        times = microseconds(data.SourceTimestamp), microseconds(data.ServerTimestamp)
        return cls(float(content) if good else math.nan, *times, status & _OVERFLOW == _OVERFLOW, status in _NO_NODE)

    @property
    def time(self) -> int | None:
        return self.source_time or self.server_time
