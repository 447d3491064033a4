"""What one tag's final labels say over time, kept until the unit's other tags have caught up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from steadywatch.detectors.blocks import FINAL, NO_PERIOD, SAMPLE, Rows
from steadywatch.detectors.events import BAD_VALUE, DUPLICATE_TIME, FROZEN, OUTLIER, STEADY, TRANSIENT, UNKNOWN, Sample
from steadywatch.detectors.logbook.rows import is_gap, may_be_gaps, turning
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.plan import Condition
from steadywatch.detectors.tuning import LONGEST_SPIKE, WINDOW_PERIODS
from steadywatch.detectors.units.spans import FOREVER, NEVER, Flags, differs, fields

ABSENT, BLIND, CALM, MOVING, OFF = range(5)

_LIVE = fields(SAMPLE, "time", "live", "reason", "window")
_FINAL = fields(FINAL, "time", "judged", "period", "label", "reason")


@dataclass(slots=True)
class Track:
    """It follows a tag's moves or, as a `gate`, whether the tag lets the unit run.

    turns: [since when, the state, the time of the reading that showed it or NEVER if it wasn't calm before].
    taken: the last turn that the unit has dealt with.
    gaps: the readings that follow one, and aren't final yet.
    alarms: the stretches in which the live label was transient. They tell a step from creep.
    The other fields tell of the last good reading, live (`heard`) or final.
    """

    tag: str
    gate: bool
    window: int = 0
    turns: list[list[int]] = field(default_factory=list)
    taken: list[int] = field(default_factory=lambda: [NEVER, ABSENT, NEVER])
    gaps: list[int] = field(default_factory=list)
    alarms: list[list[int]] = field(default_factory=list)
    heard: int = NEVER
    heard_reason: int = 0
    time: int = NEVER
    state: int = ABSENT
    period: int = NO_PERIOD
    known: int = NEVER
    sighted: int = NEVER  # the first reading that could be judged, after a gap
    runs: int = 0  # a gate's readings since it was off, until they are more than make a spike

    @property
    def decided(self) -> int:
        """Readings that a gap cuts off count as a move, though they may have been a spike. So a young move waits."""
        return self.turns[-1][0] if self._may_be_a_spike() else self.known

    def goes_on(self, sample: Sample, settled: Rows, options: TagOptions) -> bool:
        """The short way for a steady reading that settles another of the same period. Else `hear` and `settle`."""
        if sample.live != "steady" or len(settled) != 1 or self.gaps or self.alarms or options.longest_silence:
            return False
        time, _, period, label, _ = _FINAL(settled.item(0))
        if (self.state, self.period, self.heard_reason) != (CALM, period, 0) or label != STEADY:
            return False
        self.heard, self.time, self.known = sample.time, time, time
        return True

    def hear(self, samples: Rows, options: TagOptions) -> None:
        def turns(rows: Rows) -> Flags:
            marks = may_be_gaps(rows, options) | differs(rows["live"] == TRANSIENT)
            return marks if self.window else marks | differs(rows["window"] > 0)

        for skipped, row in turning(samples, turns):
            time, live, reason, window = _LIVE(row)
            if self.state == ABSENT:
                self._turn(time, BLIND)
                self.state, self.time, self.heard, self.known = BLIND, time - 1, time, time
            self.window = self.window or options.window or window
            if reason in (BAD_VALUE, DUPLICATE_TIME):
                continue
            if not skipped and is_gap(time - self.heard, reason, self.heard_reason, window, options):
                self.gaps.append(time)
            if live == TRANSIENT and not self.gate:
                if self.alarms and self.alarms[-1][1] == self.heard:
                    self.alarms[-1][1] = time
                else:
                    self.alarms.append([time, time])
            self.heard, self.heard_reason = time, reason

    def settle(self, settled: Rows, conditions: Sequence[Condition], options: TagOptions) -> None:
        """A tag that is sent on change has rows for as long as its value holds, and may say some twice."""
        longest = 2 * max(self.window // WINDOW_PERIODS, 1) if options.longest_silence else FOREVER
        for skipped, row in turning(settled, partial(self._turns, conditions, longest)):
            time, value, period, label, reason = _FINAL(row)
            if time <= self.time or label == OUTLIER or reason == DUPLICATE_TIME:
                continue
            if reason == BAD_VALUE:
                if time - self.time > self.window:
                    self._lose_sight()
                    self.known = time
                continue
            if (self.gaps and self.gaps[0] <= time) or (not skipped and time - self.time > longest):
                self.gaps = [gap for gap in self.gaps if gap > time]
                self._lose_sight()
            if self.gate:
                self._follow_gate(time, value, reason != FROZEN, conditions, 1 + skipped if longest == FOREVER else 0)
            else:
                self._follow_move(time, period, label, self.window if options.cycle else -1)
            self.time = self.known = time
        while self.alarms and self.alarms[0][1] < self.time:
            del self.alarms[0]

    def give_up(self, until: int) -> bool:
        """Stop waiting for it, if it has been silent for over a window by then."""
        if silent := max(self.heard, self.known) + self.window < until:
            self._lose_sight()
            self.time = self.known = until
        return silent

    def leave(self, time: int) -> None:
        """No more rows will come, and from `time` on the unit does without the tag."""
        self._lose_sight()
        self._turn(max(time, self.time), ABSENT)
        self.state, self.known, self.gaps, self.alarms = ABSENT, FOREVER, [], []

    def _follow_gate(self, time: int, value: float, trusted: bool, conditions: Sequence[Condition], count: int) -> None:
        """A reading holds until the next. A spike starts no unit, even one that a stop's noise kept from its label.

        `count` readings have come; none if the tag is sent on change, which counts at once.
        """
        if not trusted or math.isnan(value):
            self._lose_sight()
            return
        state = CALM if all(each.holds(value) for each in conditions) else OFF
        if state == OFF and self._may_be_a_spike():
            self.turns.pop()
        self.runs = self.runs + count if state == CALM and (self.state == OFF or self._may_be_a_spike()) else 0
        self.state = state
        self._turn(time, state, time)

    def _follow_move(self, time: int, period: int, label: int, warm_up: int) -> None:
        """The time between two readings is calm only if both are, and no step lies between them.

        A cycle's mean swings until it has whole cycles to go by, so a move within `warm_up` shows nothing.
        """
        if label == UNKNOWN:
            self._lose_sight()
            return
        self.sighted = time if self.sighted == NEVER else self.sighted
        state = CALM if label == STEADY else MOVING if time > self.sighted + warm_up else BLIND
        if state == BLIND:
            self._turn(self.time, BLIND)
        elif (self.state, state) == (BLIND, MOVING) and time > self.sighted:
            self._turn(max(self.sighted + warm_up, self.time), MOVING)
        elif self.state == CALM and (state == MOVING or (period != self.period and self._rang_after(time))):
            self._turn(self.time, MOVING, time)
        self._turn(time, state)
        self.state, self.period = state, period

    def _rang_after(self, time: int) -> bool:
        return any(first - self.window // 2 <= time <= last for first, last in self.alarms)

    def _may_be_a_spike(self) -> bool:
        if self.gate:
            return 0 < self.runs <= LONGEST_SPIKE
        if not self.turns or self.state != MOVING:
            return False
        since, _, shown = self.turns[-1]
        return shown != NEVER and self.time - since < (LONGEST_SPIKE + 0.5) * (shown - since)

    def _lose_sight(self) -> None:
        self._turn(self.turns.pop()[0] if self._may_be_a_spike() else self.time, BLIND)
        self.state, self.sighted, self.runs = BLIND, NEVER, 0

    def _turn(self, time: int, state: int, shown: int = NEVER) -> None:
        if state != (self.turns[-1] if self.turns else self.taken)[1]:
            self.turns.append([time, state, shown])

    def _turns(self, conditions: Sequence[Condition], longest: int, rows: Rows) -> Flags:
        marks = differs(rows["label"]) | differs(rows["reason"])
        if self.gate:
            values = rows["judged"].copy()
            marks |= np.any([differs(np.isnan(values)), *(differs(each.holds(values)) for each in conditions)], axis=0)
        else:
            marks |= differs(rows["period"])
        if self.gaps:
            marks |= differs(np.searchsorted(self.gaps, rows["time"], side="right"))
        return marks if longest == FOREVER else marks | (np.diff(rows["time"]) > longest)
