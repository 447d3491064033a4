"""Rebuilding the engine from its snapshots and the steps after them."""

import math
import sys
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import count, pairwise
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from steadywatch import __version__
from steadywatch.agent.state.database import DamagedStore, unpack
from steadywatch.agent.state.entries import Columns, Entry, Kind, take_step
from steadywatch.agent.state.journal import Journal, restarted
from steadywatch.agent.state.store import Store
from steadywatch.agent.times import wall_clock
from steadywatch.detectors.blocks import Block
from steadywatch.detectors.events import Event, EventFrame, Final, Outlier, Period, Symptom, UnitPeriod

Places = NDArray[np.intp]  # of steps in the journal, in order

# The longest that a final label has waited in any version so far: in windows if one is given, and else by both
GIVEN_WINDOWS, OPEN_WINDOWS, OPEN_SAMPLES = 2, 9, 4100


class Follower(Protocol):
    """It is saved along with each tag's snapshot, and so needs what the steps after those gave."""

    def restore(self, store: Store) -> None: ...

    def replay(self, tag: str, events: Sequence[Event], block: Block | None = None) -> None: ...

    def resume(self, store: Store, journal: Journal) -> None:
        """The engine is as it was."""


class _Steps:
    """All the steps of the journal's sound rows. `places` has each tag's, and `seqs` each step's row."""

    def __init__(self, store: Store) -> None:
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        self.rows: list[tuple[int, int]] = []  # as `Journal.rows`
        self.written: dict[int, float] = {}
        self.kinds: dict[int, Kind] = {}  # of those that are no readings
        tags, times, values, first = [np.zeros(0, np.int32)], [np.zeros(0, np.int64)], [np.zeros(0)], 0
        for seq, written, packed in store.db.execute("SELECT seq, written, steps FROM journal").fetchall():
            try:
                row = Columns.load(unpack(packed))
            except DamagedStore as error:
                store.discard("journal", seq, error)
                continue
            self.rows.append((seq, len(row.tags)))
            self.written[seq] = written
            self.kinds |= {first + place: kind for place, kind in row.others}
            tags.append(np.fromiter(map(numbers.__getitem__, row.tags), np.int32))
            times.append(row.times)
            values.append(row.values)
            first += len(row.tags)
        self._tags, self.times, self.values = np.concatenate(tags), np.concatenate(times), np.concatenate(values)
        self._names = list(map(sys.intern, numbers))
        self.seqs = np.repeat(*np.array(self.rows, np.int64).reshape(-1, 2).T)
        self.is_reading = np.ones(first, bool)
        self.is_reading[list(self.kinds)] = False
        by_tag = np.split(np.argsort(self._tags, kind="stable"), np.cumsum(np.bincount(self._tags))[:-1])
        self.places: dict[str, Places] = dict(zip(self._names, by_tag, strict=False))

    def __getitem__(self, place: int) -> Entry:
        tag = self._names[self._tags.item(place)]
        return self.kinds.get(place, "reading"), tag, self.times.item(place), self.values.item(place)

    def split(self, places: Places, seq: float) -> tuple[Places, Places]:
        """Those up to the end of a row, and the rest."""
        edge = np.searchsorted(self.seqs[places], seq, "right")
        return places[:edge], places[edge:]


