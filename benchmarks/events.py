"""Events and sensors' spells against the simulator's truth: `python -m benchmarks.events [--quick]`.

The true events come from the noise-free signals. Where the truth is unscored, either answer is right, so an event's
end may lie anywhere in that stretch, or within the unit's longest window of it.
"""

import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import polars as pl

from benchmarks.figures import Figure, table
from steadywatch.agent.replay import pipeline, summary
from steadywatch.agent.replay.request import Outputs, Request
from steadywatch.detectors.durations import DAY, MINUTE
from steadywatch.detectors.engine import Engine
from steadywatch.detectors.events import STEADY, TRANSIENT, EventFrame, Spell, Symptom
from steadywatch.detectors.logbook.spells import find_spells
from steadywatch.detectors.logbook.timeline import Timeline
from steadywatch.detectors.logbook.watch import Watch
from steadywatch.detectors.plan import Condition, Plan
from steadywatch.detectors.units.members import is_required
from steadywatch.sim import Faults, Simulation
from steadywatch.sim.farm.tags import RUN_REQUEST, SLOW
from tests.support.units import arrivals

WEEK = 7 * DAY
SEEDS = (701, 702, 703)  # development used those below 100
HOW = ("tolerances given", "all learned")
SOUND = Faults(freezes=False, gaps=False)
PLANTS = {
    "reformer": [("campaign", None), ("operation", 6 * WEEK), ("load_changes", WEEK), ("shutdown", None)],
    "farm": [("farm", None), ("farm_trips", None)],
}
SETTINGS = """
[units.digester]
tags = ["plant/digester/*"]
[units.reformer]
tags = ["plant/reformer/*"]
running_when = { tag = "plant/reformer/furnace", above = 300 }
"""


class TrueEvent(NamedTuple):
    """It surely lasts from `start` to `end`, and may reach from `earliest` to `latest`."""

    kind: str
    earliest: int
    start: int
    end: int
    latest: int


def plan_of(simulation: Simulation, *, learned: bool = False) -> Plan:
    """`learned` keeps only what a tag is: its cycle, and whether it counts."""
    plan, asked = simulation.plan(), Condition(RUN_REQUEST, below=0.5)
    units = {name: replace(it, planned_when=asked) if name == "chp" else it for name, it in plan.units.items()}
    return Plan(
        lambda tag: replace(plan.options(tag), window=None, tolerance=None) if learned else plan.options(tag), units
    )


def found(plan: Plan, readings: dict, *, singly: bool = False) -> tuple[list[EventFrame], list[Spell]]:
    """As `replay` drives the engine or, `singly`, as `run` does."""
    engine = Engine(plan)
    if singly:
        said = [it for row in arrivals(readings) for it in engine.update(*row) if type(it) in (EventFrame, Symptom)]
    else:
        said = [it for part in engine.feed(readings)[2:] for it in part]
    said += [it for part in engine.finish()[2:] for it in part]
    events = sorted((it for it in said if type(it) is EventFrame), key=lambda it: (it.unit, it.start))
    return events, find_spells([it for it in said if type(it) is Symptom], list(engine.lives()), events, plan.units_of)


def readings_of(simulation: Simulation, duration: int | None) -> dict:
    return {tag: (signal.times, signal.values) for tag, signal in simulation.record(duration).items()}


def true_events(simulation: Simulation, duration: int | None, name: str) -> list[TrueEvent]:
    unit, record = simulation.plan().units[name], simulation.record(duration)
    thawed = replace(simulation, faults=replace(simulation.faults, freezes=False)).record(duration)
    required = [tag for tag in record if is_required(tag, unit)]
    times, labels = record[required[0]].times, np.array([record[tag].label for tag in required])
    frozen = {tag: record[tag].values != thawed[tag].values for tag in required}
    stopped = np.any([np.zeros(len(times)), *(~it.holds(record[it.tag].clean) for it in unit.running)], axis=0)
    blind = np.any([np.zeros(len(times)), *(frozen[it.tag] for it in unit.running)], axis=0)
    tests = blind, stopped, (labels == TRANSIENT).any(0), np.any(list(frozen.values()), 0), (labels == STEADY).all(0)
    states = np.select(tests, ["no_data", "off", "move", "no_data", "steady"], "")
    marks = [(time, state) for time, state in zip(times.tolist(), states.tolist(), strict=True) if state]
    for before in np.flatnonzero(np.diff(times) > 15 * MINUTE):
        marks += [(int(times[before]) + MINUTE, "no_data"), (int(times[before + 1]) - MINUTE, "no_data")]
    runs: list[list] = []
    for state, group in groupby(sorted(marks), key=lambda mark: mark[1]):
        own = [time for time, _ in group]
        if runs and {runs[-1][0], state} == {"steady", "off"}:  # too quick for a transient label
            runs.append(["move", runs[-1][2], own[0]])
        runs.append([state, own[0], own[-1]])
    events, origin = [], ""
    edges = [["", 0, int(times[0])], *runs, ["", int(times[-1]), 0]]
    for before, (state, start, end), after in zip(edges, edges[1:], edges[2:], strict=False):
        move = "start_up" if origin == "off" else "shutdown" if after[0] == "off" else "upset"
        events.append(TrueEvent(move if state == "move" else state, before[2], start, end, after[1]))
        origin = state if state in ("steady", "off") else origin
    return events


