"""One rule: a reading that follows on from its tag's latest is taken at once. Any other waits, in the saved state,
until the readings after it show whether its sender has gone on from it. `OUTCOMES` then says what it was.

That needs no arrival times, so a backlog gets the labels that it would have got live. The wall clock only ends the
wait, and makes a time from the future harder to believe: it can't rule one out, as it may be wrong itself.
"""

import math
from bisect import bisect_right
from operator import itemgetter

from steadywatch.agent.decoded import Decoded, Rejection
from steadywatch.agent.runtime.order.clock import NEVER, SMALL_STEP_BACK, TagClock, Wait, Waiting
from steadywatch.agent.runtime.order.stamps import spread
from steadywatch.agent.runtime.steps import Backfill, Restart, Step, Take
from steadywatch.agent.times import UNSET, YEAR, iso
from steadywatch.detectors.detector import Detector
from steadywatch.detectors.durations import DAY, SECOND

# By where the reading lies, and whether its sender has gone on from it
OUTCOMES: dict[tuple[str, bool], type[Step]] = {
    ("ahead", True): Take,  # the end of a gap, or sent before its gateway's buffer
    ("ahead", False): Rejection,  # a stray time
    ("in a gap", True): Restart,  # a clock that stepped back
    ("in a gap", False): Backfill,  # a buffer that came late
    ("behind", True): Restart,
    ("behind", False): Rejection,  # late, or a duplicate
}

LONGEST_WAIT = 7 * DAY
PROOF_TIME = 10 * SECOND  # before a clock is believed to have jumped, or a buffer to have ended
PROOF_READINGS = 3
MOST_AHEAD = 50  # readings in order, after which a gap is taken for one

_time = itemgetter(0)


