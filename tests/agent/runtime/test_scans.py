"""Many tags at once: how messages are grouped changes nothing, and a large plant costs no more for each tag."""

import random
from contextlib import closing

import pytest

from steadywatch.agent.decoded import Decoded
from steadywatch.agent.state.logbook import look_back
from steadywatch.detectors.durations import DAY, MINUTE
from steadywatch.detectors.events import Symptom, UnitChange
from tests.support.bench import Bench

PLANT = """
[defaults]
window = "10min"
tolerance = 1
[tags.d]
longest_silence = "1h"
[units.all]
tags = "*"
"""


@pytest.fixture
def bench(tmp_path, monkeypatch):
    with closing(Bench(tmp_path, monkeypatch, PLANT)) as made:
        yield made


def untidy_messages(seed, start):
    """With steps, repeats, readings out of order, gaps, a clock that steps back, and deaths."""
    chance, messages, behind = random.Random(seed), [], 0
    for minute in range(300):
        behind += 2 * DAY * (minute == 200)
        for tag in chance.sample("abcd", chance.choice([4] * 20 + [2])):
            when = start + (minute - chance.choice([0] * 30 + [1, 5])) * MINUTE - behind * (tag == "a")
            messages.append(Decoded([(tag, when, 20 + 5 * (minute // 70) + chance.gauss(0, 0.1))]))
        messages += [Decoded(deaths=["b"])] * (minute % 90 == 45)
    return messages


@pytest.mark.parametrize("seed", range(3))
def test_messages_that_are_read_together_give_what_they_give_singly(tmp_path, monkeypatch, seed):
    said = []
    for together in (1, 7, 10_000):
        with closing(Bench(tmp_path / str(together), monkeypatch, f"[agent]\nplayback = true\n{PLANT}")) as bench:
            messages = untidy_messages(seed, bench.now - DAY)
            for first in range(0, len(messages), together):
                bench.take(*messages[first : first + together])
            bench.wait(MINUTE)
            by_name = {name: repr([it for it in bench.events if it[0] == name]) for name in [*"abcd", "all"]}
            said.append((by_name, bench.pipeline.readings, bench.pipeline.rejected))
    assert said[0] == said[1] == said[2]
    assert said[0][1] > 1000


def send_scans(bench, tags, count):
    for number in range(count):
        bench.now += MINUTE
        bench.take(Decoded([(tag, bench.now, 20 + number % 2 / 10) for tag in tags]))


def test_a_unit_is_said_once_when_all_its_tags_become_overdue(bench):
    tags = [f"t{number}" for number in range(100)]
    send_scans(bench, tags, 20)
    assert bench.state("all").state == "steady"
    bench.events.clear()
    bench.wait(3 * MINUTE + MINUTE // 2)
    assert [len(bench.pipeline.overdue(it)) for it in bench.said(UnitChange, "all")] == [100]
    bench.wait(10 * MINUTE)
    assert (bench.state("all").state, len(bench.state("all").blocking)) == ("unknown", 100)


def test_a_row_reaches_the_logbook_between_a_large_plants_refreshes(bench, monkeypatch):
    monkeypatch.setattr("steadywatch.agent.state.logbook.TAGS_A_SECOND", 0.001)
    send_scans(bench, ["a"], 20)
    bench.commit()
    refreshed = bench.now
    send_scans(bench, ["a"], 5)
    bench.board.logbook.add(Symptom("a", "frozen", refreshed - 10 * MINUTE, refreshed - MINUTE))
    bench.commit()
    seen = look_back(bench.store.folder, DAY, bench.now)
    assert (seen.newest, [spell.fault for spell in seen.happened.spells]) == (refreshed, ["frozen"])
    send_scans(bench, ["a"], 20)
    bench.commit()
    assert look_back(bench.store.folder, DAY, bench.now).newest == bench.now
