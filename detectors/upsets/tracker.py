"""Follows every unit's course from its changes of state and its tags' readings."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from steadywatch.detectors.durations import DAY, MINUTE, SECOND
from steadywatch.detectors.events import Sample, UnitChange, UnitState
from steadywatch.detectors.plan import Plan, UnitOptions
from steadywatch.detectors.upsets.course import Course, is_sharp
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
        self._last: dict[str, tuple[Sample, float]] = {}  # each tag's last reading, and when it arrived
        self._turned: dict[str, tuple[int, float]] = {}  # likewise, the time of each unit's last change
        self._restored: dict[str, Course] = {}
        self.follow(units)

    def follow(self, units: Mapping[str, UnitOptions]) -> None:
        """Take new settings."""
        self._plan = Plan(units=units)
        self._switches = {tag for unit in units.values() for tag in unit.switches}
        self.starts = {unit: self.starts.get(unit) or Start() for unit in units}
        for name, start in self.starts.items():
            start.asking = [tag for tag in start.asking if tag in units[name].switches]
            start.fallen = {tag: since for tag, since in start.fallen.items() if tag in units[name].switches}
        self.changed |= self.courses.keys() - units.keys()
        self.courses = {unit: course for unit, course in self.courses.items() if unit in units}
        self._units_of: dict[str, tuple[str, ...]] = {}
        self.members: dict[str, list[str]] = defaultdict(list)
        for tag in self._last:
            self.units_of(tag)

    def units_of(self, tag: str) -> tuple[str, ...]:
        if tag not in self._units_of:
            self._units_of[tag] = tuple(self._plan.units_of(tag))
            for unit in self._units_of[tag]:
                self.members[unit].append(tag)
        return self._units_of[tag]

    def forget(self, tag: str) -> None:
        self._last.pop(tag, None)
        for unit in self._units_of.pop(tag, ()):
            self.members[unit] = [other for other in self.members[unit] if other != tag]

    def resume(self, unit: str, course: Course, start: Start, now: float) -> None:
        self.courses[unit] = self._restored[unit] = course
        self.starts[unit], self._turned[unit] = start, (course.since, now)

    def hear(self, sample: Sample, now: float) -> None:
        before, self._last[sample.tag] = self._last.get(sample.tag), (sample, now)
        is_switch = sample.tag in self._switches
        for unit in self.units_of(sample.tag) if is_switch or sample.live == "transient" or not before else ():
            if course := self.courses.get(unit):
                self.courses[unit] = course.hearing(sample) if sample.live == "transient" else course
                if is_switch:
                    changed = before is not None and abs(sample.value - before[0].value) > 0
                    self.starts[unit].hear(self._plan.units[unit], course, sample, changed)
                if is_switch or self.courses[unit] is not course:
                    self.changed.add(unit)

    def turn(self, change: UnitChange, now: float) -> None:
        """A change has the time of one tag's reading. If that tag's clock has jumped, the unit's own time counts."""
        course = self.courses.get(change.unit)
        clock = self._unit_time(change.unit, now) if course and course.state != change.state else None
        if course and clock and not max(course.since, clock - LONGEST_DELAY) <= change.since <= clock + MINUTE:
            change = change._replace(since=clock, time=clock)
        self._turned[change.unit] = (change.time, now)
        course = course or Course("unknown", change.since)
        self.courses[change.unit] = course.after(change, self._is_sharp, self._runs(change.unit))
        if start := self.starts.get(change.unit):
            start.turn(course, self.courses[change.unit])
        self.changed.add(change.unit)

    def last(self, tag: str) -> Sample | None:
        return last[0] if (last := self._last.get(tag)) else None

    def excuses(self, tag: str) -> bool:
        """Whether all its units are off or upset, when a spike says nothing about the sensor."""
        courses = [self.courses.get(unit) for unit in self.units_of(tag)]
        return bool(courses) and all(it and (it.state == "off" or it.lost_at is not None) for it in courses)

    def at(self, now: float, current: Mapping[str, UnitState]) -> Iterator[UnitNow]:
        """For any thread. A unit is left out while its state isn't `current`, and a resumed one until it has a reading.

        Else an old upset would ring now, or one that lasts would seem to start anew.
        """
        options, starts = self._plan.units, self.starts
        for unit, course in self.courses.copy().items():
            when = self._unit_time(unit, now)
            if when is None and course is not self._restored.get(unit):
                when = self._turned[unit][0] + round((now - self._turned[unit][1]) * SECOND)
            if when is not None and current.get(unit) == course.state:
                start, gates = starts.get(unit) or Start(), options[unit].running if unit in options else ()
                first = course.first_tag or (gates[0].tag if gates else "")
                yield UnitNow(unit, start.marked(course.at(when), when), when, first, start.overdue(course, when))

    def _runs(self, unit: str) -> bool:
        """By the last readings of its `running_when` tags. Its state doesn't tell while that is unknown."""
        gates = self._plan.units[unit].running if unit in self._plan.units else ()
        return all((sample := self.last(gate.tag)) and gate.holds(sample.judged) for gate in gates)

    def _unit_time(self, unit: str, now: float) -> int | None:
        """That of its latest reading. It runs on from there if readings stop."""
        heard = filter(None, map(self._last.get, self.members.get(unit, ())))
        time, arrived = max(((sample.time, arrived) for sample, arrived in heard), default=(None, 0))
        return None if time is None else time + round((now - arrived) * SECOND)

    def _is_sharp(self, tag: str) -> bool:
        return bool((sample := self.last(tag)) and is_sharp(sample))
