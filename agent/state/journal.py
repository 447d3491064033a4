"""The engine, made durable by a journal of its inputs and a snapshot of each tag now and then.

The engine is deterministic, so a snapshot and the steps after it give back its exact state. A step costs the disk a few
bytes, and a snapshot thousands: tags take turns, oldest first, and only once the journal has grown long.
"""

import json
import math
import sys
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import asdict
from functools import lru_cache
from itertools import islice

from pydantic import TypeAdapter

from steadywatch import __version__
from steadywatch.agent.state.database import pack
from steadywatch.agent.state.entries import Columns, Entry, take_step
from steadywatch.agent.state.store import Store
from steadywatch.detectors.engine import Engine
from steadywatch.detectors.events import Event, StateChange, UnitChange
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.plan import Plan, UnitOptions
from steadywatch.detectors.state import OptionsChanged

# The journal's length in steps. Longer spares the disk; shorter makes a start after a crash quicker.
STEPS_A_TAG = 1_000
FEWEST_STEPS = 20_000
MOST_STEPS = 2_000_000
FEWEST_SNAPSHOTS = 8  # in a commit that takes any
COMPANIONS = 64
# A unit's snapshot is kept this young, as the steps after it are replayed one by one.
UNIT_STEPS_A_TAG = 20
FEWEST_UNIT_STEPS = 100_000

_TAG_OPTIONS = TypeAdapter(TagOptions)


@lru_cache(maxsize=256)
def describe(options: TagOptions | UnitOptions) -> str:
    """Options are stored, so that the journal can be replayed as it ran even after the settings have changed."""
    return json.dumps(asdict(options), default=sorted)


@lru_cache(maxsize=256)
def tag_options(described: str) -> TagOptions:
    """By field name: one that is new gets its default."""
    return _TAG_OPTIONS.validate_python(json.loads(described))


@lru_cache(maxsize=256)
def _shared(options: TagOptions) -> TagOptions:
    """One copy for the tags that have the same."""
    return options


def unit_options(described: str) -> UnitOptions:
    return UnitOptions.of(json.loads(described))


def restarted(tag: str, since: int, why: str) -> StateChange:
    return StateChange(tag, "unknown", since, "warming_up", why, 0, math.nan)


def _at_once(events: list[Event]) -> list[Event]:
    """Of a tag that left and came back in one moment. Its units must not be steady for want of it in between."""
    last = {event.unit: event for event in events if isinstance(event, UnitChange)}
    return [*(event for event in events if not isinstance(event, UnitChange)), *last.values()]


