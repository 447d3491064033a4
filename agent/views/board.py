"""What the status page knows: the latest word on every tag and unit, and their recent history."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from steadywatch.agent.ports import Gone
from steadywatch.agent.present import Present
from steadywatch.agent.state.logbook import Logbook
from steadywatch.agent.state.store import Store
from steadywatch.agent.views.answers import Answers
from steadywatch.agent.views.card import TagCard
from steadywatch.agent.views.history import Packed
from steadywatch.detectors.blocks import Block
from steadywatch.detectors.events import (
    Event,
    EventFrame,
    Final,
    Interim,
    Outlier,
    Period,
    Sample,
    StateChange,
    Symptom,
    UnitChange,
    UnitPeriod,
)
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.plan import Plan
from steadywatch.detectors.readout import sample_of

if TYPE_CHECKING:
    from steadywatch.agent.state.journal import Journal
    from steadywatch.detectors.detector import Detector

# Tags share one budget of trend points, so that 50,000 of them take about as much room as 700.
POINTS_IN_ALL = 1_000_000
MOST_POINTS = 1440
FEWEST_POINTS = 20
POINTS_AN_EVENT = 12  # a tag keeps one period, one outlier and one state for this many points

BOARD_NOTES = "board/"


class Board:
    """The pipeline writes, and the web server reads. Readers hold the lock only to copy, never to compute or send.

    `plan` gives the page each unit's members and each tag's engineering unit. `detector` finds a tag's own.
    `zone` is that of the plant's clock; with none, the page shows each viewer's own.
    """

    def __init__(self, plan: Plan | None = None, clock: Callable[[], float] = time.monotonic) -> None:
        self.plan = plan or Plan()
        self.clock = clock
        self.answers = Answers(lambda: self.plan.units)
        self.logbook: Logbook | None = None
        self.zone: str | None = None
        self.detector: Callable[[str], Detector | None] = lambda _tag: None
        self.present: Callable[[], Present] = Present
        self._lock = threading.Lock()
        self._tags: dict[str, TagCard] = {}
        self._units = {name: UnitChange(name, "unknown", 0, (), 0) for name in self.plan.units}
        self._capacity = MOST_POINTS

    def apply(self, events: Iterable[Event | Gone]) -> None:
        tags, now = self._tags, self.clock()
        with self._lock:
            for event in events:
                if isinstance(event, Sample):
                    card = tags.get(event.tag) or self._add(TagCard(event.tag))
                    if card.sample and event.time <= card.sample.time:
                        card.forget_from(event.time)
                    card.sample, card.heard = event, now
                    card.trend.add(event, self._capacity)
                elif type(event) is Final:
                    if known := tags.get(event.tag):
                        known.trend.settle(event)
                else:
                    self._note(event)

    def backfill(self, events: Iterable[Event]) -> None:
        """Results for a gap in the past."""
        for event in events:
            if not isinstance(event, Sample):
                self.apply([event])
            elif card := self._tags.get(event.tag):
                with self._lock:
                    card.trend.add(event, self._capacity)

    def _note(self, event: Event | Gone) -> None:
        most = self._capacity // POINTS_AN_EVENT
        if isinstance(event, UnitChange):
            self._units[event.unit] = event
        elif isinstance(event, UnitPeriod | Interim):
            self.answers.take(event)
        elif isinstance(event, EventFrame | Symptom) and self.logbook:
            self.logbook.add(event)
        elif isinstance(event, StateChange):
            (self._tags.get(event.tag) or self._add(TagCard(event.tag))).turn(event, most)
        elif isinstance(event, Outlier) and (card := self._tags.get(event.tag)):
            card.outliers = sorted({it.time: it for it in (*card.outliers, event)}.values())[-most:]
        elif isinstance(event, Period) and (card := self._tags.get(event.tag)):
            card.periods = sorted({it.start: it for it in (*card.periods, event)}.values())[-most:]
        elif isinstance(event, Gone) and event.kind == "tag":
            self._tags.pop(event.name, None)
            self._share_points()

    def follow(self, plan: Plan) -> None:
        """Take new settings."""
        with self._lock:
            self.plan = plan
            self._units = {name: self._units.get(name) or UnitChange(name, "unknown", 0, (), 0) for name in plan.units}

    def save(self, tags: Iterable[str]) -> dict[str, bytes | None]:
        """The notes to store with these tags' snapshots. After a crash, the journal gives what came later."""
        notes = {BOARD_NOTES + tag: card.dump() if (card := self._tags.get(tag)) else None for tag in tags}
        return notes | (self.logbook.save() if self.logbook else {})

    def restore(self, store: Store) -> None:
        def take(tag: str, note: bytes) -> None:
            try:
                self._add(TagCard.load(tag, note))
            except (TypeError, KeyError) as error:
                raise ValueError(f"it is no tag's history: {error!r}") from None

        self._tags = {}
        store.restore_notes(BOARD_NOTES, take)

    def replay(self, tag: str, events: Sequence[Event], block: Block | None = None) -> None:
        """What the journal gives for a tag: `events`, and then a `block` of readings. Its units are told later."""
        self.apply(event for event in events if not isinstance(event, UnitChange | UnitPeriod | Interim))
        if block and (card := self._tags.get(tag)):
            with self._lock:
                card.trend.extend(block, self._capacity)
            card.sample = sample_of(tag, block.samples.item(-1))
            self.apply([*block.changes, *block.periods, *block.outliers])

    def resume(self, store: Store, journal: "Journal") -> None:
        """Only from here on are events news: the logbook has those of the journal."""
        self.logbook = Logbook(store, journal)

    def keep(self, heard: Mapping[str, float]) -> dict[str, bytes | None]:
        """Once restored: only these tags, whose last readings arrived then. Returns the notes that drop the others."""
        gone = self._tags.keys() - heard.keys()
        self.apply(Gone("tag", tag) for tag in gone)
        for card in self.tags():
            card.heard = heard[card.name]
        return self.save(gone)

    def tags(self) -> list[TagCard]:
        with self._lock:
            return list(self._tags.values())

    def tag(self, name: str) -> TagCard | None:
        return self._tags.get(name)

    def options(self, card: TagCard) -> TagOptions:
        detector = self.detector(card.name)
        return detector.options if detector else self.plan.options(card.name)

    def units(self) -> list[UnitChange]:
        """A unit of which nothing has been heard is unknown since time 0, rather than missing."""
        with self._lock:
            return list(self._units.values())

    def trend(self, card: TagCard) -> Packed:
        with self._lock:
            return card.trend.packed()

    def _add(self, card: TagCard) -> TagCard:
        self._tags[card.name] = card
        self._share_points()
        return card

    def _share_points(self) -> None:
        self._capacity = max(FEWEST_POINTS, min(MOST_POINTS, POINTS_IN_ALL // max(1, len(self._tags))))
