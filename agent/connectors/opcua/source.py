"""Readings from an OPC UA server, through session after session."""

import asyncio
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from asyncua import Client
from pydantic import TypeAdapter

from steadywatch.agent.connectors.opcua.certificates import identity
from steadywatch.agent.connectors.opcua.claims import Claims
from steadywatch.agent.connectors.opcua.history import Outage
from steadywatch.agent.connectors.opcua.nodes import find
from steadywatch.agent.connectors.opcua.sampling import MonitoredItem, Noisiness, Sampler
from steadywatch.agent.connectors.opcua.session import described, session
from steadywatch.agent.connectors.opcua.settings import PLAYBACK, OpcUaSettings
from steadywatch.agent.connectors.opcua.subscription import ServerSubscription
from steadywatch.agent.decoded import Decoded, Reading
from steadywatch.agent.errors import UserError
from steadywatch.agent.logs import log
from steadywatch.agent.ports import Host
from steadywatch.agent.threads import READINGS_A_TURN, ThreadedSource
from steadywatch.agent.times import iso
from steadywatch.agent.words import some
from steadywatch.detectors.durations import DAY

FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 5.0
FIRST_SEARCH_SECONDS, SEARCH_SECONDS = 2.0, 30.0  # between looks for nodes that are missing
FILL_FIRST_SECONDS = 3.0  # a fill that takes longer lets the live readings go ahead
OVERTAKING_SECONDS = 6.0  # for the agent to take them: it would hold them back while earlier ones come
FEWEST_HOLDS_A_WINDOW = 10
_NOISY, _UNFILLED = "opcua/noisy/", "opcua/unfilled/"
_NOISINESS = TypeAdapter(Noisiness)


