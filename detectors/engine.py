"""Many tags, and the units that they form."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from steadywatch.detectors.blocks import SAMPLE, Block, Times, Values
from steadywatch.detectors.detector import Detector
from steadywatch.detectors.events import Event, EventFrame, StateChange, Symptom, TagEvent, UnitChange, UnitEvent
from steadywatch.detectors.logbook.watch import Life, Watch
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.plan import Plan
from steadywatch.detectors.units.unit import Unit

ROOMY_TAGS = 2_000  # the detectors of any more are frugal
_NO_READINGS = np.zeros(0, np.int64), np.zeros(0)
_NO_SAMPLES = np.zeros(0, SAMPLE)


class Batch(NamedTuple):
    """What many readings gave: a block for each tag, what the units said, and the events and symptoms that ended."""

    blocks: dict[str, Block]
    units: list[UnitEvent]
    frames: list[EventFrame]
    symptoms: list[Symptom]


def _batch(blocks: dict[str, Block], events: list[UnitEvent], symptoms: list[Symptom]) -> Batch:
    frames = [event for event in events if isinstance(event, EventFrame)]
    return Batch(blocks, [event for event in events if not isinstance(event, EventFrame)], frames, symptoms)


class Engine:
    """A detector for each tag that appears, and the plan's units. Times are microseconds since 1970."""

    def __init__(self, plan: Plan = Plan()) -> None:  # noqa: B008 - a plan is frozen
        self._plan = plan
        self._detectors: dict[str, Detector] = {}
        self._watches: dict[str, Watch] = {}
        self._units = {name: Unit(name, plan, self._detectors) for name in plan.units}
        self._units_of: dict[str, tuple[Unit, ...]] = {}

    @property
    def detectors(self) -> Mapping[str, Detector]:
        return self._detectors

    def update(self, tag: str, time: int, value: float) -> list[Event]:
        """Judge one reading."""
        detector = self._detectors.get(tag) or self._admit(tag)
        events: list[Any] = detector.update(time, value)
        if not (watch := self._watches[tag]).goes_on(events, detector.options):
            events += watch.take(detector.sampled, detector.settled, events, detector.options)
        if detector.stale_since is not None:
            events += self._revive(tag, events)
        for unit in self._units_of[tag]:
            events += unit.update(tag, detector, events[0])
        return events

    def feed(
        self,
        readings: Mapping[str, tuple[Times, Values]],
        map: Callable[..., Iterable[Any]] = map,
        through: int | None = None,
    ) -> Batch:
        """Judge many readings, as if they arrived in time order.

        A unit's tags must be fed in the same slices of time. Pass a thread pool's `map` to use more cores.
        `through` promises that no more readings will come up to that time, to which tags sent on change then hold.
        """
        if through is not None:
            holding = (tag for tag, detector in self._detectors.items() if detector.options.longest_silence)
            readings = {**dict.fromkeys(holding, _NO_READINGS), **readings}
        for tag in (tag for tag in readings if tag not in self._detectors):
            self._admit(tag)
        fed = list(
            map(lambda tag, arrays: self.feed_tag(tag, arrays[0], arrays[1], through), readings, readings.values())
        )
        blocks: dict[str, Block] = {tag: block for tag, (block, _) in zip(readings, fed, strict=True)}
        for tag, block in blocks.items():
            if self._is_stale(tag) and len(block.samples):
                block.changes.extend(self._revive(tag, block.changes))
        events = [event for unit, share in self._shares(blocks).items() for event in unit.feed(share, through)]
        return _batch(blocks, events, [symptom for _, ended in fed for symptom in ended])

    def feed_tag(
        self, tag: str, times: Times, values: Values, through: int | None = None, *, outliers: bool = False
    ) -> tuple[Block, list[Symptom]]:
        """A block for a tag that the engine has. Its units hear nothing of it."""
        block = self._detectors[tag].feed(times, values, through, outliers=outliers)
        return block, self._watch(tag, block)

    def finish(self) -> Batch:
        """The end of a replay: settle the pending labels and close every period."""
        blocks = {tag: detector.finish() for tag, detector in self._detectors.items()}
        events = [event for unit, share in self._shares(blocks).items() for event in unit.finish(share)]
        return _batch(blocks, events, [it for tag in blocks for it in self._watch(tag, blocks[tag])] + self.symptoms())

    def advance(self, tag: str, time: int) -> list[Event]:
        """Let time pass for a tag that is sent on change."""
        detector = self._detectors.get(tag)
        if detector is None or detector.options.longest_silence is None:
            return []
        return self._without_reading(tag, detector.advance(time), time)

    def retune(self, tag: str, options: TagOptions) -> list[Event]:
        """Judge the readings that the tag holds by new options, at once. Raises as `Detector.retune` does."""
        detector = self._detectors[tag]
        return self._without_reading(tag, detector.retune(options), detector.latest or 0)

    def mark_stale(self, tag: str, time: int) -> list[Event]:
        """The tag has fallen silent: it is unknown until its next reading. No label changes."""
        if tag not in self._detectors or self._is_stale(tag):
            return []
        self._detectors[tag].stale_since = int(time)
        return [
            self._detectors[tag].stale(time),
            *(event for unit in self._units_of[tag] for event in unit.mark_stale(tag, time)),
        ]

    def retire(self, tag: str) -> list[Event]:
        """Settle the tag's labels, close its period and forget it."""
        detector = self._detectors.pop(tag, None)
        if detector is None:
            return []
        events, watch = detector.finish_events(), self._watches.pop(tag)
        symptoms = watch.take(_NO_SAMPLES, detector.settled, events, detector.options) + watch.ongoing(detector)
        return [
            *events,
            *symptoms,
            *(event for unit in self._units_of.pop(tag) for event in unit.retire(tag, detector)),
        ]

    def states(self) -> list[StateChange | UnitChange]:
        """The current state of every tag and unit that has had a reading."""
        tags = (
            each.stale(each.stale_since) if each.stale_since is not None else each.state
            for each in self._detectors.values()
        )
        units = (unit.state() for unit in self._units.values())
        return [state for state in (*tags, *units) if state is not None]

    def ongoing(self) -> list[EventFrame]:
        """The units' events that haven't been told, as far as their labels are final. They may yet change."""
        return [event for unit in self._units.values() for event in unit.ongoing()]

    def symptoms(self) -> list[Symptom]:
        """Those that haven't ended."""
        return [symptom for tag, watch in self._watches.items() for symptom in watch.ongoing(self._detectors[tag])]

    def lives(self) -> Iterator[Life]:
        return (self._watches[tag].life(it) for tag, it in self._detectors.items() if it.latest is not None)

    def save_tag(self, tag: str) -> bytes:
        return self._detectors[tag].save(self._watches[tag].save())

    def restore_tag(self, tag: str, saved: bytes) -> None:
        """Raises `UnusableState`, and then leaves the engine as it was."""
        detector = self._admit(tag, saved)
        for unit in self._units_of[tag]:
            unit.resume(tag, detector)

    def save_unit(self, unit: str) -> bytes:
        return self._units[unit].save()

    def restore_unit(self, unit: str, saved: bytes) -> None:
        """Call it after the unit's tags are restored. Raises as `restore_tag` does."""
        self._units[unit].restore(saved)

    def _is_stale(self, tag: str) -> bool:
        return self._detectors[tag].stale_since is not None

    def _admit(self, tag: str, saved: bytes | None = None) -> Detector:
        make = Detector if saved is None else partial(Detector.restore, saved)
        detector = self._detectors[tag] = make(self._plan.options(tag), tag, frugal=len(self._detectors) >= ROOMY_TAGS)
        self._watches[tag], detector.saved_watch = Watch.restore(tag, detector.saved_watch), None
        self._units_of[tag] = tuple(self._units[unit] for unit in self._plan.units_of(tag))
        return detector

    def _watch(self, tag: str, block: Block) -> list[Symptom]:
        return self._watches[tag].take(block.samples, block.settled, block.periods, self._detectors[tag].options)

    def _shares(self, blocks: Mapping[str, Block]) -> dict[Unit, dict[str, Block]]:
        shares: dict[Unit, dict[str, Block]] = {}
        for tag, block in blocks.items():
            for unit in self._units_of[tag]:
                shares.setdefault(unit, {})[tag] = block
        return shares

    def _without_reading(self, tag: str, events: list[TagEvent], time: int) -> list[Event]:
        """A stale tag stays stale, whatever its detector makes of what it holds."""
        if self._is_stale(tag):
            events = [event for event in events if not isinstance(event, StateChange)]
        detector = self._detectors[tag]
        symptoms = self._watches[tag].take(_NO_SAMPLES, detector.settled, events, detector.options)
        changes = [event for event in events if isinstance(event, StateChange)]
        return [
            *events,
            *symptoms,
            *(event for unit in self._units_of[tag] for event in unit.advance(tag, detector, time, changes)),
        ]

    def _revive(self, tag: str, events: Iterable[Event]) -> list[StateChange]:
        """A stale tag has a reading again: say its state, unless the detector just did."""
        detector = self._detectors[tag]
        detector.stale_since = None
        return (
            [] if detector.state is None or any(isinstance(each, StateChange) for each in events) else [detector.state]
        )