class Replay:
    """A tag's readings go through its detector in blocks, which is many times quicker. But a unit depends on the order
    in which its tags' readings came, so the steps after its snapshot are taken one by one.

    What the steps give was said when they were first taken, so the replay is silent. That holds only if it is exact.
    Another version's detector, or a lost row, may end a period or settle a label that was still open at the crash. So
    an inexact replay takes every step singly, and says its periods and its latest final labels again.
    """

    def __init__(self, store: Store, journal: Journal, follower: Follower | None) -> None:
        self._store, self._journal, self._follower, self._steps = store, journal, follower, _Steps(store)
        self._events: list[Event] = []
        self._latest: defaultdict[str, deque[Final | Outlier]] = defaultdict(deque)
        self._now, self._today = time.monotonic(), time.time()

    def run(self) -> list[Event]:
        """Returns what has to be said."""
        journal, steps, notes = self._journal, self._steps, self._store.notes("journal/")
        journal.signed = notes.get("version") == __version__.encode()
        exact = journal.signed and "journal" not in self._store.discarded
        tags, units = self._restore_tags(), self._sound_units()
        singly = [np.zeros(0, np.intp)]
        for tag, places in steps.places.items():
            if len(unsaved := steps.split(places, tags.get(tag, 0))[1]):
                self._note(tag, unsaved)
                # Whatever the blocks do to a unit, its snapshot then replaces.
                saved_at = (units[unit][0] if unit in units else 0 for unit in journal.units_of([tag]))
                in_blocks, rest = steps.split(unsaved, min(saved_at, default=math.inf) if exact else 0)
                self._feed(tag, in_blocks)
                singly.append(rest)
        self._take_singly(np.sort(np.concatenate(singly)), units, exact)

        alive = journal.engine.detectors
        journal.rows, journal.length = deque(steps.rows), len(steps.seqs)
        journal.seq = max(
            int(notes.get("seq", 0)), *tags.values(), *steps.written, *(seq for seq, _ in units.values()), 0
        )
        journal.behind = dict(sorted(journal.behind.items(), key=lambda item: item[1]))
        journal.units_behind = {unit: units[unit][0] for unit in units}
        journal.heard = {tag: journal.heard.get(tag, self._now) for tag in alive}
        journal.gone = {tag: seq for tag, seq in journal.gone.items() if tag not in alive}
        if not exact:
            journal.urgent.update(journal.behind)  # so that this happens once
        return [*(event for latest in self._latest.values() for event in latest), *self._events]

    def _monotonic(self, wall_clock: float) -> float:
        return self._now - (self._today - min(max(wall_clock, 0.0), self._today))

    def _note(self, tag: str, unsaved: Places) -> None:
        steps = self._steps
        self._journal.behind[tag] = steps.seqs.item(unsaved[0])
        if len(readings := unsaved[steps.is_reading[unsaved]]):
            self._journal.heard[tag] = self._monotonic(steps.written[steps.seqs.item(readings[-1])])

    def _feed(self, tag: str, places: Places) -> None:
        """The first of a run of readings goes through the engine, which may have to admit the tag or revive it."""
        steps, engine = self._steps, self._journal.engine
        others = np.flatnonzero(~steps.is_reading[places]).tolist()
        for start, stop in pairwise(sorted({0, *others, *(place + 1 for place in others), len(places)})):
            with suppress(ValueError):  # a step that was lost had made way for these
                events, rest = take_step(engine, steps[places.item(start)]), places[start + 1 : stop]
                readings = steps.times[rest], steps.values[rest]
                block = engine.feed_tag(tag, *readings, outliers=True)[0] if len(rest) else None
                if self._follower:
                    self._follower.replay(tag, events, block)

    def _take_singly(self, places: Places, units: dict[str, tuple[int, bytes]], exact: bool) -> None:
        waiting = deque(units.items())
        for place, seq in zip(places.tolist(), self._steps.seqs[places].tolist(), strict=True):
            while waiting and waiting[0][1][0] < seq:
                self._restore_unit(*waiting.popleft())
            with suppress(ValueError):
                events = take_step(self._journal.engine, step := self._steps[place])
                if self._follower:
                    self._follower.replay(step[1], events)
                if not exact:
                    early = {unit for unit, _ in waiting}  # what these say now, their snapshots will replace
                    self._repeat(step[1], (it for it in events if not (type(it) is EventFrame and it.unit in early)))
        for unit, snapshot in waiting:
            self._restore_unit(unit, snapshot)

    def _repeat(self, tag: str, events: Iterable[Event]) -> None:
        latest = self._latest[tag]
        for event in events:
            if isinstance(event, Final | Outlier):
                latest.append(event)
            elif isinstance(event, Period | UnitPeriod | EventFrame | Symptom):
                self._events.append(event)
        if (detector := self._journal.engine.detectors.get(tag)) and detector.latest:
            longest = max(OPEN_WINDOWS * detector.window, OPEN_SAMPLES * detector.sample_period)
            if detector.options.window:
                longest = GIVEN_WINDOWS * detector.window + (detector.options.cycle or 0)
            while latest and latest[0].time < detector.latest - longest:
                latest.popleft()

    def _restore_tags(self) -> dict[str, int]:
        """Returns the row after which each was saved."""
        journal, saved_at = self._journal, {}
        for name, seq, heard, packed in self._store.db.execute("SELECT name, seq, heard, state FROM tags"):
            saved_at[tag := sys.intern(name)] = seq
            if packed is None:
                journal.gone[tag] = seq
                continue
            try:
                journal.engine.restore_tag(tag, unpack(packed))
                journal.heard[tag] = self._monotonic(heard)
            except (DamagedStore, ValueError) as error:
                self._store.set_aside(f"state of the tag {tag}", packed, error)
                journal.urgent.add(tag)
                self._events.append(restarted(tag, wall_clock(), "its saved state was damaged"))
        return saved_at

    def _sound_units(self) -> dict[str, tuple[int, bytes]]:
        """Each one's snapshot and the row after which it was taken, oldest first."""
        units = {}
        for unit, seq, packed in self._store.db.execute("SELECT name, seq, state FROM units ORDER BY seq").fetchall():
            try:
                units[unit] = seq, unpack(packed)
            except DamagedStore as error:
                self._lose_unit(unit, packed, error)
        return units

    def _restore_unit(self, unit: str, snapshot: tuple[int, bytes]) -> None:
        try:
            self._journal.engine.restore_unit(unit, snapshot[1])
        except ValueError as error:
            self._lose_unit(unit, snapshot[1], error)

    def _lose_unit(self, unit: str, saved: bytes, cause: Exception) -> None:
        self._store.set_aside(f"state of the unit {unit}", saved, cause)
        self._journal.all_units_urgent = True