class OpcUaSource(ThreadedSource):
    """All but `read` and `close` runs on its own thread, which only asks the host questions."""

    def __init__(self, settings: OpcUaSettings, host: Host) -> None:
        self._settings, self._host, self._url = settings, host, settings.url
        self._me = identity(settings, host.store.folder)
        self._items: dict[str, MonitoredItem] = {}
        self._outages: deque[Outage] = deque()  # yet to be filled
        self._problem, self._playback = "", False
        self._notes: deque[tuple[str, bytes | None]] = deque()  # on their way to the agent's thread
        self._noisy: dict[str, Noisiness] = {}  # as noted
        self._claims = Claims.of(host)
        self._claims.tags[self._url] = None
        host.restore(_NOISY, lambda tag, saved: self._noisy.update({tag: _NOISINESS.validate_json(saved)}))
        if host.store.notes(_UNFILLED).get(self._url):
            host.store.losses.report("opcua_outage", f"the agent stopped while it filled an outage from {self._url}")
            host.notes[_UNFILLED + self._url] = None
        super().__init__(lambda _source: asyncio.run(self._run_until_stopped()), "opcua")

    def read(self) -> Iterator[Decoded]:
        while self._notes:
            self._host.notes.update([self._notes.popleft()])
        return super().read()

    def close(self) -> None:
        super().close()
        self._claims.tags.pop(self._url, None)

    async def _run_until_stopped(self) -> None:
        following = asyncio.create_task(self._reconnect_without_end())
        while not (self.stopping.is_set() or following.done()):
            await asyncio.sleep(0.1)
        following.cancel()
        with suppress(asyncio.CancelledError):
            await following

    async def _reconnect_without_end(self) -> None:
        pause = FIRST_PAUSE_SECONDS
        while not self.stopping.is_set():
            began = time.monotonic()
            try:
                async with session(self._settings, self._me) as client:
                    await self._follow(client)
            except Exception as error:  # whatever a server does, the next session may go better
                problem = str(error) if isinstance(error, UserError) else f"lost {self._url} ({described(error)})"
                if problem != self._problem:
                    log.warning("OPC UA: %s. Trying until it works", problem)
                self._problem = problem
            if self.connected:
                await self._send(Decoded(deaths=list(self._items)))
            self.connected = False
            lasted = time.monotonic() - began > 10 * LONGEST_PAUSE_SECONDS
            pause = FIRST_PAUSE_SECONDS if lasted else min(2 * pause, LONGEST_PAUSE_SECONDS)
            await asyncio.sleep(pause)

    async def _follow(self, client: Client) -> None:
        self._playback = PLAYBACK in await client.get_namespace_array()
        subscription = ServerSubscription(client, self._settings.interval)
        await subscription.open()
        nodes, problems = await self._monitor(client, subscription, [])
        log.info("OPC UA: connected to %s, with %d variables", self._url, len(nodes))
        self._problem, self.connected = "", True
        if known := [self._items[tag] for tag in nodes if self._items[tag].last]:
            await (outage := Outage()).measure(client, known, nodes, self._settings.history)
            self._outages.appendleft(outage)
        del nodes, known  # they take more memory than the items do
        fill = asyncio.create_task(self._fill(client))
        try:
            await asyncio.wait([fill], timeout=FILL_FIRST_SECONDS)
            self._overtake()
            await self._listen(client, subscription, problems, fill)
        finally:
            fill.cancel()
            self._overtake()

    async def _listen(
        self, client: Client, subscription: ServerSubscription, problems: list[str], fill: "asyncio.Task[None]"
    ) -> None:
        sampler = Sampler(self._items, subscription.sampling, subscription.patience)
        searched, pause = time.monotonic(), SEARCH_SECONDS
        while not (fill.done() and fill.result()):  # which raises what ended it
            message = await subscription.next()
            if overflowed := sum(value.overflowed for _, value in message.changes):
                what = f"the queues of {self._url} overflowed: lengthen opcua.interval, or read fewer nodes"
                self._host.store.losses.report("opcua_overflow", what, overflowed)
            # A playback sends every sample, and its server's clock is not the plant's.
            await self._give(list(sampler.changes(message)), [] if self._playback else list(sampler.holds(message)))
            self._note_noisiness()
            if removed := [f"{tag} was removed" for tag, value in message.changes if value.removed]:
                problems, searched, pause = problems + removed, time.monotonic(), FIRST_SEARCH_SECONDS
            if problems and time.monotonic() - searched > pause:
                problems = (await self._monitor(client, subscription, problems))[1]
                searched, pause = time.monotonic(), min(2 * pause, SEARCH_SECONDS)

    async def _monitor(
        self, client: Client, subscription: ServerSubscription, known: Sequence[str]
    ) -> tuple[dict[str, Any], list[str]]:
        """Find the variables, and subscribe to the new ones. Returns their nodes, and what is wrong."""
        variables, problems = await find(client, self._settings, self._host.limits.tags)
        shared = self._claims.take(self._url, variables, self._host.origin)
        await self._send(Decoded(declared={tag: variable.declared for tag, variable in variables.items()}))
        nodes = {tag: variable.node for tag, variable in variables.items()}
        problems += await subscription.add(nodes)
        for tag in variables:
            new = MonitoredItem(tag, self._host.latest(tag) or 0, noisiness=self._noisy.get(tag))
            item = self._items.setdefault(tag, new)
            item.step = max(subscription.interval, subscription.sampling.get(tag, 0))
            with suppress(ValueError):  # the agent reports settings that clash
                options = self._host.options(tag)
                item.on_change = bool(options.longest_silence)
                item.step = min(item.step, (options.window or DAY) // FEWEST_HOLDS_A_WINDOW)
        for problem in (problem for problem in problems if problem not in known):
            log.warning("OPC UA: %s: `steadywatch check` lists the nodes of %s", problem, self._url)
        for problem in (problem for problem in shared if problem not in known):
            self._host.store.losses.report("opcua_shared_tag", problem)
        return nodes, problems + shared

    def _overtake(self) -> None:
        for outage in self._outages:
            outage.overtaken = True

    async def _fill(self, client: Client) -> None:
        waited = False
        while self._outages:
            outage = self._outages[0]
            self._notes.append((_UNFILLED + self._url, b"1"))
            async for readings, holds in outage.slices(client):
                if outage.overtaken and not waited:
                    waited = await asyncio.sleep(OVERTAKING_SECONDS, True)
                await self._give(readings, holds, outage)
            self._report(self._outages.popleft().lost)
            self._notes.append((_UNFILLED + self._url, None))

    def _report(self, lost: Mapping[str, int]) -> None:
        if lost:
            what = f"{some([*lost])} may have changed unseen since {iso(min(lost.values()))}, as {self._url} can't say"
            cure = "switch on its history for them, and see that opcua.history is long enough"
            self._host.store.losses.report("opcua_outage", f"{what}: {cure}", len(lost))

    def _note_noisiness(self) -> None:
        """So that a sensor that has stuck doesn't pass for a set point after a restart."""
        for tag, item in self._items.items():
            now, noted = item.noisiness, self._noisy.get(tag)
            if now and not (noted and now.at == noted.at and 0.5 < now.stuck_after / noted.stuck_after < 2):
                self._noisy[tag] = now
                self._notes.append((_NOISY + tag, _NOISINESS.dump_json(now)))

    async def _give(self, readings: list[Reading], holds: list[Reading], outage: Outage | None = None) -> None:
        """In the order of time. A fill gives way to the live readings, which must not queue behind it."""
        timed = sorted([*((it, False) for it in readings), *((it, True) for it in holds)], key=lambda it: it[0][1])
        for first in range(0, len(timed), READINGS_A_TURN):
            while outage and not (self.is_read or self.stopping.is_set()):
                await asyncio.sleep(0.01)
            runs = groupby(timed[first : first + READINGS_A_TURN], key=lambda it: it[1])
            await self._send(*(Decoded([it for it, _ in run], held=held) for held, run in runs))

    async def _send(self, *messages: Decoded) -> None:
        def put_all() -> None:
            for message in messages:
                message.origin, message.playback = self._url, self._playback
                self.put(message)

        await asyncio.to_thread(put_all)
