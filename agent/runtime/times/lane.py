"""One rule: a reading that follows on from its tag's latest is taken at once. Any other waits, in the saved state,
until the readings after it show what it was.

    it is     and then                                      so it was
    later     no earlier one comes                          the end of a gap
    later     earlier ones come, and lead up to it          sent before its gateway's buffer
    later     earlier ones come, and carry on without it    a stray time
    earlier   it lies in a gap                              a buffer that came late
    earlier   others carry on from it, with new values      a clock that stepped back
    earlier   anything else                                 late, or a duplicate

That needs no arrival times, so a backlog gets the labels that it would have got live. The wall clock only ends the
wait, and makes a time from the future harder to believe: it can't rule one out, as it may be wrong itself.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from operator import itemgetter
from typing import NamedTuple, Protocol

from steadywatch.agent.decoded import Decoded, RejectReason
from steadywatch.agent.runtime.times.clock import NEVER, SMALL_STEP_BACK, Clock, Held, Wait
from steadywatch.agent.runtime.times.stamps import spread
from steadywatch.agent.times import UNSET, YEAR, iso
from steadywatch.detectors.durations import DAY, SECOND

LONGEST_WAIT = 7 * DAY
PROOF_TIME = 10 * SECOND  # before a clock is believed to have jumped, or a buffer to have ended
PROOF_READINGS = 3
MOST_AHEAD = 50  # readings in order, after which a gap is taken for one

_time = itemgetter(0)


class Pace(NamedTuple):
    """`holds` is how long a tag that is sent on change may now be silent, and None for any other."""

    latest: int | None = None
    period: int = 0
    holds: int | None = None
    window: int = 0


class Taker(Protocol):
    """What stands behind the guard."""

    def pace(self, tag: str) -> Pace:
        """Raises `Rejected` for a name that no tag may have."""

    def recent(self, tag: str) -> Mapping[int, float]:
        """The last readings that were taken, by time."""

    def take(self, tag: str, time: int, value: float, jump: bool) -> None: ...

    def fill(self, tag: str, readings: Iterable[tuple[int, float]]) -> None:
        """Label readings from the tag's past."""

    def restart(self, tag: str) -> None: ...

    def reject(self, reason: RejectReason, detail: str) -> None: ...


