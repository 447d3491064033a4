"""Turns a unit's changes of state into the durations that its alerts compare with their limits.

A trip goes from steady through transient, perhaps unknown, to off, and back up again. Here it is one upset. What the
plant asked for is none, and nor is a drift that has rung already and only crosses its tolerance again.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from steadywatch.detectors.durations import DAY, MINUTE
from steadywatch.detectors.events import Sample, UnitChange, UnitState

HELD = 30 * MINUTE  # An upset rings if the unit had been steady for this long,
BLIP = 5 * MINUTE  # and it lasts longer than this. After a shorter one, the steady time before it still counts as held.
STOPPED = 15 * MINUTE  # A unit that has been off for this long has stopped, and its upset is over.
REMEMBERED = DAY  # For this long after an upset, its tags may drift out again without ringing.
SHARP = 6  # Tolerances within a window. A move of that size is no drift at the edge, which lies near three.


def is_sharp_move(spread: Any, deviation: Any, tolerance: Any) -> Any:
    """For one sample's figures, or arrays of them."""
    return (spread > SHARP * tolerance) | (abs(deviation) > SHARP * tolerance)


def is_sharp(sample: Sample) -> bool:
    return bool(is_sharp_move(sample.spread_range, sample.judged - sample.level, sample.tolerance))


class Collapse(NamedTuple):
    """An upset that ended with a tag steady at nearly zero. Fast tags get there sooner than an alert rings."""

    time: int
    tag: str
    level: float  # before it


@dataclass(frozen=True, slots=True)
class Course:
    """Where a unit has been. `held` and `unsettled` are its steady and transient time up to `since`.

    ran: it has been running, and has not been asked to stop.
    tripped: it then went off for longer than a blip, which rings whether or not it had been steady.
    moved: the tags that have blocked it in this upset.
    known: those of the upsets that rang last, until `known_until`. While no other moves, an upset is a `repeat`.
    """

    state: UnitState
    since: int
    held: int = 0
    unsettled: int = 0
    lost_at: int | None = None
    first_tag: str = ""
    planned: bool = False
    ran: bool = False
    tripped: bool = False
    repeat: bool = False
    moved: tuple[str, ...] = ()
    known: tuple[str, ...] = ()
    known_until: int = 0
    collapse: Collapse | None = None

    def upset(self, now: int) -> int:
        """For how long the unit has been in an upset that counts."""
        return 0 if self.lost_at is None or self.repeat else max(now - self.lost_at, 0)

    def at(self, now: int) -> "Course":
        """The same course, with its durations brought up to `now`."""
        elapsed = max(now - self.since, 0)
        if self.state == "steady":
            return replace(self, since=now, held=self.held + elapsed)
        if self.state == "transient":
            return replace(self, since=now, unsettled=self.unsettled + elapsed)
        if self.state == "off" and elapsed >= STOPPED:
            return Course("off", self.since, planned=self.planned)
        if self.state == "off" and elapsed >= BLIP and self.ran:
            return replace(self, tripped=True, lost_at=self.since if self.lost_at is None else self.lost_at)
        return self

    def after(self, change: UnitChange, moves_sharply: Callable[[str], bool], runs: bool) -> "Course":
        """The very same course, if the change is no news. `runs` tells of a unit whose state is unknown."""
        course = (self if change.state == self.state else self._turned(change))._blamed(change, moves_sharply)
        course = replace(course, ran=True) if runs and change.state == "unknown" else course
        return self if course == self else course

    def hearing(self, sample: Sample) -> "Course":
        return replace(self, repeat=False) if self.repeat and sample.tag in self.moved and is_sharp(sample) else self

    def _blamed(self, change: UnitChange, moves_sharply: Callable[[str], bool]) -> "Course":
        if change.planned:
            ran = self.ran and self.state != "off"
            return Course(self.state, self.since, unsettled=self.unsettled, planned=True, ran=ran)
        if self.lost_at is None or change.state == "unknown":
            return replace(self, planned=False)
        moved = {*self.moved, *change.blocking}
        is_news = change.state == "off" or not moved.issubset(self.known) or any(map(moves_sharply, change.blocking))
        return replace(self, planned=False, moved=tuple(sorted(moved)), repeat=self.repeat and not is_news)

    def _turned(self, change: UnitChange) -> "Course":
        now = change.since
        course = replace(self.at(now), state=change.state, since=now)
        if change.state == "steady":
            return course._settled()
        if change.state == "off":
            course = replace(course, unsettled=0)
        elif change.state == "transient":
            course = replace(course, ran=True)
        # Unknown is a sensor's trouble: it neither starts an upset nor ends one.
        if change.state != "unknown" and course.lost_at is None and course.held:
            first, known = change.blocking[0] if change.blocking else "", course.known * (now <= course.known_until)
            course = replace(course, lost_at=now, first_tag=first, known=known, repeat=bool(known))
        return course

    def _settled(self) -> "Course":
        lasted = 0 if self.lost_at is None else self.since - self.lost_at
        known, until = self.known, self.known_until
        if self.repeat or (self.held >= HELD and lasted > BLIP):
            known, until = tuple(sorted({*known, *self.moved})), self.since + REMEMBERED
        return Course("steady", self.since, 0 if lasted > BLIP else self.held, ran=True, known=known, known_until=until)
