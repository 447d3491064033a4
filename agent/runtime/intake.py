"""From a source's messages to the engine: through the time guard and the roster, and with the passing of time."""

import json
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, get_args

from steadywatch.agent.decoded import Decoded, RejectReason
from steadywatch.agent.logs import log
from steadywatch.agent.ports import Gone
from steadywatch.agent.runtime import roster
from steadywatch.agent.runtime.pipeline import Pipeline
from steadywatch.agent.runtime.present import OLD, SILENT, UNDATED
from steadywatch.agent.runtime.roster import MOST_SINGLES, Origin, check_name
from steadywatch.agent.runtime.silence import Hearing, Lapse
from steadywatch.agent.runtime.times.guard import TimeGuard
from steadywatch.agent.runtime.times.lane import Pace
from steadywatch.agent.state.entries import Entry
from steadywatch.agent.state.recovery import adopt
from steadywatch.agent.state.replaying import restarted
from steadywatch.agent.state.store import Store
from steadywatch.agent.times import iso
from steadywatch.detectors.detector import Detector
from steadywatch.detectors.events import Event, Final, Outlier, Period, Sample, UnitChange

_REJECTED = {reason: f"rejected ({reason}): %s" for reason in get_args(RejectReason)}  # the log limits each on its own
_MOST_EXPLAINED = 10_000
_CLOCKS = "decoder/clock/"
_DECLARED = "declared/"

Declared = dict[str, Mapping[str, Any]]


def load_declared(store: Store) -> Declared:
    """What sources have told of their tags. JSON has no tuples, and options no lists."""
    return {
        tag: {key: tuple(value) if type(value) is list else value for key, value in json.loads(saved).items()}
        for tag, saved in store.notes(_DECLARED).items()
    }


