"""The alerts of a recording. Only the few readings that can bear on one are kept, and heard in the order of time."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from heapq import merge
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadywatch.detectors.alerts.plant import PlantAlerts
from steadywatch.detectors.alerts.standing import Alert, Standing, clock_time, latest
from steadywatch.detectors.alerts.units import LONGEST_TRANSIENT
from steadywatch.detectors.blocks import Block, Rows
from steadywatch.detectors.durations import SECOND
from steadywatch.detectors.events import (
    OUTLIER,
    STEADY,
    TRANSIENT,
    Interim,
    Outlier,
    Sample,
    StateChange,
    UnitChange,
    UnitEvent,
)
from steadywatch.detectors.plan import Plan
from steadywatch.detectors.readout import sample_of
from steadywatch.detectors.upsets.course import BLIP, is_sharp_move

_Flags = NDArray[np.bool_]
_Timed = tuple[int, int, Any]  # a time, the rank of the event among those of that time, and the event
_SAMPLE, _TAG, _UNIT, _OUTLIER = range(4)


def _edges(values: NDArray[Any]) -> _Flags:
    """The rows on both sides of each change, and at both ends."""
    differs = np.concatenate(([True], values[1:] != values[:-1], [True]))
    return differs[1:] | differs[:-1]


class RecordedAlerts:
    """Takes each tag's blocks in the order of time, along with their units' events. Tags may come in any order."""

    def __init__(self, plan: Plan, moment: Callable[[int], str] = clock_time) -> None:
        self._plan, self._moment = plan, moment
        self._rows: dict[str, list[Rows]] = defaultdict(list)
        self._events: list[_Timed] = []
        self._outliers: dict[str, list[Outlier]] = defaultdict(list)
        self._turns: dict[str, list[UnitChange]] = defaultdict(list)  # of each unit
        self._silences: dict[str, int] = {}

    def add(self, blocks: Mapping[str, Block], units: Sequence[UnitEvent], silences: Mapping[str, int]) -> None:
        """`silences` has each tag's longest that is no gap."""
        self._silences |= silences
        for event in units:
            if isinstance(event, UnitChange):
                self._turns[event.unit].append(event)
                self._events.append((event.time, _UNIT, event))
            else:
                self._events.append(((event.period if isinstance(event, Interim) else event).end, _UNIT, event))
        for tag, block in blocks.items():
            spikes = block.settled[block.settled["label"] == OUTLIER]
            self._outliers[tag] += (Outlier(tag, *each) for each in spikes[["time", "value"]].tolist())
            self._events += ((change.since, _TAG, change) for change in self._changes(tag, block))
            if len(block.samples):
                self._rows[tag].append(block.samples[self._matters(tag, block.samples)])

    def _changes(self, tag: str, block: Block) -> Iterator[StateChange]:
        """With those that the agent would have made of a silence, and of its end."""
        back = np.searchsorted(block.samples["time"], [it.since for it in block.silences], "right")
        ends = (_after(sample_of(tag, row)) for row in block.samples[back].tolist())
        return merge(block.silences, ends, block.changes, key=lambda change: change.since)

    def _matters(self, tag: str, rows: Rows) -> _Flags:
        times, live = rows["time"], rows["live"]
        keep: _Flags = _edges(live) | _edges(rows["reason"]) | (live == OUTLIER)
        names, moving = self._plan.units_of(tag), live == TRANSIENT
        if names:
            sharp = is_sharp_move(rows["spread_range"], rows["judged"] - rows["level"], rows["tolerance"])
            keep |= _edges(sharp & moving) | _edges(np.maximum(rows["window"] * moving, LONGEST_TRANSIENT // 2))
        for name in names:
            unit, turns = self._plan.units[name], self._turns[name]
            first = max(bisect_left(turns, times[0] - BLIP, key=lambda it: it.time) - 1, 0)
            turns, turned = turns[first:], np.array([it.time for it in turns[first:]], np.int64)
            around = np.searchsorted(times, np.concatenate((turned, turned + BLIP)), "right")
            keep[np.clip(np.add.outer(around, (-2, -1, 0)), 0, len(keep) - 1)] = True
            if any(request.tag == tag for request in unit.planned):
                keep |= _edges(rows["value"])
            if any(gate.tag == tag for gate in unit.running):
                calm = ("steady", "off") if not unit.planned else ("steady",)
                uneasy = np.array([True, *(it.state not in calm for it in turns)])
                keep |= uneasy[np.searchsorted(turned, times, "right")] | (live != STEADY)
        if len(zeros := np.flatnonzero(rows["value"] == 0)):  # the last before each row tells whether it is at rest
            keep[zeros[np.searchsorted(zeros, np.flatnonzero(keep), "right") - 1]] = True
        return keep

    def _timeline(self) -> Iterator[_Timed]:
        events, streams = list(self._events), []
        kept = {tag: np.concatenate(parts) for tag, parts in self._rows.items() if parts}
        last = max((int(rows["time"][-1]) for rows in kept.values()), default=0)
        for tag, rows in kept.items():
            streams.append(_samples(tag, rows))
            back = rows["time"][rows["live"] != OUTLIER]  # a spike is confirmed when the signal is back
            places = np.searchsorted(back, [it.time for it in self._outliers[tag]], "right").tolist()
            outliers = zip(places, self._outliers[tag], strict=True)
            events += ((back.item(place), _OUTLIER, it) for place, it in outliers if place < len(back))
            if (stale := _stale(tag, int(rows["time"][-1]), self._silences.get(tag, 0))).since < last:
                events.append((stale.since, _TAG, stale))
        return merge(*streams, sorted(events, key=itemgetter(0, 1)), key=itemgetter(0, 1))

    @cached_property
    def found(self) -> list[Alert]:
        """By their starts. One that still stands at the end has no `end`."""
        plant = PlantAlerts(Standing(self._moment), self._plan.options)
        plant.follow(self._plan.units)
        time = 0
        for time, group in groupby(self._timeline(), itemgetter(0)):
            events = [event for _, _, event in group]
            stops = any(type(it) is UnitChange and it.state == "off" for it in events)  # which excuses its sensors
            plant.keep_up(time, time / SECOND, at_once=stops)
            plant.hear(events, time / SECOND)
        plant.pass_time((time + 1) / SECOND)
        return latest(plant.standing.news)


def _samples(tag: str, rows: Rows) -> Iterator[_Timed]:
    return ((sample.time, _SAMPLE, sample) for sample in (sample_of(tag, row.item()) for row in rows))


def _stale(tag: str, last: int, silence: int) -> StateChange:
    """Of its window, the alerts only ask whether it is known."""
    return StateChange(tag, "unknown", last + silence, "stale", "", silence, 0.0)


def _after(sample: Sample) -> StateChange:
    return StateChange(sample.tag, "unknown", sample.time, sample.reason, "", 0, 0.0)
