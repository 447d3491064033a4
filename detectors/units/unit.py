"""A unit: a named group of tags, with a live state and periods of its own."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from operator import itemgetter

import numpy as np

from steadywatch.detectors.blocks import NO_PERIOD, SAMPLE, Block, Rows
from steadywatch.detectors.detector import Detector
from steadywatch.detectors.events import GAP, EventFrame, Sample, StateChange, UnitChange, UnitEvent, UnitPeriod
from steadywatch.detectors.logbook.cutter import Cutter
from steadywatch.detectors.logbook.timeline import Timeline
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.plan import Condition, Plan, is_glob, matches, matches_any
from steadywatch.detectors.state import OptionsChanged
from steadywatch.detectors.tuning import WINDOW_PERIODS
from steadywatch.detectors.units.answering import answered, interim_interval
from steadywatch.detectors.units.gate import Gate
from steadywatch.detectors.units.members import Member, is_required
from steadywatch.detectors.units.periods import Found, Overlap
from steadywatch.detectors.units.saved import dump, load
from steadywatch.detectors.units.spans import FOREVER, NEVER, Flags, Spans, differs, fields, notable
from steadywatch.detectors.units.state import LiveState, Requests

_ROUND = 4  # readings a member, between looks for a period that has ended
_SILENCE = 64 * _ROUND  # counts as so many readings: in a large unit, a look for each would take minutes
_TIDY_ROUNDS = 8
_NO_SAMPLES = np.zeros(0, SAMPLE)
_REQUEST = fields(SAMPLE, "time", "value")
_Moment = tuple[int, Callable[[], object]]  # a time, and what then happens to the live state


class Unit:
    """Follows what its tags' detectors say. The engine drives it, a reading or a slice of time at once."""

    def __init__(self, name: str, plan: Plan, detectors: Mapping[str, Detector]) -> None:
        self.name, self._plan, self._detectors = name, plan, detectors
        options = self._options = plan.units[name]
        self._running, self._planned = _by_tag(options.running), _by_tag(options.planned)
        self._patterns = [*(name for name in options.tags if not matches_any(name, options.optional)), *self._running]
        self._globs = list(filter(is_glob, self._patterns))
        self._live = LiveState(name, dict.fromkeys(self._running), set(self._patterns))
        self._overlap = self._fresh_overlap()
        self._timeline = Timeline(Cutter(name))
        self._owed: list[UnitEvent] = []
        self._seen: dict[str, StateChange | None] = {}

    def state(self) -> UnitChange | None:
        """The current state, or None before any reading."""
        return self._live.at(self._overlap.clock) if self._overlap.members else self._live.reported

    def ongoing(self) -> list[EventFrame]:
        """The events that haven't been told: the open one, and any that a silent tag holds up."""
        silent, timeline = self._live.silent, self._timeline
        waits = self._overlap.awaited or any(tag in timeline.moves or tag in timeline.gates for tag in silent)
        held_up = timeline.without(silent, self._overlap.clock, self._patterns) if waits and timeline.has_news else []
        return held_up or list(filter(None, [timeline.ongoing()]))

    def update(self, tag: str, detector: Detector, sample: Sample) -> list[UnitEvent]:
        """The detector has judged a reading."""
        time = sample.time
        moments = self._take(tag, time, time, detector.sampled, detector.settled)
        track = None if tag in self._running else self._timeline.moves.get(tag)
        if not (track and track.goes_on(sample, detector.settled, detector.options)):
            self._track(tag, detector.sampled, detector.settled, detector.options)
        if tag in self._live.silent:
            moments.append((time, partial(self._live.silent.remove, tag)))
        return self._go_on(tag, detector.state, moments, time)

    def advance(self, tag: str, detector: Detector, time: int, changes: Sequence[StateChange]) -> list[UnitEvent]:
        """Time has passed for a tag that is sent on change. In a backlog, its `changes` may hold a whole move."""
        member = self._settle(tag, detector.settled, detector)
        if member is None:
            return []
        if time <= member.latest:  # no time has passed, but new options may have changed the state
            return self._go_on(tag, detector.state, [], member.latest)
        # A reading may still arrive from up to a window before `time`, and it bears on the window before that.
        member.pass_time(time - detector.window)
        member.sure = member.heard - detector.window
        events, earliest = list[UnitEvent](), self._live.reported.time if self._live.reported else NEVER
        for state in [*changes[:-1], detector.state]:
            events += self._go_on(tag, state, [], max(state.since, earliest) if state else time)
        return events

    def mark_stale(self, tag: str, time: int) -> list[UnitEvent]:
        silent, overlap = self._live.silent, self._overlap
        silent.add(tag)
        overlap.countdown -= _SILENCE
        is_due = overlap.countdown <= 0 or len(silent) >= len(overlap.members)
        return [*self._live.report(time), *(self._look(silent) if is_due else ())]

    def feed(self, blocks: Mapping[str, Block], through: int | None) -> list[UnitEvent]:
        """Take one slice of time. It has no wall clock to call a tag stale, so a silence in the data does that."""
        moments: list[_Moment] = []
        for tag, block in sorted(blocks.items(), key=lambda item: item[1].samples["time"][:1].tolist()):
            if len(times := block.samples["time"]):
                moments += self._silences(tag, block.samples)
                moments += self._take(tag, times.item(0), times.item(-1), block.samples, block.settled)
                self._track(tag, block.samples, block.settled, self._detectors[tag].options)
            else:
                self._settle(tag, block.settled, self._detectors[tag])
            if member := self._overlap.members.get(tag):
                moments += [(change.since, partial(self._follow, tag, change)) for change in block.changes]
                member.silence = self._detectors[tag].silence
                if member.step and through is not None:
                    member.pass_time(through)
        clock, earliest = self._overlap.clock, self._live.reported.time if self._live.reported else NEVER
        moments += [moment for tag in self._overlap.members for moment in self._overdue(tag, clock)]
        events: list[UnitEvent] = []
        for time, group in groupby(sorted(moments, key=itemgetter(0)), key=itemgetter(0)):
            for _, happen in group:
                happen()
            events += self._live.report(max(time, earliest))
        return events + self._look(set(), tidy=True)

    def finish(self, blocks: Mapping[str, Block]) -> list[UnitEvent]:
        for tag, block in blocks.items():
            self._settle(tag, block.settled, self._detectors[tag])
        return self._close()

    def retire(self, tag: str, detector: Detector) -> list[UnitEvent]:
        if not self._settle(tag, detector.settled, detector):
            return []
        self._leave(tag)
        return [*self._live.report(self._overlap.clock), *self._look(self._live.silent)]

    def resume(self, tag: str, detector: Detector) -> None:
        """Take in a restored tag."""
        if detector.latest is None:
            return
        member = self._overlap.members.get(tag)
        if member is None or member.left != FOREVER:
            member = self._join(tag, NEVER)
            member.latest, member.silence = detector.latest, detector.silence
            self._enter(tag, member)
        member.min_period, member.given_window = detector.options.min_period, detector.options.window or 0
        self._follow(tag, detector.state)
        (self._live.silent.discard if detector.stale_since is None else self._live.silent.add)(tag)

    def save(self) -> bytes:
        return dump(self._options, self._live, self._overlap, self._timeline)

    def restore(self, saved: bytes) -> None:
        """Only other tags or another `running_when` end the period that is open."""
        options, live, overlap, timeline = load(saved)
        if not self._options.has_periods_of(options):
            raise OptionsChanged("the unit has other tags, or runs under other conditions")
        resumed = self._overlap.members.keys() & self._detectors.keys()
        overlap.min_period, overlap.interval = self._options.min_period, self._overlap.interval
        self._timeline = timeline or Timeline(Cutter(self.name))
        if set(options.planned) != set(self._options.planned):
            live.requests, self._timeline.cutter.orders = Requests(), {}
        self._live, self._overlap, self._seen = live, overlap, {}
        for tag, member in overlap.members.items():
            if tag not in resumed and member.left == FOREVER:  # its own state was not restored
                self._leave(tag)
        for tag in sorted(resumed):
            self.resume(tag, self._detectors[tag])

    def _take(self, tag: str, first: int, last: int, samples: Rows, settled: Rows) -> list[_Moment]:
        """Take one reading or more, from `first` to `last`. Returns what they will do to the live state."""
        member = self._overlap.members.get(tag)
        moments: list[_Moment] = []
        if member is None or member.left != FOREVER:
            if member and first <= member.latest:
                self._start_anew()
            member = self._join(tag, first)
            moments.append((first, partial(self._enter, tag, member)))
        member.latest, member.heard, member.sure = last, last, FOREVER
        member.take(samples, settled)
        if member.gate:
            for time, running in member.gate.hear(samples, self._running[tag]):
                moments.append((time, partial(self._live.gates.update, {tag: running})))
        if tag in self._planned:
            moments += self._requests(tag, samples)
            self._timeline.hear_orders(tag, self._planned[tag], samples, self._detectors[tag].options)
        return moments

    def _settle(self, tag: str, settled: Rows, detector: Detector) -> Member | None:
        """Take final labels that came without a reading."""
        if member := self._overlap.members.get(tag):
            member.take(_NO_SAMPLES, settled)
            self._track(tag, _NO_SAMPLES, settled, detector.options)
        return member

    def _track(self, tag: str, samples: Rows, settled: Rows, options: TagOptions) -> None:
        self._timeline.take(tag, self._overlap.members[tag].required, self._running.get(tag), samples, settled, options)

    def _go_on(self, tag: str, state: StateChange | None, moments: list[_Moment], time: int) -> list[UnitEvent]:
        """The tag's state is looked at, not its changes: a detector that goes back in time announces none."""
        events: list[UnitEvent] = []
        if moments or state is not self._seen.get(tag):
            for _, happen in moments:
                happen()
            self._seen[tag] = state
            self._follow(tag, state)
            events += self._live.report(time)
        self._overlap.countdown -= 1
        return events + self._look(self._live.silent) if self._overlap.countdown <= 0 else events

    def _join(self, tag: str, time: int) -> Member:
        overlap, detector = self._overlap, self._detectors[tag]
        options = detector.options
        required, optional = is_required(tag, self._options), matches_any(tag, self._options.optional)
        member = overlap.members.setdefault(tag, Member(required, optional, time))
        if tag in self._running:
            member.gate = Gate(member.gate.spans if member.gate else Spans(), options.longest_silence or 0)
        # Before a tag appears, the unit does without it.
        absent = [NEVER if member.left == FOREVER else member.left + 1, time - 1]
        if required and absent[0] <= absent[1]:
            member.periods.spans.append(absent)
        for condition in member.conditions():
            condition.key, condition.decided = NO_PERIOD, max(time - 1, NEVER)
        member.step = max(detector.window // WINDOW_PERIODS, 1) if options.longest_silence else 0
        member.silence, member.min_period = options.longest_silence or 0, options.min_period
        member.left, member.heard, member.given_window = FOREVER, time, options.window or 0
        for pattern in self._patterns_of(tag):
            overlap.meet(pattern, time)
        return member

    def _fresh_overlap(self) -> Overlap:
        interval, awaited = interim_interval(self._options, self._plan), dict.fromkeys(self._patterns, NEVER)
        return Overlap(self.name, self._options.min_period, interval, awaited=awaited)

    def _start_anew(self) -> None:
        """A tag has come back with an earlier time than it left with. So its clock was wrong, and the unit's too."""
        present = {tag: member for tag, member in self._overlap.members.items() if member.left == FOREVER}
        self._owed += self._close()
        self._overlap, self._timeline = self._fresh_overlap(), self._timeline.anew()
        self._live.reported, self._live.requests.until = None, NEVER
        for tag, member in present.items():
            self._join(tag, NEVER).latest = member.latest

    def _enter(self, tag: str, member: Member) -> None:
        self._live.awaited.difference_update(self._patterns_of(tag))
        if member.required:
            self._live.required[tag] = "unknown"

    def _leave(self, tag: str) -> None:
        members, clock = self._overlap.members, self._overlap.clock
        members[tag].close(clock)
        members[tag].left = clock
        self._timeline.leave(tag, clock)
        self._live.forget(tag)
        self._seen.pop(tag, None)
        present = [name for name, other in members.items() if other.left == FOREVER]
        for pattern in self._patterns_of(tag):
            if pattern in self._patterns and not any(matches(name, pattern) for name in present):
                self._overlap.awaited[pattern] = clock
                self._live.awaited.add(pattern)

    def _patterns_of(self, tag: str) -> list[str]:
        return [tag, *(glob for glob in self._globs if matches(tag, glob))]

    def _follow(self, tag: str, change: StateChange | None) -> None:
        member = self._overlap.members.get(tag)
        if change and member:
            member.window = member.window or change.window
            member.faults.follow(change, self._detectors[tag].sample_period)
        self._live.follow(tag, change)

    def _requests(self, tag: str, samples: Rows) -> Iterator[_Moment]:
        """A request counts at once, outlier or not: it may be as short as one reading."""
        conditions = self._planned[tag]

        def turns(rows: Rows) -> Flags:
            asks = (rows["value"] if each.changes else each.holds(rows["value"]) for each in conditions)
            return np.asarray(np.any(list(map(differs, asks)), axis=0))

        for time, value in map(_REQUEST, notable(samples, turns)):
            yield time, partial(self._live.requests.hear, tag, conditions, value, time)

    def _silences(self, tag: str, samples: Rows) -> Iterator[_Moment]:
        silent, times, silence = self._live.silent, samples["time"], self._detectors[tag].silence
        yield from self._overdue(tag, times.item(0))
        yield times.item(0), partial(silent.discard, tag)
        for after in np.flatnonzero((samples["reason"][1:] == GAP) & (np.diff(times) > silence)).tolist():
            yield times.item(after) + silence, partial(silent.add, tag)
            yield times.item(after + 1), partial(silent.discard, tag)

    def _overdue(self, tag: str, now: int) -> Iterator[_Moment]:
        member = self._overlap.members.get(tag)
        if member and member.silence and member.left == FOREVER and member.latest + member.silence < now:
            yield member.latest + member.silence, partial(self._live.silent.add, tag)

    def _look(self, silent: set[str], *, tidy: bool = False) -> list[UnitEvent]:
        """Looks at every member, so the more there are, the more readings pass between calls."""
        overlap = self._overlap
        overlap.countdown, overlap.rounds = _ROUND * len(overlap.members), overlap.rounds + 1
        if tidy := tidy or overlap.rounds % _TIDY_ROUNDS == 0:
            for tag in overlap.members.keys() & self._detectors.keys():
                member, detector = overlap.members[tag], self._detectors[tag]
                member.silence, member.min_period = detector.silence, detector.options.min_period
                member.given_window = detector.options.window or 0
        self._doubt_meters()
        events, self._owed = self._owed + self._answered(overlap.collect(silent, tidy=tidy)), []
        if tidy or events or self._timeline.has_news:
            until, period = overlap.known(silent)
            if period:
                self._timeline.add_period(*period)
            events += self._timeline.cut(until, self._patterns)
        return events

    def _doubt_meters(self) -> None:
        """An optional tag that has stopped moving is waited for, until it moves again or is known to be stuck."""
        for tag, member in self._overlap.members.items():
            if member.optional and not member.step and member.left == FOREVER and tag in self._detectors:
                member.heard = min(member.heard, self._detectors[tag].stalled_at or FOREVER)

    def _close(self) -> list[UnitEvent]:
        return [*self._answered(self._overlap.finish()), *self._timeline.finish(self._patterns)]

    def _answered(self, found: list[Found]) -> list[UnitEvent]:
        for period in (it for it in found if isinstance(it, UnitPeriod)):
            self._timeline.add_period(period.start, period.end)
        return answered(found, self._options, self._tag_options) if found else []

    def _tag_options(self, tag: str) -> TagOptions:
        return self._detectors[tag].options if tag in self._detectors else self._plan.options(tag)


def _by_tag(conditions: Sequence[Condition]) -> dict[str, list[Condition]]:
    return {each.tag: [other for other in conditions if other.tag == each.tag] for each in conditions}
