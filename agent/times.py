"""Engine times (microseconds since 1970): the present one, and any as text."""

import time
from datetime import datetime, timedelta
from functools import lru_cache

from steadywatch.detectors.durations import DAY

YEAR = 365 * DAY
UNSET = 10 * YEAR  # a clock that was never set counts from 1970
_EPOCH = datetime(1970, 1, 1)


def wall_clock() -> int:
    return time.time_ns() // 1000


@lru_cache(maxsize=1024)  # the tags of one scan share a time
def iso(when: int, *, zoned: bool = True) -> str:
    """ISO 8601: UTC with `Z`, or without an offset where the input had no zone."""
    text = (_EPOCH + timedelta(microseconds=when)).isoformat()
    return text + "Z" if zoned else text
