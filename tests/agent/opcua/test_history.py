"""Filling an outage from a server that pages its history, and may fail on any page."""

import asyncio
from types import SimpleNamespace

import pytest
from asyncua import ua

from steadywatch.agent.connectors.opcua.history import Outage
from steadywatch.agent.connectors.opcua.sampling import MonitoredItem
from steadywatch.agent.connectors.opcua.values import microseconds, moment
from steadywatch.detectors.durations import DAY, SECOND

START = 1_800_000_000 * SECOND
END = START + 900 * SECOND
CODES = ua.StatusCodes


def data(value, time=None):
    return ua.DataValue(ua.Variant(value), SourceTimestamp=time and moment(time))


class Historian:
    """As .NET's server, it keeps few continuation points, and drops the oldest. `fails` takes a page's first time."""

    def __init__(self, stored, fails=lambda _time: False, keeps=True):
        self.uaclient, self._stored, self._fails, self._keeps = self, stored, fails, keeps
        self._points, self._count = {}, 0

    async def read(self, wanted):
        clocks = {
            ua.ObjectIds.Server_ServerStatus_StartTime: START - DAY,
            ua.ObjectIds.Server_ServerStatus_CurrentTime: END,
        }
        if wanted.NodesToRead[0].AttributeId == ua.AttributeIds.AccessLevel:
            return [data(5 if self._keeps else 1) for _ in wanted.NodesToRead]
        nodes = [each.NodeId.Identifier for each in wanted.NodesToRead]
        return [data(moment(clocks[node])) if node in clocks else data(*self._stored[-1][::-1]) for node in nodes]

    async def history_read(self, wanted):
        start, end = map(microseconds, (wanted.HistoryReadDetails.StartTime, wanted.HistoryReadDetails.EndTime))
        return [self._page(node.ContinuationPoint, start, end) for node in wanted.NodesToRead]

    def _page(self, point, start, end):
        if not self._keeps:
            return ua.HistoryReadResult(ua.StatusCode(CODES.BadHistoryOperationUnsupported))
        if point and point not in self._points:
            return ua.HistoryReadResult(ua.StatusCode(CODES.BadContinuationPointInvalid))
        bound = [each for each in self._stored if each[0] <= start][-1:]
        rest = self._points.pop(point) if point else bound + [each for each in self._stored if start < each[0] < end]
        if rest and self._fails(rest[0][0]):
            return ua.HistoryReadResult(ua.StatusCode(CODES.BadInternalError))
        self._count += 1
        point = b"%d" % self._count if rest[100:] else None
        self._points = dict([*self._points.items(), (point, rest[100:])][-2:])
        values = SimpleNamespace(DataValues=[data(value, time) for time, value in rest[:100]])
        return ua.HistoryReadResult(ua.StatusCode(), point, values)


def filled(server, tags="abcd"):
    async def fill():
        nodes = {tag: ua.NodeId(tag, 2) for tag in tags}
        await outage.measure(server, [MonitoredItem(tag, START) for tag in tags], nodes, DAY)
        return [each async for each in outage.slices(server)]

    outage = Outage()
    slices = asyncio.run(fill())
    readings, holds = (
        {tag: [it[1:] for each in slices for it in each[part] if it[0] == tag] for tag in tags} for part in (0, 1)
    )
    return readings, holds, outage.lost


RAMP = [(START + second * SECOND, float(second)) for second in range(900)]


def test_pages_whose_continuation_points_were_dropped_are_asked_for_again():
    readings, holds, lost = filled(Historian(RAMP))
    assert (readings, lost) == (dict.fromkeys("abcd", RAMP[1:]), {})
    assert not any(holds.values())


def test_a_page_that_keeps_failing_is_lost_and_nothing_is_held_over_it():
    readings, holds, lost = filled(Historian(RAMP, fails=lambda time: time > START + 250 * SECOND), "a")
    assert (readings, holds, lost) == ({"a": RAMP[1:300]}, {"a": []}, {"a": RAMP[299][0]})


@pytest.mark.parametrize("keeps", [True, False])
def test_only_a_history_shows_that_a_set_point_has_held(keeps):
    readings, holds, lost = filled(Historian([(START - DAY // 2, 40.0)], keeps=keeps), "a")
    assert (readings, len(holds["a"]), lost) == ({"a": []}, 899 * keeps, {} if keeps else {"a": START})
