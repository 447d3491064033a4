"""Damaged, older and newer state: each is told from the others, and none keeps the agent from starting."""

import random
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from steadywatch.agent.errors import UserError
from steadywatch.agent.state import journal as journals
from steadywatch.agent.state import replaying
from steadywatch.agent.state.journal import tag_options
from steadywatch.agent.state.outbox import Outbox, fit
from steadywatch.agent.state.store import DATABASE, Store
from steadywatch.detectors.events import Final, Period, UnitPeriod
from steadywatch.detectors.options import TagOptions, Tolerance
from steadywatch.detectors.state import FORMAT
from tests.agent.state.runs import SETTINGS, TOUCHED, Run, commit, texts, unbroken
from tests.support.agents import running

LOG = f"{DATABASE}-wal"


def spoil(folder, script):
    with closing(sqlite3.connect(folder / "state" / DATABASE, isolation_level=None)) as db:
        db.executescript(script)


def flip(path, bit):
    content = bytearray(path.read_bytes())
    content[bit // 8] ^= 1 << bit % 8
    path.write_bytes(content)


def test_a_damaged_snapshot_costs_only_its_tag(tmp_path, readings):
    with Run(tmp_path) as run:
        run.take(readings[:900], snapshots=100)
    spoil(tmp_path, f"UPDATE tags SET state = CAST('garbled' AS BLOB) WHERE name = '{TOUCHED}'")
    with Run(tmp_path) as run:
        assert (len(run.journal.engine.detectors), run.store.set_aside_count) == (8, 1)
        assert [(event.tag, event.state) for event in run.recovered.events[:1]] == [(TOUCHED, "unknown")]
        run.take(readings[900:1000])
    assert b"garbled" in next(tmp_path.glob("state/damaged-*/*")).read_bytes()
    with Run(tmp_path) as run:
        assert (len(run.journal.engine.detectors), run.store.set_aside_count) == (9, 0)


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE journal SET steps = substr(steps, 1, 100) WHERE seq = 909",
        "UPDATE journal SET seq = 908 WHERE seq = 909",
        f"UPDATE tags SET options = replace(options, '0', '1') WHERE name = '{TOUCHED}'",
        f"UPDATE tags SET seq = 5000 WHERE name = '{TOUCHED}'",
        "UPDATE notes SET value = x'00' WHERE key = 'spare/one'",
    ],
)
def test_a_damaged_row_costs_no_other(tmp_path, readings, damage):
    with Run(tmp_path) as run:
        run.store.write_notes({"spare/one": b"1", "spare/two": b"2"})
        for steps in (readings[:900], readings[900:909], readings[909:1000]):
            run.take(steps)
    spoil(tmp_path, damage)
    for set_aside in (1, 0):
        with Run(tmp_path) as run:
            assert run.store.notes("spare/")["two"] == b"2"
            assert (len(run.journal.engine.detectors), run.store.set_aside_count) == (9, set_aside)
            assert {detector.state.reason for detector in run.journal.engine.detectors.values()} == {""}
            run.take([])


@pytest.mark.parametrize("damage", ["records = x'00'", "sink = 'sunk'", "start = 0"])
def test_a_damaged_outbox_row_is_set_aside_and_counted(tmp_path, damage):
    with Run(tmp_path) as run:
        outbox = Outbox(run.store, "sink")
        for record in (b"first", b"second", b"third"):
            outbox.add([record])
            commit(run.store, outbox)
    spoil(tmp_path, f"UPDATE outbox SET {damage} WHERE start = 1")
    with Run(tmp_path) as run:
        outbox = Outbox(run.store, "sink")
        assert outbox.read(0, 9) == [b"first"]
        outbox.confirm(1)
        assert (outbox.read(1, 9), outbox.read(outbox.done, 9)) == ([], [b"third"])
        assert (outbox.lost, run.store.set_aside_count) == (1, 1)


