"""The state's SQLite database: its tables, its format, and how to tell that it is what was written."""

import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from types import NoneType
from typing import Any

from steadywatch.agent.errors import UserError
from steadywatch.detectors.state import FORMAT

WAL_BYTES = 16 * 2**20

# `journal` holds the engine's inputs, and `seq` counts them. A row of `tags` or `units` is a snapshot taken after the
# journal's row `seq`. The outbox numbers each sink's records; a row holds `start` up to, but without, `stop`.
# Each table's last column is packed, and so has a checksum. `seal` is the checksum of the other columns.
_COLUMNS: dict[str, tuple[Any, ...]] = {
    "notes": (str,),
    "journal": (int, float),
    "tags": (str, str, int, float | NoneType),
    "units": (str, str, int),
    "outbox": (str, int, int, float),
}
# Each script makes the next format of the one before it.
_MIGRATIONS = (
    """
    CREATE TABLE notes (key TEXT PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE journal (seq INTEGER PRIMARY KEY, written REAL NOT NULL, steps BLOB NOT NULL);
    CREATE TABLE tags (name TEXT PRIMARY KEY, options TEXT NOT NULL, seq INTEGER NOT NULL, heard REAL, state BLOB);
    CREATE TABLE units (name TEXT PRIMARY KEY, options TEXT NOT NULL, seq INTEGER NOT NULL, state BLOB);
    CREATE TABLE outbox (
        sink TEXT NOT NULL, start INTEGER NOT NULL, stop INTEGER NOT NULL, written REAL NOT NULL, records BLOB NOT NULL
    );
    CREATE UNIQUE INDEX outbox_order ON outbox (sink, stop);
    """,
    "".join(f"ALTER TABLE {table} ADD COLUMN seal INTEGER;" for table in _COLUMNS),
    "",  # format 3 changed only what a tag's state holds
)
_SHAPE = """
    SELECT t.name, c.cid, c.name, c.type, c."notnull", c.pk FROM sqlite_master t, pragma_table_info(t.name) c UNION ALL
    SELECT i.tbl_name, c.seqno, c.name, i.name, 0, 0 FROM sqlite_master i, pragma_index_info(i.name) c
"""
_WRITE_VERSION = 18  # its place in SQLite's header


class DamagedStore(Exception):
    """The database, or a row of it, is not what was written."""


def pack(raw: bytes) -> bytes:
    """Compressed, which spares the disk, and with a checksum, which SQLite lacks."""
    return zlib.compress(raw, 1)


def unpack(packed: bytes) -> bytes:
    try:
        return zlib.decompress(packed)
    except (zlib.error, TypeError) as error:
        raise DamagedStore(f"a row fails its checksum: {error}") from None


def seal(columns: Sequence[object]) -> int:
    return zlib.crc32(ascii(tuple(columns)).encode())


def is_damage(error: Exception) -> bool:
    """As against a disk that is full or failing, or a lock: those may pass, and cost no state."""
    if isinstance(error, UserError | OSError | MemoryError):
        return False
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
    # SQLITE_ERROR is a missing table or column.
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_TOOBIG)


def migrate(db: sqlite3.Connection, found: int, wanted: int = FORMAT) -> None:
    """The application id holds a copy of the format's number."""
    steps = "".join(_MIGRATIONS[found:wanted])
    db.executescript(f"BEGIN; {steps} PRAGMA user_version = {wanted}; PRAGMA application_id = {wanted}; COMMIT")


def prepare(db: sqlite3.Connection, path: Path) -> None:
    """Lock it, check its structure, and bring an older format up to date.

    Raises UserError for a newer format, which it leaves as it is. Damage raises an error for which `is_damage` holds.
    """
    db.text_factory = lambda text: text.decode(errors="replace")
    db.execute("PRAGMA locking_mode = EXCLUSIVE")
    if (found := _format(db)) > FORMAT:
        raise UserError(
            f"the state in {path.parent} has format {found}, and this version of Steadywatch reads up to {FORMAT}: "
            "go back to the newer version, or choose another state_dir"
        )
    if found < 1 or not _shape(found) <= set(db.execute(_SHAPE)):
        raise DamagedStore("its tables are not those of any format")
    # Wiping deleted rows, which Debian's SQLite does by default, would take room to make room.
    db.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = OFF; "
        f"PRAGMA journal_size_limit = {WAL_BYTES}; BEGIN EXCLUSIVE; COMMIT"
    )
    if _verdict(db) != "ok":
        with suppress(sqlite3.IntegrityError):
            db.execute("REINDEX")  # an index that disagrees with its table costs nothing
        if (verdict := _verdict(db)) != "ok":
            raise DamagedStore(verdict)
    if db.execute("SELECT * FROM pragma_user_version, pragma_application_id").fetchone() != (FORMAT, FORMAT):
        migrate(db, found)


def check_header(path: Path) -> None:
    """SQLite would take an empty file for a new database and delete its log, and a wrong version for read-only."""
    header = b""
    with suppress(FileNotFoundError), path.open("rb") as file:
        header = file.read(100)
    if header[_WRITE_VERSION : _WRITE_VERSION + 1] not in (b"\1", b"\2"):
        raise DamagedStore("the database's file is missing, empty or has a wrong header")


def _format(db: sqlite3.Connection) -> int:
    """An unknown number that lies one bit from its copy has been flipped. Format 1 had no copy."""
    found, copy = db.execute("SELECT * FROM pragma_user_version, pragma_application_id").fetchone()
    unknown = not 1 <= found <= FORMAT or (not copy and found.bit_count() > 1)
    flipped = unknown and ((found ^ (copy or 1)) & 0xFFFFFFFF).bit_count() == 1
    return int(copy or 1 if flipped else found)


@cache
def _shape(number: int) -> set[tuple[object, ...]]:
    with closing(sqlite3.connect(":memory:")) as db:
        migrate(db, 0, number)
        return set(db.execute(_SHAPE))


def _verdict(db: sqlite3.Connection) -> str:
    return str(db.execute("PRAGMA integrity_check(1)").fetchone()[0])


def broken_seals(db: sqlite3.Connection) -> Iterator[tuple[str, int]]:
    """The table and the id of each row that is not as it was written. Format 1 wrote no seal: only its types tell."""
    for table, types in _COLUMNS.items():
        names = [name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", (table,))][: len(types)]
        for rowid, sealed, *columns in db.execute(f"SELECT rowid, seal, {', '.join(names)} FROM {table}"):
            if not (all(map(isinstance, columns, types)) if sealed is None else sealed == seal(columns)):
                yield table, rowid
