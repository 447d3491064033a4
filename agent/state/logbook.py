"""A year of events and symptoms, in a database of their own: the agent locks its other one against every reader.

Rows are written before the readings that gave them are committed. After a crash those readings give the same rows
again, and a row replaces any that it overlaps. So none is lost, and none doubled.
"""

import json
import sqlite3
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic_core import to_json

from steadywatch.agent.errors import UserError
from steadywatch.agent.logs import log
from steadywatch.agent.state.database import DamagedStore, is_damage, pack, unpack
from steadywatch.agent.times import wall_clock
from steadywatch.detectors.durations import DAY, MINUTE
from steadywatch.detectors.events import EventFrame, Symptom
from steadywatch.detectors.logbook.answers import Happenings, happenings
from steadywatch.detectors.logbook.spells import find_spells
from steadywatch.detectors.logbook.watch import Life
from steadywatch.detectors.plan import Plan, UnitOptions

if TYPE_CHECKING:
    from steadywatch.agent.state.journal import Journal
    from steadywatch.agent.state.store import Store

LOGBOOK, FORMAT = "logbook.sqlite", 1
KEPT, MOST_ROWS = 366 * DAY, 500_000  # of each table
REFRESH = MINUTE  # of plant time, between writes of what is still going on
TAGS_A_SECOND = 500  # a refresh looks at every tag, so a large plant's come no more often than this allows
UNSAVED_NOTES = "logbook/"

_TABLES = f"""
    BEGIN;
    CREATE TABLE events (
        unit TEXT, kind TEXT, start INTEGER, end INTEGER, first_tag TEXT, planned INTEGER, usual INTEGER, open INTEGER,
        PRIMARY KEY (unit, start)
    );
    CREATE TABLE symptoms (
        tag TEXT, fault TEXT, start INTEGER, end INTEGER, spikes INTEGER, PRIMARY KEY (tag, fault, start)
    );
    CREATE INDEX events_by_end ON events (end);
    CREATE INDEX symptoms_by_end ON symptoms (end);
    CREATE TABLE plant (id INTEGER PRIMARY KEY, packed BLOB);
    PRAGMA user_version = {FORMAT};
    COMMIT
"""


class Lookback(NamedTuple):
    """What happened from `start` to `end`. `newest` is the time of the last reading, and `units` are the agent's."""

    start: int
    end: int
    newest: int
    units: list[str]
    happened: Happenings


