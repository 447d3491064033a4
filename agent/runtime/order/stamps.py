"""Times for readings that have none."""

import math
from itertools import pairwise

from steadywatch.agent.decoded import Rejected
from steadywatch.agent.runtime.order.clock import NEVER, SMALL_STEP_BACK, TagClock, Waiting
from steadywatch.detectors.durations import MINUTE, SECOND

SLEW = 0.9
_RUSH = SECOND // 100  # between messages, where a tag's own pace isn't known


def stamp(tag: str, clock: TagClock, value: float, now: int, skew: int) -> int:
    """Its arrival. After a small step back of the wall clock, stamps run a little slow until it has caught up."""
    elapsed = now - clock.arrived
    if clock.latest == NEVER or clock.stamped:
        clock.arrived = now
    elif math.isnan(value) or (elapsed < MINUTE and abs(now - clock.latest) > skew):
        # A stray `nan` or `ON` must not move a tag that tells its own time to the wall clock.
        raise Rejected("bad_time", f"{tag}: this reading has no time, and the tag's others have their own")
    before = clock.wait.last if clock.wait and clock.wait.untimed else clock.latest
    if 0 <= before - now <= SMALL_STEP_BACK:
        return before + max(round(SLEW * (elapsed if 0 <= elapsed <= clock.reach else clock.interval)), 1)
    return now


def spread(reading: list[Waiting], latest: int, period: int) -> tuple[list[Waiting], list[Waiting]]:
    """Readings without a time that came in a rush had waited somewhere. Give them the times that they missed.

    They follow `latest` at the tag's `period`. Returns those that fit, and those for which the pause has no room.

    >>> rush = [Waiting(40 * SECOND + count, 1.0, None) for count in range(3)]
    >>> [each.time // SECOND for each in spread(rush, 0, 10 * SECOND)[0]]
    [13, 26, 40]
    """
    rushed = [
        end for end, (one, other) in enumerate(pairwise(reading), 2) if other.time - one.time < (period // 4 or _RUSH)
    ]
    if len(rushed) < 2:
        return reading, []
    count = rushed[-1]
    if latest == NEVER:
        return reading[count - 1 :], reading[: count - 1]
    spacing = (reading[count - 1].time - latest) / count
    if period and spacing > 2 * period:
        spacing = period  # some are missing, and a full queue drops the newest
    every = max(round(period / spacing), 1)
    fitting: list[Waiting] = []
    surplus: list[Waiting] = []
    for place, each in enumerate(reading[:count], 1):
        (surplus if (count - place) % every else fitting).append(each._replace(time=latest + round(place * spacing)))
    return fitting + reading[count:], surplus
