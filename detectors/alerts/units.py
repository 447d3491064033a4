"""The alerts about a unit. Its course says when each falls due, so none depends on how often it is looked at."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from steadywatch.detectors.alerts.standing import Alert, Standing
from steadywatch.detectors.durations import DAY, HOUR, MINUTE, format_duration
from steadywatch.detectors.events import UnitPeriod
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.upsets.course import BLIP, HELD, STOPPED, Collapse
from steadywatch.detectors.upsets.tracker import UnitNow, Upsets

LONGEST_START = 30 * MINUTE
LONGEST_TRANSIENT = 12 * HOUR
LONGEST_EXCUSED = 7 * DAY  # by a plan or a long window: a digester takes days to settle after a change of feed
LONGEST_IMBALANCE = 12 * HOUR  # of steady running

LOST, NO_START, UNSETTLED, UNBALANCED = NAMES = (
    "UnitLostSteadyState",
    "UnitFailedToStart",
    "UnitTransientTooLong",
    "BalanceOpen",
)
Imbalance = tuple[int, int]  # the end of the last period, and the steady time for which the balances had been open


def imbalance(before: Imbalance | None, period: UnitPeriod) -> Imbalance:
    """An open period is told again as it grows."""
    if not period.closure or period.closure.closes is not False:
        return period.end, 0
    counted_to, so_far = before or (period.start, 0)
    return period.end, so_far + max(period.end - max(counted_to, period.start), 0)


def figure(value: float) -> str:
    return f"{value:z.0f}" if 1000 <= abs(value) < 1e12 else f"{value:z.4g}"


class UnitAlerts:
    """`due` has the next time at which each unit must be looked at. That is done once its clock has passed it."""

    def __init__(self, upsets: Upsets, standing: Standing, options: Callable[[str], TagOptions]) -> None:
        self._upsets, self._standing, self._options = upsets, standing, options
        self.due: dict[str, int] = {}
        self.imbalances: dict[str, Imbalance] = {}

    def advance(self, unit: str, time: int) -> None:
        while (due := self.due.get(unit, time)) < time:
            del self.due[unit]
            self._upsets.changed.add(unit)
            if unit in self._upsets.courses:
                now = self._upsets.unit_at(unit, due)
                self._review(now)
                if later := [each for each in self._deadlines(now) if each > due]:
                    self.due[unit] = min(later)

    def _deadlines(self, now: UnitNow) -> Iterator[int]:
        course, start = now.course, self._upsets.starts.get(now.unit)
        if course.lost_at is not None:
            yield course.lost_at + BLIP
        if course.state == "off":
            yield from (course.since + BLIP, course.since + STOPPED)
        if course.collapse:
            yield from (course.collapse.time + BLIP, course.collapse.time + STOPPED)
        if course.state == "transient":
            yield now.now - course.unsettled + self._longest_transient(now)
        if start:
            yield from (fell + BLIP for fell in start.fallen.values())
            yield from [start.called_at + LONGEST_START] if start.called_at else []

    def _longest_transient(self, now: UnitNow) -> int:
        excused = LONGEST_EXCUSED if now.course.planned else 2 * self._upsets.moving_window(now.unit)
        return min(max(excused, LONGEST_TRANSIENT), LONGEST_EXCUSED)

    def _review(self, now: UnitNow) -> None:
        """An alert stands until its cause is over, and not only while its limit is passed: so it rings once."""
        unit, course, time, standing = now.unit, now.course, now.now, self._standing
        if stopped := course.state == "off" and time - course.since >= STOPPED:
            self._upsets.stop(unit, course)
        if course.collapse and self._upsets.is_down(course.collapse):
            self._review_collapse(now, course.collapse)
        elif course.state == "steady" or (course.planned and not course.tripped) or stopped:
            self._clear(LOST, now)
        elif course.upset(time) >= BLIP and (course.tripped or (course.held >= HELD and not self._upsets.idles(unit))):
            self._ring(LOST, now, self._trip(now), now.first)
        if course.state in ("steady", "off"):
            self._clear(UNSETTLED, now)
        elif (
            course.unsettled >= self._longest_transient(now)
            and (LOST, unit) not in standing
            and not self._upsets.idles(unit)
        ):
            self._ring(UNSETTLED, now, f"{unit} has not settled in {format_duration(course.unsettled)}.")
        start = self._upsets.starts.get(unit)
        if not (start and start.called_at):
            self._clear(NO_START, now)
        elif now.overdue >= LONGEST_START:
            self._ring(
                NO_START, now, f"{unit} was asked to run at {standing.moment(start.called_at)}, and is still off."
            )

    def _review_collapse(self, now: UnitNow, collapse: Collapse) -> None:
        """It counts as a stop, which nothing else tells of a unit without a `running_when`."""
        unit, standing, (fell, tag, level) = now.unit, self._standing, collapse
        if now.now >= fell + STOPPED:
            self._upsets.courses[unit] = replace(self._upsets.courses[unit], collapse=None)
            standing.clear((LOST, unit), now.now, f"{unit} has stopped, and {tag} is near zero at", mended=False)
        elif now.now >= fell + BLIP:
            before = f"{figure(level)} {self._options(tag).judged_unit}".strip()
            text = f"{unit} lost its steady state at {standing.moment(fell)}. {tag} fell from {before} to nearly zero."
            self._ring(LOST, now, text, tag)

    def _ring(self, name: str, now: UnitNow, text: str, tag: str = "") -> None:
        self._standing.ring(Alert(name, now.unit, now.now, text, now.unit, tag, units=(now.unit,)))

    def _clear(self, name: str, now: UnitNow) -> None:
        """A unit may be steady again at zero, so the tag that moved first is told once more."""
        if alert := self._standing.alerts.get((name, now.unit)):
            state, last = now.course.state, self._upsets.last(alert.tag)
            words = {"steady": "is steady again", "off": "has stopped, and stands off"}.get(state, "runs")
            if asked := now.course.planned and state != "steady":
                words = "does what the plant asks of it"
            elif state == "steady" and last and math.isfinite(last.judged):
                words += f", with {alert.tag} at {figure(last.judged)} {self._options(alert.tag).judged_unit}".rstrip()
                words += ","
            self._standing.clear(alert.key, now.now, f"{now.unit} {words} at", mended=asked or state != "off")

    def _trip(self, now: UnitNow) -> str:
        course, tag, held = now.course, now.first, now.course.held >= HELD
        when, last = self._standing.moment(course.lost_at or now.now), self._upsets.last(tag)
        what = f"lost its steady state at {when}" if held else f"tripped at {when}, before it had settled"
        text = f"{now.unit} {what}{', and is off' * (course.state == 'off')}."
        if not tag:
            return text
        levels = self._upsets.levels.left.get(tag, math.nan) if held else math.nan, last.judged if last else math.nan
        values = [f"{word} {figure(it)}" for word, it in zip(("from", "to"), levels, strict=True) if math.isfinite(it)]
        moved = " ".join([*values, self._options(tag).judged_unit]).strip() if math.isfinite(levels[1]) else ""
        return f"{text} {tag} moved first{', ' * bool(moved)}{moved}."

    def balance(self, period: UnitPeriod) -> None:
        unit = period.unit
        end, open_for = self.imbalances[unit] = imbalance(self.imbalances.get(unit), period)
        self._upsets.changed.add(unit)
        if open_for > LONGEST_IMBALANCE:
            suspects = " or ".join([mean.tag for mean in period.means if mean.suspect][:4])
            text = f"The balances of {unit} have not closed in {format_duration(open_for)} of steady running."
            text += f" Suspect: {suspects}." * bool(suspects)
            self._standing.ring(Alert(UNBALANCED, unit, end, text, unit, units=(unit,)))
        elif not open_for:
            self._standing.clear((UNBALANCED, unit), end, f"The balances of {unit} no longer fail at")
