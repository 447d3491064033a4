"""Filling an outage from the server's history. Nothing else tells what a variable did unseen."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from asyncua import Client, ua

from steadywatch.agent.connectors.opcua.sampling import MonitoredItem
from steadywatch.agent.connectors.opcua.session import in_batches, read
from steadywatch.agent.connectors.opcua.values import Value, microseconds, moment
from steadywatch.agent.decoded import Reading
from steadywatch.detectors.durations import HOUR, MINUTE, SECOND

READINGS_A_SLICE = 50_000
TRIES = 3  # of a page that fails

_CODES = ua.StatusCodes
_NO_VALUE = (_CODES.BadBoundNotFound, _CODES.BadBoundNotSupported, _CODES.BadNoData, _CODES.BadDataLost)
_MAY_PASS = (_CODES.BadTimeout, _CODES.BadSessionIdInvalid, _CODES.BadSessionClosed, _CODES.BadSecureChannelClosed)
_TOO_MUCH = (_CODES.BadTooManyOperations, _CODES.BadResponseTooLarge)


@dataclass(slots=True)
class _Gap:
    """It lies after `since`, and is filled up to `filled`. `kept` says whether the server claims a history of it."""

    item: MonitoredItem
    node: Any
    present: Value
    kept: bool
    since: int
    filled: int
    answered: bool = False


class Outage:
    """The time since each item's last reading, `longest` at most.

    A value is held only between two values of its history, or from its last one on where that is still the present
    one. Neither counts across a restart of the server, which saw nothing meanwhile. Once live readings have
    `overtaken` the fill, nothing is held, and the items are left alone.
    """

    def __init__(self) -> None:
        self.overtaken = False
        self.lost: dict[str, int] = {}  # the tags that can't be filled, and since when
        self.gaps: dict[str, _Gap] = {}
        self._started = self._cursor = self._end = self._length = 0

    async def measure(
        self, client: Client, items: Sequence[MonitoredItem], nodes: Mapping[str, Any], longest: int
    ) -> None:
        """Call it once the subscription runs: the outage ends now."""
        clocks = ua.ObjectIds.Server_ServerStatus_StartTime, ua.ObjectIds.Server_ServerStatus_CurrentTime
        started, now = [microseconds(data.Value.Value) for data in await read(client, [*map(ua.NodeId, clocks)])]
        asked = [nodes[item.tag] for item in items]
        present = [Value.of(data) for data in await read(client, asked)]
        levels = [data.Value.Value or 0 for data in await read(client, asked, ua.AttributeIds.AccessLevel)]
        now = now or max(value.server_time or 0 for value in present)
        # Some servers' clocks tick once a second, and so lag behind their values.
        self._end = max([now, *(value.time + 1 for value in present if value.time and value.time < now + MINUTE)])
        self._started, self._cursor = started or self._end, max(min(item.last for item in items), self._end - longest)
        self._length = min(max(READINGS_A_SLICE * min(item.step for item in items) // len(items), 10 * SECOND), HOUR)
        for item, node, value, level in zip(items, asked, present, levels, strict=True):
            kept = bool(level & ua.AccessLevel.HistoryRead.mask)
            self.gaps[item.tag] = _Gap(item, node, value, kept, item.last, item.last)
            item.held_from, item.live_from = None, 0
            if item.last < max(self._cursor, self._started):
                self.lost[item.tag] = item.last

    async def slices(self, client: Client) -> AsyncIterator[tuple[list[Reading], list[Reading]]]:
        """Readings and holds in slices of time, so that a unit's tags advance together. A new session can go on."""
        while self.gaps and self._cursor < self._end:
            end = min(self._cursor + self._length, self._end)
            due = [gap for gap in self.gaps.values() if gap.since < end]
            readings: list[Reading] = []
            holds: list[Reading] = []
            for gap, (stored, whole) in zip(due, await self._stored(client, due, end), strict=True):
                for data in stored:
                    self._take(gap, data, readings, holds)
                if not (whole and (gap.answered or gap.kept or end < self._end)):
                    self._lose(gap)
                elif end == self._end:
                    self._close(gap, holds)
            self._cursor = end
            yield readings, holds
        self.gaps = {}

    def _take(self, gap: _Gap, data: Any, readings: list[Reading], holds: list[Reading]) -> None:
        item, value, status = gap.item, Value.of(data), data.StatusCode.value
        if value.time is None or value.time >= min(self._end, item.live_from or self._end):
            gap.answered |= status not in _NO_VALUE
        elif status in _NO_VALUE:
            if status == _CODES.BadDataLost or (status == _CODES.BadBoundNotFound and value.time <= gap.since):
                self.lost.setdefault(item.tag, gap.filled)
            item.held_from = item.held_from if self.overtaken else None
        elif self.overtaken:
            readings += [(item.tag, value.time, value.number)] if value.time > gap.filled else []
            gap.answered, gap.filled = True, max(gap.filled, value.time)
        else:
            if value.time > item.last:
                holds += () if item.last < self._started <= value.time else item.hold(value.time - item.step // 2)
                readings.append(item.give(value.time, value))
                gap.filled = item.filled = value.time
            gap.answered, item.value, item.held_from = True, value, self._cursor

    def _close(self, gap: _Gap, holds: list[Reading]) -> None:
        """A history that doesn't lead up to the present value has missed something."""
        item, present = gap.item, gap.present
        if gap.filled == gap.since and (present.time or self._end) > gap.since and not gap.answered:
            self._lose(gap)
        elif not self.overtaken and item.value and item.value.number == present.number and item.last >= self._started:
            item.held_from = item.held_from or 0
            holds += item.hold(self._end - item.step + min(item.lead, 0))

    def _lose(self, gap: _Gap) -> None:
        self.lost.setdefault(gap.item.tag, gap.filled)
        del self.gaps[gap.item.tag]

    async def _stored(self, client: Client, due: list[_Gap], end: int) -> list[tuple[list[Any], bool]]:
        """Each one's values up to `end`, and whether those are all."""

        async def ask(batch: list[_Gap], start: int, points: Sequence[bytes | None] = ()) -> list[Any]:
            # The bounds are the values just before and after: the first shows that the history reaches back far enough.
            details = ua.ReadRawModifiedDetails(False, moment(start), moment(end), 0, ReturnBounds=True)
            pairs = zip(batch, points or [None] * len(batch), strict=True)
            nodes = [ua.HistoryReadValueId(gap.node, ContinuationPoint=point) for gap, point in pairs]
            try:
                wanted = ua.HistoryReadParameters(details, ua.TimestampsToReturn.Source, False, nodes)
                return list(await client.uaclient.history_read(wanted))
            except ua.UaStatusCodeError as error:
                if error.code in _MAY_PASS or (len(batch) > 1 and error.code in _TOO_MUCH):
                    raise
                return [ua.HistoryReadResult(ua.StatusCode(error.code))] * len(batch)

        async def pages(gap: _Gap, result: Any) -> tuple[list[Any], bool]:
            """A server drops continuation points when it has too many. So a page that fails is asked for anew."""
            stored: list[Any] = []
            start, failures = self._cursor, 0
            while True:
                stored += getattr(result.HistoryData, "DataValues", None) or ()
                if not result.StatusCode.is_bad() and result.ContinuationPoint:
                    (result,) = await ask([gap], start, [result.ContinuationPoint])
                elif not result.StatusCode.is_bad():
                    return stored, True
                else:
                    reached = max([start, *(min(Value.of(data).time or 0, end - 1) for data in stored[-1:])])
                    start, failures = reached, failures + 1 if reached == start else 1
                    if failures >= TRIES or not (stored or gap.kept or gap.answered or _is_busy(result)):
                        return stored, False
                    (result,) = await ask([gap], start)

        async def ask_all(batch: list[_Gap]) -> list[tuple[list[Any], bool]]:
            return [await pages(*each) for each in zip(batch, await ask(batch, self._cursor), strict=False)]

        return await in_batches(ask_all, due)


def _is_busy(result: Any) -> bool:
    return result.StatusCode.value in (_CODES.BadNoContinuationPoints, _CODES.BadResourceUnavailable, *_TOO_MUCH)
