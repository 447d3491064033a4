"""Stage 3: the only owner of "is this current?".

The engine says what happened at each reading's own time, and that is history. Whatever shows "now" gets it from here.
A tag that has missed a few readings is overdue. One with no recent reading is stale, and blocks its units.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import NamedTuple

from steadywatch.agent.present import STALE, Present, Staleness
from steadywatch.agent.runtime.steps import Lapse, Origin, Retire, Step, Take
from steadywatch.agent.settings import Settings
from steadywatch.agent.state.journal import Journal
from steadywatch.agent.state.recovery import unit_states
from steadywatch.agent.times import wall_clock
from steadywatch.detectors.detector import Detector
from steadywatch.detectors.durations import MINUTE, SECOND
from steadywatch.detectors.events import Event, StateChange, UnitChange
from steadywatch.detectors.units.members import is_needed

MISSED_READINGS = 3
SOONEST_OVERDUE = 10 * SECOND
SOONEST_STALE = 3 * SECOND  # the network's own pauses are no silence
UNSEEN_SECONDS = 1.0  # after a current reading: sooner than either
STALE_WHILE_LEARNING = 10 * MINUTE  # until the tag's sample period is known
ADVANCES_A_WINDOW = 60
BACKLOG_WAIT = MINUTE  # for more of a gateway's old readings
RETIREMENT_WAIT = 10 * MINUTE
TAGS_A_LOOK = 2_000  # no reading is judged meanwhile
_WHY = {
    "silent": "no readings arrive",
    "old": "its readings are old: they are a backlog, or their sender's clock is behind",
    "undated": "its last reading has waited, and lies in the future: check this machine's clock and the sender's",
}


class Hearing(NamedTuple):
    settled: bool  # as far as can be seen, no readings are on their way from the source
    listening: int  # how long it has been connected or, if negative, how long it has not


@dataclass(slots=True)
class _Watch:
    stale_after: int | None
    heard: float  # when its last reading arrived, by the monotonic clock
    latest: int  # and its own time
    interval: int = 0
    pauses: tuple[int, ...] = ()  # before its last deliveries, where those were batches; else 0
    paused_at: float = 0.0
    advanced: int = 0  # for how long its value has held
    undated: bool = False
    shown: Staleness = ""
    since: int = 0  # of that, by the tag's clock
    due: float = 0.0  # until then, nothing about it can change


class Freshness:
    """Silence counts from a reading's arrival, and age from its own time. It only reads the `journal`.

    `staleness` and `present` work from the clocks, for any thread: they stay true while the pipeline is stuck.
    """

    def __init__(
        self, journal: Journal, origin: Callable[[str], Origin | None], settings: Settings, downtime: float
    ) -> None:
        self._journal, self._origin, self._settings = journal, origin, settings
        self._hearing: Mapping[str, Hearing] = {"": Hearing(False, -round(downtime * SECOND))}
        self._looked_at = time.monotonic()
        self._watches: dict[str, _Watch] = {}
        self.unseen: list[str] = []  # tags that were due, and are left for the next look
        self._units: dict[str, UnitChange] = {}  # as the engine has them
        self._shown: dict[str, tuple[UnitChange, tuple[str, ...]]] = {}  # and with their overdue tags, as last shown
        self._late: dict[str, dict[str, Staleness]] = {}  # by unit: the tags that it needs, and that aren't current
        for tag, detector in journal.engine.detectors.items():
            self.hear(tag, detector.latest or 0, waited=True)

    # What a reading or its absence does

    def hear(self, tag: str, when: int, waited: bool) -> bool:
        """The engine has taken a reading. Returns whether the tag was current, and surely still is."""
        heard, skew = self._journal.heard[tag], self._settings.limits.clock_ahead
        if (watch := self._watches.get(tag)) is None:
            watch = self._watches[tag] = _Watch(self._settings.stale_after(tag), heard, when)
        pause, interval, age = (heard - watch.heard) * SECOND, when - watch.latest, wall_clock() - when
        if pause > SECOND or (heard - watch.paused_at) * SECOND > SOONEST_OVERDUE:
            watch.pauses, watch.paused_at = (round(pause) * (pause > 2 * interval), *watch.pauses[:3]), heard
        watch.heard, watch.latest, watch.interval, watch.advanced = heard, when, interval, 0
        watch.undated = waited and age < -skew and not self.plays_back(tag)  # our own clock may be the one behind
        current = not (watch.shown or watch.undated or (age > skew and not self.plays_back(tag)))
        watch.due = heard + UNSEEN_SECONDS if current and not watch.stale_after else 0.0
        return current

    def before(self, reading: Take) -> Sequence[Step]:
        """Had the tag been heard live, its value would have held up to this reading, or it would have gone stale."""
        detector = self._journal.engine.detectors.get(tag := reading.tag)
        if not (detector and (reading.after_gap or detector.options.longest_silence) and detector.stale_since is None):
            return ()
        latest, limit = detector.latest or 0, self._limit(tag, detector)
        held = min(reading.time - 1 - latest, limit) if detector.options.longest_silence else 0
        is_behind = held - self._watches[tag].advanced > MISSED_READINGS * detector.window // ADVANCES_A_WINDOW
        is_gap = reading.after_gap and latest + limit < reading.time
        return [Lapse(tag, "advance", latest + held)] * is_behind + [Lapse(tag, "stale", latest + limit)] * is_gap

    def deaths(self, tags: Iterable[str]) -> Iterator[Step]:
        """Their sender has said that it is gone, so their values no longer hold."""
        for tag in tags:
            if detector := self._journal.engine.detectors.get(tag):
                yield Lapse(tag, "stale", (detector.latest or 0) + self._silence(tag))

    def needs(self, tag: str, until: int | None) -> bool:
        """Whether the engine must be told that a value has held. It assumes so of a tag that is sent on change."""
        detector = self._journal.engine.detectors.get(tag)
        lasts = detector and detector.stale_since is None and detector.options.longest_silence
        return not (detector and lasts) or (until or 0) - (detector.latest or 0) > lasts // 2

    def listen(self, hearing: Mapping[str, Hearing]) -> None:
        self._hearing, self._looked_at = hearing, time.monotonic()

    def look(self) -> tuple[list[Step], list[str]]:
        """What the time that has passed does to the next tags, and those of them that must be shown anew."""
        due = self.unseen or [tag for tag, watch in self._watches.items() if watch.due <= self._looked_at]
        self.unseen = due[TAGS_A_LOOK:]
        steps: list[Step] = []
        changed, retire_after = [], self._settings.limits.retire_after
        for tag in filter(self._watches.__contains__, due[:TAGS_A_LOOK]):
            watch, detector, silent = self._watches[tag], self._journal.engine.detectors[tag], self._silence(tag)
            (staleness, until), (settled, listening) = self._assess(tag, detector), self.hearing(tag)
            latest, holds = detector.latest or 0, detector.options.longest_silence
            ran_out = silent > until - latest
            changed += [tag] if staleness != watch.shown else []
            if detector.stale_since is not None:
                if silent > retire_after and settled and listening >= min(retire_after, RETIREMENT_WAIT):
                    steps.append(Retire(tag))
            elif staleness in ("silent", "old"):  # the engine hears of it only once no backlog can prove it wrong
                if (settled and (ran_out or silent > BACKLOG_WAIT)) or (holds and ran_out):
                    steps.append(Lapse(tag, "stale", until))
            elif not holds:
                watch.due = 0.0 if staleness else watch.heard + (until - latest) / 2 / SECOND
            elif settled and listening > 0 and silent - watch.advanced >= detector.window // ADVANCES_A_WINDOW:
                watch.advanced = silent
                steps.append(Lapse(tag, "advance", latest + min(silent, holds)))
        return steps, changed

    # Whether a tag is current

    def staleness(self, tag: str) -> Staleness:
        try:
            return self._assess(tag, self._journal.engine.detectors[tag])[0]
        except KeyError:  # it has no detector, or is just getting or losing it
            return "silent"

    def _assess(self, tag: str, detector: Detector) -> tuple[Staleness, int]:
        """With the time, by the tag's clock, since when it is stale or until when it is current."""
        watch, latest, silent = self._watches[tag], detector.latest or 0, self._silence(tag)
        if detector.stale_since is not None:
            return "silent", detector.stale_since
        age = 0 if self.plays_back(tag) else wall_clock() - self._settings.limits.clock_ahead - latest
        limit = patience = self._limit(tag, detector)
        if detector.options.longest_silence:  # silence means "no change" only while a change would be heard
            deaf = round((time.monotonic() - self._looked_at) * SECOND) + max(-self.hearing(tag).listening, 0)
            late, usual = min(silent, deaf), SOONEST_OVERDUE
            patience = min(limit, silent - late + max(detector.window // 4, SOONEST_STALE))
        else:
            pause = median_low(watch.pauses) if len(watch.pauses) > 2 else 0
            limit = patience = watch.stale_after or max(limit, pause + pause // 2)
            usual = MISSED_READINGS * max(detector.sample_period or watch.interval, pause) or limit
            late, usual = max(silent, age), max(usual, SOONEST_OVERDUE)
        if silent > patience:
            return "silent", latest + patience
        if watch.undated:
            return "undated", latest
        if age > limit:
            return "old" if age - silent > limit else "silent", latest + limit
        return "overdue" if late > usual else "", latest + min(limit, usual) - max(age - silent, 0)

    def _limit(self, tag: str, detector: Detector) -> int:
        return self._watches[tag].stale_after or max(detector.silence or STALE_WHILE_LEARNING, SOONEST_STALE)

    def _silence(self, tag: str) -> int:
        return round((time.monotonic() - self._watches[tag].heard) * SECOND)

    def plays_back(self, tag: str) -> bool:
        """Whether its readings count as made when they arrive."""
        return self._settings.agent.playback or bool((origin := self._origin(tag)) and origin[2])

    def hearing(self, tag: str) -> Hearing:
        """A tag whose source isn't known is heard as the worst one is."""
        origin, hearing = self._origin(tag), self._hearing
        return (origin and hearing.get(origin[0])) or min(hearing.values())

    def present(self) -> Present:
        tags: dict[str, Staleness] = {}
        late: dict[str, dict[str, Staleness]] = {}
        ages, now, wall = {}, time.monotonic(), time.time()
        for tag, watch in self._watches.copy().items():
            if (staleness := self.staleness(tag)) and (detector := self._journal.engine.detectors.get(tag)):
                made = wall if self.plays_back(tag) else (detector.latest or 0) / SECOND
                tags[tag], ages[tag] = staleness, max(now - watch.heard, wall - made)
                for unit in self._needing(tag):
                    late.setdefault(unit, {})[tag] = staleness
        units = {unit: self._unit_now(change, late.get(unit, {})) for unit, change in self._units.copy().items()}
        return Present(tags, {it: now[0] for it, now in units.items()}, {it: now[1] for it, now in units.items()}, ages)

    def behind(self) -> int:
        """How many tags get only old readings."""
        return sum(watch.shown == "old" for watch in list(self._watches.values()))

    # What is shown

    def show(self, tag: str, events: Sequence[Event]) -> list[Event]:
        """What may be shown of one step's events. A state is said again when it becomes overdue, or ceases to be."""
        shown, units = self._show_tag(tag, events)
        for change in (event for event in events if isinstance(event, UnitChange)):
            self._units[change.unit] = change
            shown += self._show_units([change.unit])
        return shown + self._show_units(units)

    def show_anew(self, tags: Iterable[str]) -> list[Event]:
        """Those that `look` has named, and each of their units once."""
        each = [self._show_tag(tag, ()) for tag in tags]
        units = sorted({unit for _, units in each for unit in units})
        return [event for shown, _ in each for event in shown] + self._show_units(units)

    def _show_tag(self, tag: str, events: Sequence[Event]) -> tuple[list[Event], list[str]]:
        """With the units that its staleness has changed."""
        detector = self._journal.engine.detectors.get(tag)
        changed = self._mark(tag, detector) if detector else bool(self._watches.pop(tag, None))
        staleness = self._watches[tag].shown if detector else ""
        hidden = detector and detector.stale_since is None and staleness in STALE
        shown = [it for it in events if type(it) is not UnitChange and not (hidden and type(it) is StateChange)]
        if detector and changed and StateChange not in map(type, shown):
            shown += filter(None, [self._state(tag, detector)])
        units = self._needing(tag) if changed else []
        for late in (self._late.setdefault(unit, {}) for unit in units):
            late[tag] = staleness
            if not staleness:
                del late[tag]
        return shown, units

    def follow(self, settings: Settings, events: Sequence[Event]) -> list[Event]:
        """At the start, and under new settings. Returns what may be shown of their `events`, and the changed states."""
        self._settings, self._units = settings, {state.unit: state for state in unit_states(self._journal.engine)}
        self._shown, self._late = {unit: self._shown[unit] for unit in self._shown.keys() & self._units.keys()}, {}
        changed: list[Event] = [it for it in events if type(it) not in (StateChange, UnitChange)]
        turned = {event.tag for event in events if isinstance(event, StateChange)}
        for tag, watch in self._watches.items():
            watch.stale_after, watch.due = settings.stale_after(tag), 0.0
            if self._mark(tag, detector := self._journal.engine.detectors[tag]) or tag in turned:
                changed += filter(None, [self._state(tag, detector)])
            for unit in self._needing(tag) if watch.shown else ():
                self._late.setdefault(unit, {})[tag] = watch.shown
        return changed + self._show_units(self._units)

    def states(self) -> list[StateChange | UnitChange]:
        tags = (self._state(tag, detector) for tag, detector in self._journal.engine.detectors.items())
        return [*filter(None, tags), *(change for change, _ in self._shown.values())]

    def overdue(self, state: StateChange | UnitChange) -> Sequence[str]:
        """The overdue tags that a state rests on, as last shown."""
        if isinstance(state, UnitChange):
            return self._shown[state.unit][1] if state.unit in self._shown else ()
        return [state.tag] if state.tag in self._watches and self._watches[state.tag].shown == "overdue" else ()

    def _mark(self, tag: str, detector: Detector) -> bool:
        """Returns whether the tag is now shown otherwise."""
        if tag not in self._watches:  # the engine failed on its first reading
            self.hear(tag, detector.latest or 0, waited=True)
        watch, now = self._watches[tag], self._assess(tag, detector)
        if (changed := now[0] != watch.shown) or detector.stale_since is not None:
            watch.shown, watch.since = now
        return changed

    def _state(self, tag: str, detector: Detector) -> StateChange | None:
        if (watch := self._watches[tag]).shown not in STALE:
            return detector.state
        return StateChange(tag, "unknown", watch.since, "stale", _WHY[watch.shown], detector.window, detector.tolerance)

    def _needing(self, tag: str) -> list[str]:
        units = self._journal.plan.units
        return [unit for unit in sorted(self._journal.units_of([tag])) if unit in units and is_needed(tag, units[unit])]

    def _show_units(self, units: Iterable[str]) -> list[Event]:
        changes: list[Event] = []
        for unit in filter(self._units.__contains__, units):
            change, overdue = self._unit_now(self._units[unit], self._late.get(unit, {}))
            before = self._shown.get(unit)
            if before and before[0].state == change.state == "unknown":
                change = change._replace(since=before[0].since)
            if not before or (before[0]._replace(time=change.time), before[1]) != (change, overdue):
                self._shown[unit] = change, overdue
                changes.append(change)
        return changes

    def _unit_now(self, change: UnitChange, late: Mapping[str, Staleness]) -> tuple[UnitChange, tuple[str, ...]]:
        """As the engine judges a unit with stale tags: off needs current gates, and transient a current tag too."""
        detectors, options = self._journal.engine.detectors, self._journal.plan.units.get(change.unit)
        gates = {gate.tag for gate in options.running} if options else set()
        stale = {
            tag: self._assess(tag, detector)[1]
            for tag, staleness in late.items()
            if staleness in STALE and (detector := detectors.get(tag)) and detector.stale_since is None
        }
        if stale and (change.state != "off" or gates & stale.keys()):
            others = (detectors.get(tag) for tag in change.blocking if late.get(tag) not in STALE)
            moving = any(each and each.state and each.state.state == "transient" for each in others)
            change, since = change._replace(blocking=tuple(sorted({*stale, *change.blocking}))), min(stale.values())
            if change.state != "transient" or not moving or gates & stale.keys():
                change = change._replace(state="unknown", since=since, time=max(since, change.time))
        overdue = (tag for tag, staleness in late.items() if staleness == "overdue")
        return change, tuple(sorted(tag for tag in overdue if change.state != "off" or tag in gates))
