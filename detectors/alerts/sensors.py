"""The alerts about sensors that are stuck, silent or bad. Many with one fault share one alert."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from heapq import nlargest

from steadywatch.detectors.alerts.kinds import KINDS
from steadywatch.detectors.alerts.standing import Alert, Standing
from steadywatch.detectors.durations import HOUR, MINUTE
from steadywatch.detectors.events import StateChange
from steadywatch.detectors.upsets.tracker import Upsets
from steadywatch.detectors.words import some

NAMES = {"frozen": "SensorFrozen", "stale": "SensorSilent", "bad_value": "SensorBadValues"}
WAITS = {"frozen": 15 * MINUTE, "stale": 10 * MINUTE, "bad_value": 10 * MINUTE}
MANY = 5  # more sensors than this with one fault share one alert
MANY_FAILED = "ManySensorsFailed"
COVERED = 6 * HOUR  # slow tags show a shared fault late; one that begins after this has another cause
STRAGGLERS = MINUTE  # a silence in a backlog shows only when it ends, and one tag at a time
_WORDS = {"frozen": "stuck", "stale": "silent", "bad_value": "sending bad readings"}


@dataclass(slots=True)
class SensorOutage:
    """One sensor's fault. It rings at `due`, and is `told` by an alert of its own or of many."""

    tag: str
    reason: str
    since: int
    due: int
    end: float = math.inf
    told: bool = False

    @property
    def decided_at(self) -> float:
        return self.due if self.end == math.inf else self.end + STRAGGLERS


class SensorAlerts:
    """`deaf` is when the agent itself last heard nothing, which is no sensor's fault."""

    def __init__(self, upsets: Upsets, standing: Standing) -> None:
        self._upsets, self._standing = upsets, standing
        self.deaf = (0, 0)
        self.open: dict[str, SensorOutage] = {}
        self._ended: list[SensorOutage] = []

    @property
    def has_outages(self) -> bool:
        return bool(self.open or self._ended)

    def turn(self, change: StateChange) -> None:
        tag, reason, outage = change.tag, change.reason, self.open.get(change.tag)
        if outage and outage.reason != reason:
            self._end(tag, change.since)
        for other, name in NAMES.items():
            if other != reason:
                how = f"is {_WORDS[reason]} instead since" if reason in NAMES else "reads again since"
                self._standing.clear((name, tag), change.since, f"{tag} {how}", mended=reason not in NAMES)
        if reason in NAMES and tag not in self.open and not self._is_no_fault(change):
            told = (NAMES[reason], tag) in self._standing
            self.open[tag] = SensorOutage(tag, reason, change.since, change.since + WAITS[reason], told=told)

    def _is_no_fault(self, change: StateChange) -> bool:
        """A tag at rest, or one that may just be slow, as its sample period is not known yet."""
        if change.reason == "stale":
            return not change.window
        return change.reason == "frozen" and self._upsets.rests(change.tag)

    def hear(self, tag: str, time: int) -> None:
        """A reading ends a silence, just before its state says so."""
        if (outage := self.open.get(tag)) and outage.reason == "stale" and time > outage.since:
            self._end(tag, time)

    def _end(self, tag: str, time: int) -> None:
        if outage := self.open.pop(tag, None):
            outage.end = time
            self._ended.append(outage)

    def run_again(self, tags: Iterable[str], time: int) -> None:
        """Their unit was off, and a sensor may take a while to wake."""
        for outage in (self.open[tag] for tag in tags if tag in self.open):
            outage.due = max(outage.due, time + WAITS[outage.reason])

    def review(self, clock: Callable[[SensorOutage], int]) -> None:
        """`clock` gives the time of an outage's tag."""
        outages = [*self.open.values(), *self._ended]
        for outage in outages:
            if outage.reason == "stale" and self.deaf[0] <= outage.due and outage.since <= self.deaf[1]:
                outage.due = max(outage.due, self.deaf[1] + WAITS["stale"])
        self._end_floods(outages, clock)
        waiting = [it for it in outages if not it.told and it.due < it.end]
        ripe = [it for it in waiting if it.decided_at < clock(it)]
        if ripe:  # in their order, whichever tag of a scan is heard first
            last = max(it.due for it in ripe)
            ripe += [it for it in waiting if it.end < math.inf and it.due <= last]
        for outage in sorted(ripe, key=lambda it: (it.due, it.tag)):
            if not (outage.told or self._upsets.is_off(outage.tag)):
                self._ring(outage, outages)
        if ripe:
            self._end_floods(outages, clock)
        self._ended = [it for it in self._ended if it.decided_at >= clock(it)]

    def _end_floods(self, outages: list[SensorOutage], clock: Callable[[SensorOutage], int]) -> None:
        for reason in NAMES:
            if (MANY_FAILED, reason) in self._standing:
                self._end_many(reason, [it for it in outages if it.reason == reason], clock)

    def _ring(self, outage: SensorOutage, outages: list[SensorOutage]) -> None:
        tag, reason, due, standing = outage.tag, outage.reason, outage.due, self._standing
        outage.told = True
        many = standing.alerts.get((MANY_FAILED, reason))
        covered = many.start + COVERED if many else -math.inf
        if outage.since <= covered:
            return
        alike = (it for it in outages if it.reason == reason and covered < it.since <= due < it.end)
        peers = [it for it in alike if not self._upsets.is_off(it.tag)]
        since = standing.moment(outage.since)
        if len(peers) > MANY:
            for peer in peers:
                peer.told = True
            tags = sorted(it.tag for it in peers)
            units = tuple(sorted({unit for each in tags for unit in self._upsets.units_of(each)}))
            text = f"{len(tags):,} sensors are {_WORDS[reason]} since {since}: {some(tags)}."
            standing.clear((MANY_FAILED, reason), due, f"Yet more sensors are {_WORDS[reason]} at", mended=False)
            standing.ring(Alert(MANY_FAILED, reason, due, text, detail=reason, units=units))
            return
        name, units = NAMES[reason], self._upsets.units_of(tag)
        text = f"{tag} {KINDS[name].title} since {since}."
        standing.ring(Alert(name, tag, due, text, units[0] if units else "", tag, reason, units))
        if outage.end < math.inf:
            standing.clear((name, tag), int(outage.end), f"{tag} reads again since")

    def _end_many(self, reason: str, outages: list[SensorOutage], clock: Callable[[SensorOutage], int]) -> None:
        """Those that are left get their waiting time anew, as slow tags come back last."""
        ends = nlargest(MANY + 1, (it.end for it in outages))
        if len(ends) > MANY and ends[-1] == math.inf:
            return
        start = self._standing.alerts[MANY_FAILED, reason].start
        end = int(ends[-1]) if len(ends) > MANY else max(map(clock, outages), default=start)
        self._standing.clear((MANY_FAILED, reason), end, f"No more than {MANY} sensors are {_WORDS[reason]} since")
        for outage in outages:
            if outage.end > end and (NAMES[reason], outage.tag) not in self._standing:
                outage.told, outage.due = False, max(outage.due, end + WAITS[reason])