def overwrite(start, stop):
    def damage(folder):
        content = bytearray((folder / "state" / DATABASE).read_bytes())
        content[start:stop] = b"" if stop is None else b"\xa5" * (stop - start)
        (folder / "state" / DATABASE).write_bytes(content)

    return damage


DAMAGE = {
    "header": overwrite(0, 100),
    "schema": overwrite(3000, 4000),
    "pages": overwrite(4096, 20000),
    "cut short": overwrite(10000, None),
    "emptied": overwrite(0, None),
    "table": lambda folder: spoil(folder, "DROP TABLE outbox"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_database_is_set_aside_and_reported(tmp_path, readings, kind, caplog):
    with Run(tmp_path) as run:
        run.take(readings[:900])
        client_id = run.store.client_id
    DAMAGE[kind](tmp_path)
    damaged = (tmp_path / "state" / DATABASE).read_bytes()
    with running(tmp_path, SETTINGS, readings=lambda *_: iter([[readings[0][1:]]])) as agent:
        assert agent.wait(60)
    assert (agent.health().readings, agent.health().states_set_aside) == (1, 1)
    (kept,) = tmp_path.glob(f"state/damaged-*/{DATABASE}")
    assert kept.read_bytes() == damaged
    assert str(kept.parent) in caplog.text
    with Run(tmp_path) as run:
        assert (run.store.client_id, run.store.set_aside_count) == (client_id, 0)


def small_folder(folder, readings):
    """Some of everything, in few pages."""
    with Run(folder) as run:
        outbox = Outbox(run.store, "sink")
        for first in (0, 18, 36):
            run.take(readings[first : first + 18], snapshots=first == 18)
            outbox.add([b"one", b"two"])
            commit(run.store, outbox)


def works(folder, readings):
    """Start, deliver, read and commit. Returns the results that were delivered, and whether damage was reported."""
    with Run(folder) as run:
        outbox, delivered = Outbox(run.store, "sink"), []
        run.store.notes("")
        for _ in range(20):
            delivered += (records := outbox.read(outbox.done, 1000) if outbox.done < outbox.end else [])
            outbox.confirm(outbox.done + len(records))
        assert outbox.done >= outbox.end
        outbox.add([b"three"])
        fit([outbox], run.store, 10**9)
        commit(run.store, outbox)
        run.take(readings[54:63], snapshots=2)
        return delivered, run.store.set_aside_count > 0


def test_no_flipped_bit_stops_the_agent_or_loses_a_result_unnoticed(tmp_path, readings):
    small_folder(tmp_path / "sound", readings)
    content = (tmp_path / "sound/state" / DATABASE).read_bytes()
    # Compressed bytes have their own checksum. What is left is SQLite's headers, and the rows' small columns.
    pages = range(0, len(content), 4096)
    telling = [*range(16, 72), *(page + at for page in pages[:12] for at in (*range(12), *range(4040, 4096)))]
    chance = random.Random(0)
    write_version, format_number = 8 * 18 + 2, 8 * 63
    bits = [write_version, format_number, *(8 * at + chance.randrange(8) for at in chance.sample(telling, 100))]
    for bit in bits:
        shutil.copytree(tmp_path / "sound", folder := tmp_path / str(bit), dirs_exist_ok=True)
        flip(folder / "state" / DATABASE, bit)
        delivered, reported = works(folder, readings)
        assert reported or delivered == [b"one", b"two"] * 3, bit


def crashed(tmp_path, readings):
    """The folder as `kill -9` leaves it, with all its commits in the log."""
    with Run(tmp_path / "live") as run:
        for first in range(0, 900, 90):
            run.take(readings[first : first + 90])
        shutil.copytree(tmp_path / "live/state", tmp_path / "state")
    return tmp_path / "state" / LOG


@pytest.mark.parametrize("harm", ["flipped", "last commit flipped", "cut short", "deleted"])
def test_commits_that_a_damaged_log_drops_are_reported_once(tmp_path, readings, harm, caplog):
    log = crashed(tmp_path, readings)
    size = log.stat().st_size
    if "flipped" in harm:
        flip(log, 8 * (size - 9 if "last" in harm else size // 2))
    elif harm == "cut short":
        log.write_bytes(log.read_bytes()[: size // 2])
    else:
        log.unlink()
    with Run(tmp_path) as run:
        assert run.store.set_aside_count == 1
        assert run.store.losses.by_cause["damaged_log"].total == 900 - run.journal.length > 0
        assert "acknowledged readings" in caplog.text
        run.take([])
    with Run(tmp_path) as run:
        assert run.store.set_aside_count == 0


@pytest.mark.parametrize("witness", [None, b"", b"00000000000000009000 0000000001\n"])
def test_a_crash_alone_is_no_loss(tmp_path, readings, witness):
    crashed(tmp_path, readings)
    if witness is not None:
        (tmp_path / "state/witness").write_bytes(witness)
    with Run(tmp_path) as run:
        assert (run.store.set_aside_count, run.journal.length) == (0, 900)


def test_damage_after_a_crash_keeps_the_databases_log_too(tmp_path, readings):
    log = crashed(tmp_path, readings).read_bytes()
    overwrite(0, None)(tmp_path)
    with Run(tmp_path):
        assert next(tmp_path.glob(f"state/damaged-*/{LOG}")).read_bytes() == log


@pytest.mark.parametrize(
    "newer", [f"user_version = {FORMAT + 1}; PRAGMA application_id = {FORMAT + 1}", "user_version = 99"]
)
def test_a_newer_format_is_refused_and_left_alone(tmp_path, newer):
    Run(tmp_path).store.close()
    spoil(tmp_path, f"PRAGMA {newer}")
    before = (tmp_path / "state" / DATABASE).read_bytes()
    with closing(Store(tmp_path / "state")) as store, pytest.raises(UserError, match="go back to the newer version"):
        store.open()
    assert (tmp_path / "state" / DATABASE).read_bytes() == before


@pytest.mark.parametrize("bit", [None, 8 * 63, 8 * 63 + 1, 8 * 60 + 7])
def test_an_older_format_is_brought_up_to_date_even_if_its_number_is_flipped(tmp_path, bit):
    with tarfile.open(Path(__file__).parent / "format-1/stopped.tar.xz") as archive:
        (tmp_path / DATABASE).write_bytes(archive.extractfile(f"./state/{DATABASE}").read())
    if bit is not None:
        flip(tmp_path / DATABASE, bit)
    with closing(Store(tmp_path)) as store:
        store.open()
        assert (store.set_aside_count, store.db.execute("PRAGMA user_version").fetchone()) == (0, (FORMAT,))
        assert Outbox(store, "mqtt").end > 3000


def test_options_that_were_not_stored_get_their_defaults():
    stored = '{"tolerance": {"size": 0.3}, "valid_range": [0, Infinity], "without": ["slope"]}'
    wanted = TagOptions(tolerance=Tolerance(0.3), valid_range=(0, float("inf")), without=frozenset(["slope"]))
    assert tag_options(stored) == wanted


def test_what_another_versions_journal_now_ends_or_settles_is_said_once(tmp_path, readings, monkeypatch):
    """The version that crashed may have held any of these periods open, and the last window's labels."""
    with monkeypatch.context() as earlier:
        for module in (journals, replaying):
            earlier.setattr(module, "__version__", "0.0.1")
        with Run(tmp_path) as run:
            run.take(readings)
    events = unbroken(tmp_path, readings)
    periods = [event for event in events if isinstance(event, Period | UnitPeriod)]
    finals = [event for event in events if isinstance(event, Final) and event.tag == TOUCHED]
    assert len(periods) > 2
    for _crashed_before_its_first_commit in (True, False):
        with Run(tmp_path) as run:
            assert set(texts(run.recovered.events)) >= set(texts(periods + finals[-10:]))
            assert finals[0] not in run.recovered.events
    with Run(tmp_path) as run:
        run.take([])
    with Run(tmp_path) as run:
        assert (run.recovered.events, run.journal.length) == ([], 0)
