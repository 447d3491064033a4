"""Follows every unit's course from its changes of state and its tags' readings."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from steadywatch.detectors.durations import DAY, MINUTE, SECOND
from steadywatch.detectors.events import Sample, UnitChange, UnitState
from steadywatch.detectors.plan import Plan, UnitOptions
from steadywatch.detectors.upsets.course import HELD, SHARP, Collapse, Course, is_sharp
from steadywatch.detectors.upsets.levels import AT_REST, Levels
from steadywatch.detectors.upsets.starts import Start

LONGEST_DELAY = 365 * DAY  # of a change behind its unit's clock


class UnitNow(NamedTuple):
    """`first` is the tag that moved first. `overdue` is how long the unit has stood off although it should run."""

    unit: str
    course: Course
    now: int
    first: str
    overdue: int


class Upsets:
    """`now` is in seconds, on any clock that never steps back. `changed` collects the units with something to save."""

    def __init__(self, units: Mapping[str, UnitOptions]) -> None:
        self.courses: dict[str, Course] = {}
        self.starts: dict[str, Start] = {}
        self.changed: set[str] = set()
        self.present = 0  # by the wall clock, where there is one
        self._last: dict[str, tuple[Sample, float]] = {}  # each tag's last reading, and when it arrived
        self._turned: dict[str, tuple[int, float]] = {}  # likewise, the time of each unit's last change
        self._restored: dict[str, Course] = {}
        self._before: dict[str, Course] = {}  # each unit's course before the time of its last change
        self.levels = Levels()
        self.follow(units)

    def follow(self, units: Mapping[str, UnitOptions]) -> None:
        """Take new settings."""
        self.plan = Plan(units=units)
        self._switches = {tag for unit in units.values() for tag in unit.switches}
        self.starts = {unit: self.starts.get(unit) or Start() for unit in units}
        for name, start in self.starts.items():
            start.asking = [tag for tag in start.asking if tag in units[name].switches]
            start.fallen = {tag: since for tag, since in start.fallen.items() if tag in units[name].switches}
        self.changed |= self.courses.keys() - units.keys()
        self.courses = {unit: course for unit, course in self.courses.items() if unit in units}
        self._before = {}
        self._units_of: dict[str, tuple[str, ...]] = {}
        self.members: dict[str, list[str]] = defaultdict(list)
        for tag in self._last:
            self.units_of(tag)

    def units_of(self, tag: str) -> tuple[str, ...]:
        if tag not in self._units_of:
            self._units_of[tag] = tuple(self.plan.units_of(tag))
            for unit in self._units_of[tag]:
                self.members[unit].append(tag)
        return self._units_of[tag]

    def forget(self, tag: str) -> None:
        self._last.pop(tag, None)
        self.levels.forget(tag)
        for unit in self._units_of.pop(tag, ()):
            self.members[unit] = [other for other in self.members[unit] if other != tag]

    def resume(self, unit: str, course: Course, start: Start, now: float) -> None:
        self.courses[unit] = self._restored[unit] = course
        self.starts[unit], self._turned[unit] = start, (course.since, now)

    def hear(self, sample: Sample, now: float) -> Sequence[str]:
        """Returns the units that it may have changed."""
        before, self._last[sample.tag] = self._last.get(sample.tag), (sample, now)
        is_switch = sample.tag in self._switches
        if sample.live != "steady" and before and before[0].live == "steady":
            self.levels.leave(before[0])
        if sample.value == 0:
            self.levels.touch_zero(sample)
        if not (is_switch or sample.live == "transient" or not before):
            return ()
        changed = []
        for unit in self.units_of(sample.tag):
            if course := self.courses.get(unit):
                self.courses[unit] = course.hearing(sample) if sample.live == "transient" else course
                is_news = not before or self.courses[unit] is not course
                if is_switch:
                    moved = before is not None and abs(sample.value - before[0].value) > 0
                    is_news |= self.starts[unit].hear(self.plan.units[unit], course, sample, moved)
                    self.changed.add(unit)
                if is_news:
                    changed.append(unit)
        self.changed.update(changed)
        return changed

    def dated(self, change: UnitChange, now: float) -> UnitChange:
        """A change has the time of one tag's reading. If that tag's clock has jumped, the unit's own time counts."""
        course = self.courses.get(change.unit)
        clock = self._heard_time(change.unit, now) if course and course.state != change.state else None
        latest = max((clock or 0) + MINUTE, self.present)  # in a backlog, a value that holds runs ahead of the readings
        if course and clock and not max(course.since, clock - LONGEST_DELAY) <= change.since <= latest:
            return change._replace(since=clock, time=clock)
        return change

    def turn(self, change: UnitChange, now: float) -> None:
        """Of several changes at one time the last counts, so that the order of a scan's readings doesn't matter."""
        unit = change.unit
        last = self.courses.get(unit) or Course("unknown", change.since)
        again = unit in self._before and self._turned[unit][0] == change.time
        course = self._before[unit] = self._before[unit] if again else last
        self._turned[unit] = (change.time, now)
        self.courses[unit] = course.after(change, self._is_sharp, self._runs(unit))
        if change.state == "steady" and (collapse := self._collapse(course)):
            self.courses[unit] = replace(self.courses[unit], collapse=collapse)
        if start := self.starts.get(unit):
            start.turn(last, self.courses[unit])
        self.changed.add(unit)

    def _collapse(self, course: Course) -> Collapse | None:
        if course.lost_at is None or course.held < HELD:
            return None
        found = (Collapse(course.lost_at, tag, self.levels.left.get(tag, 0.0)) for tag in course.moved)
        return next(filter(self.is_down, found), None)

    def is_down(self, collapse: Collapse) -> bool:
        last, level = self.last(collapse.tag), abs(collapse.level)
        ran = level > AT_REST * self.levels.highest.get(collapse.tag, 0.0)
        return bool(last and ran and abs(last.judged) < AT_REST * level and level > SHARP * last.tolerance)

    def stop(self, unit: str, course: Course) -> None:
        """Its trip is over, also for a reading that comes late."""
        self.courses[unit], self.starts.get(unit, Start()).fallen = course, {}

    def last(self, tag: str) -> Sample | None:
        return last[0] if (last := self._last.get(tag)) else None

    def excuses(self, tag: str) -> bool:
        """Whether all its units are off or upset, when a spike says nothing about the sensor."""
        courses = [self.courses.get(unit) for unit in self.units_of(tag)]
        return bool(courses) and all(it and (it.state == "off" or it.lost_at is not None) for it in courses)

    def is_off(self, tag: str) -> bool:
        courses = [self.courses.get(unit) for unit in self.units_of(tag)]
        return bool(courses) and all(it and it.state == "off" for it in courses)

    def rests(self, tag: str, *others: float) -> bool:
        return bool((sample := self.last(tag)) and self.levels.rests(sample, *others))

    def idles(self, unit: str) -> bool:
        """All that moves in it only flickers at rest, and was at rest before."""
        moving = [tag for tag in self.members.get(unit, ()) if (it := self.last(tag)) and it.live != "steady"]
        return bool(moving) and all(self.rests(tag, self.levels.left.get(tag, 0.0)) for tag in moving)

    def moving_window(self, unit: str) -> int:
        """The longest window of its transient tags, or 0."""
        samples = filter(None, map(self.last, self.members.get(unit, ())))
        return max((sample.window for sample in samples if sample.live == "transient"), default=0)

    def at(self, now: float, current: Mapping[str, UnitState]) -> Iterator[UnitNow]:
        """For any thread. A unit is left out while its state isn't `current`, and a resumed one until it has a
        reading: else an upset that lasts would seem to start anew."""
        for unit, course in self.courses.copy().items():
            is_dated = course is not self._restored.get(unit) or self._heard_time(unit, now) is not None
            if current.get(unit) == course.state and is_dated:
                yield self.unit_at(unit, self.unit_time(unit, now), course)

    def unit_at(self, unit: str, time: int, course: Course | None = None) -> UnitNow:
        course, start, options = course or self.courses[unit], self.starts.get(unit) or Start(), self.plan.units
        gates = options[unit].running if unit in options else ()
        failing = (gate for gate in gates if (it := self.last(gate.tag)) and not gate.holds(it.judged))
        first = course.first_tag or (*start.fallen, *(gate.tag for gate in (*failing, *gates)), "")[0]
        return UnitNow(unit, start.marked(course.at(time), time), time, first, start.overdue(course, time))

    def unit_time(self, unit: str, now: float) -> int:
        """With no reading since a restart, as when its tags are sent on change, it runs on from its last change."""
        time, (turned, then) = self._heard_time(unit, now), self._turned[unit]
        return turned + round((now - then) * SECOND) if time is None else time

    def tag_time(self, tag: str, now: float) -> int | None:
        return last[0].time + round((now - last[1]) * SECOND) if (last := self._last.get(tag)) else None

    def _runs(self, unit: str) -> bool:
        """By the last readings of its `running_when` tags. Its state doesn't tell while that is unknown."""
        gates = self.plan.units[unit].running if unit in self.plan.units else ()
        return all((sample := self.last(gate.tag)) and gate.holds(sample.judged) for gate in gates)

    def _heard_time(self, unit: str, now: float) -> int | None:
        """That of its latest reading. It runs on from there if readings stop."""
        heard = filter(None, map(self._last.get, self.members.get(unit, ())))
        time, arrived = max(((sample.time, arrived) for sample, arrived in heard), default=(None, 0))
        return None if time is None else time + round((now - arrived) * SECOND)

    def _is_sharp(self, tag: str) -> bool:
        return bool((sample := self.last(tag)) and is_sharp(sample))
