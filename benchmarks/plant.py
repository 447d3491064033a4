"""`steadywatch run` with 50,000 tags and no settings: its memory, and the longest pause in its labels.

Such a tag is at its largest after 480 readings, and sending those to every tag takes most of an hour. So a few tags get
them, their stored state is copied, and the agent goes on from there until its journal is full and snapshots have begun.

python -m benchmarks.plant [--tags N] [--from-nothing]
"""

import argparse
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from benchmarks.figures import Figure, table
from benchmarks.mqtt import SOURCE, Subject, running_broker, under_load
from benchmarks.traffic import noisy_tags, packets
from steadywatch.agent.runtime.admit import NAME_NOTES
from steadywatch.agent.state.database import pack, unpack
from steadywatch.agent.state.store import Store
from steadywatch.agent.views.board import BOARD_NOTES, FEWEST_POINTS
from steadywatch.agent.views.card import TagCard
from steadywatch.agent.views.history import RecentTrend
from steadywatch.detectors.detector import Detector
from tests.support.agents import AgentProcess, retained

ORIGINALS = 100
BEFORE, AFTER = 500, 44  # readings of each tag. At 540 they all review their final labels
MOST_MB, LONGEST_PAUSE = 1_500, 0.5


def _copies(tag: str, tags: int) -> Iterator[str]:
    return (f"{tag}/{number}" if number else tag for number in range(tags // ORIGINALS))


def copy_state(folder: Path, tags: int) -> None:
    with closing(Store(folder)) as store:
        store.open()
        names, cards = store.notes(NAME_NOTES), store.notes(BOARD_NOTES)
        for tag, *columns, state in store.db.execute("SELECT name, options, seq, heard, state FROM tags").fetchall():
            detector, card = Detector.restore(unpack(state)), TagCard.load(tag, cards[tag])
            card.trend = RecentTrend(card.trend.packed().part(-FEWEST_POINTS))  # as in a plant of this size
            card.states, card.periods, card.outliers = card.states[-2:], card.periods[-1:], card.outliers[-1:]
            with store.transaction():
                for copy in _copies(tag, tags):
                    assert detector.state
                    detector.state = detector.state._replace(tag=copy)
                    store.put("tags", copy, *columns, packed=pack(detector.save()))
                    store.write_notes({NAME_NOTES + copy: names[tag], BOARD_NOTES + copy: card.dump()})


def measure(quick: bool, tags: int = 50_000, *, from_nothing: bool = False) -> list[Figure]:
    tags, each = 200 if quick else tags, BEFORE + AFTER if from_nothing else AFTER
    work = f"`run` with {tags:,} tags, no settings, {BEFORE + AFTER} readings each"
    with running_broker() as (broker, traffic):
        agent = AgentProcess(broker.folder / "agent", SOURCE.format(broker.url))
        readings = noisy_tags(tags if from_nothing else ORIGINALS)
        if not from_nothing:
            with agent:
                traffic.run(packets(readings), BEFORE * ORIGINALS)
                agent.stop()
            copy_state(agent.state_dir, tags)
            readings = ((copy, when, value) for tag, when, value in readings for copy in _copies(tag, tags))
            work += f" ({BEFORE} of them restored)"
        with agent:
            agent.wait_for(lambda: retained(broker, "status") == "online", "the states to be published")
            subject = Subject(traffic, packets(readings), agent.process.pid, agent)
            return under_load(subject, work, tags * each, MOST_MB, LONGEST_PAUSE)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tags", type=int, default=50_000, help=f"a multiple of {ORIGINALS}")
    parser.add_argument("--from-nothing", action="store_true", help="send every reading to every tag")
    arguments = parser.parse_args()
    print(table(measure(False, arguments.tags, from_nothing=arguments.from_nothing)))
