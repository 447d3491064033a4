"""The events that the agent keeps, and what the digest and the status page make of them."""

import random
import sqlite3
import subprocess

import pytest

from benchmarks.events import found
from steadywatch.agent.decoded import Decoded
from steadywatch.agent.digest import digest
from steadywatch.agent.errors import UserError
from steadywatch.agent.state.logbook import LOGBOOK, look_back
from steadywatch.detectors.durations import DAY, HOUR, MINUTE, SECOND
from tests.agent.replay.test_events import SETTINGS
from tests.support.agents import COMMAND
from tests.support.alerts import scans
from tests.support.bench import Bench
from tests.support.decoding import NOW
from tests.support.units import levels

MINUTES = 900
STRETCHES = {
    "power": [(200, 50), (100, 0), (600, 50)],
    "flow": [(450, 10), (450, 20)],
    "level": [(500, 3), (120, None), (280, 3)],
}
SIGNALS = {tag: levels(*each, seed=seed) for seed, (tag, each) in enumerate(STRETCHES.items())}
READINGS = {tag: (NOW + times // SECOND * MINUTE, values) for tag, (times, values) in SIGNALS.items()}
BY_TIME = {tag: dict(zip(times.tolist(), values.tolist(), strict=True)) for tag, (times, values) in READINGS.items()}


@pytest.fixture
def bench(tmp_path, monkeypatch):
    bench = Bench(tmp_path / "state", monkeypatch, SETTINGS)
    yield bench
    bench.close()


def play(bench, first, last):
    for time in range(NOW + first * MINUTE, NOW + last * MINUTE, MINUTE):
        bench.now = max(bench.now, time)
        bench.take(Decoded([(tag, time, values[time]) for tag, values in BY_TIME.items() if time in values]))


def kept(bench):
    return look_back(bench.store.folder, DAY, bench.now).happened


def assert_as_replayed(bench):
    events, spells = found(bench.settings.plan(), READINGS)
    *ended, last = kept(bench).events
    assert [it[:7] for it in ended] == [it[:7] for it in events[:-1]]
    assert (last[:3], last.open) == (events[-1][:3], True)
    assert kept(bench).spells == spells != []


@pytest.mark.parametrize("seed", range(2))
def test_kills_lose_and_double_nothing(bench, seed):
    chance = random.Random(seed)
    for first in range(0, MINUTES, 60):
        play(bench, first, first + 60)
        if chance.random() < 0.5:  # killed with the logbook written and the readings not, so they come again
            bench.board.logbook.save()
            bench.start()
            play(bench, first, first + 60)
        bench.commit(snapshots=chance.choice([0, 0, 1]))
        if first + 60 < MINUTES:
            bench.start()
    assert_as_replayed(bench)


def test_events_wait_in_the_state_while_the_logbook_cannot_be_written(bench):
    (bench.store.folder / LOGBOOK).mkdir()
    play(bench, 0, 800)
    bench.commit(snapshots=9)
    bench.start()
    (bench.store.folder / LOGBOOK).rmdir()
    play(bench, 800, MINUTES)
    bench.commit()
    assert_as_replayed(bench)


def test_a_damaged_logbook_is_set_aside_and_a_newer_one_left_alone(bench):
    path = bench.store.folder / LOGBOOK
    path.write_bytes(b"no database" * 100)
    with pytest.raises(UserError, match="can't read"):
        kept(bench)
    play(bench, 0, MINUTES)
    bench.commit()
    bench.commit()
    assert_as_replayed(bench)
    assert len(list(path.parent.glob(f"damaged-*/{LOGBOOK}"))) == 1
    with sqlite3.connect(path) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(UserError, match="upgrade"):
        kept(bench)


def test_other_tags_for_a_unit_keep_its_past(bench):
    play(bench, 0, 400)
    bench.reload(SETTINGS.replace('["power", "flow"]', '["power"]'))
    play(bench, 400, MINUTES)
    bench.commit()
    events = kept(bench).events
    assert [it.kind for it in events[:3]] == ["steady", "shutdown", "off"]
    assert (events[-1].kind, events[-1].start) == ("steady", NOW + 400 * MINUTE)
    assert kept(bench).units["chp"].spent["steady"] > 700 * MINUTE


def test_a_year_is_kept(bench):
    play(bench, 0, MINUTES)
    bench.commit()
    bench.now += 367 * DAY
    bench.send(bench.now, tag="other")
    bench.commit()
    assert [it.kind for it in look_back(bench.store.folder, 400 * DAY, bench.now).happened.events] == []


def test_the_digest_answers_and_says_when_readings_have_stopped(bench, tmp_path):
    assert digest(bench.store.folder, DAY) == "Steadywatch has had no readings yet.\n"
    play(bench, 0, MINUTES)
    bench.commit()
    text = digest(bench.store.folder, DAY)
    assert "chp: available 88." in text
    assert "2 trips, 1 of them to off" in text
    assert "shutdown, 1min, power" in text
    assert "- level, 2h 1min lost: silent. Check its power" in text
    assert "No readings" not in text
    assert "No sensor faults" in digest(bench.store.folder, DAY, units=["chp"])
    assert "No trips" in digest(bench.store.folder, 4 * HOUR)
    assert "No readings for 30d" in digest(bench.store.folder, DAY, now=bench.now + 30 * DAY)

    (tmp_path / "agent.toml").write_text(SETTINGS)  # while the agent holds its lock
    command = [*COMMAND, "digest", tmp_path / "agent.toml", "--since"]
    assert "2 trips" in subprocess.run([*command, "366d"], capture_output=True, text=True, check=True).stdout
    refused = subprocess.run([*command, "400d"], capture_output=True, text=True, check=False)
    assert (refused.returncode, "keeps 366d" in refused.stderr) == (2, True)


def test_a_silent_tag_hides_no_stop_and_the_events_are_those_of_a_replay_once_it_is_back(bench):
    signals = {"power": levels((400, 50), (100, 0), (500, 50)), "flow": levels((200, 10), (500, None), (300, 10))}
    readings = {tag: (NOW + times // SECOND * MINUTE, values) for tag, (times, values) in signals.items()}
    for scan in scans(readings):
        bench.wait(scan[0][1] - bench.now)
        bench.take(Decoded(scan))
        if (bench.now - NOW) // MINUTE % 50 == 49:
            bench.commit()
        if bench.now == NOW + 699 * MINUTE:
            meanwhile, text = kept(bench).events, digest(bench.store.folder, DAY)
    events = found(bench.settings.plan(), readings)[0]
    assert [it[:4] for it in kept(bench).events[:-1]] == [it[:4] for it in events[:-1]]
    assert [it[:4] for it in meanwhile if it.kind == "off"] == [it[:4] for it in events if it.kind == "off"] != []
    assert "Off 1h 40min" in text


def test_a_tag_that_never_reports_hides_no_stop(bench):
    for scan in scans({"power": READINGS["power"]}):
        bench.now = scan[0][1]
        bench.take(Decoded(scan))
    bench.commit()
    assert "Off 1h 40min" in digest(bench.store.folder, DAY)