class Journal:
    """Made by `recover`. Every input reaches the engine through `take`."""

    def __init__(self, store: Store, plan: Plan, outdated: dict[str, TagOptions]) -> None:
        self._store = store
        self.follow(plan, outdated)
        self.engine = self.new_engine()
        self.heard: dict[str, float] = {}  # when each tag's last reading arrived, by the monotonic clock
        self.steps: list[Entry] = []  # since the last commit
        self.seq = 0  # of the last row written: how many steps have ever been committed
        self.rows: deque[tuple[int, int]] = deque()  # the stored rows, oldest first, and how many steps each holds
        self.length = 0  # in steps
        self.behind: dict[str, int] = {}  # each tag's first row after its snapshot, oldest first
        self.units_behind: dict[str, int] = {}  # likewise
        self.gone: dict[str, int] = {}  # retired tags, whose rows hide their old steps for as long as those are stored
        self.urgent: set[str] = set()  # tags that the next commit must snapshot
        self.all_units_urgent = False
        self.signed = False  # whether the stored rows are known as this version's
        self._saved: list[str] = []
        self._saved_units: set[str] = set()
        self._keep_from = 0

    def follow(self, plan: Plan, outdated: dict[str, TagOptions]) -> None:
        """`outdated` holds the tags that still have the options of earlier settings."""
        self.plan, self.outdated = plan, outdated
        self._followers: dict[str, list[str]] = {}

    def new_engine(self) -> Engine:
        return Engine(Plan(lambda tag: self.outdated.get(tag) or _shared(self.plan.options(tag)), self.plan.units))

    def take(self, step: Entry) -> list[Event]:
        kind, tag = step[:2]
        try:
            if tag in self.outdated and kind in ("reading", "retire"):
                events = self._renew(step)
            else:
                events = take_step(self.engine, step)
        finally:  # also if the engine fails
            if tag not in self.engine.detectors:
                self.heard.pop(tag, None)
            elif kind == "reading":
                self.heard[tag] = time.monotonic()
        self.steps.append(step)
        return events

    def holds(self, tag: str, value: float) -> bool:
        """Whether the tag goes on, and has this for its last reading."""
        return tag in self.heard and tag not in self.outdated and self.engine.detectors[tag].holds(value)

    def restart(self, tag: str, when: int, value: float) -> list[Event]:
        """Settle a tag whose clock has stepped back, and begin it anew with this reading."""
        latest = self.engine.detectors[tag].latest if tag in self.heard else None
        ended = [*self.take(("retire", tag, 0, 0.0)), restarted(tag, latest or 0, "its clock stepped back")]
        return _at_once(ended + self.take(("reading", tag, when, value)))

    def retune(self, tag: str) -> list[Event]:
        """Judge what an outdated tag holds by its new options, if they leave it the same signal.

        Else it is stale until its next reading restarts it, and so goes on blocking its units.
        """
        try:
            events = self.engine.retune(tag, self.plan.options(tag))
        except OptionsChanged:
            return self.take(("stale", tag, self.engine.detectors[tag].latest or 0, 0.0))
        del self.outdated[tag]
        self.urgent.add(tag)
        return events

    def _renew(self, step: Entry) -> list[Event]:
        """Settle the tag under its old options. The snapshot that follows keeps this step from being replayed."""
        tag = step[1]
        del self.outdated[tag]
        self.urgent.add(tag)
        return _at_once(self.engine.retire(tag) + take_step(self.engine, step))

    def write(self, snapshots: int = 0) -> list[str]:
        """Within a transaction: store the new steps, and the snapshots that are due, or at least this many.

        Returns the tags whose snapshots it took.
        """
        db, seq = self._store.db, self.seq + len(self.steps)
        if self.steps:
            self._append(seq)
        self._saved = self._with_their_units(islice(self.behind, max(snapshots, self._snapshots_due())))
        self._saved_units = set(self.plan.units) if self.all_units_urgent else self.units_of(self._saved)
        self._saved_units.update(self._units_due(seq))
        self._snapshot(seq)
        saved = set(self._saved)
        self._keep_from = next((first for tag, first in self.behind.items() if tag not in saved), seq + 1)
        if saved:
            db.execute("DELETE FROM journal WHERE seq < ?", (self._keep_from,))
            db.executemany("DELETE FROM tags WHERE name = ?", [(tag,) for tag in self._forgotten()])
        if saved or not self.signed:
            self._store.write_notes({"journal/version": __version__.encode(), "journal/seq": b"%d" % seq})
        return self._saved

    def _append(self, seq: int) -> None:
        columns = Columns.of(self.steps)
        self._store.put("journal", seq, time.time(), packed=pack(columns.dump()))
        tags = list(map(sys.intern, dict.fromkeys(columns.tags)))
        for tag in tags:
            if self.behind.setdefault(tag, seq) == seq or tag in self.gone:
                self._enrol(tag)
        for unit in self.units_of(tags):
            self.units_behind.setdefault(unit, seq)

    def _units_due(self, seq: int) -> list[str]:
        """A few in each commit, or they would all fall due together."""
        age = max(UNIT_STEPS_A_TAG * len(self.heard), FEWEST_UNIT_STEPS)
        oldest = islice(self.units_behind.items(), 1 + 2 * len(self.steps) * len(self.plan.units) // age)
        return [unit for unit, first in oldest if seq - first > age]

    def _snapshots_due(self) -> int:
        """Twice as many as would hold the journal at its length, so that it shrinks."""
        longest = min(max(STEPS_A_TAG * len(self.heard), FEWEST_STEPS), MOST_STEPS)
        if self.length <= longest:
            return 0
        return max(FEWEST_SNAPSHOTS, 2 * len(self.steps) * len(self.heard) // longest)

    def _with_their_units(self, due: Iterable[str]) -> list[str]:
        """A unit's snapshot grows with its tags, so several of them share one."""
        chosen = self.urgent.union(due)
        if units := self.units_of(chosen):
            companions = (tag for tag in islice(self.behind, 10 * COMPANIONS) if units & self.units_of([tag]))
            chosen.update(islice(companions, COMPANIONS))
        return list(chosen)

    def _forgotten(self) -> list[str]:
        return [tag for tag, seq in self.gone.items() if seq < self._keep_from and tag not in self.behind]

    def _enrol(self, tag: str) -> None:
        """Give a new tag its row. One that comes back may have other options than it left with."""
        query = "SELECT seq, state IS NULL FROM tags WHERE name = ?"
        seq, vacant = self._store.db.execute(query, (tag,)).fetchone() or (self.seq, True)
        if vacant:
            self._store.put("tags", tag, self._options(tag), seq, None, packed=None)

    def _options(self, tag: str) -> str:
        detector = self.engine.detectors.get(tag)
        return describe(detector.options if detector else self.plan.options(tag))

    def _snapshot(self, seq: int) -> None:
        """A unit is saved along with any of its tags, so its snapshot is never older than theirs."""
        db, engine = self._store.db, self.engine
        to_wall_clock = time.time() - time.monotonic()
        for tag in self._saved:
            alive = tag in engine.detectors
            heard = self.heard[tag] + to_wall_clock if alive else None
            state = pack(engine.save_tag(tag)) if alive else None
            self._store.put("tags", tag, self._options(tag), seq, heard, packed=state)
        if self.all_units_urgent:
            db.execute("DELETE FROM units")
        for unit in self._saved_units:
            self._store.put("units", unit, describe(self.plan.units[unit]), seq, packed=pack(engine.save_unit(unit)))

    def units_of(self, tags: Iterable[str]) -> set[str]:
        found: set[str] = set()
        for tag in tags if self.plan.units else ():
            if tag not in self._followers:
                self._followers[tag] = self.plan.units_of(tag)
            found.update(self._followers[tag])
        return found

    def committed(self) -> None:
        self.signed = True
        if self.steps:
            self.seq += len(self.steps)
            self._store.write_watermark(self.seq)
            self.rows.append((self.seq, len(self.steps)))
            self.length += len(self.steps)
        if self._saved:
            for tag in self._forgotten():
                del self.gone[tag]
                self._followers.pop(tag, None)
            while self.rows and self.rows[0][0] < self._keep_from:
                self.length -= self.rows.popleft()[1]
        for tag in self._saved:
            self.behind.pop(tag, None)
            if tag in self.engine.detectors:
                self.gone.pop(tag, None)
            else:
                self.gone[tag] = self.seq
        for unit in self._saved_units:
            self.units_behind.pop(unit, None)
        self.steps, self.urgent, self.all_units_urgent = [], set(), False
