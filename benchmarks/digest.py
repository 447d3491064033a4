"""Looking back over a large plant's year: `digest`, and the status page's last week."""

import random
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import cycle
from pathlib import Path
from typing import get_args

from benchmarks.figures import Figure
from benchmarks.replay import COMMAND, cost
from steadywatch.agent.settings import load_settings
from steadywatch.agent.state.logbook import Logbook
from steadywatch.agent.state.recovery import recover
from steadywatch.agent.state.store import Store
from steadywatch.agent.times import wall_clock
from steadywatch.agent.views.board import Board
from steadywatch.agent.views.week import week_document
from steadywatch.detectors.durations import DAY, HOUR, MINUTE
from steadywatch.detectors.events import EventFrame, Fault, Symptom

TAGS_A_UNIT = 50
KINDS = ("steady", "upset", "steady", "upset", "steady", "shutdown", "off", "start_up")
FAULTS = get_args(Fault)


def year(units: int, now: int) -> Iterator[EventFrame | Symptom]:
    """Each unit has about eight events a day, and each tag a symptom a week."""
    chance = random.Random(0)
    for unit in (f"u{number}" for number in range(units)):
        start, kinds = now - 365 * DAY, cycle(KINDS)
        while start < now:
            yield EventFrame(unit, next(kinds), start, start := start + chance.randrange(HOUR, 5 * HOUR), f"{unit}/0")
        for tag in range(TAGS_A_UNIT):
            for week in range(52):
                start = now - 7 * DAY * week - chance.randrange(DAY, 7 * DAY)
                yield Symptom(f"{unit}/{tag}", chance.choice(FAULTS), start, start + chance.randrange(9 * HOUR), 20)


def measure(quick: bool) -> list[Figure]:
    units, now = 2 if quick else 40, wall_clock()
    with tempfile.TemporaryDirectory() as folder, closing(Store(Path(folder, "state"))) as store:
        config = Path(folder, "plant.toml")
        tables = "".join(f'[units.u{number}]\ntags = "u{number}/*"\n' for number in range(units))
        config.write_text(f'[agent]\nstate_dir = "state"\n{tables}')
        store.open()
        plan = load_settings(config).plan()
        journal = recover(store, plan, Board(plan)).journal
        for tag in (f"u{unit}/{tag}" for unit in range(units) for tag in range(TAGS_A_UNIT)):
            for moment in (now - 365 * DAY, *range(now - 30 * MINUTE, now, MINUTE)):
                journal.engine.update(tag, moment, 1.0)
        logbook, rows = Logbook(store, journal), list(year(units, now))
        for row in rows:
            logbook.add(row)
        logbook.save()
        began = time.perf_counter()
        week_document(logbook, now)
        spent = {"The status page's last week": time.perf_counter() - began}
        for span in ("7d", "366d"):
            spent[f"`digest --since {span}`"] = cost(*COMMAND, "digest", config, "--since", span).seconds
    size = f"{units * TAGS_A_UNIT:,} tags, {len(rows):,} events and symptoms"
    return [Figure(f"{work}: {size}", "", f"{seconds:.2f} s") for work, seconds in spent.items()]
