"""Trouble that a unit's state doesn't show: a start that never comes, and a trip before the unit has settled.

Both are seen in how far its `running_when` readings have got.
"""

import math
from dataclasses import dataclass, field, replace

from steadywatch.detectors.events import Sample
from steadywatch.detectors.plan import Condition, UnitOptions
from steadywatch.detectors.units.state import RESPONSE
from steadywatch.detectors.upsets.course import BLIP, SHARP, STOPPED, Course


@dataclass(slots=True)
class Start:
    """`asking` has the `planned_when` tags that hold, and a fall up to `asked_until` is their answer.

    called_at: when a unit that stands off was asked to run, or last came nearer to it.
    starting: it has not been steady since it was off.
    peaks: each `running_when` tag's furthest way beyond its limit. `fallen` says since when it has lost half of that.
    """

    asking: list[str] = field(default_factory=list)
    asked_until: int = 0
    called_at: int | None = None
    starting: bool = False
    peaks: dict[str, float] = field(default_factory=dict)
    fallen: dict[str, int] = field(default_factory=dict)

    def turn(self, before: Course, now: Course) -> None:
        if now.state == "off":
            self.starting, self.asked_until = True, 0
            return
        if before.state == "off" or now.state == "steady":
            self.starting, self.peaks, self.fallen = now.state != "steady", {}, {}
        self.called_at = None if now.ran else self.called_at

    def hear(self, unit: UnitOptions, course: Course, sample: Sample, changed: bool) -> bool:
        """Returns whether an alert may now fall due, or clear."""
        before = self.called_at, len(self.fallen)
        if requests := [each for each in unit.planned if each.tag == sample.tag and not math.isnan(sample.value)]:
            holds = any(each.holds(sample.value) for each in requests if not each.changes)
            self._hear_request(course, sample, holds, changed and any(each.changes for each in requests))
        for gate in unit.running:
            if gate.tag == sample.tag and gate.above is not None and gate.below is None:
                self._hear_gate(course, sample, gate)
        return before != (self.called_at, len(self.fallen))

    def _hear_request(self, course: Course, sample: Sample, holds: bool, changed: bool) -> None:
        had_asked = bool(self.asking)
        self.asking = sorted({*self.asking, sample.tag} if holds else {*self.asking} - {sample.tag})
        if (holds or changed) and course.state != "off":
            self.asked_until = sample.time + RESPONSE
        if self.asking:
            self.called_at, self.fallen = None, {}
        elif had_asked and course.state == "off" and sample.time - course.since >= STOPPED:
            # A request that ends along with the stop may be a pulse, whose end asks for nothing.
            self.called_at, self.peaks = sample.time, {}

    def _hear_gate(self, course: Course, sample: Sample, gate: Condition) -> None:
        tag, way = sample.tag, sample.judged - (gate.above or 0.0)
        noise = sample.tolerance if sample.tolerance > 0 else 0.0
        if math.isnan(way):
            return
        asked = self.asking or sample.time <= self.asked_until or (course.planned and not self.starting)
        is_usual = asked or course.state == sample.live == "steady"
        if sample.forest != "outlier" and (is_usual or way > self.peaks.get(tag, -math.inf) + noise):
            self.peaks[tag] = way
            self.called_at = self.called_at and sample.time
        peak = self.peaks.get(tag, way)
        if course.state == "off":
            return
        if not is_usual and noise and peak > 0 and peak - way > max(peak / 2, SHARP * noise):
            self.fallen.setdefault(tag, sample.time)
        else:
            self.fallen.pop(tag, None)

    def overdue(self, course: Course, now: int) -> int:
        """For how long the unit has stood off, although it should run."""
        return max(now - self.called_at, 0) if self.called_at and course.state == "off" else 0

    def marked(self, course: Course, now: int) -> Course:
        """The course, with a fall that has lasted as a trip."""
        fell = min(list(self.fallen.values()), default=now)
        if now - fell < BLIP or course.state == "steady" or (course.state == "off" and now - course.since >= STOPPED):
            return course
        return replace(course, tripped=True, repeat=False, lost_at=fell if course.lost_at is None else course.lost_at)
