"""Readings from an OPC UA server, through session after session."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from asyncua import Client

from steadywatch.agent.connectors.opcua.certificates import identity
from steadywatch.agent.connectors.opcua.history import Outage
from steadywatch.agent.connectors.opcua.nodes import find
from steadywatch.agent.connectors.opcua.point import MonitoredItem, Sampler
from steadywatch.agent.connectors.opcua.session import described, session
from steadywatch.agent.connectors.opcua.settings import PLAYBACK, OpcUaSettings
from steadywatch.agent.connectors.opcua.subscription import ServerSubscription
from steadywatch.agent.decoded import Decoded, Reading
from steadywatch.agent.errors import UserError
from steadywatch.agent.logs import log
from steadywatch.agent.ports import Host
from steadywatch.agent.threads import READINGS_A_TURN, ThreadedSource
from steadywatch.agent.times import iso

FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 5.0
SEARCH_SECONDS = 30.0  # between looks for nodes that are missing
SHORT_FILL_SECONDS = 10.0
FEWEST_REPEATS_A_WINDOW = 10


def subscribed(settings: OpcUaSettings, host: Host) -> ThreadedSource:
    follower = _Follower(settings, host)
    return ThreadedSource(lambda source: asyncio.run(follower.run(source)), "opcua")


class _Follower:
    """Runs on the source's thread. Of the host it only asks questions, which change nothing."""

    def __init__(self, settings: OpcUaSettings, host: Host) -> None:
        self._settings, self._host = settings, host
        self._me = identity(settings, host.store.folder)
        self._points: dict[str, MonitoredItem] = {}
        self._problem = ""
        self._playback = False

    async def run(self, source: ThreadedSource) -> None:
        self._source = source
        following = asyncio.create_task(self._reconnect_without_end())
        while not (source.stopping.is_set() or following.done()):
            await asyncio.sleep(0.1)
        following.cancel()
        with suppress(asyncio.CancelledError):
            await following

    async def _reconnect_without_end(self) -> None:
        pause, url = FIRST_PAUSE_SECONDS, self._settings.url
        while not self._source.stopping.is_set():
            began = time.monotonic()
            try:
                async with session(self._settings, self._me) as client:
                    await self._follow(client)
            except Exception as error:  # whatever a server does, the next session may go better
                problem = str(error) if isinstance(error, UserError) else f"lost {url} ({described(error)})"
                if problem != self._problem:
                    log.warning("OPC UA: %s. Trying until it works", problem)
                self._problem = problem
            if self._source.connected:
                await self._put(Decoded(deaths=list(self._points)))
            self._source.connected = False
            lasted = time.monotonic() - began > 10 * LONGEST_PAUSE_SECONDS
            pause = FIRST_PAUSE_SECONDS if lasted else min(2 * pause, LONGEST_PAUSE_SECONDS)
            await asyncio.sleep(pause)

    async def _follow(self, client: Client) -> None:
        self._playback = PLAYBACK in await client.get_namespace_array()
        nodes, problems = await self._find(client)
        log.info("OPC UA: connected to %s, with %d variables", self._settings.url, len(nodes))
        self._problem = ""
        if any(point.last for point in self._points.values()):
            self._source.connected = True  # the fill may take long, and misses nothing
        # Most of a long outage is filled before subscribing, so that little has to wait while the rest is.
        began = time.monotonic()
        self._report(await self._fill(client, nodes))
        while time.monotonic() - began > SHORT_FILL_SECONDS:
            began = time.monotonic()
            await self._fill(client, nodes)
        subscription = ServerSubscription(client, self._settings.interval)
        await subscription.open()
        self._warn(problems := problems + await subscription.add(nodes))
        await self._fill(client, nodes)
        sampler, searched = Sampler(self._points, subscription.interval, subscription.patience), time.monotonic()
        self._source.connected = True
        while True:
            nodes.clear()  # they take more memory than the points do
            message = await subscription.next()
            if overflowed := sum(value.overflowed for _, value in message.changes):
                what = f"the queues of {self._settings.url} overflowed: lengthen opcua.interval, or read fewer nodes"
                self._host.store.losses.report("opcua_overflow", what, overflowed)
            # A playback sends every sample, and its server's clock is not the plant's.
            await self._give(list(sampler.changes(message)), () if self._playback else sampler.repeats(message))
            if problems and time.monotonic() - searched > SEARCH_SECONDS:
                nodes, lacking = await self._find(client)
                lacking += await subscription.add(nodes)
                self._warn([problem for problem in lacking if problem not in problems])
                problems, searched = lacking, time.monotonic()

    def _warn(self, problems: Sequence[str]) -> None:
        for problem in problems:
            log.warning("OPC UA: %s: `steadywatch check` lists the nodes of %s", problem, self._settings.url)

    async def _find(self, client: Client) -> tuple[dict[str, Any], list[str]]:
        variables, problems = await find(client, self._settings, self._host.limits.tags)
        await self._put(Decoded(declared={tag: variable.declared for tag, variable in variables.items()}))
        for tag in variables:
            point = self._points.setdefault(tag, MonitoredItem(tag, self._host.latest(tag) or 0))
            point.step = self._settings.interval
            with suppress(ValueError):  # the agent reports settings that clash
                if window := self._host.options(tag).window:
                    point.step = min(point.step, window // FEWEST_REPEATS_A_WINDOW)
        return {tag: variable.node for tag, variable in variables.items()}, problems

    async def _fill(self, client: Client, nodes: dict[str, Any]) -> dict[str, int]:
        outage = Outage(client, self._points, nodes, self._settings.history)
        async for readings in outage.readings():
            await self._give(readings)
        return outage.lost

    def _report(self, lost: dict[str, int]) -> None:
        if lost:
            tags = ", ".join(list(lost)[:3]) + (f" and {len(lost) - 3:,} more tags" if len(lost) > 3 else "")
            what = f"{tags} may have changed unseen since {iso(min(lost.values()))}, as {self._settings.url} can't say"
            cure = "switch on its history for them, and see that opcua.history is long enough"
            self._host.store.losses.report("opcua_outage", f"{what}: {cure}", len(lost))

    async def _give(self, readings: list[Reading], repeats: Iterable[Reading] = ()) -> None:
        holds: list[Reading] = []
        for repeat in repeats:
            (holds if self._is_sent_on_change(repeat[0]) else readings).append(repeat)
        readings.sort(key=lambda reading: reading[1])
        for first in range(0, len(readings), READINGS_A_TURN):
            await self._put(Decoded(readings[first : first + READINGS_A_TURN]))
        if holds:
            await self._put(Decoded(holds=holds))

    def _is_sent_on_change(self, tag: str) -> bool:
        return self._host.latest(tag) is not None and bool(self._host.options(tag).longest_silence)

    async def _put(self, decoded: Decoded) -> None:
        decoded.origin, decoded.playback = self._settings.url, self._playback
        await asyncio.to_thread(self._source.put, decoded)