def is_found(true: TrueEvent, events: list[EventFrame], window: int) -> bool:
    return any(
        it.kind == true.kind
        and true.earliest - window <= it.start <= true.start + window
        and true.end - window <= it.end <= true.latest + window
        for it in events
    )


def score(simulation: Simulation, duration: int | None, *, learned: bool = False) -> Counter[str]:
    """How many events are `true`, and `right`; and how many of the `trips` lie where the unit was surely at rest."""
    plan, counts = plan_of(simulation, learned=learned), Counter[str]()
    events = found(plan, readings_of(simulation, duration))[0]
    for name, unit in plan.units.items():
        window = max(it.window for tag, it in simulation.tags.items() if is_required(tag, unit))
        own, truth = [it for it in events if it.unit == name], true_events(simulation, duration, name)
        rests = [it for it in truth if it.kind in ("steady", "off")]
        trips = [it for it in own if it.is_trip]
        counts.update(true=len(truth), right=sum(is_found(it, own, window) for it in truth), trips=len(trips))
        counts["invented"] += sum(any(it.start < trip.start and trip.end < it.end for it in rests) for trip in trips)
    return counts


def accuracy(seeds: tuple[int, ...], quick: bool) -> list[Figure]:
    figures = []
    for plant, runs in PLANTS.items():
        for learned in (False, True):
            scores = (
                score(Simulation(name, seed), length, learned=learned)
                for name, length in runs[: 1 if quick else None]
                for seed in seeds
            )
            counts = sum(scores, Counter[str]())
            share = counts["right"] / counts["true"]
            work = f"True events found, {plant}, {HOW[learned]}"
            told = f"{share:.1%} of {counts['true']:,}; {counts['invented']} of {counts['trips']} trips in a true rest"
            figures.append(Figure(work, "", told, "95 %", share >= 0.95))
    return figures


def invented(simulation: Simulation, duration: int, *, learned: bool) -> list[EventFrame | Spell]:
    """The farm's engine stops and starts as it is asked to. Its digester can't be judged until it has warmed up."""
    events, spells = found(plan_of(simulation, learned=learned), readings_of(simulation, duration))
    blind = (it for it in events if it.kind == "no_data" and it.end > simulation.start + SLOW)
    return [*(it for it in events if it.is_trip), *blind, *spells]


def quiet(seeds: tuple[int, ...], weeks: int) -> list[Figure]:
    figures = []
    for scenario in ("steady", "farm_steady"):
        for learned in (False, True):
            rows = [
                it
                for seed in seeds
                for it in invented(Simulation(scenario, seed, SOUND), weeks * WEEK, learned=learned)
            ]
            told = ", ".join(f"{count} {kind}" for kind, count in Counter(row[1] for row in rows).items()) or "none"
            work = f"Invented in {len(seeds)} × {weeks} weeks of {scenario}, {HOW[learned]}"
            figures.append(Figure(work, "", told, "none", not rows))
    return figures


def agreement(seed: int, weeks: int) -> Figure:
    same = rows = 0
    for scenario in ("operation", "farm_trips"):
        for learned in (False, True):
            simulation = Simulation(scenario, seed)
            plan, readings = plan_of(simulation, learned=learned), readings_of(simulation, weeks * WEEK)
            blocks, singles = (
                {*events, *spells} for events, spells in (found(plan, readings, singly=it) for it in (0, 1))
            )
            same, rows = same + len(blocks & singles), rows + len(blocks | singles)
    return Figure(
        "Events and spells, reading by reading", "in blocks", f"{same:,} of {rows:,} alike", "all", same == rows
    )


def speed(weeks: int) -> Figure:
    """In one process, so that no start-up time flatters the ratio. The baseline has the logbook's work cut out."""
    record = Simulation("operation", SEEDS[0]).record(weeks * WEEK)
    with tempfile.TemporaryDirectory() as name:
        folder, times = Path(name), next(iter(record.values())).times.astype("M8[us]")
        pl.DataFrame({"time": times, **{tag: it.values for tag, it in record.items()}}).write_csv(folder / "in.csv")
        (folder / "plant.toml").write_text(SETTINGS)

        def seconds(**outputs: Path) -> float:
            began = time.process_time()
            request = Request((folder / "in.csv",), config=folder / "plant.toml", outputs=Outputs(**outputs))
            summary.summary(pipeline.run(request), periods=False)
            return time.process_time() - began

        def without() -> float:
            with patch.object(Watch, "take", lambda *_: []), patch.object(Timeline, "take", lambda *_: None):
                return seconds()

        pairs = [(without(), seconds(events=folder / "e.csv", sensors=folder / "s.csv")) for _ in range(5)]
    before, after = map(min, zip(*pairs, strict=True))
    work = f"CPU time of a replay of {len(times) * len(record):,} readings with events and sensors"
    return Figure(
        work, f"{before:.2f} s without", f"{after / before:.2f} times", "at most 1.15", after <= 1.15 * before
    )


def measure(quick: bool) -> list[Figure]:
    seeds, weeks = (SEEDS[:1], 1) if quick else (SEEDS, 6)
    return [*accuracy(seeds, quick), *quiet(seeds, weeks), agreement(seeds[0], 1 if quick else 2), speed(8 * weeks)]


if __name__ == "__main__":
    print(table(measure("--quick" in sys.argv)))
