"""Filling an outage from what the server still knows."""

from collections.abc import AsyncIterator, Iterator, Mapping
from typing import Any

from asyncua import Client, ua

from steadywatch.agent.connectors.opcua.point import MonitoredItem
from steadywatch.agent.connectors.opcua.session import in_batches, read
from steadywatch.agent.connectors.opcua.values import Value, microseconds, moment
from steadywatch.agent.decoded import Reading
from steadywatch.detectors.durations import HOUR, MINUTE, SECOND

READINGS_A_SLICE = 50_000

_CODES = ua.StatusCodes
_NO_VALUE = (_CODES.BadBoundNotFound, _CODES.BadBoundNotSupported, _CODES.BadNoData, _CODES.BadDataLost)
_MAY_PASS = (_CODES.BadTimeout, _CODES.BadSessionIdInvalid, _CODES.BadSessionClosed, _CODES.BadSecureChannelClosed)


class Outage:
    """The time since each point's last reading, `longest` at most. `nodes` holds the node of each point's tag.

    A value is repeated only over a stretch that the server vouches for: between two values of its history, or since
    the time that its present value bears. Neither counts across a restart of the server, which saw nothing meanwhile.
    """

    def __init__(
        self, client: Client, points: Mapping[str, MonitoredItem], nodes: Mapping[str, Any], longest: int
    ) -> None:
        self._client, self._longest = client, longest
        self._nodes = {tag: node for tag, node in nodes.items() if points[tag].last}
        self._points = [points[tag] for tag in self._nodes]
        self._started = 0
        self.lost: dict[str, int] = {}  # the tags that it couldn't fill, and since when

    async def readings(self) -> AsyncIterator[list[Reading]]:
        """In slices of time, so that a unit's tags advance together."""
        if not self._points:
            return
        clocks = ua.ObjectIds.Server_ServerStatus_StartTime, ua.ObjectIds.Server_ServerStatus_CurrentTime
        started, now = [microseconds(data.Value.Value) for data in await read(self._client, [*map(ua.NodeId, clocks)])]
        values = map(Value.of, await read(self._client, [*self._nodes.values()]))
        present = dict(zip(self._nodes, values, strict=True))
        now = now or max(value.server_time or 0 for value in present.values())
        # Some servers' clocks tick once a second, and so lag behind their values.
        now = max([now, *(value.time + 1 for value in present.values() if value.time and value.time < now + MINUTE)])
        self._started, oldest = started or now, now - self._longest
        for point in self._points:
            point.held = None
        asked = {point.tag: point for point in self._points if not self._is_unchanged(point, present[point.tag])}
        self.lost = {point.tag: point.last for point in self._points if point.tag in asked or point.last < oldest}
        step = min(point.step for point in self._points)
        length = min(max(READINGS_A_SLICE * step // len(self._points), 10 * SECOND), HOUR)
        for start in range(max(min(point.last for point in self._points), oldest), now, length):
            end = min(start + length, now)
            readings: list[Reading] = []
            for point, stored in await self._stored(asked, start, end):
                readings += self._take(point, stored, oldest)
            for point in self._points:
                if self._is_unchanged(point, value := present[point.tag]):
                    readings += [*point.resume(value, oldest), *point.hold(end - point.step + min(point.lead, 0))]
            yield readings

    def _is_unchanged(self, point: MonitoredItem, present: Value) -> bool:
        return present.source_time is not None and max(present.source_time, self._started) <= point.last

    def _take(self, point: MonitoredItem, stored: list[Any], oldest: int) -> Iterator[Reading]:
        for data in stored:
            value = Value.of(data)
            if value.time is None or data.StatusCode.value in _NO_VALUE:
                point.held = None
                continue
            if value.time > point.last and self.lost.get(point.tag, 0) >= max(oldest, self._started):
                del self.lost[point.tag]
            if not point.last < self._started <= value.time:
                yield from point.hold(value.time - point.step // 2)
            yield from point.resume(value, oldest)

    async def _stored(
        self, asked: dict[str, MonitoredItem], start: int, end: int
    ) -> list[tuple[MonitoredItem, list[Any]]]:
        """Points that turn out to have no history leave `asked`."""
        # The bounds are the values just before and after: the first shows that the history reaches back far enough.
        details = ua.ReadRawModifiedDetails(False, moment(start), moment(end), 0, ReturnBounds=True)

        async def ask(batch: list[MonitoredItem], continuation: bytes | None = None) -> list[list[Any] | None]:
            nodes = [ua.HistoryReadValueId(self._nodes[each.tag], ContinuationPoint=continuation) for each in batch]
            wanted = ua.HistoryReadParameters(details, ua.TimestampsToReturn.Source, False, nodes)
            answers, results = [], await self._client.uaclient.history_read(wanted)
            for point, result in zip(batch, results, strict=False):
                stored = list(getattr(result.HistoryData, "DataValues", None) or ())
                if result.ContinuationPoint:
                    stored += (await ask([point], result.ContinuationPoint))[0] or ()
                answers.append(None if result.StatusCode.is_bad() else stored)
            if any(result.StatusCode.value == _CODES.BadNoContinuationPoints for result in results):
                raise ua.uaerrors.BadTooManyOperations
            return answers

        due = [point for point in asked.values() if point.last < end]
        try:
            answers = await in_batches(ask, due)
        except ua.UaStatusCodeError as error:
            if error.code in _MAY_PASS:
                raise
            answers = [None] * len(due)  # the server has no history at all
        for point, stored in zip(due, answers, strict=True):
            if stored is None:
                del asked[point.tag]
        return [(point, stored) for point, stored in zip(due, answers, strict=True) if stored]
