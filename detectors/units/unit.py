"""A unit: a named group of tags, with a live state and periods of its own."""

import math
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from steadywatch.detectors.blocks import NO_PERIOD, Block, Rows
from steadywatch.detectors.detector import Detector
from steadywatch.detectors.events import (
    BAD_VALUE,
    DUPLICATE_TIME,
    FROZEN,
    NO_REASON,
    OUTLIER,
    Event,
    Sample,
    StateChange,
    UnitChange,
    UnitEvent,
)
from steadywatch.detectors.plan import UnitOptions, matches
from steadywatch.detectors.tuning import HELD_PER_WINDOW
from steadywatch.detectors.units.members import FOREVER, NEVER, Member, Spans, runs
from steadywatch.detectors.units.periods import Overlap
from steadywatch.detectors.units.saved import dump, load
from steadywatch.detectors.units.state import LiveState

_ROUND = 4  # readings a member, between looks for a period that has ended
_TIDY_ROUNDS = 32
_Moment = tuple[int, Callable[[], object]]  # a time, and what then happens to the live state


class Unit:
    """Follows what its tags' detectors say. The engine drives it."""

    def __init__(self, name: str, options: UnitOptions, detectors: Mapping[str, Detector]) -> None:
        self.name = name
        self._options, self._detectors = options, detectors
        gate = options.running_when
        self._gate = gate.tag if gate else None
        self._above = gate.above if gate and gate.above is not None else -math.inf
        self._below = gate.below if gate and gate.below is not None else math.inf
        self._patterns = [pattern for pattern in options.tags if not _meets(pattern, options.optional)]
        self._globs = [pattern for pattern in self._patterns if "*" in pattern or "?" in pattern]
        self._live = LiveState(name, self._gate)
        awaited = [*self._patterns, *([gate.tag] if gate else [])]
        self._overlap = Overlap(name, options.min_period, awaited=dict.fromkeys(awaited, NEVER))

    def follows(self, tag: str) -> bool:
        return self._options.follows(tag)

    def state(self) -> UnitChange | None:
        """The current state, or None before any reading."""
        if self._overlap.members:
            self._report(self._overlap.clock)
        return self._live.said

    def update(self, tag: str, detector: Detector, time: int, said: list[Event]) -> list[UnitEvent]:
        """Take the events of one reading."""
        live = self._live
        member = self._overlap.members.get(tag)
        changed = False
        if member is None or member.left != FOREVER:
            member, changed = self._join(tag, detector, time), True
            self._enter(tag, member)
        member.latest, member.sure = time, FOREVER
        if tag in live.silent:
            live.silent.remove(tag)
            changed = True
        for event in said:
            if type(event) is StateChange:
                self._follow(tag, member, event)
                changed = True
            elif type(event) is Sample and (member.optional or member.running):
                changed |= self._hear(member, event)
        if member.required:
            member.settle(detector.settled.tolist())
        events = self._report(time) if changed else []
        self._overlap.countdown -= 1
        return events + self._collect() if self._overlap.countdown <= 0 else events

    def advance(self, tag: str, detector: Detector, time: int) -> list[UnitEvent]:
        """Time has passed for a tag that is sent on change."""
        member = self._overlap.members.get(tag)
        if member is None or time <= member.latest:
            return []
        if member.required:
            member.settle(detector.settled.tolist())
        # A reading may still arrive from up to a window before `time`, and it bears on the window before that.
        member.heard = max(member.heard, time - detector.window)
        member.sure = member.heard - detector.window
        member.hold(member.heard)
        before = self._live.required.get(tag), self._live.gate_trusted
        self._follow(tag, member, detector.state)
        changed = before != (self._live.required.get(tag), self._live.gate_trusted)
        events = self._report(detector.state.since if detector.state else time) if changed else []
        self._overlap.countdown -= 1
        return events + self._collect() if self._overlap.countdown <= 0 else events

    def mark_stale(self, tag: str, time: int) -> list[UnitEvent]:
        self._live.silent.add(tag)
        return self._report(time) + self._collect()

    def feed(self, blocks: Mapping[str, Block]) -> list[UnitEvent]:
        """Take one slice of time. It has no wall clock to call a tag stale, so a silence in the data does that."""
        said = self._live.said
        awaited = set(self._overlap.awaited)
        moments: list[_Moment] = []
        filled = [(int(block.samples["time"][0]), tag) for tag, block in blocks.items() if len(block.samples)]
        for first, tag in sorted(filled):
            member = self._overlap.members.get(tag)
            if member is None or member.left != FOREVER:
                waiting = set(self._overlap.awaited)
                member = self._join(tag, self._detectors[tag], first)
                moments.append((first, partial(self._enter, tag, member)))
                moments.append((first, partial(awaited.difference_update, waiting - set(self._overlap.awaited))))
            moments += self._take_readings(tag, member, blocks[tag].samples, self._detectors[tag])
        for tag, block in blocks.items():
            if member := self._overlap.members.get(tag):
                moments += [(change.since, partial(self._follow, tag, member, change)) for change in block.changes]
                if member.required:
                    member.settle_block(block.settled)
        moments += self._overdue()
        events: list[UnitEvent] = []
        for time, group in groupby(sorted(moments, key=itemgetter(0)), key=itemgetter(0)):
            for _, happen in group:
                happen()
            events += self._live.report(max(time, said.time if said else time), awaited)
        return events + list(self._overlap.collect(set(), tidy=True))

    def finish(self, blocks: Mapping[str, Block]) -> list[UnitEvent]:
        for tag, block in blocks.items():
            if (member := self._overlap.members.get(tag)) and member.required:
                member.settle_block(block.settled)
        return list(self._overlap.finish())

    def retire(self, tag: str, detector: Detector) -> list[UnitEvent]:
        if (member := self._overlap.members.get(tag)) is None:
            return []
        if member.required:
            member.settle(detector.settled.tolist())
        clock = self._overlap.clock
        self._leave(tag, member, clock)
        return self._report(clock) + self._collect()

    def resume(self, tag: str, detector: Detector, *, stale: bool) -> None:
        """Take in a restored tag."""
        if detector.latest is None:
            return
        member = self._overlap.members.get(tag)
        if member is None or member.left != FOREVER:
            member = self._join(tag, detector, NEVER)
            member.latest, member.silence = detector.latest, detector.silence
            self._enter(tag, member)
        self._follow(tag, member, detector.state)
        if stale:
            self._live.silent.add(tag)
        else:
            self._live.silent.discard(tag)

    def save(self) -> bytes:
        return dump(self._options, self._live, self._overlap)

    def restore(self, saved: bytes, stale: Container[str]) -> None:
        resumed = [tag for tag in self._overlap.members if tag in self._detectors]
        self._live, self._overlap = load(saved, self._options)
        clock = self._overlap.clock
        for tag, member in self._overlap.members.items():
            if tag not in self._detectors and member.left == FOREVER:  # its own state was not restored
                self._leave(tag, member, clock)
        for tag in resumed:
            self.resume(tag, self._detectors[tag], stale=tag in stale)

    def _join(self, tag: str, detector: Detector, time: int) -> Member:
        overlap, options = self._overlap, detector.options
        optional = _meets(tag, self._options.optional)
        required = not optional and _meets(tag, self._options.tags)
        step = max((options.window or 0) // HELD_PER_WINDOW, 1) if options.longest_silence else 0
        member = overlap.members.get(tag)
        if member is None:
            member = overlap.members[tag] = Member(required, optional, time, step)
            member.running = Spans() if tag == self._gate else None
        # Before a tag appears, the unit does without it.
        absent = [NEVER if member.left == FOREVER else member.left + 1, time - 1]
        if required and absent[0] <= absent[1]:
            member.periods.spans.append(absent)
        for condition in member.conditions():
            condition.key, condition.decided = NO_PERIOD, max(time - 1, NEVER)
        member.silence = detector.silence if step else 0
        member.left, member.step, member.heard, member.good_time = FOREVER, step, time, NEVER
        for pattern in (tag, *(glob for glob in self._globs if matches(tag, glob))):
            overlap.meet(pattern, time)
        if required:
            overlap.min_period = max(overlap.min_period, options.min_period)
        return member

    def _enter(self, tag: str, member: Member) -> None:
        if member.required:
            self._live.required[tag] = "unknown"

    def _leave(self, tag: str, member: Member, clock: int) -> None:
        member.close(clock)
        member.left = clock
        self._live.forget(tag)
        present = [name for name, other in self._overlap.members.items() if other.left == FOREVER]
        for pattern in self._patterns:
            if matches(tag, pattern) and not any(matches(name, pattern) for name in present):
                self._overlap.awaited[pattern] = clock
        if tag == self._gate:
            self._overlap.awaited[tag] = clock

    def _follow(self, tag: str, member: Member, change: StateChange | None) -> None:
        self._live.follow(tag, change)
        if change and not member.window:
            member.window = change.window

    def _hear(self, member: Member, sample: Sample) -> bool:
        """Returns whether the unit started or stopped."""
        member.heard = sample.time
        # The forest's verdict, since `live` calls nothing an outlier while a window fills.
        # A value that holds may get no second reading to confirm it, so it counts at once.
        doubted = sample.forest == "outlier" or sample.reason in ("bad_value", "frozen")
        if sample.reason == "duplicate_time" or (doubted and not member.step):
            return False
        running = self._above < sample.value < self._below
        member.hear(sample.time, sample.value, running, sample.reason != "", sample.window)
        return member.running is not None and self._switch(sample.value)

    def _switch(self, value: float) -> bool:
        before = self._live.running
        self._live.running = None if math.isnan(value) else self._above < value < self._below
        return self._live.running != before

    def _take_readings(self, tag: str, member: Member, samples: Rows, detector: Detector) -> Iterator[_Moment]:
        yield from self._silences(tag, member, samples, detector)
        member.latest, member.silence, member.sure = int(samples["time"][-1]), detector.silence, FOREVER
        if member.optional or member.running:
            yield from self._hear_block(member, samples)

    def _overdue(self) -> Iterator[_Moment]:
        clock = self._overlap.clock
        for tag, member in self._overlap.members.items():
            if member.silence and member.left == FOREVER and member.latest + member.silence < clock:
                yield member.latest + member.silence, partial(self._live.silent.add, tag)

    def _silences(self, tag: str, member: Member, samples: Rows, detector: Detector) -> Iterator[_Moment]:
        """The detector tells only the limit that is in force now, so an earlier one is scaled by its window."""
        silent, times, windows = self._live.silent, samples["time"], samples["window"]
        if member.silence and NEVER < member.latest < times[0] - member.silence:
            yield member.latest + member.silence, partial(silent.add, tag)
        yield int(times[0]), partial(silent.discard, tag)
        # After a gap, the next reading is unknown.
        before = np.flatnonzero((samples["reason"][1:] != NO_REASON) & (windows[:-1] > 0))
        scale = np.ones(len(before)) if detector.options.gap else windows[before] / detector.window
        due = times[before] + np.rint(detector.silence * scale).astype(np.int64)
        late = (times[before] < due) & (due < times[before + 1])
        for start, end in zip(due[late].tolist(), times[before + 1][late].tolist(), strict=True):
            yield start, partial(silent.add, tag)
            yield end, partial(silent.discard, tag)

    def _hear_block(self, member: Member, samples: Rows) -> Iterator[_Moment]:
        reasons = samples["reason"]
        good = reasons != DUPLICATE_TIME
        if not member.step:
            good &= (samples["forest"] != OUTLIER) & (reasons != BAD_VALUE) & (reasons != FROZEN)
        times, values = samples["time"][good], samples["value"][good]
        member.heard = member.latest
        if not len(times):
            return
        running = (self._above < values) & (values < self._below)
        member.hear_block(times, values, running, reasons[good] != NO_REASON, samples["window"][good])
        if member.running:
            for first, _ in runs(np.diff(running) | np.diff(np.isnan(values))):
                yield int(times[first]), partial(self._switch, float(values[first]))

    def _report(self, time: int) -> list[Any]:
        return self._live.report(time, self._overlap.awaited)

    def _collect(self) -> list[Any]:
        """Looks at every member, so the more there are, the more readings pass between calls."""
        overlap = self._overlap
        overlap.countdown, overlap.rounds = _ROUND * len(overlap.members), overlap.rounds + 1
        if tidy := overlap.rounds % _TIDY_ROUNDS == 0:
            for tag in overlap.members.keys() & self._detectors.keys():
                overlap.members[tag].silence = self._detectors[tag].silence
        return overlap.collect(self._live.silent, tidy=tidy)


def _meets(tag: str, patterns: Iterable[str]) -> bool:
    return any(matches(tag, pattern) for pattern in patterns)