class Intake:
    """It leaves its events with the pipeline."""

    def __init__(self, pipeline: Pipeline, declared: Declared) -> None:
        self._pipeline, self._declared = pipeline, declared
        self._journal, self._roster, self._silence = pipeline.journal, pipeline.roster, pipeline.silence
        self.readings = 0
        self.rejected = Counter(dict.fromkeys(_REJECTED, 0))
        self.last_reading = self._now = time.monotonic()
        self._origin: Origin | None = None  # of the message in hand
        self._prompt = False  # whether it has come straight from its sender
        self._future = time.time_ns() // 1000 + pipeline.limits.clock_ahead
        self._explained: set[str] = set()
        self.guard = TimeGuard(pipeline.limits, self)
        pipeline.restore(roster.NOTES, self._roster.restore)
        pipeline.restore(_CLOCKS, self.guard.restore)
        for tag, detector in self._journal.engine.detectors.items():
            self._vouch(tag, detector.latest or 0)

    def accept(self, source: str, decoded: Decoded) -> None:
        self._now, self._origin = time.monotonic(), (source, decoded.origin, decoded.playback)
        for rejection in decoded.rejections:
            self.reject(*rejection)
        if decoded.declared:
            self._declare(decoded.declared)
        if decoded.holds:
            decoded.readings = [*decoded.readings, *filter(self._silence.needs, decoded.holds)]
        wall = time.time_ns() // 1000
        self._prompt, self._future = not decoded.queued, wall + self._pipeline.limits.clock_ahead
        self.guard.judge(decoded, wall)
        self._origin, self._prompt = None, False
        if dead := self._held_by(source) if decoded.missed else decoded.deaths:
            self.guard.release(wall, dead, for_good=True)
            for tag in filter(self._journal.heard.__contains__, dead):
                self._lapse(self._silence.death(tag, self._now))

    def pass_time(self, hearing: Mapping[str, Hearing], *, for_good: bool = False) -> None:
        """A tag whose source isn't known is heard as the worst one is. `for_good`: the sources have finished."""
        self._now, wall, worst = time.monotonic(), time.time_ns() // 1000, min(hearing.values())
        origins, self._future = self._roster.origins, wall + self._pipeline.limits.clock_ahead

        def heard(tag: str) -> Hearing:
            return hearing.get(origins[tag][0], worst) if tag in origins else worst

        self.guard.release(
            wall, (tag for tag in self.guard.waiting if for_good or heard(tag).settled), for_good=for_good
        )
        for lapse in self._silence.lapses(self._now, wall, heard):
            self._lapse(lapse)
        self._pipeline.hand_on()

    def take_notes(self) -> None:
        self._pipeline.notes |= {_CLOCKS + tag: saved for tag, saved in self.guard.save().items()}

    def retire(self, tag: str) -> None:
        """For good: its labels are settled, and nothing of it is kept."""
        if first := self._roster.outside.get(tag):
            self._pipeline.bygone += [event for event in self._label(tag, [first]) if type(event) is Final]
        if tag in self._journal.heard:
            self._end(tag)
        self.guard.forget(tag)
        self._roster.forget(tag)
        self._pipeline.gone.append(Gone("tag", tag))

    def reject(self, reason: RejectReason, detail: str) -> None:
        self.rejected[reason] += 1
        if reason in ("duplicate", "retained") or detail in self._explained:
            log.debug(_REJECTED[reason], detail)
            return
        if len(self._explained) >= _MOST_EXPLAINED:
            self._explained.clear()
        self._explained.add(detail)
        log.warning(_REJECTED[reason], detail)

    def pace(self, tag: str) -> Pace:
        if (detector := self._journal.engine.detectors.get(tag)) is None:
            check_name(tag, self._pipeline.limits)
            return Pace(self._pipeline.latest(tag))
        if holds := detector.options.longest_silence:
            return Pace(detector.latest, 0, 0 if self._silence.is_stale(tag) else holds, detector.window)
        return Pace(detector.latest, detector.sample_period, None, detector.window)

    def recent(self, tag: str) -> Mapping[int, float]:
        detector = self._journal.engine.detectors.get(tag)
        return dict(detector.pending[["time", "value"]].tolist()) if detector else {}

    def take(self, tag: str, time: int, value: float, jump: bool) -> None:
        roster, heard = self._roster, self._journal.heard
        if (tag not in heard or tag in roster.singles) and not self._welcome(tag, time, value):
            return
        if jump and tag in heard:
            for lapse in self._silence.gap(tag, time):
                self._lapse(lapse)
        if self._origin and roster.origins.get(tag) != self._origin:
            roster.origins[tag] = self._origin
            roster.save(tag)
        if self._enter(("reading", tag, time, value)):
            heard[tag] = self.last_reading = self._now
            self.readings += 1
            if time > self._future or tag in self._pipeline.present.unproven:
                self._vouch(tag, time)

    def _vouch(self, tag: str, time: int) -> None:
        """A time from the future doesn't say how old a reading is, as the agent's own clock may be behind."""
        present = self._pipeline.present
        if time > self._future and not self._prompt and not self._silence.plays_back(tag):
            present.unproven.add(tag)
            present.hide(tag, time, UNDATED)
        else:
            present.unproven.discard(tag)

    def fill(self, tag: str, readings: Iterable[tuple[int, float]]) -> None:
        events = self._label(tag, readings)
        self._pipeline.bygone += events
        self.readings += sum(type(event) is Sample for event in events)

    def restart(self, tag: str) -> None:
        if tag not in self._journal.heard:
            return
        latest, events = self._pipeline.latest(tag) or 0, self._pipeline.events
        log.warning("the clock of %s stepped back from %s, so the tag warms up anew", tag, iso(latest))
        first = len(events)
        self._end(tag)
        # The tag is back at once: its units must not be steady for want of it in between.
        events[first:] = [event for event in events[first:] if not isinstance(event, UnitChange)]
        events.append(restarted(tag, latest, "its clock stepped back"))
        self._pipeline.units_owed = True
        self._roster.outside[tag] = None  # it has had its first reading

    def _welcome(self, tag: str, time: int, value: float) -> bool:
        """A name's first or second reading. Returns whether the engine is to have it."""
        roster, limit = self._roster, self._pipeline.limits.tags
        if tag in roster.singles:
            del roster.singles[tag]
            roster.save(tag)
            return True
        try:
            holds = self._journal.plan.options(tag).longest_silence
        except ValueError as error:  # tables that are each sound may clash in one tag
            self.reject("bad_tag", f"the settings of {tag} clash: {error}")
            return False
        again, full = tag in roster.outside, len(self._journal.heard) >= limit
        if again and full and roster.singles:
            self.retire(next(iter(roster.singles)))
        elif full or not (again or holds or len(roster.singles) < MOST_SINGLES):
            self._keep_outside(tag, None if full else (time, value))
            return False
        if not again:
            roster.singles[tag] = None
        elif (first := roster.outside.pop(tag)) and self._enter(("reading", tag, *first)):
            self._journal.heard[tag] = self._now
            events = self._pipeline.events
            del events[next(at for at in reversed(range(len(events))) if type(events[at]) is Sample)]  # said already
        roster.save(tag)
        return True

    def _keep_outside(self, tag: str, first: tuple[int, float] | None) -> None:
        outside, limit = self._roster.outside, self._pipeline.limits.tags
        if first:
            self._pipeline.bygone.append(self._label(tag, [first])[0])
            self.readings += 1
        else:
            self.reject("too_many_tags", f"{tag}: there are {limit:,} tags already: raise limits.tags")
        if tag not in outside:
            if len(outside) >= max(limit, MOST_SINGLES):
                self.retire(next(iter(outside)))
            outside[tag] = first
            self._roster.save(tag)

    def _label(self, tag: str, readings: Iterable[tuple[int, float]]) -> list[Event]:
        """As a replay of their own would: the tag's detector has gone past them."""
        detector = Detector(self._pipeline.options(tag), tag)
        events = [event for reading in readings for event in detector.update(*reading)] + detector.finish_events()
        return [event for event in events if isinstance(event, Sample | Final | Outlier | Period)]

    def _enter(self, entry: Entry) -> bool:
        try:
            self._pipeline.events += self._journal.take(entry)
        except Exception:  # the peer would send the reading again after every restart, and no tag would be watched
            self.rejected["internal_error"] += 1
            log.exception("the engine failed on %r", entry)
            if entry[1] in self._journal.engine.detectors:
                self._journal.heard.setdefault(entry[1], self._now)
            return False
        return True

    def _end(self, tag: str) -> None:
        if self._enter(("retire", tag, 0, 0.0)) or tag not in self._journal.engine.detectors:
            del self._journal.heard[tag]
            self._silence.forget(tag)
            self._roster.singles.pop(tag, None)

    def _lapse(self, lapse: Lapse) -> None:
        kind, tag, when = lapse
        if kind == "retire":
            log.info("%s has vanished, and is retired", tag)
            self.retire(tag)
        elif kind == "overdue":
            self._pipeline.present.hide(tag, when, OLD if self._now - self._journal.heard[tag] < 1 else SILENT)
        else:
            self._enter((kind, tag, when, 0.0))

    def _declare(self, declared: Mapping[str, Mapping[str, Any]]) -> None:
        changed = {tag: told for tag, told in declared.items() if told != self._declared.get(tag)}
        self._declared |= changed
        self._pipeline.notes |= {_DECLARED + tag: json.dumps(told).encode() for tag, told in changed.items()}
        if changed.keys() & self._journal.heard.keys():
            self._pipeline.take_over(adopt(self._journal, self._journal.plan))

    def _held_by(self, source: str) -> list[str]:
        held = (tag for tag, detector in self._journal.engine.detectors.items() if detector.options.longest_silence)
        return [tag for tag in held if self._roster.origins.get(tag, (source,))[0] == source]