class Rule:
    """One tag's clock at one moment, with its verdicts in `steps`. A time after `future` lies ahead of `now`."""

    def __init__(
        self, tag: str, clock: TagClock, detector: Detector | None, now: int, future: int, waited: bool
    ) -> None:
        self._tag, self._detector, self._now, self._future, self._waited = tag, detector, now, future, waited
        self.clock, self.wait = clock, clock.wait or Wait()
        self.steps: list[Step] = []

    def place(self, time: int, value: float, held: bool, untimed: bool, told: Decoded) -> None:
        """A reading has arrived."""
        clock, wait, reading = self.clock, self.wait, Waiting(time, value, "implausible_time", held)
        if time <= clock.latest:
            self._hold_earlier(reading, untimed, told)
            return
        if wait.behind and clock.adjoins(wait.behind[-1].time, time) and self._is_new_run():
            self._step_back()
            self.place(time, value, held, untimed, told)
            return
        while wait.ahead and time <= self._future < wait.ahead[-1].time:
            self._decide(wait.ahead.pop(), gone_on=False)
        while wait.ahead and wait.ahead[0].time < time and clock.is_next(wait.ahead[0].time) and not untimed:
            self._decide(wait.ahead.pop(0), gone_on=True)
        if not self._follows(time, untimed, told.playback) or self._belongs_with_those_ahead(time, untimed, told):
            self._hold_later(reading, untimed, told)
            return
        while wait.ahead and wait.ahead[0].time <= time:
            self._decide(wait.ahead.pop(0), gone_on=False)
        wait.last, wait.untimed, wait.since = time, untimed, self._now if wait.ahead else wait.since
        self._take(reading, after_gap=told.playback and time - clock.latest > clock.reach)
        if self._now - wait.earlier_at >= PROOF_TIME:
            self._fill()

    def settle(self, quiet: float, *, crowded: bool = False) -> None:
        """Nothing that would explain more has come for this long or, if `crowded`, among many readings."""
        if self._is_new_run() and self._has_gone_on():
            self._step_back()
            if quiet == math.inf:
                self.settle(quiet)
            return
        self._dismiss(keep=quiet < LONGEST_WAIT)
        if quiet >= PROOF_TIME:
            self._fill()
        if self.wait.ahead:
            self._go_ahead(proven=crowded or quiet >= PROOF_TIME, ended=quiet >= PROOF_TIME)
        while self.wait.ahead and quiet >= LONGEST_WAIT:
            self._decide(self.wait.ahead.pop(), gone_on=False)

    def _decide(self, reading: Waiting, *, gone_on: bool) -> Waiting:
        """Returns the reading as it may be kept: one that was rejected is not counted again."""
        outcome = OUTCOMES[self._place_of(reading.time), gone_on]
        if outcome is Take:
            self._take(reading, after_gap=self.clock.skips(reading.time))
        elif outcome is Restart:
            self.clock, self.wait = TagClock(reading.time, first=reading.time), Wait()
            self.steps.append(Restart(self._tag, reading.time, reading.value))
        elif outcome is Backfill:
            self.wait.filling += [] if reading.held else [reading]
        else:
            self._reject(reading)
        return reading._replace(reason=None)

    def _place_of(self, time: int) -> str:
        if time > self.clock.latest:
            return "ahead"
        overshot = time <= self._future < self.clock.latest  # a jump into the future leaves no gap for the present
        return "in a gap" if not overshot and any(start < time < end for start, end in self.clock.gaps) else "behind"

    def _is_doubtful(self, time: int) -> bool:
        return not UNSET <= time <= self._future

    def _take(self, reading: Waiting, *, after_gap: bool) -> None:
        self._dismiss(keep=False)
        self.clock.move(reading.time, after_gap)
        self.clock.stamped, self.clock.arrived = self.wait.untimed, self._now
        self.steps.append(Take(self._tag, reading.time, reading.value, after_gap, self._waited, reading.held))

    def _reject(self, reading: Waiting) -> None:
        stray = reading.reason == "implausible_time"
        why = "is far from the times around it: check the sender's clock" if stray else "is not after the tag's latest"
        if reading.reason and not reading.held:
            self.steps.append(Rejection(reading.reason, f"{self._tag} at {iso(reading.time)} {why}"))

    # Later readings

    def _follows(self, time: int, untimed: bool, in_order: bool) -> bool:
        clock, detector, interval = self.clock, self._detector, time - self.clock.latest
        holds = detector.options.longest_silence if detector else None
        if interval <= clock.reach and (untimed or in_order or holds or not clock.skips(time)):
            return True
        if self._is_doubtful(time):
            return False
        if in_order or clock.latest == NEVER:
            return True
        if detector and holds:
            return interval <= holds and detector.stale_since is None
        return interval <= YEAR and not clock.step

    def _belongs_with_those_ahead(self, time: int, untimed: bool, told: Decoded) -> bool:
        """In a rush with no times, in a buffer that comes newest first, or after one that the beat has room for."""
        clock, wait = self.clock, self.wait
        if not wait.ahead:
            return untimed and told.queued
        off_beat = wait.ahead[0].time <= time and not clock.is_next(time)
        return untimed or time < wait.last <= time + clock.reach or off_beat

    def _hold_later(self, reading: Waiting, untimed: bool, told: Decoded) -> None:
        wait, ahead = self.wait, self.wait.ahead
        in_order = self.clock.latest < wait.last < reading.time
        if not in_order:
            wait.since = self._now
        wait.hear(reading.time, untimed, told.queued)
        place = bisect_right(ahead, reading.time, key=_time)
        if place and ahead[place - 1].time == reading.time:
            self._reject(reading._replace(reason="duplicate"))
            return
        ahead.insert(place, reading)
        if in_order and place + 1 >= MOST_AHEAD and not untimed:
            self.settle(0, crowded=True)

    def _go_ahead(self, *, proven: bool, ended: bool) -> None:
        """The sender has gone on from the readings up to where it is, and from those that are next in the beat."""
        clock, wait = self.clock, self.wait
        if wait.untimed:
            wait.ahead, surplus = spread(wait.ahead, clock.latest, sample_period(self._detector))
            self.steps += [Backfill(self._tag, [reading[:2]]) for reading in surplus]
        times = [reading.time for reading in wait.ahead]
        sent = bisect_right(times, wait.last)
        if ended:  # three in a row are no strays
            sent = max([sent, *(at + 1 for at in range(2, len(times)) if clock.adjoins(times[at - 2], times[at]))])
        borne_out = sent > 1 and times[sent - 1] - times[sent - 2] <= LONGEST_WAIT
        believed = wait.untimed or (borne_out and (proven or self._is_doubtful(clock.latest)))
        ahead, wait.ahead = wait.ahead, []
        for place, reading in enumerate(ahead):
            interval = reading.time - clock.latest
            trusted = place < sent and (believed or interval <= clock.reach or not self._is_doubtful(reading.time))
            if trusted or interval <= 1.1 * clock.interval:
                self._decide(reading, gone_on=interval > 0)
            else:  # one that the sender has left behind is counted, and kept in case its buffer goes on
                stray = reading.time > wait.last and len(ahead) - place + len(wait.ahead) < PROOF_READINGS
                wait.ahead.append(self._decide(reading, gone_on=False) if stray else reading)

    # Earlier readings

    def _hold_earlier(self, reading: Waiting, untimed: bool, told: Decoded) -> None:
        clock, wait, time = self.clock, self.wait, reading.time
        if not time < UNSET <= clock.latest:
            reading = reading._replace(reason=told.resent or ("duplicate" if time == clock.latest else "late"))
        if told.stored:
            clock.make_room_for(time)
        window = self._detector.window if self._detector else 0
        far = clock.latest - time > min(SMALL_STEP_BACK, window or SMALL_STEP_BACK)
        if told.resent == "retained" or not (wait.run or far or self._place_of(time) == "in a gap"):
            self._reject(reading)
            return
        wait.hear(time, untimed, told.queued)
        wait.behind.append(reading)
        wait.since = wait.earlier_at = self._now
        first, began, count = wait.run or (time, self._now, 0)
        first, began, count = wait.run = first, min(began, self._now), count + 1  # the wall clock may have stepped back
        if time == clock.latest and not self._is_new_run():
            self._dismiss(keep=False)
        elif count >= PROOF_READINGS and (waited := self._now - began) >= PROOF_TIME:
            # A redelivery or a buffer is early too, but comes in a burst; a clock that was set back keeps pace.
            keeps_pace = waited >= clock.reach and waited / 2 <= time - first <= waited * 2
            if (keeps_pace or self._outranks_latest()) and not self._is_resent():
                self._step_back()
            elif waited >= clock.reach:
                wait.run = time, self._now, 1

    def _is_new_run(self) -> bool:
        """Whether the earlier readings could be those of a clock that stepped back."""
        behind = self.wait.behind
        return len(behind) >= PROOF_READINGS and self._place_of(behind[-1].time) == "behind" and not self._is_resent()

    def _is_resent(self) -> bool:
        """They repeat the values that the tag has for their times or, with none to compare, end at its latest."""
        behind = self.wait.behind
        recent = dict(self._detector.pending[["time", "value"]].tolist()) if self._detector else {}
        if differences := [abs(value - recent[time]) for time, value, *_ in behind if time in recent]:
            return not any(difference > 0 for difference in differences)
        return behind[-1].time == self.clock.latest

    def _has_gone_on(self) -> bool:
        """Whether such a run, which has paused, was the tag's own: at the end of a queue, or in place of a gap."""
        clock, wait = self.clock, self.wait
        if wait.last <= clock.latest:
            return wait.queued or self._outranks_latest()
        took = wait.behind[-1].time - wait.behind[0].time
        return clock.latest + max(took, clock.reach) < wait.last <= self._future

    def _outranks_latest(self) -> bool:
        """The tag's latest time is the less likely if it is only our own stamp, or lies in the future."""
        return self.clock.stamped or (self.clock.latest > self._future and not self._is_doubtful(self.wait.last))

    def _step_back(self) -> None:
        """Start the tag anew with the readings that have waited."""
        wait, told = self.wait, Decoded(queued=self.wait.queued)
        again, wait.behind = wait.behind, []
        first = again.pop(next((at for at, reading in enumerate(again) if not self._is_doubtful(reading.time)), 0))
        if wait.last > self.clock.latest:
            again, wait.ahead = again + wait.ahead, []
        self.settle(math.inf)
        self._decide(first, gone_on=True)
        for time, value, _, held in again:
            self.place(time, value, held, False, told)
        self.clock.stamped, self.clock.arrived = wait.untimed, self._now

    def _dismiss(self, *, keep: bool) -> None:
        """The sender has not gone on from the earlier readings. `keep` leaves that open for those that are rejected."""
        decided = [self._decide(reading, gone_on=False) for reading in self.wait.behind]
        self.wait.behind = [reading for reading in decided if keep and self._place_of(reading.time) == "behind"]
        if not keep:
            self.wait.run, self.wait.queued = None, False

    def _fill(self) -> None:
        readings: dict[int, float] = {}
        for reading in sorted(self.wait.filling, key=_time):
            if reading.time in readings:
                self._reject(reading._replace(reason="duplicate"))
            readings.setdefault(reading.time, reading.value)
        if readings:
            self.wait.filling = []
            self.clock.fill(list(readings))
            self.steps.append(Backfill(self._tag, list(readings.items())))


def sample_period(detector: Detector | None) -> int:
    """0 where it isn't known, or the tag is sent on change."""
    return detector.sample_period if detector and not detector.options.longest_silence else 0
