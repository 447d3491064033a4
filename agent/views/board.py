"""What the status page knows: the latest word on every tag and unit, and their recent history."""

import threading
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from steadywatch.agent.views.answers import Answers
from steadywatch.agent.views.card import TagCard
from steadywatch.agent.views.trend import Packed
from steadywatch.detectors.events import (
    Event,
    Final,
    Interim,
    Outlier,
    Period,
    Sample,
    StateChange,
    UnitChange,
    UnitPeriod,
)
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.plan import Plan
from steadywatch.detectors.units.members import is_needed

if TYPE_CHECKING:
    from steadywatch.detectors.detector import Detector

# Tags share one budget of trend points, so that 50,000 of them take about as much room as 700.
POINTS_IN_ALL = 1_000_000
MOST_POINTS = 1440
FEWEST_POINTS = 20
POINTS_AN_EVENT = 12  # a tag keeps one period, one outlier and one state for this many points

BOARD_NOTES = "board/"
SAVE_SECONDS = 600.0
SAVED_BYTES_A_SECOND = 16_000  # which spares flash memory
SAVED_BYTES_AT_ONCE = 4_000_000


class Board:
    """The pipeline writes, and the web server reads. Readers hold the lock only to copy, never to compute or send.

    `plan` gives the page each unit's members and each tag's engineering unit. `detector` finds a tag's own.
    `zone` is that of the plant's clock; with none, the page shows each viewer's own.
    """

    def __init__(self, plan: Plan | None = None, clock: Callable[[], float] = time.monotonic) -> None:
        self.plan = plan or Plan()
        self.clock = clock
        self.answers = Answers(lambda: self.plan.units)
        self.zone: str | None = None
        self.detector: Callable[[str], Detector | None] = lambda _tag: None
        self._lock = threading.Lock()
        self._tags: dict[str, TagCard] = {}
        self._units = {name: UnitChange(name, "unknown", 0, (), 0) for name in self.plan.units}
        self._capacity = MOST_POINTS
        self._unsaved: dict[str, float] = {}  # since when, oldest first
        self._may_save_at = 0.0

    def apply(self, events: Iterable[Event]) -> None:
        tags, now = self._tags, self.clock()
        with self._lock:
            for event in events:
                if type(event) is Sample:
                    card = tags.get(event.tag) or self._add(TagCard(event.tag))
                    self._unsaved.setdefault(event.tag, now)
                    if card.sample and event.time < card.sample.time:
                        self._go_back(card, event, now)
                    else:
                        card.hear(event, now, self._capacity)
                elif type(event) is Final:
                    if known := tags.get(event.tag):
                        known.trend.settle(event)
                else:
                    self._note(event, now)

    def _go_back(self, card: TagCard, sample: Sample, now: float) -> None:
        """An older reading fills a gap, unless the tag's clock was set back: then its detector went back too."""
        detector = self.detector(card.name)
        if card.sample and detector and (detector.latest or 0) >= card.sample.time:
            card.trend.add(sample, self._capacity)
        else:
            card.forget_from(sample.time)
            card.hear(sample, now, self._capacity)

    def _note(self, event: Event, now: float) -> None:
        most = self._capacity // POINTS_AN_EVENT
        if isinstance(event, UnitChange):
            self._units[event.unit] = event
        elif isinstance(event, UnitPeriod | Interim):
            self.answers.take(event)
        elif isinstance(event, StateChange):
            (self._tags.get(event.tag) or self._add(TagCard(event.tag))).turn(event, most)
        elif isinstance(event, Outlier) and (card := self._tags.get(event.tag)):
            card.outliers = sorted({it.time: it for it in (*card.outliers, event)}.values())[-most:]
        elif isinstance(event, Period) and (card := self._tags.get(event.tag)):
            card.periods = sorted({it.start: it for it in (*card.periods, event)}.values())[-most:]
            self._unsaved.setdefault(event.tag, now)

    def follow(self, plan: Plan) -> None:
        """Take new settings."""
        with self._lock:
            self.plan = plan
            self._units = {name: self._units.get(name) or UnitChange(name, "unknown", 0, (), 0) for name in plan.units}
            for card in self._tags.values():
                card.needed_by = None

    def forget(self, tag: str) -> None:
        with self._lock:
            self._tags.pop(tag, None)
            self._unsaved.setdefault(tag, self.clock())
            self._share_points()

    def save(self, *, leaving: bool = False) -> dict[str, bytes | None]:
        """The notes to store now, for the pipeline's thread: a tag's is written some minutes after it changed.

        An agent that is `leaving` asks until there are none.
        """
        notes, now, size = self.answers.save(), self.clock(), 0
        while self._unsaved and size < SAVED_BYTES_AT_ONCE:
            tag, since = next(iter(self._unsaved.items()))
            if not leaving and now < max(since + SAVE_SECONDS, self._may_save_at):
                break
            del self._unsaved[tag]
            card = self._tags.get(tag)
            notes[BOARD_NOTES + tag] = note = card.dump(now) if card else None
            size += len(note or b"")
            self._may_save_at = max(self._may_save_at, now - 1) + len(note or b"") / SAVED_BYTES_A_SECOND
        return notes

    def restore(self, tag: str, note: bytes) -> None:
        """Take back a note that `save` gave, if its tag still has a detector. Raises ValueError."""
        if not self.detector(tag):
            self.forget(tag)
            return
        try:
            card = TagCard.load(tag, note, self.clock())
        except (TypeError, KeyError) as error:
            raise ValueError(f"it is no tag's history: {error!r}") from None
        with self._lock:
            self._add(card)

    def tags(self) -> list[TagCard]:
        with self._lock:
            return list(self._tags.values())

    def tag(self, name: str) -> TagCard | None:
        return self._tags.get(name)

    def options(self, card: TagCard) -> TagOptions:
        detector = self.detector(card.name)
        return detector.options if detector else self.plan.options(card.name)

    def needed_by(self, card: TagCard) -> tuple[str, ...]:
        """The units that can't be steady without it. Looked up by the first reader who asks, not by the pipeline."""
        plan, tag, units = self.plan, card.name, card.needed_by
        if units is None:
            units = card.needed_by = tuple(unit for unit in plan.units_of(tag) if is_needed(tag, plan.units[unit]))
        return units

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
