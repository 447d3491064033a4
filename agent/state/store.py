"""The state folder: its lock, its database, and what is set aside when damaged."""

import os
import secrets
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from steadywatch.agent.errors import UserError
from steadywatch.agent.logs import log
from steadywatch.agent.losses import Losses
from steadywatch.agent.state.database import (
    DamagedStore,
    broken_seals,
    check_header,
    is_damage,
    migrate,
    pack,
    prepare,
    seal,
    unpack,
)
from steadywatch.agent.state.room import Room

DATABASE = "state.sqlite"
WATERMARK = "witness"
REFUSED_BYTES = 5_000_000


class StateLocked(UserError):
    """Another agent holds the state folder."""


class DiskError(Exception):
    """A transaction failed and changed nothing. It may work later."""


def _publish(draft: Path, path: Path) -> None:
    """SQLite syncs the folder when it makes its log, before anything is acknowledged."""
    with draft.open("r+b") as file:
        os.fsync(file.fileno())
    draft.replace(path)


class Store:
    """Holds the folder's lock from the start, and the database from `open`, until `close` or the process's end.

    Both files are locked by the operating system. So the lock needs no cleaning up after a crash, holds between
    machines on a file system that has locks, and stays in force if someone deletes the lock file.
    """

    db: sqlite3.Connection
    room: Room

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.set_aside_count = 0
        self.losses = Losses()
        self.discarded: set[str] = set()  # the tables that have lost a row
        self.downtime = 0.0  # seconds since the database was last written, at the start
        self._aside: Path | None = None
        self._open: list[sqlite3.Connection] = []
        try:
            with self._explained():
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._lock()
                self.client_id = self._client_id()
                if written := [path.stat().st_mtime for path in folder.glob(f"{DATABASE}*")]:
                    self.downtime = max(time.time() - max(written), 0.0)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY:
                cure = "stop it, or give this one its own state_dir"
                raise StateLocked(f"another agent is using the state folder {self.folder}: {cure}") from None
            cause = getattr(error, "strerror", None) or error
            cure = "check agent.state_dir, its permissions and the disk's free space"
            raise UserError(f"can't use the state folder {self.folder} ({cause}): {cure}") from None

    def _connect(self, name: str) -> sqlite3.Connection:
        self._open.append(sqlite3.connect(self.folder / name, 0.5, isolation_level=None, check_same_thread=False))
        return self._open[-1]

    def _lock(self) -> None:
        """An open transaction on an empty database is a lock that works on every platform."""
        path = self.folder / "lock"
        if path.exists() and path.stat().st_size:
            os.truncate(path, 0)
        self._connect(path.name).executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")

    def _client_id(self) -> str:
        """In a file of its own, so that the broker's queue survives a damaged database."""
        path = self.folder / "client-id"
        if path.exists():
            kept = path.read_bytes().strip()
            if kept.isalnum():
                return kept.decode()
            self.set_aside(path.name, kept, "it is no client id, so a new MQTT session begins")
        made = f"steadywatch{secrets.token_hex(5)}"  # every broker takes 23 letters and digits
        draft = path.with_suffix(".new")
        draft.write_text(made + "\n")
        _publish(draft, path)
        return made

    def open(self) -> None:
        """Open the database and read it through. A damaged row is set aside, or else the whole of it."""
        with self._explained():
            try:
                self._open_database()
            except (sqlite3.DatabaseError, DamagedStore, UnicodeError) as error:
                if not is_damage(error):
                    raise
                self.start_afresh(error)

    def _open_database(self) -> None:
        path = self.folder / DATABASE
        if any(self.folder.glob(f"{DATABASE}*")):
            check_header(path)
        if not path.exists():
            self._create(path)
        self.db = self._connect(DATABASE)
        prepare(self.db, path)
        self.room = Room(self.db, self.folder, self.size)
        for table, rowid in list(broken_seals(self.db)):
            self.discard(table, rowid, "its checksum is wrong")

    def _create(self, path: Path) -> None:
        """Under another name at first, so that a crash leaves nothing that looks like damage."""
        draft = path.with_suffix(".new")
        draft.unlink(missing_ok=True)
        with closing(sqlite3.connect(draft, isolation_level=None)) as db:
            db.execute("PRAGMA journal_mode = OFF")
            migrate(db, 0)
        (self.folder / WATERMARK).unlink(missing_ok=True)
        _publish(draft, path)

    def start_afresh(self, cause: Exception) -> None:
        """Set the whole database aside, and open an empty one."""
        with self._explained():
            aside = self._aside_folder()
            for path in sorted(self.folder.glob(f"{DATABASE}*"), reverse=True):
                path.replace(aside / path.name)
            while len(self._open) > 1:
                self._open.pop().close()
            self.set_aside_count += 1
            what = f"the state is damaged ({cause}). It is kept in {aside}, and every tag warms up anew"
            self.losses.report("damaged_state", what)
            self._open_database()

    def _aside_folder(self) -> Path:
        if self._aside is None:
            aside = self.folder / f"damaged-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{secrets.token_hex(2)}"
            aside.mkdir()
            self._aside = aside
        return self._aside

    def set_aside(self, what: str, content: object, cause: object) -> None:
        """Keep a damaged row in a file, whose first line says what it was."""
        self.set_aside_count += 1
        kept = content if isinstance(content, bytes) else ascii(content).encode()
        try:
            path = self._aside_folder() / f"{self.set_aside_count}.bin"
            path.write_bytes(f"{what}\n".encode(errors="replace") + kept)
            where = f"It is kept in {path}"
        except OSError as error:
            where = f"It can't be kept: {error.strerror}"
        self.losses.report("damaged_state", f"the saved {what} is damaged ({cause}). {where}")

    def move_aside(self, path: Path, cause: object) -> None:
        """A damaged file, with any that SQLite keeps beside it."""
        with suppress(OSError):
            for each in sorted(path.parent.glob(f"{path.name}*"), reverse=True):
                each.replace(self._aside_folder() / each.name)
            self.set_aside_count += 1
            self.losses.report("damaged_state", f"{path.name} is damaged ({cause}). It is kept in {self._aside}")

    def discard(self, table: str, rowid: int, cause: object) -> None:
        """Set a row aside and delete it."""
        row = self.db.execute(f"SELECT * FROM {table} WHERE rowid = ?", (rowid,)).fetchone()
        self.set_aside(f"row {row[0]!a:.200} of the {table}", row, cause)
        self.discarded.add(table)
        self.db.execute(f"DELETE FROM {table} WHERE rowid = ?", (rowid,))

    def write_watermark(self, count: int) -> None:
        """Note how many steps are committed, outside the database, before they are acknowledged.

        SQLite takes a damaged log for one that a crash cut short, and drops the rest of it without a word.
        """
        path = self.folder / WATERMARK
        with suppress(OSError), path.open("r+b" if path.exists() else "wb") as file:  # in place: it needs no new room
            file.write(b"%020d %010d\n" % (count, seal([count])))
            file.flush()
            os.fsync(file.fileno())

    def read_watermark(self) -> int:
        with suppress(OSError, ValueError):
            count, sealed = map(int, (self.folder / WATERMARK).read_bytes().split())
            if sealed == seal([count]):
                return count
        return 0

    def keep_refused(self, sink: str, records: list[bytes]) -> Path:
        """Append to the sink's file of refused records. A full file replaces the one before it."""
        path = self.folder / f"refused-{sink}.txt"
        try:
            if path.exists() and path.stat().st_size > REFUSED_BYTES:
                path.replace(path.with_suffix(".old.txt"))
            with path.open("ab") as file:
                file.writelines(record + b"\n" for record in records)
        except OSError as error:
            log.error("can't keep %d refused results in %s: %s", len(records), path, error.strerror)
        return path

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """When the block has ended without an error, what it wrote would survive a power cut."""
        try:
            self.db.execute("BEGIN")
            yield
            self.db.execute("COMMIT")
        except sqlite3.DatabaseError as error:
            with suppress(sqlite3.Error):
                self.db.rollback()
            if is_damage(error):
                raise
            with suppress(sqlite3.Error):
                self.db.execute("PRAGMA wal_checkpoint(RESTART)")  # lets the log reuse the space that it has
            raise DiskError(str(error)) from error

    def put(self, table: str, *columns: object, packed: bytes | None) -> None:
        """Write a row, in place of any with its key."""
        marks = "?, " * len(columns)
        self.db.execute(f"INSERT OR REPLACE INTO {table} VALUES ({marks}?, ?)", (*columns, packed, seal(columns)))

    def notes(self, prefix: str) -> dict[str, bytes]:
        return dict(self.each_note(prefix))

    def each_note(self, prefix: str) -> Iterator[tuple[str, bytes]]:
        """What is kept beside the engine's state, by the rest of their keys. A damaged note costs only itself."""
        damaged = {}
        query = "SELECT rowid, key, value FROM notes WHERE key >= ?1 AND key < ?1 || char(0x10FFFF) ORDER BY key"
        for rowid, key, value in self.db.execute(query, (prefix,)):
            try:
                yield sys.intern(key.removeprefix(prefix)), unpack(value)  # most are a tag's name
            except DamagedStore as error:
                damaged[rowid] = error
        for rowid, cause in damaged.items():
            self.discard("notes", rowid, cause)

    def restore_notes(self, prefix: str, take: Callable[[str, bytes], None]) -> None:
        """A note for which `take` raises ValueError is set aside."""
        unusable: list[str] = []
        for key, saved in self.each_note(prefix):
            try:
                take(key, saved)
            except ValueError as error:
                self.set_aside(f"note {prefix}{key}", saved, error)
                unusable.append(prefix + key)
        with suppress(sqlite3.OperationalError):  # a full disk: they are set aside again at the next start
            self.write_notes(dict.fromkeys(unusable))

    def write_notes(self, notes: Mapping[str, bytes | None]) -> None:
        for key, value in notes.items():
            if value is None:
                self.db.execute("DELETE FROM notes WHERE key = ?", (key,))
            else:
                self.put("notes", key, packed=pack(value))

    def size(self) -> int:
        total = 0
        for path in self.folder.glob(f"{DATABASE}*"):
            with suppress(OSError):
                total += path.stat().st_size
        return total

    def close(self) -> None:
        while self._open:
            self._open.pop().close()