@contextmanager
def _opened(path: Path, mode: str) -> Iterator[tuple[sqlite3.Connection, int]]:
    """With its format, which is 0 while it has no tables."""
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode={mode}", 2, isolation_level=None, uri=True)) as db:
        if (found := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise UserError(f"{path} has format {found}, and this version reads up to {FORMAT}: upgrade Steadywatch")
        yield db, found


def _plant(db: sqlite3.Connection) -> dict[str, Any]:
    stored = db.execute("SELECT packed FROM plant").fetchone()
    return json.loads(unpack(stored[0])) if stored else {}


def look_back(folder: Path, length: int, now: int, units: Collection[str] = ()) -> Lookback | None:
    """Up to `now` or, if no reading is that recent, up to the last. None if the agent has written nothing yet.

    For any thread or process, whether the agent runs or not. `units` leaves out the others, and their sensors.
    Raises UserError.
    """
    path = folder / LOGBOOK
    try:
        if not path.exists():
            return None
        with _opened(path, "rw") as (db, found):  # a reader may have to roll back what a crash left
            db.execute("BEGIN")
            if not (found and (plant := _plant(db))):
                return None
            lives = [Life(*life) for life in plant["lives"]]
            newest = max((life.last for life in lives), default=plant["newest"])
            end = now if now - length < newest <= now else newest
            symptoms = [Symptom(*it) for it in db.execute("SELECT * FROM symptoms WHERE end > ?", [end - length])]
            # Whether a symptom is the sensor's fault is judged over all of it.
            since = min([end - length, *(symptom.start for symptom in symptoms)]) - 1
            rows = db.execute("SELECT * FROM events WHERE end > ?", [since]).fetchall()
    except (OSError, sqlite3.Error, DamagedStore) as error:
        cure = "check the permissions of agent.state_dir. If the file is damaged, the agent's next start sets it aside"
        raise UserError(f"can't read {path} ({getattr(error, 'strerror', None) or error}): {cure}") from None
    events = [EventFrame._make((*row[:5], bool(row[5]), row[6], (), bool(row[7]))) for row in rows]
    plan = Plan(units={unit: UnitOptions(tuple(patterns)) for unit, patterns in plant["units"].items()})
    spells = find_spells(symptoms, lives, events, plan.units_of)
    if units:
        events = [event for event in events if event.unit in units]
        spells = [spell for spell in spells if not set(units).isdisjoint(plan.units_of(spell.tag))]
    return Lookback(
        end - length, end, newest, sorted(units or plan.units), happenings(events, spells, end - length, end)
    )


class Logbook:
    """The agent's side. `writes` counts, so that a reader knows when to look again."""

    def __init__(self, store: "Store", journal: "Journal") -> None:
        self._store, self._journal, self.folder = store, journal, store.folder
        self.writes = 0
        self._unsaved: list[EventFrame | Symptom] = []
        self._tags = list(journal.engine.detectors)  # at the last refresh
        self._written_at, self._rest_until, self._tidied_at = 0, 0.0, 0
        store.restore_notes(UNSAVED_NOTES, self._restore)

    def add(self, row: EventFrame | Symptom) -> None:
        self._unsaved.append(row)

    def save(self) -> dict[str, bytes | None]:
        """Before each commit. What can't be written waits in the note that it returns, and holds up no reading."""
        steps, now = self._journal.steps, time.monotonic()
        due = bool(self._unsaved or (steps and abs(steps[-1][2] - self._written_at) >= REFRESH))
        if refresh := due and now >= self._rest_until:
            self._written_at = steps[-1][2] if steps else self._written_at
            self._rest_until = now + len(self._journal.heard) // TAGS_A_SECOND
        elif not self._unsaved:
            return {}
        try:
            self._write(refresh)
        except (OSError, sqlite3.Error, DamagedStore, UserError) as error:
            self._fail(error)
            self._unsaved = self._unsaved[-MOST_ROWS // 50 :]
            return {UNSAVED_NOTES + "unsaved": json.dumps(self._unsaved).encode()}
        self._unsaved, self.writes = [], self.writes + 1
        return {UNSAVED_NOTES + "unsaved": None}

    def _write(self, refresh: bool) -> None:
        with _opened(self.folder / LOGBOOK, "rwc") as (db, found):
            if not found:
                db.executescript(_TABLES)
            if not self.writes and db.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise DamagedStore("it fails its check")
            db.execute("BEGIN IMMEDIATE")
            _put(db, self._unsaved)
            if refresh:
                self._refresh(db)
            db.execute("COMMIT")
        self._tags = list(self._journal.engine.detectors) if refresh else self._tags

    def _refresh(self, db: sqlite3.Connection) -> None:
        """Write what is still going on."""
        engine, known = self._journal.engine, self._journal.engine.detectors
        before = _plant(db) if not known or not all(map(known.__contains__, self._tags)) else {}
        newest = max((detector.latest or 0 for detector in known.values()), default=before.get("newest", 0))
        # A tag that was silent until it was retired.
        lives = map(Life._make, before.get("lives", ()))
        gone = (it for it in lives if it.tag not in known and 0 < it.gap < newest - it.last)
        _put(db, [*(Symptom(it.tag, "silent", it.last, newest) for it in gone), *engine.ongoing(), *engine.symptoms()])
        units = {name: unit.patterns for name, unit in self._journal.plan.units.items()}
        plant = to_json({"lives": engine.lives(), "newest": newest, "units": units})
        db.execute("INSERT OR REPLACE INTO plant VALUES (0, ?)", [pack(plant)])
        if abs(newest - self._tidied_at) > DAY:
            _tidy(db, min(newest, wall_clock()) - KEPT)
            self._tidied_at = newest

    def _fail(self, error: Exception) -> None:
        path = self.folder / LOGBOOK
        log.error("can't write %s (%s). New events wait in the state until it works", path, error)
        if is_damage(error):
            self._store.move_aside(path, error)

    def _restore(self, _key: str, note: bytes) -> None:
        rows = json.loads(note)
        self._unsaved += [Symptom(*row) if len(row) == len(Symptom._fields) else EventFrame(*row) for row in rows]


def _put(db: sqlite3.Connection, rows: Collection[EventFrame | Symptom]) -> None:
    symptoms = [row for row in rows if isinstance(row, Symptom)]
    db.executemany("INSERT OR REPLACE INTO symptoms VALUES (?, ?, ?, ?, ?)", symptoms)
    for event in (row for row in rows if isinstance(row, EventFrame)):
        span = event.unit, event.start, event.end
        db.execute("DELETE FROM events WHERE unit = ? AND start >= ? AND start < ?", span)
        before = "SELECT max(start) FROM events WHERE unit = ?1 AND start < ?2"
        db.execute(f"UPDATE events SET end = min(end, ?2), open = 0 WHERE unit = ?1 AND start = ({before})", span[:2])
        db.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*event[:7], event.open))


def _tidy(db: sqlite3.Connection, oldest: int) -> None:
    for table in ("events", "symptoms"):
        beyond = f"SELECT rowid FROM {table} ORDER BY end DESC LIMIT -1 OFFSET {MOST_ROWS}"
        db.execute(f"DELETE FROM {table} WHERE end < ? OR rowid IN ({beyond})", [oldest])