class Lane:
    """One tag's clock at one moment. A time after `future` lies ahead of the wall clock."""

    def __init__(self, tag: str, clock: Clock, now: int, future: int, taker: Taker) -> None:
        self._tag, self._clock, self._now, self._future, self._taker = tag, clock, now, future, taker
        self.wait = clock.wait or Wait()

    def place(self, time: int, value: float, untimed: bool, told: Decoded) -> None:
        clock, wait = self._clock, self.wait
        if time <= clock.latest:
            self._hold_earlier(time, value, untimed, told)
            return
        if wait.behind and clock.adjoins(wait.behind[-1].time, time) and self._is_new_run():
            self._step_back()
            self.place(time, value, untimed, told)
            return
        while wait.ahead and time <= self._future < wait.ahead[-1].time:
            self._count(wait.ahead.pop())
        while wait.ahead and wait.ahead[0].time < time and clock.is_next(wait.ahead[0].time) and not untimed:
            self._take(*wait.ahead.pop(0)[:2], jump=False)
        if not self._follows(time, told.playback) or self._belongs_with_those_ahead(time, untimed, told):
            self._hold_later(time, value, untimed, told)
            return
        while wait.ahead and wait.ahead[0].time <= time:
            self._count(wait.ahead.pop(0))
        wait.last, wait.untimed, wait.since = time, untimed, self._now if wait.ahead else wait.since
        self._take(time, value, jump=told.playback and time - clock.latest > clock.reach)
        if wait.filling and self._now - wait.earlier_at >= PROOF_TIME:
            self._fill()

    def settle(self, quiet: float, *, crowded: bool = False) -> None:
        """Nothing that would explain more has come for this long or, if `crowded`, among many readings."""
        if self._is_new_run() and self._has_gone_on():
            self._step_back()
            if quiet == math.inf:
                self.settle(quiet)
            return
        self._dismiss(keep=quiet < LONGEST_WAIT)
        if self.wait.filling and quiet >= PROOF_TIME:
            self._fill()
        if self.wait.ahead:
            self._go_ahead(proven=crowded or quiet >= PROOF_TIME, ended=quiet >= PROOF_TIME)
        while self.wait.ahead and quiet >= LONGEST_WAIT:
            self._count(self.wait.ahead.pop())

    # Later readings

    def _follows(self, time: int, in_order: bool) -> bool:
        clock = self._clock
        if (interval := time - clock.latest) <= clock.reach:
            return True
        if self._is_doubtful(time):
            return False
        if in_order or clock.latest == NEVER:
            return True
        holds = self._taker.pace(self._tag).holds
        return interval <= (holds if holds is not None else 0 if clock.step else YEAR)

    def _belongs_with_those_ahead(self, time: int, untimed: bool, told: Decoded) -> bool:
        """In a rush with no times, in a buffer that comes newest first, or after one that the beat has room for."""
        clock, wait = self._clock, self.wait
        if not wait.ahead:
            return untimed and told.queued
        off_beat = wait.ahead[0].time <= time and not clock.is_next(time)
        return untimed or time < wait.last <= time + clock.reach or off_beat

    def _hold_later(self, time: int, value: float, untimed: bool, told: Decoded) -> None:
        wait, ahead = self.wait, self.wait.ahead
        in_order = self._clock.latest < wait.last < time
        if not in_order:
            wait.since = self._now
        wait.hear(time, untimed, told.queued)
        place = bisect_right(ahead, time, key=_time)
        if place and ahead[place - 1].time == time:
            self._count(Held(time, value, "duplicate"))
            return
        ahead.insert(place, Held(time, value, "implausible_time"))
        if in_order and place + 1 >= MOST_AHEAD and not untimed:
            self.settle(0, crowded=True)

    def _go_ahead(self, *, proven: bool, ended: bool) -> None:
        """Take the readings up to where the sender is, and those that are next in the beat."""
        clock, wait = self._clock, self.wait
        if wait.untimed:
            wait.ahead, surplus = spread(wait.ahead, clock.latest, self._taker.pace(self._tag).period)
            for held in surplus:
                self._taker.fill(self._tag, [held[:2]])
        times = [held.time for held in wait.ahead]
        sent = bisect_right(times, wait.last)
        if ended:  # three in a row are no strays
            sent = max([sent, *(at + 1 for at in range(2, len(times)) if clock.adjoins(times[at - 2], times[at]))])
        borne_out = sent > 1 and times[sent - 1] - times[sent - 2] <= LONGEST_WAIT
        believed = wait.untimed or (borne_out and (proven or self._is_doubtful(clock.latest)))
        ahead, wait.ahead = wait.ahead, []
        for place, held in enumerate(ahead):
            trusted = place < sent and (believed or not self._is_doubtful(held.time))
            if held.time <= clock.latest:
                self._count(held)
            elif trusted or held.time - clock.latest <= 1.1 * clock.interval:
                self._take(held.time, held.value, jump=held.time - clock.latest > clock.reach)
            else:  # one that the sender has left behind is counted, and kept in case its buffer goes on
                stray = held.time > wait.last and len(ahead) - place + len(wait.ahead) < PROOF_READINGS
                wait.ahead.append(self._count(held) if stray else held)

    def _take(self, time: int, value: float, *, jump: bool) -> None:
        self._dismiss(keep=False)
        self._clock.move(time, jump=jump)
        self._clock.stamped, self._clock.arrived = self.wait.untimed, self._now
        self._taker.take(self._tag, time, value, jump)

    # Earlier readings

    def _hold_earlier(self, time: int, value: float, untimed: bool, told: Decoded) -> None:
        clock, wait = self._clock, self.wait
        reason: RejectReason = told.resent or ("duplicate" if time == clock.latest else "late")
        held = Held(time, value, "implausible_time" if time < UNSET <= clock.latest else reason)
        clock.make_room_for(time, stored=told.stored)
        far = clock.latest - time > min(SMALL_STEP_BACK, self._taker.pace(self._tag).window or SMALL_STEP_BACK)
        if told.resent == "retained" or not (wait.run or far or self._in_gap(time)):
            self._count(held)
            return
        wait.hear(time, untimed, told.queued)
        wait.behind.append(held)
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
        return len(behind) >= PROOF_READINGS and not self._in_gap(behind[-1].time) and not self._is_resent()

    def _is_resent(self) -> bool:
        """They repeat the values that the tag has for their times or, with none to compare, end at its latest."""
        behind, recent = self.wait.behind, self._taker.recent(self._tag)
        if differences := [abs(value - recent[time]) for time, value, _ in behind if time in recent]:
            return not any(difference > 0 for difference in differences)
        return behind[-1].time == self._clock.latest

    def _has_gone_on(self) -> bool:
        """Whether such a run, which has paused, was the tag's own: at the end of a queue, or in place of a gap."""
        clock, wait = self._clock, self.wait
        if wait.last <= clock.latest:
            return wait.queued or self._outranks_latest()
        took = wait.behind[-1].time - wait.behind[0].time
        return clock.latest + max(took, clock.reach) < wait.last <= self._future

    def _outranks_latest(self) -> bool:
        """The tag's latest time is the less likely if it is only our own stamp, or lies in the future."""
        return self._clock.stamped or (self._clock.latest > self._future and not self._is_doubtful(self.wait.last))

    def _step_back(self) -> None:
        """Start the tag anew with the readings that have waited."""
        wait, told = self.wait, Decoded(queued=self.wait.queued)
        again, wait.behind = wait.behind, []
        if wait.last > self._clock.latest:
            again, wait.ahead = again + wait.ahead, []
        self.settle(math.inf)
        self._taker.restart(self._tag)
        self._clock.reset()
        self.wait = Wait()
        for time, value, _ in again:
            self.place(time, value, False, told)
        if self._clock.latest == NEVER:  # they have waited once, and the tag's units must not do without it
            self.settle(PROOF_TIME)
        self._clock.stamped = wait.untimed

    def _dismiss(self, *, keep: bool) -> None:
        """The earlier readings were no new start. `keep` counts them, and still leaves that open."""
        wait = self.wait
        wait.filling += [held for held in wait.behind if self._in_gap(held.time)]
        wait.behind = [self._count(held) for held in wait.behind if not self._in_gap(held.time)]
        if not keep:
            wait.behind, wait.run, wait.queued = [], None, False

    def _fill(self) -> None:
        readings: dict[int, float] = {}
        for held in sorted(self.wait.filling, key=_time):
            if held.time in readings:
                self._count(held._replace(reason="duplicate"))
            readings.setdefault(held.time, held.value)
        self.wait.filling = []
        self._clock.fill(list(readings))
        self._taker.fill(self._tag, readings.items())

    def _in_gap(self, time: int) -> bool:
        """A jump into the future leaves none that the present could fill."""
        overshot = time <= self._future < self._clock.latest
        return not overshot and any(start < time < end for start, end in self._clock.gaps)

    def _is_doubtful(self, time: int) -> bool:
        return not UNSET <= time <= self._future

    def _count(self, held: Held) -> Held:
        """As rejected, once."""
        if held.reason is None:
            return held
        stray = held.reason == "implausible_time"
        why = "is far from the times around it: check the sender's clock" if stray else "is not after the tag's latest"
        self._taker.reject(held.reason, f"{self._tag} at {iso(held.time)} {why}")
        return held._replace(reason=None)
