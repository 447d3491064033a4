"""Sums and differences of stretches of time. Two that touch are one."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from operator import itemgetter

from steadywatch.detectors.units.spans import FOREVER, NEVER

Stretch = tuple[int, int]


def merged(stretches: Iterable[Stretch]) -> list[Stretch]:
    joined: list[Stretch] = []
    for start, end in sorted(stretches):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((start, end))
    return joined


def within(stretches: Sequence[Stretch], start: int, end: int) -> list[Stretch]:
    """The parts of `merged` stretches that lie between two times."""
    first, last = bisect_right(stretches, start, key=itemgetter(1)), bisect_left(stretches, end, key=itemgetter(0))
    return [(max(a, start), min(b, end)) for a, b in stretches[first:last]] if start < end else []


def outside(stretches: Sequence[Stretch], start: int, end: int) -> list[Stretch]:
    """The time between two that these leave free."""
    edges = [NEVER, *(time for stretch in within(stretches, start, end) for time in stretch), FOREVER]
    return within(list(zip(edges[::2], edges[1::2], strict=True)), start, end)


def total(stretches: Iterable[Stretch]) -> int:
    return sum(end - start for start, end in stretches)
